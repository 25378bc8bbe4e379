"""Clients that compete for seats in a league with 8-second seasons, and record their scores."""

import itertools
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

from tests.chaos.audit import retry_check
from tests.chaos.caller import TIMEOUT_SECONDS, InvariantError

BOARD = "/boards/rivals"
PLAYERS = [f"rival-{number}" for number in range(40)]
DIVISIONS, SIZE = ["bronze", "silver", "gold"], 4
SEASON, SEASONS_PER_KILL = timedelta(seconds=8), 2
RULES = {
    "periods": ["all", "season"],
    "league": {"period": "season", "divisions": DIVISIONS, "size": SIZE, "promote": 1, "demote": 1},
    "tiers": [{"name": "Winner", "top": 1, "for": "league"}],
    "finalize_after": 0,
}


class LeagueClients:
    """Adds two steps to `traffic` that send plays, which take seats."""

    def __init__(self, traffic, kills):
        self.traffic, self.call = traffic, traffic.call
        self.scores = defaultdict(Counter)  # by season, then by player
        self.played = []
        self.divisions = Counter()  # each player's, after the seasons that have been audited
        self._numbers = itertools.count()
        self.call("POST", "/boards", {"slug": "rivals", **RULES})
        self.ends = {}  # of the seasons that have yet to be audited
        start = datetime.now(UTC)
        for number in range(SEASONS_PER_KILL * kills):
            times = {"starts_at": start + number * SEASON, "ends_at": start + (number + 1) * SEASON}
            season = {name: boundary.isoformat() for name, boundary in times.items()}
            self.call("POST", "/seasons", {"slug": f"rivals-{number}", "boards": ["rivals"], **season})
            self.ends[f"season:rivals-{number}"] = times["ends_at"]
        traffic.extra_steps += [self.send_play, self.send_play]

    def send_play(self):
        generator = self.traffic.random
        play = {
            "id": f"rival-{next(self._numbers)}",
            "player": generator.choice(PLAYERS),
            "score": generator.randint(1, 9),
        }
        results = self.call("POST", f"{BOARD}/plays", play).json()["results"]
        self.played += [(result["period"], play["player"], play["score"]) for result in results[1:]]

    def verify_seasons(self):
        """Checks the seats, tables, divisions, awards and history of the seasons that ended since the last audit."""
        while self.played:
            season, player, score = self.played.pop()
            self.scores[season][player] += score
        for season in [season for season, end in self.ends.items() if end < datetime.now(UTC)]:
            self._check_season(season)
            if self.scores[season]:
                retry_check(TIMEOUT_SECONDS, self._check_last_sample, season)
            del self.ends[season]

    def _check_season(self, season):
        scores, cohorts = self.scores[season], {}
        for player in scores:
            reply = self.call("GET", f"{BOARD}/league/{player}", period=season).json()
            if not reply["settled"] or reply["division"] != DIVISIONS[self.divisions[player]]:
                raise InvariantError(
                    f"{player} should have a settled seat in {DIVISIONS[self.divisions[player]]}: {reply}"
                )
            cohorts[reply["cohort"]] = reply
        seated = [(entry["player"], entry["score"]) for cohort in cohorts.values() for entry in cohort["entries"]]
        if sorted(seated) != sorted(scores.items()):
            raise InvariantError(f"the cohorts of {season} do not contain each of its players once, with their score")
        sizes = [(cohort["division"], len(cohort["entries"])) for cohort in cohorts.values()]
        incomplete = [division for division, size in sizes if size < SIZE]
        if any(size > SIZE for _, size in sizes) or len(incomplete) > len(set(incomplete)):
            raise InvariantError(f"the cohorts of {season} have the sizes {sizes}")
        for cohort in cohorts.values():
            self._apply_promotions(season, cohort["entries"])
        self.call("POST", f"{BOARD}/awards/finalize", period=season, top_ups="none")
        awards = self.call("GET", f"{BOARD}/awards", period=season, of="league").json()["awards"]
        if sorted(award["player"] for award in awards) != sorted(c["entries"][0]["player"] for c in cohorts.values()):
            raise InvariantError(f"the awards of {season} are not those of its tables")

    def _check_last_sample(self, season):
        history = self.call("GET", f"{BOARD}/history", period=season).json()
        last = [point["top"] for point in history["points"] if point["at"] == history["ends_at"]]
        if [{entry["player"]: entry["score"] for entry in top} for top in last] != [self.scores[season]]:
            raise InvariantError(f"{season} should have one last sample, with its final scores: {last}")

    def _apply_promotions(self, season, entries):
        scores = [entry["score"] for entry in entries]
        if scores != sorted(scores, reverse=True):
            raise InvariantError(f"a table of {season} is out of order: {entries}")
        best, last = entries[0]["player"], entries[-1]["player"]
        self.divisions[best] = min(self.divisions[best] + 1, len(DIVISIONS) - 1)
        if len(entries) == SIZE:
            self.divisions[last] = max(self.divisions[last] - 1, 0)
