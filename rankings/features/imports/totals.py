"""Validating that a file takes no standing's total beyond MAX_UNITS."""

from collections.abc import Iterator

from rankings.engine.board_cache import BoardSnapshot, RankingRef
from rankings.engine.sql.database import Database
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.features.imports.file_plays import COUNTING_ACTIONS, FilePlay
from rankings.features.imports.reading.reader import FileReader
from rankings.features.imports.spool import Spool
from rankings.features.imports.sql import open_index_snapshot
from rankings.rules.aggregation import Aggregate, adjust_aggregate, check_totals
from rankings.rules.matches import expand_match
from rankings.rules.plays import ValidatedPlay
from rankings.rules.problems import Problem
from rankings.rules.scores import MAX_UNITS

# A row, one of its plays, and one standing that this counts in.
Contribution = tuple[int, ValidatedPlay, RankingRef, str]


def check_file_totals(board: BoardSnapshot, spool: Spool, magnitude: int, reader: FileReader) -> None:
    """Rejects a file that overflows a total. `magnitude` is an upper bound on what it adds to any one total."""
    if board.rules.operator not in ("sum", "ratio") or magnitude + _find_largest_total(board, spool) <= MAX_UNITS:
        return
    for batch in spool.iter_batches():
        contributions = list(_list_contributions(board, batch))
        keys = {_build_key(ranking, entrant) for _, _, ranking, entrant in contributions}
        aggregates = _read_aggregates(board, contributions) | spool.aggregates.get(keys)
        for row, play, ranking, entrant in contributions:
            key = _build_key(ranking, entrant)
            aggregate = adjust_aggregate(board.rules, aggregates.get(key), (), [play], [play])
            assert aggregate
            try:
                check_totals(board.rules, aggregate, entrant)
            except Problem as problem:
                raise reader.locate_error(problem, row) from None
            aggregates[key] = aggregate
        spool.aggregates.put(aggregates)


def _find_largest_total(board: BoardSnapshot, spool: Spool) -> int:
    """Finds the largest total among the standings that the file adds to."""
    board_tx = BoardTransaction.open_read_only(Database(), board.id)
    if not board_tx or not board_tx.last_sequence_number:
        return 0
    aggregates = (
        aggregate
        for batch in spool.iter_batches()
        for aggregate in _read_aggregates(board, list(_list_contributions(board, batch))).values()
    )
    return max(
        (abs(part) for aggregate in aggregates for part in (aggregate.score, aggregate.attempts, *aggregate.tiebreaks)),
        default=0,
    )


def _list_contributions(board: BoardSnapshot, batch: list[FilePlay]) -> Iterator[Contribution]:
    for item in batch:
        if item.action not in COUNTING_ACTIONS:
            continue
        for play in expand_match(board.rules, item.play):
            for ranking in board.list_player_rankings(play):
                yield item.row, play, ranking, play.player
            if play.team:
                yield from ((item.row, play, ranking, play.team) for ranking in board.list_team_rankings(play))


def _read_aggregates(board: BoardSnapshot, contributions: list[Contribution]) -> dict[str, Aggregate]:
    with open_index_snapshot(board.id) as database:
        if not (board_tx := BoardTransaction.open_read_only(database, board.id)):
            return {}
        board_tx.fetch_standings([(ranking, entrant) for _, _, ranking, entrant in contributions])
    ranking_changes = board_tx.ranking_changes.values()
    return {
        _build_key(changes.ranking, entrant): standing.aggregate
        for changes in ranking_changes
        for entrant, standing in changes.stored.items()
    }


def _build_key(ranking: RankingRef, entrant: str) -> str:
    return f"{ranking.name}\t{entrant}"
