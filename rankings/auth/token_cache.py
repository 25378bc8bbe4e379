"""A per-process cache of player tokens, so that repeated authentication needs no SQL.

There are too many tokens to reload periodically, as keys are. Each process polls `TokenChange` instead.
"""

import threading
import time
from collections.abc import Collection, Sequence
from hashlib import sha256
from math import inf

import msgspec
from django.db import transaction
from django.db.models import Max

from rankings.auth import keys
from rankings.auth.keys import Caller
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.redis import revocations
from rankings.engine.sql.bulk import Insert, Lookup
from rankings.engine.sql.database import Database
from rankings.engine.sql.outages import is_sql_unavailable, should_serve_unchecked
from rankings.engine.write.group_commit import GroupCommitter
from rankings.event_loop import is_on_loop
from rankings.models import TokenChange
from rankings.rules import clock
from rankings.rules.problems import Unavailable

# A key starts with "bz_".
PREFIX = "bzt_"
# The cache is sharded by a digest's first byte, so that resizing or clearing a shard delays no request.\nA full shard
# is cleared. The capacity is a million tokens, plus a margin for uneven distribution.
SHARD_COUNT, MAX_SHARD_SIZE = 256, 4400
# One shard is also cleared at this interval, to free the memory of unused tokens.
EVICTION_INTERVAL_SECONDS = 60
# An uncached token is still looked up while SQL has been unresponsive for less than this time.
TIMEOUT_SECONDS = 3

_MERGED_INTO = "SELECT merged_into_id FROM players_player AS own WHERE own.id = rankings_playertoken.player"
_TOKENS_BY_DIGEST = Lookup(
    "rankings_playertoken", "digest text", f"digest, player, ({_MERGED_INTO}), key_id, expires_at"
)
_INSERT_CHANGE = Insert("rankings_tokenchange", "number bigint, digests text, at bigint", "(number) DO NOTHING")


class Token(msgspec.Struct, frozen=True, gc=False):
    """A valid player token. It is a request's `auth`, as a key's `Caller` is."""

    digest: bytes
    player: str
    issued_to: str  # differs from `player` once that id has been merged into another
    issuer: Caller | None  # None for a guest

    def can_play(self, board: BoardSnapshot) -> bool:
        has_access = self.issuer.can_access(board.id) if self.issuer else board.public
        return has_access and board.latest.rules.client_plays is not None

    def can_read(self, board: BoardSnapshot) -> bool:
        return board.public or self.can_play(board)


class _TokenRow(msgspec.Struct, array_like=True, gc=False):
    issued_to: str
    merged_into: str | None
    key_id: int | None
    expires_at: int | None


class _TokenCache:
    def __init__(self) -> None:
        # Values are MessagePack, since objects would need twice the memory.
        self.shards: list[dict[bytes, bytes]] = [{} for _ in range(SHARD_COUNT)]
        self.lock = threading.Lock()
        self.version = 0  # incremented by each invalidation
        self.last_change = 0
        self.checked_at = -inf
        self.eviction_tick = int(time.monotonic() / EVICTION_INTERVAL_SECONDS)


_cache = _TokenCache()
_encode_row, _decode_row = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(_TokenRow).decode


def hash_token(secret: str) -> bytes:
    # Tokens have 256 random bits, so a fast hash truncated to 128 bits is sufficient.
    return sha256(secret.encode(errors="replace")).digest()[:16]


def find_token(secret: str) -> Token | None:
    """Returns the token for `secret`, or None if it is unknown, expired or revoked."""
    digest = hash_token(secret)
    if not _is_fresh():
        if not should_serve_unchecked():
            refresh_tokens()
        elif revocations.is_revoked(digest.hex()):
            return None
    if not (packed := _cache.shards[digest[0]].get(digest) or _load_token(digest)):
        return None
    row = _decode_row(packed)
    maker = None
    if row.key_id is not None and (_has_expired(row) or not (maker := keys.find_caller_by_id(row.key_id))):
        return None
    return Token(digest, row.merged_into or row.issued_to, row.issued_to, maker)


def is_unchanged(digest: bytes) -> bool:
    """Returns True if the cache shows that the token is valid. After False, the caller must use `find_token`."""
    packed = _cache.shards[digest[0]].get(digest)
    return packed is not None and _is_fresh() and not _has_expired(_decode_row(packed))


def _is_fresh() -> bool:
    return time.monotonic() < _cache.checked_at + keys.CACHE_SECONDS


def _has_expired(row: _TokenRow) -> bool:
    """Applies only to tokens that a key issued. A guest's token is valid until a job deletes it, as they may have
    played.
    """
    return row.key_id is not None and row.expires_at is not None and row.expires_at <= clock.get_time()


def _load_token(digest: bytes) -> bytes | None:
    """Reads one token from SQL. On the event loop, concurrent lookups share one query."""
    if is_sql_unavailable(TIMEOUT_SECONDS):
        raise Unavailable(
            "Storage is unavailable, so the token cannot be checked.", code="storage_unavailable", retry_after=2
        )
    if is_on_loop():
        return _batch_loader.submit_write(0, digest, players=(digest.hex(),))
    return _load_tokens(0, [digest])[0]


def _load_tokens(_: int, digests: Sequence[bytes]) -> list[bytes | None]:
    version = _cache.version
    rows = _TOKENS_BY_DIGEST(Database(), [(digest.hex(),) for digest in digests])
    rows_by_digest = {bytes.fromhex(row[0]): _encode_row(row[1:]) for row in rows}
    with _cache.lock:
        # After a concurrent invalidation, these rows may include a revoked token.
        if version == _cache.version:
            for digest, packed in rows_by_digest.items():
                shard = _cache.shards[digest[0]]
                if len(shard) >= MAX_SHARD_SIZE:
                    shard.clear()
                shard[digest] = packed
    return [rows_by_digest.get(digest) for digest in digests]


_batch_loader = GroupCommitter(_load_tokens)


def publish_token_change(digests: Collection[str]) -> None:
    """Invalidates `digests` in every process after the caller's commit.

    Call it last in the transaction: it blocks all other token changes until the commit.
    """
    if not digests:
        return
    # If another transaction has inserted the same number, the insert waits for its commit and is retried.
    is_inserted = False
    while not is_inserted:
        last_number = TokenChange.objects.aggregate(last=Max("number"))["last"] or 0
        is_inserted = bool(
            _INSERT_CHANGE.insert_and_count(Database(), [(last_number + 1, " ".join(digests), clock.get_time())])
        )
    transaction.on_commit(lambda: _invalidate_tokens(digests))


def publish_token_revocation(digests: Collection[str]) -> None:
    """Calls `publish_token_change`, and also notifies the nodes that cannot connect to SQL."""
    publish_token_change(digests)
    keys.publish_revocations(digests)


def refresh_tokens() -> None:
    """Invalidates the tokens that have changed since this process's last call."""
    started_at, last_change = time.monotonic(), _cache.last_change
    changes = dict(TokenChange.objects.filter(number__gte=last_change).values_list("number", "digests"))
    # Old changes are deleted, so some may have been missed. If there are none, the database was restored.
    if (changes or last_change) and max(last_change, 1) not in changes:
        _clear_cache()
    for number in changes.keys() - {last_change}:
        _invalidate_tokens(changes[number].split())
    _cache.last_change, _cache.checked_at = max(changes, default=0), started_at
    if (eviction_tick := int(started_at / EVICTION_INTERVAL_SECONDS)) != _cache.eviction_tick:
        _cache.eviction_tick = eviction_tick
        _cache.shards[eviction_tick % SHARD_COUNT].clear()


def _invalidate_tokens(digests: Collection[str]) -> None:
    with _cache.lock:
        _cache.version += 1
        for digest in map(bytes.fromhex, digests):
            _cache.shards[digest[0]].pop(digest, None)


def _clear_cache() -> None:
    with _cache.lock:
        _cache.version += 1
        for shard in _cache.shards:
            shard.clear()
