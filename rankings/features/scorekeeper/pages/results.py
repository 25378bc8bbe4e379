"""The template context for a scorekeeper's last entry."""

from collections.abc import Sequence
from typing import NamedTuple

from django.utils.translation import gettext as _

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.entries import Entry
from rankings.engine.read.log import serialize_play
from rankings.engine.read.ranks import list_friends_without_scan
from rankings.engine.read.selection import Selection, select_ranking
from rankings.engine.write.entrants import find_public_names
from rankings.features.matches.log import get_sides
from rankings.features.matches.summaries import read_summaries
from rankings.features.scorekeeper import entries
from rankings.models import Play
from rankings.rules.display import format_score
from rankings.rules.periods import to_micros
from rankings.rules.problems import Unavailable
from rankings.rules.scores import to_number
from rankings.rules.sides import Side
from rankings.web.pages.formats import format_display_score, format_period_title, format_time


class PlayerRow(NamedTuple):
    name: str
    result: str
    rank: str = ""
    score: str = ""
    change: str = ""


class Result(NamedTuple):
    id: str
    title: str
    time: str
    period: str
    rows: list[PlayerRow]
    is_voided: bool
    can_undo: bool


def build_result(board: BoardSnapshot, play: Play) -> Result:
    """Describes `play`, with its players' current standings in the board's default period."""
    if sides := get_sides(play):
        results = {player: format_side_result(side, sides) for side in sides for player in side.players}
    else:
        results = {play.player_id: format_score(board.latest.rules, serialize_play(board, play).score)}
    selection = select_ranking(board)
    names, has_current_ratings = find_public_names(results), not selection.is_recomputing_ratings()
    entries_by_player = _find_entries(selection, list(names)) if has_current_ratings else {}
    rating_changes = (
        read_summaries(selection, [play.pk], with_rating_changes=has_current_ratings)[play.pk].rating_changes
        if sides
        else {}
    )
    rows = []
    for player, result in results.items():
        row = PlayerRow(names.get(player, "—"), result)
        if entry := entries_by_player.get(player):
            row = row._replace(rank=f"{entry.rank:,}", score=format_display_score(selection, entry.score))
        if player in names and (rating_change := rating_changes.get(player)):
            row = row._replace(change=f"{to_number(rating_change.after - rating_change.before, selection.decimals):+,}")
        rows.append(row)
    time, period = format_time(board, to_micros(play.played_at)), format_period_title(board, selection.period)
    return Result(play.play_id, _get_title(play), time, period, rows, play.voided, entries.can_undo(play))


def _get_title(play: Play) -> str:
    if not play.voided:
        return _("Your last entry")
    return _("Undone") if entries.is_undone(play) else _("Voided by the organiser")


def format_side_result(side: Side, sides: Sequence[Side]) -> str:
    """Formats the outcome of a match for `side`."""
    if side.place is None:
        outcome = _("Did not finish")
    elif len(sides) > 2 or all(other.place != 1 for other in sides):
        outcome = _("Place %(place)s") % {"place": side.place}
    elif sides[0].place == sides[1].place:
        outcome = _("Draw")
    else:
        outcome = _("Win") if side.place == 1 else _("Loss")
    return outcome if side.points is None else f"{outcome} ({side.points})"


def _find_entries(selection: Selection, players: Sequence[str]) -> dict[str, Entry]:
    """Returns the entries of `players`, or {} if that needs a scan. The play is stored, so the page must not fail."""
    try:
        return (
            {entry.player: entry for entry in list_friends_without_scan(selection, players).entries} if players else {}
        )
    except Unavailable:
        return {}
