"""One entrant's recent progress and results in other periods. Each function reads a bounded number of rows."""

from contextlib import suppress
from typing import NamedTuple

from players.models import Player
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.selection import Selection, resolve_period
from rankings.engine.read.sql_reader import SqlReader
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.redis.reader import BoardUncheckedError, RankingNotLoadedError
from rankings.engine.sql import log
from rankings.engine.sql.database import Database
from rankings.engine.sql.standings import read_members, read_ranking_state
from rankings.features.history.sql import read_recent_plays
from rankings.models import Standing, Team
from rankings.models.fields import get_packed_range, pack_id
from rankings.rules.periods import Period
from rankings.rules.plays import ValidatedPlay
from rankings.rules.problems import Problem
from rankings.rules.scopes import TEAMS
from rankings.rules.scores import Number, round_ratio, to_number

RECENT_PLAYS = 200
MAX_PERIODS = 10
# An unloaded ranking up to this size is counted in SQL. A larger one is not loaded into Redis for a single rank.
MAX_SQL_RANKING_SIZE = 2_000


class ProgressPoint(NamedTuple):
    timestamp: int
    score: int  # in units


class PastResult(NamedTuple):
    period: Period
    rank: int | None
    total: int
    score: Number


def find_player_name(board: BoardSnapshot, player_id: str) -> str | None:
    """Returns the player's name only if they have a standing on `board`, so that it leaks no other board's players."""
    player = Player.objects.filter(pk=player_id, hidden=False).first()
    standings = Standing.objects.filter(entrant=player_id, board_id=board.id).exclude(ranking__scope=TEAMS.text)
    return str(player) if player and standings.exists() else None


def find_team_name(board: BoardSnapshot, team: str) -> str | None:
    """Returns the name of `team`, or else its id. Returns None unless it is ranked in some period."""
    standings = Standing.objects.filter(entrant=team, board_id=board.id, sort_key__isnull=False)
    if not standings.filter(ranking__scope=TEAMS.text).exists():
        return None
    return Team.objects.filter(board_id=board.id, team=team).values_list("name", flat=True).first() or team


def compute_progress(selection: Selection, player: str) -> list[ProgressPoint]:
    """Returns a point for each recent play: the running sum or ratio, or else the play's own score."""
    if selection.merge or selection.ranking.scope.of_teams:
        return []
    board, order = selection.board, selection.order
    with Database().read_snapshot() as database:
        ranking_id = read_ranking_state(database, board.id, selection.ranking.name).id
        if not (member := read_members(database, ranking_id, [player]).get(player)):
            return []
        plays = _read_plays_up_to(database, selection, player, get_packed_range(board.id)[1])
        # If the newest RECENT_PLAYS plays are all in later periods, read back from the one that achieved the standing.
        plays = plays or _read_plays_up_to(
            database, selection, player, pack_id(board.id, order.decode_achievement(member)[1])
        )
    if board.rules.operator in ("best", "last"):
        return [ProgressPoint(play.played_at, play.score) for play in plays]
    score, attempts = order.decode_ratio_totals(member) if order.is_ratio else (order.decode_score(member), 0)
    points = []
    for play in reversed(plays):
        if not order.is_ratio:
            points.append(ProgressPoint(play.played_at, score))
        elif attempts > 0:
            points.append(ProgressPoint(play.played_at, round_ratio(score, attempts)))
        score, attempts = score - play.score, attempts - play.attempts
    return points[::-1]


def list_past_results(selection: Selection, entrant: str) -> list[PastResult]:
    """Lists the entrant's latest dated periods within the selection's scope, newest first."""
    board, scope, results = selection.board, selection.ranking.scope, []
    standings = Standing.objects.filter(entrant=entrant, board_id=board.id, sort_key__isnull=False)
    dated = standings.filter(ranking__scope=scope.text, ranking__retired=False).exclude(ranking__period="all")
    rows = dated.order_by("-ranking__ends_at", "ranking__starts_at").values_list(
        "ranking__period", "ranking__total", "sort_key"
    )
    for name, total, key in rows[:MAX_PERIODS]:
        with suppress(Problem):  # the board no longer has that period
            past_selection = Selection(board, board.get_ranking(resolve_period(board, name, 0)).narrow_to_scope(scope))
            past_selection.check_readable()
            score = to_number(selection.order.decode_score(bytes(key or b"")), past_selection.decimals)
            results.append(
                PastResult(
                    past_selection.period, _find_rank_without_loading(past_selection, entrant, total), total, score
                )
            )
    return results


def _read_plays_up_to(database: Database, selection: Selection, player: str, last_key: int) -> list[ValidatedPlay]:
    """Reads the player's last RECENT_PLAYS plays up to `last_key`, and returns those that count in `selection`."""
    board = selection.board
    rows = read_recent_plays(database, board.id, player, last_key, RECENT_PLAYS)
    plays = board.open_log(database).parse_rows(row for row in rows if not row[-1])
    name = selection.ranking.name
    return log.sort_for_aggregation(
        play for play in plays if any(ref.name == name for ref in board.list_player_rankings(play))
    )


def _find_rank_without_loading(selection: Selection, entrant: str, total: int) -> int | None:
    try:
        positions = selection.redis.find_entrants([entrant])
    except RankingNotLoadedError, BoardUncheckedError, RedisUnavailableError:
        if total > MAX_SQL_RANKING_SIZE:
            return None
        with Database().read_snapshot() as database:
            state = read_ranking_state(database, selection.board.id, selection.ranking.name)
            positions = SqlReader(database, state, selection.order, selection.keep_top).find_entrants([entrant])
    return positions.ranked[entrant][0] if positions.ranked else None
