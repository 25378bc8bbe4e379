"""Erasing a player from every board and record."""

from collections import defaultdict
from collections.abc import Iterator

from players.aliases import list_player_ids
from players.models import Player
from rankings.audit import Moderator
from rankings.engine.core_player_data import list_player_data, redact_journal_on_commit
from rankings.engine.player_data import Erasure, RedactedText
from rankings.engine.sql import log
from rankings.engine.sql.database import Database
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.features.players.redaction import find_text_redactions, redact_records
from rankings.features.players.service import has_feature_data, lock_player, set_hidden
from rankings.models.fields import NUMBER_BITS


def erase_player(player_id: str, moderator: Moderator, *, by_guest: bool = False) -> None:
    """Erases a player from every board and record. Only salted hashes of their id and their plays' ids remain.

    With `by_guest`, only the id is redacted in others' records, which are found by index instead of by a table scan.
    """
    implementations = list_player_data()
    with lock_player(player_id, create=has_feature_data(player_id)) as (player, played_board_ids):
        erasure = _build_erasure(player, played_board_ids, by_guest=by_guest)
        # This may scan every record, so it runs before the board locks, which last until the commit.
        redact_records(erasure, moderator)
        for player_data in implementations:
            player_data.prepare_erasure(erasure)
        if not player.hidden:
            set_hidden(player, erasure.board_ids, hidden=True)
        for board_id in erasure.board_ids:
            with open_board_transaction(board_id, include_deleted=True) as board_tx:
                for player_data in implementations:
                    player_data.erase_from_board(board_tx, erasure)
            redact_journal_on_commit(board_id, board_tx.journal_number, erasure.player_ids)
        for player_data in implementations:
            player_data.erase_player(erasure)
        for player_data in implementations:
            player_data.finish_erasure(erasure)
        player.delete()


def preview_redactions(player: Player) -> Iterator[RedactedText]:
    """Yields each text outside the player's own data that an admin's erasure of `player` would change."""
    erasure = _build_erasure(player, log.list_played_boards(Database(), player.pk), by_guest=False)
    for model, pk, field, value, redact in find_text_redactions(erasure):
        location = f"{field.replace('_', ' ').capitalize()} of {model._meta.verbose_name} {pk}"
        yield RedactedText(location, str(value), str(redact(value)))
    for player_data in list_player_data():
        yield from player_data.preview_erasure(erasure)


def _build_erasure(player: Player, played_board_ids: list[int], *, by_guest: bool) -> Erasure:
    former_keys = defaultdict(set)
    for player_data in list_player_data():
        for key in player_data.find_former_plays(player):
            former_keys[key >> NUMBER_BITS].add(key)
    return Erasure(player, list_player_ids(player.pk), sorted({*played_board_ids, *former_keys}), former_keys, by_guest)
