"""Writing a validated file's plays in batches, concurrently with live writes.

No offset is stored: after an interruption, the file is validated again and only the missing plays are added.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

from django.db import Error, transaction
from django.db.models import F, Max
from django.db.models.functions import Greatest
from django.utils import timezone

from rankings.audit import Moderator
from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.write.batch_sizing import BatchSizer
from rankings.features.imports.batching import (
    count_plays,
    get_batch_size,
    read_in_batches,
    split_batch,
    split_ids_into_batches,
)
from rankings.features.imports.checking import CheckedFile, Progress, check_file, ignore_progress
from rankings.features.imports.deferred_recomputation import recompute_dropped_matches
from rankings.features.imports.earlier_imports import build_import
from rankings.features.imports.erased_ids import clear_erased_ids
from rankings.features.imports.erased_rows import exclude_erased_players, release_erased_play_ids
from rankings.features.imports.file_plays import COUNTING_ACTIONS, FilePlay, RowAction
from rankings.features.imports.options import ImportOptions
from rankings.features.imports.play_state import hide_marked_players, record_rows
from rankings.features.imports.reading.cells import NAME_FIELDS
from rankings.features.imports.references import DROPPED, REFERENCED, ImportAssertion, apply_assertions, build_content
from rankings.features.imports.renames import correct_names, record_renames
from rankings.features.imports.summary import get_counts
from rankings.features.imports.undoing import recompute_ratings, run_undo
from rankings.features.moderation.service import update_voided_batch
from rankings.models import Import, ImportState, Play
from rankings.models.imports import PARTLY_ADDED_STATES
from rankings.rules.problems import Conflict, Problem


class Outcome(NamedTuple):
    checked: CheckedFile
    record: Import | None  # None where nothing changed


def import_file(
    slug: str,
    file_name: str,
    file: IO[bytes],
    options: ImportOptions,
    actor: str,
    *,
    dry_run: bool = False,
    progress: Progress = ignore_progress,
    upload: Import | None = None,
) -> Outcome:
    """Checks a file and imports it. `upload` is the record of a stored file; otherwise one is made if needed."""

    def run_attempt(board: BoardSnapshot) -> Outcome:
        new_record = upload or build_import(board.id, file_name, actor)
        with check_file(board.latest, new_record, file, options, progress) as checked:
            resumed = checked.earlier.resumed
            if dry_run or not (upload or resumed or _has_changes(checked)):
                return Outcome(checked, None)
            if resumed and resumed != upload and resumed.by_worker and resumed.is_running:
                raise Conflict(f"A worker is adding this file already, as import {resumed.pk}.", code="import_running")
            record = upload or resumed or new_record
            _start_import(record, checked, by_worker=bool(upload))
            with _record_interruption(record):
                if resumed and resumed != record:
                    _merge_interrupted_import(record, resumed)
                _add_plays(record, checked, progress)
                _drop_missing_plays(record, checked, progress)
                _finish_import(record, checked)
            recompute_ratings(board.id, progress)
            return Outcome(checked, record)

    return board_cache.run_with_board(slug, run_attempt, max_age=0)


def _has_changes(checked: CheckedFile) -> bool:
    """Returns whether the file changes a play, or which imports reference one."""
    if checked.dropped_count or any(
        checked.action_counts[action] for action in (*COUNTING_ACTIONS, RowAction.VOIDED, RowAction.SHARED)
    ):
        return True
    # Only its names may be new, and those are no part of a fingerprint.
    may_rename = checked.earlier.is_replacing and not NAME_FIELDS.isdisjoint(checked.reader.columns.headers)
    return bool(checked.spooled_count) and (may_rename or not checked.earlier.is_repeat)


def _start_import(record: Import, checked: CheckedFile, *, by_worker: bool) -> None:
    last_turn = Import.objects.filter(board_id=record.board_id).aggregate(last=Max("turn", default=0))["last"]
    fields = {
        "state": ImportState.ADDING,
        "turn": last_turn + 1,
        "fingerprint": checked.fingerprint,
        "derives_ids": checked.derives_ids,
        "borrows_ids": checked.borrows_ids,
        "replaces": next(iter(checked.earlier.replaced), None),
        "replaced_numbers": [each.pk for each in checked.earlier.replaced],
        "replaced_name_digests": sorted(checked.earlier.name_digests - {record.name_digest}),
        "rows": checked.row_count,
        "kept_out": get_counts(checked)["kept out"],
        "error": "",
        "by_worker": by_worker,
    }
    if record.pk is None:
        for name, value in fields.items():
            setattr(record, name, value)
        record.save()
    elif not Import.objects.filter(pk=record.pk, state__in=(ImportState.CHECKING, *PARTLY_ADDED_STATES)).update(
        **fields
    ):
        raise Conflict("The import was stopped before it began.", code="import_stopped")
    clear_erased_ids(checked.board, checked.readmitted_players)
    # A crash after a batch's commit leaves `added` too low.
    _update_progress(record, percent=0, added=Greatest("added", Play.objects.filter(source=record.pk).count()))
    record.refresh_from_db()


def _update_progress(record: Import, **fields: Any) -> None:
    """Updates `fields` on `record`. Raises Conflict if another process has undone or finished the import."""
    import_row = Import.objects.filter(pk=record.pk)
    if import_row.filter(state__in=PARTLY_ADDED_STATES).update(
        **{"state": ImportState.ADDING, "updated_at": timezone.now()} | fields
    ):
        return
    # The last batch may have committed after the undo read the import's plays.
    if import_row.filter(state__in=(ImportState.UNDOING, ImportState.UNDONE)).update(state=ImportState.UNDOING):
        run_undo(record.pk)
        raise Conflict(f"Import {record.pk} was undone while it ran.", code="import_stopped")
    raise Conflict(f"Import {record.pk} was ended from elsewhere while it ran.", code="import_stopped")


@contextmanager
def _record_interruption(record: Import) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A worker resumes its own import.
        if not record.by_worker:
            with suppress(Error):
                mark_interrupted(record, error)
        raise


def mark_interrupted(record: Import, cause: BaseException) -> None:
    """Marks an import as interrupted, and deletes its file."""
    # The error is kept after the file is deleted, so remove quoted cells, which may name a player.
    error = re.sub(r"(?<!\w)'.*'(?!\w)", "…", str(cause)) if isinstance(cause, Problem) else ""
    with transaction.atomic():
        if Import.objects.filter(pk=record.pk, state=ImportState.ADDING).update(
            state=ImportState.INTERRUPTED, error=error
        ):
            record.chunks.all().delete()


def _merge_interrupted_import(record: Import, interrupted: Import) -> None:
    """Merges `interrupted`, a run of the same file, into the upload `record`, so that one undo covers both."""
    for keys in read_in_batches(record.board_id, Play.objects.filter(source=interrupted.pk), "pk", "pk"):
        _update_progress(record, added=F("added") + Play.objects.filter(pk__in=keys).update(source=record.pk))
    references = interrupted.holds.exclude(play_key__in=record.holds.values("play_key"))
    for keys in read_in_batches(record.board_id, references, "play_key", "play_key"):
        interrupted.holds.filter(play_key__in=keys).update(holder=record)
    with transaction.atomic():
        interrupted.withdrawals.update(cause=record)
        interrupted.renames.update(source=record)
        interrupted.delete()


def _add_plays(record: Import, checked: CheckedFile, progress: Progress) -> None:
    batch_sizer, done, recorded = BatchSizer(), 0, 0
    for batch in checked.spool.iter_batches():
        while batch:
            items, batch = split_batch(checked.board, batch, get_batch_size(record.board_id, batch_sizer, recorded))
            done += len(items)
            # A player may have been erased since the check.
            if exclude_erased_players(checked.board, items):
                items = [item for item in items if item.action is not RowAction.ERASED]
            with record_renames(record, checked.filter_named(items)):
                new = _record_new(record, checked, [item for item in items if item.action is RowAction.NEW])
                voided_ids = [item.play.id for item in items if item.voided and item.action is not RowAction.VOIDED]
                _void_marked_rows(record, voided_ids)
                _reference_logged_plays(record, checked, [item for item in items if item.play.id not in new])
            recorded += count_plays(checked.board, [item for item in items if item.play.id in new])
            _update_progress(record, added=F("added") + len(new), percent=100 * done // checked.spooled_count)
            progress("adding", done, checked.spooled_count)


def _record_new(record: Import, checked: CheckedFile, items: list[FilePlay]) -> set[str]:
    """Records `items`, and returns the ids of those that were not logged since validation."""
    if not items:
        return set()
    if checked.options.include_erased:
        release_erased_play_ids(checked.board, items)
    hide_marked_players(record, items)
    try:
        return record_rows(checked.board, record, items)
    except Problem as problem:
        # Only a change to the board since the check leads here.
        problem.detail += f" Import {record.pk} stopped part-way: correct the file and use --replace, or undo it."
        raise checked.reader.locate_error(problem, items[problem.index or 0].row) from None


def _void_marked_rows(record: Import, ids: list[str]) -> None:
    """Voids the plays with `ids` that `record` added. They get no `Withdrawal`, so no file restores them."""
    if ids:
        logged = Play.objects.filter(board_id=record.board_id, play_id__in=ids).values_list("pk", "source")
        own_keys = [key for key, source in logged if source == record.pk]
        update_voided_batch(record.board_id, Play.objects.filter(pk__in=own_keys), voided=True)


def _reference_logged_plays(record: Import, checked: CheckedFile, items: list[FilePlay]) -> None:
    """Makes the import reference, or correct, plays that are in the log already."""
    _apply_and_count(record, {item.play.id: _build_assertion(item, checked.board.rules.decimals) for item in items})
    correct_names(record.board_id, [item.play for item in checked.filter_named(items)])


def _build_assertion(item: FilePlay, decimals: int) -> ImportAssertion:
    if item.action is RowAction.CORRECTED:
        return ImportAssertion(content=build_content(item.play, decimals))
    return DROPPED if item.action is RowAction.VOIDED else REFERENCED


def _apply_and_count(record: Import, assertions: dict[str, ImportAssertion], *, defer_recompute: bool = False) -> None:
    if assertions:
        changes = apply_assertions(record, assertions, defer_recompute=defer_recompute)
        counts = {"added": changes.restored, "corrected": changes.corrected, "voided": changes.voided}
        _update_progress(record, **{name: F(name) + count for name, count in counts.items()})


def _drop_missing_plays(record: Import, checked: CheckedFile, progress: Progress) -> None:
    done, defer_recompute = 0, bool(checked.board.rules.place_points)
    for ids in split_ids_into_batches(record.board_id, checked.spool.scratch.iter_missing_ids()):
        _apply_and_count(record, dict.fromkeys(ids, DROPPED), defer_recompute=defer_recompute)
        done += len(ids)
        progress("voiding", done, 0)
    if defer_recompute:
        _recompute_deferred(record, checked, progress)


def _recompute_deferred(record: Import, checked: CheckedFile, progress: Progress) -> None:
    """Runs the second pass for `record`, and for the interrupted imports that `_finish_import` closes with it."""

    def report_progress(done: int, total: int) -> None:
        _update_progress(record)
        progress("recounting", done, total)

    for unfinished in (record, *(each for each in checked.earlier.replaced if each.state in PARTLY_ADDED_STATES)):
        recompute_dropped_matches(unfinished, report_progress)


def _finish_import(record: Import, checked: CheckedFile) -> None:
    _update_progress(record)
    record.refresh_from_db()
    done_fields, replaced = {"state": ImportState.DONE, "finished_at": timezone.now()}, checked.earlier.replaced
    with transaction.atomic():
        unfinished = Import.objects.filter(state__in=PARTLY_ADDED_STATES)
        if unfinished.filter(pk=record.pk).update(percent=100, **done_fields) and replaced:
            unfinished.filter(pk__in=[each.pk for each in replaced]).update(**done_fields)
            counts = {"added": record.added, "corrected": record.corrected, "voided": record.voided}
            Moderator(record.actor).write_audit_record(
                "replace import",
                board_id=record.board_id,
                before={"import": record.replaces_id},
                after={"import": record.pk, **counts},
            )
        record.chunks.all().delete()
    record.refresh_from_db()
