from django.utils.asyncio import async_unsafe
from django_redis.client import DefaultClient
from redis import Redis


class PrefixedClient(DefaultClient):
    # The client blocks, so on the fast path this raises SynchronousOnlyOperation and a thread handles the request.
    get_client = async_unsafe(DefaultClient.get_client)

    def clear(self, client: Redis | None = None) -> None:
        """Deletes only the cache's keys. django-redis would run FLUSHDB, which also deletes rankings and tasks."""
        self.delete_pattern("*", client=client, itersize=1000)
