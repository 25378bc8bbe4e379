"""The range of a ranking's entries that a page displays."""

from typing import NamedTuple

from rankings.engine.read.entries import Entry, build_window_entries
from rankings.engine.read.ranks import find_player_rank
from rankings.engine.read.selection import Selection
from rankings.engine.read.sources import count_listed_entries, read_ranking
from rankings.rules.windows import Window


class RankingSlice(NamedTuple):
    total: int
    offset: int
    entries: list[Entry]
    focus: str | None = None  # the requested entrant


def read_slice(selection: Selection, offset: int, size: int, *, forbid_scan: bool = False) -> RankingSlice:
    window = read_ranking(selection, lambda reader: reader.read_page(offset, size), forbid_scan=forbid_scan)
    return RankingSlice(window.total, offset, build_window_entries(selection, window))


def read_slice_around(selection: Selection, entrant: str, size: int) -> RankingSlice | None:
    """Returns about `size` entries around `entrant`, or None if the entrant is not listed."""
    window = read_ranking(selection, lambda reader: reader.read_around(entrant, size // 2))
    if not window.members:
        return None
    return RankingSlice(window.total, window.position, build_window_entries(selection, window), entrant)


def read_slice_at_rank(selection: Selection, rank: int, size: int, total: int) -> RankingSlice:
    """Returns `size` entries around `rank`, or around the last listed entry if `rank` is beyond it."""
    listed_count, position = count_listed_entries(selection, total), rank - 1
    if selection.order.ties == "dense" and position and (above := find_last_up_to_rank(selection, rank - 1)):
        position = above.position + 1
    position = max(0, min(position, listed_count - 1))
    offset = max(0, min(position - size // 2, listed_count - size))
    ranking_slice = read_slice(selection, offset, size)
    entries_from_rank = ranking_slice.entries[position - offset :]
    return ranking_slice._replace(focus=entries_from_rank[0].player if entries_from_rank else None)


def find_last_up_to_rank(selection: Selection, rank: int) -> Window | None:
    window = read_ranking(selection, lambda reader: reader.find_cutoff(rank))
    return window if window and window.members else None


def find_entry(selection: Selection, entrant: str) -> Entry | None:
    return find_player_rank(selection, entrant).entry
