"""Health checks of Redis."""

from django.conf import settings
from django_redis import get_redis_connection
from redis import Redis, RedisError

from rankings.engine.redis.topology import get_topology


def list_redis_clients() -> list[Redis]:
    """Returns a client for each server. With a cluster, that includes the separate server of the queue and the
    cache.
    """
    return get_topology().list_clients() + ([get_redis_connection("default")] if settings.REDIS_CLUSTER_NODES else [])


def is_redis_reachable() -> bool:
    try:
        for client in list_redis_clients():
            client.ping()
    except RedisError:
        return False
    return True


def find_redis_write_error() -> str | None:
    """Returns Redis's error if it rejects writes: when it is down, full, a replica or unable to save."""
    try:
        for client in list_redis_clients():
            # Redis rejects a script that may write before running it, so this needs no key.
            client.eval("#!lua\nreturn 1", 0)
    except RedisError as error:
        return str(error)
    return None
