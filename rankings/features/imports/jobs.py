"""The job that imports uploads, undoes imports, and deletes expired uploads."""

import logging
from contextlib import suppress
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from rankings.engine.jobs import Job, list_subjects
from rankings.features.imports.importing import import_file, mark_interrupted
from rankings.features.imports.options import make_options
from rankings.features.imports.undoing import run_undo
from rankings.features.imports.uploads import open_stored_file
from rankings.models import Import, ImportState
from rankings.models.imports import RUNNING_STATES
from rankings.rules.periods import to_datetime
from rankings.rules.problems import Conflict, Invalid, Problem, Unavailable

# A command that has not updated `updated_at` for this long is assumed to have been killed.
HEARTBEAT_TIMEOUT = timedelta(minutes=1)
UPLOAD_RETENTION = timedelta(hours=1)

logger = logging.getLogger(__name__)


def find_due_imports(now: int) -> QuerySet[Import]:
    current_time = to_datetime(now)
    running = Q(state__in=RUNNING_STATES) & (Q(by_worker=True) | Q(updated_at__lt=current_time - HEARTBEAT_TIMEOUT))
    abandoned = Q(state=ImportState.UPLOADED, updated_at__lt=current_time - UPLOAD_RETENTION)
    return Import.objects.filter(running | abandoned, board__slug__isnull=False)


def run_import(import_id: int) -> None:
    record = Import.objects.filter(pk=import_id).select_related("board").first()
    if record is None:
        return
    if record.state == ImportState.UNDOING:
        with suppress(Invalid):  # the error is stored in `Import.error`
            run_undo(import_id)
    elif record.state == ImportState.UPLOADED:
        Import.objects.filter(
            pk=import_id, state=record.state, updated_at__lt=timezone.now() - UPLOAD_RETENTION
        ).delete()
    elif record.is_running and record.by_worker:
        _import_upload(record)
    else:
        mark_stalled_imports()


def mark_stalled_imports() -> None:
    """Marks the imports whose command has died. Only that command had the file, so no worker can finish them."""
    stalled = Import.objects.filter(
        state=ImportState.ADDING, by_worker=False, updated_at__lt=timezone.now() - HEARTBEAT_TIMEOUT
    )
    for import_id in stalled.values_list("pk", flat=True):
        if stalled.filter(pk=import_id).update(state=ImportState.INTERRUPTED):
            logger.warning("Import %s was interrupted. Awards wait until it is run again, undone or kept.", import_id)


def _import_upload(upload: Import) -> None:
    import_row = Import.objects.filter(pk=upload.pk)

    def report_progress(step: str, done: int, total: int) -> None:
        is_checking = step in ("checking", "comparing")
        if is_checking and not import_row.filter(state__in=RUNNING_STATES).update(percent=100 * done // total):
            raise Conflict("The upload was discarded.", code="import_stopped")

    try:
        with open_stored_file(upload) as file:
            slug, options = upload.board.slug or "", make_options(upload.option_fields)
            import_file(slug, upload.file_name, file, options, upload.actor, progress=report_progress, upload=upload)
    except Unavailable:
        return  # the job is still due, so the next tick retries it
    except Problem as problem:
        # If no play was added, the upload can be retried with other options. The error is deleted with the file.
        rejected_fields = {"state": ImportState.UPLOADED, "error": str(problem), "updated_at": timezone.now()}
        if not import_row.filter(state=ImportState.CHECKING).update(**rejected_fields):
            mark_interrupted(upload, problem)


JOBS = [Job("run_import", run_import, lambda now: list_subjects(find_due_imports(now)))]
