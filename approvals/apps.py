from django.apps import AppConfig

from approvals import policy


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        policy.current()  # A faulty policy stops start-up, not the first traveller.
