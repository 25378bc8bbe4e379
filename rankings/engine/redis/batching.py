"""Batching the event loop's commands to one Redis server into one socket write."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

import hiredis
from redis import exceptions
from redis.connection import AbstractConnection

Word = str | bytes | int
# Returns a command's arguments when it is sent, so that callers can extend it until then.
Command = Callable[[], Sequence[Word]]

pack: Callable[..., bytes] = hiredis.pack_command  # its own annotation allows only one word


class CommandBatcher:
    """Sends one batch at a time, on a redis-py connection that is read only once its socket is readable."""

    def __init__(self, connection: AbstractConnection) -> None:
        self._connection = connection
        self._pending_commands: list[tuple[Command, asyncio.Future[Any]]] = []
        self._send_task: asyncio.Task[None] | None = None

    def add_command(self, command: Command) -> asyncio.Future[Any]:
        """Queues a command. The future gets its reply, or redis-py's exception."""
        loop = asyncio.get_running_loop()
        reply = loop.create_future()
        self._pending_commands.append((command, reply))
        self._send_task = self._send_task or loop.create_task(self._send_all())
        return reply

    async def _send_all(self) -> None:
        while self._pending_commands:
            batch, self._pending_commands = self._pending_commands, []
            try:
                replies = await self._send_with_retry([pack(tuple(command())) for command, _ in batch])
            except Exception as error:
                self._connection.disconnect()
                # Commands queued meanwhile would only wait for the same failure.
                batch, self._pending_commands = batch + self._pending_commands, []
                replies = [error] * len(batch)
            for (_, future), reply in zip(batch, replies, strict=True):
                if isinstance(reply, Exception):
                    future.set_exception(reply)
                else:
                    future.set_result(reply)
        self._send_task = None

    async def _send_with_retry(self, packed: list[bytes]) -> list[Any]:
        try:
            return await self._send_and_read(packed)
        except exceptions.ConnectionError:
            # The connection may have outlived a restart. Sending again opens a new one.
            self._connection.disconnect()
            return await self._send_and_read(packed)

    async def _send_and_read(self, packed: list[bytes]) -> list[Any]:
        connection = self._connection
        if not connection.is_connected:
            await asyncio.to_thread(connection.connect)
        connection.send_packed_command([b"".join(packed)], False)
        await self._wait_until_readable()
        replies = []
        for _ in packed:
            try:
                replies.append(connection.read_response())
            except exceptions.ResponseError as error:
                replies.append(error)
        return replies

    async def _wait_until_readable(self) -> None:
        """Waits until the socket is readable. Raises TimeoutError after the connection's `socket_timeout`."""
        loop = asyncio.get_running_loop()
        is_readable = loop.create_future()
        socket = self._connection._get_socket().fileno()  # type: ignore[union-attr]

        def set_readable(value: bool) -> None:
            if not is_readable.done():
                is_readable.set_result(value)

        loop.add_reader(socket, set_readable, True)
        timer = loop.call_later(self._connection.socket_timeout or 0, set_readable, False)
        try:
            if not await is_readable:
                raise exceptions.TimeoutError("Timeout reading from Redis")
        finally:
            loop.remove_reader(socket)
            timer.cancel()
