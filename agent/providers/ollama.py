from collections.abc import Iterator
from functools import partial
from typing import Any

import anyio
import httpx
import ollama

from agent import portal
from agent.prompts import Completion, Prompt, Proposal
from agent.providers import ModelFailed

# Ollama's own default is 4096, and it cuts what overflows without a word.
CONTEXT_TOKENS = 8192


class Ollama:
    name = "ollama"

    def __init__(self, base_url: str, model: str) -> None:
        url = httpx.URL(base_url)
        self.model = model
        self.address: tuple[str, int] | None = (url.host, url.port or 11434)
        # httpx slows down badly with many idle connections.
        self._client = ollama.AsyncClient(
            base_url, limits=httpx.Limits(max_keepalive_connections=0)
        )

    def complete(self, prompt: Prompt, seconds: float) -> Completion:
        try:
            response = portal.call(partial(self._chat, prompt, seconds))
        except ollama.ResponseError as error:
            code = str(error.status_code)
            raise ModelFailed(f"Ollama answered with status {code}", code) from error
        except (ConnectionError, httpx.HTTPError, ValueError) as error:
            cause = "Ollama gave no usable answer; check OLLAMA_BASE_URL"
            raise ModelFailed(cause, type(error).__qualname__) from error
        calls = [call.function for call in response.message.tool_calls or []]
        return Completion(
            text=response.message.content or "",
            calls=[Proposal(call.name, dict(call.arguments)) for call in calls],
            model=response.model or "",
            finish_reason=response.done_reason or "stop",
            input_tokens=response.prompt_eval_count,
            output_tokens=response.eval_count,
        )

    async def _chat(self, prompt: Prompt, seconds: float) -> ollama.ChatResponse:
        functions = [
            {"name": tool.name, "description": tool.description, "parameters": tool.schema}
            for tool in prompt.tools
        ]
        with anyio.fail_after(seconds):
            return await self._client.chat(
                self.model,
                list(_messages(prompt)),
                tools=[{"type": "function", "function": function} for function in functions],
                think=False,
                options={"num_ctx": CONTEXT_TOKENS, "temperature": 0},
            )


def _messages(prompt: Prompt) -> Iterator[dict[str, Any]]:
    yield {"role": "system", "content": prompt.instructions}
    for turn in prompt.turns:
        calls = [{"function": {"name": c.tool, "arguments": c.arguments}} for c in turn.calls]
        yield {"role": turn.role, "content": turn.text, "tool_calls": calls}
        for call in turn.calls:
            yield {"role": "tool", "tool_name": call.tool, "content": call.result}
