import re

from rebooking.assistant.evaluation import scenarios
from rebooking.travel.models import Booking
from tests.support.model_server import INPUT_TOKENS, Fails, ModelServer
from tests.support.processes import manage
from tests.support.scripts import rebook


def test_a_third_of_the_scenarios_buy_nothing():
    known = scenarios.load("basic").values()

    assert 3 * sum(not (scenario.flights or scenario.hotel) for scenario in known) >= len(known)


def test_it_scores_rows_and_leaves_the_real_database_alone(demo):
    with ModelServer() as server:
        server.will(rebook("RB102"), rebook("RB102"), rebook("RB102"), rebook("RB106"))
        server.afterwards = "You are booked on RB104."
        names = ["earliest", "not-yet", "after-a-rejection", "flight-number"]
        done = manage("evaluate", *names, **server.environment("openai"))

    assert done.returncode == 0, done.stderr
    results = re.findall(r"^([a-z-]+) +([a-z ]+?) +\d", done.stdout, re.MULTILINE)
    assert results == list(
        zip(names, ["passed", "passed", "wrong purchase", "missed"], strict=True)
    )
    assert f"{6 * INPUT_TOKENS} in" in done.stdout
    assert Booking.objects.count() == 3


def test_a_missing_model_stops_it_with_advice():
    with ModelServer() as server:
        server.afterwards = Fails(404, "model 'qwen3.5:9b' not found")
        done = manage("evaluate", LLM_FALLBACK_PROVIDER="builtin", **server.environment())

    assert (done.returncode, len(server.requests)) == (1, 1)
    assert "ollama pull qwen3.5:9b" in done.stderr
