import django_stubs_ext
from django.apps import AppConfig
from django.core.checks import register

from approvals import policy

django_stubs_ext.monkeypatch()  # Lets Django's classes take type parameters.


class ApprovalsConfig(AppConfig):
    name = "approvals"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from approvals import checks, follow_up, signals
        from approvals.desk.live import hints

        policy.current()  # A faulty policy stops start-up, not the first request.
        register(checks.check_settings)
        signals.changed.connect(follow_up.on_changed)
        signals.changed.connect(hints.on_approval_changed)
