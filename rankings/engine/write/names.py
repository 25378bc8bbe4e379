"""Player names, whether they come with plays or are set directly.

A rename needs the player's exclusive lock, and a play's transaction holds only the shared one. So a play queues
its
name, which is applied after the commit: immediately, or by a job if that fails.
"""

from collections.abc import Collection, Mapping, Sequence

from django.db import OperationalError, transaction

from players.models import KnownName, PendingName, Player
from players.search import normalize_search_name
from rankings.engine.hooks import run_after_board_rename, run_after_rename
from rankings.engine.sql import entrants as sql
from rankings.engine.sql import log
from rankings.engine.sql.database import Database
from rankings.engine.sql.lock_timeouts import is_lock_timeout
from rankings.engine.sql.locks import lock_players
from rankings.engine.write.board_transaction import BoardTransaction, open_board_transaction
from rankings.engine.write.entrants import find_players, rename_standings
from rankings.models.fields import NUMBER_BITS, pack_id
from rankings.rules import clock
from rankings.rules.plays import MAX_AHEAD, ValidatedPlay

JOB_BATCH_SIZE = 250


def queue_names(board_tx: BoardTransaction, plays: Sequence[ValidatedPlay]) -> set[str]:
    """Records the names of appended `plays`, which differ from their players', and queues those that may apply.

    Returns the players for whom to call `apply_names` after the commit.
    """
    database = board_tx.database
    input_names = {(play.player, play.name) for play in plays}
    replaced = {(player, name): is_replaced for player, name, is_replaced in sql.KNOWN_NAMES(database, input_names)}
    sql.INSERT_KNOWN_NAMES(database, sorted(input_names - replaced.keys()))
    unlocked: dict[str, int] = dict(sql.NAMED_AT_UNLESS_LOCKED(database, {(player,) for player, _ in input_names}))
    queued = [
        (pack_id(board_tx.board.id, play.sequence_number), play.player, play.name, play.played_at)
        for play in plays
        if play.player in unlocked
        and not _is_later(unlocked[play.player], play.played_at, board_tx.now)
        and not replaced.get((play.player, play.name))
    ]
    sql.QUEUE_NAMES(database, queued)
    return {player for _, player, _, _ in queued}


def apply_names(players: Collection[str]) -> None:
    """Gives each of `players` their latest queued name, unless a later play has a name too."""
    with transaction.atomic():
        database = Database()
        lock_players(database, players)
        queued = PendingName.objects.filter(player_id__in=players)
        latest = {pending.player_id: pending for pending in queued.order_by("played_at", "pk")}
        superseded = _find_superseded_names(database, latest)
        named_at = {player: pending.played_at for player, pending in latest.items()} | superseded
        sql.SET_NAMED_AT(database, list(named_at.items()))
        _rename_players(database, {player: latest[player].name for player in latest.keys() - superseded.keys()})
        queued.delete()


def try_apply_names(players: Collection[str]) -> None:
    """Calls `apply_names`. After a lock timeout the names stay queued for the `apply_names` job, which is no error."""
    try:
        apply_names(players)
    except OperationalError as error:
        if not is_lock_timeout(error):
            raise


def find_applicable_names(database: Database, names: Mapping[str, PendingName]) -> set[str]:
    """Returns the players in `names` whom `queue_names` and `apply_names` would rename. It writes nothing."""
    known_names = sql.KNOWN_NAMES(database, [(player, pending.name) for player, pending in names.items()])
    blocked = {player for player, _, is_replaced in known_names if is_replaced} | _find_superseded_names(
        database, names
    ).keys()
    unlocked = sql.NAMED_AT_UNLESS_LOCKED(database, [(player,) for player in names.keys() - blocked])
    now = clock.get_time()
    return {player for player, named_at in unlocked if not _is_later(named_at, names[player].played_at, now)}


def restore_names(database: Database, names: Mapping[str, tuple[str, int]]) -> None:
    """Sets each player's name and `named_at` to earlier values. The caller holds the players' locks."""
    sql.SET_NAMED_AT(database, [(player, named_at) for player, (_, named_at) in names.items()])
    _rename_players(database, {player: name for player, (name, _) in names.items()})


def apply_queued_names() -> None:
    """Applies the names that a crash or an outage has left in the queue."""
    while players := set(PendingName.objects.values_list("player_id", flat=True)[:JOB_BATCH_SIZE]):
        apply_names(players)


def set_name(player: Player, name: str) -> None:
    """Sets `player`'s name so that no earlier play, and no play with the replaced name, reverts it.

    The caller holds the player's lock.
    """
    PendingName.objects.filter(player=player).delete()
    Player.objects.filter(pk=player.pk).update(named_at=clock.get_time())
    if name != player.name:
        _rename_players(Database(), {player.pk: name})
        known_names = KnownName.objects.filter(player=player)
        known_names.filter(name=player.name).update(replaced=True)
        known_names.filter(name=name).update(replaced=False)


def _find_superseded_names(database: Database, queued: Mapping[str, PendingName]) -> dict[str, int]:
    """Maps each player who has a named play later than their `queued` name to the time of the last such play."""
    board_players = set(sql.BOARDS_OF_ENTRANT(database, [(player,) for player in queued]))
    keys = [(board_id, player, queued[player].played_at - 1) for board_id, player in board_players]
    now, found = clock.get_time(), dict[str, int]()
    for pk, player, played_at in log.NAMED_AFTER(database, keys):
        pending = queued[player]
        follows_on_its_board = pk > pending.pk and pk >> NUMBER_BITS == pending.pk >> NUMBER_BITS
        if _is_later(played_at, pending.played_at, now) or (played_at == pending.played_at and follows_on_its_board):
            found[player] = max(played_at, found.get(player, pending.played_at))
    return found


def _is_later(timestamp: int, other: int, now: int) -> bool:
    # A time more than MAX_AHEAD in the future is from a wrong clock, and must not block renames until then.
    return other < timestamp <= now + MAX_AHEAD


def _rename_players(database: Database, names: Mapping[str, str]) -> None:
    """Applies `names` in every ranking of every board, and records the previous names as `KnownName` rows."""
    earlier = [
        (player, player_info.name) for player, player_info in find_players(database, names).items() if player_info.name
    ]
    sql.INSERT_KNOWN_NAMES(database, earlier)
    sql.RENAME_PLAYERS(
        database, [(player, name, normalize_search_name(name or player)) for player, name in names.items()]
    )
    run_after_rename(database, names)
    for board_id in sorted({row[0] for row in sql.BOARDS_OF_ENTRANT(database, [(player,) for player in names])}):
        with open_board_transaction(board_id, include_deleted=True) as board_tx:
            rename_standings(board_tx, names, of_teams=False)
            run_after_board_rename(board_tx, names)
