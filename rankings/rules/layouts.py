"""Which rankings a board has, and which of them stay valid after a change of its rules or seasons."""

from collections.abc import Iterable

from msgspec import Struct, structs

from rankings.rules.board import Rules
from rankings.rules.scopes import MEMBERS, TEAMS, Scope

_KINDS_BY_NAME_LENGTH = {
    len("2026"): "year",
    len("2026-08"): "month",
    len("2026-W34"): "week",
    len("2026-08-21"): "day",
}


class Layout(Struct, frozen=True):
    """A board's rules, and the generations in its rankings' names. A rebuilt ranking gets a new generation."""

    rules: Rules
    generation: int
    # Overrides `generation` for rebuilt parts, keyed by period kind or by a season's period name.
    generations: dict[str, int] = {}
    # The previous start and end of each season that is being rebuilt for new dates, keyed by ranking name.
    spans: dict[str, tuple[int, int]] = {}
    # False in a layout from the first release, which ranked teams and not their members.
    ranks_members: bool = True

    def get_generation(self, period: str) -> int:
        return self.generations.get(_get_generation_key(period), self.generation)

    def has_period(self, period: str) -> bool:
        return _get_generation_key(period).partition(":")[0] in self.rules.periods

    def has_scope(self, scope: Scope) -> bool:
        if scope.of_teams:
            return self.rules.teams
        if scope.segment == MEMBERS.segment:
            return self.rules.teams and self.ranks_members
        return not scope.segment or scope.segment in self.rules.segments

    def has_same_period(self, other: Layout, period: str) -> bool:
        """Returns whether `other` has identical rankings for `period`, in the scopes that both layouts have."""
        in_both = self.has_period(period) and other.has_period(period)
        return in_both and self.get_generation(period) == other.get_generation(period)

    def list_extra_scopes(self, other: Layout) -> list[Scope]:
        """Lists the scopes that this layout ranks and the other does not. Segments and members go by name alone."""
        scopes = [TEAMS, MEMBERS] + [Scope(name) for name in self.rules.segments]
        return [scope for scope in scopes if self.has_scope(scope) and not other.has_scope(scope)]

    def derive_next_layout(self, rules: Rules, uncounted_seasons: Iterable[str], new_generation: int) -> Layout:
        """Returns the layout for `rules`. Only the rankings that the change can alter get `new_generation`."""
        if not _strip_to_all_time(rules).has_same_ranking(_strip_to_all_time(self.rules)):
            return Layout(rules, new_generation)
        kinds = set(rules.periods) - set(self.rules.periods)
        if (rules.timezone, rules.day_starts_at) != (self.rules.timezone, self.rules.day_starts_at):
            kinds |= set(rules.periods) - {"all"}
        if rules.week_starts_on != self.rules.week_starts_on:
            kinds |= set(rules.periods) & {"week"}
        parts = (kinds - {"season"}).union(uncounted_seasons)
        return Layout(rules, self.generation, self.generations | dict.fromkeys(parts, new_generation))


def _get_generation_key(period: str) -> str:
    if period == "all" or period.startswith(("season", "merge")):
        return period
    return _KINDS_BY_NAME_LENGTH[len(period)]


def _strip_to_all_time(rules: Rules) -> Rules:
    return structs.replace(rules, periods=("all",), segments=(), teams=False)
