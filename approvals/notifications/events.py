"""Events for programs. Each is stored with its change, and says how things stood then."""

import json
from collections.abc import Mapping

from django.core.serializers.json import DjangoJSONEncoder
from django.utils import timezone

from approvals.conf import settings
from approvals.models import Approval, Case, Delivery
from approvals.models.deliveries import Topic
from approvals.notifications import sending, webhooks


def on_approval_changed(approval: Approval, action: str, **_: object) -> None:
    if settings.WEBHOOKS:
        from approvals.api.shapes import shown  # The API is slow to load, and a sweeper has none.

        _store(action, approval, shown(approval).model_dump(by_alias=True))


def on_case_changed(case: Case, action: str) -> None:
    if settings.WEBHOOKS:
        causes = [
            {"why": one.why, "queue": one.queue, "approvalId": one.approval_id, "runId": one.run_id}
            for one in case.causes.all()
        ]
        data = {
            "caseId": case.pk,
            "agent": case.agent,
            "subject": case.subject,
            "causes": causes,
            "claimed": case.claimed_by_id is not None,
            "openedAt": case.opened_at,
            "closedAt": case.closed_at,
        }
        _store(action, case, data)


def _store(action: str, about: Approval | Case, data: Mapping[str, object]) -> None:
    """Under its agent and subject, so that erasing the subject finds it."""
    timestamp = timezone.now().isoformat(timespec="microseconds").replace("+00:00", "Z")
    body = json.dumps({"type": action, "timestamp": timestamp, "data": data}, cls=DjangoJSONEncoder)
    event = {"topic": Topic.EVENT, "agent": about.agent, "subject": about.subject, "body": body}
    receivers = webhooks.receivers()
    Delivery.objects.bulk_create(
        Delivery(route_id=route_id, address=webhooks.host(url), **event)
        for route_id, url in receivers.items()
    )
    for route_id in receivers:
        sending.submit(route_id)
