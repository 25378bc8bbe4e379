"""Removing erased players from journal entries, which stay in place for a running load or a Redis that is behind.

A redacted entry still applies. Its `before` member is the sort key alone, which `apply.lua` resolves to the member that
Redis holds. Its `after` member has an anonymous id, until the entry that hid the player removes it.
"""

from collections.abc import Collection, Mapping
from itertools import batched

from django.db import transaction

from rankings.engine.redis.journal import ChangeSet, RankingDelta
from rankings.engine.sql.database import Database
from rankings.engine.sql.journal import find_entries_containing
from rankings.engine.sync import journal_sync
from rankings.models import JournalEntry, Ranking
from rankings.rules.matches import generate_anonymous_id
from rankings.rules.order import encode_member
from rankings.rules.scopes import TEAMS

BATCH_SIZE = 100


def redact_journal(board_id: int, last_number: int, player_ids: Collection[str]) -> None:
    """Redacts `player_ids` in the entries up to `last_number`, by which they must have left every served ranking."""
    anonymous_ids = {player_id: generate_anonymous_id() for player_id in player_ids}
    entry_keys = {
        key
        for player_id in player_ids
        for key in find_entries_containing(Database(), board_id, last_number, encode_member(b"", player_id, ""))
    }
    # Newest first: a reader that gets a redacted `after` then also gets the redacted `before` that removes it.
    for batch in batched(sorted(entry_keys, reverse=True), BATCH_SIZE, strict=False):
        with transaction.atomic():
            # Locked, so that concurrent erasures do not overwrite each other's redactions.
            entries = list(JournalEntry.objects.filter(pk__in=batch).order_by("pk").select_for_update())
            for entry in entries:
                entry.changes = _redact_changes(board_id, bytes(entry.changes), anonymous_ids)
            JournalEntry.objects.bulk_update(entries, ["changes"])


def _redact_changes(board_id: int, changes: bytes, anonymous_ids: Mapping[str, str]) -> bytes:
    revision, sections = journal_sync.decode_changes(changes)
    rankings = Ranking.objects.filter(board_id=board_id, name__in=[section.name for section in sections])
    # A team may have the same id as a player.
    team_rankings = {name for name, scope in rankings.values_list("name", "scope") if scope == TEAMS.text}
    for section in sections:
        if section.name not in team_rankings:
            _redact_section(section, anonymous_ids)
    return journal_sync.serialize_changes(ChangeSet(0, "", "", revision, sections))


def _redact_section(section: RankingDelta, anonymous_ids: Mapping[str, str]) -> None:
    for index, stored_member in enumerate(section.members):
        sort_key, entrant = stored_member[: section.key_width], stored_member[section.key_width :].partition(b"\0")[0]
        if replacement_id := anonymous_ids.get(entrant.decode()):
            is_before = index % 2 == 0
            section.members[index] = sort_key if is_before else encode_member(sort_key, replacement_id, "")
