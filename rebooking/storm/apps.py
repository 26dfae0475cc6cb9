from django.apps import AppConfig


class StormConfig(AppConfig):
    name = "rebooking.storm"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from rebooking.storm import jobs

        jobs.install()
