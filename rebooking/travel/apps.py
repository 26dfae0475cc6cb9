from django.apps import AppConfig
from django.conf import settings


class TravelConfig(AppConfig):
    name = "rebooking.travel"

    def ready(self) -> None:
        from agent.signals import run_changed
        from approvals import signals
        from approvals.models.cases import WHY_WORDS
        from approvals.notifications.recipients import CORRESPONDENTS
        from rebooking.travel import AGENT, holds
        from rebooking.travel.desk import disruptions, follow_up, mail, presenter
        from rebooking.travel.desk.reasons import TravelWhy
        from rebooking.travel.signals import flights_changed, party_outgrew_seats

        signals.held.connect(holds.hold)
        signals.released.connect(holds.release)
        signals.changed.connect(follow_up.on_approval_changed)
        run_changed.connect(follow_up.on_run_changed)
        flights_changed.connect(disruptions.on_flights_changed)
        party_outgrew_seats.connect(disruptions.on_party_outgrew_seats)
        presenter.register()
        WHY_WORDS.update(TravelWhy.choices)
        CORRESPONDENTS[AGENT] = mail
        if settings.TOPICS_FILE:
            from rebooking.assistant import topics

            topics.current()  # A faulty file stops start-up, not the first message.
