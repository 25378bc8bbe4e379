"""Queries for finalized awards: a period's list, or one entrant's awards across boards."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from django.db.models import BigIntegerField, Exists, ExpressionWrapper, F, OuterRef, Q, QuerySet

from players.models import Player
from rankings.engine.sql.database import Database
from rankings.features.awards.shapes import ShownAward, serialize_award
from rankings.features.awards.sql import count_excluded_awards
from rankings.models import Award, AwardList, AwardSection, Claim, ListState
from rankings.models.fields import NUMBER_BITS, get_packed_range
from rankings.rules import clock
from rankings.rules.periods import to_micros
from rankings.rules.problems import Invalid, NotFound
from rankings.rules.scopes import TEAMS


class AwardPage(NamedTuple):
    awards: list[ShownAward]
    next_cursor: str | None


def get_list_revisions(board_id: int, period: str) -> QuerySet[AwardList]:
    """Returns every revision of the list for `period`, including withdrawn ones, newest first."""
    return AwardList.objects.filter(board_id=board_id, period=period, revision__isnull=False).order_by("-revision")


def get_visible_lists() -> QuerySet[AwardList]:
    """Returns the lists that are visible to readers.

    A list that was finalized early because of a clock error is excluded even before a job withdraws it.
    """
    states = (ListState.CURRENT, ListState.REPLACED)
    lists = AwardList.objects.filter(state__in=states, ends_at__lte=clock.get_time(), board__slug__isnull=False)
    return lists.select_related("board")


def get_current_lists() -> QuerySet[AwardList]:
    return get_visible_lists().filter(state=ListState.CURRENT)


def find_list(board_id: int, period: str, revision: int | None = None, cursor: str | None = None) -> AwardList:
    """Returns the revision that `revision` or `cursor` identifies, or by default the current one."""
    lists = get_visible_lists().filter(board_id=board_id, period=period).order_by("-revision")
    if not lists.exists():
        raise NotFound(f"The awards for {period} have not been finalized.", code="not_finalized")
    if revision is not None:
        lists = lists.filter(revision=revision)
    if cursor is not None:
        finalized_at, key = _parse_cursor(cursor)
        award_list = lists.filter(pk=key >> NUMBER_BITS).first()
        # After a restore, another list may have the same key and revision.
        if not award_list or to_micros(award_list.finalized_at) != finalized_at:
            raise NotFound(
                "The revision of `cursor` no longer exists or differs from `revision`.", code="no_such_revision"
            )
        return award_list
    if award_list := lists.first():
        return award_list
    raise NotFound(f"The awards for {period} have no revision {revision}.", code="no_such_revision", field="revision")


def _parse_cursor(cursor: str) -> tuple[int, int]:
    if not (parts := re.fullmatch(r"([0-9a-f]{1,15})-([0-9a-f]{1,15}|[0-7][0-9a-f]{15})", cursor)):
        raise Invalid("cursor", "must be the `next_cursor` of an earlier reply.")
    return int(parts[1], 16), int(parts[2], 16)


def _encode_cursor(award_list: AwardList, award: Award) -> str:
    return f"{to_micros(award_list.finalized_at):x}-{award.pk:x}"


def build_full_section(award_list: AwardList) -> AwardSection:
    """Returns an unsaved section that spans all of `award_list`."""
    first_key, last_key = get_packed_range(award_list.pk)
    return AwardSection(award_list=award_list, first_key=first_key, last_key=last_key, total=award_list.total)


def find_section(award_list: AwardList, name: str) -> AwardSection:
    """Returns the section `name` of `award_list`, or an empty unsaved one if it has no awards."""
    empty = AwardSection(award_list=award_list, name=name, first_key=0, last_key=-1, total=0)
    return award_list.sections.filter(name=name).first() or empty


def get_section_awards(section: AwardSection) -> QuerySet[Award]:
    """Returns the awards of `section` in order. Hidden and erased players are omitted without renumbering."""
    return _get_awards_in_range(section.first_key, section.last_key)


def count_awards(section: AwardSection) -> int:
    return section.total - count_excluded_awards(Database(), section.first_key, section.last_key)


def read_award_page(
    section: AwardSection, entrant: str | None, cursor: str | None, offset: int, limit: int
) -> AwardPage:
    """Reads one page of the awards in `section`, filtered by `entrant` unless that is None."""
    award_list, start = section.award_list, section.first_key
    if cursor is not None:
        start = max(start, _parse_cursor(cursor)[1] + 1)
    elif offset and entrant is None:
        # `offset` counts stored rows, so hiding a player between two pages moves no later award forward.
        start, offset = start + offset, 0
    if start > section.last_key:
        return AwardPage([], None)
    awards = _get_awards_in_range(start, section.last_key, entrant)
    rows = list(awards[offset : offset + limit + 1])
    next_cursor = _encode_cursor(award_list, rows[limit - 1]) if rows[limit:] else None
    return AwardPage([serialize_award(award_list, award) for award in rows[:limit]], next_cursor)


def list_entrant_awards(
    entrant: str,
    *,
    of_teams: bool = False,
    board_ids: Collection[int] | None = None,
    claimed: bool | None = None,
    cursor: str | None = None,
    limit: int = 100,
) -> AwardPage:
    """Lists the current awards of `entrant`, newest first, using the index `award_by_player`."""
    lists = get_current_lists() if board_ids is None else get_current_lists().filter(board_id__in=board_ids)
    awards = _filter_by_entrant(_get_visible_awards_in(lists), entrant).order_by("-key")
    awards = awards.filter(scope=TEAMS.text) if of_teams else awards.exclude(scope=TEAMS.text)
    if claimed is not None:
        is_claimed = Exists(Claim.objects.filter(pk=OuterRef("public_id")))
        awards = awards.filter(is_claimed if claimed else ~is_claimed)
    if cursor is not None:
        awards = awards.filter(key__lt=_parse_cursor(cursor)[1])
    rows = attach_lists(list(awards[: limit + 1]))
    next_cursor = _encode_cursor(*rows[limit - 1]) if rows[limit:] else None
    return AwardPage([serialize_award(award_list, award) for award_list, award in rows[:limit]], next_cursor)


def find_award(public_id: str) -> tuple[AwardList, Award] | None:
    """Finds an award in its period's current revision, unless its player is hidden."""
    rows = attach_lists(list(_get_visible_awards_in(get_current_lists()).filter(public_id=public_id)))
    return rows[0] if rows else None


def attach_lists(awards: Sequence[Award]) -> list[tuple[AwardList, Award]]:
    """Pairs each award with its list."""
    lists = AwardList.objects.select_related("board").in_bulk({award.list_id for award in awards})
    return [(lists[award.list_id], award) for award in awards if award.list_id in lists]


def _get_awards_in_range(first_key: int, last_key: int, entrant: str | None = None) -> QuerySet[Award]:
    awards: QuerySet = (
        _get_visible_awards().alias(key=F("pk"))
        if entrant is None
        else _filter_by_entrant(_get_visible_awards(), entrant)
    )
    return awards.filter(key__range=(first_key, last_key)).order_by("key")


def _get_visible_awards() -> QuerySet[Award]:
    is_hidden = Exists(Player.objects.filter(pk=OuterRef("player"), hidden=True))
    return Award.objects.exclude(player="").filter(Q(scope=TEAMS.text) | ~is_hidden)


def _filter_by_entrant(awards: QuerySet[Award], entrant: str) -> QuerySet:
    """Filters `awards` by `entrant`. The alias `key` is unindexed, so the planner uses `award_by_player`."""
    return awards.filter(player=entrant).alias(key=ExpressionWrapper(F("pk") + 0, BigIntegerField()))


def _get_visible_awards_in(lists: QuerySet[AwardList]) -> QuerySet[Award]:
    awards = _get_visible_awards().alias(owner=F("id").bitrightshift(NUMBER_BITS))
    return awards.filter(Exists(lists.filter(pk=OuterRef("owner"))))
