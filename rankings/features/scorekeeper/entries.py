"""Records, finds and undoes the entries of a scorekeeper link."""

from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from players.keys import hash_secret
from rankings.audit import Moderator
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.sql.database import Database
from rankings.engine.sql.locks import lock_board
from rankings.engine.submit import Result, submit_match, submit_play
from rankings.features.matches.moderation import amend_match
from rankings.features.moderation.service import update_play
from rankings.models import LinkEntry, Moderation, Play, ScorekeeperLink
from rankings.rules.plays import ValidatedPlay
from rankings.rules.problems import Conflict

UNDO_WINDOW = timedelta(hours=24)
# Some `LinkEntry` rows have no play, so this many are read to find a device's last entry.
LAST_ENTRY_SCAN_LIMIT = 20


class ScorekeeperSession(NamedTuple):
    """One browser that uses a link."""

    link: ScorekeeperLink
    device: str


def derive_entry_id(link: ScorekeeperLink, form_id: str) -> str:
    """Returns the play id for `form_id`. It is a hash, so that `link` can address only its own plays."""
    return f"link-{hash_secret(link.digest + form_id)[:20]}"


def submit_entry(board: BoardSnapshot, play: ValidatedPlay, *, historic: bool = False) -> tuple[bool, list[Result]]:
    """Records a play or a match. Returns whether it was a duplicate, and its first player's results."""
    if play.sides:
        receipt = submit_match(board.latest, play, historic=historic)
        return receipt.duplicate, next(iter(receipt.results.values()))
    duplicate, results, *_rest = submit_play(board.latest, play, historic=historic)
    return duplicate, results


def record_entry(session: ScorekeeperSession, board: BoardSnapshot, play: ValidatedPlay) -> None:
    """Records a play or a match, attributed to the session's link. Idempotent."""
    LinkEntry.objects.get_or_create(play_id=play.id, defaults={"link": session.link, "device": session.device})
    submit_entry(board, play)


def find_entry_link(play: Play) -> ScorekeeperLink | None:
    return ScorekeeperLink.objects.filter(board_id=play.board_id, entries__play_id=play.play_id).first()


def list_latest_entries(link: ScorekeeperLink, limit: int, device: str | None = None) -> list[Play]:
    """Lists up to `limit` plays entered through `link`, or only from `device`, newest first."""
    rows = link.entries.all() if device is None else link.entries.filter(device=device)
    play_ids = list(rows.order_by("-pk").values_list("play_id", flat=True)[:limit])
    return sorted(Play.objects.filter(board_id=link.board_id, play_id__in=play_ids), key=lambda play: -play.pk)


def find_last_entry(session: ScorekeeperSession) -> Play | None:
    return next(iter(list_latest_entries(session.link, LAST_ENTRY_SCAN_LIMIT, session.device)), None)


def is_undone(play: Play) -> bool:
    return LinkEntry.objects.filter(play_id=play.play_id, undone=True).exists()


def can_undo(play: Play) -> bool:
    """Returns whether `play` is within `UNDO_WINDOW` and has never been moderated."""
    if play.voided or play.original or timezone.now() - play.played_at > UNDO_WINDOW:
        return False
    # A play that a moderator restored differs only by its `Moderation` rows.
    return not Moderation.objects.filter(board_id=play.board_id, play_id=play.play_id).exists()


def undo_entry(session: ScorekeeperSession, board: BoardSnapshot, play_id: str) -> None:
    """Voids `play_id`, which must be the device's last entry, and logs the moderation. Idempotent."""
    # The board lock prevents moderation between the checks and the update.
    with transaction.atomic():
        lock_board(Database(), board.id, None)
        if (play := find_last_entry(session)) is None or play.play_id != play_id:
            raise Conflict(_("Only your last entry can be undone."), code="not_the_last")
        if play.voided and is_undone(play):
            return
        if not can_undo(play):
            raise Conflict(_("Only the organiser can change this entry now."), code="cannot_undo")
        amend = amend_match if play.is_match else update_play
        amend(board, play_id, Moderator(f"link {session.link}", "Undone by its scorekeeper."), voided=True)
        LinkEntry.objects.filter(play_id=play_id).update(undone=True)
