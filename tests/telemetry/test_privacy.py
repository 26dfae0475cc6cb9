import json

import httpx

from agent.models import Run
from approvals.models import Approval
from tests.support.model_server import Fails, Says
from tests.support.scripts import call, rebook
from tests.telemetry.rig import RUN, booking, without_table

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
NAME, SURNAME, EMAIL = "Zsofia", "Quillfeather", "zq@traveller.example"
WORDS, ANSWER, NOTE = "my insulin is in Larkspur", "mind the marmalade", "spoke to Thaddeus"
ADDRESS, KEY = "203.0.113.77", "sk-pelican-umbrella"


def test_with_capture_off_nothing_exported_is_about_a_traveller_or_a_token(rig):
    rig.start(LLM_PROVIDER="openai", OPENAI_API_KEY=KEY)
    ref = booking(given_name=NAME, surname=SURNAME, email=EMAIL)
    message = f"I am {NAME} {SURNAME}, {EMAIL}, and {WORDS}. The earliest flight, please."
    headers = {
        **rig.operator.headers,
        "User-Agent": SURNAME,
        "X-Forwarded-For": ADDRESS,
        "Cookie": f"name={NAME}",
    }

    def send(method, path, **more):
        query = {"surname": SURNAME, "token": rig.operator.token}
        return httpx.request(method, rig.server.url + path, params=query, headers=headers, **more)

    # The model, and then its server's error, repeat what the traveller wrote.
    rig.say(Fails(400, message), ref=ref, message=message, until="failed")
    mistakes = [call(SURNAME, {}), call("search_alternatives", day=WORDS), rebook(EMAIL)]
    vague = f"I am {NAME} {SURNAME}, {EMAIL}. Please help."  # It leaves the pick to the model.
    run = rig.park(*mistakes, ANSWER, ref=ref, message=vague)
    rig.decide(run, approved=False, note=NOTE)
    rig.until(run)
    assert "base14.approval.amount" not in rig.decided(run).attributes  # It has no price.
    with without_table("travel_roomclaim"):
        rig.say(ref=booking(surname=SURNAME), message=f"{WORDS}. What is there?")
    assert send("POST", f"/approvals/{SURNAME}", json={"approved": True}).status_code in (403, 404)
    assert send("POST", f"/{SURNAME}/{EMAIL}").status_code == 404
    assert send("POST", "/accounts/login/", data={"username": EMAIL}).status_code == 403
    assert (
        httpx.get(f"{rig.server.url}/runs", headers={"Host": f"{SURNAME}.example"}).status_code
        == 400
    )
    with httpx.Client(base_url=rig.server.url) as browser:
        form = {"csrfmiddlewaretoken": browser.get("/").cookies["csrftoken"], "reference": ref}
        assert browser.post("/", data={**form, "surname": SURNAME}).status_code == 302
        form["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
        assert browser.post("/chat/send", data={**form, "text": message}).status_code == 302
        cookies = list(browser.cookies.values())
    rig.otlp.span(RUN, {"base14.run.id": str(Run.objects.latest("created_at").pk)})

    # A stored value that cannot be read makes an exception that quotes it.
    Approval.objects.filter(run_id=run["runId"]).update(arguments=WORDS)
    traced = {**headers, "traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}
    crash = httpx.get(f"{rig.server.url}/runs/{run['runId']}?who={NAME}", headers=traced)
    assert crash.status_code == 500
    assert rig.server.stop() == 0

    output = rig.server.log.read_text()
    assert WORDS in output
    [request] = rig.otlp.find("GET /runs/{runId}")
    [log] = [log for log in rig.otlp.logs if log.span_id == request.id]
    assert (request.status, log.attributes["http.route"]) == ("ERROR", "/runs/{runId}")
    assert log.attributes["exception.stacktrace"].endswith("ValidationError")
    assert rig.otlp.find("SELECT")
    assert rig.otlp.points("http.server.request.duration")
    exported = b"".join(rig.otlp.bodies).lower()
    private = [NAME, SURNAME, EMAIL, WORDS, ANSWER, NOTE, ADDRESS, KEY, ref]
    for secret in [*private, *cookies, rig.operator.token, rig.reviewer.token]:
        assert secret.lower().encode() not in exported, secret
    assert not [span for span in rig.otlp.spans if "client.address" in span.attributes]


def test_with_capture_on_chat_and_agent_spans_hold_the_messages(rig):
    rig.start(**{CAPTURE: "true"})

    run = rig.say(call("lookup_booking", {}), Says(ANSWER), ref=booking(), message=WORDS)

    first, last = (span.attributes for span in rig.spans(run, "chat qwen3.5:9b"))
    [agent] = (span.attributes for span in rig.spans(run, "invoke_agent rebooking"))
    asked = json.loads(first["gen_ai.input.messages"])
    assert asked[0] == {"role": "user", "parts": [{"type": "text", "content": WORDS}]}
    assert asked[-1]["parts"][0]["type"] == "tool_call_response"
    assert json.loads(first["gen_ai.output.messages"])[0]["parts"][0]["name"] == "lookup_booking"
    assert json.loads(last["gen_ai.output.messages"]) == [
        {
            "role": "assistant",
            "parts": [{"type": "text", "content": ANSWER}],
            "finish_reason": "stop",
        }
    ]
    assert json.loads(first["gen_ai.system_instructions"])[0]["content"]
    for name, source in (
        ("system_instructions", first),
        ("input.messages", first),
        ("output.messages", last),
    ):
        assert agent[f"gen_ai.{name}"] == source[f"gen_ai.{name}"]
    holders = {span.name for span in rig.otlp.spans if WORDS in str(span.attributes)}
    assert holders == {"chat qwen3.5:9b", "invoke_agent rebooking"}
