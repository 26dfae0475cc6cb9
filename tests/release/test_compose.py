"""What compose.yaml promises. No container is run."""

import re

import yaml
from django.core.management import get_commands, load_command_class

from rebooking.environment import Environment
from tests.support.processes import MANAGE

TEXT = MANAGE.with_name("compose.yaml").read_text()
SERVICES = yaml.safe_load(TEXT)["services"]


def test_images_are_pinned_and_ports_stay_on_loopback():
    for service in SERVICES.values():
        assert "build" in service or re.search(r":v?\d+\.\d+", service["image"])
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))


def test_every_secret_is_required_and_left_blank_in_the_example():
    secrets = re.findall(r"\$\{(\w+(?:KEY|PASSWORD))(..)", TEXT)
    blank = re.findall(r"^(\w+)=$", MANAGE.with_name(".env.example").read_text(), re.MULTILINE)

    assert set(secrets) == {(name, ":?") for name in blank}


def test_the_commands_settings_and_files_exist():
    for name in ("web", "worker", "sweeper"):
        command, *arguments = SERVICES[name]["command"]
        parser = load_command_class(get_commands()[command], command).create_parser("", command)
        parser.parse_args(arguments)
    unknown = SERVICES["web"]["environment"].keys() - Environment.model_fields.keys()
    assert unknown == {"OTEL_EXPORTER_OTLP_ENDPOINT", "GRAFANA_PASSWORD"}
    for path in re.findall(r"deploy/[\w./]+", TEXT):
        assert (MANAGE.parent / path).is_file()
