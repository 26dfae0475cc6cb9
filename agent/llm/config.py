"""The model's settings. Nothing else in this package reads Django's."""

from dataclasses import dataclass
from typing import Any

from django.conf import settings


@dataclass(frozen=True)
class Limits:
    calls_at_once: int
    retries: int
    timeout_seconds: float


@dataclass(frozen=True)
class Server:
    base_url: str
    api_key: str
    options: dict[str, Any]
    context_tokens: int
    think: bool | str = False


def limits() -> Limits:
    return Limits(settings.LLM_MAX_CALLS, settings.LLM_RETRIES, settings.LLM_TIMEOUT_SECONDS)


def first_choice() -> tuple[str, str]:
    """A provider's name and a model's."""
    return settings.LLM_PROVIDER, settings.LLM_MODEL


def fallback() -> tuple[str | None, str]:
    return settings.LLM_FALLBACK_PROVIDER, settings.LLM_FALLBACK_MODEL or settings.LLM_MODEL


def ollama() -> Server:
    return Server(
        settings.OLLAMA_BASE_URL,
        settings.OLLAMA_API_KEY,
        settings.OLLAMA_OPTIONS,
        settings.LLM_CONTEXT_TOKENS,
        settings.OLLAMA_THINK,
    )


def openai() -> Server:
    return Server(
        settings.OPENAI_BASE_URL,
        settings.OPENAI_API_KEY,
        settings.OPENAI_OPTIONS,
        settings.LLM_CONTEXT_TOKENS,
    )


def captures_content() -> bool:
    return bool(settings.CAPTURE_MESSAGE_CONTENT)
