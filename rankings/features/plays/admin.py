"""Admin pages that list, void, restore and correct plays and matches."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.log import LoggedPlay, serialize_play
from rankings.engine.sql.database import Database
from rankings.engine.sql.log import list_played_boards
from rankings.engine.write.board_transaction import unpack_aggregate
from rankings.features.matches import admin as matches_admin
from rankings.features.matches.log import get_sides, is_recomputing_ratings
from rankings.features.matches.moderation import amend_match
from rankings.features.moderation.admin import describe_change
from rankings.features.moderation.service import update_play
from rankings.features.review.admin import format_replay_link
from rankings.features.scorekeeper.entries import find_entry_link
from rankings.features.scorekeeper.forms.entry import resolve_sides
from rankings.features.scorekeeper.forms.scores import build_score_fields, build_score_input, collect_prefixed_fields
from rankings.models import Board, Moderation, Play, ScorekeeperLink, Standing
from rankings.models.fields import unpack_sequence_number
from rankings.models.log import HeldPlay
from rankings.rules.display import format_score
from rankings.rules.matches import check_sides
from rankings.rules.periods import to_micros
from rankings.rules.problems import Invalid
from rankings.web.admin.base import ServiceModelAdmin, define_page, get_requested_board, redirect_with_message
from rankings.web.admin.contributions import HomeItem, MenuSection, ModelEntry
from rankings.web.admin.display import (
    Table,
    Tool,
    build_admin_url,
    format_badge,
    format_code,
    format_link,
    format_list,
    format_object_link,
    format_pairs,
    format_player_link,
    format_row_tools,
    format_time,
)
from rankings.web.admin.forms import ReasonForm
from rankings.web.admin.lists import Filter, PackedBoardFilter
from rankings.web.admin.periods import format_period_label
from rankings.web.admin.site import site


def _filter_by_player(plays: QuerySet, player: str) -> QuerySet:
    """Filters `plays` to the plays and matches of `player`. It also filters by board, the index's first column."""
    boards = list_played_boards(Database(), player)
    if not any(board.rules.takes_matches for board in Board.objects.filter(pk__in=boards)):
        return plays.filter(board_id__in=boards, player_id=player)
    primary_keys = Play.objects.filter(board_id__in=boards, player_id=player).values(
        primary_play=Coalesce("match", "pk")
    )
    return plays.filter(pk__in=primary_keys)


class PlayerFilter(Filter):
    """Visible only when the URL has a `player` parameter."""

    title = parameter_name = "player"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(player, player)] if (player := self.value()) else []

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        return _filter_by_player(queryset, self.value() or "")


def _to_logged_play(play: Play) -> LoggedPlay:
    return serialize_play(board_cache.get_by_slug(play.board.slug or "", max_age=1), play)


def _format_counted_state(play: Play) -> str:
    """Formats the state of an unvoided `play`, with the periods in which `count_best` drops it."""
    board, detail = board_cache.get_by_slug(play.board.slug, max_age=1) if play.board.slug else None, ""
    if board and (count_best := board.rules.count_best):
        if play.is_match:
            detail = f"Where it is among a player's best {count_best}"
        elif dropped := _get_dropped_by_period(board, play):
            if all(dropped.values()):
                return format_badge("Dropped", "plain", f"Not among their best {count_best}")
            labels = [format_period_label(board, period) for period, is_dropped in dropped.items() if is_dropped]
            detail = f"Dropped in: {', '.join(labels)}" if labels else ""
    return format_badge("Corrected", "waiting", detail) if play.original else format_badge("Counts", "good", detail)


def _get_dropped_by_period(board: BoardSnapshot, play: Play) -> dict[str, bool]:
    """Returns for each period of `play` whether it is outside its player's `count_best` results."""
    names = [ranking.name for ranking in board.list_rankings_at(to_micros(play.played_at), play.age_seconds)]
    standings = Standing.objects.filter(ranking__board_id=board.id, ranking__name__in=names, entrant=play.player_id)
    return {
        period: unpack_sequence_number(play.pk)
        not in [best.sequence_number for best in unpack_aggregate(packed_aggregate).best]
        for period, packed_aggregate in standings.order_by("ranking__period").values_list("ranking__period", "tally")
    }


def _build_correction_form(request: HttpRequest, play: Play) -> ReasonForm:
    logged = _to_logged_play(play)
    facts = {f"facts.{name}": value for name, value in (logged.facts or {}).items()}
    tiebreaks = {f"tiebreaks.{name}": value for name, value in (logged.tiebreaks or {}).items()}
    form = ReasonForm(request, {"score": logged.score, "attempts": logged.attempts, **facts, **tiebreaks})
    form.fields.update(build_score_fields(play.board.rules))
    return form


@admin.register(Play, site=site)
class PlayAdmin(ServiceModelAdmin):
    introduction = "The log, board by board, with the last to arrive first."
    add_label, list_title = "Enter a result", "Plays and matches"
    list_display = ("play_id", "player_links", "board_link", "result", "played", "state")
    list_filter = (PlayerFilter, PackedBoardFilter)
    search_fields = ("play_id",)
    search_help_text = "The whole id of a play, of a match or of a player."
    ordering = ("-pk",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Play]:
        # A match is listed as its primary play. Without statistics, PostgreSQL estimates IS NULL as selective and
        # sorts.
        return Play.objects.exclude(match__gt=0).prefetch_related("board", "player")

    def get_search_results(self, request: HttpRequest, queryset: QuerySet, search_term: str) -> tuple[QuerySet, bool]:
        if not (text := search_term.strip()):
            return queryset, False
        boards = list(Board.objects.values_list("pk", flat=True))
        # `text` can be both a play's id and another play's player id, especially if ids are numeric.
        matching_keys = list(Play.objects.filter(board_id__in=boards, play_id=text).values_list("pk", flat=True))
        return queryset.filter(pk__in=matching_keys) | _filter_by_player(queryset, text), False

    def get_list_display(self, request: HttpRequest) -> Any:
        @admin.display(description="")
        def moderate(play: Play) -> str:
            return format_row_tools(self.list_tools(request, play, next=request.get_full_path()))

        return (*self.list_display, moderate)

    @admin.display(description="Player")
    def player_links(self, play: Play) -> str:
        if play.is_match:
            return matches_admin.format_sides(get_sides(play))
        player = format_player_link(play.player_id, play.player.name)
        return format_list([player, format_code(play.player_id)], " ") if play.player.name else player

    @admin.display(description="Result")
    def result(self, play: Play) -> str:
        if play.is_match:
            return matches_admin.format_match_result(get_sides(play))
        return format_score(play.board.rules, _to_logged_play(play).score if play.board.slug else play.logged_score)

    @admin.display(description="Played")
    def played(self, play: Play) -> str:
        return format_time(play.played_at, play.board.rules.timezone)

    @admin.display(description="State")
    def state(self, play: Play) -> str:
        if play.is_held:
            return format_link(
                build_admin_url(HeldPlay, board=play.board.slug), format_badge("Waits for review", "waiting")
            )
        if play.voided or (play.player.hidden and not play.is_match):
            return format_badge("Voided" if play.voided else "Player hidden", "bad")
        return _format_counted_state(play)

    def get_details(self, request: HttpRequest, play: Play) -> dict[str, Any]:
        facts = {"State": self.state(play), "Board": self.board_link(play), "Played": self.played(play)}
        if scorekeeper_link := find_entry_link(play):
            entries_link = format_link(
                build_admin_url(ScorekeeperLink, "entries", scorekeeper_link.pk), scorekeeper_link
            )
            facts["Entered through"] = format_list(["the link", entries_link], " ")
        tables = [matches_admin.build_sides_table(play.board.rules, get_sides(play))] if play.is_match else []
        # A match's moderation records have an empty `player`.
        record_player = "" if play.is_match else play.player_id
        records = Moderation.objects.filter(player=record_player, board=play.board, play_id=play.play_id)
        rows = [
            (format_object_link(record), format_time(record.at), describe_change(record), record.reason)
            for record in records.order_by("-pk")[:50]
        ]
        if rows and request.user.has_perm("rankings.view_moderation"):
            tables.append(Table("Moderation", ["What", "When", "Change", "Reason"], rows))
        play_facts = {} if play.is_match else self._build_play_facts(play)
        play_facts["Metadata"] = play.metadata and format_code(play.metadata)
        return {"facts": facts | {label: fact for label, fact in play_facts.items() if fact}, "tables": tables}

    def _build_play_facts(self, play: Play) -> dict[str, Any]:
        logged = _to_logged_play(play)
        return {
            "Player": self.player_links(play),
            "Score": self.result(play),
            "Attempts": logged.attempts != 1 and str(logged.attempts),
            "Team": logged.team,
            "Facts": logged.facts and format_pairs(logged.facts),
            "Tiebreaks": logged.tiebreaks and format_pairs(logged.tiebreaks),
            "Segments": logged.segments and format_pairs(logged.segments),
            "Replay": format_replay_link(play),
        }

    def create_object(self, request: HttpRequest) -> HttpResponseBase:
        if board := get_requested_board(request):
            return HttpResponseRedirect(build_admin_url(Board, "enter", board.pk))
        return self.run_board_selection_form(request, self.add_label)

    def _run_amend_form(
        self,
        request: HttpRequest,
        play: Play,
        form: ReasonForm,
        verb: str,
        build_changes: Callable[[BoardSnapshot], dict[str, Any]],
    ) -> HttpResponseBase:
        noun = "match" if play.is_match else "play"

        def apply_amendment(board: BoardSnapshot) -> HttpResponse:
            (amend_match if play.is_match else update_play)(board, play.play_id, form.moderator, **build_changes(board))
            message = f"The {noun} was changed in every period."
            if is_recomputing_ratings(board, play.played_at):
                message += " Later matches are being rated again, and the old ratings are shown until that ends."
            return redirect_with_message(request, message, build_admin_url(Play, "change", play.pk))

        def save() -> HttpResponse:
            return board_cache.run_with_board(play.board.slug or "", apply_amendment, max_age=0)

        return self.run_form(
            request, f"{verb} this {noun}", play, form, save, submit=verb, **self.get_details(request, play)
        )

    @define_page("Void", "rankings.change_play", is_applicable=lambda play: not play.voided)
    def void(self, request: HttpRequest, play: Play) -> HttpResponseBase:
        return self._run_amend_form(request, play, ReasonForm(request), "Void", lambda _: {"voided": True})

    @define_page("Restore", "rankings.change_play", is_applicable=lambda play: play.voided and not play.is_held)
    def restore(self, request: HttpRequest, play: Play) -> HttpResponseBase:
        return self._run_amend_form(request, play, ReasonForm(request), "Restore", lambda _: {"voided": False})

    @define_page("Correct", "rankings.change_play")
    def correct(self, request: HttpRequest, play: Play) -> HttpResponseBase:
        snapshot = board_cache.get_by_slug(play.board.slug or "", max_age=0)
        form = (
            matches_admin.CorrectMatchForm(request, snapshot, play)
            if play.is_match
            else _build_correction_form(request, play)
        )

        def build_correction(board: BoardSnapshot) -> dict[str, Any]:
            cleaned = form.cleaned_data
            if play.is_match:
                sides = resolve_sides(board, cleaned, by_admin=True)
                if check_sides(board.latest.rules, sides) == get_sides(play):
                    raise Invalid(None, "Nothing differs from the match as it is.")
                return {"sides": sides}
            if form.edited_fields == {"reason"}:
                raise Invalid(None, "Nothing differs from the play as it is.")
            other_fields = {
                "attempts": cleaned.get("attempts"),
                "tiebreaks": collect_prefixed_fields(cleaned, "tiebreaks"),
            }
            return build_score_input(play.board.rules, cleaned) | other_fields

        return self._run_amend_form(request, play, form, "Correct", build_correction)


MODEL_ENTRIES = [ModelEntry(Play, MenuSection.PLAYERS, 20, viewer="view", moderator="add change")]
HOME_TOOLS = [HomeItem(20, "rankings.add_play", lambda: Tool("Enter a result", build_admin_url(Play, "add")))]
