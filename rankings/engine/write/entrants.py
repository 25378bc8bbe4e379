"""The names and hidden flags of players and teams, as the write path reads and writes them."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from players.models import NEVER_NAMED
from players.search import normalize_search_name
from rankings.engine.sql import entrants as sql
from rankings.engine.sql.database import Database
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.rules.matches import is_anonymous, replace_player_ids
from rankings.rules.plays import ValidatedPlay


class PlayerInfo(NamedTuple):
    name: str
    hidden: bool
    merged_into: str | None = None


type Players = Mapping[str, PlayerInfo]  # by id


class PlayerMergedError(Exception):
    """Some plays name merged players. The write must restart, and lock the players in `new_ids.values()`."""

    def __init__(self, new_ids: Mapping[str, str]) -> None:
        self.new_ids = new_ids

    def remap_plays(self, plays: Iterable[ValidatedPlay]) -> list[ValidatedPlay]:
        """Returns copies of `plays` with the merged player ids replaced."""
        return [replace_player_ids(play, self.new_ids) for play in plays]


def map_merged_ids(players: Mapping[str, PlayerInfo]) -> dict[str, str]:
    """Maps the id of each merged player in `players` to the id that it was merged into."""
    return {player: player_info.merged_into for player, player_info in players.items() if player_info.merged_into}


def check_unmerged(players: Mapping[str, PlayerInfo]) -> None:
    """Raises PlayerMergedError if any of `players` has been merged into another."""
    if new_ids := map_merged_ids(players):
        raise PlayerMergedError(new_ids)


def find_players(database: Database, ids: Collection[str]) -> dict[str, PlayerInfo]:
    rows = sql.PLAYERS_BY_ID(database, [(player,) for player in ids])
    return {player: PlayerInfo(name, hidden, merged_into) for player, name, hidden, merged_into in rows}


def find_public_names(players: Iterable[str]) -> dict[str, str]:
    """Returns the display names of those of `players` who are neither hidden nor erased."""
    player_info = find_players(Database(), {player for player in players if not is_anonymous(player)})
    return {player: info.name or player for player, info in player_info.items() if not info.hidden}


def get_or_create_players(
    database: Database, names: Mapping[str, str], named_at: Mapping[str, int] | None = None
) -> dict[str, PlayerInfo]:
    """Returns the players in `names`, and inserts the new ones with that name and their `named_at`.

    An anonymous player, from another install's export, is inserted as hidden.
    """
    players = find_players(database, names)
    # Sorted, since a write to another board may be adding the same players.
    if new := sorted(names.keys() - players.keys()):
        times = named_at or {}
        rows = [
            (p, names[p], normalize_search_name(names[p] or p), is_anonymous(p), times.get(p, NEVER_NAMED)) for p in new
        ]
        if sql.INSERT_PLAYERS.insert_and_count(database, rows) == len(new):
            players |= {player: PlayerInfo(names[player], is_anonymous(player)) for player in new}
        else:
            players |= find_players(database, new)
    return players


def fetch_team_names(board_tx: BoardTransaction, teams: Collection[str]) -> dict[str, str]:
    """Returns the names of at least `teams`, each read once per transaction. An unnamed team maps to ""."""
    if unread := [team for team in teams if team not in board_tx.team_names]:
        board_tx.team_names |= dict.fromkeys(unread, "")
        board_tx.team_names |= dict(sql.TEAMS_BY_ID(board_tx.database, [(board_tx.board.id, team) for team in unread]))
    return board_tx.team_names


def rename_teams(board_tx: BoardTransaction, names: Mapping[str, str]) -> None:
    """Applies `names`, by team id, in every ranking of the board."""
    stored = fetch_team_names(board_tx, names)
    if new := {team: name for team, name in names.items() if name != stored[team]}:
        sql.UPSERT_TEAM_NAMES(board_tx.database, [(board_tx.board.id, team, name) for team, name in new.items()])
        board_tx.team_names |= new
        rename_standings(board_tx, new, of_teams=True)


def rename_standings(board_tx: BoardTransaction, names: Mapping[str, str], *, of_teams: bool) -> None:
    for changes, entrant in board_tx.fetch_all_standings(names, of_teams=of_teams):
        board_tx.put_standing(changes, entrant, names[entrant], changes.get_aggregate(entrant))
