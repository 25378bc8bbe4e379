"""Detecting confusable player ids, which would split one person's total."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping

from rankings.engine.write.entrants import find_players
from rankings.features.imports.options import locate_error
from rankings.features.imports.spool import Spool
from rankings.features.imports.sql import open_index_snapshot
from rankings.models import Play
from rankings.models.fields import get_packed_range
from rankings.rules.problems import Invalid, truncate_text

MAX_REPORTED_PAIRS = 10
MAX_VARIANTS = 8


def _normalize_appearance(player: str) -> str:
    """Normalizes `player` to NFC, removes format characters, and collapses whitespace."""
    if not player.isascii():
        player = "".join(char for char in unicodedata.normalize("NFC", player) if unicodedata.category(char) != "Cf")
    return " ".join(player.split())


def fold_case(text: str) -> str:
    """Returns a key that is equal for all texts that look the same, or differ only in letter case."""
    return _normalize_appearance(text).casefold()


class ConfusableIdDetector:
    def __init__(self, board_id: int, spool: Spool) -> None:
        self._board_id, self._variants = board_id, spool.id_variants
        self._checks_case_variants = Play.objects.filter(pk__range=get_packed_range(board_id)).exists()
        self.pairs: dict[str, None] = {}  # an ordered set of the accepted pairs, for the summary

    def check(self, rows: Mapping[str, int]) -> None:
        """Takes row numbers by player. Raises Invalid for confusable ids, and lists those that differ in case."""
        keys = {player: fold_case(player) for player in rows}
        seen = self._variants.get(set(keys.values()))
        new = [player for player, key in keys.items() if player not in seen.get(key, ())]
        for other in self._find_board_variants(new):
            variants = seen.setdefault(fold_case(other), [])
            if other not in variants and other not in rows:
                variants.append(other)
        changed = {}
        for player in new:
            variants = changed[keys[player]] = seen.setdefault(keys[player], [])
            for other in variants:
                self._check_pair(other, player, rows[player])
            if len(variants) < MAX_VARIANTS:
                variants.append(player)
        self._variants.put(changed)
        self._checks_case_variants = False

    def _find_board_variants(self, players: Iterable[str]) -> list[str]:
        """Finds the likeliest other spellings of these players among those who have played."""
        candidates: set[str] = set()
        for player in players:
            if not player.isascii():
                candidates |= {_normalize_appearance(player), unicodedata.normalize("NFD", player)} - {player}
            # For the first batch only: hand-written files are short, and these lookups would slow a long one.
            if self._checks_case_variants:
                candidates |= {player.lower(), player.title(), player.upper()} - {player}
        variants = self._find_existing(candidates)
        return [other for other in variants if Play.objects.filter(board_id=self._board_id, player_id=other).exists()]

    def _find_existing(self, players: Collection[str]) -> list[str]:
        with open_index_snapshot(self._board_id) as database:
            return sorted(find_players(database, players))

    def _check_pair(self, first: str, second: str, row: int) -> None:
        # Two existing players are distinct, and their export must be importable.
        if (
            _normalize_appearance(first) == _normalize_appearance(second)
            and len(self._find_existing([first, second])) < 2
        ):
            both = " and ".join(
                f"'{truncate_text(each)}' ({truncate_text(ascii(each)[1:-1], 120)})" for each in (first, second)
            )
            raise locate_error(
                Invalid(None, f"the players {both} look the same, but would count apart. Write one way."), row
            )
        if len(self.pairs) < MAX_REPORTED_PAIRS:
            self.pairs[" and ".join(f"'{truncate_text(each)}'" for each in sorted((first, second)))] = None
