"""Uploads stored in SQL until a worker imports them. They contain personal data, so they are deleted early."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

import msgspec
from django.db import transaction
from django.utils import timezone

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.sync import job_queue
from rankings.features.imports.checking import check_file
from rankings.features.imports.earlier_imports import build_import
from rankings.features.imports.file_plays import FilePlay
from rankings.features.imports.options import ImportOptions
from rankings.features.imports.reading.columns import MAX_COLUMNS
from rankings.features.imports.reading.formats import open_table
from rankings.features.imports.reading.match_columns import build_columns
from rankings.features.imports.reading.tables import MAX_FILE_BYTES
from rankings.features.imports.summary import format_counts, format_row_count, iter_notes
from rankings.models import Import, ImportState, UploadChunk
from rankings.rules.problems import Conflict, TooLarge

CHUNK_BYTES = 2**20
PREVIEW_ROWS = 20_000


class Preview(NamedTuple):
    """What an upload will do. The counts are of the rows that were checked, which are all of them if `is_complete`."""

    plays: list[FilePlay]
    row_count_text: str
    counts: str
    is_complete: bool
    read_as: str
    columns: dict[str, str]
    ignored: list[str]
    notes: list[str]


def store_upload(board: BoardSnapshot, file_name: str, file: IO[bytes], actor: str) -> Import:
    upload = build_import(board.id, file_name, actor)
    upload.by_worker = True
    upload.save()
    size = 0
    try:
        # One transaction for each chunk, since SQLite has one writer at a time.
        while content := file.read(CHUNK_BYTES):
            if (size := size + len(content)) > MAX_FILE_BYTES:
                raise TooLarge(f"The file is larger than the limit of {MAX_FILE_BYTES:,} bytes. Split it.")
            UploadChunk.objects.create(upload=upload, content=content)
    except BaseException:
        upload.delete()
        raise
    return upload


@contextmanager
def open_stored_file(upload: Import) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        for key in upload.chunks.order_by("pk").values_list("pk", flat=True):
            if not (chunk := upload.chunks.filter(pk=key).first()):
                raise Conflict("The file is no longer stored. Upload it again.", code="upload_gone")
            file.write(chunk.content)
        yield file


def list_headers(upload: Import, options: ImportOptions) -> list[str]:
    """Lists the headers of the likeliest header row, for someone to choose columns from."""
    with open_stored_file(upload) as file:
        table = open_table(file, build_columns(upload.board.rules, options), options)
    return list(dict.fromkeys(filter(None, table.heading.headers[:MAX_COLUMNS])))


def preview_upload(upload: Import, options: ImportOptions) -> Preview:
    _update_pending_upload(upload)
    board = board_cache.get_by_slug(upload.board.slug or "").latest
    with open_stored_file(upload) as file, check_file(board, upload, file, options, limit=PREVIEW_ROWS) as checked:
        return Preview(
            plays=checked.sample,
            row_count_text=format_row_count(checked),
            counts=format_counts(checked),
            is_complete=checked.is_complete,
            read_as=checked.reader.table.read_as,
            columns=checked.reader.columns.headers,
            ignored=list(checked.reader.columns.ignored),
            notes=list(iter_notes(checked)),
        )


def start_upload(upload: Import, options: ImportOptions) -> None:
    _update_pending_upload(
        upload, state=ImportState.CHECKING, option_fields=msgspec.to_builtins(options), percent=0, error=""
    )
    job_queue.enqueue_on_commit("run_import", upload.pk)


def discard_upload(upload: Import) -> None:
    """Deletes an upload that has added nothing yet."""
    with transaction.atomic():
        unstarted = Import.objects.filter(pk=upload.pk, state__in=(ImportState.UPLOADED, ImportState.CHECKING))
        if not unstarted.update(state=ImportState.UPLOADED):
            raise Conflict("This import has begun to add plays. Undo it instead.", code="import_begun")
        unstarted.delete()


def _update_pending_upload(upload: Import, **fields: object) -> None:
    if not Import.objects.filter(pk=upload.pk, state=ImportState.UPLOADED).update(updated_at=timezone.now(), **fields):
        raise Conflict("This file has been started or discarded already.", code="not_waiting")
