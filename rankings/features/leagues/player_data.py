"""The `PlayerData` of seats and division moves."""

from collections.abc import Iterable
from typing import Any, override

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.player_data import Erasure, PlayerData
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.features.leagues import sql
from rankings.features.leagues.division_moves import find_pending_move, resolve_divisions, store_move
from rankings.features.leagues.purging import delete_league_period
from rankings.features.leagues.seat_history import filter_player_seats, list_past_seats
from rankings.features.leagues.verification import find_league_errors
from rankings.models import AwardCheck, AwardList, ListState
from rankings.models.leagues import Cohort, DivisionMove, LeaguePeriod, Seat, split_seat_key
from rankings.rules.cohort_results import unpack_result


class LeaguePlayerData(PlayerData):
    player_columns = ("Seat.player", "DivisionMove.player")

    @override
    def export_board(self, board: BoardSnapshot, player_id: str) -> dict[str, Any]:
        seats = [
            {
                "period": seat.period,
                "division": seat.league.divisions[seat.division],
                "cohort": seat.cohort,
                "rank": seat.rank,
                "zone": seat.zone,
                "score": seat.score,
            }
            for seat in list_past_seats(board.id, player_id)
        ]
        moved_to = find_pending_move(board, player_id)
        return {"league": {"seats": seats, "moved_to": moved_to}} if seats or moved_to else {}

    @override
    def erase_from_board(self, board_tx: BoardTransaction, erasure: Erasure) -> None:
        for seat in filter_player_seats(board_tx.board.id, erasure.player.pk):
            _delete_seat(seat)
        DivisionMove.objects.filter(board_id=board_tx.board.id, player=erasure.player.pk).delete()

    @override
    def prepare_board_merge(self, board_tx: BoardTransaction, source_id: str, target_id: str) -> None:
        """Keeps the earlier seat of each period, and the higher division. Settling a cohort reads the standings."""
        board_id, league = board_tx.board.id, board_tx.board.latest.rules.league
        if league is None and (latest_period := sql.read_latest_period(board_tx.database, board_id)):
            league = latest_period.league
        if league is None:
            DivisionMove.objects.filter(board_id=board_id, player=source_id).delete()
            return
        higher_division = max(resolve_divisions(board_tx, league, [source_id, target_id]).values())
        _invalidate_award_lists(board_id, source_id)
        seats_by_period: dict[int, Seat] = {}
        for seat in Seat.objects.filter(board_id=board_id, player__in=[source_id, target_id]).order_by("arrival"):
            if seats_by_period.setdefault(seat.league_period_id, seat) is not seat:
                _delete_seat(seat)
        filter_player_seats(board_id, source_id).update(player=target_id)
        DivisionMove.objects.filter(board_id=board_id, player=source_id).delete()
        if resolve_divisions(board_tx, league, [target_id])[target_id] != higher_division:
            store_move(board_tx, target_id, league, higher_division)
        if seats_by_period:
            board_tx.bump_revision()

    @override
    def update_visibility(self, board_tx: BoardTransaction, player_id: str, *, visible: bool) -> None:
        _invalidate_award_lists(board_tx.board.id, player_id)

    @override
    def purge_board(self, board_id: int) -> None:
        for period_id in LeaguePeriod.objects.filter(board_id=board_id).values_list("pk", flat=True):
            delete_league_period(period_id)

    @override
    def verify_board(self, board: BoardSnapshot) -> Iterable[str]:
        return find_league_errors(board.id)


def _delete_seat(seat: Seat) -> None:
    """Deletes `seat`, and its sort key from a settled cohort's result. No other seat's rank or zone changes."""
    cohort_id, seat_index = split_seat_key(seat.pk)
    Seat.objects.filter(pk=seat.pk).delete()
    cohort = Cohort.objects.filter(pk=cohort_id)
    if packed_result := cohort.values_list("result", flat=True).first():
        result = unpack_result(packed_result)
        if seat_index in result.seat_indexes:
            result.sort_keys[result.seat_indexes.index(seat_index)] = b""
            cohort.update(result=result.to_bytes())


def _invalidate_award_lists(board_id: int, player_id: str) -> None:
    """Forces a staleness check for each period with a seat of `player_id`: a cohort can change when no ranking does."""
    periods = filter_player_seats(board_id, player_id).order_by().values("league_period__period")
    award_lists = AwardList.objects.filter(board_id=board_id, state=ListState.CURRENT, period__in=periods)
    if award_lists.update(checked_generation=-1):
        AwardCheck.objects.filter(board_id=board_id).update(entry=-1)


PLAYER_DATA = LeaguePlayerData()
