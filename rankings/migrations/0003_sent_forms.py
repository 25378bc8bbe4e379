import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("rankings", "0002_postgres_storage"),
    ]

    operations = [
        # Only the field's name in Python changes.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField("board", "tended", "synced_entry"),
                migrations.AlterField(
                    "board", "synced_entry", models.BigIntegerField(db_column="tended", default=0, editable=False)
                ),
            ]
        ),
        migrations.CreateModel(
            name="SentForm",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("sent_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("finished", models.BooleanField(default=False)),
            ],
            options={
                "default_permissions": (),
            },
        ),
    ]
