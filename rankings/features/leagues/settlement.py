"""Settling the cohorts of an ended period, and computing each player's next division."""

from collections.abc import Collection, Iterator, Mapping

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.sql.database import Database, Row
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.engine.write.recompute import aggregate_entrants
from rankings.features.leagues import sql
from rankings.features.leagues.period_state import find_period
from rankings.features.leagues.sql import OccupiedSeat
from rankings.models.leagues import pack_seat_key, split_seat_key
from rankings.rules import cohort_results
from rankings.rules.leagues import STEPS, League, parse_league
from rankings.rules.periods import Period


def compute_settlements(
    database: Database, board: BoardSnapshot, period: Period, league: League, cohorts: Mapping[int, int]
) -> list[Row]:
    """Ranks `cohorts` ({key: division}) by their current standings. Returns rows for SETTLE_COHORTS."""
    is_served = board.serves_period(period)
    rows = sql.read_seat_sort_keys(database, board.id, board.get_ranking(period).name, cohorts) if is_served else []
    if not rows:
        # A rebuild is still creating the period's first ranking, and a play must not block on it.
        board = board.latest
        rows = list(_compute_sort_keys_from_log(database, board, period, cohorts))
    seats: dict[int, dict[int, bytes | None]] = {cohort: {} for cohort in cohorts}
    for key, hidden, sort_key in rows:
        if not hidden:
            cohort, seat_index = split_seat_key(key)
            seats[cohort][seat_index] = sort_key
    key_rules = cohort_results.serialize_key_rules(board.rules)
    return [
        (cohort, division, *cohort_results.compute_cohort_result(league, division, key_rules, seats[cohort]))
        for cohort, division in cohorts.items()
    ]


def _compute_sort_keys_from_log(
    database: Database, board: BoardSnapshot, period: Period, cohorts: Collection[int]
) -> Iterator[Row]:
    ranking = board.get_ranking(period)
    for cohort, occupants in sql.list_occupants(database, cohorts).items():
        aggregates = aggregate_entrants(database, board, [occupant.player for occupant in occupants], of_teams=False)
        for seat_index, player, hidden in occupants:
            aggregate = aggregates.get((ranking, player))
            yield (
                pack_seat_key(cohort, seat_index),
                hidden,
                board.order.build_sort_key(aggregate) if aggregate else None,
            )


def settle_cohorts(
    board_tx: BoardTransaction, name: str | None, league: League, cohorts: Mapping[int, int]
) -> dict[int, str]:
    """Queues the settlement of a closed period's `cohorts` ({key: division}), and returns their zones.

    Settles nothing if the board no longer has the period `name`.
    """
    period = find_period(board_tx.board, name)
    rows = compute_settlements(board_tx.database, board_tx.board, period, league, cohorts) if period else []
    board_tx.queue_write(sql.SETTLE_COHORTS, rows)
    return {cohort: zones for cohort, _, zones, _ in rows}


def settle_seats(board_tx: BoardTransaction, seats: Mapping[str, OccupiedSeat]) -> dict[str, OccupiedSeat]:
    """Settles the cohorts of `seats`, whose periods must be closed. Returns `seats` with `zones` set."""
    unsettled_cohorts: dict[tuple[str | None, League], dict[int, int]] = {}
    for seat in seats.values():
        if seat.zones is None:
            unsettled_cohorts.setdefault((seat.period, seat.league), {})[seat.cohort] = seat.division
    zones: dict[int, str] = {}
    for (name, league), cohorts in unsettled_cohorts.items():
        zones |= settle_cohorts(board_tx, name, league, cohorts)
    return {
        player: seat._replace(zones=zones[seat.cohort]) if seat.cohort in zones else seat
        for player, seat in seats.items()
    }


def find_next_divisions(
    database: Database, board_id: int, league: League, players: Collection[str], last_seats: Mapping[str, OccupiedSeat]
) -> dict[str, int]:
    """Returns each player's next division in `league`. An unsettled last seat neither promotes nor demotes."""
    divisions = dict.fromkeys(players, 0)
    for player in divisions:
        if seat := last_seats.get(player):
            step = STEPS[cohort_results.get_seat_zone(seat.zones, seat.seat_index)] if seat.zones else 0
            divisions[player] = league.map_division(seat.league, seat.division + step)
    for player, league_json, division, after_period in sql.DIVISION_MOVES(
        database, [(board_id, player) for player in players]
    ):
        seat = last_seats.get(player)
        if player in divisions and (seat is None or seat.period_id <= after_period):
            divisions[player] = league.map_division(parse_league(league_json), division)
    return divisions
