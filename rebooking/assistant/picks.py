"""The flight, stay or refund that fits a reading. Code chooses, whoever did the reading."""

from dataclasses import replace

from approvals.errors import Unavailable
from rebooking.assistant import text, wishes
from rebooking.assistant.orders import CANCEL, FLIGHT, HOTEL, REFUND
from rebooking.assistant.situation import Pick, Situation
from rebooking.travel import airports, search, stays, wording
from rebooking.travel.search import Offer, Wishes
from rebooking.travel.trips import Booked

EVERY_HOTEL = 50


class Flights:
    """`pick` is the one that was asked for, or else a list to choose from."""

    def __init__(self, now: Situation) -> None:
        self.now, self.reading = now, now.reading
        self.listed: list[str] = []
        self.wishes = Wishes()
        """Those that the list follows."""
        if need := search.need_of(now.trip):
            self.need = need
            self.pick = self._pick()
        else:
            self.pick = Pick("This booking has no flight left to change.")

    def _pick(self) -> Pick:
        said, own = self.reading, self.reading.wishes
        if said.position is not None:
            if not (named := self.now.listed[said.position - 1 : said.position]):
                return self._list()
            own = Wishes(flight=named[0])
        if said.best == "latest":
            own = self._latest(own)
        best = search.shortlist(self.need, own)
        if not best.offers and said.may_be_pm and own.not_before:
            later = own.not_before.replace(hour=own.not_before.hour + 12)
            best = search.shortlist(
                self.need, own := replace(own, not_before=later, not_after=later)
            )
        if not best.offers:
            none = f"I found no {'other ' * bool(self.need.instead_of)}flight like that. "
            return self._list(none * (own != Wishes(own.order)))

        is_exact = bool(own.flight or (own.not_before and own.not_before == own.not_after))
        earlier = wishes.load(self.now.prompt.wishes)
        self.wishes = Wishes() if is_exact else own
        if earlier != Wishes() and not is_exact and not said.undoes:
            both = wishes.merged(replace(earlier, order=own.order) if said.best else earlier, own)
            if (narrower := search.shortlist(self.need, both)).offers:
                # Whether the earlier wishes still hold is a guess, so a pick that rests on it asks.
                is_same = narrower.offers[0] == best.offers[0]
                self.wishes, best = both, narrower
                if said.chooses and not is_same:
                    return self._offer(best.offers[0], is_sure=False)
        if is_exact and not said.best:
            fewest = min(len(offer.hops) for offer in best.offers)
            named_offers = [offer for offer in best.offers if len(offer.hops) == fewest]
            return self._offer(named_offers[0]) if len(named_offers) == 1 else self._list(best=best)
        if said.chooses or said.best:
            return self._offer(best.offers[0], is_sure=self._is_wanted_change(best.offers[0], own))
        is_obvious = FLIGHT in said.ordered and self.now.is_stranded and self._beats_all(best)
        if is_obvious or (len(best.offers) == 1 and FLIGHT in said.wants):
            return self._offer(best.offers[0], is_sure=is_obvious)
        return self._list(best=best)

    def _latest(self, own: Wishes) -> Wishes:
        """The last departure of the day that was named, or else of the first day that has one."""

        def rank(offer: Offer) -> tuple[object, ...]:
            leaves = airports.local(offer.hops[0].departs, offer.hops[0].origin)
            return -leaves.toordinal(), leaves, -len(offer.hops)

        last = max(search.offers(self.need, own), key=rank, default=None)
        return replace(own, flight=last.id) if last else own

    def _beats_all(self, best: search.Shortlist) -> bool:
        """It leaves nothing to weigh up."""
        first = best.offers[0]
        ends = (first.hops[0].origin, first.hops[0].destination)
        is_alike = ends == (self.need.origin, self.need.destination)
        return (
            is_alike
            and best.cheapest == first == best.earliest
            and not self.need.other_cabin(first)
        )

    def _is_wanted_change(self, offer: Offer, own: Wishes) -> bool:
        """Whoever asks for the cheapest a second time is probably on it already."""
        if not self.need.instead_of:
            return True
        booked = [leg.flight for leg in self.need.replaced]
        if own != Wishes(own.order):
            return text.has(self.reading.words, "changing")
        if own.order == "cheapest":
            return sum(hop.price for hop in offer.hops) < sum(flight.price for flight in booked)
        return offer.hops[-1].arrives < booked[-1].arrives

    def _offer(self, offer: Offer, *, is_sure: bool = True) -> Pick:
        return Pick(f"book {summary(offer)}", FLIGHT, self.need.arguments(offer), is_sure)

    def _list(self, preface: str = "", best: search.Shortlist | None = None) -> Pick:
        best = best or search.shortlist(self.need, Wishes())
        self.listed = [offer.id for offer in best.offers]
        return Pick(preface + options(best))


def summary(offer: Offer) -> str:
    return wording.journey([wording.leg(hop) for hop in offer.hops])


def options(best: search.Shortlist) -> str:
    if not best.offers:
        return "I found no other flight with seats for your whole party. You can ask for a person."
    lines = ["These flights have room. Tell me which one you would like."]
    for number, offer in enumerate(best.offers, 1):
        tags = ", ".join(tag for tag in ("cheapest", "earliest") if getattr(best, tag) == offer)
        lines.append(f"{number}. {summary(offer)}{f' ({tags})' if tags else ''}")
    return "\n".join(lines)


def hotel(now: Situation) -> Pick:
    said, trip = now.reading, now.trip
    # Whoever has a room and asks for "a hotel" may have missed that, and gets no second one.
    is_another = HOTEL in said.ordered and (said.hotel_id or said.airport)
    if trip.stays and not is_another and said.stay == stays.USUAL:
        more = ["For another stay, name its place or its night."] * (HOTEL in said.ordered)
        return Pick(" ".join([*map(_whereabouts, trip.stays), *more]))
    named = [found for found in now.found["hotels"] if found["hotel_id"] == said.hotel_id]
    airport = named[0]["airport"] if named else said.airport
    try:
        found = stays.wished(trip, said.stay, airport, EVERY_HOTEL)
    except Unavailable as why:
        # With no bed where they wait, one further on may do, but they did not ask for that.
        if airport or not (found := stays.available(trip, 1, said.stay)):
            return Pick(f"{why} You can ask for a person.")
        is_only_place = len({one["airport"] for one in now.found["hotels"]}) == 1
        is_sure = is_only_place or FLIGHT in said.ordered or said.stay.first_night is not None
    else:
        is_sure = True
    if not (fitting := [stay for stay in found if said.hotel_id in ("", stay.hotel.id)]):
        return Pick(f"{named[0]['name']} has no room for that stay. You can ask for another hotel.")
    stay = fitting[0]
    words = wording.stay(stay.hotel.name, stay.nights[0], len(stay.nights), stay.rooms)
    return Pick(f"book {words}", HOTEL, stay.arguments, is_sure)


def _whereabouts(stay: Booked) -> str:
    place = stay.hotel
    address = (
        f"Its address is {place.address}."
        if place.address
        else f"It is at {place.airport}, and I have no street address for it."
    )
    phone = f" Its phone number is {place.phone}." if place.phone else ""
    return f"Your hotel is {place.name}. {address}{phone}"


def cancellation(now: Situation) -> Pick:
    said = now.reading
    ahead = stays.cancellable(now.trip)
    fitting = [
        stay
        for stay in ahead
        if said.hotel_id in ("", stay.hotel_id) and said.airport in ("", stay.hotel.airport)
    ]
    if not fitting:
        return Pick("This booking has no such hotel stay to cancel.")
    stay = fitting[-1].since(said.stay.first_night or fitting[-1].first_night)
    if not stay.nights:
        return Pick("Your stay ends before that night.")
    # A night or a number may mean only a part of the stay, so that is put to them first.
    is_sure = len(fitting) == 1 and said.stay == stays.USUAL
    is_sure |= len(fitting) == 1 == fitting[0].nights and said.stay == stays.Wishes(
        stay.first_night
    )
    return Pick(f"cancel {wording.booked(stay)}", CANCEL, stay.arguments, is_sure)


def refund(now: Situation) -> Pick:
    if not now.trip.to_fly:
        return Pick("This booking has no flight left to refund.")
    return Pick("refund the whole booking, which ends your trip", REFUND, {})
