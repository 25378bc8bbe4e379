import django.utils.timezone
from django.db import migrations, models

import players.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=128)),
                (
                    "scope",
                    models.CharField(
                        choices=[("read", "Read"), ("write", "Write"), ("admin", "Admin")], default="read", max_length=5
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("prefix", models.CharField(editable=False, max_length=12, verbose_name="starts with")),
                ("all_boards", models.BooleanField(default=True, editable=False)),
                (
                    "rate_limit",
                    models.PositiveIntegerField(
                        blank=True, help_text="Requests a minute. Empty for no limit.", null=True
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("revoked_at", models.DateTimeField(blank=True, editable=False, null=True)),
            ],
            options={
                "verbose_name": "API key",
            },
        ),
        migrations.CreateModel(
            name="Player",
            fields=[
                ("id", players.fields.ExactTextField(max_length=128, primary_key=True, serialize=False)),
                ("name", models.CharField(blank=True, max_length=128)),
                ("search_name", players.fields.ExactTextField(blank=True, editable=False, max_length=128)),
                (
                    "hidden",
                    models.BooleanField(default=False, help_text="A hidden player's plays are kept and count nowhere."),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["search_name"], name="player_by_name"),
                    models.Index(condition=models.Q(("hidden", True)), fields=["id"], name="player_hidden"),
                ],
            },
        ),
    ]
