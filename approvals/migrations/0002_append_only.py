from django.db import migrations

from approvals import guards


class Migration(migrations.Migration):
    """SQLite drops a table's triggers when a migration alters it, so such a one must redo this."""

    dependencies = [("approvals", "0001_initial")]

    operations = [
        migrations.RunPython(lambda *_: guards.install(), lambda *_: guards.remove()),
    ]
