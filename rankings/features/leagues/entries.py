"""Building a cohort's API entries and assigning their tiers."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated, NamedTuple

from msgspec import UNSET, UnsetType

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.read.entries import EntryStatistics, add_statistics, compute_tier_bounds, find_tier_index
from rankings.features.leagues.sql import Occupant
from rankings.rules.board import Rules
from rankings.rules.cohort_results import CohortResult, get_seat_zone, unpack_result
from rankings.rules.leagues import League, Zone
from rankings.rules.order import Order, encode_member
from rankings.rules.periods import to_datetime
from rankings.rules.scores import Number, to_number
from rankings.rules.shapes import PlayerId, PlayerName, describe_field
from rankings.rules.tiers import FOR_LEAGUE, Tier


class CohortEntry(EntryStatistics, gc=False):
    rank: Annotated[int, describe_field("In the cohort. 1 is best, and the first achiever wins a tie.")]
    player: PlayerId
    name: PlayerName
    score: Annotated[
        Number | None, describe_field("The score in the period. Null for unranked players, who are listed last.")
    ]
    achieved_at: Annotated[
        datetime | None, describe_field("The time of the last play that changed their score or tiebreaks.")
    ]
    zone: Annotated[Zone, describe_field("Whether this rank is promoted, stays in its division or is demoted.")]
    tier: Annotated[
        str | UnsetType | None, describe_field("In a division with tiers, the first matching tier, or null.")
    ] = UNSET


class SettledRow(NamedTuple):
    rank: int
    seat_index: int
    player: str
    sort_key: bytes  # empty for an unranked player


def filter_division_tiers(
    board: BoardSnapshot, tiers: Sequence[Tier], league: League, division: int
) -> dict[int, Tier]:
    """Returns the `tiers` that apply to `division`, by index. Matches its name in `league` or in the latest rules."""
    latest_league = board.latest.rules.league or league
    names = (None, league.divisions[division], latest_league.map_division_name(league, division))
    return {index: tier for index, tier in enumerate(tiers) if tier.audience == FOR_LEAGUE and tier.division in names}


def iter_tier_indexes(tiers: Sequence[Tier], rules: Rules, order: Order, sort_keys: Sequence[bytes]) -> Iterator[int]:
    """Yields a tier index for each of a cohort's ordered `sort_keys`, and stops at the first that has no tier."""
    bounds = compute_tier_bounds(tiers, order, rules.decimals, len(sort_keys))
    for rank, sort_key in enumerate(sort_keys, 1):
        index = find_tier_index(bounds, rank, sort_key)
        if index is None:
            return
        yield index


def list_settled_rows(result: CohortResult, occupants: Sequence[Occupant]) -> list[SettledRow]:
    """Lists a settled table in rank order. Hidden and erased players are omitted without renumbering."""
    visible_players = {seat_index: player for seat_index, player, hidden in occupants if not hidden}
    rows = enumerate(zip(result.seat_indexes, result.sort_keys, strict=True), 1)
    return [
        SettledRow(rank, seat_index, visible_players[seat_index], sort_key)
        for rank, (seat_index, sort_key) in rows
        if seat_index in visible_players
    ]


def build_running_entries(
    board: BoardSnapshot,
    league: League,
    division: int,
    members: list[bytes],
    unranked: dict[str, str],
    tiers: Sequence[Tier],
) -> list[CohortEntry]:
    """Ranks a running cohort. `members` may be in any order, and `unranked` maps player ids to names."""
    rules, order, members = board.rules, board.order, sorted(members)
    zones = league.list_zones(division, len(members), len(members) + len(unranked))
    entries = [_build_entry(rules, order, rank, member, zones[rank - 1]) for rank, member in enumerate(members, 1)]
    for rank, (player, name) in enumerate(unranked.items(), len(members) + 1):
        entries.append(CohortEntry(rank, player, name or player, None, None, zones[rank - 1]))
    return _set_tiers(entries, tiers, iter_tier_indexes(tiers, rules, order, members)) if tiers else entries


def build_settled_entries(
    zones: str, packed_result: bytes, occupants: Sequence[Occupant], names: dict[str, str], tiers: Sequence[Tier]
) -> list[CohortEntry]:
    """Builds a settled cohort's entries. Tiers skip hidden players, as finalizing now would."""
    result = unpack_result(packed_result)
    (rules, order), rows, entries = result.reader, list_settled_rows(result, occupants), []
    for rank, seat_index, player, sort_key in rows:
        name, zone = names.get(player, ""), get_seat_zone(zones, seat_index)
        if sort_key:
            entries.append(_build_entry(rules, order, rank, encode_member(sort_key, player, name), zone))
        else:
            entries.append(CohortEntry(rank, player, name or player, None, None, zone))
    sort_keys = [row.sort_key for row in rows if row.sort_key]
    return _set_tiers(entries, tiers, iter_tier_indexes(tiers, rules, order, sort_keys)) if tiers else entries


def _build_entry(rules: Rules, order: Order, rank: int, member: bytes, zone: Zone) -> CohortEntry:
    player, name, units, achieved_at = order.decode_member(member)
    entry = CohortEntry(rank, player, name, to_number(units, rules.decimals), to_datetime(achieved_at), zone)
    add_statistics(entry, rules, order, member)
    return entry


def _set_tiers(entries: list[CohortEntry], tiers: Sequence[Tier], tier_indexes: Iterator[int]) -> list[CohortEntry]:
    for entry in entries:
        index = next(tier_indexes, None)
        entry.tier = None if index is None else tiers[index].name
    return entries
