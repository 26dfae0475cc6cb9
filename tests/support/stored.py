from django.contrib.sessions.models import Session
from django.db import connection


def everything():
    """All that the database holds, as text."""
    with connection.cursor() as cursor:
        tables = connection.introspection.table_names()
        rows = [[cursor.execute(f"SELECT * FROM {t}"), cursor.fetchall()][1] for t in tables]
    return str([rows, [session.get_decoded() for session in Session.objects.all()]])
