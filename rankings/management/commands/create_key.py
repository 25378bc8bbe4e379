from datetime import timedelta
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.utils import timezone

from players.models import KeyScope
from rankings.auth import keys
from rankings.engine import board_cache
from rankings.models import Board


class Command(BaseCommand):
    help = "Creates an API key and prints it. It cannot be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="who or what it is for")
        parser.add_argument("--scope", required=True, choices=KeyScope.values)
        parser.add_argument(
            "--board", action="append", default=[], metavar="SLUG", help="restrict it to this board; repeatable"
        )
        parser.add_argument("--days", type=int, help="have it expire after this many days")
        parser.add_argument("--rate-limit", type=int, metavar="N", help="allow it this many requests a minute")

    def handle(
        self, name: str, scope: str, board: list[str], days: int | None, rate_limit: int | None, **_: Any
    ) -> None:
        for option, value, maximum in (("--days", days, 36_500), ("--rate-limit", rate_limit, 10**9)):
            if value is not None and not 0 < value <= maximum:
                raise CommandError(f"{option} must be from 1 to {maximum:,}.")
        boards = Board.objects.filter(pk__in=[board_cache.get_by_slug(slug).id for slug in board])
        expires_at = timezone.now() + timedelta(days) if days else None
        self.stdout.write(keys.create_key(name, scope, boards, expires_at=expires_at, rate_limit=rate_limit)[1])
