"""The interface through which each feature exports, merges, erases, purges and verifies the data that it stores."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from django.db.models import Model

from players.models import Player
from players.names import list_player_names
from rankings.engine.board_cache import BoardSnapshot
from rankings.engine.write.board_transaction import BoardTransaction

# The limit for each kind of error that `PlayerData.verify_board` lists row by row.
MAX_REPORTED_ERRORS = 100


class Erasure(NamedTuple):
    """The scope of one player's erasure, read before any of it is applied."""

    player: Player
    player_ids: list[str]  # `player.pk`, then the ids that were merged into it
    board_ids: list[int]  # ascending, which is the lock order
    former_keys: defaultdict[int, set[int]]  # the results of `PlayerData.find_former_plays`, by board id
    by_guest: bool

    def list_redacted_names(self) -> set[str]:
        """Excludes a guest's display names: a guest could take any word as a name, to redact it in others' records."""
        return set(self.player_ids) | (set() if self.by_guest else list_player_names(self.player))


class TextRedaction(NamedTuple):
    """One field of one row that may mention an erased player, and the function that redacts its value."""

    model: type[Model]
    pk: int
    field: str
    value: Any
    redact: Callable[[Any], Any]


class RedactedText(NamedTuple):
    """A text outside a player's own data, before and after their erasure."""

    location: str
    before: str
    after: str


class PlayerData:
    """A feature's `player_data` module assigns an instance of a subclass to `PLAYER_DATA`. Every hook is optional.

    Each hook runs in reverse registry order and on the engine last, so a feature still finds the rows that it depends
    on. The hooks of an erasure, a merge or a change of visibility run in the order in which they are defined here, in
    one SQL transaction that has the players' exclusive locks. A `board_tx` may belong to a deleted board.
    """

    # Each "Model.field" that contains player ids and that this implementation erases and merges.
    player_columns: tuple[str, ...] = ()

    # Lookup

    def has_player(self, player_id: str) -> bool:
        """Returns whether `player_id` has data that can exist without a `Player` row."""
        return False

    def find_former_plays(self, player: Player) -> Iterable[int]:
        """Returns the keys of plays with a superseded version that names `player`. Erasure visits their boards too."""
        return ()

    # Export, in one SQL snapshot

    def export_board(self, board: BoardSnapshot, player_id: str) -> dict[str, Any]:
        """Returns fields for the export's item for `board`, on which the player has plays."""
        return {}

    def export_player(self, player_id: str) -> dict[str, Any]:
        """Returns top-level fields of the export."""
        return {}

    # Erasure

    def find_mentions(self, erasure: Erasure) -> Iterable[TextRedaction]:
        """Returns free-text fields for the caller to redact or preview. Must not write."""
        return ()

    def preview_erasure(self, erasure: Erasure) -> Iterable[RedactedText]:
        """Returns the shared texts that `erase_from_board` would change. Must not write."""
        return ()

    def prepare_erasure(self, erasure: Erasure) -> None:
        """Runs while the player's plays exist, before any board lock is acquired."""

    def erase_from_board(self, board_tx: BoardTransaction, erasure: Erasure) -> None:
        """Runs for each of `erasure.board_ids`, after the player has been hidden."""

    def erase_player(self, erasure: Erasure) -> None:
        """Runs once, after every board."""

    def finish_erasure(self, erasure: Erasure) -> None:
        """Runs last. It is for writes that block unrelated transactions until the commit."""

    # Merging. All boards of both players are locked.

    def prepare_merge(self, source: Player, target: Player) -> None:
        """Runs before `target` inherits the names of `source`."""

    def prepare_board_merge(self, board_tx: BoardTransaction, source_id: str, target_id: str) -> None:
        """Runs for each board on which `source_id` has plays, while those plays and their standings are unchanged."""

    def merge_on_board(self, board_tx: BoardTransaction, source_id: str, target_id: str) -> None:
        """Runs next, in the same `board_tx`."""

    def merge_players(self, source_id: str, target_id: str, board_ids: list[int]) -> None:
        """Runs once, after the plays on `board_ids` have moved to `target_id`."""

    def finish_merge(self, source_id: str, target_id: str) -> None:
        """Runs last. It is for writes that block unrelated transactions until the commit."""

    # Visibility. These run only on boards that are not deleted.

    def prepare_unhiding(self, board_tx: BoardTransaction, player_id: str) -> None:
        """Runs before the standings of an unhidden player are recomputed."""

    def update_visibility(self, board_tx: BoardTransaction, player_id: str, *, visible: bool) -> None:
        """Runs after the standings of a hidden, unhidden or merged `player_id` have been recomputed."""

    # Whole boards. The caller has no lock and no transaction.

    def purge_board(self, board_id: int) -> None:
        """Deletes a deleted board's rows in batches. Must be idempotent. Small tables can rely on `CASCADE`."""

    def verify_board(self, board: BoardSnapshot) -> Iterable[str]:
        """Returns a message for each integrity error. Writes may run concurrently."""
        return ()
