"""Each operator of the tosa target against PyTorch, in Arm's reference model, in both profiles."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from harness import assert_matches, decibels, eager, export, run, wick, wick_json
from torch import nn
from tosa_harness import calibration_flags, compile_for_tosa

INF = float("inf")


class Many(nn.Module):
    """Returns each case, called on the same inputs. A case that is a module gets only the first."""

    def __init__(self, cases):
        super().__init__()
        self.cases = cases
        self.layers = nn.ModuleList(case for case in cases.values() if isinstance(case, nn.Module))

    def forward(self, *inputs):
        return [
            case(inputs[0]) if isinstance(case, nn.Module) else case(*inputs) for case in self.cases.values()
        ]


def fitted(norm):
    for tensor in (*norm.parameters(), *norm.buffers()):
        if tensor.is_floating_point():
            tensor.data.uniform_(0.5, 1.5)
    return norm


def with_a_dead_channel(layer):
    """Its bias does not fit an int32 on the scale of its weights."""
    layer.weight.data[0] *= 1e-9
    layer.bias.data[0] = 1
    return layer


def image_cases():
    """On [2, 6, 9, 8]."""
    return {
        "strided": nn.Conv2d(6, 4, 3, stride=2, padding=1),
        "unreached edge": nn.Conv2d(6, 4, (2, 1), stride=(2, 3), bias=False),
        "dilated": nn.Conv2d(6, 4, (3, 2), dilation=(2, 3), padding=(3, 1)),
        "only padding": nn.Conv2d(6, 4, 1, stride=20, padding=2),
        "grouped": nn.Conv2d(6, 4, 3, groups=2),
        "depthwise": nn.Conv2d(6, 12, (3, 5), groups=6, padding="same"),
        "reflected": nn.Conv2d(6, 3, 3, padding=1, padding_mode="reflect"),
        "transposed": nn.ConvTranspose2d(6, 4, 3, stride=2, padding=1, output_padding=1),
        "grouped and transposed": nn.ConvTranspose2d(6, 4, (2, 3), stride=(3, 1), groups=2),
        "1-d": nn.Sequential(nn.Flatten(2), nn.Conv1d(6, 4, 5, stride=3, padding=2), nn.MaxPool1d(3, 2)),
        "dead channel": with_a_dead_channel(nn.Conv2d(6, 4, 3)),
        "relu6": nn.Sequential(nn.Conv2d(6, 4, 1), nn.Hardtanh(0.1, 0.4)),
        "linear on columns": nn.Sequential(nn.Conv2d(6, 4, 1), nn.Linear(8, 3)),
        "flattened": nn.Sequential(nn.Conv2d(6, 2, 3), nn.Flatten(), nn.Linear(84, 5)),
        "max pool": nn.MaxPool2d(3, 2, 1),
        "max pool, ceiling": nn.MaxPool2d(2, 2, ceil_mode=True),
        "average": nn.AvgPool2d(3, 2, 1),
        "average, less padding": nn.AvgPool2d(3, 2, 1, count_include_pad=False),
        "average, ceiling": nn.AvgPool2d(3, 2, 1, ceil_mode=True),
        "adaptive": nn.AdaptiveAvgPool2d((3, 2)),
        "global": nn.Sequential(nn.ReLU(), nn.AdaptiveAvgPool2d(1)),
        "nearest": nn.Upsample(scale_factor=2),
        "nearest, uneven": nn.Upsample((6, 11)),
        "nearest exact": nn.Upsample((13, 5), mode="nearest-exact"),
        "bilinear": nn.Upsample(scale_factor=2, mode="bilinear"),
        "bilinear, corners": nn.Upsample((5, 13), mode="bilinear", align_corners=True),
        "batch norm": fitted(nn.BatchNorm2d(6)),
        "group norm": nn.Sequential(nn.Conv2d(6, 6, 1), fitted(nn.GroupNorm(2, 6))),
        "layer norm": fitted(nn.LayerNorm((9, 8))),
        "rms norm": fitted(nn.RMSNorm(8)),
        "shuffle": nn.Sequential(nn.Conv2d(6, 8, 1), nn.PixelShuffle(2)),
        "unshuffle": nn.Sequential(nn.ZeroPad2d((0, 0, 1, 0)), nn.PixelUnshuffle(2)),
        "replicated": nn.ReplicationPad2d((2, 0, -1, 3)),
        "padded and cut": nn.ConstantPad2d((1, -2, -1, 2), 0.5),
    }


def movement_cases():
    """On two of [2, 6, 9, 8]. The second is made channels-last first."""
    cases = {
        "permute": lambda x, y: y.permute(3, 0, 2, 1),
        "merged planes": lambda x, y: y.flatten(2).transpose(1, 2) + 1,
        "split channels": lambda x, y: y.view(2, 2, 3, 9, 8).transpose(1, 2).reshape(2, 6, 9, 8),
        "unrelated sizes": lambda x, y: y.reshape(4, 1, 27, 8),
        "slices": lambda x, y: y[1:, ::2, -7:-1:4, 3],
        "expand": lambda x, y: y[:, :1].expand(3, 2, 4, 9, 8),
        "repeat": lambda x, y: y[0].repeat(2, 1, 2, 1),
        "flip": lambda x, y: y.flip(1, -1),
        "roll": lambda x, y: y.roll((2, -3), (1, 2)),
        "cat": lambda x, y: torch.cat([-x, y, torch.ones(2, 1, 9, 8)], 1),
        "long cat": lambda x, y: torch.cat([y[0, 0]] * 70),
        "pick": lambda x, y: y.index_select(2, torch.tensor([8, 0, 3, 3])),
        "index": lambda x, y: y[:, torch.tensor([[-1, 2], [0, 2]])],
        "written slice": lambda x, y: y.slice_scatter(x[:, :2], 1, -4, -2),
        "written row": lambda x, y: y.select_scatter(x[..., 0], 3, -1),
        "add": lambda x, y: torch.add(x, y[:, :, :1], alpha=-2),
        "sub": lambda x, y: 1 - (y - x[0, 0]),
        "mul": lambda x, y: x * y * torch.linspace(-1, 2, 8),
        "div": lambda x, y: x / (y.abs() + 2) / -3,
        "negative divisor": lambda x, y: x / (-2 - y.abs()),
        "extremes": lambda x, y: torch.maximum(x, y) + torch.minimum(x, y * 2),
        "far bound": lambda x, y: torch.minimum(x, torch.full((8,), 1e9)),
        "uneven divisors": lambda x, y: x / torch.tensor([1e-3, 1, 1e3, 5] * 2),
        "where": lambda x, y: torch.where(torch.arange(8) % 3 == 0, x, y),
        "sum": lambda x, y: y.sum((0, 2)),
        "mean of planes": lambda x, y: y.mean((2, 3)),
        "mean of all": lambda x, y: y.abs().mean(),
        "amax": lambda x, y: y.amax((1, 3), keepdim=True),
        "min": lambda x, y: y.min(1).values,
        "softmax": lambda x, y: y.softmax(1),
        "matmul": lambda x, y: x @ y[0].transpose(1, 2),
        "one matrix": lambda x, y: x @ y[0, 0].t(),
        "vector": lambda x, y: y[0, 0, 0] @ x.transpose(2, 3),
    }
    return {name: lambda x, y, case=case: case(x, F.max_pool2d(y, 3, 1, 1)) for name, case in cases.items()}


def activation_cases():
    functions = [F.relu, F.relu6, F.hardsigmoid, F.hardswish, F.silu, F.gelu, F.leaky_relu, F.elu, F.selu]
    functions += [torch.sigmoid, torch.tanh, torch.erf, torch.sin, torch.cos, torch.abs, torch.neg]
    cases = {function.__name__: lambda x, y, function=function: function(x) for function in functions}
    return cases | {
        "tanh gelu": lambda x, y: F.gelu(x, approximate="tanh"),
        "exp": lambda x, y: x.clamp(max=1).exp(),
        "square": lambda x, y: x**2,
        "rsqrt": lambda x, y: (x.abs() + 1).rsqrt(),
    }


def attention_cases():
    """On two of [2, 6, 9, 8]."""
    attend = F.scaled_dot_product_attention
    some = torch.rand(9, 9) > 0.3
    some[2] = False
    some_keys = torch.arange(9) % 4 > 0
    ahead, slopes = torch.full((9, 9), -INF).triu(1), torch.randn(6, 1, 9)
    return {
        "plain": lambda x, y: attend(x, y, y),
        "causal": lambda x, y: attend(x, y, x, is_causal=True, scale=0.2),
        "a row that sees nothing": lambda x, y: attend(x, y, x, some),
        "hidden by -inf": lambda x, y: attend(x, y, x, ahead),
        "biased": lambda x, y: attend(x, y, x, slopes),
        "hidden by a computed mask": lambda x, y: attend(
            x, y, x, torch.where(some_keys, y[..., :1].mT * 0, -1e9)
        ),
        "shared heads": lambda x, y: attend(x, y[:, :2], x[:, 2:4], enable_gqa=True),
    }


def edge_cases():
    """Only in float: on every pair of some awkward numbers."""
    functions = [
        torch.sqrt,
        torch.rsqrt,
        torch.log,
        torch.log2,
        torch.log10,
        torch.log1p,
        torch.expm1,
        torch.exp,
    ]
    functions += [
        torch.floor,
        torch.round,
        torch.ceil,
        torch.trunc,
        torch.sign,
        torch.reciprocal,
        torch.isnan,
        torch.isinf,
    ]
    functions += [torch.relu, torch.sigmoid, torch.tanh, F.elu, F.hardsigmoid, F.leaky_relu, torch.logical_not]
    pairs = [
        torch.eq,
        torch.ne,
        torch.lt,
        torch.le,
        torch.gt,
        torch.ge,
        torch.maximum,
        torch.minimum,
        torch.div,
    ]
    pairs += [torch.logical_and, torch.logical_xor]
    cases = {function.__name__: lambda x, y, function=function: function(x) for function in functions}
    cases |= {f"power {power}": lambda x, y, power=power: x**power for power in (3, -2, 0.5, -0.5, 1.7)}
    cases |= {pair.__name__: pair for pair in pairs}

    def both(x, y):
        return torch.stack([x, y], -1)

    return cases | {
        "crossed bounds": lambda x, y: x.clamp(2, 1),
        "tensor bounds": lambda x, y: x.clamp(y, y + 1),
        "amax": lambda x, y: both(x, y).amax(-1),
        "amin": lambda x, y: both(x, y).amin(-1),
        "prod": lambda x, y: both(x, y).prod(-1),
        "var": lambda x, y: both(x, y).var(-1),
        "any": lambda x, y: both(x, y).any(-1),
        "softmax": lambda x, y: both(x, y).softmax(-1),
        "log_softmax": lambda x, y: both(x, y).log_softmax(-1),
        "max pool": lambda x, y: F.max_pool1d(both(x, y), 2),
        "bools as numbers": lambda x, y: (x > 0) * y + (y < 0).float(),
        "masked fill": lambda x, y: x.masked_fill((y > 0) | ~(x < 1), -INF),
    }


def edge_inputs():
    numbers = torch.tensor(
        [0, -0.0, 1, -1, 0.5, -2.5, 7.5, 0.7, 1e-5, -0.015, 200, -200, INF, -INF, float("nan")]
    )
    return tuple(grid.contiguous() for grid in torch.meshgrid(numbers, numbers, indexing="ij"))


@pytest.fixture(scope="module", params=[image_cases, movement_cases, activation_cases, attention_cases])
def family(request, tmp_path_factory):
    torch.manual_seed(0)
    model = Many(request.param()).eval()
    inputs = torch.randn(2, 6, 9, 8), torch.randn(2, 6, 9, 8)
    source = export(model, inputs, tmp_path_factory.mktemp("family") / "model.pt2")
    return source, inputs, dict(zip(model.cases, eager(model, [inputs])[0], strict=True))


def assert_all_match(program, inputs, wants, folder):
    for got, (name, want) in zip(run(program, [inputs], folder)[0], wants.items(), strict=True):
        assert_matches(got, want, name)


def assert_all_near(program, inputs, wants, folder):
    """One rounding of a normal variable to int8 leaves about 40 dB, and a case has up to six."""
    gots = run(program, [inputs], folder)[0]
    found = {name: decibels(got, want) for got, (name, want) in zip(gots, wants.items(), strict=True)}
    assert {name: np.round(db) for name, db in found.items() if not db > 30} == {}


def test_floats_match_pytorch(family, tmp_path):
    source, inputs, wants = family
    assert_all_match(compile_for_tosa(source, tmp_path, "--strict"), inputs, wants, tmp_path)


def test_infinities_and_nans_match_pytorch(tmp_path):
    model, inputs = Many(edge_cases()), edge_inputs()
    program = compile_for_tosa(export(model, inputs, tmp_path / "model.pt2"), tmp_path, "--strict")
    assert_all_match(program, inputs, dict(zip(model.cases, model(*inputs), strict=True)), tmp_path)


def test_integers_lose_only_what_rounding_must(family, tmp_path):
    source, inputs, wants = family
    program = compile_for_tosa(source, tmp_path, *calibration_flags([inputs], tmp_path))
    assert {row["reason"][:41] for row in wick_json("explain", program)["rejected"]} == {
        "it converts between float32 and int8 at t"
    }
    assert_all_near(program, inputs, wants, tmp_path)


@pytest.mark.parametrize("target", ["tosa", "cortex-m"])
def test_what_int8_would_get_wrong_stays_in_float(target, tmp_path):
    odd = torch.tensor([False, True] * 4)
    model = Many(
        {
            "soft cap": lambda x, y: (torch.tanh(x @ y.mT / 0.5) * 0.5).softmax(-1) @ y,
            "added mask": lambda x, y: (x + odd * -1e4).softmax(-1),
            "filled mask": lambda x, y: x.masked_fill(odd, -1e9).softmax(-1),
            "padded": lambda x, y: F.max_pool2d(F.pad(x, (1, 1, 1, 1), value=-1e9), 3),
        }
    )
    inputs = torch.randn(2, 6, 9, 8), torch.randn(2, 6, 9, 8)
    source, program = export(model, inputs, tmp_path / "model.pt2"), tmp_path / "model.pte"
    wick("compile", source, "-o", program, "--target", target, *calibration_flags([inputs], tmp_path))
    assert_all_near(program, inputs, dict(zip(model.cases, model(*inputs), strict=True)), tmp_path)
