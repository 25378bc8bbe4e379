"""Context managers that each make a Redis server fail in one way."""

from contextlib import contextmanager

from rankings.engine.redis.topology import get_topology
from tests.servers import find_free_port, wait_until


@contextmanager
def stop_server(server):
    server.kill()
    try:
        yield
    finally:
        server.start()


@contextmanager
def pause_server(server):
    server.pause()
    try:
        yield
    finally:
        server.resume()
        get_topology.cache_clear()  # Resets the backoff that follows a timeout.


@contextmanager
def exhaust_memory(server):
    server.client.config_set("maxmemory", 1)
    try:
        yield
    finally:
        server.client.config_set("maxmemory", 0)


@contextmanager
def make_replica(server):
    server.client.replicaof("127.0.0.1", find_free_port())
    try:
        yield
    finally:
        server.client.replicaof("NO", "ONE")


@contextmanager
def disable_snapshots(server):
    """Makes BGSAVE fail, as a full disk would, after which Redis rejects writes."""
    (server.directory / "dump.rdb").mkdir()
    server.client.config_set("save", "3600 1")
    server.client.bgsave()
    wait_until(lambda: server.client.info()["rdb_last_bgsave_status"] == "err")
    try:
        yield
    finally:
        server.client.config_set("save", "")
        (server.directory / "dump.rdb").rmdir()
