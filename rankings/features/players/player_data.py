"""Declares the columns that `erasure`, `merging` and `export` handle directly, before or after every hook."""

from rankings.engine.player_data import PlayerData


class IdentityPlayerData(PlayerData):
    player_columns = (
        "Player.id",
        "Player.merged_into",
        "Player.search_name",
        "KnownName.player",
        "PendingName.player",
        "Moderation.player",
        "GuestMention.player",
    )


PLAYER_DATA = IdentityPlayerData()
