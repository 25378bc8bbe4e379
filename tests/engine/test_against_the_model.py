"""Random operation sequences, with moderation and faults, must give the naive model's rankings from Redis and SQL.

LONG_RUN=2000 runs 2,000 sequences instead of the default 36.
"""

import os
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import pytest
from django.core.cache import cache
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from rankings.engine.read.entries import build_window_entries
from rankings.engine.read.selection import select_ranking
from rankings.engine.read.sources import read_from_sql
from rankings.engine.redis import maintenance
from rankings.engine.redis.connection import execute_command
from rankings.engine.redis.keys import build_state_key
from rankings.engine.sync import loading, retention
from rankings.engine.verify import find_differences
from rankings.features.awards.staleness import check_lists
from rankings.features.history.sampling import take_sample
from rankings.models import Ranking
from rankings.rules.periods import to_micros
from tests.engine.naive import Model, Play
from tests.fixtures import list_redis_keys

MONDAY = datetime(2026, 8, 17, tzinfo=UTC)
WEEKS = ["2026-W33", "2026-W34"]
TIERS = [{"name": "gold", "top": 2}, {"name": "par", "min_score": "1.5"}, {"name": "most", "top_percent": 80}]
TIERS += [{"name": "local", "top_percent": 50, "for": "segment:country"}]
TEAM_TIER = {"name": "banner", "top": 1, "for": "teams"}

players = st.sampled_from(["a", "b", "c", "d", "e", "f", "山", "a/b"])
play_times = st.integers(-3, 3).map(lambda hours: MONDAY + timedelta(hours=hours))
plays = st.fixed_dictionaries(
    {
        "player": players,
        "score": st.integers(-2, 4),
        "at": play_times,
        "attempts": st.integers(0, 2),
        "tiebreak": st.sampled_from([0, 0, 1, -1]),
        "country": st.sampled_from([None, "JP", "KR"]),
        "team": st.sampled_from([None, "a", "red", "blue"]),
    }
)


@st.composite
def generate_rules(draw, operator=None, ties=None):
    operator = operator or draw(st.sampled_from(["sum", "best", "last", "ratio"]))
    ties = ties or draw(st.sampled_from(["first", "shared", "dense"]))
    teams = operator in ("sum", "ratio")
    return {
        "operator": operator,
        "ties": ties,
        "order": draw(st.sampled_from(["high", "low"])),
        "decimals": draw(st.sampled_from([0, 2])),
        "min_attempts": draw(st.integers(1, 2)) if operator == "ratio" else 1,
        "tiebreaks": draw(st.sampled_from([[], [{"name": "faults", "order": "low"}]])),
        "teams": teams,
        "keep_top": None if ties == "dense" else draw(st.sampled_from([2, None])),
        "tiers": TIERS + [TEAM_TIER] * teams,
    }


class RankingMachine(RuleBasedStateMachine):
    api = starting_rules = None

    @initialize(data=st.data(), initial_plays=st.lists(plays, min_size=10, max_size=16))
    def create_board_and_plays(self, data, initial_plays):
        self.model = Model(data.draw(self.starting_rules))
        self.board = self.api.create_board(segments=["country"], finalize_after=None, **self.model.rules)
        self.request_bodies, self.names, self.redis_dump, self.season = [], {}, None, None
        self.award_ids = {}
        self.named_at = {}
        self.send_play_list(initial_plays)
        self.finalize_awards()
        self.take_sample()

    def get_player_id(self, player):
        """Prefixes `player` with the board's slug, because players are shared by all boards."""
        return f"{self.board.slug}:{player}"

    def create_play(self, fields):
        play = Play(f"p{len(self.request_bodies)}", **fields | {"player": self.get_player_id(fields["player"])})
        body = {"id": play.id, "player": play.player, "score": play.score, "played_at": play.at.isoformat()}
        body |= {"attempts": play.attempts, "team": play.team, "segments": play.country and {"country": play.country}}
        if self.model.rules["tiebreaks"]:
            body["tiebreaks"] = {"faults": play.tiebreak}
        else:
            play.tiebreak = 0
        self.model.plays.append(play)
        self.request_bodies.append(body)
        return body

    @rule(fields=plays, name=st.sampled_from([None, "Ann", "Bo"]))
    def send_play(self, fields, name):
        body = self.create_play(fields)
        result = self.board("POST", "/plays", body | {"name": name}).expect_status(201).json["results"][0]
        if name and fields["at"] >= self.named_at.get(body["player"], fields["at"]):
            self.names[body["player"]], self.named_at[body["player"]] = name, fields["at"]
        rows = self.model.compute_ranking("all")
        row = next((row for row in rows if row.entrant == body["player"]), None)
        assert result["rank"] == (row and self.get_expected_rank(rows, row))
        assert not row or result["score"] == self.model.round_score(row.score)

    @rule(batch=st.lists(plays, min_size=1, max_size=6))
    def send_play_list(self, batch):
        reply = self.board("POST", "/plays", [self.create_play(fields) for fields in batch]).expect_status(200).json
        assert reply == {"accepted": len(batch), "duplicates": 0}

    @rule(batch=st.lists(plays, min_size=1, max_size=4), is_rejected=st.booleans())
    def send_multi_board_write(self, batch, is_rejected):
        """Adds a last play for a second board. test_movement.py checks the ranks in the response."""
        log_lengths = len(self.model.plays), len(self.request_bodies)
        body = [self.create_play(fields) | {"board": self.board.slug} for fields in batch]
        other = {"board": self.api.create_board(max_score=1).slug, "id": "1", "player": "x", "score": 1 + is_rejected}
        reply = self.api("POST", "/plays", [*body, other], include="movement")
        if is_rejected:
            assert reply.expect_status(400).json["index"] == len(batch)
            del self.model.plays[log_lengths[0] :], self.request_bodies[log_lengths[1] :]
        else:
            assert [play["duplicate"] for play in reply.expect_status(200).json["plays"]] == [False] * (len(batch) + 1)
        self.check_rankings()

    @rule(n=st.integers(0, 99))
    def retry_play(self, n):
        body = self.request_bodies[n % len(self.request_bodies)] | {"tiebreaks": None}
        assert self.board("POST", "/plays", body).expect_status(200).json["duplicate"]
        self.check_rankings()

    @precondition(lambda self: self.model.plays)
    @rule(n=st.integers(0, 99), change=st.sampled_from([{"voided": True}, {"voided": False}, {"score": 3}]))
    def correct_play(self, n, change):
        play = self.model.plays[n % len(self.model.plays)]
        self.board("PATCH", f"/plays/{play.id}", change | {"reason": "test"}).expect_status(200)
        vars(play).update(change)
        self.check_rankings()

    @precondition(lambda self: self.model.plays)
    @rule(n=st.integers(0, 99), action=st.sampled_from(["hide", "show", "rename", "erase", "void"]))
    def apply_player_moderation(self, n, action):
        model = self.model
        player = model.plays[n % len(model.plays)].player
        if action == "erase":
            self.api("DELETE", f"/players/{player}").expect_status(204)
            model.erase_player(player)
            self.names.pop(player, None)
            self.named_at.pop(player, None)
        elif action == "void":
            self.board("POST", "/voids", {"player": player, "period": WEEKS[1], "reason": "test"}).expect_status(200)
            for play in model.plays:
                play.voided |= play.player == player and model.is_in_period(play, WEEKS[1])
        elif action == "rename":
            self.names[player] = (
                self.api("PATCH", f"/players/{player}", {"name": f"N{n}"}).expect_status(200).json["name"]
            )
            self.named_at[player] = datetime.now(UTC)
        else:
            self.api("PATCH", f"/players/{player}", {"hidden": action == "hide"}).expect_status(200)
            (model.hidden.add if action == "hide" else model.hidden.discard)(player)
        self.check_rankings()
        self.check_history()

    @rule(new_rules=generate_rules())
    def update_rules(self, new_rules):
        self.board("PATCH", "", new_rules).expect_status(200)
        self.model.rules = new_rules
        self.check_rankings()

    @rule(span=st.lists(play_times, min_size=2, max_size=2, unique=True).map(sorted))
    def move_season(self, span):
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
    def finalize_awards(self):
        self.model.finalize_awards(WEEKS[0])
        query = {"period": WEEKS[0], "tiers": "current", "top_ups": "none"}
        reply = self.board("POST", "/awards/finalize", **query).expect_status(200).json
        assert (reply["revision"], reply["total"]) == (self.model.revision, len(self.model.get_payable_awards()))
        self.check_awards()

    @rule()
    def take_sample(self):
        """Takes each sample on a different day, so that each includes a top."""
        timestamp = to_micros(MONDAY + timedelta(days=len(self.model.samples)))
        take_sample(select_ranking(self.board.snapshot, "all"), timestamp, since=timestamp)
        self.model.take_sample()
        self.check_history()

    @precondition(lambda self: self.award_ids)
    @rule(claim_attempts=st.lists(st.tuples(st.integers(0, 3), st.sampled_from(["x", "y"])), min_size=1, max_size=4))
    def claim_awards(self, claim_attempts):
        model = self.model
        for n, claim_id in claim_attempts:
            award_key, award_id = list(self.award_ids.items())[-n % len(self.award_ids)]
            reply = self.api("POST", f"/awards/{award_id}/claim", {"claim_id": claim_id})
            if award_key in model.get_payable_awards():
                model.claims.setdefault(award_key, (claim_id, model.award_list[award_key][1]))
            if award_key not in model.claims:
                reply.expect_status(404)
            elif model.claims[award_key][0] == claim_id:
                assert reply.expect_status(200).json["claim"]["tier"] == model.claims[award_key][1]
            else:
                reply.expect_status(409)
        self.check_awards()

    @rule()
    def load_and_trim(self):
        board = self.board.snapshot
        for ranking in Ranking.objects.filter(board_id=board.id, retired=False):
            if loading.needs_loading(board, ref := loading.to_ranking_ref(ranking)):
                assert loading.load_ranking(board, ref)
            if board.rules.keep_top:
                maintenance.trim_ranking(board.uid, ranking.name, board.order, board.rules.keep_top + 1)
        self.check_rankings()

    def list_board_keys(self):
        return sorted(list_redis_keys(f"*{self.board.snapshot.uid}*"))

    @rule(n=st.none() | st.integers(0, 99))
    def delete_redis_keys(self, n):
        keys = self.list_board_keys()
        for key in keys if n is None or not keys else [keys[n % len(keys)]]:
            execute_command("DEL", key)

    @rule()
    def dump_or_restore_redis(self):
        if self.redis_dump is None:
            self.redis_dump = {key: execute_command("DUMP", key) for key in self.list_board_keys()}
            return
        self.delete_redis_keys(None)
        for key, dump in self.redis_dump.items():
            execute_command("RESTORE", key, 0, dump)
        if execute_command("EXISTS", state_key := build_state_key(self.board.snapshot.uid)):
            execute_command("HSET", state_key, "checked_at", 0)  # simulates five seconds passing

    def teardown(self):
        if hasattr(self, "board"):
            self.check_rankings(check_all_rankings=True)
            assert list(find_differences(self.board.snapshot)) == []
            self.check_awards()
            self.check_history()
            self.finalize_awards()

    def check_rankings(self, check_all_rankings=False):
        self.check_ranking("all", check_all_rows=check_all_rankings)
        others = [(WEEKS[0], None, False), (WEEKS[1], "JP", False), ("all", "KR", False)]
        others += [("all", None, True), (WEEKS[1], None, True)] * self.model.rules["teams"]
        others += [(self.season, None, False), (self.season, None, self.model.rules["teams"])] * bool(self.season)
        for ranking in others if check_all_rankings else [others[len(self.request_bodies) % len(others)]]:
            self.check_ranking(*ranking)
        if self.model.rules["teams"]:
            self.check_members(
                "all" if check_all_rankings else WEEKS[1], ["a", "red", "blue"][len(self.request_bodies) % 3]
            )

    def check_members(self, period, team):
        model, reply = self.model, self.board.get(f"/teams/{team}", period=period)
        rows = model.compute_ranking(period, members_of=team)
        expected = [(row.rank, row.entrant, model.round_score(row.score)) for row in rows[: model.rules["keep_top"]]]
        assert ([to_row(entry) for entry in reply["entries"]], reply["total"]) == (expected, len(rows))

    def get_expected_rank(self, rows, row):
        keep_top = self.model.rules["keep_top"]
        if not keep_top or rows.index(row) < keep_top:
            return row.rank
        rank = 1 + sum(other.sort_key[0] < row.sort_key[0] for other in rows)
        return max(rank, keep_top + 1) if self.model.rules["ties"] == "first" else rank

    def check_ranking(self, period, country=None, teams=False, check_all_rows=False):
        model, board = self.model, self.board
        query = {"period": period} | (
            {"segment": f"country:{country}"} if country else {"of": "teams"} if teams else {}
        )
        rows = model.compute_ranking(period, country, teams)
        tiers = {row.entrant: model.get_tier(row, len(rows), country, teams) for row in rows}
        is_finalized = period == WEEKS[0] and model.revision
        awarded = {
            award_key[2]: award
            for award_key, award in model.get_payable_awards().items()
            if award_key[:2] == (country, teams)
        }
        if is_finalized:
            tiers = {row.entrant: awarded.get(row.entrant, (None, None))[1] for row in rows}
        listed = rows[: model.rules["keep_top"]]
        expected_rows = [(row.rank, row.entrant, model.round_score(row.score)) for row in listed]
        reply = board.get("/entries", limit=100, **query)
        assert ([to_row(entry) for entry in reply["entries"]], reply["total"]) == (expected_rows, len(rows))
        assert [(e["name"], e["tier"], datetime.fromisoformat(e["achieved_at"])) for e in reply["entries"]] == [
            (self.names.get(row.entrant, row.entrant), tiers[row.entrant], row.achieved[0]) for row in listed
        ]
        selection = select_ranking(board.snapshot, **query)
        window = read_from_sql(selection, lambda reader: reader.read_page(1, 100), selection.keep_top)
        assert [(e.rank, e.player, e.score) for e in build_window_entries(selection, window)] == expected_rows[1:]
        for position, row in list(enumerate(rows))[:: 1 if check_all_rows else 3]:
            lookup = board.request_player(row.entrant, around=1, **query).expect_status(200).json
            start_index = max(0, min(position - 1, len(listed) - 3))
            assert to_row(lookup["entry"]) == (
                self.get_expected_rank(rows, row),
                row.entrant,
                model.round_score(row.score),
            )
            assert lookup["entry"]["outside_top"] == (row not in listed)
            assert not lookup["entry"]["rank_exact"] or lookup["entry"]["rank"] == row.rank
            assert [to_row(entry) for entry in lookup["around"]] == (
                expected_rows[start_index : start_index + 3] if row in listed else []
            )
        if rows:
            friends = board.get("/entries", player=[row.entrant for row in reversed(rows)], **query)["entries"]
            assert [(e["player"], e["rank"], e["rank_among"]) for e in friends] == [
                (row.entrant, self.get_expected_rank(rows, row), row.rank) for row in rows
            ]
        better = [row.sort_key for row in rows if row.sort_key[0] < model.get_sort_key(Fraction(1), 0)[0]]
        count = len(set(better)) if model.rules["ties"] == "dense" else len(better)
        assert board.get("/rank", score=1, **query)["rank"] == count + 1
        cache.clear()
        last_of_tier = {tiers[row.entrant]: (row.rank, model.round_score(row.score)) for row in rows}
        borders = [
            (border["tier"], (border["rank"], border["score"])) for border in board.get("/borders", **query)["borders"]
        ]
        if is_finalized:
            expected = {tier: rank for rank, tier in awarded.values()}
            assert [(tier, rank) for tier, (rank, _) in borders] == list(expected.items())
        else:
            assert borders == [(tier, last) for tier, last in last_of_tier.items() if tier]

    def check_history(self):
        assert [
            (point["total"], [tuple(border.values()) for border in point["borders"]], list(map(to_row, point["top"])))
            for point in self.board.get("/history", period="all")["points"]
        ] == self.model.get_history()

    def check_awards(self):
        model, served_awards = self.model, {}
        check_lists(self.board.snapshot.id)
        for query in ({}, {"of": "teams"}, {"segment": "country"}):
            if "of" in query and not model.award_list_has_teams:
                continue
            reply = self.board.get("/awards", period=WEEKS[0], **query)
            assert (reply["revision"], reply["total"]) == (model.revision, len(reply["awards"]))
            assert reply["stale"] == model.is_stale(WEEKS[0], model.award_list_has_teams)
            for award in reply["awards"]:
                served_awards[award.get("segment", "")[-2:] or None, award["for"] == "teams", award["player"]] = award
        assert [(award_key, (a["rank"], a["tier"])) for award_key, a in served_awards.items()] == list(
            model.get_payable_awards().items()
        )
        for award_key, award in served_awards.items():
            assert self.award_ids.setdefault(award_key, award["id"]) == award["id"]
            claim = award["claim"]
            assert (claim and claim["tier"], bool(claim)) == (
                model.claims.get(award_key, ("", None))[1],
                award_key in model.claims,
            )
        assert len(set(self.award_ids.values())) == len(self.award_ids)
        player = self.get_player_id("a")
        player_awards = self.api("GET", "/awards", player=player).expect_status(200).json["awards"]
        assert player_awards[::-1] == [
            award for award_key, award in served_awards.items() if award_key[1:] == (False, player)
        ]


def to_row(entry):
    return entry["rank"], entry["player"], entry["score"]


@pytest.mark.parametrize("ties", ["first", "shared", "dense"])
@pytest.mark.parametrize("operator", ["sum", "best", "last", "ratio"])
def test_rankings_match_the_model(api, monkeypatch, operator, ties):
    # A trim margin of 1 makes a few players enough to fill the score table and to underfill the sorted set.
    monkeypatch.setattr(retention, "get_trim_margin", lambda keep_top: 1)
    machine = type("RankingMachine", (RankingMachine,), {"api": api, "starting_rules": generate_rules(operator, ties)})
    example_count = int(os.environ.get("LONG_RUN", 0)) // 12
    run_settings = settings(
        max_examples=example_count or 3,
        stateful_step_count=14,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine, settings=run_settings)
