"""A form field for one player, who is selected from a board's players or explicitly added."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import HttpRequest, JsonResponse
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from rankings.engine.board_cache import BoardSnapshot
from rankings.features.search.player_choice import (
    PlayerChoice,
    find_matching_players,
    has_name_or_id,
    list_recent_players,
)
from rankings.rules.text import MAX_TEXT, check_text

# form.js sets a hidden input beside each name to "", NEW, or ID_PREFIX and a player id.
NEW, ID_PREFIX = "new", "id:"


class PlayerChoiceWidget(forms.Widget):
    """Renders `template`, whose player inputs fetch their suggestions from `suggestions_url`."""

    template: str

    class Media:
        css = {"all": ["scorekeeper/form.css"]}
        js = ["scorekeeper/form.js"]

    def __init__(self, suggestions_url: str) -> None:
        super().__init__()
        self.suggestions_url = suggestions_url

    def build_context(self, value: Any) -> dict[str, Any]:
        raise NotImplementedError

    def render(self, name: str, value: Any, attrs: dict[str, Any] | None = None, renderer: Any = None) -> SafeString:
        return render_to_string(
            self.template, {"name": name, "suggestions_url": self.suggestions_url, **self.build_context(value)}
        )


def parse_player_choices(data: Any, name: str) -> list[PlayerChoice]:
    """Parses the player inputs called `name` in `data`, skipping empty ones."""
    hidden_values = iter(data.getlist(f"{name}-choice"))
    choices = []
    for text in data.getlist(name):
        hidden_value = next(hidden_values, "")
        player = hidden_value.removeprefix(ID_PREFIX) if hidden_value.startswith(ID_PREFIX) else ""
        choices.append(PlayerChoice(" ".join(text.split()), player, hidden_value == NEW))
    return [choice for choice in choices if choice.text or choice.player]


class PlayerWidget(PlayerChoiceWidget):
    template = "scorekeeper/player_field.html"

    def value_from_datadict(self, data: Any, files: Any, name: str) -> PlayerChoice | None:
        return next(iter(parse_player_choices(data, name)), None)

    def build_context(self, value: PlayerChoice | None) -> dict[str, Any]:
        return {"choice": value}


def build_player_field(suggestions_url: str) -> forms.Field:
    return forms.Field(label=_("Player"), widget=PlayerWidget(suggestions_url))


def get_search_text(request: HttpRequest) -> str:
    return check_text("q", " ".join(request.GET.get("q", "").split())[:MAX_TEXT])


def build_suggestions_response(names: Mapping[str, str], *, can_add: bool) -> JsonResponse:
    """Returns suggestions for form.js. With `can_add`, it also suggests the typed text as a new player."""
    return JsonResponse({"players": [{"id": pk, "name": name} for pk, name in names.items()], "can_add": can_add})


def suggest_players(request: HttpRequest, board: BoardSnapshot) -> JsonResponse:
    """Suggests the board's players who match `q`, or the most recent players if `q` is empty."""
    text = get_search_text(request)
    players = find_matching_players(board, text) if text else list_recent_players(board)
    visible_players = [player for player in players if not player.hidden]
    can_add = bool(text) and not any(has_name_or_id(player, text) for player in visible_players)
    return build_suggestions_response({player.pk: str(player) for player in visible_players}, can_add=can_add)
