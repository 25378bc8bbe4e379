"""The API for listing, finalizing and claiming awards."""

from datetime import datetime
from typing import Annotated, Literal

from django.urls import path
from msgspec import Meta, Struct

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.selection import select_ranking
from rankings.engine.sql.database import Database
from rankings.features.awards import claims, finalization, lists
from rankings.features.awards.shapes import ErasedAward, ShownAward, attach_claims
from rankings.features.leagues.sql import read_period_state
from rankings.features.players.token_player import check_own_claim
from rankings.features.tokens.service import get_readable_boards
from rankings.models import AwardList, AwardSection
from rankings.rules.awards import EVERY_SEGMENT, get_section_name
from rankings.rules.problems import Forbidden, Invalid, truncate_text
from rankings.rules.scopes import PLAYERS, TEAMS, Scope
from rankings.rules.shapes import BoardSlug, DatedPeriodName, NextCursor, describe_field
from rankings.rules.text import check_id, check_text
from rankings.rules.tiers import FOR_LEAGUE, get_audience
from rankings.rules.top_ups import TopUpMode
from rankings.web.api.access import AdminKey, CanAccessBoard, ReadKeyOrToken, WriteKeyOrToken
from rankings.web.api.base import ApiView, define_operation
from rankings.web.api.parsing import Limit, PageQuery, Query

_ENDED_PERIOD = describe_field("An ended day, week, month, year or season, such as `2026-W34` or `season:SLUG`.")
Cursor = Annotated[str | None, describe_field("The `next_cursor` of the previous page.")]


class AwardsQuery(PageQuery, frozen=True, kw_only=True):
    period: Annotated[str | None, _ENDED_PERIOD] = None
    of: Annotated[
        Literal["players", "teams", "league", "all"],
        describe_field("Which ranking's awards to list. `all` lists every award of the period."),
    ] = "players"
    division: Annotated[str | None, describe_field("With `of=league`, only this division's awards.")] = None
    segment: Annotated[
        str | None, describe_field("`NAME:VALUE` for one segment's awards, or `NAME` for those of all its values.")
    ] = None
    player: Annotated[str | None, describe_field("Only the awards of this player or team id.")] = None
    revision: Annotated[Annotated[int, Meta(ge=1, lt=2**31)] | None, describe_field("By default, the latest.")] = None
    cursor: Cursor = None


class EntrantQuery(Query, frozen=True, kw_only=True):
    player: Annotated[str | None, describe_field("The player's id. Either this or `team` is required.")] = None
    team: Annotated[str | None, describe_field("The team's id.")] = None
    claimed: Annotated[bool | None, describe_field("If true, only claimed awards. If false, only unclaimed ones.")] = (
        None
    )
    cursor: Cursor = None
    limit: Annotated[Limit, describe_field("The maximum number of awards to return.")] = 100


class FinalizeQuery(Query, frozen=True, kw_only=True):
    period: Annotated[str, _ENDED_PERIOD]
    tiers: Annotated[
        Literal["frozen", "current"],
        describe_field("Whether a new revision uses the list's tiers (`frozen`) or the board's (`current`)."),
    ] = "frozen"
    top_ups: Annotated[
        TopUpMode | None,
        describe_field("What a claimed award that gets a better tier is paid. Required if there is one."),
    ] = None


class SentClaim(Struct, forbid_unknown_fields=True):
    claim_id: Annotated[str | int, describe_field("The payer's own id for this payment, stored before it is sent.")]


class Finalized(Struct):
    board: BoardSlug
    period: DatedPeriodName
    revision: Annotated[int, describe_field("Starts at 1, and increments each time a different list is finalized.")]
    finalized_at: Annotated[datetime, describe_field("When this revision was finalized.")]
    total: Annotated[
        int, describe_field("The number of awards in the requested rankings or, on finalizing, in the whole list.")
    ]
    stale: Annotated[bool, describe_field("Whether finalizing again would change anyone's tier, or need `top_ups`.")]


class Awards(Finalized):
    awards: Annotated[
        list[ShownAward], describe_field("In rank order. Hidden and erased players are omitted without renumbering.")
    ]
    next_cursor: NextCursor


class EntrantAwards(Struct):
    awards: Annotated[list[ShownAward], describe_field("The awards of each period's latest revision, newest first.")]
    next_cursor: NextCursor


def _get_list_fields(
    board: BoardSnapshot, award_list: AwardList, total: int
) -> tuple[str, str, int, datetime, int, bool]:
    """Returns the values of the fields of `Finalized`, in order."""
    return (
        board.slug or "",
        award_list.period,
        award_list.revision or 0,
        award_list.finalized_at,
        total,
        award_list.stale,
    )


def _find_section(board: BoardSnapshot, award_list: AwardList, query: AwardsQuery) -> AwardSection:
    if query.of == "all" and query.segment is None and query.division is None:
        return lists.build_full_section(award_list)
    return lists.find_section(award_list, _get_requested_section_name(board, award_list, query))


def _get_requested_section_name(board: BoardSnapshot, award_list: AwardList, query: AwardsQuery) -> str:
    if query.segment is not None and query.of != "players":
        raise Invalid("segment", f"cannot be combined with `of={query.of}`.")
    if query.of == "league":
        return _get_league_section_name(board, award_list, query.division)
    if query.division is not None:
        raise Invalid("division", "needs `of=league`.")
    if query.segment is None:
        scope = TEAMS if query.of == "teams" else PLAYERS
    elif not query.segment:
        return EVERY_SEGMENT
    else:
        name, _, value = query.segment.partition(":")
        scope = Scope(check_id("segment", name), check_text("segment", value))
    # `award_list` may have tiers for an audience that the board has since removed.
    if get_audience(scope) not in {*board.rules.audiences, *(tier.audience for tier in award_list.tiers)}:
        field = "of" if scope.of_teams else "segment"
        raise Invalid(field, f"this board has no rankings for {truncate_text(get_audience(scope))}.")
    return get_section_name(scope)


def _get_league_section_name(board: BoardSnapshot, award_list: AwardList, division: str | None) -> str:
    state = read_period_state(Database(), board.id, award_list.period)
    if not (league := state.league if state else board.rules.league):
        raise Invalid("of", "this board has no league.")
    if division is None:
        return FOR_LEAGUE
    if division not in league.divisions:
        raise Invalid("division", f"must be one of: {', '.join(league.divisions)}.")
    return get_section_name(Scope(division=division))


class AwardsView(ApiView):
    @define_operation("list_awards")
    def get(self, board: BoardSnapshot, query: AwardsQuery) -> Awards:
        """A period's finalized awards. Pagination by `cursor` stays in one revision and skips no award."""
        period = select_ranking(board, query.period).period.name
        award_list = lists.find_list(board.id, period, query.revision, query.cursor)
        section = _find_section(board, award_list, query)
        entrant = None if query.player is None else check_id("player", query.player)
        if query.cursor is not None and query.offset:
            raise Invalid("offset", "cannot be combined with `cursor`.")
        awards, next_cursor = lists.read_award_page(section, entrant, query.cursor, query.offset, query.limit)
        if self.caller and self.caller.can_access(board.id):
            awards = attach_claims(awards)
        return Awards(*_get_list_fields(board, award_list, lists.count_awards(section)), awards, next_cursor)


class FinalizeView(ApiView):
    @define_operation("finalize_awards", AdminKey)
    def post(self, board: BoardSnapshot, query: FinalizeQuery) -> Finalized:
        """Finalize an ended period's awards now. If an existing list would differ, this creates a new revision."""
        selection = select_ranking(board, query.period)
        award_list, _ = finalization.finalize_awards(
            selection, self.get_moderator().actor, current_tiers=query.tiers == "current", top_ups=query.top_ups
        )
        return Finalized(*_get_list_fields(board, award_list, lists.count_awards(lists.build_full_section(award_list))))


class EntrantAwardsView(ApiView):
    @define_operation("list_player_awards", ReadKeyOrToken)
    def get(self, query: EntrantQuery) -> EntrantAwards:
        """One player's or team's awards, on every board that the key can access. A token gets its player's."""
        board_ids = self.caller.boards if self.caller else None
        if token := self.token:
            if query.team is not None or query.player not in (None, token.player, token.issued_to):
                raise Forbidden("A token lists only its own player's awards.")
            entrant, board_ids = token.player, frozenset(get_readable_boards(token).values_list("pk", flat=True))
        elif query.team is None and query.player is not None:
            entrant = check_id("player", query.player)
        elif query.player is None and query.team is not None:
            entrant = check_id("team", query.team)
        else:
            raise Invalid(None, "Give either `player` or `team`.")
        awards, next_cursor = lists.list_entrant_awards(
            entrant,
            of_teams=query.team is not None,
            board_ids=board_ids,
            claimed=query.claimed,
            cursor=query.cursor,
            limit=query.limit,
        )
        return EntrantAwards(attach_claims(awards), next_cursor)


class ClaimView(ApiView):
    @define_operation("claim_award", WriteKeyOrToken, replies={200: (ShownAward, ErasedAward)})
    def post(self, id: str, body: SentClaim) -> ShownAward | ErasedAward:
        """Record that an award is being paid. A retry with the same `claim_id` returns 200, and any other 409."""
        claim_id = check_id("claim_id", body.claim_id)
        board_id, entrant = claims.find_award_owner(id)
        if self.token:
            check_own_claim(self.token, id, board_id, entrant)
        elif not (self.caller and self.caller.can_access(board_id)):
            raise Forbidden(CanAccessBoard.message)
        return claims.claim_award(id, claim_id, board_id, entrant)


OPENAPI_TAGS = {"Awards": "Ranks and rewards, finalized after a period has ended."}
PATH_PARAMETERS = {"id": "The award's `id`."}

urlpatterns = [
    path("boards/<str:slug>/awards", AwardsView.as_view()),
    path("boards/<str:slug>/awards/finalize", FinalizeView.as_view()),
    path("awards", EntrantAwardsView.as_view()),
    path("awards/<str:id>/claim", ClaimView.as_view()),
]
