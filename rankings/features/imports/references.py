"""Deciding which imported plays count, from the imports that reference them.

An import references a play that it added, or that was logged already and is in its file. A replacement also drops the
plays that its file lacks. For each file name, only the latest active import that references or drops a play applies.
The play counts if any of those references it, with the content of the latest. A moderator's void, restore or correction
overrides this. A match is represented by its primary play.

A `Hold` row stores a reference or a drop. A `Withdrawal` row marks a play that an import or an undo voided.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from typing import NamedTuple

import msgspec
from django.db import transaction
from django.db.models import Q
from msgspec import Struct

from rankings.engine.sql import log
from rankings.engine.sql.database import Database, Row
from rankings.engine.sql.locks import lock_board
from rankings.engine.write.board_transaction import open_board_transaction
from rankings.engine.write.entrants import find_players, get_or_create_players, map_merged_ids
from rankings.features.imports import sql
from rankings.features.imports.deferred_recomputation import set_voided_without_recompute
from rankings.features.matches.former_players import record_former_players
from rankings.features.matches.storage import rebuild_secondary_plays
from rankings.features.moderation.service import update_voided_batch
from rankings.features.review.holding import reject_held_plays
from rankings.models import BoardState, Import, Play
from rankings.models.imports import Hold
from rankings.rules.matches import replace_player_ids
from rankings.rules.periods import to_datetime
from rankings.rules.plays import ValidatedPlay


class Content(Struct, frozen=True, array_like=True, gc=False):
    """The logged columns of a play that a file can correct."""

    player: str
    score: int
    decimals: int
    played_at: int
    attempts: int
    team: str | None
    details: str | None
    metadata: str | None
    age_seconds: int | None = None

    @property
    def players(self) -> list[str]:
        """Lists the play's player or, for a primary play, all players of its match."""
        return self._to_play().players

    def replace_player_ids(self, new_ids: Mapping[str, str]) -> Content:
        play = replace_player_ids(self._to_play(), new_ids)
        return msgspec.structs.replace(self, player=play.player, details=log.serialize_details(play.details))

    def _to_play(self) -> ValidatedPlay:
        details = log.read_details(self.details) if self.details else None
        return ValidatedPlay("", self.player, self.score, self.played_at, details=details)


def find_references_to_player(player: str) -> list[tuple[Hold, Content]]:
    """Finds the references whose content has `player`, on any side of a match."""
    # Only rows on which files differ have a content, and those have an index. In it, the details are JSON within JSON.
    escaped_id = msgspec.json.encode(msgspec.json.encode(player).decode()).decode()[1:-1]
    candidates = Hold.objects.filter(Q(player=player) | Q(content__contains=escaped_id), player__isnull=False)
    references = [(reference, msgspec.json.decode(reference.content or "", type=Content)) for reference in candidates]
    return [(reference, content) for reference, content in references if player in content.players]


def build_content(play: ValidatedPlay, decimals: int) -> Content:
    details = log.serialize_details(play.details)
    return Content(
        play.player,
        play.score,
        decimals,
        play.played_at,
        play.attempts,
        play.team,
        details,
        play.metadata,
        play.age_seconds,
    )


class ImportAssertion(NamedTuple):
    """Whether one import references or drops a play, and with what content."""

    dropped: bool = False
    content: Content | None = None  # None if it equals the logged content


REFERENCED, DROPPED = ImportAssertion(), ImportAssertion(dropped=True)


class ImportedPlay(Struct, gc=False):
    key: int
    id: str
    voided: bool
    has_void_marker: bool  # it has a `Withdrawal` row
    is_corrected: bool  # by a moderator
    is_stamped: bool  # it stated no time, so the server set `played_at`
    content: Content
    assertions: dict[int, ImportAssertion]  # by import id
    latest_by_name: dict[str, Import] = {}  # the latest active import with an assertion, by name digest
    referencing_imports: list[Import] = []  # those of `latest_by_name` that reference it, earliest first

    @property
    def is_voided_by_import(self) -> bool:
        return self.voided and self.has_void_marker

    @property
    def is_moderator_decided(self) -> bool:
        """Returns whether a moderator voided or restored it, so that no import may change `voided`."""
        return self.voided != self.has_void_marker

    @property
    def referencing_names(self) -> set[str]:
        """Returns the name digests under which an import references it."""
        return {name for name, record in self.latest_by_name.items() if not self.assertions[record.pk].dropped}


def find_imported(database: Database, board_id: int, ids: Collection[str]) -> dict[str, ImportedPlay]:
    """Returns the plays with `ids` that an import added, by id."""
    plays = {}
    for key, play_id, source, *row in sql.IMPORTED_BY_ID(database, [(board_id, play_id) for play_id in ids]):
        voided, is_marked, is_corrected, is_stamped = map(bool, row[:4])
        content = Content(*row[4:])
        plays[key] = ImportedPlay(
            key, play_id, voided, is_marked, is_corrected, is_stamped, content, {source: REFERENCED}
        )
    for key, import_id, dropped, text in sql.REFERENCES_BY_PLAY(database, [(key,) for key in plays]):
        plays[key].assertions[import_id] = ImportAssertion(
            bool(dropped), text and msgspec.json.decode(text, type=Content)
        )
    _resolve_references(plays.values())
    return {play.id: play for play in plays.values()}


def _resolve_references(plays: Collection[ImportedPlay]) -> None:
    import_ids = {import_id for play in plays for import_id in play.assertions}
    active = list(Import.objects.filter(pk__in=import_ids).active().order_by("turn", "pk"))

    @cache  # most plays in a batch have the same assertions
    def resolve_assertions(*assertions: tuple[int, bool]) -> tuple[dict[str, Import], list[Import]]:
        dropped = dict(assertions)
        latest = {name: record for record in active if record.pk in dropped for name in record.name_digests}
        return latest, [record for record in active if record in latest.values() and not dropped[record.pk]]

    for play in plays:
        play.latest_by_name, play.referencing_imports = resolve_assertions(
            *[(pk, each.dropped) for pk, each in play.assertions.items()]
        )


class Changes(NamedTuple):
    restored: int = 0
    voided: int = 0
    corrected: int = 0
    still_counting: int = 0  # plays that the import no longer references, but that still count


def apply_assertions(
    record: Import, assertions: Mapping[str, ImportAssertion | None], *, defer_recompute: bool = False
) -> Changes:
    """Stores the `assertions` of `record`, by play id, and updates those plays. None keeps the stored assertion.

    With `defer_recompute`, the caller must recompute the players' standings.
    """
    with transaction.atomic():
        database = Database()
        lock_board(database, record.board_id, players=None)
        assertions = _apply_player_merges(database, assertions)
        plays = list(find_imported(database, record.board_id, assertions).values())
        reference_rows = []
        for play in plays:
            if (assertion := assertions[play.id]) and assertion != play.assertions.get(record.pk):
                play.assertions[record.pk] = assertion
                reference_rows.append(_build_reference_row(play, record.pk, assertion))
        sql.PUT_REFERENCES(database, reference_rows)
        _resolve_references(plays)
        return _update_plays(database, record, plays, defer_recompute)


def _apply_player_merges(
    database: Database, assertions: Mapping[str, ImportAssertion | None]
) -> dict[str, ImportAssertion | None]:
    """Gives corrections the new ids of players who have been merged since their file was checked."""
    contents = {
        play_id: assertion.content for play_id, assertion in assertions.items() if assertion and assertion.content
    }
    new_ids = map_merged_ids(find_players(database, {player for each in contents.values() for player in each.players}))
    return dict(assertions) | {
        play_id: ImportAssertion(content=content.replace_player_ids(new_ids))
        for play_id, content in contents.items()
        if new_ids and not new_ids.keys().isdisjoint(content.players)
    }


def _update_plays(database: Database, record: Import, plays: Iterable[ImportedPlay], defer_recompute: bool) -> Changes:
    """Voids, restores and rewrites `plays` to agree with the imports that reference them."""
    keys_to_void, keys_to_restore, keys_to_dequeue, rewritten, still_counting = [], [], [], [], 0
    for play in plays:
        referencing_imports = play.referencing_imports
        was_referenced = not play.assertions.get(record.pk, DROPPED).dropped
        still_counting += was_referenced and not play.voided and bool(referencing_imports or play.is_moderator_decided)
        if play.is_moderator_decided:
            if not referencing_imports:
                keys_to_dequeue.append(play.key)
        elif not referencing_imports:
            if not play.voided:
                keys_to_void.append(play.key)
        else:
            content = play.assertions[referencing_imports[-1].pk].content
            if content and content != play.content and not play.is_corrected:
                rewritten.append((play, content))
            if play.voided:
                keys_to_restore.append(play.key)
    # A play is rewritten while it is voided, so that the standings of both its old and new content are recomputed.
    keys_to_rewrite = [play.key for play, _ in rewritten]
    _set_voided(record, [*keys_to_void, *keys_to_rewrite], True, defer_recompute and not keys_to_rewrite)
    _rewrite_plays(database, record.board_id, rewritten)
    _set_voided(record, [*keys_to_restore, *keys_to_rewrite], False, defer_recompute and not keys_to_rewrite)
    if keys_to_dequeue:  # a held play must not be approved once no import references it
        reject_held_plays(Play.objects.filter(pk__in=keys_to_dequeue))
    sql.INSERT_VOID_MARKERS(database, [(key, record.pk) for key in keys_to_void])
    sql.DELETE_VOID_MARKERS(database, [(key,) for key in keys_to_restore])
    return Changes(
        len(set(keys_to_restore) - set(keys_to_rewrite)), len(keys_to_void), len(keys_to_rewrite), still_counting
    )


def _set_voided(record: Import, keys: list[int], voided: bool, defer_recompute: bool) -> None:
    if keys and defer_recompute:
        set_voided_without_recompute(record.board_id, keys, voided=voided)
    elif keys:
        update_voided_batch(record.board_id, Play.objects.filter(pk__in=keys), voided=voided)


def _rewrite_plays(database: Database, board_id: int, rewritten: list[tuple[ImportedPlay, Content]]) -> None:
    if not rewritten:
        return
    # The imports that matched the logged content need a copy of it, in case the correction is undone.
    copies = [
        _build_reference_row(play, import_id, ImportAssertion(content=play.content))
        for play, _ in rewritten
        for import_id, assertion in play.assertions.items()
        if assertion == REFERENCED
    ]
    sql.PUT_REFERENCES(database, copies)
    get_or_create_players(database, {content.player: "" for _, content in rewritten})
    sql.REWRITE_PLAYS(database, [(play.key, *msgspec.structs.astuple(content)) for play, content in rewritten])
    for play, content in rewritten:
        record_former_players(board_id, play.key, play.content.players, content.players)
    moved = [
        (play.key, new)
        for play, new in rewritten
        if (new.player, new.played_at) != (play.content.player, play.content.played_at)
    ]
    Play.objects.filter(pk__in=[key for key, _ in moved]).update(stamped=False)
    # `latest_at` must be at least the time of each of the player's earlier plays.
    latest = {content.player: content.played_at for _, content in sorted(moved, key=lambda pair: pair[1].played_at)}
    sql.RAISE_LATEST(database, [(board_id, player, played_at) for player, played_at in latest.items()])
    times = [to_datetime(content.played_at) for _, content in rewritten]
    BoardState.objects.filter(pk=board_id, earliest_at__gt=min(times)).update(earliest_at=min(times))
    BoardState.objects.filter(pk=board_id, latest_at__lt=max(times)).update(latest_at=max(times))
    if primary_keys := [play.key for play, content in rewritten if len(content.players) > 1]:
        with open_board_transaction(board_id, players=None) as board_tx:
            rebuild_secondary_plays(board_tx, primary_keys)


def _build_reference_row(play: ImportedPlay, import_id: int, assertion: ImportAssertion) -> Row:
    if assertion.content is None:
        return play.key, import_id, assertion.dropped, None, None
    return (
        play.key,
        import_id,
        assertion.dropped,
        msgspec.json.encode(assertion.content).decode(),
        assertion.content.player,
    )
