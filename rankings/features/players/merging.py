"""Merging one player into another, on every board in one transaction."""

from django.db import transaction

from players.models import KnownName, PendingName, Player
from rankings.audit import Moderator
from rankings.engine.core_player_data import delete_player_standings, list_player_data
from rankings.engine.sql import log
from rankings.engine.sql.database import Database
from rankings.engine.sql.locks import lock_board
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.engine.write.entrants import get_or_create_players
from rankings.engine.write.names import set_name
from rankings.features.players.service import find_player, has_feature_data, lock_canonical_players, set_hidden
from rankings.models import Moderation
from rankings.rules.problems import Conflict, Invalid, truncate_text
from rankings.rules.text import check_id


def merge_players(player_id: str, into_id: str, moderator: Moderator) -> Player:
    """Moves all data of `player_id` to `into_id`, which need not exist yet, and returns the latter's row.

    `player_id` remains as an alias. The call is idempotent.
    """
    if check_id("player", player_id) == check_id("into", into_id):
        raise Invalid("into", "is the same player.")
    with transaction.atomic():
        source_id, target_id = lock_canonical_players([player_id, into_id])
        if source_id == target_id:
            return find_player(target_id)
        if source_id != player_id:
            detail = f"has been merged into '{truncate_text(source_id)}'. Merge that player, if they are the same too."
            raise Conflict(detail, code="already_merged", field="player")
        required_ids = [source_id, target_id] if has_feature_data(source_id) else [target_id]
        get_or_create_players(Database(), dict.fromkeys(required_ids, ""))
        _move_data(find_player(source_id), find_player(target_id))
        moderator.write_audit_record(
            "merge", player=target_id, before={"player": source_id}, after={"player": target_id}
        )
        for player_data in list_player_data():
            player_data.finish_merge(source_id, target_id)
        return find_player(target_id)


def _move_data(source: Player, target: Player) -> None:
    database = Database()
    source_board_ids = log.list_played_boards(database, source.pk)
    target_board_ids = log.list_played_boards(database, target.pk)
    # Each later step locks a subset of these boards. Locking all of them now keeps the lock order.
    for board_id in sorted({*source_board_ids, *target_board_ids}):
        lock_board(database, board_id, ())
    if source.hidden and not target.hidden:
        set_hidden(target, target_board_ids, hidden=True)
    if target.hidden and not source.hidden:
        set_hidden(source, source_board_ids, hidden=True)
    for player_data in list_player_data():
        player_data.prepare_merge(source, target)
    _move_names(source, target)
    Player.objects.filter(merged_into=source).update(merged_into=target)
    Player.objects.filter(pk=source.pk).update(
        merged_into=target, name="", search_name="", hidden=False, name_locked=False
    )
    for board_id in source_board_ids:
        _merge_on_board(board_id, source.pk, target.pk)
    for player_data in list_player_data():
        player_data.merge_players(source.pk, target.pk, source_board_ids)
    Moderation.objects.filter(player=source.pk).update(player=target.pk)


def _move_names(source: Player, target: Player) -> None:
    """Moves the earlier names and the name lock. `target` also inherits the current name if it has none."""
    PendingName.objects.filter(player=source).delete()
    is_replaced_by_name = dict(KnownName.objects.filter(player=source).values_list("name", "replaced"))
    KnownName.objects.filter(player=source).delete()
    names = {source.name, *is_replaced_by_name} - {""}
    KnownName.objects.bulk_create([KnownName(player=target, name=name) for name in names], ignore_conflicts=True)
    replaced_names = [name for name, is_replaced in is_replaced_by_name.items() if is_replaced and name != target.name]
    KnownName.objects.filter(player=target, name__in=replaced_names).update(replaced=True)
    if source.name and not (target.name or target.name_locked):
        set_name(target, source.name)
    if source.name_locked:
        Player.objects.filter(pk=target.pk).update(name_locked=True)
        PendingName.objects.filter(player=target).delete()


def _merge_on_board(board_id: int, source_id: str, target_id: str) -> None:
    with open_board_transaction(board_id, include_deleted=True) as board_tx:
        for player_data in list_player_data():
            player_data.prepare_board_merge(board_tx, source_id, target_id)
        for player_data in list_player_data():
            player_data.merge_on_board(board_tx, source_id, target_id)
        if board_tx.board.slug:
            for player_data in list_player_data():
                player_data.update_visibility(board_tx, source_id, visible=False)
    # The remaining standings are in rankings that are not served. An erasure of `target_id` would not find them.
    delete_player_standings(board_id, source_id)
