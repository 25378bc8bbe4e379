"""Admin pages for API keys and view tokens. A secret appears in one response, and in no message, session or log."""

from collections.abc import Callable
from functools import partial
from typing import Any, override

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.urls import reverse
from django.utils import timezone

from players.models import ApiKey, KeyScope
from rankings.auth import keys
from rankings.models import ScorekeeperLink, ViewToken
from rankings.rules.text import check_id
from rankings.web.admin.base import define_page, get_requested_board, redirect_with_message
from rankings.web.admin.default_admin import DefaultModelAdmin
from rankings.web.admin.display import (
    build_admin_url,
    build_time_column,
    format_badge,
    format_board_link,
    format_copyable,
    format_list,
)
from rankings.web.admin.forms import (
    BoardField,
    BoardsField,
    Form,
    ModelForm,
    WallClockField,
    build_choice_field,
    localize_field,
)
from rankings.web.admin.lists import BoardFilter
from rankings.web.admin.site import site
from rankings.web.inputs import NumberField

SCOPES: dict[str, str] = {
    KeyScope.READ: "Read: rankings and plays",
    KeyScope.WRITE: "Write: also send plays and rename players",
    KeyScope.ADMIN: "Admin: also manage boards and moderate",
}
TOKEN_PAGES = {"Link": "pages:board", "For a wall screen": "pages:tv", "For an iframe": "pages:embed"}


class NamedForm(ModelForm):
    def clean_name(self) -> str:
        return self.validate_field("name", partial(check_id, "name"))


class KeyForm(NamedForm):
    scope = build_choice_field(
        SCOPES, help_text="Write and admin keys belong on your servers, never in a game's client."
    )
    boards = BoardsField(required=False, help_text="With none chosen it reaches every board, even future ones.")
    expires_at = WallClockField(required=False, help_text="In UTC. Empty for never.")
    rate_limit = NumberField(
        is_integer=True,
        min_value=1,
        max_value=10**9,
        required=False,
        help_text="Requests a minute. Empty for no limit.",
    )

    def clean_expires_at(self) -> Any:
        if (expires_at := localize_field(self, "expires_at", "UTC")) and expires_at <= timezone.now():
            raise forms.ValidationError("That time has passed.")
        return expires_at


class BoardSecretForm(NamedForm):
    board = BoardField()


class SecretAdmin(DefaultModelAdmin):
    """Creates a row with `create_secret`, and displays its secret once. The row cannot be edited."""

    ordering = ("-pk",)
    created, revoked = build_time_column("created_at", "Made"), build_time_column("revoked_at", "Revoked")
    add_fields: tuple[str, ...]
    create_secret: Callable[..., tuple[Any, str]]
    list_usage_examples: Callable[[HttpRequest, Any], dict[str, str]]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.fields if obj else self.add_fields

    @override
    def save_form(self, request: HttpRequest, form: ModelForm, change: bool) -> Any:
        super().save_form(request, form, change)
        row, secret = self.create_secret(**form.cleaned_data)
        row.secret = secret  # not a column: only `response_add` reads it
        return row

    @override
    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        facts = {label: format_copyable(text) for label, text in self.list_usage_examples(request, obj).items()}
        introduction = "Copy it now. Only its hash is kept, so it cannot be shown again."
        return self.render_page(
            request, f"Your new {self.opts.verbose_name}", obj, introduction=introduction, facts=facts
        )

    @admin.display(description="State")
    def state(self, row: ApiKey | ViewToken | ScorekeeperLink) -> str:
        if row.revoked_at:
            return format_badge("Revoked", "bad")
        has_expired = isinstance(row, ApiKey) and row.expires_at and row.expires_at <= timezone.now()
        return format_badge("Expired", "plain") if has_expired else format_badge("Valid", "good")

    def confirm_revocation(self, request: HttpRequest, row: Any, revoke: Callable[[Any], int]) -> HttpResponseBase:
        def revoke_row() -> HttpResponse:
            revoke(self.model.objects.filter(pk=row.pk))
            self.log_change(request, row, "Revoked.")
            return redirect_with_message(
                request, f"The {self.opts.verbose_name} was revoked.", build_admin_url(self.model)
            )

        context = {"introduction": "It stops working within seconds, for good.", "submit": "Revoke", "danger": True}
        return self.run_form(request, f"Revoke {row}?", row, Form(request), revoke_row, **context)


@admin.register(ApiKey, site=site)
class ApiKeyAdmin(SecretAdmin):
    introduction = "Keys let your servers call the API. To change what one may do, make another and revoke the first."
    list_display = ("name", "prefix", "scope", "accessible_boards", "expires", "state")
    search_fields = ("name", "prefix")
    fields = ("state", "scope", "accessible_boards", "rate_limit", "created", "expires", "revoked")
    add_fields = ("name", "scope", "boards", "expires_at", "rate_limit")
    form, create_secret = KeyForm, staticmethod(keys.create_key)
    expires = build_time_column("expires_at", "Expires")

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiKey]:
        return ApiKey.objects.prefetch_related("boards")

    @admin.display(description="Reaches")
    def accessible_boards(self, key: ApiKey) -> str:
        return "Every board" if key.all_boards else format_list(map(format_board_link, key.boards.all()))

    def list_usage_examples(self, request: HttpRequest, key: Any) -> dict[str, str]:
        curl_command = f'curl -H "Authorization: Bearer {key.secret}" {request.build_absolute_uri("/api/v1/boards")}'
        return {"Key": key.secret, "Try it": curl_command}

    @define_page("Revoke", "players.change_apikey", is_applicable=lambda key: not key.revoked_at)
    def revoke(self, request: HttpRequest, key: ApiKey) -> HttpResponseBase:
        return self.confirm_revocation(request, key, keys.revoke_keys)


class BoardSecretAdmin(SecretAdmin):
    """A named secret that is restricted to one board."""

    list_display = ("name", "board_link", "created", "state")
    list_filter = (BoardFilter,)
    fields = ("state", "board_link", "created", "revoked")
    add_fields = ("board", "name")
    form = BoardSecretForm

    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return self.model.objects.filter(board__slug__isnull=False).select_related("board")

    @admin.display(description="Opens")
    def board_link(self, row: ViewToken | ScorekeeperLink) -> str:
        return format_board_link(row.board)

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"board": get_requested_board(request)}


@admin.register(ViewToken, site=site)
class ViewTokenAdmin(BoardSecretAdmin):
    introduction = "A view token makes a link that opens one private board's pages, until you revoke it."
    create_secret = staticmethod(keys.create_view_token)

    def list_usage_examples(self, request: HttpRequest, token: Any) -> dict[str, str]:
        return {
            label: request.build_absolute_uri(f"{reverse(name, args=[token.board.slug])}?view={token.secret}")
            for label, name in TOKEN_PAGES.items()
        }

    @define_page("Revoke", "rankings.change_viewtoken", is_applicable=lambda token: not token.revoked_at)
    def revoke(self, request: HttpRequest, token: ViewToken) -> HttpResponseBase:
        return self.confirm_revocation(request, token, keys.revoke_view_tokens)
