"""Sending, listing and moderating matches."""

from typing import Annotated

from django.urls import path
from msgspec import Meta, Struct

from players.aliases import get_canonical_id
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.submit import Result, submit_match
from rankings.features.matches.log import (
    ShownMatch,
    find_match,
    is_recomputing_ratings,
    list_matches_before,
    serialize_match,
    serialize_matches,
)
from rankings.features.matches.moderation import amend_match
from rankings.features.moderation.api import Reason
from rankings.features.plays.api.plays import MAX_LIST, ListReceipt, record_list, restrict_to_key
from rankings.rules.matches import SentMatch, SentSides, check_match, check_takes_matches
from rankings.rules.problems import Invalid
from rankings.rules.shapes import NextCursor, PlayerId, describe_field
from rankings.rules.text import check_id
from rankings.web.api.access import AdminKey, ReadKey, WriteKey
from rankings.web.api.base import ApiView, define_operation
from rankings.web.api.parsing import CursorQuery
from rankings.web.api.replies import Reply

MAX_LIST_PLAYERS = 20_000
SentMatches = SentMatch | Annotated[list[SentMatch], Meta(max_length=MAX_LIST)]


class PlayerResults(Struct, gc=False):
    player: PlayerId
    results: Annotated[list[Result], describe_field("The player's standing in each period that the match counts in.")]


class MatchReceipt(Struct, omit_defaults=True, gc=False):
    id: Annotated[str, describe_field("The match's id.")]
    duplicate: Annotated[bool, describe_field("True if the match was already stored, and was not counted again.")]
    players: Annotated[list[PlayerResults], describe_field("In the order of the sides.")]
    pending: Annotated[
        bool,
        describe_field("Present if the match is durable, but Redis lags or later ratings are being recomputed."),
    ] = False


class MatchesQuery(CursorQuery, frozen=True, kw_only=True):
    player: Annotated[str | None, describe_field("Only this player's matches.")] = None


class Matches(Struct):
    matches: Annotated[list[ShownMatch], describe_field("Most recently received first.")]
    next_cursor: NextCursor


class MatchChange(Struct, forbid_unknown_fields=True):
    reason: Annotated[Reason, describe_field("The reason, for the moderation record. Up to 1,000 characters.")]
    voided: Annotated[bool | None, describe_field("True voids the match, and false restores it.")] = None
    sides: Annotated[SentSides | None, describe_field("The complete list of corrected sides.")] = None


class MatchesView(ApiView):
    @define_operation(
        "send_matches",
        WriteKey,
        hot=True,
        key_body=SentMatches,
        replies={201: MatchReceipt, 200: (MatchReceipt, ListReceipt)},
    )
    def post(self, board: BoardSnapshot, body: SentMatch | list[SentMatch]) -> Reply:
        """Send one match, or a list that is stored atomically. Retrying a match is safe."""
        board = board.latest
        if isinstance(body, list):
            check_takes_matches(board.rules)
            if (
                player_count := sum(len(side.players) for match_input in body for side in match_input.sides)
            ) > MAX_LIST_PLAYERS:
                raise Invalid(
                    None, f"These matches have {player_count:,} players. One list may have {MAX_LIST_PLAYERS:,}."
                )
            return record_list(board, body, check_match, self.caller)
        match = restrict_to_key(check_match(board.rules, body), self.caller)
        receipt = submit_match(board, match)
        players = [PlayerResults(player, results) for player, results in receipt.results.items()]
        return Reply(
            MatchReceipt(match.id, receipt.duplicate, players, receipt.pending), 200 if receipt.duplicate else 201
        )

    @define_operation("list_matches", ReadKey)
    def get(self, board: BoardSnapshot, query: MatchesQuery) -> Matches:
        """The board's matches, most recently received first. Pass `next_cursor` as `cursor` for the next page."""
        player = None if query.player is None else get_canonical_id(check_id("player", query.player))
        primary_plays, next_sequence_number = list_matches_before(board, query.cursor, player, query.limit)
        return Matches(serialize_matches(primary_plays), str(next_sequence_number) if next_sequence_number else None)


class MatchView(ApiView):
    @define_operation("get_match", ReadKey)
    def get(self, board: BoardSnapshot, match_id: str) -> ShownMatch:
        """One match from the log."""
        return serialize_match(find_match(board, match_id))

    @define_operation("change_match", AdminKey)
    def patch(self, board: BoardSnapshot, match_id: str, body: MatchChange) -> ShownMatch:
        """Void, restore or correct a match, in every period. Later ratings are recomputed."""
        primary_play = amend_match(
            board, match_id, self.get_moderator(body.reason), voided=body.voided, sides=body.sides
        )
        serialized = serialize_match(primary_play)
        serialized.pending = is_recomputing_ratings(board, primary_play.played_at)
        return serialized


OPENAPI_TAGS = {"Matches": "Match results, on boards with points by place or with ratings."}
PATH_PARAMETERS = {"match_id": "The match's `id`, percent-encoded."}

urlpatterns = [
    path("boards/<str:slug>/matches", MatchesView.as_view()),
    path("boards/<str:slug>/matches/<path:match_id>", MatchView.as_view()),
]
