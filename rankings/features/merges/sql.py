"""Queries that read the standings of a merge's parts, in batches of players."""

from collections.abc import Collection, Iterator, Sequence

from rankings.engine.sql.bulk import Lookup
from rankings.engine.sql.database import Database, Row, read_with_index_order
from rankings.models.fields import get_packed_range, pack_id

_COLUMNS = "ranking_id, entrant, name, sort_key"
_ranked_standings = Lookup("rankings_standing", "ranking_id bigint, entrant text", _COLUMNS, "AND sort_key IS NOT NULL")
_visible_players = Lookup("players_player", "id text", "id, name", "AND NOT hidden AND merged_into_id IS NULL")
_logged_plays = Lookup("rankings_play", "id bigint", "rankings_play.id")
_AFTER_EVERY_ID = "\U0010ffff" * 129


def iter_standings_by_range(database: Database, ranking_ids: Sequence[int], batch_size: int) -> Iterator[list[Row]]:
    """Yields standings for consecutive ranges of player ids, with up to `batch_size` from each ranking.

    Each row is (ranking id, player, name, sort key). Each range is read in one snapshot.
    """
    ids = ", ".join(map(str, ranking_ids))
    range_end = (
        "SELECT min((SELECT entrant FROM rankings_standing WHERE ranking_id = rankings_ranking.id AND entrant > $1 "
        f"ORDER BY entrant LIMIT 1 OFFSET {batch_size - 1})) FROM rankings_ranking WHERE id IN ({ids})"
    )
    # One branch for each ranking keeps the planner on the index that starts with the ranking.
    in_range = " UNION ALL ".join(
        f"SELECT {_COLUMNS} FROM rankings_standing "
        f"WHERE ranking_id = {ranking_id} AND entrant > $1 AND entrant <= $2 AND sort_key IS NOT NULL"
        for ranking_id in ranking_ids
    )
    after = ""
    while after != _AFTER_EVERY_ID:
        with read_with_index_order(database):
            last = database.fetch_value(range_end, after) or _AFTER_EVERY_ID
            rows = database.fetch_rows(in_range, after, last)
        yield rows
        after = last


def iter_recent_standings(
    database: Database, board_id: int, ranking_ids: Sequence[int], after_sequence_number: int, batch_size: int
) -> Iterator[list[Row]]:
    """Yields the rows of `iter_standings_by_range` for players with a play after `after_sequence_number`."""
    query = "SELECT DISTINCT player_id FROM rankings_play WHERE id > $1 AND id <= $2"
    for players in database.iter_batches(
        query, pack_id(board_id, after_sequence_number), get_packed_range(board_id)[1], size=batch_size
    ):
        yield _ranked_standings(database, [(ranking_id, player) for ranking_id in ranking_ids for (player,) in players])


def find_visible_names(database: Database, players: Collection[str]) -> dict[str, str]:
    """Returns the names of those `players` who are not hidden, erased or merged into another."""
    return dict(_visible_players(database, [(player,) for player in players]))


def filter_logged_plays(database: Database, board_id: int, sequence_numbers: Collection[int]) -> set[int]:
    """Returns those `sequence_numbers` whose plays have not been erased."""
    keys = [(pack_id(board_id, sequence_number),) for sequence_number in sequence_numbers]
    return {key - pack_id(board_id, 0) for (key,) in _logged_plays(database, keys)}
