"""Template contexts for matches and for a player's results."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from django.utils.translation import gettext as _

from rankings.engine.read.selection import Selection
from rankings.engine.sql.outages import should_serve_unchecked
from rankings.engine.write.entrants import find_public_names
from rankings.features.leaderboards.pages import charts
from rankings.features.matches import results
from rankings.features.matches.results import Result, Results
from rankings.features.matches.summaries import MatchSummary, RatingChange, list_recent_matches
from rankings.rules.sides import Side, list_side_players
from rankings.web.pages import formats, navigation
from rankings.web.pages.page_request import PageRequest
from rankings.web.pages.serving import Context

RESULTS_PER_PAGE = 20
# Max sides displayed for a match, and max names for a side.
MAX_SIDES, MAX_NAMES = 4, 3


def build_board_matches(page_request: PageRequest, selection: Selection) -> list[Context]:
    """Lists a board's recent matches, with each named player's change of rating."""
    if not selection.board.rules.takes_matches or selection.merge or should_serve_unchecked():
        return []
    matches = list_recent_matches(selection)
    names = find_public_names(
        player for match in matches for side in match.sides[:MAX_SIDES] for player in side.players[:MAX_NAMES]
    )
    build_link = partial(page_request.build_player_link, of=None, segment=None)
    return [
        {
            "time": formats.format_time(selection.board, match.played_at),
            "sides": [_build_side_row(selection, match, side, names, build_link) for side in match.sides[:MAX_SIDES]],
            "more": len(list_side_players(match.sides[MAX_SIDES:])),
        }
        for match in matches
    ]


def has_result_list(selection: Selection) -> bool:
    """Returns whether a player's page in `selection` lists their results."""
    rules = selection.board.rules
    return bool(rules.takes_matches or rules.count_best) and not (selection.merge or selection.ranking.scope.of_teams)


def build_player_results(page_request: PageRequest, selection: Selection, player: str) -> Context:
    """Builds a page of the results of `player`, their head-to-head records, and any chart based on results."""
    player_results, rules = results.read_player_results(selection, player), selection.board.rules
    all_results = player_results.latest + player_results.earlier_counted
    offset = navigation.get_page_offset(page_request, RESULTS_PER_PAGE, len(all_results))
    page_results = all_results[offset : offset + RESULTS_PER_PAGE]
    named = [
        _list_opponents(result.match, player)[:MAX_NAMES] + _list_partners(result.match, player)[:MAX_NAMES]
        for result in page_results
        if result.match
    ]
    names = find_public_names(other for others in named for other in others)
    context = {
        "results": [
            _build_result_row(selection, result, player, names, page_request.build_player_link)
            for result in page_results
        ],
        "results_read": len(player_results.latest),
        "results_total": player_results.total,
        "results_pager": navigation.build_pager(
            lambda page: page_request.build_self_link(page=page) + "#results",
            offset,
            RESULTS_PER_PAGE,
            len(all_results),
        ),
        "opponents": [
            {
                "name": opponent.name,
                "url": page_request.build_player_link(opponent.player),
                "record": [opponent.won + opponent.drawn + opponent.lost, opponent.won, opponent.drawn, opponent.lost],
            }
            for opponent in results.list_opponents(player_results, player)
        ],
    }
    if rules.rating or rules.count_best:
        context["progress"] = _build_chart(selection, player_results, player)
    return context


def _build_chart(selection: Selection, player_results: Results, player: str) -> Context | None:
    if selection.board.rules.rating:
        points, caption = results.compute_rating_points(player_results, player), _("The rating, match by match")
    elif len(player_results.latest) == player_results.total:
        points, caption = (
            results.compute_counted_points(selection, player_results),
            _("The counted score, result by result"),
        )
    else:
        # The history was truncated, so the results that counted at earlier times are unknown.
        points, caption = results.compute_best_points(player_results), _("How the results that count add up")
    return charts.build_progress_chart(selection, points, caption)


def _build_side_row(
    selection: Selection, match: MatchSummary, side: Side, names: Mapping[str, str], build_link: Callable[[str], str]
) -> Context:
    players = [
        _build_player_label(player, names, build_link)
        | (_format_rating_change(selection, match.rating_changes.get(player)) if player in names else {})
        for player in side.players[:MAX_NAMES]
    ]
    more = len(side.players[MAX_NAMES:])
    return {"place": side.place, "points": _format_points(side), "players": players, "more": more}


def _build_result_row(
    selection: Selection, result: Result, player: str, names: Mapping[str, str], build_link: Callable[[str], str]
) -> Context:
    row = {"time": formats.format_time(selection.board, result.played_at), "is_dropped": result.is_dropped}
    score = {} if selection.board.rules.rating else {"score": formats.format_units(selection, result.score)}
    if not (match := result.match):
        return row | score
    return {
        **row,
        **score,
        **_format_rating_change(selection, match.rating_changes.get(player)),
        "outcome": _format_outcome(match, results.find_player_side(match, player)),
        "opponents": _build_player_list(_list_opponents(match, player), names, build_link),
        "partners": _build_player_list(_list_partners(match, player), names, build_link),
    }


def _format_outcome(match: MatchSummary, own_side: Side) -> str:
    if own_side.place is None:
        return _("Did not finish")
    if all(side.place != 1 for side in match.sides):
        return _("Place %(place)s") % {"place": own_side.place}
    if len(match.sides) > 2:
        return _("#%(rank)s of %(total)s") % {"rank": own_side.place, "total": len(match.sides)}
    other = next(side for side in match.sides if side is not own_side)
    word = {"won": _("Won"), "drew": _("Drawn"), "lost": _("Lost")}[results.get_outcome(own_side, other)]
    return (
        f"{word} {_format_points(own_side)}–{_format_points(other)}"
        if _format_points(own_side) and _format_points(other)
        else word
    )


def _list_opponents(match: MatchSummary, player: str) -> list[str]:
    return list_side_players(side for side in match.sides if player not in side.players)


def _list_partners(match: MatchSummary, player: str) -> list[str]:
    return [other for other in results.find_player_side(match, player).players if other != player]


def _build_player_list(players: Sequence[str], names: Mapping[str, str], build_link: Callable[[str], str]) -> Context:
    named = [_build_player_label(player, names, build_link) for player in players[:MAX_NAMES]]
    return {"named": named, "more": len(players) - len(named)}


def _build_player_label(player: str, names: Mapping[str, str], build_link: Callable[[str], str]) -> Context:
    """Returns the name and URL of `player`. Hidden and erased players are indistinguishable, and have no URL."""
    return {"name": names[player], "url": build_link(player)} if player in names else {"name": _("Anonymous")}


def _format_points(side: Side) -> str:
    return "" if side.points is None else f"{side.points:,}"


def _format_rating_change(selection: Selection, rating_change: RatingChange | None) -> Context:
    if rating_change is None:
        return {}
    change = rating_change.after - rating_change.before
    sign, direction = {1: ("+", "up"), 0: ("±", ""), -1: ("−", "down")}[(change > 0) - (change < 0)]
    return {
        "score": formats.format_units(selection, rating_change.after),
        "change": sign + formats.format_units(selection, abs(change)),
        "direction": direction,
    }
