"""The model and the trace collector that every contender gets, as one ASGI application."""

import asyncio
import json
import re
from collections import Counter
from itertools import count

counts = Counter()
ids = count()


def next_step(messages):
    """A competent model: it takes whichever step of the rebooking is still missing."""
    said = " ".join(
        str(message.get("content")) for message in messages if message["role"] != "system"
    )
    booking = {"booking_ref": re.search(r"XY-\d+", said)[0]}
    if '"booked"' in said:
        return None
    if offer := re.search(r'"offers": ?\[\{"flight_id": ?"([^"]+)"', said):
        return "rebook", {**booking, "flight_id": offer[1]}
    return ("search_alternatives" if '"legs"' in said else "lookup_booking"), booking


def completion(request):
    message = {"role": "assistant", "content": "Have a good flight."}
    if step := next_step(request["messages"]):
        function = {"name": step[0], "arguments": json.dumps(step[1])}
        call = {"id": f"call_{next(ids)}", "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    return {
        "id": f"chatcmpl-{next(ids)}",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if step else "stop"}
        ],
        "usage": {"prompt_tokens": 500, "completion_tokens": 30, "total_tokens": 530},
    }


async def app(scope, receive, send):
    body, event = b"", {"more_body": True}
    while event.get("more_body"):
        event = await receive()
        body += event.get("body", b"")

    answer = b""
    if scope["path"].endswith("/chat/completions"):
        request = json.loads(body)
        counts["model calls"] += 1
        await asyncio.sleep(1 if request["model"] == "slow" else 0)
        answer = json.dumps(completion(request)).encode()
    elif scope["path"] == "/v1/traces":
        counts["trace bytes"] += len(body)
    elif scope["path"] == "/counts":
        answer = json.dumps(counts).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": answer})
