"""Key names. A board's keys share a hash tag, so Redis Cluster keeps them on one node."""

from typing import NamedTuple

from django.conf import settings


class RankingKeys(NamedTuple):
    marker: str  # hash: epoch, total, size, cut, expires
    order: str  # sorted set of members, all at score 0, so that their bytes decide
    entrants: str  # hash: entrant -> sort key
    values: str  # sorted set of distinct values, for dense ties
    tail: str  # hash: the score table, which counts those beyond the cut


def build_install_key(part: str) -> str:
    """Returns a key that belongs to no board. Board keys need no install prefix, because a board's uid is random."""
    return f"{settings.REDIS_PREFIX}:{part}"


def build_board_key(board_uid: str, part: str) -> str:
    return f"banzuke:{{{board_uid}}}:{part}"


def build_state_key(board_uid: str) -> str:
    """Returns the key of the board state, a hash of epoch, number, token, revision and checked_at."""
    return build_board_key(board_uid, "head")


def build_ranking_keys(board_uid: str, name: str) -> RankingKeys:
    # The name comes last, since it may end in a user's text.
    start = build_board_key(board_uid, "")
    return RankingKeys(*[f"{start}{part}:{name}" for part in RankingKeys._fields])
