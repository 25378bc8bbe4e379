"""Request encoding, response parsing, pagination and the retry policy. It does no I/O."""

import base64
import json
import random
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Any
from urllib.parse import quote
from uuid import UUID

import httpx

from banzuke_client.errors import BanzukeError

RETRIED_STATUSES = (0, 408, 429, 502, 503, 504)
INITIAL_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS = 0.25, 8.0


@dataclass(frozen=True)
class Call[T]:
    """One request, and how its reply becomes a `T`."""

    method: str
    path: str
    query: Mapping[str, Any] = field(default_factory=dict)
    body: Any = None
    result_field: str | None = None  # if set, the result is this field of the response
    as_bytes: bool = False
    none_for: tuple[str, ...] = ()  # error codes for which the result is None

    def build_request(self, http: httpx.Client | httpx.AsyncClient) -> httpx.Request:
        query = {name: _encode_parameter(value) for name, value in self.query.items() if value is not None}
        content = None if self.body is None else write_json(self.body)
        return http.build_request(self.method, self.path, params=query, content=content)

    def parse_response(self, response: httpx.Response) -> Any:
        if not response.is_success:
            error = _parse_error(response)
            if error.code in self.none_for:
                return None
            raise error
        if self.as_bytes:
            return response.content
        if response.status_code == 204:
            return None
        reply = _parse_body(response)
        return reply[self.result_field] if self.result_field else reply


@dataclass(frozen=True)
class Pagination[T]:
    """A list of `T` that is read a page at a time."""

    first_call: Call[Any]
    result_field: str
    next_query: Callable[[Mapping[str, Any], Any], Mapping[str, Any] | None]  # takes a page's query and its response

    def get_next_call(self, call: Call[Any], page: Any) -> Call[Any] | None:
        query = self.next_query(call.query, page)
        return None if query is None else replace(call, query=query)


def advance_cursor(query: Mapping[str, Any], page: Any) -> Mapping[str, Any] | None:
    return {**query, "cursor": page["next_cursor"]} if page["next_cursor"] else None


def advance_offset(query: Mapping[str, Any], page: Any) -> Mapping[str, Any] | None:
    """Returns the next page's query, with `period` pinned: `week` may resolve differently by then."""
    if len(page["entries"]) < query["limit"]:
        return None
    return {**query, "period": page["period"], "offset": query.get("offset", 0) + query["limit"]}


class RetryPolicy:
    """Decides, for one call, how long to wait after each failure."""

    def __init__(self, call: Call[Any], seconds: float) -> None:
        self.call, self.deadline, self.backoff = call, time.monotonic() + seconds, INITIAL_BACKOFF_SECONDS

    def get_delay(self, failure: BanzukeError | httpx.RequestError) -> float:
        """Returns the seconds to wait before retrying. Raises `failure` as a BanzukeError if no retry is allowed."""
        if isinstance(failure, BanzukeError):
            error = failure
        else:
            error = BanzukeError("unreachable", f"Banzuke did not answer: {failure!r}")
            error.__cause__ = failure
        # Jitter keeps clients from retrying simultaneously.
        delay = (error.retry_after or 0) + self.backoff * random.uniform(0.5, 1)
        self.backoff = min(2 * self.backoff, MAX_BACKOFF_SECONDS)
        if error.temporary and error.status in RETRIED_STATUSES and time.monotonic() + delay <= self.deadline:
            return delay
        error.sent = self.call.body
        raise error


def build_path(*parts: object) -> str:
    return "".join(f"/{quote(str(part), safe='')}" for part in parts)


def read_json(content: bytes) -> Any:
    return json.loads(content, parse_float=Decimal)


def write_json(value: object) -> bytes:
    try:
        return json.dumps(value, default=_encode_as_string, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError) as error:
        raise BanzukeError("invalid", f"The request cannot be written as JSON: {error}") from error


def _encode_parameter(value: Any) -> Any:
    """Sends an empty collection as one empty value. Without the parameter, the server would apply no filter."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value) or ""
    return value


def _encode_as_string(value: object) -> str:
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    raise TypeError(f"it contains a {type(value).__name__}.")


def _parse_body(response: httpx.Response) -> Any:
    try:
        return read_json(response.content)
    except ValueError:
        raise _build_bad_reply_error(response) from None


def _parse_error(response: httpx.Response) -> BanzukeError:
    if response.headers.get("Content-Type", "").startswith("application/problem+json"):
        problem = _parse_body(response)
        code, detail = problem.get("code", "bad_reply"), problem.get("detail", "")
        error = BanzukeError(code, detail, response.status_code, problem.get("field"), problem.get("index"))
    else:
        error = _build_bad_reply_error(response)
    if (seconds := response.headers.get("Retry-After", "")).isdecimal():
        error.retry_after = int(seconds)
    return error


def _build_bad_reply_error(response: httpx.Response) -> BanzukeError:
    detail = f"The reply (HTTP {response.status_code}) is not Banzuke's. Check the URL, and any proxy on the way."
    return BanzukeError("bad_reply", detail, response.status_code)
