"""A player's rank before a play, and the players whom the play passed.

Both are computed after the play, from the player's sort keys, so they cost nothing unless the request asks for
them.
"""

from rankings.engine.read.ranks import get_position_rank
from rankings.engine.read.selection import Selection
from rankings.rules.order import AFTER
from rankings.rules.windows import Reader

MAX_PASSED_PLAYERS = 10


def compute_previous_rank(selection: Selection, reader: Reader, previous_key: bytes, current_key: bytes) -> int:
    """Returns the rank of `previous_key` among the other entries. `current_key` is the same player's sort key now."""
    width = selection.order.rank_width
    (position,) = reader.find_positions([previous_key]).positions
    # The position counts the player's own entry. With dense ties, that matters only if no entry ties with it.
    counts_itself = current_key[:width] < previous_key[:width]
    if counts_itself and selection.order.ties == "dense":
        counts_itself = not _is_value_shared(reader, current_key[:width])
    return get_position_rank(selection, position) - counts_itself


def _is_value_shared(reader: Reader, value: bytes) -> bool:
    last = reader.find_cutoff(value + AFTER)
    if not last or not last.position:
        return False
    return any(member.startswith(value) for member in reader.read_page(last.position - 1, 1).members)


def list_passed_players(
    selection: Selection, reader: Reader, player: str, rank: int, before: bytes | None, after: bytes
) -> list[str]:
    """Returns up to MAX_PASSED_PLAYERS who rank behind the sort key `after`, at `rank`, but not behind `before`."""
    order, width = selection.order, selection.order.rank_width
    new, old = after[:width], before[:width] if before else AFTER * (width + 1)
    if new >= old:
        return []
    if order.ties == "first":
        position = rank - 1
    elif last_tied := reader.find_cutoff(new + AFTER):
        position = last_tied.position
    else:
        return []  # beyond `keep_top`
    # The page may also contain the player's own entry, and the last entry that is not behind it.
    members = reader.read_page(position, MAX_PASSED_PLAYERS + 2).members
    entrants = [order.decode_entrant(member)[0] for member in members if new < member[:width] <= old]
    return [entrant for entrant in entrants if entrant != player][:MAX_PASSED_PLAYERS]
