"""The review queue: the held plays, with their context and a button for each verdict."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any, NamedTuple, override

from django.contrib import admin, messages
from django.db.models import Count, Min, QuerySet, Sum
from django.db.models.functions import Length
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.defaultfilters import filesizeformat
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from players.models import Player
from rankings.audit import MAX_REASON_LENGTH, Moderator
from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.log import serialize_play
from rankings.engine.read.ranks import list_entries
from rankings.engine.read.selection import select_ranking
from rankings.engine.sql.database import Database
from rankings.features.history.sql import read_recent_plays
from rankings.features.players.service import update_player
from rankings.features.review import replays
from rankings.features.review.holding import build_play_sort_key, filter_queued_plays
from rankings.features.review.listing import list_queue_keys
from rankings.features.review.queue import review_play
from rankings.features.tokens.rejections import get_rejection_counts
from rankings.models import Play, TokenRefusal
from rankings.models.fields import pack_id
from rankings.models.log import HeldPlay
from rankings.models.replays import Replay
from rankings.rules.display import format_score
from rankings.rules.problems import NotFound, Unavailable
from rankings.rules.scores import to_number
from rankings.web.admin.base import get_requested_board, redirect_with_message, require_permission
from rankings.web.admin.contributions import Alert, HomeItem, MenuSection, ModelEntry
from rankings.web.admin.display import (
    Table,
    Tool,
    build_admin_url,
    format_age,
    format_badge,
    format_board_link,
    format_code,
    format_count,
    format_link,
    format_list,
    format_pairs,
    format_player_link,
)
from rankings.web.admin.site import site

MAX_QUEUE_ITEMS, MAX_LISTED_SCORES, MAX_REJECTED_PLAYERS = 20, 10, 10


class Verdict(NamedTuple):
    label: str
    permission: str
    message: str


VERDICTS = {
    "approve": Verdict("Approve", "rankings.change_play", "The play was approved, and counts."),
    "reject": Verdict("Reject", "rankings.change_play", "The play was rejected."),
    "hide": Verdict(
        "Hide the player", "players.change_player", "The player is hidden, and their plays have left the queue."
    ),
}


class QueueItem(NamedTuple):
    """A held play, formatted for the queue."""

    score: str
    player: str
    facts: dict[str, str]
    tools: list[Tool]


def _get_queued_plays() -> QuerySet[Play]:
    return filter_queued_plays().filter(board__slug__isnull=False)


def _list_queues() -> dict[BoardSnapshot, list[int]]:
    """Returns the primary keys of the plays that the queue shows, by board."""
    boards = [
        board_cache.get_by_id(board_id)
        for board_id in _get_queued_plays().values_list("board_id", flat=True).distinct()
    ]
    return {board: list_queue_keys(board) for board in boards if board}


@admin.register(HeldPlay, site=site)
class ReviewAdmin(admin.ModelAdmin):
    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("rankings.view_play")

    @override
    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {"view": self.has_view_permission(request)}

    def get_urls(self) -> list[URLPattern]:
        admin_view = self.admin_site.admin_view
        urls = [
            path("", admin_view(self.render_queue), name="rankings_heldplay_changelist"),
            path("<int:key>/replay/", admin_view(_download_replay), name="rankings_heldplay_replay"),
        ]
        for name in VERDICTS:
            view = admin_view(require_POST(_handle_verdict))
            urls.append(path(f"<int:key>/{name}/", view, {"verdict": name}, f"rankings_heldplay_{name}"))
        return urls

    def render_queue(self, request: HttpRequest) -> HttpResponse:
        require_permission(request, "rankings.view_play")
        selected_board = get_requested_board(request)
        queues = _list_queues()
        keys = {
            key
            for board, queue in queues.items()
            if not selected_board or board.id == selected_board.pk
            for key in queue
        }
        oldest_keys = [
            key for key in _get_queued_plays().order_by("held_at", "pk").values_list("pk", flat=True) if key in keys
        ]
        plays = _get_queued_plays().filter(pk__in=oldest_keys[:MAX_QUEUE_ITEMS])
        oldest_plays = list(plays.order_by("held_at", "pk").prefetch_related("player", "board"))
        context = {
            **self.admin_site.each_context(request),
            "title": "Review queue",
            "introduction": _format_introduction(len(keys)),
            "boards": _list_board_choices(queues),
            "max_reason_length": MAX_REASON_LENGTH,
            "selected_url": build_admin_url(HeldPlay, board=selected_board and selected_board.slug),
            "items": _build_queue_items(request, oldest_plays),
            "rejections_table": _build_rejections_table(),
        }
        request.current_app = self.admin_site.name
        return TemplateResponse(request, "admin/review.html", context)


def _format_introduction(total: int) -> str:
    if not total:
        return "Nothing waits. On a board with a reviewed top, new records from players' own devices come here."
    order_text = (
        f"These are the oldest {MAX_QUEUE_ITEMS} of {total:,}." if total > MAX_QUEUE_ITEMS else "The oldest is first."
    )
    return (
        f"Each player's best is shown. It counts nowhere until it is approved, and then at its own time. {order_text}"
    )


def _list_board_choices(queues: dict[BoardSnapshot, list[int]]) -> list[Tool]:
    boards = sorted(queues, key=lambda board: board.name)
    choices = [
        Tool(f"{board.name} ({len(queues[board]):,})", build_admin_url(HeldPlay, board=board.slug)) for board in boards
    ]
    return [Tool("All", build_admin_url(HeldPlay)), *choices] if choices else []


def _build_queue_items(request: HttpRequest, plays: Collection[Play]) -> list[QueueItem]:
    rejection_counts = get_rejection_counts({play.player_id for play in plays})
    items = []
    for play in plays:
        board = board_cache.get_by_slug(play.board.slug or "").latest
        logged, rejection_count = serialize_play(board, play), rejection_counts.get(play.player_id, 0)
        score = logged.score
        facts = {
            "Board": format_list([format_board_link(play.board), _describe_leading_score(board)], " · "),
            "Arrived": format_link(build_admin_url(Play, "change", play.pk), format_age(play.held_at)),
            "The run took": _format_run_time(play.run_seconds, float(score)),
            "Segments": format_pairs(logged.segments) if logged.segments else "",
            "Also waiting": _format_other_held_scores(board, play),
            "Earlier scores": _format_earlier_scores(board, play),
            "Refused plays": format_badge(f"{rejection_count:,}", "bad") if rejection_count else "None",
            "Replay": format_replay_link(play) or "None",
        }
        tools = [
            Tool(verdict.label, build_admin_url(HeldPlay, name, play.pk, next=request.get_full_path()), posts=True)
            for name, verdict in VERDICTS.items()
            if request.user.has_perm(verdict.permission)
        ]
        player = format_list([format_player_link(play.player_id, play.player.name), format_code(play.player_id)], " ")
        nonempty_facts = {label: fact for label, fact in facts.items() if fact}
        items.append(QueueItem(format_score(board.rules, score), player, nonempty_facts, tools))
    return items


def _format_other_held_scores(board: BoardSnapshot, play: Play) -> str:
    """Links the best of the player's other held plays on `board`. Returns "" if there are none."""
    held = board.open_log(Database()).read_held_plays(play.player_id)
    others = sorted((other for other in held if other.id != play.play_id), key=partial(build_play_sort_key, board))
    links: list[str] = [
        format_link(
            build_admin_url(Play, "change", pack_id(board.id, other.sequence_number)),
            format_score(board.rules, to_number(other.score, board.rules.decimals)),
        )
        for other in others[:MAX_LISTED_SCORES]
    ]
    if others[MAX_LISTED_SCORES:]:
        links.append(f"{len(others) - MAX_LISTED_SCORES:,} more")
    return format_list(links, " · ") if links else ""


def format_replay_link(play: Play) -> str:
    """Returns a download link for the replay of `play`, or "" if none is stored."""
    size = Replay.objects.filter(pk=play.pk).values_list(Length("content"), flat=True).first()
    return (
        format_link(build_admin_url(HeldPlay, "replay", play.pk), f"Download, {filesizeformat(size)}") if size else ""
    )


def _describe_leading_score(board: BoardSnapshot) -> str:
    def describe_leader(served: BoardSnapshot) -> str:
        selection = select_ranking(served)
        entries = list_entries(selection, 0, 1).entries
        return f"the leader has {format_score(served.rules, entries[0].score)}" if entries else "nobody is ranked yet"

    try:
        return board_cache.run_with_board(board.slug or "", describe_leader)
    except Unavailable:
        return "the leader is not known just now"


def _format_run_time(seconds: float | None, score: float) -> str:
    if seconds is None:
        return "Not known: the board does not time runs"
    return f"{seconds:,.1f} s, at {score / seconds:,.1f} a second" if seconds > 0 else "Not known"


def _format_earlier_scores(board: BoardSnapshot, play: Play) -> str:
    """Formats the player's latest scores before `play`. Those that do not count are struck through."""
    database, scores = Database(), list[str]()
    for row in read_recent_plays(database, board.id, play.player_id, play.pk - 1, MAX_LISTED_SCORES):
        for earlier in board.open_log(database).parse_rows([row]):
            text = format_score(board.rules, to_number(earlier.score, board.rules.decimals))
            scores.append(format_html('<del title="Does not count">{}</del>', text) if row[-1] else text)
    if not scores:
        return "None: this is their first play here"
    return format_list(
        [*scores, format_link(build_admin_url(Play, board=board.slug, player=play.player_id), "all plays")], " · "
    )


def _build_rejections_table() -> Table:
    totals = (
        TokenRefusal.objects.values_list("player")
        .annotate(total=Sum("count"))
        .order_by("-total")[:MAX_REJECTED_PLAYERS]
    )
    counts = dict(totals)
    players = Player.objects.in_bulk(counts)
    rows = []
    for player, total in counts.items():
        error_codes = TokenRefusal.objects.filter(player=player).order_by("-count").values_list("code", flat=True)
        player_link = format_player_link(player, players[player].name) if player in players else format_code(player)
        rows.append((player_link, format_count(total, "play"), format_list(map(format_code, error_codes))))
    return Table("Most refused", ["Player", "Refused", "Why"], rows, "No play from a token has been refused lately.")


def _download_replay(request: HttpRequest, key: int) -> HttpResponse:
    require_permission(request, "rankings.view_play")
    try:
        return HttpResponse(replays.read_play_replay(key), "application/octet-stream", headers=replays.DOWNLOAD_HEADERS)
    except NotFound:
        raise Http404 from None


def _handle_verdict(request: HttpRequest, key: int, verdict: str) -> HttpResponse:
    require_permission(request, VERDICTS[verdict].permission)
    moderator = Moderator(
        request.user.get_username(), request.POST.get("reason", "").strip() or "From the review queue"
    )

    def apply_verdict() -> HttpResponse:
        if not (play := _get_queued_plays().filter(pk=key).first()):
            messages.warning(request, "Nothing was done: that play no longer waits for review.")
            return HttpResponseRedirect(build_admin_url(HeldPlay))
        if verdict == "hide":
            update_player(play.player_id, moderator, hidden=True)
        else:
            board = board_cache.get_by_slug(play.board.slug or "")
            review_play(board, play.play_id, moderator, approve=verdict == "approve")
        return redirect_with_message(request, VERDICTS[verdict].message, build_admin_url(HeldPlay))

    plays_admin: Any = site.get_model_admin(Play)
    return plays_admin.run_with_error_page(request, apply_verdict)


def iter_queue_alerts() -> Iterator[Alert]:
    summary = _get_queued_plays().aggregate(play_count=Count("pk"), oldest_held_at=Min("held_at"))
    if play_count := summary["play_count"]:
        title = f"{format_count(play_count, 'play')} {'waits' if play_count == 1 else 'wait'} for review."
        detail = f"The oldest came {format_age(summary['oldest_held_at'])}."
        yield Alert(format_link(build_admin_url(HeldPlay), title), detail)


MODEL_ENTRIES = [ModelEntry(HeldPlay, MenuSection.PLAYERS, 30)]
HOME_ALERTS = [HomeItem(10, "rankings.view_play", iter_queue_alerts)]
