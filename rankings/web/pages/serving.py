"""Access control, headers, caching, conditional responses and error pages for the public pages."""

import time
from collections.abc import Callable
from functools import wraps
from hashlib import blake2s
from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils import translation
from django.utils.cache import get_conditional_response
from django.utils.translation import gettext as _
from django.views.decorators.csp import csp_override
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_safe

from rankings.auth import keys, rate_limits
from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot, NoSuchBoard
from rankings.engine.read.selection import Selection, select_ranking
from rankings.engine.read.sources import RankingVersion, get_ranking_version
from rankings.engine.sql.outages import should_serve_unchecked
from rankings.rules import clock
from rankings.rules.periods import MINUTE
from rankings.rules.problems import NotFound, Problem, RateLimited, Unavailable
from rankings.web.pages.page_request import PageRequest

Context = dict[str, Any]
PageFunction = Callable[..., HttpResponse]

# One second in this process plus one in a shared cache: a board made private is served for at most two more.
BOARD_AGE_SECONDS = 1
SHARED = "public, max-age=0, s-maxage=1, must-revalidate"
PRIVATE = "private, no-cache"
# Polls reuse a cached page for this long, even if the ranking has changed.
POLL_CACHE_SECONDS = 0.25
MAX_CACHED_PAGES = 200


class CachedPage(NamedTuple):
    etag: str
    html: bytes
    rendered_at: float

    def can_serve_poll(self, page_request: PageRequest) -> bool:
        return page_request.is_poll and time.monotonic() - self.rendered_at < POLL_CACHE_SECONDS


_page_cache: dict[tuple[str, ...], CachedPage] = {}


def make_page_view(*, framable: bool = False) -> Callable[[PageFunction], PageFunction]:
    """Returns a decorator that turns a function of a `PageRequest` into a Django view."""

    def wrap_view(render_page: PageFunction) -> PageFunction:
        @csrf_exempt
        @require_safe
        @gzip_page
        @wraps(render_page)
        def handle_request(request: HttpRequest, slug: str = "", **arguments: str) -> HttpResponse:
            page_request = PageRequest(request, slug)
            with translation.override(page_request.language):
                try:
                    rate_limits.count_request(request.META, caller=None)
                    response = render_page(page_request, **arguments)
                except Problem as problem:
                    response = render_problem(page_request, problem)
            return add_page_headers(page_request, response, framable=framable)

        if framable:
            policy = {name: value for name, value in settings.SECURE_CSP.items() if name != "frame-ancestors"}
            return csp_override(policy)(handle_request)
        return handle_request

    return wrap_view


def make_board_view(*, framable: bool = False) -> Callable[[PageFunction], PageFunction]:
    """Like `make_page_view`, but checks access to the board and also passes the requested `Selection`."""

    def wrap_view(render_page: PageFunction) -> PageFunction:
        @make_page_view(framable=framable)
        @wraps(render_page)
        def handle_board_request(page_request: PageRequest, **arguments: str) -> HttpResponse:
            def render_if_permitted(board: BoardSnapshot) -> HttpResponse:
                if not _can_view_board(page_request, board):
                    raise NoSuchBoard("There is no such board.")
                selection = select_ranking(
                    board,
                    page_request.get_text("period"),
                    page_request.parameters.get("segment"),
                    page_request.get_text("of"),
                )
                response = render_page(page_request, selection, **arguments)
                response["Cache-Control"] = SHARED if board.public else PRIVATE
                return response

            return board_cache.run_with_board(page_request.slug, render_if_permitted, max_age=BOARD_AGE_SECONDS)

        return handle_board_request

    return wrap_view


def add_page_headers(page_request: PageRequest, response: HttpResponse, *, framable: bool = False) -> HttpResponse:
    response.xframe_options_exempt = framable
    response["Referrer-Policy"] = "no-referrer"
    response["Content-Language"] = page_request.language
    response.setdefault("Cache-Control", "no-store")
    if page_request.token and response["Cache-Control"] == SHARED:
        response["Cache-Control"] = PRIVATE
    if response["Cache-Control"] != SHARED:
        response["X-Robots-Tag"] = "noindex"
    return response


def render_template(page_request: PageRequest, template: str, context: Context) -> bytes:
    """Renders a template without the request, so that no page can depend on who is logged in."""
    return render_to_string(template, {"page_request": page_request, **context}).encode()


def serve_static_page(page_request: PageRequest, template: str, context: Context) -> HttpResponse:
    """Serves a board's page that has no live updates. It polls only to detect that access was revoked."""
    html = render_template(page_request, template, context | {"polls_access": True})
    return _build_conditional_response(page_request, _compute_etag(html), lambda: html)


def serve_polled_page(page_request: PageRequest, template: str, build_context: Callable[[], Context]) -> HttpResponse:
    """Serves a page of several boards, which no single `RankingVersion` covers."""
    cache_key = (page_request.request.get_full_path(), page_request.language)
    if (cached_page := _page_cache.get(cache_key)) and cached_page.can_serve_poll(page_request):
        return _serve_cached_page(page_request, cached_page)
    html = render_template(page_request, template, build_context())
    return _build_conditional_response(
        page_request, _cache_page(cache_key, _compute_etag(html), html).etag, lambda: html
    )


def serve_live_page(
    page_request: PageRequest, selection: Selection, template: str, build_context: Callable[[RankingVersion], Context]
) -> HttpResponse:
    """Serves a page of one ranking. While the ranking is unchanged, that costs one Redis read and no rendering."""
    version, now, board = get_ranking_version(selection), clock.get_time(), selection.board
    cache_key = (board.uid, board.revision, page_request.request.build_absolute_uri(), page_request.language)
    # The minute covers changes that are not in the journal: the time left, awards and estimates.
    state = (version, selection.period.has_ended(now), now // MINUTE, should_serve_unchecked())
    etag = _compute_etag(repr((cache_key, selection.ranking.name, state)).encode())
    if (cached_page := _page_cache.get(cache_key)) and (
        cached_page.etag == etag or cached_page.can_serve_poll(page_request)
    ):
        return _serve_cached_page(page_request, cached_page)

    def render_and_cache() -> bytes:
        context = {"board": board, "selection": selection, "is_live": True, **build_context(version)}
        return _cache_page(cache_key, etag, render_template(page_request, template, context)).html

    return _build_conditional_response(page_request, etag, render_and_cache)


def render_problem(page_request: PageRequest, problem: Problem) -> HttpResponse:
    if isinstance(problem, NoSuchBoard):
        # Rejecting a private board reads the session, which sets `Vary` and clears a stale cookie. Match that.
        page_request.request.session.keys()
    if isinstance(problem, NotFound):
        # A private board and a missing one must be indistinguishable.
        context = {"on_board": page_request.slug and not isinstance(problem, NoSuchBoard), "code": problem.code}
        return HttpResponse(render_template(page_request, "404.html", context), status=404)
    if not isinstance(problem, Unavailable):
        return HttpResponse(
            render_template(page_request, "pages/bad_request.html", {"problem": problem}), status=problem.status
        )
    title, text = _describe_unavailability(problem)
    html = render_template(
        page_request, "pages/waiting.html", {"title": title, "text": text, "seconds": problem.retry_after}
    )
    response = HttpResponse(html, status=problem.status, headers={"Retry-After": str(problem.retry_after)})
    # Django logs each 503 as an error, so retrying clients would flood the log.
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response


def _describe_unavailability(problem: Unavailable) -> tuple[str, str]:
    """Returns a title and a text for the waiting page. `problem.detail` is not used, as it may name players."""
    if isinstance(problem, RateLimited):
        return _("One moment"), _("Too many requests have come from your network.")
    if problem.code in ("refold_failed", "merge_failed"):
        return _("This ranking could not be counted"), _("An admin has to look at its rules. No play is lost.")
    if problem.code in ("refolding", "computing"):
        return _("Counting the scores"), _("This ranking is being counted. New plays still count.")
    return _("Loading the ranking"), _("It will be here in a few seconds.")


def _can_view_board(page_request: PageRequest, board: BoardSnapshot) -> bool:
    if board.public or (page_request.token and keys.is_valid_view_token(page_request.token, board.id)):
        return True
    user = page_request.request.user
    return user.is_staff and (user.has_perm("rankings.view_board") or user.has_perm("rankings.change_board"))


def _cache_page(cache_key: tuple[str, ...], etag: str, html: bytes) -> CachedPage:
    if len(_page_cache) >= MAX_CACHED_PAGES:
        _page_cache.clear()
    cached_page = _page_cache[cache_key] = CachedPage(etag, html, time.monotonic())
    return cached_page


def _compute_etag(content: bytes) -> str:
    return f'W/"{blake2s(content, digest_size=12).hexdigest()}"'


def _serve_cached_page(page_request: PageRequest, cached_page: CachedPage) -> HttpResponse:
    """Serves `cached_page`. A poll is refunded to the rate limit, so that many clients can share one IP address."""
    if page_request.is_poll:
        rate_limits.refund_request(page_request.request.META)
    return _build_conditional_response(page_request, cached_page.etag, lambda: cached_page.html)


def _build_conditional_response(page_request: PageRequest, etag: str, get_html: Callable[[], bytes]) -> HttpResponse:
    """Returns the page, or a 304 if the client has `etag`. A 304 is refunded to the rate limit."""
    response = get_conditional_response(page_request.request, etag=etag) or HttpResponse(get_html())
    if response.status_code == 304:
        rate_limits.refund_request(page_request.request.META)
    response["ETag"] = etag
    return response
