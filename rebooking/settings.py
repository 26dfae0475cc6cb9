from datetime import timedelta
from pathlib import Path
from typing import Any

import django_stubs_ext
from django.utils.csp import CSP

from approvals.notifications.config import mailer
from rebooking import environment
from rebooking.telemetry import variables

django_stubs_ext.monkeypatch()
env = environment.read()

DATA_DIR = environment.private_folder(env.DATA_DIR)
SECRET_KEY = env.SECRET_KEY or environment.generated_key(DATA_DIR / "secret.key")
AUDIT_KEY = env.AUDIT_KEY or environment.generated_key(DATA_DIR / "audit.key")
DEMO_PASSWORD = env.DEMO_PASSWORD

# The gate

APPROVAL_LIMIT = env.APPROVAL_LIMIT
APPROVAL_TIMEOUT_SECONDS = env.APPROVAL_TIMEOUT_SECONDS
CURRENCY = env.CURRENCY
POLICY_FILE = env.POLICY_FILE

# Agents and models

AGENTS_FILE = env.AGENTS_FILE
CREDENTIALS = environment.others() if AGENTS_FILE else {}
RUN_TIMEOUT_SECONDS = env.RUN_TIMEOUT_SECONDS
LEASE_SECONDS = env.LEASE_SECONDS
MAX_QUEUED_RUNS = env.MAX_QUEUED_RUNS
RUNS_PER_MINUTE = env.RUNS_PER_MINUTE
LLM_PROVIDER = env.LLM_PROVIDER
LLM_MODEL = env.LLM_MODEL
LLM_FALLBACK_PROVIDER = env.LLM_FALLBACK_PROVIDER
LLM_FALLBACK_MODEL = env.LLM_FALLBACK_MODEL
# Ollama answers one call at a time unless told otherwise, and the wait there is a run's own time.
LLM_MAX_CALLS = env.LLM_MAX_CALLS or (4 if LLM_PROVIDER == "ollama" else 32)
LLM_RETRIES = env.LLM_RETRIES
LLM_TIMEOUT_SECONDS = env.LLM_TIMEOUT_SECONDS
LLM_CONTEXT_TOKENS = env.LLM_CONTEXT_TOKENS
OLLAMA_BASE_URL = str(env.OLLAMA_BASE_URL)
OLLAMA_API_KEY = env.OLLAMA_API_KEY
OLLAMA_THINK = env.OLLAMA_THINK
OLLAMA_OPTIONS = env.OLLAMA_OPTIONS or {}
OPENAI_BASE_URL = str(env.OPENAI_BASE_URL)
OPENAI_API_KEY = env.OPENAI_API_KEY
OPENAI_OPTIONS = env.OPENAI_OPTIONS or {}

# Trips

TOPICS_FILE = env.TOPICS_FILE
MIN_CONNECTION = timedelta(minutes=env.MIN_CONNECTION_MINUTES)
MIN_NOTICE = timedelta(minutes=env.MIN_NOTICE_MINUTES)
AIRPORT_TRANSFER = timedelta(minutes=env.AIRPORT_TRANSFER_MINUTES)
DISRUPTED_DELAY = timedelta(minutes=env.DISRUPTED_DELAY_MINUTES)
SEARCH_BEFORE = timedelta(hours=env.SEARCH_HOURS_BEFORE)
SEARCH_AFTER = timedelta(hours=env.SEARCH_HOURS_AFTER)

# Notifications

MAILERS = {"default": mailer(env.EMAIL_URL)} if env.EMAIL_URL else {}
DEFAULT_FROM_EMAIL = env.EMAIL_FROM or "rebooking@localhost"
SILENCED_SYSTEM_CHECKS = ["mail.W001"]  # Having no mail server is the default.
NOTIFY = env.NOTIFY
NOTIFY_MERGE_SECONDS = env.NOTIFY_MERGE_SECONDS
ESCALATE_TO = env.ESCALATE_TO
ESCALATE_AFTER_SHARE = env.ESCALATE_AFTER_SHARE
WEBHOOKS = env.WEBHOOKS.split()
WEBHOOK_SECRET = env.WEBHOOK_SECRET

# Telemetry

otel = variables.read()
TELEMETRY_SIGNALS = otel.signals
CAPTURE_MESSAGE_CONTENT = otel.captures_content
TELEMETRY_PREFIX = env.TELEMETRY_PREFIX
TRACE_URL = env.TRACE_URL
LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"django": {"handlers": []}, "django.request": {"level": "ERROR"}},
}
if "logs" in TELEMETRY_SIGNALS:
    LOGGING["handlers"]["otlp"] = {"class": "rebooking.telemetry.logs.Handler"}
    LOGGING["root"]["handlers"].append("otlp")

# Database

DATABASES: dict[str, Any]
if env.DATABASE_URL:
    from rebooking.database import postgresql

    DATABASES = {"default": postgresql.configuration(str(env.DATABASE_URL), env.DATABASE_POOL_SIZE)}
else:
    from rebooking.database import sqlite

    DATABASES = {"default": sqlite.configuration(DATA_DIR / "db.sqlite3")}

REDIS_URL = str(env.REDIS_URL or "")
# A layer only carries hints to the pages of other processes.
CHANNEL_LAYERS: dict[str, Any] = {}
if REDIS_URL:
    CHANNEL_LAYERS["default"] = {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {
            "prefix": "rebooking",
            "hosts": [{"address": REDIS_URL, "socket_connect_timeout": 2, "socket_timeout": 2}],
        },
    }

# The site

DEBUG = False
# Without SITE_URL, `serve` fills in the address that it listens on.
SITE_URL = str(env.SITE_URL or "").rstrip("/")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if env.SITE_URL:
    ALLOWED_HOSTS.append(str(env.SITE_URL.host))
    CSRF_TRUSTED_ORIGINS = [SITE_URL]
TRUSTED_PROXIES = [str(network) for network in env.TRUSTED_PROXIES]
if SITE_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    SECURE_REDIRECT_EXEMPT = ["^health$"]
    # Believed from anyone, or an unlisted proxy would be redirected for ever. Whoever forges it
    # only spares their own request the redirect.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
SECURE_CSP = {
    "default-src": [CSP.SELF],
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
    "object-src": [CSP.NONE],
}
DATA_UPLOAD_MAX_MEMORY_SIZE = 256 * 1024
ROOT_URLCONF = "rebooking.urls"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "rebooking",
    "approvals",
    "rebooking.admin.apps.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "agent",
    "agent.gateway",
    "rebooking.sign_on",
    "rebooking.telemetry",
    "rebooking.upgrades.desk",
    "rebooking.upgrades.notifications",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]

LOGIN_REDIRECT_URL = "/desk/"
LOGOUT_REDIRECT_URL = "/accounts/login/"
OIDC_ISSUER = env.OIDC_ISSUER or ""
OIDC_CLIENT_ID = env.OIDC_CLIENT_ID
OIDC_CLIENT_SECRET = env.OIDC_CLIENT_SECRET
OIDC_GROUPS_FILE = env.OIDC_GROUPS_FILE
OIDC_GROUPS_CLAIM = env.OIDC_GROUPS_CLAIM
OIDC_SCOPES = env.OIDC_SCOPES
OIDC_SITE_URL = SITE_URL  # Left empty, a browser comes back to the host that holds its cookie.
PASSWORD_SIGN_IN = env.PASSWORD_SIGN_IN
# Leaving a backend out also ends the sessions that began with it.
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend"]
if OIDC_ISSUER:
    AUTHENTICATION_BACKENDS += ["rebooking.sign_on.backend.SignOnBackend"]
if PASSWORD_SIGN_IN:
    AUTHENTICATION_BACKENDS += ["django.contrib.auth.backends.ModelBackend"]
# By name and address together: a whole desk may share one address, and a stranger elsewhere
# must not be able to lock a reviewer out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "registration/locked.html"
AXES_DISABLE_ACCESS_LOG = True
SIGN_IN_FAILURES_PER_ADDRESS = env.SIGN_IN_FAILURES_PER_ADDRESS
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

# Plug-ins

API_TITLE = "agent-rebooking"
API_ROUTERS = ["agent.api.runs.router", "agent.api.responses.router"]
AGENTS: dict[str, str] = {}
ERASERS: dict[str, str] = {}
SUBJECT_FIELDS: dict[str, str] = {}
if TRAVEL := env.TRAVEL:
    INSTALLED_APPS += ["rebooking.travel", "rebooking.chat", "rebooking.storm"]
    API_ROUTERS += ["rebooking.travel.api.bookings.router", "rebooking.travel.api.changes.router"]
    API_ROUTERS += ["rebooking.travel.api.feed.router", "rebooking.storm.api.router"]
    API_ROUTERS += ["rebooking.storm.board.api.router"]
    AGENTS["rebooking"] = "rebooking.assistant.spec.SPEC"
    POLICY_FILE = POLICY_FILE or Path(__file__).with_name("policy.toml")
    ERASERS["rebooking"] = "rebooking.travel.erasure.TripEraser"
    SUBJECT_FIELDS["rebooking"] = "booking_ref"

# The wheel carries templates/ and static/ inside the package; a checkout has them beside it.
PACKAGE_DIR = Path(__file__).parent
ASSETS_DIR = PACKAGE_DIR if (PACKAGE_DIR / "templates").is_dir() else PACKAGE_DIR.parent
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
