"""Reads of a loaded ranking, each in one round trip. On the event loop, concurrent reads share a script call."""

from asyncio import Future
from collections.abc import Sequence
from typing import Any

from redis.exceptions import NoScriptError

from rankings.engine.redis.connection import Script, Word, get_batcher, wait_for_reply
from rankings.engine.redis.keys import build_ranking_keys, build_state_key
from rankings.event_loop import is_on_loop
from rankings.rules.order import Order
from rankings.rules.windows import FoundMembers, RankPosition, RankPositions, Window

# A board is compared with SQL again by the first read after this long.
CHECK_SECONDS = 5
# A call accepts queries up to this cost, counted in members returned, which takes 1 to 2 ms.
MAX_SCRIPT_COST, SEARCH_COST = 3000, 20

ReadQuery = tuple[Word, ...]  # its name, its argument count, and its arguments

_read_script = Script("ranking", "cells", "read", flags="no-writes")


class BoardUncheckedError(Exception):
    """The board must be compared with SQL first."""


class RankingNotLoadedError(Exception):
    """The ranking is not in Redis, or is incomplete."""


class _QueryBatch:
    """A script call that accepts queries until it is sent, so each sees every play acknowledged before it was added."""

    reply: Future[Any]

    def __init__(self, command_prefix: list[Word]) -> None:
        self.words = command_prefix
        self.query_indexes: dict[ReadQuery, int] = {}
        self.remaining_cost = MAX_SCRIPT_COST

    def add_query(self, query: ReadQuery, cost: int) -> int:
        """Returns the index of the result of `query` in the reply. Equal queries share an index."""
        index = self.query_indexes.get(query)
        if index is None:
            index = self.query_indexes[query] = len(self.query_indexes)
            self.words += query
            self.remaining_cost -= cost
        return index

    def close(self) -> list[Word]:
        self.remaining_cost = 0
        return self.words


class RedisReader:
    def __init__(
        self, board_uid: str, revision: str, name: str, order: Order, keep_top: int | None, *, unchecked: bool = False
    ) -> None:
        """With `unchecked`, reads succeed however long ago the board was compared with SQL."""
        self._arguments = (board_uid, revision, name, order, keep_top)
        self.order = order
        self.keys = [key.encode() for key in (build_state_key(board_uid), *build_ranking_keys(board_uid, name))]
        check_seconds = 2**40 if unchecked else CHECK_SECONDS
        settings = (check_seconds, revision, keep_top or 0, order.ties, order.rank_width, order.score_width)
        self.settings = [str(setting).encode() for setting in settings]
        self._batch: _QueryBatch | None = None

    def skip_sql_check(self) -> RedisReader:
        return RedisReader(*self._arguments, unchecked=True)

    def read_page(self, offset: int, limit: int) -> Window:
        return Window(*self._run_query((b"page", b"2", offset, limit), SEARCH_COST + limit))

    def read_around(self, entrant: str, reach: int) -> Window:
        return Window(*self._run_query((b"around", b"2", entrant, reach), SEARCH_COST + 2 * reach))

    def find_entrants(self, entrants: Sequence[str]) -> FoundMembers:
        total, *found = self._run_query((b"find", len(entrants), *entrants), SEARCH_COST * len(entrants))
        pairs = zip(found[::2], found[1::2], strict=True)
        return FoundMembers(total, {self.order.decode_entrant(member)[0]: (rank, member) for rank, member in pairs})

    def read_members(self, entrants: Sequence[str]) -> list[bytes]:
        return self._run_query((b"members", len(entrants), *entrants), SEARCH_COST * len(entrants) // 2)

    def find_positions(self, keys: Sequence[bytes], at_least: int = 0) -> RankPositions:
        total, number, *positions = self._run_query((b"place", len(keys), *keys), SEARCH_COST * len(keys))
        if number < at_least:
            raise BoardUncheckedError
        return RankPositions(total, number, [RankPosition(*position) for position in positions])

    def find_cutoff(self, bound: int | bytes) -> Window | None:
        reply = self._run_query(
            (b"border", b"2", b"rank" if isinstance(bound, int) else b"key", bound), 3 * SEARCH_COST
        )
        return Window(*reply) if reply else None

    def _run_query(self, query: ReadQuery, cost: int) -> Any:
        if is_on_loop():
            results, index = self._run_batched_query(query, cost)
        else:
            results, index = _read_script(self.keys, *self.settings, *query), 0
        if results.__class__ is list:
            return results[index]
        raise BoardUncheckedError if results == b"unchecked" else RankingNotLoadedError

    def _run_batched_query(self, query: ReadQuery, cost: int) -> tuple[Any, int]:
        batch = self._batch
        if batch is None or batch.remaining_cost <= 0 or batch.reply.done():
            batch = _QueryBatch([b"EVALSHA", _read_script.sha, len(self.keys), *self.keys, *self.settings])
            batch.reply = get_batcher(batch.words).add_command(batch.close)
            self._batch = batch
        index = batch.add_query(query, cost)
        try:
            return wait_for_reply(batch.reply, batch.words), index
        except NoScriptError:
            return _read_script(self.keys, *self.settings, *query), 0
