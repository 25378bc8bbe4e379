"""Endpoints that read rankings."""

from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read import ranks
from rankings.engine.read.borders import Border, list_borders
from rankings.engine.read.entries import Entry, build_window_entries
from rankings.engine.read.log import list_played_periods
from rankings.engine.read.selection import Selection, select_ranking
from rankings.engine.read.sources import read_ranking
from rankings.rules.problems import Forbidden, NotFound, Unauthorized, truncate_text
from rankings.rules.scopes import build_members_scope
from rankings.rules.scores import Number
from rankings.rules.shapes import BoardSlug, ListTotal, PeriodEnd, PeriodName, PeriodStart, describe_field
from rankings.rules.text import check_id
from rankings.rules.windows import Window
from rankings.web.api.base import ApiView, define_operation
from rankings.web.api.parsing import Limit, Offset, PageQuery, Query
from rankings.web.api.ranking_shapes import RankingQuery, RankingReply, RequestedPeriod, add_status_flags
from rankings.web.api.replies import Reply, build_problem_reply, encode


class EntriesQuery(RankingQuery, frozen=True, kw_only=True):
    offset: Annotated[Offset, describe_field("The number of items to skip.")] = 0
    limit: Annotated[
        Limit | None,
        describe_field("The maximum number of items to return. By default 10, or all who are named by `player`."),
    ] = None
    player: Annotated[
        tuple[str, ...],
        Meta(max_length=200),
        describe_field(
            "Only these players, such as someone's friends. Repeat it for each. One empty value gives no entries."
        ),
    ] = ()
    include: Annotated[
        Literal["metadata"] | None,
        describe_field("`metadata` adds that of the play that achieved each entry. Needs a key."),
    ] = None


class PlayerQuery(RankingQuery, frozen=True, kw_only=True):
    around: Annotated[
        int,
        Meta(ge=0, le=100),
        describe_field("The number of entries on each side. At either end the window shifts, and stays full."),
    ] = 0
    include: Annotated[
        Literal["metadata"] | None,
        describe_field("`metadata` adds that of the play that achieved each entry. Needs a key."),
    ] = None


class ScoreQuery(RankingQuery, frozen=True, kw_only=True):
    score: Annotated[Number, describe_field("The score to rank.")]


class MembersQuery(Query, frozen=True, kw_only=True):
    period: RequestedPeriod = None
    offset: Annotated[Offset, describe_field("The number of items to skip.")] = 0
    limit: Annotated[Limit, describe_field("The maximum number of items to return.")] = 100


class About(RankingReply, gc=False):
    board: BoardSlug
    period: PeriodName
    starts_at: PeriodStart
    ends_at: PeriodEnd
    computed_at: Annotated[datetime | UnsetType, describe_field("For a merge, when it was computed.")]
    total: Annotated[int, describe_field("How many are ranked, also beyond `keep_top`.")]


class Entries(About, gc=False):
    entries: Annotated[list[Entry], describe_field("Best first.")]


class PlayerRank(About, gc=False):
    entry: Annotated[Entry, describe_field("The player's own entry.")]
    around: Annotated[
        list[Entry],
        describe_field("The player's own entry, among `around` others on each side. Empty outside the top."),
    ]


class ScoreRank(RankingReply):
    rank: Annotated[
        int, describe_field("One more than the number of better scores: of distinct ones, with `dense` ties.")
    ]
    total: Annotated[int, describe_field("How many are ranked.")]
    rank_exact: Annotated[
        bool,
        describe_field("False where the rank comes from the score table of a trimmed board, and may be approximate."),
    ]


class Borders(RankingReply):
    borders: Annotated[
        list[Border], describe_field("One for each tier that has entries. Beyond `keep_top`, up to a minute old.")
    ]


class PlayedPeriod(Struct):
    period: PeriodName
    starts_at: PeriodStart
    ends_at: PeriodEnd
    total: Annotated[int, describe_field("How many are ranked in it.")]


class Periods(Struct):
    total: ListTotal
    periods: Annotated[list[PlayedPeriod], describe_field("Newest first, with all time last.")]


def check_metadata_access(view: ApiView, board: BoardSnapshot, query: EntriesQuery | PlayerQuery) -> None:
    if query.include and view.token:
        raise Forbidden("metadata is for readers with a key.", field="include")
    if query.include and view.caller is None:
        raise Unauthorized("metadata is for readers with a key.", field="include")
    if query.include and view.caller and not view.caller.can_access(board.id):
        raise Forbidden("this key is restricted to other boards.", field="include")


def build_entries_reply(board: BoardSnapshot, query: EntriesQuery) -> Entries:
    selection, metadata, limit = query.get_selection(board), bool(query.include), query.limit or 10
    if query.player:
        players = [] if query.player == ("",) else [check_id("player", player) for player in query.player]
        total, friends = ranks.list_friends(selection, players, metadata=metadata)
        entries = friends[query.offset :][: query.limit]
    elif metadata:
        total, entries = ranks.list_entries(selection, query.offset, limit, metadata=True)
    else:
        total, position, rank, members, _ = read_ranking(
            selection, lambda reader: reader.read_page(query.offset, limit)
        )
        # The total affects the entries only through their tiers, so it is otherwise left out of the cache key.
        entries = _encode_entries(selection, Window(total if selection.tiers else 0, position, rank, tuple(members)))
    return add_status_flags(Entries(*_get_common_fields(selection), total, entries), selection)


def build_rank_reply(board: BoardSnapshot, player: str, query: PlayerQuery) -> PlayerRank | Reply:
    selection = query.get_selection(board)
    total, entry, around = ranks.find_player_rank(
        selection, check_id("player", player), query.around, metadata=bool(query.include)
    )
    if entry is None:
        # Returned, since a raised Problem makes the board cache recheck the board in SQL.
        detail = f"'{truncate_text(player)}' is not ranked in {selection.period.name}."
        return build_problem_reply(NotFound(detail, code="not_ranked"))
    return add_status_flags(PlayerRank(*_get_common_fields(selection), total, entry, around), selection)


def _get_common_fields(selection: Selection) -> tuple[str, str, datetime | None, datetime | None, datetime | UnsetType]:
    """Returns the first fields of an `About`."""
    computed_at = selection.merge.computed_at if selection.merge else UNSET
    return selection.board.slug or "", selection.period.name, selection.starts_at, selection.ends_at, computed_at


@lru_cache(maxsize=128)
def _encode_entries(selection: Selection, window: Window) -> Any:
    """Returns the entries of `window` as JSON. The cache key includes the members just read, so it is never stale."""
    return Raw(encode(build_window_entries(selection, window)))


class EntriesView(ApiView):
    @define_operation("list_entries", hot=True)
    def get(self, board: BoardSnapshot, query: EntriesQuery) -> Entries:
        """A page of the ranking, 10 entries by default. With `player`, only those players, each with `rank_among`."""
        check_metadata_access(self, board, query)
        return build_entries_reply(board, query)


class PlayerRankView(ApiView):
    @define_operation("get_rank", hot=True, replies={200: PlayerRank})
    def get(self, board: BoardSnapshot, player: str, query: PlayerQuery) -> PlayerRank | Reply:
        """One player's rank, and the players around them."""
        check_metadata_access(self, board, query)
        return build_rank_reply(board, player, query)


class ScoreRankView(ApiView):
    @define_operation("rank_score", hot=True)
    def get(self, board: BoardSnapshot, query: ScoreQuery) -> ScoreRank:
        """The rank that a score would have."""
        selection = query.get_selection(board)
        return add_status_flags(ScoreRank(*ranks.compute_score_rank(selection, query.score)), selection)


class BordersView(ApiView):
    @define_operation("list_borders", hot=True)
    def get(self, board: BoardSnapshot, query: RankingQuery) -> Borders:
        """The last entry inside each tier."""
        selection = query.get_selection(board)
        return add_status_flags(Borders(list_borders(selection)), selection)


class PeriodsView(ApiView):
    @define_operation("list_periods")
    def get(self, board: BoardSnapshot, query: PageQuery) -> Periods:
        """The periods that have plays, newest first."""
        select_ranking(board).check_readable()
        played = list_played_periods(board)
        rows = self.paginate_rows(played.values_list("period", "starts_at", "ends_at", "total"))
        return Periods(played.count(), [PlayedPeriod(*row) for row in rows])


class MembersView(ApiView):
    openapi_tag = "Events"

    @define_operation("list_members", hot=True)
    def get(self, board: BoardSnapshot, team: str, query: MembersQuery) -> Entries:
        """A team's members, ranked by their contribution in the period."""
        segment = build_members_scope(check_id("team", team)).text
        return build_entries_reply(
            board, EntriesQuery(period=query.period, segment=segment, offset=query.offset, limit=query.limit)
        )
