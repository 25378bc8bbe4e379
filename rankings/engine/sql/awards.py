"""Queries of an award list that the readers of a finalized ranking need."""

from collections.abc import Collection

import msgspec

from rankings.engine.sql.database import Database, Row
from rankings.models.fields import get_packed_range
from rankings.rules.scopes import TEAMS


def find_awarded_tiers(database: Database, list_id: int, scope: str, entrants: Collection[str]) -> list[Row]:
    """Returns the entrant and tier index of the awards of `entrants` in one scope, with one index probe for each."""
    if database.is_postgres:
        statement = (
            "SELECT found.* FROM json_array_elements_text($4::json) AS entrant(value), "
            "LATERAL (SELECT player, tier FROM rankings_award "
            "WHERE (player, id) >= (value, $1) AND (player, id) <= (value, $2) AND scope = $3 OFFSET 0) AS found"
        )
    else:
        statement = (
            "SELECT player, tier FROM json_each($4) AS entrant CROSS JOIN rankings_award AS award "
            "WHERE player = entrant.value AND award.id BETWEEN $1 AND $2 AND scope = $3"
        )
    return database.fetch_rows(
        statement, *get_packed_range(list_id), scope, msgspec.json.encode(list(entrants)).decode()
    )


def find_last_award(database: Database, first_key: int, last_key: int) -> Row | None:
    """Returns the rank and score of the last award in a key range whose player is neither hidden nor erased."""
    statement = (
        "SELECT rank, score FROM rankings_award WHERE id BETWEEN $1 AND $2 AND player <> '' AND (scope = $3 OR "
        "NOT EXISTS (SELECT 1 FROM players_player WHERE players_player.id = player AND hidden)) "
        "ORDER BY id DESC LIMIT 1"
    )
    return next(iter(database.fetch_rows(statement, first_key, last_key, TEAMS.text)), None)
