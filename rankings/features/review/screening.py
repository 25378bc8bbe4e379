"""Determines in which reviewed rankings a token's play could reach the top."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from msgspec import structs

from rankings.engine.board_cache import BoardSnapshot, RankingRef, StaleBoardError
from rankings.engine.read.ranks import get_position_rank
from rankings.engine.read.selection import select_ranking
from rankings.engine.read.sources import read_ranking
from rankings.features.review.holding import build_play_sort_key, get_review_top, get_reviewed_rankings
from rankings.rules import clock
from rankings.rules.plays import ValidatedPlay
from rankings.rules.problems import Unavailable
from rankings.rules.token_plays import MAX_RUN_DURATION


def mark_for_review(board: BoardSnapshot, play: ValidatedPlay) -> ValidatedPlay:
    """Returns `play` with `outside_top` set to the rankings whose top it misses, if the board has `review_top`.

    `outside_top` lists the safe rankings. So if a period begins or a ranking is rebuilt before the play is
    logged, the
    play is held.
    """
    limits = board.latest.rules.client_plays
    if not limits or not limits.review_top:
        return play
    # A play's time is the start of its run, which is not known yet. The earliest time wins the most ties.
    now = clock.get_time()
    earliest = structs.replace(play, played_at=now - MAX_RUN_DURATION if limits.max_per_second else now)
    latest = structs.replace(play, played_at=now)
    key = build_play_sort_key(board.latest, earliest)
    rankings = {*get_reviewed_rankings(board.latest, earliest), *get_reviewed_rankings(board.latest, latest)}
    missed = [ranking.name for ranking in rankings if _is_outside_top(board, ranking, key, limits.review_top)]
    return structs.replace(play, outside_top=frozenset(missed))


def select_plays_to_hold(
    board: BoardSnapshot, candidates: Sequence[ValidatedPlay], counted: Iterable[ValidatedPlay]
) -> list[ValidatedPlay]:
    """Screens one player's logged `candidates`, under the lock of a `best` board.

    Returns those that beat the player's `counted` plays in a reviewed ranking, and reach its top. If review has been
    turned off, every rank is treated as the top.
    """
    latest_board, top = board.latest, get_review_top(board)
    best_keys: dict[RankingRef, bytes] = {}
    for play in counted:
        key = build_play_sort_key(latest_board, play)
        for ranking in get_reviewed_rankings(latest_board, play):
            best_keys[ranking] = min(key, best_keys.get(ranking, key))
    plays_by_key = {build_play_sort_key(latest_board, play): play for play in candidates}
    improving_keys: dict[RankingRef, list[bytes]] = defaultdict(list)
    for key in sorted(plays_by_key):
        for ranking in get_reviewed_rankings(latest_board, plays_by_key[key]):
            if ranking not in best_keys or key < best_keys[ranking]:
                improving_keys[ranking].append(key)
    held_keys: set[bytes] = set()
    for ranking, keys in improving_keys.items():
        held_keys.update(keys[: _count_within_top(board, ranking, keys, top)] if top else keys)
    return [plays_by_key[key] for key in sorted(held_keys)]


def _count_within_top(board: BoardSnapshot, ranking: RankingRef, sorted_keys: list[bytes], top: int) -> int:
    """Counts the `sorted_keys` that would rank within `top`, or all of them if that needs a scan under the lock."""
    with suppress(StaleBoardError, Unavailable):
        return bisect_left(sorted_keys, True, key=partial(_is_outside_top, board, ranking, top=top, cheaply=True))
    return len(sorted_keys)


def _is_outside_top(board: BoardSnapshot, ranking: RankingRef, key: bytes, top: int, *, cheaply: bool = False) -> bool:
    selection = select_ranking(board, ranking.period.name, ranking.scope.text or None)
    if not selection.is_complete or selection.ranking != ranking:
        return False  # it is being rebuilt, so its top is unknown
    (position,) = read_ranking(selection, lambda reader: reader.find_positions([key]), forbid_scan=cheaply).positions
    return get_position_rank(selection, position) > top
