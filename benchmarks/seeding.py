"""Seeds the data sets through the normal write path. Runs with an instance's settings, and resumes if interrupted."""

import json
import random
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice

from django.db import connection, transaction
from tqdm import tqdm

from benchmarks.population import (
    CLUB_MATCHES,
    CLUB_PLAYERS,
    get_japanese_name,
    get_player_id,
    get_player_name,
    get_player_uuid,
    get_score,
)
from leaderboard_site.schema import migrate_if_needed
from rankings.auth import keys
from rankings.engine import board_cache
from rankings.engine.sync import throttling
from rankings.engine.write.record import record_plays
from rankings.features.boards import service as board_setup
from rankings.features.search import indexing
from rankings.models import Board, JournalEntry
from rankings.rules.matches import SentMatch, SentSide, check_match
from rankings.rules.plays import SentPlay, check_play

BATCH_SIZE = 5000
# With random ids, each commit rewrites much of every index.
BATCHES_PER_COMMIT = 10
TIERS = [{"name": "Gold", "top": 10}, {"name": "Silver", "top_percent": 10}, {"name": "Bronze", "top_percent": 100}]
COUNTRIES = ["JP", "US", "DE", "BR", "KR", "FR", "GB", "IN", "MX", "ID", "TW"]


def fill_board(slug, count, make_play, **rules):
    if not Board.objects.filter(slug=slug).exists():
        board_setup.create_board({"slug": slug, "periods": ["all"], "finalize_after": None} | rules)
    board = board_cache.get_by_slug(slug)
    # Every match here has two players.
    numbers = range(Board.objects.get(slug=slug).counters.arrivals // (1 + board.rules.takes_matches), count)
    progress = tqdm(numbers, slug, initial=numbers.start, total=count, disable=count < BATCH_SIZE or None, leave=False)
    check, input_type = (check_match, SentMatch) if board.rules.takes_matches else (check_play, SentPlay)
    plays = (check(board.rules, input_type(f"seed-{number}", **make_play(number))) for number in progress)
    for _ in numbers[:: BATCH_SIZE * BATCHES_PER_COMMIT]:
        with transaction.atomic():
            for _ in range(BATCHES_PER_COMMIT):
                if batch := list(islice(plays, BATCH_SIZE)):
                    record_plays(board, batch, historic=True)


def build_default_play(number, **overrides):
    return {"player": get_player_id(number), "name": get_player_name(number), "score": get_score(number)} | overrides


def seed_plain(players):
    fill_board("plain", players, build_default_play)


def seed_formats(players):
    # Everyone is in the one segment, so that its ranking is as large as the others.
    fill_board("plain", players, lambda n: build_default_play(n, segments={"country": "JP"}), segments=["country"])
    fill_board("ratio", players, lambda n: build_default_play(n, attempts=1 + n % 97), operator="ratio", decimals=2)
    fill_board(
        "tiebreak", players, lambda n: build_default_play(n, tiebreaks={"wins": n % 50}), tiebreaks=[{"name": "wins"}]
    )
    fill_board("dense", players, build_default_play, ties="dense")


def seed_weeks(players):
    """Everyone plays in each of 2024-W01 to 2024-W04."""

    def build_play(number):
        week, number = divmod(number, players)
        return build_default_play(
            number, score=get_score(number, week), played_at=f"2024-01-{1 + 7 * week:02}T12:00:00Z"
        )

    fill_board("weeks", 4 * players, build_play, periods=["week"], tiers=TIERS)


def seed_events(plays):
    """One team has all of these plays, by up to 1,000 members, and another has ten. Five more boards are empty."""
    fill_board(
        "guilds", plays + 10, lambda n: build_default_play(n % 1000, team="large" if n < plays else "small"), teams=True
    )
    for number in range(5):
        fill_board(f"result-{number}", 0, build_default_play, periods=["all", "week"])


def seed_matches(players):
    """Everyone on `elo` has a first match, and as many matches again are between random players."""

    def build_match(size, number):
        pair = (2 * number, 2 * number + 1) if number < size // 2 else random.Random(number).sample(range(size), 2)
        sides = [SentSide([get_player_id(player)], place) for place, player in enumerate(pair, 1)]
        return {"sides": sides, "names": {get_player_id(player): get_player_name(player) for player in pair}}

    fill_board("elo", players, partial(build_match, players), operator="rating", decimals=2, public=True)
    fill_board(
        "club",
        min(CLUB_MATCHES, players),
        partial(build_match, min(CLUB_PLAYERS, players)),
        operator="rating",
        public=True,
    )
    fill_board(
        "best",
        190_000,
        lambda n: build_default_play(n, player=f"new-{n // 9}" if n < 90_000 else "veteran", name=None),
        count_best=11,
    )


def seed_wide(players, small_boards, heavy_plays):
    """Fills the boards of the `wide` run, and returns the past week that has plays.

    On `wide`, half the players are tied, a third played eight days ago, a tenth have a team and a country, and player 0
    has `heavy_plays` over 100 days. `ratio` and `ladder` have a tenth of the players, and `counted` only player 0.
    """
    now, tenth = datetime.now(UTC), players // 10
    past = now - timedelta(days=8)

    def build_base_play(number):
        score = 500_000 if number % 2 else get_score(number)
        return {"player": get_player_uuid(number), "name": get_japanese_name(number), "score": score}

    def build_membership(number):
        team, country = number % (1 + tenth // 30), COUNTRIES[number % len(COUNTRIES)]
        return {"team": f"team-{team}", "team_name": f"ギルド{team}", "segments": {"country": country}}

    def build_heavy_play(number):
        return build_base_play(0) | {
            "score": 3,
            "played_at": (now - timedelta(100 * (1 - number / heavy_plays))).isoformat(),
        }

    def build_play(number):
        if number < heavy_plays:
            return build_heavy_play(number) | build_membership(0)
        number -= heavy_plays
        fields = build_base_play(number) | {"played_at": (past if number % 3 == 1 else now).isoformat()}
        return fields | build_membership(number) if number < tenth else fields

    def build_match(number):
        """Everyone has a first match. The rest are player 0's."""
        first, second = (2 * number, 2 * number + 1) if number < tenth // 2 else (0, 1 + number % (tenth - 1))
        return {"sides": [SentSide([get_player_uuid(first)], 1), SentSide([get_player_uuid(second)], 2)]}

    rules = {"periods": ["all", "week"], "teams": True, "segments": ["country"], "tiers": TIERS}
    fill_board("wide", players + heavy_plays, build_play, public=True, **rules)
    fill_board(
        "ratio",
        tenth,
        lambda n: build_base_play(n) | {"attempts": 1 + n % 3},
        operator="ratio",
        ties="dense",
        public=True,
    )
    fill_board("ladder", tenth // 2 + tenth // 10, build_match, operator="rating", public=True)
    fill_board("counted", heavy_plays, build_heavy_play, count_best=11, public=True)
    for number in tqdm(range(small_boards), "small boards", disable=None, leave=False):
        fill_board(f"small-{number}", 10, build_base_play, periods=["all", "week"], public=True)
    return {"past": past.strftime("%G-W%V")}


DATA_SETS = {
    "plain": seed_plain,
    "formats": seed_formats,
    "weeks": seed_weeks,
    "events": seed_events,
    "matches": seed_matches,
    "wide": seed_wide,
}


def main(data_set, *sizes):
    migrate_if_needed()
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA cache_size = -1000000")
    manifest_fields = DATA_SETS[data_set](*map(int, sizes)) or {}
    # Otherwise the worker and autovacuum would do this work during a measurement.
    throttling.MAX_SLEEP_SECONDS = 0
    indexing.BATCH_SIZE = 4 * BATCH_SIZE
    for board_id in Board.objects.values_list("pk", flat=True):
        indexing.index_board(board_id)
    JournalEntry.objects.all().delete()
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")
            cursor.execute("CHECKPOINT")
    _, key = keys.create_key("benchmarks", "admin")
    print(json.dumps({"key": key, "boards": dict(Board.objects.values_list("slug", "uid"))} | manifest_fields))
