"""SQL for writing and streaming award lists, and for streaming the standings that they are computed from."""

from collections.abc import Iterator
from itertools import chain

from rankings.engine.sql.bulk import Insert
from rankings.engine.sql.database import Database, Row
from rankings.models.fields import get_packed_range
from rankings.rules.scopes import TEAMS

INSERT_AWARDS = Insert(
    "rankings_award",
    "id bigint, public_id text, scope text, rank bigint, player text, score bigint, tier smallint, top_up text",
)
INSERT_SECTIONS = Insert(
    "rankings_awardsection", "award_list_id bigint, name text, first_key bigint, last_key bigint, total bigint"
)


def iter_standings_by_prefix(database: Database, board_id: int, prefix: str) -> Iterator[Row]:
    """Yields (scope, total, sort key, entrant), in order, for the rankings whose names start with `prefix`."""
    upper_bound = prefix[:-1] + chr(ord(prefix[-1]) + 1)
    statement = (
        "SELECT scope, total, sort_key, entrant FROM rankings_ranking AS ranking "
        "JOIN rankings_standing ON ranking_id = ranking.id "
        "WHERE ranking.board_id = $1 AND ranking.name >= $2 AND ranking.name < $3 AND sort_key IS NOT NULL "
        "ORDER BY ranking.name, sort_key"
    )
    return chain.from_iterable(database.iter_batches(statement, board_id, prefix, upper_bound))


def iter_awarded_tiers(database: Database, list_id: int) -> Iterator[Row]:
    """Yields (scope, entrant, tier index) for the awards of `list_id`, including those of hidden players."""
    statement = (
        "SELECT scope, player, tier FROM rankings_award "
        "WHERE id BETWEEN $1 AND $2 AND player <> '' AND top_up IS NULL ORDER BY id"
    )
    return chain.from_iterable(database.iter_batches(statement, *get_packed_range(list_id)))


def count_excluded_awards(database: Database, first_key: int, last_key: int) -> int:
    """Counts the awards of hidden or erased players in a key range, with one index probe per hidden player."""
    # The row comparison forces the player index. Otherwise the planner estimates that a new list's key range is empty,
    # and scans all of it.
    statement = (
        "SELECT sum((SELECT count(*) FROM rankings_award "
        "WHERE (player, id) >= (who, $1) AND (player, id) <= (who, $2) AND scope <> $3)) "
        "FROM (SELECT id AS who FROM players_player WHERE hidden UNION ALL SELECT '') AS left_out"
    )
    return int(database.fetch_value(statement, first_key, last_key, TEAMS.text))


def stream_export_rows(database: Database, list_id: int, board_id: int) -> Iterator[list[Row]]:
    """Yields batches of (id, scope, rank, entrant, name, score, tier, claim id, top-up) for `list_id`.

    Hidden and erased players are omitted.
    """
    statement = (
        "SELECT public_id, award.scope, award.rank, award.player, coalesce(person.name, team.name), award.score, "
        "award.tier, (SELECT coalesce(claim_id, 'erased') FROM rankings_claim WHERE award_id = public_id), "
        "award.top_up FROM rankings_award AS award "
        "LEFT JOIN players_player AS person ON award.scope <> $4 AND person.id = award.player "
        "LEFT JOIN rankings_team AS team ON award.scope = $4 AND team.board_id = $3 AND team.team = award.player "
        "WHERE award.id BETWEEN $1 AND $2 AND award.player <> '' AND NOT coalesce(person.hidden, false) "
        "ORDER BY award.id"
    )
    return database.iter_batches(statement, *get_packed_range(list_id), board_id, TEAMS.text, size=2000)
