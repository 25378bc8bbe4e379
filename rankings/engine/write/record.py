"""Records plays and matches, for the API, imports, the admin and the demo."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db import transaction

from rankings.engine.board_cache import BoardSnapshot, RankingRef, StaleBoardError
from rankings.engine.counters import count_plays
from rankings.engine.hooks import AcceptedPlays
from rankings.engine.sql import log
from rankings.engine.write import aggregation
from rankings.engine.write.board_transaction import BoardTransaction, open_board_transaction
from rankings.engine.write.entrants import (
    PlayerInfo,
    PlayerMergedError,
    Players,
    check_unmerged,
    get_or_create_players,
    rename_teams,
)
from rankings.engine.write.name_permissions import drop_forbidden_names
from rankings.engine.write.names import queue_names, try_apply_names
from rankings.engine.write.prefetch import get_prefetch_lookups
from rankings.engine.write.previous_scores import read_previous_scores, set_previous_scores
from rankings.engine.write.validation import PlayValidator
from rankings.models.fields import pack_id
from rankings.rules.aggregation import Aggregate
from rankings.rules.plays import ValidatedPlay
from rankings.rules.previous_scores import compute_score
from rankings.rules.problems import Problem
from rankings.rules.scores import Number


@dataclass(slots=True)
class Effect:
    """The change that a play made to its player's standing in one period."""

    player: str
    ranking: RankingRef
    before: Aggregate | None
    after: Aggregate | None
    previous_score: Number | None  # the score of `before` or, for a duplicate, that of the first reply
    sort_key: bytes | None = None  # None where the player is not ranked
    replaced_by: bytes | None = None  # the sort key after later plays of the same transaction


class Submission(NamedTuple):
    """Plays, or the primary plays of matches, that commit together or not at all."""

    board: BoardSnapshot  # whose `rules` validated the plays. During a rebuild, that must be `latest`
    plays: Sequence[ValidatedPlay]
    historic: bool = False  # from an import or an admin, so `late_limit` does not apply
    source: int | None = None
    include_effects: bool = False  # of its one play, or of each play of its one match
    include_movement: bool = False  # in its results


@dataclass(slots=True)
class Outcome:
    """The result of one submission."""

    board: BoardSnapshot  # as it was served when the plays were recorded
    accepted: AcceptedPlays = ()  # those that were not duplicates
    error: Exception | None = None
    effects: Sequence[Effect] = ()
    pending: bool = False  # stored, but Redis could not be updated, or the served rankings cannot count them yet
    held: bool = False  # its one play does not count unless it is approved


def record_plays(
    board: BoardSnapshot, plays: Sequence[ValidatedPlay], *, historic: bool = False, source: int | None = None
) -> Outcome:
    """Records all of `plays` or none.

    Raises a Problem with the index of the invalid play, or StaleBoardError if the rules have changed.
    """
    (outcome,) = record_submissions(board.id, [Submission(board, plays, historic, source)])
    if outcome.error:
        raise outcome.error
    return outcome


def record_submissions(board_id: int, submissions: Sequence[Submission]) -> list[Outcome]:
    """Records `submissions` in one transaction. An invalid one sets its `Outcome.error`; the others still commit."""
    plays = submissions[0].board.strategy.expand_plays(
        [play for submission in submissions for play in submission.plays]
    )
    lookups = get_prefetch_lookups(submissions[0].board, plays)
    try:
        with open_board_transaction(board_id, {play.player for play in plays}, prefetch=lookups) as board_tx:
            outcomes, renamed = apply_submissions(board_tx, submissions)
    except PlayerMergedError as merged:
        return record_submissions(
            board_id, [submission._replace(plays=merged.remap_plays(submission.plays)) for submission in submissions]
        )
    except Problem as problem:
        # A total is out of range, which shows only after appending. Retry each submission alone.
        if len(submissions) == 1:
            return [Outcome(submissions[0].board, error=problem)]
        return [record_submissions(board_id, [submission])[0] for submission in submissions]
    finish_submissions(board_tx, submissions, outcomes, renamed)
    return outcomes


def finish_submissions(
    board_tx: BoardTransaction, submissions: Sequence[Submission], outcomes: Sequence[Outcome], renamed: Collection[str]
) -> None:
    """After the commit: sets `Outcome.pending` if Redis was not updated, counts the plays, and applies queued names."""
    for submission, outcome in zip(submissions, outcomes, strict=True):
        outcome.pending |= not board_tx.published
        if not outcome.error:
            count_plays(len(outcome.accepted), len(submission.plays))
    if renamed:
        # A failure is only logged. The names are stored with their plays, and a job applies them.
        transaction.on_commit(lambda: try_apply_names(renamed), robust=True)


def _validate_submission(board: BoardSnapshot, validator: PlayValidator, submission: Submission) -> Outcome:
    if submission.board is not board.latest and submission.board.rules != board.latest.rules:
        return Outcome(board, error=StaleBoardError())
    try:
        return Outcome(board, validator.validate_plays(submission.plays, historic=submission.historic))
    except Problem as error:
        return Outcome(board, error=error)


def apply_submissions(board_tx: BoardTransaction, submissions: Sequence[Submission]) -> tuple[list[Outcome], set[str]]:
    """Validates, appends and aggregates the plays. Returns the outcomes, and the players with a queued name."""
    board, strategy = board_tx.board, board_tx.board.latest.strategy
    validator = PlayValidator(
        board_tx.database, board, [play for submission in submissions for play in submission.plays], board_tx.now
    )
    outcomes = [_validate_submission(board, validator, submission) for submission in submissions]
    logged = [strategy.expand_accepted(outcome.accepted) for outcome in outcomes]
    accepted: AcceptedPlays = [pair for pairs in logged for pair in pairs]
    # Each play whose effects are requested, as it was first logged. `taken` lacks erased plays.
    reported = [
        (outcome, play)
        for submission, outcome in zip(submissions, outcomes, strict=True)
        if submission.include_effects
        and not outcome.error
        and (original := validator.originals_by_id.get(submission.plays[0].id))
        for play in strategy.expand_plays((original,))
    ]
    plays = [play for _, play in accepted]
    players = _read_standings(board_tx, plays + [play for outcome, play in reported if not outcome.accepted])
    before = [_list_aggregates(board_tx, play) for _, play in reported]
    # An import has no reply for a duplicate to repeat.
    if all(submission.source is None for submission in submissions):
        set_previous_scores(board_tx, plays)
    if renaming_plays := [play for play in plays if play.name and play.name != players[play.player].name]:
        drop_forbidden_names(board_tx.database, renaming_plays)
    for submission, pairs in zip(submissions, logged, strict=True):
        for _, play in pairs:
            board_tx.append_play(play, submission.source)
    if team_names := {play.team: play.team_name for play in plays if play.team_name and play.team}:
        rename_teams(board_tx, team_names)
    if (held_ids := validator.batch.held_ids) or validator.has_voided_plays:
        accepted = _void_plays(board_tx, accepted, held_ids)
        for outcome, play in reported:
            outcome.held = play.id in held_ids
    pending_ids = _aggregate_plays(board_tx, accepted, players)
    for hook in validator.hooks:
        hook.after_append(board_tx, plays, players)
    for (outcome, play), aggregates in zip(reported, before, strict=True):
        outcome.effects = [*outcome.effects, *_build_effects(board_tx, play, aggregates)]
    for submission, outcome in zip(submissions, outcomes, strict=True):
        if outcome.effects and not outcome.accepted:
            scores = read_previous_scores(
                board_tx, validator.originals_by_id[submission.plays[0].id], submission.plays[0]
            )
            for effect in outcome.effects:
                effect.previous_score = scores.get((effect.ranking.name, effect.player), effect.previous_score)
    for outcome in outcomes if pending_ids else ():
        outcome.pending = any(play.id in pending_ids for _, play in outcome.accepted)
    renaming_plays = [play for play in renaming_plays if play.name]
    return outcomes, queue_names(board_tx, renaming_plays) if renaming_plays else set()


def _void_plays(board_tx: BoardTransaction, appended: AcceptedPlays, held_ids: Collection[str]) -> AcceptedPlays:
    """Voids the `appended` plays that have `voided` set or are in `held_ids`. Returns the others."""
    keys = [
        pack_id(board_tx.board.id, play.sequence_number) for _, play in appended if play.voided or play.id in held_ids
    ]
    board_tx.write_plays()
    log.SET_VOIDED(board_tx.database, [(key, True) for key in keys])
    return [(index, play) for index, play in appended if not (play.voided or play.id in held_ids)]


def _read_standings(board_tx: BoardTransaction, plays: Sequence[ValidatedPlay]) -> Players:
    """Fetches the standings in which `plays` count. Returns their players, and inserts the new ones."""
    board = board_tx.board
    board_tx.fetch_standings([(ranking, play.player) for play in plays for ranking in board.list_player_rankings(play)])
    # A standing contains the player's name and hidden flag, so only players without one cost a query.
    players = {
        player: PlayerInfo(standing.name, standing.aggregate.hidden)
        for changes in board_tx.ranking_changes.values()
        if not changes.ranking.scope.of_teams
        for player, standing in changes.stored.items()
    }
    if unranked := [play for play in plays if play.player not in players]:
        named = {play.player: play for play in unranked if play.name}
        names = {play.player: "" for play in unranked} | {player: play.name or "" for player, play in named.items()}
        players |= get_or_create_players(
            board_tx.database, names, {player: play.played_at for player, play in named.items()}
        )
        check_unmerged(players)
    if board.building:
        aggregation.backfill_standings(board_tx, board.building, plays, players)
    return players


def _aggregate_plays(board_tx: BoardTransaction, accepted: AcceptedPlays, players: Players) -> set[str]:
    """Adds the `accepted` plays to each layout. Returns the ids of those that the served layout cannot count yet."""
    served = board_tx.board
    counted: AcceptedPlays = ()
    pending_ids: set[str] = set()
    for board in served.maintained:
        if not board.strategy.aggregates_plays:
            pending_ids = board.strategy.update_standings(board_tx, [play for _, play in accepted], players)
            break  # that call has covered the other layout too
    for board in served.maintained:
        plays = aggregation.rescore_plays(board, accepted) if board.is_outgoing else accepted
        if board.strategy.aggregates_plays:
            aggregation.update_player_standings(board_tx, board, plays, players)
        if board.rules.teams:
            aggregation.update_team_standings(board_tx, board, plays, players)
        if board is served:
            counted = plays
    if served.latest is served:
        return pending_ids
    in_some_ranking = {play.id for _, play in counted if served.get_main_rankings(play)}
    return pending_ids | {play.id for _, play in accepted if play.id not in in_some_ranking}


def _list_aggregates(board_tx: BoardTransaction, play: ValidatedPlay) -> list[Aggregate | None]:
    return [
        board_tx.ranking_changes[ranking.name].get_aggregate(play.player)
        for ranking in board_tx.board.get_main_rankings(play)
    ]


def _build_effects(board_tx: BoardTransaction, play: ValidatedPlay, before: list[Aggregate | None]) -> list[Effect]:
    effects = []
    for ranking, aggregate in zip(board_tx.board.get_main_rankings(play), before, strict=True):
        standing = board_tx.ranking_changes[ranking.name].current.get(play.player)
        after, sort_key = (standing.aggregate, standing.sort_key) if standing else (None, None)
        previous_score = compute_score(board_tx.board.rules, aggregate)
        effects.append(Effect(play.player, ranking, aggregate, after, previous_score, sort_key))
    return effects
