"""A match's logged sides, and the points that a side's place scores."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from rankings.rules.board import Rules
from rankings.rules.scores import Number, round_ratio

WON, DRAWN, LOST = (1, 0, 0), (0, 1, 0), (0, 0, 1)


class Side(Struct, frozen=True, omit_defaults=True, gc=False):
    players: tuple[str, ...]
    place: int | None  # None did not finish. Sides that draw cover several places: 1, 1, 3
    points: Number | None = None
    team: str | None = None


class SideResult(Struct, frozen=True, array_like=True, gc=False):
    """The result of one player's side in a match."""

    place: int | None
    sharers: int  # the sides with that place, their own included

    @property
    def record(self) -> tuple[int, int, int]:
        return get_match_record(self.place, self.sharers)


def get_match_record(place: int | None, tied_count: int) -> tuple[int, int, int]:
    """Counts a place as won (first alone), drawn (first with others) or lost."""
    if place != 1:
        return LOST
    return WON if tied_count == 1 else DRAWN


def compute_side_results(sides: Sequence[Side]) -> list[SideResult]:
    """Returns the result of each of `sides`."""
    places = [side.place for side in sides]
    return [SideResult(place, places.count(place)) for place in places]


def list_side_players(sides: Iterable[Side]) -> list[str]:
    return [player for side in sides for player in side.players]


def compute_place_points(rules: Rules, side_result: SideResult) -> int:
    """Returns the score of `side_result` in the board's units, or 0 on a rating board."""
    if side_result.place is None or not rules.place_points:
        return 0
    if side_result.sharers > 1 and rules.draw_units is not None:
        return rules.draw_units
    covered = rules.place_units[side_result.place - 1 : side_result.place - 1 + side_result.sharers]
    return round_ratio(sum(covered), side_result.sharers)
