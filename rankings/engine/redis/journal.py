"""Applying journal entries to Redis, and tracking its journal position."""

import secrets
from typing import NamedTuple

from msgspec import Struct

from rankings.engine.redis.connection import Script, Word, execute_command
from rankings.engine.redis.keys import RankingKeys, build_ranking_keys, build_state_key

# Special expiries: for a ranking that is never evicted, and for one that a write must not load.
NEVER, IMMEDIATELY = 0, -1

_apply_script = Script("ranking", "cells", "tail", "apply")
_reset_script = Script("reset")
_confirm_script = Script("confirm", flags="allow-oom")


class RankingDelta(Struct, array_like=True, gc=False):
    """An entry's changes to one ranking."""

    name: str
    total_before: int
    expires_at: int  # Unix seconds, NEVER or IMMEDIATELY
    key_width: int
    dense_width: int  # 0 unless ties are dense
    members: list[bytes]  # before and after for each standing; empty where it is not ranked. See `journal_redaction`


class ChangeSet(NamedTuple):
    number: int
    token: str
    previous: str
    revision: str
    sections: list[RankingDelta]


class JournalPosition(NamedTuple):
    number: int
    token: str


def apply_entry(board_uid: str, entry: ChangeSet) -> bool:
    """Applies `entry`. Returns False, with nothing changed, unless Redis is at the previous entry."""
    return apply_entry_to_keys(
        build_state_key(board_uid), entry, [build_ranking_keys(board_uid, section.name) for section in entry.sections]
    )


def apply_entry_to_keys(state_key: str, entry: ChangeSet, rankings: list[RankingKeys]) -> bool:
    keys: list[Word] = [state_key]
    args: list[Word] = [entry.number, entry.token, entry.previous, entry.revision]
    for ranking, section in zip(rankings, entry.sections, strict=True):
        keys += ranking
        args += (section.total_before, section.expires_at, section.key_width, section.dense_width)
        args += (len(section.members), *section.members)
    return bool(_apply_script(keys, *args))


def get_position(board_uid: str) -> JournalPosition | None:
    number, token = execute_command("HMGET", build_state_key(board_uid), "number", "token")
    return JournalPosition(int(number), token.decode()) if token else None


def start_epoch(
    board_uid: str, expected_position: JournalPosition | None, new_position: JournalPosition, revision: str
) -> bool:
    """Starts an epoch with no loaded ranking. Returns False if Redis is no longer at `expected_position`."""
    return bool(
        _reset_script(
            [build_state_key(board_uid)],
            expected_position.token if expected_position else "",
            secrets.token_hex(4),
            *new_position,
            revision,
        )
    )


def mark_board_checked(board_uid: str) -> None:
    """Records that the board's position has just been compared with SQL."""
    _confirm_script([build_state_key(board_uid)])


def delete_board_state(board_uid: str) -> None:
    execute_command("UNLINK", build_state_key(board_uid))
