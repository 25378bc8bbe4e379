"""Gives awards ids and claims, and seasons a time zone. Awards that are already frozen count as claimed."""

import json
from typing import Any

import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import players.fields
import rankings.models.boards
import rankings.models.fields
from rankings.models.fields import get_packed_range
from rankings.rules.awards import AwardIds
from rankings.rules.periods import to_micros


def upgrade_rows(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor == "postgresql":
        # A table with checks still pending could not be given its indexes.
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")
    for season in apps.get_model("rankings", "Season").objects.all():
        first = season.boards.order_by("slug").first()
        season.timezone = first.rule_fields.get("timezone", "UTC") if first else "UTC"
        season.uid = ""  # not random, so that upgrading the same backup again gives the same award ids
        season.save()
    lists = apps.get_model("rankings", "AwardList").objects.filter(revision__isnull=False).select_related("board")
    endings, seen = apps.get_model("rankings", "Ending").objects, set()
    # Newest first, so that a claim records the last revision that its player was in.
    for frozen in lists.order_by("-revision"):
        period = {"board_id": frozen.board_id, "period": frozen.period}
        ending, _ = endings.get_or_create(**period, defaults={"ends_at": frozen.finalized_at, "live": False})
        frozen.state = "replaced" if ending.pk in seen else "current"
        frozen.stale, frozen.ends_at = ending.pk in seen, ending.ends_at
        frozen.save()
        seen.add(ending.pk)
        first_key, last_key = get_packed_range(frozen.pk)
        frozen.sections.create(name="players", first_key=first_key, last_key=last_key, total=frozen.total)
        apps.get_model("rankings", "AwardCheck").objects.get_or_create(board_id=frozen.board_id)
        if frozen.total:
            _give_ids(schema_editor, frozen)
            _claim_all(schema_editor, frozen)


def _give_ids(schema_editor: BaseDatabaseSchemaEditor, frozen: Any) -> None:
    """Does what `AwardIds.of` does, inside the database."""
    ids = AwardIds.for_period(frozen.board.uid, frozen.period, "")
    if schema_editor.connection.vendor == "postgresql":
        digest = "encode(sha256(convert_to(%s || player, 'UTF8')), 'hex')"
    else:
        digest = "SHA256(%s || player)"  # Django adds this function to SQLite
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE rankings_award SET public_id = %s || substr({digest}, 1, 24) WHERE id BETWEEN %s AND %s",
            [ids.prefix, f"{ids.salt}\n", *get_packed_range(frozen.pk)],
        )


def _claim_all(schema_editor: BaseDatabaseSchemaEditor, frozen: Any) -> None:
    by_tier = "CASE tier " + " ".join(f"WHEN {index} THEN %s" for index in range(len(frozen.tier_fields))) + " END"
    params = [frozen.board_id, to_micros(frozen.finalized_at), frozen.period, frozen.decimals]
    params += [tier["name"] for tier in frozen.tier_fields]
    params += [json.dumps(tier.get("reward")) for tier in frozen.tier_fields]
    params += get_packed_range(frozen.pk)
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO rankings_claim (award_id, claim_id, season_uid, scope, player, rank, score, "
            "board_id, claimed_at, period, decimals, tier, reward) "
            f"SELECT public_id, 'legacy', '', '', player, rank, score, %s, %s, %s, %s, {by_tier}, {by_tier} "
            "FROM rankings_award WHERE id BETWEEN %s AND %s ORDER BY public_id ON CONFLICT DO NOTHING",
            params,
        )


class Migration(migrations.Migration):
    dependencies = [
        ("rankings", "0004_merges_and_search"),
    ]

    operations = [
        migrations.CreateModel(
            name="AwardCheck",
            fields=[
                (
                    "board",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="rankings.board",
                    ),
                ),
                ("entry", models.BigIntegerField(default=0)),
                ("checked_at", rankings.models.fields.MomentField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="AwardSection",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", players.fields.ExactTextField(max_length=200)),
                ("first_key", models.BigIntegerField()),
                ("last_key", models.BigIntegerField()),
                ("total", models.BigIntegerField(help_text="As it was frozen.")),
            ],
        ),
        migrations.CreateModel(
            name="Claim",
            fields=[
                (
                    "award_id",
                    players.fields.ExactTextField(
                        help_text="The award's public id.", max_length=128, primary_key=True, serialize=False
                    ),
                ),
                ("erased_digest", players.fields.ExactTextField(max_length=128, null=True)),
                ("claim_id", players.fields.ExactTextField(max_length=128, null=True)),
                ("claimed_at", rankings.models.fields.MomentField(null=True)),
                ("period", players.fields.ExactTextField(blank=True, max_length=128)),
                ("season_uid", models.CharField(blank=True, max_length=16)),
                ("scope", players.fields.ExactTextField(blank=True, max_length=200)),
                ("player", players.fields.ExactTextField(blank=True, max_length=128)),
                ("rank", models.BigIntegerField(null=True)),
                ("score", models.BigIntegerField(null=True)),
                ("decimals", models.SmallIntegerField(null=True)),
                ("tier", players.fields.ExactTextField(max_length=128, null=True)),
                ("reward", models.TextField(help_text="As JSON.", null=True)),
            ],
        ),
        migrations.AddField(
            model_name="award",
            name="public_id",
            field=players.fields.ExactTextField(help_text="The same in every revision.", max_length=128, null=True),
        ),
        migrations.AddField(
            model_name="award",
            name="scope",
            field=players.fields.ExactTextField(
                blank=True, db_default="", help_text="As its ranking's.", max_length=200
            ),
        ),
        migrations.AddField(
            model_name="awardlist",
            name="checked_entry",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="awardlist",
            name="checked_generation",
            field=models.BigIntegerField(default=-1),
        ),
        migrations.AddField(
            model_name="awardlist",
            name="ends_at",
            field=rankings.models.fields.MomentField(
                default=0, help_text="The period's end. Until then the list is not served."
            ),
        ),
        migrations.AddField(
            model_name="awardlist",
            name="season_uid",
            field=models.CharField(blank=True, default="", max_length=16),
        ),
        migrations.AddField(
            model_name="awardlist",
            name="stale",
            field=models.BooleanField(default=False, help_text="Someone would gain, lose or change a tier."),
        ),
        migrations.AddField(
            model_name="awardlist",
            name="state",
            field=models.CharField(
                choices=[
                    ("unused", "Unused"),
                    ("current", "Current"),
                    ("replaced", "Replaced"),
                    ("withdrawn", "Withdrawn"),
                ],
                default="unused",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="season",
            name="planned_ends_at",
            field=models.DateTimeField(editable=False, help_text="Set if it was ended early.", null=True),
        ),
        migrations.AddField(
            model_name="season",
            name="timezone",
            field=models.CharField(
                default="UTC", help_text="Its calendar, which its successor follows.", max_length=64
            ),
        ),
        migrations.AddField(
            model_name="season",
            name="uid",
            field=models.CharField(
                blank=True, default=rankings.models.boards.generate_token, editable=False, max_length=16
            ),
        ),
        migrations.AlterField(
            model_name="award",
            name="player",
            field=players.fields.ExactTextField(
                help_text="Or the team. Empty once erased, so that totals can leave it out.", max_length=128
            ),
        ),
        migrations.AlterField(
            model_name="awardlist",
            name="revision",
            field=models.PositiveIntegerField(help_text="Empty while it is unused.", null=True),
        ),
        migrations.AlterField(
            model_name="awardlist",
            name="total",
            field=models.BigIntegerField(default=0, help_text="As it was frozen."),
        ),
        migrations.AlterField(
            model_name="ending",
            name="live",
            field=models.BooleanField(
                help_text="Jobs see to its end. History, and what they passed over, waits for an admin."
            ),
        ),
        migrations.AddField(
            model_name="awardsection",
            name="award_list",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="sections",
                to="rankings.awardlist",
            ),
        ),
        migrations.AddField(
            model_name="claim",
            name="board",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="rankings.board",
            ),
        ),
        migrations.AddConstraint(
            model_name="awardsection",
            constraint=models.UniqueConstraint(fields=("award_list", "name"), name="award_section_once"),
        ),
        migrations.RunPython(upgrade_rows, migrations.RunPython.noop),
        # Last, since building an index is far quicker than keeping one up to date.
        migrations.AddIndex(
            model_name="award",
            index=models.Index(fields=["public_id"], name="award_by_public_id"),
        ),
        migrations.AddIndex(
            model_name="ending",
            index=models.Index(fields=["ends_at"], name="ending_by_end"),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(fields=["player"], name="claim_by_player"),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(fields=["board", "period", "season_uid"], name="claim_by_period"),
        ),
    ]
