"""Recomputes standings from the log, where adding a play to them is not enough."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from rankings.engine.board_cache import BoardSnapshot, RankingRef
from rankings.engine.sql.database import Database, Row
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.engine.write.entrants import PlayerInfo, fetch_team_names, find_players
from rankings.rules.aggregation import Aggregate, add_play, adjust_aggregate, aggregate_plays, check_totals, mark_hidden
from rankings.rules.plays import ValidatedPlay
from rankings.rules.problems import Invalid

Aggregates = dict[tuple[RankingRef, str], Aggregate]
# For a team in a ranking: the plays that stop counting, and those that start.
Differences = dict[tuple[RankingRef, str], tuple[list[ValidatedPlay], list[ValidatedPlay]]]


def list_standing_rankings(board: BoardSnapshot, play: ValidatedPlay, player: PlayerInfo) -> tuple[RankingRef, ...]:
    """Lists the rankings where `play` gives `player` a standing. A hidden player has only the main ones, for
    replies.
    """
    return board.get_main_rankings(play) if player.hidden else board.list_player_rankings(play)


def check_aggregate(board: BoardSnapshot, aggregate: Aggregate, entrant: str, index: int | None = None) -> bool:
    """Returns True if `aggregate`'s totals are in range, and otherwise raises Invalid for the play at `index`.

    It returns False instead for an outgoing layout, which rejects no play, and for a hidden player, since hiding
    must not fail.
    """
    try:
        check_totals(board.rules, aggregate, entrant)
    except Invalid as problem:
        if board.is_outgoing or aggregate.hidden:
            return False
        raise (problem if index is None else problem.set_index(index)) from None
    return True


def aggregate_entrants(
    database: Database, board: BoardSnapshot, entrants: Collection[str], *, of_teams: bool
) -> Aggregates:
    """Computes the aggregates of `entrants` from the log."""
    if of_teams:
        return _aggregate_teams(database, board, entrants)
    return _aggregate_players(database, board, find_players(database, entrants))


def _aggregate_players(database: Database, board: BoardSnapshot, players: Mapping[str, PlayerInfo]) -> Aggregates:
    histories: dict[tuple[RankingRef, str], list[ValidatedPlay]] = defaultdict(list)
    for play in board.open_log(database).read_player_plays(players):
        for ranking in list_standing_rankings(board, play, players[play.player]):
            histories[ranking, play.player].append(play)
    aggregates: Aggregates = {}
    for (ranking, player), plays in histories.items():
        aggregate = aggregate_plays(board.rules, plays)
        aggregates[ranking, player] = mark_hidden(aggregate) if players[player].hidden else aggregate
    return aggregates


def _aggregate_teams(database: Database, board: BoardSnapshot, teams: Collection[str]) -> Aggregates:
    aggregates: Aggregates = {}
    for team in teams:
        for play in board.open_log(database).read_team_plays(team):
            for ranking in board.list_team_rankings(play):
                aggregate = add_play(board.rules, aggregates.get((ranking, team)), play, of_team=True)
                assert aggregate
                aggregates[ranking, team] = aggregate
    return aggregates


def recompute_standings(
    board_tx: BoardTransaction, entrants: Collection[str], *, of_teams: bool = False, only: BoardSnapshot | None = None
) -> None:
    """Recomputes the standings of `entrants` from the log, in each of the board's layouts or in `only`.

    Where the strategy does not aggregate plays, a standing only gets the current name and hidden flag.
    """
    board_tx.write_plays()
    players = {} if of_teams else find_players(board_tx.database, entrants)
    names = (
        fetch_team_names(board_tx, entrants)
        if of_teams
        else {player: player_info.name for player, player_info in players.items()}
    )
    layouts = [only] if only else board_tx.board.maintained
    for changes, entrant in board_tx.fetch_all_standings(entrants, of_teams=of_teams):
        if changes.board in layouts and not changes.board.strategy.aggregates_plays:
            changes.board.strategy.refresh_standing(board_tx, changes, entrant, players)
        elif changes.board in layouts:
            changes.current[entrant] = None
    for board in layouts:
        if not board.strategy.aggregates_plays:
            continue
        if of_teams:
            aggregates = _aggregate_teams(board_tx.database, board, entrants)
        else:
            aggregates = _aggregate_players(board_tx.database, board, players)
        board_tx.fetch_standings(aggregates, board)
        for (ranking, entrant), aggregate in aggregates.items():
            if check_aggregate(board, aggregate, entrant):
                board_tx.put_standing(board_tx.ranking_changes[ranking.name], entrant, names[entrant], aggregate)


def adjust_teams(board_tx: BoardTransaction, removed: Collection[Row], added: Collection[Row]) -> None:
    """Updates teams' standings for the log rows that have stopped (`removed`) and started (`added`) counting."""
    for board in board_tx.board.maintained:
        differences: Differences = defaultdict(lambda: ([], []))
        for side, rows in enumerate((removed, added)):
            for play in board.open_log(board_tx.database).parse_rows(rows) if board.rules.teams else ():
                for ranking in board.list_team_rankings(play):
                    differences[ranking, play.team or ""][side].append(play)
        apply_differences(board_tx, board, differences)


def apply_differences(board_tx: BoardTransaction, board: BoardSnapshot, differences: Differences) -> None:
    """Applies `differences` to teams' totals, and takes each standing's time from the team's newest plays."""
    board_tx.write_plays()
    board_tx.fetch_standings(differences, board)
    names = fetch_team_names(board_tx, {team for _, team in differences})
    for (ranking, team), (removed, added) in differences.items():
        changes = board_tx.ranking_changes[ranking.name]
        newest_first = board.open_log(board_tx.database).iter_latest_team_plays(team, ranking.period)
        aggregate = adjust_aggregate(board.rules, changes.get_aggregate(team), removed, added, newest_first)
        if not aggregate or check_aggregate(board, aggregate, team):
            board_tx.put_standing(changes, team, names[team], aggregate)
