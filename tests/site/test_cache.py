from django.core.cache import cache
from django_redis import get_redis_connection


def test_clearing_the_cache_deletes_no_other_key():
    rankings = get_redis_connection("rankings")
    rankings.set("not-the-cache", 1)
    cache.set("page", "text")

    cache.clear()

    assert cache.get("page") is None
    assert rankings.getdel("not-the-cache") == b"1"


def test_the_cache_stores_json(redis_server):
    cache.set("page", {"rank": 1})
    assert redis_server.client.get(cache.make_key("page")) == b'{"rank": 1}'


def test_rankings_have_their_own_pool_without_retries():
    pool = get_redis_connection("rankings").connection_pool
    assert pool is not get_redis_connection("default").connection_pool
    connection = pool.connection_class(**pool.connection_kwargs)
    assert (connection.retry.get_retries(), connection.socket_timeout, connection.protocol) == (0, 2, 2)
