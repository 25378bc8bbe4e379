"""Verifying that recomputing all matches of a rating board gives the stored ratings."""

from collections.abc import Iterator

from rankings.engine.board_cache import BoardSnapshot, RankingRef
from rankings.engine.sql.database import Database, open_snapshot
from rankings.engine.sql.log import EARLIEST
from rankings.engine.write.board_transaction import unpack_aggregate
from rankings.features.matches import sql
from rankings.features.matches.rating import clear_hidden_flag, read_matches
from rankings.features.matches.recomputation import iter_match_rankings
from rankings.features.matches.sql import MatchPosition
from rankings.rules.aggregation import Aggregate
from rankings.rules.rating_steps import RatingState
from rankings.rules.ratings import Rater
from rankings.rules.scores import to_number

BATCH_SIZE = 5000


def find_rating_errors(board: BoardSnapshot) -> Iterator[str]:
    """Yields a message for each stored rating that differs from the recomputed one, in one snapshot."""
    with open_snapshot() as database:
        rankings = {
            ranking for _, layout_rankings in iter_match_rankings(database, [board]) for ranking in layout_rankings
        }
        for ranking in sorted(rankings, key=lambda ranking: ranking.name):
            if sql.RECOMPUTATIONS_BY_NAME(database, [(board.id, ranking.name)]):
                yield f"{ranking.period.name}: its ratings are being replayed, so it cannot be compared yet"
            else:
                yield from (
                    f"{ranking.period.name}: {error}" for error in _find_ranking_errors(database, board, ranking)
                )


def _find_ranking_errors(database: Database, board: BoardSnapshot, ranking: RankingRef) -> Iterator[str]:
    ratings, wrong_step_count = RatingState(board.rules, ranking.name), 0
    rater = Rater(board.rules)
    _, _, starts_at, ends_at = ranking.period
    start = MatchPosition(EARLIEST if starts_at is None else starts_at, 0)
    while matches := read_matches(database, board.id, start, ends_at, BATCH_SIZE):
        for match in matches:
            # Continue from each stored aggregate within the tolerance, so that rounding errors do not accumulate.
            for player, stored in ratings.get_stored_aggregates(match).items():
                if stored and rater.is_equivalent(stored, ratings.aggregates.get(player)):
                    ratings.aggregates[player] = stored
            wrong_step_count += len(ratings.apply_matches([match]))
        start = MatchPosition(matches[-1].played_at, matches[-1].key + 1)
    if wrong_step_count:
        yield f"{wrong_step_count} matches are stored with ratings that the log does not give"
    cursor = ""
    while rows := sql.read_aggregates_after(database, board.id, ranking.name, cursor, BATCH_SIZE):
        for player, packed in rows:
            stored, expected = clear_hidden_flag(unpack_aggregate(packed)), ratings.aggregates.pop(player, None)
            if not rater.is_equivalent(stored, expected):
                yield (
                    f"'{player}' has {_format_aggregate(board, stored)}, "
                    f"and the log gives {_format_aggregate(board, expected)}"
                )
        cursor = rows[-1][0]
    for player, expected in ratings.aggregates.items():
        yield f"'{player}' has no standing, and the log gives {_format_aggregate(board, expected)}"


def _format_aggregate(board: BoardSnapshot, aggregate: Aggregate | None) -> str:
    if aggregate is None:
        return "no standing"
    return f"{to_number(aggregate.score, board.rules.decimals)} after {aggregate.attempts} matches"
