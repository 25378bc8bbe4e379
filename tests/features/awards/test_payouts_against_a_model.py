"""Random histories that mix rule and calendar changes, review, finalizing, claims, hiding, merging and erasure.

The invariants:
- A payer that follows docs/awards.md pays each player exactly their best tier, given `top_ups=difference`.
- A finalized ranking shows the tiers that were awarded, and no play is in two finalized weeks.
- A play that was answered `held` is lost only by a moderator's action.
- An erased id is in no table.

LONG_RUN=2000 sets the number of histories.
"""

import os
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from urllib.parse import quote
from zoneinfo import ZoneInfo

import pytest
from django.db import connection
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from rankings.engine.verify import find_differences
from tests.players import create_player_token

GEMS = {"gold": 500, "silver": 100, "bronze": 30, None: 0}
TIERS = [{"name": name, "top": rank, "reward": {"gems": GEMS[name]}} for rank, name in enumerate(GEMS, 1) if name]
# The `clock` fixture starts in 2090-W02. Plays are dated around the end of that week, or sent by token on Wednesday.
WEDNESDAY = datetime(2090, 1, 11, tzinfo=UTC)
WEEK_BOUNDARY = datetime(2090, 1, 16, tzinfo=UTC)
WEEKS = ["2090-W02", "2090-W03"]
CALENDARS = [{"timezone": zone, "day_starts_at": time} for zone in ("UTC", "Asia/Tokyo") for time in ("00:00", "04:00")]

indexes = st.integers(0, 99)
scores = st.integers(1, 9)
dated_plays = st.tuples(indexes, scores, st.sampled_from([-30, -6, 2, 30]))
history_numbers = count(1)


@dataclass
class ModelPlay:
    id: str
    player: str
    score: int
    played_at: datetime
    state: str = "counted"  # or "held", or "voided"


def find_tables_containing(text):
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            if any(text in repr(bytes(v) if isinstance(v, memoryview) else v) for row in cursor for v in row):
                yield table


class PayoutHistory(RuleBasedStateMachine):
    api = clock = run_jobs = board_fields = None

    @initialize(
        token_plays=st.lists(st.tuples(indexes, scores), min_size=3, max_size=6),
        plays=st.lists(dated_plays, min_size=6, max_size=10),
    )
    def create_board(self, token_plays, plays):
        number = next(history_numbers)
        self.rules = {"order": "high", "ties": "first", **CALENDARS[0]}
        self.board = self.api.create_board(
            operator="best",
            periods=["week"],
            tiers=TIERS,
            client_plays={"review_top": 1, "per_minute": 1000},
            **self.rules,
            **self.board_fields,
        )
        self.players = [f"player-{number}-{letter}" for letter in "abcdef"]
        self.aliases = {player: [player] for player in self.players}
        self.plays, self.hidden = [], set()
        self.awarded_tiers = {}  # {week: {player: tier}}, of the latest revision
        self.finalized_week_of = {}  # {play id: week}
        self.paid_gems, self.paid_award_ids = Counter(), set()
        self.weeks_with_merged_awards = set()
        for minute, (index, score) in enumerate(token_plays):
            self.clock.set_time(f"01-11T00:{minute:02}")
            self.send_token_play(self.select_player(index), score, WEDNESDAY + timedelta(minutes=minute))
        self.clock.set_time("01-24T12:00")
        for play in plays:
            self.send_late_play(play)

    def select_player(self, index):
        return self.players[index % len(self.players)]

    def send_token_play(self, player, score, now):
        status = create_player_token(self.api, player).send_play(self.board, score).expect_status(201, 202).status
        (logged,) = self.board.get("/plays", limit=1)["plays"]
        self.plays.append(ModelPlay(logged["id"], player, score, now, "held" if status == 202 else "counted"))

    def get_week(self, play):
        local_time = play.played_at.astimezone(ZoneInfo(self.rules["timezone"]))
        day = local_time - timedelta(hours=int(self.rules["day_starts_at"][:2]))
        return "{}-W{:02}".format(*day.isocalendar())

    def compute_ranks(self, week):
        """Returns {player: rank}, best first."""
        sign = -1 if self.rules["order"] == "high" else 1
        best_scores = {}
        for play in sorted(self.plays, key=lambda play: (sign * play.score, play.played_at)):
            if play.state == "counted" and play.player not in self.hidden and self.get_week(play) == week:
                best_scores.setdefault(play.player, play.score)
        ordered = list(best_scores.values())
        return {
            player: 1 + (index if self.rules["ties"] == "first" else ordered.index(score))
            for index, (player, score) in enumerate(best_scores.items())
        }

    def list_logged_plays(self):
        return {play["id"]: play for play in self.board.get("/plays", limit=1000)["plays"]}

    def accept_review_changes(self, player):
        """Copies into the model the review decisions that a change to `player` implies for their held plays."""
        logged = self.list_logged_plays()
        for play in self.plays:
            if play.player == player and play.state == "held" and not logged[play.id].get("held"):
                play.state = "voided" if logged[play.id]["voided"] else "counted"

    @rule(play=dated_plays)
    def send_late_play(self, play):
        index, score, hours = play
        player, played_at = self.select_player(index), WEEK_BOUNDARY + timedelta(hours=hours)
        reply = self.board.record_play(self.aliases[player][-1], score, played_at.isoformat())
        self.plays.append(ModelPlay(reply["id"], player, score, played_at))

    @precondition(lambda self: any(play.state == "held" for play in self.plays))
    @rule(index=indexes, approve=st.booleans())
    def review_play(self, index, approve):
        queue = self.board.get("/plays", held="true")["plays"]
        assert {play["player"] for play in queue} == {play.player for play in self.plays if play.state == "held"}
        (play,) = [play for play in self.plays if play.id == queue[index % len(queue)]["id"]]
        self.board(
            "PATCH", f"/plays/{quote(play.id, safe='')}", {"held": False} if approve else {"voided": True}
        ).expect_status(200)
        play.state = "counted" if approve else "voided"
        if approve:
            voided_count = sum(play.state == "voided" for play in self.plays)
            self.accept_review_changes(play.player)
            assert sum(play.state == "voided" for play in self.plays) == voided_count

    @rule(change=st.sampled_from([{"order": "high"}, {"order": "low"}, {"ties": "first"}, {"ties": "shared"}]))
    def change_rules(self, change):
        self.board("PATCH", "", change).expect_status(200)
        self.rules |= change

    @rule(calendar=st.sampled_from(CALENDARS))
    def change_calendar(self, calendar):
        reply = self.board("PATCH", "", calendar)
        if reply.status == 409:
            assert reply.json["code"] == "has_awards" and self.awarded_tiers
        else:
            reply.expect_status(200)
            self.rules |= calendar

    @rule(week=st.sampled_from(WEEKS))
    def finalize_week(self, week):
        self.board("POST", "/awards/finalize", period=week, top_ups="difference").expect_status(200)
        self.record_revision(week)
        self.weeks_with_merged_awards.discard(week)
        assert not self.board.get("/awards", period=week)["stale"]

    def record_revision(self, week):
        ranks = self.compute_ranks(week)
        self.awarded_tiers[week] = {player: TIERS[rank - 1]["name"] for player, rank in ranks.items() if rank <= 3}
        if ranks:
            self.finalized_week_of |= {play.id: week for play in self.plays if self.get_week(play) == week}

    @rule()
    def run_due_jobs(self):
        self.run_jobs()
        for week in WEEKS:
            if week not in self.awarded_tiers and self.board("GET", "/awards", period=week).status == 200:
                self.record_revision(week)

    @precondition(lambda self: self.awarded_tiers)
    @rule(by_player=st.booleans())
    def pay_awards(self, by_player):
        """Follows the manual's example, for each player if `by_player`, or else for each week's whole list."""
        expected_gems = {
            (week, player): max(self.paid_gems[week, player], GEMS[tier])
            for week, tiers in self.awarded_tiers.items()
            for player, tier in tiers.items()
            if player not in self.hidden
        }
        expected_gems = self.paid_gems | Counter(expected_gems)
        if by_player:
            requests = [("/awards", {"player": player, "claimed": "false"}) for player in self.players]
        else:
            requests = [
                (f"/boards/{self.board.slug}/awards", {"period": week, "of": "all"}) for week in self.awarded_tiers
            ]
        for award in [award for path, query in requests for award in self.list_awards(path, query)]:
            if award["claim"] is None:
                assert award["id"] not in self.paid_award_ids
                self.paid_award_ids.add(award["id"])
                claim = (
                    self.api("POST", f"/awards/{award['id']}/claim", {"claim_id": "payer"})
                    .expect_status(200)
                    .json["claim"]
                )
                self.paid_gems[award["period"], award["player"]] += claim["reward"]["gems"]
        for (week, player), gems in (expected_gems | self.paid_gems).items():
            assert self.paid_gems[week, player] <= expected_gems[week, player], f"{player} is overpaid in {week}"
            if self.paid_gems[week, player] < gems:
                assert week in self.weeks_with_merged_awards, f"{player} is underpaid in {week}"
                self.clock.set_time("01-24T12:00")
                self.run_jobs()
                assert self.board.get("/awards", period=week)["stale"]

    def list_awards(self, path, query):
        cursor = {}
        while True:
            page = self.api("GET", path, limit=2, **query, **cursor).expect_status(200).json
            yield from page["awards"]
            if not page["next_cursor"]:
                return
            cursor = {"cursor": page["next_cursor"]}

    @rule(week=st.sampled_from(WEEKS))
    def finalize_and_pay(self, week):
        self.finalize_week(week)
        self.pay_awards(by_player=False)

    @rule(index=indexes)
    def toggle_hidden(self, index):
        player = self.select_player(index)
        self.api("PATCH", f"/players/{player}", {"hidden": player not in self.hidden}).expect_status(200)
        self.hidden ^= {player}
        self.accept_review_changes(player)

    def has_plays(self, player):
        return any(play.player == player for play in self.plays)

    @precondition(lambda self: len(self.players) > 3)
    @rule(source_index=indexes, target_index=indexes)
    def merge_players(self, source_index, target_index):
        source, target = self.select_player(source_index), self.select_player(target_index)
        if source == target or not self.has_plays(source):
            return
        self.api("POST", "/player-merges", {"player": source, "into": target}).expect_status(200, 201)
        self.players.remove(source)
        self.aliases[target] += self.aliases.pop(source)
        for play in self.plays:
            play.player = target if play.player == source else play.player
        if source in self.hidden:
            self.hidden.add(target)
        if target in self.hidden:
            self.accept_review_changes(target)
        for week, tiers in self.awarded_tiers.items():
            self.paid_gems[week, target] += self.paid_gems.pop((week, source), 0)
            if source in tiers:
                tiers[target] = max(tiers.pop(source), tiers.get(target), key=GEMS.get)
            self.weeks_with_merged_awards.add(week)

    @precondition(lambda self: len(self.players) > 3)
    @rule(index=indexes)
    def erase_player(self, index):
        if not self.has_plays(player := self.select_player(index)):
            return
        self.api("DELETE", f"/players/{player}").expect_status(204)
        self.players.remove(player)
        self.plays = [play for play in self.plays if play.player != player]
        for week, tiers in self.awarded_tiers.items():
            tiers.pop(player, None)
            del self.paid_gems[week, player]
        for alias in self.aliases.pop(player):
            assert list(find_tables_containing(alias)) == []

    @invariant()
    def check_rankings_show_awarded_tiers(self):
        for week, tiers in self.awarded_tiers.items():
            page = self.board.get("/entries", period=week)
            expected_rows = [(player, rank, tiers.get(player)) for player, rank in self.compute_ranks(week).items()]
            assert [(entry["player"], entry["rank"], entry.get("tier")) for entry in page["entries"]] == expected_rows
            assert page["finalized"]

    @invariant()
    def check_finalized_plays_stay_in_their_week(self):
        assert all(self.finalized_week_of.get(play.id, week := self.get_week(play)) == week for play in self.plays)

    @invariant()
    def check_held_plays_stay_held(self):
        logged = self.list_logged_plays()
        assert {play.id for play in self.plays if play.state == "held"} == {
            play_id for play_id, play in logged.items() if play.get("held")
        }

    def teardown(self):
        if hasattr(self, "board"):
            assert list(find_differences(self.board.snapshot)) == []
            self.board("DELETE").expect_status(204)


@pytest.mark.slow
@pytest.mark.parametrize("finalize_after", [None, 0])
def test_payouts_follow_the_model(api, clock, work, finalize_after):
    fixtures = {
        "api": api,
        "clock": clock,
        "run_jobs": staticmethod(work),
        "board_fields": {"finalize_after": finalize_after},
    }
    options = settings(
        max_examples=int(os.environ.get("LONG_RUN", 0)) // 2 or 12,
        stateful_step_count=25,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(type("PayoutHistory", (PayoutHistory,), fixtures), settings=options)
