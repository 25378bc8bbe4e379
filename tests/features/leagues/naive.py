"""A reference model of a weekly league, built on the reference model of rankings."""

from dataclasses import dataclass, field

from tests.engine.naive import Model

DIVISIONS = ["bronze", "silver", "gold"]


@dataclass
class Cohort:
    week: str
    division: int
    rules: dict
    seats: list = field(default_factory=list)  # None where a player has been erased
    settled: list | None = None


@dataclass
class League:
    model: Model
    rules: dict
    week: str = ""
    cohorts: list = field(default_factory=list)
    moves: dict = field(default_factory=dict)

    def find_cohort(self, player, week):
        return next((cohort for cohort in self.cohorts if cohort.week == week and player in cohort.seats), None)

    def assign_seat(self, play):
        player = play.player
        if self.model.is_in_period(play, self.week) and player not in self.model.hidden:
            if self.find_cohort(player, self.week):
                return
            running = [cohort for cohort in self.cohorts if cohort.week == self.week]
            rules, division = running[0].rules if running else self.rules, self.find_division(player)
            self.moves.pop(player, None)
            cohort = next((c for c in running if c.division == division and len(c.seats) < rules["size"]), None)
            if cohort is None:
                self.cohorts.append(cohort := Cohort(self.week, division, rules))
            cohort.seats.append(player)

    def find_division(self, player):
        """Returns the next division of `player`, and settles their last cohort first if its week has ended."""
        last_cohort = next((cohort for cohort in reversed(self.cohorts) if player in cohort.seats), None)
        if last_cohort is None:
            return self.moves.get(player, 0)
        rows = self.settle_cohort(last_cohort) if last_cohort.week != self.week else []
        zone = next((zone for _, occupant, _, zone in rows if occupant == player), "stay")
        return self.moves.get(player, last_cohort.division + {"up": 1, "stay": 0, "down": -1}[zone])

    def compute_table(self, cohort):
        """Returns (rank, player, score, zone) for each player in `cohort`, from the current ranking."""
        ranked = [row for row in self.model.compute_ranking(cohort.week) if row.entrant in cohort.seats]
        scores = {row.entrant: self.model.round_score(row.score) for row in ranked}
        for occupant in cohort.seats:
            if occupant and occupant not in self.model.hidden:
                scores.setdefault(occupant, None)
        rows = []
        for rank, (player, score) in enumerate(scores.items(), 1):
            zone = "stay"
            if rank <= cohort.rules["promote"] and score is not None and cohort.division < len(DIVISIONS) - 1:
                zone = "up"
            if rank > cohort.rules["size"] - cohort.rules["demote"] and cohort.division > 0:
                zone = "down"
            rows.append((rank, player, score, zone))
        return rows

    def settle_cohort(self, cohort):
        if cohort.settled is None:
            cohort.settled = self.compute_table(cohort)
        return cohort.settled

    def settle_all(self):
        for cohort in self.cohorts:
            if cohort.week != self.week:
                self.settle_cohort(cohort)

    def get_table(self, cohort):
        rows = self.compute_table(cohort) if cohort.week == self.week else self.settle_cohort(cohort)
        return [row for row in rows if row[1] not in self.model.hidden]

    def list_winners(self, week):
        """Returns (player, division) for the top ranked player of each cohort in `week`."""
        winners = set()
        for cohort in self.cohorts:
            if cohort.week == week and (rows := self.get_table(cohort)) and rows[0][2] is not None:
                winners.add((rows[0][1], DIVISIONS[cohort.division]))
        return winners

    def erase_player(self, player):
        self.moves.pop(player, None)
        for cohort in self.cohorts:
            cohort.seats = [None if occupant == player else occupant for occupant in cohort.seats]
            cohort.settled = cohort.settled and [row for row in cohort.settled if row[1] != player]
