import pytest

from agent.llm import model
from tests.support.model_server import ModelServer
from tests.support.stories import drain


@pytest.fixture
def server(demo, settings, monkeypatch):
    """A model server that this process uses as its Ollama, with no waits between retries."""
    monkeypatch.setattr(model, "FIRST_WAIT_SECONDS", 0)
    with ModelServer() as started:
        for name, value in started.environment().items():
            setattr(settings, name, value)
        yield started


@pytest.fixture(params=["ollama", "openai"])
def either_server(request, server, settings):
    settings.LLM_PROVIDER = request.param
    return server


@pytest.fixture
def say(operator):
    """Sends a message through the API, and returns the run once nothing more is due."""

    def send(text, booking="BK-1001", after=None):
        run = operator.say(text, booking, after and after["conversationId"])
        drain()
        return operator.run(run)

    return send
