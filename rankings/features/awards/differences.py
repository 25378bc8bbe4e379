"""Differences between two revisions of an award list, computed one page of positions at a time."""

from collections.abc import Iterator
from typing import NamedTuple

from rankings.features.awards.shapes import ShownAward, serialize_award
from rankings.models import Award, AwardList
from rankings.models.fields import get_packed_range, pack_id

DIFFERENCES_PER_PAGE = 5000


class Difference(NamedTuple):
    position: int
    player: str
    before: ShownAward | None
    after: ShownAward | None

    @property
    def award(self) -> ShownAward:
        """Returns `after` or else `before`. Both have the same id and scope."""
        award = self.after or self.before
        assert award
        return award


def has_awards_from(position: int, *lists: AwardList) -> bool:
    return any(
        Award.objects.filter(pk__range=(pack_id(award_list.pk, position), get_packed_range(award_list.pk)[1])).exists()
        for award_list in lists
    )


def list_differences(old: AwardList, new: AwardList, start: int) -> list[Difference]:
    """Lists the awards whose tier, reward or score changed, for the page of positions that begins at `start`.

    A change of rank alone is ignored, because hiding one player changes every rank below. An award is listed at
    its position in `new`, or at its position in `old` if it was removed.
    """
    before, after = _read_page(old, start), _read_page(new, start)
    removed_ids = before.keys() - after.keys()
    removed_ids -= _find_awards_by_id(new, list(removed_ids)).keys()
    before |= _find_awards_by_id(old, list(after.keys() - before.keys()))
    differences = [
        Difference(
            before[public_id].id - pack_id(old.pk, 0),
            before[public_id].player,
            serialize_award(old, before[public_id]),
            None,
        )
        for public_id in removed_ids
    ]
    for public_id, award in after.items():
        old_award, new_award = (
            serialize_award(old, before[public_id]) if public_id in before else None,
            serialize_award(new, award),
        )
        if old_award is None or (old_award.tier, old_award.reward, old_award.score) != (
            new_award.tier,
            new_award.reward,
            new_award.score,
        ):
            differences.append(Difference(award.id - pack_id(new.pk, 0), award.player, old_award, new_award))
    return sorted(differences, key=lambda difference: (*difference[:2], difference.award.id))


def iter_differences(old: AwardList, new: AwardList) -> Iterator[Difference]:
    start = 0
    while has_awards_from(start, old, new):
        yield from list_differences(old, new, start)
        start += DIFFERENCES_PER_PAGE


def _read_page(award_list: AwardList, start: int) -> dict[str, Award]:
    key_range = (pack_id(award_list.pk, start), pack_id(award_list.pk, start + DIFFERENCES_PER_PAGE - 1))
    return {award.public_id: award for award in Award.objects.filter(pk__range=key_range) if award.public_id}


def _find_awards_by_id(award_list: AwardList, public_ids: list[str]) -> dict[str, Award]:
    awards_by_id: dict[str, Award] = {}
    for start in range(0, len(public_ids), 500):
        awards = Award.objects.filter(public_id__in=public_ids[start : start + 500])
        awards_by_id |= {award.public_id or "": award for award in awards if award.list_id == award_list.pk}
    return awards_by_id
