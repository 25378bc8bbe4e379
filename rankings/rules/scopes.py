"""A ranking's scope: all players, the teams, one segment's players, one team's members, or a merge."""

from typing import NamedTuple

OF_DIVISION = "league/"


class Scope(NamedTuple):
    """The entrants of a ranking. Use PLAYERS, TEAMS, MERGED, or `Scope("country", "JP")` for a segment."""

    segment: str = ""
    value: str = ""
    of_teams: bool = False
    is_merged: bool = False
    division: str = ""  # of a league. Only awards have it, since a league adds no ranking

    @classmethod
    def from_text(cls, text: str) -> Scope:
        """Reads a scope back from its `text`."""
        if text == TEAMS.text:
            return TEAMS
        if text == MERGED.text:
            return MERGED
        if text.startswith(OF_DIVISION):
            return cls(division=text.removeprefix(OF_DIVISION))
        segment, _, value = text.partition(":")
        return cls(segment, value)

    @property
    def text(self) -> str:
        """Writes the scope as SQL and Redis store it: empty, `teams`, `merged`, or such as `country:JP`."""
        if self.segment:
            return f"{self.segment}:{self.value}"
        if self.division:
            return OF_DIVISION + self.division
        if self.is_merged:
            return "merged"
        return "teams" if self.of_teams else ""


PLAYERS, TEAMS = Scope(), Scope(of_teams=True)
# A merge's results use this scope, which separates them from the rankings that are aggregated from the log.
MERGED = Scope(is_merged=True)
# Each team's members are ranked like a segment's players, by their plays for it. No segment may have this name.
MEMBERS = Scope("team")


def build_members_scope(team: str) -> Scope:
    return Scope(MEMBERS.segment, team)
