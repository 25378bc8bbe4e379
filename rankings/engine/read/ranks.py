"""Ranking queries: a page, a player's rank, a list of friends and the rank of a score."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce
from msgspec import Raw, structs

from rankings.engine.read.entries import Entry, build_entries, build_window_entries
from rankings.engine.read.selection import Selection
from rankings.engine.read.sources import read_ranking
from rankings.engine.sql.database import Database
from rankings.engine.sql.standings import read_members, read_ranking_state
from rankings.models import Play
from rankings.models.fields import pack_id
from rankings.rules.order import EXACT_CELLS
from rankings.rules.problems import Invalid
from rankings.rules.scores import MAX_UNITS, Number, check_number, compute_top_percent, to_number
from rankings.rules.windows import RankPosition


class Listing(NamedTuple):
    total: int
    entries: list[Entry]


class PlayerLookup(NamedTuple):
    total: int
    entry: Entry | None  # None if the player is not ranked
    around: list[Entry]


def list_entries(selection: Selection, offset: int, limit: int, *, metadata: bool = False) -> Listing:
    window = read_ranking(selection, lambda reader: reader.read_page(offset, limit))
    entries = build_window_entries(selection, window)
    if metadata:
        _add_metadata(selection, entries, window.members)
    return Listing(window.total, entries)


def find_player_rank(selection: Selection, player: str, around: int = 0, *, metadata: bool = False) -> PlayerLookup:
    window = read_ranking(selection, lambda reader: reader.read_around(player, around))
    if not window.members:
        if not selection.keep_top or window.total <= selection.keep_top:
            return PlayerLookup(window.total, None, [])
        total, entries = _rank_outside_top(selection, [player], metadata)
        return PlayerLookup(total, entries[0][1] if entries else None, [])
    neighbours = build_window_entries(selection, window)
    if metadata:
        _add_metadata(selection, neighbours, window.members)
    return PlayerLookup(
        window.total, _set_rank_details(structs.replace(neighbours[window.focus]), window.total), neighbours
    )


def list_friends(selection: Selection, players: Sequence[str], *, metadata: bool = False) -> Listing:
    players = list(dict.fromkeys(players))
    total, ranked = read_ranking(selection, lambda reader: reader.find_entrants(players))
    members = [member for _, member in ranked.values()]
    entries = [_set_rank_details(entry, total) for entry in build_entries(selection, total, ranked.values())]
    if metadata:
        _add_metadata(selection, entries, members)
    by_member = dict(zip(members, entries, strict=True))
    if selection.keep_top and total > selection.keep_top and len(ranked) < len(players):
        by_member.update(
            _rank_outside_top(selection, [player for player in players if player not in ranked], metadata)[1]
        )
    friends = []
    for rank_among, member in selection.order.assign_ranks(sorted(by_member)):
        friends.append(by_member[member])
        friends[-1].rank_among = rank_among
    return Listing(total, friends)


def list_friends_without_scan(selection: Selection, players: Sequence[str]) -> Listing:
    """Like `list_friends`, but raises NotInRedis if that would scan a large ranking in SQL."""
    read_ranking(selection, lambda reader: reader.read_page(0, 1), forbid_scan=True)
    return list_friends(selection, players)


def compute_score_rank(selection: Selection, score: Number) -> tuple[int, int, bool]:
    """Returns the rank that a score would have, the ranking's total, and whether that rank is exact."""
    if check_number("score", score).copy_abs() > (limit := to_number(MAX_UNITS, selection.decimals)):
        raise Invalid("score", f"must be within ±{limit}.", code="out_of_range")
    prefix = selection.order.get_exclusive_bound(score, selection.decimals)
    total, _, (position,) = read_ranking(selection, lambda reader: reader.find_positions([prefix]))
    return position.rank, total, not position.shares_cell or _has_own_cell(selection, prefix)


def get_position_rank(selection: Selection, position: RankPosition) -> int:
    if position.outside_top and selection.order.ties == "first":
        return max(position.rank, (selection.keep_top or 0) + 1)
    return position.rank


def _set_rank_details(entry: Entry, total: int, *, outside_top: bool = False, exact: bool = True) -> Entry:
    entry.top_percent, entry.outside_top, entry.rank_exact = compute_top_percent(entry.rank, total), outside_top, exact
    return entry


def _has_own_cell(selection: Selection, key: bytes) -> bool:
    return not selection.order.is_ratio and abs(selection.order.decode_score(key)) < EXACT_CELLS


def _rank_outside_top(
    selection: Selection, players: list[str], metadata: bool
) -> tuple[int, list[tuple[bytes, Entry]]]:
    """Ranks `players` who are beyond `keep_top`, with standings from SQL and ranks from the score table."""
    order = selection.order
    for _ in range(3):
        number, members = _read_current_members(selection, players)
        keys = [member[: order.key_width] for member in members]
        total, redis_number, positions = read_ranking(selection, lambda reader: reader.find_positions(keys, number))  # noqa: B023
        # After a concurrent play, the score table would count these players' new standings against their old ones.
        if redis_number == number or _read_current_members(selection, players)[1] == members:
            break
    entries = build_entries(
        selection,
        total,
        [(get_position_rank(selection, position), member) for position, member in zip(positions, members, strict=True)],
    )
    is_score_only = order.ties == "shared" and not order.tiebreak_signs
    for entry, position, key in zip(entries, positions, keys, strict=True):
        exact = not position.outside_top or (is_score_only and _has_own_cell(selection, key))
        _set_rank_details(entry, max(total, entry.rank), outside_top=bool(position.outside_top), exact=exact)
    if metadata:
        _add_metadata(selection, entries, members)
    return total, list(zip(members, entries, strict=True))


def _read_current_members(selection: Selection, players: list[str]) -> tuple[int, list[bytes]]:
    """Returns the board's journal number and the members of `players`, from one SQL snapshot."""
    board = selection.board
    with Database().read_snapshot() as database:
        state = read_ranking_state(database, board.id, selection.ranking.name)
        return state.number, list(read_members(database, state.id, players).values())


def _add_metadata(selection: Selection, entries: list[Entry], members: Sequence[bytes]) -> None:
    keys = [pack_id(selection.board.id, selection.order.decode_achievement(member)[1]) for member in members]
    match_metadata = Play.objects.filter(pk=OuterRef("match")).values("metadata")
    documents = dict(Play.objects.filter(pk__in=keys).values_list("pk", Coalesce("metadata", Subquery(match_metadata))))
    for entry, key in zip(entries, keys, strict=True):
        entry.metadata = Raw(documents.get(key) or "null")
