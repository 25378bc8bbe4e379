"""The `PlayerData` of awards and claims."""

from decimal import Decimal
from typing import Any, override

import msgspec
from django.db.models import QuerySet

from rankings.engine.player_data import Erasure, PlayerData
from rankings.engine.sync.purging import delete_in_batches
from rankings.features.awards.lists import attach_lists
from rankings.features.awards.player_merges import merge_awards, redact_awards
from rankings.features.awards.purging import delete_award_lists
from rankings.features.awards.shapes import serialize_award, serialize_claimed_award
from rankings.models import Award, AwardList, Claim
from rankings.rules.awards import hash_claim
from rankings.rules.scopes import TEAMS


class AwardPlayerData(PlayerData):
    player_columns = ("Award.player", "Claim.player")

    @override
    def export_player(self, player_id: str) -> dict[str, Any]:
        """Lists the player's `awards` in every revision, and the `claims` on them."""
        awards = attach_lists(list(Award.objects.filter(player=player_id).exclude(scope=TEAMS.text).order_by("pk")))
        claims = _filter_claims(player_id).select_related("board").order_by("claimed_at", "pk")
        return {
            "awards": [
                msgspec.to_builtins(serialize_award(award_list, award), builtin_types=[Decimal])
                | {"revision": award_list.revision}
                for award_list, award in awards
            ],
            "claims": [serialize_claimed_award(claim) for claim in claims],
        }

    @override
    def erase_player(self, erasure: Erasure) -> None:
        """A claim keeps `award_id`, so that the award is never paid again, and a hash that identifies a retry."""
        redact_awards(Award.objects.filter(player=erasure.player.pk))
        for claim in _filter_claims(erasure.player.pk):
            digest = hash_claim(claim.award_id, claim.claim_id or "")
            Claim(award_id=claim.award_id, board_id=claim.board_id, erased_digest=digest).save(force_update=True)

    @override
    def merge_players(self, source_id: str, target_id: str, board_ids: list[int]) -> None:
        merge_awards(source_id, target_id)

    @override
    def purge_board(self, board_id: int) -> None:
        delete_in_batches(Claim.objects.filter(board_id=board_id))
        delete_award_lists(AwardList.objects.filter(board_id=board_id))


def _filter_claims(player_id: str) -> QuerySet[Claim]:
    return Claim.objects.filter(player=player_id).exclude(scope=TEAMS.text)


PLAYER_DATA = AwardPlayerData()
