"""The drop-in against transformers' own class: the same bytes and the same exceptions."""

import collections
import inspect

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.utils.checkpoint import checkpoint, set_checkpoint_early_stop

import firstfault
from tensors.runs import Apply, batches, observe, small_model, transcript

transformers = pytest.importorskip("transformers")
original = pytest.importorskip("transformers.debug_utils")

Ours, Theirs = firstfault.DebugUnderflowOverflow, original.DebugUnderflowOverflow
INF, NAN = float("inf"), float("nan")


def compare(model, inputs, *args, **options):
    ours = transcript(Ours, model, inputs, *args, **options)
    assert ours == transcript(Theirs, model, inputs, *args, **options)
    return ours[:2]


@pytest.mark.parametrize("frames", [0, 1, 3, 21, 1000, None])
@pytest.mark.parametrize(("bad", "value"), [(0, NAN), (2, -INF), (3, INF)])
def test_detection(frames, bad, value, device, either_path):
    printed, raised = compare(small_model().to(device), batches(4, bad, value, device), frames)
    assert f"Detected inf/nan during batch_number={bad}" in printed
    assert raised[0] is ValueError


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"trace_batch_nums": [0, 2], "max_frames_to_save": None},
        {"trace_batch_nums": range(4), "max_frames_to_save": 0},
        {"abort_after_batch_num": 0},
        {"abort_after_batch_num": 2, "trace_batch_nums": {2}},
    ],
    ids=str,
)
def test_healthy_runs(options, device):
    printed, raised = compare(small_model().to(device), batches(4, device=device), **options)
    assert bool(printed) == ("trace_batch_nums" in options)
    assert bool(raised) == ("abort_after_batch_num" in options)


def test_a_traced_batch_prints_its_faults_and_goes_on():
    printed, raised = compare(small_model(), batches(2, bad=1), trace_batch_nums=[1])
    assert "input[0] has nans" in printed
    assert raised is None


def test_a_fault_in_the_roots_frame_belongs_to_the_next_batch_and_beats_the_abort():
    printed, raised = compare(Apply(torch.log), [torch.tensor([0.0, -1])], abort_after_batch_num=0)
    assert printed.startswith("output has nans\noutput has infs\n\nDetected inf/nan during batch_")
    assert "batch_number=1" in printed
    assert "inf/nan detected" in raised[1]


def test_every_shape_of_input_and_output(either_path):
    pair = collections.namedtuple("pair", "a b")

    class Shapes(nn.Module):
        def __init__(self):
            super().__init__()
            shared = nn.Linear(4, 4)
            self.größe = nn.Sequential(shared, shared, nn.Sequential(shared))
            self.scale = self.alias = nn.Parameter(torch.tensor(2.0))
            self.register_buffer("never_read", torch.tensor(NAN))
            self.each = Apply(lambda *args, **kwargs: args[0])

        def forward(self, x):
            x = self.größe(x)
            for value in (None, 3, [x], {"x": x}, (), pair(x, None), (x, (x, (x,), "s"))):
                self.each(value, x.long(), None, unseen=x * NAN)
            return self.each(x)

    printed, _ = compare(Shapes(), batches(2), trace_batch_nums=[0, 1])
    assert "     not a tensor output[1][1]" in printed


@pytest.mark.parametrize("reentrant", [True, False])
def test_recomputation_and_backward(reentrant):
    def wrap(model):
        def step(x):
            checkpoint(model, x.clone().requires_grad_(), use_reentrant=reentrant).sum().backward()

        return step

    # The original's abs() saves tensors for backward, which moves the point of an early stop.
    with set_checkpoint_early_stop(False):
        assert compare(small_model(), batches(3, bad=2), wrap=wrap)[1]


def test_recurrent_attention_and_parametrized_layers_under_autocast():
    class Mixed(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.utils.parametrizations.weight_norm(nn.Linear(4, 4))
            self.attend = nn.TransformerEncoderLayer(4, 2, 8)
            self.recur = nn.GRU(4, 4)

        def forward(self, x):
            with torch.autocast("cpu", torch.bfloat16):
                x = self.attend(self.norm(x))
            return self.recur(nn.utils.rnn.pack_sequence([x.float(), x[:2].float()]))

    for wrap in (lambda model: model, torch.inference_mode()):
        printed, _ = compare(Mixed(), batches(3, bad=2), None, [0], wrap=wrap)
        assert "None output[0][2]" in printed


DTYPES = "float64 float32 float16 bfloat16 complex64 complex128 int64 int32 int16 int8 uint8"


@pytest.mark.parametrize("dtype", [getattr(torch, name) for name in DTYPES.split()], ids=str)
def test_the_two_helpers_on_random_bits(dtype, device, either_path):
    element = st.binary(min_size=dtype.itemsize, max_size=dtype.itemsize)

    @given(st.lists(element, min_size=1, max_size=6))
    def check(elements):
        check_helpers(torch.frombuffer(bytearray(b"".join(elements)), dtype=dtype).to(device))

    check()


def check_helpers(tensor):
    def run(module):
        return lambda: print(module.get_abs_min_max(tensor, 7), module.detect_overflow(tensor, 7))

    assert observe(run(firstfault)) == observe(run(original))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([INF, -INF], torch.float32),
        ([-NAN, INF, 1], torch.float16),
        ([1e-310, 1e300], torch.float64),
        ([1.125, 9.995], torch.float64),
        (-0.0, torch.bfloat16),
        ([-128, 5], torch.int8),
        ([complex(INF, NAN)], torch.complex64),
        ([complex(3e38, 3e38)], torch.complex64),
    ],
)
def test_the_two_helpers_on_edge_values(values, dtype, either_path):
    check_helpers(torch.tensor(values, dtype=dtype))


def test_the_interface_is_the_same():
    def parameters(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    for name, method in inspect.getmembers(Theirs, inspect.isfunction):
        assert parameters(getattr(Ours, name)) == parameters(method)
    ours = Ours(small_model())
    assert all(hasattr(ours, name) for name in vars(Theirs(small_model())))
    assert list(firstfault.DebugOption) == list(original.DebugOption)
    assert observe(lambda: firstfault.DebugOption("x")) == observe(
        lambda: original.DebugOption("x")
    )
    assert observe(lambda: Ours(small_model(), -1)) == observe(lambda: Theirs(small_model(), -1))


def test_the_methods_called_by_hand():
    def script(debugger_class):
        debugger = debugger_class(nn.Identity(), 3)
        debugger.batch_start_frame()
        debugger.analyse_variable(torch.tensor([1, INF]), "mine")
        debugger.analyse_variable("text", "other")
        debugger.frame.append("appended")
        print(debugger.frame, debugger.detected_overflow, debugger.frames.maxlen)
        debugger.save_frame("last line")
        debugger.batch_end_frame()
        debugger.create_frame(debugger.model, torch.ones(1), None)
        debugger.frames.append("whole")
        print(len(debugger.frames), debugger.frames[-2], debugger.frames[0] in debugger.frames)
        debugger.trace_frames()
        print(debugger.frames == [])
        debugger.frames = ["put back"]
        try:
            debugger.model(torch.ones(1))
        finally:
            print(debugger.detected_overflow)

    assert observe(lambda: script(Ours)) == observe(lambda: script(Theirs))


def test_a_subclass_sees_every_value():
    def subclass(base):
        class WithMean(base):
            def analyse_variable(self, var, ctx):
                super().analyse_variable(var, ctx)
                self.expand_frame(f"mean {var.mean():.3f} after {self.frame[-1]}")

        return WithMean

    model, inputs = small_model(), batches(2, bad=1)
    ours = transcript(subclass(Ours), model, inputs)
    assert "mean nan after" in ours[0]
    assert ours == transcript(subclass(Theirs), model, inputs)


def tiny_gpt2():
    config = transformers.GPT2Config(n_layer=2, n_embd=16, n_head=2, vocab_size=50, n_positions=8)
    return transformers.GPT2LMHeadModel(config)


def test_a_real_gpt2_in_half_precision(device):
    model = tiny_gpt2().to(device, torch.float16)
    nn.init.constant_(model.transformer.h[1].mlp.c_fc.bias, 6e4)
    nn.init.constant_(model.transformer.h[1].mlp.c_proj.weight, 1)
    printed, _ = compare(model, [{"input_ids": torch.randint(50, (2, 8), device=device)}], 50)
    assert "transformer.h.1.mlp.c_proj Conv1D" in printed


def test_in_the_real_trainer(tmp_path, monkeypatch):
    class Spoil(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, model, **_):
            if state.global_step == 2:
                model.transformer.h[1].ln_2.weight.data[3] = INF

    def train(debugger_class):
        monkeypatch.setattr("transformers.trainer.DebugUnderflowOverflow", debugger_class)
        torch.manual_seed(0)
        rows = [{"input_ids": row, "labels": row} for row in torch.randint(50, (32, 8))]
        arguments = transformers.TrainingArguments(
            str(tmp_path), debug="underflow_overflow", use_cpu=True, disable_tqdm=True
        )
        trainer = transformers.Trainer(
            tiny_gpt2(), arguments, train_dataset=rows, callbacks=[Spoil()]
        )
        return observe(trainer.train)

    ours = train(Ours)
    assert ours[0].startswith("weight has infs\noutput has infs\n\nDetected inf/nan during batch_n")
    assert ours == train(Theirs)
