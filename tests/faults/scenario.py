"""A plain, a dense and a trimmed board and a merge, which receive the same plays, and their expected scores."""

import random
from collections import Counter

from rankings.engine import counters

PLAYERS = [f"p{number}" for number in range(160)]
KEEP_TOP = 10
PLAYED_AT = "2025-08-20T12:00:00Z"
MERGE = {"slug": "double", "period": "week", "weights": [2], "until": "2025-W34"}
MERGE_PERIOD = "merge:double"


class Scenario:
    def __init__(self, api, work, redis):
        self.api, self._work, self.redis = api, work, redis
        self.plain = api.create_board(ties="shared")
        self.dense = api.create_board(ties="dense", periods=["all"])
        self.trimmed = api.create_board(ties="shared", periods=["all"], keep_top=KEEP_TOP)
        self.boards = [self.plain, self.dense, self.trimmed]
        self.scores, self.merged_scores = Counter(), Counter()
        self.random = random.Random(0)
        self.record_round(PLAYERS)
        self.plain("POST", "/merges", MERGE).expect_status(201)
        self.run_jobs_and_verify()

    def record_round(self, players=PLAYERS[::4]):
        pairs = [(player, self.random.randint(1, 60)) for player in players]
        for board in self.boards:
            board.record_plays(pairs, PLAYED_AT)
        self.scores.update(dict(pairs))

    def record_play(self, player, score):
        receipts = [board.record_play(player, score, PLAYED_AT) for board in self.boards]
        self.scores[player] += score
        return receipts

    def expire_checks_and_leases(self):
        """Simulates 10 s in Redis: each board is due for comparison with SQL, and each job lease has expired."""
        for state_key in self.redis.keys("banzuke:*:head"):
            self.redis.hset(state_key, "checked_at", 0)
        for lease_key in self.redis.keys("banzuke-*:job:*"):
            self.redis.delete(lease_key)

    def run_jobs_and_verify(self):
        """Runs the due jobs, and asserts that Redis then answers every read correctly, with no SQL fallback."""
        self.plain("POST", "/merges/double/refresh").expect_status(202)
        for _ in range(2):  # A message may be lost on a connection that an outage broke.
            self.expire_checks_and_leases()
            self.assert_boards_correct()
            self._work()
        self.merged_scores = self.scores.copy()
        fallback_count = get_sql_fallback_count()
        self.assert_boards_correct()
        assert self.is_merge_of(self.merged_scores)
        assert get_sql_fallback_count() == fallback_count

    def assert_consistent(self):
        """Asserts that the boards are current, and that the merge is complete, though it may be stale."""
        self.assert_boards_correct()
        assert self.is_merge_of(self.merged_scores) or self.is_merge_of(self.scores)

    def assert_boards_correct(self):
        shared = compute_ranks(self.scores)
        assert index_by_player(self.plain.list_rows()) == shared
        assert index_by_player(self.dense.list_rows()) == compute_ranks(self.scores, dense=True)
        top_entries = index_by_player(self.trimmed.list_rows())
        assert top_entries.items() <= shared.items()
        assert sorted(top_entries.values()) == sorted(shared.values())[:KEEP_TOP]
        by_rank = sorted(shared, key=shared.get)
        for player in (by_rank[0], by_rank[50], by_rank[-1]):
            entry = self.trimmed.get_entry(player)
            assert (entry["rank"], entry["score"]) == shared[player]
        assert self.dense.get_entry(by_rank[-1])["rank"] == len(set(self.scores.values()))

    def is_merge_of(self, scores):
        return index_by_player(self.plain.list_rows(period=MERGE_PERIOD)) == compute_ranks(scores + scores)


def get_sql_fallback_count():
    [family] = [family for family in counters.collect_counters() if family.name == "banzuke_sql_fallbacks"]
    return family.samples[0].value


def compute_ranks(scores, dense=False):
    """Returns {player: (rank, score)}."""
    sorted_scores = sorted(set(scores.values()) if dense else scores.values(), reverse=True)
    return {player: (sorted_scores.index(score) + 1, score) for player, score in scores.items()}


def index_by_player(table):
    return {player: (rank, score) for rank, player, score in table}
