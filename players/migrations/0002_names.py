import time
from typing import Any

import django.db.models.deletion
from django.db import migrations, models

import players.fields


def date_stored_names(apps: Any, schema_editor: Any) -> None:
    """Dates the stored names now, so that no history replaces one. Nothing tells which plays brought them."""
    stored = apps.get_model("players", "Player").objects.using(schema_editor.connection.alias)
    stored.exclude(name="").update(named_at=time.time_ns() // 1000)


class Migration(migrations.Migration):
    dependencies = [
        ("players", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="player",
            name="name_locked",
            field=models.BooleanField(db_default=False, help_text="Only an admin can rename them."),
        ),
        migrations.AddField(
            model_name="player",
            name="named_at",
            field=models.BigIntegerField(db_default=-4611686018427387904, editable=False),
        ),
        migrations.CreateModel(
            name="KnownName",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", players.fields.ExactTextField(max_length=128)),
                (
                    "replaced",
                    models.BooleanField(
                        db_default=False, help_text="It was replaced by hand, so no play brings it back."
                    ),
                ),
                (
                    "player",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="players.player",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("player", "name"), name="known_name_once")],
            },
        ),
        migrations.CreateModel(
            name="PendingName",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("name", players.fields.ExactTextField(max_length=128)),
                ("played_at", models.BigIntegerField(help_text="In microseconds.")),
                (
                    "player",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="players.player",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["player"], name="pending_name_by_player")],
            },
        ),
        migrations.RunPython(date_stored_names, migrations.RunPython.noop),
    ]
