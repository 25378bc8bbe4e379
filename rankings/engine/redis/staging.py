"""Building a ranking under temporary keys, and publishing it atomically."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain

from rankings.engine.redis.connection import (
    CommandPipeline,
    RedisUnavailableError,
    Script,
    Word,
    execute_command,
    open_pipeline,
)
from rankings.engine.redis.journal import ChangeSet, JournalPosition, apply_entry_to_keys
from rankings.engine.redis.keys import build_board_key, build_ranking_keys, build_state_key
from rankings.engine.redis.score_table import ScoreTable
from rankings.rules.order import Order

BATCH_SIZE = 500
# The keys of a killed loader expire after this long.
ABANDONED_SECONDS = 600

_seal_script = Script("seal")
_publish_script = Script("ranking", "publish")


class StagingLostError(Exception):
    """Redis lost part of the staged ranking, or is at another journal position."""


class StagedRanking:
    def __init__(self, board_uid: str, name: str, order: Order) -> None:
        self.board_uid, self.name, self.order = board_uid, name, order
        token = secrets.token_hex(8)
        self.state_key = build_board_key(board_uid, f"staged-head:{token}")
        self.keys = build_ranking_keys(board_uid, f"staged:{token}")
        self.total = self.size = 0
        self._created_keys: set[str] = set()

    def add_members(
        self, batches: Iterable[Sequence[bytes]], position: JournalPosition, keep: int | None = None
    ) -> None:
        """Stages members. Those beyond the first `keep` only count in the score table, and must then come in order."""
        tail, last = ScoreTable(), b""
        with open_pipeline(self.state_key) as commands:
            for batch in batches:
                retained = batch if keep is None else batch[: keep - self.size]
                tail.add_keys(batch[len(retained) :])
                self.total += len(batch)
                self.size += len(retained)
                for start in range(0, len(retained), BATCH_SIZE):
                    self._write_members(commands, retained[start : start + BATCH_SIZE])
                last = retained[-1] if retained else last
                self._renew_expiry(commands)
            nodes = list(tail.encode_nodes().items())
            for start in range(0, len(nodes), BATCH_SIZE):
                words: Iterable[Word] = chain.from_iterable(nodes[start : start + BATCH_SIZE])
                self._write_key(commands, "HSET", self.keys.tail, words)
                self._renew_expiry(commands)
        cut = last[: self.order.key_width] if nodes else b""
        if not _seal_script(
            [self.state_key, *self.keys], *position, self.total, self.size, len(nodes), cut, ABANDONED_SECONDS
        ):
            raise StagingLostError

    def _write_members(self, commands: CommandPipeline, members: Sequence[bytes]) -> None:
        width = self.order.key_width
        pairs: list[Word] = [b"0"] * (2 * len(members))
        if self.order.ties == "dense":
            # Sent first: if a restored snapshot loses these, it loses members too, which `seal.lua` detects.
            pairs[1::2] = [member[: self.order.value_width] for member in members]
            self._write_key(commands, "ZADD", self.keys.values, pairs)
        pairs[1::2] = members
        self._write_key(commands, "ZADD", self.keys.order, pairs)
        pairs[::2] = [member[width : member.index(0, width)] for member in members]
        pairs[1::2] = [member[:width] for member in members]
        self._write_key(commands, "HSET", self.keys.entrants, pairs)
        # Leave few commands in flight, so that other clients' commands are not delayed.
        commands.read_replies(max_unread=4)

    def _write_key(self, commands: CommandPipeline, command: str, key: str, words: Iterable[Word]) -> None:
        if key in self._created_keys:
            commands.send_command(command, key, *words)
            return
        # Create the key and its expiry atomically, or a loader killed in between would leak the key.
        self._created_keys.add(key)
        for step in (("MULTI",), (command, key, *words), ("EXPIRE", key, ABANDONED_SECONDS), ("EXEC",)):
            commands.send_command(*step)

    def _renew_expiry(self, commands: CommandPipeline) -> None:
        for key in self.keys:
            commands.send_command("EXPIRE", key, ABANDONED_SECONDS)
        commands.read_replies(max_unread=9)

    def apply_entry(self, entry: ChangeSet) -> None:
        sections = [section for section in entry.sections if section.name == self.name]
        if not apply_entry_to_keys(self.state_key, entry._replace(sections=sections), [self.keys] * len(sections)):
            raise StagingLostError

    def publish_ranking(self, expires_at: int) -> None:
        """Replaces the served ranking with the staged one. Both must be at the same journal position."""
        served_keys = (build_state_key(self.board_uid), *build_ranking_keys(self.board_uid, self.name))
        if not _publish_script([self.state_key, *self.keys, *served_keys], expires_at, int(self.order.ties == "dense")):
            raise StagingLostError


@contextmanager
def stage_ranking(board_uid: str, name: str, order: Order) -> Iterator[StagedRanking]:
    staging = StagedRanking(board_uid, name, order)
    try:
        yield staging
    finally:
        with suppress(RedisUnavailableError):
            execute_command("UNLINK", staging.state_key, *staging.keys)
