"""Player tokens, for games with no server."""

from datetime import datetime
from typing import Annotated

from django.conf import settings
from django.urls import path
from msgspec import Meta, Struct

from players.addresses import get_client_address
from players.aliases import get_canonical_id
from rankings.auth.rate_limits import limit_player, limit_rate
from rankings.auth.token_cache import Token
from rankings.engine.board_cache import BoardSnapshot
from rankings.features.players import token_player
from rankings.features.tokens import runs, service
from rankings.rules.periods import to_datetime
from rankings.rules.problems import Invalid, Unauthorized
from rankings.rules.shapes import PlayerId, PlayerName, describe_field
from rankings.web.api.access import NoKeyOrWriteKey, TokenOnly, WriteKey
from rankings.web.api.base import ApiView, define_operation
from rankings.web.api.parsing import Query

DEFAULT_TOKEN_SECONDS = 86_400


class WantedToken(Struct, forbid_unknown_fields=True):
    player: Annotated[
        str | int | None, describe_field("With a key, and then required: the game's own id for the player.")
    ] = None
    seconds: Annotated[
        Annotated[int, Meta(ge=1, le=366 * DEFAULT_TOKEN_SECONDS)] | None,
        describe_field("With a key: how long it lasts. By default, a day."),
    ] = None
    name: Annotated[
        str | None, describe_field("The name that the player gets with their play, unless they have had one.")
    ] = None


class IssuedToken(Struct):
    player: PlayerId
    token: Annotated[str, describe_field("The secret, for `Authorization: Bearer`. It cannot be shown again.")]
    expires_at: Annotated[
        datetime | None, describe_field("Null for a guest, who keeps it for good once they have played.")
    ]


class RevocationQuery(Query, frozen=True, kw_only=True):
    player: Annotated[str, describe_field("Whose tokens.")]


class Me(Struct):
    player: Annotated[str, describe_field("The player's id. After a merge, that of the player whom they joined.")]
    name: PlayerName
    guest: Annotated[bool, describe_field("Whether the token was made with no key.")]


class NewName(Struct, forbid_unknown_fields=True):
    name: Annotated[str, describe_field("Up to 128 characters, with something to see and no blocked word.")]


class StartedRun(Struct):
    id: Annotated[str, describe_field("Send it as the `id` of the play that ends this run.")]
    started_at: Annotated[datetime, describe_field("By the server's clock.")]
    seed: Annotated[
        int, describe_field("Under 2^31, and the same for all players in the board's shortest running period.")
    ]


class TokensView(ApiView):
    @define_operation("create_token", NoKeyOrWriteKey, status=201)
    def post(self, body: WantedToken) -> IssuedToken:
        """Make a player token. With no key it is for a new guest, and with a key for the game's own `player`."""
        if self.caller:
            if body.player is None:
                raise Invalid("player", "is required with a key. To make a guest, send no key.")
            row, secret = service.create_token(
                self.caller, str(body.player), body.seconds or DEFAULT_TOKEN_SECONDS, body.name or ""
            )
            return IssuedToken(get_canonical_id(row.player), secret, row.expires_at)
        if body.player is not None or body.seconds is not None:
            raise Unauthorized("`player` and `seconds` need a write key. A guest's id is picked by the server.")
        if settings.GUESTS_PER_MINUTE:
            limit_rate(f"guests:{get_client_address(self.request.META)}", settings.GUESTS_PER_MINUTE)
        row, secret = service.create_guest(body.name)
        return IssuedToken(row.player, secret, None)

    @define_operation("revoke_tokens", WriteKey, status=204)
    def delete(self, query: RevocationQuery) -> None:
        """Revoke a player's tokens. A key that is tied to boards revokes only those that it made."""
        assert self.caller
        service.revoke_tokens(query.player, self.caller)


def _serialize_token_player(token: Token) -> Me:
    return Me(token.player, token_player.get_player_name(token), token.issuer is None)


class MeView(ApiView):
    @define_operation("get_me", TokenOnly)
    def get(self) -> Me:
        """The token's own player."""
        assert self.token
        return _serialize_token_player(self.token)

    @define_operation("rename_me", TokenOnly)
    def patch(self, body: NewName) -> Me:
        """Rename the token's own player."""
        assert self.token
        token_player.rename_player(self.token, body.name)
        return _serialize_token_player(self.token)

    @define_operation("erase_me", TokenOnly, status=204)
    def delete(self) -> None:
        """Erase the token's own player for good. Only a guest who has not been merged may."""
        assert self.token
        token_player.erase_guest(self.token)


class RunsView(ApiView):
    @define_operation("start_run", TokenOnly, status=201)
    def post(self, board: BoardSnapshot) -> StartedRun:
        """Start a run. It replaces the player's last on this board, and lasts an hour."""
        assert self.token
        limit_player(self.request.META, "runs", board, self.token)
        start = runs.start_run(board, self.token)
        return StartedRun(start.id, to_datetime(start.started_at), start.seed)


OPENAPI_TAGS = {"Tokens": "Guests, player tokens and runs, for games with no server."}

urlpatterns = [
    path("boards/<str:slug>/runs", RunsView.as_view()),
    path("tokens", TokensView.as_view()),
    path("me", MeView.as_view()),
]
