"""Rankings, plays, matches and awards as CSV streams, escaped for spreadsheets. Each is read in one snapshot."""

import codecs
import csv
import io
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from datetime import datetime
from itertools import islice

import msgspec

from rankings.engine.board_cache import BoardSnapshot, StaleBoardError, fetch_revision
from rankings.engine.read.entries import Entry, build_entries
from rankings.engine.read.selection import Selection
from rankings.engine.read.sources import stream_ranking
from rankings.engine.sql import log
from rankings.engine.sql.database import Database, Row, open_snapshot
from rankings.engine.write.entrants import find_players
from rankings.features.awards.sql import stream_export_rows
from rankings.features.exports.spooling import Stream, spool_stream
from rankings.features.exports.sql import iter_logged_matches, iter_named_plays
from rankings.models import AwardList
from rankings.rules.board import FIRST_COLUMNS, LAST_COLUMNS, Rules
from rankings.rules.periods import to_datetime
from rankings.rules.plays import Details
from rankings.rules.scopes import Scope
from rankings.rules.scores import to_number
from rankings.rules.spreadsheet_text import escape_cell
from rankings.rules.top_ups import TopUp

BATCH_SIZE, MATCH_BATCH_SIZE = 2000, 500
MATCH_COLUMNS = ("match", "player", "name", "side", "place", "points", "team", "played_at", *LAST_COLUMNS)
MATCH_STATE_COLUMNS = ("player_hidden", "undated")
PLAY_STATE_COLUMNS = (*MATCH_STATE_COLUMNS, "held_at", "unscreened_at", "age_seconds")

Batches = Generator[Iterable[Sequence[object]]]

_NO_DETAILS = Details()


def export_ranking(selection: Selection) -> Stream:
    return _encode_stream(_read_ranking_rows(selection))


def export_plays(board: BoardSnapshot) -> Stream:
    """Streams the log in sequence order, including voided plays, in the format that `import_plays` reads."""
    return _encode_stream(_read_play_rows(board.latest))


def export_award_list(award_list: AwardList) -> Stream:
    return _encode_stream(_read_award_rows(award_list))


def _encode_stream(batches: Batches) -> Stream:
    """Encodes a header batch and then rows. A Problem is raised before the header, so before any response is sent."""

    def iter_chunks() -> Stream:
        with closing(batches):
            # Without the byte order mark, Excel reads the file in the machine's legacy encoding.
            yield codecs.BOM_UTF8 + _encode_rows(next(batches))
            yield from map(_encode_rows, batches)

    return spool_stream(iter_chunks())


def _encode_rows(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def _format_time(value: datetime) -> str:
    return msgspec.to_builtins(value)


def _read_ranking_rows(selection: Selection) -> Batches:
    extra_columns = list(selection.board.rules.tiebreak_names)
    if selection.order.is_ratio:
        extra_columns.append("attempts")
    if selection.order.has_record and not (selection.merge or selection.ranking.scope.of_teams):
        extra_columns += ("played", "won", "drawn", "lost")
    if selection.has_tiers:
        extra_columns.append("tier")
    with stream_ranking(selection) as (total, ranked):
        yield [["rank", "player", "name", "score", "achieved_at", *extra_columns]]
        while batch := list(islice(ranked, BATCH_SIZE)):
            yield map(_build_entry_row, build_entries(selection, total, batch))


def _build_entry_row(entry: Entry) -> list[object]:
    row = [entry.rank, escape_cell(entry.player), escape_cell(entry.name), entry.score, _format_time(entry.achieved_at)]
    if entry.tiebreaks is not msgspec.UNSET:
        row += entry.tiebreaks.values()
    if entry.attempts is not msgspec.UNSET:
        row.append(entry.attempts)
    if entry.played is not msgspec.UNSET:
        row += (entry.played, entry.won, entry.drawn, entry.lost)
    if entry.tier is not msgspec.UNSET:
        row.append(escape_cell(entry.tier or ""))
    return row


def _read_play_rows(board: BoardSnapshot) -> Batches:
    rules = board.rules
    custom_columns = [*rules.tiebreak_names, *rules.segments, *(rules.scoring or ())]
    with open_snapshot() as database:
        if fetch_revision(board.id, database) != board.revision:
            raise StaleBoardError
        if rules.takes_matches:
            yield [[*MATCH_COLUMNS, *MATCH_STATE_COLUMNS]]
            for rows in iter_logged_matches(database, board.id, MATCH_BATCH_SIZE):
                yield _build_match_rows(database, rules, rows)
            return
        # If a custom column has the name of a state column, the state column is omitted.
        state_columns = [column for column in PLAY_STATE_COLUMNS if column not in custom_columns]
        yield [[*FIRST_COLUMNS, *custom_columns, *LAST_COLUMNS, *state_columns]]
        for rows in iter_named_plays(database, board.id, BATCH_SIZE):
            yield (_build_play_row(rules, row, state_columns) for row in rows)


def _build_match_rows(database: Database, rules: Rules, rows: list[Row]) -> list[list[object]]:
    """Builds a CSV row for each player of each match in `rows`. Only a match's first row has its metadata."""
    matches = [log.parse_play_row(rules, row) for row in rows]
    players = find_players(database, {player for match in matches for player in match.players})
    csv_rows: list[list[object]] = []
    for match, row in zip(matches, rows, strict=True):
        metadata, voided, stamped = row[-3:]
        match_id, played_at = escape_cell(match.id), _format_time(to_datetime(match.played_at))
        for number, side in enumerate(match.sides, 1):
            result = [number, side.place or "DNF", side.points, side.team and escape_cell(side.team), played_at]
            for player in side.players:
                cells: list[object] = [match_id, escape_cell(player), escape_cell(players[player].name), *result]
                cells.append(escape_cell(metadata) if metadata and player == match.player else "")
                cells += map(_format_flag, (voided, players[player].hidden, stamped))
                csv_rows.append(cells)
    return csv_rows


def _format_flag(flag: object) -> str:
    return "true" if flag else ""


def _build_play_row(rules: Rules, row: Row, state_columns: Sequence[str]) -> list[object]:
    play = log.parse_play_row(rules, row)
    metadata, voided, stamped, held_at, unscreened_at, hidden, name, team_name = row[-8:]
    details = play.details or _NO_DETAILS
    cells: list[object] = [escape_cell(play.id), escape_cell(play.player), name and escape_cell(name)]
    cells += (to_number(play.score, rules.decimals), _format_time(to_datetime(play.played_at)), play.attempts)
    cells += (play.team and escape_cell(play.team), team_name and escape_cell(team_name))
    if rules.tiebreaks:
        cells += map((details.tiebreaks or {}).get, rules.tiebreak_names)
    if rules.segments:
        cells += [escape_cell((details.segments or {}).get(segment, "")) for segment in rules.segments]
    if rules.scoring:
        cells += map((details.facts or {}).get, rules.scoring)
    cells += (metadata and escape_cell(metadata), _format_flag(voided))
    state = {
        "player_hidden": _format_flag(hidden),
        "undated": _format_flag(stamped),
        "held_at": held_at and _format_time(to_datetime(held_at)),
        "unscreened_at": unscreened_at and _format_time(to_datetime(unscreened_at)),
        "age_seconds": play.age_seconds,
    }
    return [*cells, *(state[column] for column in state_columns)]


def _read_award_rows(award_list: AwardList) -> Batches:
    tiers = [(escape_cell(tier.name), _format_reward(tier.reward), tier.audience) for tier in award_list.tiers]
    with open_snapshot() as database:
        columns = ["rank", "player", "name", "score", "tier", "reward", "for", "segment", "id", "claim_id", "division"]
        yield [[*columns, "top_up_of"]]
        for rows in stream_export_rows(database, award_list.pk, award_list.board_id):
            yield (_build_award_row(row, award_list.decimals, tiers) for row in rows)


def _build_award_row(row: Row, decimals: int, tiers: Sequence[tuple[str, str, str]]) -> list[object]:
    public_id, scope, rank, player, name, score, tier, claim_id, top_up_json = row
    tier_name, reward, audience = tiers[tier]
    if top_up := top_up_json and TopUp.from_json(top_up_json):
        reward = _format_reward(top_up.reward)
    cells: list[object] = [rank, escape_cell(player), escape_cell(name or player), to_number(score, decimals)]
    parsed = Scope.from_text(scope)
    cells += (
        tier_name,
        reward,
        audience,
        scope if parsed.segment else "",
        public_id,
        claim_id and escape_cell(claim_id),
    )
    return [*cells, escape_cell(parsed.division), top_up and top_up.award_id]


def _format_reward(reward: object) -> str:
    """Formats a string as itself, and any other reward as JSON."""
    if reward is None:
        return ""
    return escape_cell(reward if isinstance(reward, str) else msgspec.json.encode(reward).decode())
