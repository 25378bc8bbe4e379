from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from leaderboard_site.copying import copy_install
from rankings.models import Play

# Progress is printed as separate lines, which suit a log file as well as a terminal.
PROGRESS_LINES_PER_STEP = 5


class Command(BaseCommand):
    help = "Copies this install into an empty PostgreSQL database, and verifies the copy. Stop `serve` first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("url", metavar="DATABASE_URL", help="postgresql://USER:PASSWORD@HOST:5432/NAME")

    def handle(self, *, url: str, **_: Any) -> None:
        reported_parts = set()

        def report_progress(step: str, done_count: int, total_count: int) -> None:
            part = PROGRESS_LINES_PER_STEP * done_count // total_count
            if part and (step, part) not in reported_parts:
                reported_parts.add((step, part))
                self.stderr.write(f"{step.capitalize()}: {done_count:,} of {total_count:,} rows", style_func=str)

        row_counts = {table.model: size.rows for table, size in copy_install(url, report_progress).items()}
        self.stdout.write(
            f"Copied and verified {sum(row_counts.values()):,} rows, of which {row_counts[Play]:,} are plays."
        )
        self.stdout.write("Now set DATABASE_URL to the target, and start `serve`. Later writes here are not copied.")
