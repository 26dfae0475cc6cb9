"""A busy desk's past, made by copying real rows, since living through it would take hours."""

import random
from copy import copy
from datetime import timedelta
from itertools import batched, count, cycle, islice
from uuid import uuid4

from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from agent.models import Conversation, Message, Run, State
from approvals import audit
from approvals.actors import COMMAND
from approvals.audit import chain
from approvals.models import Approval, AuditEntry, AuditSeal, Case, Cause, Member
from rebooking.travel import names
from rebooking.travel.models import Booking, Change

PERIOD = timedelta(days=18)
STORIES = {
    ("auto",) * 3: 60,
    ("pending", "approved", "approved", "approved"): 34,
    ("pending", "rejected"): 5,
    ("pending", "expired"): 1,
}
dice = random.Random(0)


def stories():
    while True:
        yield dice.choices(list(STORIES), list(STORIES.values()))[0]


def reviewers(number):
    users = User.objects.bulk_create(User(username=f"reviewer{n}") for n in range(number))
    Member.objects.bulk_create(Member(user=user, roles=["reviewer"]) for user in users)
    return users


@transaction.atomic
def add_requests(pending, decided, users):
    """The decided ones are spread over 30 days. Each has its own booking, run and messages."""
    real = list(Approval.objects.filter(outcome="pending", agent="rebooking"))
    free = Booking.objects.exclude(pk__in=Approval.objects.values("subject"))
    outcomes = ["pending"] * pending + [story[-1] for story in islice(stories(), decided)]
    rows = {model: [] for model in (Conversation, Run, Message, Approval, Change, Case, Cause)}
    for outcome, source, booking in zip(outcomes, cycle(real), free[: len(outcomes)]):
        for row in _request(copy(source), outcome, booking, dice.choice(users)):
            rows[type(row)].append(row)
    for model, made in rows.items():
        model.objects.bulk_create(made, batch_size=500)


def _request(approval, outcome, booking, user):
    at = timezone.now() - timedelta(days=30 * dice.random())
    yield (talk := Conversation(agent=approval.agent, subject=booking.ref))
    yield (run := Run(conversation=talk, state=State.PENDING_APPROVAL))
    yield Message(conversation=talk, run=run, speaker="traveller", text="The earliest, please.")
    approval.pk, approval.call_id, approval.run_id = uuid4(), uuid4(), run.pk
    approval.subject, approval.outcome = booking.ref, outcome
    approval.expires_at += timedelta(seconds=dice.uniform(0, 600))
    yield approval
    if outcome == "pending":
        return
    run.state, run.finished_at = State.COMPLETED, at
    approval.decided_at = approval.expires_at = at
    approval.waiting_since = approval.requested_at = at - timedelta(seconds=dice.uniform(5, 600))
    approval.decided_by = user if outcome in ("approved", "rejected") else None
    if outcome in ("auto", "approved"):
        approval.use, approval.charged = "done", approval.amount
        price = {"amount": approval.amount, "currency": approval.currency, "passengers": 1}
        yield Change(booking=booking, approval_id=approval.pk, at=at, **price)
    else:
        about = {"subject": booking.ref, "spellings": names.searchable(booking.name)}
        yield (case := Case(agent=approval.agent, key=booking.ref, **about))
        yield Cause(case=case, why=outcome, queue=approval.queue, approval=approval)


def add_entries(total, user):
    """Signed and chained, for 18 days a year ago."""
    began, source = timezone.now() - 21 * PERIOD, AuditEntry.objects.exclude(tool="").first()

    def entries():
        numbers = count()
        for number, story in enumerate(stories()):
            same = {"run_id": uuid4(), "approval_id": uuid4(), "subject": f"B{number // 2}"}
            same |= {"action": source.action, "data": source.data}
            same["tool"] = "rebook" if dice.random() < 0.8 else "add_hotel"
            for step, outcome in enumerate(story):
                entry = AuditEntry(at=began + PERIOD * next(numbers) / total, **same)
                entry.outcome = outcome
                entry.user = user if step == 1 and outcome in ("approved", "rejected") else None
                entry.signature = audit.signature(entry)
                yield entry

    for batch in batched(islice(entries(), total), 10_000):
        AuditEntry.objects.bulk_create(batch)
    while chain.seal_next():
        pass


@transaction.atomic
def repeat_entries(times):
    """Each copy is later and by the next reviewer, so an early one's entries all lie far back."""
    first = AuditEntry.objects.filter(at__lt=timezone.now() - 20 * PERIOD, subject__startswith="B")
    first = AuditEntry.objects.filter(pk__range=(first.first().pk, first.last().pk)).order_by("pk")
    names = [field.column for field in AuditEntry._meta.concrete_fields[1:]]
    for step in range(1, times + 1):
        moved = {"at": F("at") + step * PERIOD, "user_id": F("user_id") + step}
        rows = first.values_list(*(moved.get(name, name) for name in names))
        select, parameters = rows.query.sql_with_params()
        columns = ", ".join(map(connection.ops.quote_name, names))
        with connection.cursor() as cursor:
            cursor.execute(f"INSERT INTO approvals_auditentry ({columns}) {select}", parameters)
    # The log's page checks its newest seal, and a full one is its worst case.
    last_id = AuditEntry.objects.last().pk
    AuditSeal.objects.create(number=chain.head().number + 1, entry_ids=[], gaps=[], last_id=last_id)
    for _ in range(chain.BATCH):
        audit.record("step", COMMAND)
    chain.seal_next()


def settle():
    """As autovacuum would have."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")
