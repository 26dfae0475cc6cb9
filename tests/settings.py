"""The product's settings, on a scratch database and deaf to the developer's own environment."""

import atexit
import os
import shutil
import tempfile
from urllib.parse import urlsplit

from rebooking.environment import Environment

Environment.model_config["env_file"] = None
for name in [*os.environ]:
    if name in Environment.model_fields or name.startswith("OTEL_"):
        del os.environ[name]

# Processes that tests start inherit these, and so share the test's database.
os.environ["DATA_DIR"] = tempfile.mkdtemp(prefix="rebooking-test-")
os.environ["SECRET_KEY"] = "the secret key of the tests"
os.environ["AUDIT_KEY"] = "the audit key of the tests"
atexit.register(shutil.rmtree, os.environ["DATA_DIR"], ignore_errors=True)
if url := os.environ.get("TEST_DATABASE_URL"):
    os.environ["DATABASE_URL"] = urlsplit(url)._replace(path=f"/test_{os.getpid()}").geturl()

from rebooking.settings import *  # noqa: E402, F403
from rebooking.settings import ALLOWED_HOSTS, DATABASES  # noqa: E402

DATABASES["default"]["TEST"] = {"NAME": str(DATABASES["default"]["NAME"])}
ALLOWED_HOSTS.append("testserver")
