"""The erased player ids that each board stores as salted hashes, so that no import restores them."""

import hashlib
from collections.abc import Collection, Iterable
from itertools import batched

from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.sql.bulk import Lookup
from rankings.engine.sql.database import Database
from rankings.models import Board, Play
from rankings.models.erasure import ErasedPlayer

DELETE_BATCH_SIZE = 500
ERASED_PLAYERS_BY_DIGEST = Lookup("rankings_erasedplayer", "board_id bigint, digest text", "digest")


def hash_player_id(board_uid: str, player_id: str) -> str:
    """Hashes `player_id` with `board_uid` as the salt."""
    # Version 0.2.0 stored the inner hash alone. Salting that hash let the migration convert rows without the ids.
    unsalted_digest = hashlib.sha256(f"kept out:{player_id}".encode()).hexdigest()[:32]
    return hashlib.sha256(f"{board_uid}:{unsalted_digest}".encode()).hexdigest()[:32]


def derive_anonymous_id(board: BoardSnapshot, player_id: str) -> str:
    """Returns the id that replaces an erased `player_id` in imported matches. It is the same for every file."""
    return f"erased-{hash_player_id(board.uid, player_id)}"


def record_erased_ids(board_ids: Iterable[int], player_ids: Collection[str]) -> None:
    """Stores the hashes of `player_ids` for each board in `board_ids`."""
    boards = Board.with_deleted.filter(pk__in=list(board_ids)).values_list("pk", "uid")
    rows = [
        ErasedPlayer(board_id=board_id, digest=hash_player_id(board_uid, player_id))
        for board_id, board_uid in boards
        for player_id in player_ids
    ]
    ErasedPlayer.objects.bulk_create(rows, ignore_conflicts=True)


def find_erased_ids(board: BoardSnapshot, player_ids: Iterable[str]) -> set[str]:
    """Returns those of `player_ids` that were erased from `board`, and have no play there except from imports.

    A returning player is detected here, from the log, so that recording a play does no work for it.
    """
    if not ErasedPlayer.objects.filter(board_id=board.id).exists():
        return set()
    ids_by_digest = {hash_player_id(board.uid, player_id): player_id for player_id in set(player_ids)}
    rows = ERASED_PLAYERS_BY_DIGEST(Database(), [(board.id, digest) for digest in ids_by_digest])
    return {ids_by_digest[digest] for (digest,) in rows if not _has_direct_play(board.id, ids_by_digest[digest])}


def clear_erased_ids(board: BoardSnapshot, player_ids: Iterable[str]) -> None:
    """Deletes the hashes of `player_ids`, so that imports into `board` accept their rows again."""
    digests = (hash_player_id(board.uid, player_id) for player_id in player_ids)
    for batch in batched(digests, DELETE_BATCH_SIZE, strict=False):
        ErasedPlayer.objects.filter(board_id=board.id, digest__in=batch).delete()


def _has_direct_play(board_id: int, player_id: str) -> bool:
    """Checks for a play that no import added. Of a match's plays, only the primary play has a `source`."""
    primary_source = Subquery(Play.objects.filter(pk=OuterRef("match")).values("source"))
    plays = Play.objects.filter(board_id=board_id, player_id=player_id)
    return plays.alias(import_id=Coalesce("source", primary_source)).filter(import_id=None).exists()
