import pytest
import torch

import firstfault
from watch.helper import NAN, Apply, all_finite, batch, mlp, raises, scaled_update, scaler

pytestmark = pytest.mark.usefixtures("either_path")


@pytest.fixture(params=[False, True], ids=["unfused", "fused"])
def adam(request):
    return lambda model: torch.optim.Adam(model.parameters(), fused=request.param)


def half_loss(model, x):
    return model(x).half().float().square().mean()


@pytest.mark.parametrize("named", [False, True])
def test_skipped_steps_are_quiet_and_counted(adam, named):
    model, grad_scaler = mlp(), scaler(init_scale=2.0**127, backoff_factor=2.0**-8)
    optimizer = adam(model)
    with firstfault.watch(model, optimizer if named else None, trace=True) as watch:
        for _ in range(20):  # at first even the scaled loss overflows
            scaled_update(grad_scaler, optimizer, 100 * half_loss(model, batch()))
    assert watch.step == 20
    assert 0 < optimizer.state[model[0].weight]["step"] < 10


def test_a_scale_that_settles_below_one_is_healthy(adam):
    model, grad_scaler = mlp(), scaler(init_scale=4.0)
    with firstfault.watch(model, optimizer := adam(model)):
        for _ in range(12):
            scaled_update(grad_scaler, optimizer, model(batch()).half().float().sum() * 1e6)
    assert grad_scaler.get_scale() == 1 / 16


@pytest.mark.parametrize("traced", [False, True])
def test_a_scale_that_keeps_collapsing_is_reported(adam, traced):
    model, grad_scaler = mlp(Apply(lambda x: x.square().sqrt())), scaler()

    def run():
        for _ in range(100):
            scaled_update(grad_scaler, optimizer, half_loss(model, batch(0)))

    with firstfault.watch(model, optimizer := adam(model), trace=traced), raises() as caught:
        run()
    error = caught.value
    assert (error.step, error.phase, error.op) == (25, "backward", "sqrt" if traced else None)
    assert "the loss scale has collapsed to 0.00195" in str(error)
    assert "0.weight.grad" in error.tensors
    assert "No loss scale" in error.advice[0]


def test_a_bad_loss_is_not_excused(adam):
    model, grad_scaler = mlp(), scaler(init_scale=1.0)
    with firstfault.watch(model, optimizer := adam(model)):
        scaled_update(grad_scaler, optimizer, half_loss(model, batch()))
        with raises() as caught:
            scaled_update(grad_scaler, optimizer, half_loss(model, batch(NAN)))
    assert (caught.value.step, caught.value.phase) == (1, "loss")


def test_a_gradient_spoiled_after_the_scalers_own_check_is_stopped(adam):
    model, grad_scaler = mlp(), scaler(init_scale=1.0)
    with firstfault.watch(model, optimizer := adam(model)):
        grad_scaler.scale(half_loss(model, batch())).backward()
        grad_scaler.unscale_(optimizer)
        model[0].weight.grad[0, 0] = NAN
        with raises():
            grad_scaler.step(optimizer)
    assert all_finite(model)


def test_a_disabled_scaler_excuses_nothing(adam):
    model = mlp(Apply(lambda x: x.square().sqrt()))
    with firstfault.watch(model, optimizer := adam(model)), raises():
        scaled_update(scaler(enabled=False), optimizer, half_loss(model, batch(0)))
