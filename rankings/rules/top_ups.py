"""When a claimed award is underpaid, and what a top-up pays."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Literal

import msgspec
from msgspec import Struct

from rankings.rules.problems import Invalid, truncate_text
from rankings.rules.scopes import Scope
from rankings.rules.tiers import Tier

TopUpMode = Literal["difference", "full", "none"]


class TopUp(Struct, frozen=True):
    """What a top-up stores in addition to an award's columns."""

    award_id: str  # of the award that it tops up
    reward: Any
    full_reward: Any
    already_claimed: Any
    claim_count: int  # of the entrant's distinct claims that `reward` accounts for

    @classmethod
    def from_json(cls, text: str) -> TopUp:
        return msgspec.json.decode(text, type=cls)

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()


class Payment(Struct, frozen=True):
    """One distinct claim on an award or on one of its top-ups."""

    award_id: str
    tier: str
    reward: Any
    top_up: TopUp | None = None


def is_underpaid(tiers: Sequence[Tier], tier_index: int, scope: str, payments: Sequence[Payment]) -> bool:
    """Returns whether there are `payments`, and `tiers[tier_index]` is better than the tier of each of them."""
    tier = tiers[tier_index]
    divisions = (None, tier.division, Scope.from_text(scope).division)
    indexes: dict[str, int] = {}
    for index, other in enumerate(tiers):
        if other.audience == tier.audience and other.division in divisions:
            indexes.setdefault(other.name, index)

    def is_worse(payment: Payment) -> bool:
        if payment.tier in indexes:
            return indexes[payment.tier] > tier_index
        # A renamed or removed tier has no index, so only its reward can be compared.
        return tier.reward not in (None, payment.top_up.full_reward if payment.top_up else payment.reward)

    return bool(payments) and all(map(is_worse, payments))


def compute_top_up(mode: TopUpMode, award_id: str, tier: Tier, payments: Sequence[Payment]) -> TopUp | None:
    """Returns the top-up from `payments`, oldest first, to `tier`. Raises Invalid if `difference` cannot subtract."""
    if mode == "none":
        return None
    if mode == "full":
        return TopUp(award_id, tier.reward, tier.reward, payments[-1].reward, len(payments))
    rewards = [payment.reward for payment in payments]
    _check_subtractable(tier, rewards)
    claimed = _sum_rewards(rewards)
    return TopUp(award_id, _subtract_reward(tier.reward, claimed), tier.reward, claimed, len(payments))


def _check_subtractable(tier: Tier, claimed_rewards: Sequence[Any]) -> None:
    rewards = [tier.reward, *claimed_rewards]
    values = [value for reward in rewards for value in (reward.values() if isinstance(reward, dict) else [reward])]
    if any(isinstance(value, dict | list) for value in values):
        cause = "is nested or a list"
    elif any(map(_is_number, rewards)) and any(isinstance(reward, dict) for reward in rewards):
        cause = "is a number where another is an object"
    else:
        return
    detail = f"cannot be `difference`: the reward of '{truncate_text(tier.name)}', or one already claimed, {cause}."
    raise Invalid("top_ups", f"{detail} Use `full` or `none`.")


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _add_numbers(first: float, second: float) -> float:
    """Adds in decimal, so that 0.3 - 0.1 is 0.2."""
    if isinstance(first, int) and isinstance(second, int):
        return first + second
    return float(Decimal(str(first)) + Decimal(str(second)))


def _sum_rewards(rewards: Sequence[Any]) -> Any:
    """Adds numbers, and objects key by key. Of other values, the last is kept."""
    if objects := [reward for reward in rewards if isinstance(reward, dict)]:
        keys = dict.fromkeys(key for reward in objects for key in reward)
        return {key: _sum_rewards([reward[key] for reward in objects if key in reward]) for key in keys}
    if not (numbers := list(filter(_is_number, rewards))):
        return rewards[-1]
    total: float = 0
    for number in numbers:
        total = _add_numbers(total, number)
    return total


def _subtract_reward(reward: Any, claimed: Any) -> Any:
    if isinstance(reward, dict) and isinstance(claimed, dict):
        return {key: _subtract_reward(value, claimed.get(key)) for key, value in reward.items()}
    return max(0, _add_numbers(reward, -claimed)) if _is_number(reward) and _is_number(claimed) else reward
