"""Rate limits and counts of open streams, across processes."""

from rankings.engine.redis.connection import Script
from rankings.engine.redis.keys import build_install_key

_rate_script, _refund_script = Script("rate"), Script("refund")


def consume_quota(caller: str, per_minute: int, requests: int = 1) -> int:
    """Counts `requests` against `per_minute`. Returns 0 within the limit, or else the seconds to wait."""
    return _rate_script([build_install_key(f"rate:{caller}")], per_minute, requests)


def refund_quota(caller: str) -> None:
    """Subtracts one request from the count of `caller`."""
    _refund_script([build_install_key(f"rate:{caller}")])


# A dead process's count expires after this long.
EXPIRY_SECONDS = 40

_streams_script = Script("streams", flags="allow-oom")


def publish_stream_count(address: str, process: str, count: int) -> int:
    """Stores the `count` of `process` for `address`, and returns the sum over all processes."""
    return _streams_script([build_install_key(f"streams:{address}")], process, count, EXPIRY_SECONDS)
