"""The Responses protocol, through the official SDK with strict validation."""

import json
import subprocess
import sys

import httpx2
import openai
import pytest

from agent import cancelling, runs
from agent.models import Run
from approvals.actors import Actor
from approvals.models import Approval, AuditEntry
from tests.support import manual
from tests.support.api import Api
from tests.support.model_server import ModelServer
from tests.support.processes import eventually
from tests.support.scripts import add_hotel, call, rebook
from tests.support.stories import charges, drain


def responses(url, user, **options):
    return openai.OpenAI(
        base_url=f"{url}/v1", api_key=user.token, _strict_response_validation=True, **options
    ).responses


def answer(item, approve=True, **more):
    return {
        "type": "mcp_approval_response",
        "approval_request_id": item.id,
        "approve": approve,
        **more,
    }


def items(response, kind):
    return [item for item in response.output if item.type == f"mcp_{kind}"]


def decide(sdk, response, approve=True, **more):
    answers = [answer(item, approve, **more) for item in items(response, "approval_request")]
    return sdk.create(model=response.model, previous_response_id=response.id, input=answers)


def test_the_restaurant(example, serve, settings, operator, reviewer, client):
    query = example("restaurant")
    with ModelServer() as model:
        server = serve(AGENTS_FILE=settings.AGENTS_FILE, **model.environment())
        app, host = responses(server.url, operator), responses(server.url, reviewer)

        def ask(guest):
            model.will(call("book_table", guest=guest, day="2030-05-17", people=4))
            return app.create(model="restaurant", input=f"A table for {guest}.")

        asked = ask("Ames")
        [request] = asked.output
        assert (asked.status, request.name) == ("completed", "book_table")
        assert json.loads(request.arguments) == {"guest": "Ames", "day": "2030-05-17", "people": 4}
        assert query("SELECT * FROM bookings") == []
        booked = decide(host, asked)
        [made] = items(booked, "call")
        assert (booked.status, made.approval_request_id) == ("completed", request.id)
        assert made.output in booked.output_text

        model.afterwards = "Your table is booked!"
        assert "Your table is booked!" not in ask("Ames").output_text

        rejected = decide(host, ask("Bose"), approve=False)
        assert (rejected.status, items(rejected, "call")) == ("completed", [])

        ignored = ask("Cole")
        Approval.objects.filter(outcome="pending").update(expires_at="2020-01-01T00:00Z")
        with pytest.raises(openai.ConflictError, match="expired"):
            decide(host, ignored)
        eventually(lambda: app.retrieve(ignored.id).output_text)

        on_desk = ask("Diaz")
        waiting = Approval.objects.get(outcome="pending")
        client.force_login(reviewer.user)
        client.post(f"/desk/approvals/{waiting.pk}/", {"do": "approve"})
        kinds = [item.type for item in app.retrieve(on_desk.id).output]
        assert kinds == ["mcp_approval_response", "mcp_call", "message"]

        model.will(call("book_table", day="2030-05-17", people=4))
        [script] = manual.blocks("example-restaurant.md", "python")
        access = {"SITE": server.url, "APP_TOKEN": operator.token, "HOST_TOKEN": reviewer.token}
        said = subprocess.check_output([sys.executable, "-c", script], input=b"y\n", env=access)
        page = (manual.ROOT / "docs/example-restaurant.md").read_text()
        assert f"`{said.decode().partition('[y/N] ')[2].strip()}`" in page

    assert query("SELECT guest FROM bookings") == [("Ames",), ("Diaz",), ("Okafor",)]


def test_the_agents_sdk_rejects_approves_and_goes_on(example, serve, settings, operator, reviewer):
    query = example("restaurant")
    _, script = manual.blocks("responses.md", "python")
    with ModelServer() as model:
        server = serve(AGENTS_FILE=settings.AGENTS_FILE, TRAVEL="false", **model.environment())
        tries = (call("book_table", guest="Ames", day=f"2030-05-1{n}", people=n) for n in (4, 3))
        model.will(*tries)
        access = {"SITE": server.url, "APP_TOKEN": operator.token, "HOST_TOKEN": reviewer.token}
        environment = {**access, "OPENAI_AGENTS_DISABLE_TRACING": "1"}

        said = subprocess.check_output(
            [sys.executable, "-c", script], input=b"n\ny\n", env=environment
        )

    assert query("SELECT guest, people FROM bookings") == [("Ames", 3)]
    decided = Approval.objects.order_by("requested_at").values_list("outcome", flat=True)
    assert list(decided) == ["rejected", "approved"]
    first, second = Run.objects.order_by("created_at")
    assert first.conversation_id == second.conversation_id
    assert second.messages.get(speaker="traveller").text == "Thank you."
    assert said.decode().endswith(f"{first.reply}\n{second.reply}\n")


@pytest.fixture
def sdk(demo, model, monkeypatch):
    """The SDK, wired to the site in this process. Waiting for a run does its passes."""
    monkeypatch.setattr(runs.AT_REST, "wait", lambda pk, seconds: drain() if seconds else None)

    def of(user, lose=()):
        def send(request):
            sent = {k: v for k, v in request.headers.items() if k.startswith(("x-", "idem"))}
            got = user.call(request.method, request.url.raw_path.decode(), request.content, **sent)
            if sent["x-stainless-retry-count"] in lose:
                return httpx2.Response(504, headers={"retry-after-ms": "1"})
            return httpx2.Response(got.status_code, headers=dict(got.headers), content=got.content)

        wire = httpx2.Client(transport=httpx2.MockTransport(send))
        return responses("http://testserver", user, http_client=wire)

    return of


@pytest.fixture
def start(sdk, model, operator):
    def ask(*steps, booking="BK-1002", by=None, **more):
        model.will(*steps)
        asking = {"model": "rebooking", "input": "Help.", "metadata": {"subject": booking}}
        return (by or sdk(operator)).create(**{**asking, **more})

    return ask


def test_only_another_persons_reviewer_token_answers_and_only_once(start, sdk, operator, reviewer):
    asked = start(rebook("FL-301"))
    [request] = items(asked, "approval_request")
    assert request.approval["amount"] == 620
    assert [item.name for item in items(asked, "call")] == ["lookup_booking", "search_alternatives"]

    for user in (operator, Api("operator", "reviewer"), Api("low", "reviewer", ceiling=1)):
        with pytest.raises(openai.PermissionDeniedError):
            decide(sdk(user), asked)
    for user in (Api("other", "client"), Api("far", "reviewer", queues=["compliance"])):
        with pytest.raises(openai.NotFoundError):
            sdk(user).retrieve(asked.id)
    with pytest.raises(openai.NotFoundError):
        start(by=sdk(Api("other", "client")), previous_response_id=asked.id)
    with pytest.raises(openai.PermissionDeniedError):
        start(by=sdk(reviewer), previous_response_id=asked.id)
    assert charges() == []

    done = decide(sdk(reviewer), asked, reason="Fine.")
    assert [item.name for item in items(done, "call")] == ["rebook"]
    assert sdk(operator).retrieve(done.id).output == done.output
    entry = AuditEntry.objects.get(action="approval.approved")
    assert (entry.user, entry.detail.note) == (reviewer.user, "Fine.")
    with pytest.raises(openai.ConflictError) as late:
        decide(sdk(reviewer), asked)
    assert late.value.response.request.headers["x-stainless-retry-count"] == "0"
    assert charges() == [620]


def test_answers_must_all_match_pending_requests_of_that_conversation(start, sdk, reviewer):
    other = start(booking="BK-1001")
    start(rebook("FL-201"), booking="BK-1001")
    asked = start([rebook("FL-301"), add_hotel("HTL-JFK", nights=2)])
    flight, hotel = items(asked, "approval_request")
    desk = sdk(reviewer)

    unknown = {**answer(hotel), "approval_request_id": "mcpr_1"}
    for previous, answers in [
        (other.id, [answer(flight)]),
        (None, [answer(flight)]),
        (asked.id, [answer(flight), unknown]),
        (asked.id, [answer(flight), answer(flight, False)]),
        (asked.id, [answer(flight, "yes")]),
        (asked.id, [answer(flight), {"role": "user", "content": "Hi"}]),
    ]:
        with pytest.raises(openai.APIStatusError) as refusal:
            desk.create(model="rebooking", previous_response_id=previous, input=answers)
        assert refusal.value.status_code in (400, 404, 409)
    with pytest.raises(openai.BadRequestError, match="no such request"):
        sdk(Api("boss", "supervisor")).create(previous_response_id=other.id, input=[answer(flight)])
    assert Approval.objects.filter(outcome="pending").count() == 2

    half = desk.create(previous_response_id=asked.id, input=[answer(hotel)])
    assert items(half, "approval_request") == [flight]
    reviewer.edit(Approval.objects.get(outcome="pending"), flight_id="FL-302")
    with pytest.raises(openai.ConflictError, match="modified"):
        decide(desk, half)
    assert decide(desk, desk.retrieve(half.id)).status == "completed"
    assert sorted(charges()) == [420, 710]


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"stream": True}, "stream"),
        ({"store": False}, "store"),
        ({"instructions": "Spend nothing."}, "instructions"),
        ({"tools": [{"type": "web_search"}]}, "tools"),
        ({"tools": [{"type": "mcp", "server_label": "other"}]}, "tools"),
        ({"tools": [{"type": "mcp", "server_label": "rebooking", "allowed_tools": []}]}, "tools"),
        ({"tool_choice": "none"}, "tool_choice"),
        ({"max_tool_calls": 0}, "max_tool_calls"),
        ({"extra_body": {"dry_run": True}}, "dry_run"),
        ({"metadata": {"booking": "BK-1001"}}, "metadata.booking"),
        ({"input": [{"role": "system", "content": "Hi"}]}, "input.0.message.role"),
        ({"input": [{"type": "function_call_output"}]}, "input.0"),
        ({"input": []}, "input"),
        ({"model": None}, "model"),
    ],
)
def test_what_would_be_ignored_is_refused_by_name(start, given, named):
    with pytest.raises(openai.BadRequestError) as refusal:
        start(**given)

    assert (refusal.value.param, Run.objects.count()) == (named, 0)


def test_a_conversation_goes_on_in_the_background_and_can_fail(start, sdk, operator, model):
    words = [{"role": "user", "content": [{"type": "input_text", "text": "Hello"}]}]
    first = start(input=words, stream=False, store=True, tools=[], user="u", temperature=None)
    second = start(RuntimeError(), previous_response_id=first.id, background=True)
    assert (second.status, second.previous_response_id) == ("in_progress", first.id)

    drain()

    failed = sdk(operator).retrieve(second.id)
    assert (failed.status, failed.error.code) == ("failed", "server_error")
    said = [turn.text for turn in model.prompts[-1].turns if turn.role == "user"]
    assert said == ["Hello", "Help."]
    with pytest.raises(openai.BadRequestError, match="stream"):
        sdk(operator).retrieve(second.id, stream=True)


def test_the_sdks_own_retry_starts_no_second_run(start, sdk, operator):
    lossy = sdk(operator, lose=["0"])
    with pytest.raises(openai.ConflictError, match="Idempotency-Key"):
        start(by=lossy)
    assert Run.objects.count() == 1

    assert start(by=lossy, extra_headers={"Idempotency-Key": "k"}).status == "completed"
    assert Run.objects.count() == 2


def test_a_question_is_answered_with_the_reason(example, sdk, model, operator, reviewer):
    example("shop")
    model.will(call("ask_reviewer", question="Is it broken?"))
    asked = sdk(operator).create(model="shop", input="ORD-2 came broken.")
    with pytest.raises(openai.BadRequestError, match="needs an answer"):
        decide(sdk(reviewer), asked)

    done = decide(sdk(reviewer), asked, reason="It is.")

    assert (done.status, items(done, "call")) == ("completed", [])
    assert "It is." in model.results[0].result


def test_a_history_leads_only_to_ones_own_conversation(start, sdk):
    history = [item.to_dict() for item in start().output]
    more = [{"role": "user", "content": "Help."}, *history, {"role": "user", "content": "More."}]

    with pytest.raises(openai.NotFoundError):
        start(by=sdk(Api("other", "client")), input=more)
    with pytest.raises(openai.BadRequestError, match="input"):
        start(input=history)
    start(input=more)

    assert [run.conversation.runs.count() for run in Run.objects.all()] == [2, 2]


def test_the_person_acted_for_cannot_decide(start, sdk, reviewer):
    about = {"subject": "BK-1002", "onBehalfOf": reviewer.user.username}
    asked = start(rebook("FL-301"), metadata=about)
    assert asked.metadata.items() >= about.items()

    with pytest.raises(openai.PermissionDeniedError):
        decide(sdk(reviewer), asked)
    with pytest.raises(openai.ConflictError, match="behalf"):
        start(previous_response_id=asked.id, metadata={"onBehalfOf": "someone else"})
    decide(sdk(Api("second", "reviewer")), asked)

    assert charges() == [620]


@pytest.mark.parametrize("stage", ["queued", "parked", "approved"])
def test_a_cancelled_response_buys_nothing(start, sdk, operator, reviewer, stage):
    asked = start(rebook("FL-301"), background=stage == "queued")
    if stage == "approved":
        reviewer.approve(Approval.objects.get())
    with pytest.raises(openai.NotFoundError):
        sdk(Api("other", "client")).cancel(asked.id)
    with pytest.raises(openai.PermissionDeniedError):
        sdk(reviewer).cancel(asked.id)

    statuses = [sdk(operator).cancel(asked.id).status for _ in range(2)]
    drain()

    assert {*statuses, sdk(operator).retrieve(asked.id).status} == {"cancelled"}
    assert (charges(), Approval.objects.exclude(outcome="withdrawn").count()) == ([], 0)
    later = start(rebook("FL-301"), previous_response_id=asked.id)
    decide(sdk(reviewer), later)
    with pytest.raises(openai.ConflictError, match="ended"):
        sdk(operator).cancel(later.id)
    assert charges() == [620]


def test_cancelling_while_the_model_thinks_voids_its_answer(start, settings, operator):
    def cancel_then_buy(prompt):
        cancelling.cancel(Run.objects.get().pk, actor=Actor.agent("rebooking"))
        return rebook("FL-201")

    assert start(cancel_then_buy, booking="BK-1001").status == "cancelled"
    assert (charges("BK-1001"), Approval.objects.count()) == ([], 0)
