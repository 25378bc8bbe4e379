"""The statements with which a board transaction reads and writes rankings, standings, the journal and board state."""

from collections.abc import Collection, Sequence

from rankings.engine.sql.bulk import Delete, Insert, Lookup, Update
from rankings.engine.sql.database import Database
from rankings.engine.sql.pipeline import Statement

_STANDING_SELECT_COLUMNS = "id, ranking_id, entrant, name, sort_key, tally"
_STANDING_INSERT_COLUMNS = "board_id bigint, ranking_id bigint, entrant text, name text, sort_key bytea, tally bytea"

RANKINGS_BY_NAME = Lookup("rankings_ranking", "board_id bigint, name text", "name, id, total")
RANKINGS_BY_ID = Lookup(
    "rankings_ranking",
    "id bigint",
    "id, total, name, scope, period, starts_at, ends_at, retired",
    "AND retired IS NOT TRUE",
)
SET_RETIRED = Update("rankings_ranking", "id bigint, retired boolean")
UPDATE_RANKINGS = Update("rankings_ranking", "id bigint, total bigint, version bigint")

STANDINGS_BY_KEY = Lookup("rankings_standing", "ranking_id bigint, entrant text", _STANDING_SELECT_COLUMNS)
STANDINGS_BY_ENTRANT = Lookup("rankings_standing", "entrant text, board_id bigint", _STANDING_SELECT_COLUMNS)
INSERT_STANDINGS = Insert("rankings_standing", _STANDING_INSERT_COLUMNS)
# An upsert always probes the index. An UPDATE's plan, if made while the table was tiny, would go on scanning it.
UPDATE_STANDINGS = Insert(
    "rankings_standing",
    f"id bigint, {_STANDING_INSERT_COLUMNS}",
    # Not by id: this index has just been read, so its pages are cached.
    "(ranking_id, entrant) DO UPDATE SET name = excluded.name, sort_key = excluded.sort_key, tally = excluded.tally",
)
DELETE_STANDINGS = Delete("rankings_standing", "id bigint")

APPEND_ENTRIES = Insert(
    "rankings_journalentry", "id bigint, token text, previous text, written_at bigint, changes bytea"
)
UPDATE_BOARD_STATE = Update(
    "rankings_head",
    "board_id bigint, number bigint, token text, revision text, arrivals bigint, written_at bigint, "
    "earliest_at bigint, latest_at bigint",
)


def read_revision(database: Database, board_id: int) -> str | None:
    """Returns the token that changes with a board's configuration, or None if the board was purged."""
    return database.fetch_value("SELECT revision FROM rankings_head WHERE board_id = $1", board_id)


def prefetch_standings(database: Database, ranking_ids: Sequence[int], players: Collection[str]) -> None:
    """Loads the standings of `players` in `ranking_ids` into PostgreSQL's buffer cache."""
    probe = "SELECT tally FROM rankings_standing WHERE ranking_id = ANY($1::bigint[]) AND entrant = player OFFSET 0"
    statement = f"SELECT count(tally) FROM unnest($2::text[]) AS player, LATERAL ({probe}) AS found"
    database.run_pipeline([Statement(statement, [list(ranking_ids), list(players)])])


INSERT_RANKINGS = Insert(
    "rankings_ranking",
    "board_id bigint, name text, period text, scope text, starts_at bigint, ends_at bigint, leaves_at bigint",
)
UPSERT_PERIOD_END_TASKS = Insert(
    "rankings_ending",
    "board_id bigint, period text, ends_at bigint, due_at bigint, live boolean",
    "(board_id, period) DO UPDATE SET ends_at = excluded.ends_at, due_at = excluded.due_at",
)
KNOWN_SEGMENTS = Lookup("rankings_segment", "board_id bigint, name text, value text", "name, value")
INSERT_SEGMENTS = Insert("rankings_segment", "board_id bigint, name text, value text, number integer")


def count_segment_values(database: Database, board_id: int, name: str) -> int:
    statement = "SELECT number FROM rankings_segment WHERE board_id = $1 AND name = $2 ORDER BY number DESC LIMIT 1"
    return database.fetch_value(statement, board_id, name) or 0
