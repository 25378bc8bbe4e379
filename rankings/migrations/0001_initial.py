import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import players.fields
import rankings.models.boards
import rankings.models.fields
import rankings.models.webhooks


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("players", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Board",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slug", models.SlugField(max_length=64, null=True, unique=True)),
                ("name", models.CharField(max_length=128)),
                (
                    "public",
                    models.BooleanField(default=False, help_text="Anyone can see its pages, and read it with no key."),
                ),
                ("rule_fields", models.JSONField(default=dict)),
                ("uid", models.CharField(default=rankings.models.boards.generate_token, editable=False, max_length=16)),
                ("generation", models.BigIntegerField(default=0, editable=False)),
                ("tended", models.BigIntegerField(default=0, editable=False)),
                ("has_erasures", models.BooleanField(default=False, editable=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "keys",
                    models.ManyToManyField(blank=True, editable=False, related_name="boards", to="players.apikey"),
                ),
            ],
            options={
                "ordering": ["slug"],
            },
        ),
        migrations.CreateModel(
            name="JournalEntry",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("token", models.CharField(max_length=16)),
                ("previous", models.CharField(max_length=16)),
                ("written_at", rankings.models.fields.MomentField()),
                ("changes", models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name="Season",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slug", models.SlugField(max_length=64, unique=True)),
                ("name", models.CharField(max_length=128)),
                ("starts_at", models.DateTimeField(help_text="A play at this very time counts.")),
                ("ends_at", models.DateTimeField(help_text="A play at this very time does not.")),
                ("tier_fields", models.JSONField(blank=True, default=list)),
                ("start_announced", models.BooleanField(default=False, editable=False)),
            ],
            options={
                "ordering": ["-starts_at", "slug"],
            },
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("url", models.CharField(max_length=2000, verbose_name="URL")),
                ("events", models.JSONField(default=list)),
                ("active", models.BooleanField(default=True)),
                (
                    "secret",
                    models.CharField(default=rankings.models.webhooks.generate_secret, editable=False, max_length=64),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Award",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("rank", models.BigIntegerField()),
                ("player", players.fields.ExactTextField(max_length=128)),
                ("score", models.BigIntegerField()),
                ("tier", models.SmallIntegerField(help_text="Its place among the list's tiers.")),
            ],
            options={
                "indexes": [models.Index(fields=["player", "id"], name="award_by_player")],
            },
        ),
        migrations.CreateModel(
            name="Head",
            fields=[
                (
                    "board",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="rankings.board",
                    ),
                ),
                ("number", models.BigIntegerField(default=0)),
                ("token", models.CharField(default=rankings.models.boards.generate_token, max_length=16)),
                ("revision", models.CharField(default=rankings.models.boards.generate_token, max_length=16)),
                ("arrivals", models.BigIntegerField(default=0)),
                ("written_at", rankings.models.fields.MomentField(default=0)),
                ("earliest_at", rankings.models.fields.MomentField(null=True)),
                ("latest_at", rankings.models.fields.MomentField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Refold",
            fields=[
                (
                    "board",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="rankings.board",
                    ),
                ),
                (
                    "hides_board",
                    models.BooleanField(default=False, help_text="The rules changed, so no ranking is whole yet."),
                ),
                ("of_teams", models.BooleanField(default=False)),
                ("after", players.fields.ExactTextField(blank=True, max_length=128)),
                ("error", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("file_name", models.CharField(max_length=255)),
                (
                    "name_digest",
                    models.CharField(help_text="Finds namesakes, even after an erasure edits the name.", max_length=64),
                ),
                ("actor", models.CharField(max_length=200, verbose_name="started by")),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("uploaded", "Uploaded"),
                            ("checking", "Checking"),
                            ("adding", "Adding"),
                            ("interrupted", "Interrupted"),
                            ("done", "Done"),
                            ("undoing", "Undoing"),
                            ("undone", "Undone"),
                        ],
                        db_index=True,
                        default="uploaded",
                        max_length=12,
                    ),
                ),
                ("by_worker", models.BooleanField(default=False, help_text="Otherwise a command runs it.")),
                ("option_fields", models.JSONField(default=dict)),
                ("fingerprint", models.CharField(blank=True, help_text="A hash of its plays' ids.", max_length=64)),
                ("derives_ids", models.BooleanField(default=False)),
                ("rows", models.BigIntegerField(default=0)),
                ("added", models.BigIntegerField(default=0, help_text="Plays that it added or brought back.")),
                ("voided", models.BigIntegerField(default=0, help_text="Plays of the import that it replaced.")),
                ("percent", models.SmallIntegerField(default=0, help_text="Of the present step.")),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                (
                    "board",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="imports", to="rankings.board"
                    ),
                ),
                (
                    "replaces",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="replacements",
                        to="rankings.import",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Moderation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("actor", models.CharField(max_length=200)),
                ("action", models.CharField(max_length=20)),
                ("reason", models.TextField(blank=True)),
                ("player", players.fields.ExactTextField(blank=True, db_index=True, max_length=128)),
                ("play_id", players.fields.ExactTextField(blank=True, max_length=128, verbose_name="play id")),
                ("before", models.JSONField(default=dict)),
                ("after", models.JSONField(default=dict)),
                (
                    "board",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="rankings.board",
                    ),
                ),
            ],
            options={
                "verbose_name": "moderation record",
            },
        ),
        migrations.CreateModel(
            name="Ranking",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", players.fields.ExactTextField(help_text="Period, generation and scope.", max_length=300)),
                ("period", players.fields.ExactTextField(max_length=128)),
                (
                    "scope",
                    players.fields.ExactTextField(
                        blank=True, help_text="Empty, `teams`, or a segment.", max_length=200
                    ),
                ),
                ("starts_at", rankings.models.fields.MomentField(null=True)),
                ("ends_at", rankings.models.fields.MomentField(null=True)),
                ("total", models.BigIntegerField(db_default=0)),
                ("version", models.BigIntegerField(db_default=0, help_text="The journal entry that last changed it.")),
                ("retired", models.BooleanField(db_default=False, help_text="Replaced, and waiting to be deleted.")),
                (
                    "leaves_at",
                    rankings.models.fields.MomentField(help_text="When it is to be dropped from Redis.", null=True),
                ),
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
        ),
        migrations.CreateModel(
            name="SeasonBoard",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("counted", models.BooleanField(default=True)),
                (
                    "board",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="season_links", to="rankings.board"
                    ),
                ),
                (
                    "season",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="links", to="rankings.season"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="season",
            name="boards",
            field=models.ManyToManyField(related_name="seasons", through="rankings.SeasonBoard", to="rankings.board"),
        ),
        migrations.CreateModel(
            name="Segment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", players.fields.ExactTextField(max_length=128)),
                ("value", players.fields.ExactTextField(max_length=128)),
                ("number", models.IntegerField(help_text="Counts the values of this name, which are limited.")),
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
        ),
        migrations.CreateModel(
            name="Standing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "entrant",
                    players.fields.ExactTextField(
                        help_text="The player, or the team in a ranking of teams.", max_length=128
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=128)),
                ("sort_key", models.BinaryField(null=True)),
                ("tally", models.BinaryField()),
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
                    "ranking",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="rankings.ranking",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Team",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("team", players.fields.ExactTextField(max_length=128)),
                ("name", models.CharField(max_length=128)),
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
        ),
        migrations.CreateModel(
            name="UploadChunk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("content", models.BinaryField()),
                (
                    "upload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="chunks", to="rankings.import"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ViewToken",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(help_text="Who or what it is for.", max_length=128)),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("revoked_at", models.DateTimeField(blank=True, editable=False, null=True)),
                (
                    "board",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="view_tokens", to="rankings.board"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("message_id", models.CharField(help_text="The same on every attempt.", max_length=40)),
                ("event", models.CharField(max_length=40)),
                ("body", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(help_text="Empty once delivered or given up.", null=True)),
                ("gives_up_at", models.DateTimeField(help_text="A day after the first attempt.", null=True)),
                ("delivered_at", models.DateTimeField(null=True)),
                ("attempts", models.JSONField(default=list, help_text="The time and outcome of each.")),
                (
                    "webhook",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="deliveries", to="rankings.webhook"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
            },
        ),
        migrations.CreateModel(
            name="Withdrawal",
            fields=[
                ("play_key", models.BigIntegerField(primary_key=True, serialize=False)),
                (
                    "cause",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="withdrawals",
                        to="rankings.import",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="AwardList",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("period", players.fields.ExactTextField(max_length=128)),
                ("revision", models.PositiveIntegerField(help_text="Empty while it is being written.", null=True)),
                ("finalized_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finalized_by", models.CharField(max_length=200)),
                ("tier_fields", models.JSONField(default=list)),
                ("decimals", models.SmallIntegerField()),
                ("total", models.BigIntegerField(default=0)),
                (
                    "board",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="award_lists",
                        to="rankings.board",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("board", "period", "revision"), name="award_revision_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Ending",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("period", players.fields.ExactTextField(max_length=128)),
                ("ends_at", rankings.models.fields.MomentField()),
                (
                    "live",
                    models.BooleanField(help_text="It was known before it ended. Imported history fires no webhooks."),
                ),
                ("announced", models.BooleanField(db_default=False)),
                ("due_at", rankings.models.fields.MomentField(null=True)),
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
                    models.Index(condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="ending_due")
                ],
                "constraints": [models.UniqueConstraint(fields=("board", "period"), name="ending_once")],
            },
        ),
        migrations.CreateModel(
            name="ErasedPlay",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", players.fields.ExactTextField(max_length=128)),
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
                "constraints": [models.UniqueConstraint(fields=("board", "digest"), name="erased_play_once")],
            },
        ),
        migrations.CreateModel(
            name="Merge",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slug", models.SlugField(max_length=64)),
                ("recipe_fields", models.JSONField()),
                ("result", models.CharField(blank=True, editable=False, max_length=16)),
                ("starts_at", rankings.models.fields.MomentField(editable=False, null=True)),
                ("ends_at", rankings.models.fields.MomentField(editable=False, null=True)),
                ("computed_at", rankings.models.fields.MomentField(editable=False, null=True)),
                ("error", models.TextField(blank=True, editable=False)),
                ("inputs", models.TextField(blank=True, editable=False)),
                ("requests", models.BigIntegerField(default=1, editable=False)),
                ("requests_served", models.BigIntegerField(default=0, editable=False)),
                ("entry_seen", models.BigIntegerField(default=0, editable=False)),
                ("rests_until", rankings.models.fields.MomentField(default=0, editable=False)),
                ("check_at", rankings.models.fields.MomentField(default=0, editable=False)),
                (
                    "board",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="merges", to="rankings.board"
                    ),
                ),
            ],
            options={
                "ordering": ["slug"],
                "constraints": [models.UniqueConstraint(fields=("board", "slug"), name="merge_slug_once")],
            },
        ),
        migrations.CreateModel(
            name="Play",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("play_id", players.fields.ExactTextField(max_length=128, verbose_name="play id")),
                ("score", models.BigIntegerField(help_text="In the last of its decimal places.")),
                ("decimals", models.SmallIntegerField()),
                ("played_at", rankings.models.fields.MomentField()),
                ("attempts", models.BigIntegerField()),
                ("team", players.fields.ExactTextField(max_length=128, null=True)),
                ("details", models.TextField(help_text="Facts, tiebreaks and segments, as JSON.", null=True)),
                ("metadata", models.TextField(null=True)),
                ("voided", models.BooleanField(db_default=False)),
                ("original", models.TextField(help_text="What was sent, if it has been corrected.", null=True)),
                ("source", models.BigIntegerField(help_text="The import that brought it.", null=True)),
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
                    "player",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="players.player",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["board", "player", "id"], name="play_by_player"),
                    models.Index(
                        condition=models.Q(("team__isnull", False)),
                        fields=["board", "team", "played_at", "id"],
                        name="play_by_team",
                    ),
                    models.Index(
                        condition=models.Q(("source__isnull", False)), fields=["source", "id"], name="play_by_import"
                    ),
                ],
                "constraints": [models.UniqueConstraint(fields=("board", "play_id"), name="play_id_once")],
            },
        ),
        migrations.AddIndex(
            model_name="ranking",
            index=models.Index(fields=["board", "scope", "starts_at"], name="ranking_by_scope"),
        ),
        migrations.AddIndex(
            model_name="ranking",
            index=models.Index(
                condition=models.Q(("leaves_at__isnull", False)), fields=["leaves_at"], name="ranking_leaving"
            ),
        ),
        migrations.AddIndex(
            model_name="ranking",
            index=models.Index(condition=models.Q(("retired", True)), fields=["board"], name="ranking_retired"),
        ),
        migrations.AddConstraint(
            model_name="ranking",
            constraint=models.UniqueConstraint(fields=("board", "name"), name="ranking_name_once"),
        ),
        migrations.AddConstraint(
            model_name="seasonboard",
            constraint=models.UniqueConstraint(fields=("season", "board"), name="season_board_once"),
        ),
        migrations.AddIndex(
            model_name="segment",
            index=models.Index(fields=["board", "name", "number"], name="segment_count"),
        ),
        migrations.AddConstraint(
            model_name="segment",
            constraint=models.UniqueConstraint(fields=("board", "name", "value"), name="segment_once"),
        ),
        migrations.AddIndex(
            model_name="standing",
            index=models.Index(fields=["entrant", "board"], name="standing_by_entrant"),
        ),
        migrations.AddConstraint(
            model_name="standing",
            constraint=models.UniqueConstraint(fields=("ranking", "entrant"), name="standing_once"),
        ),
        migrations.AddConstraint(
            model_name="team",
            constraint=models.UniqueConstraint(fields=("board", "team"), name="team_once"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="delivery_due"),
        ),
        migrations.AddIndex(
            model_name="withdrawal",
            index=models.Index(fields=["cause", "play_key"], name="withdrawal_by_import"),
        ),
    ]
