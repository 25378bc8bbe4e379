import django.db.models.deletion
from django.db import migrations, models

from players.fields import ExactTextField
from rankings.models.fields import MomentField


def _id() -> models.BigAutoField:
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    dependencies = [
        ("players", "0003_merged_players"),
        ("rankings", "0008_review_and_replays"),
    ]

    operations = [
        migrations.CreateModel(
            name="BlockedWord",
            fields=[("id", _id()), ("word", ExactTextField(max_length=128, unique=True))],
        ),
        migrations.CreateModel(
            name="PlayerToken",
            fields=[
                ("digest", ExactTextField(max_length=128, primary_key=True, serialize=False)),
                (
                    "player",
                    ExactTextField(
                        help_text="The id that it was issued to, which may not have played yet.", max_length=128
                    ),
                ),
                (
                    "key",
                    models.ForeignKey(
                        db_index=False,
                        help_text="Its maker. A guest's has none.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="players.apikey",
                    ),
                ),
                (
                    "name",
                    ExactTextField(
                        blank=True,
                        help_text="What a player who has never had a name gets with their play.",
                        max_length=128,
                    ),
                ),
                ("created_at", MomentField()),
                (
                    "expires_at",
                    MomentField(help_text="For a guest, when it lapses unless they have played by then.", null=True),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["player"], name="token_by_player"),
                    models.Index(
                        condition=models.Q(("key__isnull", False)), fields=["expires_at"], name="token_expiry"
                    ),
                    models.Index(
                        condition=models.Q(("expires_at__isnull", False), ("key__isnull", True)),
                        fields=["expires_at"],
                        name="token_of_new_guest",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="TokenChange",
            fields=[
                ("number", models.BigIntegerField(primary_key=True, serialize=False)),
                ("digests", models.TextField(help_text="With a space between each two.")),
                ("at", MomentField()),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", _id()),
                (
                    "board",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="rankings.board",
                    ),
                ),
                ("player", ExactTextField(max_length=128)),
                ("play_id", ExactTextField(help_text="The id under which its play will be logged.", max_length=128)),
                ("started_at", MomentField(db_index=True)),
            ],
            options={
                "indexes": [models.Index(fields=["board", "play_id"], name="run_by_play")],
                "constraints": [models.UniqueConstraint(fields=("player", "board"), name="latest_run_once")],
            },
        ),
        migrations.CreateModel(
            name="TokenRefusal",
            fields=[
                ("id", _id()),
                ("player", ExactTextField(max_length=128)),
                ("code", ExactTextField(max_length=128)),
                ("count", models.BigIntegerField()),
                ("last_at", MomentField(db_index=True)),
                ("board", ExactTextField(help_text="The slug that the last one was sent to.", max_length=128)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("player", "code"), name="token_refusal_once")],
            },
        ),
    ]
