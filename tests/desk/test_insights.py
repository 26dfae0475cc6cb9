from decimal import Decimal

import pytest

from approvals import controls, sweeper
from approvals.desk.charts import Chart, Series
from tests.support.desk import Desk, actions, refund
from tests.support.scripts import rebook
from tests.support.stories import ask, drain, park


def test_the_figures_are_those_of_the_chosen_span(demo, operator, model, reviewer, clock):
    desk = Desk(reviewer)
    assert "Nothing in this time." in desk.reads("insights/")
    ask(operator, model, rebook("FL-201"), booking="BK-1001")
    clock.shift(2 * 3600)
    approved, rejected = park(operator, model), refund("A")
    refund("B")
    clock.shift(90)
    reviewer.approve(approved)
    drain()
    clock.shift(150)
    reviewer.reject(rejected)
    clock.shift(600)
    sweeper.sweep()

    day = desk.reads("insights/")
    for part in (
        "Needed nobody25%1 of 4 requests",
        "Median wait1 min 3",
        "9 in 10 within 4 min",
        "Spent$800",
        "1 expired unanswered",
        "3 h ago, automatic: $180",
        "1 h ago, approved: $620",
        "2 min, answers: 1",
        "1 approved · 1 rejected · 0 swapped",
    ):
        assert part in day
    hour = desk.reads("insights/", span="hour")
    assert "Needed nobody0%0 of 3 requests" in hour
    assert "Spent$620" in hour


def test_columns_are_stacked_to_scale():
    chart = Chart(["a"], [Series("One", "", [Decimal(10)]), Series("Two", "", [Decimal(20)])])
    assert chart.ticks == ["40", "20", "0"]
    assert [(bar.y, bar.height) for bar in chart.bars()] == [
        ("75.00%", "25.00%"),
        ("25.00%", "50.00%"),
    ]


def test_only_a_supervisor_works_the_brake(demo, operator, model, reviewer, supervisor):
    assert Desk(reviewer).post("insights/", do="pause").status_code == 403
    desk = Desk(supervisor)
    desk.post("insights/", do="pause")
    assert "Automatic spending is paused" in Desk(reviewer).reads()
    assert ask(operator, model, rebook("FL-201"), booking="BK-1001")["outcome"] == "pending"

    desk.post("insights/", do="resume")
    desk.post("insights/", limit="700", cap="1000", duration="30")
    assert ask(operator, model, rebook("FL-301"))["outcome"] == "auto"
    assert "$620 of the $1,000 cap is used." in desk.reads("insights/")
    desk.post("insights/", do="end")
    assert len(actions(user=supervisor.user)) == 4
    assert controls.in_force() == controls.InForce()


@pytest.mark.parametrize("fields", [{}, {"limit": "-1"}, {"cap": "NaN"}, {"deadline": "0"}])
def test_a_bad_change_is_refused(supervisor, fields):
    assert Desk(supervisor).post("insights/", duration="30", **fields).status_code == 400
    assert controls.in_force().overrides == []
