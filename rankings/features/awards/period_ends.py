"""The job that publishes `period.ended` and finalizes a period's awards after `finalize_after` seconds."""

from contextlib import suppress
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot, StaleBoardError
from rankings.engine.read.selection import Selection, select_ranking
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.engine.write.rebuild_status import read_rebuild_statuses
from rankings.features.awards.finalization import AUTOMATIC, finalize_awards, publish_period_end, reopen_period
from rankings.features.leagues.period_state import CLOCK_SKEW
from rankings.features.leagues.periods import find_due_league_periods
from rankings.features.review.queue import is_awaiting_review
from rankings.models import Board, Import, PeriodEndTask, Ranking, RatingRecomputation
from rankings.rules import clock
from rankings.rules.periods import SECOND, to_micros
from rankings.rules.problems import Invalid, NotFound, Unavailable

RETRY_DELAY = 5 * SECOND
MAX_ATTEMPTS = 3


def find_due_period_ends(now: int) -> QuerySet[PeriodEndTask]:
    return PeriodEndTask.objects.filter(Q(due_at__lte=now) | _build_reopened_filter(now))


def _build_reopened_filter(now: int) -> Q:
    """Matches a period that is marked as ended but is still running, after a clock error or calendar change."""
    return Q(ends_at__gt=now + CLOCK_SKEW) & (Q(announced=True) | Q(live=False))


def end_periods(board_id: int) -> None:
    """Runs each due PeriodEndTask of `board_id`."""
    reopened_tasks = PeriodEndTask.objects.filter(_build_reopened_filter(clock.get_time()), board_id=board_id)
    if reopened_tasks.exists():
        with open_board_transaction(board_id) as board_tx:
            for task in reopened_tasks.all():
                reopen_period(board_tx, task.period, to_micros(task.ends_at))
    for task in PeriodEndTask.objects.filter(board_id=board_id, due_at__lte=clock.get_time()).order_by("ends_at"):
        unchanged_task = PeriodEndTask.objects.filter(pk=task.pk, ends_at=task.ends_at, due_at=task.due_at)
        for _ in range(MAX_ATTEMPTS):
            board = board_cache.get_by_id(board_id)
            if not board or not board.slug:
                return
            # A rule change since `board` was read raises either error. After MAX_ATTEMPTS, the task remains due.
            with suppress(StaleBoardError, Unavailable):
                unchanged_task.update(**_end_period(board, task))
                break


def _end_period(board: BoardSnapshot, task: PeriodEndTask) -> dict[str, object]:
    """Runs `task` and returns the fields to update in it. Only a `live` task finalizes automatically."""
    board = board.latest  # the dates served during a rebuild must not reschedule the task
    manual_finalization: dict[str, object] = {"due_at": None, "live": False}
    try:
        selection = select_ranking(board, task.period)
    except Invalid, NotFound:
        return manual_finalization  # the board no longer has this period
    now, delay_seconds = clock.get_time(), board.rules.finalize_after
    ends_at = selection.period.ends_at or to_micros(task.ends_at)
    if ends_at > now:
        return {"ends_at": ends_at, "due_at": ends_at}
    if not task.live:
        return manual_finalization
    publish_period_end(selection)
    if now < (finalizes_at := ends_at + (delay_seconds or 0) * SECOND):
        return {"due_at": finalizes_at}
    if not board.get_configured_tiers(selection.period):
        return manual_finalization
    if delay_seconds is None:
        return {"due_at": None}
    if find_blocking_work(board.id) or is_awaiting_review(board.id, selection.period, finalizes_at, now):
        return {"due_at": now + RETRY_DELAY}
    if find_due_league_periods(now).filter(board_id=board.id).exists():
        return {"due_at": now}  # another job is settling the cohorts
    if not _has_plays(selection):
        return manual_finalization
    finalize_awards(selection, AUTOMATIC)
    return {"due_at": None}


def find_blocking_work(board_id: int) -> str:
    """Returns a description of the work that blocks automatic finalization on `board_id`, or "" if none does."""
    if read_rebuild_statuses([board_id]):
        return "a rebuild"
    if RatingRecomputation.objects.filter(board_id=board_id).exists():
        return "a recomputation of ratings"
    return "an import" if Import.objects.filter(board_id=board_id).unfinished().exists() else ""


def _has_plays(selection: Selection) -> bool:
    # With `ratio`, a team may be ranked while none of its players is, so test for the row and not for its total.
    return Ranking.objects.filter(board_id=selection.board.id, name=selection.ranking.name).exists()


def get_finalization_time(board: Board, period: str) -> datetime | None:
    """Returns when `period` will be finalized automatically, or None if an admin must finalize it."""
    task = PeriodEndTask.objects.filter(board=board, period=period, live=True).first()
    delay_seconds = board.rules.finalize_after
    if task is None or delay_seconds is None:
        return None
    return task.ends_at + timedelta(seconds=delay_seconds)
