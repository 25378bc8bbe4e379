"""Streams a ranking as server-sent events.

The view validates the request and returns the first event. It stores a `Subscription` in the request's environ,
and
the event loop then keeps the connection open. Under any other server the stream ends there, and browsers
reconnect.
"""

import time
from typing import Annotated, Any

from msgspec import Meta, Raw

from rankings.auth import token_cache
from rankings.auth.token_cache import Token
from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.redis import journal
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.sql.outages import should_serve_unchecked
from rankings.features.leaderboards.api.reads import (
    EntriesQuery,
    PlayerQuery,
    build_entries_reply,
    build_rank_reply,
    check_metadata_access,
)
from rankings.rules import clock
from rankings.rules.problems import Invalid
from rankings.rules.shapes import describe_field
from rankings.web.api.base import PUBLIC_SECONDS, ApiView, define_operation
from rankings.web.api.replies import EVENT_STREAM, Reply

SUBSCRIPTION = "banzuke.subscription"
# Min interval between two events, for a page and for a lookup.
PAGE_INTERVAL_SECONDS, LOOKUP_INTERVAL_SECONDS = 0.25, 1.0


class StreamQuery(EntriesQuery, frozen=True, kw_only=True):
    around: Annotated[
        Annotated[int, Meta(ge=0, le=100)] | None,
        describe_field("With one `player`, follows their rank and this many entries on each side, instead of a page."),
    ] = None


class Subscription:
    """The query and credentials of one stream."""

    def __init__(self, slug: str, query: StreamQuery, authorization: str | None, token: Token | None) -> None:
        self.slug, self.query, self.authorization, self.token = slug, query, authorization, token
        # Subscriptions with equal `caller` share one access check, except for each token's own revocation.
        self.caller: object = (authorization, query.include)
        if token:
            self.caller = ("tokens", token.issuer.key_id if token.issuer else None)
        self.min_interval_seconds = PAGE_INTERVAL_SECONDS if query.around is None else LOOKUP_INTERVAL_SECONDS

    def render_event(self) -> bytes:
        """Encodes the current ranking as an event. It does not check access: `check_access` does."""
        return board_cache.run_with_board(self.slug, lambda board: _encode_event(board, self.query))

    def needs_token_check(self) -> bool:
        """Returns whether `token` may have been revoked or have expired. Cheap enough to call for every stream."""
        return self.token is not None and not token_cache.is_unchanged(self.token.digest)

    def check_access(self) -> None:
        """Raises the Problem with which the stream would be rejected if it were opened now."""
        environ = {"REQUEST_METHOD": "GET", "HTTP_AUTHORIZATION": self.authorization}
        view = StreamView.create_for_fast_path(StreamView.operations["GET"], environ)
        view.run_with_board(self.slug, lambda board: check_metadata_access(view, board, self.query))


def get_board_version(slug: str) -> Any:
    """Returns a value that changes whenever any ranking of the board `slug` may have changed."""
    board = board_cache.get_by_slug(slug, PUBLIC_SECONDS)
    board.was_read = True
    try:
        position: object = journal.get_position(board.uid)
    except RedisUnavailableError:
        position = int(time.monotonic())
    return position, board.revision, board.get_time_span(clock.get_time())[0], should_serve_unchecked()


def _encode_event(board: BoardSnapshot, query: StreamQuery) -> bytes:
    if query.around is None:
        reply = Reply(build_entries_reply(board, query))
    else:
        query_fields = {name: getattr(query, name) for name in PlayerQuery.__struct_fields__}
        rank_reply = build_rank_reply(board, query.player[0], PlayerQuery(**query_fields))
        reply = rank_reply if isinstance(rank_reply, Reply) else Reply(rank_reply)
    return b"data: " + reply.encode_body() + b"\n\n"


class StreamView(ApiView):
    @define_operation("stream_ranking", checks_board=False, replies={200: EVENT_STREAM})
    def get(self, board: BoardSnapshot, query: StreamQuery) -> Reply:
        """Follow a page of the ranking, or one player's rank. Each event's `data` is the reply of that read."""
        if query.around is not None and (len(query.player) != 1 or query.offset or query.limit):
            raise Invalid("around", "needs exactly one `player`, and no `offset` or `limit`.")
        check_metadata_access(self, board, query)
        first_event, environ = _encode_event(board, query), self.request.META
        environ[SUBSCRIPTION] = Subscription(board.slug or "", query, environ.get("HTTP_AUTHORIZATION"), self.token)
        # The header disables nginx's response buffering.
        return Reply(Raw(first_event), headers={"X-Accel-Buffering": "no"}, content_type=EVENT_STREAM)
