"""A per-process cache of the players in the full cohorts of running periods. A new board revision invalidates it."""

from collections.abc import Sequence
from typing import NamedTuple

from rankings.engine.board_cache import BoardSnapshot
from rankings.rules.leagues import League
from rankings.rules.periods import Period

# The limit for all boards together. A seat takes about 10 bytes plus its player id. Exceeding it clears the cache.
MAX_BYTES = 64 * 2**20
COHORT_BYTES, SEAT_BYTES, BUCKET_BYTES = 250, 8, 120
BUCKET_COUNT = 2**16


class CachedCohort(NamedTuple):
    key: int
    division: int
    ids: str  # player ids, each between two NULs, which no id contains

    @property
    def players(self) -> list[str]:
        return self.ids[1:-1].split("\0")


class CohortCache:
    """One period's cohorts, indexed by the hash of a player id. A dict by player would use 5 times the memory."""

    def __init__(self, board: BoardSnapshot, period: Period, league: League) -> None:
        self.revision, self.period, self.league = board.revision, period, league
        self.keys: set[int] = set()
        self.bytes = 0
        self._buckets: dict[int, tuple[CachedCohort, ...]] = {}

    def find_cohort(self, player: str) -> CachedCohort | None:
        delimited_id = f"\0{player}\0"
        for cohort in self._buckets.get(hash(player) % BUCKET_COUNT, ()):
            if delimited_id in cohort.ids:
                return cohort
        return None

    def add_cohort(self, key: int, division: int, players: Sequence[str]) -> None:
        cohort, previous_bucket_count = CachedCohort(key, division, "\0".join(["", *players, ""])), len(self._buckets)
        for player in players:
            bucket = hash(player) % BUCKET_COUNT
            self._buckets[bucket] = (*self._buckets.get(bucket, ()), cohort)
        self.keys.add(key)
        self.bytes += COHORT_BYTES + len(cohort.ids.encode()) + SEAT_BYTES * len(players)
        self.bytes += BUCKET_BYTES * (len(self._buckets) - previous_bucket_count)


_caches_by_board_id: dict[int, CohortCache] = {}


def get_cohort_cache(board: BoardSnapshot) -> CohortCache | None:
    cache = _caches_by_board_id.get(board.id)
    return cache if cache and cache.revision == board.revision else None


def get_or_create_cache(board: BoardSnapshot, period: Period, league: League) -> CohortCache:
    """Returns the cache for the running `period` of `board`. Clears all caches first if they exceed MAX_BYTES."""
    if sum(cache.bytes for cache in list(_caches_by_board_id.values())) > MAX_BYTES:
        _caches_by_board_id.clear()
    cache = get_cohort_cache(board)
    if cache is None or cache.period != period:
        cache = _caches_by_board_id[board.id] = CohortCache(board, period, league)
    return cache
