from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def tune_storage(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor == "postgresql":
        # With room on its page, a changed standing touches no index.
        schema_editor.execute("ALTER TABLE rankings_standing SET (fillfactor = 90)")
        # Entries live for minutes and are seldom read, so compressing them is wasted.
        schema_editor.execute("ALTER TABLE rankings_journalentry ALTER changes SET STORAGE EXTERNAL")


class Migration(migrations.Migration):
    dependencies = [("rankings", "0001_initial")]
    operations = [migrations.RunPython(tune_storage, migrations.RunPython.noop)]
