"""Assigns players to cohorts, under the board's lock and in the transaction of their plays."""

from collections.abc import Mapping, Sequence

import msgspec

from rankings.engine.sql.database import Row
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.engine.write.entrants import Players
from rankings.features.leagues import sql
from rankings.features.leagues.period_state import find_period, find_period_at, open_period, update_latest_period
from rankings.features.leagues.settlement import find_next_divisions, settle_seats
from rankings.features.leagues.sql import DivisionOccupancy, PeriodState
from rankings.models.leagues import pack_cohort_key, pack_seat_key
from rankings.rules.plays import ValidatedPlay


def assign_cohorts(board_tx: BoardTransaction, plays: Sequence[ValidatedPlay], players: Players, now: int) -> None:
    """Gives a seat in the period running at `now` to each player of `plays` who has played in it and has none."""
    board, league = board_tx.board, board_tx.board.latest.rules.league
    assert league
    board_tx.write_queued()
    latest = update_latest_period(board_tx, now)
    running = latest if latest and not latest.closed else None
    period = find_period(board, running.name) if running else find_period_at(board, league.period, now)
    if period is None:
        return
    sequence_numbers: dict[str, int] = {}
    for play in plays:
        if play.is_in_period(period) and not players[play.player].hidden:
            sequence_numbers.setdefault(play.player, play.sequence_number)
    if not sequence_numbers or not (running := running or open_period(board_tx, period, league)):
        return
    last_seats = sql.read_last_seats(board_tx.database, board.id, sequence_numbers)
    earlier = {player: seat for player, seat in last_seats.items() if seat.period_id != running.id}
    unseated = [player for player in sequence_numbers if player in earlier or player not in last_seats]
    if unseated:
        settled = settle_seats(board_tx, {player: earlier[player] for player in unseated if player in earlier})
        _fill_cohorts(
            board_tx,
            running,
            find_next_divisions(board_tx.database, board.id, running.league, unseated, settled),
            sequence_numbers,
        )


def _fill_cohorts(
    board_tx: BoardTransaction, running: PeriodState, divisions: Mapping[str, int], sequence_numbers: Mapping[str, int]
) -> None:
    """Puts each player in the open cohort of their division. A seat is never reused, so erasure leaves a gap."""
    occupancies, last_number = list(running.occupancy), running.cohort_count
    cohorts: list[Row] = []
    seats: list[Row] = []
    for player, division in divisions.items():
        number, seat_count = occupancies[division].cohort, occupancies[division].seats
        seat_index = seat_count % running.league.size
        if seat_index == 0:
            number = last_number = last_number + 1
            cohorts.append((pack_cohort_key(running.id, number), division))
        occupancies[division] = DivisionOccupancy(number, seat_count + 1)
        key = pack_seat_key(pack_cohort_key(running.id, number), seat_index)
        seats.append((key, board_tx.board.id, running.id, player, sequence_numbers[player]))
    board_tx.queue_write(sql.INSERT_COHORTS, cohorts)
    board_tx.queue_write(sql.INSERT_SEATS, seats)
    board_tx.queue_write(sql.UPDATE_OCCUPANCY, [(running.id, msgspec.json.encode(occupancies).decode())])
