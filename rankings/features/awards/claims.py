"""Claims: the idempotent record that an award has been paid."""

import re
from collections.abc import Iterable
from copy import copy

import msgspec

from rankings.engine.write.board_transaction import open_board_transaction
from rankings.features.awards.lists import find_award
from rankings.features.awards.shapes import (
    ErasedAward,
    ShownAward,
    ShownClaim,
    serialize_award,
    serialize_claim,
    serialize_claimed_award,
)
from rankings.models import Award, AwardList, Claim
from rankings.rules.awards import ID_PATTERN, AwardIds, hash_claim
from rankings.rules.periods import to_datetime
from rankings.rules.problems import Conflict, NotFound


def find_award_owner(award_id: str) -> tuple[int, str]:
    """Returns the board id and entrant of a claimable or claimed award. Raises NotFound otherwise."""
    if re.fullmatch(ID_PATTERN, award_id):
        if list_and_award := find_award(award_id):
            return list_and_award[0].board_id, list_and_award[1].player
        if claim := Claim.objects.filter(pk=award_id, board__slug__isnull=False).first():
            return claim.board_id, claim.player
    raise _build_not_found_error()


def claim_award(award_id: str, claim_id: str, board_id: int, entrant: str) -> ShownAward | ErasedAward:
    """Claims an award, idempotently for `claim_id`. `board_id` and `entrant` come from `find_award_owner`."""
    # The player lock excludes hiding and erasure. The board lock excludes other claims and a new revision.
    with open_board_transaction(board_id, [entrant]) as board_tx:
        list_and_award, claim = find_award(award_id), Claim.objects.filter(pk=award_id).first()
        if claim is None:
            if list_and_award is None:
                raise _build_not_found_error()
            claim = _store_claim(list_and_award[0], list_and_award[1], claim_id, board_tx.now)
    if claim.claim_id != claim_id and claim.erased_digest != hash_claim(award_id, claim_id):
        raise Conflict("This award has been claimed with another `claim_id`.", code="already_claimed")
    if claim.erased_digest:
        return ErasedAward(
            award_id, board_tx.board.slug or "", erased=True, claim=ShownClaim(claim_id, None, None, None)
        )
    if list_and_award is None:
        return serialize_claimed_award(claim)
    return msgspec.structs.replace(serialize_award(*list_and_award), claim=serialize_claim(claim))


def _store_claim(award_list: AwardList, award: Award, claim_id: str, now: int) -> Claim:
    tier = award_list.tiers[award.tier]
    claim = Claim.objects.create(
        award_id=award.public_id or "",
        board_id=award_list.board_id,
        claim_id=claim_id,
        claimed_at=to_datetime(now),
        period=award_list.period,
        season_uid=award_list.season_uid,
        scope=award.scope,
        player=award.player,
        rank=award.rank,
        score=award.score,
        decimals=award_list.decimals,
        tier=tier.name,
        reward=msgspec.json.encode(serialize_award(award_list, award).reward).decode(),
        top_up=award.top_up,
        original_id=award.public_id,
    )
    if award.top_up:
        return claim
    # If the award was finalized for a player who has since been merged, the next revision gives it another id.
    ids = AwardIds.for_period(award_list.board.uid, award_list.period, award_list.season_uid)
    copy_claim(claim, [ids.derive_id(award.scope, award.player)])
    return claim


def copy_claim(claim: Claim, award_ids: Iterable[str]) -> None:
    """Copies `claim` to each of `award_ids`, the other ids of the same award, that has no claim yet."""
    copies = []
    for award_id in set(award_ids) - {claim.award_id}:
        copies.append(copy(claim))
        copies[-1].award_id = award_id
    Claim.objects.bulk_create(copies, ignore_conflicts=True)


def count_claims(award_list: AwardList) -> int:
    """Counts the claims on all revisions of `award_list.period`, excluding those of erased players."""
    claims = Claim.objects.filter(
        board_id=award_list.board_id, period=award_list.period, season_uid=award_list.season_uid
    )
    return claims.values("scope", "player", "claimed_at", "original_id").distinct().count()  # excludes copies


def _build_not_found_error() -> NotFound:
    return NotFound("There is no such award. It may have been withdrawn, or its player hidden.", code="no_such_award")
