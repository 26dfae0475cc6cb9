from collections import defaultdict
from decimal import Decimal
from itertools import batched
from typing import Any

from django.db import migrations
from django.db.models import Case, F, When
from django.db.models.functions import Coalesce

from approvals import history, policy


def add_up_spending(apps: Any, schema_editor: Any) -> None:
    """A tool that its policy now says spends nothing did not count, and still does not."""
    approvals = apps.get_model("approvals", "Approval").objects
    budgets = apps.get_model("approvals", "Budget").objects
    allowed = approvals.filter(outcome="auto").exclude(use="failed")
    amount = Coalesce(Case(When(use="done", then=F("charged")), default=F("amount")), Decimal(0))
    for agent, tool in list(allowed.values_list("agent", "tool").distinct()):
        if policy.of(agent).tool(tool).effect == "spend":
            allowed.filter(agent=agent, tool=tool).update(counted=amount)

    totals: dict[int, Decimal] = defaultdict(Decimal)
    for budget_id, counted in allowed.values_list("budget", "counted").iterator():
        totals[budget_id] += counted
    for budget_id, total in totals.items():
        budgets.filter(pk=budget_id).update(spent=total)


def index_what_is_replaced(apps: Any, schema_editor: Any) -> None:
    approvals = apps.get_model("approvals", "Approval").objects
    replacement = apps.get_model("approvals", "Replacement")
    rows = (
        replacement(approval_id=pk, key=key)
        for pk, budget_id, names in approvals.values_list("pk", "budget", "replaces").iterator()
        for key in history.keys(budget_id, names)
    )
    for batch in batched(rows, 1000):
        replacement.objects.bulk_create(batch)


class Migration(migrations.Migration):
    dependencies = [("approvals", "0006_running_totals")]

    operations = [
        migrations.RunPython(add_up_spending),
        migrations.RunPython(index_what_is_replaced),
    ]
