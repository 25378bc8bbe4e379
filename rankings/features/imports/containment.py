"""Finding the earlier imports that a file contains, where its rows have neither ids nor times to identify them."""

from collections.abc import Iterator, Sequence
from itertools import batched

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.sql import log
from rankings.features.imports.batching import read_play_id_batches
from rankings.features.imports.references import find_imported
from rankings.features.imports.row_matching import get_stated_time, hash_content
from rankings.features.imports.scratch import Scratch
from rankings.features.imports.spool import Spool
from rankings.features.imports.sql import open_index_snapshot
from rankings.models import Import
from rankings.rules.plays import ValidatedPlay

MIN_CONTAINED_ROWS = 2
# Small, since the first play that the file lacks ends the comparison with an import.
LOOKUP_BATCH_SIZE = 100


def find_contained_imports(
    board: BoardSnapshot, spool: Spool, row_count: int, replaced: Sequence[Import]
) -> list[Import]:
    """Returns the active imports, newest first, whose plays would all count twice if the spooled rows were added.

    Each row pairs with at most one play, and the plays of the `replaced` imports are paired first.
    """
    candidates = list(
        Import.objects.filter(board_id=board.id, rows__range=(MIN_CONTAINED_ROWS, row_count))
        .active()
        .exclude(pk__in=[record.pk for record in replaced])
        .order_by("-turn", "-pk")
    )
    if not candidates:
        return []
    scratch = spool.scratch
    scratch.add_file_rows(
        (item.play.id, None if item.has_id or item.has_time else hash_content(item.play), get_stated_time(item.play))
        for batch in spool.iter_batches()
        for item in batch
    )
    for record in replaced:
        for play in _read_plays(board, record):
            _pair_play(scratch, record, play)
    contained = []
    for record in candidates:
        is_contained = all(_pair_play(scratch, record, play) for play in _read_plays(board, record))
        if is_contained and scratch.has_content_pairs(record.pk):
            contained.append(record)
        else:
            scratch.unpair_rows(record.pk)
    return contained


def _pair_play(scratch: Scratch, record: Import, play: ValidatedPlay) -> bool:
    return scratch.pair_row(record.pk, play.id, hash_content(play, as_logged=True), get_stated_time(play))


def _read_plays(board: BoardSnapshot, record: Import) -> Iterator[ValidatedPlay]:
    """Yields the plays that were in the file of `record`, as they were before any moderation."""
    for all_ids in read_play_id_batches(record):
        for ids in batched(all_ids, LOOKUP_BATCH_SIZE, strict=False):
            with open_index_snapshot(board.id) as database:
                imported = find_imported(database, board.id, ids)
                plays = log.read_original_plays(database, board.id, board.rules, ids)
            for play_id, logged in imported.items():
                if not logged.assertions[record.pk].dropped:
                    plays[play_id].time_stated = not logged.is_stamped
                    yield plays[play_id]
