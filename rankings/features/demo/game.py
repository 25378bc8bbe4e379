"""The demo's boards for player tokens: that of the browser game in static/game/, and one to try a client on."""

import random
import struct

from django.db import transaction

from rankings.engine import board_cache
from rankings.engine.write.record import record_plays
from rankings.features.boards.service import create_board
from rankings.models import Board
from rankings.rules.plays import SentPlay, check_play

GAME = {
    "slug": "demo-game",
    "name": "Sumo Sprint",
    "public": True,
    "operator": "best",
    "periods": ["all", "day"],
    "max_score": 120,
    "keep_replays": 10,
    "client_plays": {"max_per_second": 12},
}
SANDBOX = {"slug": "demo-sandbox", "name": "Sandbox", "public": True, "operator": "best", "client_plays": {}}
RACE_MS = 10_000
# The steps of generated rivals, so that a visitor starts among others and can reach the top.
RIVALS = {
    "Swift Hare": 36,
    "Iron Boar": 34,
    "Night Fox": 32,
    "Red Stag": 30,
    "Quiet Wolf": 28,
    "Young Ox": 26,
    "Merry Monkey": 24,
    "Grey Goose": 22,
    "Round Bear": 19,
    "Wet Frog": 16,
    "Sleepy Cat": 12,
    "Old Turtle": 8,
}


def create_game_boards() -> None:
    """Makes both boards, and the game's rivals with their ghosts, unless a board has one of their slugs."""
    generator = random.Random(1)
    with transaction.atomic():
        if Board.objects.filter(slug__in=[GAME["slug"], SANDBOX["slug"]]).exists():
            return
        create_board(SANDBOX)
        create_board(GAME)
        board = board_cache.get_by_slug(str(GAME["slug"])).latest
        sent = [
            SentPlay(f"rival-{number}", f"demo-rival-{number}", steps, name, replay=_generate_replay(generator, steps))
            for number, (name, steps) in enumerate(RIVALS.items(), 1)
        ]
        record_plays(board, [check_play(board.rules, play) for play in sent], historic=True)


def _generate_replay(generator: random.Random, steps: int) -> bytes:
    """Generates a replay in the game's format: each step's time in milliseconds, as two bytes."""
    times = [round((step + generator.uniform(0.5, 0.95)) * RACE_MS / steps) for step in range(steps)]
    return struct.pack(f">{steps}H", *times)
