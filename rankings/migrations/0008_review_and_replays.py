from django.db import migrations, models

import players.fields
import rankings.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("rankings", "0007_refolds_and_play_order"),
    ]

    operations = [
        migrations.AddField(
            model_name="play",
            name="held_at",
            field=rankings.models.fields.MomentField(
                help_text="When it arrived, for as long as it waits for review.", null=True
            ),
        ),
        migrations.AddIndex(
            model_name="play",
            index=models.Index(
                condition=models.Q(("held_at__isnull", False)), fields=["board", "id"], name="play_held"
            ),
        ),
        migrations.CreateModel(
            name="Replay",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                (
                    "board",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=models.DO_NOTHING,
                        related_name="+",
                        to="rankings.board",
                    ),
                ),
                (
                    "kept_for",
                    players.fields.ExactTextField(
                        blank=True, help_text="The ranking in whose top it was last seen.", max_length=300
                    ),
                ),
                ("content", models.BinaryField()),
            ],
            options={"indexes": [models.Index(fields=["board", "kept_for", "id"], name="replay_by_ranking")]},
        ),
        migrations.CreateModel(
            name="ReplayCheck",
            fields=[
                (
                    "board",
                    models.OneToOneField(
                        on_delete=models.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="rankings.board",
                    ),
                ),
                ("entry", models.BigIntegerField(default=0)),
                ("top", models.IntegerField(default=0, help_text="The board's `keep_replays` at that time.")),
                ("checked_at", rankings.models.fields.MomentField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="HeldPlay",
            fields=[],
            options={"proxy": True, "verbose_name_plural": "review queue", "default_permissions": ()},
            bases=("rankings.play",),
        ),
    ]
