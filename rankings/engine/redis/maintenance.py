"""Inspecting, trimming and dropping loaded rankings."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rankings.engine.redis.connection import Script, execute_command, open_pipeline
from rankings.engine.redis.keys import build_ranking_keys, build_state_key
from rankings.rules.order import Order

TRIM_BATCH_SIZE = 400

_describe_script = Script("ranking", "describe", flags="no-writes")
_trim_script = Script("ranking", "cells", "tail", "trim", flags="allow-oom")


class LoadMarker(NamedTuple):
    total: int
    size: int  # members in the sorted set: equal to `total` until a trim
    cut: bytes
    distinct_values: int


def read_marker(board_uid: str, name: str, order: Order) -> LoadMarker | None:
    """Returns a ranking's marker, or None unless the ranking is loaded and complete."""
    reply = _describe_script(
        [build_state_key(board_uid), *build_ranking_keys(board_uid, name)], int(order.ties == "dense")
    )
    return LoadMarker(*reply) if reply else None


def trim_ranking(board_uid: str, name: str, order: Order, keep: int) -> None:
    while _trim_script(
        [build_state_key(board_uid), *build_ranking_keys(board_uid, name)], keep, order.key_width, TRIM_BATCH_SIZE
    ):
        pass


def drop_rankings(board_uid: str, names: Iterable[str]) -> None:
    with open_pipeline(build_state_key(board_uid)) as commands:
        for name in names:
            commands.send_command("UNLINK", *build_ranking_keys(board_uid, name))
            commands.read_replies(max_unread=100)


def iter_stored_members(board_uid: str, name: str) -> Iterator[list[bytes]]:
    """Streams the sorted set in order, in batches between which it may change."""
    key, start = build_ranking_keys(board_uid, name).order, b"-"
    while members := execute_command("ZRANGE", key, start, "+", "BYLEX", "LIMIT", 0, 2000):
        yield members
        start = b"(" + members[-1]


def read_stored_keys(board_uid: str, name: str, entrants: list[str]) -> list[bytes | None]:
    return execute_command("HMGET", build_ranking_keys(board_uid, name).entrants, *entrants)


def has_member(board_uid: str, name: str, member: bytes) -> bool:
    return execute_command("ZSCORE", build_ranking_keys(board_uid, name).order, member) is not None


def read_score_table_nodes(board_uid: str, name: str) -> dict[int, bytes]:
    """Reads the nodes of the score table."""
    nodes: dict[int, bytes] = {}
    cursor = b"0"
    while True:
        cursor, fields_and_values = execute_command(
            "HSCAN", build_ranking_keys(board_uid, name).tail, cursor, "COUNT", 500
        )
        nodes |= {int(field): node for field, node in zip(fields_and_values[::2], fields_and_values[1::2], strict=True)}
        if cursor == b"0":
            return nodes
