"""Recording each player's score before a play, and reading it back for a duplicate."""

from collections.abc import Sequence

from msgspec import structs

from rankings.engine.hooks import ScoreKey
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.rules.aggregation import Aggregate, add_play
from rankings.rules.board import Rules
from rankings.rules.plays import ValidatedPlay
from rankings.rules.previous_scores import (
    PERIOD_KIND_CODES,
    PreviousScores,
    UnitsByKind,
    compute_score_units,
    decode_previous_scores,
    encode_previous_scores,
)
from rankings.rules.scores import Number, to_number


def set_previous_scores(board_tx: BoardTransaction, plays: Sequence[ValidatedPlay]) -> None:
    """Sets `previous_scores` on each play, or on each primary play, before `plays` are appended and aggregated.

    `plays` is in log order, each primary play followed by its secondary plays. Their standings must be fetched.
    """
    board, rules = board_tx.board, board_tx.board.rules
    # `_add_play` cannot predict another strategy's standings, or a play that outgoing rules score differently.
    can_predict = board.strategy.aggregates_plays and not board.is_outgoing
    has_repeated_player = len({play.player for play in plays}) < len(plays)
    last_seen: dict[ScoreKey, tuple[Aggregate | None, ValidatedPlay]] = {}
    records: list[tuple[ValidatedPlay, list[UnitsByKind]]] = []
    for play in plays:
        units: UnitsByKind = {}
        for ranking in board.get_main_rankings(play):
            aggregate = board_tx.ranking_changes[ranking.name].get_aggregate(play.player)
            if has_repeated_player:
                if earlier := last_seen.get((ranking.name, play.player)):
                    if not can_predict:
                        continue
                    aggregate = _add_play(rules, *earlier)
                last_seen[ranking.name, play.player] = (aggregate, play)
            units[PERIOD_KIND_CODES[ranking.period.kind]] = compute_score_units(rules, aggregate)
        if play.primary_play:
            records[-1][1].append(units)
        else:
            records.append((play, [units]))
    for play, by_player in records:
        play.previous_scores = encode_previous_scores(PreviousScores(rules.decimals, by_player))


def _add_play(rules: Rules, aggregate: Aggregate | None, play: ValidatedPlay) -> Aggregate | None:
    """Returns `aggregate` with the score after `play`. For a late play, only `score` and `attempts` are updated."""
    if (updated := add_play(rules, aggregate, play)) or aggregate is None:
        return updated
    if rules.operator == "ratio":
        return structs.replace(
            aggregate, score=aggregate.score + play.score, attempts=aggregate.attempts + play.attempts
        )
    return aggregate


def read_previous_scores(
    board_tx: BoardTransaction, logged: ValidatedPlay, duplicate: ValidatedPlay
) -> dict[ScoreKey, Number | None]:
    """Returns the scores from before `logged`. Keys are missing where nothing was recorded, as for imported plays."""
    board = board_tx.board
    rankings = board.get_main_rankings(logged)
    scores = {} if board.strategy.aggregates_plays else board.strategy.read_previous_scores(board_tx, logged)
    if logged.previous_scores:
        stored = decode_previous_scores(logged.previous_scores)
        # A correction has replaced the logged sides, so only the duplicate still lists the original players.
        players = duplicate.players if logged.original_digest else logged.players
        for player, units_by_kind in zip(players, stored.by_player, strict=False):
            for ranking in rankings:
                if (code := PERIOD_KIND_CODES[ranking.period.kind]) in units_by_kind:
                    units = units_by_kind[code]
                    scores[ranking.name, player] = None if units is None else to_number(units, stored.decimals)
    return scores
