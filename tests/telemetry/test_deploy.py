"""The dashboard, the alerts and the collector's files, against what the product emits."""

import json
import re
import shutil
import subprocess
from itertools import accumulate
from pathlib import Path

import pytest
import yaml

from tests.support.model_server import Fails
from tests.support.processes import eventually, missing
from tests.support.scripts import call
from tests.telemetry.rig import booking, without_table

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
GROUPS = yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"]
RULES = [rule for group in GROUPS for rule in group["rules"]]
TARGETS = [
    target
    for panel in json.loads((DEPLOY / "dashboard.json").read_text())["panels"]
    for target in panel.get("targets", [])
]
PROMQL = {"histogram_quantile", "last_over_time"}


def promtool(*arguments):
    if not shutil.which("promtool"):
        missing("promtool, from the prometheus package")
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stdout + result.stderr


def as_prometheus(point):
    """(name, labels, value) of each series, as OpenTelemetry's specification translates them."""
    name = point.name.replace(".", "_") + {"s": "_seconds"}.get(point.unit, "")
    labels = {key.replace(".", "_"): str(value) for key, value in point.attributes.items()}
    labels["job"] = point.resource["service.name"]
    if point.kind != "histogram":
        return [(name + "_total" * (point.kind == "sum"), labels, point.value)]
    bounds = [*map(str, point.data.explicit_bounds), "+Inf"]
    buckets = zip(bounds, accumulate(point.data.bucket_counts), strict=True)
    return [
        (f"{name}_count", labels, point.data.count),
        (f"{name}_sum", labels, point.data.sum),
        *((f"{name}_bucket", {**labels, "le": bound}, count) for bound, count in buckets),
    ]


def names_in(text):
    """The metrics and labels in a query."""
    return (
        set(re.findall(r"(?<![\w:])[a-z0-9]+(?:_\w+)+(?![\w:])", re.sub('".*?"', "", text)))
        - PROMQL
    )


def test_every_panel_finds_data_and_every_name_in_a_rule_is_emitted(rig, tmp_path):
    rig.start(LLM_RETRIES=1, LLM_FALLBACK_PROVIDER="builtin")
    busy = Fails(503, headers={"Retry-After": "0.01"})
    run = rig.park(busy, busy, ref=booking())
    with without_table("approvals_auditentry"):
        rig.decide(run)
    rig.decide(run)
    rig.until(run)
    rig.say(call("handoff_to_rebooking", booking_ref="BK-9999"), message="It is BK-9999.")
    eventually(lambda: rig.otlp.points("base14.agent.sweep.age"))
    rig.stop()

    failure = {
        "gen_ai.provider.name": "ollama",
        "gen_ai.request.model": "qwen3.5:9b",
        "error.type": "503",
    }
    for event, times in (("error", 2), ("retry", 1), ("fallback", 1)):
        assert rig.otlp.total(f"base14.gen_ai.{event}.count", failure) == times
    emitted = {point.name for point in rig.otlp.history}
    reference = (ROOT / "docs/telemetry.md").read_text()
    assert [name for name in emitted if f"`{name}`" not in reference] == []

    series = [
        each for name in emitted for point in rig.otlp.points(name) for each in as_prometheus(point)
    ]
    known = {word for name, labels, _ in series for word in (name, *labels)}
    for query in [*RULES, *TARGETS]:
        legend = " ".join(re.findall(r"\{\{(\w+)", query.get("legendFormat", "")))
        assert names_in(f"{query['expr']} {legend}") <= known, query
    case = {
        "interval": "1m",
        "input_series": [
            {
                "series": name
                + "{"
                + ",".join(f'{key}="{text}"' for key, text in labels.items())
                + "}",
                "values": str(value),
            }
            for name, labels, value in series
        ],
        "promql_expr_test": [
            {
                "expr": f"group(({target['expr']}) >= 0)",
                "exp_samples": [{"labels": "{}", "value": 1}],
            }
            for target in TARGETS
        ],
    }
    (tmp_path / "panels.yaml").write_text(yaml.safe_dump({"tests": [case]}))
    promtool("test", "rules", tmp_path / "panels.yaml")


def test_the_rules_pass_their_promtool_tests():
    promtool("check", "config", DEPLOY / "prometheus.yaml")
    promtool("test", "rules", DEPLOY / "alerts.test.yaml")


COUNTERS = [
    'base14_agent_run_count_total{base14_run_state="failed"}',
    'base14_agent_approval_count_total{base14_approval_outcome="expired"}',
    'base14_gen_ai_error_count_total{gen_ai_provider_name="ollama"}',
    'mcp_client_operation_duration_seconds_count{gen_ai_tool_name="rebook",error_type="x"}',
]


@pytest.mark.parametrize(
    ("minutes_before", "gap"),
    [(30, 2), (30, 40), (30, 70), (30, 125), (0, 0)],
    ids=["a restart", "40 minutes", "70 minutes", "125 minutes", "a new Prometheus"],
)
def test_old_counts_are_no_news_after_a_gap(minutes_before, gap, tmp_path):
    def series(name, gap):
        values = ["50"] * minutes_before + ["stale"] + ["_"] * gap + ["50"] * 30
        return {"series": name, "values": " ".join(values)}

    queries = ['ALERTS{alertname!="NothingReported"}']
    if 0 < gap < 120:
        totals = [target["expr"] for target in TARGETS if target["expr"].startswith("round(")]
        queries += [f"({total}) > 0" for total in totals]
    case = {
        "interval": "1m",
        "input_series": [
            series("base14_agent_sweep_age_seconds", gap),
            *(series(name, gap + 1) for name in COUNTERS),  # Each process exports in its own time.
        ],
        "promql_expr_test": [
            {"expr": query, "eval_time": f"{minutes_before + gap + minute}m", "exp_samples": []}
            for query in queries
            for minute in range(25)
        ],
    }
    order = [group["name"] for group in GROUPS]
    rules = {"rule_files": [str(DEPLOY / "alerts.yaml")], "group_eval_order": order}
    (tmp_path / "gap.yaml").write_text(yaml.safe_dump({**rules, "tests": [case]}))
    promtool("test", "rules", tmp_path / "gap.yaml")


def test_every_alert_is_tested_and_in_the_runbook():
    for path in (DEPLOY / "alerts.test.yaml", ROOT / "docs/runbook.md"):
        text = path.read_text()
        assert [rule for rule in RULES if rule.get("alert", "") not in text] == []


@pytest.mark.parametrize("overlays", [[], ["viewer"], ["scout"], ["scout", "viewer"]])
def test_the_collectors_pipelines_name_exactly_the_components_it_has(overlays):
    config = {}
    for name in ["collector", *(f"collector.{overlay}" for overlay in overlays)]:
        config = merged(config, yaml.safe_load((DEPLOY / f"{name}.yaml").read_text()))

    assert set(config["service"]["extensions"]) == set(config["extensions"])
    pipelines = config["service"]["pipelines"].values()
    for kind in ("receivers", "processors", "exporters"):
        assert {name for pipeline in pipelines for name in pipeline[kind]} == set(config[kind])
    needs_a_variable = re.search(r"\$\{env:\w+\}", str(config))
    assert bool(needs_a_variable) == bool(overlays)


def merged(under, over):
    """As the collector does it: maps are merged, and anything else is replaced."""
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return {**under, **{key: merged(under.get(key), value) for key, value in over.items()}}
