"""Multi-board writes: plays for several boards that commit together or not at all."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from django.db import Error, transaction

from rankings.engine.board_cache import NoSuchBoard, StaleBoardError
from rankings.engine.sql.bulk import prefetch_for_boards
from rankings.engine.sql.database import Database
from rankings.engine.sql.locks import lock_boards
from rankings.engine.sync import journal_sync
from rankings.engine.write.board_transaction import BoardTransaction, flush_transactions
from rankings.engine.write.entrants import PlayerMergedError
from rankings.engine.write.prefetch import get_prefetch_lookups
from rankings.engine.write.record import Outcome, Submission, apply_submissions, finish_submissions
from rankings.rules.problems import Problem

MultiBoardWrite = Sequence[Submission]  # each of one play
SubmissionsByIndex = dict[int, Submission]  # keyed by index in the multi-board write


def record_multi_board_writes(writes: Sequence[MultiBoardWrite]) -> list[list[Outcome] | Exception]:
    """Records `writes` in one transaction or, if one is rejected, in one each. Returns outcomes or an error for
    each.
    """
    try:
        outcomes = iter(_record_write([submission for write in writes for submission in write], one_by_one=False))
    except Problem, StaleBoardError:
        return [_record_single_write(write) for write in writes]
    return [list(islice(outcomes, len(write))) for write in writes]


def _record_single_write(write: MultiBoardWrite) -> list[Outcome] | Exception:
    # The error is returned and not raised, since the preceding writes have been committed.
    try:
        return _record_write(write, one_by_one=True)
    except (Problem, StaleBoardError, Error) as error:
        return error


def _record_write(write: MultiBoardWrite, *, one_by_one: bool) -> list[Outcome]:
    """Records all of `write` or none. A Problem has the index of the invalid play only with `one_by_one`."""
    try:
        return _commit_write(write, one_by_one)
    except PlayerMergedError as merged:
        return _record_write(
            [submission._replace(plays=merged.remap_plays(submission.plays)) for submission in write],
            one_by_one=one_by_one,
        )


def _commit_write(write: MultiBoardWrite, one_by_one: bool) -> list[Outcome]:
    by_board: dict[int, SubmissionsByIndex] = defaultdict(dict)
    for index, submission in enumerate(write):
        by_board[submission.board.id][index] = submission
    outcomes: dict[int, Outcome] = {}
    renamed: set[str] = set()
    with transaction.atomic():
        board_txs = _open_board_transactions(by_board)
        for board_tx in board_txs:
            new_outcomes, newly_renamed = _apply_in_batches(board_tx, by_board[board_tx.board.id], one_by_one)
            outcomes |= new_outcomes
            renamed |= newly_renamed
        flush_transactions(board_txs, then_commit=True)
    for board_tx in board_txs:
        board_tx.published = journal_sync.publish_entries(board_tx.board, board_tx.entries)
        submissions = by_board[board_tx.board.id]
        names = renamed if board_tx is board_txs[-1] else ()
        finish_submissions(board_tx, list(submissions.values()), [outcomes[index] for index in submissions], names)
    return [outcomes[index] for index in range(len(write))]


def _open_board_transactions(by_board: Mapping[int, SubmissionsByIndex]) -> list[BoardTransaction]:
    """Locks all of the players and boards in one wait, so that one deadline covers them."""
    plays = {
        board_id: [submission.plays[0] for submission in submissions.values()]
        for board_id, submissions in by_board.items()
    }
    board_states = lock_boards(
        Database(), by_board, {play.player for submission in plays.values() for play in submission}
    )
    board_txs = []
    for board_id, submissions in by_board.items():
        board_tx = BoardTransaction(Database(), board_id, board_states[board_id]) if board_id in board_states else None
        if not board_tx or not board_tx.board.slug:
            raise NoSuchBoard("The board has been deleted.").set_index(min(submissions))
        board_txs.append(board_tx)
    prefetch_for_boards(
        {board_tx.database: get_prefetch_lookups(board_tx.board, plays[board_tx.board.id]) for board_tx in board_txs}
    )
    return board_txs


def _apply_in_batches(
    board_tx: BoardTransaction, submissions: SubmissionsByIndex, one_by_one: bool
) -> tuple[dict[int, Outcome], set[str]]:
    """Applies one board's `submissions` in order. Returns their outcomes, and the players with a queued name."""
    outcomes: dict[int, Outcome] = {}
    renamed: set[str] = set()
    for batch in _iter_batches(submissions, one_by_one):
        board_tx.write_plays()  # so that this batch's ids are checked against the earlier batches
        try:
            new_outcomes, newly_renamed = apply_submissions(board_tx, list(batch.values()))
            if error := next((outcome.error for outcome in new_outcomes if outcome.error), None):
                raise error
        except Problem as problem:
            raise problem.set_index(min(batch)) from None
        # The prefetched rows lack this batch's writes.
        board_tx.database.prefetched.clear()
        outcomes |= zip(batch, new_outcomes, strict=True)
        renamed |= newly_renamed
    for outcome in outcomes.values():
        for effect in outcome.effects:
            standing = board_tx.ranking_changes[effect.ranking.name].current.get(effect.player)
            if standing and standing.sort_key != effect.sort_key:
                effect.replaced_by = standing.sort_key
    return outcomes, renamed


def _iter_batches(submissions: SubmissionsByIndex, one_by_one: bool) -> Iterator[SubmissionsByIndex]:
    """Splits `submissions`, in order, wherever a player repeats, so that each play's own effect can be reported."""
    batch: SubmissionsByIndex = {}
    players: set[str] = set()
    for index, submission in submissions.items():
        if batch and (one_by_one or submission.plays[0].player in players):
            yield batch
            batch, players = {}, set()
        batch[index] = submission
        players.add(submission.plays[0].player)
    yield batch
