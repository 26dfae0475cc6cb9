"""Hand deliveries and routes over to `approvals`."""

from typing import Any

from django.db import migrations
from django.db.models.functions import Coalesce

from rebooking.upgrades.handover import copy, move_permissions


def hand_over(apps: Any, schema_editor: Any) -> None:
    routes = apps.get_model("notifications", "Route").objects.values()
    copy(routes, apps.get_model("approvals", "Route"))
    deliveries = apps.get_model("notifications", "Delivery").objects.annotate(
        agent=Coalesce("run__conversation__agent", "approval__agent"),
        subject=Coalesce("run__conversation__subject", "approval__subject"),
    )
    copy(deliveries.values(), apps.get_model("approvals", "Delivery"))
    move_permissions(apps, "notifications")


class Migration(migrations.Migration):
    dependencies = [
        ("notifications", "0001_initial"),
        ("approvals", "0009_cases_and_deliveries"),
        ("auth", "0012_alter_user_first_name_max_length"),
        ("contenttypes", "0002_remove_content_type_name"),
    ]
    operations = [
        migrations.RunPython(hand_over),
        migrations.DeleteModel("Delivery"),
        migrations.DeleteModel("Route"),
    ]
