"""A form field for a match's sides and result."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from django import forms
from django.utils.translation import gettext as _

from rankings.features.scorekeeper.forms.player_field import PlayerChoiceWidget, parse_player_choices
from rankings.features.search.player_choice import PlayerChoice
from rankings.rules.board import MAX_PLAYERS, Rules
from rankings.rules.matches import MAX_POINTS, SentSide
from rankings.rules.sides import Side
from rankings.web.inputs import NumberField

# Entry modes for a match's result.
BY_WINNER, BY_POINTS, BY_PLACES = "winner", "points", "places"
DRAW = "draw"


class SideFormValue(NamedTuple):
    player_choices: Sequence[PlayerChoice] = ()
    won: bool = False
    points: str = ""
    place: str = ""
    retired: bool = False  # it did not finish
    team: str = ""


class MatchFormValue(NamedTuple):
    by: str
    sides: Sequence[SideFormValue] = ()
    is_draw: bool = False


def get_default_entry_mode(rules: Rules) -> str:
    """Returns the entry mode that is preselected for a board with `rules`."""
    if rules.tiebreaks:
        return BY_POINTS
    return BY_PLACES if len(rules.place_points or ()) > 2 else BY_WINNER


def to_form_value(sides: Sequence[Side], names: Mapping[str, str]) -> MatchFormValue:
    """Converts the `sides` of a logged match to the field's value."""
    side_values = [
        SideFormValue(
            [PlayerChoice(names.get(player, player), player) for player in side.players],
            points="" if side.points is None else str(side.points),
            place=str(side.place or ""),
            retired=side.place is None,
            team=side.team or "",
        )
        for side in sides
    ]
    points = [side.points for side in sides if side.points is not None]
    places_by_points = [1 + sum(other > own for other in points) for own in points]
    return MatchFormValue(BY_POINTS if places_by_points == [side.place for side in sides] else BY_PLACES, side_values)


class SidesWidget(PlayerChoiceWidget):
    template = "scorekeeper/sides_field.html"
    use_fieldset = True

    def __init__(self, suggestions_url: str, teams: Sequence[str] | None) -> None:
        super().__init__(suggestions_url)
        self.teams = teams

    def value_from_datadict(self, data: Any, files: Any, name: str) -> MatchFormValue:
        """Parses the sides in document order. The names of each side's inputs contain its number."""
        numbers = [found[1] for key in data if (found := re.fullmatch(rf"{name}-([0-9]+)-player", key))]
        winner = data.get(f"{name}-winner")
        sides = [
            SideFormValue(
                parse_player_choices(data, f"{name}-{number}-player"),
                won=winner == number,
                points=data.get(f"{name}-{number}-points", "").strip(),
                place=data.get(f"{name}-{number}-place", "").strip(),
                retired=f"{name}-{number}-retired" in data,
                team=data.get(f"{name}-{number}-team", "").strip(),
            )
            for number in numbers
        ]
        return MatchFormValue(data.get(f"{name}-by", ""), sides, winner == DRAW)

    def build_context(self, value: MatchFormValue) -> dict[str, Any]:
        modes = {BY_WINNER: _("Who won"), BY_POINTS: _("Points"), BY_PLACES: _("Places")}
        sides = list(value.sides) + [SideFormValue()] * (2 - len(value.sides))
        # A match that was sent with both places and points keeps both when it is corrected.
        keeps_points = value.by == BY_PLACES and any(side.points for side in sides)
        return {"match": value, "sides": sides, "modes": modes, "teams": self.teams, "keeps_points": keeps_points}


class SidesField(forms.Field):
    """Cleans to a pair for each side: its player choices, and a `SentSide` with no players yet."""

    def __init__(self, suggestions_url: str, teams: Sequence[str] | None) -> None:
        super().__init__(label=_("Match"), widget=SidesWidget(suggestions_url, teams))

    def clean(self, value: MatchFormValue) -> list[tuple[Sequence[PlayerChoice], SentSide]]:
        if any(
            not side.player_choices and (side.won or side.points or side.place or side.retired) for side in value.sides
        ):
            raise forms.ValidationError(_("A side has a result and no player."))
        sides = [side for side in value.sides if side.player_choices]
        if len(sides) < 2:
            raise forms.ValidationError(_("Pick the players of at least two sides."))
        if sum(len(side.player_choices) for side in sides) > MAX_PLAYERS:
            raise forms.ValidationError(_("A match can have up to %(most)s players.") % {"most": MAX_PLAYERS})
        if value.by == BY_POINTS:
            results = [SentSide([], points=_parse_points(side.points)) for side in sides]
        elif value.by == BY_PLACES:
            results = _parse_by_places(sides)
        else:
            results = _parse_by_winner(sides, value.is_draw)
        for side, result in zip(sides, results, strict=True):
            result.team = side.team or None
        return [(side.player_choices, result) for side, result in zip(sides, results, strict=True)]


def _parse_by_winner(sides: Sequence[SideFormValue], is_draw: bool) -> list[SentSide]:
    if not is_draw and not any(side.won for side in sides):
        raise forms.ValidationError(_("Say who won, or that it was a draw."))
    return [SentSide([], place=1 if is_draw or side.won else 2) for side in sides]


def _parse_by_places(sides: Sequence[SideFormValue]) -> list[SentSide]:
    """Parses the places and any points. If no place is given, finishers are placed in input order."""
    finishers = [side for side in sides if not side.retired]
    if 0 < sum(bool(side.place) for side in finishers) < len(finishers):
        raise forms.ValidationError(_("Give every finisher a place, or leave them all empty for the order shown."))
    place_field, finisher_count = NumberField(is_integer=True, min_value=1, max_value=10**6), 0
    results = []
    for side in sides:
        finisher_count += not side.retired
        place = None if side.retired else int(place_field.clean(side.place or finisher_count) or 0)
        results.append(SentSide([], place=place, points=_parse_points(side.points) if side.points else None))
    return results


def _parse_points(text: str) -> Any:
    required = {"required": _("Give every side its points.")}
    return NumberField(min_value=-MAX_POINTS, max_value=MAX_POINTS, error_messages=required).clean(text)
