"""Named bands of a ranking, each with its reward."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import combinations
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from rankings.rules.documents import check_document
from rankings.rules.problems import Invalid, truncate_text
from rankings.rules.scopes import Scope
from rankings.rules.scores import Number, check_number
from rankings.rules.shapes import describe_field
from rankings.rules.text import check_id

FOR_PLAYERS, FOR_TEAMS, FOR_SEGMENT, FOR_LEAGUE = "players", "teams", "segment:", "league"


class Tier(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: Annotated[str, describe_field("Shown as an entry's `tier`.")]
    top: Annotated[Annotated[int, Meta(ge=1, le=10**12)] | None, describe_field("The worst rank that fits.")] = None
    top_percent: Annotated[
        Number | None, describe_field("The share of the ranking that fits, above 0 and up to 100.")
    ] = None
    min_score: Annotated[Number | None, describe_field("The worst score that fits.")] = None
    reward: Annotated[Any, describe_field("Any JSON, handed back with each award in the tier.")] = None
    audience: Annotated[
        str,
        describe_field(
            "What shows and pays it: `players` (the default), `teams`, each of `segment:NAME`, or `league`."
        ),
    ] = msgspec.field(name="for", default=FOR_PLAYERS)
    division: Annotated[str | None, describe_field("For a league, the one division whose cohorts have it.")] = None

    def get_last_rank(self, total: int) -> int | None:
        """Returns the worst rank that fits, or None where the score decides."""
        if self.top_percent is None:
            return self.top
        return int(Decimal(self.top_percent) * total / 100)


Tiers = Annotated[tuple[Tier, ...], Meta(max_length=50)]


def get_audience(scope: Scope) -> str:
    """Returns the `for` of the tiers that a ranking shows and pays."""
    if scope.segment:
        return FOR_SEGMENT + scope.segment
    if scope.division:
        return FOR_LEAGUE
    return FOR_TEAMS if scope.of_teams else FOR_PLAYERS


def filter_tiers(tiers: Sequence[Tier], audience: str) -> tuple[Tier, ...]:
    return tuple(tier for tier in tiers if tier.audience == audience)


def check_tiers(tiers: Sequence[Tier]) -> None:
    """Raises Invalid if `tiers` are invalid on every board."""
    for tier in tiers:
        _check_tier(tier)
    if len({(tier.audience, tier.division, tier.name) for tier in tiers}) < len(tiers):
        raise Invalid("tiers", "each tier needs a name of its own.")
    if any(_has_equal_or_wider_limit(earlier, later) for earlier, later in _iter_competing_pairs(tiers)):
        raise Invalid("tiers", "list the best tier first: the first that fits wins, so a later one is never reached.")


def _has_equal_or_wider_limit(earlier: Tier, later: Tier) -> bool:
    bounds = ((earlier.top, later.top), (earlier.top_percent, later.top_percent))
    return any(first and second and first >= second for first, second in bounds)


def _iter_competing_pairs(tiers: Sequence[Tier]) -> Iterator[tuple[Tier, Tier]]:
    """Yields each pair of `tiers` in which the first takes precedence in all of the second's rankings."""
    for earlier, later in combinations(tiers, 2):
        if earlier.audience == later.audience and earlier.division in (None, later.division):
            yield earlier, later


def _check_tier(tier: Tier) -> None:
    check_id("tiers.name", tier.name)
    if "\\u0000" in check_document("tiers.reward", msgspec.json.encode(tier.reward)):
        raise Invalid("tiers.reward", "must not hold a NUL character.")
    if [tier.top, tier.top_percent, tier.min_score].count(None) != 2:
        raise Invalid("tiers", f"'{tier.name}' needs exactly one of `top`, `top_percent` and `min_score`.")
    if tier.top_percent is not None and not 0 < check_number("tiers.top_percent", tier.top_percent) <= 100:
        raise Invalid("tiers.top_percent", "must be above 0 and at most 100.")
    if tier.min_score is not None and check_number("tiers.min_score", tier.min_score).adjusted() > 15:
        raise Invalid("tiers.min_score", "is beyond any score.")
    if tier.division is not None and tier.audience != FOR_LEAGUE:
        raise Invalid("tiers.division", "is only for a tier that is for the league.")
    is_for_a_segment = re.fullmatch(rf"{FOR_SEGMENT}\w+", tier.audience)
    if tier.audience not in (FOR_PLAYERS, FOR_TEAMS, FOR_LEAGUE) and not is_for_a_segment:
        raise Invalid("tiers.for", "must be `players`, `teams`, `league` or `segment:NAME`, such as `segment:country`.")


def check_audiences(tiers: Sequence[Tier], ranked: Sequence[str]) -> None:
    """Raises Invalid for a tier whose audience is not in `ranked`, since it would pay nobody."""
    for tier in tiers:
        if tier.audience not in ranked:
            detail = (
                f"'{tier.name}' is for {truncate_text(tier.audience)}, but only these are ranked: {', '.join(ranked)}."
            )
            raise Invalid("tiers.for", detail)


def describe_shadowed_tiers(tiers: Sequence[Tier], order: str) -> Iterator[str]:
    """Describes each `min_score` tier that nobody can get, because an earlier one takes all who would fit it."""
    for earlier, later in _iter_competing_pairs(tiers):
        if _is_shadowing(earlier, later, order):
            yield f"Nobody can reach '{later.name}', since '{earlier.name}' comes first and fits all who would."


def _is_shadowing(earlier: Tier, later: Tier, order: str) -> bool:
    if later.min_score is None:
        return False
    if earlier.min_score is None:
        return earlier.top_percent == 100
    return earlier.min_score <= later.min_score if order == "high" else earlier.min_score >= later.min_score


def filter_reachable_tiers(tiers: Sequence[Tier], order: str) -> list[Tier]:
    """Returns one ranking's `tiers` without the shadowed ones, such as those that a division's own tier overrides."""
    return [
        tier
        for index, tier in enumerate(tiers)
        if not any(
            _has_equal_or_wider_limit(earlier, tier) or _is_shadowing(earlier, tier, order) for earlier in tiers[:index]
        )
    ]


def check_reachable(tiers: Sequence[Tier], order: str) -> None:
    if error := next(describe_shadowed_tiers(tiers, order), None):
        raise Invalid("tiers", f"{error} List the best tier first.")
