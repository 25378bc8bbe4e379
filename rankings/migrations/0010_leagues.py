import django.db.models.deletion
from django.db import migrations, models

import players.fields
import rankings.models.fields


class Migration(migrations.Migration):
    dependencies = [
        ("rankings", "0009_tokens"),
    ]

    operations = [
        migrations.CreateModel(
            name="Cohort",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("division", models.SmallIntegerField(help_text="Its place on the period's ladder.")),
                (
                    "zones",
                    players.fields.ExactTextField(
                        help_text="Once settled, each seat's zone by its first letter.", max_length=200, null=True
                    ),
                ),
                ("result", models.BinaryField(help_text="Once settled, its table.", null=True)),
            ],
        ),
        migrations.CreateModel(
            name="LeaguePeriod",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "period",
                    players.fields.ExactTextField(
                        help_text="Empty once the board no longer has the period.", max_length=128, null=True
                    ),
                ),
                ("starts_at", rankings.models.fields.MomentField()),
                ("ends_at", rankings.models.fields.MomentField()),
                ("league", models.TextField(help_text="The league's rules when the first seat was taken, as JSON.")),
                (
                    "filling",
                    models.TextField(
                        help_text="For each division, its latest cohort's number and its seats so far, as JSON."
                    ),
                ),
                (
                    "closed",
                    models.BooleanField(default=False, help_text="It has ended, and its cohorts may be settled."),
                ),
                ("settled", models.BooleanField(default=False, help_text="They all are, and that has been announced.")),
                (
                    "board",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="rankings.board"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Seat",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("player", players.fields.ExactTextField(max_length=128)),
                ("arrival", models.BigIntegerField(help_text="Of the play that took it.")),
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
                (
                    "league_period",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="rankings.leagueperiod",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DivisionMove",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("player", players.fields.ExactTextField(max_length=128)),
                ("league", models.TextField(help_text="The league's rules at the time, as JSON.")),
                ("division", models.SmallIntegerField(help_text="Its place on that ladder.")),
                (
                    "after_period",
                    models.BigIntegerField(
                        help_text="The league period of their last seat, or 0. A later seat uses it."
                    ),
                ),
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
                "constraints": [models.UniqueConstraint(fields=("board", "player"), name="division_move_once")],
            },
        ),
        migrations.AddIndex(
            model_name="leagueperiod",
            index=models.Index(fields=["ends_at"], name="league_period_by_end"),
        ),
        migrations.AddIndex(
            model_name="leagueperiod",
            index=models.Index(
                condition=models.Q(("settled", False)), fields=["board"], name="league_period_unsettled"
            ),
        ),
        migrations.AddConstraint(
            model_name="leagueperiod",
            constraint=models.UniqueConstraint(fields=("board", "period"), name="league_period_once"),
        ),
        migrations.AddConstraint(
            model_name="seat",
            constraint=models.UniqueConstraint(fields=("player", "board", "league_period"), name="seat_once"),
        ),
    ]
