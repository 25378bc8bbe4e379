"""Job leases, load requests and the last tick. A lease only avoids duplicate work: every job is safe to run twice."""

from rankings.engine.redis.connection import Script, execute_command
from rankings.engine.redis.keys import build_board_key, build_install_key

# A killed worker's jobs can be queued again after this long.
LEASE_SECONDS = 10

_lease_script = Script("lease", flags="allow-oom")
_set_script = Script("set", flags="allow-oom")


def _build_lease_key(job: str, subject: int) -> str:
    return build_install_key(f"job:{job}:{subject}")


def acquire_lease(job: str, subject: int, token: str, seconds: int = LEASE_SECONDS) -> bool:
    """Acquires or renews the lease for `seconds`. Returns False if it belongs to another `token`."""
    return bool(_lease_script([_build_lease_key(job, subject)], token, seconds))


def release_lease(job: str, subject: int, token: str) -> None:
    _lease_script([_build_lease_key(job, subject)], token, 0)


def is_leased(job: str, subject: int) -> bool:
    return bool(execute_command("EXISTS", _build_lease_key(job, subject)))


def enqueue_load(board_uid: str, ranking_id: int) -> None:
    key = build_board_key(board_uid, "wanted")
    execute_command("SADD", key, ranking_id)
    execute_command("EXPIRE", key, 3600)


def pop_load_request(board_uid: str) -> int | None:
    ranking_id = execute_command("SPOP", build_board_key(board_uid, "wanted"))
    return ranking_id and int(ranking_id)


def record_tick(now: int) -> None:
    _set_script([build_install_key("tick")], now, 7 * 86_400)


def get_last_tick() -> int | None:
    """Returns when a worker last ran beat's tick."""
    timestamp = execute_command("GET", build_install_key("tick"))
    return timestamp and int(timestamp)
