"""Finding, locking, hiding and renaming a player. Each change applies to all boards in one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.db.models import QuerySet

from players.aliases import get_canonical_id
from players.models import PendingName, Player
from rankings.audit import Moderator
from rankings.engine.core_player_data import list_player_data
from rankings.engine.sql import log
from rankings.engine.sql.database import Database
from rankings.engine.sql.locks import lock_players
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.engine.write.entrants import get_or_create_players
from rankings.engine.write.names import set_name
from rankings.engine.write.recompute import adjust_teams, recompute_standings
from rankings.rules.matches import ANONYMOUS, is_anonymous
from rankings.rules.problems import Busy, Conflict, NotFound, truncate_text
from rankings.rules.text import check_id, check_text


def find_player(player_id: str) -> Player:
    """Returns the canonical player for `player_id`, or raises NotFound."""
    if not is_anonymous(player_id) and (player := Player.objects.filter(pk=check_id("player", player_id)).first()):
        return player.merged_into or player
    raise NotFound(f"There is no player '{truncate_text(player_id)}'.", code="no_such_player")


def has_feature_data(player_id: str) -> bool:
    """Returns whether a feature has data of `player_id` that can exist without a `Player` row, such as a token."""
    check_id("player", player_id)
    return any(player_data.has_player(player_id) for player_data in list_player_data())


def get_named_players() -> QuerySet[Player]:
    """Selects all players except the anonymous ones that replace erased players in matches."""
    return Player.objects.exclude(hidden=True, pk__regex=f"^{ANONYMOUS}$")


def update_player(
    player_id: str,
    moderator: Moderator,
    *,
    name: str | None = None,
    hidden: bool | None = None,
    name_locked: bool | None = None,
    by_admin: bool = True,
) -> Player:
    """Updates each field that is not None. With an empty `name`, the id is displayed.

    Hiding creates a player who has no row. Changing a locked name requires `by_admin`.
    """
    with lock_player(player_id, create=bool(hidden)) as (player, board_ids):
        if hidden is not None and hidden != player.hidden:
            set_hidden(player, board_ids, hidden)
            _record_change(moderator, "hide" if hidden else "show", player, "hidden", hidden)
        if name is not None and name != player.name:
            if player.name_locked and not by_admin:
                raise Conflict("is locked. Only an admin key can change it.", code="name_locked", field="name")
            _record_change(moderator, "rename", player, "name", check_text("name", name))
        if name is not None:
            set_name(player, name)
        if name_locked is not None and name_locked != player.name_locked:
            _record_change(moderator, "lock name" if name_locked else "unlock name", player, "name_locked", name_locked)
            Player.objects.filter(pk=player.pk).update(name_locked=name_locked)
            PendingName.objects.filter(player=player).delete()
        return find_player(player_id)


def _record_change(moderator: Moderator, action: str, player: Player, field: str, value: object) -> None:
    moderator.write_audit_record(action, player=player.pk, before={field: getattr(player, field)}, after={field: value})


@contextmanager
def lock_player(player_id: str, *, create: bool = False) -> Iterator[tuple[Player, list[int]]]:
    """Locks a player, and yields their row and the ids of the boards with their plays. `create` adds a missing row."""
    with transaction.atomic():
        database = Database()
        (player_id,) = lock_canonical_players([check_id("player", player_id)])
        if create:
            get_or_create_players(database, {player_id: ""})
        yield find_player(player_id), log.list_played_boards(database, player_id)


def lock_canonical_players(player_ids: Sequence[str]) -> list[str]:
    """Locks and returns the canonical ids of `player_ids`. Raises Busy if a concurrent merge changes one."""
    canonical_ids = [get_canonical_id(player) for player in player_ids]
    lock_players(Database(), canonical_ids)
    if canonical_ids != [get_canonical_id(player) for player in player_ids]:
        raise Busy("The player has just been merged. Nothing was stored: try again.")
    return canonical_ids


def set_hidden(player: Player, board_ids: list[int], hidden: bool) -> None:
    """Removes `player` from every ranking and team of `board_ids`, or restores them. The caller has locked `player`."""
    Player.objects.filter(pk=player.pk).update(hidden=hidden)
    for board_id in board_ids:
        with open_board_transaction(board_id, include_deleted=True) as board_tx:
            board = board_tx.board
            if not board.slug:
                continue
            if not hidden:
                for player_data in list_player_data():
                    player_data.prepare_unhiding(board_tx, player.pk)
            recompute_standings(board_tx, [player.pk])
            if board.rules.teams or board.latest.rules.teams:
                plays = log.read_player_rows(board_tx.database, board.id, player.pk)
                adjust_teams(board_tx, removed=plays if hidden else [], added=[] if hidden else plays)
            for player_data in list_player_data():
                player_data.update_visibility(board_tx, player.pk, visible=not hidden)
