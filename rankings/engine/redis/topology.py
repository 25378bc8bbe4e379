"""Routing a command to its Redis server: the only one, the primary that Sentinel names, or a cluster node."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from django.conf import settings
from django_redis import get_redis_connection
from redis import ConnectionPool, Redis, exceptions
from redis.connection import AbstractConnection
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from rankings.engine.redis.batching import CommandBatcher

Address = tuple[str, int]

# How long Sentinel's reply is cached, and how long to wait before querying again after it hangs.
LEASE_SECONDS, SENTINEL_GRACE_SECONDS = 0.5, 2.0
# The minimum interval between queries of a cluster's slots.
SLOT_REFRESH_SECONDS = 1.0


class Node:
    """One server, with its own idle connections: redis-py's pool costs more for each read than the read's script."""

    def __init__(self, pool: ConnectionPool, address: Address | None = None) -> None:
        self.address = address
        self.idle: list[AbstractConnection] = []
        self.batcher: CommandBatcher | None = None  # for the event loop
        self.paused_until = 0.0
        self._connection_class = pool.connection_class
        address_options = {"host": address[0], "port": address[1]} if address else {}
        self._options: dict[str, Any] = pool.connection_kwargs | address_options

    def create_connection(self) -> AbstractConnection:
        """Makes a connection, which opens when it is first used and again after a failure."""
        return self._connection_class(**self._options)

    def create_client(self) -> Redis:
        return Redis.from_pool(ConnectionPool(self._connection_class, **self._options))


class SingleTopology:
    def __init__(self) -> None:
        self.pool = get_redis_connection("rankings").connection_pool
        self.node = Node(self.pool)

    def get_node(self, words: Sequence[Any]) -> Node:
        return self.node

    def needs_discovery(self) -> bool:
        """Returns whether `get_node` may query a server, and so must not run on the event loop."""
        return False

    def get_cached_node(self, words: Sequence[Any]) -> Node | None:
        """Returns the cached node for the command `words`, without querying any server."""
        return self.node

    def get_node_by_address(self, address: Address) -> Node:
        raise exceptions.ResponseError("REDIS_URL names a node of a cluster. Give those in REDIS_CLUSTER_URLS.")

    def handle_moved_slot(self, slot: int, address: Address) -> None:
        self.get_node_by_address(address)

    def handle_node_failure(self) -> None:
        """Called when a node is down or hung."""

    def list_clients(self) -> list[Redis]:
        """Returns a client for each server that stores rankings."""
        return [get_redis_connection("rankings")]


class SentinelTopology(SingleTopology):
    """The primary that Sentinel names.

    A replaced primary may keep replying for many seconds, so a working connection does not identify the primary.
    Each process caches the address for LEASE_SECONDS, and waits as long before it uses a new primary. By the time
    it acknowledges a play there, the other processes have stopped reading from the old one.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lease_expires_at = 0.0
        self._renewal_lock = threading.Lock()

    def get_node(self, words: Sequence[Any]) -> Node:
        if time.monotonic() > self._lease_expires_at:
            with self._renewal_lock:
                if time.monotonic() > self._lease_expires_at:
                    self._renew_lease()
        if not self.node.address:
            raise exceptions.ConnectionError("No Sentinel names a primary.")
        return self.node

    def needs_discovery(self) -> bool:
        # With a 5 ms margin, so that the lease does not expire between this call and `get_node`.
        return time.monotonic() > self._lease_expires_at - 0.005

    def _renew_lease(self) -> None:
        queried_at = time.monotonic()
        try:
            address = self.pool.get_master_address()
        except exceptions.RedisError:
            # In a failover the Sentinels fail immediately. Back off from hung ones, which would block every call.
            elapsed_seconds = time.monotonic() - queried_at
            self._lease_expires_at = time.monotonic() + (
                SENTINEL_GRACE_SECONDS if elapsed_seconds > LEASE_SECONDS else LEASE_SECONDS
            )
            return
        if address != self.node.address:
            node = Node(self.pool, address)
            if self.node.address:
                node.paused_until = time.monotonic() + LEASE_SECONDS
            self.node = node
        self._lease_expires_at = queried_at + LEASE_SECONDS


class ClusterTopology(SingleTopology):
    """A Redis Cluster. redis-py's cluster client blocks during a slot migration, when SQL could serve the read."""

    def __init__(self, seeds: Sequence[Address]) -> None:
        super().__init__()
        self._nodes = {address: Node(self.pool, address) for address in seeds}
        self._owners: list[Node | None] = [None] * REDIS_CLUSTER_HASH_SLOTS
        self._slots_stale, self._next_refresh_at = True, 0.0
        self._refresh_lock = threading.Lock()

    def get_node(self, words: Sequence[Any]) -> Node:
        slot = _compute_slot(words)
        # A thread waits for another's refresh only if its slot has no cached owner.
        if self._slots_stale and self._refresh_lock.acquire(blocking=not self._owners[slot]):
            try:
                if time.monotonic() > self._next_refresh_at:
                    self._refresh_slots()
            finally:
                self._refresh_lock.release()
        if owner := self._owners[slot]:
            return owner
        self._slots_stale = True
        raise exceptions.ConnectionError(f"No node of the cluster is known to serve slot {slot}.")

    def needs_discovery(self) -> bool:
        return self._slots_stale

    def get_cached_node(self, words: Sequence[Any]) -> Node | None:
        return self._owners[_compute_slot(words)]

    def get_node_by_address(self, address: Address) -> Node:
        return self._nodes.get(address) or self._nodes.setdefault(address, Node(self.pool, address))

    def handle_moved_slot(self, slot: int, address: Address) -> None:
        self._owners[slot] = self.get_node_by_address(address)
        self._slots_stale = True  # slots usually move in groups

    def handle_node_failure(self) -> None:
        self._slots_stale = True

    def list_clients(self) -> list[Redis]:
        if not self._refresh_slots():
            raise exceptions.ConnectionError("No node of the cluster answers.")
        return [node.create_client() for node in set(self._owners) if node]

    def _refresh_slots(self) -> bool:
        """Queries the slots' owners, trying first the nodes that have not timed out recently."""
        try:
            for (host, _), node in sorted(self._nodes.items(), key=lambda pair: pair[1].paused_until):
                with suppress(exceptions.RedisError):
                    self._owners, self._slots_stale = self._query_slot_owners(node, host), False
                    return True
                node.paused_until = max(node.paused_until, time.monotonic())
            return False
        finally:
            self._next_refresh_at = time.monotonic() + SLOT_REFRESH_SECONDS

    def _query_slot_owners(self, node: Node, node_host: str) -> list[Node | None]:
        connection = node.create_connection()
        try:
            connection.send_command("CLUSTER", "SLOTS")
            ranges = connection.read_response()
        finally:
            connection.disconnect()
        owners: list[Node | None] = [None] * REDIS_CLUSTER_HASH_SLOTS
        for first, last, (host, port, *_), *_replicas in ranges:
            owners[first : last + 1] = [self.get_node_by_address((host.decode() if host else node_host, port))] * (
                last + 1 - first
            )
        return owners


def _compute_slot(words: Sequence[Any]) -> int:
    key = words[3] if words[0] in (b"EVALSHA", b"EVAL") else words[1]
    return key_slot(key if isinstance(key, bytes) else key.encode())


@cache
def get_topology() -> SingleTopology:
    if settings.REDIS_CLUSTER_NODES:
        return ClusterTopology(settings.REDIS_CLUSTER_NODES)
    return SentinelTopology() if settings.REDIS_SENTINELS else SingleTopology()


os.register_at_fork(after_in_child=get_topology.cache_clear)
