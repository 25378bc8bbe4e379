"""A brute-force reference model of matches, which recomputes everything on each query.

Its only product code is the formula for OpenSkill draws, which tests/rules/test_ratings.py compares with the
library.
"""

import math
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from fractions import Fraction

from openskill.models import PlackettLuce

from rankings.rules.rating_draws import has_multi_side_draw, rate_multi_side_draw


@dataclass
class Match:
    id: str
    played_at: datetime
    sides: list  # (players, goals) pairs; goals is None if the side did not finish
    voided: bool = False

    @property
    def players(self):
        return [player for players, _ in self.sides for player in players]

    @property
    def places(self):
        finished = [goals for _, goals in self.sides if goals is not None]
        return [None if goals is None else 1 + sum(other > goals for other in finished) for _, goals in self.sides]


@dataclass
class Model:
    rules: dict
    matches: list = field(default_factory=list)  # in sequence number order
    hidden: set = field(default_factory=set)
    season: tuple | None = None

    def replace_player(self, old, new):
        for match in self.matches:
            match.sides = [([new if p == old else p for p in players], goals) for players, goals in match.sides]

    def list_counted_matches(self, period):
        def is_in_period(played_at):
            if period.startswith("season"):
                return self.season[0] <= played_at < self.season[1]
            return period in ("all", "{}-W{:02}".format(*played_at.isocalendar()))

        return sorted(
            (match for match in self.matches if not match.voided and is_in_period(match.played_at)),
            key=lambda m: m.played_at,
        )

    def compute_ranking(self, period):
        """Lists (rank, player, score, won, drawn, lost), with shared ranks, by rank and then by player."""
        matches = self.list_counted_matches(period)
        records = {}
        for match in matches:
            for (players, _), place in zip(match.sides, match.places, strict=True):
                column = 2 if place != 1 else int(match.places.count(1) > 1)
                for player in players:
                    records.setdefault(player, [0, 0, 0])[column] += 1
        sort_keys = self.compute_points(matches) if self.rules["place_points"] else self.compute_ratings(matches)
        sort_keys = {
            player: sort_key
            for player, sort_key in sort_keys.items()
            if player not in self.hidden and sum(records[player]) >= self.rules["min_attempts"]
        }
        return sorted(
            (1 + sum(other > sort_key for other in sort_keys.values()), player, sort_key[0], *records[player])
            for player, sort_key in sort_keys.items()
        )

    def round_score(self, number):
        scale = 10 ** self.rules["decimals"]
        units = math.floor(abs(Fraction(number)) * scale + Fraction(1, 2))
        return Decimal(units if number >= 0 else -units) / scale

    def compute_points(self, matches):
        rules, results = self.rules, {}
        for match in matches:
            for n, ((players, goals), place) in enumerate(zip(match.sides, match.places, strict=True)):
                tied_count = match.places.count(place)
                if place is None:
                    score = 0
                elif tied_count > 1 and rules["draw_points"] is not None:
                    score = rules["draw_points"]
                else:
                    score = Fraction(sum(rules["place_points"][place - 1 :][:tied_count]), tied_count)
                others = [
                    other_goals for k, (_, other_goals) in enumerate(match.sides) if k != n and other_goals is not None
                ]
                sort_key = [self.round_score(score)]
                if rules["tiebreaks"]:
                    sort_key.append(0 if goals is None else goals - max(others, default=0))
                sort_key += [int(place == k + 1) for k in range(rules["countback"] or 0)]
                for player in players:
                    results.setdefault(player, []).append(sort_key)
        return {
            player: [
                sum(column) for column in zip(*sorted(sort_keys, reverse=True)[: rules["count_best"]], strict=True)
            ]
            for player, sort_keys in results.items()
        }

    def compute_ratings(self, matches):
        system, model, player_ratings = self.rules["rating"], PlackettLuce(), {}
        for match in matches:
            ranks = [place or 99 for place in match.places]
            if system["system"] == "openskill":
                teams = [
                    [player_ratings.get(player) or model.rating() for player in players] for players, _ in match.sides
                ]
                if has_multi_side_draw(places := [place or math.inf for place in match.places]):
                    ratings = [[(player.mu, player.sigma) for player in team] for team in teams]
                    rated = [model.rating(*rating) for rating in rate_multi_side_draw(model, ratings, places)]
                else:
                    rated = [each for team in model.rate(teams, ranks) for each in team]
                player_ratings |= zip(match.players, rated, strict=True)
                continue
            means = [
                sum(player_ratings.get(p, system["start"]) for p in players) / len(players)
                for players, _ in match.sides
            ]
            for n, (players, _) in enumerate(match.sides):
                residuals = [
                    (ranks[n] < ranks[k]) + (ranks[n] == ranks[k]) / 2 - 1 / (1 + 10 ** ((means[k] - means[n]) / 400))
                    for k in range(len(means))
                    if k != n
                ]
                for player in players:
                    player_ratings[player] = player_ratings.get(player, system["start"]) + system["k"] * sum(
                        residuals
                    ) / len(residuals)
        return {
            p: [self.round_score(r.ordinal() if system["system"] == "openskill" else r)]
            for p, r in player_ratings.items()
        }
