"""Resolves the `period`, `segment` and `of` parameters to a ranking."""

from rankings.engine.board_cache import BoardSnapshot, RankingRef
from rankings.engine.redis.reader import RedisReader
from rankings.models import Merge
from rankings.rules import clock
from rankings.rules.periods import ALL_TIME, CALENDAR_KINDS, Period, to_datetime, to_micros
from rankings.rules.problems import Invalid, NotFound, Unavailable, truncate_text
from rankings.rules.scopes import MEMBERS, PLAYERS, TEAMS, Scope
from rankings.rules.text import check_id
from rankings.rules.tiers import filter_tiers, get_audience

MAX_SELECTIONS = 500
_NO_SEASON_YET = Period("season", "season")


class Selection:
    """One ranking, with the settings needed to read and serialize its entries."""

    def __init__(self, board: BoardSnapshot, ranking: RankingRef, merge: Merge | None = None) -> None:
        self.board, self.ranking, self.merge = board, ranking, merge
        self.period, self.order, self.keep_top = ranking.period, board.order, board.rules.keep_top
        self.decimals = board.rules.decimals + (merge.spec.decimals if merge else 0)
        season = board.seasons.get(self.period.name)
        tiers = board.get_display_tiers(self.period)
        self.has_tiers = bool(tiers)  # for this ranking or another
        self.tiers = () if merge else filter_tiers(tiers, get_audience(ranking.scope))
        # A list whose period has not ended was finalized under a wrong clock, and is not served.
        award_list = board.award_lists.get(self.period.name)
        self.award_list = award_list if award_list and self.period.has_ended(clock.get_time()) else None
        self.starts_at, self.ends_at = (
            None if timestamp is None else to_datetime(timestamp) for timestamp in self.period[2:]
        )
        self.redis = RedisReader(board.uid, board.revision, ranking.name, self.order, self.keep_top)
        is_computed = merge is None or bool(merge.result)
        self.is_complete = board.is_readable and (season is None or season.counted) and is_computed
        # Served under earlier rules, or a season's earlier dates, until a rebuild replaces them.
        self.refolding = board.is_rebuilding or ranking.name.removesuffix(ranking.scope.text) in board.layout.spans

    @property
    def generation(self) -> int:
        """A number that changes whenever the period's rankings are rebuilt."""
        return self.board.layout.get_generation(self.period.name)

    def check_readable(self) -> None:
        """Raises Unavailable if there is no complete ranking to serve yet."""
        if self.is_complete:
            return
        if self.merge and self.merge.error:
            raise Unavailable(f"The merge failed: {self.merge.error}", code="merge_failed", retry_after=2)
        if self.merge and self.board.is_readable:
            raise Unavailable("The merge is being computed.", code="computing", retry_after=2)
        raise self._build_rebuild_error()

    def check_up_to_date(self) -> None:
        """Raises Unavailable unless the ranking matches the log and the latest rules, as awards require."""
        self.check_readable()
        if self.refolding:
            raise self._build_rebuild_error()
        if self.is_recomputing_ratings():
            raise Unavailable("The period's ratings are being replayed.", code="replaying", retry_after=5)

    def is_recomputing_ratings(self) -> bool:
        """Queries whether a recomputation of the ranking is pending. Its stored steps are then partly stale."""
        strategy = self.board.strategy
        return not strategy.aggregates_plays and strategy.has_pending_jobs(self.board.id, self.ranking.name)

    def _build_rebuild_error(self) -> Unavailable:
        if error := self.board.rebuild_status.error:
            detail = f"Counting the board's plays anew failed: {error} An admin must change its rules."
            return Unavailable(detail, code="refold_failed", retry_after=60)
        return Unavailable(
            "This ranking is being counted anew. Plays are still taken.", code="refolding", retry_after=5
        )


def select_ranking(
    board: BoardSnapshot, period: str | None = None, segment: str | None = None, of: str | None = None
) -> Selection:
    cache_key, now = (period, segment, of), clock.get_time()
    selection, valid_from, valid_until = board.selections.get(cache_key) or (None, 0, 0)
    if selection is None or not valid_from <= now < valid_until:
        try:
            selection = _build_selection(
                board, period or board.rules.periods[0], _resolve_scope(board, segment, of), now
            )
        except Invalid:
            if board.latest is board:
                raise
            # A ranking that only the latest rules have is incomplete, which is a 503 and not an invalid parameter.
            selection = select_ranking(board.latest, period, segment, of)
        if len(board.selections) >= MAX_SELECTIONS:
            board.selections.clear()
        board.selections[cache_key] = (selection, *board.get_time_span(now)[:2])
    return selection


def _resolve_scope(board: BoardSnapshot, segment: str | None, of: str | None) -> Scope:
    if of not in (None, "players", "teams"):
        raise Invalid("of", "must be `players` or `teams`.")
    if of == "teams" and segment is not None:
        raise Invalid("segment", "cannot go with `of=teams`.")
    if of == "teams" and not board.rules.teams:
        raise Invalid("of", "this board does not rank teams.")
    if segment is None:
        return TEAMS if of == "teams" else PLAYERS
    name, _, value = segment.partition(":")
    if name == MEMBERS.segment:
        if not board.ranks_members:
            raise Invalid("team", "this board does not rank teams.")
    elif name not in board.rules.segments:
        segment_names = ", ".join(board.rules.segments) or "this board has none"
        raise Invalid("segment", f"must be NAME:VALUE, with one of the board's segments ({segment_names}).")
    return Scope(name, check_id("segment", value))


def _build_selection(board: BoardSnapshot, name: str, scope: Scope, now: int) -> Selection:
    if not name.startswith("merge:"):
        return Selection(board, board.get_ranking(resolve_period(board, name, now)).narrow_to_scope(scope))
    if not (merge := board.merges.get(name)):
        raise NotFound(f"This board has no merge '{truncate_text(name[6:])}'.", code="no_such_merge", field="period")
    if scope != PLAYERS:
        raise Invalid("period", "a merge has no segments or teams.")
    starts_at, ends_at = (timestamp and to_micros(timestamp) for timestamp in (merge.starts_at, merge.ends_at))
    return Selection(
        board, RankingRef(merge.get_ranking_name(merge.result), Period(name, "merge", starts_at, ends_at)), merge
    )


def resolve_period(board: BoardSnapshot, name: str, now: int) -> Period:
    rules = board.rules
    period: Period | None
    if name == "all":
        period = ALL_TIME
    elif name in CALENDAR_KINDS:
        period = rules.calendar.get_period_by_time(name, now)
    elif name == "season":
        season = board.find_latest_season(now) or next(iter(board.seasons.values()), None)
        period = season.ranking.period if season else _NO_SEASON_YET
    elif name in board.seasons:
        period = board.seasons[name].ranking.period
    elif name.startswith("season:"):
        if "season" in rules.periods:
            raise NotFound(
                f"This board is in no season '{truncate_text(name[7:])}'.", code="no_such_season", field="period"
            )
        period = _NO_SEASON_YET
    elif not (period := rules.calendar.parse_period(name)):
        examples = "all, week, 2026-08-21, 2026-W34, 2026-08, 2026, season:SLUG or merge:SLUG"
        raise Invalid("period", f"'{truncate_text(name)}' names no period. Use a form such as {examples}.")
    if period.kind not in rules.periods:
        period_kinds = ", ".join(rules.periods)
        raise Invalid(
            "period", f"this board keeps no `{period.kind}` rankings, only: {period_kinds}.", code="period_not_kept"
        )
    return period
