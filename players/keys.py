"""Issuing, finding and revoking API keys."""

import hashlib
import secrets
from datetime import datetime

from django.db.models import Q, QuerySet
from django.utils import timezone

from players.models import ApiKey


def hash_secret(secret: str) -> str:
    # Keys have 256 random bits, so a fast hash is sufficient.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def issue_key(
    name: str, scope: str, *, all_boards: bool, expires_at: datetime | None, rate_limit: int | None
) -> tuple[ApiKey, str]:
    secret = "bz_" + secrets.token_urlsafe(32)
    key = ApiKey.objects.create(
        name=name,
        scope=scope,
        digest=hash_secret(secret),
        prefix=secret[:9],
        all_boards=all_boards,
        expires_at=expires_at,
        rate_limit=rate_limit,
    )
    return key, secret


def get_valid_keys() -> QuerySet[ApiKey]:
    return ApiKey.objects.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()), revoked_at=None)


def revoke_keys(keys: QuerySet[ApiKey]) -> int:
    return keys.filter(revoked_at=None).update(revoked_at=timezone.now())
