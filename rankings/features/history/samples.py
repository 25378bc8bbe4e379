"""Reading a period's samples, excluding players who have since been hidden or erased."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Annotated, NamedTuple

from django.db.models import QuerySet
from msgspec import UNSET, Struct, UnsetType

from rankings.engine.read.borders import Border
from rankings.engine.read.selection import Selection
from rankings.engine.write.entrants import find_public_names
from rankings.models import Sample, SampledEntry
from rankings.rules.periods import to_micros
from rankings.rules.scores import Number, to_number
from rankings.rules.shapes import PlayerId, describe_field

SAMPLED_TOP_SIZE = 100
# MAX_POINTS is large enough for all of a period's hourly samples.
MAX_POINTS, MAX_TOP_LISTS = 1000, 100


class PastEntry(Struct):
    rank: Annotated[int, describe_field("The player's rank at that time, among players who are still visible.")]
    player: PlayerId
    name: Annotated[str, describe_field("The player's current display name, or else their id.")]
    score: Annotated[Number, describe_field("The player's score at that time.")]


class HistoryPoint(Struct):
    at: Annotated[datetime, describe_field("The sample's time. For a period's final sample, the period's end.")]
    total: Annotated[int, describe_field("The number of ranked players.")]
    borders: Annotated[
        list[Border], describe_field("One for each tier that had entries, unless its last player is now hidden.")
    ]
    top: Annotated[
        list[PastEntry] | UnsetType, describe_field("The top 100, in each day's first sample and a period's final one.")
    ] = UNSET


class _Row(NamedTuple):
    tier: str | None
    rank: int
    player: str
    score: int


def get_samples(selection: Selection) -> QuerySet[Sample]:
    """Returns the period's samples, excluding any outside its bounds, which predate a season or calendar change."""
    name, _, starts_at, ends_at = selection.period
    board = selection.board
    samples = Sample.objects.filter(board_id=board.id, period=name, season_uid=board.get_season_uid(selection.period))
    return samples if ends_at is None else samples.filter(at__gte=starts_at, at__lte=ends_at)


def read_history_page(selection: Selection, before: int | None) -> tuple[list[HistoryPoint], int | None]:
    """Returns the latest points before the timestamp `before`, oldest first, and the next page's `before`."""
    samples = get_samples(selection).order_by("-at")
    candidates = list((samples if before is None else samples.filter(at__lt=before))[: MAX_POINTS + 1])
    page, top_count = list[Sample](), 0
    for sample in candidates[:MAX_POINTS]:
        top_count += sample.has_top
        if top_count > MAX_TOP_LISTS:
            break
        page.append(sample)
    return build_history_points(selection, page[::-1]), to_micros(page[-1].at) if len(page) < len(candidates) else None


def build_history_points(
    selection: Selection, samples: Sequence[Sample], *, with_tops: bool = True
) -> list[HistoryPoint]:
    """Reads the entries of `samples`, and builds one point for each sample."""
    entries = SampledEntry.objects.filter(sample__in=samples).order_by("pk")
    rows: dict[int, list[_Row]] = defaultdict(list)
    for sample_id, *row in (entries if with_tops else entries.exclude(tier=None)).values_list("sample", *_Row._fields):
        rows[sample_id].append(_Row(*row))
    names = find_public_names(row.player for sample_rows in rows.values() for row in sample_rows)
    points = []
    for sample in samples:
        visible_rows = [row for row in rows[sample.pk] if row.player in names]
        borders = [
            Border(row.tier, row.rank, to_number(row.score, sample.decimals)) for row in visible_rows if row.tier
        ]
        points.append(HistoryPoint(sample.at, sample.total, borders))
        if with_tops and sample.has_top:
            points[-1].top = _rerank_top(
                selection, (row for row in visible_rows if not row.tier), names, sample.decimals
            )
    return points


def _rerank_top(selection: Selection, rows: Iterable[_Row], names: Mapping[str, str], decimals: int) -> list[PastEntry]:
    """Renumbers `rows` to close the gaps left by hidden and erased players. Merged players keep the better entry."""
    entries: dict[str, PastEntry] = {}
    rank, sampled_rank = 0, None
    for row in rows:
        if row.player in entries:
            continue
        if row.rank != sampled_rank:
            rank = rank + 1 if selection.order.ties == "dense" else len(entries) + 1
        sampled_rank = row.rank
        entries[row.player] = PastEntry(rank, row.player, names[row.player], to_number(row.score, decimals))
    return list(entries.values())
