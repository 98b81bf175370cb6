import pytest
import torch

import firstfault
from watch.helper import NAN, Apply, all_finite, batch, mlp, raises, sgd, train, update


class Backend:
    """Counts the graphs that are compiled, and the times that they run."""

    def __init__(self):
        self.graphs = self.runs = 0

    def __call__(self, graph, inputs):
        self.graphs += 1

        def run(*args):
            self.runs += 1
            return graph(*args)

        return run


@pytest.fixture
def backend():
    torch.compiler.reset()
    return Backend()


def compiled(model, how, backend):
    options = {"backend": backend, "fullgraph": True}
    if how == "in place":
        model.compile(**options)
        return model
    return torch.compile(model if how == "module" else lambda x: model(x), **options)


def root_of_square(x):
    return x.square().sqrt()


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("how", ["module", "function"])
def test_the_gate_leaves_one_whole_graph(how, warm, named, backend):
    model = mlp()
    forward, optimizer = compiled(model, how, backend), sgd(model)
    train(forward, optimizer, *[batch()] * warm)
    watched = forward if how == "module" else model
    with firstfault.watch(watched, optimizer if named else None), raises() as caught:
        train(forward, optimizer, batch(), batch(), batch(NAN))
    assert (backend.graphs, backend.runs) == (1, 3 + warm)
    assert caught.value.step == 2
    assert "0.weight.grad" in caught.value.tensors
    assert all_finite(model)


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body = mlp(Apply(root_of_square))

    def forward(self, x):
        return self.body(x)


@pytest.mark.parametrize("how", ["module", "function", "in place"])
def test_traced_steps_run_eagerly_and_the_rest_stay_compiled(how, backend):
    model = Net()
    forward, optimizer = compiled(model, how, backend), sgd(model)
    with firstfault.watch(model, optimizer, trace=range(1, 3)):
        train(forward, optimizer, batch(), batch())
        with raises() as caught:
            train(forward, optimizer, batch(0))
        train(forward, optimizer, batch())
    assert (backend.graphs, backend.runs) == (1, 2)
    assert (caught.value.module, caught.value.op) == ("body.1", "sqrt")


@pytest.mark.parametrize("trace", [False, range(2, 3)])
def test_a_whole_step_can_be_compiled(trace, backend):
    model = Net()
    optimizer = torch.optim.Adam(model.parameters())
    step = torch.compile(lambda x: update(optimizer, model(x).square().mean()), backend=backend)
    with firstfault.watch(model, optimizer, trace=trace):
        step(batch())
        step(batch())
        with raises() as caught:
            step(batch(NAN))
    assert (caught.value.step, caught.value.phase) == (2, "input" if trace else "loss")
    assert backend.runs > 0
    assert all_finite(model)


@pytest.mark.slow
def test_the_default_compiler():
    model = Net()
    forward, optimizer = torch.compile(model, fullgraph=True), sgd(model)
    with firstfault.watch(forward, optimizer), raises() as caught:
        train(forward, optimizer, batch(), batch(0))
    assert caught.value.tensors == ["body.0.weight.grad"]
