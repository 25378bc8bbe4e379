"""The base view of the API: a DRF view whose handlers take and return typed structs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, Self, get_type_hints

import msgspec
from rest_framework.generics import GenericAPIView
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.response import Response

from rankings.audit import Moderator
from rankings.auth.keys import Caller
from rankings.auth.token_cache import Token
from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot, NoSuchBoard
from rankings.rules.problems import Forbidden, NotFound, Unauthorized
from rankings.web.api.access import CanAccessBoard
from rankings.web.api.parsing import Query, parse_body, parse_query
from rankings.web.api.replies import Reply, build_conditional_reply, to_response

# Max age of a cached board: one made private rejects keyless reads within this time, even if Redis is not notified.
PUBLIC_SECONDS = 1.6
_PREFLIGHT_HEADERS = {
    "Access-Control-Allow-Methods": "GET, POST, PATCH, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, If-None-Match",
    "Access-Control-Max-Age": "86400",
}

Fields = dict[str, Any]
Handler = Callable[..., Any]


@dataclass(frozen=True, slots=True)
class Operation:
    """One HTTP method of one view. The fast path and the OpenAPI document are both built from these."""

    name: str
    handler: Handler
    permissions: tuple[BasePermission, ...]
    is_public: bool
    is_hot: bool
    checks_board: bool
    query: type[Query] | None
    body: msgspec.json.Decoder | None
    body_shape: Any
    token_body: msgspec.json.Decoder | None
    status: int
    replies: Mapping[int, Any]


def define_operation(
    name: str,
    *permissions: type[BasePermission],
    status: int = 200,
    hot: bool = False,
    checks_board: bool = True,
    fields: Any = None,
    key_body: Any = None,
    token_body: Any = None,
    replies: Mapping[int, Any] | None = None,
) -> Callable[[Handler], Handler]:
    """Wraps a method as a DRF handler. Its `query`, `body` and return annotations define the shapes.

    `name` is the OpenAPI operation id. With no `permissions`, anyone may call it on a public board. The path's
    `slug`
    is passed as `board`. A `hot` operation is tried on the fast path first. With `hot=True` or
    `checks_board=False`,
    the handler gets this process's cached board without a SQL check, and must raise Outdated itself.
    `fields` is the shape of a body that is passed on as a dict. `key_body` and `token_body` are the shapes of a
    body
    that depends on the caller.
    """

    def wrap_handler(handler: Handler) -> Handler:
        hints = get_type_hints(handler, include_extras=True)
        body = key_body or hints.get("body")

        @wraps(handler)
        def handle_request(view: ApiView, request: Request, **arguments: Any) -> Response:
            return to_response(view.run_operation(arguments))

        handle_request.operation = Operation(  # type: ignore[attr-defined]
            name=name,
            handler=handler,
            permissions=tuple(permission() for permission in permissions),
            is_public=not permissions,
            is_hot=hot,
            checks_board=checks_board and not hot,
            query=hints.get("query"),
            body=msgspec.json.Decoder(body) if body else None,
            body_shape=fields or body,
            token_body=msgspec.json.Decoder(token_body) if token_body else None,
            status=status,
            replies=replies or {status: hints["return"]},
        )
        return handle_request

    return wrap_handler


class PlainRequest:
    """The subset of DRF's Request that the API's own classes use, at a twentieth of the cost."""

    __slots__ = ("META", "auth", "method", "stream")

    def __init__(self, environ: dict[str, Any]) -> None:
        self.META, self.method, self.auth, self.stream = environ, environ["REQUEST_METHOD"], None, None


class ApiView(GenericAPIView):
    """Runs a path's operations. `REST_FRAMEWORK` sets its authentication, throttle, parser, renderer and paginator."""

    permission_classes = [CanAccessBoard]
    # Overrides the first of the feature's `OPENAPI_TAGS`.
    openapi_tag: str | None = None
    operations: dict[str, Operation]
    operation: Operation
    query: Any

    def __init_subclass__(cls) -> None:
        handlers = {name.upper(): getattr(cls, name, None) for name in ("get", "post", "patch", "delete")}
        cls.operations = {method: handler.operation for method, handler in handlers.items() if handler}

    @classmethod
    def create_for_fast_path(cls, operation: Operation, environ: dict[str, Any]) -> Self:
        """Returns a view whose caller is authenticated and permitted, for the event loop, which has no HttpRequest."""
        view = cls()
        request: Any = PlainRequest(environ)
        view.request, view.operation = request, operation
        for authenticator in view.get_authenticators():
            if credentials := authenticator.authenticate(request):
                request.auth = credentials[1]
                break
        view.check_permissions(request)
        return view

    @property
    def allowed_methods(self) -> list[str]:
        return list(self.operations)

    @property
    def caller(self) -> Caller | None:
        """The request's API key. None for a token, so that code written for keys grants a token nothing."""
        auth: Any = self.request.auth
        return auth if type(auth) is Caller else None

    @property
    def token(self) -> Token | None:
        auth: Any = self.request.auth
        return auth if type(auth) is Token else None

    @property
    def decoder(self) -> Any:
        """Returns the decoder of the request's body, which may depend on the caller."""
        operation = self.operation
        return operation.token_body if operation.token_body and self.token else operation.body

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """Selects the operation, then runs DRF's authentication, permissions and throttles. A preflight skips them."""
        method = "GET" if request.method == "HEAD" else request.method
        if method in self.operations:
            self.operation = self.operations[method]
            super().initial(request, *args, **kwargs)
        else:
            self.format_kwarg = None

    def get_permissions(self) -> list[Any]:
        return [*self.operation.permissions, *_instantiate_policies(*self.permission_classes)]

    def get_authenticators(self) -> list[Any]:
        return _instantiate_policies(*self.authentication_classes)  # type: ignore[arg-type]

    def run_operation(self, arguments: dict[str, Any]) -> Reply:
        """Parses the query and the body, and calls the handler with them and with the path's `arguments`."""
        operation, request = self.operation, self.request
        self.query = parse_query(request.META.get("QUERY_STRING", ""), operation.query or Query)
        if operation.query:
            arguments["query"] = self.query
        if operation.body:
            # DRF calls no parser for an empty body, and a PlainRequest has none.
            arguments["body"] = request.data if request.stream else parse_body(_peek_body(request), self.decoder)
        if slug := arguments.pop("slug", None):
            result = self.run_with_board(slug, lambda board: operation.handler(self, board, **arguments))
        else:
            result = operation.handler(self, **arguments)
        if isinstance(result, Reply):
            return result
        return build_conditional_reply(result, request.META) if operation.is_hot else Reply(result, operation.status)

    def run_with_board(self, slug: str, action: Callable[[BoardSnapshot], Any]) -> Any:
        """Calls `action` with the board `slug`, after checking the caller's permission on it."""
        caller = self.caller
        is_unrestricted = caller is not None and caller.boards is None

        def run_if_permitted(board: BoardSnapshot) -> Any:
            self.check_object_permissions(self.request, board)
            return action(board)

        if self.operation.checks_board:
            max_age: float | None = 0
        else:
            max_age = None if is_unrestricted else PUBLIC_SECONDS
        try:
            return board_cache.run_with_board(slug, run_if_permitted, max_age)
        except NoSuchBoard:
            if not is_unrestricted:
                # Do not reveal whether the board exists to a caller who could not read it.
                self.permission_denied(self.request, CanAccessBoard.message)
            raise

    def permission_denied(self, request: Request, message: str | None = None, code: str | None = None) -> Any:
        """Raises a Problem, which makes the board cache check whether the board has just been made public."""
        if request.auth is None:
            raise Unauthorized("This needs a key or a token. Send `Authorization: Bearer KEY`.")
        if self.token and message == CanAccessBoard.message:
            raise Forbidden(CanAccessBoard.token_message)
        raise Forbidden(message or "This key may not do that.")

    def paginate_rows(self, rows: Any) -> list[Any]:
        """Returns the page of `rows` that the query's `offset` and `limit` select."""
        return list(self.paginate_queryset(rows) or ())

    def get_moderator(self, reason: str = "") -> Moderator:
        assert self.caller
        return Moderator(self.caller.actor, reason)

    def options(self, request: Request, *args: Any, **kwargs: Any) -> Response:  # type: ignore[override]
        """Answers a preflight. It has no credentials, so a key's cross-origin write is rejected only when sent."""
        return to_response(Reply(None, 204, _PREFLIGHT_HEADERS))


@cache
def _instantiate_policies(*classes: Any) -> list[Any]:
    """Instantiates `classes` once. DRF would do so for every request."""
    return [policy() for policy in classes]


def _peek_body(request: Request | PlainRequest) -> bytes:
    """Reads the body and rewinds the stream, in case the fast path falls back to the DRF view."""
    if not isinstance(request, PlainRequest):
        return b""
    file = request.META["wsgi.input"]
    body = file.read()
    file.seek(0)
    return body


class NoSuchPathView(ApiView):
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        self.format_kwarg = None
        raise NotFound("There is no such path. Paths have no trailing slash; /api/docs lists them.")
