"""Reading a cohort's table. For a running cohort, that is a lookup of its players in the period's ranking."""

from typing import NamedTuple

from players.models import Player
from rankings.engine.board_cache import BoardSnapshot, StaleBoardError, fetch_revision
from rankings.engine.read.awarded import get_awarded_tiers
from rankings.engine.read.selection import Selection, select_ranking
from rankings.engine.read.sources import NotInRedis, read_ranking
from rankings.engine.sql.database import Database
from rankings.engine.sql.standings import read_members, read_ranking_state
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.features.leagues import cohort_cache, sql
from rankings.features.leagues.entries import (
    CohortEntry,
    build_running_entries,
    build_settled_entries,
    filter_division_tiers,
)
from rankings.features.leagues.period_state import find_period, update_latest_period
from rankings.features.leagues.settlement import find_next_divisions, settle_cohorts
from rankings.features.leagues.sql import OccupiedSeat, PeriodState
from rankings.models.leagues import Cohort, get_cohort_number, pack_cohort_key
from rankings.rules import clock
from rankings.rules.leagues import League
from rankings.rules.problems import Invalid, NotFound
from rankings.rules.scopes import Scope
from rankings.rules.tiers import Tier

# A cache miss loads about this many seats from adjacent cohorts.
PREFETCH_SEAT_COUNT = 3000


class LeagueSelection(NamedTuple):
    """One period of a league."""

    selection: Selection
    league: League  # the rules in effect for this period
    state: PeriodState | None  # None while the period has no seats

    @property
    def seat_counts(self) -> list[int]:
        """The number of occupied seats in each division."""
        return [division.seats for division in self.state.occupancy] if self.state else [0] * len(self.league.divisions)


class CohortTable(NamedTuple):
    selection: Selection
    league: League
    division: int
    cohort: int | None  # the cohort's number. None for a player with no seat; `division` is then the next one
    settled: bool
    entries: list[CohortEntry]


def get_league(board: BoardSnapshot) -> League:
    if league := board.latest.rules.league:
        return league
    raise NotFound("This board has no league.", code="no_league")


def select_league_period(board: BoardSnapshot, period: str | None) -> LeagueSelection:
    """Resolves `period` to a league period. The default is the period whose cohorts are running."""
    league, database = get_league(board), Database()
    if fetch_revision(board.id, database) != board.revision:
        raise StaleBoardError
    if period is None:
        latest = sql.read_latest_period(database, board.id)
        latest_period = latest and find_period(board, latest.name)
        period = (
            latest_period.name if latest_period and latest_period.contains_time(clock.get_time()) else league.period
        )
    selection = select_ranking(board, period)
    state = sql.read_period_state(database, board.id, selection.period.name)
    if state is None and selection.period.kind != league.period:
        raise Invalid("period", f"this board's league is played by the {league.period}.")
    return LeagueSelection(selection, state.league if state else league, state)


def read_player_table(board: BoardSnapshot, player: str, period: str | None = None) -> CohortTable:
    """Reads the table of a player's cohort, and settles it first if its period has ended."""
    if table := _read_cached_table(board, player, period):
        return table
    league_selection = select_league_period(board, period)
    seat = league_selection.state and sql.find_seat(Database(), board.id, player, league_selection.state.id)
    if seat and not Player.objects.filter(pk=player, hidden=True).exists():
        return read_cohort_table(league_selection, get_cohort_number(seat.cohort))
    league = (
        get_league(board) if league_selection.selection.period.has_ended(clock.get_time()) else league_selection.league
    )
    return CohortTable(league_selection.selection, league, find_division(board, player, league), None, False, [])


def read_cohort_table(league_selection: LeagueSelection, number: int) -> CohortTable:
    """Reads the table of cohort `number` from SQL, and settles it first if its period has ended."""
    selection, league, state = league_selection
    board, database = selection.board, Database()
    cohort = Cohort.objects.filter(pk=pack_cohort_key(state.id, number)).first() if state else None
    if state is None or cohort is None:
        raise NotFound(f"There is no cohort {number} in {selection.period.name}.")
    if cohort.zones is None and _has_ended(board, state.name):
        _settle_under_lock(board, state.name, league, {cohort.pk: cohort.division})
        cohort.refresh_from_db()
    occupants = sql.list_occupants(database, [cohort.pk])[cohort.pk]
    players = [occupant.player for occupant in occupants if not occupant.hidden]
    tiers = list_display_tiers(selection, league, cohort.division)
    if cohort.zones is not None:
        entries = build_settled_entries(
            cohort.zones, bytes(cohort.result or b""), occupants, _read_player_names(players), tiers
        )
        if tiers and selection.award_list:
            awarded_tiers = get_awarded_tiers(selection, Scope(division=league.divisions[cohort.division]), players)
            for entry in entries:
                entry.tier = awarded_tiers.get(entry.player)
        return CohortTable(selection, league, cohort.division, number, True, entries)
    selection.check_readable()
    members = read_members(database, read_ranking_state(database, board.id, selection.ranking.name).id, players)
    unranked = _read_player_names([player for player in players if player not in members])
    _cache_cohorts(selection, state, number)
    entries = build_running_entries(board, league, cohort.division, list(members.values()), unranked, tiers)
    return CohortTable(selection, league, cohort.division, number, False, entries)


def find_last_seat(board: BoardSnapshot, player: str) -> OccupiedSeat | None:
    """Finds a player's latest seat, and settles its cohort first if its period has ended."""
    seat = sql.read_last_seats(Database(), board.id, [player]).get(player)
    if seat and seat.zones is None and _has_ended(board, seat.period):
        _settle_under_lock(board, seat.period, seat.league, {seat.cohort: seat.division})
        return sql.read_last_seats(Database(), board.id, [player]).get(player)
    return seat


def find_division(board: BoardSnapshot, player: str, league: League) -> int:
    """Returns the division of `league` that the next seat of `player` would currently be in."""
    seat = find_last_seat(board, player)
    return find_next_divisions(Database(), board.id, league, [player], {player: seat} if seat else {})[player]


def list_display_tiers(selection: Selection, league: League, division: int) -> list[Tier]:
    """Lists the tiers of a division's cohorts."""
    board = selection.board
    return list(filter_division_tiers(board, board.get_display_tiers(selection.period), league, division).values())


def _has_ended(board: BoardSnapshot, name: str | None) -> bool:
    period = find_period(board, name)
    return period is not None and period.has_ended(clock.get_time())


def _settle_under_lock(board: BoardSnapshot, period: str | None, league: League, cohorts: dict[int, int]) -> None:
    with open_board_transaction(board.id) as board_tx:
        if board_tx.revision != board.revision:
            raise StaleBoardError
        update_latest_period(board_tx, board_tx.now)
        settle_cohorts(board_tx, period, league, cohorts)


def _read_player_names(players: list[str]) -> dict[str, str]:
    """Returns {player id: name} in the order of `players`."""
    return dict.fromkeys(players, "") | dict(Player.objects.filter(pk__in=players).values_list("pk", "name"))


def _read_cached_table(board: BoardSnapshot, player: str, period: str | None) -> CohortTable | None:
    """Reads a table with one Redis call and no SQL. Returns None unless the cohort is cached and fully ranked."""
    cache = cohort_cache.get_cohort_cache(board)
    if not (
        cache
        and cache.period.contains_time(clock.get_time())
        and period in (None, cache.period.kind, cache.period.name)
    ):
        return None
    if not (cohort := cache.find_cohort(player)):
        return None
    selection, players = select_ranking(board, cache.period.name), cohort.players
    try:
        members = read_ranking(selection, lambda reader: reader.read_members(players), forbid_scan=True)
    except NotInRedis:
        return None
    if len(members) < len(players):
        return None
    tiers = list_display_tiers(selection, cache.league, cohort.division)
    entries = build_running_entries(board, cache.league, cohort.division, members, {}, tiers)
    return CohortTable(selection, cache.league, cohort.division, get_cohort_number(cohort.key), False, entries)


def _cache_cohorts(selection: Selection, state: PeriodState, number: int) -> None:
    """Caches the running cohort `number` if it is full, and prefetches the adjacent full cohorts."""
    size = state.league.size
    partial_numbers = {division.cohort for division in state.occupancy if division.seats % size}
    # With `keep_top`, Redis contains only the top of the ranking.
    if selection.keep_top or selection.refolding or number in partial_numbers:
        return
    cache = cohort_cache.get_or_create_cache(selection.board, selection.period, state.league)
    if pack_cohort_key(state.id, number) in cache.keys:
        return
    prefetch_count = PREFETCH_SEAT_COUNT // size
    first_number = number - number % prefetch_count
    full_numbers = [
        neighbor
        for neighbor in range(first_number, min(first_number + prefetch_count, state.cohort_count + 1))
        if neighbor not in partial_numbers
    ]
    uncached_keys = {pack_cohort_key(state.id, neighbor) for neighbor in full_numbers} - cache.keys
    divisions = dict(Cohort.objects.filter(pk__in=uncached_keys).values_list("pk", "division"))
    if divisions:
        for key, players in sql.list_cohort_players(Database(), min(divisions), max(divisions)).items():
            if key in divisions:
                cache.add_cohort(key, divisions[key], players)
