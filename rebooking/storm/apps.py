from django.apps import AppConfig


class StormConfig(AppConfig):
    name = "rebooking.storm"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from approvals.models.cases import WHY_WORDS
        from approvals.notifications.recipients import NOTICES
        from rebooking.storm import jobs
        from rebooking.storm.board import mail, presenter, telling
        from rebooking.storm.board.reasons import StormWhy
        from rebooking.storm.signals import lines_settled
        from rebooking.travel import AGENT

        jobs.install()
        presenter.register()
        WHY_WORDS.update(StormWhy.choices)
        NOTICES[AGENT] = mail.message
        lines_settled.connect(telling.on_lines_settled)
