from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.db import models

from rankings.rules.periods import to_datetime, to_micros

if TYPE_CHECKING:
    _Base = models.Field[Any, Any]
else:
    _Base = models.Field


class MomentField(_Base):
    """A time stored as whole microseconds, so that plain SQL reads and writes it alike on every database."""

    def get_internal_type(self) -> str:
        return "BigIntegerField"

    def from_db_value(self, value: int | None, *_: object) -> datetime | None:
        return None if value is None else to_datetime(value)

    def get_prep_value(self, value: object) -> object:
        return to_micros(value) if isinstance(value, datetime) else value


NUMBER_BITS = 40


def pack_id(owner_id: int, number: int) -> int:
    """Returns a primary key that orders each owner's rows by `number`, which saves a sequence and an index."""
    return (owner_id << NUMBER_BITS) + number


def unpack_sequence_number(key: int) -> int:
    """Returns the `number` that was packed into `key`."""
    return key & ((1 << NUMBER_BITS) - 1)


def get_packed_range(owner_id: int) -> tuple[int, int]:
    """Returns the first and last key of the rows of `owner_id`."""
    return pack_id(owner_id, 0), pack_id(owner_id + 1, 0) - 1
