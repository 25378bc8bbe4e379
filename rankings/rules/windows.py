"""The protocol of a ranking's reader, which Redis and SQL each implement, and its result types."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Window(NamedTuple):
    """Consecutive members."""

    total: int
    position: int = 0  # of the first, from zero
    rank: int = 1  # of the first
    members: Sequence[bytes] = ()
    focus: int = 0  # which of them was asked for


class FoundMembers(NamedTuple):
    total: int
    ranked: dict[str, tuple[int, bytes]]  # entrant -> rank, member


class RankPosition(NamedTuple):
    rank: int  # outside the top: one more than the number of better scores
    outside_top: int = False
    shares_cell: int = False  # others in the score table's cell may be better, and were not counted


class RankPositions(NamedTuple):
    total: int
    journal_number: int  # the journal entry that they reflect
    positions: list[RankPosition]


class Reader(Protocol):
    """Reads one ranking. Only `find_positions` covers entries beyond `keep_top`."""

    def read_page(self, offset: int, limit: int) -> Window: ...

    def read_around(self, entrant: str, reach: int) -> Window:
        """Reads `reach` neighbours on each side of `entrant`, shifted at either end to stay full. Empty if unranked."""

    def find_entrants(self, entrants: Sequence[str]) -> FoundMembers: ...

    def read_members(self, entrants: Sequence[str]) -> list[bytes]:
        """Reads these entrants' members, in any order and with no ranks. Those beyond `keep_top` may be missing."""

    def find_positions(self, keys: Sequence[bytes], at_least: int = 0) -> RankPositions:
        """Returns the rank of each sort key or score prefix in `keys`, as of journal entry `at_least` or later."""

    def find_cutoff(self, bound: int | bytes) -> Window | None:
        """Finds the last member up to this rank, or below this key. None if it may lie beyond `keep_top`."""
