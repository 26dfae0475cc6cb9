import pytest

from agent import declarations
from rebooking import environment


@pytest.fixture
def declare(settings, tmp_path):
    """Installs an AGENTS_FILE with the given text, and returns its path."""

    def install(text):
        settings.AGENTS_FILE = tmp_path / "agents.toml"
        settings.AGENTS_FILE.write_text(text)
        settings.CREDENTIALS = environment.others()
        declarations.install()
        return settings.AGENTS_FILE

    yield install
    settings.AGENTS_FILE = None
    declarations.install()
