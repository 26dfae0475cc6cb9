"""Turning a model server's error into advice. Its own words may quote someone, so none is kept."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx
from django.utils import timezone

from agent.errors import ModelFailed

NO_TOOLS = re.compile(r"not support tools|tool.{0,20}(?:requires|not supported)", re.IGNORECASE)
TOO_LONG = re.compile(r"context[ _](?:length|size|window)", re.IGNORECASE)


def explain(provider: str, model: str, response: httpx.Response, said: str) -> ModelFailed:
    status, prefix = response.status_code, provider.upper()
    if NO_TOOLS.search(said):
        advice = f"{model} cannot call tools there; set LLM_MODEL to a model that can"
    elif TOO_LONG.search(said):
        advice = "the prompt was too long; set LLM_CONTEXT_TOKENS to the model's own size"
    elif status in (408, 429) or status >= 500:
        cause = f"the model server answered {status}; see its log"
        return ModelFailed(cause, str(status), _retry_after(response))
    elif "not support thinking" in said:
        advice = f"{model} cannot think; unset OLLAMA_THINK"
    elif status == 404 and "model" not in said:
        advice = f"check {prefix}_BASE_URL"
    elif status == 404 and provider == "ollama":
        advice = f"run `ollama pull {model}`, or set LLM_MODEL to a model that it has"
    elif status == 404:
        advice = f"it has no model {model}; set LLM_MODEL to one that it has"
    elif status in (401, 403):
        advice = f"check {prefix}_API_KEY"
    else:
        advice = f"check {prefix}_BASE_URL and {prefix}_OPTIONS, and see its log"
    return ModelFailed(f"the model server answered {status}: {advice}", str(status))


def _retry_after(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0, float(value))
    with suppress(ValueError, TypeError):
        return max(0, (parsedate_to_datetime(value) - timezone.now()).total_seconds())
    return 0
