"""What all model servers share: one POST, and failures that say what to do."""

import hashlib
import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import httpx
from django.db import close_old_connections

from agent.errors import ModelFailed
from agent.llm import config, http, needs, refusals, trimming
from agent.llm.prompts import Additions, Completion, Prompt, Tool

Body = dict[str, Any]

# We have no tokenizer. Prose takes about four bytes a token, and times and ids take far fewer.
BYTES_A_TOKEN = 2
# Some servers leave a model's reasoning in its answer, with one tag or both.
REASONING = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*\Z", re.DOTALL)

_known_needs: dict[str, set[needs.Need]] = {}


@cache
def _url(base: str, path: str) -> httpx.URL:
    """The path goes before any query. Azure's portal shows an address that has both already."""
    url = httpx.URL(base)
    return url.copy_with(path=url.path.rstrip("/").removesuffix(path) + path)


class Remote(ABC):
    name: str
    path: str

    def __init__(self, server: config.Server, model: str) -> None:
        self.server, self.model = server, model
        self.answer_tokens = server.context_tokens // 8
        self._url = _url(server.base_url, self.path)
        # Hashed because it is stored, and an address can hold a secret.
        self.identity = hashlib.sha256(f"{self._url} {model}".encode()).hexdigest()[:16]
        port = self._url.port or {"http": 80, "https": 443}[self._url.scheme]
        self.address: tuple[str, int] | None = (self._url.host, port)

    @abstractmethod
    def request(self, prompt: Prompt) -> Body: ...

    @abstractmethod
    def completion(self, body: Body) -> Completion: ...

    def fitted(self, prompt: Prompt) -> Prompt:
        """Without what other servers added, and trimmed to the context."""
        turns = [
            replace(turn, additions=Additions())
            if turn.additions.server not in ("", self.identity)
            else turn
            for turn in prompt.turns
        ]
        prompt = replace(prompt, turns=turns)
        room = (self.server.context_tokens - self.answer_tokens) * BYTES_A_TOKEN
        return prompt if prompt.size <= room else trimming.fit(prompt, room)

    def complete(self, prompt: Prompt, seconds: float) -> Completion:
        prompt, setting = self.fitted(prompt), f"{self.name.upper()}_BASE_URL"
        close_old_connections()  # The database's pool gets its connection back while we wait.
        try:
            # An error in mid-answer comes as one more line, so nothing before it is used.
            body = json.loads(content := self._post(prompt, time.monotonic() + seconds))
            if body.get("error"):  # Some gateways refuse with the status 200.
                self._log(200, content)
            return self.completion(body)
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            raise TimeoutError from None
        except httpx.HTTPError as error:
            cause = f"the model server gave no answer; check that it runs at {setting}"
            raise ModelFailed(cause, type(error).__qualname__, retry_after=0) from error
        except (ValueError, LookupError, TypeError, RecursionError):
            cause = f"the model server's answer was broken; check its log and {setting}"
            raise ModelFailed(cause, "broken_response", retry_after=0) from None

    def _post(self, prompt: Prompt, deadline: float) -> bytearray:
        """Sends it again at once if the refusal names a need that was not met."""
        known = _known_needs.setdefault(self.identity, set())
        met = frozenset(known)
        while True:
            body, seconds = needs.met(self.request(prompt), met), deadline - time.monotonic()
            response, content = http.post(self._url, body, self._headers, seconds)
            if response.is_success:
                known |= met
                return content
            said = content[:2000].decode(errors="replace")
            if not response.is_client_error or (named := needs.named_in(said)) <= met:
                self._log(response.status_code, content)
                raise refusals.explain(self.name, self.model, response, said)
            met |= named

    @property
    def _headers(self) -> dict[str, str]:
        if not (key := self.server.api_key):
            return {}
        for_azure = {"api-key": key} if "api-version" in self._url.params else {}
        return {"Authorization": f"Bearer {key}", **for_azure}

    def _log(self, status: int, content: bytearray) -> None:
        said, key = content.decode(errors="replace"), self.server.api_key
        refusals.log(self.model, status, (said.replace(key, "[the key]") if key else said)[:2000])


def beyond(part: Body, *known: str) -> Body:
    """What a server added to a part of its answer."""
    return {key: value for key, value in part.items() if key not in known and value is not None}


def answer(content: str | None) -> str:
    return REASONING.sub("", content or "").strip()


def functions(tools: Sequence[Tool], named: Callable[[str], str] = str) -> list[Body]:
    return [{"type": "function", "function": {**t.function, "name": named(t.name)}} for t in tools]
