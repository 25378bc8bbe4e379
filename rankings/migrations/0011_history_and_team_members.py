from typing import Any

import django.db.models.deletion
from django.db import migrations, models

import players.fields
import rankings.models.fields


def count_team_members(apps: Any, schema_editor: Any) -> None:
    """Has the worker build the rankings of teams' members, from the log, beside the rankings that are served."""
    alias = schema_editor.connection.alias
    refolds = apps.get_model("rankings", "Refold").objects.using(alias)
    for board in apps.get_model("rankings", "Board").objects.using(alias).exclude(slug=None).select_related("head"):
        if not (board.rule_fields.get("teams") and board.head.arrivals):
            continue
        refold, _ = refolds.get_or_create(board=board)
        served = {"rules": board.rule_fields, "generation": board.generation}
        served["generations"] = board.head.generations or {}
        refold.earlier = (refold.earlier or served) | {"ranks_members": False}
        # A refold that was under way starts over, since the players whom it has passed have no such standings.
        refold.after, refold.of_teams, refold.folded = "", False, False
        refold.save()


class Migration(migrations.Migration):
    dependencies = [
        ("rankings", "0010_leagues"),
    ]

    operations = [
        migrations.CreateModel(
            name="Sample",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("period", players.fields.ExactTextField()),
                ("season_uid", models.CharField(blank=True, max_length=16)),
                ("at", rankings.models.fields.MomentField()),
                ("total", models.BigIntegerField()),
                ("decimals", models.SmallIntegerField()),
                ("has_top", models.BooleanField()),
                (
                    "board",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="rankings.board",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("has_top", False)), fields=["board", "at"], name="sample_hourly")
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("board", "period", "season_uid", "at"), name="sample_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="SampledEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "tier",
                    players.fields.ExactTextField(help_text="The tier whose border it is. Null in the top.", null=True),
                ),
                ("rank", models.BigIntegerField()),
                ("player", players.fields.ExactTextField()),
                ("score", models.BigIntegerField()),
                (
                    "sample",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="entries", to="rankings.sample"
                    ),
                ),
            ],
            options={"indexes": [models.Index(fields=["player"], name="sampled_by_player")]},
        ),
        migrations.CreateModel(
            name="SampleSchedule",
            fields=[
                (
                    "board",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="sample_schedule",
                        serialize=False,
                        to="rankings.board",
                    ),
                ),
                ("due_at", rankings.models.fields.MomentField()),
                ("revision", models.CharField(max_length=16)),
                (
                    "ended_until",
                    rankings.models.fields.MomentField(
                        help_text="The periods that ended before this have their last samples."
                    ),
                ),
            ],
        ),
        migrations.RunPython(count_team_members, migrations.RunPython.noop),
    ]
