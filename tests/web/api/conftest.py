import pytest

from tests.servers import RedisServer, Stack


@pytest.fixture(scope="package")
def stack(new_database_url):
    """With no worker, so that no webhook is ever sent to a made-up address."""
    with (
        RedisServer() as redis,
        Stack("--role", "web", REDIS_URL=redis.url, DATABASE_URL=new_database_url()) as stack,
    ):
        stack.key = stack.create_key()
        yield stack
