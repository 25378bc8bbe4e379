import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import players.fields
import rankings.models.fields


def leave_room_for_replays(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor == "postgresql":
        # A replay rewrites every step on a page at once. With room for that, it touches no index.
        schema_editor.execute("ALTER TABLE rankings_ratingstep SET (fillfactor = 50)")


class Migration(migrations.Migration):
    dependencies = [
        ("players", "0003_merged_players"),
        ("rankings", "0011_history_and_team_members"),
    ]

    operations = [
        migrations.CreateModel(
            name="RatingStep",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("before", models.BinaryField(help_text="By ranking and then by player, as MessagePack.")),
            ],
        ),
        migrations.CreateModel(
            name="Rerating",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", players.fields.ExactTextField(help_text="The ranking's.", max_length=300)),
                (
                    "moment",
                    rankings.models.fields.MomentField(
                        help_text="The time of one of its matches, by which the ranking is found."
                    ),
                ),
                (
                    "changed_at",
                    rankings.models.fields.MomentField(
                        help_text="The earliest match to have changed since the job last looked.", null=True
                    ),
                ),
                (
                    "runner",
                    models.CharField(
                        blank=True, db_default="", help_text="The job that is working on it.", max_length=16
                    ),
                ),
                (
                    "held_until",
                    rankings.models.fields.MomentField(
                        db_default=0, help_text="After this, another job may take it over."
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="play",
            name="is_match",
            field=models.BooleanField(help_text="It leads a match.", null=True),
        ),
        migrations.AddField(
            model_name="play",
            name="match",
            field=models.BigIntegerField(help_text="On a match's other plays, the key of its lead.", null=True),
        ),
        migrations.AddIndex(
            model_name="play",
            index=models.Index(
                condition=models.Q(("is_match", True)), fields=["board", "played_at", "id"], name="match_by_time"
            ),
        ),
        migrations.AddIndex(
            model_name="play",
            index=models.Index(condition=models.Q(("match__isnull", False)), fields=["match"], name="play_by_match"),
        ),
        migrations.AddField(
            model_name="rerating",
            name="board",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="rankings.board"
            ),
        ),
        migrations.AddConstraint(
            model_name="rerating",
            constraint=models.UniqueConstraint(fields=("board", "name"), name="rerating_once"),
        ),
        migrations.RunPython(leave_room_for_replays, migrations.RunPython.noop),
    ]
