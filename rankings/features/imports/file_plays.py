"""A play or match as read from a file, and what importing it will do."""

from enum import IntEnum, auto
from typing import NamedTuple

from msgspec import Struct

from rankings.rules.board import Rules
from rankings.rules.plays import ValidatedPlay


class RowAction(IntEnum):
    """What a row will do to the board."""

    NEW = auto()
    RESTORED = auto()  # an undo or a replacement had voided its play
    CORRECTED = auto()
    VOIDED = auto()  # by its `voided` cell, in a replacement
    UNCHANGED = auto()  # an import with the same file name references its play already
    SHARED = auto()  # only imports with other file names reference its play
    EXCLUDED = auto()  # its play stays as a moderator or an erasure left it
    ERASED = auto()
    SENT_BY_API = auto()
    DUPLICATE = auto()  # within the file


COUNTING_ACTIONS = frozenset({RowAction.NEW, RowAction.RESTORED, RowAction.CORRECTED})


class FilePlay(Struct, array_like=True, omit_defaults=True, gc=False):
    row: int
    play: ValidatedPlay
    has_id: bool
    has_time: bool  # the row has its own time, not that of `--played-at`
    voided: bool
    cells_hash: int  # of the whole row, where it has an id
    is_matched: bool = False  # with a play of an earlier version of the file
    action: RowAction = RowAction.NEW
    # State that `export_plays` writes.
    hidden_players: tuple[str, ...] = ()
    undated: bool = False
    held_at: int | None = None  # in microseconds
    age_seconds: int | None = None
    unscreened_at: int | None = None  # in microseconds


class Noun(NamedTuple):
    singular: str
    plural: str


def get_result_noun(rules: Rules) -> Noun:
    """Returns what messages call one result on a board with `rules`."""
    return Noun("match", "matches") if rules.takes_matches else Noun("play", "plays")
