"""Decoding sorted-set members into API entries."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Raw, Struct, UnsetType

from rankings.engine.read.awarded import get_awarded_tiers
from rankings.engine.read.selection import Selection
from rankings.rules.board import Rules
from rankings.rules.order import Order
from rankings.rules.periods import to_datetime
from rankings.rules.scores import Number, to_number
from rankings.rules.shapes import PlayerId, PlayerName, describe_field
from rankings.rules.tiers import Tier
from rankings.rules.windows import Window


class EntryStatistics(Struct, gc=False, kw_only=True):
    tiebreaks: Annotated[dict[str, int] | UnsetType, describe_field("On a board with tiebreaks, their values.")] = UNSET
    attempts: Annotated[int | UnsetType, describe_field("On a `ratio` board, their attempts in all.")] = UNSET
    played: Annotated[int | UnsetType, describe_field("On a board of matches, how many the player has played.")] = UNSET
    won: Annotated[int | UnsetType, describe_field("Of those, how many they came first in alone.")] = UNSET
    drawn: Annotated[int | UnsetType, describe_field("How many they came first in with other sides.")] = UNSET
    lost: Annotated[int | UnsetType, describe_field("The rest.")] = UNSET


class Entry(EntryStatistics, gc=False):
    rank: Annotated[int, describe_field("1 is best.")]
    player: PlayerId
    name: PlayerName
    score: Annotated[Number, describe_field("Their plays in the period, folded by the board's `operator`.")]
    achieved_at: Annotated[datetime, describe_field("The time of the last play that changed their score or tiebreaks.")]
    tier: Annotated[
        str | UnsetType | None,
        describe_field("The first tier that fits, or once finalized the one awarded, or null."),
    ] = UNSET
    metadata: Annotated[
        Raw | UnsetType, describe_field("With `include=metadata`, that of the play that achieved the entry.")
    ] = UNSET
    rank_among: Annotated[int | UnsetType, describe_field("In a list of chosen players, the rank among them.")] = UNSET
    top_percent: Annotated[
        float | UnsetType, describe_field("In a lookup or among chosen players, 100 × rank / total, rounded up to 0.1.")
    ] = UNSET
    outside_top: Annotated[
        bool | UnsetType,
        describe_field("In a lookup or among chosen players, whether the player is beyond the board's `keep_top`."),
    ] = UNSET
    rank_exact: Annotated[
        bool | UnsetType,
        describe_field("False where the rank comes from the score table of a trimmed board, and may be a little off."),
    ] = UNSET


def get_tier_bounds(selection: Selection, total: int) -> list[int | bytes]:
    return compute_tier_bounds(selection.tiers, selection.order, selection.decimals, total)


def compute_tier_bounds(tiers: Iterable[Tier], order: Order, decimals: int, total: int) -> list[int | bytes]:
    """Returns each tier's bound: its worst rank or, for `min_score`, an exclusive upper bound on sort keys."""
    return [
        (tier.get_last_rank(total) or 0)
        if tier.min_score is None
        else order.get_inclusive_bound(tier.min_score, decimals)
        for tier in tiers
    ]


def find_tier_index(bounds: list[int | bytes], rank: int, member: bytes) -> int | None:
    for index, bound in enumerate(bounds):
        if rank <= bound if isinstance(bound, int) else member < bound:
            return index
    return None


def build_entries(selection: Selection, total: int, ranked: Iterable[tuple[int, bytes]]) -> list[Entry]:
    order, decimals, rules = selection.order, selection.decimals, selection.board.rules
    has_figures = rules.tiebreaks or order.is_ratio or order.has_record
    bounds = get_tier_bounds(selection, total) if selection.has_tiers and not selection.award_list else None
    entries = []
    for rank, member in ranked:
        player, name, units, achieved_at = order.decode_member(member)
        entry = Entry(rank, player, name, to_number(units, decimals), to_datetime(achieved_at))
        if bounds is not None:
            index = find_tier_index(bounds, rank, member)
            entry.tier = None if index is None else selection.tiers[index].name
        if has_figures:
            add_statistics(entry, rules, order, member)
        entries.append(entry)
    if selection.award_list and selection.has_tiers:
        entrants = [entry.player for entry in entries]
        awarded = get_awarded_tiers(selection, selection.ranking.scope, entrants) if selection.tiers else {}
        for entry in entries:
            entry.tier = awarded.get(entry.player)
    return entries


def add_statistics(entry: EntryStatistics, rules: Rules, order: Order, member: bytes) -> None:
    """Sets the tiebreaks, attempts and match record of `entry`, where `rules` and `order` have them."""
    if rules.tiebreaks:
        entry.tiebreaks = dict(zip(rules.tiebreak_names, order.decode_tiebreaks(member), strict=True))
    if order.is_ratio:
        entry.attempts = order.decode_ratio_totals(member)[1]
    if order.has_record and any(record := order.decode_match_record(member)):
        entry.played, (entry.won, entry.drawn, entry.lost) = sum(record), record


def build_window_entries(selection: Selection, window: Window) -> list[Entry]:
    return build_entries(
        selection, window.total, selection.order.assign_ranks(window.members, window.position, window.rank)
    )
