"""JSON replies, and errors as RFC 9457 problem details."""

import logging
from collections.abc import Mapping
from hashlib import sha256
from http import HTTPStatus
from typing import Annotated, Any, NamedTuple

import msgspec
from django.db import DataError, InterfaceError, OperationalError
from rest_framework.exceptions import APIException, MethodNotAllowed
from rest_framework.renderers import BaseRenderer
from rest_framework.response import Response

from rankings.auth.rate_limits import refund_request
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.sql.lock_timeouts import is_lock_timeout
from rankings.engine.sql.outages import drop_stale_connections
from rankings.rules.problems import Busy, Problem, Unavailable
from rankings.rules.shapes import describe_field

JSON, PROBLEM_JSON, EVENT_STREAM = "application/json", "application/problem+json", "text/event-stream"
DOWNLOAD = "application/octet-stream"
COMMON_HEADERS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Expose-Headers": "ETag, Retry-After",
    "Cache-Control": "no-cache",
    "X-Content-Type-Options": "nosniff",
}

logger = logging.getLogger(__name__)
encode = msgspec.json.Encoder(decimal_format="number").encode


class ProblemDetails(msgspec.Struct, omit_defaults=True):
    type: Annotated[str, describe_field("Always `about:blank`.")]
    title: Annotated[str, describe_field("The name of the HTTP status.")]
    status: Annotated[int, describe_field("The HTTP status.")]
    code: Annotated[str, describe_field("A stable name for the cause, for programs to act on.")]
    detail: Annotated[str, describe_field("The cause and its fix, for people.")]
    field: Annotated[str | None, describe_field("The field or parameter at fault.")] = None
    index: Annotated[int | None, describe_field("In a list of plays, the one at fault, counted from 0.")] = None


class Reply(NamedTuple):
    """A response's content, status and headers, for DRF or the fast path to render."""

    content: object  # None for no body
    status: int = 200
    headers: Mapping[str, str] = {}
    content_type: str = JSON

    def encode_body(self) -> bytes:
        return b"" if self.content is None else encode(self.content)


class StructRenderer(BaseRenderer):
    media_type, format, charset = JSON, "json", None

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> bytes:
        return Reply(data).encode_body()


def to_response(reply: Reply) -> Response:
    response = Response(
        reply.content, reply.status, headers=COMMON_HEADERS | dict(reply.headers), content_type=reply.content_type
    )
    # Django logs each 503 as an error, so retrying clients would flood the log.
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response


def build_conditional_reply(content: object, environ: dict[str, Any]) -> Reply:
    """Returns `content` with an ETag, or a 304 if `If-None-Match` matches. A 304 is refunded to the rate limit."""
    body = encode(content)
    etag = f'"{sha256(body).hexdigest()[:24]}"'
    # A proxy that compresses the reply marks its ETag as weak, with a prefix.
    if (client_etags := environ.get("HTTP_IF_NONE_MATCH")) and (etag in client_etags or client_etags == "*"):
        refund_request(environ)
        return Reply(None, 304, {"ETag": etag})
    return Reply(msgspec.Raw(body), 200, {"ETag": etag})


def build_problem_reply(problem: Problem) -> Reply:
    detail = str(problem) if problem.index is None else f"At index {problem.index} of the list: {problem}"
    title = HTTPStatus(problem.status).phrase
    details = ProblemDetails("about:blank", title, problem.status, problem.code, detail, problem.field, problem.index)
    headers = {}
    if isinstance(problem, Unavailable):
        headers["Retry-After"] = str(problem.retry_after)
    elif problem.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return Reply(details, problem.status, headers, PROBLEM_JSON)


def handle_exception(error: Exception, context: Mapping[str, Any]) -> Response:
    """Converts `error` to a problem response. This is DRF's `EXCEPTION_HANDLER`."""
    if isinstance(error, MethodNotAllowed):
        error.detail = f"This path takes {', '.join(context['view'].allowed_methods)}."  # type: ignore[assignment]
    return to_response(build_problem_reply(to_problem(error)))


def to_problem(error: Exception) -> Problem:
    """Converts `error` to a Problem. Logs storage failures and unexpected exceptions."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, APIException):
        return _build_problem(error.status_code, error.default_code, str(error.detail))
    if is_lock_timeout(error):
        return Busy("Another write has held its lock for too long. Nothing was stored: try again.", retry_after=2)
    if isinstance(error, OperationalError | InterfaceError | OSError | RedisUnavailableError):
        logger.error("Storage is unavailable: %s", str(error).partition("\n")[0])
        drop_stale_connections()
        return build_storage_error()
    if isinstance(error, DataError):
        return Problem("The request contains a value that cannot be stored.")
    logger.error("The API failed", exc_info=error)
    return _build_problem(500, code="server_error", detail="Banzuke failed. Its log says why.")


def build_storage_error() -> Unavailable:
    detail = "Storage is unavailable. Send the same request again shortly: a play never counts twice."
    return Unavailable(detail, code="storage_unavailable", retry_after=2)


def _build_problem(status: int, code: str, detail: str) -> Problem:
    problem = Problem(detail, code=code)
    problem.status = status
    return problem
