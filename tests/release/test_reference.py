"""The reference pages, against what the product has."""

import re
from collections import Counter

from django.core.management import BaseCommand, get_commands, load_command_class
from pydantic import TypeAdapter

from rebooking.environment import Environment
from tests.support.manual import ROOT, blocks

PACKAGES = ("approvals", "agent", "rebooking")
PAGES = {page.name: page.read_text() for page in (ROOT / "docs").glob("*.md")}
SETTINGS = Environment.model_fields


def names_in(text):
    return re.findall(r"`([A-Z][A-Z_]+)`", text)


def setting_rows():
    """(name, default as written) from every table whose second column is a default."""
    for text in PAGES.values():
        for table in re.findall(r"^\| \w+ \| Default \|.*\n((?:\|.*\n)+)", text, re.MULTILINE):
            for names, default in re.findall(r"^\|(.*?)\|(.*?)\|", table, re.MULTILINE):
                yield from ((name, default.strip()) for name in names_in(names) if name in SETTINGS)


def test_every_setting_is_listed_or_linked_to():
    page = PAGES["settings.md"]
    listed = names_in("".join(re.findall(r"^\| `.*?\|", page, re.MULTILINE)))
    for target, names in re.findall(r"^\| \[.*?\]\(([\w.-]+).*?\|(.*)", page, re.MULTILINE):
        assert set(names_in(names)) <= set(names_in(PAGES[target]))
        listed += names_in(names)

    assert sorted(listed) == sorted(SETTINGS)


def test_a_default_is_stated_once_and_truly():
    rows = list(setting_rows())

    assert [name for name, times in Counter(name for name, _ in rows).items() if times > 1] == []
    for name, written in rows:
        if re.fullmatch(r"`[^`]+`|\d+", written):
            stated = TypeAdapter(SETTINGS[name].annotation).validate_python(written.strip("`"))
            assert stated == SETTINGS[name].default, name


def options_of(command):
    actions = command.create_parser("", "")._actions
    return {option for action in actions for option in action.option_strings}


def test_every_command_is_listed_with_its_options():
    usages = dict(re.findall(r"^\| `(\w+)(.*?)` \|", PAGES["commands.md"], re.MULTILINE))
    ours = {name: app for name, app in get_commands().items() if app.startswith(PACKAGES)}

    assert usages.keys() - {"check"} == ours.keys()
    for name in ours.keys() - {"createsuperuser", "changepassword", "migrate"}:
        options = options_of(load_command_class(ours[name], name)) - options_of(BaseCommand())
        assert set(re.findall(r"--[\w-]+", usages[name])) == options - {"--skip-checks"}, name


def test_every_make_target_is_listed():
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    listed = re.findall(r"^\| `make (\S+)`", PAGES["contributing.md"], re.MULTILINE)

    assert set(listed) == set(targets)


def test_every_api_call_is_listed(client):
    paths = client.get("/openapi.json").json()["paths"]
    calls = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    elsewhere = {call for call in calls if re.search(r" /(gate/|v1/|changes)", call)}

    assert (
        set(re.findall(r"^\| `(\w+ /\S+)` \|", PAGES["api.md"], re.MULTILINE)) == calls - elsewhere
    )


def test_every_link_leads_to_a_page_and_its_heading():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in anchors, (page.name, path, anchor)


def test_the_readme_lists_every_page():
    manual = (ROOT / "README.md").read_text().partition("## Manual")[2]

    assert set(re.findall(r"docs/([\w-]+\.md)", manual)) == PAGES.keys()


def test_every_source_file_that_is_named_exists():
    path = r"`((?:approvals|agent|rebooking|templates|tests)/[\w/]+\.(?:py|toml))`"
    named = {found for text in PAGES.values() for found in re.findall(path, text)}

    assert named
    assert [found for found in named if not (ROOT / found).exists()] == []


def test_the_contributors_example_passes(parked, reviewer):
    [source], names = blocks("contributing.md", "python"), {}
    exec(source, names)

    names["test_an_approved_flight_is_bought_once"](parked, reviewer)
