from contextlib import closing

from approvals.models import Delivery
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
