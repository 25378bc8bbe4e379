"""Rates new matches, and recomputes those after a late or changed one, in the transaction of the change."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct, structs

from rankings.engine.board_cache import BoardSnapshot, RankingRef
from rankings.engine.sql.database import Database
from rankings.engine.write.board_transaction import BoardTransaction, RankingChanges
from rankings.engine.write.entrants import PlayerInfo, find_players
from rankings.features.matches import sql
from rankings.features.matches.sql import MatchPosition
from rankings.models.fields import pack_id, unpack_sequence_number
from rankings.rules.aggregation import Aggregate, mark_hidden
from rankings.rules.plays import ValidatedPlay
from rankings.rules.rating_steps import LoggedMatch, RatingState, Steps, pack, unpack_steps
from rankings.rules.sides import Side

# Up to this many later results (one player in one match in one period) are recomputed before the reply.
MAX_INLINE_RESULTS = 5000


class _PrimaryDetails(Struct, gc=False):
    sides: tuple[Side, ...]


_decode_primary_details = msgspec.json.Decoder(_PrimaryDetails).decode


class _Change(NamedTuple):
    """The earliest match that has changed in one ranking."""

    board: BoardSnapshot
    ranking: RankingRef
    position: MatchPosition


def list_rated_layouts(board: BoardSnapshot) -> list[BoardSnapshot]:
    return [layout for layout in board.list_layouts() if layout.rules.operator == "rating"]


def read_matches(
    database: Database, board_id: int, start: MatchPosition, ends_at: int | None, limit: int
) -> list[LoggedMatch]:
    """Reads up to `limit` matches in rating order, from `start` until `ends_at`."""
    return [
        LoggedMatch(
            played_at,
            key,
            unpack_sequence_number(key),
            voided,
            _decode_primary_details(details).sides,
            unpack_steps(steps) if steps else {},
        )
        for played_at, key, voided, details, steps in sql.read_matches_from(database, board_id, start, ends_at, limit)
    ]


def write_steps(database: Database, changed: Sequence[tuple[int, Steps]]) -> None:
    sql.PUT_STEPS(database, [(key, pack(steps)) for key, steps in changed if steps])
    sql.DELETE_STEPS(database, [(key,) for key, steps in changed if not steps])


def clear_hidden_flag(aggregate: Aggregate | None) -> Aggregate | None:
    return structs.replace(aggregate, hidden=False) if aggregate and aggregate.hidden else aggregate


def put_ratings(
    board_tx: BoardTransaction,
    ranking_changes: RankingChanges,
    aggregates: Mapping[str, Aggregate | None],
    players: Mapping[str, PlayerInfo],
) -> None:
    """Replaces fetched standings with `aggregates`. An erased or merged player's standing is removed."""
    for player, aggregate in aggregates.items():
        if aggregate and (player_info := players.get(player)) and not player_info.merged_into:
            board_tx.put_standing(
                ranking_changes, player, player_info.name, mark_hidden(aggregate) if player_info.hidden else aggregate
            )
        else:
            board_tx.put_standing(ranking_changes, player, "", None)


def rate_matches(
    board_tx: BoardTransaction, matches: Sequence[ValidatedPlay], players: Mapping[str, PlayerInfo]
) -> set[str]:
    """Rates `matches`, which have just been appended, and whose players' standings have been fetched.

    Returns the names of those of their rankings that wait for a recomputation job.
    """
    board_id, layouts = board_tx.board.id, list_rated_layouts(board_tx.board)
    names = {
        ranking.name for match in matches for board in layouts for ranking in board.list_rankings_at(match.played_at)
    }
    pending_names = _find_pending_rankings(board_tx, names)
    ratings: dict[str, RatingState] = {}
    changes: dict[str, _Change] = {}
    new_steps: dict[int, Steps] = {}
    for match in sorted(matches, key=lambda match: (match.played_at, match.sequence_number)):
        key, match_players = pack_id(board_id, match.sequence_number), match.players
        logged = LoggedMatch(match.played_at, key, match.sequence_number, False, match.sides, {})
        for board in layouts:
            for ranking in board.list_rankings_at(match.played_at):
                name, ranking_changes = ranking.name, board_tx.ranking_changes[ranking.name]
                before = {player: clear_hidden_flag(ranking_changes.get_aggregate(player)) for player in match_players}
                # Matches that share no player can be rated in either order.
                is_late = any(aggregate and aggregate.latest_at > match.played_at for aggregate in before.values())
                if not is_late:
                    current = ratings.get(name) or ratings.setdefault(name, RatingState(board.rules, name))
                    current.aggregates = before
                    ((_, steps),) = current.apply_matches([logged])
                    put_ratings(board_tx, ranking_changes, current.aggregates, players)
                    # The job rewinds through the steps, so it must find only those that it wrote.
                    if name not in pending_names:
                        new_steps.setdefault(key, {}).update(steps)
                if is_late or name in pending_names:
                    changes.setdefault(name, _Change(board, ranking, MatchPosition(match.played_at, key)))
    board_tx.queue_write(sql.PUT_STEPS, [(key, pack(steps)) for key, steps in new_steps.items()])
    return _recompute_or_enqueue(
        board_tx, changes.values(), pending_names, {pack_id(board_id, match.sequence_number) for match in matches}
    )


def recompute_ratings_after(board_tx: BoardTransaction, changed: Collection[MatchPosition]) -> None:
    """Updates ratings for the `changed` matches, which have just been voided, restored or rewritten."""
    changes: dict[str, _Change] = {}
    for board in list_rated_layouts(board_tx.board):
        for position in sorted(changed):
            for ranking in board.list_rankings_at(position.played_at):
                changes.setdefault(ranking.name, _Change(board, ranking, position))
    _recompute_or_enqueue(
        board_tx, changes.values(), _find_pending_rankings(board_tx, changes), {position.key for position in changed}
    )


def _find_pending_rankings(board_tx: BoardTransaction, names: Collection[str]) -> set[str]:
    rows = sql.RECOMPUTATIONS_BY_NAME(board_tx.database, [(board_tx.board.id, name) for name in names])
    return {name for (name,) in rows}


def _recompute_or_enqueue(
    board_tx: BoardTransaction, changes: Collection[_Change], pending_names: set[str], changed_keys: set[int]
) -> set[str]:
    """Recomputes each ranking from its change, or queues a job beyond MAX_INLINE_RESULTS. Returns the queued names."""
    if not changes:
        return set()
    board_tx.write_plays()
    board_tx.write_queued()
    result_budget, deferred = MAX_INLINE_RESULTS, []
    for change in changes:
        if change.ranking.name not in pending_names:
            # A match has at least two results, so this many matches certainly exceed the budget.
            limit = result_budget // 2 + len(changed_keys) + 1
            matches = read_matches(
                board_tx.database, board_tx.board.id, change.position, change.ranking.period.ends_at, limit
            )
            result_count = sum(match.size for match in matches if match.key not in changed_keys)
            if result_count <= result_budget:
                result_budget -= result_count
                _recompute_inline(board_tx, change, matches)
                continue
        deferred.append(change)
    rows = [
        (board_tx.board.id, ranking.name, position.played_at, position.played_at) for _, ranking, position in deferred
    ]
    sql.INSERT_RECOMPUTATIONS(board_tx.database, rows)
    if deferred:
        board_tx.mark_changed()
    return {change.ranking.name for change in deferred}


def _recompute_inline(board_tx: BoardTransaction, change: _Change, matches: Sequence[LoggedMatch]) -> None:
    """Recomputes the ratings of `matches`, which are the last ones of `change.ranking`."""
    ratings = RatingState(change.board.rules, change.ranking.name)
    players = ratings.list_players(matches)
    if not players:
        return
    board_tx.fetch_standings([(change.ranking, player) for player in players], change.board)
    ranking_changes = board_tx.ranking_changes[change.ranking.name]
    stored = {player: clear_hidden_flag(ranking_changes.get_aggregate(player)) for player in players}
    ratings.aggregates = dict(stored)
    ratings.rewind_matches(matches)
    write_steps(board_tx.database, ratings.apply_matches(matches))
    changed = {player: aggregate for player, aggregate in ratings.aggregates.items() if aggregate != stored[player]}
    put_ratings(board_tx, ranking_changes, changed, find_players(board_tx.database, changed))


def rename_in_steps(database: Database, keys: Iterable[int], new_ids: Mapping[str, str]) -> None:
    """Applies `new_ids` to the player ids in the rating steps of the matches with `keys`."""
    renamed = []
    for key, packed in sql.STEPS_BY_KEY(database, [(key,) for key in keys]):
        steps = {name: msgspec.msgpack.decode(step, type=dict[str, Raw]) for name, step in unpack_steps(packed).items()}
        for name, before in steps.items():
            steps[name] = {new_ids.get(player, player): aggregate for player, aggregate in before.items()}
        renamed.append((key, pack(steps)))
    sql.PUT_STEPS(database, renamed)
