"""A compiled statement gives what the ORM gives, for every value and not only its first."""

from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from itertools import product

import pytest
from django.db import IntegrityError, transaction
from django.db.models import F, Q

from agent.models import Conversation, Message
from approvals import statements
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


def test_a_statement_outlives_a_refusal_and_a_rollback():
    conversation = Conversation(agent="any")
    with suppress(IntegrityError), transaction.atomic():
        statements.insert(conversation)
        statements.insert(conversation)
    assert not Conversation.objects.exists()

    statements.insert(conversation)
    assert Conversation.objects.count() == 1


@pytest.mark.parametrize(
    "build",
    [
        lambda ids, most: Flight.objects.filter(pk__in=ids, price__gte=most).order_by("pk"),
        lambda ids, most: Flight.objects.exclude(pk__in=ids).order_by("pk").values_list("pk"),
        lambda ids, most: Flight.objects.filter(Q(price__lte=most) if most else Q()).order_by("pk"),
        lambda ids, most: Flight.objects.filter(pk__in=ids).values_list("pk", flat=True),
    ],
)
def test_empty_lists_and_zeros(demo, build):
    find = statements.query(build)
    for given in product([["FL-301"], [], ("FL-201",), ()], [Decimal(620), 0, Decimal(0), 200]):
        assert find(*given) == list(build(*given))


def test_annotations_come_back_and_what_cannot_is_refused(demo):
    def build(more):
        return Flight.objects.annotate(room=F("seats") + more).order_by("pk")

    assert list(map(fields, statements.query(build)(2))) == list(map(fields, build(2)))
    with pytest.raises(TypeError, match="values_list"):
        statements.query(lambda: Flight.objects.values("pk"))()
    with pytest.raises(TypeError, match="foreign key"):
        statements.query(lambda refs: Leg.objects.filter(booking__in=refs))(["BK-1001"])


def test_updates_and_deletions_count_as_the_orm_does(demo):
    def flights(ids):
        return Flight.objects.filter(pk__in=ids)

    fill = statements.update(lambda ids, seats: statements.Update(flights(ids), {"seats": seats}))
    for ids, seats in product([[], ["FL-301", "FL-999"], ["FL-201", "FL-301"]], [3, 0]):
        assert fill(ids, seats) == flights(ids).filter(seats=seats).count() == flights(ids).count()

    remove = statements.delete(lambda ids: Leg.objects.filter(pk__in=ids))
    leg = Leg.objects.get(booking="BK-1001").pk
    assert [remove([]), remove([leg]), remove([leg])] == [0, 1, 0]
