"""Random sequences of matches, moderation, faults and partial recomputations must give the naive model's rankings.

LONG_RUN=400 runs 400 sequences instead of the default 12.
"""

import os
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from rankings.engine.redis.connection import execute_command
from rankings.engine.verify import find_differences
from rankings.engine.write.rebuild import rebuild_board
from rankings.features.matches import rating, recomputation
from rankings.models import RatingRecomputation
from tests.features.matches.naive import Match, Model
from tests.fixtures import list_redis_keys

MONDAY = datetime(2026, 8, 17, tzinfo=UTC)
PLAYERS = ["a", "b", "c", "d", "e", "f", "山"]
NO_RULES = dict.fromkeys(["place_points", "draw_points", "countback", "count_best", "rating"])
NO_RULES |= {"operator": "sum", "tiebreaks": [], "min_attempts": 1, "decimals": 2}
KINDS = {
    "elo": {"operator": "rating", "rating": {"system": "elo", "k": 32, "start": 1500}},
    "slow elo": {"operator": "rating", "rating": {"system": "elo", "k": 10, "start": 0}, "min_attempts": 2},
    "openskill": {"operator": "rating", "rating": {"system": "openskill"}},
    "league": {"place_points": [3], "draw_points": 1, "tiebreaks": [{"name": "difference"}], "decimals": 0},
    "series": {"place_points": [10, 5, 2], "countback": 3, "count_best": 3, "decimals": 1},
}

match_times = st.integers(-3, 3).map(lambda hours: MONDAY + timedelta(hours=hours))
indexes = st.integers(0, 99)


@st.composite
def generate_sides(draw):
    players = iter(draw(st.permutations(PLAYERS)))
    sizes = draw(st.sampled_from([[1, 1], [1, 1], [2, 2], [1, 1, 1, 1], [2, 1, 1]]))
    return [([next(players) for _ in range(size)], draw(st.sampled_from([0, 1, 2, 3, None]))) for size in sizes]


class MatchMachine(RuleBasedStateMachine):
    api = kind = None

    @initialize(initial_matches=st.lists(st.tuples(match_times, generate_sides()), min_size=6, max_size=12))
    def create_board_and_matches(self, initial_matches):
        self.model = Model(NO_RULES | KINDS[self.kind])
        self.board = self.api.create_board(ties="shared", **self.model.rules)
        self.request_bodies, self.merged, self.season, self.jobs = [], {}, None, {}
        self.send_match_list(initial_matches)

    def get_player_id(self, player):
        """Prefixes `player` with the board's slug, because players are shared by all boards."""
        return f"{self.board.slug}:{player}"

    def resolve_sides(self, generated_sides):
        """Returns the request's sides and the model's. The latter is None if two of the players have been merged."""
        input_sides = [
            {"players": [self.get_player_id(p) for p in players]}
            | ({"place": None} if goals is None else {"points": goals})
            for players, goals in generated_sides
        ]
        counted = [([self.merged.get(p, p) for p in side["players"]], side.get("points")) for side in input_sides]
        players = Match("", MONDAY, counted).players
        return input_sides, counted if len(set(players)) == len(players) else None

    def create_match(self, played_at, generated_sides):
        input_sides, counted = self.resolve_sides(generated_sides)
        body = {"id": f"m{len(self.request_bodies)}", "played_at": played_at.isoformat(), "sides": input_sides}
        if not counted:
            self.board("POST", "/matches", body).expect_status(400)
            return None
        self.model.matches.append(Match(body["id"], played_at, counted))
        self.request_bodies.append(body)
        return body

    @rule(played_at=match_times, generated_sides=generate_sides())
    def send_match(self, played_at, generated_sides):
        if body := self.create_match(played_at, generated_sides):
            reply = self.board("POST", "/matches", body).expect_status(201).json
            ranked = {player: (rank, score) for rank, player, score, *_ in self.model.compute_ranking("all")}
            for each in () if reply.get("pending") else reply["players"]:
                result = each["results"][0]
                assert (result["rank"], result["score"]) == ranked.get(each["player"], (None, result["score"]))
            self.check_rankings()

    @rule(batch=st.lists(st.tuples(match_times, generate_sides()), min_size=1, max_size=5))
    def send_match_list(self, batch):
        bodies = [
            body for played_at, generated_sides in batch if (body := self.create_match(played_at, generated_sides))
        ]
        assert self.board("POST", "/matches", bodies).expect_status(200).json["accepted"] == len(bodies)
        self.check_rankings()

    @rule(n=indexes)
    def retry_match(self, n):
        assert (
            self.board("POST", "/matches", self.request_bodies[n % len(self.request_bodies)])
            .expect_status(200)
            .json["duplicate"]
        )
        self.check_rankings()

    @rule(n=indexes, voided=st.booleans())
    def void_or_restore(self, n, voided):
        match = self.model.matches[n % len(self.model.matches)]
        reply = self.board("PATCH", f"/matches/{match.id}", {"voided": voided, "reason": "test"})
        if voided or len(set(match.players)) == len(match.players):
            match.voided = reply.expect_status(200).json["voided"]
            assert match.voided == voided
        else:
            reply.expect_status(409)
        self.check_rankings()

    @rule(n=indexes, generated_sides=generate_sides())
    def correct_match(self, n, generated_sides):
        match = self.model.matches[n % len(self.model.matches)]
        input_sides, counted = self.resolve_sides(generated_sides)
        self.board("PATCH", f"/matches/{match.id}", {"sides": input_sides, "reason": "test"}).expect_status(
            200 if counted else 400
        )
        match.sides = counted or match.sides
        self.check_rankings()

    @rule(n=indexes, other=indexes, action=st.sampled_from(["hide", "show", "erase", "void", "merge"]))
    def apply_player_moderation(self, n, other, action):
        model = self.model
        players = sorted({player for match in model.matches for player in match.players if ":" in player})
        player, into = players[n % len(players)], players[other % len(players)]
        if action == "erase" and len(players) > 3:
            self.api("DELETE", f"/players/{player}").expect_status(204)
            model.replace_player(
                player, anonymous := f"erased {len(model.hidden)} {len(self.request_bodies)} {player[-1]}"
            )
            model.hidden = (model.hidden - {player}) | {anonymous}
            self.merged = {old: new for old, new in self.merged.items() if new != player}
        elif action == "void":
            self.board("POST", "/voids", {"player": player, "period": "2026-W34", "reason": "test"}).expect_status(200)
            for match in model.matches:
                match.voided |= player in match.players and match.played_at >= MONDAY
        elif action == "merge" and player != into and len(players) > 3:
            self.merge_players(player, into)
        elif action in ("hide", "show"):
            self.api("PATCH", f"/players/{player}", {"hidden": action == "hide"}).expect_status(200)
            (model.hidden.add if action == "hide" else model.hidden.discard)(player)
        self.check_rankings()

    def merge_players(self, player, into):
        model, body = self.model, {"player": player, "into": into}
        for match in model.matches:
            if not match.voided and {player, into} <= set(match.players):
                assert self.api("POST", "/player-merges", body).expect_status(409).json["code"] == "played_each_other"
                match.voided = True
                self.board("PATCH", f"/matches/{match.id}", {"voided": True, "reason": "test"}).expect_status(200)
        self.api("POST", "/player-merges", body).expect_status(200)
        model.replace_player(player, into)
        model.hidden |= {into} if player in model.hidden else set()
        model.hidden.discard(player)
        self.merged = {old: into if new == player else new for old, new in self.merged.items()} | {player: into}

    @rule(kind=st.sampled_from(list(KINDS)))
    def update_rules(self, kind):
        self.expire_job_leases()
        self.model.rules = NO_RULES | KINDS[kind]
        self.board("PATCH", "", self.model.rules).expect_status(200)
        self.check_rankings()

    @rule(span=st.lists(match_times, min_size=2, max_size=2, unique=True).map(sorted))
    def move_season(self, span):
        self.expire_job_leases()
        starts_at, ends_at = (boundary.isoformat() for boundary in span)
        if self.season:
            self.api(
                "PATCH", f"/seasons/{self.season[7:]}", {"starts_at": starts_at, "ends_at": ends_at}
            ).expect_status(200)
        else:
            self.season = self.api.create_season(self.board, starts_at, ends_at)
        self.model.season = span
        self.check_rankings()

    @rule()
    def delete_redis_keys(self):
        for key in list_redis_keys(f"*{self.board.snapshot.uid}*"):
            execute_command("DEL", key)
        self.check_rankings()

    def expire_job_leases(self):
        """Simulates a worker crash, followed by the expiry of its leases."""
        self.jobs = {}
        RatingRecomputation.objects.update(held_until=0)

    def teardown(self):
        if hasattr(self, "board"):
            while self.run_recomputation_batches():
                pass
            self.check_rankings()
            assert list(find_differences(self.board.snapshot)) == []
            rebuild_board(self.board.snapshot.id)
            self.check_rankings()

    def run_recomputation_batches(self):
        """Advances each recomputation only partly, so that the next change interleaves. Returns whether any remains."""
        board_id = self.board.snapshot.id
        pending_ids = RatingRecomputation.objects.filter(board_id=board_id).values_list("pk", flat=True)
        for pk in pending_ids.all():
            job = self.jobs.setdefault(pk, recomputation.RecomputationPass(board_id, pk))
            if not all(job.run_batch() for _ in range(2 + len(self.request_bodies) % 3)):
                del self.jobs[pk]
        return pending_ids.exists()

    def check_rankings(self):
        if self.run_recomputation_batches():
            self.board.get("/entries")  # the old ratings are served
            return
        for period in ["all", "2026-W33", "2026-W34"] + [self.season] * bool(self.season):
            entries = self.board.get("/entries", period=period, limit=100)["entries"]
            columns = ("rank", "player", "score", "won", "drawn", "lost")
            assert sorted(tuple(entry[name] for name in columns) for entry in entries) == self.model.compute_ranking(
                period
            )


@pytest.mark.slow
@pytest.mark.database
@pytest.mark.parametrize(("kind", "by_job"), [("elo", False), ("elo", True), ("openskill", True), ("series", False)])
def test_rankings_match_the_model(api, monkeypatch, kind, by_job):
    if by_job:
        monkeypatch.setattr(rating, "MAX_INLINE_RESULTS", 6)
        for name in (
            "MIN_BATCH_SIZE",
            "MAX_BATCH_SIZE",
            "COMPARE_BATCH_SIZE",
            "WRITE_BATCH_SIZE",
            "MAX_REWIND_MATCHES",
        ):
            monkeypatch.setattr(recomputation, name, 4)
    machine = type("MatchMachine", (MatchMachine,), {"api": api, "kind": kind})
    run_settings = settings(
        max_examples=int(os.environ.get("LONG_RUN", 0)) // 4 or 3,
        stateful_step_count=20,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=run_settings)
