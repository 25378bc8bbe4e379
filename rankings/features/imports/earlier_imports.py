"""Which earlier imports a file continues, repeats or replaces."""

import hashlib

from rankings.features.imports.options import ImportOptions
from rankings.features.imports.references import find_imported
from rankings.features.imports.spool import Spool
from rankings.features.imports.sql import open_index_snapshot
from rankings.models import Import, ImportState
from rankings.models.imports import PARTLY_ADDED_STATES
from rankings.rules.problems import truncate_text


def build_import(board_id: int, file_name: str, actor: str) -> Import:
    """Builds an unsaved `Import`."""
    truncated_name = truncate_text(file_name, 254)
    digest = hashlib.sha256(truncated_name.encode()).hexdigest()
    return Import(board_id=board_id, file_name=truncated_name, name_digest=digest, actor=actor[:200])


class EarlierImports:
    """The board's imports that a file resumes, repeats or replaces. Lists are newest first."""

    def __init__(self, record: Import, fingerprint: str, options: ImportOptions, spool: Spool) -> None:
        imports = list(Import.objects.filter(board_id=record.board_id).order_by("-turn", "-pk"))
        self._copies = [each for each in imports if each.fingerprint == fingerprint]
        # An unfinished run of the same file, which this one resumes.
        self.resumed = resumed = next(
            (each for each in reversed(self._copies) if each.state in PARTLY_ADDED_STATES), None
        )
        self.name_digest = (resumed if resumed and not record.pk else record).name_digest
        others = [each for each in imports if each not in (record, resumed)]
        self._active = [each for each in others if each.can_undo]
        self.same_name_imports = [each for each in self._active if self.name_digest in each.name_digests]
        self.is_repeat = any(each.fingerprint == fingerprint for each in self.same_name_imports)
        self.is_replacing = options.earlier in ("replace", "replace_all") or bool(resumed and resumed.replaces_id)
        self.replaced: list[Import] = []
        if options.earlier == "replace_all":
            self.replaced = self.same_name_imports
        elif self.is_replacing:
            self.replaced = self._find_replaced(spool)
        if resumed:
            self.add_replaced([each for each in self._active if each.pk in resumed.replaced_numbers])
        # Undoing a file and importing a corrected one is another way to replace it.
        last_turn = self.same_name_imports[0].turn if self.same_name_imports else -1
        undone = [each for each in others if each.state == ImportState.UNDONE and each.turn > last_turn]
        self.undone = [each for each in undone if each.name_digest == self.name_digest]

    def add_replaced(self, records: list[Import]) -> None:
        """Also replaces `records`, and the active imports that have replaced them."""
        import_ids = {each.pk for each in records}
        for each in reversed(self._active):
            if import_ids.intersection(each.replaced_numbers):
                import_ids.add(each.pk)
        self.replaced = [each for each in self._active if each.pk in import_ids or each in self.replaced]

    @property
    def name_digests(self) -> frozenset[str]:
        """Identifies the file's own name, and those of the imports that it replaces."""
        return frozenset([self.name_digest]).union(*(each.name_digests for each in self.replaced))

    @property
    def has_active_copy(self) -> bool:
        """Returns whether an import of the same rows has begun and is not undone."""
        return any(each.can_undo for each in self._copies)

    @property
    def copy(self) -> Import | None:
        """Returns the last import of the same rows under any name, preferring an active one."""
        if self.replaced:
            superseded = self._get_superseded_ids()
            return next((each for each in self._copies if each.can_undo and each.pk not in superseded), None)
        return min(self._copies, key=lambda each: not each.can_undo, default=None)

    @property
    def retained(self) -> list[Import]:
        """Lists the imports of the same name that neither this file nor another replaces."""
        superseded = self._get_superseded_ids()
        return [each for each in self.same_name_imports if each.pk not in superseded and each.added]

    def _get_superseded_ids(self) -> set[int]:
        earlier = {import_id for each in self.same_name_imports for import_id in each.replaced_numbers}
        return earlier | {each.pk for each in self.replaced}

    def _find_replaced(self, spool: Spool) -> list[Import]:
        """Selects from `same_name_imports` the last that added plays, all later ones, and the last with each row."""
        replaced_ids = set()
        for each in self.same_name_imports:
            replaced_ids.add(each.pk)
            if each.added or each.replaces_id:
                break
        if len(replaced_ids) < len(self.same_name_imports):
            board_id, order = (
                self.same_name_imports[0].board_id,
                {each.pk: n for n, each in enumerate(self.same_name_imports)},
            )
            for batch in spool.iter_batches():
                with open_index_snapshot(board_id) as database:
                    plays = find_imported(database, board_id, [item.play.id for item in batch])
                for play in plays.values():
                    if import_ids := order.keys() & play.assertions:
                        replaced_ids.add(min(import_ids, key=order.__getitem__))
        return [each for each in self.same_name_imports if each.pk in replaced_ids]
