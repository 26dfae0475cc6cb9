"""What real servers send and expect, on the Python SDK and on the TypeScript one."""

import json
import re
import select
import shutil
import socket
import socketserver
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import pytest
from django.db import connection

from approvals.models import Approval
from tests.support import node
from tests.support.model_server import ModelServer
from tests.support.processes import Process, eventually
from tests.support.scripts import call
from tests.support.stories import drain

FILE = """
[agents.till]
instructions = "Pay."
subject_argument = "account"
servers.till = { %s }
policy.limit = { amount = 100, currency = "USD" }

[agents.till.tools]
look = { effect = "read", review = "never" }
pay = { effect = "spend", review = "over_limit", quote = "price" }
"""
QUOTE = {"subject": "A", "amount": 90, "currency": "USD"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
CAP = {"anyOf": [WHOLE, {"type": "null"}], "default": 500}


def words(text, **more):
    return {"content": [{"type": "text", "text": text}], **more}


def takes(**properties):
    return {"properties": properties}


class Till:
    """Tells till.py or till.mjs what to list and answer, and reads what it was given."""

    def __init__(self, folder, program, script):
        self.folder, self.command, self.cursor = folder, [program, script], None
        shutil.copy(Path(__file__).with_name(script), folder)
        self.schemas = {"look": takes(), "price": takes(), "pay": takes(then=TEXT)}
        self.answers = {"price": words(json.dumps(QUOTE)), "pay": words("Paid.")}
        self.file = FILE % f"command = {json.dumps(self.command)}"
        self.will()

    def will(self, **answers):
        self.answers |= answers
        # Its pattern is valid, and is not Python's.
        output = {"type": "object", **takes(subject={"pattern": r"^\p{L}+$"})}
        tools = [
            {"name": name, "inputSchema": {"type": "object", **schema}}
            | ({"outputSchema": output} if "structuredContent" in answers.get(name, ()) else {})
            for name, schema in self.schemas.items()
        ]
        script = {"tools": tools, "answers": self.answers, "cursor": self.cursor}
        (self.folder / "script.json").write_text(json.dumps(script))

    def got(self, tool):
        log = self.folder / f"{tool}.log"
        return list(map(json.loads, log.read_text().splitlines())) if log.exists() else []


@pytest.fixture(params=["python", "typescript"])
def till(request, tmp_path):
    if request.param == "python":
        return Till(tmp_path, sys.executable, "till.py")
    node.provide(tmp_path)
    return Till(tmp_path, "node", "till.mjs")


@pytest.fixture
def tell(tell):
    return partial(tell, subject="A")


def uses(run):
    return [approval["use"] for approval in run["approvals"]]


def test_a_tool_that_pays_and_then_throws_cannot_pass_the_limit(till, declare, tell, model):
    declare(till.file)

    first, *later = [tell("till", "Pay.", call("pay", then="throw")) for _ in range(3)]

    assert (uses(first), len(till.got("pay"))) == (["unknown"], 1)
    assert "not carried out" not in first["reply"]
    assert later[0]["state"] == "pending_approval"


def test_an_error_is_a_failure_where_it_is_known_that_nothing_changed(till, declare, tell):
    till.schemas["safe"] = takes(then=TEXT)
    till.will(pay=words("No.", isError=True, _meta={"nothing_changed": True}))
    safe = 'effect = "spend", review = "over_limit", quote = "price", errors_change_nothing = true'
    declare(f"{till.file}safe = {{ {safe} }}")

    assert uses(tell("till", "Pay.", call("pay", {}))) == ["failed"]
    assert uses(tell("till", "Pay.", call("safe", then="throw"))) == ["failed"]
    till.will(pay=words("Nothing changed.", isError=True, _meta={"nothing_changed": "no"}))
    assert uses(tell("till", "Pay.", call("pay", {}))) == ["unknown"]


EITHER = {"oneOf": [{**takes(a=WHOLE), "required": ["a"]}, {**takes(b=TEXT), "required": ["b"]}]}
IF_THEN = {**takes(a=TEXT), "if": takes(a={"const": "x"}), "then": {"required": ["b"]}}
PAIR = takes(at={"type": "array", "items": [WHOLE, TEXT]})
NAME = takes(name={**TEXT, "pattern": r"^\p{L}+$"})
SAME = object()
ARGUMENTS = [
    (takes(cap=CAP), {"cap": None}, SAME),
    (takes(cap=CAP), {}, SAME),
    ({**takes(), "additionalProperties": TEXT}, {"colour": "red"}, SAME),
    ({"patternProperties": {r"^\p{L}+$": WHOLE}, "additionalProperties": False}, {"é": 1}, SAME),
    (EITHER, {"b": "x"}, SAME),
    (IF_THEN, {"a": "x", "b": 1}, SAME),
    ({**takes(to={"type": ["string", "null"]}), "required": ["to"]}, {"to": None}, SAME),
    (takes(zip={"type": ["string", "null"]}), {"zip": "94107"}, SAME),
    ({**DRAFT_7, **PAIR}, {"at": [1, "x"]}, SAME),
    (PAIR, {"at": [1, "x"]}, SAME),
    (NAME, {"name": "Zoë"}, SAME),
    (takes(price={"multipleOf": 0.01}, anything=True), {"price": 19.99, "anything": [1]}, SAME),
    (takes(n=WHOLE, zip=TEXT, to=TEXT), {"n": "2", "zip": "1", "to": None}, {"n": 2, "zip": "1"}),
    (EITHER, {"a": 1, "b": "x"}, None),
    (IF_THEN, {"a": "x"}, None),
    ({**DRAFT_7, **PAIR}, {"at": ["x", 1]}, None),
    (NAME, {"name": "R2"}, None),
    ({**takes(), "additionalProperties": False}, {"dry_run": True}, None),
    (takes(a={"$ref": "urn:elsewhere"}), {"a": 1}, None),
    # Another subject is refused, wherever the schema makes room for it.
    ({"allOf": [takes(account=TEXT)]}, {}, {"account": "A"}),
    ({"additionalProperties": True}, {"account": "B"}, None),
]


def test_valid_arguments_pass_untouched_and_the_rest_are_mended_or_refused(till, declare, tell):
    cases = {f"tool{number}": case for number, case in enumerate(ARGUMENTS)}
    till.schemas |= {name: schema for name, (schema, _, _) in cases.items()}
    till.will(**dict.fromkeys(cases, words("Done.")))
    free = '{ effect = "write", review = "afterwards", reversible = true }'
    declare(till.file + "".join(f"{name} = {free}\n" for name in cases))

    for name, (schema, given, expected) in cases.items():
        run = tell("till", "Do it.", call(name, given))
        executions = [] if expected is None else [given if expected is SAME else expected]
        assert (run["state"], till.got(name)) == ("completed", executions), schema


def test_the_quote_and_an_edit_see_what_the_tool_will_get(till, declare, tell, reviewer, model):
    till.schemas["pay"] = {**takes(cap=CAP), "additionalProperties": TEXT}
    till.schemas["price"] = takes(cap={**CAP, "default": 1})
    till.will(price=words(json.dumps({**QUOTE, "amount": 500})))
    declare(till.file)

    tell("till", "Pay.", call("pay", colour="red"))
    assert till.got("price") == [{"cap": 500}]
    [shown] = [tool.function for tool in model.prompts[0].tools if tool.name == "pay"]
    assert shown["parameters"]["properties"]["cap"] == CAP

    edited = reviewer.edit(Approval.objects.get(), cap=None, colour="blue", size="9")
    assert edited.status_code == 201, edited.content
    drain()
    reviewer.approve(Approval.objects.get(outcome="pending"))
    drain()
    assert till.got("price")[-1] == {"cap": None}
    assert till.got("pay") == [{"cap": None, "colour": "blue", "size": "9"}]


def test_every_kind_of_content_is_read(till, declare, tell, model):
    content = [
        {"type": "resource", "resource": {"uri": "till://terms", "text": "Net 30 days."}},
        {"type": "resource", "resource": {"uri": "till://scan", "blob": "AAAA"}},
        {"type": "resource_link", "uri": "till://invoice", "name": "Invoice"},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
    ]
    till.will(
        look={"content": content, "structuredContent": {"due": 412}},
        price=words("That will be $90.", structuredContent=QUOTE),
    )
    declare(till.file)

    run = tell("till", "Pay.", call("look", {}), call("pay", {}))

    for part in ("Net 30 days.", "till://scan", "till://invoice", "image/png", "412"):
        assert part in model.results[0].result
    assert [(one["amount"], one["use"]) for one in run["approvals"]] == [(90, "done")]


def test_a_long_result_is_cut_and_the_conversation_goes_on(till, declare, operator, settings):
    declare(till.file)
    body = {"agent": "till", "message": "What do I owe?"}
    with ModelServer() as server:
        for name, value in server.environment().items():
            setattr(settings, name, value)
        for text in ("Line. " * 2500, "行" * 200_000, None):
            till.will(look=words(text))
            server.will(*[call("look", {})] * bool(text))
            run = operator.post("/runs", body).json()
            body["conversationId"] = run["conversationId"]
            drain()

            assert operator.run(run)["state"] == "completed"
            sent = server.requests[-1]["messages"]
            read = [message["content"] for message in sent if message["role"] == "tool"][-1]
            assert read.startswith((text or "行" * 1000)[:1000])
            assert "[Cut: only the first" in read


def test_a_list_of_tools_that_never_ends(till, declare, tell):
    till.cursor = "again"
    till.will()
    declare(till.file + '[agents.other]\ninstructions = "Wait."\n'
        f"servers.till.command = {json.dumps(till.command)}\n"
        'tools.absent = { effect = "read", review = "never" }')  # fmt: skip

    assert uses(tell("till", "Pay.", call("pay", {}))) == ["done"]
    assert "nextCursor" in tell("other", "Hello.")["error"]
    assert len(till.got("list")) < 20


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to a port, but drops the next one that carries `mark`."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.mark = port, None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def finish_request(self, near, _):
        with socket.create_connection(("127.0.0.1", self.port)) as far, suppress(OSError):
            while data := (source := select.select([near, far], [], [])[0][0]).recv(65536):
                if self.mark and self.mark in data:
                    self.mark = None
                    return
                (far if source is near else near).sendall(data)


@pytest.fixture
def relay(till, tmp_path):
    server = Process(tmp_path, till.command[1], "http", program=till.command[:1])
    try:
        with Relay(int(eventually(lambda: re.search(r"port (\d+)\.", server.output()))[1])) as one:
            yield one
            one.shutdown()
    finally:
        server.kill()


def test_a_dropped_connection_costs_only_its_own_call(till, relay, declare, tell, model, operator):
    till.schemas["pay"] = takes(then=TEXT, number=WHOLE)
    till.will(price=words(json.dumps({**QUOTE, "amount": 1})))
    declare(FILE % f'url = "http://127.0.0.1:{relay.server_address[1]}/mcp"')

    def pay(step):
        with closing(connection):  # Or this thread would keep one of the pool's for ever.
            return tell("till", "Pay.", step)

    with ThreadPoolExecutor() as threads:
        try:
            slow = []
            for number in range(3):
                step = call("pay", then="wait", number=number)
                slow.append(threads.submit(pay, step))
                eventually(lambda: len(till.got("pay")) == len(slow))

            relay.mark = b"tools/list"  # The check before a write.
            assert uses(tell("till", "Pay.", call("pay", then="go on"))) == ["done"]
            assert relay.mark is None
            slow.append(threads.submit(pay, call("pay", then="wait")))
            eventually(lambda: len(till.got("pay")) == 5)
            relay.mark = b"be dropped"
            assert uses(tell("till", "Pay.", call("pay", then="be dropped"))) == ["unknown"]
        finally:
            (till.folder / "go").touch()

    assert [uses(run.result()) for run in slow] == [["done"]] * 4
