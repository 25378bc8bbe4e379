"""The API structs for awards and claims, and their serializers."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from rankings.models import Award, AwardList, Claim
from rankings.rules.scopes import Scope
from rankings.rules.scores import Number, to_number
from rankings.rules.shapes import BoardSlug, DatedPeriodName, describe_field
from rankings.rules.tiers import get_audience
from rankings.rules.top_ups import TopUp

AwardId = Annotated[str, describe_field("The same for one entrant in one ranking of one period, in every revision.")]


class ShownClaim(Struct):
    id: Annotated[
        str | None,
        describe_field("The `claim_id` that it was claimed with. Erasure sets every field of a claim to null."),
    ]
    at: Annotated[datetime | None, describe_field("When it was claimed.")]
    tier: Annotated[str | None, describe_field("The award's tier at that time.")]
    reward: Annotated[Any, describe_field("The award's reward at that time, which is the one to pay.")]


class ShownAward(Struct, kw_only=True):
    id: AwardId
    board: BoardSlug
    period: DatedPeriodName
    audience: Annotated[str, describe_field("`players`, `teams`, `segment:NAME` or `league`.")] = msgspec.field(
        name="for"
    )
    segment: Annotated[str | UnsetType, describe_field("In a segment's ranking, which one: `country:JP`.")] = UNSET
    division: Annotated[str | UnsetType, describe_field("In a league, the division of the player's cohort.")] = UNSET
    rank: Annotated[int, describe_field("1 is best. In a league, the rank in the cohort.")]
    player: Annotated[str, describe_field("The player's id, or the team's.")]
    score: Annotated[Number, describe_field("The entrant's final score.")]
    tier: Annotated[str, describe_field("The tier's name.")]
    reward: Annotated[Any, describe_field("The tier's reward or, for a top-up, what it adds to the earlier claims.")]
    top_up_of: Annotated[str | UnsetType, describe_field("For a top-up, the id of the award that it tops up.")] = UNSET
    full_reward: Annotated[Any, describe_field("For a top-up, its tier's whole reward.")] = UNSET
    already_claimed: Annotated[
        Any,
        describe_field("For a top-up, the sum of the earlier claims' rewards. With `top_ups=full`, the last of them."),
    ] = UNSET
    claim: Annotated[
        ShownClaim | UnsetType | None,
        describe_field("Null until it is claimed. Only for a key that can access the board."),
    ] = UNSET


class ErasedAward(Struct):
    """The response to a retried claim of an award whose player has been erased."""

    id: AwardId
    board: BoardSlug
    erased: Annotated[bool, describe_field("Always true.")]
    claim: Annotated[ShownClaim, describe_field("Only its `id` is not null. There is nothing left to pay.")]


def serialize_award(award_list: AwardList, award: Award) -> ShownAward:
    """Serializes `award` without its claim."""
    tier, scope = award_list.tiers[award.tier], Scope.from_text(award.scope)
    serialized = ShownAward(
        id=award.public_id or "",
        board=award_list.board.slug or "",
        period=award_list.period,
        audience=tier.audience,
        segment=scope.text if scope.segment else UNSET,
        division=scope.division or UNSET,
        rank=award.rank,
        player=award.player,
        score=award_list.get_award_score(award),
        tier=tier.name,
        reward=tier.reward,
    )
    return _add_top_up_fields(serialized, award.top_up)


def _add_top_up_fields(award: ShownAward, top_up_json: str | None) -> ShownAward:
    if top_up_json:
        top_up = TopUp.from_json(top_up_json)
        award.top_up_of, award.reward = top_up.award_id, top_up.reward
        award.full_reward, award.already_claimed = top_up.full_reward, top_up.already_claimed
    return award


def serialize_claim(claim: Claim) -> ShownClaim:
    reward = None if claim.reward is None else msgspec.json.decode(claim.reward)
    return ShownClaim(claim.claim_id, claim.claimed_at, claim.tier, reward)


def attach_claims(awards: Sequence[ShownAward]) -> list[ShownAward]:
    """Returns copies of `awards` with `claim` set, to None for an unclaimed award."""
    claims = {
        key: serialize_claim(claim) for key, claim in Claim.objects.in_bulk([award.id for award in awards]).items()
    }
    return [msgspec.structs.replace(award, claim=claims.get(award.id)) for award in awards]


def serialize_claimed_award(claim: Claim) -> ShownAward:
    """Serializes the copy of the award that `claim` contains. `claim` must not be redacted."""
    assert claim.rank and claim.score is not None and claim.decimals is not None and claim.tier
    scope, serialized_claim = Scope.from_text(claim.scope), serialize_claim(claim)
    serialized = ShownAward(
        id=claim.award_id,
        board=claim.board.slug or "",
        period=claim.period,
        audience=get_audience(scope),
        segment=scope.text if scope.segment else UNSET,
        division=scope.division or UNSET,
        rank=claim.rank,
        player=claim.player,
        score=to_number(claim.score, claim.decimals),
        tier=claim.tier,
        reward=serialized_claim.reward,
        claim=serialized_claim,
    )
    return _add_top_up_fields(serialized, claim.top_up)
