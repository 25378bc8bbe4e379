"""Indexing the players whom corrections remove, so that erasure finds those plays and matches by key."""

from collections.abc import Iterable

from rankings.models.erasure import FormerPlayer
from rankings.rules.matches import is_anonymous


def record_former_players(board_id: int, play_key: int, old_ids: Iterable[str], new_ids: Iterable[str]) -> None:
    """Indexes the `old_ids` that are not in `new_ids`. For a match, `play_key` is the key of its primary play."""
    removed_ids = [player_id for player_id in set(old_ids).difference(new_ids) if not is_anonymous(player_id)]
    rows = [FormerPlayer(board_id=board_id, player=player_id, play_key=play_key) for player_id in removed_ids]
    FormerPlayer.objects.bulk_create(rows, ignore_conflicts=True)
