"""Reading and appending to the log of plays."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from operator import itemgetter

import msgspec

from rankings.engine.sql.bulk import Insert, Lookup, Update
from rankings.engine.sql.database import Database, Row
from rankings.models.fields import pack_id, unpack_sequence_number
from rankings.rules.board import Rules
from rankings.rules.periods import Period
from rankings.rules.plays import Details, ValidatedPlay, compute_logged_score
from rankings.rules.problems import Invalid
from rankings.rules.scopes import PLAYERS

COLUMNS = "rankings_play.id, play_id, player_id, score, decimals, played_at, attempts, team, details, age_seconds"
APPEND = Insert(
    "rankings_play",
    "id bigint, board_id bigint, play_id text, player_id text, score bigint, decimals smallint, played_at bigint, "
    "attempts bigint, team text, details text, metadata text, source bigint, stamped boolean, named boolean, "
    "latest_at bigint, repeat_player boolean, is_match boolean, match bigint, age_seconds bigint, "
    "previous_scores bytea",
)
SET_VOIDED = Update("rankings_play", "id bigint, voided boolean")

EARLIEST, LATEST = -(2**62), 2**62
_IS_COUNTING = "NOT voided AND NOT (SELECT hidden FROM players_player WHERE players_player.id = player_id)"
# On a new table, PostgreSQL rates every index that starts with the board equally, and keeps its plan as the table
# grows. An ordered range over the single id `c1` needs a sort with any index but the right one.
ID_KEY, ID_CONDITION = "board_id bigint, c1 text", "play_id BETWEEN c1 AND c1 ORDER BY play_id"
PLAYS_BY_ID = Lookup("rankings_play", ID_KEY, f"{COLUMNS}, original, previous_scores", f"AND {ID_CONDITION}")
COUNTING_BY_KEY = Lookup("rankings_play", "id bigint", COLUMNS, f"AND {_IS_COUNTING}")
PLAYS_BY_KEY = Lookup("rankings_play", "id bigint", COLUMNS)
_player_by_key = Lookup("rankings_play", "id bigint", "player_id")

# These keys are a board, a player `c1` and, for recent plays, a time `c2`. The player is matched by a range, since with
# `=` PostgreSQL leaves their index for one that reads the whole board whenever its statistics show few players.
_PLAYER_KEY = "board_id bigint, c1 text"
_by_player = Lookup(
    "rankings_play", _PLAYER_KEY, f"{COLUMNS}, stamped", "AND player_id BETWEEN c1 AND c1 AND NOT voided"
)
_held_by_player = Lookup("rankings_play", "board_id bigint, player_id text", COLUMNS, "AND held_at IS NOT NULL")
# Plays have no index by time, but `latest_at` never decreases with the sequence number. So the player's index is
# scanned backwards to the last play with `latest_at <= c2`, and only the plays after it are read.
_RECENT_KEY = f"{_PLAYER_KEY}, c2 bigint"
_LAST_PLAY_NOT_AFTER = (
    "SELECT earlier.id FROM rankings_play AS earlier WHERE earlier.board_id = c0 "
    "AND earlier.player_id BETWEEN c1 AND c1 AND earlier.latest_at <= c2 "
    "ORDER BY earlier.player_id DESC, earlier.id DESC LIMIT 1"
)
_RECENT = f"AND (player_id, rankings_play.id) > (c1, coalesce(({_LAST_PLAY_NOT_AFTER}), 0)) AND player_id <= c1"
_recent = Lookup("rankings_play", _RECENT_KEY, f"{COLUMNS}, stamped", f"{_RECENT} AND NOT voided")
NAMED_AFTER = Lookup(
    "rankings_play", _RECENT_KEY, "rankings_play.id, player_id, played_at", f"{_RECENT} AND named AND played_at > c2"
)
_erased = Lookup("rankings_erasedplay", "board_id bigint, digest text", "digest")
read_details = msgspec.json.Decoder(Details).decode


class Original(msgspec.Struct, omit_defaults=True):
    """The submitted values of a corrected play."""

    score: int
    decimals: int
    details: str | None
    # A match stores only this, because a player whom the correction removed may be erased later.
    sides_digest: str | None = None


def serialize_original_match(sides_digest: str) -> str:
    return msgspec.json.encode(Original(0, 0, None, sides_digest)).decode()


def serialize_details(details: Details | None) -> str | None:
    return None if details is None else msgspec.json.encode(details).decode()


def build_play_row(
    board_id: int, decimals: int, play: ValidatedPlay, source: int | None, latest_at: int, repeat_player: bool
) -> Row:
    """Returns the row of `play` for APPEND."""
    return (
        pack_id(board_id, play.sequence_number),
        board_id,
        play.id,
        play.player,
        play.score,
        decimals,
        play.played_at,
        play.attempts,
        play.team,
        serialize_details(play.details),
        play.metadata,
        source,
        not play.time_stated,
        play.name is not None,
        latest_at,
        repeat_player,
        True if play.details and play.details.sides else None,
        pack_id(board_id, play.primary_play.sequence_number) if play.primary_play else None,
        play.age_seconds,
        play.previous_scores,
    )


def parse_play_row(rules: Rules, row: Row) -> ValidatedPlay:
    """Reads a play from a row that starts with COLUMNS."""
    pk, play_id, player, score, decimals, played_at, attempts, team, text, age_seconds = row[:10]
    details = read_details(text) if text else None
    score = compute_logged_score(rules, score, decimals, details)
    return ValidatedPlay(
        play_id, player, score, played_at, attempts, team, details, unpack_sequence_number(pk), age_seconds=age_seconds
    )


def sort_for_aggregation(plays: Iterable[ValidatedPlay]) -> list[ValidatedPlay]:
    return sorted(plays, key=lambda play: (play.played_at, play.sequence_number))


def read_original_plays(
    database: Database, board_id: int, rules: Rules, ids: Iterable[str]
) -> dict[str, ValidatedPlay]:
    """Finds the logged plays with these ids, voided ones too, before any correction."""
    plays = {}
    for row in PLAYS_BY_ID(database, [(board_id, play_id) for play_id in ids]):
        original = msgspec.json.decode(row[10], type=Original) if row[10] else None
        if original and not original.sides_digest:
            row = (*row[:3], original.score, original.decimals, *row[5:8], original.details, *row[9:])
        plays[row[1]] = play = parse_play_row(rules, row)
        play.original_digest = original.sides_digest if original else None
        play.previous_scores = row[11]
    return plays


def hash_erased_play_id(board_uid: str, play_id: str) -> str:
    return hashlib.sha256(f"{board_uid}:{play_id}".encode()).hexdigest()[:32]


def find_erased_play_ids(database: Database, board_id: int, board_uid: str, ids: Iterable[str]) -> set[str]:
    by_digest = {hash_erased_play_id(board_uid, play_id): play_id for play_id in ids}
    return {by_digest[digest] for (digest,) in _erased(database, [(board_id, digest) for digest in by_digest])}


def find_play_players(database: Database, keys: Iterable[int]) -> set[str]:
    """Finds the players of the plays with these keys."""
    return {player for (player,) in _player_by_key(database, [(key,) for key in keys])}


def read_player_rows(database: Database, board_id: int, player: str) -> list[Row]:
    """Reads the rows of a player's plays that are not voided."""
    return _by_player(database, [(board_id, player)])


class LogReader:
    """Reads a board's plays, scored under `rules`. With `skips_unfit`, it skips the plays that `rules` reject."""

    def __init__(self, database: Database, board_id: int, rules: Rules, *, skips_unfit: bool) -> None:
        self.database, self.board_id, self.rules, self.skips_unfit = database, board_id, rules, skips_unfit

    def parse_rows(self, rows: Iterable[Row]) -> Iterator[ValidatedPlay]:
        """Reads rows that start with COLUMNS."""
        for row in rows:
            if play := self._parse_row(row):
                yield play

    def _parse_row(self, row: Row) -> ValidatedPlay | None:
        try:
            return parse_play_row(self.rules, row)
        except Invalid:
            if self.skips_unfit:
                return None
            raise

    def _parse_in_sequence_order(self, rows: Iterable[Row]) -> Iterator[ValidatedPlay]:
        """Parses rows of COLUMNS and `stamped`, in sequence order."""
        for row in sorted(rows, key=itemgetter(0)):
            if play := self._parse_row(row):
                play.time_stated = not row[-1]
                yield play

    def read_player_plays(self, players: Collection[str]) -> Iterator[ValidatedPlay]:
        """Reads the unvoided plays of `players`, in sequence order."""
        rows = _by_player(self.database, [(self.board_id, player) for player in players])
        return self._parse_in_sequence_order(rows)

    def read_held_plays(self, player: str) -> list[ValidatedPlay]:
        """Reads a player's plays that wait for review."""
        return list(self.parse_rows(_held_by_player(self.database, [(self.board_id, player)])))

    def read_recent_plays(self, since: Mapping[str, int]) -> Iterator[ValidatedPlay]:
        """Reads a suffix of each player's unvoided plays, in sequence order, that has all those after
        `since[player]`.
        """
        rows = _recent(self.database, [(self.board_id, player, timestamp) for player, timestamp in since.items()])
        return self._parse_in_sequence_order(rows)

    def read_team_plays(self, team: str) -> Iterator[ValidatedPlay]:
        """Reads the counting plays of `team`, ordered by time and then by sequence number."""
        where = f"board_id = $1 AND team = $2 AND {_IS_COUNTING}"
        statement = f"SELECT {COLUMNS} FROM rankings_play WHERE {where} ORDER BY played_at, id"
        for rows in self.database.iter_batches(statement, self.board_id, team):
            yield from self.parse_rows(rows)

    def iter_latest_team_plays(self, team: str, period: Period) -> Iterator[ValidatedPlay]:
        """Lazily reads the counting plays of `team` in `period`, newest first."""
        starts_at = EARLIEST if period.starts_at is None else period.starts_at
        before_time = LATEST if period.ends_at is None else period.ends_at
        before_key, size = 0, 8
        before = "played_at BETWEEN $3 AND $4 AND (played_at < $4 OR id < $5)"
        where = f"board_id = $1 AND team = $2 AND {before} AND {_IS_COUNTING}"
        statement = f"SELECT {COLUMNS} FROM rankings_play WHERE {where} ORDER BY played_at DESC, id DESC LIMIT "
        while rows := self.database.fetch_rows(
            f"{statement}{size}", self.board_id, team, starts_at, before_time, before_key
        ):
            yield from (play for play in self.parse_rows(rows) if play.is_in_period(period))
            before_time, before_key, size = rows[-1][5], rows[-1][0], min(8 * size, 4096)


def list_next_entrants(database: Database, board_id: int, after: str, play_count: int, *, of_teams: bool) -> list[str]:
    """Returns the players or teams of the first `plays` plays, in id order, whose entrant id is greater than
    `after`.
    """
    column = "team" if of_teams else "player_id"
    rows = database.fetch_rows(
        f"SELECT {column} FROM rankings_play WHERE board_id = $1 AND {column} > $2 ORDER BY {column} "
        f"LIMIT {play_count}",
        board_id,
        after,
    )
    return list(dict.fromkeys(entrant for (entrant,) in rows))


def list_played_boards(database: Database, player: str) -> list[int]:
    """Returns the ids of the boards that `player` has played on, in order, including deleted boards.

    A correction can remove a player's last play. Their seat remains, and so does their rating until it is
    recomputed.
    """
    board_matches = "board_id = rankings_board.id"
    scope = "SELECT scope FROM rankings_ranking WHERE rankings_ranking.id = ranking_id"
    rows = database.fetch_rows(
        "SELECT id FROM rankings_board WHERE coalesce("
        f"(SELECT 1 FROM rankings_play WHERE {board_matches} AND player_id = $1 LIMIT 1), "
        f"(SELECT 1 FROM rankings_seat WHERE {board_matches} AND player = $1 LIMIT 1), "
        f"(SELECT 1 FROM rankings_standing WHERE {board_matches} AND entrant = $1 AND ({scope}) = $2 LIMIT 1)"
        ") = 1 ORDER BY id",
        player,
        PLAYERS.text,
    )
    return [board_id for (board_id,) in rows]


def iter_entrant_batches(database: Database, board_id: int, *, of_teams: bool) -> Iterator[list[str]]:
    after = ""
    while entrants := list_next_entrants(database, board_id, after, 5000, of_teams=of_teams):
        yield entrants
        after = entrants[-1]
