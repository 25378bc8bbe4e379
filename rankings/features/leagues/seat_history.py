"""Reading one player's seats on a board."""

from typing import NamedTuple

from django.db.models import QuerySet

from rankings.models.leagues import Cohort, Seat, get_cohort_number, split_seat_key
from rankings.rules.cohort_results import get_seat_zone, unpack_result
from rankings.rules.leagues import League, Zone, parse_league
from rankings.rules.scores import Number, to_number


class PastSeat(NamedTuple):
    """`rank`, `zone` and `score` are None until the cohort is settled, or if the player was hidden at that time."""

    period: str | None
    league: League
    division: int
    cohort: int
    rank: int | None = None
    zone: Zone | None = None
    score: Number | None = None


def filter_player_seats(board_id: int, player_id: str) -> QuerySet[Seat]:
    """Orders the seats newest first."""
    return Seat.objects.filter(board_id=board_id, player=player_id).order_by("-league_period_id")


def list_past_seats(board_id: int, player_id: str, limit: int | None = None) -> list[PastSeat]:
    """Lists the newest `limit` seats with their results, newest first."""
    seats = filter_player_seats(board_id, player_id)
    rows = list(seats.values_list("pk", "league_period__period", "league_period__league")[:limit])
    cohorts = Cohort.objects.in_bulk([split_seat_key(key)[0] for key, _, _ in rows])
    past_seats = []
    for key, period, league in rows:
        cohort_id, seat_index = split_seat_key(key)
        if cohort := cohorts.get(cohort_id):
            seat = PastSeat(period, parse_league(league), cohort.division, get_cohort_number(cohort_id))
            past_seats.append(_attach_result(seat, cohort, seat_index))
    return past_seats


def _attach_result(seat: PastSeat, cohort: Cohort, seat_index: int) -> PastSeat:
    if cohort.zones is None or seat_index not in (result := unpack_result(cohort.result or b"")).seat_indexes:
        return seat
    (rules, order), position = result.reader, result.seat_indexes.index(seat_index)
    sort_key = result.sort_keys[position]
    score = to_number(order.decode_score(sort_key), rules.decimals) if sort_key else None
    return seat._replace(rank=position + 1, zone=get_seat_zone(cohort.zones, seat_index), score=score)
