"""Predicting, correcting and undoing the changes that a file makes to display names."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager

import msgspec
from django.db import transaction
from django.db.models import Max

from players.models import PendingName, Player
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.sql.database import Database
from rankings.engine.sql.locks import lock_players
from rankings.engine.write.board_transaction import BoardTransaction, open_board_transaction
from rankings.engine.write.entrants import find_players, rename_teams
from rankings.engine.write.names import JOB_BATCH_SIZE, apply_names, find_applicable_names, queue_names, restore_names
from rankings.features.imports import sql
from rankings.features.imports.file_plays import FilePlay
from rankings.features.imports.reading.reader import MAX_LISTED_ITEMS
from rankings.features.imports.references import find_imported
from rankings.features.imports.spool import Spool
from rankings.features.imports.sql import SECONDARY_PLAYS, open_index_snapshot
from rankings.models import Import, Moderation
from rankings.models.fields import get_packed_range, unpack_sequence_number
from rankings.models.imports import ImportRename
from rankings.rules import clock
from rankings.rules.matches import expand_match
from rankings.rules.plays import ValidatedPlay


def _get_latest_names(items: Iterable[FilePlay]) -> dict[str, tuple[int, str]]:
    """Maps each named player to the time and name of their latest row. Of rows with one time, the last wins."""
    latest: dict[str, tuple[int, str]] = {}
    for item in items:
        play = item.play
        if play.name or play.names:
            for player, name in ({play.player: play.name} | (play.names or {})).items():
                if name and (player not in latest or latest[player][0] <= play.played_at):
                    latest[player] = play.played_at, name
    return latest


class RenamePredictor:
    """Counts the existing players whose name a file will change."""

    def __init__(self, board: BoardSnapshot, spool: Spool) -> None:
        self._board_id, self._seen = board.id, spool.renames
        self.count = 0
        self.examples: dict[str, tuple[str, str]] = {}  # the old and the new name, by player

    def add_rows(self, items: Iterable[FilePlay]) -> None:
        if not (latest := _get_latest_names(items)):
            return
        with open_index_snapshot(self._board_id) as database:
            existing = find_players(database, latest)
            seen = self._seen.get(existing)
            names = {
                player: latest[player]
                for player in existing
                if latest[player][0] >= seen.get(player, latest[player])[0]
            }
            last_key = get_packed_range(self._board_id)[1]
            changed = {
                player: PendingName(pk=last_key, player_id=player, name=name, played_at=played_at)
                for player, (played_at, name) in names.items()
                if name != existing[player].name
            }
            renamed = find_applicable_names(database, changed)
        for player, (_, name) in names.items():
            self.count += (player in renamed) - (player in seen and seen[player][1])
            self.examples.pop(player, None)
            if player in renamed and len(self.examples) < MAX_LISTED_ITEMS:
                self.examples[player] = existing[player].name, name
        self._seen.put({player: (played_at, player in renamed) for player, (played_at, _) in names.items()})


@contextmanager
def record_renames(record: Import, items: Iterable[FilePlay]) -> Iterator[None]:
    """Stores the old names of the players whom the block renames by writing `items`.

    The rows are inserted first and the unused ones deleted afterwards, so that a crash loses no old name.
    """
    if not (latest := _get_latest_names(items)):
        yield
        return
    with open_index_snapshot(record.board_id) as database:
        current = sql.NAMES_BY_PLAYER(database, [(player,) for player in latest])
    now = clock.get_time()
    rows = [
        (record.pk, player, name, named_at, latest[player][1], now)
        for player, name, named_at, renamed_by in current
        # An equal name is stored if another import set it, so that it outlasts the undo of that import.
        if name != latest[player][1] or renamed_by not in (None, record.pk)
    ]
    with transaction.atomic():
        sql.INSERT_RENAMES(Database(), rows)
    try:
        yield
    finally:
        players = [player for _, player, *_ in rows]
        applied = set(PendingName.objects.filter(player__in=players).values_list("player", "name"))
        applied.update(Player.objects.filter(pk__in=players).values_list("pk", "name"))
        unchanged = [player for player in players if (player, latest[player][1]) not in applied]
        record.renames.filter(player__in=unchanged, created_at=now).delete()


def undo_renames(record: Import, report_progress: Callable[[int, int], object]) -> None:
    """Restores the names that `record` changed, unless they have changed since. It is safe to repeat."""
    done, total = 0, record.renames.count()
    newest_first = record.renames.order_by("-pk").values_list("pk", "player")
    while batch := dict(newest_first[:JOB_BATCH_SIZE]):
        with transaction.atomic():
            lock_players(Database(), batch.values())
            _undo_batch(batch.keys(), set(batch.values()))
        done += len(batch)
        report_progress(done, total)


def _undo_batch(keys: Collection[int], player_ids: Collection[str]) -> None:
    players = Player.objects.in_bulk(player_ids)
    manual_renames = Moderation.objects.filter(player__in=player_ids, action="rename")
    renamed_at = dict(manual_renames.values_list("player").annotate(Max("at")))
    next_renames: dict[str, ImportRename] = {}
    restored: dict[str, tuple[str, int]] = {}
    for rename in ImportRename.objects.filter(player__in=player_ids).order_by("-pk"):
        player, following = players.get(rename.player_id), next_renames.get(rename.player_id)
        if rename.pk not in keys:
            next_renames[rename.player_id] = rename
        elif not player or renamed_at.get(player.pk, rename.created_at) > rename.created_at:
            continue
        elif following:
            # A later import has named the player. Its undo must not restore the name that this one set.
            if following.old_name == rename.new_name:
                following.old_name, following.old_named_at = rename.old_name, rename.old_named_at
                following.save(update_fields=["old_name", "old_named_at"])
        elif player.name == rename.new_name and not player.name_locked:
            player.name = rename.old_name
            restored[player.pk] = rename.old_name, rename.old_named_at
    restore_names(Database(), restored)
    ImportRename.objects.filter(pk__in=keys).delete()


def merge_renames(old: Player, new: Player) -> None:
    """Moves the stored names of `old` if `new` is about to inherit its name, and otherwise deletes them."""
    renames = ImportRename.objects.filter(player=old)
    if new.name or new.name_locked:
        renames.delete()
    else:
        renames.update(player=new)


def correct_names(board_id: int, plays: list[ValidatedPlay]) -> None:
    """Applies the names in `plays` at their original sequence numbers, so that a later name or rename still wins."""
    if not (plays := [play for play in plays if play.name or play.team_name or play.names]):
        return
    players = {player for play in plays for player in play.players}
    with open_board_transaction(board_id, players) as board_tx:
        rename_teams(board_tx, {play.team: play.team_name for play in plays if play.team and play.team_name})
        existing = find_players(board_tx.database, players)
        renaming = [
            (primary_play.id, play)
            for primary_play in plays
            for play in expand_match(board_tx.board.latest.rules, primary_play)
            if play.player in existing and play.name not in (None, existing[play.player].name)
        ]
        keys = _find_play_keys(board_tx, {primary_id for primary_id, _ in renaming})
        logged = {
            keys[primary_id, play.player]: play for primary_id, play in renaming if (primary_id, play.player) in keys
        }
        # A play has at most one `PendingName`, and an existing one has the name being corrected.
        PendingName.objects.filter(pk__in=logged).delete()
        renamed = queue_names(
            board_tx,
            [
                msgspec.structs.replace(play, sequence_number=unpack_sequence_number(key))
                for key, play in logged.items()
            ],
        )
    if renamed:
        apply_names(renamed)


def _find_play_keys(board_tx: BoardTransaction, ids: set[str]) -> dict[tuple[str, str], int]:
    """Maps (imported id, player) to a play's key, for imported plays and all plays of imported matches."""
    primary_plays = {play.key: play for play in find_imported(board_tx.database, board_tx.board.id, ids).values()}
    keys = {(play.id, play.content.player): key for key, play in primary_plays.items()}
    if board_tx.board.latest.rules.takes_matches:
        for key, primary_key, player in SECONDARY_PLAYS(board_tx.database, [(key,) for key in primary_plays]):
            keys[primary_plays[primary_key].id, player] = key
    return keys
