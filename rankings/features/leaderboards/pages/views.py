from functools import partial

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import translation

from rankings.engine.read.selection import Selection
from rankings.engine.read.sources import NotInRedis, get_ranking_version
from rankings.features.leaderboards.pages import contexts
from rankings.features.search.queries import find_unambiguous_result, search_ranking
from rankings.rules.problems import NotFound
from rankings.rules.text import check_id
from rankings.web.pages.page_request import PageRequest
from rankings.web.pages.serving import (
    SHARED,
    add_page_headers,
    make_board_view,
    make_page_view,
    render_problem,
    serve_live_page,
    serve_polled_page,
    serve_static_page,
)


@make_page_view()
def render_front(page_request: PageRequest) -> HttpResponse:
    response = serve_polled_page(page_request, "pages/front.html", partial(contexts.build_front_context, page_request))
    response["Cache-Control"] = SHARED
    return response


@make_board_view()
def render_board(page_request: PageRequest, selection: Selection) -> HttpResponse:
    if not (search_text := (page_request.get_text("q") or "").strip()):
        return serve_live_page(
            page_request, selection, "pages/board.html", partial(contexts.build_board_context, page_request, selection)
        )
    version = get_ranking_version(selection)
    if not version.is_cheap_to_read:
        raise NotInRedis("Ranking the search results would scan SQL.", retry_after=2)
    search_results = search_ranking(selection, search_text)
    if entry := find_unambiguous_result(search_results, search_text):
        return HttpResponseRedirect(page_request.build_neighbours_link(entry.player))
    return serve_static_page(
        page_request,
        "pages/board.html",
        contexts.build_search_context(page_request, selection, version, search_results) | {"search_text": search_text},
    )


@make_board_view()
def render_player(page_request: PageRequest, selection: Selection, player: str) -> HttpResponse:
    entrant = check_id("player", player)
    return serve_live_page(
        page_request,
        selection,
        "pages/player.html",
        partial(contexts.build_player_context, page_request, selection, entrant),
    )


@make_board_view()
def render_standing(page_request: PageRequest, selection: Selection) -> HttpResponse:
    """Renders the visitor's own standing. It is a separate request, so that all visitors share one cached page."""
    entrant = check_id("player", page_request.parameters.get("player", ""))
    return serve_live_page(
        page_request,
        selection,
        "pages/standing.html",
        lambda _: contexts.build_standing_context(page_request, selection, entrant),
    )


@make_board_view()
def render_archive(page_request: PageRequest, selection: Selection) -> HttpResponse:
    return serve_static_page(
        page_request, "pages/archive.html", contexts.build_archive_context(page_request, selection)
    )


@make_board_view()
def check_access(page_request: PageRequest, selection: Selection) -> HttpResponse:
    """Returns an empty page if the visitor can view the board."""
    return serve_static_page(page_request, "pages/document.html", {})


@make_board_view(framable=True)
def render_embed(page_request: PageRequest, selection: Selection) -> HttpResponse:
    return serve_live_page(
        page_request, selection, "pages/embed.html", partial(contexts.build_embed_context, page_request, selection)
    )


@make_board_view()
def render_tv(page_request: PageRequest, selection: Selection) -> HttpResponse:
    return serve_live_page(
        page_request, selection, "pages/tv.html", partial(contexts.build_tv_context, page_request, selection)
    )


def render_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    page_request = PageRequest(request)
    with translation.override(page_request.language):
        return add_page_headers(page_request, render_problem(page_request, NotFound("There is no such page.")))
