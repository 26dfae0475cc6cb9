from django.apps import AppConfig


class SignOnConfig(AppConfig):
    name = "rebooking.sign_on"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from rebooking.sign_on import groups

        groups.declared()  # A faulty file stops start-up, not the first sign-in.
