"""The text that describes a validated file, for the command's summary and the admin's preview."""

from collections.abc import Iterator

from rankings.features.imports.checking import CheckedFile
from rankings.features.imports.file_plays import Noun, RowAction, get_result_noun
from rankings.features.imports.reading.reader import MAX_LISTED_ITEMS
from rankings.features.imports.renames import RenamePredictor
from rankings.models import Import
from rankings.rules.problems import truncate_text

_EXCLUDED_PLAY_NOTE = "A row is kept out where a moderator has voided or corrected its play, or erased its player."
_EXCLUDED_MATCH_NOTE = (
    "A match is left as it is where a moderator has voided or corrected it, or erased one of its players."
)


def get_counts(checked: CheckedFile) -> dict[str, int]:
    action_counts = checked.action_counts
    return {
        "added": action_counts[RowAction.NEW],
        "brought back": action_counts[RowAction.RESTORED],
        "corrected": action_counts[RowAction.CORRECTED],
        "voided": checked.voided_count,
        "kept out": action_counts[RowAction.EXCLUDED] + action_counts[RowAction.ERASED],
        "already there": action_counts[RowAction.UNCHANGED]
        + action_counts[RowAction.SHARED]
        + action_counts[RowAction.SENT_BY_API]
        + action_counts[RowAction.DUPLICATE],
    }


def format_counts(checked: CheckedFile) -> str:
    return ", ".join(f"{count:,} {label}" for label, count in get_counts(checked).items() if count or label == "added")


def format_row_count(checked: CheckedFile) -> str:
    """Formats the number of rows that were read, such as "380 matches"."""
    noun = Noun("row", "rows")
    if checked.board.rules.takes_matches:
        noun = checked.noun
    elif checked.options.rounds:
        noun = Noun("result", "results")
    return f"{checked.row_count:,} {noun.singular if checked.row_count == 1 else noun.plural}"


def iter_notes(checked: CheckedFile) -> Iterator[str]:
    reader, earlier = checked.reader, checked.earlier
    if guessed := reader.columns.guessed:
        yield f"Read {', '.join(f'{field} from {truncate_text(header)}' for field, header in guessed.items())}."
    if reader.skipped.counts:
        yield f"Skipped {reader.skipped.counts.total():,} with no player's result: {reader.skipped}."
    if reader.zeroed.counts:
        yield f"Counted as 0: {reader.zeroed}."
    if reader.unplaced.counts:
        yield f"Took part, with no place: {reader.unplaced}."
    if checked.undated_count:
        periods = _join_first(list(checked.undated_periods), 2 * MAX_LISTED_ITEMS)
        advice = "" if checked.options.played_at else " --played-at can date them."
        label = "Matches" if checked.board.rules.takes_matches else "Rows"
        yield f"{label} with no time ({checked.undated_count:,}) count in: {periods}.{advice}"
    if checked.confusable_ids.pairs:
        yield f"Separate players who differ only in letter case or encoding: {'; '.join(checked.confusable_ids.pairs)}."
    if checked.renames.count:
        yield _describe_renames(checked.renames)
    if hidden := sorted(map(truncate_text, checked.hidden_players)):
        players = "player" if len(hidden) == 1 else "players"
        yield f"It hides {len(hidden):,} {players}, on every board: {_join_first(hidden, MAX_LISTED_ITEMS)}."
    if checked.erased_row_count:
        yield _describe_erased_rows(checked)
    if get_counts(checked)["kept out"]:
        yield _EXCLUDED_MATCH_NOTE if checked.board.rules.takes_matches else _EXCLUDED_PLAY_NOTE
    if earlier.replaced:
        yield f"It replaces {_format_import_ids(earlier.replaced)}."
    if earlier.replaced and earlier.retained:
        staying = _format_import_ids(earlier.retained)
        yield f"It leaves alone {staying}, of the same name. --replace-all would take in every one."


def _describe_renames(renames: RenamePredictor) -> str:
    examples = [
        f"'{truncate_text(player)}' from '{truncate_text(old_name or player)}' to '{truncate_text(new_name)}'"
        for player, (old_name, new_name) in renames.examples.items()
    ]
    if renames.count > len(examples):
        examples.append("…")
    players = "player" if renames.count == 1 else "players"
    return f"It renames {renames.count:,} existing {players}, on every board: {'; '.join(examples)}."


def _describe_erased_rows(checked: CheckedFile) -> str:
    count = checked.erased_row_count
    if checked.board.rules.takes_matches:
        return f"Matches of erased players ({count:,}) have an anonymous side, unless you say --include-erased."
    return f"Rows of erased players ({count:,}) are excluded, unless you say --include-erased."


def _join_first(items: list[str], max_count: int) -> str:
    return ", ".join(items[:max_count]) + ("…" if len(items) > max_count else "")


def _format_import_ids(records: list[Import]) -> str:
    listed = _join_first([str(record.pk) for record in records], MAX_LISTED_ITEMS)
    return f"{'import' if len(records) == 1 else 'imports'} {listed}"


def describe_undo(record: Import) -> str:
    """Describes how many plays of an undone import still count."""
    subject = f"its {get_result_noun(record.board.rules).plural}"
    if record.still_held:
        return f"Of {subject}, {record.still_held:,} still count: another import holds them, or a moderator kept them."
    return f"None of {subject} counts any more."
