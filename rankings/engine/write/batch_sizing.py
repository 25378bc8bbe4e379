"""Sizes the transactions of a long job, during each of which the board's live plays wait."""

import time

from rankings.engine.board_cache import BoardSnapshot

IDLE_BATCH_SIZE, BUSY_BATCH_SIZE = 5000, 250
BUSY_SECONDS = 5


class BatchSizer:
    def __init__(self) -> None:
        self._play_count: int | None = None
        self._busy_until = 0.0

    def get_batch_size(self, board: BoardSnapshot, play_count: int) -> int:
        """Returns a number of plays. `play_count` counts the board's plays, without any that this job has added."""
        if self._play_count not in (None, play_count):
            self._busy_until = time.monotonic() + BUSY_SECONDS
        self._play_count = play_count
        if time.monotonic() < self._busy_until:
            return BUSY_BATCH_SIZE
        rules = board.rules
        standings_per_play = len(rules.periods) * (1 + len(rules.segments) + 2 * rules.teams)
        return max(BUSY_BATCH_SIZE, min(IDLE_BATCH_SIZE, 2 * IDLE_BATCH_SIZE // standings_per_play))
