"""The engine's `PlayerData`, for plays, standings and the journal, and the list of all implementations."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, override

from django.db import transaction
from django.db.models import Exists, OuterRef

from players.models import Player
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.player_data import MAX_REPORTED_ERRORS, Erasure, PlayerData, TextRedaction
from rankings.engine.read.log import serialize_play
from rankings.engine.sql import log
from rankings.engine.sql.bulk import Insert
from rankings.engine.sync.journal_redaction import redact_journal
from rankings.engine.sync.purging import delete_in_batches
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.engine.write.recompute import recompute_standings
from rankings.models import Board, ErasedPlay, JournalEntry, Play, Rebuild, Segment, Standing, Team
from rankings.models.fields import get_packed_range
from rankings.registry import collect_attributes
from rankings.rules.mentions import REDACTED
from rankings.rules.scopes import MEMBERS, MERGED, TEAMS, Scope
from rankings.rules.scores import to_number

_INSERT_ERASED_PLAYS = Insert("rankings_erasedplay", "board_id bigint, digest text", "(board_id, digest) DO NOTHING")


@cache
def list_player_data() -> tuple[PlayerData, ...]:
    """Returns every implementation in calling order: the features' in reverse registry order, then the engine's."""
    return (*reversed(collect_attributes("player_data", "PLAYER_DATA")), CorePlayerData())


class CorePlayerData(PlayerData):
    player_columns = ("Play.player", "Standing.entrant", "Rebuild.after", "JournalEntry.changes")

    @override
    def export_board(self, board: BoardSnapshot, player_id: str) -> dict[str, Any]:
        standings = Standing.objects.filter(
            board_id=board.id, entrant=player_id, ranking__retired=False, sort_key__isnull=False
        ).exclude(ranking__scope__in=[TEAMS.text, MERGED.text])
        rows = standings.order_by("ranking_id").values_list("ranking__period", "ranking__scope", "sort_key")
        fields: dict[str, Any] = {"standings": [], "teams": []}
        for period, scope_text, sort_key in rows:
            scope = Scope.from_text(scope_text)
            score = to_number(board.order.decode_score(bytes(sort_key or b"")), board.rules.decimals)
            if scope.segment == MEMBERS.segment:
                fields["teams"].append({"period": period, "team": scope.value, "score": score})
            else:
                fields["standings"].append({"period": period, "segment": scope.text or None, "score": score})
        if board.latest.strategy.exports_plays:
            plays = Play.objects.filter(board_id=board.id, player_id=player_id).order_by("pk")
            fields["plays"] = [serialize_play(board, play) for play in plays.prefetch_related("player")]
        return fields

    @override
    def find_mentions(self, erasure: Erasure) -> Iterator[TextRedaction]:
        def redact_error(error: str) -> str:
            for player_id in erasure.player_ids:
                error = error.replace(f"'{player_id}'", f"'{REDACTED}'")
            return error

        for pk, error in Rebuild.objects.filter(board_id__in=erasure.board_ids).values_list("pk", "error"):
            yield TextRedaction(Rebuild, pk, "error", error, redact_error)

    @override
    def erase_from_board(self, board_tx: BoardTransaction, erasure: Erasure) -> None:
        """Deletes the plays and standings that no feature has reassigned to an anonymous player."""
        board_id, player_id = board_tx.board.id, erasure.player.pk
        plays = Play.objects.filter(board_id=board_id, player_id=player_id)
        record_erased_plays(board_tx, plays.values_list("play_id", flat=True))
        plays.delete()
        # The player is hidden, so none of these standings is in a served ranking.
        delete_player_standings(board_id, player_id)
        _rewind_rebuild_cursor(board_tx.board, erasure.player_ids)
        Board.with_deleted.filter(pk=board_id).update(has_erasures=True)
        board_tx.bump_revision()

    @override
    def merge_on_board(self, board_tx: BoardTransaction, source_id: str, target_id: str) -> None:
        """Reassigns the plays and recomputes both players. Each team keeps its plays, so no team's score changes."""
        Play.objects.filter(board_id=board_tx.board.id, player_id=source_id).update(player_id=target_id)
        if board_tx.board.slug:
            recompute_standings(board_tx, [source_id, target_id])

    @override
    def purge_board(self, board_id: int) -> None:
        for packed_model in (Play, JournalEntry):
            delete_in_batches(packed_model.objects.filter(pk__range=get_packed_range(board_id)))
        for model in (ErasedPlay, Team, Segment):
            delete_in_batches(model.objects.filter(board_id=board_id))

    @override
    def verify_board(self, board: BoardSnapshot) -> Iterator[str]:
        has_plays = Exists(Play.objects.filter(board_id=board.id, player_id=OuterRef("pk")))
        merged_players = Player.objects.filter(has_plays, merged_into__isnull=False)
        for source_id, target_id in merged_players.values_list("pk", "merged_into")[:MAX_REPORTED_ERRORS]:
            yield f"'{source_id}' has been merged into '{target_id}', and still has plays"


def record_erased_plays(board_tx: BoardTransaction, play_ids: Iterable[str]) -> None:
    """Stores salted hashes of `play_ids`, so that a retry or an import cannot record those plays again."""
    board = board_tx.board
    rows = [(board.id, log.hash_erased_play_id(board.uid, play_id)) for play_id in play_ids]
    _INSERT_ERASED_PLAYS(board_tx.database, rows)


def delete_player_standings(board_id: int, player_id: str) -> None:
    """Deletes rows without a journal entry, so none may be in a served ranking. Skips a team with the same id."""
    Standing.objects.filter(board_id=board_id, entrant=player_id).exclude(ranking__scope=TEAMS.text).delete()


def redact_journal_on_commit(board_id: int, last_number: int, player_ids: list[str]) -> None:
    """Defers `redact_journal` until all locks are released. If it fails, the periodic sweep deletes the entries."""
    # Django logs a failed callback, and the repr of a `partial` would include `player_ids`.
    transaction.on_commit(lambda: redact_journal(board_id, last_number, player_ids), robust=True)


def _rewind_rebuild_cursor(board: BoardSnapshot, player_ids: list[str]) -> None:
    """Moves `Rebuild.after` from one of `player_ids` to the preceding player, so the same players remain to rebuild."""
    rebuilds = Rebuild.objects.filter(board_id=board.id, of_teams=False, after__in=player_ids)
    # On a rating board the cursor is a timestamp.
    if board.latest.strategy.aggregates_plays and (rebuild := rebuilds.first()):
        preceding_plays = Play.objects.filter(board_id=board.id, player_id__lt=rebuild.after).order_by("-player_id")
        rebuilds.update(after=preceding_plays.values_list("player_id", flat=True).first() or "")
