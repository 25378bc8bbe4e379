"""Recomputes a ranking's ratings from its first match, in batches beside live matches.

The job keeps the ratings in memory, so it restarts after a crash. Until it has reached the last match, the old
ratings are served and live matches update them. Then it writes the standings that differ.
"""

import time
from collections.abc import Callable, Iterator
from itertools import islice

from rankings.engine.board_cache import BoardSnapshot, RankingRef
from rankings.engine.sql.database import Database
from rankings.engine.sql.log import EARLIEST
from rankings.engine.write.board_transaction import BoardTransaction, open_board_transaction, unpack_aggregate
from rankings.engine.write.entrants import find_players
from rankings.engine.write.generations import trim_built_rankings
from rankings.features.matches import sql
from rankings.features.matches.rating import (
    clear_hidden_flag,
    list_rated_layouts,
    put_ratings,
    read_matches,
    write_steps,
)
from rankings.features.matches.sql import MatchPosition
from rankings.models import RatingRecomputation
from rankings.models.boards import generate_token
from rankings.rules.periods import SECOND, to_micros
from rankings.rules.problems import Busy
from rankings.rules.rating_steps import LoggedMatch, RatingState, Steps

# The target time for which a batch holds the board's lock. Matches differ a thousandfold in cost.
BATCH_SECONDS = 0.2
MIN_BATCH_SIZE, MAX_BATCH_SIZE = 20, 10_000  # in matches
COMPARE_BATCH_SIZE, WRITE_BATCH_SIZE = 20_000, 5000  # standings in one batch
MAX_REWIND_MATCHES = 5000
LEASE = 15 * SECOND
WAIT_SECONDS = 600


def run_recomputations(board_id: int, on_batch: Callable[[int], object] = lambda match_count: None) -> bool:
    """Runs each of a board's pending recomputations that no other job has leased. Returns whether it ran any."""
    has_worked = False
    for pk in RatingRecomputation.objects.filter(board_id=board_id).order_by("pk").values_list("pk", flat=True):
        job = RecomputationPass(board_id, pk)
        has_more = True
        while has_more:
            previous_count, has_more = job.rated_count, job.run_batch()
            on_batch(job.rated_count - previous_count)
        has_worked |= job.has_begun
    return has_worked


def finish_recomputations(board_id: int, on_batch: Callable[[int], object] = lambda match_count: None) -> None:
    """Blocks until the board has no pending recomputation, whether this process or a worker runs them.

    `on_batch` gets the number of matches that each batch rated, and 0 while a worker has the lease.
    """
    deadline = time.monotonic() + WAIT_SECONDS
    while RatingRecomputation.objects.filter(board_id=board_id).exists():
        if time.monotonic() > deadline:
            raise Busy("The board's ratings are still being replayed. A worker will finish that.")
        if not run_recomputations(board_id, on_batch):
            time.sleep(0.2)


def restart_recomputations(board_id: int) -> None:
    """Restarts running passes, whose ratings no longer match the log. The caller holds the board's lock."""
    RatingRecomputation.objects.filter(board_id=board_id).update(runner="", held_until=0)


def iter_match_rankings(
    database: Database, layouts: list[BoardSnapshot], since: int = EARLIEST
) -> Iterator[tuple[int, list[RankingRef]]]:
    """For each day with matches from `since` on, yields a match's time and the rankings of `layouts` at that time."""
    while (timestamp := sql.find_first_match_time(database, layouts[0].id, since)) is not None:
        yield timestamp, [ranking for board in layouts for ranking in board.list_rankings_at(timestamp)]
        since = min(board.get_time_span(timestamp)[1] for board in layouts)


def request_recomputations(board_tx: BoardTransaction, layouts: list[BoardSnapshot], since: int) -> int | None:
    """Requests recomputations of `layouts` for up to 500 days with matches. Returns the next `since`, or None."""
    days = list(islice(iter_match_rankings(board_tx.database, layouts, since), 501))
    timestamps = {ranking.name: timestamp for timestamp, rankings in days for ranking in rankings}
    sql.INSERT_RECOMPUTATIONS(
        board_tx.database, [(board_tx.board.id, name, timestamp, None) for name, timestamp in timestamps.items()]
    )
    return days[500][0] if days[500:] else None


class RecomputationPass:
    """One pass over one ranking's matches."""

    def __init__(self, board_id: int, pk: int) -> None:
        self.board_id, self.pk, self.token = board_id, pk, generate_token()
        self.has_begun = False
        self.rated_count = 0
        self.batch_size = MIN_BATCH_SIZE
        self.has_missed_change = False  # so another pass must follow
        self.unwritten_players: set[str] | None = None  # whose standings may differ; set at the last match
        self.compared_up_to: str | None = ""  # None once all have been compared

    def run_batch(self) -> bool:
        """Runs the next batch under the board's lock. Returns whether any work is left."""
        with open_board_transaction(self.board_id, players=None) as board_tx:
            job_row = RatingRecomputation.objects.filter(pk=self.pk)
            if not (row := job_row.first()) or not self._can_acquire_lease(row, board_tx.now):
                return False
            if not (found := _find_ranking(board_tx.board, row)):
                job_row.delete()  # a change of rules or seasons has removed the ranking
                return False
            self.board, self.ranking = found
            if not self.has_begun:
                self._start_pass()
            elif row.changed_at:
                self._rewind_pass(board_tx, to_micros(row.changed_at))
            is_done = (
                self._rate_next_matches(board_tx)
                and self._compare_next_standings(board_tx)
                and self._write_next_standings(board_tx)
            )
            if not is_done:
                job_row.update(runner=self.token, held_until=board_tx.now + LEASE, changed_at=None)
            elif self.has_missed_change:
                job_row.update(runner="", held_until=0, changed_at=None)
            else:
                job_row.delete()
                board_tx.mark_changed()
        trim_built_rankings(board_tx)
        return not is_done

    def _can_acquire_lease(self, row: RatingRecomputation, now: int) -> bool:
        if self.has_begun:
            return row.runner == self.token
        # A lease that ends more than 2 * LEASE ahead is from a wrong clock.
        return not now < to_micros(row.held_until) <= now + 2 * LEASE

    def _start_pass(self) -> None:
        self.has_begun, self.ratings = True, RatingState(self.board.rules, self.ranking.name)
        starts_at = self.ranking.period.starts_at
        self.next_position = MatchPosition(EARLIEST if starts_at is None else starts_at, 0)

    def _rewind_pass(self, board_tx: BoardTransaction, changed_at: int) -> None:
        """Rewinds to a match that changed at `changed_at`, unless more than MAX_REWIND_MATCHES matches lie between.

        An earlier change waits for the next pass, or a steady stream of voids would keep this one from ending.
        """
        start = MatchPosition(changed_at, 0)
        if start >= self.next_position:
            return
        matches = read_matches(
            board_tx.database, self.board_id, start, self.next_position.played_at + 1, MAX_REWIND_MATCHES + 1
        )
        rewound = [match for match in matches if (match.played_at, match.key) < self.next_position]
        if len(rewound) > MAX_REWIND_MATCHES:
            self.has_missed_change = True
        else:
            self.ratings.rewind_matches(rewound)
            self._mark_players_unwritten(rewound)
            self.next_position = start

    def _rate_next_matches(self, board_tx: BoardTransaction) -> bool:
        """Rates the next matches. Returns whether they were the last."""
        started_at, size = time.monotonic(), self.batch_size
        matches = read_matches(board_tx.database, self.board_id, self.next_position, self.ranking.period.ends_at, size)
        if matches:
            self._mark_players_unwritten(matches)
            changed = self.ratings.apply_matches(matches)
            self.rated_count += len(matches)
            write_steps(board_tx.database, _remove_obsolete_steps(board_tx.board, matches, changed))
            self.next_position = MatchPosition(matches[-1].played_at, matches[-1].key + 1)
        if len(matches) < size:
            return True
        target_size = int(size * BATCH_SECONDS / (time.monotonic() - started_at))
        self.batch_size = max(MIN_BATCH_SIZE, min(target_size, 8 * size, MAX_BATCH_SIZE))
        return False

    def _mark_players_unwritten(self, matches: list[LoggedMatch]) -> None:
        if self.unwritten_players is not None:
            self.unwritten_players |= self.ratings.list_players(matches)

    def _compare_next_standings(self, board_tx: BoardTransaction) -> bool:
        """Compares the next standings with the new ratings. Returns whether they were the last."""
        aggregates = self.ratings.aggregates
        if self.unwritten_players is None:
            self.unwritten_players = set(aggregates)
        if self.compared_up_to is not None:
            rows = sql.read_aggregates_after(
                board_tx.database, self.board_id, self.ranking.name, self.compared_up_to, COMPARE_BATCH_SIZE
            )
            for player, packed in rows:
                if clear_hidden_flag(unpack_aggregate(packed)) == aggregates.get(player):
                    self.unwritten_players.discard(player)
                else:
                    self.unwritten_players.add(player)
            self.compared_up_to = rows[-1][0] if len(rows) == COMPARE_BATCH_SIZE else None
        return self.compared_up_to is None

    def _write_next_standings(self, board_tx: BoardTransaction) -> bool:
        """Writes the next standings that differ. Returns whether they were the last."""
        assert self.unwritten_players is not None
        players = [self.unwritten_players.pop() for _ in range(min(WRITE_BATCH_SIZE, len(self.unwritten_players)))]
        if players:
            board_tx.fetch_standings([(self.ranking, player) for player in players], self.board)
            aggregates = {player: self.ratings.aggregates.get(player) for player in players}
            put_ratings(
                board_tx,
                board_tx.ranking_changes[self.ranking.name],
                aggregates,
                find_players(board_tx.database, players),
            )
        return not self.unwritten_players


def _find_ranking(served: BoardSnapshot, row: RatingRecomputation) -> tuple[BoardSnapshot, RankingRef] | None:
    for board in list_rated_layouts(served):
        for ranking in board.list_rankings_at(to_micros(row.moment)):
            if ranking.name == row.name:
                return board, ranking
    return None


def _remove_obsolete_steps(
    served: BoardSnapshot, matches: list[LoggedMatch], changed: list[tuple[int, Steps]]
) -> list[tuple[int, Steps]]:
    """Removes from `changed` the steps of rankings that only earlier rules had, so that they do not accumulate."""
    layouts, period_count = list_rated_layouts(served), len(served.latest.rules.periods)
    times = {match.key: match.played_at for match in matches}
    for key, steps in changed:
        if len(steps) > period_count:
            current_names = {ranking.name for board in layouts for ranking in board.list_rankings_at(times[key])}
            for name in steps.keys() - current_names:
                del steps[name]
    return changed
