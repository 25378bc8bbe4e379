"""Validating a whole file against a board and its log, before any write."""

import hashlib
import io
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO

import msgspec

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.write.new_rankings import MAX_SEGMENT_VALUES, list_new_segments
from rankings.features.imports.confusable_ids import ConfusableIdDetector
from rankings.features.imports.containment import find_contained_imports
from rankings.features.imports.earlier_imports import EarlierImports
from rankings.features.imports.erased_rows import exclude_erased_players, find_erased_players
from rankings.features.imports.file_plays import COUNTING_ACTIONS, FilePlay, RowAction, get_result_noun
from rankings.features.imports.id_replacement import apply_redacted_match_ids, replace_merged_ids
from rankings.features.imports.options import AmbiguousInputError, ImportOptions
from rankings.features.imports.play_state import find_players_to_hide
from rankings.features.imports.reading.match_reader import MatchReader
from rankings.features.imports.reading.reader import FileReader, PlayReader
from rankings.features.imports.renames import RenamePredictor
from rankings.features.imports.row_actions import assign_row_actions
from rankings.features.imports.row_matching import match_rows
from rankings.features.imports.spool import Spool
from rankings.features.imports.sql import open_index_snapshot
from rankings.features.imports.totals import check_file_totals
from rankings.models import Import
from rankings.rules import clock
from rankings.rules.matches import expand_match, hash_sides
from rankings.rules.problems import Invalid, Problem, truncate_text
from rankings.rules.scopes import Scope

BATCH_SIZE = 5000
# A batch ends before BATCH_SIZE rows once it exceeds this much metadata, or this many players in its matches.
MAX_BATCH_METADATA_BYTES, MAX_BATCH_PLAYERS = 4 * 2**20, 20_000
SAMPLE_SIZE = 20

# Called with the step's name, the completed amount and the total.
Progress = Callable[[str, int, int], object]


def ignore_progress(step: str, done: int, total: int) -> None:
    """The default `Progress` callback."""


class CheckedFile:
    """A validated file. `spool` contains the rows to write, in order, each with its `action` set."""

    earlier: EarlierImports
    reader: FileReader

    def __init__(
        self, board: BoardSnapshot, file: IO[bytes], options: ImportOptions, spool: Spool, limit: int | None
    ) -> None:
        self.board, self.options, self.spool, self._file, self._limit = board, options, spool, file, limit
        self.noun = get_result_noun(board.rules)
        if board.rules.takes_matches:
            self.reader = MatchReader(file, board.rules, options, limit)
        else:
            self.reader = PlayReader(file, board.rules, options)
        self.row_count = self.undated_count = self.spooled_count = self.dropped_count = self.voided_count = 0
        self.action_counts: Counter[RowAction] = Counter()
        self.derives_ids, self.borrows_ids, self.is_complete = False, False, True
        self.fingerprint = ""
        self.sample: list[FilePlay] = []
        self.undated_periods: dict[str, None] = {}  # an ordered set
        self.erased_row_count = 0  # rows that are excluded, or matches that are anonymized
        self.readmitted_players: set[str] = set()  # erased players whom `include_erased` imports
        self.has_unidentified_rows = False  # with neither an id nor a time
        self.hidden_players: set[str] = set()  # those whom the file hides
        self.renames = RenamePredictor(board, spool)
        self.confusable_ids = ConfusableIdDetector(board.id, spool)
        self._segments: dict[str, dict[str, int]] = {name: {} for name in board.rules.segments}  # value: first row
        self._magnitude = 0

    def check(self, record: Import, progress: Progress) -> None:
        self._spool_rows(progress)
        self.earlier = earlier = EarlierImports(record, self.fingerprint, self.options, self.spool)
        if self.is_complete:
            self._check_containment()
            self.borrows_ids = match_rows(self.board, earlier, self.spool)
            self.dropped_count, self.voided_count = self.spool.scratch.count_missing()
        for index, batch in enumerate(self.spool.iter_batches()):
            rows_to_write = self._classify_rows(batch)
            if len(rows_to_write) < len(batch) or any(item.action is not RowAction.NEW for item in rows_to_write):
                self.spool.replace_batch(index, rows_to_write)
            progress("comparing", min(self.row_count, (index + 1) * BATCH_SIZE), self.row_count)
        self.voided_count += self.action_counts[RowAction.VOIDED]
        self._check_same_name_imports()
        self._check_segments()
        check_file_totals(self.board, self.spool, self._magnitude, self.reader)

    def _spool_rows(self, progress: Progress) -> None:
        """Spools the file's plays, or the primary plays of its matches, each with an id."""
        size = self._file.seek(0, io.SEEK_END)
        self._file.seek(0)
        file_hash = hashlib.file_digest(self._file, "sha256").digest()  # type: ignore[call-overload]
        if self.options.where:  # equal rows in two selections from one file are different results
            file_hash = hashlib.sha256(file_hash + msgspec.json.encode(sorted(self.options.where))).digest()
        ids, now = hashlib.sha256(), clock.get_time()
        with closing(self.reader.read_plays()) as plays:
            for batch in _split_into_batches(islice(plays, self._limit), self.board.rules.takes_matches):
                self._derive_ids([item for item in batch if not item.has_id], file_hash)
                for item in batch:
                    if not item.play.time_stated:
                        item.play.played_at = now  # provisional: the write path stamps it again
                    if item.age_seconds:
                        item.play.age_seconds = item.age_seconds
                replace_merged_ids(self.board.id, batch)
                ids.update("\n".join([*(item.play.id for item in batch), ""]).encode())
                unique_rows = self._remove_duplicates(batch)
                apply_redacted_match_ids(self.board, unique_rows)
                if self.options.include_erased:
                    self.readmitted_players |= find_erased_players(self.board, unique_rows)
                else:
                    self.erased_row_count += exclude_erased_players(self.board, unique_rows)
                self.spool.append_batch(unique_rows)
                self.row_count += len(batch)
                progress("checking", self._file.tell(), size)
            self.is_complete = next(plays, None) is None and not self.reader.is_truncated
        self.fingerprint = ids.hexdigest()
        if self.is_complete and not self.row_count:
            skipped = f" Skipped: {self.reader.skipped}." if self.reader.skipped.counts else ""
            raise Invalid(None, f"The file has a header and no {self.noun.plural}.{skipped}")

    def _derive_ids(self, items: list[FilePlay], file_hash: bytes) -> None:
        self.derives_ids |= bool(items)
        self.has_unidentified_rows |= not all(item.has_time for item in items)
        contents = [self._hash_row(item, file_hash) for item in items]
        repeats = self.spool.repeats.get(contents)
        for item, content in zip(items, contents, strict=True):
            occurrence_count = repeats[content] = repeats.get(content, 0) + 1
            item.play.id = f"{content}-{occurrence_count}"
        self.spool.repeats.put(repeats)

    def _hash_row(self, item: FilePlay, file_hash: bytes) -> str:
        """Hashes a row without names and with its score in millionths, so no rename or `decimals` changes it."""
        play, rules = item.play, self.board.rules
        # Equal rows in two files are one play only if they have their own `played_at`.
        time_key: object = play.played_at
        if not item.has_time:
            time_key = (file_hash, play.played_at) if play.time_stated else file_hash
        if play.sides:
            content = msgspec.json.encode((hash_sides(play.sides), time_key))
        else:
            score = None if rules.scoring else play.score * 10 ** (6 - rules.decimals)
            content = msgspec.json.encode((play.player, score, time_key, play.attempts, play.team, play.details))
        return hashlib.sha256(content).hexdigest()[:24]

    def _remove_duplicates(self, batch: list[FilePlay]) -> list[FilePlay]:
        """Removes rows that repeat an id. Raises AmbiguousInputError if such a row differs from the first."""
        first_rows = self.spool.ids.get([item.play.id for item in batch if item.has_id])
        unique_rows = []
        for item in batch:
            if item.has_id:
                row, cells_hash = first_rows.setdefault(item.play.id, (item.row, item.cells_hash))
                if cells_hash != item.cells_hash:
                    raise self.reader.locate_error(self._build_repeated_id_error(item.play.id, row), item.row)
                if row != item.row:
                    self.action_counts[RowAction.DUPLICATE] += 1
                    continue
            unique_rows.append(item)
        self.spool.ids.put(first_rows)
        return unique_rows

    def _build_repeated_id_error(self, play_id: str, first_row: int) -> AmbiguousInputError:
        cause = f"'{truncate_text(play_id)}' is also the id of row {first_row}, which differs."
        if self.board.rules.takes_matches:
            advice = (
                "Give each match an id of its own or, if both rows describe one match, select one of them with "
                "--where COLUMN=VALUE."
            )
            return AmbiguousInputError("where", f"{cause} {advice}", "id")
        advice = (
            "Give each play an id of its own or, if the column holds something else, such as members' numbers, "
            "ignore it with --column id="
        )
        return AmbiguousInputError("columns", f"{cause} {advice}", "id")

    def _check_containment(self) -> None:
        """Rejects a file whose undated rows repeat a whole earlier import or, with `--replace`, replaces that one."""
        earlier = self.earlier
        if not self.has_unidentified_rows or self.options.earlier == "add" or earlier.has_active_copy:
            return
        contained = find_contained_imports(self.board, self.spool, self.row_count, earlier.replaced)
        if earlier.is_replacing:
            earlier.add_replaced(contained)
        elif contained:
            record = contained[0]
            raise AmbiguousInputError(
                "earlier",
                f"This file has rows with no id or time, and contains every row of import {record.pk} ({record}, "
                f"{record.created_at:%Y-%m-%d}). Say --replace if it is a newer version of that file, or --add to "
                f"count those {self.noun.plural} again.",
            )

    def _classify_rows(self, batch: list[FilePlay]) -> list[FilePlay]:
        """Sets each row's `action`, and returns the rows to write."""
        try:
            assign_row_actions(self.board, batch, self.earlier, include_erased=self.options.include_erased)
        except Problem as problem:
            raise self.reader.locate_error(problem, batch[problem.index or 0].row) from None
        self.action_counts.update([item.action for item in batch])
        visible_rows = [item for item in batch if item.action is not RowAction.ERASED]
        self.sample += visible_rows[: SAMPLE_SIZE - len(self.sample)]
        if self.board.rules.takes_matches:
            self.confusable_ids.check({player: item.row for item in visible_rows for player in item.play.players})
        else:
            self.confusable_ids.check({item.play.player: item.row for item in visible_rows})
        counting_rows = [item for item in batch if item.action in COUNTING_ACTIONS]
        undated = [item.play.played_at for item in counting_rows if not item.has_time]
        self.undated_count += len(undated)
        for timestamp in sorted(set(undated)):
            self.undated_periods |= dict.fromkeys(
                ranking.period.name for ranking in self.board.list_rankings_at(timestamp)
            )
        self._update_limit_counters(counting_rows)
        rows_to_write = [item for item in visible_rows if item.action is not RowAction.SENT_BY_API]
        self.spooled_count += len(rows_to_write)
        self.hidden_players |= find_players_to_hide([item for item in counting_rows if item.action is RowAction.NEW])
        self.renames.add_rows(self.filter_named(rows_to_write))
        return rows_to_write

    def filter_named(self, items: list[FilePlay]) -> list[FilePlay]:
        """Selects the rows whose names, or team name, are to be written, given their actions."""
        is_correction = self.earlier.is_replacing or bool(self.earlier.undone)
        return [
            item
            for item in items
            if (item.play.name or item.play.names or item.play.team_name)
            and (item.action in COUNTING_ACTIONS or (is_correction and item.action is not RowAction.EXCLUDED))
        ]

    def _check_same_name_imports(self) -> None:
        """Raises AmbiguousInputError if an import of the same name had other content, and either file lacks ids."""
        earlier = self.earlier
        if self.options.earlier or earlier.resumed or not earlier.same_name_imports or not self.is_complete:
            return
        latest = earlier.same_name_imports[0]
        adds_nothing = earlier.is_repeat and not any(self.action_counts[action] for action in COUNTING_ACTIONS)
        if latest.fingerprint != self.fingerprint and not adds_nothing and (self.derives_ids or latest.derives_ids):
            raise AmbiguousInputError(
                "earlier",
                f"A file of this name came before with other content (import {latest.pk}, {latest.created_at:%Y-%m-%d})"
                f". Say --replace to void that import's {self.noun.plural} that are gone from this file, or --add to "
                "keep them.",
            )

    def _update_limit_counters(self, counting_rows: list[FilePlay]) -> None:
        rules = self.board.rules
        for item in counting_rows:
            for play in expand_match(rules, item.play) if rules.place_points else (item.play,):
                self._magnitude += abs(play.score) + play.attempts
                if play.details:
                    self._magnitude += sum(map(abs, (play.details.tiebreaks or {}).values()))
                    for name, value in (play.details.segments or {}).items():
                        self._segments[name].setdefault(value, item.row)
        if any(len(values) > MAX_SEGMENT_VALUES for values in self._segments.values()):
            self._check_segments()

    def _check_segments(self) -> None:
        for name, rows in self._segments.items():
            try:
                with open_index_snapshot(self.board.id) as database:
                    list_new_segments(database, self.board.id, [Scope(name, value) for value in rows])
            except Problem as problem:
                raise self.reader.locate_error(problem, max(rows.values())) from None


def _split_into_batches(plays: Iterator[FilePlay], takes_matches: bool) -> Iterator[list[FilePlay]]:
    batch, metadata, players = [], 0, 0
    for item in plays:
        batch.append(item)
        if item.play.metadata:
            metadata += len(item.play.metadata)
        if takes_matches:
            players += len(item.play.players)
        if len(batch) == BATCH_SIZE or metadata > MAX_BATCH_METADATA_BYTES or players > MAX_BATCH_PLAYERS:
            yield batch
            batch, metadata, players = [], 0, 0
    if batch:
        yield batch


@contextmanager
def check_file(
    board: BoardSnapshot,
    record: Import,
    file: IO[bytes],
    options: ImportOptions,
    progress: Progress = ignore_progress,
    limit: int | None = None,
) -> Iterator[CheckedFile]:
    """Checks a seekable file, or its first `limit` plays, and changes nothing. `record` need not be saved."""
    with closing(Spool()) as spool:
        checked = CheckedFile(board, file, options, spool, limit)
        checked.check(record, progress)
        yield checked
