from django.apps import AppConfig


class DeskConfig(AppConfig):
    name = "approvals.desk"

    def ready(self) -> None:
        from agent.signals import person_asked, run_changed
        from approvals.desk import cases
        from approvals.signals import changed
        from rebooking.travel.desk import disruptions
        from rebooking.travel.signals import flights_changed, party_outgrew_seats

        changed.connect(cases.on_approval_changed)
        run_changed.connect(cases.on_run_changed)
        person_asked.connect(cases.on_person_asked)
        flights_changed.connect(disruptions.on_flights_changed)
        party_outgrew_seats.connect(disruptions.on_party_outgrew_seats)
