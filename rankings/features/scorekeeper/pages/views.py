"""The page of a scorekeeper link. The link's secret is its only credential."""

import secrets
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils import translation
from django.utils.http import urlencode
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from players.keys import hash_secret
from rankings.auth import rate_limits
from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot, NoSuchBoard
from rankings.features.scorekeeper import entries, links
from rankings.features.scorekeeper.entries import ScorekeeperSession
from rankings.features.scorekeeper.forms import player_field
from rankings.features.scorekeeper.forms.entry import build_entry_fields, validate_entry
from rankings.features.scorekeeper.pages.results import build_result
from rankings.rules.problems import Problem, RateLimited, Unavailable
from rankings.web.pages.page_request import PageRequest
from rankings.web.pages.serving import add_page_headers, render_problem, render_template

# Distinguishes the browsers that share a link. It grants no access.
DEVICE_COOKIE, DEVICE_SECONDS = "banzuke_scorekeeper", 365 * 86_400
# logs.py redacts the query parameter with this name.
SECRET_PARAMETER = "token"

LinkView = Callable[[PageRequest, ScorekeeperSession, BoardSnapshot], HttpResponse]


def build_link_url(secret: str) -> str:
    return f"{reverse('pages:scorekeeper')}?{urlencode({SECRET_PARAMETER: secret})}"


def make_link_view(view: LinkView) -> Callable[[HttpRequest], HttpResponse]:
    """Turns a function of a `PageRequest`, a `ScorekeeperSession` and its board into a Django view."""

    # No cookie grants access here, so CSRF does not apply.
    @csrf_exempt
    @require_http_methods(["GET", "HEAD", "POST"])
    @wraps(view)
    def handle_request(request: HttpRequest) -> HttpResponse:
        page_request = PageRequest(request)
        with translation.override(page_request.language):
            try:
                rate_limits.count_request(request.META, caller=None)
                response = _run_link_view(page_request, view)
            except NoSuchBoard:
                response = HttpResponse(render_template(page_request, "scorekeeper/closed.html", {}), status=404)
            except Problem as problem:
                response = render_problem(page_request, problem)
        return add_page_headers(page_request, response)

    return handle_request


def _run_link_view(page_request: PageRequest, view: LinkView) -> HttpResponse:
    request = page_request.request
    if not (link := links.find_link(page_request.parameters.get(SECRET_PARAMETER, ""))):
        raise NoSuchBoard("No board has this link.")
    cookie = request.COOKIES.get(DEVICE_COOKIE) or secrets.token_hex(16)
    response = board_cache.run_with_board(
        link.board.slug or "", partial(view, page_request, ScorekeeperSession(link, hash_secret(cookie))), max_age=0
    )
    if DEVICE_COOKIE not in request.COOKIES:
        path, secure = reverse("pages:scorekeeper"), request.is_secure()
        response.set_cookie(
            DEVICE_COOKIE, cookie, DEVICE_SECONDS, path=path, secure=secure, httponly=True, samesite="Lax"
        )
    return response


class EntryForm(forms.Form):
    # Generated when the form is rendered, so that every retry of a submission has the same play id.
    form_id = forms.CharField(max_length=64, widget=forms.HiddenInput, initial=lambda: secrets.token_hex(16))

    def __init__(self, page_request: PageRequest, board: BoardSnapshot, data: Any = None) -> None:
        super().__init__(data, label_suffix="", use_required_attribute=False)
        query = urlencode({SECRET_PARAMETER: page_request.parameters[SECRET_PARAMETER]})
        suggestions_url = f"{reverse('pages:scorekeeper-players')}?{query}"
        self.fields |= build_entry_fields(board, suggestions_url)


@make_link_view
def suggest_players(page_request: PageRequest, session: ScorekeeperSession, board: BoardSnapshot) -> HttpResponse:
    return player_field.suggest_players(page_request.request, board)


@make_link_view
def render_page(page_request: PageRequest, session: ScorekeeperSession, board: BoardSnapshot) -> HttpResponse:
    if page_request.request.method != "POST":
        return _render_form(page_request, session, board, EntryForm(page_request, board))
    data = page_request.request.POST
    form = EntryForm(page_request, board, None if "undo" in data else data)
    try:
        links.count_change(session.link)
        if "undo" in data:
            entries.undo_entry(session, board, data.get("undo", ""))
        elif form.is_valid():
            play_id = entries.derive_entry_id(session.link, form.cleaned_data["form_id"])
            entries.record_entry(session, board, validate_entry(board, form.cleaned_data, play_id, by_admin=False))
        else:
            return _render_form(page_request, session, board, form, status=400)
    except Problem as problem:
        if problem.code == "id_conflict":
            form = EntryForm(page_request, board, _renew_form_id(data))
        return _render_form(page_request, session, board, form, _translate_problem(problem), problem.status)
    return HttpResponseRedirect(page_request.build_self_link(), status=303)


def _renew_form_id(data: Any) -> Any:
    renewed = data.copy()
    renewed["form_id"] = secrets.token_hex(16)
    return renewed


def _render_form(
    page_request: PageRequest,
    session: ScorekeeperSession,
    board: BoardSnapshot,
    form: EntryForm,
    problem: str = "",
    status: int = 200,
) -> HttpResponse:
    last = entries.find_last_entry(session)
    context = {"link": session.link, "form": form, "problem": problem, "last": last and build_result(board, last)}
    return HttpResponse(render_template(page_request, "scorekeeper/page.html", context), status=status)


def _translate_problem(problem: Problem) -> str:
    """Returns a translated message for `problem`, without the API's terms."""
    if isinstance(problem, RateLimited):
        return _("This link is being used too fast. Wait a minute, and send it again.")
    if isinstance(problem, Unavailable):
        return _("The server is busy. Send it again: it will count once.")
    messages_by_code = {
        "id_conflict": _("This form was sent before, with another result. Send it again to enter this one too."),
        "out_of_bounds": _("That score is outside this board's limits."),
        "no_period": _("No season is running on this board."),
    }
    return messages_by_code.get(problem.code) or capfirst(problem.detail) or ""
