"""Finalizing a period's awards as an award list, and withdrawing or deleting lists."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, islice
from operator import attrgetter
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import Exists, Max, OuterRef

from players.models import Player
from rankings.engine import board_cache
from rankings.engine.board_cache import StaleBoardError
from rankings.engine.read.selection import Selection, select_ranking
from rankings.engine.sql.bulk import Insert
from rankings.engine.sql.database import Database, Row
from rankings.engine.write.board_transaction import BoardTransaction, open_board_transaction
from rankings.features.awards.assignments import PeriodSnapshot, TierAssignment, open_period_snapshot
from rankings.features.awards.lists import get_list_revisions
from rankings.features.awards.overlaps import record_span, release_unclaimed_spans
from rankings.features.awards.player_merges import apply_player_merges, redact_awards
from rankings.features.awards.purging import delete_award_lists
from rankings.features.awards.sql import INSERT_AWARDS, INSERT_SECTIONS
from rankings.features.awards.staleness import record_comparison
from rankings.features.awards.top_ups import (
    Account,
    PeriodClaims,
    TopUpsById,
    TopUpsRequired,
    find_stored_accounts,
    has_same_top_ups,
)
from rankings.features.leagues.period_state import find_period
from rankings.features.leagues.periods import settle_league
from rankings.features.webhooks.service import enqueue_event
from rankings.models import Award, AwardCheck, AwardList, ListState, PeriodEndTask
from rankings.models.fields import get_packed_range, pack_id
from rankings.rules import clock
from rankings.rules.awards import AwardIds, list_section_names
from rankings.rules.periods import MINUTE
from rankings.rules.problems import Conflict, Invalid
from rankings.rules.scopes import PLAYERS, Scope
from rankings.rules.tiers import FOR_LEAGUE, Tier, filter_tiers
from rankings.rules.top_ups import TopUpMode

BATCH_SIZE = 5000
AUTOMATIC = "automatic"
# Covers clock skew, and claims whose timestamp precedes the start of finalization but that committed after it.
CLAIM_MARGIN = MINUTE


def finalize_awards(
    selection: Selection, actor: str, *, current_tiers: bool = False, top_ups: TopUpMode | None = None
) -> tuple[AwardList, bool]:
    """Finalizes every ranking of an ended period, unless the result would equal the current list.

    Returns the period's list and whether it was created. A later revision uses the previous revision's tiers, or
    the board's if `current_tiers` is true. Raises StaleBoardError if the period or its list changes concurrently.

    If a claimed award gets a better tier and `top_ups` is None, raises TopUpsRequired. If `actor` is AUTOMATIC,
    the revision is published as stale instead.
    """
    board, period = selection.board, selection.period
    if selection.merge or selection.ranking.scope != PLAYERS or period.ends_at is None:
        raise Invalid("period", "awards are for a day, week, month, year or season.")
    if not period.has_ended(clock.get_time()):
        raise Conflict(f"{period.name} has not ended yet.", code="not_ended", field="period")
    current_list = get_list_revisions(board.id, period.name).filter(state=ListState.CURRENT).first()
    if current_list and actor == AUTOMATIC:
        return current_list, False
    tiers = board.get_configured_tiers(period)
    if current_list and current_list.tiers and not current_tiers:
        tiers = current_list.tiers
    if not (tiers or current_list):
        raise Conflict(f"There are no tiers for {period.name}, so there is nothing to award.", code="no_tiers")
    if filter_tiers(tiers, FOR_LEAGUE):
        settle_league(board.id)
    claims, started_at = PeriodClaims.from_selection(selection), clock.get_time()
    with open_period_snapshot(selection) as snapshot:
        accounts = list(claims.find_accounts(tiers, snapshot.iter_assignments(tiers)))
        underpaid = [account for account in accounts if account.is_underpaid]
        needs_top_ups = bool(underpaid) and top_ups is None
        if current_list and not snapshot.is_different_from(current_list, tiers):
            is_unchanged = has_same_top_ups(current_list, accounts, top_ups) if top_ups else True
            if is_unchanged and not (needs_top_ups and current_list.needs_top_ups):
                _confirm_list(current_list, snapshot, tiers)
                return current_list, False
        if needs_top_ups and actor != AUTOMATIC:
            raise TopUpsRequired(underpaid)
        top_ups_by_award = {account.award_id: account.list_top_ups(top_ups) for account in accounts}
        award_list = _write_list(snapshot, tiers, actor, top_ups_by_award)
    award_list.needs_top_ups = award_list.stale = needs_top_ups
    try:
        with open_board_transaction(board.id) as board_tx:
            _check_accounts_unchanged(award_list, accounts, started_at)
            _publish_list(board_tx, selection, award_list, replaced_list=current_list)
    except StaleBoardError:
        delete_award_lists(AwardList.objects.filter(pk=award_list.pk))
        raise
    return award_list, True


def finalize_period(
    slug: str, period: str, actor: str, *, current_tiers: bool = False, top_ups: TopUpMode | None = None
) -> tuple[AwardList, bool]:
    """Calls `finalize_awards` for `slug` and `period`, and retries after a concurrent finalization."""
    return board_cache.run_with_board(
        slug,
        lambda board: finalize_awards(
            select_ranking(board, period), actor, current_tiers=current_tiers, top_ups=top_ups
        ),
        max_age=0,
    )


def _confirm_list(award_list: AwardList, snapshot: PeriodSnapshot, tiers: Sequence[Tier]) -> None:
    """Records that finalizing under `tiers` would change nothing in `award_list`, top-ups included."""
    if award_list.needs_top_ups:
        with open_board_transaction(award_list.board_id) as board_tx:
            if board_tx.revision != snapshot.selection.board.revision:
                raise StaleBoardError
            AwardList.objects.filter(pk=award_list.pk).update(needs_top_ups=False)
    if tiers == award_list.tiers:
        record_comparison(award_list, snapshot, stale=False)
    elif award_list.needs_top_ups:
        record_comparison(award_list, snapshot, stale=snapshot.is_different_from(award_list, award_list.tiers))


def _check_accounts_unchanged(award_list: AwardList, accounts: Sequence[Account], started_at: int) -> None:
    """Raises StaleBoardError if a claim or a player merge since `started_at` changes `accounts`.

    The caller must hold the board lock.
    """
    claims = PeriodClaims.from_list(award_list).rows
    recent_claims = claims.filter(claimed_at__gte=started_at - CLAIM_MARGIN)
    merged_claims = claims.filter(player__in=Player.objects.filter(merged_into__isnull=False).values("merged_into"))
    entrants = {account.assignment.entrant for account in accounts}
    entrants.update(recent_claims.values_list("player", flat=True), merged_claims.values_list("player", flat=True))
    stored = find_stored_accounts(award_list, entrants)
    if {account.award_id: account for account in stored} != {account.award_id: account for account in accounts}:
        raise StaleBoardError


def _write_list(
    snapshot: PeriodSnapshot, tiers: Sequence[Tier], actor: str, top_ups_by_award: Mapping[str, TopUpsById]
) -> AwardList:
    """Writes an unpublished list. Each batch has its own short transaction, so that plays are not blocked."""
    selection, board = snapshot.selection, snapshot.selection.board
    award_list = AwardList.objects.create(
        board_id=board.id,
        period=selection.period.name,
        season_uid=board.get_season_uid(selection.period),
        ends_at=selection.ends_at,
        finalized_by=actor[:200],
        decimals=selection.decimals,
        tier_fields=msgspec.to_builtins(tiers),
        checked_entry=snapshot.entry_number,
        checked_generation=selection.generation,
    )
    rows = _ListRows(award_list.pk, AwardIds.for_period(board.uid, award_list.period, award_list.season_uid))
    _insert_in_batches(INSERT_AWARDS, rows.iter_award_rows(snapshot.iter_assignments(tiers), top_ups_by_award))
    _insert_in_batches(INSERT_SECTIONS, rows.iter_section_rows())
    award_list.total = rows.total
    # Acquiring the lock waits for an erasure or player merge in progress. A later one updates these rows itself.
    with open_board_transaction(board.id) as board_tx:
        may_contain_erased_players = board_tx.revision != board.revision
        apply_player_merges(award_list.pk)
    if may_contain_erased_players:
        written_awards = Award.objects.filter(pk__range=get_packed_range(award_list.pk))
        redact_awards(written_awards.filter(~Exists(Player.objects.filter(pk=OuterRef("player")))))
    return award_list


class _ListRows:
    """Assigns keys to a list's awards, and records the key range of each section."""

    def __init__(self, list_id: int, ids: AwardIds) -> None:
        self.list_id, self.ids, self.total = list_id, ids, 0
        self.first_keys: dict[str, int] = {}
        self.last_keys: dict[str, int] = {}

    def iter_award_rows(
        self, assignments: Iterator[TierAssignment], top_ups_by_award: Mapping[str, TopUpsById]
    ) -> Iterator[Row]:
        """Yields each award's row, followed by those of its top-ups."""
        for scope, scope_assignments in groupby(assignments, attrgetter("scope")):
            first_key = pack_id(self.list_id, self.total)
            key = first_key - 1
            for _, rank, entrant, score, tier in scope_assignments:
                key, award_id = key + 1, self.ids.derive_id(scope, entrant)
                yield key, award_id, scope, rank, entrant, score, tier, None
                if award_id in top_ups_by_award:
                    for top_up_id, top_up in top_ups_by_award[award_id].items():
                        key += 1
                        yield key, top_up_id, scope, rank, entrant, score, tier, top_up.to_json()
            self.total += key - first_key + 1
            for name in list_section_names(Scope.from_text(scope)):
                self.first_keys.setdefault(name, first_key)
                self.last_keys[name] = key

    def iter_section_rows(self) -> Iterator[Row]:
        for name, first_key in self.first_keys.items():
            yield self.list_id, name, first_key, self.last_keys[name], self.last_keys[name] - first_key + 1


def _insert_in_batches(insert: Insert, rows: Iterator[Row]) -> None:
    while batch := list(islice(rows, BATCH_SIZE)):
        with transaction.atomic():
            insert(Database(), batch)


def _publish_list(
    board_tx: BoardTransaction, selection: Selection, award_list: AwardList, replaced_list: AwardList | None
) -> None:
    """Makes `award_list` the period's current list, if `replaced_list` still is. Requires the board lock."""
    board, period = selection.board, selection.period
    lists = get_list_revisions(board.id, period.name)
    current = lists.filter(state=ListState.CURRENT)
    is_same_period = board_tx.board.latest.get_ranking(period) == selection.ranking
    if not is_same_period or find_period(board_tx.board, period.name) != period or current.first() != replaced_list:
        raise StaleBoardError
    task_fields = {"ends_at": period.ends_at, "live": False}
    PeriodEndTask.objects.get_or_create(board_id=board.id, period=period.name, defaults=task_fields)
    publish_period_end(selection)
    current.update(state=ListState.REPLACED, stale=True)
    award_list.state, award_list.revision = (
        ListState.CURRENT,
        lists.aggregate(last=Max("revision", default=0))["last"] + 1,
    )
    award_list.save()
    record_span(award_list, period)
    AwardCheck.objects.get_or_create(board_id=board.id)
    enqueue_event(
        "awards.finalized", _build_event_data(selection) | {"revision": award_list.revision, "total": award_list.total}
    )
    # The period's rankings now display the list's tiers, and changes since the snapshot need a staleness check.
    board_tx.bump_revision()


def publish_period_end(selection: Selection) -> None:
    """Enqueues `period.ended` once, and only for a period whose task was created before it ended."""
    tasks = PeriodEndTask.objects.filter(board_id=selection.board.id, period=selection.period.name)
    with transaction.atomic():
        if tasks.filter(live=True, announced=False, ends_at__lte=clock.get_time()).update(announced=True):
            enqueue_event("period.ended", _build_event_data(selection))


def _build_event_data(selection: Selection) -> dict[str, Any]:
    return {
        "board": selection.board.slug,
        "period": selection.period.name,
        "starts_at": selection.starts_at,
        "ends_at": selection.ends_at,
    }


def reopen_period(board_tx: BoardTransaction, period: str, ends_at: int) -> None:
    """Withdraws a running period's lists, and schedules its end event and finalization for `ends_at`."""
    board_id = board_tx.board.id
    task_fields = {"ends_at": ends_at, "due_at": ends_at, "live": True, "announced": False}
    PeriodEndTask.objects.update_or_create(board_id=board_id, period=period, defaults=task_fields)
    if get_list_revisions(board_id, period).exclude(state=ListState.WITHDRAWN).update(state=ListState.WITHDRAWN):
        _release_spans(board_tx, period)
        board_tx.bump_revision()


def count_finalized_awards(board_ids: Sequence[int], period: str) -> int:
    """Counts the awards in the current lists of `period` on `board_ids`."""
    lists = AwardList.objects.filter(board_id__in=board_ids, period=period, state=ListState.CURRENT)
    return sum(lists.values_list("total", flat=True))


def discard_period(board_tx: BoardTransaction, period: str) -> None:
    """Deletes the end task of `period` and marks its lists for deletion by a job. Claims are retained."""
    PeriodEndTask.objects.filter(board_id=board_tx.board.id, period=period).delete()
    get_list_revisions(board_tx.board.id, period).update(state=ListState.UNUSED, revision=None)
    _release_spans(board_tx, period)


def _release_spans(board_tx: BoardTransaction, period: str) -> None:
    if season := board_tx.board.seasons.get(period):
        release_unclaimed_spans(board_tx.board.id, period, season.uid)
