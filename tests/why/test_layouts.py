"""Every fault, on every rank, under every launcher."""

import pytest

from why.launchers import CAUGHT, FAULTS, LAYOUTS, per_rank, simulate, two_streams

every_layout = pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.__name__)


def expected_cause(layout, name):
    # With no launcher's log, nothing shows that a rank which vanished was killed.
    unseen = layout is per_rank and name in ("kill", "abort")
    return "collective.peer-lost" if unseen else FAULTS[name].cause


@every_layout
@pytest.mark.parametrize("name", FAULTS)
def test_names_the_cause_and_the_guilty_rank(why, layout, name):
    for guilty in range(4):
        verdict = why(layout(simulate(FAULTS[name], guilty)))
        assert (verdict["cause"], verdict["rank"]) == (expected_cause(layout, name), guilty)


@every_layout
@pytest.mark.parametrize("noise", CAUGHT)
def test_a_caught_traceback_is_no_fault(why, layout, noise):
    for noisy in (0, 3):
        assert why(layout(simulate(None, 0, noise=CAUGHT[noise], noisy=noisy)))["cause"] == "none"


@every_layout
@pytest.mark.parametrize("name", ["exception", "kill", "segfault", "hang"])
def test_a_caught_traceback_does_not_take_the_blame_for_a_later_fault(why, layout, name):
    if (layout, name) == (two_streams, "hang"):
        pytest.skip("nothing in these logs says whose traceback it is, or when it was printed")
    verdict = why(layout(simulate(FAULTS[name], 2, noise=CAUGHT["alloc"], noisy=1)))
    assert (verdict["cause"], verdict["rank"]) == (expected_cause(layout, name), 2)
