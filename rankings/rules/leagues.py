"""A league's rules: its divisions, its cohort size, and promotion and demotion."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from rankings.rules.problems import Invalid, truncate_text
from rankings.rules.shapes import describe_field
from rankings.rules.text import check_id
from rankings.rules.tiers import Tier

Zone = Literal["up", "stay", "down"]
STEPS: dict[Zone, int] = {"up": 1, "stay": 0, "down": -1}
MAX_DIVISIONS, MAX_COHORT_SIZE = 20, 200


class League(Struct, frozen=True, forbid_unknown_fields=True):
    period: Annotated[
        Literal["day", "week", "month", "year", "season"],
        describe_field("How long a cohort lasts. The board must keep it."),
    ] = "week"
    divisions: Annotated[
        tuple[str, ...], Meta(min_length=1, max_length=MAX_DIVISIONS), describe_field("Their names, lowest first.")
    ] = ("bronze", "silver", "gold")
    size: Annotated[int, Meta(ge=2, le=MAX_COHORT_SIZE), describe_field("The most players in one cohort.")] = 30
    promote: Annotated[int, Meta(ge=0, le=MAX_COHORT_SIZE), describe_field("Ranks up to this go up a division.")] = 7
    demote: Annotated[
        int, Meta(ge=0, le=MAX_COHORT_SIZE), describe_field("Ranks above `size` less this go down one.")
    ] = 5

    def list_zones(self, division: int, ranked: int, total: int) -> list[Zone]:
        """Lists the zone of each rank in a cohort of `total` players, the first `ranked` of whom have a score."""
        promoted_count = min(self.promote, ranked) if division < len(self.divisions) - 1 else 0
        demoted_count = max(0, total - (self.size - self.demote)) if division > 0 else 0
        zones: list[Zone] = ["up"] * promoted_count
        zones += ["stay"] * (total - promoted_count - demoted_count)
        zones += ["down"] * demoted_count
        return zones

    def map_division_name(self, previous_league: League, division: int) -> str | None:
        """Returns this league's name for `division` of `previous_league`. A new name at the same index is a rename."""
        if previous_league.divisions[division] in self.divisions:
            return previous_league.divisions[division]
        if division < len(self.divisions) and self.divisions[division] not in previous_league.divisions:
            return self.divisions[division]
        return None

    def map_division(self, previous_league: League, division: int) -> int:
        """Maps `division` of `previous_league` to an index here. A removed division maps to the next lower one."""
        for lower in range(division, -1, -1):
            if name := self.map_division_name(previous_league, lower):
                return self.divisions.index(name)
        return 0

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()


@lru_cache(maxsize=256)
def parse_league(text: str) -> League:
    """Parses the output of `League.to_json`."""
    return msgspec.json.decode(text, type=League)


def check_league(league: League, periods: Sequence[str], tiers: Sequence[Tier]) -> None:
    """Raises Invalid if `league` is inconsistent, or conflicts with the board's `periods` or `tiers`."""
    if league.period not in periods:
        raise Invalid("league.period", f"must be one of the board's `periods`, which lack {league.period}.")
    if len({check_id("league.divisions", name) for name in league.divisions}) < len(league.divisions):
        raise Invalid("league.divisions", "each division needs a name of its own.")
    if league.size < league.promote + league.demote:
        detail = f"must be at least `promote` plus `demote`, which is {league.promote + league.demote}."
        raise Invalid("league.size", detail)
    check_divisions_named(tiers, league.divisions)


def check_divisions_named(tiers: Sequence[Tier], divisions: Sequence[str]) -> None:
    """Raises Invalid for a tier whose division is not in `divisions`, since it would pay nobody."""
    for tier in tiers:
        if tier.division is not None and tier.division not in divisions:
            detail = (
                f"'{tier.name}' is for {truncate_text(tier.division)}, but the divisions are: {', '.join(divisions)}."
            )
            raise Invalid("tiers.division", detail)
