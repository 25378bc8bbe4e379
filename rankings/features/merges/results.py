"""A merge's two stored results. One is served, while a job updates the standby and then swaps them."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.db.models import QuerySet

from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.write.board_transaction import BoardTransaction, open_board_transaction
from rankings.features.merges.result_updates import build_merge_ranking_ref, get_result_rankings, retire_results
from rankings.features.merges.sql import filter_logged_plays, find_visible_names
from rankings.models import Merge, MergeResult, Ranking
from rankings.models.boards import generate_token
from rankings.rules.aggregation import Aggregate
from rankings.rules.order import Order
from rankings.rules.periods import MINUTE
from rankings.rules.scopes import MERGED

# How long the standby stays in Redis, so that a frequently changing merge needs only incremental updates.
STANDBY_RESIDENCY = 5 * MINUTE


class MergeSupersededError(Exception):
    """The merge has been changed or deleted, or another run of the job has taken it over."""


class StandbyResult:
    """The result that is not served, owned by one run of the job. Construct it under the board lock."""

    def __init__(self, board_tx: BoardTransaction, merge: Merge) -> None:
        self.board: BoardSnapshot = board_tx.board
        self.merge = merge
        self.result = merge.results.exclude(token=merge.result).first() or MergeResult(merge=merge)
        self.result.writer = generate_token()
        self.result.save()
        self.ranking, _ = Ranking.objects.get_or_create(
            board_id=merge.board_id,
            name=merge.get_ranking_name(self.result.token),
            defaults={"period": merge.period, "scope": MERGED.text, "ends_at": board_tx.now},
        )

    def write_keys(self, keys: Mapping[str, bytes | None]) -> None:
        """Sets each player's sort key; None removes the standing. Omits players hidden or erased since the read."""
        with self._open_transaction(keys) as board_tx:
            order, ref = self.board.order, build_merge_ranking_ref(self.ranking.name, self.ranking.period)
            names = find_visible_names(board_tx.database, keys)
            aggregates = {
                player: _decode_aggregate(order, key) for player, key in keys.items() if key and player in names
            }
            if board_tx.board.revision != self.board.revision:
                # Erasure bumps the revision, and an erased id may have been reused by a new player.
                logged = filter_logged_plays(
                    board_tx.database, self.board.id, [aggregate.sequence_number for aggregate in aggregates.values()]
                )
                aggregates = {
                    player: aggregate for player, aggregate in aggregates.items() if aggregate.sequence_number in logged
                }
            board_tx.fetch_standings([(ref, player) for player in keys])
            for player in keys:
                board_tx.put_standing(
                    board_tx.ranking_changes[ref.name], player, names.get(player, ""), aggregates.get(player)
                )

    def record_progress(self, parts: str, sequence_number: int) -> None:
        """Records the `parts` and last `sequence_number` that the result includes, so that a later run can resume."""
        with self._open_transaction():
            self._filter_owned_row().update(parts=parts, requests=self.merge.requests, arrivals=sequence_number)

    def publish_result(self, outcome: Mapping[str, Any]) -> None:
        """Serves this result, and makes the other one the standby. `outcome` contains Merge fields to store."""
        with self._open_transaction() as board_tx:
            self._filter_owned_row().update(writer="")
            results = get_result_rankings(self.board.id).filter(period=self.merge.period)
            results.filter(pk=self.ranking.pk).update(ends_at=None, leaves_at=None)
            results.exclude(pk=self.ranking.pk).update(ends_at=board_tx.now, leaves_at=board_tx.now + STANDBY_RESIDENCY)
            Merge.objects.filter(pk=self.merge.pk).update(result=self.result.token, error="", **outcome)
            board_tx.bump_revision()

    def record_failure(self, error: str, outcome: Mapping[str, Any]) -> None:
        """Stores `error` on the merge, and retires its results."""
        with self._open_transaction() as board_tx:
            retire_results(self.merge)
            Merge.objects.filter(pk=self.merge.pk).update(error=error, **outcome)
            board_tx.bump_revision()

    def _filter_owned_row(self) -> QuerySet[MergeResult]:
        return MergeResult.objects.filter(pk=self.result.pk, writer=self.result.writer)

    @contextmanager
    def _open_transaction(self, players: Collection[str] = ()) -> Iterator[BoardTransaction]:
        with open_board_transaction(self.board.id, players) as board_tx:
            if not self._filter_owned_row().exists():
                raise MergeSupersededError
            yield board_tx


def _decode_aggregate(order: Order, key: bytes) -> Aggregate:
    """Builds the aggregate whose sort key is `key`."""
    achieved_at, sequence_number = order.decode_achievement(key)
    return Aggregate(order.decode_score(key), 0, (), achieved_at, sequence_number, achieved_at, False)
