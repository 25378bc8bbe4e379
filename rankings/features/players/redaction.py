"""Redacting an erased player's ids and names in free text, such as the reasons of moderation records."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import batched

from django.contrib.admin.models import LogEntry
from django.db.models import OuterRef, Subquery

from players.models import Player
from rankings.audit import Moderator
from rankings.engine.core_player_data import list_player_data
from rankings.engine.player_data import Erasure, TextRedaction
from rankings.models import Moderation
from rankings.models.erasure import GuestMention
from rankings.rules.mentions import MentionMatcher

LOCK_BATCH_SIZE = 500


def redact_records(erasure: Erasure, moderator: Moderator) -> None:
    """Clears the records about the player, redacts the player in other rows' text, and records the erasure."""
    redactions = list(find_text_redactions(erasure))
    own_records = Moderation.objects.filter(player=erasure.player.pk)
    mentioning_keys = [redaction.pk for redaction in redactions if redaction.model is Moderation]
    _lock_records([*own_records.values_list("pk", flat=True), *mentioning_keys])
    own_records.update(player="", play_id="", reason="", before={}, after={})
    for model, pk, field, _, redact in redactions:
        row = model._base_manager.filter(pk=pk)
        # Read again under a row lock, so that concurrent erasures do not overwrite each other's redactions.
        for value in row.select_for_update().values_list(field, flat=True):
            row.update(**{field: redact(value)})
    if not erasure.by_guest:
        LogEntry.objects.filter(content_type__model="player", object_id__in=erasure.player_ids).delete()
    # This reason is about the player, so even a short id such as "3" refers to them.
    reason = MentionMatcher(erasure.list_redacted_names(), short_too=True).redact_text(moderator.reason)
    moderator._replace(reason=reason).write_audit_record("erase")
    GuestMention.objects.filter(player__in=erasure.player_ids).delete()


def find_text_redactions(erasure: Erasure) -> Iterator[TextRedaction]:
    """Yields each field that `erasure` would change, outside the records about the player. It writes nothing."""
    candidates = list(_find_reasons(erasure))
    for player_data in list_player_data():
        candidates += player_data.find_mentions(erasure)
    return (candidate for candidate in candidates if candidate.redact(candidate.value) != candidate.value)


def _lock_records(keys: Iterable[int]) -> None:
    """Locks in key order. Otherwise two erasures deadlock if each player's record mentions the other player."""
    for batch in batched(sorted(keys), LOCK_BATCH_SIZE, strict=False):
        list(Moderation.objects.filter(pk__in=batch).order_by("pk").select_for_update().values_list("pk"))


def _find_reasons(erasure: Erasure) -> Iterator[TextRedaction]:
    player_id, mentions = erasure.player.pk, MentionMatcher(erasure.list_redacted_names())
    if erasure.by_guest:
        records = Moderation.objects.filter(pk__in=GuestMention.objects.filter(player=player_id).values("record"))
    else:
        records = Moderation.objects.exclude(reason="")
    subject_name = Subquery(Player.objects.filter(pk=OuterRef("player")).values("name"))
    for pk, subject_id, reason in records.order_by("pk").values_list("pk", "player", "reason").iterator():
        if subject_id != player_id and mentions.matches_text(reason):
            # In a record about another player named Alex, "Alex" refers to that player.
            name = Moderation.objects.filter(pk=pk).values_list(subject_name, flat=True).first() or ""
            redact_reason = partial(mentions.redact_text, others=[subject_id, name])
            yield TextRedaction(Moderation, pk, "reason", reason, redact_reason)
