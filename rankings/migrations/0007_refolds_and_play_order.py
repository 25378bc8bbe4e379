import time
from typing import Any

from django.db import migrations, models

import rankings.models.fields

# No ranking has this generation, so a layout that names it shares nothing with the one being built.
NO_GENERATION = -1


def carry_on_refolds(apps: Any, schema_editor: Any) -> None:
    """Marks what an unfinished refold has written as being built, so that it goes on from where it stopped."""
    alias = schema_editor.connection.alias
    for refold in apps.get_model("rankings", "Refold").objects.using(alias).select_related("board"):
        board = refold.board
        rankings = apps.get_model("rankings", "Ranking").objects.using(alias).filter(board=board, retired=False)
        links = apps.get_model("rankings", "SeasonBoard").objects.using(alias).filter(board=board, counted=False)
        seasons = [f"season:{slug}" for slug in links.values_list("season__slug", flat=True)]
        if refold.hides_board:
            refold.earlier = {"rules": board.rule_fields, "generation": NO_GENERATION}
            rankings.update(retired=None)
        elif seasons:
            unserved = dict.fromkeys(seasons, NO_GENERATION)
            refold.earlier = {"rules": board.rule_fields, "generation": board.generation, "generations": unserved}
            rankings.filter(period__in=seasons).update(retired=None)
        refold.mends = not refold.hides_board
        refold.save()


def remember_renames(apps: Any, schema_editor: Any) -> None:
    """Takes players' earlier names from the moderation record, so that no play brings a replaced one back."""
    alias = schema_editor.connection.alias
    known_name = apps.get_model("players", "KnownName")
    players = apps.get_model("players", "Player").objects.using(alias)
    renames = apps.get_model("rankings", "Moderation").objects.using(alias).filter(action="rename")
    renames = renames.annotate(name=models.Subquery(players.filter(pk=models.OuterRef("player")).values("name")))
    replaced = {}
    for player, present, before, after in renames.order_by("pk").values_list("player", "name", "before", "after"):
        if present is not None:
            replaced[player, before.get("name")] = before.get("name") != present
            replaced[player, after.get("name")] = False
    known = [known_name(player_id=player, name=name, replaced=was) for (player, name), was in replaced.items() if name]
    known_name.objects.using(alias).bulk_create(known, batch_size=1000)
    # A name that was removed by hand stands against history, as a stored one does.
    players.filter(name="", pk__in=renames.values("player")).update(named_at=time.time_ns() // 1000)


class Migration(migrations.Migration):
    dependencies = [
        ("players", "0002_names"),
        ("rankings", "0006_import_holds"),
    ]

    operations = [
        migrations.AddField(
            model_name="head",
            name="generations",
            field=models.JSONField(null=True),
        ),
        migrations.AddField(
            model_name="play",
            name="latest_at",
            field=rankings.models.fields.MomentField(
                help_text="The latest time among the board's plays up to this one.", null=True
            ),
        ),
        migrations.AddField(
            model_name="play",
            name="named",
            field=models.BooleanField(help_text="It carried a name for its player.", null=True),
        ),
        migrations.AddField(
            model_name="play",
            name="repeat_player",
            field=models.BooleanField(help_text="Its player had a standing on the board already.", null=True),
        ),
        migrations.AddField(
            model_name="play",
            name="stamped",
            field=models.BooleanField(help_text="It stated no time, and got that of its arrival.", null=True),
        ),
        migrations.AddField(
            model_name="refold",
            name="earlier",
            field=models.JSONField(help_text="The layout that is served until the new one has been built.", null=True),
        ),
        migrations.AddField(
            model_name="refold",
            name="folded",
            field=models.BooleanField(default=False, help_text="The pass is over, and only the swap is left."),
        ),
        migrations.AddField(
            model_name="refold",
            name="mends",
            field=models.BooleanField(default=False, help_text="The served rankings are folded again too."),
        ),
        migrations.AlterField(
            model_name="ranking",
            name="retired",
            field=models.BooleanField(
                db_default=False,
                help_text="Replaced, and waiting to be deleted. Null while a refold builds it.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="refold",
            name="hides_board",
            field=models.BooleanField(
                default=False, help_text="The first release began it, and kept nothing to serve."
            ),
        ),
        migrations.RunPython(carry_on_refolds, migrations.RunPython.noop),
        migrations.RunPython(remember_renames, migrations.RunPython.noop),
    ]
