"""Per-process performance settings: CPU scheduling, the open file limit and garbage collection."""

import fcntl
import gc
import os
import resource
import sys
import threading
import time
from contextlib import suppress

from django.conf import settings

# A web process is busy if it used more than this fraction of a core during the last sample interval.
BUSY_CPU_FRACTION, SAMPLE_INTERVAL_SECONDS = 0.22, 0.2


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def start_scheduling_thread() -> None:
    """Schedules a web process for throughput while it is busy, and for latency otherwise.

    While busy, its threads are pinned to one core, since passing the GIL between cores is slow. They also use
    SCHED_BATCH, so a waking thread preempts no other and replies are sent in batches. At low load, those settings
    would only delay a request behind a background job.
    """
    if sys.platform == "linux":
        threading.Thread(
            target=_run_scheduling_loop, args=(os.sched_getaffinity(0),), name="tuning", daemon=True
        ).start()


def _run_scheduling_loop(all_cores: set[int]) -> None:
    own_cores, was_busy = _reserve_core(all_cores), False
    while True:
        cpu_seconds_before = time.process_time()
        time.sleep(SAMPLE_INTERVAL_SECONDS)
        is_busy = time.process_time() - cpu_seconds_before > BUSY_CPU_FRACTION * SAMPLE_INTERVAL_SECONDS
        if sys.platform == "linux" and is_busy != was_busy:
            was_busy = is_busy
            for thread_id in map(int, os.listdir("/proc/self/task")):
                with suppress(OSError):  # The thread has exited, or a sandbox forbids the call.
                    os.sched_setaffinity(thread_id, own_cores if is_busy else all_cores)
                    os.sched_setscheduler(thread_id, os.SCHED_BATCH if is_busy else os.SCHED_OTHER, os.sched_param(0))


def _reserve_core(all_cores: set[int]) -> set[int]:
    """Reserves a core that no other web process has. Returns `all_cores` unless there is one process per core."""
    if os.environ.get("_BANZUKE_WEB_WORKERS") == str(len(all_cores)):
        # Never closed: the lock on a core's byte lasts until this process exits, and then its replacement can acquire
        # it.
        lock_descriptor = os.open(settings.HOME / "cores.lock", os.O_WRONLY | os.O_CREAT, 0o600)
        for core in sorted(all_cores):
            with suppress(OSError):
                fcntl.lockf(lock_descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, core)
                return {core}
    return all_cores


def raise_file_limit() -> None:
    """Raises RLIMIT_NOFILE to at most 65,536, since each stream uses a descriptor and the usual limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, hard if 0 < hard < 65_536 else 65_536), hard))


def configure_gc() -> None:
    """Excludes the objects loaded so far from garbage collections, which would each take tens of milliseconds."""
    gc.freeze()
    gc.set_threshold(20_000)
