"""Checks that a board's log can be aggregated under new rules without data loss."""

from copy import copy

import msgspec

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.sql import checks, log
from rankings.engine.sql.database import Database
from rankings.engine.write.recompute import aggregate_entrants
from rankings.models import Board, Play
from rankings.models.fields import get_packed_range, pack_id
from rankings.rules.aggregation import check_totals
from rankings.rules.board import Rules
from rankings.rules.problems import Invalid, truncate_text
from rankings.rules.scores import MAX_UNITS, to_number


def check_log_fits(board: Board, rules: Rules) -> None:
    """Raises Invalid if `rules` would truncate a logged score, or put a score or total out of range."""
    if rules.has_same_ranking(board.rules):
        return
    if board.rules.takes_matches:
        _check_matches(board, rules, after=0)
        return
    with Database().read_snapshot() as database:
        max_units = _check_plays(database, board, rules, after=0)
        groups = checks.list_largest_scores(database, board.pk)
        for decimals, magnitude, _ in groups:
            max_units = max(max_units, magnitude * 10**rules.decimals // 10**decimals)
        if max_units > MAX_UNITS:
            raise Invalid("decimals", "would put the board's largest score out of range.", code="would_lose_data")
        if rules.operator in ("sum", "ratio") and max_units * sum(count for *_, count in groups) > MAX_UNITS:
            _check_aggregates(database, board, rules)


def check_plays_fit(board: Board, rules: Rules, after: int) -> None:
    """Raises Invalid if `rules` cannot score a play whose sequence number is greater than `after`."""
    if board.rules.takes_matches:
        _check_matches(board, rules, after)
    elif not rules.has_same_ranking(board.rules):
        _check_plays(Database(), board, rules, after)


def _check_matches(board: Board, rules: Rules, after: int) -> None:
    """Rejects tiebreaks if a match has non-integer points. Other scores are recomputed from its places."""
    if board.rules.tiebreaks or not rules.tiebreaks:
        return
    later_plays = Play.objects.filter(pk__range=(pack_id(board.pk, after + 1), get_packed_range(board.pk)[1]))
    # Only non-integer points are logged as a string.
    if primary_play := later_plays.filter(details__contains='"points":"').first():
        match_id = truncate_text(primary_play.play_id)
        detail = f"require integer points, and the match '{match_id}' has non-integer ones. Correct it first."
        raise Invalid("tiebreaks", detail, code="would_lose_data")


def _check_plays(database: Database, board: Board, rules: Rules, after: int) -> int:
    """Raises Invalid if `rules` cannot score a play. Returns the max absolute score from `rules.scoring`."""
    if rules.decimals < board.rules.decimals and (
        overprecise_play := checks.find_overprecise_play(database, board.pk, after, rules.decimals)
    ):
        play_id, score, decimals = overprecise_play
        detail = f"would truncate the score {to_number(score, decimals)} of the play '{play_id}'."
        raise Invalid("decimals", detail, code="would_lose_data")
    max_units = 0
    for row in checks.iter_plays_with_details(database, board.pk, after) if rules.scoring else ():
        try:
            max_units = max(max_units, abs(log.parse_play_row(rules, row).score))
        except Invalid as error:
            detail = f"does not fit the play '{row[1]}': its score {error.detail}"
            raise Invalid("scoring", detail, code="would_lose_data") from None
    return max_units


def _check_aggregates(database: Database, board: Board, rules: Rules) -> None:
    """Aggregates the whole log under `rules` without storing it, and raises if a total is out of range."""
    candidate_board = copy(board)
    candidate_board.rule_fields = msgspec.to_builtins(rules)
    snapshot = BoardSnapshot(candidate_board).latest
    for of_teams in (False, True):
        for entrants in log.iter_entrant_batches(database, board.pk, of_teams=of_teams):
            for (_, entrant), aggregate in aggregate_entrants(database, snapshot, entrants, of_teams=of_teams).items():
                if not aggregate.hidden:
                    check_totals(rules, aggregate, entrant)
