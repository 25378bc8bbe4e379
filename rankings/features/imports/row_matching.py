"""Matching the rows that have no id with the plays of the file's earlier versions."""

from collections.abc import Iterator

import msgspec

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.sql import log
from rankings.features.imports.batching import read_play_id_batches
from rankings.features.imports.earlier_imports import EarlierImports
from rankings.features.imports.file_plays import FilePlay, RowAction
from rankings.features.imports.references import find_imported
from rankings.features.imports.scratch import EarlierPlay, Scratch
from rankings.features.imports.spool import Spool
from rankings.features.imports.sql import open_index_snapshot
from rankings.models import Import
from rankings.rules.matches import hash_sides, is_anonymous, replace_player_ids
from rankings.rules.plays import ValidatedPlay


def match_rows(board: BoardSnapshot, earlier: EarlierImports, spool: Spool) -> bool:
    """Gives an unchanged row the id of its earlier play, and a changed row that play's time or moderation.

    The spool is left with the replaced plays that no row took. Returns whether any row's id changed.
    """
    scratch = spool.scratch
    versions = [(record, False) for record in earlier.replaced]
    if earlier.copy and earlier.copy.borrows_ids:
        versions.append((earlier.copy, False))
    versions += [(record, True) for record in earlier.undone]
    if not versions:
        return False
    for record, only_moderated in versions:
        plays = _read_earlier_plays(board, record, earlier)
        scratch.add_earlier(play for play in plays if play.is_moderated or not only_moderated)
    for batch in spool.iter_batches():
        for item in batch:
            if item.has_id:
                scratch.assign_play(item.play.id, item.play.id)
    borrows_ids = False
    for match_row in (_match_equal, _match_changed, _assign_unused_id):
        if match_row is _match_changed:
            scratch.create_near_indexes()
        for index, batch in enumerate(spool.iter_batches()):
            for item in batch:
                if not (item.has_id or item.is_matched):
                    own_id = item.play.id
                    match_row(item, scratch)
                    borrows_ids |= item.play.id != own_id
            spool.replace_batch(index, batch)
    return borrows_ids


def _read_earlier_plays(board: BoardSnapshot, record: Import, earlier: EarlierImports) -> Iterator[EarlierPlay]:
    is_replaced, name_digests = record in earlier.replaced, earlier.name_digests
    for ids in read_play_id_batches(record):
        with open_index_snapshot(board.id) as database:
            imported = find_imported(database, board.id, ids)
            originals = log.read_original_plays(database, board.id, board.rules, ids)
        for play in sorted(imported.values(), key=lambda play: play.key):
            original, names = originals[play.id], play.referencing_names
            is_dropped = play.assertions[record.pk].dropped
            is_moderated = play.is_corrected or (play.is_moderator_decided and play.voided)
            # A row that was dropped and then reappears is a new result, unless a moderator has voided or corrected its
            # play.
            if is_dropped and not is_moderated:
                continue
            players, result = _get_players_and_result(original)
            yield EarlierPlay(
                id=play.id,
                player=players,
                score=result,
                played_at=original.played_at,
                content_hash=hash_content(original, as_logged=True),
                voided=play.voided,
                is_moderated=is_moderated,
                is_open=not is_dropped,
                is_replaced=is_replaced,
                is_referenced=bool(names & name_digests),
                would_void=not (play.voided or play.is_moderator_decided or names - name_digests),
            )


def _get_players_and_result(play: ValidatedPlay) -> tuple[str, int]:
    """Returns a play's player and score or, for a match, all its players and the hash of its result."""
    if play.sides:
        return "\n".join(sorted(play.players)), hash_content(play)
    return play.player, play.score


def hash_content(play: ValidatedPlay, *, as_logged: bool = False) -> int:
    """Hashes a play or a match without its id and time. All anonymous players are equal.

    With `as_logged`, a match that a moderator has corrected hashes as it was sent.
    """
    if as_logged and play.original_digest:
        return hash(play.original_digest)
    if play.sides:
        anonymous_ids = [each for each in play.players if is_anonymous(each)]
        return hash(
            hash_sides(
                replace_player_ids(play, dict.fromkeys(anonymous_ids, "")).sides if anonymous_ids else play.sides
            )
        )
    return hash(msgspec.json.encode((play.player, play.score, play.attempts, play.team, play.details)))


def get_stated_time(play: ValidatedPlay) -> int | None:
    return play.played_at if play.time_stated else None


def _assign_play(item: FilePlay, play_id: str, scratch: Scratch) -> None:
    scratch.assign_play(play_id, item.play.id)
    item.play.id, item.is_matched = play_id, True


def _match_equal(item: FilePlay, scratch: Scratch) -> None:
    if play_id := scratch.find_equal(hash_content(item.play), get_stated_time(item.play)):
        _assign_play(item, play_id, scratch)


def _match_changed(item: FilePlay, scratch: Scratch) -> None:
    play, (players, result) = item.play, _get_players_and_result(item.play)
    if not (near := scratch.find_near(players, result, get_stated_time(play))):
        return
    play_id, played_at, is_moderated = near
    if is_moderated:
        _assign_play(item, play_id, scratch)
        item.action = RowAction.EXCLUDED
    elif not play.time_stated:
        play.played_at, play.time_stated = played_at, True


def _assign_unused_id(item: FilePlay, scratch: Scratch) -> None:
    """Reserves an unmatched row's id. If another row has that play, it uses that row's original id."""
    while (assigned_id := scratch.get_assigned_row_id(item.play.id)) and assigned_id != item.play.id:
        item.play.id = assigned_id
    scratch.assign_play(item.play.id, item.play.id)
