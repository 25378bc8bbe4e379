"""A board's choice of rating system."""

from typing import Annotated, Literal

from msgspec import UNSET, Struct, UnsetType

from rankings.rules.problems import Invalid
from rankings.rules.scores import Number, check_number
from rankings.rules.shapes import describe_field

DEFAULT_K, DEFAULT_START = 32, 1500
MAX_K, MAX_START = 10_000, 1_000_000


class RatingSystem(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    system: Annotated[
        Literal["elo", "openskill"],
        describe_field("With `openskill`, the Plackett-Luce model, the score is mu − 3 sigma."),
    ] = "elo"
    k: Annotated[
        Number | UnsetType, describe_field("For Elo, the most that one match can move a rating. By default 32.")
    ] = UNSET
    start: Annotated[Number | UnsetType, describe_field("For Elo, everyone's first rating. By default 1500.")] = UNSET


def check_rating_system(rating: RatingSystem) -> RatingSystem:
    """Checks a system, and returns it with its defaults filled in."""
    if rating.system == "openskill":
        if rating != RatingSystem(system="openskill"):
            raise Invalid("rating", "`k` and `start` are Elo's. OpenSkill takes neither.")
        return rating
    k = DEFAULT_K if rating.k is UNSET else rating.k
    start = DEFAULT_START if rating.start is UNSET else rating.start
    if not 0 < check_number("rating.k", k) <= MAX_K:
        raise Invalid("rating.k", f"must be above 0 and at most {MAX_K:,}.")
    if abs(check_number("rating.start", start)) > MAX_START:
        raise Invalid("rating.start", f"must be within ±{MAX_START:,}.")
    return RatingSystem(k=k, start=start)
