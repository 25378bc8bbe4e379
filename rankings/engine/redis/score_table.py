"""Building a complete score table. `lua/cells.lua` describes its layout."""

from collections import Counter
from collections.abc import Iterable
from struct import Struct

LEVELS, SLOTS = 4, 128
_node = Struct(f">{SLOTS}I")


class ScoreTable:
    def __init__(self) -> None:
        self.cells: Counter[int] = Counter()

    def add_keys(self, keys: Iterable[bytes]) -> None:
        self.cells.update([int.from_bytes(key[:4]) >> 4 for key in keys])

    def encode_nodes(self) -> dict[int, bytes]:
        packed: dict[int, bytes] = {}
        counts: dict[int, int] = self.cells
        for level in reversed(range(LEVELS)):
            nodes: dict[int, list[int]] = {}
            for cell, count in counts.items():
                parent, slot = divmod(cell, SLOTS)
                if parent not in nodes:
                    nodes[parent] = [0] * SLOTS
                nodes[parent][slot] = count
            packed |= {LEVELS * parent + level: _node.pack(*slots) for parent, slots in nodes.items()}
            counts = {parent: sum(slots) for parent, slots in nodes.items()}
        return packed
