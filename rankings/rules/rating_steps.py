"""One ranking's ratings, which can be advanced and rewound through its matches."""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec import Raw, Struct

from rankings.rules.aggregation import Aggregate
from rankings.rules.board import Rules
from rankings.rules.ratings import Rater
from rankings.rules.sides import Side

AggregatesBefore = dict[str, Aggregate | None]  # by player
Steps = dict[str, Raw]  # one match's packed `AggregatesBefore`, by the name of the ranking

pack = msgspec.msgpack.Encoder().encode
unpack_before = msgspec.msgpack.Decoder(AggregatesBefore).decode
unpack_steps = msgspec.msgpack.Decoder(Steps).decode


class LoggedMatch(Struct, gc=False):
    """The fields of a logged match that recomputing ratings needs."""

    played_at: int
    key: int
    sequence_number: int
    voided: bool
    sides: tuple[Side, ...]
    steps: Steps

    @property
    def size(self) -> int:
        return sum(len(side.players) for side in self.sides)


class RatingState:
    """The aggregates of one ranking's players at one position among its matches. None has `hidden` set."""

    def __init__(self, rules: Rules, name: str) -> None:
        self.name, self._rater = name, Rater(rules)
        self.aggregates: AggregatesBefore = {}

    def get_stored_aggregates(self, match: LoggedMatch) -> AggregatesBefore:
        return unpack_before(step) if (step := match.steps.get(self.name)) else {}

    def list_players(self, matches: Iterable[LoggedMatch]) -> set[str]:
        """Returns the current players of `matches`, and those that they had when they were last rated."""
        players: set[str] = set()
        for match in matches:
            players.update(self.get_stored_aggregates(match), *[side.players for side in match.sides])
        return players

    def rewind_matches(self, matches: Sequence[LoggedMatch]) -> None:
        """Restores the aggregates from before `matches`, which are the last rated ones, in rating order."""
        for match in reversed(matches):
            self.aggregates.update(self.get_stored_aggregates(match))

    def apply_matches(self, matches: Iterable[LoggedMatch]) -> list[tuple[int, Steps]]:
        """Rates the next `matches`. Returns (key, steps) for each match whose stored steps must change."""
        aggregates, name, changed = self.aggregates, self.name, []
        for match in matches:
            if match.voided:
                if name in match.steps:
                    changed.append((match.key, {other: step for other, step in match.steps.items() if other != name}))
                continue
            before = {player: aggregates.get(player) for side in match.sides for player in side.players}
            aggregates.update(self._rater.rate_match(match.sides, before, match.played_at, match.sequence_number))
            if (step := Raw(pack(before))) != match.steps.get(name):
                changed.append((match.key, match.steps | {name: step}))
        return changed
