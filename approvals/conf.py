"""The Django settings that this app reads, each with the value that it has when left unset."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from django.conf import settings as project

_UNSET = object()


class Settings:
    AUDIT_KEY: str
    """Signs the audit log. It has no default, as it must never change."""

    POLICY_FILE: Path | None = None
    APPROVAL_LIMIT: Decimal = Decimal(300)
    CURRENCY: str = "USD"
    APPROVAL_TIMEOUT_SECONDS: float = 600

    SITE_URL: str = ""
    MAILERS: Mapping[str, Any] = {}
    NOTIFY: Sequence[tuple[str, str]] = ()
    NOTIFY_MERGE_SECONDS: float = 30
    ESCALATE_TO: Sequence[str] = ()
    ESCALATE_AFTER_SHARE: float = 0.5
    WEBHOOKS: str | Sequence[str] = ()
    WEBHOOK_SECRET: str | Sequence[str] = ()

    API_TITLE: str = "approvals"
    SUBJECT_FIELDS: Mapping[str, str] = {}
    """By agent, a field of the API that gives its subject under a name of its own."""

    TELEMETRY_PREFIX: str = "base14"
    TRACE_URL: str = ""

    def __getattribute__(self, name: str) -> Any:
        value = getattr(project, name, _UNSET)
        return super().__getattribute__(name) if value is _UNSET else value


settings = Settings()
