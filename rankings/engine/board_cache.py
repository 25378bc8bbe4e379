"""Each process's cache of board snapshots. Redis and SQL both reject a snapshot whose revision is stale."""

import re
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple

import msgspec
from django.db.models import Q

from rankings.engine.hooks import select_strategy, select_write_hooks
from rankings.engine.sql import board_writes as sql
from rankings.engine.sql.database import Database
from rankings.engine.sql.log import LogReader
from rankings.engine.sql.outages import should_serve_unchecked
from rankings.models import AwardList, Board, ListState, Merge, Rebuild, SeasonBoard
from rankings.rules.layouts import Layout
from rankings.rules.order import Order
from rankings.rules.periods import ALL_TIME, SECOND, Period, to_micros
from rankings.rules.plays import ValidatedPlay
from rankings.rules.problems import Busy, NotFound, Problem, RateLimited, truncate_text
from rankings.rules.scopes import MEMBERS, PLAYERS, TEAMS, Scope, build_members_scope
from rankings.rules.text import SLUG
from rankings.rules.tiers import Tier


class StaleBoardError(Exception):
    """The board's revision has changed since the snapshot was loaded."""


class NoSuchBoard(NotFound):
    code = "no_such_board"


class RankingRef(NamedTuple):
    """One ranking of a board, whether or not it has standings yet."""

    name: str
    period: Period
    scope: Scope = PLAYERS

    def narrow_to_scope(self, scope: Scope) -> RankingRef:
        return RankingRef(self.name + scope.text, self.period, scope)


class SeasonSnapshot(NamedTuple):
    ranking: RankingRef
    title: str
    tiers: tuple[Tier, ...]
    counted: bool
    uid: str


class CurrentAwardList(NamedTuple):
    id: int
    stale: bool
    decimals: int


class RebuildStatus(NamedTuple):
    """What code outside the engine may know of a board's rebuild. The defaults describe a board that has none."""

    is_replacing: bool = False  # new rankings are to replace the served ones
    blocks_reads: bool = False  # an upgrade from 0.1.0 left no ranking to serve until it ends
    error: str = ""  # why it has stopped

    @classmethod
    def from_row(cls, rebuild: Rebuild) -> RebuildStatus:
        return cls(rebuild.earlier is not None, rebuild.hides_board, rebuild.error)


class BoardSnapshot:
    """A board's rules, seasons and merges at one revision, in the layout that is served.

    During a rebuild that is the earlier layout, and `latest` has the saved configuration. Only the engine may use
    `rebuild`, `building`, `maintained`, `is_outgoing`, `is_rebuilding` and `is_readable`.
    """

    def __init__(self, board: Board) -> None:
        self.id, self.uid, self.slug, self.name, self.public = board.pk, board.uid, board.slug, board.name, board.public
        self.revision, self.has_erasures = board.counters.revision, board.has_erasures
        self.rebuild = Rebuild.objects.filter(board=board).first()
        self.rebuild_status = RebuildStatus.from_row(self.rebuild) if self.rebuild else RebuildStatus()
        self.merges = {merge.period: merge for merge in Merge.objects.filter(board=board)}
        lists = AwardList.objects.filter(board=board, state=ListState.CURRENT).only("period", "tier_fields")
        list_rows = lists.values_list("period", "pk", "stale", "decimals")
        self.award_lists = {row[0]: CurrentAwardList(*row[1:]) for row in list_rows}  # by period
        if not self.rebuild:
            # A calendar period that was finalized under the served tiers needs no copy of them.
            lists = lists.filter(Q(period__startswith="season:") | ~Q(tier_fields=board.rule_fields.get("tiers", [])))
        self.finalized_tiers = {award_list.period: award_list.tiers for award_list in lists}  # by period
        self.confirmed_at = time.monotonic()
        self.was_read = False  # since it was last compared with Redis
        self.ranking_ids: dict[str, int] = {}  # by name, as last read: only a hint for prefetching
        self.is_readable = not self.rebuild_status.blocks_reads
        self.latest = self  # under the saved rules, which validate plays
        self.building: BoardSnapshot | None = None  # with only the rankings that a rebuild is building
        self.is_rebuilding = False  # the rules of `latest` will replace these
        self.is_outgoing = False  # the rebuild will keep none of this layout's rankings
        links = list(SeasonBoard.objects.filter(board=board).select_related("season"))
        self._apply_layout(
            Layout(board.rules, board.generation, board.counters.generations or {}), links, is_served=False
        )
        if self.rebuild and self.rebuild.earlier:
            self._serve_earlier_layout(msgspec.convert(self.rebuild.earlier, Layout), links)
        # The layouts that every write updates.
        self.maintained: list[BoardSnapshot] = [self] if self.is_readable else []
        if self.building:
            self.maintained.append(self.building)

    def _serve_earlier_layout(self, earlier: Layout, links: list[SeasonBoard]) -> None:
        """Moves the saved layout to `latest`, and applies `earlier`, which is served until the rebuild ends."""
        self.latest = latest = copy(self)
        latest.latest, latest.is_readable = latest, False
        self.is_rebuilding = not earlier.rules.has_same_ranking(latest.rules)
        self.is_outgoing = earlier.generation != latest.generation
        rules = earlier.rules if self.is_rebuilding else latest.rules
        if links and "season" not in rules.periods:
            rules = msgspec.structs.replace(rules, periods=(*rules.periods, "season"))
        self._apply_layout(msgspec.structs.replace(earlier, rules=rules), links, is_served=True)
        if self.rebuild and not self.rebuild.error:
            self.building = _BuildingSnapshot(latest, self.layout)

    def _apply_layout(self, layout: Layout, links: list[SeasonBoard], *, is_served: bool) -> None:
        self.layout, self.rules, self.generation = layout, layout.rules, layout.generation
        self.order, self.ranks_members = Order(self.rules), layout.has_scope(MEMBERS)
        self.strategy, self.write_hooks = select_strategy(self.rules), select_write_hooks(self.rules)
        seasons = []
        for link in links:
            season = link.season
            name = f"{season.period}|{layout.get_generation(season.period)}.{link.pk}|"
            starts_at, ends_at = layout.spans.get(name) or (to_micros(season.starts_at), to_micros(season.ends_at))
            ranking = RankingRef(name, Period(season.period, "season", starts_at, ends_at))
            counted = link.counted or name in layout.spans or not is_served
            seasons.append(SeasonSnapshot(ranking, season.name, season.tiers, counted, season.uid))
        seasons.sort(key=lambda season: season.ranking.period.starts_at or 0)
        self.seasons = {season.ranking.period.name: season for season in seasons}  # oldest first
        self.selections: dict[tuple[str | None, ...], Any] = {}
        self._season_list = list(self.seasons.values())
        self._season_starts: list[Any] = [season.ranking.period.starts_at for season in self._season_list]
        self._season_edges = sorted(
            edge for season in self._season_list for edge in season.ranking.period[2:] if edge is not None
        )
        self._last_span: tuple[int, int, tuple[RankingRef, ...]] = (0, 0, ())

    def list_layouts(self) -> list[BoardSnapshot]:
        """Lists the layouts that a write must update. No ranking is in more than one."""
        return list(self.maintained)

    def serves_period(self, period: Period) -> bool:
        """Returns whether this layout has complete rankings for `period`."""
        season = self.seasons.get(period.name)
        return self.is_readable and self.layout.has_period(period.name) and (season is None or season.counted)

    def get_ranking(self, period: Period) -> RankingRef:
        if period.name in self.seasons:
            return self.seasons[period.name].ranking
        return RankingRef(f"{period.name}|{self.layout.get_generation(period.name)}|", period)

    def get_configured_tiers(self, period: Period) -> tuple[Tier, ...]:
        """Returns the tiers that are configured for `period`: a season's own, or else the board's."""
        season = self.seasons.get(period.name)
        return (season and season.tiers) or self.rules.tiers

    def get_display_tiers(self, period: Period) -> tuple[Tier, ...]:
        """Returns the tiers that readers see. A period whose awards are finalized keeps the tiers of its award list."""
        return self.finalized_tiers.get(period.name) or self.get_configured_tiers(period)

    def get_season_uid(self, period: Period) -> str:
        """Returns the uid that distinguishes a season from an earlier one with its slug, or "" for other periods."""
        return self.seasons[period.name].uid if period.name in self.seasons else ""

    def find_latest_season(self, timestamp: int) -> SeasonSnapshot | None:
        """Returns the last season that started at or before `timestamp`."""
        started_count = bisect_right(self._season_starts, timestamp)
        return self._season_list[started_count - 1] if started_count else None

    def get_time_span(self, timestamp: int) -> tuple[int, int, tuple[RankingRef, ...]]:
        """Returns the start, end and main rankings of an interval around `timestamp` in which no period changes."""
        span = self._last_span
        if span[0] <= timestamp < span[1]:
            return span
        calendar = self.rules.calendar
        day, rankings = calendar.get_day(timestamp), []
        for kind in self.rules.periods:
            if kind != "season":
                rankings.append(self.get_ranking(ALL_TIME if kind == "all" else calendar.get_period_by_day(kind, day)))
            else:
                # Seasons never overlap, but one that is served with its earlier dates may overlap another.
                seasons = self._season_list if self.layout.spans else [self.find_latest_season(timestamp)]
                rankings += [
                    s.ranking for s in seasons if s and s.counted and s.ranking.period.contains_time(timestamp)
                ]
        _, _, start, end = calendar.get_period_by_day("day", day)
        assert start is not None and end is not None
        edge_index = bisect_right(self._season_edges, timestamp)
        start, end = (
            max([start, *self._season_edges[edge_index - 1 : edge_index]]),
            min([end, *self._season_edges[edge_index : edge_index + 1]]),
        )
        self._last_span = span = (start, end, tuple(rankings))
        return span

    def list_rankings_at(self, timestamp: int, age_seconds: int | None = None) -> tuple[RankingRef, ...]:
        """Lists the main rankings at `timestamp`, without those that began within the last `age_seconds`."""
        return self._get_rankings(timestamp, age_seconds)

    def get_main_rankings(self, play: ValidatedPlay) -> tuple[RankingRef, ...]:
        """Lists the main rankings in which `play` counts."""
        return self.list_rankings_at(play.played_at, play.age_seconds)

    def _get_rankings(self, timestamp: int, age_seconds: int | None) -> tuple[RankingRef, ...]:
        """Maps a play's time and age to rankings. `_BuildingSnapshot` filters the public methods, but not this one."""
        rankings = self.get_time_span(timestamp)[2]
        if not age_seconds:
            return rankings
        return tuple(ranking for ranking in rankings if ranking.period.contains_time(timestamp - age_seconds * SECOND))

    def list_player_rankings(self, play: ValidatedPlay) -> tuple[RankingRef, ...]:
        """Lists the rankings in which `play` counts for its player."""
        rankings = self._get_rankings(play.played_at, play.age_seconds)
        if play.details is None and play.team is None:
            return rankings
        segment_values = (play.details and play.details.segments) or {}
        scopes = [Scope(name, segment_values[name]) for name in self.rules.segments if name in segment_values]
        if play.team is not None and self.ranks_members:
            scopes.append(build_members_scope(play.team))
        return rankings + tuple([ranking.narrow_to_scope(scope) for scope in scopes for ranking in rankings])

    def list_team_rankings(self, play: ValidatedPlay) -> Iterator[RankingRef]:
        if self.rules.teams and play.team is not None:
            yield from (
                ranking.narrow_to_scope(TEAMS) for ranking in self._get_rankings(play.played_at, play.age_seconds)
            )

    def open_log(self, database: Database) -> LogReader:
        return LogReader(database, self.id, self.rules, skips_unfit=self.is_outgoing)


class _BuildingSnapshot(BoardSnapshot):
    """A board's latest layout, without the rankings that it shares with the served one."""

    def __init__(self, latest: BoardSnapshot, served: Layout) -> None:
        vars(self).update(vars(latest))
        self._served_layout = served
        self._is_shared_by_period: dict[str, bool] = {}  # by period

    def _is_new(self, ranking: RankingRef) -> bool:
        period = ranking.period.name
        if period not in self._is_shared_by_period:
            self._is_shared_by_period[period] = self._served_layout.has_same_period(self.layout, period)
        return not (self._is_shared_by_period[period] and self._served_layout.has_scope(ranking.scope))

    def list_rankings_at(self, timestamp: int, age_seconds: int | None = None) -> tuple[RankingRef, ...]:
        return tuple(filter(self._is_new, super().list_rankings_at(timestamp, age_seconds)))

    def list_player_rankings(self, play: ValidatedPlay) -> tuple[RankingRef, ...]:
        return tuple(filter(self._is_new, super().list_player_rankings(play)))

    def list_team_rankings(self, play: ValidatedPlay) -> Iterator[RankingRef]:
        return filter(self._is_new, super().list_team_rankings(play))


_by_id: dict[int, BoardSnapshot] = {}
_by_slug: dict[str, BoardSnapshot] = {}


def _load_board(**filters: object) -> BoardSnapshot | None:
    row = Board.with_deleted.select_related("counters").filter(**filters).first()
    if row is None:
        return None
    board = _by_id[row.pk] = BoardSnapshot(row)
    if board.slug:
        _by_slug[board.slug] = board
    return board


def invalidate_board(board: BoardSnapshot) -> None:
    _by_id.pop(board.id, None)
    _by_slug.pop(board.slug or "", None)


def get_at_revision(board_id: int, revision: str) -> BoardSnapshot:
    """Returns the snapshot at `revision`. The caller holds the board's lock."""
    board = _by_id.get(board_id)
    if board is None or board.revision != revision:
        board = _load_board(pk=board_id)
    assert board
    return board


def fetch_revision(board_id: int, database: Database | None = None) -> str | None:
    return sql.read_revision(database or Database(), board_id)


def get_by_id(board_id: int) -> BoardSnapshot | None:
    """Returns a current snapshot. A board that is deleted and not yet purged has no slug."""
    board = _by_id.get(board_id)
    return board if board and board.revision == fetch_revision(board_id) else _load_board(pk=board_id)


def get_by_slug(slug: str, max_age: float | None = 0) -> BoardSnapshot:
    """Returns a snapshot that was compared with SQL within the last `max_age` seconds. None accepts any age."""
    board = _by_slug.get(slug)
    if board and (max_age is None or time.monotonic() - board.confirmed_at < max_age):
        return board
    if board and max_age and should_serve_unchecked():
        return board
    if board and board.revision == fetch_revision(board.id):
        board.confirmed_at = time.monotonic()
        return board
    if board:
        invalidate_board(board)
    if re.fullmatch(SLUG, slug) and (board := _load_board(slug=slug)):
        return board
    raise NoSuchBoard(f"There is no board '{truncate_text(slug)}'.")


def refresh_boards(max_loads: int = 50) -> None:
    """Compares every snapshot with SQL and loads up to `max_loads` uncached boards, so that no request has to."""
    queried_at = time.monotonic()
    revisions = dict(Board.objects.values_list("pk", "counters__revision"))
    for board in list(_by_id.values()):
        if revisions.get(board.id) == board.revision:
            board.confirmed_at = max(board.confirmed_at, queried_at)
        else:
            invalidate_board(board)
    for board_id in list(revisions.keys() - _by_id.keys())[:max_loads]:
        _load_board(pk=board_id)


def list_cached_boards() -> list[BoardSnapshot]:
    return list(_by_id.values())


def run_with_board[T](slug: str, action: Callable[[BoardSnapshot], T], max_age: float | None = None) -> T:
    """Calls `action` with the cached snapshot of `slug`, and retries with a new one if that is stale."""
    board = get_by_slug(slug, max_age)
    for _ in range(10):
        try:
            return action(board)
        except StaleBoardError:
            invalidate_board(board)
            board = get_by_slug(slug)
        except RateLimited, Busy:
            raise
        except Problem:
            # The Problem may result from a rule that has since changed.
            stale, board = board, get_by_slug(slug)
            if board.revision == stale.revision:
                raise
    raise Busy("The board keeps changing. Try again.")


def run_with_boards[T](
    find_boards: Callable[[], dict[str, BoardSnapshot]], action: Callable[[dict[str, BoardSnapshot]], T]
) -> T:
    """Calls `action` with the snapshots, by slug, from `find_boards`, and retries if one of them is stale."""
    for _ in range(10):
        boards = find_boards()
        try:
            return action(boards)
        except RateLimited, Busy:
            raise
        except (StaleBoardError, Problem) as error:
            stale_boards = [board for board in boards.values() if board.revision != fetch_revision(board.id)]
            if not stale_boards and isinstance(error, Problem):
                raise
            for board in stale_boards:
                invalidate_board(board)
    raise Busy("The boards keep changing. Try again.")
