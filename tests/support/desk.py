"""The desk as a browser without JavaScript uses it."""

import html
import re
from decimal import Decimal

from django.utils.html import strip_tags

from approvals import gate
from approvals.models import AuditEntry
from approvals.quotes import Quote
from tests.support.browser import signed_in


class Desk:
    def __init__(self, staff):
        """`staff` is an `Api`."""
        self.client = signed_in(staff.user)

    def get(self, path, **query):
        return self.client.get(f"/desk/{path}", query_params=query)

    def post(self, path, **fields):
        """A case's form is sent as from a page just opened, unless `version` is given."""
        if (case := re.match(r"cases/[^/]+/", path)) and "version" not in fields:
            shown = re.search(r'name="version" value="([^"]*)"', self.get(case[0]).text)
            fields["version"] = shown[1] if shown else ""
        return self.client.post(f"/desk/{path}", fields, follow=True)

    def reads(self, path="", **query):
        response = self.get(path, **query)
        assert response.status_code == 200
        return words(response)

    def decide(self, approval, do, **fields):
        return self.post(page_of(approval), do=do, **{**self.seen(page_of(approval)), **fields})

    def seen(self, path, **query):
        """The hidden fields in which a page says what it showed."""
        page = self.get(path, **query).text
        return dict(re.findall(r'name="(seen-[^"]+)" value="([^"]+)"', page))


def page_of(approval):
    return f"approvals/{approval.pk}/"


def words(response):
    return re.sub(r"\s+", " ", html.unescape(strip_tags(response.content.decode())))


def refund(subject="ORDER-1", amount=450, currency="USD", tool="refund", **quote):
    """A request from an agent that knows nothing of bookings."""
    price = None if amount is None else Decimal(amount)
    quote = Quote(subject=subject, amount=price, currency=currency, **quote)
    return gate.request(gate.Call("shop", tool, {"order": subject}), quote)


def actions(**filters):
    entries = AuditEntry.objects.filter(**filters).order_by("pk")
    return list(entries.values_list("action", flat=True))
