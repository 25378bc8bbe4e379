"""Drops what the converted data no longer needs, renames models, and makes the backfilled columns NOT NULL."""

from typing import Any

from django.db import migrations, models
from django.db.migrations.operations.base import Operation

from rankings.models.fields import MomentField

# Each model keeps its table. The renames are state-only, so that Django leaves the existing permissions as they are.
MODEL_RENAMES = {
    "Ending": "PeriodEndTask",
    "Head": "BoardState",
    "Refold": "Rebuild",
    "Rerating": "RatingRecomputation",
    "SentForm": "FormSubmission",
}
PLAY_FLAGS = ("named", "repeat_player", "stamped")
HELP_TEXTS = {
    "PeriodEndTask.live": "Jobs process it. A historic or skipped period waits for an admin.",
    "AwardList.total": "The total at finalization.",
    "AwardSection.total": "The total at finalization.",
    "Award.tier": "An index into the list's tiers.",
    "FormerPlayer.play_key": "The primary key of the play, or of the match's primary play.",
    "Import.name_digest": "A hash of the file name, which erasure does not redact.",
    "Import.borrows_ids": "Some rows reuse the play ids of an earlier version.",
    "Import.added": "Plays that it added or restored.",
    "Hold.player": "The player id in `content`.",
    "Cohort.division": "An index into the period's divisions.",
    "Seat.arrival": "The sequence number of the play that created it.",
    "DivisionMove.division": "An index into the divisions of `league`.",
    "Play.score": "In units of the last decimal place.",
    "Play.original": "The submitted values, if it was corrected.",
    "Play.source": "The id of the import that added it.",
    "Play.stamped": "It had no `played_at`, so the server's time was used.",
    "Play.is_match": "It is the primary play of a match.",
    "Play.match": "On a secondary play, the key of the primary play.",
    "MergeResult.arrivals": "The sequence number of the last play that it includes.",
    "RatingRecomputation.changed_at": "The time of the earliest match changed since the job's last check.",
    "RatingRecomputation.runner": "The token of the lease's owner.",
    "RatingRecomputation.held_until": "When the lease expires.",
    "Ranking.retired": "Replaced, and waiting to be deleted. Null while a rebuild writes it.",
    "Ranking.leaves_at": "When it is to be evicted from Redis.",
    "Rebuild.hides_board": "0.1.0 started it, and kept no rankings to serve.",
    "Rebuild.mends": "The served rankings are recomputed too.",
    "Rebuild.folded": "Aggregation is complete, and only the swap remains.",
    "PlayerToken.key": "The key that issued it. Null for a guest.",
    "PlayerToken.expires_at": "For a guest, when it expires unless they have played by then.",
    "TokenChange.digests": "Separated by spaces.",
}


class SetFieldOptions(Operation):
    """A state operation that sets `options` on the field "Model.name" in `label`."""

    def __init__(self, label: str, **options: object) -> None:
        self.label, self.options = label, options

    def state_forwards(self, app_label: str, state: Any) -> None:
        model_name, field_name = self.label.lower().split(".")
        field = state.models[app_label, model_name].fields[field_name].clone()
        vars(field).update(self.options)
        state.alter_field(app_label, model_name, field_name, field, preserve_default=True)


def alter_play_flags(action: str) -> Any:
    """Returns a RunPython function that applies `action` to the columns in PLAY_FLAGS, on PostgreSQL only."""

    def alter_columns(apps: Any, schema_editor: Any) -> None:
        if schema_editor.connection.vendor == "postgresql":
            clauses = ", ".join(f"ALTER {column} {action}" for column in PLAY_FLAGS)
            schema_editor.execute(f"ALTER TABLE rankings_play {clauses}")

    return alter_columns


class Migration(migrations.Migration):
    dependencies = [("rankings", "0015_format_3_data")]

    operations = [
        migrations.DeleteModel("KeptOut"),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                *(migrations.AlterModelTable(name, f"rankings_{name.lower()}") for name in MODEL_RENAMES),
                *(migrations.RenameModel(old_name, new_name) for old_name, new_name in MODEL_RENAMES.items()),
                migrations.AlterField(
                    "boardstate",
                    "board",
                    models.OneToOneField(
                        "rankings.board", models.CASCADE, primary_key=True, related_name="counters", serialize=False
                    ),
                ),
                *(SetFieldOptions(label, help_text=text) for label, text in HELP_TEXTS.items()),
            ]
        ),
        # SQLite rewrites the table for each AlterField. It creates the new table from the migration state, so the one
        # AlterField below also applies these three changes.
        migrations.SeparateDatabaseAndState(
            state_operations=[SetFieldOptions(f"Play.{name}", null=False) for name in PLAY_FLAGS],
            database_operations=[
                migrations.RunPython(alter_play_flags("SET NOT NULL"), alter_play_flags("DROP NOT NULL"))
            ],
        ),
        migrations.AlterField(
            "play", "latest_at", MomentField(help_text="The latest time among the board's plays up to this one.")
        ),
    ]
