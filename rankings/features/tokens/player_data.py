"""The `PlayerData` of tokens, runs and rejection counts."""

from collections.abc import Collection
from typing import Any, override

from django.db.models import F

from players.aliases import list_player_ids
from rankings.auth import token_cache
from rankings.engine.player_data import Erasure, PlayerData
from rankings.features.tokens import rejections as tokens_rejections
from rankings.features.tokens.service import delete_tokens, lock_tokens
from rankings.models import PlayerToken, Run, TokenRefusal


class TokenPlayerData(PlayerData):
    player_columns = ("PlayerToken.player", "Run.player", "TokenRefusal.player")

    @override
    def has_player(self, player_id: str) -> bool:
        """A token's player gets a `Player` row only with their first play."""
        return PlayerToken.objects.filter(player=player_id).exists()

    @override
    def export_player(self, player_id: str) -> dict[str, Any]:
        """Omits the tokens' digests."""
        player_ids = list_player_ids(player_id)
        tokens = PlayerToken.objects.filter(player__in=player_ids).order_by("created_at")
        runs = Run.objects.filter(player__in=player_ids).order_by("started_at")
        rejections = TokenRefusal.objects.filter(player__in=player_ids).order_by("code")
        return {
            "tokens": list(tokens.values("player", "name", "created_at", "expires_at", made_by=F("key__name"))),
            "runs": list(runs.values("play_id", "started_at", slug=F("board__slug"))),
            "refused_plays": list(rejections.values("code", "count", "last_at", "board")),
        }

    @override
    def finish_erasure(self, erasure: Erasure) -> None:
        erase_token_data(erasure.player_ids)

    @override
    def finish_merge(self, source_id: str, target_id: str) -> None:
        """Moves the rejection counts, and invalidates the cached tokens so that they resolve to `target_id`."""
        digests = lock_tokens(PlayerToken.objects.filter(player__in=list_player_ids(target_id)))
        tokens_rejections.merge_rejections(source_id, target_id)
        token_cache.publish_token_change(digests)


def erase_token_data(player_ids: Collection[str]) -> None:
    """Revokes the tokens of `player_ids`, and deletes their runs and rejection counts. Call it just before commit."""
    digests = delete_tokens(PlayerToken.objects.filter(player__in=player_ids))
    Run.objects.filter(player__in=player_ids).delete()
    TokenRefusal.objects.filter(player__in=player_ids).delete()
    token_cache.publish_token_revocation(digests)


PLAYER_DATA = TokenPlayerData()
