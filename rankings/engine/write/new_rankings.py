"""Creates the rows that a ranking's first standing requires: the ranking, its period-end task and its segment."""

from collections.abc import Collection, Iterable

from rankings.engine.board_cache import BoardSnapshot, RankingRef
from rankings.engine.sql import board_writes as sql
from rankings.engine.sql.database import Database
from rankings.engine.sync import retention
from rankings.rules.periods import Period
from rankings.rules.problems import Invalid
from rankings.rules.scopes import MEMBERS, PLAYERS, Scope

MAX_SEGMENT_VALUES = 100_000


def create_rankings(database: Database, board: BoardSnapshot, rankings: Collection[RankingRef], now: int) -> None:
    rows = []
    for name, period, scope in rankings:
        evicts_at = None if retention.is_archive(period, now) else retention.get_eviction_time(period, now)
        rows.append((board.id, name, period.name, scope.text, period.starts_at, period.ends_at, evicts_at))
    sql.INSERT_RANKINGS(database, rows)
    schedule_period_ends(database, board.id, [ranking.period for ranking in rankings if ranking.scope == PLAYERS], now)
    if new := list_new_segments(database, board.id, {ranking.scope for ranking in rankings}):
        sql.INSERT_SEGMENTS(database, [(board.id, *segment) for segment in new])


def schedule_period_ends(database: Database, board_id: int, periods: Iterable[Period], now: int) -> None:
    """Upserts the period-end tasks of `periods`. A period that has already ended at `now` is marked as historic."""
    rows = [(board_id, p.name, p.ends_at, p.ends_at, not p.has_ended(now)) for p in periods if p.ends_at is not None]
    sql.UPSERT_PERIOD_END_TASKS(database, rows)


def list_new_segments(database: Database, board_id: int, scopes: Iterable[Scope]) -> list[tuple[str, str, int]]:
    """Lists the name, value and number of each new segment in `scopes`. Raises Invalid beyond MAX_SEGMENT_VALUES."""
    segments = {(scope.segment, scope.value) for scope in scopes if scope.segment not in ("", MEMBERS.segment)}
    segments -= set(sql.KNOWN_SEGMENTS(database, [(board_id, *segment) for segment in segments]))
    counts = {name: sql.count_segment_values(database, board_id, name) for name in {name for name, _ in segments}}
    new = []
    for name, value in sorted(segments):
        counts[name] += 1
        if counts[name] > MAX_SEGMENT_VALUES:
            detail = f"would have more than {MAX_SEGMENT_VALUES:,} values, which is the limit."
            raise Invalid(f"segments.{name}", detail, code="too_many_segments")
        new.append((name, value, counts[name]))
    return new
