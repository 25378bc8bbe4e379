"""Runs: start times that the server assigns, and the seed that all players share."""

import secrets
from hashlib import sha256
from math import inf
from typing import NamedTuple

from django.db import transaction

from rankings.auth.token_cache import Token
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.sync.purging import delete_in_batches
from rankings.features.tokens.service import lock_token
from rankings.models import Run
from rankings.rules import clock
from rankings.rules.periods import Period
from rankings.rules.problems import Conflict
from rankings.rules.token_plays import MAX_RUN_DURATION, derive_logged_id


class RunStart(NamedTuple):
    id: str
    started_at: int
    seed: int


def start_run(board: BoardSnapshot, token: Token) -> RunStart:
    """Starts a run, which replaces the player's previous run on `board`."""
    run_id = f"run-{secrets.token_hex(12)}"
    with transaction.atomic():
        lock_token(token)
        now = clock.get_time()
        seed = compute_seed(board, now)
        run = Run(
            board_id=board.id, player=token.player, play_id=derive_logged_id(token.issued_to, run_id), started_at=now
        )
        Run.objects.bulk_create(
            [run], update_conflicts=True, unique_fields=["player", "board"], update_fields=["play_id", "started_at"]
        )
    return RunStart(run_id, now, seed)


def compute_seed(board: BoardSnapshot, timestamp: int) -> int:
    """Returns the seed of the board's shortest period at `timestamp`.

    `board.uid` is never exposed, so the seed is unpredictable. It is stored in SQL, so a restore keeps the seed.
    """
    if not (periods := [ranking.period for ranking in board.latest.list_rankings_at(timestamp)]):
        raise Conflict("None of the board's seasons is running, and it keeps no other period.", code="no_period")
    period = min(periods, key=_get_duration)
    hash_input = f"seed\n{board.uid}\n{period.name}\n{board.get_season_uid(period)}"
    return int.from_bytes(sha256(hash_input.encode()).digest()[:4]) >> 1


def _get_duration(period: Period) -> float:
    return inf if period.starts_at is None or period.ends_at is None else period.ends_at - period.starts_at


def delete_old_runs() -> None:
    delete_in_batches(Run.objects.filter(started_at__lt=clock.get_time() - MAX_RUN_DURATION))
