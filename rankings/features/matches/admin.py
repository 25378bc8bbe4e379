"""Display and correction of a match in the admin, where its primary play represents it."""

from collections.abc import Iterator, Mapping, Sequence

from django.http import HttpRequest

from players.models import Player
from rankings.engine.board_cache import BoardSnapshot
from rankings.features.matches.log import get_sides
from rankings.features.matches.summaries import sort_sides_by_place
from rankings.features.scorekeeper.forms.sides_field import SidesField, to_form_value
from rankings.features.search.player_choice import list_recent_teams
from rankings.models import Board, Play, RatingRecomputation
from rankings.rules.board import Rules
from rankings.rules.display import format_score
from rankings.rules.matches import is_anonymous
from rankings.rules.scores import to_number
from rankings.rules.sides import WON, Side, compute_place_points, compute_side_results, list_side_players
from rankings.web.admin.contributions import MAX_HOME_ROWS, Alert, HomeItem
from rankings.web.admin.display import (
    EMPTY_VALUE,
    ERASED_PLAYER_LABEL,
    Table,
    build_admin_url,
    format_count,
    format_list,
    format_object_link,
    format_player_link,
)
from rankings.web.admin.forms import ReasonForm

# The maximum number of a match's players that a list row names.
MAX_LISTED_PLAYERS = 4


def _read_player_names(players: Sequence[str]) -> dict[str, str]:
    return {
        player.pk: ERASED_PLAYER_LABEL if is_anonymous(player.pk) else str(player)
        for player in Player.objects.filter(pk__in=players)
    }


def _format_side(side: Side, names: Mapping[str, str]) -> str:
    return format_list((format_player_link(player, names.get(player, "")) for player in side.players), " & ")


def format_sides(sides: Sequence[Side]) -> str:
    """Formats the players of `sides` for a list row, in finishing order."""
    players = list_side_players(sort_sides_by_place(sides))
    names = _read_player_names(players[:MAX_LISTED_PLAYERS])
    if len(players) <= MAX_LISTED_PLAYERS:
        has_winner = len(sides) == 2 and any(result.record == WON for result in compute_side_results(sides))
        return format_list(
            (_format_side(side, names) for side in sort_sides_by_place(sides)), " beat " if has_winner else " v "
        )
    links = [format_player_link(player, names.get(player, "")) for player in players[:MAX_LISTED_PLAYERS]]
    return format_list([*links, f"{len(players) - MAX_LISTED_PLAYERS} more"])


def format_match_result(sides: Sequence[Side]) -> str:
    """Summarizes the result, with the sides in the same order as `format_sides`."""
    if len(sides) > 2:
        return format_count(len(sides), "side")
    first, second = sort_sides_by_place(sides)
    if first.place != 1:
        return "No winner"
    if first.points is not None and second.points is not None:
        return f"{first.points}–{second.points}"
    return "Draw" if first.place == second.place else "Win"


def build_sides_table(rules: Rules, sides: Sequence[Side]) -> Table:
    names, side_results = (
        _read_player_names(list_side_players(sides)),
        dict(zip(sides, compute_side_results(sides), strict=True)),
    )
    ordered = sort_sides_by_place(sides)
    columns: dict[str, list[object]] = {
        "Place": [side.place or "Did not finish" for side in ordered],
        "Players": [_format_side(side, names) for side in ordered],
    }
    if any(side.points is not None for side in sides):
        columns["Points"] = [EMPTY_VALUE if side.points is None else side.points for side in ordered]
    if any(side.team for side in sides):
        columns["Team"] = [side.team or EMPTY_VALUE for side in ordered]
    if rules.place_points:
        scores = (to_number(compute_place_points(rules, side_results[side]), rules.decimals) for side in ordered)
        columns["Each scores"] = [format_score(rules, score) for score in scores]
    return Table("Sides", list(columns), list(zip(*columns.values(), strict=True)))


class CorrectMatchForm(ReasonForm):
    stored_value_texts = {"sides": "as it is shown above"}

    def __init__(self, request: HttpRequest, board: BoardSnapshot, primary_play: Play) -> None:
        sides = get_sides(primary_play)
        super().__init__(request, {"sides": to_form_value(sides, _read_player_names(list_side_players(sides)))})
        teams = list_recent_teams(board) if board.latest.rules.teams else None
        self.fields["sides"] = SidesField(build_admin_url(Board, "players", board.id), teams)


def iter_recomputation_alerts() -> Iterator[Alert]:
    for board in Board.objects.filter(pk__in=RatingRecomputation.objects.values("board"))[:MAX_HOME_ROWS]:
        title = f"The matches of {board} wait to be rated again."
        yield Alert(format_object_link(board, title), "A worker does that. Its earlier ratings are served meanwhile.")


HOME_ALERTS = [HomeItem(30, "rankings.view_board", iter_recomputation_alerts)]
