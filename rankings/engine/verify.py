"""Comparing the log with the standings, and the standings with Redis, concurrently with writes."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from heapq import merge
from itertools import chain, groupby

from django.db import transaction

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.core_player_data import list_player_data
from rankings.engine.redis import maintenance
from rankings.engine.redis.maintenance import LoadMarker
from rankings.engine.redis.score_table import ScoreTable
from rankings.engine.sql import checks, log
from rankings.engine.sql.database import Database, open_snapshot
from rankings.engine.sql.locks import lock_board
from rankings.engine.sql.standings import iter_members, read_members
from rankings.engine.sync import journal_sync
from rankings.engine.sync.loading import get_resident_rankings
from rankings.engine.write.board_transaction import BoardTransaction, StandingValue
from rankings.engine.write.rebuild import find_orphaned_entrants
from rankings.engine.write.recompute import recompute_standings
from rankings.models import Ranking
from rankings.rules.scores import to_number


def find_differences(board: BoardSnapshot) -> Iterator[str]:
    """Yields a message for each difference. Checks SQL first, then raises RedisUnavailableError if Redis is down."""
    if board.latest is not board:
        yield "it is being rebuilt, so it cannot be compared yet"
        return
    for of_teams in (False, True) if board.rules.teams else (False,):
        batches = log.iter_entrant_batches(Database(), board.id, of_teams=of_teams)
        for entrants in chain(batches, [find_orphaned_entrants(board.id, of_teams=of_teams)]):
            yield from _compare_with_log(board, entrants, of_teams=of_teams)
    yield from _compare_totals(board)
    for player_data in list_player_data():
        yield from player_data.verify_board(board)
    for ranking in get_resident_rankings(board.id):
        yield from (f"{ranking}: {difference}" for difference in _compare_with_redis(board, ranking))


def _compare_with_log(board: BoardSnapshot, entrants: Collection[str], *, of_teams: bool) -> list[str]:
    """Recomputes `entrants` in a snapshot, on a board transaction that is never flushed, and lists the changes."""
    with Database().read_snapshot() as database:
        if (
            not (board_tx := BoardTransaction.open_read_only(database, board.id))
            or board_tx.board.latest is not board_tx.board
        ):
            return []
        recompute_standings(board_tx, entrants, of_teams=of_teams)
    return [
        f"{changes.ranking.period.name} {changes.ranking.scope.text}".strip()
        + f": '{entrant}' has {_format_standing(board, changes.stored.get(entrant))}, "
        + f"and the log gives {_format_standing(board, expected)}"
        for changes in board_tx.ranking_changes.values()
        for entrant, expected in changes.current.items()
        if _get_visible_standing(expected) != _get_visible_standing(changes.stored.get(entrant))
    ]


def _get_visible_standing(standing: StandingValue | None) -> StandingValue | None:
    """Returns None for a hidden player's standing: it is in no ranking, and unhiding recomputes it."""
    return None if standing and standing.aggregate.hidden else standing


def _format_standing(board: BoardSnapshot, standing: StandingValue | None) -> str:
    if standing is None:
        return "no standing"
    score, key = to_number(standing.aggregate.score, board.rules.decimals), (standing.sort_key or b"").hex()
    return f"{score} (name '{standing.name}', key {key})"


def _compare_totals(board: BoardSnapshot) -> Iterator[str]:
    for period, scope, total, count in checks.list_totals_and_counts(Database(), board.id):
        if total != count:
            yield f"{period} {scope}".strip() + f": its total is {total}, and it has {count} standings"


def _compare_with_redis(board: BoardSnapshot, ranking: Ranking) -> Iterator[str]:
    """Compares `ranking` in Redis with SQL. A ranking that is not loaded is served from SQL, so it cannot differ."""
    order = board.order
    with ExitStack() as stack:
        # Values that cannot be rechecked member by member are read under the lock, and the snapshot starts there.
        with transaction.atomic():
            lock_board(Database(), board.id, ())
            journal_sync.apply_journal(board)
            if not (marker := maintenance.read_marker(board.uid, ranking.name, order)):
                return
            nodes = maintenance.read_score_table_nodes(board.uid, ranking.name)
            was_trimmed = marker != maintenance.read_marker(board.uid, ranking.name, order)
            database = stack.enter_context(open_snapshot())
            total = checks.get_stored_total(database, ranking.pk)
        tail, distinct_count = ScoreTable(), 0
        suspects: set[bytes] = set()
        sql_top = _iter_top_members(board, iter_members(database, ranking.pk), marker, ranking.name, tail, suspects)
        for member, occurrences in groupby(
            merge(sql_top, chain.from_iterable(maintenance.iter_stored_members(board.uid, ranking.name)))
        ):
            if len(list(occurrences)) == 1:
                suspects.add(member)
        if order.ties == "dense":
            distinct_count = checks.count_values(database, ranking.pk, order.value_width)
    if (marker.total, marker.distinct_values) != (total, distinct_count):
        yield (
            f"Redis counts {marker.total} entries and {marker.distinct_values} values, "
            f"and SQL {total} and {distinct_count}"
        )
    if not was_trimmed and nodes != tail.encode_nodes():
        yield "the score table in Redis does not count the standings beyond the cut"
    sorted_suspects = sorted(suspects)
    for start in range(0, len(sorted_suspects), 500):
        yield from _compare_suspects(board, ranking, sorted_suspects[start : start + 500])


def _iter_top_members(
    board: BoardSnapshot,
    batches: Iterator[list[bytes]],
    marker: LoadMarker,
    ranking_name: str,
    tail: ScoreTable,
    suspects: set[bytes],
) -> Iterator[bytes]:
    """Yields the SQL members up to `marker.cut`, and counts the others in `tail`.

    Adds to `suspects` each member whose sort key differs in the Redis index.
    """
    order = board.order
    for batch in batches:
        top_members = [member for member in batch if _is_within_cut(marker, member)]
        tail.add_keys(batch[len(top_members) :])
        for start in range(0, len(top_members), 1000):
            members = top_members[start : start + 1000]
            keys = maintenance.read_stored_keys(
                board.uid, ranking_name, [order.decode_entrant(member)[0] for member in members]
            )
            suspects.update(
                member for member, key in zip(members, keys, strict=True) if key != member[: order.key_width]
            )
        yield from top_members


def _is_within_cut(marker: LoadMarker, member: bytes) -> bool:
    return member[: len(marker.cut)] <= marker.cut


def _compare_suspects(board: BoardSnapshot, ranking: Ranking, suspects: list[bytes]) -> list[str]:
    """Compares `suspects` again under the board lock, since a concurrent write may have caused the difference."""
    order, differences = board.order, []
    entrants = [order.decode_entrant(member)[0] for member in suspects]
    with transaction.atomic():
        lock_board(Database(), board.id, ())
        journal_sync.apply_journal(board)
        sql_members = read_members(Database(), ranking.pk, entrants)
        keys = maintenance.read_stored_keys(board.uid, ranking.name, entrants)
        expected = [maintenance.has_member(board.uid, ranking.name, member) for member in suspects]
        if not (marker := maintenance.read_marker(board.uid, ranking.name, order)):
            return []
    for member, entrant, key, is_in_redis in zip(suspects, entrants, keys, expected, strict=True):
        if sql_members.get(entrant) != member:
            if is_in_redis:
                differences.append(f"Redis has an entry for '{entrant}' that SQL does not")
        elif _is_within_cut(marker, member) and (not is_in_redis or key != member[: order.key_width]):
            differences.append(f"Redis lacks the entry that SQL has for '{entrant}'")
    return differences
