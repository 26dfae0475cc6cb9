import django_stubs_ext
from django.apps import AppConfig
from django.core.checks import register
from django.core.exceptions import ImproperlyConfigured

from approvals import policy
from approvals.conf import settings

django_stubs_ext.monkeypatch()  # Lets Django's classes take type parameters.


class ApprovalsConfig(AppConfig):
    name = "approvals"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from approvals import checks, follow_up, signals
        from approvals.background import dispatch
        from approvals.desk.live import hints
        from approvals.notifications import config, events, sending

        policy.current()  # A faulty policy stops start-up, not the first request.
        try:
            config.check_webhooks(settings.WEBHOOKS, settings.WEBHOOK_SECRET)
        except ValueError as error:
            raise ImproperlyConfigured(f"Check these settings: {error}") from None
        dispatch.THREADS["deliver"] = max(dispatch.THREADS["deliver"], sending.routes())
        register(checks.check_settings)
        signals.changed.connect(events.on_approval_changed)  # First: a case follows its cause.
        signals.changed.connect(follow_up.on_changed)
        signals.changed.connect(hints.on_approval_changed)
