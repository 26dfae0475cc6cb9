"""What all model servers share: one POST under a deadline, and failures that say what to do."""

import atexit
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from time import monotonic
from typing import Any

import httpx
from django.conf import settings
from django.utils import timezone

from agent.llm import interruptible, trimming
from agent.llm.prompts import Completion, Prompt, Tool
from agent.llm.providers import ModelFailed

Body = dict[str, Any]

CONNECT_SECONDS = 10
# httpx's pool slows down badly with many idle connections.
IDLE_CONNECTIONS = 16
ANSWER_BYTES = 4 * 2**20

NO_TOOLS = re.compile(r"not support tools|tool.{0,20}(?:requires|not supported)", re.IGNORECASE)
TOO_LONG = re.compile(r"context[ _](?:length|size|window)", re.IGNORECASE)
# Some servers leave a model's reasoning in its answer, with one tag or both.
REASONING = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*\Z", re.DOTALL)


class Remote(ABC):
    name: str
    path: str

    def __init__(self, base_url: str, model: str) -> None:
        self.model = model
        self._url = httpx.URL(base_url.rstrip("/") + self.path)
        port = self._url.port or {"http": 80, "https": 443}[self._url.scheme]
        self.address: tuple[str, int] | None = (self._url.host, port)
        self._client = httpx.Client(
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=IDLE_CONNECTIONS)
        )
        atexit.register(self._client.close)

    @abstractmethod
    def request(self, prompt: Prompt) -> Body: ...

    @abstractmethod
    def completion(self, body: Body) -> Completion: ...

    @abstractmethod
    def advice_for_missing_model(self) -> str: ...

    def headers(self) -> dict[str, str]:
        return {}

    def complete(self, prompt: Prompt, seconds: float) -> Completion:
        body = self.request(trimming.fit(prompt, settings.LLM_CONTEXT_TOKENS))
        try:
            response, content = interruptible.call(partial(self._post, body, seconds), seconds)
            if not response.is_success:
                raise self._refusal(response, content[:2000].decode(errors="replace"))
            # An error in mid-answer comes as one more line, so nothing before it is used.
            return self.completion(json.loads(content))
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            raise TimeoutError from None
        except httpx.HTTPError as error:
            cause = f"the model server gave no answer; check that it runs at {self._setting}"
            raise ModelFailed(cause, type(error).__qualname__, retry_after=0) from error
        except (ValueError, LookupError, TypeError, RecursionError):
            cause = f"the model server's answer was broken; check its log and {self._setting}"
            raise ModelFailed(cause, "broken_response", retry_after=0) from None

    def _post(self, body: Body, seconds: float) -> tuple[httpx.Response, bytearray]:
        """httpx's blocking client takes a fraction of the other's CPU."""
        deadline, content = monotonic() + seconds, bytearray()
        timeout = httpx.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
        with self._client.stream(
            "POST", self._url, json=body, headers=self.headers(), timeout=timeout
        ) as response:
            # httpx's timeout is for each read, so a dripping server would keep this thread.
            for chunk in response.iter_bytes():
                content += chunk
                if monotonic() > deadline:
                    raise TimeoutError
                if len(content) > ANSWER_BYTES:
                    raise ValueError("The answer has no end.")
        return response, content

    @property
    def _setting(self) -> str:
        return f"{self.name.upper()}_BASE_URL"

    def _refusal(self, response: httpx.Response, said: str) -> ModelFailed:
        """The server's own words may quote a traveller, so they are read and not passed on."""
        status = response.status_code
        if NO_TOOLS.search(said):
            advice = f"{self.model} cannot call tools there; set LLM_MODEL to a model that can"
        elif TOO_LONG.search(said):
            advice = "the prompt was too long; set LLM_CONTEXT_TOKENS to the model's own size"
        elif status in (408, 429) or status >= 500:
            cause = f"the model server answered {status}; see its log"
            return ModelFailed(cause, str(status), _retry_after(response))
        elif "not support thinking" in said:
            advice = f"{self.model} cannot think; unset OLLAMA_THINK"
        elif status == 404:
            advice = (
                self.advice_for_missing_model() if "model" in said else f"check {self._setting}"
            )
        elif status in (401, 403):
            advice = f"check {self.name.upper()}_API_KEY"
        else:
            advice = f"check {self._setting} and {self.name.upper()}_OPTIONS, and see its log"
        return ModelFailed(f"the model server answered {status}: {advice}", str(status))


def answer(content: str | None) -> str:
    return REASONING.sub("", content or "").strip()


def functions(tools: Sequence[Tool]) -> list[Body]:
    return [{"type": "function", "function": tool.function} for tool in tools]


def _retry_after(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0, float(value))
    with suppress(ValueError, TypeError):
        return max(0, (parsedate_to_datetime(value) - timezone.now()).total_seconds())
    return 0
