"""The admin's form for one play or match: the scorekeeper's fields, plus the time, the id and names."""

import secrets

import msgspec
from django import forms
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.features.scorekeeper.entries import submit_entry
from rankings.features.scorekeeper.forms.entry import build_entry_fields, validate_entry
from rankings.features.scorekeeper.forms.player_field import suggest_players
from rankings.models import Board
from rankings.web.admin.base import BaseAdmin, define_page, redirect_with_message
from rankings.web.admin.display import build_admin_url
from rankings.web.admin.forms import Form, WallClockField, localize_field

EXTRA_SECTION_TITLE = "Time, id and names"


class EntryForm(Form):
    def __init__(self, request: HttpRequest, board: BoardSnapshot) -> None:
        super().__init__(request, {"id": lambda: f"admin-{secrets.token_hex(8)}"})
        self.slug, self.rules = board.slug or "", board.latest.rules
        shared_fields = build_entry_fields(board, build_admin_url(Board, "players", board.id))
        extra_fields: dict[str, forms.Field] = {
            "played_at": WallClockField(required=False, help_text=f"In {self.rules.timezone}. Empty for now."),
            "id": forms.CharField(help_text="Sent twice under one id, a result counts once."),
        }
        if "player" in shared_fields:
            extra_fields["name"] = forms.CharField(
                required=False, help_text="Renames the player. Empty keeps their name."
            )
        if "team" in shared_fields:
            extra_fields["team_name"] = forms.CharField(required=False)
        self.fields |= shared_fields | extra_fields
        self.sections = [(None, list(shared_fields)), (EXTRA_SECTION_TITLE, list(extra_fields))]

    def is_collapsed(self, title: str | None, names: object) -> bool:
        return title == EXTRA_SECTION_TITLE and not self["played_at"].value()

    def clean(self) -> None:
        self.played_at = localize_field(self, "played_at", self.rules.timezone)

    def submit_result(self) -> HttpResponse:
        return board_cache.run_with_board(self.slug, self._submit_to_board)

    def _submit_to_board(self, board: BoardSnapshot) -> HttpResponse:
        cleaned = self.cleaned_data
        play = validate_entry(board, cleaned, cleaned["id"], by_admin=True, played_at=self.played_at)
        play.metadata = msgspec.json.encode({"entered_by": self.request.user.get_username()}).decode()
        is_duplicate, results = submit_entry(board, play, historic=True)
        message = "That result was already in, and counts once." if is_duplicate else "The result was entered."
        period = results[0].period if results else None
        return redirect_with_message(
            self.request, message, build_admin_url(Board, "ranking", board.id, period=period, find=play.player)
        )


@define_page("Enter a result", "rankings.add_play")
def run_entry_form(model_admin: BaseAdmin, request: HttpRequest, board: Board) -> HttpResponseBase:
    form = EntryForm(request, board_cache.get_by_slug(board.slug or "", max_age=0))
    return model_admin.run_form(request, f"Enter a result on {board}", board, form, form.submit_result, submit="Enter")


@define_page("", "rankings.view_play")
def serve_player_suggestions(model_admin: BaseAdmin, request: HttpRequest, board: Board) -> HttpResponseBase:
    return suggest_players(request, board_cache.get_by_slug(board.slug or ""))
