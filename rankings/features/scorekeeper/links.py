"""Creates, finds and revokes scorekeeper links."""

import secrets

from django.db.models import QuerySet
from django.utils import timezone

from players.keys import hash_secret
from rankings.auth.rate_limits import limit_rate
from rankings.models import Board, ScorekeeperLink
from rankings.rules.text import check_id

# Rate limit on entries and undos for one link, across all its devices.
CHANGES_PER_MINUTE = 60


def create_link(board: Board, name: str) -> tuple[ScorekeeperLink, str]:
    """Makes a link, and returns its row and its secret."""
    secret = secrets.token_urlsafe(24)
    return ScorekeeperLink.objects.create(board=board, name=check_id("name", name), digest=hash_secret(secret)), secret


def revoke_links(links: QuerySet[ScorekeeperLink]) -> int:
    return links.filter(revoked_at=None).update(revoked_at=timezone.now())


def find_link(secret: str) -> ScorekeeperLink | None:
    """Finds the link with this secret, unless it has been revoked or its board deleted."""
    valid = ScorekeeperLink.objects.filter(revoked_at=None, board__slug__isnull=False)
    return valid.filter(digest=hash_secret(secret)).select_related("board").first()


def count_change(link: ScorekeeperLink) -> None:
    """Counts an entry or an undo, and raises RateLimited if it is over the link's limit."""
    limit_rate(f"link:{link.board.uid}:{link.pk}", CHANGES_PER_MINUTE)
