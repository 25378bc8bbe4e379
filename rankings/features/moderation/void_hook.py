"""The extension point of voiding. A feature's `voiding` module assigns an instance of a subclass to `VOID_HOOK`."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from django.db.models import QuerySet

from rankings.engine.write.board_transaction import BoardTransaction
from rankings.models import Play
from rankings.registry import collect_attributes


class VoidHook:
    """Both methods run under the board's lock, in registry order."""

    def prepare_void(self, plays: QuerySet[Play]) -> None:
        """Runs before a moderator voids `plays`, some of which may already be voided."""

    def wrap_update(
        self, board_tx: BoardTransaction, keys: Sequence[int], *, voided: bool
    ) -> AbstractContextManager[Sequence[int]]:
        """Returns a context around the update of `Play.voided` and the standings. It yields the keys to update."""
        return nullcontext(keys)


def list_void_hooks() -> list[VoidHook]:
    return collect_attributes("voiding", "VOID_HOOK")
