"""The statements that find, add and name players and teams."""

from rankings.engine.sql.bulk import Insert, Lookup, Update

PLAYERS_BY_ID = Lookup("players_player", "id text", "id, name, hidden, merged_into_id")
INSERT_PLAYERS = Insert(
    "players_player", "id text, name text, search_name text, hidden boolean, named_at bigint", "(id) DO NOTHING"
)
RENAME_PLAYERS = Update("players_player", "id text, name text, search_name text")
BOARDS_OF_ENTRANT = Lookup("rankings_standing", "entrant text", "board_id, entrant")
# One probe of the log for each board that is not deleted. Voided and held plays count, though they have no standing.
BOARDS_OF_PLAYER = Lookup(
    "players_player CROSS JOIN rankings_board",
    "players_player.id text",
    "players_player.id, rankings_board.id",
    "AND slug IS NOT NULL AND (SELECT 1 FROM rankings_play WHERE board_id = rankings_board.id "
    "AND player_id BETWEEN c0 AND c0 ORDER BY player_id LIMIT 1) = 1",
)

NAMED_AT_UNLESS_LOCKED = Lookup("players_player", "id text", "id, named_at", "AND NOT name_locked")
SET_NAMED_AT = Update("players_player", "id text, named_at bigint")
KNOWN_NAMES = Lookup("players_knownname", "player_id text, name text", "player_id, name, replaced")
INSERT_KNOWN_NAMES = Insert("players_knownname", "player_id text, name text", "(player_id, name) DO NOTHING")
QUEUE_NAMES = Insert("players_pendingname", "id bigint, player_id text, name text, played_at bigint")

TEAMS_BY_ID = Lookup("rankings_team", "board_id bigint, team text", "team, name")
UPSERT_TEAM_NAMES = Insert(
    "rankings_team", "board_id bigint, team text, name text", "(board_id, team) DO UPDATE SET name = excluded.name"
)
