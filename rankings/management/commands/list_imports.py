from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from rankings.engine import board_cache
from rankings.features.imports.jobs import mark_stalled_imports
from rankings.models import Import, ImportState

LINE = "{:>6}  {:16}  {:11}  {:>10}  {:>10}  {:20}  {}"


class Command(BaseCommand):
    help = "Lists imports, oldest first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("board", nargs="?", help="its slug; all boards without it")

    def handle(self, board: str | None, **_: Any) -> None:
        mark_stalled_imports()
        records = Import.objects.filter(board__slug__isnull=False).select_related("board").order_by("pk")
        self.stdout.write(LINE.format("import", "started (UTC)", "state", "rows", "added", "board", "file"))
        for record in records.filter(board_id=board_cache.get_by_slug(board).id) if board else records:
            counts = f"{record.rows:,}", f"{record.added:,}"
            started = f"{record.created_at:%Y-%m-%d %H:%M}"
            self.stdout.write(LINE.format(record.pk, started, record.state, *counts, record.board.slug, record))
            if record.error:
                self.stdout.write(f"        {record.error}")
            if record.state == ImportState.INTERRUPTED:
                self.stdout.write(
                    "        Awards wait for it. Import the file again, or use undo_import or keep_import."
                )
