"""Builds the POST data of the entry form."""

import secrets


def build_player_choices(name, *players):
    """`+ana` is explicitly added, `=ana` is selected by id, and `ana` is only typed."""
    choices = [{"+": "new", "=": f"id:{player[1:]}"}.get(player[0], "") for player in players]
    return {name: [player.lstrip("+=") for player in players], f"{name}-choice": choices}


def build_score_form(player, points, **extra_fields):
    return {"form_id": secrets.token_hex(8), "score": points} | build_player_choices("player", player) | extra_fields


def build_match_form(*sides, by="winner", winner="1", **results):
    """Each side is its players with commas between. A result such as `points=[2, 1]` has a value for each side."""
    values = {"form_id": secrets.token_hex(8), "sides-by": by, "sides-winner": winner}
    for number, side in enumerate(sides, 1):
        values |= build_player_choices(f"sides-{number}-player", *side.split(","))
        for name, side_values in results.items():
            if side_values[number - 1] != "":
                values[f"sides-{number}-{name}"] = side_values[number - 1]
    return values
