"""Turning a model server's error into advice.

Its own words may quote someone, so they go to the process's output and nowhere else.
"""

import logging
import re
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx
from django.utils import timezone

from agent.errors import ModelFailed

SEE_LOG = "; its own reason is in this site's log, under model_server"
NO_TOOLS = re.compile(r"not support tools|tool.{0,20}(?:requires|not supported)", re.IGNORECASE)
TOO_LONG = re.compile(r"context[ _](?:length|size|window)", re.IGNORECASE)

# Telemetry exports the text of our packages' loggers only, so this one is named apart from them.
logger = logging.getLogger("model_server")


def log(model: str, status: int, said: str) -> None:
    words = "".join(letter if letter.isprintable() else " " for letter in said)
    logger.warning("%s answered %s: %s", model, status, " ".join(words.split()))


def explain(provider: str, model: str, response: httpx.Response, said: str) -> ModelFailed:
    status, prefix = response.status_code, provider.upper()
    if "reasoning_effort" in said and status == 400:
        advice = f"{model} refuses this reasoning_effort; take it out of {prefix}_OPTIONS"
    elif NO_TOOLS.search(said):
        advice = f"{model} cannot call tools there; set LLM_MODEL to a model that can"
    elif TOO_LONG.search(said):
        advice = "the prompt was too long; set LLM_CONTEXT_TOKENS to the model's own size"
    elif status in (408, 429) or status >= 500:
        cause = f"the model server answered {status}{SEE_LOG}"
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
        advice = f"check {prefix}_BASE_URL and {prefix}_OPTIONS"
    return ModelFailed(f"the model server answered {status}: {advice}{SEE_LOG}", str(status))


def _retry_after(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0, float(value))
    with suppress(ValueError, TypeError):
        return max(0, (parsedate_to_datetime(value) - timezone.now()).total_seconds())
    return 0
