"""Concurrent clients, and their record of every acknowledged write."""

import itertools
import random
import threading
import time
from datetime import UTC, datetime, timedelta

from tests.chaos.caller import TIMEOUT_SECONDS, InvariantError
from tests.servers import wait_until

PLAYERS = [f"player-{number}" for number in range(300)]
KEEP_TOP = 20
BOARDS = {
    "points": {"ties": "shared", "periods": ["all", "day"], "teams": True},
    "records": {"ties": "dense", "periods": ["all", "week"], "operator": "best"},
    "trimmed": {"ties": "shared", "periods": ["all"], "keep_top": KEEP_TOP},
    "watched": {"ties": "shared", "periods": ["all"]},
}
SHARED_BOARDS = ["points", "records", "trimmed"]
MERGE_WEIGHTS = [3, 2, 1]
# The maximum time for a stale ranking to be repaired.
STALE_SECONDS = 10


class Traffic:
    """`__enter__` starts the client threads. `__exit__` joins them, and raises the first failure."""

    def __init__(self, call, seed=0, writers=3, rest=0.05):
        self.call, self.writers, self.rest = call, writers, rest
        self.random = random.Random(seed)
        self.started_at = datetime.now(UTC)
        self.plays = {board: [] for board in BOARDS}
        self.names, self.hidden = {}, set()
        self.failures, self.extra_steps = [], []
        self._numbers = itertools.count()
        self._stopping = threading.Event()
        self._watched = [({}, None)]  # each state of that board's scores, and when the next was acknowledged

    def set_up(self):
        for slug, rules in BOARDS.items():
            self.call("POST", "/boards", {"slug": slug, **rules})
        until = self.started_at.date().isoformat()
        merge = {"slug": "recent", "period": "day", "weights": MERGE_WEIGHTS, "until": until}
        self.call("POST", "/boards/points/merges", merge)
        for board in SHARED_BOARDS:
            self.send_plays(board, [self.build_play(board, player) for player in PLAYERS])
        self._send_watched([self.build_play("watched", f"watched-{number}") for number in range(100)])
        return self

    def __enter__(self):
        self._stopping.clear()
        steps = [self.write_plays] * self.writers + [
            self.write_to_several_boards,
            self.update_player,
            self.check_read_freshness,
            *self.extra_steps,
        ]
        self._threads = [threading.Thread(target=self._run_step_loop, args=[step], daemon=True) for step in steps]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        if self.failures:
            raise self.failures[0]

    def _run_step_loop(self, step):
        try:
            while not self._stopping.wait(self.rest):
                step()
        except Exception as failure:
            self.failures.append(failure)

    @property
    def acknowledged(self):
        return sum(map(len, self.plays.values()))

    def wait_for_plays(self, more):
        target_count = self.acknowledged + more
        wait_until(lambda: self.acknowledged >= target_count or self.failures, 2 * TIMEOUT_SECONDS)

    def build_play(self, board, player=None):
        played_at = self.started_at - timedelta(seconds=self.random.randrange(2 * 86_400))
        play = {
            "id": f"play-{next(self._numbers)}",
            "player": player or self.random.choice(PLAYERS),
            "score": self.random.randint(-40, 100),
            "played_at": played_at.isoformat(timespec="seconds"),
        }
        return play | ({"team": f"team-{self.random.randrange(8)}"} if BOARDS[board].get("teams") else {})

    def send_plays(self, board, plays):
        self.call("POST", f"/boards/{board}/plays", plays if len(plays) > 1 else plays[0])
        self.plays[board] += plays

    def write_plays(self):
        board, sample = self.random.choice(SHARED_BOARDS), self.random.random()
        if sample < 0.1:
            play = self.random.choice(self.plays[board])
            if not self.call("POST", f"/boards/{board}/plays", play).json()["duplicate"]:
                raise InvariantError(f"{board} accepted {play['id']} a second time")
        else:
            self.send_plays(
                board, [self.build_play(board) for _ in range(self.random.randint(2, 40) if sample < 0.25 else 1)]
            )

    def write_to_several_boards(self):
        """Sends a multi-board write. An earlier attempt must have committed on all its boards or on none."""
        player = self.random.choice(PLAYERS)
        plays = {board: self.build_play(board, player) for board in self.random.sample(SHARED_BOARDS, 3)}
        reply = self.call("POST", "/plays", [play | {"board": board} for board, play in plays.items()]).json()
        if len({play["duplicate"] for play in reply["plays"]}) > 1:
            raise InvariantError(f"only some boards had committed {plays}")
        for board, play in plays.items():
            self.plays[board].append(play)

    def update_player(self):
        player = self.random.choice(PLAYERS[:40])
        if self.random.random() < 0.5:
            self.names[player] = f"Name {next(self._numbers)}"
            self.call("PATCH", f"/players/{player}", {"name": self.names[player]})
        else:
            self.hidden ^= {player}
            self.call("PATCH", f"/players/{player}", {"hidden": player in self.hidden})
        self.call("GET", "/boards/points/entries", expect=(200, 503), period="merge:recent")
        self._stopping.wait(5 * self.rest)

    def check_read_freshness(self):
        """Checks that a read of the single-writer board returns a state from the last STALE_SECONDS."""
        self._send_watched([self.build_play("watched", f"watched-{self.random.randrange(100)}")])
        requested_at = time.monotonic()
        actual = {player: score for player, (_, score, _) in self.call.list_rows("watched").items()}
        self._watched = [
            (scores, until) for scores, until in self._watched if not until or requested_at - until < STALE_SECONDS
        ]
        if all(scores != actual for scores, _ in self._watched):
            raise InvariantError(f"watched showed scores that it has not had in the last {STALE_SECONDS} s")

    def _send_watched(self, plays):
        self.send_plays("watched", plays)
        before, _ = self._watched.pop()
        after = before | {play["player"]: before.get(play["player"], 0) + play["score"] for play in plays}
        self._watched += [(before, time.monotonic()), (after, None)]
