"""Query parameters and reply fields that the ranking endpoints of several features share."""

from typing import Annotated, Literal

from msgspec import UNSET, Struct, UnsetType

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.selection import Selection, select_ranking
from rankings.engine.sql.outages import should_serve_unchecked
from rankings.rules.shapes import describe_field
from rankings.web.api.parsing import Query

RequestedPeriod = Annotated[
    str | None,
    describe_field("A period, as `entries` takes it, but no merge. By default, the first of the board's `periods`."),
]


class RankingQuery(Query, frozen=True, kw_only=True):
    period: Annotated[
        str | None,
        describe_field(
            "`all`; `day`, `week`, `month`, `year` or `season` for the current one; `2026-08-21`, `2026-W34`, "
            "`2026-08`, `2026`; `season:SLUG`; `merge:SLUG`. By default, the first of the board's `periods`."
        ),
    ] = None
    segment: Annotated[str | None, describe_field("One segment's ranking, as `NAME:VALUE`, such as `country:JP`.")] = (
        None
    )
    of: Annotated[
        Literal["players", "teams"] | None,
        describe_field("`teams` ranks teams, and each entry's `player` is then a team."),
    ] = None

    def get_selection(self, board: BoardSnapshot) -> Selection:
        return select_ranking(board, self.period, self.segment, self.of)


class RankingReply(Struct, gc=False, kw_only=True):
    unchecked: Annotated[
        bool | UnsetType,
        describe_field("Present while SQL is unavailable, so that the reply could not be checked against it."),
    ] = UNSET
    refolding: Annotated[
        bool | UnsetType,
        describe_field("Present while the ranking is served under earlier rules, until its rebuild finishes."),
    ] = UNSET
    finalized: Annotated[
        bool | UnsetType,
        describe_field("Present once the period's awards are finalized. Tiers are then those awarded."),
    ] = UNSET
    stale: Annotated[bool | UnsetType, describe_field("With `finalized`, the award list's `stale`.")] = UNSET


def add_status_flags[R: RankingReply](reply: R, selection: Selection) -> R:
    """Sets `unchecked`, `refolding`, `finalized` and `stale` on `reply` where they apply, and returns it."""
    if should_serve_unchecked():
        reply.unchecked = True
    if selection.refolding:
        reply.refolding = True
    if selection.award_list:
        reply.finalized, reply.stale = True, selection.award_list.stale
    return reply
