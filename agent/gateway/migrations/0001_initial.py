import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("agent", "0003_reasons_as_values"),
    ]

    operations = [
        migrations.CreateModel(
            name="Call",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="agent.run",
                    ),
                ),
                (
                    "key",
                    models.CharField(
                        blank=True,
                        help_text="Hash of the client and the call. Empty once the result has been collected.",
                        max_length=64,
                    ),
                ),
                (
                    "answer",
                    models.TextField(blank=True, help_text="The tool's whole result, as JSON."),
                ),
                (
                    "asked_as",
                    models.CharField(
                        help_text="The JSON-RPC id of the latest request that waited for it.",
                        max_length=100,
                    ),
                ),
                (
                    "given_up_as",
                    models.CharField(
                        blank=True,
                        help_text="The id of one that its client has cancelled.",
                        max_length=100,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("key", ""), _negated=True),
                        fields=("key",),
                        name="one_open_call",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="KnownTool",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent", models.CharField(max_length=100)),
                ("name", models.CharField(max_length=200)),
                (
                    "accepted",
                    models.TextField(help_text="Its title, description and schemas, as JSON."),
                ),
                (
                    "offered",
                    models.TextField(
                        blank=True, help_text="What its server says now, if that differs."
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("agent", "name"), name="known_once")
                ],
            },
        ),
    ]
