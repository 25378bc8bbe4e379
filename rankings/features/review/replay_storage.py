"""Stores the replays of appended plays that are held or may be in a top. A job deletes them once they are not."""

from collections.abc import Collection, Sequence

from rankings.engine.board_cache import BoardSnapshot, RankingRef
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.redis.reader import BoardUncheckedError, RankingNotLoadedError, RedisReader
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.models.fields import pack_id, unpack_sequence_number
from rankings.models.log import get_held_plays
from rankings.models.replays import Replay, ReplayCheck
from rankings.rules.plays import ValidatedPlay

# Replays in one statement, which keeps it to a few megabytes.
BATCH_SIZE = 16


def store_replays(board_tx: BoardTransaction, plays: Sequence[ValidatedPlay], held_ids: Collection[str]) -> None:
    """Stores the replays of those of `plays` that are held, or that may be within `keep_replays` in a ranking."""
    board = board_tx.board
    plays_by_key = {pack_id(board.id, play.sequence_number): play for play in plays if play.replay}
    keys = _find_keys_near_top(board_tx, list(plays_by_key.values()), margin=len(plays))
    if held_ids:
        keys |= set(get_held_plays().filter(pk__in=plays_by_key).values_list("pk", flat=True))
    insert_replays(board.id, [plays_by_key[key] for key in sorted(keys)])


def insert_replays(board_id: int, plays: Sequence[ValidatedPlay]) -> None:
    """Inserts the replays of appended `plays`, skipping any that are stored already."""
    if replays := [
        Replay(pack_id(board_id, play.sequence_number), board_id, content=play.replay or b"") for play in plays
    ]:
        Replay.objects.bulk_create(replays, BATCH_SIZE, ignore_conflicts=True)
        ReplayCheck.objects.bulk_create([ReplayCheck(board_id=board_id)], ignore_conflicts=True)


def delete_superseded_replays(board_tx: BoardTransaction, keys: Collection[int]) -> None:
    """Deletes the replays with `keys` whose plays achieve no standing of their just-recomputed player."""
    sequence_numbers = {
        standing.aggregate.sequence_number
        for changes in board_tx.ranking_changes.values()
        for standing in changes.current.values()
        if standing
    }
    Replay.objects.filter(pk__in=[key for key in keys if unpack_sequence_number(key) not in sequence_numbers]).delete()


def _find_keys_near_top(board_tx: BoardTransaction, plays: Sequence[ValidatedPlay], margin: int) -> set[int]:
    """Returns the keys of the aggregated `plays` that may be in a top, so that no other replay is written.

    Ranks are from before this transaction, which can improve none by more than `margin`, its number of plays.
    """
    board = board_tx.board
    if board.latest is not board:
        return {pack_id(board.id, play.sequence_number) for play in plays}
    achieved: dict[RankingRef, dict[bytes, int]] = {}  # each play's sequence number, by its sort key
    for play in plays:
        for ranking in board.get_main_rankings(play):
            standing = board_tx.ranking_changes[ranking.name].current.get(play.player)
            if standing and standing.sort_key and standing.aggregate.sequence_number == play.sequence_number:
                achieved.setdefault(ranking, {})[standing.sort_key] = play.sequence_number
    return {
        pack_id(board.id, sequence_numbers[sort_key])
        for ranking, sequence_numbers in achieved.items()
        for sort_key in _filter_keys_within_top(
            board, ranking, list(sequence_numbers), board.rules.keep_replays + margin
        )
    }


def _filter_keys_within_top(board: BoardSnapshot, ranking: RankingRef, sort_keys: list[bytes], top: int) -> list[bytes]:
    """Returns the `sort_keys` that would rank within `top`, or all of them if Redis cannot answer."""
    reader = RedisReader(board.uid, board.revision, ranking.name, board.order, board.rules.keep_top)
    try:
        positions = reader.find_positions(sort_keys).positions
    except RankingNotLoadedError, BoardUncheckedError, RedisUnavailableError:
        return sort_keys
    return [key for key, position in zip(sort_keys, positions, strict=True) if position.rank <= top]
