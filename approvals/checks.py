"""What `manage.py check` asks of a project that installs this app."""

from collections.abc import Iterator

from django.conf import settings
from django.core.checks import Error
from django.db import connection


def check_settings(**_: object) -> list[Error]:
    return list(_faults())


def _faults() -> Iterator[Error]:
    if not getattr(settings, "AUDIT_KEY", ""):
        hint = "Set it to a long random secret, and never change it."
        yield Error("AUDIT_KEY is needed to sign the audit log.", hint, id="approvals.E001")
    mode = connection.settings_dict["OPTIONS"].get("transaction_mode") or ""
    if connection.vendor == "sqlite" and mode.upper() not in ("IMMEDIATE", "EXCLUSIVE"):
        hint = 'Add "transaction_mode": "IMMEDIATE" to the database\'s OPTIONS.'
        yield Error("On SQLite, decisions made at once would fail.", hint, id="approvals.E002")
