"""Classifying each row of a file by its effect on the board."""

from typing import NamedTuple

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.sql import log
from rankings.engine.sql.database import Database
from rankings.engine.write.validation import PlayValidator
from rankings.features.imports.earlier_imports import EarlierImports
from rankings.features.imports.file_plays import FilePlay, RowAction
from rankings.features.imports.options import AmbiguousInputError
from rankings.features.imports.references import ImportedPlay, find_imported
from rankings.features.imports.sql import open_index_snapshot
from rankings.models import BoardState
from rankings.rules import clock
from rankings.rules.matches import check_duplicate_match, hash_sides, is_anonymous
from rankings.rules.plays import ValidatedPlay, check_duplicate_play
from rankings.rules.problems import Conflict, Problem


class _ImportScope(NamedTuple):
    name_digests: frozenset[str]
    is_replacing: bool


def assign_row_actions(
    board: BoardSnapshot, batch: list[FilePlay], earlier: EarlierImports, *, include_erased: bool
) -> None:
    """Sets each row's `action` and any missing `played_at`. Raises a Problem with the invalid row's index."""
    with open_index_snapshot(board.id) as database:
        # A board's first file is often its largest, and has nothing to be compared with.
        has_plays = BoardState.objects.filter(pk=board.id, arrivals__gt=0).exists()
        validator = PlayValidator(database, board, [item.play for item in batch if has_plays], clock.get_time())
        anonymous = _find_anonymous_matches(database, board, validator)
        imported = find_imported(database, board.id, validator.originals_by_id.keys() | anonymous.keys())
    if include_erased and not board.rules.takes_matches:
        validator.erased_ids.clear()
    scope = _ImportScope(earlier.name_digests, earlier.is_replacing)
    indexes_to_validate = []
    for index, item in enumerate(batch):
        play = item.play
        if play.id in anonymous and play.id in imported:
            # Use the anonymized match from the log, so that the file cannot restore the player.
            item.play, item.action = anonymous[play.id], _classify_anonymous_match(item, imported[play.id], scope)
        elif item.action is RowAction.ERASED or play.id in validator.erased_ids:
            item.action = RowAction.ERASED
        elif original := validator.originals_by_id.get(play.id):
            try:
                item.action = _classify_logged_row(item, original, imported.get(play.id), scope)
            except Problem as problem:
                raise problem.set_index(index) from None
            if not play.time_stated:
                play.played_at, play.time_stated = original.played_at, True
        if item.action in (RowAction.NEW, RowAction.CORRECTED):
            validator.originals_by_id.pop(play.id, None)
            indexes_to_validate.append(index)
    try:
        validator.validate_plays([batch[index].play for index in indexes_to_validate], historic=True)
    except Problem as problem:
        raise problem.set_index(indexes_to_validate[problem.index or 0]) from None


def _find_anonymous_matches(
    database: Database, board: BoardSnapshot, validator: PlayValidator
) -> dict[str, ValidatedPlay]:
    """Finds those of a batch's matches that are logged, and from which a player has been erased."""
    if not board.rules.takes_matches:
        return {}
    exported = {
        match.id: match for match in validator.originals_by_id.values() if any(map(is_anonymous, match.players))
    }
    return exported | log.read_original_plays(database, board.id, board.rules, validator.erased_ids)


def _classify_anonymous_match(item: FilePlay, logged: ImportedPlay, scope: _ImportScope) -> RowAction:
    if item.voided:
        return _classify_voided_row(logged, scope)
    return RowAction.RESTORED if logged.is_voided_by_import else RowAction.EXCLUDED


def _classify_voided_row(logged: ImportedPlay, scope: _ImportScope) -> RowAction:
    """Classifies a row with `voided` set whose play is logged."""
    may_void = scope.is_replacing and not scope.name_digests.isdisjoint(logged.latest_by_name)
    return RowAction.VOIDED if may_void and not logged.voided else RowAction.UNCHANGED


def _classify_logged_row(
    item: FilePlay, original: ValidatedPlay, logged: ImportedPlay | None, scope: _ImportScope
) -> RowAction:
    """Classifies a row whose id is logged. `original` is that play before any correction."""
    if logged is None:
        _check_repeat(item.play, original)
        return RowAction.SENT_BY_API
    if item.action is RowAction.EXCLUDED:
        return item.action
    is_own = not scope.name_digests.isdisjoint(logged.latest_by_name)
    is_moderated = logged.is_corrected or logged.is_moderator_decided
    is_unreferenced = not logged.referencing_imports and not (
        is_moderated and set(item.play.players) != set(original.players)
    )
    may_correct = (is_own and scope.is_replacing) or is_unreferenced
    if not may_correct:
        _check_unchanged(item.play, original, is_own=is_own)
    if item.voided:
        return _classify_voided_row(logged, scope)
    if logged.is_moderator_decided and logged.voided:
        return RowAction.EXCLUDED
    if may_correct and _has_changed(item.play, original, logged):
        return RowAction.EXCLUDED if is_moderated else RowAction.CORRECTED
    if logged.is_voided_by_import:
        return RowAction.RESTORED
    return RowAction.SHARED if scope.name_digests.isdisjoint(logged.referencing_names) else RowAction.UNCHANGED


def _check_repeat(play: ValidatedPlay, original: ValidatedPlay) -> None:
    if not play.sides:
        check_duplicate_play(play, original)
    # A corrected match stores its original sides only as `original_digest`, which a player merge does not change.
    elif not (play.original_digest and play.original_digest == original.original_digest):
        check_duplicate_match(play, original)


def _check_unchanged(play: ValidatedPlay, original: ValidatedPlay, *, is_own: bool) -> None:
    try:
        _check_repeat(play, original)
    except Conflict as conflict:
        advice = "If the column holds no ids of plays, ignore it with --column id="
        if play.sides:
            advice = "If the file's names for its matches are no ids, say --column id="
        if is_own:
            raise AmbiguousInputError(
                "earlier", f"{conflict.detail} To correct it, say --replace. {advice}", "id"
            ) from None
        conflict.detail += f" {advice}"
        raise


def _has_changed(play: ValidatedPlay, original: ValidatedPlay, logged: ImportedPlay) -> bool:
    if play.metadata != logged.content.metadata or (play.time_stated and play.played_at != original.played_at):
        return True
    if original.original_digest:
        return original.original_digest not in (hash_sides(play.sides), play.original_digest)
    if play.sides:
        return hash_sides(play.sides) != hash_sides(original.sides) or _get_teams(play) != _get_teams(original)
    content = (play.player, play.score, play.attempts, play.team, play.details, play.age_seconds)
    return content != (
        original.player,
        original.score,
        original.attempts,
        original.team,
        original.details,
        original.age_seconds,
    )


def _get_teams(match: ValidatedPlay) -> dict[str, str | None]:
    return {player: side.team for side in match.sides for player in side.players}
