from approvals import gate
from approvals.quotes import Quote
from tests.support.scripts import rebook
from tests.support.stories import ask


def test_pages_follow_the_link_even_as_requests_are_decided(reviewer):
    quotes = (Quote(subject=f"S{number}", amount=400, currency="USD") for number in range(120))
    made = [gate.request(gate.Call("shop", "rebook", {}), quote) for quote in quotes]

    seen, path = [], "/approvals"
    while path:
        response = reviewer.get(path)
        seen += [approval["approvalId"] for approval in response.json()]
        reviewer.post(f"/approvals/{seen[-1]}", {"approved": False})
        path = response.get("Link", "").partition(">")[0].lstrip("<")

    assert seen == [str(approval.pk) for approval in made]


def test_filters(parked, model, operator, reviewer):
    auto = ask(operator, model, rebook("FL-201"), booking="BK-1001")

    def subjects(query):
        return sorted(a["bookingRef"] for a in reviewer.get(f"/approvals?{query}").json())

    assert subjects("") == ["BK-1002"]
    assert subjects("outcome=auto") == ["BK-1001"]
    assert subjects("outcome=all") == ["BK-1001", "BK-1002"]
    assert subjects(f"outcome=all&runId={parked.run_id}") == ["BK-1002"]
    assert subjects(f"outcome=all&conversationId={auto['conversationId']}") == ["BK-1001"]
