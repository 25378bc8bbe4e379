"""Adds tables, indexes and columns. New columns of large tables are nullable, so this rewrites no table."""

import django.db.models.deletion
from django.db import migrations, models

import players.fields
import rankings.models.fields
from rankings.models.fields import MomentField


def make_id_field() -> models.BigAutoField:
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


def make_board_field(*, db_index: bool) -> models.ForeignKey:
    return models.ForeignKey(
        db_constraint=False,
        db_index=db_index,
        on_delete=django.db.models.deletion.DO_NOTHING,
        related_name="+",
        to="rankings.board",
    )


class Migration(migrations.Migration):
    dependencies = [("rankings", "0013_scorekeeper_links")]

    operations = [
        migrations.AddField(
            "award", "top_up", models.TextField(null=True, help_text="For a top-up, a `TopUp` as JSON.")
        ),
        migrations.AddField(
            "claim", "top_up", models.TextField(null=True, help_text="For a top-up, a `TopUp` as JSON.")
        ),
        migrations.AddField(
            "claim",
            "original_id",
            players.fields.ExactTextField(null=True, help_text="The id that was claimed, which a merge's copies keep."),
        ),
        migrations.AddField(
            "awardlist",
            "needs_top_ups",
            models.BooleanField(db_default=False, help_text="Someone is underpaid, and no admin has chosen `top_ups`."),
        ),
        migrations.AddIndex(
            "award", models.Index(fields=["id"], condition=models.Q(top_up__isnull=False), name="award_top_up")
        ),
        migrations.RemoveIndex("claim", "claim_by_period"),
        migrations.AddIndex(
            "claim", models.Index(fields=["board", "period", "season_uid", "player"], name="claim_by_period")
        ),
        migrations.CreateModel(
            name="FinalizedSpan",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("period", players.fields.ExactTextField()),
                ("season_uid", models.CharField(blank=True, max_length=16)),
                ("starts_at", rankings.models.fields.MomentField()),
                ("ends_at", rankings.models.fields.MomentField()),
                (
                    "board",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="rankings.board"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="play",
            name="age_seconds",
            field=models.BigIntegerField(help_text="How long it was queued on the device.", null=True),
        ),
        migrations.AddField(
            model_name="play",
            name="previous_scores",
            field=models.BinaryField(help_text="The first reply's `previous_score` values, as MessagePack.", null=True),
        ),
        migrations.AddField(
            model_name="play",
            name="unscreened_at",
            field=rankings.models.fields.MomentField(
                help_text="When a hidden player's token sent it, until they are unhidden.", null=True
            ),
        ),
        migrations.AddField(
            model_name="replay",
            name="retained_until",
            field=rankings.models.fields.MomentField(help_text="Set when its play is rejected.", null=True),
        ),
        migrations.AddIndex(
            model_name="replay",
            index=models.Index(
                condition=models.Q(("retained_until__isnull", False)), fields=["retained_until"], name="replay_retained"
            ),
        ),
        migrations.CreateModel(
            name="ErasedPlayer",
            fields=[
                ("id", make_id_field()),
                ("digest", players.fields.ExactTextField()),
                ("board", make_board_field(db_index=False)),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("board", "digest"), name="erased_player_once")]},
        ),
        migrations.CreateModel(
            name="FormerPlayer",
            fields=[
                ("id", make_id_field()),
                ("player", players.fields.ExactTextField()),
                ("play_key", models.BigIntegerField(help_text="The primary key of the play, or of the match's lead.")),
                ("board", make_board_field(db_index=True)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("player", "play_key"), name="former_player_once")],
                "indexes": [models.Index(fields=["play_key"], name="former_player_by_play")],
            },
        ),
        migrations.CreateModel(
            name="GuestMention",
            fields=[
                ("id", make_id_field()),
                ("player", players.fields.ExactTextField()),
                (
                    "record",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="rankings.moderation",
                    ),
                ),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("player", "record"), name="guest_mention_once")]},
        ),
        migrations.AddIndex("moderation", models.Index(fields=["play_id", "board"], name="moderation_by_play")),
        migrations.AddField(
            "import",
            "replaced_name_digests",
            models.JSONField(default=list, help_text="The other file names of the imports that it replaced."),
        ),
        migrations.CreateModel(
            "ImportRename",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("source", models.ForeignKey("rankings.import", models.CASCADE, related_name="renames")),
                ("player", models.ForeignKey("players.player", models.CASCADE, db_constraint=False, related_name="+")),
                ("old_name", models.CharField(max_length=128, blank=True)),
                ("old_named_at", models.BigIntegerField(help_text="The player's `named_at` before the rename.")),
                ("new_name", models.CharField(max_length=128)),
                ("created_at", MomentField()),
            ],
        ),
        migrations.AddField("webhook", "retry_after", models.DateTimeField(editable=False, null=True)),
        migrations.AddField("delivery", "dismissed_at", models.DateTimeField(null=True)),
        migrations.AddIndex(
            "delivery",
            models.Index(
                fields=["webhook"],
                condition=models.Q(due_at__isnull=True, delivered_at__isnull=True, dismissed_at__isnull=True),
                name="delivery_failed",
            ),
        ),
    ]
