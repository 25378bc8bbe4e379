"""One transaction's changes to one board: its plays, its standings, and the journal entries that describe them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import msgspec
from django.db import transaction

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot, NoSuchBoard, RankingRef
from rankings.engine.redis.journal import ChangeSet, RankingDelta
from rankings.engine.sql import board_writes as sql
from rankings.engine.sql import log
from rankings.engine.sql.bulk import Lookups, Write, execute_writes
from rankings.engine.sql.database import Database, Row
from rankings.engine.sql.locks import lock_board, read_board_state
from rankings.engine.sync import journal_sync, retention
from rankings.engine.write.new_rankings import create_rankings
from rankings.models.boards import generate_token
from rankings.models.fields import pack_id
from rankings.rules import clock
from rankings.rules.aggregation import Aggregate
from rankings.rules.order import encode_member
from rankings.rules.periods import SECOND, Period
from rankings.rules.plays import ValidatedPlay
from rankings.rules.scopes import MERGED, Scope

# Standings in one journal entry: its script then takes about a millisecond. The score table doubles a change's cost.
MAX_ENTRY_CHANGES, MAX_TRIMMED_ENTRY_CHANGES = 100, 50
SECTION_COST = 3
MAX_RANKING_IDS = 5000

_pack_aggregate, unpack_aggregate = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Aggregate).decode


class StandingValue(msgspec.Struct, frozen=True, gc=False):
    name: str
    sort_key: bytes | None
    aggregate: Aggregate


class RankingChanges:
    """The standings of one ranking that a board transaction has fetched or changed."""

    def __init__(self, board: BoardSnapshot, ranking: RankingRef, ranking_id: int = 0, total: int = 0) -> None:
        self.board = board  # in the layout that the ranking belongs to
        self.ranking, self.id, self.total = ranking, ranking_id, total
        self.stored: dict[str, StandingValue] = {}
        self.row_ids: dict[str, int] = {}
        self.current: dict[str, StandingValue | None] = {}

    def get_aggregate(self, entrant: str) -> Aggregate | None:
        standing = self.current.get(entrant)
        return standing.aggregate if standing else None

    def list_changed_entrants(self) -> list[str]:
        return [entrant for entrant, standing in self.current.items() if standing != self.stored.get(entrant)]


class BoardTransaction:
    """Collects one transaction's changes to a board, and writes them together."""

    def __init__(self, database: Database, board_id: int, board_state: Row) -> None:
        self.database = database
        (
            self.journal_number,
            self.token,
            self.revision,
            self.last_sequence_number,
            written_at,
            self.earliest_at,
            self.latest_at,
        ) = board_state
        self.board: BoardSnapshot = board_cache.get_at_revision(board_id, self.revision)
        # A node whose clock is slightly behind must not give a play an earlier time than the previous one.
        now = clock.get_time()
        self.now: int = written_at if now < written_at < now + 5 * SECOND else now
        self.ranking_changes: dict[str, RankingChanges] = {}
        self.team_names: dict[str, str] = {}
        self.entries: list[ChangeSet] = []
        self.published = False
        self._state_changed = False
        self._standing_players: set[str] = set()  # those whose stored standings have been read
        self._unwritten_plays: list[Row] = []
        self._queued_writes: list[tuple[Write, list[Row]]] = []

    @classmethod
    def open_read_only(cls, database: Database, board_id: int) -> BoardTransaction | None:
        """Returns a board transaction that acquires no lock, and so must never be flushed."""
        board_state = read_board_state(database, board_id)
        return cls(database, board_id, board_state) if board_state else None

    def bump_revision(self) -> None:
        """Invalidates every process's snapshot of the board when this transaction commits."""
        self.revision, self._state_changed = generate_token(), True

    def mark_changed(self) -> None:
        """Forces a journal entry even if no standing changes, so that live pages refresh."""
        self._state_changed = True

    def append_play(self, play: ValidatedPlay, source: int | None) -> None:
        """Appends `play` to the log, and gives it the board's next sequence number."""
        play.sequence_number = self.last_sequence_number = self.last_sequence_number + 1
        self._state_changed = True
        if play.primary_play:
            # Only a primary play has a client's id. No client can learn the journal's token in time to use this id.
            play.id, source = f"{play.sequence_number}-{self.token}", None
        if self.earliest_at is None or play.played_at < self.earliest_at:
            self.earliest_at = play.played_at
        if self.latest_at is None or play.played_at > self.latest_at:
            self.latest_at = play.played_at
        board, repeat_player = self.board.latest, play.player in self._standing_players
        self._unwritten_plays.append(
            log.build_play_row(board.id, board.rules.decimals, play, source, self.latest_at, repeat_player)
        )

    def write_plays(self) -> None:
        """Writes the appended plays ahead of the flush, for a caller that is about to read the log."""
        log.APPEND(self.database, self._unwritten_plays)
        self._unwritten_plays = []

    def queue_write(self, statement: Write, rows: list[Row]) -> None:
        """Adds a write to the flush, which saves a round trip. No two queued writes may change the same row."""
        self._queued_writes.append((statement, rows))

    def write_queued(self) -> None:
        """Runs the queued writes ahead of the flush, for a caller that is about to read their rows."""
        execute_writes(self.database, self._queued_writes)
        self._queued_writes = []

    def fetch_standings(
        self, standing_keys: Collection[tuple[RankingRef, str]], board: BoardSnapshot | None = None
    ) -> None:
        """Reads the standing of each (ranking, entrant). The rankings belong to `board`, by default the served one."""
        unfetched = {ranking.name: ranking for ranking, _ in standing_keys if ranking.name not in self.ranking_changes}
        self.ranking_changes |= {
            name: RankingChanges(board or self.board, ranking) for name, ranking in unfetched.items()
        }
        ranking_keys = [(self.board.id, name) for name in unfetched]
        for name, ranking_id, total in sql.RANKINGS_BY_NAME(self.database, ranking_keys):
            if name in unfetched:
                self.ranking_changes[name].id, self.ranking_changes[name].total = ranking_id, total
        if len(self.board.ranking_ids) > MAX_RANKING_IDS:
            self.board.ranking_ids.clear()
        self.board.ranking_ids |= {name: self.ranking_changes[name].id for name in unfetched}
        all_changes = self.ranking_changes
        keys = {
            (changes.id, entrant)
            for ranking, entrant in standing_keys
            if (changes := all_changes[ranking.name]).id and entrant not in changes.current
        }
        self._cache_standings(sql.STANDINGS_BY_KEY(self.database, keys))

    def fetch_all_standings(self, entrants: Collection[str], *, of_teams: bool) -> list[tuple[RankingChanges, str]]:
        """Reads and lists every standing of `entrants` in any layout, except those in merge results."""
        rows = sql.STANDINGS_BY_ENTRANT(self.database, [(entrant, self.board.id) for entrant in entrants])
        unfetched = {row[1] for row in rows} - {changes.id for changes in self.ranking_changes.values()}
        rankings = sql.RANKINGS_BY_ID(self.database, [(ranking_id,) for ranking_id in unfetched])
        for ranking_id, total, name, scope, period, starts_at, ends_at, retired in rankings:
            board = self.board.building if retired is None else self.board
            if board and scope != MERGED.text:
                ranking = RankingRef(name, Period(period, "", starts_at, ends_at), Scope.from_text(scope))
                self.ranking_changes[name] = RankingChanges(board, ranking, ranking_id, total)
        self._cache_standings(rows)
        requested = set(entrants)
        aggregated = (changes for changes in self.ranking_changes.values() if not changes.ranking.scope.is_merged)
        all_changes = [changes for changes in aggregated if changes.ranking.scope.of_teams == of_teams]
        return [
            (changes, entrant)
            for changes in all_changes
            for entrant, standing in changes.current.items()
            if standing and entrant in requested
        ]

    def _cache_standings(self, rows: Iterable[Row]) -> None:
        all_changes = {changes.id: changes for changes in self.ranking_changes.values()}
        team_ranking_ids = {changes.id for changes in all_changes.values() if changes.ranking.scope.of_teams}
        for pk, ranking_id, entrant, name, sort_key, packed in rows:
            if (changes := all_changes.get(ranking_id)) and entrant not in changes.current:
                changes.current[entrant] = changes.stored[entrant] = StandingValue(
                    name, sort_key, unpack_aggregate(packed)
                )
                changes.row_ids[entrant] = pk
                if ranking_id not in team_ranking_ids:
                    self._standing_players.add(entrant)

    def put_standing(self, changes: RankingChanges, entrant: str, name: str, aggregate: Aggregate | None) -> None:
        """Replaces a fetched standing, or removes it if `aggregate` is None."""
        if aggregate is None:
            changes.current[entrant] = None
        else:
            sort_key = None if aggregate.hidden else changes.board.order.build_sort_key(aggregate)
            changes.current[entrant] = StandingValue(name, sort_key, aggregate)

    def build_commit_writes(self) -> list[tuple[Write, list[Row]]]:
        """Builds the journal entries. Returns the writes of those, the plays, the standings and the board state."""
        changed_entrants = {
            changes: entrants
            for changes in self.ranking_changes.values()
            if (entrants := changes.list_changed_entrants())
        }
        if not (changed_entrants or self._state_changed or self._queued_writes):
            return []
        board_id = self.board.id
        if new := {changes.ranking.name: changes for changes in changed_entrants if not changes.id}:
            self._create_rankings(new)
        for sections in self._iter_entry_sections(changed_entrants):
            self.journal_number, previous, self.token = self.journal_number + 1, self.token, generate_token()
            self.entries.append(ChangeSet(self.journal_number, self.token, previous, self.revision, sections))
        entries = [
            (
                pack_id(board_id, entry.number),
                entry.token,
                entry.previous,
                self.now,
                journal_sync.serialize_changes(entry),
            )
            for entry in self.entries
        ]
        board_state = (
            self.journal_number,
            self.token,
            self.revision,
            self.last_sequence_number,
            self.now,
            self.earliest_at,
            self.latest_at,
        )
        return [
            (log.APPEND, self._unwritten_plays),
            *self._build_standing_writes(changed_entrants),
            (sql.UPDATE_RANKINGS, [(changes.id, changes.total, self.journal_number) for changes in changed_entrants]),
            *self._queued_writes,
            (sql.APPEND_ENTRIES, entries),
            (sql.UPDATE_BOARD_STATE, [(board_id, *board_state)]),
        ]

    def _create_rankings(self, all_changes: dict[str, RankingChanges]) -> None:
        """Inserts the rows of new rankings, and sets each `RankingChanges.id`."""
        self.database.prefetched.clear()
        for board in (self.board, self.board.building):
            if board and (rankings := [changes.ranking for changes in all_changes.values() if changes.board is board]):
                create_rankings(self.database, board, rankings, self.now)
        for name, ranking_id, _ in sql.RANKINGS_BY_NAME(self.database, [(self.board.id, name) for name in all_changes]):
            all_changes[name].id = ranking_id
        built = [(changes.id, None) for changes in all_changes.values() if changes.board is not self.board]
        sql.SET_RETIRED(self.database, built)

    def _build_standing_writes(
        self, changed_entrants: dict[RankingChanges, list[str]]
    ) -> list[tuple[Write, list[Row]]]:
        inserts: list[Row] = []
        updates: list[Row] = []
        deletes: list[Row] = []
        for changes, entrants in changed_entrants.items():
            for entrant in entrants:
                standing, pk = changes.current[entrant], changes.row_ids.get(entrant)
                if standing is None:
                    deletes.append((pk,))
                    continue
                packed = _pack_aggregate(standing.aggregate)
                row = (self.board.id, changes.id, entrant, standing.name, standing.sort_key, packed)
                if pk:
                    updates.append((pk, *row))
                else:
                    inserts.append(row)
        return [(sql.INSERT_STANDINGS, inserts), (sql.UPDATE_STANDINGS, updates), (sql.DELETE_STANDINGS, deletes)]

    def _iter_entry_sections(self, changed_entrants: dict[RankingChanges, list[str]]) -> Iterator[list[RankingDelta]]:
        """Yields the deltas of each journal entry, at least once, and updates each `RankingChanges.total`."""
        is_trimmed = any(changes.board.rules.keep_top for changes in changed_entrants)
        capacity = limit = MAX_TRIMMED_ENTRY_CHANGES if is_trimmed else MAX_ENTRY_CHANGES
        sections: list[RankingDelta] = []
        for changes, entrants in changed_entrants.items():
            order = changes.board.order
            dense_width = order.value_width if order.ties == "dense" else 0
            expiry, section = retention.get_write_expiry(changes.ranking.period, self.now), None
            for entrant in entrants:
                before = _encode_standing(entrant, changes.stored.get(entrant))
                after = _encode_standing(entrant, changes.current[entrant])
                if before == after:
                    continue
                if capacity <= 0:
                    yield sections
                    sections, section, capacity = [], None, limit
                if section is None:
                    section = RankingDelta(
                        changes.ranking.name, changes.total, expiry, order.key_width, dense_width, []
                    )
                    sections.append(section)
                    capacity -= SECTION_COST
                section.members += (before, after)
                changes.total += bool(after) - bool(before)
                capacity -= 1
        yield sections


def _encode_standing(entrant: str, standing: StandingValue | None) -> bytes:
    return encode_member(standing.sort_key, entrant, standing.name) if standing and standing.sort_key else b""


def flush_transactions(board_txs: Sequence[BoardTransaction], *, then_commit: bool) -> None:
    """Writes the changes of `board_txs`, which share one SQL transaction, in one round trip on PostgreSQL."""
    rows_by_statement: dict[Write, list[Row]] = defaultdict(list)
    for board_tx in board_txs:
        for statement, rows in board_tx.build_commit_writes():
            rows_by_statement[statement] += rows
    execute_writes(board_txs[0].database, list(rows_by_statement.items()), then_commit=then_commit)


@contextmanager
def open_board_transaction(
    board_id: int, players: Iterable[str] | None = (), *, include_deleted: bool = False, prefetch: Lookups | None = None
) -> Iterator[BoardTransaction]:
    """Locks `players` (None: all), whose plays will be counted, then the board. Updates Redis after the commit."""
    database = Database()
    is_outermost = not database.connection.in_atomic_block
    with transaction.atomic():
        board_state = lock_board(database, board_id, players, prefetch)
        board_tx = board_state and BoardTransaction(database, board_id, board_state)
        if not board_tx or not (board_tx.board.slug or include_deleted):
            raise NoSuchBoard("The board has been deleted.")
        yield board_tx
        flush_transactions([board_tx], then_commit=is_outermost)
        transaction.on_commit(partial(_publish_entries, board_tx))


def _publish_entries(board_tx: BoardTransaction) -> None:
    board_tx.published = journal_sync.publish_entries(board_tx.board, board_tx.entries)
