"""The stored form of a play's `previous_score` values, which a duplicate's reply repeats."""

import msgspec

from rankings.rules.aggregation import Aggregate
from rankings.rules.board import Rules
from rankings.rules.scores import Number, round_ratio, to_number

# A play counts in one period of each kind. These codes are stored, so they must not change.
PERIOD_KIND_CODES = {"all": 0, "day": 1, "week": 2, "month": 3, "year": 4, "season": 5}

# Scores in units, by period kind code. None means that the player had no score. A missing code was not recorded.
type UnitsByKind = dict[int, int | None]


class PreviousScores(msgspec.Struct, array_like=True, gc=False):
    """The scores before one play or match. Stored as MessagePack in this field order."""

    decimals: int
    # In the order of `ValidatedPlay.players`. It has no ids, so erasing or merging a player need not rewrite it.
    by_player: list[UnitsByKind]


encode_previous_scores = msgspec.msgpack.Encoder().encode
decode_previous_scores = msgspec.msgpack.Decoder(PreviousScores).decode


def compute_score_units(rules: Rules, aggregate: Aggregate | None) -> int | None:
    """Returns the score that a reply shows for `aggregate`, in units, or None if it has none."""
    if aggregate is None:
        return None
    if rules.operator != "ratio":
        return aggregate.score
    return round_ratio(aggregate.score, aggregate.attempts) if aggregate.attempts else None


def compute_score(rules: Rules, aggregate: Aggregate | None) -> Number | None:
    units = compute_score_units(rules, aggregate)
    return None if units is None else to_number(units, rules.decimals)
