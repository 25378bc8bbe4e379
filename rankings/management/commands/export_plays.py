from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from rankings.engine import board_cache
from rankings.features.exports.service import export_plays
from rankings.management.terminal import write_bytes


class Command(BaseCommand):
    help = "Writes a board's log to stdout as CSV, which import_plays reads back."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("board", help="its slug")

    def handle(self, board: str, **_: Any) -> None:
        write_bytes(self.stdout, board_cache.run_with_board(board, export_plays))
