"""What all model servers share: one POST, and failures that say what to do."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import Any

import httpx
from django.db import close_old_connections

from agent.errors import ModelFailed
from agent.llm import config, http, refusals, trimming
from agent.llm.prompts import Completion, Prompt, Tool

Body = dict[str, Any]

# We have no tokenizer. Prose takes about four bytes a token, and times and ids take far fewer.
BYTES_A_TOKEN = 2
# Some servers leave a model's reasoning in its answer, with one tag or both.
REASONING = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*\Z", re.DOTALL)

_parsed_url = cache(httpx.URL)


class Remote(ABC):
    name: str
    path: str

    def __init__(self, server: config.Server, model: str) -> None:
        self.server, self.model = server, model
        self.answer_tokens = server.context_tokens // 8
        self._url = _parsed_url(server.base_url.rstrip("/") + self.path)
        port = self._url.port or {"http": 80, "https": 443}[self._url.scheme]
        self.address: tuple[str, int] | None = (self._url.host, port)

    @abstractmethod
    def request(self, prompt: Prompt) -> Body: ...

    @abstractmethod
    def completion(self, body: Body) -> Completion: ...

    def complete(self, prompt: Prompt, seconds: float) -> Completion:
        room = (self.server.context_tokens - self.answer_tokens) * BYTES_A_TOKEN
        body = self.request(prompt if prompt.size <= room else trimming.fit(prompt, room))
        key, setting = self.server.api_key, f"{self.name.upper()}_BASE_URL"
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        close_old_connections()  # The database's pool gets its connection back while we wait.
        try:
            response, content = http.post(self._url, body, headers, seconds)
            if not response.is_success:
                said = content[:2000].decode(errors="replace")
                raise refusals.explain(self.name, self.model, response, said)
            # An error in mid-answer comes as one more line, so nothing before it is used.
            return self.completion(json.loads(content))
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            raise TimeoutError from None
        except httpx.HTTPError as error:
            cause = f"the model server gave no answer; check that it runs at {setting}"
            raise ModelFailed(cause, type(error).__qualname__, retry_after=0) from error
        except (ValueError, LookupError, TypeError, RecursionError):
            cause = f"the model server's answer was broken; check its log and {setting}"
            raise ModelFailed(cause, "broken_response", retry_after=0) from None


def answer(content: str | None) -> str:
    return REASONING.sub("", content or "").strip()


def functions(tools: Sequence[Tool]) -> list[Body]:
    return [{"type": "function", "function": tool.function} for tool in tools]
