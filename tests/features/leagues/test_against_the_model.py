"""Random league histories with moderation, rule changes and Redis data loss must match the reference model.

LONG_RUN=2000 sets the number of histories.
"""

import os
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from rankings.audit import Moderator
from rankings.engine.verify import find_differences
from rankings.engine.write.rebuild import rebuild_board
from rankings.features.leagues.division_moves import move_player
from rankings.features.leagues.periods import settle_league
from tests.engine.naive import Model, Play
from tests.engine.test_against_the_model import generate_rules
from tests.features.leagues.naive import DIVISIONS, League
from tests.fixtures import flush_redis

TIERS = [{"name": "winner", "top": 1, "for": "league"}]
NAMES = "abcdefgh"

players = st.sampled_from(NAMES)
# Each play is (player, score, attempts, weeks late).
batches = st.lists(
    st.tuples(players, st.integers(0, 4), st.integers(1, 2), st.sampled_from([0, 0, 0, 1])), min_size=1, max_size=8
)
leagues = st.sampled_from([(2, 1, 1), (3, 1, 1), (3, 2, 1), (4, 2, 0)]).map(
    lambda numbers: dict(zip(("size", "promote", "demote"), numbers, strict=True))
)
ranking_rules = generate_rules().map(lambda drawn: drawn | {"tiers": TIERS, "teams": False})


class LeagueHistory(RuleBasedStateMachine):
    api = clock = None

    @initialize(ranking=ranking_rules, league=leagues, first_batch=batches)
    def create_board(self, ranking, league, first_batch):
        self.model = Model(ranking)
        self.league = League(self.model, league)
        self.board = self.api.create_board(finalize_after=None, league=league, **ranking)
        self.weeks, self.play_count = [], 0
        self.advance_week(first_batch)

    def get_player_id(self, player):
        return f"{self.board.slug}:{player}"

    @rule(batch=batches)
    def advance_week(self, batch):
        self.clock.traveller.shift(timedelta(weeks=1))
        self.now = datetime.now(UTC).replace(microsecond=0)
        self.league.week = f"{self.now:%G-W%V}"
        self.weeks.append(self.league.week)
        self.send_plays(batch)

    @rule(batch=batches)
    def send_plays(self, batch):
        plays = [
            Play(
                f"p{self.play_count + index}",
                self.get_player_id(player),
                score,
                self.now - timedelta(weeks=weeks_late),
                attempts,
            )
            for index, (player, score, attempts, weeks_late) in enumerate(batch)
        ]
        bodies = [
            {"id": p.id, "player": p.player, "score": p.score, "attempts": p.attempts, "played_at": p.at.isoformat()}
            for p in plays
        ]
        self.board("POST", "/plays", bodies if bodies[1:] else bodies[0]).expect_status(200, 201)
        # A settlement that these plays trigger does not include them.
        for play in plays:
            self.league.assign_seat(play)
        self.model.plays += plays
        self.play_count += len(plays)

    @precondition(lambda self: self.model.plays)
    @rule(index=st.integers(0, 99), action=st.sampled_from(["hide", "show", "erase", "void", "move"]))
    def apply_moderation(self, index, action):
        play = self.model.plays[index % len(self.model.plays)]
        player = play.player
        if action == "erase":
            self.api("DELETE", f"/players/{player}").expect_status(204)
            self.model.erase_player(player)
            self.league.erase_player(player)
        elif action == "void":
            self.board("PATCH", f"/plays/{play.id}", {"voided": True, "reason": "test"}).expect_status(200)
            play.voided = True
        elif action == "move":
            move_player(self.board.snapshot.id, player, DIVISIONS[index % 3], Moderator("test"))
            self.league.find_division(player)
            self.league.moves[player] = index % 3
        else:
            self.api("PATCH", f"/players/{player}", {"hidden": action == "hide"}).expect_status(200)
            (self.model.hidden.add if action == "hide" else self.model.hidden.discard)(player)

    @rule(ranking=ranking_rules, league=leagues)
    def change_rules(self, ranking, league):
        self.board("PATCH", "", ranking | {"league": league}).expect_status(200)
        self.model.rules, self.league.rules = ranking, league

    @rule()
    def flush_redis_and_rebuild(self):
        flush_redis()
        rebuild_board(self.board.snapshot.id)

    @rule()
    def run_settlement_job(self):
        settle_league(self.board.snapshot.id)
        self.league.settle_all()

    @precondition(lambda self: self.weeks[:-1])
    @rule(index=st.integers(0, 99))
    def finalize_week(self, index):
        week = self.weeks[index % (len(self.weeks) - 1)]
        self.board("POST", "/awards/finalize", period=week).expect_status(200)
        self.league.settle_all()
        awards = self.board.get("/awards", period=week, of="league")["awards"]
        assert sorted((award["player"], award["division"]) for award in awards) == sorted(
            self.league.list_winners(week)
        )

    @rule(name=players, index=st.integers(0, 99))
    def check_table(self, name, index):
        player, week = self.get_player_id(name), self.weeks[index % len(self.weeks)]
        reply, cohort = self.board.get(f"/league/{player}", period=week), self.league.find_cohort(player, week)
        if cohort is None or player in self.model.hidden:
            assert (reply["cohort"], reply["division"]) == (None, DIVISIONS[self.league.find_division(player)])
            return
        assert (reply["division"], reply["settled"]) == (DIVISIONS[cohort.division], week != self.league.week)
        actual_rows = [(entry["rank"], entry["player"], entry["score"], entry["zone"]) for entry in reply["entries"]]
        assert actual_rows == self.league.get_table(cohort)

    def teardown(self):
        if hasattr(self, "board"):
            for index in range(len(self.weeks)):
                for name in NAMES:
                    self.check_table(name, index)
            if self.weeks[:-1]:
                self.finalize_week(0)
            assert list(find_differences(self.board.snapshot)) == []


@pytest.mark.slow
def test_leagues_follow_the_model(api, clock):
    options = settings(
        max_examples=int(os.environ.get("LONG_RUN", 0)) or 8,
        stateful_step_count=25,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(type("LeagueHistory", (LeagueHistory,), {"api": api, "clock": clock}), settings=options)
