from contextlib import closing

from django.core.management import call_command
from pydantic import AnyUrl

from approvals.management.commands import sweep_approvals
from approvals.models import Delivery
from approvals.notifications.config import mailer
from tests.support.processes import eventually
from tests.support.receivers import MailServer
from tests.support.stories import park

DESK = "desk@example.com"


def test_several_workers_and_sweepers_send_each_message_once(
    daemons, demo, operator, model, settings
):
    settings.NOTIFY = [("*", DESK)]
    park(operator, model)
    with closing(MailServer()) as smtp:
        mail = {"EMAIL_URL": smtp.url, "EMAIL_FROM": DESK, "NOTIFY": DESK, "ESCALATE_TO": DESK}
        daemons(*["worker", "sweep_approvals"] * 2, **mail, ESCALATE_AFTER_SHARE=0.001)
        eventually(lambda: Delivery.objects.filter(status="sent").count() == 2)

    topics = sorted(message["Subject"].partition(":")[0] for message in smtp.messages)
    assert topics == ["Needs a decision", "Still unanswered"]
    assert Delivery.objects.count() == 2


def test_the_apps_own_sweep_command_sends_what_is_due(demo, operator, model, settings):
    with closing(MailServer()) as smtp:
        settings.MAILERS = {"default": mailer(AnyUrl(smtp.url))}
        settings.NOTIFY = [("*", DESK)]
        park(operator, model)
        assert not smtp.messages

        call_command(sweep_approvals.Command(), "--once")

        assert len(smtp.messages) == 1
    assert Delivery.objects.get().status == "sent"
