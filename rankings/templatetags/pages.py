from typing import Any

from django import template

register = template.Library()

# Max characters in a row's other cells that leave room for the name: on a phone, and on the wall screen.
PHONE_CHARACTERS, WALL_CHARACTERS = 15, 26
TIER_CHARACTERS = 7
# Max length of a score that fits on one line of a phone's podium.
PODIUM_CHARACTERS = 9


@register.filter
def format_thousands(number: int) -> str:
    return f"{number:,}"


@register.filter
def get_overflow_classes(rows: list[dict[str, Any]]) -> str:
    """Returns the CSS classes that hide a table's secondary columns on the screens where `rows` would overflow."""
    widths = [max(map(len, column)) for column in zip(*map(_list_narrow_cells, rows), strict=True)]
    limits = {"crowds-phone": PHONE_CHARACTERS, "crowds-wall": WALL_CHARACTERS}
    return " ".join(name for name, limit in limits.items() if sum(widths) > limit)


def _list_narrow_cells(row: dict[str, Any]) -> list[str]:
    """Lists the cells of `row` that a narrow table displays, besides the name."""
    secondary_cells = row["record"] or row["extras"][:1] or [row["tier"][:TIER_CHARACTERS]]
    return [row["rank"], row["score"], *secondary_cells]


@register.filter
def has_long_scores(podium: list[dict[str, Any]]) -> bool:
    return any(len(row["score"]) > PODIUM_CHARACTERS for row in podium)


@register.simple_tag
def build_league_link(page_request: Any, player: str, of_teams: bool) -> str:
    """Returns the URL of the league's current period, or of the cohort of `player` on a player's page."""
    return page_request.build_league_link("" if of_teams else player, period=None)
