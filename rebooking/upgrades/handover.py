"""Steps that the hand-over migrations share. Changing them changes those migrations."""

from itertools import batched
from typing import Any

from django.db.models import QuerySet


def copy(rows: QuerySet[Any, Any], model: Any) -> None:
    """Store each row of a `values()` query as a `model`."""
    for batch in batched(rows.iterator(), 1000):
        model.objects.bulk_create(model(**row) for row in batch)


def move_permissions(apps: Any, old_app: str) -> None:
    """Whoever had a permission on a model of `old_app` now has it on the model in `approvals`."""
    types = apps.get_model("contenttypes", "ContentType").objects
    for old in types.filter(app_label=old_app):
        # There is a second one only if `approvals` was first migrated on its own.
        types.filter(app_label="approvals", model=old.model).delete()
        types.filter(pk=old.pk).update(app_label="approvals")
