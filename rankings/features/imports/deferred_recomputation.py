"""Voiding or restoring many matches in two passes, on a board of points by place.

The same players recur in every batch, and recomputing a standing reads the player's whole log. Doing that in each batch
would take quadratic time, so the first pass changes only the log and the teams, and the second recomputes each player
once.
"""

from collections.abc import Callable
from contextlib import closing

from django.db.models import Q

from rankings.engine.sql import log
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.engine.write.recompute import adjust_teams, recompute_standings
from rankings.features.imports.batching import read_in_batches, split_ids_into_batches
from rankings.features.imports.scratch import DiskSorter
from rankings.features.matches.rating import list_rated_layouts
from rankings.features.matches.sql import find_secondary_keys
from rankings.features.matches.storage import get_play_key, read_matches_by_plays
from rankings.features.merges.service import request_merges
from rankings.features.moderation.service import update_voided_plays
from rankings.models import Import, Merge, Play
from rankings.rules.matches import find_repeated_player


def set_voided_without_recompute(board_id: int, primary_keys: list[int], *, voided: bool) -> None:
    """Voids or restores matches. The caller must pass their players to `recompute_players`."""
    with open_board_transaction(board_id, players=None) as board_tx:
        if list_rated_layouts(board_tx.board):  # the rules have changed since the first pass began
            update_voided_plays(board_tx, primary_keys, voided=voided)
            return
        if not voided:
            matches = read_matches_by_plays(board_tx, primary_keys)
            primary_keys = [
                get_play_key(board_tx, match) for match in matches if not find_repeated_player(match.players)
            ]
        database = board_tx.database
        keys = [(key,) for key in primary_keys + find_secondary_keys(database, primary_keys)]
        counted = log.COUNTING_BY_KEY(database, keys)
        log.SET_VOIDED(database, [(key, voided) for (key,) in keys])
        adjust_teams(board_tx, counted, log.COUNTING_BY_KEY(database, keys))


def recompute_players(board_id: int, sorter: DiskSorter, report_progress: Callable[[int], object]) -> None:
    """Recomputes the players in `sorter` once each. `report_progress` gets the number of its values that are done."""
    # A player occurs once for each match, so a batch's size follows the number of plays that it reads.
    done, previous = 0, set[str]()
    for players in split_ids_into_batches(board_id, sorter.read_values()):
        if remaining := set(players) - previous:
            with open_board_transaction(board_id, remaining) as board_tx:
                recompute_standings(board_tx, remaining)
                request_merges(Merge.objects.filter(board_id=board_id))
        done, previous = done + len(players), set(players)
        report_progress(done)


def recompute_dropped_matches(record: Import, report_progress: Callable[[int, int], object]) -> None:
    """Recomputes the players of the matches that `record` dropped.

    It reads the stored drops, so it also covers those of an interrupted run. Call it before `record` becomes DONE.
    """
    total = 0
    with closing(DiskSorter()) as sorter:
        for keys in read_in_batches(record.board_id, record.holds.filter(dropped=True), "play_key", "play_key"):
            players = list(Play.objects.filter(Q(pk__in=keys) | Q(match__in=keys)).values_list("player_id", flat=True))
            sorter.add_pairs(zip(players, players, strict=True))
            total += len(players)
        recompute_players(record.board_id, sorter, lambda done: report_progress(done, total))
