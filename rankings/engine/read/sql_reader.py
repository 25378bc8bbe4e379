"""Reads of a ranking that is not in Redis. Each counts or sorts its standings, so it costs O(N)."""

from collections.abc import Sequence

from rankings.engine.sql import standings as sql
from rankings.engine.sql.database import Database
from rankings.engine.sql.standings import RankingState
from rankings.rules.order import AFTER, Order
from rankings.rules.windows import FoundMembers, RankPosition, RankPositions, Window


class SqlReader:
    """Reads a ranking from SQL. `database` must be in the snapshot from which `state` was read."""

    def __init__(self, database: Database, state: RankingState, order: Order, keep_top: int | None) -> None:
        self.database, self.state, self.order, self.keep_top = database, state, order, keep_top
        self.total = state.total
        self.listed_count = min(keep_top or state.total, state.total)

    def read_page(self, offset: int, limit: int) -> Window:
        if offset >= self.listed_count:
            return Window(self.total)
        return self._read_window(offset, min(limit, self.listed_count - offset))

    def read_around(self, entrant: str, reach: int) -> Window:
        member = sql.read_members(self.database, self.state.id, [entrant]).get(entrant)
        if not member or (position := self._find_position(member)) >= self.listed_count:
            return Window(self.total)
        if not reach:
            return Window(self.total, position, self._compute_rank(position, member), [member])
        first = max(0, min(position - reach, self.listed_count - 2 * reach - 1))
        last = min(first + 2 * reach, self.listed_count - 1)
        key = member[: self.order.key_width]
        # By key and not by offset, so that the database keeps only a few rows while it scans.
        above = sql.read_members_above(self.database, self.state.id, key, position - first)
        below = sql.read_members_below(self.database, self.state.id, key, last - position)
        members = [*above, member, *below]
        return Window(self.total, first, self._compute_rank(first, members[0]), members, position - first)

    def find_entrants(self, entrants: Sequence[str]) -> FoundMembers:
        ranked_members = {}
        for entrant, member in sql.read_members(self.database, self.state.id, entrants).items():
            if (position := self._find_position(member)) < self.listed_count:
                ranked_members[entrant] = (self._compute_rank(position, member), member)
        return FoundMembers(self.total, ranked_members)

    def read_members(self, entrants: Sequence[str]) -> list[bytes]:
        return list(sql.read_members(self.database, self.state.id, entrants).values())

    def find_positions(self, keys: Sequence[bytes], at_least: int = 0) -> RankPositions:
        positions = []
        for key in keys:
            position = self._count_before(key)
            if self.keep_top and position >= self.keep_top:
                positions.append(RankPosition(self._count_before(key[: self.order.score_width]) + 1, outside_top=True))
            else:
                positions.append(RankPosition(self._compute_rank(position, key)))
        return RankPositions(self.total, self.state.number, positions)

    def find_cutoff(self, bound: int | bytes) -> Window:
        if isinstance(bound, bytes):
            count = self._count_before(bound)
        elif 0 < (count := min(bound, self.total)) < self.total and self.order.ties != "first":
            is_dense = self.order.ties == "dense"
            last = sql.read_value_at(self.database, self.state.id, count - 1, self.order.rank_width, distinct=is_dense)
            count = self._count_before(last + AFTER) if last else self.total
        return self._read_window(count - 1, 1) if count else Window(self.total)

    def _read_window(self, offset: int, limit: int) -> Window:
        members = sql.read_members_from(self.database, self.state.id, offset, limit)
        return (
            Window(self.total, offset, self._compute_rank(offset, members[0]), members)
            if members
            else Window(self.total)
        )

    def _count_before(self, key: bytes) -> int:
        return sql.count_before(self.database, self.state.id, key)

    def _find_position(self, member: bytes) -> int:
        return self._count_before(member[: self.order.key_width])

    def _compute_rank(self, position: int, key: bytes) -> int:
        if self.order.ties == "first" or position == 0:
            return position + 1
        value = key[: self.order.rank_width]
        if self.order.ties == "dense":
            return sql.count_values_before(self.database, self.state.id, value, self.order.rank_width) + 1
        return self._count_before(value) + 1
