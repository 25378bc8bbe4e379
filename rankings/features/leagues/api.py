"""The API for reading a player's cohort."""

from datetime import datetime
from typing import Annotated

from django.urls import path

from rankings.engine.board_cache import BoardSnapshot
from rankings.features.leagues.entries import CohortEntry
from rankings.features.leagues.tables import read_player_table
from rankings.rules.leagues import League
from rankings.rules.shapes import BoardSlug, DatedPeriodName, describe_field
from rankings.rules.text import check_id
from rankings.web.api.base import ApiView, define_operation
from rankings.web.api.parsing import Query
from rankings.web.api.ranking_shapes import RankingReply, add_status_flags


class CohortQuery(Query, frozen=True, kw_only=True):
    period: Annotated[
        str | None, describe_field("Such as `2026-W34` or `season:SLUG`. By default, the league's current one.")
    ] = None


class PlayerCohort(RankingReply, gc=False):
    board: BoardSlug
    period: DatedPeriodName
    starts_at: Annotated[
        datetime | None, describe_field("The period's start, inclusive. Null while the board has no season.")
    ]
    ends_at: Annotated[datetime | None, describe_field("The period's end, exclusive.")]
    league: Annotated[League, describe_field("The rules in effect for the period. Later changes do not affect them.")]
    division: Annotated[str, describe_field("The cohort's division. With no seat, the one that the player would join.")]
    cohort: Annotated[int | None, describe_field("The cohort's number in the period. Null for a player with no seat.")]
    settled: Annotated[bool, describe_field("Whether the table is final.")]
    entries: Annotated[list[CohortEntry], describe_field("In rank order. Hidden and erased players are omitted.")]


class CohortView(ApiView):
    @define_operation("get_cohort", hot=True)
    def get(self, board: BoardSnapshot, player: str, query: CohortQuery) -> PlayerCohort:
        """A player's division, and the table of their cohort."""
        table = read_player_table(board, check_id("player", player), query.period)
        selection = table.selection
        reply = PlayerCohort(
            board=board.slug or "",
            period=selection.period.name,
            starts_at=selection.starts_at,
            ends_at=selection.ends_at,
            league=table.league,
            division=table.league.divisions[table.division],
            cohort=table.cohort,
            settled=table.settled,
            entries=table.entries,
        )
        return add_status_flags(reply, selection)


OPENAPI_TAGS = {"Leagues": "Divisions, and the small cohorts that their players compete in."}

urlpatterns = [
    path("boards/<str:slug>/league/<path:player>", CohortView.as_view()),
]
