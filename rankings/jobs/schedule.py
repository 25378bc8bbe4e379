"""The jobs, and the tick that enqueues those that are due according to SQL."""

from players.models import PendingName
from rankings.engine.jobs import MAX_TICK_GAP, Job, list_global_subject, list_subjects
from rankings.engine.purge import purge_board
from rankings.engine.redis import job_leases
from rankings.engine.sync import job_queue, loading
from rankings.engine.write.names import apply_queued_names
from rankings.engine.write.rebuild import run_rebuild
from rankings.engine.write.rebuild_status import find_due_rebuilds
from rankings.jobs import maintenance
from rankings.models import Board, Ranking
from rankings.registry import collect_items
from rankings.rules import clock

CLEANUP_INTERVAL_SECONDS = 30


def _find_boards_to_purge(now: int) -> set[int]:
    return {
        *list_subjects(Ranking.objects.filter(retired=True), "board_id"),
        *list_subjects(Board.with_deleted.filter(slug=None)),
    }


def _find_boards_to_sync(now: int) -> list[int]:
    if now - (job_leases.get_last_tick() or 0) >= MAX_TICK_GAP:
        return [maintenance.ALL_BOARDS]
    return [maintenance.CHANGED_BOARDS] if maintenance.find_unsynced_boards().exists() else []


def _find_due_cleanup(now: int) -> list[int]:
    # This lease is never released, so one tick per CLEANUP_INTERVAL_SECONDS acquires it.
    return [0] if job_leases.acquire_lease("swept", 0, str(now), CLEANUP_INTERVAL_SECONDS) else []


_ENGINE_JOBS = [
    Job("sync_boards", maintenance.sync_boards, _find_boards_to_sync),
    Job("load_rankings", loading.load_missing_rankings),
    Job("trim_board", maintenance.trim_board, lambda now: list_subjects(maintenance.find_boards_to_trim())),
    Job("refold_board", run_rebuild, find_due_rebuilds),
    Job("apply_names", lambda _: apply_queued_names(), lambda now: list_global_subject(PendingName.objects.all())),
    Job(
        "evict_rankings",
        lambda _: maintenance.evict_rankings(),
        lambda now: list_global_subject(maintenance.find_evictable_rankings(now)),
    ),
    Job("purge_board", purge_board, _find_boards_to_purge),
    Job("sweep_old_rows", lambda _: maintenance.delete_expired_rows(), _find_due_cleanup),
]
JOBS: dict[str, Job] = {job.name: job for job in (*_ENGINE_JOBS, *collect_items("jobs", "JOBS"))}


def enqueue_due_jobs() -> None:

    now = clock.get_time()
    for name, job in JOBS.items():
        for subject in job.find_due(now):
            job_queue.enqueue_job(name, subject)
    job_leases.record_tick(now)
