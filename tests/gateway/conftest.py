import pytest

from tests.gateway.rig import Shop, Wire
from tests.support.processes import Server


@pytest.fixture(scope="module")
def _site(django_db_setup, tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    server = Server(shop.folder, AGENTS_FILE=shop.file, TRAVEL="false")
    yield shop, server
    server.stop()


@pytest.fixture
def shop(_site):
    _site[0].reset()
    return _site[0]


@pytest.fixture
def site(_site, shop):
    """One server for a whole module."""
    yield _site[1]
    assert "Traceback" not in _site[1].output()


@pytest.fixture
def wire(site, operator):
    return Wire(site, operator)
