"""The API for managing seasons."""

from datetime import datetime
from typing import Annotated, Literal

from django.db.models import QuerySet
from django.urls import path
from django.utils import timezone
from msgspec import Struct

from rankings.features.seasons import service as seasons
from rankings.features.seasons.service import SeasonFields
from rankings.models import Board, Season
from rankings.rules.problems import Forbidden, NotFound, truncate_text
from rankings.rules.shapes import ListTotal, describe_field
from rankings.rules.text import check_id
from rankings.rules.tiers import Tier
from rankings.web.api.access import AdminKey
from rankings.web.api.base import ApiView, Fields, define_operation
from rankings.web.api.parsing import PageQuery, Query


class ShownSeason(Struct):
    slug: Annotated[
        str, describe_field("The id in URLs, which cannot be changed. 1 to 64 lower-case letters, digits, `-` and `_`.")
    ]
    name: Annotated[str, describe_field("The display name. By default, the slug.")]
    starts_at: Annotated[datetime, describe_field("The start, inclusive, as ISO 8601 with an offset.")]
    ends_at: Annotated[datetime, describe_field("The end, exclusive.")]
    timezone: Annotated[
        str, describe_field("The IANA time zone in which the admin displays it and schedules the next season.")
    ]
    boards: Annotated[list[str], describe_field("The slugs of its boards. One board's seasons never overlap.")]
    tiers: Annotated[tuple[Tier, ...], describe_field("If not empty, these override the boards' tiers.")]
    status: Annotated[Literal["upcoming", "running", "ended"], describe_field("The status at the time of the request.")]


class RemovalQuery(Query, frozen=True, kw_only=True):
    delete_awards: Annotated[
        bool, describe_field("Confirms that the finalized awards of boards removed from the season are to be deleted.")
    ] = False


class Seasons(Struct):
    total: ListTotal
    seasons: Annotated[list[ShownSeason], describe_field("Latest first.")]


def _serialize_season(season: Season) -> ShownSeason:
    boards = [board.slug or "" for board in season.boards.all()]
    return ShownSeason(
        season.slug,
        season.name,
        season.starts_at,
        season.ends_at,
        season.timezone,
        boards,
        season.tiers,
        season.get_status(timezone.now()),
    )


class SeasonApi(ApiView):
    """Base of the season views. A key restricted to boards can access a season only if it can access all its boards."""

    def get_accessible_seasons(self) -> QuerySet[Season]:
        if not self.caller or self.caller.boards is None:
            return Season.objects.all()
        inaccessible_boards = Board.objects.exclude(pk__in=self.caller.boards)
        return Season.objects.filter(boards__in=self.caller.boards).exclude(boards__in=inaccessible_boards).distinct()

    def find_season(self, slug: str) -> Season:
        if season := self.get_accessible_seasons().filter(slug=check_id("season", slug)).first():
            return season
        if self.caller and self.caller.boards is not None:
            raise Forbidden("This key is restricted to other boards.")
        raise NotFound(f"There is no season '{truncate_text(slug)}'.", code="no_such_season")

    def check_board_access(self, body: Fields) -> None:
        if self.caller and self.caller.boards is not None and isinstance(slugs := body.get("boards"), list):
            accessible_slugs = list(Board.objects.filter(pk__in=self.caller.boards).values_list("slug", flat=True))
            if not slugs or any(slug not in accessible_slugs for slug in slugs):
                raise Forbidden("must be among those that this key is restricted to.", field="boards")


class SeasonsView(SeasonApi):
    @define_operation("list_seasons", AdminKey)
    def get(self, query: PageQuery) -> Seasons:
        """The seasons, latest first."""
        accessible_seasons = self.get_accessible_seasons().prefetch_related("boards")
        return Seasons(
            accessible_seasons.count(), [_serialize_season(season) for season in self.paginate_rows(accessible_seasons)]
        )

    @define_operation("create_season", AdminKey, status=201, fields=SeasonFields)
    def post(self, body: Fields) -> ShownSeason:
        """Create a season. Plays already in the log count."""
        self.check_board_access(body)
        return _serialize_season(seasons.create_season(body))


class SeasonView(SeasonApi):
    @define_operation("get_season", AdminKey)
    def get(self, season: str) -> ShownSeason:
        """One season."""
        return _serialize_season(self.find_season(season))

    @define_operation("change_season", AdminKey, fields=SeasonFields)
    def patch(self, season: str, query: RemovalQuery, body: Fields) -> ShownSeason:
        """Move or change a season."""
        self.check_board_access(body)
        return _serialize_season(
            seasons.change_season(self.find_season(season), body, delete_awards=query.delete_awards)
        )

    @define_operation("delete_season", AdminKey, status=204)
    def delete(self, season: str, query: RemovalQuery) -> None:
        """Delete a season with its rankings and awards. Plays and claims are retained."""
        seasons.delete_season(self.find_season(season), delete_awards=query.delete_awards)


class CloseView(SeasonApi):
    @define_operation("close_season", AdminKey)
    def post(self, season: str) -> ShownSeason:
        """End a season now."""
        return _serialize_season(seasons.close_season(self.find_season(season)))


OPENAPI_TAGS = {"Seasons": "Named periods, shared by boards."}
PATH_PARAMETERS = {"season": "The season's slug."}

urlpatterns = [
    path("seasons", SeasonsView.as_view()),
    path("seasons/<str:season>", SeasonView.as_view()),
    path("seasons/<str:season>/close", CloseView.as_view()),
]
