from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.verify import find_differences
from rankings.management.terminal import select_boards


class Command(BaseCommand):
    help = "Compares the log, the standings and Redis. Exits 1 and names each difference."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("board", nargs="?", help="its slug; all boards without it")

    def handle(self, board: str | None, **_: Any) -> None:
        difference_count = 0
        boards = select_boards(board)
        if not boards:
            self.stdout.write("There are no boards to verify.")
        for snapshot in boards:
            previous_count, summary = difference_count, "the log, the standings and Redis agree"
            try:
                for difference in find_differences(snapshot):
                    difference_count += 1
                    self.stdout.write(f"{snapshot.slug}: {difference}.")
            except RedisUnavailableError as error:
                # The private Redis has no persistence, so while it is stopped it has no data to compare.
                if not settings.PRIVATE_REDIS_SOCKET:
                    raise CommandError(f"{snapshot.slug}: Redis could not be compared. {error}") from None
                summary = "the log and the standings agree, and Redis is not running"
            if difference_count == previous_count:
                self.stdout.write(f"{snapshot.slug}: {summary}.")
        if difference_count:
            remedy = "`banzuke rebuild` repairs standings, ratings and Redis from the log. The rest needs a backup."
            raise CommandError(f"Differences found: {difference_count}. {remedy}")
