"""Form fields for entering a match or a score, and their conversion to a `ValidatedPlay`."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django import forms
from django.utils.translation import gettext as _
from msgspec import structs

from rankings.engine.board_cache import BoardSnapshot
from rankings.features.scorekeeper.forms.player_field import build_player_field
from rankings.features.scorekeeper.forms.scores import build_score_fields, build_score_input, collect_prefixed_fields
from rankings.features.scorekeeper.forms.sides_field import MatchFormValue, SidesField, get_default_entry_mode
from rankings.features.search.player_choice import list_recent_teams, resolve_player_choice, resolve_team
from rankings.rules.board import convert_to_struct
from rankings.rules.matches import SentMatch, SentSide, check_match
from rankings.rules.names import normalize_name
from rankings.rules.plays import SentPlay, ValidatedPlay, check_play
from rankings.rules.problems import Invalid
from rankings.web.inputs import SuggestingInput


def build_entry_fields(board: BoardSnapshot, suggestions_url: str) -> dict[str, forms.Field]:
    """Builds the fields for one result under the board's latest rules. `suggestions_url` serves `suggest_players`."""
    rules = board.latest.rules
    teams = list_recent_teams(board) if rules.teams else None
    if rules.takes_matches:
        sides = SidesField(suggestions_url, teams)
        sides.initial = MatchFormValue(get_default_entry_mode(rules))
        return {"sides": sides}
    fields = {"player": build_player_field(suggestions_url), **build_score_fields(rules)}
    for name in rules.segments:
        fields[f"segments.{name}"] = forms.CharField(label=name, required=False)
    if teams is not None:
        fields["team"] = forms.CharField(label=_("Team"), required=False, widget=SuggestingInput(lambda: teams))
    return fields


def validate_entry(
    board: BoardSnapshot,
    cleaned_data: Mapping[str, Any],
    play_id: str,
    *,
    by_admin: bool,
    played_at: datetime | None = None,
) -> ValidatedPlay:
    """Converts `cleaned_data` to a play or a match. An admin's form may also have `name` and `team_name`."""
    rules = board.latest.rules
    if rules.takes_matches:
        return check_match(rules, SentMatch(play_id, resolve_sides(board, cleaned_data, by_admin=by_admin)), played_at)
    fields = {
        "id": play_id,
        "player": resolve_player_choice(board, cleaned_data["player"], by_admin=by_admin),
        "name": cleaned_data.get("name"),
        "attempts": cleaned_data.get("attempts", 1),
        "tiebreaks": collect_prefixed_fields(cleaned_data, "tiebreaks"),
        "segments": collect_prefixed_fields(cleaned_data, "segments"),
        "team": resolve_team(list_recent_teams(board), cleaned_data["team"]) if cleaned_data.get("team") else None,
        "team_name": cleaned_data.get("team_name"),
    }
    return check_play(rules, convert_to_struct(fields | build_score_input(rules, cleaned_data), SentPlay), played_at)


def resolve_sides(board: BoardSnapshot, cleaned_data: Mapping[str, Any], *, by_admin: bool) -> list[SentSide]:
    """Finds the players and teams of the field `sides`."""
    teams = list_recent_teams(board) if board.latest.rules.teams else []
    sides: list[SentSide] = []
    # New players are not stored yet, so duplicates such as "Cy" and "cy" are detected by normalized name.
    seen: set[str] = set()
    for choices, side in cleaned_data["sides"]:
        players = [resolve_player_choice(board, choice, by_admin=by_admin) for choice in choices]
        for choice, player in zip(choices, players, strict=True):
            identity = normalize_name(player) if choice.is_new else player
            if player in seen or identity in seen:
                raise Invalid("sides", _("“%(name)s” is in the match twice.") % {"name": choice.text})
            seen |= {player, identity}
        sides.append(structs.replace(side, players=players, team=side.team and resolve_team(teams, side.team)))
    return sides
