import argparse
import csv
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from rankings.features.imports.importing import Outcome, import_file
from rankings.features.imports.options import ImportOptions, make_options
from rankings.features.imports.summary import format_counts, format_row_count, iter_notes
from rankings.management.terminal import get_command_moderator, show_progress
from rankings.models import Import

EARLIER = {
    "replace": "this corrects the last file of this name: void the plays that are gone, and correct changed ids",
    "replace_all": "the same, for every earlier file of this name",
    "add": "this is another day's file: keep the plays of earlier files of this name",
}
COLUMN_HELP = (
    "such as score=Points, or score=scores.0 in a JSON array; FIELD= reads no column, and =HEADER ignores one; "
    "repeat player1 or player2 for partners, and played_at for a date and a time"
)


class Command(BaseCommand):
    help = "Adds the plays or matches in a CSV, TSV, JSON, JSON Lines or xlsx file. One with a fault changes nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("board", help="its slug")
        add("file", help="its path, or - for standard input")
        add("--dry-run", action="store_true", help="check the file and say what would change")
        earlier = parser.add_mutually_exclusive_group().add_argument
        for choice, effect in EARLIER.items():
            earlier(f"--{choice.replace('_', '-')}", dest="earlier", action="store_const", const=choice, help=effect)
        add("--include-erased", action="store_true", help="import the rows of players who have been erased")
        add_repeated = partial(add, action="append", default=[])
        add_repeated("--column", metavar="FIELD=HEADER", help=COLUMN_HELP)
        add_repeated(
            "--where", metavar="CONDITION", help="COLUMN=VALUE or COLUMN!=VALUE: read only such rows; may repeat"
        )
        add(
            "--reverse",
            action=argparse.BooleanOptionalAction,
            help="the newest row is first; or confirm that it is last",
        )
        add("--points-order", choices=["high", "low"], help="whether high or low points win a match with no places")
        add("--no-totals", action="store_true", help="a row labelled Total, Average or Median is a player's")
        add_repeated("--rounds", metavar="HEADERS", help="such as R1,R2,R3: columns whose every cell is a play")
        add("--no-header", action="store_true", help="number the columns from 1, as in --column player=1")
        add_repeated("--no-result", metavar="WORDS", help="such as Engine,Crash: more words that mean no result")
        add("--played-at", metavar="TIME", help="of rows that have no time; the time of the import by default")
        add("--decimal", choices=["point", "comma"], help="the decimal mark, which settles 1,234")
        add("--date-order", choices=["dmy", "mdy", "ymd"], help="settles 03/04/2026")
        add("--timezone", help="of times with no offset; the board's by default")
        add("--repeated-time", choices=["first", "second"], help="settles a time that came twice as clocks went back")
        add("--encoding", help="such as cp1252, cp1250, cp1251, cp932 or utf-16; utf-8 by default")
        add("--delimiter", help="one character, or tab; detected by default")
        add("--sheet", help="a workbook's sheet, or a JSON document's key, where several hold plays")

    def handle(self, board: str, file: str, dry_run: bool, column: list[str], **arguments: Any) -> None:
        if not all("=" in pair for pair in column):
            raise CommandError("--column takes FIELD=HEADER, such as score=Points.")
        headers = defaultdict(list)
        for field, header in (pair.split("=", 1) for pair in column):
            headers[field].append(header)
        for name in ("rounds", "no_result"):
            arguments[name] = [
                item for row in csv.reader(arguments[name], skipinitialspace=True) for item in row if item
            ]
        arguments["ignored_columns"], arguments["columns"] = headers.pop("", []), dict(headers)
        options = make_options({name: arguments[name] for name in ImportOptions.__struct_fields__})
        with _open_seekable(file) as opened, show_progress() as progress:
            outcome = import_file(
                board, Path(file).name, opened, options, get_command_moderator(), dry_run=dry_run, progress=progress
            )
        self.stdout.write("\n".join(_format_report(outcome, dry_run)))
        for interrupted in Import.objects.filter(board__slug=board).interrupted():
            self.stderr.write(
                f"Import {interrupted.pk} ({interrupted}) is interrupted, and awards wait. See `list_imports`."
            )


@contextmanager
def _open_seekable(path: str) -> Iterator[IO[bytes]]:
    with sys.stdin.buffer if path == "-" else open(path, "rb") as file:
        if file.seekable():
            yield file
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            yield copy


def _format_report(outcome: Outcome, dry_run: bool) -> Iterator[str]:
    checked = outcome.checked
    yield f"Read {format_row_count(checked)} as {checked.reader.table.read_as}."
    if ignored := checked.reader.columns.ignored:
        yield f"Ignored columns: {', '.join(ignored)}."
    yield from iter_notes(checked)
    counts = format_counts(checked)
    if dry_run:
        yield f"Dry run, so nothing changed. It would be: {counts}."
    elif outcome.record:
        yield f"Import {outcome.record.pk}: {counts}. `undo_import {outcome.record.pk}` takes it back."
    else:
        yield f"Nothing changed: {counts}."
