"""Commands and scripts on django-redis's connections.

After a lost connection a command is retried once, so each must be safe to run twice. A repeated `INCR` counts one
extra request against a rate limit, and a repeated `SPOP` drops a load request, which the next reader repeats.
"""

import asyncio
import hashlib
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

from django.utils.asyncio import async_unsafe
from django_redis import get_redis_connection
from redis import exceptions
from redis.connection import AbstractConnection

from rankings.engine.redis.batching import CommandBatcher, pack
from rankings.engine.redis.batching import Word as Word
from rankings.engine.redis.topology import Node, get_topology
from rankings.event_loop import is_on_loop, wait_for

# After a timeout, commands to that node fail immediately for this long, so that it does not delay every request.
PAUSE_SECONDS = 2.0

logger = logging.getLogger(__name__)
_next_warning_at = 0.0


class RedisUnavailableError(Exception):
    """Redis is down, hung, full, read-only or moving the board. A write may or may not have happened."""


def _check_not_paused(node: Node) -> None:
    if node.paused_until and time.monotonic() < node.paused_until:
        raise RedisUnavailableError("Commands to this Redis node are paused after a timeout or a failover.")


@async_unsafe
def _acquire_connection(node: Node) -> AbstractConnection:
    _check_not_paused(node)
    try:
        return node.idle.pop()
    except IndexError:
        return node.create_connection()


def _handle_redis_error(node: Node | None, error: Exception) -> RedisUnavailableError:
    global _next_warning_at
    now = time.monotonic()
    get_topology().handle_node_failure()
    if node and isinstance(error, exceptions.TimeoutError):
        node.paused_until = now + PAUSE_SECONDS
    if node and isinstance(error, exceptions.ReadOnlyError):
        # It has become a replica. Its host name may now resolve to the new primary.
        node.idle.clear()
        node.batcher = None
    if now > _next_warning_at:
        _next_warning_at = now + 10
        logger.warning("Redis failed, so rankings are read from SQL: %s", error)
    return RedisUnavailableError(f"Redis failed: {error}")


def get_batcher(words: Sequence[Word]) -> CommandBatcher:
    """Returns the event loop's batcher for the node that serves the command `words`."""
    topology = get_topology()
    try:
        if topology.needs_discovery():
            node = wait_for(asyncio.get_running_loop().run_in_executor(None, topology.get_node, words))
        else:
            node = topology.get_node(words)
    except exceptions.RedisError as error:
        raise _handle_redis_error(None, error) from error
    _check_not_paused(node)
    node.batcher = node.batcher or CommandBatcher(node.create_connection())
    return node.batcher


def wait_for_reply(reply: asyncio.Future[Any], words: Sequence[Word]) -> Any:
    """Waits, on the event loop, for the reply to a command that has been queued."""
    try:
        return wait_for(reply)
    except exceptions.AskError as redirection:
        return _follow_redirection(redirection, words)
    except exceptions.NoScriptError:
        raise
    except exceptions.RedisError as error:
        raise _handle_redis_error(get_topology().get_cached_node(words), error) from error


def execute_command(*words: Word) -> Any:
    """Sends one command and returns its reply. Raises RedisUnavailableError for any failure except NoScriptError."""
    if is_on_loop():
        return wait_for_reply(get_batcher(words).add_command(lambda: words), words)
    node = None
    try:
        node = get_topology().get_node(words)
        connection = _acquire_connection(node)
        packed = [pack(words)]
        try:
            connection.send_packed_command(packed, False)
            return connection.read_response()
        except exceptions.ConnectionError:
            # The connection may have outlived a restart. Sending again opens a new one.
            connection.send_packed_command(packed, False)
            return connection.read_response()
        finally:
            node.idle.append(connection)
    except exceptions.AskError as redirection:
        return _follow_redirection(redirection, words)
    except exceptions.NoScriptError:
        raise
    except exceptions.RedisError as error:
        raise _handle_redis_error(node, error) from error


def _follow_redirection(redirection: exceptions.AskError, words: Sequence[Word]) -> Any:
    """Sends the command once to the cluster node that `redirection` names.

    While a slot migrates, both nodes reject a script unless they have all of its keys, and no ranking uses all
    five.
    That raises RedisUnavailableError, and the journal is applied once the slot has moved.
    """
    node = None
    try:
        node = get_topology().get_node_by_address(redirection.node_addr)
        with _open_node_pipeline(node) as commands:
            if isinstance(redirection, exceptions.MovedError):
                get_topology().handle_moved_slot(redirection.slot_id, redirection.node_addr)
            else:
                commands.send_command("ASKING")
            commands.send_command(*words)
            return commands.read_replies()[-1]
    except exceptions.NoScriptError:
        raise
    except exceptions.RedisError as error:
        raise _handle_redis_error(node, error) from error


class CommandPipeline:
    """Sends commands on one board's keys without waiting for replies, so that Redis and Python run concurrently."""

    def __init__(self, connection: AbstractConnection) -> None:
        self.connection = connection
        self.unread_count = 0

    def send_command(self, *words: Word) -> None:
        self.connection.send_packed_command([pack(words)], False)
        self.unread_count += 1

    def read_replies(self, max_unread: int = 0) -> list[Any]:
        replies = [self.connection.read_response() for _ in range(self.unread_count - max_unread)]
        self.unread_count -= len(replies)
        return replies


@contextmanager
def _open_node_pipeline(node: Node) -> Iterator[CommandPipeline]:
    commands = CommandPipeline(_acquire_connection(node))
    try:
        yield commands
        commands.read_replies()
    finally:
        if commands.unread_count:
            commands.connection.disconnect()
        node.idle.append(commands.connection)


@contextmanager
def open_pipeline(key: str) -> Iterator[CommandPipeline]:
    """Opens a pipeline to the node that serves `key`."""
    execute_command("EXISTS", key)  # discovers the node, and leaves an open connection at the top of `idle`
    node = None
    try:
        node = get_topology().get_node(("EXISTS", key))
        with _open_node_pipeline(node) as commands:
            yield commands
    except exceptions.RedisError as error:
        raise _handle_redis_error(node, error) from error


def get_queue_length(name: str) -> int:
    """Returns the length of the task queue `name`, which is on the cache's server even if rankings are on a cluster."""
    try:
        return get_redis_connection("default").llen(name)
    except exceptions.RedisError as error:
        raise _handle_redis_error(None, error) from error


class Script:
    """The concatenated files `names` of `lua/`. With a shebang, Redis rejects a script before it runs, never midway."""

    def __init__(self, *names: str, flags: str = "") -> None:
        parts = (files(__package__).joinpath("lua", f"{name}.lua").read_text(encoding="utf-8") for name in names)
        self.source = "\n".join([f"#!lua flags={flags}" if flags else "#!lua", *parts])
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest().encode()

    def __call__(self, keys: Sequence[Word], *args: Word) -> Any:
        try:
            return execute_command(b"EVALSHA", self.sha, len(keys), *keys, *args)
        except exceptions.NoScriptError:
            return execute_command(b"EVAL", self.source, len(keys), *keys, *args)
