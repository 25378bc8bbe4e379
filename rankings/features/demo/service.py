"""Generated boards for `serve --demo`."""

import random
import secrets
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone

from rankings import models
from rankings.engine import board_cache
from rankings.engine.board_cache import NoSuchBoard
from rankings.features.boards.service import create_board
from rankings.features.demo.history import record_with_samples
from rankings.features.demo.league import add_league
from rankings.features.merges.service import create_merge
from rankings.features.seasons.service import create_season
from rankings.models import Board, Season
from rankings.rules.matches import SentMatch, SentSide, check_match
from rankings.rules.plays import SentPlay, ValidatedPlay, check_play

PLAYERS, WEEKS = 200, 5
# So few play on the ladder that each pair meets several times.
LADDER_PLAYERS = range(0, PLAYERS, 13)
# A board whose log has this id is the demo's own.
FIRST_PLAY = "demo-first"
_MOODS = "Amber Brisk Calm Deft Eager Fuzzy Gold Hasty Iron Jolly Keen Lunar Misty Neon Onyx Polar Red Sly Tidal Wild"
_ANIMALS = "Badger Crane Falcon Gecko Heron Koi Lynx Otter Panda Tanuki"
_NAMES = [f"{mood} {animal}" for animal in _ANIMALS.split() for mood in _MOODS.split()]
_COUNTRIES = ["JP", "BR", "DE", "US", "KR", "FR", "IN"]
_GUILDS = [
    "East Wind",
    "Red Lantern",
    "Stone Garden",
    "Night Market",
    "Paper Moon",
    "Salt Road",
    "High Tide",
    "Old Pine",
]
_TIERS = [
    {"name": "Yokozuna", "top": 1, "reward": {"gems": 1000}},
    {"name": "Ozeki", "top": 5, "reward": {"gems": 300}},
    {"name": "Sekiwake", "top_percent": 10, "reward": {"gems": 100}},
    {"name": "Maegashira", "top_percent": 40, "reward": {"gems": 20}},
]


class Game(NamedTuple):
    fields: dict[str, Any]
    plays: int
    # Takes a random generator, a player's number and their skill. None on a board of matches.
    outcome: Callable[[random.Random, int, float], dict[str, Any]] | None


def _generate_points(generator: random.Random, number: int, skill: float) -> dict[str, Any]:
    return {"score": round(generator.uniform(10, 100) * (1 + 4 * skill))}


GAMES = {
    "demo": Game(
        {"name": "Grand Tournament", "periods": ["all", "week", "day"], "segments": ["country"], "tiers": _TIERS},
        2000,
        lambda generator, number, skill: (
            _generate_points(generator, number, skill) | {"segments": {"country": _COUNTRIES[number % 7]}}
        ),
    ),
    "demo-time-trial": Game(
        {"name": "Time Trial", "operator": "best", "order": "low", "decimals": 3, "display": "duration"},
        600,
        lambda generator, number, skill: {
            "score": Decimal(round(generator.uniform(88_000, 104_000) - 9000 * skill)) / 1000
        },
    ),
    "demo-win-rate": Game(
        {
            "name": "Win Rate",
            "operator": "ratio",
            "decimals": 3,
            "min_attempts": 10,
            "ties": "shared",
            "periods": ["all"],
        },
        600,
        lambda generator, number, skill: {
            "score": sum(generator.random() < 0.3 + skill / 2 for _ in range(5)),
            "attempts": 5,
        },
    ),
    "demo-guilds": Game(
        {"name": "Guild War", "teams": True},
        600,
        lambda generator, number, skill: (
            _generate_points(generator, number, skill)
            | {"team": f"guild-{number % 8}", "team_name": _GUILDS[number % 8]}
        ),
    ),
    "demo-league": Game({"name": "Weekly League", "periods": ["week", "all"]}, 2000, _generate_points),
    "demo-top-50": Game(
        {"name": "Arcade Top 50", "operator": "best", "ties": "shared", "keep_top": 50}, 600, _generate_points
    ),
    "demo-ladder": Game({"name": "Elo Ladder", "operator": "rating", "periods": ["all", "month"]}, 400, None),
}


def create_demo() -> None:
    """Makes the demo's boards, seasons and plays in one transaction, unless a board has one of its slugs."""
    generator, now = random.Random(1), timezone.now()
    with transaction.atomic():
        if Board.objects.filter(slug__in=GAMES).exists():
            return
        for slug, game in GAMES.items():
            create_board({"slug": slug, "public": True, **game.fields})
        today = now.replace(hour=0, minute=0, second=0, microsecond=0)
        for number, (start, end) in enumerate([(-7 * WEEKS, -14), (-14, 14)], 1):
            times = {"starts_at": today + timedelta(start), "ends_at": today + timedelta(end)}
            if not Season.objects.filter(slug=f"demo-{number}").exists():
                create_season({"slug": f"demo-{number}", "name": f"Season {number}", "boards": ["demo"], **times})
        for slug, game in GAMES.items():
            moments = sorted(now - timedelta(weeks=WEEKS * generator.random()) for _ in range(game.plays))
            numbers = generator.sample([n % PLAYERS for n in range(game.plays)], game.plays)
            _send_plays(slug, generator, list(zip(numbers, moments, strict=True)))
        add_league("demo-league")
        create_merge(Board.objects.get(slug="demo"), {"slug": "form", "period": "week", "weights": [1, 0.5, 0.25]})


def send_demo_plays() -> None:
    """Adds a play to the main demo board, and a play or a match to one at random, where they still exist."""
    generator = random.Random()
    for slug in ("demo", generator.choice(list(GAMES))):
        # A board of the same name that someone made themselves is left alone.
        with suppress(NoSuchBoard):
            if models.Play.objects.filter(board_id=board_cache.get_by_slug(slug).id, play_id=FIRST_PLAY).exists():
                _send_plays(slug, generator, [(generator.randrange(PLAYERS), None)])


def _send_plays(slug: str, generator: random.Random, turns: list[tuple[int, datetime | None]]) -> None:
    board = board_cache.get_by_slug(slug).latest
    plays: list[ValidatedPlay] = []
    for number, moment in turns:
        is_first = moment is not None and not plays
        play_id = FIRST_PLAY if is_first else f"demo-{secrets.token_hex(8)}"
        if outcome := GAMES[slug].outcome:
            sent = SentPlay(
                play_id,
                _get_player_id(number),
                name=_NAMES[number],
                **outcome(generator, number, _get_player_skill(number)),
            )
            plays.append(check_play(board.rules, sent, moment))
        else:
            plays.append(check_match(board.rules, _generate_match(generator, play_id), moment))
    record_with_samples(board, plays)


def _generate_match(generator: random.Random, match_id: str) -> SentMatch:
    """Makes a match of four games between two of the ladder's players, which may be drawn."""
    first, second = generator.sample(LADDER_PLAYERS, 2)
    won = sum(generator.random() < 0.5 + (_get_player_skill(first) - _get_player_skill(second)) / 2 for _ in range(4))
    sides = [SentSide([_get_player_id(first)], points=won), SentSide([_get_player_id(second)], points=4 - won)]
    return SentMatch(match_id, sides, names={_get_player_id(number): _NAMES[number] for number in (first, second)})


def _get_player_id(number: int) -> str:
    return f"demo-{number + 1}"


def _get_player_skill(number: int) -> float:
    return random.Random(number).random() ** 2
