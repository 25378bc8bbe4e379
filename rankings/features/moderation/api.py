"""The endpoints for moderating plays and for reading the audit log."""

from datetime import datetime
from typing import Annotated, Any

from django.urls import path
from msgspec import Meta, Struct

from players.aliases import get_canonical_id
from rankings.audit import MAX_REASON_LENGTH
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.log import LoggedPlay, serialize_play
from rankings.engine.read.selection import resolve_period
from rankings.features.moderation import service as play_moderation
from rankings.features.review.queue import is_approved, review_play
from rankings.models import Moderation
from rankings.rules import clock
from rankings.rules.periods import ALL_TIME
from rankings.rules.problems import Invalid
from rankings.rules.scores import Number
from rankings.rules.shapes import PlayerId, describe_field
from rankings.rules.text import check_id
from rankings.web.api.access import AdminKey, ReadKey, UnrestrictedKey
from rankings.web.api.base import ApiView, define_operation
from rankings.web.api.parsing import PageQuery

Reason = Annotated[str, Meta(min_length=1, max_length=MAX_REASON_LENGTH)]


class Amendment(Struct, forbid_unknown_fields=True):
    reason: Annotated[
        Reason | None,
        describe_field("Why, for the moderation record. Required, except to approve or reject a held play."),
    ] = None
    held: Annotated[
        bool | None,
        describe_field("False approves a held play, which then counts at its own time. With `voided`, it rejects it."),
    ] = None
    voided: Annotated[
        bool | None, describe_field("True voids the play or rejects a held one, and false restores it.")
    ] = None
    score: Annotated[Number | None, describe_field("The corrected score.")] = None
    facts: Annotated[dict[str, Number] | None, describe_field("The corrected facts, on a board with `scoring`.")] = None


class Voiding(Struct, forbid_unknown_fields=True):
    player: Annotated[str | int, describe_field("The player's id.")]
    period: Annotated[str, describe_field("Such as `all`, `week` or `2026-W34`.")]
    reason: Annotated[Reason, describe_field("Why, for the moderation record. Up to 1,000 characters.")]


class Voided(Struct):
    voided: Annotated[int, describe_field("How many plays were voided.")]


class RecordsQuery(PageQuery, frozen=True, kw_only=True):
    player: Annotated[str | None, describe_field("Only the records about this player.")] = None


class Record(Struct):
    at: Annotated[datetime, describe_field("When it was done.")]
    actor: Annotated[str, describe_field("The key or the admin who did it.")]
    action: Annotated[str, describe_field("What was done, such as `void` or `hide`.")]
    reason: Annotated[str, describe_field("Why, for the moderation record. Up to 1,000 characters.")]
    board: Annotated[
        str | None, describe_field("The board's slug. Null if it was about a player, or the board has been deleted.")
    ]
    player: PlayerId
    play: Annotated[str, describe_field("The play's id, or empty.")]
    before: Annotated[dict[str, Any], describe_field("The earlier values.")]
    after: Annotated[dict[str, Any], describe_field("The new values.")]


class Records(Struct):
    records: Annotated[list[Record], describe_field("Newest first.")]


def _is_rejection(board: BoardSnapshot, play_id: str, reason: str | None) -> bool:
    """Returns whether `"voided": true` is a review decision, and not a request to void a play that counts."""
    play = play_moderation.find_play(board, play_id)
    # Voiding requires a `reason`, so a request without one for a decided play is a repeated or late rejection.
    return play.is_held or (not reason and (play.voided or is_approved(play)))


class PlayView(ApiView):
    @define_operation("get_play", ReadKey)
    def get(self, board: BoardSnapshot, play_id: str) -> LoggedPlay:
        """One play from the log."""
        return serialize_play(board, play_moderation.find_play(board, play_id))

    @define_operation("change_play", AdminKey)
    def patch(self, board: BoardSnapshot, play_id: str, body: Amendment) -> LoggedPlay:
        """Void, restore or correct a play, in every period. Or approve or reject one that waits for review."""
        moderator = self.get_moderator(body.reason or "")
        is_correction = body.score is not None or body.facts is not None
        if body.held is not None and (body.held or is_correction):
            raise Invalid("held", "can only be false, which approves a play as it is.")
        if body.held is False or (body.voided and not is_correction and _is_rejection(board, play_id, body.reason)):
            play = review_play(board, play_id, moderator, approve=not body.voided)
        elif body.reason:
            play = play_moderation.update_play(
                board, play_id, moderator, voided=body.voided, score=body.score, facts=body.facts
            )
        else:
            raise Invalid("reason", "is required.")
        return serialize_play(board, play)


class VoidsView(ApiView):
    @define_operation("void_plays", AdminKey)
    def post(self, board: BoardSnapshot, body: Voiding) -> Voided:
        """Void all of one player's plays in one period. `all` works on every board."""
        period = ALL_TIME if body.period == "all" else resolve_period(board, body.period, clock.get_time())
        return Voided(
            play_moderation.void_player_plays(board, str(body.player), period, self.get_moderator(body.reason))
        )


class RecordsView(ApiView):
    @define_operation("list_moderation", AdminKey, UnrestrictedKey)
    def get(self, query: RecordsQuery) -> Records:
        """Who changed what, when and why, newest first."""
        records = Moderation.objects.order_by("-pk")
        if query.player is not None:
            records = records.filter(player=get_canonical_id(check_id("player", query.player)))
        fields = ("at", "actor", "action", "reason", "board__slug", "player", "play_id", "before", "after")
        return Records([Record(*row) for row in self.paginate_rows(records.values_list(*fields))])


OPENAPI_TAGS = {"Moderation": "Voiding and correcting plays, and the moderation log."}

urlpatterns = [
    path("boards/<str:slug>/plays/<path:play_id>", PlayView.as_view()),
    path("boards/<str:slug>/voids", VoidsView.as_view()),
    path("moderation", RecordsView.as_view()),
]
