"""The ranking order. A standing's sort key is a byte string, and the smaller key is the better standing.

    score 8 (a ratio: 16) | tiebreaks 8 each | achieved time 8 | sequence number 8 | totals
    '---- score prefix ---'
    '------------- value prefix -------------'

A countback adds a tiebreak for each of its places. The totals do not affect the order: a
ratio's sum and attempts (16), or the matches won, drawn and lost (12).

SQL and Redis both compare these bytes, so they cannot disagree. A member is a sort key, the entrant's id, a zero byte
and the entrant's name.
"""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from struct import Struct

from rankings.rules.aggregation import Aggregate
from rankings.rules.board import Rules
from rankings.rules.scores import round_ratio

# The score table has a cell for each whole score below this.
EXACT_CELLS = 131_072
# No key continues a prefix with this byte, so prefix + AFTER sorts after every key with that prefix.
AFTER = b"\xff"
# A rating's sequence number is that of its match, followed by this many bits for the player's index in it.
PLAYER_INDEX_BITS = 8

_BIAS = 1 << 62
_FLIPPED = bytes(range(255, -1, -1))
_double, _word, _achieved, _totals = Struct(">d"), Struct(">Q"), Struct(">QQ"), Struct(">qq")
_record = Struct(">III")


def _encode_double(number: float) -> bytes:
    """Encodes a double so that byte order is numeric order: a negative has all bits flipped, any other its sign bit."""
    return _double.pack(number).translate(_FLIPPED) if number < 0 else _double.pack(-abs(float(number)))


def encode_member(sort_key: bytes, entrant: str, name: str) -> bytes:
    return sort_key + f"{entrant}\0{name}".encode()


class Order:
    def __init__(self, rules: Rules) -> None:
        self.ties = rules.ties
        self.is_ratio = rules.operator == "ratio"
        self.min_attempts, self.min_play_count = rules.min_attempts, rules.min_play_count
        self.has_record = rules.takes_matches
        self.sign = -1 if rules.order == "high" else 1
        self.tiebreak_signs = rules.tiebreak_signs
        self._named_signs = self.tiebreak_signs[: len(rules.tiebreaks)]
        self._turn_bits = PLAYER_INDEX_BITS if rules.operator == "rating" else 0
        self.score_width = 16 if self.is_ratio else 8
        self.value_width = self.score_width + 8 * len(self.tiebreak_signs)
        self.key_width = (
            self.value_width + _achieved.size + self.is_ratio * _totals.size + self.has_record * _record.size
        )
        # Entries share a rank where this many bytes agree.
        self.rank_width = self.key_width if self.ties == "first" else self.value_width

    def build_sort_key(self, aggregate: Aggregate) -> bytes | None:
        """Returns the sort key of `aggregate`, or None if it has too few plays or attempts to be ranked."""
        if self.min_play_count > 1 and aggregate.attempts < self.min_play_count:
            return None
        if not self.is_ratio:
            key = _encode_double(self.sign * aggregate.score)
            totals = _record.pack(*(aggregate.record or (0, 0, 0))) if self.has_record else b""
        elif aggregate.attempts >= self.min_attempts:
            key, totals = (
                self.encode_score_prefix(aggregate.score, aggregate.attempts),
                _totals.pack(aggregate.score, aggregate.attempts),
            )
        else:
            return None
        if aggregate.tiebreaks:
            for sign, value in zip(self.tiebreak_signs, aggregate.tiebreaks, strict=True):
                key += _word.pack(_BIAS + sign * value)
        return key + _achieved.pack(_BIAS + aggregate.achieved_at, aggregate.sequence_number) + totals

    def encode_score_prefix(self, units: int, divisor: int = 1) -> bytes:
        units *= self.sign
        nearest = units / divisor
        if not self.is_ratio:
            return _encode_double(nearest)
        # A second double stores the rounding error: 106 bits distinguish any two ratios of 53-bit numbers.
        numerator, denominator = nearest.as_integer_ratio()
        return _encode_double(nearest) + _encode_double(
            (units * denominator - numerator * divisor) / (divisor * denominator)
        )

    def replace_score(self, key: bytes, units: int) -> bytes:
        """Returns `key` with its score replaced by `units`, the same achieved time, and an empty match record."""
        achieved = key[self.value_width : self.value_width + _achieved.size]
        return (self.encode_score_prefix(units) + achieved).ljust(self.key_width, b"\0")

    def get_exclusive_bound(self, score: int | Decimal, decimals: int) -> bytes:
        """Returns the prefix below which keys are strictly better than `score`, which may have extra decimals."""
        numerator, denominator = score.as_integer_ratio()
        numerator *= 10**decimals
        if self.is_ratio:
            return self.encode_score_prefix(numerator, denominator)
        return self.encode_score_prefix(-self.sign * (-self.sign * numerator // denominator))

    def get_inclusive_bound(self, score: int | Decimal, decimals: int) -> bytes:
        """Returns the bound below which keys are at least as good as `score`."""
        prefix = self.get_exclusive_bound(score, decimals)
        is_a_score = self.is_ratio or 10**decimals % score.as_integer_ratio()[1] == 0
        return prefix + AFTER if is_a_score else prefix

    def decode_score(self, key: bytes) -> int:
        """Reads the score from a key, in units and rounded as it is shown."""
        if self.is_ratio:
            return round_ratio(*self.decode_ratio_totals(key))
        # Inverts `_encode_double`: a positive number has its sign bit set, and a negative one has all bits flipped.
        if key[0] & 0x80:
            return -self.sign * int(_double.unpack_from(key)[0])
        return self.sign * int(_double.unpack(key[:8].translate(_FLIPPED))[0])

    def decode_member(self, member: bytes) -> tuple[str, str, int, int]:
        """Returns the entrant, name, score and achieved time of `member`."""
        entrant, _, name = member[self.key_width :].decode().partition("\0")
        return (
            entrant,
            name or entrant,
            self.decode_score(member),
            _word.unpack_from(member, self.value_width)[0] - _BIAS,
        )

    def decode_ratio_totals(self, key: bytes) -> tuple[int, int]:
        """Reads a ratio's sum and attempts from a key."""
        return _totals.unpack_from(key, self.value_width + 16)

    def decode_match_record(self, key: bytes) -> tuple[int, int, int]:
        """Reads the matches won, drawn and lost from a key. A team and a merge have none."""
        return _record.unpack_from(key, self.value_width + 16)

    def decode_tiebreaks(self, key: bytes) -> list[int]:
        return [
            sign * (_word.unpack_from(key, self.score_width + 8 * n)[0] - _BIAS)
            for n, sign in enumerate(self._named_signs)
        ]

    def decode_achievement(self, key: bytes) -> tuple[int, int]:
        """Returns the time and sequence number of the play that achieved the standing."""
        biased_time, sequence_number = _achieved.unpack_from(key, self.value_width)
        return biased_time - _BIAS, sequence_number >> self._turn_bits

    def decode_entrant(self, member: bytes) -> tuple[str, str]:
        """Reads a member's id and name, which falls back to the id."""
        entrant, _, name = member[self.key_width :].decode().partition("\0")
        return entrant, name or entrant

    def assign_ranks(self, members: Iterable[bytes], position: int = 0, rank: int = 1) -> Iterator[tuple[int, bytes]]:
        """Yields (rank, member) for consecutive `members`. The first has the zero-based `position` and `rank`."""
        width, dense, previous = self.rank_width, self.ties == "dense", None
        for row_number, member in enumerate(members, position + 1):
            value = member[:width]
            if value != previous and previous is not None:
                rank = rank + 1 if dense else row_number
            previous = value
            yield rank, member
