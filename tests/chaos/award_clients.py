"""Clients that claim the same awards concurrently while the lists are revised, and record each response."""

import itertools
import time
from collections import Counter, defaultdict
from datetime import date, timedelta

from tests.chaos.caller import InvariantError
from tests.chaos.traffic import PLAYERS

BOARD = "/boards/prizes"
GOLD, SILVER = 2, 8
REVISIONS_PER_WEEK = 4
RULES = {"periods": ["week"], "ties": "shared", "tiers": [{"name": "G", "top": GOLD}, {"name": "S", "top": SILVER}]}


class AwardClients:
    """Adds three steps to `traffic`: one sends plays and finalizes past weeks, and two claim their awards."""

    def __init__(self, traffic):
        self.traffic, self.call = traffic, traffic.call
        self.scores = defaultdict(Counter)  # by week, then by player
        self.weeks = []  # those that have been finalized, oldest first
        self.owners = {}  # by award id: its week and player
        self.granted = defaultdict(dict)  # by award id: each payer that got a 200, and the claim that came with it
        self._numbers = itertools.count()
        self.call("POST", "/boards", {"slug": "prizes", **RULES})
        traffic.extra_steps += [
            self.update_week,
            lambda: self.claim_latest_awards("east"),
            lambda: self.claim_latest_awards("west"),
        ]

    def update_week(self):
        number, generator = next(self._numbers), self.traffic.random
        monday = date(2000, 1, 3) + timedelta(weeks=number // REVISIONS_PER_WEEK)
        week, played_at = f"{monday:%G-W%V}", f"{monday}T00:00:00Z"
        scores = {player: generator.randint(1, 20) for player in generator.sample(PLAYERS[:60], 4)}
        plays = [{"id": f"{number}-{p}", "player": p, "score": s, "played_at": played_at} for p, s in scores.items()]
        self.call("POST", f"{BOARD}/plays", plays)
        self.scores[week].update(scores)
        self.finalize_week(week)
        if week not in self.weeks:
            self.weeks.append(week)
        time.sleep(0.3)

    def finalize_week(self, week):
        self.call("POST", f"{BOARD}/awards/finalize", period=week, top_ups="none")

    def list_awards(self, week):
        awards, page = [], {}
        while True:
            reply = self.call("GET", f"{BOARD}/awards", period=week, limit=5, **page).json()
            awards += reply["awards"]
            if not reply["next_cursor"]:
                return awards
            page = {"cursor": reply["next_cursor"]}

    def claim_latest_awards(self, payer):
        for week in self.weeks[-1:]:
            self.claim_awards(week, payer)
        time.sleep(0.3)

    def claim_awards(self, week, payer):
        awards = self.list_awards(week)
        for award in awards:
            if self.owners.setdefault(award["id"], (week, award["player"])) != (week, award["player"]):
                raise InvariantError(f"two awards have the id {award['id']}")
            if award["claim"] is None and (reply := self.claim_award(award["id"], payer, (200, 404, 409))).is_success:
                self.granted[award["id"]][payer] = reply.json()["claim"]
        return awards

    def claim_award(self, award_id, payer, expect):
        return self.call("POST", f"/awards/{award_id}/claim", {"claim_id": payer}, expect=expect)

    def verify_awards(self):
        """Checks that each list is its ranking's, and that each award was granted once and is still claimed."""
        for week in self.weeks:
            self.finalize_week(week)
            awards = self.claim_awards(week, "auditor")
            if sorted((award["player"], award["tier"]) for award in awards) != sorted(self._iter_expected_awards(week)):
                raise InvariantError(f"the awards of {week} are not those of its ranking")
            if lost := [award["id"] for award in awards if award["id"] not in self.granted]:
                raise InvariantError(f"{lost[:5]} are claimed, and no client received a 200 for them")
        if len(set(self.owners.values())) != len(self.owners):
            raise InvariantError("an award has changed its id")
        for award_id, grants in self.granted.items():
            if len(grants) > 1:
                raise InvariantError(f"the award {award_id} was granted to {sorted(grants)}")
            for payer, claim in grants.items():
                if self.claim_award(award_id, payer, [200]).json()["claim"] != claim:
                    raise InvariantError(f"the claim on {award_id} has changed")

    def _iter_expected_awards(self, week):
        scores = {player: score for player, score in self.scores[week].items() if player not in self.traffic.hidden}
        for player, score in scores.items():
            rank = 1 + sum(other_score > score for other_score in scores.values())
            if rank <= SILVER:
                yield player, "G" if rank <= GOLD else "S"
