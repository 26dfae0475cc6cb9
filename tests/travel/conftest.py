import pytest

from tests.travel.world import NOW


@pytest.fixture
def today(clock):
    clock.move_to(NOW)
    return clock
