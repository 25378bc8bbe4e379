"""Resolving the ids of merged players."""

from players.models import Player


def get_canonical_id(player_id: str) -> str:
    """Returns the id that `player_id` was merged into, or `player_id` if it was not merged."""
    return Player.objects.filter(pk=player_id).values_list("merged_into", flat=True).first() or player_id


def list_player_ids(player_id: str) -> list[str]:
    """Returns the canonical `player_id`, followed by every id that was merged into it."""
    return [player_id, *sorted(Player.objects.filter(merged_into=player_id).values_list("pk", flat=True))]
