"""Reading replays, and the job that prunes them."""

from base64 import b64encode
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from functools import cache, partial

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot, RankingRef, StaleBoardError
from rankings.engine.read.selection import Selection
from rankings.engine.read.sources import read_from_sql, read_ranking
from rankings.engine.redis.connection import RedisUnavailableError
from rankings.engine.sql.database import Database
from rankings.engine.sql.standings import read_members, read_ranking_state
from rankings.engine.sync import journal_sync, retention
from rankings.models import BoardState, Play, Ranking
from rankings.models.fields import pack_id
from rankings.models.replays import Replay, ReplayCheck
from rankings.rules import clock
from rankings.rules.periods import SECOND, to_micros
from rankings.rules.problems import NotFound, Unavailable, truncate_text
from rankings.rules.windows import Reader, Window

# A replay's primary key and `kept_for`, then its play's `played_at` and `age_seconds`.
type ReplayRow = tuple[int, str, datetime | None, int | None]

PRUNE_INTERVAL = 3 * SECOND
REPLAY_BATCH_SIZE = 100
# A replay is untrusted content, so these headers stop browsers from rendering it.
DOWNLOAD_HEADERS = {
    "Content-Disposition": 'attachment; filename="replay.bin"',
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
}


def read_play_replay(key: int) -> bytes:
    """Reads the replay of the play whose primary key is `key`."""
    if content := Replay.objects.filter(pk=key).values_list("content", flat=True).first():
        return bytes(content)
    raise NotFound("That play had no replay, or it is no longer kept.", code="no_replay")


def read_standing_replay(selection: Selection, player: str) -> bytes:
    """Reads the replay of the play that achieved a player's standing."""
    board = selection.board
    selection.check_readable()
    with Database().read_snapshot() as database:
        state = read_ranking_state(database, board.id, selection.ranking.name)
        if not (member := read_members(database, state.id, [player]).get(player)):
            raise NotFound(f"'{truncate_text(player)}' is not ranked in {selection.period.name}.", code="not_ranked")
        return read_play_replay(pack_id(board.id, selection.order.decode_achievement(member)[1]))


def get_player_replays(board_id: int, player: str) -> QuerySet[Replay]:
    plays = Play.objects.filter(board_id=board_id, player_id=player)
    return Replay.objects.filter(board_id=board_id, pk__in=plays.values("pk"))


def export_replays(board_id: int, player: str) -> dict[str, str]:
    """Returns the base64 replays of `player` on a board, by play id."""
    rows = get_player_replays(board_id, player).values_list(_select_play_field("play_id"), "content")
    return {play_id: b64encode(content).decode() for play_id, content in rows}


def _select_play_field(field: str) -> Subquery:
    return Subquery(Play.objects.filter(pk=OuterRef("pk")).values(field))


def find_due_checks(now: int) -> QuerySet[ReplayCheck]:
    """Finds the boards not checked within PRUNE_INTERVAL that have changed since, or have an expired replay."""
    with_expired_replays = Replay.objects.filter(retained_until__lte=now).values("board_id")
    due = ReplayCheck.objects.filter(~Q(entry=F("board__counters__number")) | Q(board_id__in=with_expired_replays))
    return due.exclude(checked_at__range=(now - PRUNE_INTERVAL, now))


def prune_replays(board_id: int) -> None:
    """Deletes a board's replays that review no longer needs, unless their plays rank within `keep_replays`."""
    checks = ReplayCheck.objects.filter(board_id=board_id)
    with transaction.atomic():
        checks.update(checked_at=clock.get_time())
        # An expired replay is checked like a new one, since its play may have been restored.
        expired = Replay.objects.filter(board_id=board_id, retained_until__lte=clock.get_time())
        if expired.update(retained_until=None, kept_for=""):
            checks.update(entry=0)
    with Database().read_snapshot():
        board, check = board_cache.get_by_id(board_id), checks.first()
        if not check or not board or not board.slug:
            return
        # The top entries of the new rankings are unknown until the rebuild finishes.
        if (status := board.rebuild_status).blocks_reads or (status.is_replacing and not status.error):
            return
        journal_number = BoardState.objects.get(pk=board_id).number
        candidates = _list_prune_candidates(board, check)
    with suppress(StaleBoardError, Unavailable):  # the board stays due
        _prune_candidates(board, candidates)
        checks.update(entry=journal_number, top=board.rules.keep_replays)


def _list_prune_candidates(board: BoardSnapshot, check: ReplayCheck) -> list[ReplayRow]:
    """Lists the replays that are new, or whose ranking has changed since `check`."""
    undecided = Play.objects.filter(Q(held_at__isnull=False) | Q(unscreened_at__isnull=False), pk=OuterRef("pk"))
    replays = Replay.objects.filter(~Exists(undecided), board_id=board.id, retained_until=None)
    if check.top <= board.rules.keep_replays:
        unchanged = Ranking.objects.filter(board_id=board.id, scope="", retired=False, version__lte=check.entry)
        replays = replays.exclude(kept_for__in=unchanged.values("name"))
    return list(
        replays.values_list("pk", "kept_for", _select_play_field("played_at"), _select_play_field("age_seconds"))
    )


def _prune_candidates(board: BoardSnapshot, candidates: list[ReplayRow]) -> None:
    if not candidates:
        return
    # The rankings must be at least as recent as `candidates`. If Redis is unavailable, they are read from SQL.
    with suppress(RedisUnavailableError):
        journal_sync.apply_journal(board)
    get_top_play_keys = cache(partial(_find_top_play_keys, board))
    reassigned_keys: dict[str, list[int]] = defaultdict(list)
    unused_keys = []
    for key, kept_for, played_at, age_seconds in candidates:
        rankings = board.list_rankings_at(to_micros(played_at), age_seconds) if played_at else ()
        ranking = next((ranking for ranking in rankings if key in get_top_play_keys(ranking)), None)
        if ranking is None:
            unused_keys.append(key)
        elif ranking.name != kept_for:
            reassigned_keys[ranking.name].append(key)
    for replays in _split_into_batches(unused_keys):
        with transaction.atomic():
            replays.delete()
    for name, keys in reassigned_keys.items():
        for replays in _split_into_batches(keys):
            with transaction.atomic():
                replays.update(kept_for=name)


def _split_into_batches(keys: list[int]) -> list[QuerySet[Replay]]:
    starts = range(0, len(keys), REPLAY_BATCH_SIZE)
    return [Replay.objects.filter(pk__in=keys[start : start + REPLAY_BATCH_SIZE]) for start in starts]


def _find_top_play_keys(board: BoardSnapshot, ranking: RankingRef) -> set[int]:
    """Finds the keys of the plays that achieved the first `keep_replays` entries of a ranking."""

    def read_top(reader: Reader) -> Window:
        return reader.read_page(0, board.rules.keep_replays)

    if not board.rules.keep_replays:
        return set()
    selection = Selection(board, ranking)
    if retention.is_archive(ranking.period, clock.get_time()):
        window = read_from_sql(selection, read_top, selection.keep_top)  # one read does not justify a Redis load
    else:
        window = read_ranking(selection, read_top)
    return {pack_id(board.id, board.order.decode_achievement(member)[1]) for member in window.members}
