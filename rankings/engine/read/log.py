"""Queries of a board's played periods and logged plays."""

from datetime import datetime
from typing import Annotated

import msgspec
from django.db.models import Exists, F, OuterRef, QuerySet
from msgspec import UNSET, Raw, Struct, UnsetType

from players.models import Player
from rankings import models
from rankings.engine.board_cache import BoardSnapshot
from rankings.models import Ranking, Standing
from rankings.models.fields import get_packed_range, pack_id
from rankings.models.log import get_held_plays
from rankings.rules.plays import Details, compute_logged_score
from rankings.rules.scores import Number, to_number
from rankings.rules.shapes import PlayerId, describe_field


class LoggedPlay(Struct, omit_defaults=True):
    id: Annotated[str, describe_field("The play's id.")]
    player: PlayerId
    score: Annotated[Number, describe_field("The play's score.")]
    played_at: Annotated[datetime, describe_field("When it was played.")]
    attempts: Annotated[int, describe_field("What a `ratio` board divides by, such as the number of games.")]
    voided: Annotated[bool, describe_field("A voided play stays in the log and counts nowhere.")]
    corrected: Annotated[bool, describe_field("Whether its score or facts have been changed since it was sent.")]
    team: Annotated[
        str | None,
        describe_field(
            "The team for which the play counts. 1 to 128 case-sensitive characters. An integer counts as its digits."
        ),
    ] = None
    facts: Annotated[
        dict[str, Number] | None, describe_field("The numbers from which a board with `scoring` computes the score.")
    ] = None
    tiebreaks: Annotated[
        dict[str, int] | None,
        describe_field("Whole numbers, by the names of the board's `tiebreaks`. A missing one is 0."),
    ] = None
    segments: Annotated[
        dict[str, str] | None,
        describe_field('Values by the names of the board\'s `segments`, such as `{"country": "JP"}`.'),
    ] = None
    metadata: Annotated[Raw | UnsetType, describe_field("Any JSON, up to 16,384 bytes and 16 levels deep.")] = UNSET
    age_seconds: Annotated[
        int | None,
        describe_field("How long it was queued on the device. It counts in no period that began in that time."),
    ] = None
    hidden: Annotated[bool, describe_field("Present while its player is hidden, so that it counts nowhere.")] = False
    held: Annotated[bool, describe_field("Present while it waits for review, and counts nowhere.")] = False
    run_seconds: Annotated[
        float | None, describe_field("While it waits: the time from its run's start to its arrival.")
    ] = None


def list_played_periods(board: BoardSnapshot) -> QuerySet[Ranking]:
    """Finds the main ranking of each period that has plays, newest first, with all-time last."""
    rankings = Ranking.objects.filter(board_id=board.id, scope="", retired=False)
    hidden = Player.objects.filter(hidden=True).values("pk")
    standings = Standing.objects.filter(ranking=OuterRef("pk")).exclude(entrant__in=hidden)
    played = rankings.filter(Exists(standings))
    return played.order_by(F("starts_at").desc(nulls_last=True), "ends_at", "period")


def list_plays_before(
    board: BoardSnapshot, arrival: int | None, player: str | None = None, *, held: bool = False
) -> QuerySet[models.Play]:
    """Returns the plays before a sequence number (all if None), newest first. With `held`, only the held plays."""
    first, last = get_packed_range(board.id)
    plays = get_held_plays(board.id) if held else models.Play.objects.all()
    plays = plays.filter(pk__range=(first, pack_id(board.id, arrival - 1) if arrival else last))
    return (plays if player is None else plays.filter(board_id=board.id, player_id=player)).order_by("-pk")


def serialize_play(board: BoardSnapshot, play: models.Play) -> LoggedPlay:
    """Serializes `play`, scored under the board's latest rules. For many plays, prefetch `player`."""
    rules = board.latest.rules
    details = msgspec.json.decode(play.details or "{}", type=Details)
    return LoggedPlay(
        id=play.play_id,
        player=play.player_id,
        score=to_number(compute_logged_score(rules, play.score, play.decimals, details), rules.decimals),
        played_at=play.played_at,
        attempts=play.attempts,
        voided=play.voided and not play.is_held,
        corrected=bool(play.original),
        team=play.team,
        facts=details.facts,
        tiebreaks=details.tiebreaks,
        segments=details.segments,
        metadata=Raw(play.metadata) if play.metadata else UNSET,
        age_seconds=play.age_seconds,
        hidden=play.player.hidden,
        held=play.is_held,
        run_seconds=play.run_seconds,
    )
