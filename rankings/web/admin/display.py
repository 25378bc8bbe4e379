"""The components of admin pages, and functions that format values as HTML."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from django.contrib import admin
from django.contrib.admin.utils import quote
from django.db.models import Model
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.timesince import timesince

from players.models import Player
from rankings.models import Board
from rankings.rules.matches import is_anonymous

EMPTY_VALUE, ERASED_PLAYER_LABEL = "—", "an erased player"
# While a page contains a "busy" badge, admin.js polls it and updates its facts and tables.
BadgeStyle = Literal["good", "waiting", "busy", "bad", "plain"]


class Tool(NamedTuple):
    label: str
    url: str
    posts: bool = False


class Table(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    empty: str = "None yet."
    links: Sequence[Tool] = ()


def build_admin_url(model: type[Model], page: str = "changelist", key: object = None, **query: object) -> str:
    name = f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}"
    query_string = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return reverse(name, args=() if key is None else [quote(str(key))]) + (f"?{query_string}" if query_string else "")


def get_current_url(request: HttpRequest, **changes: object) -> str:
    query = request.GET.dict() | changes
    return f"?{urlencode({name: value for name, value in query.items() if value is not None})}"


def format_link(url: str, label: object) -> SafeString:
    return format_html('<a href="{}">{}</a>', url, label)


def format_object_link(row: Model, label: object = None) -> SafeString:
    return format_link(build_admin_url(type(row), "change", row.pk), row if label is None else label)


def format_board_link(board: Board | None) -> str:
    if board is None:
        return EMPTY_VALUE
    return format_object_link(board) if board.slug else "a deleted board"


def format_player_link(player: str, name: str = "") -> str:
    if is_anonymous(player):
        return ERASED_PLAYER_LABEL
    return format_link(build_admin_url(Player, "change", player), name or player) if player else EMPTY_VALUE


def format_list(items: Iterable[object], separator: str = ", ") -> str:
    return format_html_join(separator, "{}", ((item,) for item in items)) or EMPTY_VALUE


def format_row_tools(tools: Iterable[Tool]) -> SafeString:
    links = format_html_join(" ", '<a href="{}">{}</a>', ((tool.url, tool.label) for tool in tools))
    return format_html('<span class="row-tools">{}</span>', links)


def format_pairs(values: Mapping[str, Any] | None) -> str:
    return format_list(f"{name}: {value}" for name, value in (values or {}).items())


def format_badge(label: str, tone: BadgeStyle, detail: object = "") -> SafeString:
    return format_html('<span class="badge {}">{}</span> {}', tone, label, detail)


def format_code(text: object) -> SafeString:
    return format_html("<code>{}</code>", text)


def format_copyable(text: str) -> SafeString:
    return format_html('<code class="copyable">{}</code>', text)


def format_time(value: datetime | None, zone: str = "UTC") -> str:
    """Formats `value` in the time zone `zone`, followed by the zone's name."""
    if value is None:
        return EMPTY_VALUE
    local_time = value.astimezone(ZoneInfo(zone))
    text = local_time.replace(tzinfo=None).isoformat(" ", "seconds" if value.second or value.microsecond else "minutes")
    return format_html('<time datetime="{}">{} <span class="quiet">{}</span></time>', value.isoformat(), text, zone)


def build_time_column(field: str, label: str) -> Any:
    """Returns a ModelAdmin display method that formats `field` with the time zone's name, which Django omits."""
    return admin.display(description=label)(lambda _, row: format_time(getattr(row, field)))


def format_age(value: datetime) -> str:
    return "just now" if (timezone.now() - value).total_seconds() < 60 else f"{timesince(value, depth=1)} ago"


def format_count(count: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("ch") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def format_play_count(board: Board) -> str:
    count = f"{board.counters.arrivals:,}"
    return (
        f"{count} (one for each player of a match)" if board.rules.takes_matches and board.counters.arrivals else count
    )
