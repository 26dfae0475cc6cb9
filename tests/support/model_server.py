"""A scriptable model server on loopback, in the shapes that Ollama 0.24 puts on the wire.

It answers Ollama's own `/api/chat` and the OpenAI-compatible `/v1/chat/completions`.
"""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 494, 43


@dataclass(frozen=True)
class Says:
    """An answer in full. Plain words, a call or a list of calls are short for one."""

    text: str = ""
    calls: tuple = ()
    thinking: str = ""
    finish_reason: str = "stop"
    added: dict = field(default_factory=dict)
    """More members of an OpenAI-compatible message."""
    added_to_calls: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Fails:
    """An error body. With status 200, it follows the first line of a streamed answer."""

    status: int = 500
    message: str = "error parsing tool call: unexpected end of JSON input"
    headers: dict = field(default_factory=dict)
    after: Says | None = None


@dataclass(frozen=True)
class Raw:
    body: bytes
    status: int = 200


@dataclass(frozen=True)
class Hangs:
    """Answers with `then` only once `server.release()` is called, or the server is closed."""

    then: object = "That is all."


DROPS = object()
"""Closes the connection without a word."""

DRIPS = object()
"""Sends white space, and never an answer, until the server is released."""

DRIPS_HEADERS = object()
"""The same, without ever ending its headers."""


class ModelServer(ThreadingHTTPServer):
    """`with ModelServer() as server: server.will(Fails(503), rebook("FL-201"), "words")`.

    A step may also be a function from the request's body to a step.
    """

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps = deque()
        self.afterwards = "That is all."
        self.requests = []
        self.headers = []
        self.dialects = {"/api/chat": _ollama, "/v1/chat/completions": _openai}
        self.rule = lambda request: None
        """Returns a `Fails` for a request that the server refuses, which then uses no step."""
        self.released = threading.Event()

    def will(self, *steps):
        self.steps = deque(steps)

    def release(self):
        self.released.set()

    def environment(self, provider="ollama"):
        """The settings, or a process's environment, that lead here."""
        return {
            "LLM_PROVIDER": provider,
            "OLLAMA_BASE_URL": self.url,
            "OPENAI_BASE_URL": f"{self.url}/v1",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that has given up is no fault."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            step = server.rule(request) or server.steps.popleft()
        except IndexError:
            step = server.afterwards
        server.headers.append(self.headers)
        server.requests.append(request)
        if isinstance(step, Hangs):
            server.released.wait()
            step = step.then
        if callable(step):
            step = step(request)
        if step is DRIPS or step is DRIPS_HEADERS:
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + (b"\r\n" if step is DRIPS else b"Slow:"))
            while not server.released.wait(0.02):
                self.wfile.write(b" ")
        elif step is not DROPS:
            dialect = server.dialects.get(self.path)
            raw = dialect(request, _in_full(step)) if dialect else Raw(b"404 page not found", 404)
            self._send(raw, getattr(step, "headers", {}))

    def _send(self, raw, headers):
        self.send_response(raw.status)
        fixed = {"Content-Type": "application/json; charset=utf-8", "Content-Length": len(raw.body)}
        for name, value in {**fixed, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(raw.body)

    def log_message(self, *_):
        pass


def _in_full(step):
    if isinstance(step, Says | Fails | Raw):
        return step
    if isinstance(step, str):
        return Says(step)
    return Says(calls=step if isinstance(step, list) else [step])


def _lines(*bodies, status=200):
    return Raw("\n".join(map(json.dumps, bodies)).encode(), status)


def _ollama(request, step):
    if isinstance(step, Raw):
        return step
    for message in request["messages"]:
        if any(isinstance(c["function"]["arguments"], str) for c in message.get("tool_calls", [])):
            step = Fails(400, "Value looks like object, but can't find closing '}' symbol")
    if isinstance(step, Fails):
        begun = [{**_ollama_body(request, step.after), "done": False}] if step.after else []
        return _lines(*begun, {"error": step.message}, status=step.status)
    return _lines(_ollama_body(request, step))


def _ollama_body(request, says):
    message = {"role": "assistant", "content": says.text}
    if says.thinking:
        message["thinking"] = says.thinking
    if says.calls:
        message["tool_calls"] = [
            {"id": f"call_{n}", "function": {"index": n, "name": c.tool, "arguments": c.arguments}}
            for n, c in enumerate(says.calls)
        ]
    return {
        "model": request["model"],
        "created_at": "2027-01-02T16:40:10.486133366Z",
        "message": message,
        "done": True,
        "done_reason": says.finish_reason,
        "total_duration": 1518712535,
        "prompt_eval_count": INPUT_TOKENS,
        "eval_count": OUTPUT_TOKENS,
    }


def _openai(request, step):
    if isinstance(step, Raw):
        return step
    if isinstance(step, Fails):
        kind = {400: "invalid_request_error", 404: "not_found_error"}.get(step.status, "api_error")
        error = {"message": step.message, "type": kind, "param": None, "code": None}
        return _lines({"error": error}, status=step.status)
    message = {"role": "assistant", "content": step.text, **step.added}
    if step.thinking:
        message["reasoning"] = step.thinking
    if step.calls:
        message["tool_calls"] = [
            _openai_call(*one) | step.added_to_calls for one in enumerate(step.calls)
        ]
    reason = "tool_calls" if step.calls and step.finish_reason == "stop" else step.finish_reason
    return _lines(
        {
            "id": "chatcmpl-694",
            "object": "chat.completion",
            "created": 1798908023,
            "model": request["model"],
            "system_fingerprint": "fp_ollama",
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": INPUT_TOKENS,
                "completion_tokens": OUTPUT_TOKENS,
                "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        }
    )


def _openai_call(index, call):
    written = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
    function = {"name": call.tool, "arguments": written}
    return {"id": f"call_{index}", "index": index, "type": "function", "function": function}
