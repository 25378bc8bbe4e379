"""The blocking client and the async one. They differ only in how they wait; calls.py describes each call."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, Concatenate, Self, cast

import httpx

from banzuke_client import calls
from banzuke_client.errors import BanzukeError
from banzuke_client.protocol import Call, Pagination, RetryPolicy


def _make_method[**P, T](build_call: Callable[P, Call[T]]) -> Callable[Concatenate[Banzuke, P], T]:
    def call_api(self: Banzuke, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._send_call(build_call(*args, **kwargs))

    call_api.__doc__ = build_call.__doc__
    return call_api


def _make_iterator[**P, T](build_call: Callable[P, Pagination[T]]) -> Callable[Concatenate[Banzuke, P], Iterator[T]]:
    def call_api(self: Banzuke, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        pagination = build_call(*args, **kwargs)
        call: Call[Any] | None = pagination.first_call
        while call:
            page = self._send_call(call)
            yield from page[pagination.result_field]
            call = pagination.get_next_call(call, page)

    call_api.__doc__ = build_call.__doc__
    return call_api


def _make_async_method[**P, T](
    build_call: Callable[P, Call[T]],
) -> Callable[Concatenate[AsyncBanzuke, P], Coroutine[Any, Any, T]]:
    async def call_api(self: AsyncBanzuke, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._send_call(build_call(*args, **kwargs))

    call_api.__doc__ = build_call.__doc__
    return call_api


def _make_async_iterator[**P, T](
    build_call: Callable[P, Pagination[T]],
) -> Callable[Concatenate[AsyncBanzuke, P], AsyncIterator[T]]:
    async def call_api(self: AsyncBanzuke, /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[T]:
        pagination = build_call(*args, **kwargs)
        call: Call[Any] | None = pagination.first_call
        while call:
            page = await self._send_call(call)
            for item in page[pagination.result_field]:
                yield item
            call = pagination.get_next_call(call, page)

    call_api.__doc__ = build_call.__doc__
    return call_api


def _build_http_options(url: str, key: str | None, timeout: float, httpx_options: dict[str, Any]) -> dict[str, Any]:
    if not url.startswith(("http://", "https://")):
        raise BanzukeError("invalid", f"The URL must start with http:// or https://, not {url!r}.", field="url")
    headers = httpx.Headers(httpx_options.get("headers"))
    headers["Content-Type"] = "application/json"
    if key:
        headers["Authorization"] = f"Bearer {key.strip()}"
    return httpx_options | {"base_url": f"{url.rstrip('/')}/api/v1", "headers": headers, "timeout": timeout}


class Banzuke:
    """The blocking client for one server. It is thread-safe.

    A call is retried for `retry_for` seconds, and `timeout` applies to each attempt. Other options go to httpx.
    """

    def __init__(
        self, url: str, key: str | None = None, *, retry_for: float = 30, timeout: float = 15, **httpx_options: Any
    ) -> None:
        self._http = httpx.Client(**_build_http_options(url, key, timeout, httpx_options))
        self._retry_for = retry_for

    request = _make_method(calls.request)
    play = _make_method(calls.play)
    play_many = _make_method(calls.play_many)
    play_across = _make_method(calls.play_across)
    match = _make_method(calls.match)
    match_many = _make_method(calls.match_many)
    entries = _make_method(calls.entries)
    rank = _make_method(calls.rank)
    borders = _make_method(calls.borders)
    league = _make_method(calls.league)
    team = _make_method(calls.team)
    history = _make_method(calls.history)
    replay = _make_method(calls.replay)
    claim = _make_method(calls.claim)
    create_token = _make_method(calls.create_token)
    revoke_tokens = _make_method(calls.revoke_tokens)
    all_entries = _make_iterator(calls.all_entries)
    log = _make_iterator(calls.log)
    matches = _make_iterator(calls.matches)
    awards = _make_iterator(calls.awards)
    board_awards = _make_iterator(calls.board_awards)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send_call[T](self, call: Call[T]) -> T:
        request, retry_policy = call.build_request(self._http), RetryPolicy(call, self._retry_for)
        while True:
            try:
                return cast(T, call.parse_response(self._http.send(request)))
            except (BanzukeError, httpx.RequestError) as failure:
                time.sleep(retry_policy.get_delay(failure))


class AsyncBanzuke:
    """Calls one Banzuke from asyncio, with the options and methods of `Banzuke`."""

    def __init__(
        self, url: str, key: str | None = None, *, retry_for: float = 30, timeout: float = 15, **httpx_options: Any
    ) -> None:
        self._http = httpx.AsyncClient(**_build_http_options(url, key, timeout, httpx_options))
        self._retry_for = retry_for

    request = _make_async_method(calls.request)
    play = _make_async_method(calls.play)
    play_many = _make_async_method(calls.play_many)
    play_across = _make_async_method(calls.play_across)
    match = _make_async_method(calls.match)
    match_many = _make_async_method(calls.match_many)
    entries = _make_async_method(calls.entries)
    rank = _make_async_method(calls.rank)
    borders = _make_async_method(calls.borders)
    league = _make_async_method(calls.league)
    team = _make_async_method(calls.team)
    history = _make_async_method(calls.history)
    replay = _make_async_method(calls.replay)
    claim = _make_async_method(calls.claim)
    create_token = _make_async_method(calls.create_token)
    revoke_tokens = _make_async_method(calls.revoke_tokens)
    all_entries = _make_async_iterator(calls.all_entries)
    log = _make_async_iterator(calls.log)
    matches = _make_async_iterator(calls.matches)
    awards = _make_async_iterator(calls.awards)
    board_awards = _make_async_iterator(calls.board_awards)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _send_call[T](self, call: Call[T]) -> T:
        request, retry_policy = call.build_request(self._http), RetryPolicy(call, self._retry_for)
        while True:
            try:
                return cast(T, call.parse_response(await self._http.send(request)))
            except (BanzukeError, httpx.RequestError) as failure:
                await asyncio.sleep(retry_policy.get_delay(failure))
