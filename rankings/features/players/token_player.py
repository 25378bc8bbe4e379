"""The operations that a token can perform on its own player."""

from django.db import transaction

from players.aliases import get_canonical_id, list_player_ids
from players.models import Player
from rankings.audit import Moderator
from rankings.auth.rate_limits import limit_rate
from rankings.auth.token_cache import Token
from rankings.engine import board_cache
from rankings.engine.sql.database import Database
from rankings.engine.sql.locks import lock_players
from rankings.engine.write.name_permissions import can_set_name, check_can_set_name
from rankings.features.awards.lists import find_award
from rankings.features.players.erasure import erase_player
from rankings.features.players.service import update_player
from rankings.features.tokens import sql
from rankings.features.tokens.blocked_words import check_name
from rankings.features.tokens.player_data import erase_token_data
from rankings.features.tokens.service import lock_token
from rankings.models import Claim, GuestMention, Play, PlayerToken
from rankings.rules.problems import Forbidden
from rankings.rules.scopes import TEAMS

# Each rename writes an audit record, and acquires the lock of each of the player's boards.
RENAMES_PER_MINUTE = 10
# The actor contains no player id, since an audit record remains after its player's erasure.
PLAYER_MODERATOR = Moderator("the player")


def get_player_name(token: Token) -> str:
    """Returns the name that the player's next play will set, or else their current name, or else their id."""
    pending_name = next((name for _, name in sql.PENDING_NAMES(Database(), [(token.digest.hex(),)])), "")
    if pending_name and token.issuer and not can_set_name(token.player, token.issuer.boards):
        pending_name = ""
    player = Player.objects.filter(pk=token.player).first()
    return pending_name or (str(player) if player and _can_access_player(token) else token.player)


def rename_player(token: Token, name: str) -> None:
    """Renames the player of `token`. Before their first play, `name` is stored in their tokens' rows."""
    limit_rate(f"renames:{token.player}", RENAMES_PER_MINUTE)
    check_name(name)
    with transaction.atomic():
        lock_players(Database(), [token.player])
        lock_token(token)
        if not Player.objects.filter(pk=token.player).exists():
            key_id = token.issuer.key_id if token.issuer else None
            PlayerToken.objects.filter(player=token.player, key_id=key_id).update(name=name)
        elif _can_access_player(token):
            check_can_set_name(token.player, token.issuer.boards if token.issuer else None)
            update_player(token.player, PLAYER_MODERATOR, name=name, by_admin=False)
        else:
            raise Forbidden("This token's key is tied to boards that the player has not played on.")


def _can_access_player(token: Token) -> bool:
    """Returns whether the issuing key can access the player. A key restricted to boards can issue a token for any
    id.
    """
    if token.issuer is None or token.issuer.boards is None:
        return True
    return Play.objects.filter(board_id__in=token.issuer.boards, player_id=token.player).exists()


def erase_guest(token: Token) -> None:
    """Erases the guest of `token`, at their own request."""
    if token.issuer:
        raise Forbidden("Only a guest can erase themselves. A game's own player is erased by its server.")
    with transaction.atomic():
        lock_players(Database(), [token.issued_to])
        if len(list_player_ids(get_canonical_id(token.issued_to))) > 1:
            raise Forbidden("This guest has been merged with another player, so only an admin key can erase them.")
        is_mentioned = GuestMention.objects.filter(player=token.issued_to).exists()
        if is_mentioned or Player.objects.filter(pk=token.issued_to).exists():
            erase_player(token.issued_to, PLAYER_MODERATOR, by_guest=True)
        else:
            erase_token_data([token.issued_to])


def check_own_claim(token: Token, award_id: str, board_id: int, entrant: str) -> None:
    """Raises Forbidden unless the award belongs to the player of `token` and its board allows `claims`."""
    list_and_award = find_award(award_id)
    claims = Claim.objects.filter(pk=award_id)
    # A team may have the same id as a player.
    is_team_award = (
        list_and_award[1].scope == TEAMS.text if list_and_award else claims.filter(scope=TEAMS.text).exists()
    )
    if is_team_award or entrant != token.player:
        raise Forbidden("A token may claim only its own player's awards.")
    board = board_cache.get_by_id(board_id)
    limits = board.latest.rules.client_plays if board and token.can_play(board) else None
    if not limits or "claims" not in limits.allow:
        raise Forbidden("A token may claim only on a board that it plays on, with `claims` in `client_plays.allow`.")
