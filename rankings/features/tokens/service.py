"""Issuing and revoking player tokens, and deleting expired ones."""

import secrets
from collections.abc import Collection

from django.db import transaction
from django.db.models import Max, QuerySet

from players.aliases import get_canonical_id, list_player_ids
from players.models import Player
from rankings.auth import token_cache
from rankings.auth.keys import Caller
from rankings.auth.token_cache import Token
from rankings.engine.sql.database import Database
from rankings.engine.sql.locks import lock_players
from rankings.engine.sync.purging import delete_in_batches
from rankings.features.tokens.blocked_words import check_name
from rankings.models import Board, PlayerToken, TokenChange
from rankings.rules import clock
from rankings.rules.periods import DAY, MINUTE, SECOND
from rankings.rules.problems import Forbidden, Unauthorized
from rankings.rules.text import check_id, check_text

UNPLAYED_GUEST_RETENTION = 7 * DAY
# Above this count within the retention period, the oldest guests expire early, which bounds the table's size.
MAX_NEW_GUESTS = 1_000_000
CHANGE_RETENTION = 10 * MINUTE
BATCH_SIZE = 500


def get_client_play_boards() -> QuerySet[Board]:
    return Board.objects.filter(rule_fields__client_plays__has_key="per_minute")


def get_readable_boards(token: Token) -> QuerySet[Board]:
    """Selects the boards for which `token.can_read` is true."""
    public = Board.objects.filter(public=True)
    if token.issuer is None:
        return public
    if token.issuer.boards is None:
        return public | get_client_play_boards()
    return public | get_client_play_boards().filter(pk__in=token.issuer.boards)


def create_guest(name: str | None) -> tuple[PlayerToken, str]:
    """Returns the row and the secret of a new guest's token. The first play creates the `Player` row."""
    if not get_client_play_boards().filter(public=True).exists():
        raise Forbidden("There are no guests until a public board has `client_plays`.")
    name = "" if name is None else check_name(name)
    return _issue_token(f"guest-{secrets.token_hex(10)}", None, name, UNPLAYED_GUEST_RETENTION)


def create_token(issuer: Caller, player: str, seconds: int, name: str = "") -> tuple[PlayerToken, str]:
    """Returns the row and the secret of a new token for `player` that expires after `seconds`."""
    if not get_client_play_boards().exists():
        raise Forbidden("There are no player tokens until a board has `client_plays`.")
    return _issue_token(check_id("player", player), issuer.key_id, check_text("name", name), seconds * SECOND)


def _issue_token(player: str, key_id: int | None, name: str, lifetime: int) -> tuple[PlayerToken, str]:
    secret, now = token_cache.PREFIX + secrets.token_urlsafe(32), clock.get_time()
    digest = token_cache.hash_token(secret).hex()
    PlayerToken.objects.create(
        digest=digest, player=player, key_id=key_id, name=name, created_at=now, expires_at=now + lifetime
    )
    return PlayerToken.objects.get(pk=digest), secret


def lock_token(token: Token) -> None:
    """Blocks the revocation of `token` until the transaction ends, so that nothing is stored for an erased player."""
    if not lock_tokens(PlayerToken.objects.filter(pk=token.digest.hex())):
        raise Unauthorized("The token has been revoked.")


def lock_tokens(tokens: QuerySet[PlayerToken]) -> list[str]:
    """Locks `tokens` in primary key order, and returns their digests."""
    return list(tokens.select_for_update().order_by("pk").values_list("pk", flat=True))


def revoke_tokens(player: str, revoker: Caller) -> None:
    """Revokes the tokens of `player`. A `revoker` that is restricted to boards revokes only those that it issued."""
    tokens = PlayerToken.objects.filter(player__in=list_player_ids(get_canonical_id(check_id("player", player))))
    if revoker.boards is not None:
        tokens = tokens.filter(key_id=revoker.key_id)
    with transaction.atomic():
        token_cache.publish_token_revocation(delete_tokens(tokens))


def delete_tokens(tokens: QuerySet[PlayerToken]) -> list[str]:
    """Deletes `tokens`, and returns their digests, which the caller must publish in the same transaction."""
    digests = lock_tokens(tokens)
    for start in range(0, len(digests), BATCH_SIZE):
        PlayerToken.objects.filter(pk__in=digests[start : start + BATCH_SIZE]).delete()
    return digests


def delete_expired_tokens() -> None:
    """Deletes expired tokens, expired guests without plays, and changes older than CHANGE_RETENTION."""
    now = clock.get_time()
    delete_in_batches(PlayerToken.objects.filter(key__isnull=False, expires_at__lte=now))
    new_guests = PlayerToken.objects.filter(key__isnull=True, expires_at__isnull=False)
    newest_first = new_guests.order_by("-expires_at").values_list("expires_at", flat=True)
    for cutoff in newest_first[MAX_NEW_GUESTS : MAX_NEW_GUESTS + 1]:
        _expire_guests(new_guests.filter(expires_at__lte=cutoff))
    _expire_guests(new_guests.filter(expires_at__lte=now))
    # The latest change is retained, since the next number is derived from it.
    last_number = TokenChange.objects.aggregate(last=Max("number"))["last"] or 0
    delete_in_batches(TokenChange.objects.filter(at__lt=now - CHANGE_RETENTION, number__lt=last_number))


def _expire_guests(guest_tokens: QuerySet[PlayerToken]) -> None:
    while guest_ids := list(guest_tokens.values_list("player", flat=True)[:BATCH_SIZE]):
        _expire_guest_batch(guest_ids)


def _expire_guest_batch(guest_ids: Collection[str]) -> None:
    """Makes the tokens of the `guest_ids` who have played permanent, and deletes the others."""
    with transaction.atomic():
        lock_players(Database(), guest_ids)  # waits for any uncommitted first play
        played_ids = list(Player.objects.filter(pk__in=guest_ids).values_list("pk", flat=True))
        tokens = PlayerToken.objects.filter(key__isnull=True, player__in=guest_ids)
        lock_tokens(tokens)
        tokens.filter(player__in=played_ids).update(expires_at=None)
        token_cache.publish_token_change(delete_tokens(tokens.exclude(player__in=played_ids)))
