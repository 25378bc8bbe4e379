"""The state of a file's validation, stored on disk so that memory use is independent of file size."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import msgspec

from rankings.features.imports.file_plays import FilePlay
from rankings.features.imports.scratch import Scratch
from rankings.rules.aggregation import Aggregate

_to_json = msgspec.json.Encoder(decimal_format="number").encode
_read_plays = msgspec.json.Decoder(list[FilePlay]).decode


class DiskMap[T]:
    """A mapping from text to values, read and written a batch at a time."""

    def __init__(self, scratch: Scratch, name: str, value_type: Any) -> None:
        self._scratch, self._name, self._decode = scratch, name, msgspec.json.Decoder(dict[str, value_type]).decode
        scratch.add_mapping(name)

    def get(self, keys: Collection[str]) -> dict[str, T]:
        return self._decode(self._scratch.get_values(self._name, _to_json(sorted(keys)).decode()))

    def put(self, items: Mapping[str, T]) -> None:
        self._scratch.put_values(self._name, _to_json(items).decode())


class Spool:
    def __init__(self) -> None:
        self.scratch = scratch = Scratch()
        self.ids: DiskMap[tuple[int, int]] = DiskMap(scratch, "ids", tuple[int, int])  # the row, and its cells' hash
        self.repeats: DiskMap[int] = DiskMap(scratch, "repeats", int)
        self.id_variants: DiskMap[list[str]] = DiskMap(scratch, "id_variants", list[str])
        self.aggregates: DiskMap[Aggregate] = DiskMap(scratch, "aggregates", Aggregate)
        # By player: the time of their latest named row, and whether it renames them.
        self.renames: DiskMap[tuple[int, bool]] = DiskMap(scratch, "renames", tuple[int, bool])
        self.batch_count = 0  # in batches

    def append_batch(self, plays: list[FilePlay]) -> None:
        self.replace_batch(self.batch_count, plays)
        self.batch_count += 1

    def replace_batch(self, index: int, plays: list[FilePlay]) -> None:
        self.scratch.put_batch(index, _to_json(plays))

    def iter_batches(self) -> Iterator[list[FilePlay]]:
        for index in range(self.batch_count):
            yield _read_plays(self.scratch.get_batch(index))

    def close(self) -> None:
        self.scratch.close()
