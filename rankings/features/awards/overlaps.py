"""Rejecting calendar and season changes that would pay one play in two periods of one kind."""

from collections.abc import Iterator

from rankings.models import AwardList, Board, Claim, Play
from rankings.models.awards import FinalizedSpan
from rankings.models.fields import get_packed_range
from rankings.models.leagues import LeaguePeriod
from rankings.rules.board import Rules
from rankings.rules.periods import CALENDAR_KINDS, Calendar, Period, to_micros
from rankings.rules.problems import Conflict


def check_calendar_change(board: Board, rules: Rules) -> None:
    """Raises `has_awards` if `rules` move a finalized or settled period, even of a removed period kind."""
    stored = board.rules
    if rules.calendar == stored.calendar:
        return
    for period, cause in _list_fixed_periods(board, stored.calendar):
        if rules.calendar.parse_period(period.name) != period:
            candidates = ["week_starts_on"] * (period.kind == "week") + ["timezone", "day_starts_at"]
            field = next(name for name in candidates if getattr(rules, name) != getattr(stored, name))
            detail = f"cannot be changed: {period.name} has {cause}, and its plays could move to another period."
            raise Conflict(detail, code="has_awards", field=field)


def _list_fixed_periods(board: Board, calendar: Calendar) -> Iterator[tuple[Period, str]]:
    lists = AwardList.objects.filter(board=board, revision__isnull=False).order_by("-period")
    for name in lists.values_list("period", flat=True).distinct():
        if period := calendar.parse_period(name):
            yield period, "finalized awards"
    league_periods = LeaguePeriod.objects.filter(board=board, closed=True).order_by("-pk")
    for stored_name, starts_at, ends_at in league_periods.values_list("period", "starts_at", "ends_at"):
        # A league period's name becomes null when the board removes its kind. Its bounds then identify it.
        for kind in CALENDAR_KINDS:
            period = calendar.get_period_by_time(kind, to_micros(starts_at))
            if period.name == stored_name or (
                stored_name is None and period[2:] == (to_micros(starts_at), to_micros(ends_at))
            ):
                yield period, "a settled league"


def check_season_span(board: Board, season_uid: str, before: Period | None, after: Period) -> None:
    """Raises `has_awards` if a season that moves from `before` to `after` gains plays finalized in another season."""
    assert after.starts_at is not None and after.ends_at is not None
    spans = FinalizedSpan.objects.filter(board=board, starts_at__lt=after.ends_at, ends_at__gt=after.starts_at)
    for span in spans.exclude(period=after.name, season_uid=season_uid):
        plays = Play.objects.filter(
            pk__range=get_packed_range(board.pk),
            played_at__gte=max(to_micros(span.starts_at), after.starts_at),
            played_at__lt=min(to_micros(span.ends_at), after.ends_at),
        )
        if before:
            plays = plays.exclude(played_at__gte=before.starts_at, played_at__lt=before.ends_at)
        if plays.exists():
            times = f"{span.starts_at:%Y-%m-%d %H:%M} to {span.ends_at:%Y-%m-%d %H:%M} UTC"
            detail = (
                f"On the board '{board.slug}' this season would include plays that were finalized in the season "
                f"'{span.period.removeprefix('season:')}', from {times}. They would be paid twice."
            )
            raise Conflict(detail, code="has_awards")


def release_unclaimed_spans(board_id: int, period: str, season_uid: str) -> None:
    """Deletes a season's spans when its list stops being current, unless one of its awards has been claimed."""
    identity = {"board_id": board_id, "period": period, "season_uid": season_uid}
    if not Claim.objects.filter(**identity).exists():
        FinalizedSpan.objects.filter(**identity).delete()


def record_span(award_list: AwardList, period: Period) -> None:
    """Stores the span of a season whose list is being published. The caller must hold the board lock."""
    if period.kind != "season":
        return
    release_unclaimed_spans(award_list.board_id, period.name, award_list.season_uid)
    FinalizedSpan.objects.get_or_create(
        board_id=award_list.board_id,
        period=period.name,
        season_uid=award_list.season_uid,
        starts_at=period.starts_at,
        ends_at=period.ends_at,
    )
