"""Counting the rejected plays of each token's player, for moderators.

Each process buffers its counts and stores them periodically, so that many rejections cause few writes.
"""

import threading
from collections.abc import Collection

from django.db import transaction
from django.db.models import Sum

from rankings.auth.token_cache import Token
from rankings.engine.sql.database import Database
from rankings.engine.sync.purging import delete_in_batches
from rankings.features.tokens import sql
from rankings.features.tokens.service import lock_tokens
from rankings.models import PlayerToken, TokenRefusal
from rankings.rules import clock
from rankings.rules.periods import DAY, to_micros
from rankings.rules.problems import truncate_text

# A row is deleted RETENTION after its last rejection, or when MAX_STORED_COUNTS rows are newer.
RETENTION, MAX_STORED_COUNTS = 30 * DAY, 100_000
MAX_BUFFERED_COUNTS = 5000

_buffer_lock = threading.Lock()
# Maps (player id, error code) to (latest token digest, count, latest timestamp, latest board slug).
_buffered_counts: dict[tuple[str, str], tuple[str, int, int, str]] = {}


def count_rejection(token: Token, board_slug: str, code: str) -> None:
    key = (token.player, code)
    with _buffer_lock:
        count = _buffered_counts[key][1] if key in _buffered_counts else 0
        if count or len(_buffered_counts) < MAX_BUFFERED_COUNTS:
            _buffered_counts[key] = (token.digest.hex(), count + 1, clock.get_time(), truncate_text(board_slug, 64))


def store_counts() -> None:
    """Adds this process's buffered counts to the stored ones. Skips deleted tokens, whose player may be erased."""
    global _buffered_counts
    with _buffer_lock:
        buffered, _buffered_counts = _buffered_counts, {}
    if not buffered:
        return
    with transaction.atomic():
        valid_digests = set(lock_tokens(PlayerToken.objects.filter(pk__in={entry[0] for entry in buffered.values()})))
        rows = [
            (player, code, count, last_at, board)
            for (player, code), (digest, count, last_at, board) in sorted(buffered.items())
            if digest in valid_digests
        ]
        sql.ADD_REJECTIONS(Database(), rows)


def get_rejection_counts(players: Collection[str]) -> dict[str, int]:
    """Maps each of `players` with rejected plays to their count."""
    rejections = TokenRefusal.objects.filter(player__in=players)
    return dict(rejections.values_list("player").annotate(total=Sum("count")))


def list_rejections(player: str) -> list[TokenRefusal]:
    """Lists the counts of `player`, one for each error code, latest first."""
    return list(TokenRefusal.objects.filter(player=player).order_by("-last_at"))


def merge_rejections(old: str, into: str) -> None:
    rows = [
        (into, rejection.code, rejection.count, to_micros(rejection.last_at), rejection.board)
        for rejection in list_rejections(old)
    ]
    sql.ADD_REJECTIONS(Database(), rows)
    TokenRefusal.objects.filter(player=old).delete()


def delete_old_rejections() -> None:
    delete_in_batches(TokenRefusal.objects.filter(last_at__lt=clock.get_time() - RETENTION))
    latest_first = TokenRefusal.objects.order_by("-last_at").values_list("last_at", flat=True)
    for cutoff in latest_first[MAX_STORED_COUNTS : MAX_STORED_COUNTS + 1]:
        delete_in_batches(TokenRefusal.objects.filter(last_at__lte=cutoff))
