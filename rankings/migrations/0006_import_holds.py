from typing import Any

import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import players.fields

# One import takes on what another brought or holds. It drops the plays that it voided, and those that an undo voided.
# What the other dropped is handed on only if that is undone.
INHERIT = """
INSERT INTO rankings_hold (play_key, holder_id, dropped)
SELECT play.id, %(heir)s, inherited.dropped OR (play.voided AND EXISTS (
    SELECT 1 FROM rankings_withdrawal WHERE play_key = play.id AND cause_id IN (%(heir)s, play.source)
))
FROM (
    SELECT id AS play_key, FALSE AS dropped FROM rankings_play WHERE source = %(earlier)s
    UNION ALL
    SELECT play_key, dropped FROM rankings_hold WHERE holder_id = %(earlier)s AND (NOT dropped OR %(is_undone)s)
) AS inherited JOIN rankings_play AS play ON play.id = inherited.play_key
WHERE play.source <> %(heir)s
ON CONFLICT (play_key, holder_id) DO NOTHING
"""


def find_holds(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Works out what replacements and repeated files hold. Until now a play knew only the import that brought it."""
    imports = apps.get_model("rankings", "Import").objects.using(schema_editor.connection.alias)
    imports.update(turn=models.F("pk"))
    last_copies: dict[tuple[int, str], Any] = {}
    for record in list(imports.exclude(fingerprint="").select_related("replaces").order_by("pk")):
        earlier = record.replaces or last_copies.get((record.board_id, record.fingerprint))
        if record.state not in ("undoing", "undone"):
            last_copies[record.board_id, record.fingerprint] = record
        if record.replaces:
            imports.filter(pk=record.pk).update(replaced_numbers=[record.replaces_id])
        if earlier:
            is_undone = earlier.state in ("undoing", "undone")
            with schema_editor.connection.cursor() as cursor:
                cursor.execute(INHERIT, {"heir": record.pk, "earlier": earlier.pk, "is_undone": is_undone})
    # PostgreSQL builds no index on a table whose foreign keys wait to be checked.
    schema_editor.connection.check_constraints(["rankings_hold"])


class Migration(migrations.Migration):
    dependencies = [
        ("rankings", "0005_awards"),
    ]

    operations = [
        migrations.AddField(
            model_name="import",
            name="borrows_ids",
            field=models.BooleanField(
                default=False, help_text="Some of its rows stand for an earlier version's plays."
            ),
        ),
        migrations.AddField(
            model_name="import",
            name="corrected",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="import",
            name="kept_out",
            field=models.BigIntegerField(default=0, help_text="Rows of moderated plays and of erased players."),
        ),
        migrations.AddField(
            model_name="import",
            name="replaced_numbers",
            field=models.JSONField(default=list, help_text="All that it replaced. `replaces` is the last."),
        ),
        migrations.AddField(
            model_name="import",
            name="still_held",
            field=models.BigIntegerField(default=0, help_text="Plays that went on counting when it was undone."),
        ),
        migrations.AddField(
            model_name="import",
            name="turn",
            field=models.BigIntegerField(default=0, help_text="Orders a board's imports by when they began to add."),
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("play_key", models.BigIntegerField()),
                (
                    "dropped",
                    models.BooleanField(default=False, help_text="The play is gone from this replacement's file."),
                ),
                ("content", models.TextField(help_text="Its row, as JSON, if files differ on it.", null=True)),
                (
                    "player",
                    players.fields.ExactTextField(
                        help_text="The one whom the content names.", max_length=128, null=True
                    ),
                ),
                (
                    "holder",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="holds",
                        to="rankings.import",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["holder", "play_key"], name="hold_by_import"),
                    models.Index(
                        condition=models.Q(("player__isnull", False)), fields=["player"], name="hold_by_player"
                    ),
                ],
                "constraints": [models.UniqueConstraint(fields=("play_key", "holder"), name="hold_once")],
            },
        ),
        migrations.CreateModel(
            name="KeptOut",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", players.fields.ExactTextField(max_length=128)),
                (
                    "holder",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="rankings.import",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("holder", "digest"), name="kept_out_once")],
            },
        ),
        migrations.RunPython(find_holds, migrations.RunPython.noop),
    ]
