import pytest
import torch

import firstfault
from watch.helper import all_finite, raises
from watch.scenarios import BAD_STEP, FAULTY, HEALTHY

pytestmark = pytest.mark.usefixtures("either_path")


def build(scenario):
    torch.manual_seed(0)
    model = scenario.model()
    return model, scenario.optimizer(model)


def fault_of(scenario, trace):
    model, optimizer = build(scenario)
    with firstfault.watch(model, optimizer, trace=trace) as watch:
        with raises() as caught:
            scenario.run(model, optimizer)
        assert watch.step == BAD_STEP + 1
    assert caught.value.step == BAD_STEP
    assert all_finite(model) or scenario.expect["phase"] in ("weights", "optimizer")
    return caught.value


@pytest.mark.parametrize("name", FAULTY)
def test_the_gate_stops_the_step_where_harm_starts(name):
    error = fault_of(FAULTY[name], trace=False)
    assert str(error).startswith(f"non-finite values at step {BAD_STEP}: ")
    assert error.tensors
    assert (error.op, error.rank, error.victim) == (None, None, False)


@pytest.mark.parametrize("name", FAULTY)
def test_the_trace_names_the_birthplace(name):
    scenario = FAULTY[name]
    error = fault_of(scenario, trace=True)
    assert {key: getattr(error, key) for key in scenario.expect} == scenario.expect, str(error)
    assert error.location.startswith("scenarios.py:")
    assert scenario.advice in " ".join(error.advice)


@pytest.mark.parametrize("trace", [False, True])
@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_run_is_quiet_and_unchanged(name, trace):
    scenario = HEALTHY[name]
    plain, optimizer = build(scenario)
    scenario.run(plain, optimizer)
    model, optimizer = build(scenario)
    with firstfault.watch(model, optimizer, trace=trace) as watch:
        scenario.run(model, optimizer)
    assert watch.step == BAD_STEP + 2
    for ours, theirs in zip(model.parameters(), plain.parameters(), strict=True):
        assert torch.equal(ours, theirs)
