"""Overriding the division of a player's next seat."""

from rankings.audit import Moderator
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.write.board_transaction import BoardTransaction, open_board_transaction
from rankings.features.leagues import sql
from rankings.features.leagues.period_state import update_latest_period
from rankings.features.leagues.seat_history import filter_player_seats
from rankings.features.leagues.settlement import find_next_divisions, settle_seats
from rankings.features.leagues.tables import get_league
from rankings.models import Play
from rankings.models.leagues import DivisionMove
from rankings.rules.leagues import League, parse_league
from rankings.rules.problems import Invalid, NotFound, truncate_text
from rankings.rules.text import check_id


def find_pending_move(board: BoardSnapshot, player_id: str) -> str | None:
    """Returns the name of the division that `player_id` was moved to, or None once they have a seat in it."""
    move = DivisionMove.objects.filter(board_id=board.id, player=player_id).first()
    if move is None or filter_player_seats(board.id, player_id).filter(league_period_id__gt=move.after_period).exists():
        return None
    stored_league = parse_league(move.league)
    league = board.latest.rules.league or stored_league
    return league.divisions[league.map_division(stored_league, move.division)]


def move_player(board_id: int, player_id: str, division: str, moderator: Moderator) -> None:
    """Sets the `division` of the player's next seat. Their current seat stays, and its zone has no effect."""
    with open_board_transaction(board_id, [check_id("player", player_id)]) as board_tx:
        league = get_league(board_tx.board)
        if division not in league.divisions:
            raise Invalid("division", f"must be one of: {', '.join(league.divisions)}.")
        if not Play.objects.filter(board_id=board_id, player_id=player_id).exists():
            detail = f"'{truncate_text(player_id)}' has not played on this board."
            raise NotFound(detail, code="no_such_player", field="player")
        old_division = league.divisions[resolve_divisions(board_tx, league, [player_id])[player_id]]
        store_move(board_tx, player_id, league, league.divisions.index(division))
        moderator.write_audit_record(
            "move division",
            board_id=board_id,
            player=player_id,
            before={"division": old_division},
            after={"division": division},
        )


def resolve_divisions(board_tx: BoardTransaction, league: League, player_ids: list[str]) -> dict[str, int]:
    """Maps `player_ids` to division indexes, after settling their last cohorts if those have ended."""
    latest_period = update_latest_period(board_tx, board_tx.now)
    running_id = latest_period.id if latest_period and not latest_period.closed else None
    seats = sql.read_last_seats(board_tx.database, board_tx.board.id, player_ids)
    ended_seats = {player_id: seat for player_id, seat in seats.items() if seat.period_id != running_id}
    seats |= settle_seats(board_tx, ended_seats)
    board_tx.write_queued()
    return find_next_divisions(board_tx.database, board_tx.board.id, league, player_ids, seats)


def store_move(board_tx: BoardTransaction, player_id: str, league: League, division_index: int) -> None:
    period_ids = filter_player_seats(board_tx.board.id, player_id).values_list("league_period_id", flat=True)
    fields = {"league": league.to_json(), "division": division_index, "after_period": period_ids.first() or 0}
    DivisionMove.objects.update_or_create(board_id=board_tx.board.id, player=player_id, defaults=fields)
    board_tx.bump_revision()
