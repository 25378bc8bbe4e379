"""Holds token plays for review. A held play is logged as voided, with `held_at` set."""

from collections import Counter
from collections.abc import Mapping, Sequence

from django.db.models import QuerySet
from msgspec import structs

from rankings.engine.board_cache import BoardSnapshot, RankingRef
from rankings.engine.sql import log
from rankings.engine.sql.database import Database
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.engine.write.entrants import Players, find_players
from rankings.engine.write.new_rankings import schedule_period_ends
from rankings.features.review.replay_storage import insert_replays
from rankings.models import Play, Standing
from rankings.models.fields import NUMBER_BITS, pack_id
from rankings.models.log import get_held_plays
from rankings.models.replays import Replay
from rankings.rules import clock
from rankings.rules.aggregation import aggregate_plays
from rankings.rules.periods import DAY
from rankings.rules.plays import ValidatedPlay
from rankings.rules.problems import RateLimited
from rankings.rules.scopes import PLAYERS
from rankings.rules.tiers import filter_tiers, get_audience

MAX_QUEUED_PLAYERS = 1000
MAX_HELD_PER_PLAYER = 10
REJECTED_REPLAY_RETENTION = 7 * DAY
KEY_BATCH_SIZE = 500  # primary keys in one statement, to stay below SQLite's limit on parameters
_MAX_SEQUENCE_NUMBER = 1 << NUMBER_BITS


def build_play_sort_key(board: BoardSnapshot, play: ValidatedPlay) -> bytes:
    """Returns the sort key of a standing with only `play`. An unlogged play sorts after every logged one in a tie."""
    key = board.order.build_sort_key(
        aggregate_plays(
            board.rules, [structs.replace(play, sequence_number=play.sequence_number or _MAX_SEQUENCE_NUMBER)]
        )
    )
    return key or b""


def get_review_top(board: BoardSnapshot) -> int | None:
    """Returns `client_plays.review_top` under the board's latest rules, or None if review is off."""
    limits = board.latest.rules.client_plays
    return limits.review_top if limits else None


def get_reviewed_rankings(board: BoardSnapshot, play: ValidatedPlay) -> list[RankingRef]:
    """Lists the rankings of `play` that review covers: each main ranking, and any other that has tiers."""
    return [
        ranking
        for ranking in board.list_player_rankings(play)
        if ranking.scope == PLAYERS
        or filter_tiers(board.get_configured_tiers(ranking.period), get_audience(ranking.scope))
    ]


def filter_queued_plays(board_id: int | None = None) -> QuerySet[Play]:
    """Selects the held plays that need a decision. Those of a hidden player need none until they are unhidden."""
    return get_held_plays(board_id).filter(player__hidden=False)


def needs_review(database: Database, board: BoardSnapshot, play: ValidatedPlay) -> bool:
    """Returns whether a screened `play` would improve its player's standing in a ranking whose top it may reach."""
    reachable_names = _list_reachable_rankings(board, play)
    if not reachable_names:
        return False
    if (player_info := find_players(database, [play.player]).get(play.player)) and player_info.hidden:
        return False  # see `defer_screening`
    standings = Standing.objects.filter(board_id=board.id, entrant=play.player, ranking__name__in=reachable_names)
    own_keys = [bytes(key) for key in standings.values_list("sort_key", flat=True) if key]
    return len(own_keys) < len(reachable_names) or build_play_sort_key(board, play) < max(own_keys)


def _list_reachable_rankings(board: BoardSnapshot, play: ValidatedPlay) -> list[str]:
    """Lists the names of the reviewed rankings whose top a screened `play` may reach."""
    missed = play.outside_top or ()
    return [ranking.name for ranking in get_reviewed_rankings(board, play) if ranking.name not in missed]


def check_queue_limits(board: BoardSnapshot, player: str, unwritten_players: Sequence[str]) -> None:
    """Raises RateLimited if `player` may have no further held play.

    `unwritten_players` has the player of each play that this transaction has held and not yet written.
    """
    # Counted in Python: for DISTINCT or GROUP BY, SQLite would scan the board's whole log through `play_by_player`.
    held_counts = Counter([*filter_queued_plays(board.id).values_list("player_id", flat=True), *unwritten_players])
    held_count = held_counts[player]
    if held_count >= MAX_HELD_PER_PLAYER:
        cause = f"This player has {held_count:,} plays waiting for review, and the limit is {MAX_HELD_PER_PLAYER}."
    elif not held_count and len(held_counts) >= MAX_QUEUED_PLAYERS:
        cause = f"This board's review queue has reached its limit of {MAX_QUEUED_PLAYERS:,} players."
    else:
        return
    raise RateLimited(f"{cause} Nothing was stored: send it again later.", code="review_queue_full", retry_after=60)


def is_held(board: BoardSnapshot, logged: ValidatedPlay) -> bool:
    return get_held_plays().filter(pk=pack_id(board.id, logged.sequence_number)).exists()


def enqueue_for_review(board_tx: BoardTransaction, plays: Sequence[ValidatedPlay]) -> None:
    """Queues `plays`, which the engine has just appended and voided."""
    keys = [pack_id(board_tx.board.id, play.sequence_number) for play in plays]
    Play.objects.filter(pk__in=keys).update(held_at=board_tx.now)
    _schedule_held_period_ends(board_tx, plays)


def restore_held_plays(board_tx: BoardTransaction, held_at_by_key: Mapping[int, int]) -> None:
    """Queues logged, voided plays, each with its `held_at` in microseconds. The queue's limits do not apply."""
    board_tx.write_plays()
    plays = [Play(pk=key, held_at=held_at) for key, held_at in held_at_by_key.items()]
    Play.objects.bulk_update(plays, ["held_at"], KEY_BATCH_SIZE)
    rows = log.PLAYS_BY_KEY(board_tx.database, [(key,) for key in held_at_by_key])
    _schedule_held_period_ends(board_tx, list(board_tx.board.latest.open_log(board_tx.database).parse_rows(rows)))


def _schedule_held_period_ends(board_tx: BoardTransaction, held: Sequence[ValidatedPlay]) -> None:
    # A period whose plays are all approved after its end received them while it ran, so it is not historic.
    board = board_tx.board.latest
    periods = {ranking.period for play in held for ranking in board.get_main_rankings(play)}
    schedule_period_ends(board_tx.database, board.id, periods, board_tx.now)


def defer_screening(board_tx: BoardTransaction, plays: Sequence[ValidatedPlay], players: Players) -> None:
    """Sets `unscreened_at` on those of the appended `plays` that a hidden player's token sent.

    They count in the player's hidden standings, so the reply does not reveal that the player is hidden.
    """
    if not (unscreened := [play for play in plays if play.token and players[play.player].hidden]):
        return
    board = board_tx.board.latest
    board_tx.write_plays()
    keys = [pack_id(board.id, play.sequence_number) for play in unscreened]
    Play.objects.filter(pk__in=keys).update(unscreened_at=board_tx.now)
    if get_review_top(board):
        with_replays = [play for play in unscreened if play.replay and _list_reachable_rankings(board, play)]
        insert_replays(board.id, with_replays)
        for player in {play.player for play in with_replays}:
            _trim_unscreened_replays(board_tx, player)


def _trim_unscreened_replays(board_tx: BoardTransaction, player: str) -> None:
    """Deletes the replays of `player`'s unscreened plays, except for the best MAX_HELD_PER_PLAYER."""
    board = board_tx.board.latest
    replay_keys = Replay.objects.filter(board_id=board.id).values("pk")
    keys = Play.objects.filter(pk__in=replay_keys, player_id=player, unscreened_at__isnull=False).values_list("pk")
    plays = board.open_log(board_tx.database).parse_rows(log.PLAYS_BY_KEY(board_tx.database, list(keys)))
    surplus = sorted(plays, key=lambda play: build_play_sort_key(board, play))[MAX_HELD_PER_PLAYER:]
    Replay.objects.filter(pk__in=[pack_id(board.id, play.sequence_number) for play in surplus]).delete()


def reject_held_plays(plays: QuerySet[Play]) -> None:
    """Rejects those of `plays` that are held. They stay voided, and keep their replays for the retention period."""
    held = plays.filter(held_at__isnull=False)
    Replay.objects.filter(pk__in=held.values("pk")).update(retained_until=clock.get_time() + REJECTED_REPLAY_RETENTION)
    held.update(held_at=None)
