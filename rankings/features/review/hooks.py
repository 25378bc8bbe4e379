"""Holds plays for review, and stores replays, in the transaction of the plays."""

from collections.abc import Sequence

from rankings.engine.hooks import WriteBatch, WriteHook
from rankings.engine.write.board_transaction import BoardTransaction
from rankings.engine.write.entrants import Players
from rankings.features.review import holding
from rankings.features.review.replay_storage import store_replays
from rankings.rules.board import Rules
from rankings.rules.plays import ValidatedPlay


class ReviewHook(WriteHook):
    @classmethod
    def is_enabled(cls, rules: Rules) -> bool:
        return rules.client_plays is not None

    def __init__(self, batch: WriteBatch) -> None:
        super().__init__(batch)
        self.newly_held_players: list[str] = []  # one item for each play that this batch holds

    def after_validate(self, play: ValidatedPlay) -> None:
        batch = self.batch
        if play.outside_top is not None and holding.needs_review(batch.database, batch.board, play):
            holding.check_queue_limits(batch.board, play.player, self.newly_held_players)
            self.newly_held_players.append(play.player)
            batch.held_ids.add(play.id)

    def after_duplicate(self, play: ValidatedPlay, original: ValidatedPlay) -> None:
        if play.token and holding.is_held(self.batch.board, original):
            self.batch.held_ids.add(play.id)

    def after_append(self, board_tx: BoardTransaction, plays: Sequence[ValidatedPlay], players: Players) -> None:
        if self.newly_held_players:
            holding.enqueue_for_review(board_tx, [play for play in plays if play.id in self.batch.held_ids])


class ReplayHook(WriteHook):
    @classmethod
    def is_enabled(cls, rules: Rules) -> bool:
        return bool(rules.keep_replays)

    def after_append(self, board_tx: BoardTransaction, plays: Sequence[ValidatedPlay], players: Players) -> None:
        if any(play.replay for play in plays):
            store_replays(board_tx, plays, self.batch.held_ids)


class DeferredScreeningHook(WriteHook):
    @classmethod
    def is_enabled(cls, rules: Rules) -> bool:
        return rules.client_plays is not None

    def after_append(self, board_tx: BoardTransaction, plays: Sequence[ValidatedPlay], players: Players) -> None:
        holding.defer_screening(board_tx, plays, players)


# ReplayHook stores the replays of the plays that ReviewHook has queued. DeferredScreeningHook trims what it stores.
WRITE_HOOKS = [ReviewHook, ReplayHook, DeferredScreeningHook]
