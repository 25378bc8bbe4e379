from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from rankings.engine import board_cache
from rankings.engine.read.selection import select_ranking
from rankings.features.exports.service import export_ranking
from rankings.management.terminal import write_bytes


class Command(BaseCommand):
    help = "Writes a whole ranking to stdout as CSV."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("board", help="its slug")
        parser.add_argument("--period", help="such as all, week, 2026-W34 or season:SLUG; the board's first by default")
        parser.add_argument("--segment", metavar="NAME:VALUE", help="such as country:JP")
        parser.add_argument("--of", choices=["players", "teams"])

    def handle(self, board: str, period: str | None, segment: str | None, of: str | None, **_: Any) -> None:
        write_bytes(
            self.stdout,
            board_cache.run_with_board(
                board, lambda snapshot: export_ranking(select_ranking(snapshot, period, segment, of))
            ),
        )
