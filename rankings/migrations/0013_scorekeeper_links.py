import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import players.fields


class Migration(migrations.Migration):
    dependencies = [
        ("rankings", "0012_matches"),
    ]

    operations = [
        migrations.CreateModel(
            name="ScorekeeperLink",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.CharField(
                        help_text="Who or what it is for. Each of its entries shows this.", max_length=128
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("revoked_at", models.DateTimeField(blank=True, editable=False, null=True)),
                (
                    "board",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="scorekeeper_links",
                        to="rankings.board",
                    ),
                ),
            ],
            options={
                "verbose_name": "scorekeeper's link",
                "verbose_name_plural": "scorekeepers' links",
            },
        ),
        migrations.CreateModel(
            name="LinkEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("play_id", players.fields.ExactTextField(max_length=128, unique=True, verbose_name="play id")),
                ("device", models.CharField(help_text="A hash of the browser's cookie.", max_length=64)),
                ("undone", models.BooleanField(default=False)),
                (
                    "link",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="entries",
                        to="rankings.scorekeeperlink",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["link", "device", "id"], name="link_entry_by_device")],
            },
        ),
    ]
