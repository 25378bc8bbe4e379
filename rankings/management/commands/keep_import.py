from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from rankings.audit import Moderator
from rankings.features.imports.undoing import find_import, keep_import
from rankings.management.terminal import get_command_moderator


class Command(BaseCommand):
    help = "Accepts an interrupted import as it is, so that awards wait for it no longer."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("number", type=int, help="as list_imports shows it")
        parser.add_argument("--reason", default="", help="for the moderation record")

    def handle(self, number: int, reason: str, **_: Any) -> None:
        record = find_import(number)
        keep_import(record, Moderator(get_command_moderator(), reason))
        self.stdout.write(f"Import {number} ({record}) is closed, with {record.added:,} of its {record.rows:,} rows.")
