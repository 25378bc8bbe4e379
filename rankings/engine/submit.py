"""Submitting plays through group commit, and computing the ranks in their replies."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Annotated, Any, NamedTuple

from django.db import InterfaceError, OperationalError
from msgspec import UNSET, Struct, UnsetType

from rankings.engine import board_cache
from rankings.engine.board_cache import BoardSnapshot, StaleBoardError
from rankings.engine.read.movement import compute_previous_rank, list_passed_players
from rankings.engine.read.ranks import get_position_rank
from rankings.engine.read.selection import Selection, select_ranking
from rankings.engine.read.sources import read_ranking
from rankings.engine.write.group_commit import GroupCommitter
from rankings.engine.write.multi_board import MultiBoardWrite, record_multi_board_writes
from rankings.engine.write.prefetch import warm_page_cache
from rankings.engine.write.record import Effect, Outcome, Submission, record_submissions
from rankings.rules import clock
from rankings.rules.plays import ValidatedPlay
from rankings.rules.previous_scores import compute_score
from rankings.rules.problems import Problem, Unavailable
from rankings.rules.scores import Number
from rankings.rules.shapes import describe_field
from rankings.rules.windows import Reader


class Result(Struct, gc=False):
    period: Annotated[str, describe_field("The period's name, such as `all`, `2026-W34` or `season:SLUG`.")]
    rank: Annotated[
        int | None,
        describe_field("Null for a hidden or unranked player, while `pending`, and at times for a past period."),
    ]
    score: Annotated[Number | None, describe_field("The player's score in the period now.")]
    previous_score: Annotated[
        Number | None, describe_field("Their score before this play, or null. A duplicate repeats the first reply's.")
    ]
    previous_rank: Annotated[
        int | UnsetType | None,
        describe_field("With `include=movement`, the rank of their standing before this play, or null."),
    ] = UNSET
    passed: Annotated[
        list[str] | UnsetType,
        describe_field(
            "With `include=movement`, the ids of up to 10 whom it overtook, nearest to the new place first."
        ),
    ] = UNSET


# A result that has no rank yet, with the player's sort key.
UnrankedResult = tuple[Outcome, Effect, Result, bytes]


class Receipt(NamedTuple):
    duplicate: bool
    results: list[Result]
    pending: bool
    held: bool


class MatchReceipt(NamedTuple):
    duplicate: bool
    results: dict[str, list[Result]]  # by player
    pending: bool


def submit_play(
    board: BoardSnapshot, play: ValidatedPlay, *, historic: bool = False, movement: bool = False
) -> Receipt:
    """Records one play, and returns its player's standing in each period that it counts in."""
    submission = Submission(board, [play], historic, include_effects=True, include_movement=movement)
    outcome, results = _submit_single_play(submission, (play.player,))
    return Receipt(not outcome.accepted, results, outcome.pending, outcome.held)


def submit_match(board: BoardSnapshot, match: ValidatedPlay, *, historic: bool = False) -> MatchReceipt:
    """Records one match, and returns each of its players' standings in each period that it counts in."""
    outcome, results = _submit_single_play(Submission(board, [match], historic, include_effects=True), match.players)
    by_player: dict[str, list[Result]] = {}
    for effect, result in zip(outcome.effects, results, strict=True):
        by_player.setdefault(effect.player, []).append(result)
    return MatchReceipt(not outcome.accepted, by_player or {player: [] for player in match.players}, outcome.pending)


def _submit_single_play(submission: Submission, players: Sequence[str]) -> tuple[Outcome, list[Result]]:
    outcome, results = _committer.submit_write(
        submission.board.id, submission, players=players, play_count=len(players)
    )
    if outcome.error:
        if isinstance(outcome.error, Problem):
            outcome.error.index = None
        raise outcome.error
    return outcome, results


def submit_list(board: BoardSnapshot, plays: Sequence[ValidatedPlay]) -> Outcome:
    """Records all of `plays` or none, through the board's write queue. They may be matches."""
    outcome, _ = _committer.submit_write(
        board.id, Submission(board, plays), play_count=board.strategy.count_plays(plays)
    )
    if outcome.error:
        raise outcome.error
    return outcome


def submit_multi_board_plays(
    plays: Sequence[tuple[BoardSnapshot, ValidatedPlay]], *, movement: bool = False
) -> list[Receipt]:
    """Records each play on its board, all or none, and returns a receipt for each."""
    if not plays:
        return []
    write = [Submission(board, [play], include_effects=True, include_movement=movement) for board, play in plays]
    # Writes to the same set of boards share a queue, whose id is below every board id.
    queue_id = -abs(hash(frozenset(board.id for board, _ in plays)))
    replies = _committer.submit_write(queue_id, write, play_count=len(plays))
    return [Receipt(not outcome.accepted, results, outcome.pending, outcome.held) for outcome, results in replies]


def _record_batch(queue_id: int, items: Sequence[Any]) -> Sequence[Any]:
    """Records one batch: submissions if `queue_id` is a board id, and otherwise multi-board writes."""
    if queue_id <= 0:
        return _record_multi_board_batch(items)
    warm_page_cache(items[0].board, [play for submission in items for play in submission.plays])
    return _build_results(items, record_submissions(queue_id, items))


def _record_multi_board_batch(
    writes: Sequence[MultiBoardWrite],
) -> list[list[tuple[Outcome, list[Result]]] | Exception]:
    recorded = record_multi_board_writes(writes)
    submissions: list[Submission] = []
    outcomes: list[Outcome] = []
    for write, write_outcomes in zip(writes, recorded, strict=True):
        if isinstance(write_outcomes, list):
            submissions += write
            outcomes += write_outcomes
    replies = iter(_build_results(submissions, outcomes))
    return [
        list(islice(replies, len(write_outcomes))) if isinstance(write_outcomes, list) else write_outcomes
        for write_outcomes in recorded
    ]


def _build_results(
    submissions: Sequence[Submission], outcomes: Sequence[Outcome]
) -> list[tuple[Outcome, list[Result]]]:
    results: list[list[Result]] = []
    results_by_ranking: dict[tuple[int, str], list[UnrankedResult]] = {}
    for submission, outcome in zip(submissions, outcomes, strict=True):
        results.append([])
        for effect in outcome.effects:
            result = Result(
                effect.ranking.period.name,
                None,
                compute_score(outcome.board.rules, effect.after),
                effect.previous_score,
            )
            if submission.include_movement:
                result.previous_rank, result.passed = None, []
            results[-1].append(result)
            if effect.sort_key and not outcome.pending:
                ranking_results = results_by_ranking.setdefault((outcome.board.id, result.period), [])
                ranking_results.append((outcome, effect, result, effect.sort_key))
    for (board_id, period), ranking_results in results_by_ranking.items():
        _add_ranks(board_id, period, ranking_results)
    return list(zip(outcomes, results, strict=True))


def _add_ranks(board_id: int, period: str, ranking_results: list[UnrankedResult]) -> None:
    """Sets the ranks in `ranking_results`. The plays are committed, so a failure only sets `Outcome.pending`."""
    board = ranking_results[0][0].board
    for _ in range(2):
        selection = select_ranking(board, period)
        try:
            read_ranking(selection, partial(_read_ranks, selection, ranking_results), forbid_scan=True)
            return
        except StaleBoardError:
            with suppress(OperationalError, InterfaceError):
                current_board = board_cache.get_by_id(board_id)
                if (
                    current_board
                    and current_board.slug
                    and current_board.layout.has_same_period(board.layout, period)
                    and current_board.seasons.keys() >= board.seasons.keys()
                ):
                    board = current_board
        except Unavailable, OperationalError, InterfaceError:
            break
    if not selection.period.has_ended(clock.get_time()):
        for outcome, *_ in ranking_results:
            outcome.pending = True


def _read_ranks(selection: Selection, ranking_results: list[UnrankedResult], reader: Reader) -> None:
    positions = reader.find_positions([key for _, _, _, key in ranking_results]).positions
    for (_, effect, result, key), position in zip(ranking_results, positions, strict=True):
        if effect.replaced_by:
            result.rank = compute_previous_rank(selection, reader, key, effect.replaced_by)
        else:
            result.rank = get_position_rank(selection, position)
        if result.passed is not UNSET:
            before = selection.order.build_sort_key(effect.before) if effect.before else None
            if before == key:
                result.previous_rank = result.rank
            elif before:
                previous = compute_previous_rank(selection, reader, before, effect.replaced_by or key)
                # Beyond `keep_top` both ranks are estimates, so an improvement must not yield a worse rank.
                result.previous_rank = max(previous, result.rank) if key < before else previous
            result.passed = list_passed_players(selection, reader, effect.player, result.rank, before, key)


_committer = GroupCommitter(_record_batch)
