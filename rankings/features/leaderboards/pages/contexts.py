"""Template contexts of the front page and of a board's pages."""

from contextlib import suppress
from functools import partial

from django.utils.translation import gettext as _

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read import goals
from rankings.engine.read.distribution import compute_histogram
from rankings.engine.read.entries import Entry
from rankings.engine.read.selection import Selection, resolve_period, select_ranking
from rankings.engine.read.slices import RankingSlice, find_entry, read_slice, read_slice_around, read_slice_at_rank
from rankings.engine.read.sources import RankingVersion, count_listed_entries, get_ranking_version
from rankings.engine.sql.outages import should_serve_unchecked
from rankings.features.awards.lists import list_entrant_awards
from rankings.features.awards.shapes import attach_claims
from rankings.features.history import career
from rankings.features.history.pages import build_trends
from rankings.features.leaderboards.pages import charts, qr_codes
from rankings.features.matches import pages as matches_pages
from rankings.features.search.queries import SearchResults
from rankings.models import Board, Ranking
from rankings.rules import clock
from rankings.rules.problems import Invalid, NotFound, Problem, Unavailable
from rankings.rules.scopes import Scope, build_members_scope
from rankings.web.pages import formats, navigation
from rankings.web.pages.navigation import Link
from rankings.web.pages.page_request import PageRequest
from rankings.web.pages.rows import build_columns, build_rows, build_tier_rows
from rankings.web.pages.serving import BOARD_AGE_SECONDS, Context

BOARDS_PER_PAGE, ROWS_PER_PAGE, PERIODS_PER_PAGE = 12, 25, 30
PODIUM, NEIGHBOURS = 3, 5
MAX_AWARDS = 10
MAX_EMBEDDED_ROWS = 100
TV_ROWS, TV_SCREENS, TV_SECONDS = 10, 3, 12

_PERIOD_PATTERNS = {
    "season": r"^season:",
    "year": r"^\d{4}$",
    "month": r"^\d{4}-\d\d$",
    "week": r"^\d{4}-W",
    "day": r"^\d{4}-\d\d-",
}


def build_front_context(page_request: PageRequest) -> Context:
    boards = Board.objects.filter(public=True).order_by("name", "slug")
    if search_text := (page_request.get_text("q") or "").strip():
        boards = boards.filter(name__icontains=search_text)
    total = boards.count()
    offset = navigation.get_page_offset(page_request, BOARDS_PER_PAGE, total)
    cards = []
    for slug in boards.values_list("slug", flat=True)[offset : offset + BOARDS_PER_PAGE]:
        with suppress(Problem):  # the board was deleted after the query
            cards.append(
                board_cache.run_with_board(slug or "", partial(_build_card, page_request), max_age=BOARD_AGE_SECONDS)
            )
    return {
        "cards": [card for card in cards if card],
        "search_text": search_text,
        "can_search": search_text or total > BOARDS_PER_PAGE,
        "pager": navigation.build_pager(page_request.build_self_link, offset, BOARDS_PER_PAGE, total),
    }


def build_board_context(page_request: PageRequest, selection: Selection, version: RankingVersion) -> Context:
    player, entry, ranking_slice = page_request.get_text("player"), None, None
    if player and (entry := find_entry(selection, player)):
        ranking_slice = read_slice_around(selection, player, ROWS_PER_PAGE) or _read_page(
            selection, count_listed_entries(selection, version.total) - NEIGHBOURS
        )
    elif rank := page_request.parameters.get("rank") and page_request.get_number("rank", 1):
        ranking_slice = read_slice_at_rank(selection, rank, ROWS_PER_PAGE, version.total)
    ranking_slice = ranking_slice or _read_page(
        selection,
        navigation.get_page_offset(page_request, ROWS_PER_PAGE, count_listed_entries(selection, version.total)),
    )
    rows = build_rows(selection, ranking_slice.entries, page_request.build_player_link, ranking_slice.focus)
    listed_count = count_listed_entries(selection, ranking_slice.total)
    return {
        **_build_header_context(page_request, selection, version),
        **(_build_sidebar_context(page_request, selection, version.total, entry) if version.is_cheap_to_read else {}),
        "rows": rows,
        "recent_matches": matches_pages.build_board_matches(page_request, selection),
        "podium": rows[:PODIUM] if not ranking_slice.offset and not ranking_slice.focus else [],
        "outside_top_row": build_rows(selection, [entry], page_request.build_player_link, player)[0]
        if entry and entry.outside_top
        else None,
        "is_unranked": player and not entry,
        "listed_count": listed_count
        if ranking_slice.total > listed_count <= ranking_slice.offset + ROWS_PER_PAGE
        else None,
        "pager": navigation.build_pager(
            lambda page: page_request.build_link(page=page) + "#ranking",
            ranking_slice.offset,
            ROWS_PER_PAGE,
            listed_count,
        ),
    }


def build_search_context(
    page_request: PageRequest, selection: Selection, version: RankingVersion, search_results: SearchResults
) -> Context:
    rows = [
        row | {"classes": ""}
        for row in build_rows(selection, search_results.entries, page_request.build_neighbours_link)
    ]
    return _build_header_context(page_request, selection, version) | {
        "board": selection.board,
        "selection": selection,
        "search_results": search_results,
        "rows": rows,
    }


def build_standing_context(page_request: PageRequest, selection: Selection, player: str) -> Context:
    entry = find_entry(selection, player)
    return {"row": entry and build_rows(selection, [entry], page_request.build_neighbours_link)[0]}


def build_player_context(
    page_request: PageRequest, selection: Selection, entrant: str, version: RankingVersion
) -> Context:
    of_teams, entry = selection.ranking.scope.of_teams, find_entry(selection, entrant)
    if entry:
        name: str | None = entry.name
    elif of_teams:
        name = career.find_team_name(selection.board, entrant)
    else:
        name = career.find_player_name(selection.board, entrant)
    if not name:
        raise NotFound("There is no such player here.", code="no_such_player")
    build_link = partial(page_request.build_player_link, entrant)
    return {
        **navigation.build_heading(page_request, selection, build_link, with_merges=not of_teams),
        **build_columns(selection),
        **(_build_rank_context(page_request, selection, version, entry) if entry else {}),
        **(
            matches_pages.build_player_results(page_request, selection, entrant)
            if matches_pages.has_result_list(selection)
            else {}
        ),
        "entrant": entrant,
        "name": name,
        "total": version.total,
        "past": [
            {
                "link": Link(
                    formats.format_period_title(selection.board, result.period), build_link(period=result.period.name)
                ),
                "rank": result.rank,
                "total": result.total,
                "score": formats.format_display_score(
                    select_ranking(selection.board, result.period.name), result.score
                ),
            }
            for result in career.list_past_results(selection, entrant)
        ],
        "awards": _build_award_rows(selection, entrant),
        "members": _build_members_context(page_request, selection, entrant) if of_teams else None,
    }


def build_archive_context(page_request: PageRequest, selection: Selection) -> Context:
    board = selection.board
    kinds = [kind for kind in _PERIOD_PATTERNS if kind in board.rules.periods]
    kind = page_request.get_text("kind") or next(iter(kinds), None)
    if kind and kind not in kinds:
        raise Invalid("kind", _("this board keeps no such periods."))
    rankings = Ranking.objects.filter(board_id=board.id, scope=selection.ranking.scope.text, retired=False, total__gt=0)
    rankings = rankings.filter(period__regex=_PERIOD_PATTERNS[kind]) if kind else rankings.none()
    total, now, periods = rankings.count(), clock.get_time(), []
    offset = navigation.get_page_offset(page_request, PERIODS_PER_PAGE, total)
    for name, entry_count in rankings.order_by("-starts_at").values_list("period", "total")[
        offset : offset + PERIODS_PER_PAGE
    ]:
        with suppress(Problem):  # the season no longer includes this board
            period = resolve_period(board, name, now)
            link = Link(
                formats.format_period_title(board, period),
                page_request.build_link(period=name),
                period.contains_time(now),
            )
            periods.append({"link": link, "dates": formats.format_period_dates(board, period), "total": entry_count})
    titles = {"season": _("Seasons"), "year": _("Years"), "month": _("Months"), "week": _("Weeks"), "day": _("Days")}
    return navigation.build_heading(page_request, selection, page_request.build_link) | {
        "board": board,
        "kinds": [
            Link(titles[other], page_request.build_link("archive", kind=other), other == kind) for other in kinds
        ],
        "periods": periods,
        "pager": navigation.build_pager(page_request.build_self_link, offset, PERIODS_PER_PAGE, total),
    }


def build_embed_context(page_request: PageRequest, selection: Selection, version: RankingVersion) -> Context:
    limit, player = page_request.get_number("limit", 10, max_value=MAX_EMBEDDED_ROWS), page_request.get_text("player")
    rows = build_rows(
        selection, _read_embedded_entries(selection, limit, player), page_request.build_player_link, player
    )
    return (
        navigation.build_heading(page_request, selection, page_request.build_link)
        | build_columns(selection)
        | {"rows": rows, "total": version.total}
    )


def _read_embedded_entries(selection: Selection, limit: int, player: str | None) -> list[Entry]:
    """Reads up to `limit` entries, which include `player` if they are ranked."""
    if player and (neighbours := read_slice_around(selection, player, limit)):
        # An even `limit` reads one entry too many.
        return neighbours.entries[-limit:] if neighbours.entries[-1].player == player else neighbours.entries[:limit]
    top = read_slice(selection, 0, limit).entries
    outside = find_entry(selection, player) if player and selection.keep_top else None
    return [*top[: limit - 1], outside] if outside else top


def build_tv_context(page_request: PageRequest, selection: Selection, version: RankingVersion) -> Context:
    """Cycles through a ranking's first screens, then to the board's next period, unless `period` was requested."""
    displayed_count = min(count_listed_entries(selection, version.total), TV_ROWS * TV_SCREENS)
    offset = navigation.get_page_offset(page_request, TV_ROWS, displayed_count)
    entries = read_slice(selection, 0, TV_ROWS * TV_SCREENS).entries
    rows = build_rows(selection, entries, page_request.build_player_link)
    next_parameters: dict[str, str | int | None] = {
        "page": offset // TV_ROWS + 2 if offset + TV_ROWS < displayed_count else None
    }
    should_cycle = "period" not in page_request.parameters or "cycle" in page_request.parameters
    if should_cycle and not next_parameters["page"] and (kind := _find_next_played_kind(page_request, selection)):
        next_parameters |= {"period": kind, "cycle": 1}
    return {
        **navigation.build_heading(page_request, selection, page_request.build_link),
        **build_columns(selection),
        "podium": rows[:PODIUM],
        "rows": rows[offset : offset + TV_ROWS],
        "total": version.total,
        "qr_code": qr_codes.build_qr_context(page_request, selection.board),
        "seconds": page_request.get_number("seconds", TV_SECONDS, max_value=3600),
        "next_url": page_request.build_self_link(**next_parameters),
        "next_poll_url": page_request.build_poll_link(**next_parameters),
    }


def _find_next_played_kind(page_request: PageRequest, selection: Selection) -> str | None:
    """Returns the board's next period kind whose current ranking is not empty."""
    kinds = selection.board.rules.periods
    # Only SQL can tell that a ranking is empty.
    if selection.period.kind not in kinds or should_serve_unchecked():
        return None
    index = kinds.index(selection.period.kind)
    for kind in kinds[index + 1 :] + kinds[:index]:
        with suppress(Unavailable):  # the ranking is being rebuilt or loaded
            if get_ranking_version(
                select_ranking(
                    selection.board, kind, page_request.parameters.get("segment"), page_request.get_text("of")
                )
            ).total:
                return kind
    return None


def _read_page(selection: Selection, offset: int) -> RankingSlice:
    return read_slice(selection, max(0, offset), ROWS_PER_PAGE)


def _build_card(page_request: PageRequest, board: BoardSnapshot) -> Context | None:
    if not board.public:
        return None
    selection, now, url = select_ranking(board), clock.get_time(), page_request.build_board_link(board.slug or "")
    periods = (resolve_period(board, kind, now) for kind in board.rules.periods)
    ending_period = next((period for period in periods if navigation.build_countdown(board, period)), None)
    card = {
        "name": board.name,
        "url": url,
        "period_title": navigation.format_current_title(board, selection.period),
        "countdown": ending_period and navigation.build_countdown(board, ending_period),
        "countdown_title": ending_period and navigation.format_current_title(board, ending_period),
    }
    try:
        leaders = read_slice(selection, 0, PODIUM, forbid_scan=True)
    except Unavailable:
        return card | {"is_unavailable": True}
    return card | {"total": leaders.total, "rows": build_rows(selection, leaders.entries, lambda _player: url)}


def _build_header_context(page_request: PageRequest, selection: Selection, version: RankingVersion) -> Context:
    context = (
        navigation.build_heading(page_request, selection, page_request.build_link)
        | navigation.build_scope_choices(page_request, selection)
        | build_columns(selection)
    )
    return context | {"total": version.total}


def _build_sidebar_context(
    page_request: PageRequest, selection: Selection, total: int, marked_entry: Entry | None
) -> Context:
    cutoffs = goals.list_tier_cutoffs(selection, total)
    return build_trends(page_request, selection, cutoffs) | {
        "distribution": charts.build_distribution_chart(
            selection, compute_histogram(selection, total), marked_entry.score if marked_entry else None
        ),
        "tiers": build_tier_rows(selection, cutoffs),
    }


def _build_rank_context(
    page_request: PageRequest, selection: Selection, version: RankingVersion, entry: Entry
) -> Context:
    context: Context = {"row": build_rows(selection, [entry], page_request.build_neighbours_link)[0]}
    rules = selection.board.rules
    # The chart of a rating or of best results comes with the list of results.
    if not rules.rating and not rules.count_best:
        context["progress"] = charts.build_progress_chart(selection, career.compute_progress(selection, entry.player))
    if not version.is_cheap_to_read:
        return context
    neighbours = read_slice_around(selection, entry.player, NEIGHBOURS)
    return context | {
        "next_rank": _format_goal(selection, goals.find_next_rank(selection, entry)),
        "next_tier": _format_goal(
            selection, goals.find_next_tier(selection, goals.list_tier_cutoffs(selection, version.total), entry)
        ),
        "rows": build_rows(selection, neighbours.entries, page_request.build_player_link, entry.player)
        if neighbours
        else [],
        "distribution": charts.build_distribution_chart(
            selection, compute_histogram(selection, version.total), entry.score
        ),
    }


def _build_members_context(page_request: PageRequest, team_selection: Selection, team: str) -> Context | None:
    selection = select_ranking(team_selection.board, team_selection.period.name, build_members_scope(team).text)
    try:
        listed_count = count_listed_entries(selection, read_slice(selection, 0, 1, forbid_scan=True).total)
        ranking_slice = _read_page(selection, navigation.get_page_offset(page_request, ROWS_PER_PAGE, listed_count))
    except Unavailable:
        return None  # the members' ranking is being rebuilt or loaded; render the page without it
    if not listed_count:
        return None
    return {
        "selection": selection,
        "rows": build_rows(selection, ranking_slice.entries, partial(page_request.build_player_link, of=None)),
        "pager": navigation.build_pager(
            lambda page: page_request.build_self_link(page=page) + "#members",
            ranking_slice.offset,
            ROWS_PER_PAGE,
            listed_count,
        ),
    }


def _format_goal(selection: Selection, goal: goals.Goal | None) -> Context | None:
    if goal is None:
        return None
    return {
        "name": goal.name,
        "gap": formats.format_display_score(selection, goal.gap),
        "is_estimate": goal.is_estimate,
    }


def _build_award_rows(selection: Selection, entrant: str) -> list[Context]:
    board, of_teams, rows = selection.board, selection.ranking.scope.of_teams, []
    # Each top-up is listed before its award, so a page that has an award also has its top-ups.
    awards = attach_claims(
        list_entrant_awards(entrant, of_teams=of_teams, board_ids=[board.id], limit=3 * MAX_AWARDS).awards
    )
    topped_up_ids = {award.top_up_of for award in awards}
    for award in [award for award in awards if not award.top_up_of][:MAX_AWARDS]:
        # Without a top-up, a claimed award pays its claim's reward, whatever its tier is now.
        reward = award.claim.reward if award.claim and award.id not in topped_up_ids else award.reward
        title = award.period
        with suppress(Problem):  # if the period no longer exists, its name is the title
            title = formats.format_period_title(board, resolve_period(board, title, 0))
        if award.segment:
            title = f"{title} · {Scope.from_text(award.segment).value}"
        if award.division:
            title = f"{title} · {award.division}"
        rows.append({"period": title, "tier": award.tier, "rank": award.rank, "reward": formats.format_reward(reward)})
    return rows
