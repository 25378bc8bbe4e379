"""The job that computes a merge: it updates the standby result from the parts, and then publishes it."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from django.db.models import F, Q, QuerySet

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot, RankingRef
from rankings.engine.redis import maintenance
from rankings.engine.sql.database import Database, Row, open_snapshot
from rankings.engine.sql.standings import RankingState, read_ranking_state
from rankings.engine.sync import journal_sync
from rankings.engine.sync.loading import load_ranking, needs_loading
from rankings.engine.sync.throttling import iter_throttled
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.engine.write.rebuild_status import filter_blocked_boards
from rankings.features.merges.combining import compute_merged_keys
from rankings.features.merges.results import MergeSupersededError, StandbyResult
from rankings.features.merges.sql import iter_recent_standings, iter_standings_by_range
from rankings.models import Merge
from rankings.rules import clock
from rankings.rules.periods import DAY, SECOND, Period
from rankings.rules.problems import Invalid

# The minimum interval between computations that are triggered by changes to the parts.
COMPUTE_INTERVAL = 30 * SECOND
# The number of standings read per query, and written per board transaction.
READ_BATCH_SIZE, WRITE_BATCH_SIZE = 2500, 500
# Above this many new plays, a full pass is no slower than an incremental one, and needs no long snapshot.
MAX_INCREMENTAL_PLAYS = 200_000


def find_due_merges(now: int) -> QuerySet[Merge]:
    """Finds the merges that have a pending request, or whose period or board may have changed."""
    changed = ~Q(entry_seen=F("board__counters__number")) & Q(rests_until__lte=now)
    due = Q(requests__gt=F("requests_served")) | Q(check_at__lte=now) | changed
    return Merge.objects.filter(due).exclude(board__in=filter_blocked_boards())


def compute_merge(merge_id: int) -> None:
    """Computes a merge, unless it has no pending request and its parts are unchanged."""
    merge = Merge.objects.filter(pk=merge_id).first()
    board = merge and board_cache.get_by_id(merge.board_id)
    if not merge or not board or board.rebuild_status.blocks_reads:
        return
    now = clock.get_time()
    parts = merge.spec.list_source_periods(board.rules.calendar, now)
    with Database().read_snapshot() as database:
        states = _read_part_states(database, board, parts)
    if merge.requests == merge.requests_served and merge.inputs == _format_input_versions(parts, states):
        unchanged = {"entry_seen": states[0].number, "rests_until": now + COMPUTE_INTERVAL // 3}
        Merge.objects.filter(pk=merge.pk).update(check_at=_compute_next_check_time(parts, now), **unchanged)
        return
    with open_board_transaction(board.id) as board_tx:
        merge = Merge.objects.filter(pk=merge_id).first()
        if not merge or board_tx.board.rebuild_status.blocks_reads:
            return
        standby = StandbyResult(board_tx, merge)
    with suppress(MergeSupersededError):
        _compute_and_publish(standby)


def _compute_and_publish(standby: StandbyResult) -> None:
    board, merge, started_at = standby.board, standby.merge, clock.get_time()
    parts = merge.spec.list_source_periods(board.rules.calendar, started_at)
    part_names = " ".join(board.get_ranking(part).name for part in parts)
    with Database().read_snapshot() as database:
        states = _read_part_states(database, board, parts)
    try:
        sequence_number = _run_full_pass_if_needed(standby, part_names, states)
        # Only players with new plays have changed, so updating them makes the result consistent with this snapshot.
        with open_snapshot() as database:
            states, computed_at = _read_part_states(database, board, parts), clock.get_time()
            ids = _list_ranking_ids(standby, states)
            _write_differences(
                standby, states, iter_recent_standings(database, board.id, ids, sequence_number, _get_batch_size(ids))
            )
    except Invalid as problem:
        standby.record_failure(str(problem), _build_outcome_fields(merge, parts, states, started_at))
        return
    standby.record_progress(part_names, states[0].arrivals)
    ref = RankingRef(standby.ranking.name, Period(merge.period, "merge"))
    journal_sync.apply_journal(board)
    if needs_loading(board, ref):
        load_ranking(board, ref, throttled=True)
    standby.publish_result(_build_outcome_fields(merge, parts, states, started_at) | {"computed_at": computed_at})


def _run_full_pass_if_needed(standby: StandbyResult, part_names: str, states: Sequence[RankingState]) -> int:
    """Updates every player, unless `standby` lacks only new plays. Returns the last sequence number it includes."""
    result, sequence_number = standby.result, states[0].arrivals
    # Moderation changes the parts without a new play, so it increments `requests`.
    if (result.parts, result.requests) == (part_names, standby.merge.requests):
        if sequence_number - result.arrivals <= MAX_INCREMENTAL_PLAYS:
            return result.arrivals
    elif result.parts != part_names:
        standby.record_progress("", 0)
        # Nearly every entry will change, and those updates would cost Redis far more than one load.
        maintenance.drop_rankings(standby.board.uid, [standby.ranking.name])
    ids = _list_ranking_ids(standby, states)
    _write_differences(standby, states, iter_standings_by_range(Database(), ids, _get_batch_size(ids)))
    standby.record_progress(part_names, sequence_number)
    return sequence_number


def _write_differences(standby: StandbyResult, states: Sequence[RankingState], batches: Iterable[list[Row]]) -> None:
    """Writes the entries that differ. Each batch contains all of its players' rows in the parts and in `standby`."""
    part_indexes, spec = {state.id: index for index, state in enumerate(states)}, standby.merge.spec
    for rows in iter_throttled(batches):
        part_keys: dict[str, dict[int, bytes]] = {}
        names: dict[str, str] = {}
        stored: dict[str, tuple[bytes, str]] = {}
        for ranking_id, player, name, key in rows:
            if ranking_id == standby.ranking.pk:
                stored[player] = (key, name)
            else:
                part_keys.setdefault(player, {})[part_indexes[ranking_id]] = key
                names[player] = name
        keys = compute_merged_keys(standby.board, spec, part_keys)
        changed = [player for player in part_keys if stored.get(player) != (keys[player], names[player])]
        changed += stored.keys() - part_keys.keys()
        for start in range(0, len(changed), WRITE_BATCH_SIZE):
            standby.write_keys({player: keys.get(player) for player in changed[start : start + WRITE_BATCH_SIZE]})


def _read_part_states(database: Database, board: BoardSnapshot, parts: Sequence[Period]) -> list[RankingState]:
    return [read_ranking_state(database, board.id, board.get_ranking(part).name) for part in parts]


def _list_ranking_ids(standby: StandbyResult, states: Sequence[RankingState]) -> list[int]:
    return [standby.ranking.pk] + [state.id for state in states if state.id]


def _get_batch_size(ranking_ids: Sequence[int]) -> int:
    """Returns the number of players to read per batch from each ranking."""
    return max(1, READ_BATCH_SIZE // len(ranking_ids))


def _format_input_versions(parts: Sequence[Period], states: Sequence[RankingState]) -> str:
    return " ".join(f"{part.name}:{state.id}:{state.version}" for part, state in zip(parts, states, strict=True))


def _compute_next_check_time(parts: Sequence[Period], now: int) -> int:
    """Returns when to recheck an idle board: at the end of the newest part, and at least daily."""
    ends_at = parts[0].ends_at
    return ends_at if ends_at and now < ends_at < now + DAY else now + DAY


def _build_outcome_fields(
    merge: Merge, parts: Sequence[Period], states: Sequence[RankingState], started_at: int
) -> dict[str, Any]:
    """Returns the Merge fields to store after a computation, whether it succeeded or failed."""
    return {
        "starts_at": parts[-1].starts_at,
        "ends_at": parts[0].ends_at,
        "inputs": _format_input_versions(parts, states),
        "requests_served": merge.requests,
        "entry_seen": states[0].number,
        "rests_until": clock.get_time() + COMPUTE_INTERVAL,
        "check_at": _compute_next_check_time(parts, started_at),
    }
