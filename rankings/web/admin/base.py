"""Base classes for model admins.

Django's add and change views save one model instance inside one transaction, which suits only simple rows: see
default_admin.py. In ServiceModelAdmin a form parses the input and a service function makes the change. That
function alone decides which locks to acquire and for how long.
"""

import inspect
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple, override

from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseNotAllowed, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.text import capfirst

from rankings.models import Board
from rankings.rules.problems import Problem
from rankings.web.admin.contributions import list_contributions
from rankings.web.admin.display import EMPTY_VALUE, Tool, build_admin_url, format_board_link, get_current_url
from rankings.web.admin.forms import Form, SelectBoardForm
from rankings.web.admin.lists import UncountedList


class AdminPage(NamedTuple):
    label: str
    permission: str
    is_applicable: Callable[[Any], object]
    is_post_only: bool
    view: Callable[..., HttpResponseBase]


def define_page[Method: Callable[..., HttpResponseBase]](
    label: str, permission: str, *, is_applicable: Callable[[Any], object] = bool, is_post_only: bool = False
) -> Callable[[Method], Method]:
    """Serves the decorated method at OBJECT/<method name>/ to users who have `permission`.

    A non-empty `label` lists it among the object's tools. If `is_applicable(row)` is false, the tool is omitted
    and a POST does not reach the method. With `is_post_only`, other HTTP methods get a 405.
    """

    def attach_page(method: Method) -> Method:
        method.page = AdminPage(label, permission, is_applicable, is_post_only, method)  # type: ignore[attr-defined]
        return method

    return attach_page


def require_permission(request: HttpRequest, permission: str) -> None:
    if not request.user.has_perm(permission):
        raise PermissionDenied


def redirect_with_message(request: HttpRequest, message: str, url: str) -> HttpResponse:
    """Adds a success message, and redirects to the request's `next` parameter if it is local, else to `url`.

    `message` must not name a player or a play: it may be stored in the session, which erasure does not redact.
    """
    messages.success(request, message)
    next_url = request.GET.get("next", "")
    is_local = next_url.startswith("/") and next_url.isprintable() and url_has_allowed_host_and_scheme(next_url, None)
    return HttpResponseRedirect(next_url if is_local else url)


class BaseAdmin(admin.ModelAdmin):
    """Gives a model an UncountedList, and the pages that are declared with `@define_page`."""

    change_list_template = "admin/uncounted_list.html"
    actions = None
    sortable_by = ()
    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER
    empty_value_display = EMPTY_VALUE
    introduction = ""
    add_label = ""

    @cached_property
    def pages(self) -> dict[str, AdminPage]:
        """The object's pages by URL name: those that features contribute, then this class's own in source order."""
        views = [(page.name, page.view) for page in list_contributions("OBJECT_PAGES") if page.model is self.model]
        methods = inspect.getmembers(type(self), lambda member: isinstance(getattr(member, "page", None), AdminPage))
        views += sorted(methods, key=lambda item: item[1].__code__.co_firstlineno)
        return {name: view.page for name, view in views}

    @property
    def list_title(self) -> str:
        return capfirst(str(self.opts.verbose_name_plural)) or ""

    def _has_action_permission(self, request: HttpRequest, method_name: str, action: str) -> bool:
        return hasattr(self, method_name) and request.user.has_perm(
            f"{self.opts.app_label}.{action}_{self.opts.model_name}"
        )

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._has_action_permission(request, "delete", "delete")

    @override
    def lookup_allowed(self, lookup: str, value: Any, request: HttpRequest | None = None) -> bool:
        """Allows only `list_filter` parameters. Django would allow an unindexed column, or a prefix of a secret."""
        return any(lookup == getattr(list_filter, "parameter_name", None) for list_filter in self.list_filter)

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[UncountedList]:
        return UncountedList

    @override
    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        add_label = self.add_label or f"Add {self.opts.verbose_name}"
        add_url = build_admin_url(self.model, "add", board=request.GET.get("board"))
        context = {
            "title": self.list_title,
            "introduction": self.introduction,
            "add_label": add_label,
            "add_url": add_url,
        }
        return super().changelist_view(request, context)

    def get_urls(self) -> list[URLPattern]:
        prefix = f"{self.opts.app_label}_{self.opts.model_name}"
        page_urls = [
            path(
                f"<str:object_id>/{name}/",
                self.admin_site.admin_view(self._serve_page),
                {"name": name},
                f"{prefix}_{name}",
            )
            for name in self.pages
            if name != "delete"
        ]
        return [*page_urls, *super().get_urls()]

    def find_object(self, request: HttpRequest, object_id: str) -> Any:
        # Django's default response would put `object_id`, possibly an erased player's, in a message.
        if (row := self.get_object(request, unquote(object_id))) is None:
            raise Http404
        return row

    def _serve_page(self, request: HttpRequest, object_id: str, name: str) -> Any:
        page = self.pages[name]
        require_permission(request, page.permission)
        if page.is_post_only and request.method != "POST":
            return HttpResponseNotAllowed(["POST"])
        row = self.find_object(request, object_id)
        if request.method == "POST" and not page.is_applicable(row):
            messages.warning(request, f"Nothing was done: “{page.label}” does not apply to this as it now is.")
            return HttpResponseRedirect(build_admin_url(self.model, "change", row.pk))
        return self.run_with_error_page(request, lambda: page.view(self, request, row))

    def run_with_error_page(self, request: HttpRequest, view: Callable[[], Any]) -> Any:
        """Calls `view`, and renders an error page for a Problem that no form has handled."""
        try:
            return view()
        except Problem as problem:
            return self.render_page(request, "That cannot be done", problem=str(problem), status=problem.status)

    @override
    def delete_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_delete_permission(request):
            raise PermissionDenied
        return self._serve_page(request, object_id, "delete")

    @override
    def history_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        self.find_object(request, object_id)
        return super().history_view(request, object_id)

    def list_tools(
        self, request: HttpRequest, row: Any, names: Iterable[str] | None = None, **query: object
    ) -> list[Tool]:
        return [
            Tool(page.label, build_admin_url(self.model, name, row.pk, **query), page.is_post_only)
            for name in names or self.pages
            if (page := self.pages[name]).label and page.is_applicable(row) and request.user.has_perm(page.permission)
        ]

    def build_history_tool(self, row: Any) -> Tool:
        return Tool("History", build_admin_url(self.model, "history", row.pk))

    def render_page(
        self,
        request: HttpRequest,
        title: str,
        row: Any = None,
        *,
        template: str = "admin/page.html",
        status: int = 200,
        **extra_context: Any,
    ) -> HttpResponse:
        """Renders `template`. admin/page.html lists the variables that `extra_context` may contain."""
        breadcrumbs = [Tool(self.list_title, build_admin_url(self.model))]
        if row is not None and title != str(row):
            breadcrumbs.append(Tool(str(row), build_admin_url(self.model, "change", row.pk)))
        context = {**self.admin_site.each_context(request), "title": title, "breadcrumbs": breadcrumbs, **extra_context}
        request.current_app = self.admin_site.name
        return TemplateResponse(request, template, context, status=status)

    def run_form(
        self, request: HttpRequest, title: str, row: Any, form: Form, action: Callable[[], Any], **extra_context: Any
    ) -> HttpResponseBase:
        """Returns the response of `action` if `form` is valid and no Problem is raised. Otherwise renders `form`."""
        return form.run_action(action) or self.render_page(
            request, title, row, form=form, **{"submit": "Save", **extra_context}
        )

    def confirm_deletion(
        self, request: HttpRequest, row: Any, delete: Callable[[], object], warning: str, form: Form | None = None
    ) -> HttpResponseBase:
        def delete_row() -> HttpResponse:
            primary_key = row.pk
            delete()
            row.pk = primary_key  # Model.delete() clears it, and log_deletions needs it
            self.log_deletions(request, [row])  # type: ignore[arg-type]
            return redirect_with_message(
                request, f"The {self.opts.verbose_name} was deleted.", build_admin_url(self.model)
            )

        extra_context = {"introduction": warning, "submit": "Delete", "danger": True}
        return self.run_form(request, f"Delete {row}?", row, form or Form(request), delete_row, **extra_context)


class ServiceModelAdmin(BaseAdmin):
    """Replaces Django's add and change views. Read-only unless a subclass defines `create_object` or `edit_object`."""

    def get_details(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        """Returns the template context of the page of `row`, such as `facts` and `tables`."""
        return {}

    @admin.display(description="Board")
    def board_link(self, row: Any) -> str:
        return format_board_link(row.board)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self._has_action_permission(request, "create_object", "add")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self._has_action_permission(request, "edit_object", "change")

    @override
    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        return self.run_with_error_page(request, lambda: self.create_object(request))  # type: ignore[attr-defined]

    @override
    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if not (self.has_change_permission if request.method == "POST" else self.has_view_permission)(request):
            raise PermissionDenied
        row = self.find_object(request, object_id)
        return self.run_with_error_page(
            request, lambda: getattr(self, "edit_object", self.render_overview)(request, row)
        )

    def render_overview(self, request: HttpRequest, row: Any, **extra_context: Any) -> HttpResponse:
        tools = self.list_tools(request, row)
        if hasattr(self, "edit_object"):
            tools.append(self.build_history_tool(row))
        return self.render_page(
            request, str(row), row, **{"tools": tools, **self.get_details(request, row), **extra_context}
        )

    def run_add_form(
        self, request: HttpRequest, form: Form, create: Callable[[], Any], title: str = "", **extra_context: Any
    ) -> HttpResponseBase:
        def save() -> HttpResponse:
            row = create()
            self.log_addition(request, row, [{"added": {}}])
            return redirect_with_message(
                request, f"The {self.opts.verbose_name} was made.", build_admin_url(self.model, "change", row.pk)
            )

        return self.run_form(request, title or f"Add {self.opts.verbose_name}", None, form, save, **extra_context)

    def run_edit_form(
        self, request: HttpRequest, row: Any, form: Form, change: Callable[[], object]
    ) -> HttpResponseBase:
        def save() -> HttpResponse:
            if not form.edited_fields:
                messages.info(request, "Nothing had been edited, so nothing was saved.")
                return HttpResponseRedirect(request.path)
            change()
            self.log_change(request, row, "Saved.")
            return redirect_with_message(request, f"The {self.opts.verbose_name} was saved.", request.path)

        if not (can_change := self.has_change_permission(request)):
            form.disable_fields(*form.fields)
        return form.run_action(save) or self.render_overview(request, row, form=form, submit=can_change and "Save")

    def run_board_selection_form(self, request: HttpRequest, title: str) -> HttpResponseBase:
        """Renders a board selection form, which redirects to the same page with a `board` query parameter."""

        def redirect_with_board() -> HttpResponse:
            return HttpResponseRedirect(request.path + get_current_url(request, board=form.cleaned_data["board"].slug))

        form = SelectBoardForm(request)
        return self.run_form(request, title, None, form, redirect_with_board, submit="Next")


def get_requested_board(request: HttpRequest) -> Board | None:
    return Board.objects.filter(slug=request.GET.get("board", "")).first()
