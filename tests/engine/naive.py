"""A brute-force reference model of rankings, awards and history. It shares no code with the product."""

import math
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from fractions import Fraction


@dataclass
class Play:
    id: str
    player: str
    score: int
    at: datetime
    attempts: int = 1
    tiebreak: int = 0
    country: str | None = None
    team: str | None = None
    voided: bool = False


@dataclass
class Row:
    entrant: str
    score: Fraction
    sort_key: tuple  # the best row has the smallest key
    achieved: tuple  # (play time, sequence number)
    rank: int = 0


@dataclass
class Model:
    rules: dict
    plays: list = field(default_factory=list)  # in sequence number order
    hidden: set = field(default_factory=set)
    season: tuple | None = None
    # The latest award list of one period. `claims` maps award keys to (claim id, tier); erasure sets the tier to None.
    award_list: dict = field(default_factory=dict)
    award_list_has_teams: bool = False
    revision: int = 0
    claims: dict = field(default_factory=dict)
    # Samples of the all-time ranking, as (total, borders, top). Each entry is (tier, rank, player, score).
    samples: list = field(default_factory=list)

    def is_in_period(self, play, period):
        if period.startswith("season"):
            return self.season[0] <= play.at < self.season[1]
        return period in ("all", "{}-W{:02}".format(*play.at.isocalendar()))

    def get_sort_key(self, score, tiebreak):
        signed = None if score is None else -score if self.rules["order"] == "high" else score
        return (signed, tiebreak) if self.rules["tiebreaks"] else (signed,)

    def aggregate_plays(self, plays):
        """Returns the (score, tiebreak) of `plays`. The lower tiebreak wins."""
        match self.rules["operator"]:
            case "last":
                return plays[-1].score, plays[-1].tiebreak
            case "best":
                return min(((p.score, p.tiebreak) for p in plays), key=lambda value: self.get_sort_key(*value))
            case "sum":
                return sum(p.score for p in plays), sum(p.tiebreak for p in plays)
        attempts = sum(p.attempts for p in plays)
        return Fraction(sum(p.score for p in plays), attempts) if attempts else None, sum(p.tiebreak for p in plays)

    def compute_ranking(self, period, country=None, teams=False, members_of=None):
        histories = {}
        for sequence_number, play in sorted(enumerate(self.plays), key=lambda pair: (pair[1].at, pair[0])):
            is_counted = not play.voided and play.player not in self.hidden and self.is_in_period(play, period)
            entrant = play.team if teams else play.player
            if is_counted and entrant and country in (None, play.country) and members_of in (None, play.team):
                histories.setdefault(entrant, []).append((sequence_number, play))
        rows = []
        for entrant, history in histories.items():
            plays = [play for _, play in history]
            if self.rules["operator"] == "ratio" and sum(p.attempts for p in plays) < self.rules["min_attempts"]:
                continue
            sort_keys = [self.get_sort_key(*self.aggregate_plays(plays[: n + 1])) for n in range(len(plays))]
            sequence_number, play = history[
                max(n for n in range(len(plays)) if n == 0 or sort_keys[n] != sort_keys[n - 1])
            ]
            rows.append(
                Row(entrant, Fraction(self.aggregate_plays(plays)[0]), sort_keys[-1], (play.at, sequence_number))
            )
        rows.sort(key=lambda row: (row.sort_key, row.achieved))
        for position, row in enumerate(rows):
            better = [other.sort_key for other in rows if other.sort_key < row.sort_key]
            row.rank = 1 + {"first": position, "shared": len(better), "dense": len(set(better))}[self.rules["ties"]]
        return rows

    def round_score(self, score):
        scale = 10 ** self.rules["decimals"]
        units = math.floor(abs(score) * scale + Fraction(1, 2))
        return Decimal(units if score >= 0 else -units) / scale

    def get_tier(self, row, total, country=None, teams=False):
        audience = "teams" if teams else "players"
        for tier in self.rules["tiers"]:
            if tier.get("for", "players") != ("segment:country" if country else audience):
                continue
            if "top" in tier:
                is_in_tier = row.rank <= tier["top"]
            elif "top_percent" in tier:
                is_in_tier = Fraction(100 * row.rank, total) <= tier["top_percent"]
            else:
                is_in_tier = row.sort_key[0] <= self.get_sort_key(Fraction(tier["min_score"]), 0)[0]
            if is_in_tier:
                return tier["name"]
        return None

    def compute_awards(self, period):
        """Returns {(country, teams, entrant): (rank, tier)} for each entrant in a tier, in rank order."""
        awards = {}
        for country, teams in [(None, False), (None, True), ("JP", False), ("KR", False)]:
            rows = self.compute_ranking(period, country, teams) if self.rules["teams"] or not teams else []
            for row in rows:
                if tier := self.get_tier(row, len(rows), country, teams):
                    awards[country, teams, row.entrant] = (row.rank, tier)
        return awards

    def is_stale(self, period, with_teams):
        """Returns whether any entrant's tier differs from `award_list`. Teams count only if `with_teams`."""
        current_tiers = {
            award_key: tier
            for award_key, (_, tier) in self.compute_awards(period).items()
            if with_teams or not award_key[1]
        }
        return current_tiers != {award_key: tier for award_key, (_, tier) in self.award_list.items()}

    def finalize_awards(self, period):
        """Finalizes `period` with the board's current tiers, which vary only in whether there is a team tier."""
        if not self.revision or self.is_stale(period, with_teams=True):
            self.award_list, self.award_list_has_teams = self.compute_awards(period), self.rules["teams"]
            self.revision += 1

    def get_payable_awards(self):
        return {
            award_key: award
            for award_key, award in self.award_list.items()
            if award_key[1] or award_key[2] not in self.hidden
        }

    def take_sample(self):
        if rows := self.compute_ranking("all"):
            entries = [
                (self.get_tier(row, len(rows)), row.rank, row.entrant, self.round_score(row.score)) for row in rows
            ]
            borders = list({entry[0]: entry for entry in entries if entry[0]}.values())
            self.samples.append((len(rows), borders, entries[: self.rules["keep_top"]]))

    def get_history(self):
        """Returns the samples without hidden players, with the ranks of each top renumbered."""
        points = []
        for total, *parts in self.samples:
            borders, top = ([entry for entry in entries if entry[2] not in self.hidden] for entries in parts)
            ranks = [rank for _, rank, _, _ in top]
            ranks = sorted(set(ranks)) if self.rules["ties"] == "dense" else ranks
            top = [(1 + ranks.index(rank), player, score) for _, rank, player, score in top]
            points.append((total, [(tier, rank, score) for tier, rank, _, score in borders], top))
        return points

    def erase_player(self, player):
        for _, *parts in self.samples:
            for entries in parts:
                entries[:] = [entry for entry in entries if entry[2] != player]
        self.plays = [play for play in self.plays if play.player != player]
        self.hidden.discard(player)
        self.award_list = {
            award_key: award for award_key, award in self.award_list.items() if award_key[1:] != (False, player)
        }
        self.claims |= {
            award_key: (claim_id, None)
            for award_key, (claim_id, _) in self.claims.items()
            if award_key[1:] == (False, player)
        }
