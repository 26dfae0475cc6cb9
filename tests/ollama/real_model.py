"""A real Ollama and a real, very small model. Only `make test-ollama` runs this."""

import os
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import ollama
import pytest

from tests.support.processes import eventually
from tests.support.stories import charges, drain, flights

MODEL = "smollm2"
# The model rambles, and one thread is slow.
OPTIONS = {"num_predict": 120}

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    program = shutil.which("ollama")
    assert program, "Put ollama on the PATH: conda-forge has it, as 'ollama=*=cpu*'."
    home = tmp_path_factory.mktemp("ollama")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    own = {"HOME": home, "OLLAMA_MODELS": home / "models", "OLLAMA_HOST": host}
    environment = {**os.environ, **own, "OLLAMA_NO_CLOUD": "1"}

    def is_up():
        with suppress(ConnectionError), ollama.Client(host) as client:
            return client.list() is not None

    with (
        (home / "log").open("w") as log,
        subprocess.Popen([program, "serve"], env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            eventually(is_up)
            create = [program, "create", MODEL, "--file", Path(__file__).with_name("Modelfile")]
            subprocess.run(create, env=environment, check=True, stdout=log, stderr=log)
            yield f"http://{host}"
        finally:
            process.terminate()


def test_a_message_becomes_an_approved_rebooking(url, demo, operator, reviewer, settings):
    settings.LLM_PROVIDER, settings.LLM_MODEL, settings.OLLAMA_BASE_URL = "ollama", MODEL, url
    settings.OLLAMA_OPTIONS = OPTIONS

    run = operator.say("My flight was cancelled. Rebook me on the earliest flight.", "BK-1002")
    drain()
    card = operator.run(run)["pendingApproval"]
    assert (card["offerId"], card["amount"], charges()) == ("FL-301", 620, [])

    reviewer.post(f"/approvals/{card['approvalId']}", {"approved": True})
    drain()
    assert (operator.run(run)["state"], flights(), charges()) == ("completed", ["FL-301"], [620])


def test_a_missing_model_gets_advice(url, demo, operator, settings):
    settings.LLM_PROVIDER, settings.OLLAMA_BASE_URL = "ollama", url

    run = operator.say("Hello", "BK-1002")
    drain()

    assert "ollama pull qwen3.5:9b" in operator.run(run)["error"]
