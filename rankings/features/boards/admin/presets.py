"""Preset rules for a new board."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    title: str
    description: str
    rules: dict[str, Any]


PRESETS = {
    "high-score": Preset(
        "High score", "Each player's best play counts. All-time and weekly rankings.", {"operator": "best"}
    ),
    "time-trial": Preset(
        "Time trial",
        "The fastest time wins, to a thousandth of a second, shown as 1:23.040.",
        {"operator": "best", "order": "low", "decimals": 3, "display": "duration", "min_score": "0.001"},
    ),
    "weekly-points": Preset(
        "Weekly points", "Points add up, and each Monday starts a new ranking.", {"periods": ["week", "all"]}
    ),
    "weekly-league": Preset(
        "Weekly league",
        "Players compete each week in cohorts of 30. The top 7 go up a division, and the bottom 5 go down.",
        {"periods": ["week", "all"], "league": {"period": "week"}},
    ),
    "win-rate": Preset(
        "Win rate",
        "Wins divided by games, for those who have played ten. Send 1 for a win and 0 for a loss.",
        {"operator": "ratio", "decimals": 3, "min_attempts": 10, "ties": "shared", "periods": ["all", "month"]},
    ),
    "ladder": Preset(
        "Ladder",
        "Enter who beat whom, and each player gets an Elo rating. For chess, table tennis or ranked play.",
        {"operator": "rating", "ties": "shared", "periods": ["all"]},
    ),
    "football-league": Preset(
        "Football league",
        "3 points for a win and 1 for a draw. Goal difference settles ties, and then goals scored.",
        {
            "place_points": [3],
            "draw_points": 1,
            "tiebreaks": [{"name": "difference", "order": "high"}, {"name": "scored", "order": "high"}],
            "ties": "shared",
            "periods": ["all"],
        },
    ),
    "race-series": Preset(
        "Race series",
        "25 points for first place, down to 1 for tenth. More wins settle ties, and then more second places.",
        {"place_points": [25, 18, 15, 12, 10, 8, 6, 4, 2, 1], "countback": 10, "ties": "shared", "periods": ["all"]},
    ),
    "blank": Preset("Something else", "Start from the defaults, and set each rule yourself.", {}),
}
