"""API keys, their cache in each process, and view tokens."""

import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from math import inf
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from players import keys
from players.models import ApiKey, KeyScope
from rankings.engine.redis import revocations
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.sql.outages import should_serve_unchecked
from rankings.models import Board, ViewToken
from rankings.rules.text import check_id

# Every process detects a revoked or changed key within this time.
CACHE_SECONDS = 1.6
READ, WRITE, ADMIN = 1, 2, 3
_LEVELS: dict[str, int] = {KeyScope.READ: READ, KeyScope.WRITE: WRITE, KeyScope.ADMIN: ADMIN}


class Caller(NamedTuple):
    key_id: int
    actor: str
    level: int
    boards: frozenset[int] | None  # None if the key is not restricted to boards
    rate_limit: int | None

    def can_access(self, board_id: int) -> bool:
        return self.boards is None or board_id in self.boards


class _CachedKey(NamedTuple):
    caller: Caller
    digest: str
    checked_at: float  # from time.monotonic()
    expires_at: float  # from time.time()


_key_cache: dict[str | int, _CachedKey] = {}  # by digest and by id


def create_key(
    name: str,
    scope: str,
    boards: Collection[Board] = (),
    *,
    expires_at: datetime | None = None,
    rate_limit: int | None = None,
) -> tuple[ApiKey, str]:
    """Returns the new key's row and its secret. If `boards` is empty, the key can access all boards."""
    with transaction.atomic():
        key, secret = keys.issue_key(
            check_id("name", name), scope, all_boards=not boards, expires_at=expires_at, rate_limit=rate_limit
        )
        key.boards.set(boards)
    return key, secret


def revoke_keys(api_keys: QuerySet[ApiKey]) -> int:
    """Revokes `api_keys`, also on nodes without SQL. Returns the number that were not already revoked."""
    digests = list(api_keys.values_list("digest", flat=True))
    revoked_count = keys.revoke_keys(api_keys)
    publish_revocations(digests)
    return revoked_count


def publish_revocations(digests: Collection[str]) -> None:
    """After the caller's transaction commits, writes `digests` to Redis for the nodes that cannot connect to SQL."""

    def publish_digests() -> None:
        with suppress(RedisUnavailableError):  # without Redis, those nodes serve no requests
            for digest in digests:
                revocations.publish_revocation(digest)

    transaction.on_commit(publish_digests)


def find_caller(secret: str) -> Caller | None:
    """Returns the caller for `secret`, or None if the key is unknown, expired or revoked."""
    return _find_cached_caller("digest", keys.hash_secret(secret))


def find_caller_by_id(key_id: int) -> Caller | None:
    """Returns the caller for `key_id`, or None if the key is unknown, expired or revoked."""
    return _find_cached_caller("pk", key_id)


def _find_cached_caller(field: str, value: str | int) -> Caller | None:
    cached_key = _key_cache.get(value)
    if cached_key and cached_key.expires_at > time.time():
        if time.monotonic() < cached_key.checked_at + CACHE_SECONDS:
            return cached_key.caller
        if should_serve_unchecked():
            return None if revocations.is_revoked(cached_key.digest) else cached_key.caller
    if loaded_keys := _load_keys(keys.get_valid_keys().filter(**{field: value})):
        _key_cache.update(loaded_keys)
        return loaded_keys[value].caller
    _key_cache.pop(value, None)
    return None


def refresh_keys() -> None:
    """Reloads all valid keys into the cache, so that requests need no query."""
    global _key_cache
    _key_cache = _load_keys(keys.get_valid_keys())


def _load_keys(api_keys: QuerySet[ApiKey]) -> dict[str | int, _CachedKey]:
    """Returns cache entries for `api_keys`, by digest and by id."""
    checked_at, rows = time.monotonic(), list(api_keys)
    board_ids_by_key: dict[int, set[int]] = {key.pk: set() for key in rows if not key.all_boards}
    if board_ids_by_key:
        restrictions = Board.keys.through.objects.filter(apikey__in=api_keys)
        for key_id, board_id in restrictions.values_list("apikey_id", "board_id"):
            board_ids_by_key.setdefault(key_id, set()).add(board_id)
    cached_keys: dict[str | int, _CachedKey] = {}
    for key in rows:
        board_ids = None if key.all_boards else frozenset(board_ids_by_key[key.pk])
        caller = Caller(key.pk, f"key {key}", _LEVELS[key.scope], board_ids, key.rate_limit)
        expires_at = key.expires_at.timestamp() if key.expires_at else inf
        cached_keys[key.digest] = cached_keys[key.pk] = _CachedKey(caller, key.digest, checked_at, expires_at)
    return cached_keys


def create_view_token(board: Board, name: str) -> tuple[ViewToken, str]:
    secret = secrets.token_urlsafe(24)
    return ViewToken.objects.create(board=board, name=name, digest=keys.hash_secret(secret)), secret


def revoke_view_tokens(tokens: QuerySet[ViewToken]) -> int:
    return tokens.filter(revoked_at=None).update(revoked_at=timezone.now())


def is_valid_view_token(secret: str, board_id: int) -> bool:
    return ViewToken.objects.filter(digest=keys.hash_secret(secret), board_id=board_id, revoked_at=None).exists()
