import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import players.fields
import rankings.models.boards
import rankings.models.fields


def recompute_merges(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Asks for each merge to be computed into SQL, and for the result that Redis alone held to be dropped."""
    merges = apps.get_model("rankings", "Merge").objects.using(schema_editor.connection.alias)
    rankings = apps.get_model("rankings", "Ranking").objects.using(schema_editor.connection.alias)
    for board_id, slug, result in merges.exclude(result="").values_list("board_id", "slug", "result"):
        period = f"merge:{slug}"
        rankings.create(board_id=board_id, name=f"{period}|{result}|", period=period, scope="merged", retired=True)
    merges.update(result="", computed_at=None, inputs="", requests=models.F("requests") + 1)


class Migration(migrations.Migration):
    dependencies = [
        ("rankings", "0003_sent_forms"),
    ]

    operations = [
        migrations.CreateModel(
            name="SearchProgress",
            fields=[
                (
                    "board",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="search_progress",
                        serialize=False,
                        to="rankings.board",
                    ),
                ),
                ("arrivals", models.BigIntegerField(default=0)),
                ("indexed_at", rankings.models.fields.MomentField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="MergeResult",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("token", models.CharField(default=rankings.models.boards.generate_token, max_length=16)),
                (
                    "writer",
                    models.CharField(blank=True, help_text="The one run of the job that may change it.", max_length=16),
                ),
                (
                    "parts",
                    models.TextField(
                        blank=True, help_text="The rankings that it adds up. Empty until it has every player."
                    ),
                ),
                ("requests", models.BigIntegerField(default=0, help_text="The merge's requests that it has met.")),
                ("arrivals", models.BigIntegerField(default=0, help_text="The board's plays that it has counted.")),
                (
                    "merge",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="results", to="rankings.merge"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SearchTerm",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "scope",
                    players.fields.ExactTextField(
                        blank=True, help_text="Empty for a player, or `teams`.", max_length=128
                    ),
                ),
                ("term", players.fields.ExactTextField(max_length=128)),
                ("entrant", players.fields.ExactTextField(max_length=128)),
                (
                    "board",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="rankings.board",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["board", "scope", "term", "entrant"], name="term_by_start"),
                    models.Index(fields=["entrant"], name="term_by_entrant"),
                ],
            },
        ),
        migrations.RunPython(recompute_merges, migrations.RunPython.noop),
    ]
