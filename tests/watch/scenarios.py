"""Short training runs, faulty and healthy. In a faulty one the harm starts in step 2."""

import dataclasses
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from torchscript import torchscript
from watch.helper import DEVICE, INF, NAN, Apply, batch, mlp, sgd

BAD_STEP = 2


def mean_square(model, bad):
    return model(batch()).square().mean()


@dataclasses.dataclass
class Scenario:
    model: Callable
    loss: Callable = mean_square
    """Takes the model, and whether this is the step in which to misbehave."""
    expect: dict | None = None
    advice: str = ""
    optimizer: Callable = sgd
    after_backward: Callable = lambda model, bad: None

    def run(self, model, optimizer):
        for step in range(BAD_STEP + 2):
            torch.manual_seed(step)
            optimizer.zero_grad()
            self.loss(model, step == BAD_STEP).backward()
            self.after_backward(model, step == BAD_STEP)
            optimizer.step()


def first_row(value, dtype=torch.float32):
    return lambda model, bad: model(batch(value if bad else None).to(dtype)).float().square().mean()


def through(function):
    return lambda: mlp(Apply(function))


def born(phase, module, op=None, **more):
    return {"phase": phase, "module": module, **({"op": op} if op else {}), **more}


def zero_rows(x):
    return x.detach().abs().sum(-1, keepdim=True) == 0


def causal_mask(length=4):
    return torch.full((length, length), -INF).triu(1)


def by_hand_softmax(scores):
    weights = (scores - scores.amax(-1, keepdim=True)).exp()
    return weights / weights.sum(-1, keepdim=True)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(8, 8)
        self.softmax = nn.Softmax(-1)

    def forward(self, x, mask):
        return self.softmax(self.project(x) @ x.T + mask) @ x


def masked(make_mask):
    def loss(model, bad):
        keep = torch.ones(4, 4).tril()
        keep[2] *= not bad
        return model(batch(), make_mask(keep)).square().mean()

    return loss


class Stateful(nn.Module):
    def __init__(self, initial, advance):
        super().__init__()
        self.register_buffer("state", initial)
        self.advance = advance

    def forward(self, x):
        self.state = self.advance(self.state, x.detach())
        return x


class Checkpointed(nn.Module):
    def __init__(self, inner, reentrant):
        super().__init__()
        self.inner, self.reentrant = inner, reentrant

    def forward(self, x):
        return checkpoint(self.inner, x, use_reentrant=self.reentrant)


class DividesInBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.abs()

    @staticmethod
    def backward(ctx, gradient):
        (x,) = ctx.saved_tensors
        return gradient * x.abs() / x


@dataclasses.dataclass
class Sample:
    audio: list


class Unpacks(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = mlp()

    def forward(self, inputs):
        return self.body(inputs["sample"].audio[1])


def nested_input(model, bad):
    x = batch()
    x[2, 5] = INF if bad else 0
    return model({"unused": batch(NAN), "sample": Sample([None, x])}).square().mean()


def spoil(name, index, value):
    def loss(model, bad):
        if bad:
            model.get_parameter(name).data[index] = value
        return model(torch.arange(4)).square().mean()

    return loss


def lookup(**options):
    return nn.Sequential(nn.Embedding(16, 8, **options), nn.Tanh())


def looked_up(model, bad):
    return model(torch.arange(4)).float().square().mean()


def ignored_labels(model, bad):
    return F.cross_entropy(model(batch()), torch.full((4,), -100 if bad else 0))


def padded_targets(select):
    def loss(model, bad):
        targets = torch.randn(4, 1)
        targets[1] = NAN if bad else 0
        return select(model(batch()), targets)

    return loss


def gradient_penalty(model, bad):
    x = batch().requires_grad_()
    (slope,) = torch.autograd.grad((model(x) * (not bad)).sum(), x, create_graph=True)
    return slope.square().sum().sqrt()


def normalise_gradient(model, bad):
    gradient = model[0].weight.grad.mul_(not bad)
    gradient.div_(gradient.norm())


def micro_batches(model, bad):
    model(batch(NAN if bad else None)).mean().backward()
    return model(batch()).mean()


def evaluates_garbage(model, bad):
    with torch.inference_mode():
        model(batch(NAN))
    with torch.no_grad():
        model(batch(INF))
    return mean_square(model, bad)


def autocast(dtype, loss):
    def under_autocast(model, bad):
        with torch.autocast(DEVICE.type, dtype=dtype):
            return loss(model, bad)

    return under_autocast


def overwrite_row(x):
    y = x.clone()
    if zero_rows(x).any():
        y[1, 1] = INF
    return y


GAIN = torch.ones((), device=DEVICE)


def bad_gain(model, bad):
    GAIN.fill_(1).div_(0 if bad else 1)
    return mean_square(model, bad)


def sliced_sqrt(x):
    y = x.abs().clone()
    y[:, :4].sqrt_()
    return y


def refilled(x):
    scratch = torch.empty(4, 8).fill_(NAN)
    scratch[:2], scratch[2:] = x[:2], x[2:]
    return scratch


def learned_mask():
    model = Attention()
    model.mask = nn.Parameter(causal_mask())
    return model


class WithCriterion(nn.Linear):
    def __init__(self):
        super().__init__(8, 1, bias=False)
        self.criterion = Apply(lambda y: y.abs().log().mean())


class Image(torch.Tensor):
    pass


def observed():
    return mlp(torch.ao.quantization.FakeQuantize())


def encoder():
    return nn.TransformerEncoderLayer(8, 2, dim_feedforward=16, batch_first=True)


FAULTY = {
    "nan_input": Scenario(mlp, first_row(NAN), born("input", "", argument="input", sample=0)),
    "neg_inf_input": Scenario(
        lambda: mlp(nn.LayerNorm(8)), first_row(-INF), born("input", ""), "log of zero"
    ),
    "nested_input": Scenario(
        Unpacks, nested_input, born("input", "", argument="inputs['sample'].audio[1]", sample=2)
    ),
    "first_micro_batch": Scenario(mlp, micro_batches, born("input", "")),
    "log_of_zero": Scenario(
        through(lambda x: x.abs().log()), first_row(0), born("forward", "1", "log"), "log of zero"
    ),
    "root_of_negative": Scenario(
        through(lambda x: (x.abs().sum(-1, keepdim=True) - 0.1).sqrt() + x),
        first_row(0),
        born("forward", "1", "sqrt"),
        "negative",
    ),
    "exp_overflow": Scenario(
        through(lambda x: x.exp()), first_row(1e4), born("forward", "1", "exp"), "exponential"
    ),
    "in_place_division": Scenario(
        through(lambda x: x.clone().div_(x.detach().norm(dim=-1, keepdim=True))),
        first_row(0),
        born("forward", "1", "div_"),
        "divides by zero",
    ),
    "bad_attribute": Scenario(
        through(lambda x: x * GAIN), bad_gain, born("forward", "1", "mul"), "already held"
    ),
    "written_infinity": Scenario(through(overwrite_row), first_row(0), born("forward", "1")),
    "fp16_overflow": Scenario(
        lambda: mlp(Apply(lambda x: x * 30)).half(),
        first_row(10000, torch.float16),
        born("forward", "1", "mul"),
        "fp16 overflow",
        optimizer=lambda model: torch.optim.SGD(model.parameters(), lr=0),
    ),
    "autocast_cast": Scenario(
        lambda: mlp(nn.ReLU(inplace=True)),
        autocast(torch.float16, first_row(1e5)),
        born("forward", "0", "_to_copy"),
        "fp16 overflow",
    ),
    "after_harmless_overflow": Scenario(
        through(lambda x: (x * INF).nan_to_num_(0, 0, 0).detach().add_(x / x.abs())),
        first_row(0),
        born("forward", "1", "div"),
    ),
    "additive_mask_row": Scenario(
        Attention,
        masked(lambda keep: torch.zeros(4, 4).masked_fill(keep == 0, -INF)),
        born("forward", "softmax", "_softmax"),
        "fully masked",
    ),
    "log_mask_row": Scenario(
        Attention, masked(lambda keep: (keep / 2).log()), born("forward", "softmax", "_softmax")
    ),
    "masked_row_by_hand": Scenario(
        through(lambda x: by_hand_softmax(x.masked_fill(zero_rows(x), -INF))),
        first_row(0),
        born("forward", "1", "sub"),
        "held a mask",
    ),
    "overflow_beside_mask": Scenario(
        Attention,
        lambda model, bad: model(batch(1e30 if bad else None), causal_mask()).mean(),
        born("forward", "", "mm"),
    ),
    "entropy_of_masked": Scenario(
        through(lambda x: (p := x.masked_fill(x == 0, -INF)).exp() * p),
        first_row(0),
        born("forward", "1", "mul"),
    ),
    "batch_norm_statistics": Scenario(
        lambda: nn.Sequential(nn.BatchNorm1d(8)),
        first_row(1e21),
        born("forward", "0", parameter="0.running_var"),
        "outlier",
    ),
    "running_average": Scenario(
        lambda: mlp(Stateful(torch.ones(4), lambda old, x: old + x.norm(dim=-1).log())),
        first_row(0),
        born("forward", "1", "log", parameter="1.state"),
    ),
    "all_labels_ignored": Scenario(
        mlp, ignored_labels, born("loss", "", "nll_loss_forward"), "ignore_index"
    ),
    "criterion_in_the_model": Scenario(
        WithCriterion,
        lambda model, bad: model.criterion(model(batch(0 if bad else None))),
        born("loss", "criterion", "log"),
    ),
    "mean_of_nothing": Scenario(
        mlp,
        lambda model, bad: model(batch())[: 0 if bad else 4].mean(),
        born("loss", "", "mean"),
        "too few",
    ),
    "nan_target": Scenario(mlp, padded_targets(F.mse_loss), born("loss", "", "mse_loss")),
    "nan_target_masked_late": Scenario(
        mlp,
        padded_targets(lambda y, t: torch.where(t.isnan(), 0, (y - t) ** 2).mean()),
        born("backward", "", "pow"),
        "torch.where",
    ),
    "slope_of_sqrt": Scenario(
        through(lambda x: x.square().sqrt()),
        first_row(0),
        born("backward", "1", "sqrt", parameter="0.weight"),
        "slope",
    ),
    "slope_then_clipping": Scenario(
        through(lambda x: x.square() ** 0.5),
        first_row(0),
        born("backward", "1", "pow"),
        after_backward=lambda model, bad: nn.utils.clip_grad_norm_(model.parameters(), 1),
    ),
    "slope_in_place": Scenario(
        through(lambda x: x.square().pow_(0.25)), first_row(0), born("backward", "1", "pow_")
    ),
    "slope_in_a_view": Scenario(through(sliced_sqrt), first_row(0), born("backward", "1", "sqrt_")),
    "slope_of_acos": Scenario(
        through(lambda x: x.cos().mul(0.5).add(zero_rows(x) / 2).acos()),
        first_row(0),
        born("backward", "1", "acos"),
        "domain",
    ),
    "where_hides_root": Scenario(
        through(
            lambda x: torch.where(zero_rows(x), 0, (x.abs() + 0.5 - 1.0 * zero_rows(x)).sqrt())
        ),
        first_row(0),
        born("backward", "1", "sqrt"),
        "torch.where",
    ),
    "custom_function": Scenario(
        through(DividesInBackward.apply), first_row(0), born("backward", "1", "DividesInBackward")
    ),
    **{
        f"checkpoint_{reentrant=}": Scenario(
            lambda r=reentrant: mlp(Checkpointed(Apply(lambda x: x.square().sqrt()), r)),
            first_row(0),
            born("backward", "1.inner", "sqrt"),
        )
        for reentrant in (False, True)
    },
    "gradient_penalty": Scenario(mlp, gradient_penalty, born("backward", "", "sqrt")),
    "normalised_gradient": Scenario(
        mlp,
        expect=born("backward", "", "div_", parameter="0.weight"),
        after_backward=normalise_gradient,
    ),
    **{
        f"{name}_state": Scenario(
            lambda: nn.Linear(8, 1, bias=False),
            lambda model, bad: model(batch(1e25 if bad else None)).abs().mean(),
            born("optimizer", "", parameter="weight"),
            "too large",
            optimizer=lambda model, k=kind, o=options: k(model.parameters(), **o),
        )
        for name, kind, options in [
            ("adam", torch.optim.Adam, {"foreach": False}),
            ("foreach_adam", torch.optim.Adam, {"foreach": True}),
            ("fused_adam", torch.optim.AdamW, {"fused": True}),
            ("rmsprop", torch.optim.RMSprop, {}),
            ("adagrad", torch.optim.Adagrad, {}),
        ]
    },
    "update_overflows": Scenario(
        lambda: nn.Linear(8, 1, bias=False),
        lambda model, bad: model(batch(1e30 if bad else None)).mean() * bad,
        born("optimizer", "", parameter="weight"),
        "learning rate",
        optimizer=lambda model: torch.optim.SGD(model.parameters(), lr=1e20, momentum=0.9),
    ),
    "weight_that_is_read": Scenario(
        lookup, spoil("0.weight", 1, NAN), born("weights", "0", parameter="0.weight"), "scan"
    ),
    "weight_that_is_not": Scenario(
        lookup, spoil("0.weight", 15, -INF), born("weights", "0", parameter="0.weight")
    ),
    "sparse_gradient": Scenario(
        lambda: lookup(sparse=True),
        lambda model, bad: (model(torch.arange(4)) * (not bad)).square().sum().sqrt(),
        born("backward", "", "sqrt"),
    ),
}

HEALTHY = {
    "mask_argument": Scenario(Attention, lambda model, bad: model(batch(), causal_mask()).sum()),
    "learned_mask": Scenario(learned_mask, lambda model, bad: model(batch(), model.mask).sum()),
    "stock_encoder": Scenario(
        encoder, lambda model, bad: model(batch()[None], causal_mask()).sin().sum()
    ),
    "evaluation": Scenario(mlp, evaluates_garbage),
    "discarded_overflow": Scenario(through(lambda x: x + (x.detach() * 1e3).exp().clamp(max=1))),
    "saturated_overflow": Scenario(through(lambda x: x * (1 / (x.detach() * 0)).tanh())),
    "scratch_memory": Scenario(through(refilled)),
    "norm_at_zero": Scenario(through(lambda x: x + x.norm(dim=-1, keepdim=True)), first_row(0)),
    "padded_targets": Scenario(
        mlp, padded_targets(lambda y, t: F.mse_loss(y[~t.isnan()], t[~t.isnan()]))
    ),
    "placeholder_buffer": Scenario(lambda: mlp(Stateful(torch.tensor(NAN), lambda old, x: old))),
    "running_minimum": Scenario(
        lambda: mlp(Stateful(torch.tensor([INF, INF]), lambda old, x: old.minimum(x.min())))
    ),
    "mask_made_on_first_call": Scenario(lambda: mlp(Stateful(None, lambda old, x: causal_mask()))),
    "mask_filled_later": Scenario(
        lambda: mlp(Stateful(torch.zeros(4, 4), lambda old, x: causal_mask()))
    ),
    "growing_bias_mask": Scenario(
        lambda: mlp(Stateful(torch.ones(1), lambda old, x: causal_mask(len(old) + 1) - 1))
    ),
    "lazy_module": Scenario(lambda: nn.Sequential(nn.LazyLinear(4), nn.LazyBatchNorm1d())),
    "sparse_adam": Scenario(
        lambda: lookup(sparse=True),
        looked_up,
        optimizer=lambda model: torch.optim.SparseAdam(list(model.parameters())),
    ),
    "complex_weights": Scenario(
        lambda: nn.Linear(5, 5, dtype=torch.complex64),
        lambda model, bad: model(torch.fft.rfft(batch()).conj()).abs().mean(),
        optimizer=lambda model: torch.optim.Adam(model.parameters()),
    ),
    "torchscript": Scenario(lambda: torchscript().script(mlp())),
    "fake_quantisation": Scenario(observed),
    "tensor_subclass": Scenario(through(lambda x: x.as_subclass(Image) * 2)),
    "export": Scenario(through(lambda x: torchscript().trace(lambda y: y * 2, x.detach())(x))),
    "no_rows": Scenario(mlp, lambda model, bad: model(batch()[:0]).sum()),
    "huge_but_finite": Scenario(
        lambda: nn.Linear(8, 1, dtype=torch.float64),
        lambda model, bad: model(batch().double() * 1e100).sum(),
    ),
    "recurrent": Scenario(lambda: nn.GRU(8, 4), lambda model, bad: model(batch())[0].sum()),
    "convolution": Scenario(
        lambda: nn.Sequential(nn.Conv1d(4, 4, 3), nn.InstanceNorm1d(4), nn.Dropout(0.5))
    ),
    "weight_norm": Scenario(lambda: nn.utils.parametrizations.weight_norm(nn.Linear(8, 2))),
    "bf16_autocast": Scenario(mlp, autocast(torch.bfloat16, first_row(1))),
    "vmap": Scenario(mlp, lambda model, bad: torch.vmap(model)(batch()).square().mean()),
    "checkpointed_mask": Scenario(
        lambda: mlp(Checkpointed(Apply(lambda x: (x @ x.T + causal_mask()).softmax(-1) @ x), False))
    ),
}
