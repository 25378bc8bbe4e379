"""Clients that send late and voided matches to an Elo board, and recompute its ratings independently."""

import itertools
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from tests.chaos.caller import TIMEOUT_SECONDS, InvariantError

BOARD = "/boards/ladder"
PLAYERS = [f"duelist-{number}" for number in range(30)]
# A change to an early match has too many later results to recompute within its request.
INITIAL_MATCH_COUNT = 4000


class MatchClients:
    """Adds three steps to `traffic`: two send matches, and one voids or restores them."""

    def __init__(self, traffic):
        self.traffic, self.call = traffic, traffic.call
        self.matches, self.voided = [], set()
        self._numbers = itertools.count()
        self._start = datetime.now(UTC) - timedelta(days=30)
        self.call("POST", "/boards", {"slug": "ladder", "operator": "rating", "decimals": 2, "periods": ["all"]})
        for _ in range(INITIAL_MATCH_COUNT // 1000):
            batch = [self._build_match(delay_seconds=0) for _ in range(1000)]
            self.call("POST", f"{BOARD}/matches", batch)
            self.matches += batch
        traffic.extra_steps += [self.send_match, self.send_match, self.toggle_void]

    def _build_match(self, delay_seconds):
        """Returns a match with a unique `played_at`, so that the order does not depend on arrival."""
        number = next(self._numbers)
        played_at = self._start + timedelta(seconds=number - delay_seconds, microseconds=number)
        pair = enumerate(self.traffic.random.sample(PLAYERS, 2), 1)
        sides = [{"players": [player], "place": place} for place, player in pair]
        return {"id": f"duel-{number}", "played_at": played_at.isoformat(timespec="microseconds"), "sides": sides}

    def send_match(self):
        match = self._build_match(delay_seconds=self.traffic.random.choice([0, 0, 0, 20]))
        self.call("POST", f"{BOARD}/matches", match)
        self.matches.append(match)
        time.sleep(0.1)

    def toggle_void(self):
        generator = self.traffic.random
        match_id = generator.choice(self.matches if generator.random() < 0.2 else self.matches[-100:])["id"]
        self.voided ^= {match_id}
        self.call("PATCH", f"{BOARD}/matches/{match_id}", {"voided": match_id in self.voided, "reason": "chaos"})
        time.sleep(1)

    def verify_ratings(self):
        """Checks every rating, after any recomputation has finished."""
        ratings = defaultdict(lambda: 1500)
        for match in sorted(self.matches, key=lambda match: match["played_at"]):
            if match["id"] not in self.voided:
                winner, loser = (side["players"][0] for side in match["sides"])
                change = 32 * (1 - 1 / (1 + 10 ** ((ratings[loser] - ratings[winner]) / 400)))
                ratings[winner] += change
                ratings[loser] -= change
        expected = {player: round(rating, 2) for player, rating in ratings.items()}
        first = self.matches[0]["id"]
        unchanged = {"voided": first in self.voided, "reason": "chaos"}
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            is_recomputing = self.call("PATCH", f"{BOARD}/matches/{first}", unchanged).json().get("pending")
            actual = {player: score for player, (_, score, _) in self.call.list_rows("ladder").items()}
            if actual == expected and not is_recomputing:
                return
            if time.monotonic() > deadline:
                raise InvariantError(f"the ladder shows {actual}, and its matches give {expected}")
            time.sleep(0.5)
