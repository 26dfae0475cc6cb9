"""Finding and opening any booking, and helping a caller who has no case."""

from django.db import transaction
from django.db.models import Prefetch, Q, QuerySet, prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from approvals import audit, policy, presenters
from approvals.actors import DECIDERS, Actor
from approvals.desk import cases, history
from approvals.desk.views.base import ListFilters, page_of, show, staff_page
from approvals.errors import Conflict, Forbidden, Refusal
from approvals.models import Case, Cause, Delivery
from approvals.models.deliveries import Topic
from rebooking.storm import stranded, waiting_list
from rebooking.storm.board.reasons import StormWhy
from rebooking.travel import AGENT, names, trips
from rebooking.travel.models import BARE_REF, Booking

MOST_SPELT_OTHERWISE = 900


def matching(typed: str) -> QuerySet[Booking]:
    """Those with every word in their name, address or reference, whatever its accents."""
    words = typed.split()[:5]
    every_word = Q()
    for word in words:
        either = Q(bare_ref=names.reference(word).replace("-", ""))
        for column in ("ref", "surname", "given_name", "email"):
            either |= Q(**{f"{column}__icontains": word})
        for column in ("surname", "given_name"):
            either |= Q(**{f"{column}__icontains": names.search_term(word)})
        every_word &= either
    return Booking.objects.alias(bare_ref=BARE_REF).filter(every_word | _spelt_otherwise(words))


def _spelt_otherwise(words: list[str]) -> Q:
    """The databases do not know that Müller is Mueller, so such names are compared here."""
    terms = list(map(names.search_term, words))
    unusual = Booking.objects.filter(Q(surname__regex="[^A-Za-z]") | Q(given_name__regex="[^ -z]"))
    refs = [
        ref
        for ref, *name in unusual.values_list("pk", "given_name", "surname")
        if (spellings := names.searchable(" ".join(name))) and all(t in spellings for t in terms)
    ]
    return Q(pk__in=refs[:MOST_SPELT_OTHERWISE])


@staff_page
def search(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters, refusal = ListFilters(request.GET).read()
    found = matching(filters["q"]) if filters.get("q") else Booking.objects.none()
    page = page_of(found.order_by("surname", "given_name", "pk"), filters.get("page"))
    flying = {trip.booking.ref: trip for trip in stranded.trips_of(one.ref for one in page.rows)}
    rows = [(booking, flying.get(booking.ref)) for booking in page.rows]
    context = {"filters": filters, "page": page, "rows": rows}
    return show(request, actor, "storm/bookings.html", context, refusal)


@staff_page
def page(request: HttpRequest, actor: Actor, ref: str) -> HttpResponse:
    if "\0" in ref:
        raise Booking.DoesNotExist
    booking, refusal = trips.load(ref).booking, None
    if request.method == "POST":
        try:
            return redirect("desk:case", help_caller(booking, actor=actor).pk)
        except Refusal as caught:
            refusal = caught
    about = {"agent": AGENT, "subject": ref}
    own = list(cases.visible(actor).filter(**about).order_by("-opened_at")[: presenters.LATEST])
    prefetch_related_objects(own, Prefetch("causes", cases.visible_causes(actor)))
    # As a closed case shows it: the trip, with nothing to book from.
    view = Case(**about, closed_at=timezone.now())
    entries = audit.about([ref], AGENT).exclude(action__startswith="case.")
    waiting = list(waiting_list.in_order().values_list("booking", flat=True))
    context = {
        **history.shown_to(actor, view, [], entries),
        "section": "storm:bookings",
        "booking": booking,
        "shown": presenters.of(AGENT).case_page(view, {}),
        "cases": own,
        "open_case": next((case for case in own if not case.closed_at), None),
        "place_in_line": waiting.index(ref) + 1 if ref in waiting else None,
        "mails": Delivery.objects.filter(**about, topic=Topic.NOTICE).order_by("-created_at")[:5],
    }
    return show(request, actor, "storm/booking.html", context, refusal)


@transaction.atomic
def help_caller(booking: Booking, *, actor: Actor) -> Case:
    """Opens a case in one of the actor's queues, and claims it unless a colleague has."""
    actor.require(*DECIDERS)
    if booking.retired_at or booking.is_erased:
        raise Conflict("This booking is over, so nothing can be done for it.")
    queue = policy.of(AGENT).queue
    if not (actor.has_every_queue or queue in actor.queues):
        if not actor.queues:
            raise Forbidden("You have no queue to keep a case in. Ask an administrator for one.")
        queue = min(actor.queues)
    cause = Cause(why=StormWhy.CALLED, queue=queue)
    case = cases.add_cause(AGENT, booking.ref, booking.ref, cause, actor)
    if not case.causes.filter(queue=queue).exists():  # They had called another queue before.
        cause.save()
    if not case.claimed_by_id:
        cases.claim(case.pk, actor=actor)
    return case
