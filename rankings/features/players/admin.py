"""Admin pages for players. They write no player data to Django's log or to a message, which erasure cannot fully
redact.
"""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec
from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from players.aliases import list_player_ids
from players.models import Player
from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.player_data import RedactedText
from rankings.engine.read.ranks import list_friends_without_scan
from rankings.engine.read.selection import resolve_period, select_ranking
from rankings.engine.sql.database import Database
from rankings.engine.sql.log import list_played_boards
from rankings.features.moderation import service as play_moderation
from rankings.features.players import service as player_moderation
from rankings.features.players.erasure import erase_player, preview_redactions
from rankings.features.players.export import export_player
from rankings.features.players.merging import merge_players
from rankings.features.scorekeeper.forms.player_field import PlayerWidget, build_suggestions_response, get_search_text
from rankings.features.search.player_choice import MAX_SUGGESTIONS
from rankings.features.search.queries import search_players
from rankings.features.tokens.rejections import list_rejections
from rankings.models import Board, Moderation, Play
from rankings.rules import clock
from rankings.rules.display import format_score
from rankings.rules.periods import ALL_TIME
from rankings.rules.problems import Invalid, Unavailable
from rankings.web.admin.base import ServiceModelAdmin, define_page, get_requested_board, redirect_with_message
from rankings.web.admin.contributions import MenuSection, ModelEntry
from rankings.web.admin.display import (
    EMPTY_VALUE,
    Table,
    Tool,
    build_admin_url,
    format_badge,
    format_code,
    format_count,
    format_list,
    format_object_link,
    format_player_link,
    format_row_tools,
    format_time,
)
from rankings.web.admin.forms import ReasonForm
from rankings.web.admin.lists import Filter
from rankings.web.admin.periods import build_period_select, format_period_label, list_latest_periods
from rankings.web.admin.site import site

MAX_SEARCH_RESULTS, MAX_BOARD_ROWS, MAX_LISTED_RECORDS = 100, 25, 10


class RenameForm(ReasonForm):
    name = forms.CharField(required=False, max_length=128, help_text="Empty to show the id.")
    name_locked = forms.BooleanField(
        label="Lock the name", required=False, help_text="Plays' names are ignored, and only an admin can change it."
    )


class HideByIdForm(ReasonForm):
    player = forms.CharField(label="Player's id", max_length=128, help_text="As the game will send it.")


class VoidForm(ReasonForm):
    period = forms.CharField()

    def __init__(self, request: HttpRequest, board: BoardSnapshot) -> None:
        super().__init__(request, {"period": request.GET.get("period", "all")})
        self.fields["period"].widget = build_period_select(
            board, ["all", *list_latest_periods(board)], self.initial["period"]
        )


class MergeForm(ReasonForm):
    def __init__(self, request: HttpRequest, player: Player) -> None:
        super().__init__(request)
        self.player = player
        widget = PlayerWidget(build_admin_url(Player, "others", player.pk))
        self.fields["into"] = forms.Field(label="The player who stays", widget=widget)

    def clean_into(self) -> str:
        """Accepts only an existing player, since a typo would otherwise create one irreversibly."""
        choice = self.cleaned_data["into"]
        if not (other := player_moderation.get_named_players().filter(pk=choice.player or choice.text).first()):
            raise forms.ValidationError("Pick a player from the list, or type their whole id.")
        if self.player.pk in (other.pk, other.merged_into_id):
            raise forms.ValidationError("That is the same player.")
        return other.pk


class EraseForm(ReasonForm):
    """Rejects the erasure if the texts that it would redact differ from those that the page listed."""

    redactions_digest = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, request: HttpRequest, redactions: Sequence[RedactedText]) -> None:
        digest = hashlib.sha256(msgspec.json.encode(redactions)).hexdigest()
        # A callable initial value is not tracked as an edit.
        super().__init__(request, {"redactions_digest": lambda: digest})
        self.is_stale = request.POST.get("redactions_digest", digest) != digest
        if self.is_stale:
            self.data = request.POST.copy()
            self.data["redactions_digest"] = digest

    def clean(self) -> None:
        if self.is_stale:
            raise forms.ValidationError("The texts to redact changed while this page was open. Check the list again.")


class HiddenFilter(Filter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("hidden", "Hidden")]

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return queryset.filter(hidden=True) if self.value() else queryset


def _read_standing_cells(player: str, board: BoardSnapshot) -> tuple[str, str, str]:
    """Returns the period, rank and score cells of `player` on `board`. The rank is unknown if it needs a table scan."""
    selection = select_ranking(board)
    period = format_period_label(board, selection.period.name)
    try:
        total, entries = list_friends_without_scan(selection, [player])
    except Unavailable:
        return period, "Not known just now", EMPTY_VALUE
    if not entries:
        return period, "Not ranked", EMPTY_VALUE
    return period, f"{entries[0].rank:,} of {total:,}", format_score(board.rules, entries[0].score)


@admin.register(Player, site=site)
class PlayerAdmin(ServiceModelAdmin):
    list_display = ("player_id", "name", "state")
    list_filter = (HiddenFilter,)
    search_fields = ("id",)
    search_help_text = f"The start of an id, or of any word of a name. It shows up to {MAX_SEARCH_RESULTS} matches."
    ordering = ("pk",)
    add_label = "Hide a player by id"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Player]:
        return player_moderation.get_named_players()

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("players.change_player")

    def create_object(self, request: HttpRequest) -> HttpResponseBase:
        def hide_player() -> HttpResponse:
            player = player_moderation.update_player(form.cleaned_data["player"], form.moderator, hidden=True)
            return redirect_with_message(
                request, "The player is hidden on every board.", build_admin_url(Player, "change", player.pk)
            )

        form = HideByIdForm(request)
        introduction = "They need not have played yet, so a tester's first play already counts nowhere."
        return self.run_form(request, self.add_label, None, form, hide_player, introduction=introduction, submit="Hide")

    def get_search_results(self, request: HttpRequest, queryset: QuerySet, search_term: str) -> tuple[QuerySet, bool]:
        text = search_term.strip()
        return queryset.filter(pk__in=search_players(text, MAX_SEARCH_RESULTS)) if text else queryset, False

    def find_object(self, request: HttpRequest, object_id: str) -> Player:
        """Resolves a merged id, as in an old link, to the player that it was merged into."""
        player = super().find_object(request, object_id)
        return player.merged_into or player

    @admin.display(description="Id")
    def player_id(self, player: Player) -> str:
        return player.pk

    @admin.display(description="State")
    def state(self, player: Player) -> str:
        if player.merged_into_id:
            return format_badge("Merged into", "plain", format_player_link(player.merged_into_id))
        return format_badge("Hidden", "bad") if player.hidden else format_badge("Shown", "good")

    def get_details(self, request: HttpRequest, player: Player) -> dict[str, Any]:
        board_ids = list_played_boards(Database(), player.pk)
        rows = [
            (
                format_object_link(board),
                *board_cache.run_with_board(board.slug or "", partial(_read_standing_cells, player.pk)),
                format_row_tools(
                    [
                        Tool(
                            "Matches" if board.rules.takes_matches else "Plays",
                            build_admin_url(Play, board=board.slug, player=player.pk),
                        ),
                        Tool("Ranking", build_admin_url(Board, "ranking", board.pk, find=player.pk)),
                    ]
                ),
            )
            for board in Board.objects.filter(pk__in=board_ids)[:MAX_BOARD_ROWS]
        ]
        links = (
            [Tool(f"Plays on {format_count(len(board_ids), 'board')}", build_admin_url(Play, player=player.pk))]
            if rows
            else []
        )
        tables = [Table("Boards", ["Board", "Period", "Rank", "Score", ""], rows, links=links)]
        if request.user.has_perm("rankings.view_moderation"):
            records = Moderation.objects.filter(player=player.pk).order_by("-pk")[:MAX_LISTED_RECORDS]
            record_rows = [(format_object_link(record), format_time(record.at), record.reason) for record in records]
            links = [Tool("The whole record", build_admin_url(Moderation, q=player.pk))] if record_rows else []
            tables.append(Table("Moderation", ["What", "When", "Reason"], record_rows, links=links))
        facts = {"Id": format_code(player.pk), "Name": player.name or EMPTY_VALUE, "State": self.state(player)}
        if player.name_locked:
            facts["Name lock"] = "Plays' names are ignored. Rename them to unlock it."
        if merged_ids := list_player_ids(player.pk)[1:]:
            facts["Merged ids"] = format_list(map(format_code, merged_ids))
        if refusals := list_rejections(player.pk):
            facts["Refused plays"] = format_list(f"{refusal.count:,} × {refusal.code}" for refusal in refusals)
        return {"facts": facts, "tables": tables}

    def _run_change_form(
        self, request: HttpRequest, player: Player, form: ReasonForm, verb: str, introduction: str, **change: Any
    ) -> HttpResponseBase:
        def save() -> HttpResponse:
            name_fields: dict[str, Any] = {field: form.cleaned_data.get(field) for field in ("name", "name_locked")}
            updated = player_moderation.update_player(player.pk, form.moderator, **name_fields, **change)
            if (updated.name, updated.name_locked, updated.hidden) == (player.name, player.name_locked, player.hidden):
                return redirect_with_message(
                    request, "Nothing was changed.", build_admin_url(Player, "change", player.pk)
                )
            return redirect_with_message(
                request, "The player was changed on every board.", build_admin_url(Player, "change", player.pk)
            )

        return self.run_form(request, f"{verb} {player}", player, form, save, introduction=introduction, submit=verb)

    @define_page("Rename", "players.change_player")
    def rename(self, request: HttpRequest, player: Player) -> HttpResponseBase:
        introduction = "No play brings the replaced name back. Unless the name is locked, a play can bring a new one."
        form = RenameForm(request, {"name": player.name, "name_locked": True})
        return self._run_change_form(request, player, form, "Rename", introduction)

    @define_page("Hide", "players.change_player", is_applicable=lambda player: not player.hidden)
    def hide(self, request: HttpRequest, player: Player) -> HttpResponseBase:
        introduction = "Their plays are kept and count nowhere: on no board, in no period, for no team."
        introduction += " Their opponents keep what they won and lost: to take that back, void the matches."
        return self._run_change_form(request, player, ReasonForm(request), "Hide", introduction, hidden=True)

    @define_page("Unhide", "players.change_player", is_applicable=lambda player: player.hidden)
    def unhide(self, request: HttpRequest, player: Player) -> HttpResponseBase:
        introduction = "Their plays count again, even those made while they were hidden, except any that need review."
        return self._run_change_form(request, player, ReasonForm(request), "Unhide", introduction, hidden=False)

    @define_page("Void plays", "rankings.change_play")
    def void(self, request: HttpRequest, player: Player) -> HttpResponseBase:
        if not (selected_board := get_requested_board(request)):
            return self.run_board_selection_form(request, f"Void the plays of {player}")
        slug, noun = selected_board.slug or "", "match" if selected_board.rules.takes_matches else "play"

        def void_plays(board: BoardSnapshot) -> int:
            name = form.cleaned_data["period"]
            period = ALL_TIME if name == "all" else resolve_period(board, name, clock.get_time())
            return play_moderation.void_player_plays(board, player.pk, period, form.moderator)

        def save() -> HttpResponse:
            voided_count = board_cache.run_with_board(slug, void_plays, max_age=0)
            if not voided_count:
                raise Invalid("period", f"has no {noun} of theirs on this board that still counts.")
            return redirect_with_message(
                request,
                f"Voided {format_count(voided_count, noun)}.",
                build_admin_url(Play, board=slug, player=player.pk),
            )

        form = VoidForm(request, board_cache.get_by_slug(slug, max_age=0))
        voided_text = "matches, for their opponents too," if selected_board.rules.takes_matches else "plays"
        introduction = (
            f"Voids all their {voided_text} on {selected_board} in one period. "
            "Each stays in the log, and can be restored."
        )
        return self.run_form(
            request, f"Void the plays of {player}", player, form, save, introduction=introduction, submit="Void"
        )

    @define_page("Merge into another", "players.delete_player")
    def merge(self, request: HttpRequest, player: Player) -> HttpResponseBase:
        def apply_merge() -> HttpResponse:
            target = merge_players(player.pk, form.cleaned_data["into"], form.moderator)
            return redirect_with_message(
                request, "The players were merged.", build_admin_url(Player, "change", target.pk)
            )

        form = MergeForm(request, player)
        introduction = (
            "For one person who has two ids. All their plays, matches and awards move to the other player, on every "
            "board, and this id becomes another name for that one. It cannot be undone."
        )
        context = {"introduction": introduction, "submit": "Merge", "danger": True}
        return self.run_form(request, f"Merge {player} into another player", player, form, apply_merge, **context)

    @define_page("", "players.delete_player")
    def others(self, request: HttpRequest, player: Player) -> HttpResponseBase:
        """Suggests merge targets for `player` that match the search text, or else the player's name."""
        ids = search_players(get_search_text(request) or str(player), MAX_SUGGESTIONS)
        players_by_id = self.get_queryset(request).filter(merged_into=None).exclude(pk=player.pk).in_bulk(ids)
        labels = {
            pk: f"{players_by_id[pk].name} ({pk})" if players_by_id[pk].name else pk
            for pk in ids
            if pk in players_by_id
        }
        return build_suggestions_response(labels, can_add=False)

    @define_page("Export", "players.change_player")
    def export(self, request: HttpRequest, player: Player) -> HttpResponseBase:
        def download_json() -> HttpResponse:
            player_json = msgspec.json.Encoder(decimal_format="number").encode(export_player(player.pk))
            form.moderator.write_audit_record("export", player=player.pk)
            headers = {"Content-Disposition": 'attachment; filename="player.json"'}
            return HttpResponse(msgspec.json.format(player_json), "application/json", headers=headers)

        form = ReasonForm(request)
        introduction = "Downloads all that is held on them, as JSON: plays, standings, awards and moderation."
        return self.run_form(
            request, f"Export {player}", player, form, download_json, introduction=introduction, submit="Export"
        )

    @define_page("Erase", "players.delete_player")
    def delete(self, request: HttpRequest, player: Player) -> HttpResponseBase:
        def apply_erasure() -> HttpResponse:
            erase_player(player.pk, form.moderator)
            return redirect_with_message(request, "The player was erased.", build_admin_url(Player))

        redactions = list(preview_redactions(player))
        form = EraseForm(request, redactions)
        introduction = (
            "Their id, name, plays and awards go for good, from every board and from the moderation record. "
            "Their matches stay, with an anonymous side. To keep a cheat out, hide them instead: an erased id can "
            "play again."
        )
        table = Table(
            "Other texts that will be redacted",
            ["Where", "Now", "After the erasure"],
            redactions,
            empty="No other text mentions their id or one of their names.",
        )
        context = {"introduction": introduction, "tables": [table], "submit": "Erase", "danger": True}
        return self.run_form(request, f"Erase {player}?", player, form, apply_erasure, **context)


MODEL_ENTRIES = [ModelEntry(Player, MenuSection.PLAYERS, 10, viewer="view", moderator="change", manager="delete")]
