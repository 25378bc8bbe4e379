from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("players", "0002_names"),
    ]

    operations = [
        migrations.AddField(
            model_name="player",
            name="merged_into",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                editable=False,
                null=True,
                on_delete=models.CASCADE,
                related_name="+",
                to="players.player",
            ),
        ),
        migrations.AddIndex(
            model_name="player",
            index=models.Index(
                condition=models.Q(("merged_into__isnull", False)), fields=["merged_into"], name="player_merged"
            ),
        ),
    ]
