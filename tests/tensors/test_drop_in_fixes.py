"""Where the drop-in differs on purpose: the original's bugs and crashes, and detaching."""

import copy
import gc
import locale
import pickle
import shutil
import subprocess
import weakref

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from firstfault import DebugUnderflowOverflow, detect_overflow, get_abs_min_max
from tensors.runs import Apply, batches, observe, small_model, transcript
from tensors.traffic import HostTraffic
from torchscript import torchscript

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

X = torch.tensor([[0.0, -2], [4, 1]])


@pytest.mark.parametrize("traced", [[], [0]])
def test_a_healthy_batch_after_a_bad_one_is_not_blamed(traced):
    model = small_model()
    DebugUnderflowOverflow(model, trace_batch_nums=traced)
    bad, good = batches(2, bad=0)
    assert "has nans" in observe(lambda: model(bad))[0]
    assert observe(lambda: model(good)) == ("", None)
    assert observe(lambda: model(bad))[1]


def test_the_frame_limit_outlasts_a_trace():
    printed, *_ = transcript(DebugUnderflowOverflow, small_model(), batches(5, bad=4), 2, [0])
    assert "Last 2 forward frames:" in printed


def test_a_module_added_later_is_watched():
    model = nn.Sequential(nn.Identity())
    DebugUnderflowOverflow(model)
    model(X)
    model.add_module("late", Apply(torch.log))
    assert " late Apply\n" in observe(lambda: model(X))[0]


@pytest.mark.parametrize(
    ("make", "line"),
    [
        (lambda: X > 0, "0.00e+00 1.00e+00 x"),
        (lambda: X.abs().to(torch.uint16), "0.00e+00 4.00e+00 x"),
        (lambda: X.abs().to(torch.uint32), "0.00e+00 4.00e+00 x"),
        (lambda: X.to(torch.float8_e4m3fn), "0.00e+00 4.00e+00 x"),
        (lambda: X.to(torch.float8_e5m2fnuz), "0.00e+00 4.00e+00 x"),
        (lambda: X.to(torch.complex32), "0.00e+00 4.00e+00 x"),
        (lambda: X.to_sparse(), "0.00e+00 4.00e+00 x"),
        (lambda: X[1:].to_sparse_csr(), "1.00e+00 4.00e+00 x"),
        (lambda: (X * 0).to_sparse(), "0.00e+00 0.00e+00 x"),
        (lambda: torch.quantize_per_tensor(X, 1, 0, torch.qint8), "0.00e+00 4.00e+00 x"),
        (lambda: nn.Parameter(X[:0]), "            empty x"),
        (lambda: X.to("meta"), "        no values x"),
        (lambda: torch.empty(2, dtype=torch.bits8), "        no values x"),
    ],
)
def test_tensors_that_crash_the_original(make, line, either_path):
    assert get_abs_min_max(make(), "x") == line
    assert detect_overflow(make(), "x") is False


def test_the_helpers_name_what_is_not_a_tensor():
    with pytest.raises(TypeError, match="not list"):
        detect_overflow([1.0], "x")


def test_a_padded_batch_through_gpt2():
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=2, vocab_size=9, n_positions=4)
    mask = torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0]])
    batch = {"input_ids": mask * 3, "attention_mask": mask}
    model = transformers.GPT2Model(config)
    printed, raised, *_ = transcript(DebugUnderflowOverflow, model, [batch], trace_batch_nums=[0])
    assert "h.0 GPT2Block" in printed
    assert raised is None


def test_under_vmap_the_whole_batch_is_shown():
    model, inputs = small_model(), batches(2, bad=1)
    mapped = transcript(DebugUnderflowOverflow, model, inputs, wrap=torch.vmap)
    assert mapped == transcript(DebugUnderflowOverflow, model, inputs)


@pytest.mark.parametrize("whole", [True, False])
def test_a_scripted_module_is_one_frame(whole):
    scripted = torchscript().script(nn.Sequential(nn.Linear(4, 2)))
    model = scripted if whole else nn.Sequential(scripted)
    DebugUnderflowOverflow(model)
    printed, raised = observe(lambda: model(batches(1, bad=0)[0]))
    assert "Last 1 forward frames" in printed
    assert "RecursiveScriptModule" in printed
    assert raised


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compiled_as_one_graph_it_prints_what_eager_prints(backend, device):
    def compiled(model):
        call = torch.compile(model, backend=backend, fullgraph=True)
        return lambda x: call(x).sum().backward()

    torch.compiler.reset()
    model, inputs = small_model().to(device), batches(12, bad=11, device=device)
    seen = transcript(DebugUnderflowOverflow, model, inputs, 30, [1], wrap=compiled)
    assert "batch_number=11" in seen[0]
    printed, (_, message), *state = transcript(DebugUnderflowOverflow, model, inputs, 30, [1])
    assert (seen[0], list(seen[2:])) == (printed, state)
    assert seen[1][1].startswith(message)  # some backends add where in the graph it was raised


def test_blocks_compiled_one_by_one_keep_their_names_and_can_be_detached():
    torch.compiler.reset()
    model, (x,) = nn.Sequential(*(Apply(nn.Linear(4, 4)) for _ in range(12))), batches(1)
    eager, *_ = transcript(DebugUnderflowOverflow, model, [x], trace_batch_nums=[0])
    with DebugUnderflowOverflow(model, trace_batch_nums=[0]):
        for block in model:
            block.compile(backend="aot_eager", fullgraph=True)
        assert observe(lambda: model(x)) == (eager, None)
    assert observe(lambda: model(x * torch.nan)) == ("", None)


def test_compiled_with_activation_checkpointing():
    class Saving(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = nn.Sequential(nn.Linear(4, 4), nn.Tanh())

        def forward(self, x):
            return checkpoint(self.inner, x, use_reentrant=False)

    torch.compiler.reset()
    model = Saving()
    DebugUnderflowOverflow(model)
    call = torch.compile(model, backend="aot_eager", fullgraph=True)
    good, bad = batches(2, bad=1)
    assert observe(lambda: call(good).sum().backward()) == ("", None)
    assert "batch_number=1" in observe(lambda: call(bad))[0]


def test_detaching_leaves_nothing_behind():
    model, (bad,) = small_model(), batches(1, bad=0)
    with DebugUnderflowOverflow(model) as debugger:
        assert observe(lambda: model(bad))[1]
    debugger.detach()
    assert observe(lambda: model(bad)) == ("", None)
    debugger.register_forward_hook()
    assert observe(lambda: model(bad))[1]
    debugger.detach()
    assert not any(each._forward_hooks or each._forward_pre_hooks for each in model.modules())
    reference = weakref.ref(debugger)
    del debugger
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_of_the_model_has_a_debugger_of_its_own(clone):
    model, (good, bad) = small_model(), batches(2, bad=1)
    debugger = DebugUnderflowOverflow(model)
    model(good)
    from_copy = observe(lambda: clone(model)(bad))
    assert len(debugger.frames) == 8
    assert from_copy == observe(lambda: model(bad))


def test_a_device_is_waited_for_once_a_frame(device, as_accelerator):
    model, x = nn.Linear(40, 40).to(device), torch.ones(9, 40, device=device)
    DebugUnderflowOverflow(model)
    with HostTraffic() as traffic:
        model(x)
    assert traffic.fetched == [4 * 2]


def test_the_programs_locale_changes_nothing(tmp_path, monkeypatch):
    command = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "comma"]
    if not shutil.which("localedef") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs the locales package")
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    locale.setlocale(locale.LC_NUMERIC, "comma")
    try:
        assert locale.localeconv()["decimal_point"] == ","
        assert get_abs_min_max(X, "x") == "0.00e+00 4.00e+00 x"
    finally:
        locale.setlocale(locale.LC_NUMERIC, "C")
