"""A name is shown on every board, so a key restricted to some boards may name only players of no other board."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from rankings.engine.sql.database import Database
from rankings.engine.sql.entrants import BOARDS_OF_PLAYER
from rankings.rules.plays import ValidatedPlay
from rankings.rules.problems import Forbidden


def can_set_name(player: str, key_board_ids: frozenset[int] | None) -> bool:
    """Returns whether `player` has no play outside `key_board_ids`. None stands for an unrestricted key."""
    return key_board_ids is None or _find_played_boards(Database(), [player])[player] <= key_board_ids


def check_can_set_name(player: str, key_board_ids: frozenset[int] | None) -> None:
    """Raises Forbidden unless `can_set_name`."""
    if not can_set_name(player, key_board_ids):
        raise Forbidden("cannot be set: the player has played on a board outside the key's boards.", field="name")


def drop_forbidden_names(database: Database, plays: Sequence[ValidatedPlay]) -> None:
    """Clears `name` on those of `plays` whose player has a play outside their `key_board_ids`."""
    restricted = [(play, ids) for play in plays if (ids := (play.primary_play or play).key_board_ids) is not None]
    board_ids_by_player = _find_played_boards(database, {play.player for play, _ in restricted})
    for play, key_board_ids in restricted:
        if not board_ids_by_player[play.player] <= key_board_ids:
            play.name = None


def _find_played_boards(database: Database, players: Collection[str]) -> defaultdict[str, set[int]]:
    board_ids: defaultdict[str, set[int]] = defaultdict(set)
    for player, board_id in BOARDS_OF_PLAYER(database, [(player,) for player in players]):
        board_ids[player].add(board_id)
    return board_ids
