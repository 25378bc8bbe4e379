"""Background rebuilds after changes to a board's rules and seasons."""

import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from io import StringIO

import pytest
from django.core.management import call_command

from rankings.engine.redis import maintenance
from rankings.engine.verify import find_differences
from rankings.engine.write import batch_sizing, generations
from rankings.engine.write import rebuild as write_rebuild
from rankings.models import Play, Ranking, Rebuild
from rankings.rules.scores import MAX_UNITS
from tests.engine import naive
from tests.fixtures import flush_redis


@pytest.fixture(autouse=True)
def background_rebuilds(monkeypatch):
    """Makes every rebuild run in the background, with a batch size of 3."""
    monkeypatch.setattr(write_rebuild, "INLINE_REBUILD_LIMIT", 0)
    monkeypatch.setattr(batch_sizing.BatchSizer, "get_batch_size", lambda *_: 3)


def run_rebuild_batch(board):
    write_rebuild.rebuild_batch(board.snapshot.id, batch_sizing.BatchSizer())


def finish_rebuild(board):
    write_rebuild.run_rebuild(board.snapshot.id)
    assert list(find_differences(board.snapshot)) == []


def get_served_rankings(board):
    return dict(Ranking.objects.filter(board_id=board.snapshot.id, retired=False).values_list("name", "pk"))


def is_rebuilding(board, **query):
    return board.get("/entries", **query).get("refolding", False)


def test_previous_rules_are_served_until_the_swap(api, work):
    board = api.create_board(operator="best")
    board.record_plays([("a", 6), ("a", 6), ("b", 10), ("c", 1), ("d", 2)], team="t")
    assert board("PATCH", "", {"operator": "sum", "teams": True, "decimals": 1}).expect_status(200).json["refolding"]
    run_rebuild_batch(board)
    assert board.record_play("d", 20, team="t")["results"][0] == {
        "period": "all",
        "rank": 1,
        "score": 20,
        "previous_score": 2,
    }
    assert board.record_play("a", 30.5, id="fine", team="t")["pending"]
    assert board.get("/plays/fine")["score"] == Decimal("30.5")
    board.send_play("a", 0.25).expect_status(400)
    api("PATCH", "/players/b", {"hidden": True}).expect_status(200)
    api("PATCH", "/players/a", {"hidden": True}).expect_status(200)
    api("PATCH", "/players/a", {"hidden": False}).expect_status(200)
    assert (board.list_rows(), is_rebuilding(board)) == ([(1, "d", 20), (2, "a", 6), (3, "c", 1)], True)
    assert board("GET", "/entries", of="teams").expect_status(503).json["code"] == "refolding"
    work()
    assert (board.list_rows(), is_rebuilding(board)) == ([(1, "a", Decimal("42.5")), (2, "d", 22), (3, "c", 1)], False)
    assert board.list_rows(of="teams") == [(1, "t", Decimal("65.5"))]
    assert not Ranking.objects.exclude(retired=False).exists()


@pytest.mark.parametrize(
    ("change", "reused_count", "total"),
    [
        ({"periods": ["all", "week", "day"]}, 2, 3),
        ({"periods": ["all"]}, 1, 1),
        ({"teams": True}, 2, 6),  # each period gains a team ranking and one member ranking
        ({"timezone": "Asia/Tokyo"}, 1, 2),
        ({"order": "low"}, 0, 2),
    ],
)
def test_rankings_unaffected_by_a_change_are_reused(api, change, reused_count, total):
    board = api.create_board()
    board.record_plays([("a", 1), ("b", 2)], "2026-08-19T12:00:00Z", team="t")
    before = get_served_rankings(board)
    board("PATCH", "", change).expect_status(200)
    finish_rebuild(board)
    assert (len(before.items() & get_served_rankings(board).items()), len(get_served_rankings(board))) == (
        reused_count,
        total,
    )


def test_reverting_the_rules_cancels_the_rebuild(api):
    board = api.create_board()
    board.record_plays([("a", 1), ("a", 1), ("a", 1), ("b", 2)])
    before = get_served_rankings(board)
    board("PATCH", "", {"operator": "best"}).expect_status(200)
    run_rebuild_batch(board)
    assert not board("PATCH", "", {"operator": "sum"}).expect_status(200).json["refolding"]
    assert (get_served_rankings(board), board.list_rows()) == (before, [(1, "a", 3), (2, "b", 2)])


def test_failed_rebuild_keeps_the_previous_rankings(api):
    board = api.create_board(operator="best")
    board.record_plays([("a", 1), ("a", 1), ("a", 1), ("b", 2), ("b", 2)])
    board("PATCH", "", {"operator": "sum"}).expect_status(200)
    Play.objects.filter(player="b").update(score=MAX_UNITS)
    write_rebuild.run_rebuild(board.snapshot.id)
    assert "'b'" in Rebuild.objects.get().error
    assert board.record_play("a", 5)["results"][0]["rank"] == 1
    assert (board.list_rows(), is_rebuilding(board)) == ([(1, "a", 5), (2, "b", 2)], True)
    Play.objects.filter(player="b").update(score=2)
    board("PATCH", "", {}).expect_status(200)
    finish_rebuild(board)
    assert board.list_rows() == [(1, "a", 8), (2, "b", 4)]


@pytest.mark.parametrize("redis_is_flushed", [False, True])
def test_the_new_rankings_are_in_redis_and_trimmed_by_the_swap(api, monkeypatch, redis_is_flushed):
    monkeypatch.setattr(generations, "MIN_PRELOAD_ENTRIES", 0)
    monkeypatch.setattr(batch_sizing.BatchSizer, "get_batch_size", lambda *_: 50)
    board = api.create_board(periods=["all"], keep_top=5)
    board.record_plays((f"p{n}", n) for n in range(150))
    board("PATCH", "", {"order": "low"}).expect_status(200)
    run_rebuild_batch(board)
    if redis_is_flushed:
        flush_redis()
    finish_rebuild(board)
    (name,) = get_served_rankings(board)
    marker = maintenance.read_marker(board.snapshot.uid, name, board.snapshot.order)
    assert (marker.total, marker.size) == (150, 105)


def test_a_moved_season_is_served_with_its_earlier_dates(api):
    board = api.create_board(tiers=[{"name": "gold", "top": 1}])
    for day in range(1, 6):
        board.record_play(f"p{day}", day, f"2026-08-0{day}T12:00:00Z")
    season = api.create_season(board, "2026-08-01T00:00:00Z", "2026-08-03T00:00:00Z", slug="s")
    assert board("GET", "/entries", period=season).expect_status(503).json["code"] == "refolding"
    finish_rebuild(board)
    api("PATCH", "/seasons/s", {"starts_at": "2026-08-04T00:00:00Z", "ends_at": "2026-08-09T00:00:00Z"}).expect_status(
        200
    )
    board.record_play("late", 9, "2026-08-01T13:00:00Z")
    assert [player for _, player, _ in board.list_rows(period=season)] == ["late", "p2", "p1"]
    assert (is_rebuilding(board, period=season), is_rebuilding(board)) == (True, False)
    assert board("POST", "/awards/finalize", period=season).expect_status(503).json["code"] == "refolding"
    finish_rebuild(board)
    assert [player for _, player, _ in board.list_rows(period=season)] == ["p5", "p4"]


def test_awards_go_stale_when_their_season_moves_off_every_play(api, clock, work):
    board = api.create_board(tiers=[{"name": "gold", "top": 1}])
    season = api.create_season(board, "2090-01-01T00:00:00Z", "2090-01-03T00:00:00Z", slug="s")
    board.record_play("a", 1, "2090-01-01T12:00:00Z")
    board("POST", "/awards/finalize", period=season).expect_status(200)
    api("PATCH", "/seasons/s", {"starts_at": "2090-01-02T00:00:00Z"}).expect_status(200)
    finish_rebuild(board)
    clock.set_time("01-09T12:05")
    work()
    assert board.get("/awards", period=season)["stale"]


class RebuildScenario:
    """Applies random plays, moderation and rule changes, and compares the served rankings with the naive model."""

    MONDAY = datetime(2026, 8, 17, tzinfo=UTC)

    def __init__(self, api, seed):
        self.api, self.rng = api, random.Random(seed)
        self.rules = self.served_rules = self.generate_rules()
        self.season = self.served_season = None
        self.board = api.create_board(**self.rules)
        self.plays, self.hidden, self.play_count = [], set(), 0

    def generate_rules(self, base_rules=None):
        choose = self.rng.choice
        operator = choose(["sum", "best", "last", "ratio"])
        rules = {"operator": operator, "order": choose(["high", "low"]), "ties": choose(["first", "shared", "dense"])}
        rules |= {"decimals": choose([0, 2]), "min_attempts": 1, "tiebreaks": []}
        rules = choose([rules, base_rules or rules])
        return rules | {
            "periods": choose([["all", "season"], ["all", "week", "season"]]),
            "segments": choose([[], ["country"]]),
            "teams": rules["operator"] in ("sum", "ratio") and choose([True, False]),
        }

    def generate_time(self):
        return self.MONDAY + timedelta(hours=self.rng.randint(-4, 4))

    def record_random_play(self):
        choose, self.play_count = self.rng.choice, self.play_count + 1
        play = naive.Play(
            str(self.play_count), choose("abcdef"), self.rng.randint(-1, 4), self.generate_time(), team=choose("xy")
        )
        play.country = choose([None, "JP"]) if self.rules["segments"] else None
        segments = play.country and {"country": play.country}
        self.board.record_play(
            play.player, play.score, play.at.isoformat(), id=play.id, team=play.team, segments=segments
        )
        self.plays.append(play)

    def correct_play(self):
        play, change = self.rng.choice(self.plays), self.rng.choice([{"voided": True}, {"score": 3}])
        self.board("PATCH", f"/plays/{play.id}", change | {"reason": "test"}).expect_status(200)
        vars(play).update(change)

    def toggle_hidden(self):
        player = self.rng.choice(self.plays).player
        self.hidden ^= {player}
        self.api("PATCH", f"/players/{player}", {"hidden": player in self.hidden}).expect_status(200)

    def erase_player(self):
        player = self.rng.choice(self.plays).player
        self.api("DELETE", f"/players/{player}").expect_status(204)
        self.plays = [play for play in self.plays if play.player != player]
        self.hidden.discard(player)
        self.record_random_play()

    def update_rules(self):
        self.rules = self.generate_rules(base_rules=self.rng.choice([self.rules, self.served_rules]))
        self.board("PATCH", "", self.rules).expect_status(200)

    def move_season(self):
        start = self.generate_time()
        span = (start, start + timedelta(hours=self.rng.randint(1, 4)))
        times = {"starts_at": span[0].isoformat(), "ends_at": span[1].isoformat()}
        if self.season:
            self.api("PATCH", "/seasons/s", times).expect_status(200)
        else:
            self.api.create_season(self.board, **times, slug="s")
        self.season = span

    def run_rebuild_batch(self):
        run_rebuild_batch(self.board)

    def finish_rebuild(self):
        finish_rebuild(self.board)

    def run_rebuild_command(self):
        call_command("rebuild", stdout=StringIO())

    def check_rankings(self):
        if not self.board.get("")["refolding"]:
            self.served_rules, self.served_season = self.rules, self.season
        rules = self.served_rules
        periods = ["all"] + ["2026-W34"] * ("week" in rules["periods"]) + ["season:s"] * bool(self.served_season)
        scopes = [{}] + [{"segment": "country:JP"}] * bool(rules["segments"]) + [{"of": "teams"}] * rules["teams"]
        for period in periods:
            scope = self.rng.choice(scopes)
            reply = self.board.get("/entries", period=period, **scope)
            span = [reply[edge] and datetime.fromisoformat(reply[edge]) for edge in ("starts_at", "ends_at")]
            model = naive.Model(rules, self.plays, self.hidden, span)
            rows = model.compute_ranking(period, "JP" if "segment" in scope else None, "of" in scope)
            assert [(e["rank"], e["player"], e["score"]) for e in reply["entries"]] == [
                (row.rank, row.entrant, model.round_score(row.score)) for row in rows
            ]
            assert reply["total"] == len(rows)
            assert period != "season:s" or reply.get("refolding") or tuple(span) == self.season


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_both_layouts_match_the_model(api, seed):
    scenario = RebuildScenario(api, seed)
    for _ in range(12):
        scenario.record_random_play()
    weights = {
        scenario.record_random_play: 8,
        scenario.run_rebuild_batch: 6,
        scenario.update_rules: 4,
        scenario.move_season: 2,
        scenario.correct_play: 3,
    }
    weights |= {
        scenario.toggle_hidden: 2,
        scenario.erase_player: 1,
        scenario.finish_rebuild: 2,
        scenario.run_rebuild_command: 0.5,
    }
    for operation in [*scenario.rng.choices(list(weights), weights.values(), k=35), scenario.finish_rebuild]:
        operation()
        scenario.check_rankings()
