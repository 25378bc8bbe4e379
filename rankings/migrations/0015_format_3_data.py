"""Converts the data of earlier releases. PostgreSQL cannot alter a table in the transaction that changed its rows."""

import hashlib
import re
from datetime import timedelta
from decimal import Decimal
from itertools import batched
from typing import Any

from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Exists, OuterRef

MAX_RUN_DURATION = timedelta(hours=1)
BATCH_SIZE = 500

# The plays of 0.1.0 precede all others of their board, so the window needs no other rows.
FILL_PLAY_COLUMNS = """
UPDATE rankings_play SET latest_at = running.max_played_at, stamped = FALSE, named = FALSE, repeat_player = FALSE
FROM (
    SELECT id, max(played_at) OVER (PARTITION BY board_id ORDER BY id) AS max_played_at
    FROM rankings_play WHERE latest_at IS NULL
) AS running
WHERE rankings_play.id = running.id
"""


def record_finalized_spans(apps: Any, schema_editor: Any) -> None:
    """Stores the span of each finalized season. Lists did not record their start, so that is the season's own."""
    alias = schema_editor.connection.alias
    award_lists, seasons, spans = (
        apps.get_model("rankings", name)._base_manager.using(alias) for name in ("AwardList", "Season", "FinalizedSpan")
    )
    starts = {f"season:{slug}": starts_at for slug, starts_at in seasons.values_list("slug", "starts_at")}
    current = award_lists.filter(state="current", period__startswith="season:")
    spans.bulk_create(
        spans.model(board_id=board_id, period=period, season_uid=season_uid, starts_at=starts[period], ends_at=ends_at)
        for board_id, period, season_uid, ends_at in current.values_list("board_id", "period", "season_uid", "ends_at")
        if period in starts
    )


def mark_unscreened_plays(apps: Any, schema_editor: Any) -> None:
    """Sets `unscreened_at` on the token plays that hidden players have sent since they were first hidden."""
    boards, plays, records, players = (
        apps.get_model(label)._base_manager.using(schema_editor.connection.alias)
        for label in ("rankings.Board", "rankings.Play", "rankings.Moderation", "players.Player")
    )
    hidden_players = players.filter(hidden=True).values("pk")
    for board_id, rule_fields in boards.values_list("pk", "rule_fields"):
        if rule_fields.get("client_plays") is None:
            continue
        token_plays = plays.filter(board_id=board_id, play_id__startswith="token:", voided=False)
        for player in set(token_plays.filter(player_id__in=hidden_players).values_list("player_id", flat=True)):
            player_records = records.filter(player=player)
            approved_ids = player_records.filter(board_id=board_id, action="approve").values("play_id")
            unscreened = token_plays.filter(player_id=player).exclude(play_id__in=approved_ids)
            if hidden_at := player_records.filter(action="hide").aggregate(at=models.Min("at"))["at"]:
                # A play that ends a run is dated at the run's start.
                may_end_later = models.Q(stamped=False, played_at__gte=hidden_at - MAX_RUN_DURATION)
                unscreened = unscreened.filter(models.Q(played_at__gte=hidden_at) | may_end_later)
            unscreened.update(unscreened_at=models.F("played_at"))


def salt_erased_ids(apps: Any, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Converts each import's unsalted hashes into salted hashes of its board, and deletes the originals."""
    kept_out, erased_player = apps.get_model("rankings", "KeptOut"), apps.get_model("rankings", "ErasedPlayer")
    hashes = kept_out.objects.values_list("holder__board_id", "holder__board__uid", "digest").distinct()
    rows = [
        erased_player(board_id=board_id, digest=hashlib.sha256(f"{board_uid}:{digest}".encode()).hexdigest()[:32])
        for board_id, board_uid, digest in hashes
    ]
    erased_player.objects.bulk_create(rows, batch_size=BATCH_SIZE)
    kept_out.objects.all().delete()


def index_former_players(apps: Any, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Indexes the players whom recorded corrections removed from matches."""
    former_player, play = apps.get_model("rankings", "FormerPlayer"), apps.get_model("rankings", "Play")
    leads = play.objects.filter(board_id=models.OuterRef("board_id"), play_id=models.OuterRef("play_id"))
    corrections = (
        apps.get_model("rankings", "Moderation")
        .objects.filter(action="correct match")
        .annotate(play_key=models.Subquery(leads.values("pk")))
        .values_list("board_id", "play_key", "before", "after")
    )
    rows = []
    for board_id, play_key, *states in corrections.iterator():
        old_ids, new_ids = ({player for side in state["sides"] for player in side["players"]} for state in states)
        removed_ids = old_ids - new_ids - {None} if play_key else ()
        rows += [former_player(board_id=board_id, player=player, play_key=play_key) for player in removed_ids]
    former_player.objects.bulk_create(rows, batch_size=BATCH_SIZE, ignore_conflicts=True)


def index_guest_mentions(apps: Any, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Indexes the guests' ids in the reasons of existing moderation records."""
    guest_mention = apps.get_model("rankings", "GuestMention")
    records = apps.get_model("rankings", "Moderation").objects.filter(reason__icontains="guest")
    rows = (
        guest_mention(record_id=record_id, player=f"guest-{suffix}")
        for record_id, reason in records.values_list("pk", "reason")
        for suffix in set(re.findall(r"guest[\W_]{0,3}([0-9a-f]{20})", reason.lower()))
    )
    for batch in batched(rows, BATCH_SIZE, strict=False):
        guest_mention.objects.bulk_create(batch)


def queue_openskill_reratings(apps: Any, schema_editor: Any) -> None:
    """Queues a recomputation of each OpenSkill ranking that has a draw among three or more sides. A worker runs it."""
    Board, Play, Ranking, Rerating = (
        apps.get_model("rankings", name) for name in ("Board", "Play", "Ranking", "Rerating")
    )
    alias = schema_editor.connection.alias
    # A play's `part` is [place, number of sides with that place]. A draw has at least one play that is secondary.
    tied_plays = Play.objects.filter(match=OuterRef("pk"), details__regex=r'"part":\[[0-9]+,([2-9]|[0-9]{2})')
    draws = Play.objects.using(alias).filter(
        Exists(tied_plays), is_match=True, voided=False, details__regex=r'"players":.*"players":.*"players":'
    )
    boards = Board.objects.using(alias).filter(slug__isnull=False, rule_fields__rating__system="openskill")
    for board_id in boards.values_list("pk", flat=True):
        for ranking in Ranking.objects.using(alias).filter(board_id=board_id).exclude(retired=True):
            period_draws = draws.filter(board_id=board_id)
            if ranking.starts_at is not None:
                period_draws = period_draws.filter(played_at__gte=ranking.starts_at, played_at__lt=ranking.ends_at)
            played_at = period_draws.order_by("played_at").values_list("played_at", flat=True).first()
            if played_at is not None:
                Rerating.objects.using(alias).get_or_create(
                    board_id=board_id, name=ranking.name, defaults={"moment": played_at}
                )


def queue_hidden_player_rebuilds(apps: Any, schema_editor: Any) -> None:
    """Queues a rebuild of each board where a hidden player has a play of 0.1.0, which stored no standing for them."""
    plays, rebuilds = (
        apps.get_model("rankings", name)._base_manager.using(schema_editor.connection.alias)
        for name in ("Play", "Refold")
    )
    hidden_plays = plays.filter(latest_at=None, voided=False, player__hidden=True, board__slug__isnull=False)
    for board_id in set(hidden_plays.values_list("board_id", flat=True).distinct()):
        # A running rebuild restarts, because it has skipped the served rankings of the players before its cursor.
        rebuilds.update_or_create(
            board_id=board_id, defaults={"mends": True, "after": "", "of_teams": False, "folded": False}
        )


def is_shadowed_by(tier: dict[str, Any], earlier: dict[str, Any], order: str) -> bool:
    """Returns whether `tier` has a `min_score`, and every entry that fits it also fits `earlier`."""
    if tier.get("min_score") is None or earlier.get("for", "players") != tier.get("for", "players"):
        return False
    if earlier.get("division") not in (None, tier.get("division")):
        return False
    if earlier.get("min_score") is None:
        return Decimal(str(earlier.get("top_percent") or 0)) == 100
    earlier_score, score = Decimal(str(earlier["min_score"])), Decimal(str(tier["min_score"]))
    return earlier_score <= score if order == "high" else earlier_score >= score


def remove_shadowed_tiers(apps: Any, schema_editor: Any) -> None:
    """Removes the tiers of boards that no entry could get, which 0.1.0 accepted. Award lists keep their own tiers."""
    boards = apps.get_model("rankings", "Board")._base_manager.using(schema_editor.connection.alias)
    for board_id, rule_fields in list(boards.values_list("pk", "rule_fields")):
        tiers, order = rule_fields.get("tiers", []), rule_fields.get("order", "high")
        reachable_tiers = [
            tier
            for index, tier in enumerate(tiers)
            if not any(is_shadowed_by(tier, earlier, order) for earlier in tiers[:index])
        ]
        if len(reachable_tiers) < len(tiers):
            boards.filter(pk=board_id).update(rule_fields=rule_fields | {"tiers": reachable_tiers})


class Migration(migrations.Migration):
    dependencies = [("rankings", "0014_format_3_schema")]

    operations = [
        migrations.RunPython(record_finalized_spans, migrations.RunPython.noop),
        migrations.RunPython(mark_unscreened_plays, migrations.RunPython.noop),
        migrations.RunPython(salt_erased_ids, migrations.RunPython.noop),
        migrations.RunPython(index_former_players, migrations.RunPython.noop),
        migrations.RunPython(index_guest_mentions, migrations.RunPython.noop),
        migrations.RunPython(queue_openskill_reratings, migrations.RunPython.noop),
        migrations.RunPython(remove_shadowed_tiers, migrations.RunPython.noop),
        migrations.RunPython(queue_hidden_player_rebuilds, migrations.RunPython.noop),
        # Last, because a null `latest_at` identifies the plays of 0.1.0.
        migrations.RunSQL([FILL_PLAY_COLUMNS], migrations.RunSQL.noop),
    ]
