"""One player's latest results in a ranking of matches or of best results, and statistics derived from them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from rankings.engine.read.selection import Selection
from rankings.engine.sql import log
from rankings.engine.sql.database import Database
from rankings.engine.sql.log import EARLIEST, LATEST
from rankings.engine.sql.standings import read_ranking_state
from rankings.engine.write.board_transaction import unpack_aggregate
from rankings.engine.write.entrants import find_public_names
from rankings.features.history import sql as history_sql
from rankings.features.history.career import ProgressPoint
from rankings.features.matches.summaries import MatchSummary, read_summaries
from rankings.models import Standing
from rankings.models.fields import get_packed_range, pack_id
from rankings.rules import clock
from rankings.rules.aggregation import Aggregate
from rankings.rules.order import PLAYER_INDEX_BITS
from rankings.rules.plays import ValidatedPlay
from rankings.rules.sides import Side, list_side_players

MAX_RESULTS = 200
# There is no index on (player, time), so a period's plays are searched for among this many of the player's.
SCANNED_PLAYS = 2_000
# Matches are read in batches, until their total number of players reaches MAX_PLAYERS.
MATCH_BATCH_SIZE, MAX_PLAYERS = 25, 4_000
MAX_OPPONENTS = 20


class Result(NamedTuple):
    played_at: int
    sequence_number: int
    score: int  # in units
    is_dropped: bool = False  # True if it is not among the player's `count_best` results
    match: MatchSummary | None = None


class Results(NamedTuple):
    latest: list[Result]  # newest first
    earlier_counted: list[Result]  # older results that are still among the player's `count_best`
    total: int  # the number of results in the period, including unlisted ones


class Opponent(NamedTuple):
    player: str
    name: str
    won: int  # the number of matches in which the player finished ahead of this opponent
    drawn: int
    lost: int


def read_player_results(selection: Selection, player: str) -> Results:
    """Reads the latest results of `player`, even if they are too few for the player to be ranked."""
    board = selection.board
    with Database().read_snapshot() as database:
        ranking_id = read_ranking_state(database, board.id, selection.ranking.name).id
        stored = Standing.objects.filter(ranking_id=ranking_id, entrant=player).values_list("tally", flat=True).first()
        if not stored:
            return Results([], [], 0)
        aggregate = unpack_aggregate(stored)
        plays, primary_keys = _read_latest_plays(database, selection, player, aggregate)
        matches: list[MatchSummary | None] = [None] * len(plays)
        if board.rules.takes_matches:
            matches = list(_read_match_summaries(selection, primary_keys))
    counted = {
        each.sequence_number: Result(each.played_at, each.sequence_number, each.score) for each in aggregate.best
    }
    latest = [
        Result(
            play.played_at,
            play.sequence_number,
            play.score,
            bool(counted) and play.sequence_number not in counted,
            match,
        )
        for play, match in zip(plays, matches, strict=False)
    ]
    earlier = [
        counted[sequence_number] for sequence_number in counted.keys() - {result.sequence_number for result in latest}
    ]
    return Results(latest, sorted(earlier, reverse=True), aggregate.attempts)


def _read_latest_plays(
    database: Database, selection: Selection, player: str, aggregate: Aggregate
) -> tuple[list[ValidatedPlay], list[int]]:
    """Returns the player's latest plays in the ranking, newest first, and the key of each one's primary play."""
    board, period, name = selection.board, selection.period, selection.ranking.name
    time_range = (EARLIEST if period.starts_at is None else period.starts_at, period.ends_at or LATEST)
    read_plays_up_to = partial(
        history_sql.read_plays_in_range,
        database,
        board.id,
        player,
        scan_limit=SCANNED_PLAYS,
        time_range=time_range,
        limit=MAX_RESULTS,
    )
    rows = read_plays_up_to(get_packed_range(board.id)[1])
    if len(rows) < min(aggregate.attempts, MAX_RESULTS) and period.has_ended(clock.get_time()):
        # Plays of later periods fill the scan. Scan again, centred on the play that achieved the standing.
        achieving_key = pack_id(board.id, aggregate.sequence_number >> (PLAYER_INDEX_BITS if board.rules.rating else 0))
        last_key = history_sql.find_key_at_offset(database, board.id, player, achieving_key, SCANNED_PLAYS // 2)
        rows = list({*rows, *read_plays_up_to(last_key)})
    plays = [
        play
        for play in log.sort_for_aggregation(board.open_log(database).parse_rows(rows))[::-1]
        if any(ranking.name == name for ranking in board.list_player_rankings(play))
    ][:MAX_RESULTS]
    primary_keys = {row[0]: row[-1] for row in rows}
    return plays, [primary_keys[pack_id(board.id, play.sequence_number)] for play in plays]


def _read_match_summaries(selection: Selection, primary_keys: Sequence[int]) -> list[MatchSummary]:
    """Reads the matches of `primary_keys` in order, and stops once they total MAX_PLAYERS players."""
    matches: list[MatchSummary] = []
    with_rating_changes, player_count = not selection.is_recomputing_ratings(), 0
    while len(matches) < len(primary_keys) and player_count < MAX_PLAYERS:
        keys = primary_keys[len(matches) : len(matches) + MATCH_BATCH_SIZE]
        summaries = read_summaries(selection, keys, with_rating_changes=with_rating_changes)
        matches += [summaries[key] for key in keys]
        player_count += sum(len(list_side_players(match.sides)) for match in summaries.values())
    return matches


def compute_rating_points(results: Results, player: str) -> list[ProgressPoint]:
    """Returns the rating of `player` before the first match in `results`, and after each match."""
    matches = [result.match for result in reversed(results.latest) if result.match and result.match.rating_changes]
    if not matches:
        return []
    start = ProgressPoint(matches[0].played_at, matches[0].rating_changes[player].before)
    return [start, *(ProgressPoint(match.played_at, match.rating_changes[player].after) for match in matches)]


def compute_counted_points(selection: Selection, results: Results) -> list[ProgressPoint]:
    """Returns the sum of the best results after each result, starting at `min_play_count`.

    `results.latest` must contain all of the player's results in the period.
    """
    rules, points = selection.board.rules, []
    best: list[int] = []
    for result in reversed(results.latest):
        best = sorted([*best, result.score], reverse=rules.order == "high")[: rules.count_best]
        points.append(ProgressPoint(result.played_at, sum(best)))
    return points[rules.min_play_count - 1 :]


def compute_best_points(results: Results) -> list[ProgressPoint]:
    """Returns the running total of the results that currently count, in time order."""
    counted = sorted(result for result in results.latest + results.earlier_counted if not result.is_dropped)
    totals = accumulate(result.score for result in counted)
    return [ProgressPoint(result.played_at, total) for result, total in zip(counted, totals, strict=True)]


def find_player_side(match: MatchSummary, player: str) -> Side:
    return next(side for side in match.sides if player in side.players)


def get_outcome(own: Side, other: Side) -> str:
    """Returns `won`, `drew` or `lost` for `own` against `other`. A non-finisher loses to every finisher."""
    if own.place == other.place:
        return "drew"
    is_ahead = other.place is None or (own.place is not None and own.place < other.place)
    return "won" if is_ahead else "lost"


def list_opponents(results: Results, player: str) -> list[Opponent]:
    """Lists the most frequent opponents of `player` in `results`, excluding hidden and erased players."""
    outcomes: dict[str, list[str]] = defaultdict(list)
    for match in filter(None, (result.match for result in results.latest)):
        own = find_player_side(match, player)
        for side in match.sides:
            for opponent in () if side is own else side.players:
                outcomes[opponent].append(get_outcome(own, side))
    # Ties are ordered most recent first. Look up more than MAX_OPPONENTS, because some may be hidden.
    frequent_opponents = sorted(outcomes, key=lambda opponent: -len(outcomes[opponent]))[: 3 * MAX_OPPONENTS]
    names = find_public_names(frequent_opponents)
    return [
        Opponent(opponent, names[opponent], *map(outcomes[opponent].count, ("won", "drew", "lost")))
        for opponent in frequent_opponents
        if opponent in names
    ][:MAX_OPPONENTS]
