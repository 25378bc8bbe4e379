"""Iterating over many rows in batches that are sized by the board's live traffic."""

from collections.abc import Iterator
from itertools import islice

from django.db.models import OuterRef, QuerySet, Subquery

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot, NoSuchBoard
from rankings.engine.write.batch_sizing import BatchSizer
from rankings.features.imports.file_plays import FilePlay
from rankings.features.matches.log import get_sides
from rankings.models import BoardState, Import, Play
from rankings.rules.sides import list_side_players

# The number of latest matches from which the players per match are estimated.
SAMPLED_MATCHES = 50


def get_batch_size(board_id: int, batch_sizer: BatchSizer, added: int = 0) -> int:
    """Returns the number of plays for the next transaction. `added` counts those that the caller recorded."""
    if not (board := board_cache.get_by_id(board_id)) or not board.slug:
        raise NoSuchBoard("The board has been deleted.")
    return batch_sizer.get_batch_size(board, BoardState.objects.get(pk=board_id).arrivals - added)


def get_logged_batch_size(board_id: int, batch_sizer: BatchSizer) -> int:
    """Returns the number of logged plays, or of matches, for the next transaction."""
    size, board = get_batch_size(board_id, batch_sizer), board_cache.get_by_id(board_id)
    if not (board and board.latest.rules.takes_matches):
        return size
    latest = Play.objects.filter(board_id=board_id, is_match=True).order_by("-played_at", "-pk")[:SAMPLED_MATCHES]
    sizes = [len(list_side_players(get_sides(primary_play))) for primary_play in latest]
    return max(1, size * len(sizes) // sum(sizes)) if sizes else size


def count_plays(board: BoardSnapshot, items: list[FilePlay]) -> int:
    """Counts the plays that `items` log. A match logs one for each player."""
    return sum(len(item.play.players) for item in items) if board.rules.takes_matches else len(items)


def split_batch(board: BoardSnapshot, batch: list[FilePlay], size: int) -> tuple[list[FilePlay], list[FilePlay]]:
    """Splits `batch` after the row at which its number of plays reaches `size`."""
    if not board.rules.takes_matches:
        return batch[:size], batch[size:]
    plays = 0
    for count, item in enumerate(batch, 1):
        if (plays := plays + len(item.play.players)) >= size:
            return batch[:count], batch[count:]
    return batch, []


def read_in_batches(board_id: int, rows: QuerySet, key: str, field: str) -> Iterator[list]:
    """Yields the `field` of `rows` in batches, ordered by the integer column `key`."""
    batch_sizer, after = BatchSizer(), 0
    ordered = rows.order_by(key).values_list(key, field)
    while found := list(ordered.filter(**{f"{key}__gt": after})[: get_logged_batch_size(board_id, batch_sizer)]):
        yield [value for _, value in found]
        after = found[-1][0]


def read_play_id_batches(record: Import) -> Iterator[list[str]]:
    """Yields the ids of the plays that `record` added, references or dropped, each once."""
    added_plays = Play.objects.filter(source=record.pk)
    yield from read_in_batches(record.board_id, added_plays, "pk", "play_id")
    play = Play.objects.filter(pk=OuterRef("play_key")).exclude(source=record.pk)
    references = record.holds.annotate(logged_id=Subquery(play.values("play_id")))
    for ids in read_in_batches(record.board_id, references, "play_key", "logged_id"):
        yield [play_id for play_id in ids if play_id is not None]


def split_ids_into_batches(board_id: int, ids: Iterator[str]) -> Iterator[list[str]]:
    """Splits `ids` into batches of one transaction each."""
    batch_sizer = BatchSizer()
    while batch := list(islice(ids, get_logged_batch_size(board_id, batch_sizer))):
        yield batch
