"""A player's current and earlier names."""

from players.models import KnownName, Player


def list_player_names(player: Player) -> set[str]:
    """Returns `player.name` and each `KnownName` of `player`, without the empty name."""
    known_names = KnownName.objects.filter(player=player).values_list("name", flat=True)
    return {player.name, *known_names} - {""}
