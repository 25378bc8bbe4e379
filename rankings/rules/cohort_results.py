"""The stored table of a settled cohort. It refers to seat indexes, so a player merge does not change it."""

from collections.abc import Mapping
from functools import lru_cache

import msgspec

from rankings.rules.board import Rules
from rankings.rules.leagues import League, Zone
from rankings.rules.order import Order

_ZONES: dict[str, Zone] = {"u": "up", "s": "stay", "d": "down"}


class CohortResult(msgspec.Struct, array_like=True):
    key_rules: str  # the rules needed to decode `sort_keys`, since the board's rules may change
    seat_indexes: list[int]  # seat indexes, best first
    sort_keys: list[bytes]  # in the same order. Empty for an unranked or erased player

    @property
    def reader(self) -> tuple[Rules, Order]:
        return _parse_key_rules(self.key_rules)

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(self)


unpack_result = msgspec.msgpack.Decoder(CohortResult).decode


def serialize_key_rules(rules: Rules) -> str:
    names = ("operator", "order", "decimals", "tiebreaks", "place_points", "countback")
    fields = {name: getattr(rules, name) for name in names if getattr(rules, name) is not None}
    return msgspec.json.encode(fields).decode()


@lru_cache(maxsize=256)
def _parse_key_rules(key_rules: str) -> tuple[Rules, Order]:
    rules = msgspec.json.decode(key_rules, type=Rules)
    return rules, Order(rules)


def compute_cohort_result(
    league: League, division: int, key_rules: str, seats: Mapping[int, bytes | None]
) -> tuple[str, bytes]:
    """Ranks a cohort from `seats`, which maps seat indexes to sort keys. Returns its `zones` and its encoded result.

    A seat that is missing from `seats`, such as a hidden player's, stays in its division.
    """
    ranked = sorted((key, seat_index) for seat_index, key in seats.items() if key)
    rows = ranked + sorted((b"", seat_index) for seat_index, key in seats.items() if not key)
    letters = ["s"] * league.size
    for (_, seat_index), zone in zip(rows, league.list_zones(division, len(ranked), len(rows)), strict=True):
        letters[seat_index] = zone[0]
    return "".join(letters), CohortResult(
        key_rules, [seat_index for _, seat_index in rows], [key for key, _ in rows]
    ).to_bytes()


def get_seat_zone(zones: str, seat_index: int) -> Zone:
    """Returns the zone of `seat_index` in the `zones` that `compute_cohort_result` returned."""
    return _ZONES[zones[seat_index]]
