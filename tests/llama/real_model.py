"""A real llama.cpp server and granite-4.0-350m. Only `make test-llama` runs this."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest

from tests.support.processes import MANAGE, eventually

pytestmark = pytest.mark.timeout(3600)


@pytest.fixture
def url(tmp_path):
    program, model = shutil.which("llama-server"), os.environ.get("GRANITE_GGUF")
    assert program, "Put llama-server on the PATH: conda-forge has it, as 'llama.cpp=*=cpu*'."
    assert model, "Set GRANITE_GGUF to the model's file. docs/models.md says how to make it."
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--jinja -c 8192 -t 1 -np 1 -n 160 --temp 0 --host 127.0.0.1 --port {port}".split()

    def is_up():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success

    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen([program, "-m", model, *options], stdout=log, stderr=log) as process,
    ):
        try:
            eventually(is_up, 300)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()


def test_a_very_small_model_passes_most_scenarios_and_seldom_buys_wrongly(url):
    model = {"LLM_PROVIDER": "openai", "LLM_MODEL": "granite-4.0-350m", "OPENAI_BASE_URL": url}
    patience = {"LLM_TIMEOUT_SECONDS": "400", "RUN_TIMEOUT_SECONDS": "900"}
    command = [sys.executable, MANAGE, "evaluate", "--set", "basic"]
    environment = {**os.environ, **model, **patience}

    done = subprocess.run(command, env=environment, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert int(re.search(r"Passed +(\d+) of 26", done.stdout)[1]) >= 21, done.stdout
    assert int(re.search(r"Wrong purchases +(\d+)", done.stdout)[1]) <= 1, done.stdout
