"""A compiled statement gives what the ORM gives, for every value and not only its first."""

from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

from django.db import IntegrityError, connection, transaction

from agent.models import Conversation, Message
from approvals import cursors, statements
from approvals.models import Approval
from rebooking.travel.models import Flight, Leg
from tests.support.scripts import rebook
from tests.support.stories import at_once, park


def fields(row):
    return {name: value for name, value in vars(row).items() if name != "_state"}


def test_models_come_back_whole(parked, model, operator):
    other = park(operator, model, rebook("FL-999"))
    find = statements.query(lambda pk: Approval.objects.filter(pk=pk).select_related("budget"))

    for approval in (parked, other):
        [[found]] = at_once(lambda pk=approval.pk: find(pk))
        assert (fields(found), fields(found.budget)) == (fields(approval), fields(approval.budget))


def test_every_shape_of_argument(demo):
    def build(ids, after, most, only_open):
        flights = Flight.objects.filter(pk__in=ids, departs__gt=after).order_by("pk")
        flights = flights.filter(price__lte=most) if most else flights
        return (flights.filter(status="scheduled") if only_open else flights).values_list(
            "pk", "price", "departs"
        )

    find, start = statements.query(build), Leg.objects.get(booking="BK-1001").flight.departs
    for given in [
        (["FL-200", "FL-201"], start, None, False),
        (["FL-200", "FL-202"], start - timedelta(microseconds=1), None, False),
        (["FL-200", "FL-301", "FL-302"], start, Decimal("620.00"), True),
        (["FL-300", "FL-301", "FL-302"], start, Decimal("710.01"), True),
    ]:
        assert find(*given) == list(build(*given)) != []


def test_inserted_rows_get_their_own_ids():
    conversation = Conversation(agent="any")
    statements.insert(conversation)
    messages = [Message(conversation=conversation, text=text) for text in "abc"]

    statements.insert(*messages)

    assert list(map(fields, Message.objects.order_by("pk"))) == list(map(fields, messages))


def test_a_statement_outlives_a_refusal_a_rollback_and_a_full_store(monkeypatch):
    monkeypatch.setattr(cursors, "KEPT", 3)
    conversation = Conversation(agent="any")
    with suppress(IntegrityError), transaction.atomic():
        statements.insert(conversation)
        statements.insert(conversation)
    assert not Conversation.objects.exists()

    for number in [*range(5)] * 2:
        statements.insert(Conversation(agent="any"))
        found = cursors.run(connection, f"SELECT %s %% 7 + {number}, '%%s'", [70_001])
        assert found.fetchall() == [(1 + number, "%s")]
    assert Conversation.objects.count() == 10
