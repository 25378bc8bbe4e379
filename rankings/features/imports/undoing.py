"""Undoing an import, or accepting an interrupted one."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial

from django.db import transaction
from django.utils import timezone

from rankings.audit import Moderator
from rankings.engine.sql import log
from rankings.engine.sync import job_queue
from rankings.features.imports.batching import read_play_id_batches, split_ids_into_batches
from rankings.features.imports.checking import Progress, ignore_progress
from rankings.features.imports.deferred_recomputation import recompute_dropped_matches, recompute_players
from rankings.features.imports.references import DROPPED, apply_assertions, find_imported
from rankings.features.imports.renames import undo_renames
from rankings.features.imports.scratch import DiskSorter
from rankings.features.imports.sql import open_index_snapshot
from rankings.features.matches.recomputation import finish_recomputations
from rankings.models import Import, ImportState
from rankings.rules.plays import ValidatedPlay
from rankings.rules.problems import Conflict, Invalid, NotFound


def find_import(import_id: int) -> Import:
    if record := Import.objects.filter(pk=import_id, board__slug__isnull=False).first():
        return record
    raise NotFound(f"There is no import {import_id}. `list_imports` shows them.", code="no_such_import")


def request_undo(record: Import, moderator: Moderator, *, by_worker: bool = True) -> None:
    """Starts an undo, which stops the import if it is running. Without `by_worker`, call `run_undo` next."""
    import_row = Import.objects.filter(pk=record.pk)
    with transaction.atomic():
        if import_row.active().update(
            state=ImportState.UNDOING, by_worker=by_worker, percent=0, updated_at=timezone.now()
        ):
            moderator.write_audit_record("undo import", board_id=record.board_id, before={"import": record.pk})
            record.chunks.all().delete()
        elif not import_row.filter(state=ImportState.UNDOING).exists():
            raise Conflict(f"Import {record.pk} has nothing to undo: it is {record.state}.", code="nothing_to_undo")
    if by_worker:
        job_queue.enqueue_on_commit("run_import", record.pk)


def run_undo(import_id: int, progress: Progress = ignore_progress) -> None:
    """Updates the plays that the import added, corrected or dropped, and restores names. It is safe to repeat."""
    undoing = Import.objects.filter(pk=import_id, state=ImportState.UNDOING)
    if not (record := undoing.select_related("board").first()):
        return
    defer_recompute = bool(record.board.rules.place_points)
    steps = ["undoing", "recounting"] if defer_recompute else ["reading", "undoing"]
    steps += ["restoring names"] if record.renames.exists() else []

    def report_progress(step: str, done: int, total: int) -> None:
        percent = int(100 * (steps.index(step) + done / max(done, total, 1)) / len(steps))
        undoing.update(percent=percent, updated_at=timezone.now())
        progress(step, done, total)

    try:
        still_counting = (_undo_then_recompute if defer_recompute else _undo_by_player)(record, report_progress)
    except Invalid:
        error = "The undo stopped, since it would take a total out of range."
        undoing.update(state=ImportState.INTERRUPTED, error=error)
        raise
    if "restoring names" in steps:
        undo_renames(record, partial(report_progress, "restoring names"))
    undoing.update(
        state=ImportState.UNDONE, percent=100, error="", still_held=still_counting, finished_at=timezone.now()
    )
    recompute_ratings(record.board_id, progress)


def recompute_ratings(board_id: int, progress: Progress) -> None:
    """Finishes the board's pending rating recomputations, and reports the matches rated so far, with no total."""
    rated_count = 0

    def report_batch(match_count: int) -> None:
        nonlocal rated_count
        rated_count += match_count
        progress("recomputing ratings", rated_count, 0)

    finish_recomputations(board_id, report_batch)


def _undo_by_player(record: Import, progress: Progress) -> int:
    """Undoes plays in player order, so that each player is recomputed in few batches. Returns how many still count."""
    done = still_counting = total = 0
    with closing(DiskSorter()) as sorter:
        for ids in read_play_id_batches(record):
            sorter.add_pairs((play.player, play.id) for play in _read_plays(record, ids))
            total += len(ids)
            progress("reading", total, record.rows)
        for ids in split_ids_into_batches(record.board_id, sorter.read_values()):
            still_counting += _undo_batch(record, ids, defer_recompute=False)
            done += len(ids)
            progress("undoing", done, total)
    return still_counting


def _undo_then_recompute(record: Import, progress: Progress) -> int:
    """Undoes all matches, and then recomputes each of their players once. Returns how many matches still count."""
    done = still_counting = total = 0
    with closing(DiskSorter()) as sorter:
        for ids in read_play_id_batches(record):
            still_counting += _undo_batch(record, ids, defer_recompute=True)
            players = [player for match in _read_plays(record, ids) for player in match.players]
            sorter.add_pairs(zip(players, players, strict=True))
            done, total = done + len(ids), total + len(players)
            progress("undoing", done, record.rows)
        recompute_players(record.board_id, sorter, lambda count: progress("recounting", count, total))
    return still_counting


def _read_plays(record: Import, ids: list[str]) -> Iterable[ValidatedPlay]:
    with open_index_snapshot(record.board_id) as database:
        return log.read_original_plays(database, record.board_id, record.board.rules, ids).values()


def _undo_batch(record: Import, ids: list[str], *, defer_recompute: bool) -> int:
    for successor in _find_successors(record):
        dropped = dict.fromkeys(_find_dropped_only_by(record, ids), DROPPED)
        apply_assertions(successor, dropped, defer_recompute=defer_recompute)
    return apply_assertions(record, dict.fromkeys(ids), defer_recompute=defer_recompute).still_counting


def _find_successors(record: Import) -> list[Import]:
    """Finds the active imports that replaced `record`, directly or through imports that are undone."""
    later = Import.objects.filter(board_id=record.board_id, turn__gt=record.turn)
    undone, successors = {record.pk}, []
    for each in later.order_by("turn"):
        if undone.intersection(each.replaced_numbers):
            if each.can_undo:
                successors.append(each)
            else:
                undone.add(each.pk)
    return successors


def _find_dropped_only_by(record: Import, ids: list[str]) -> list[str]:
    """Finds the plays that `record` dropped, and that an earlier version would restore once it is undone."""
    with open_index_snapshot(record.board_id) as database:
        plays = find_imported(database, record.board_id, ids).values()
    return [
        play.id
        for play in plays
        if play.assertions.get(record.pk) == DROPPED
        and any(each.turn < record.turn for name, each in play.latest_by_name.items() if name in record.name_digests)
    ]


def keep_import(record: Import, moderator: Moderator) -> None:
    """Accepts an interrupted import as it is, so that awards wait for it no longer."""
    if record.board.rules.place_points and Import.objects.filter(pk=record.pk).interrupted().exists():
        recompute_dropped_matches(record, lambda done, total: None)
    with transaction.atomic():
        if (
            not Import.objects.filter(pk=record.pk)
            .interrupted()
            .update(state=ImportState.DONE, finished_at=timezone.now())
        ):
            raise Conflict(f"Import {record.pk} is not interrupted: it is {record.state}.", code="not_interrupted")
        moderator.write_audit_record("keep import", board_id=record.board_id, before={"import": record.pk})
