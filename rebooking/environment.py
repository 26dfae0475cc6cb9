"""What an operator can set, read from the environment or `.env` and checked at start-up."""

import os
import secrets
import tempfile
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from django.core.exceptions import ImproperlyConfigured
from dotenv import dotenv_values
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FilePath,
    HttpUrl,
    IPvAnyNetwork,
    Json,
    PostgresDsn,
    RedisDsn,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from approvals.money import Amount, Currency
from approvals.notifications.config import MailServer, QueueTargets, Sender, Targets, is_url
from approvals.policy import Seconds
from approvals.validation import describe

Minutes = Annotated[int, Field(ge=0, le=24 * 60)]
Hours = Annotated[int, Field(ge=0, le=30 * 24)]
Key = Annotated[str, Field(min_length=16)]
Networks = Annotated[
    list[IPvAnyNetwork], NoDecode, BeforeValidator(lambda text: text.replace(",", " ").split())
]
ApiKey = Annotated[str, Field(pattern=r"^[!-~]*$")]
ProviderName = Literal["builtin", "ollama", "openai"]


def _issuer(text: str) -> str:
    """Kept as it was written, since tokens must name it letter for letter."""
    url = HttpUrl(text)
    if url.scheme != "https" and url.host not in ("localhost", "127.0.0.1", "[::1]"):
        raise ValueError("it must begin with https://, unless the provider is on this machine")
    if "/.well-known/" in text or url.query or url.fragment:
        raise ValueError("give the issuer alone, without /.well-known/ or a query")
    return text


Issuer = Annotated[str, Field(max_length=255), AfterValidator(_issuer)]


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_file=".env", env_ignore_empty=True, extra="ignore")

    TRAVEL: bool = True
    DATA_DIR: Path = Path("var")
    DATABASE_URL: PostgresDsn | None = None
    DATABASE_POOL_SIZE: int = Field(10, ge=2)
    REDIS_URL: RedisDsn | None = None
    SECRET_KEY: Key | None = None
    AUDIT_KEY: Key | None = None
    SITE_URL: HttpUrl | None = None
    TRUSTED_PROXIES: Networks = Field([], validate_default=False)
    MAX_QUEUED_RUNS: int = Field(2000, ge=1)
    RUNS_PER_MINUTE: int = Field(12_000, ge=1)
    SIGN_IN_FAILURES_PER_ADDRESS: int = Field(200, ge=1)
    DEMO_PASSWORD: str | None = None

    LLM_PROVIDER: ProviderName = "builtin"
    LLM_MODEL: str = "qwen3.5:9b"
    LLM_FALLBACK_PROVIDER: ProviderName | None = None
    LLM_FALLBACK_MODEL: str | None = None
    LLM_MAX_CALLS: int | None = Field(None, ge=1)
    LLM_RETRIES: int = Field(2, ge=0, le=10)
    LLM_TIMEOUT_SECONDS: Seconds = 180
    LLM_CONTEXT_TOKENS: int = Field(8192, ge=4096)
    OLLAMA_BASE_URL: HttpUrl = HttpUrl("http://127.0.0.1:11434")
    OLLAMA_API_KEY: ApiKey = ""
    OLLAMA_THINK: bool | Literal["low", "medium", "high"] = False
    OLLAMA_OPTIONS: Json[dict[str, Any]] | None = None
    OPENAI_BASE_URL: HttpUrl = HttpUrl("https://api.openai.com/v1")
    OPENAI_API_KEY: ApiKey = ""
    OPENAI_OPTIONS: Json[dict[str, Any]] | None = None

    APPROVAL_LIMIT: Amount = Decimal(300)
    CURRENCY: Currency = "USD"
    APPROVAL_TIMEOUT_SECONDS: Seconds = 600
    RUN_TIMEOUT_SECONDS: Seconds = 300
    LEASE_SECONDS: Seconds = 15
    POLICY_FILE: FilePath | None = None
    TOPICS_FILE: FilePath | None = None
    AGENTS_FILE: FilePath | None = None

    MIN_CONNECTION_MINUTES: Minutes = 45
    MIN_NOTICE_MINUTES: Minutes = 45
    AIRPORT_TRANSFER_MINUTES: Minutes = 120
    DISRUPTED_DELAY_MINUTES: Minutes = 180
    SEARCH_HOURS_BEFORE: Hours = 12
    SEARCH_HOURS_AFTER: Hours = 96

    EMAIL_URL: MailServer | None = None
    EMAIL_FROM: Sender | None = None
    NOTIFY: QueueTargets = Field([], validate_default=False)
    NOTIFY_MERGE_SECONDS: float = Field(30, ge=0, le=3600)
    ESCALATE_TO: Targets = Field([], validate_default=False)
    ESCALATE_AFTER_SHARE: float = Field(0.5, gt=0, lt=1)
    WEBHOOKS: str = ""  # `approvals` checks these two, as it does in any project.
    WEBHOOK_SECRET: str = ""

    OIDC_ISSUER: Issuer | None = None
    OIDC_CLIENT_ID: str = ""
    OIDC_CLIENT_SECRET: str = ""
    OIDC_GROUPS_FILE: FilePath | None = None
    OIDC_GROUPS_CLAIM: str = "groups"
    OIDC_SCOPES: str = ""
    PASSWORD_SIGN_IN: bool = True

    TELEMETRY_PREFIX: str = Field("base14", pattern=r"^[a-z][a-z0-9_]*(\.[a-z0-9_]+)*$")
    TRACE_URL: str = Field("", pattern=r"^(https?://\S*\{trace_id\}\S*)?$")

    @model_validator(mode="after")
    def email_can_be_sent(self) -> Self:
        if self.EMAIL_URL and not self.EMAIL_FROM:
            raise ValueError("EMAIL_FROM must be set when EMAIL_URL is")
        targets = [*(target for _, target in self.NOTIFY), *self.ESCALATE_TO]
        if not self.EMAIL_URL and not all(map(is_url, targets)):
            raise ValueError("EMAIL_URL must be set when NOTIFY or ESCALATE_TO has an address")
        return self

    @model_validator(mode="after")
    def staff_can_sign_in(self) -> Self:
        provider = [self.OIDC_ISSUER, self.OIDC_CLIENT_ID, self.OIDC_CLIENT_SECRET]
        if any(provider) and not all(provider):
            raise ValueError("set all of OIDC_ISSUER, OIDC_CLIENT_ID and OIDC_CLIENT_SECRET")
        if self.OIDC_SCOPES and "openid" not in self.OIDC_SCOPES.split():
            raise ValueError("OIDC_SCOPES must include openid, and be separated by spaces")
        if not (self.PASSWORD_SIGN_IN or self.OIDC_ISSUER):
            raise ValueError("PASSWORD_SIGN_IN=false needs OIDC_ISSUER, or nobody could sign in")
        return self

    @model_validator(mode="after")
    def rows_are_shared(self) -> Self:
        if self.REDIS_URL and not self.DATABASE_URL:
            raise ValueError(
                "REDIS_URL needs DATABASE_URL, because machines cannot share a SQLite file. "
                "Set both, or unset REDIS_URL to run on one machine"
            )
        return self

    @model_validator(mode="after")
    def keys_are_shared(self) -> Self:
        if self.DATABASE_URL and not (self.SECRET_KEY and self.AUDIT_KEY):
            raise ValueError(
                "SECRET_KEY and AUDIT_KEY must both be set when DATABASE_URL is, "
                "so that every machine uses the same ones"
            )
        return self


def read() -> Environment:
    try:
        return Environment()
    except ValidationError as error:
        raise ImproperlyConfigured(f"Check these settings: {describe(error)}") from None


def others() -> dict[str, str]:
    """The variables that are not this site's own. Only these can be a tool server's credential."""
    path = Environment.model_config["env_file"]
    given = [*(dotenv_values(str(path)) if path else {}).items(), *os.environ.items()]
    return {
        name: value
        for name, value in given
        if value and name.upper() not in Environment.model_fields and not name.startswith("OTEL_")
    }


def private_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
        path.chmod(0o700)
    except OSError as error:
        raise ImproperlyConfigured(f"DATA_DIR cannot be used: {error}") from None
    return path.resolve()


def generated_key(path: Path, entropy: int = 48) -> str:
    """The key kept at `path`. Processes that start together all get the first one written."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(entropy))
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    if not (key := path.read_text().strip()):
        raise ImproperlyConfigured(
            f"{path} is empty. Restore it from a backup, or delete it to get a new key."
        )
    return key
