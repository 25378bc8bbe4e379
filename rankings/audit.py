"""The audit log of moderation."""

from typing import Any, NamedTuple

from django.db import transaction

from rankings.models import Moderation
from rankings.models.erasure import GuestMention
from rankings.rules.mentions import find_guest_ids
from rankings.rules.problems import NotFound
from rankings.rules.text import check_text

MAX_REASON_LENGTH = 1000
REASON_EDIT = "edit reason"


class Moderator(NamedTuple):
    """The `actor` and `reason` that an action's audit record gets."""

    actor: str
    reason: str = ""

    def write_audit_record(self, action: str, **fields: Any) -> None:
        reason = _normalize_reason(self.reason)
        with transaction.atomic(savepoint=False):
            _index_guest_ids(Moderation.objects.create(actor=self.actor[:200], reason=reason, action=action, **fields))


def update_reason(record_id: int, new_reason: str, moderator: Moderator) -> None:
    """Replaces a record's reason. The edit gets a record of its own, which does not keep the removed text."""
    new_reason = _normalize_reason(new_reason)
    with transaction.atomic():
        record = Moderation.objects.select_for_update().filter(pk=record_id).first()
        if record is None:
            raise NotFound(f"There is no moderation record {record_id}.", code="no_such_record")
        if record.reason == new_reason:
            return
        record.reason = new_reason
        record.save(update_fields=["reason"])
        GuestMention.objects.filter(record=record).delete()
        _index_guest_ids(record)
        moderator.write_audit_record(
            REASON_EDIT, board_id=record.board_id, player=record.player, before={"record": record_id}
        )


def _normalize_reason(reason: str) -> str:
    return check_text("reason", " ".join(reason.split()), MAX_REASON_LENGTH)


def _index_guest_ids(record: Moderation) -> None:
    GuestMention.objects.bulk_create(
        GuestMention(record=record, player=guest_id) for guest_id in find_guest_ids(record.reason)
    )
