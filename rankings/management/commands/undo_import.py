from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from rankings.audit import Moderator
from rankings.features.imports.summary import describe_undo
from rankings.features.imports.undoing import find_import, request_undo, run_undo
from rankings.management.terminal import get_command_moderator, show_progress


class Command(BaseCommand):
    help = "Voids the plays that only this import holds, and restores the plays and names that it changed."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("number", type=int, help="as list_imports shows it")
        parser.add_argument("--reason", default="", help="for the moderation record")

    def handle(self, number: int, reason: str, **_: Any) -> None:
        record = find_import(number)
        request_undo(record, Moderator(get_command_moderator(), reason), by_worker=False)
        with show_progress() as progress:
            run_undo(number, progress)
        record.refresh_from_db()
        self.stdout.write(f"Import {number} ({record}) is undone. {describe_undo(record)}")
