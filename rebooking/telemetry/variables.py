"""The standard `OTEL_*` variables. The SDK reads them itself, but shrugs at a bad value."""

import os
from typing import Annotated, Any, Literal, Self

from django.core.exceptions import ImproperlyConfigured
from dotenv import dotenv_values
from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    FilePath,
    HttpUrl,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from approvals.validation import describe
from rebooking.environment import Environment

SIGNALS = ("traces", "metrics", "logs")
DEFAULTS = {
    "OTEL_SEMCONV_STABILITY_OPT_IN": "http",
    # A few seconds of the busiest traffic. The SDK's 2048 is less than one.
    "OTEL_BSP_MAX_QUEUE_SIZE": "16384",
}

AnyCase = BeforeValidator(str.lower)
Pairs = Annotated[str, Field(pattern=r"^[^=,]+=[^,]*(,[^=,]+=[^,]*)*,?$")]
Exporter = Literal["otlp", "none"]
Propagator = "(tracecontext|baggage|none)"
Sampler = Literal[
    "always_on",
    "always_off",
    "traceidratio",
    "parentbased_always_on",
    "parentbased_always_off",
    "parentbased_traceidratio",
]
Capture = Literal["true", "span_only", "span_and_event", "false", "no_content"]

# Each of these can be set for all signals or for one.
OTLP: dict[str, Any] = {
    "ENDPOINT": HttpUrl,
    "PROTOCOL": Literal["http/protobuf"],
    "HEADERS": Pairs,
    "TIMEOUT": PositiveFloat,
    "COMPRESSION": Annotated[Literal["none", "gzip", "deflate"], AnyCase],
    "CERTIFICATE": FilePath,
    "CLIENT_CERTIFICATE": FilePath,
    "CLIENT_KEY": FilePath,
}


class Variables(BaseModel):
    OTEL_SDK_DISABLED: Annotated[Literal["true", "false"], AnyCase] = "false"
    OTEL_TRACES_EXPORTER: Exporter = "otlp"
    OTEL_METRICS_EXPORTER: Exporter = "otlp"
    OTEL_LOGS_EXPORTER: Exporter = "otlp"
    OTEL_RESOURCE_ATTRIBUTES: Pairs = ""
    OTEL_PROPAGATORS: str = Field("", pattern=f"^{Propagator}(, *{Propagator})*$")
    OTEL_TRACES_SAMPLER: Annotated[Sampler, AnyCase] = "parentbased_always_on"
    OTEL_TRACES_SAMPLER_ARG: float = Field(1, ge=0, le=1)
    OTEL_METRIC_EXPORT_INTERVAL: PositiveInt = 60_000
    OTEL_METRIC_EXPORT_TIMEOUT: PositiveInt | None = None
    OTEL_BSP_SCHEDULE_DELAY: PositiveInt | None = None
    OTEL_BSP_MAX_QUEUE_SIZE: PositiveInt = int(DEFAULTS["OTEL_BSP_MAX_QUEUE_SIZE"])
    OTEL_BSP_MAX_EXPORT_BATCH_SIZE: PositiveInt = 512
    OTEL_BLRP_SCHEDULE_DELAY: PositiveInt | None = None
    OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: Annotated[Capture, AnyCase] = "false"

    @model_validator(mode="after")
    def a_batch_fits_the_queue(self) -> Self:
        if self.OTEL_BSP_MAX_EXPORT_BATCH_SIZE > self.OTEL_BSP_MAX_QUEUE_SIZE:
            raise ValueError("OTEL_BSP_MAX_EXPORT_BATCH_SIZE exceeds OTEL_BSP_MAX_QUEUE_SIZE")
        return self

    @property
    def captures_content(self) -> bool:
        asked = self.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT
        return asked not in ("false", "no_content")

    @property
    def signals(self) -> list[str]:
        """Those that have somewhere to go."""
        return [
            signal
            for signal in SIGNALS
            if self.OTEL_SDK_DISABLED == "false"
            and getattr(self, f"OTEL_{signal.upper()}_EXPORTER") == "otlp"
            and any(name in os.environ for name in _names("ENDPOINT", signal))
        ]


def read() -> Variables:
    """Check them, and put those of `.env` into the environment, where the SDK looks."""
    path = Environment.model_config["env_file"]
    for name, value in [*os.environ.items(), *(dotenv_values(str(path)) if path else {}).items()]:
        if name.startswith("OTEL_") and not os.environ.get(name):
            os.environ.pop(name, None)
            os.environ.update({name: value} if value else {})
    try:
        for option, kind in OTLP.items():
            given = {name: os.environ[name] for name in _names(option, *SIGNALS) & {*os.environ}}
            if given:
                TypeAdapter(dict[str, kind]).validate_python(given)  # type: ignore[valid-type]
        return Variables.model_validate(dict(os.environ))
    except ValidationError as error:
        raise ImproperlyConfigured(f"Check these settings: {describe(error)}") from None


def _names(option: str, *signals: str) -> set[str]:
    scopes = ["", *(f"{signal.upper()}_" for signal in signals)]
    return {f"OTEL_EXPORTER_OTLP_{scope}{option}" for scope in scopes}
