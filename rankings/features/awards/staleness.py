"""The job that detects when an award list no longer matches its rankings."""

from django.db.models import F, Max, Q, QuerySet

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot, StaleBoardError
from rankings.engine.read.selection import select_ranking
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.features.awards.assignments import PeriodSnapshot, open_period_snapshot
from rankings.models import AwardCheck, AwardList, BoardState, ListState, Ranking
from rankings.rules import clock
from rankings.rules.periods import SECOND
from rankings.rules.problems import Invalid, NotFound, Unavailable
from rankings.rules.scopes import PLAYERS, TEAMS
from rankings.rules.tiers import FOR_LEAGUE, FOR_SEGMENT

CHECK_INTERVAL = 15 * SECOND


def find_due_checks(now: int) -> QuerySet[AwardCheck]:
    """Returns the checks of boards that changed since their last check, if CHECK_INTERVAL has elapsed."""
    changed = AwardCheck.objects.exclude(entry=F("board__counters__number"))
    return changed.exclude(checked_at__range=(now - CHECK_INTERVAL, now))


def check_lists(board_id: int) -> None:
    """Compares each current list of `board_id` with its rankings, if those have changed, smallest list first."""
    entry_number = BoardState.objects.filter(board_id=board_id).values_list("number", flat=True).first()
    if entry_number is None or not (board := board_cache.get_by_id(board_id)):
        return
    compared = [_compare_list(award_list) for award_list in _find_lists_to_compare(board)] if board.slug else []
    progress = {"entry": entry_number} if all(compared) else {}
    AwardCheck.objects.filter(board_id=board_id).update(checked_at=clock.get_time(), **progress)


def _find_lists_to_compare(board: BoardSnapshot) -> list[AwardList]:
    lists = list(AwardList.objects.filter(board_id=board.id, state=ListState.CURRENT).order_by("total", "-pk"))
    scopes = Q(scope__in=[PLAYERS.text, TEAMS.text])
    audiences = {tier.audience for award_list in lists for tier in award_list.tiers}
    for name in board.rules.segments:
        if FOR_SEGMENT + name in audiences:
            scopes |= Q(scope__gt=f"{name}:", scope__lt=f"{name};")
    rankings = Ranking.objects.filter(scopes, board_id=board.id, retired=False)
    versions = dict(rankings.values_list("period").annotate(Max("version")))
    return [
        award_list
        for award_list in lists
        if award_list.checked_generation != board.layout.get_generation(award_list.period)
        or award_list.checked_entry < versions.get(award_list.period, 0)
        or (not award_list.stale and _has_removed_audience(award_list, board))
    ]


def _has_removed_audience(award_list: AwardList, board: BoardSnapshot) -> bool:
    """Returns whether `award_list` has awards for teams or a segment that `board` has removed.

    Such a removal changes no ranking's version.
    """
    removed_audiences = {tier.audience for tier in award_list.tiers} - {*board.rules.audiences, FOR_LEAGUE}
    return bool(removed_audiences) and award_list.sections.filter(name__in=removed_audiences).exists()


def _compare_list(award_list: AwardList) -> bool:
    """Compares `award_list` with its rankings. Returns False if that must be retried, as during a rebuild."""
    if not (board := board_cache.get_by_id(award_list.board_id)):
        return True
    try:
        with open_period_snapshot(select_ranking(board, award_list.period)) as snapshot:
            record_comparison(award_list, snapshot, stale=snapshot.is_different_from(award_list, award_list.tiers))
    except Invalid, NotFound:
        return True  # the board no longer has the period, so there is no ranking to compare with
    except StaleBoardError, Unavailable:
        return False
    return True


def record_comparison(award_list: AwardList, snapshot: PeriodSnapshot, *, stale: bool) -> None:
    """Stores `stale` unless a later snapshot's result is stored. A list that needs top-ups remains stale."""
    with open_board_transaction(award_list.board_id) as board_tx:
        rows = AwardList.objects.filter(
            pk=award_list.pk, state=ListState.CURRENT, checked_entry__lte=snapshot.entry_number
        )
        if not (stored := rows.first()):
            return
        award_list.stale = stale or stored.needs_top_ups
        rows.update(
            stale=award_list.stale,
            checked_entry=snapshot.entry_number,
            checked_generation=snapshot.selection.generation,
        )
        if award_list.stale != stored.stale:
            board_tx.bump_revision()  # responses for the period's rankings include `stale`
