"""Reading and writing search terms in bulk."""

from collections.abc import Collection

from rankings.engine.sql.bulk import Delete, Insert, Lookup
from rankings.engine.sql.database import Database
from rankings.engine.sql.entrants import TEAMS_BY_ID
from rankings.models.fields import pack_id

INSERT_TERMS = Insert("rankings_searchterm", "board_id bigint, scope text, term text, entrant text")
DELETE_TERMS = Delete("rankings_searchterm", "id bigint")

# The unary plus stops planners from using the index led by `board_id`, which would scan the board for each entrant.
_terms = Lookup("rankings_searchterm", "entrant text, +board_id bigint", "entrant, scope, term, id")
_indexed = Lookup("rankings_searchterm", "entrant text", "board_id, entrant", "AND scope = ''")
_players = Lookup("players_player", "id text", "id, name")


def find_entrants_in_range(database: Database, board_id: int, after: int, last: int) -> tuple[set[str], set[str]]:
    """Returns the possibly new players, and the teams, of the plays with sequence numbers in (`after`, `last`]."""
    may_be_new = "CASE WHEN repeat_player THEN NULL ELSE player_id END"
    query = f"SELECT DISTINCT {may_be_new}, team FROM rankings_play WHERE id > $1 AND id <= $2"
    rows = database.fetch_rows(query, pack_id(board_id, after), pack_id(board_id, last))
    return {player for player, _ in rows if player is not None}, {team for _, team in rows if team is not None}


def find_player_names(database: Database, players: Collection[str]) -> dict[str, str]:
    """Returns the names of `players`, omitting erased ones."""
    return dict(_players(database, [(player,) for player in players]))


def find_team_names(database: Database, board_id: int, teams: Collection[str]) -> dict[str, str]:
    """Returns the names of `teams`, with an empty string for an unnamed team."""
    return dict.fromkeys(teams, "") | dict(TEAMS_BY_ID(database, [(board_id, team) for team in teams]))


def find_indexed_players(database: Database, players: Collection[str]) -> dict[int, set[str]]:
    """Returns those `players` who have terms, by board id."""
    boards: dict[int, set[str]] = {}
    for board_id, player in _indexed(database, [(player,) for player in players]):
        boards.setdefault(board_id, set()).add(player)
    return boards


def find_terms(database: Database, board_id: int, scope: str, entrants: Collection[str]) -> dict[str, dict[str, int]]:
    """Returns {entrant: {term: primary key}} for `entrants`."""
    terms: dict[str, dict[str, int]] = {}
    for entrant, term_scope, term, pk in _terms(database, [(entrant, board_id) for entrant in entrants]):
        if term_scope == scope:
            terms.setdefault(entrant, {})[term] = pk
    return terms
