"""DRF's authentication, permission and throttle classes, for API keys and player tokens."""

from typing import Any

from django.contrib.auth.models import AnonymousUser
from rest_framework.authentication import BaseAuthentication
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from rankings.auth import keys, rate_limits, token_cache
from rankings.auth.keys import Caller
from rankings.auth.token_cache import Token
from rankings.engine.board_cache import BoardSnapshot
from rankings.rules.problems import Forbidden, Unauthorized

# A key belongs to no user account. `request.auth` is the key's `Caller` or the token's `Token`.
_NO_USER = AnonymousUser()


class KeyAuthentication(BaseAuthentication):
    """Authenticates an API key or a player token."""

    def authenticate(self, request: Request) -> tuple[AnonymousUser, Caller | Token] | None:
        if not (header := request.META.get("HTTP_AUTHORIZATION")):
            return None
        scheme, _, secret = header.partition(" ")
        secret = secret.strip()
        is_bearer, is_token = scheme.lower() == "bearer", secret.startswith(token_cache.PREFIX)
        if is_bearer and is_token and (token := token_cache.find_token(secret)):
            return _NO_USER, token
        if is_bearer and not is_token and (caller := keys.find_caller(secret)):
            if "HTTP_ORIGIN" in request.META and request.method not in SAFE_METHODS:
                _check_same_origin(request.META)
            return _NO_USER, caller
        # DRF throttles only authenticated requests, and each invalid key costs a query.
        rate_limits.count_request(request.META, caller=None)
        raise Unauthorized("The key or token is unknown, expired or revoked. Send `Authorization: Bearer KEY`.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


def _check_same_origin(environ: dict[str, Any]) -> None:
    """Raises Forbidden for a cross-origin request, so that a key embedded in a game fails before release."""
    # A proxy may have rewritten Host, so Sec-Fetch-Site takes precedence.
    is_same_origin = environ.get("HTTP_SEC_FETCH_SITE") == "same-origin"
    if not is_same_origin and environ["HTTP_ORIGIN"].partition("://")[2] != environ.get("HTTP_HOST"):
        raise Forbidden("A key cannot write from another site's page, where anyone can read it. Use a player token.")


class CanAccessBoard(BasePermission):
    """Permits a key or token on the boards that it can access, and anyone on a public board's public operations."""

    message = "This key is restricted to other boards."
    token_message = "A token needs a board with `client_plays` that its key can access or, for a guest, that is public."

    def has_object_permission(self, request: Request, view: Any, board: BoardSnapshot) -> bool:
        caller: Any = request.auth
        if type(caller) is Token:
            return caller.can_read(board) if view.operation.is_public else caller.can_play(board)
        return (caller and caller.can_access(board.id)) or (board.public and view.operation.is_public)


class ReadKey(BasePermission):
    level = keys.READ
    requirement = "any key"
    message = "This needs a key. A player token is not accepted."
    accepts_tokens = False

    def has_permission(self, request: Request, view: Any) -> bool:
        caller: Any = request.auth
        if type(caller) is Token:
            return self.accepts_tokens
        return caller is not None and caller.level >= self.level


class WriteKey(ReadKey):
    level = keys.WRITE
    requirement = "a `write` or `admin` key"
    message = "This needs a key with the write scope."


class AdminKey(ReadKey):
    level = keys.ADMIN
    requirement = "an `admin` key"
    message = "This needs a key with the admin scope."


class ReadKeyOrToken(ReadKey):
    requirement = "any key, or a player token"
    accepts_tokens = True


class WriteKeyOrToken(WriteKey):
    requirement = "a `write` or `admin` key, or a player token"
    accepts_tokens = True


class NoKeyOrWriteKey(WriteKey):
    requirement = "no key, or a `write` or `admin` key"
    message = "This needs a key with the write scope, or no key and no token."

    def has_permission(self, request: Request, view: Any) -> bool:
        return request.auth is None or super().has_permission(request, view)


class TokenOnly(BasePermission):
    requirement = "a player token"
    message = "This needs a player token, since a key identifies no player."

    def has_permission(self, request: Request, view: Any) -> bool:
        return type(request.auth) is Token


class UnrestrictedKey(BasePermission):
    """Rejects keys that are restricted to boards."""

    requirement = "that is not restricted to boards"
    message = "This spans boards, so it needs a key that is not restricted to boards."

    def has_permission(self, request: Request, view: Any) -> bool:
        caller: Any = request.auth
        return type(caller) is Caller and caller.boards is None


class CallerThrottle(BaseThrottle):
    """Counts a request against the rate limit of its key or else its IP address. The error states the limit."""

    def allow_request(self, request: Request, view: Any) -> bool:
        caller: Any = request.auth
        if type(caller) is Token:
            rate_limits.count_token_request(request.META)
        else:
            rate_limits.count_request(request.META, caller)
        return True
