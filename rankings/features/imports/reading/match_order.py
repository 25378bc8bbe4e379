"""Rejecting matches that are listed newest first, since ratings depend on their order."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from rankings.features.imports.options import AmbiguousInputError, locate_error
from rankings.rules.plays import ValidatedPlay

# Of the matches that have the same time, only this many are examined.
MAX_GROUP_SIZE = 2048
_FINAL_ORDINAL = 10**9
_match_knockout_round = re.compile(r"(?:round of |last |1/|r(?=16|32|64|128))(\d{1,3})\b").match
_NAMED_ROUNDS = (
    (re.compile(r"quarter|qf\d?$").match, _FINAL_ORDINAL - 2),
    (re.compile(r"semi|sf\d?$").match, _FINAL_ORDINAL - 1),
    (re.compile(r"(grand )?finals?$|f$").match, _FINAL_ORDINAL),
    (re.compile(r"group|pool").match, 0),
)
_starts_with_time = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d").match
_match_numbered_round = re.compile(r"[a-z .#]{0,12}(\d{1,18})").fullmatch


class ListedMatch(NamedTuple):
    row: int
    match: ValidatedPlay
    ordinals: dict[str, int]  # by record key, from the columns that number or name its round


def parse_round_ordinal(cell: object) -> int | None:
    """Returns a number that increases with the round, for cells such as `3`, `Week 3`, `Semi-final` or `18:30`."""
    text = str(cell).casefold()
    if _starts_with_time(text):
        return int(re.sub(r"\D", "", text)[:14].ljust(14, "0"))
    if knockout := _match_knockout_round(text):
        return _FINAL_ORDINAL - 2 - int(knockout[1])
    for matches, ordinal in _NAMED_ROUNDS:
        if matches(text):
            return ordinal
    return int(numbered[1]) if (numbered := _match_numbered_round(text)) else None


def check_match_order(group: Sequence[ListedMatch], *, has_descending_times: bool) -> None:
    """Raises if `group`, the matches of one time in row order, appears to be newest first."""
    players = [player for listed in group for player in listed.match.players]
    if len(group) < 2 or len(set(players)) == len(players):
        return
    if has_descending_times:
        evidence = "the file's dates descend"
    elif _has_descending_rounds(group):
        evidence = "their rounds, numbers or times descend"
    elif len(set(players)) >= len(group) and _is_reversed_bracket([listed.match for listed in group]):
        evidence = "they form a bracket with its final first"
    else:
        return
    detail = (
        f"the matches from here on appear to be listed newest first: {evidence}. "
        "Ratings depend on the order. Say --reverse, or --no-reverse if the oldest is first."
    )
    raise locate_error(AmbiguousInputError("reverse", detail), group[0].row)


def _has_descending_rounds(group: Sequence[ListedMatch]) -> bool:
    for key in {key for listed in group for key in listed.ordinals}:
        ordinals = [listed.ordinals[key] for listed in group if key in listed.ordinals]
        if ordinals[0] > ordinals[-1] and all(first >= second for first, second in pairwise(ordinals)):
            return True
    return False


def _is_reversed_bracket(matches: Sequence[ValidatedPlay]) -> bool:
    """Returns whether `matches` are a knockout in reverse and not in row order, and both finalists won earlier."""
    winners = {player for match in matches[1:] for side in match.sides if side.place == 1 for player in side.players}
    return winners.issuperset(matches[0].players) and _is_knockout(matches[::-1]) and not _is_knockout(matches)


def _is_knockout(matches: Sequence[ValidatedPlay]) -> bool:
    """Returns whether no match is drawn, and no loser plays again except in one match for third place."""
    losers: set[str] = set()
    consolation_count = 0
    for match in matches:
        consolation_count += (is_consolation := losers.issuperset(match.players))
        has_one_winner = sum(side.place == 1 for side in match.sides) == 1
        if not has_one_winner or consolation_count > 1 or not (is_consolation or losers.isdisjoint(match.players)):
            return False
        losers.update(player for side in match.sides if side.place != 1 for player in side.players)
    return True


def check_mirrored_rows(group: Sequence[ListedMatch]) -> None:
    """Raises if two rows of one time give the same result from opposite sides."""
    rows: dict[object, int] = {}
    for listed in group:
        sides = tuple((side.players, side.place, side.points) for side in listed.match.sides)
        if mirror_row := rows.get(sides[::-1]):
            detail = (
                f"is the match of row {mirror_row} again, from the opponent's side. Keep one row for each match with "
                "--where COLUMN=VALUE or, if they are two matches, give each an id."
            )
            raise locate_error(AmbiguousInputError("where", detail), listed.row)
        rows[sides] = listed.row
