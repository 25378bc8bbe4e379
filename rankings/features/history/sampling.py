"""The job that samples a board's player rankings, hourly and at the end of each period."""

from contextlib import suppress

from django.db.models import F, Q, QuerySet

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot, StaleBoardError
from rankings.engine.read.borders import list_last_entries, query_last_entry
from rankings.engine.read.selection import Selection, select_ranking
from rankings.engine.read.sources import read_ranking
from rankings.engine.sync.purging import delete_in_batches
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.engine.write.entrants import find_players
from rankings.features.history.samples import SAMPLED_TOP_SIZE, get_samples
from rankings.models import Board, Ranking, Sample, SampledEntry, SampleSchedule
from rankings.rules import clock
from rankings.rules.periods import DAY, HOUR, SECOND, to_micros
from rankings.rules.problems import Invalid, NotFound, Unavailable
from rankings.rules.scopes import PLAYERS

HOURLY_RETENTION = 35 * DAY
# Delays a period's final sample, so that it includes the plays that were being committed as the period ended.
FINAL_SAMPLE_DELAY = 5 * SECOND
RETRY_DELAY = 20 * SECOND


def find_due_boards(now: int) -> QuerySet[Board]:
    """Finds the boards to sample. That includes any due two hours or more after `now`, which a wrong clock caused."""
    is_scheduled = Q(due_at__gt=now, due_at__lt=now + 2 * HOUR, revision=F("board__counters__revision"))
    return Board.objects.exclude(pk__in=SampleSchedule.objects.filter(is_scheduled).values("pk"))


def sample_board(board_id: int) -> None:
    """Takes the due samples, deletes hourly ones older than HOURLY_RETENTION, and schedules the next run."""
    board, now = board_cache.get_by_id(board_id), clock.get_time()
    if not board or not board.slug:
        return
    schedule = SampleSchedule.objects.filter(pk=board_id).first()
    ended_until = min(to_micros(schedule.ended_until), now) if schedule else now
    with suppress(StaleBoardError):  # the board stays due
        sampled_ended = _sample_ended_periods(board, ended_until, now)
        sampled_running = _sample_running_periods(board, now)
        due_at = _compute_next_due_time(board, now) if sampled_ended and sampled_running else now + RETRY_DELAY
        changes = {"due_at": due_at, "revision": board.revision, "ended_until": now if sampled_ended else ended_until}
        delete_in_batches(Sample.objects.filter(board_id=board_id, has_top=False, at__lt=now - HOURLY_RETENTION), 200)
        SampleSchedule.objects.update_or_create(board_id=board_id, defaults=changes)


def _filter_ending_rankings(board: BoardSnapshot, after: int, until: int) -> QuerySet[Ranking]:
    rankings = Ranking.objects.filter(board_id=board.id, scope=PLAYERS.text, retired=False)
    return rankings.filter(ends_at__gt=after, ends_at__lte=until)


def _sample_ended_periods(board: BoardSnapshot, ended_until: int, now: int) -> bool:
    """Takes the final sample of each ended period. Returns False if a ranking is unavailable."""
    is_done = True
    # Start an hour before `ended_until`, because a season can be closed with an end time in the recent past.
    for name in _filter_ending_rankings(board, ended_until - HOUR, now - FINAL_SAMPLE_DELAY).values_list(
        "period", flat=True
    ):
        try:
            selection = select_ranking(board, name)
            selection.check_up_to_date()
            if (ends_at := selection.period.ends_at) is not None and ends_at <= now:
                take_sample(selection, ends_at, since=ends_at)
        except Invalid, NotFound:
            continue  # the board no longer has that period
        except Unavailable:
            is_done = False
    return is_done


def _sample_running_periods(board: BoardSnapshot, now: int) -> bool:
    """Takes the hourly sample of each running period. Returns False if a ranking is unavailable."""
    is_done = True
    for ranking in board.list_rankings_at(now):
        try:
            take_sample(Selection(board, ranking), now, since=_get_hour_bounds(board, now)[0])
        except Unavailable:
            is_done = False
    return is_done


def _get_hour_bounds(board: BoardSnapshot, timestamp: int) -> tuple[int, int]:
    """Returns the bounds of the hour that contains `timestamp`, aligned to the start of the board's day."""
    day_start, day_end = board.rules.calendar.get_day_bounds(timestamp)
    start = timestamp - (timestamp - day_start) % HOUR
    return start, min(start + HOUR, day_end)


def _compute_next_due_time(board: BoardSnapshot, now: int) -> int:
    hour_end = _get_hour_bounds(board, now)[1]
    # A season may get its first play, and therefore its Ranking row, only after this run.
    ends = [season.ranking.period.ends_at or 0 for season in board.latest.seasons.values()]
    ends += map(
        to_micros, _filter_ending_rankings(board, now - FINAL_SAMPLE_DELAY, hour_end).values_list("ends_at", flat=True)
    )
    return min([hour_end, *(end + FINAL_SAMPLE_DELAY for end in ends if end + FINAL_SAMPLE_DELAY > now)])


def take_sample(selection: Selection, timestamp: int, since: int) -> None:
    """Stores the current ranking under `timestamp`, unless it is empty or was sampled in the hour from `since`.

    The first sample of each day, and a period's final sample, include the top entries.
    """
    board, samples = selection.board, get_samples(selection)
    existing_samples = samples.filter(at__gte=since, at__lt=since + HOUR)
    if existing_samples.exists():
        return
    day_start, day_end = board.rules.calendar.get_day_bounds(timestamp)
    same_day_tops = samples.filter(has_top=True, at__gte=day_start, at__lt=day_end)
    has_top = selection.period.has_ended(timestamp) or not same_day_tops.exists()
    total, entries = _read_entries(selection, has_top)
    if not total:
        return
    players = {entry.player for entry in entries}
    # The player locks prevent this from reinserting a player who is being erased.
    with open_board_transaction(board.id, players) as board_tx:
        if existing_samples.exists():
            return
        sample = Sample.objects.create(
            board_id=board.id,
            period=selection.period.name,
            season_uid=board.get_season_uid(selection.period),
            at=timestamp,
            total=total,
            decimals=selection.decimals,
            has_top=has_top,
        )
        for entry in entries:
            entry.sample = sample
        existing_players = find_players(board_tx.database, players)
        SampledEntry.objects.bulk_create(entry for entry in entries if entry.player in existing_players)


def _read_entries(selection: Selection, has_top: bool) -> tuple[int, list[SampledEntry]]:
    """Returns the ranking's total, and its border entries followed by its top entries if `has_top`."""
    order = selection.order
    window = read_ranking(selection, lambda reader: reader.read_page(0, SAMPLED_TOP_SIZE if has_top else 1))
    if not window.total:
        return 0, []
    entries = [
        SampledEntry(tier=tier, rank=last.rank, player=last.entrant, score=last.score)
        for tier, last in list_last_entries(selection, query_last_entry)
    ]
    if has_top:
        entries += [
            SampledEntry(rank=rank, player=order.decode_entrant(member)[0], score=order.decode_score(member))
            for rank, member in order.assign_ranks(window.members)
        ]
    return window.total, entries
