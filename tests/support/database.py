from django.apps import apps
from django.db import connection

from approvals import guards

KEPT = {"auth_permission", "django_content_type"}


def empty():
    tables = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    with guards.lifted(), connection.cursor() as cursor:
        for table in tables - KEPT:
            cursor.execute(f"DELETE FROM {table}")
