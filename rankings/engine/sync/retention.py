"""Which rankings stay in Redis, for how long, and with how many entries."""

from rankings.engine.redis.journal import IMMEDIATELY, NEVER
from rankings.rules.periods import DAY, HOUR, SECOND, Period

# How long a ranking stays in Redis after its period ends, or after a read reloads it.
RETENTION_PERIOD = HOUR
# Keys expire this long after their eviction time, in case no job evicts them.
EXPIRY_MARGIN = DAY


def get_eviction_time(period: Period, now: int) -> int | None:
    """Returns when to evict a ranking that is loaded at `now`. None for all-time and for merges, which stay."""
    if period.ends_at is None or period.kind == "merge":
        return None
    return max(period.ends_at, now) + RETENTION_PERIOD


def is_archive(period: Period, now: int) -> bool:
    """Returns whether `period` ended at least RESIDENCY ago, so that it is loaded only on demand."""
    return period.has_ended(now - RETENTION_PERIOD) and period.kind != "merge"


def get_key_expiry(period: Period, now: int) -> int:
    """Returns the expiry of a loaded ranking's keys, in Unix seconds, or NEVER."""
    eviction_time = get_eviction_time(period, now)
    return NEVER if eviction_time is None else (eviction_time + EXPIRY_MARGIN) // SECOND


def get_write_expiry(period: Period, now: int) -> int:
    """Returns the expiry for a journal entry. For an archive it is IMMEDIATELY, so that a write does not load it."""
    return IMMEDIATELY if is_archive(period, now) else get_key_expiry(period, now)


def get_trim_margin(keep_top: int) -> int:
    """Returns how many entries Redis retains beyond `keep_top`, to replace those that drop out of the top."""
    return max(100, keep_top // 4)


def get_max_entry_count(keep_top: int) -> int:
    """Returns how many entries a trimmed ranking retains in Redis."""
    return keep_top + get_trim_margin(keep_top)


def get_min_entry_count(keep_top: int) -> int:
    """Returns the size below which a trimmed ranking is reloaded: when half of its margin is used."""
    return keep_top + get_trim_margin(keep_top) // 2
