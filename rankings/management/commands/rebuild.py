from typing import Any

from django.core.management.base import BaseCommand, CommandParser
from tqdm import tqdm

from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.write.rebuild import rebuild_board, reload_rankings
from rankings.features.merges.service import request_merges
from rankings.management.terminal import select_boards
from rankings.models import BoardState, Merge, SearchProgress


class Command(BaseCommand):
    help = "Rebuilds standings from the log and reloads Redis, while serving."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("board", nargs="?", help="its slug; all boards without it")

    def handle(self, board: str | None, **_: Any) -> None:
        for snapshot in select_boards(board):
            play_count = BoardState.objects.get(pk=snapshot.id).arrivals
            with tqdm(desc=snapshot.slug, total=play_count, unit=" plays", disable=None, leave=False) as bar:
                rebuild_board(snapshot.id, bar.update)
            request_merges(Merge.objects.filter(board_id=snapshot.id))
            SearchProgress.objects.filter(board_id=snapshot.id).delete()
            try:
                reload_rankings(snapshot.id)
            except RedisUnavailableError:
                self.stdout.write(f"{snapshot.slug}: rebuilt. Redis is unavailable, and will be reloaded later.")
            else:
                self.stdout.write(f"{snapshot.slug}: rebuilt and reloaded.")
