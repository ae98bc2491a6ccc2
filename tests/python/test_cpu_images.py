"""The cpu backend's convolutions, pools and resizing, on random shapes."""

import math
import random

import pytest
import torch
import torch.nn.functional as F
from cpu_harness import NATIVE, check_everywhere, compile_whole, delegated_steps
from harness import Function, export, refusal, save_inputs, wick, wick_json
from torch import nn
from torch.export import Dim

ACTIVATIONS = [nn.Identity(), nn.ReLU(), nn.ReLU6(), nn.Hardswish(), nn.SiLU(), nn.LeakyReLU(0.1)]


class Residual(nn.Module):
    def __init__(self, *layers, then=ACTIVATIONS[0]):
        super().__init__()
        self.layers, self.then = nn.Sequential(*layers), then

    def forward(self, x):
        return self.then(self.layers(x) + x)


def check_cases(cases, folder):
    """Runs each (layer, input shape) side by side in one model, and returns its steps."""
    layers, shapes = zip(*cases, strict=True)
    model = Function(
        lambda self, *xs: [layer(x) for layer, x in zip(self.layers, xs, strict=True)],
        layers=nn.ModuleList(layers),
    )
    return delegated_steps(check_everywhere(model.eval(), [[torch.randn(shape) for shape in shapes]], folder))


def random_axis(pick, taps=(1, 2, 3, 5, 7)):
    """Taps, stride, padding, dilation, and an input size that they fit."""
    kernel, dilation, padding = pick(taps), pick([1, 1, 1, 2]), pick([0, 1, 2, 3])
    least = max(1, (kernel - 1) * dilation + 1 - 2 * padding)
    return kernel, pick([1, 1, 2, 3]), padding, dilation, least + pick([0, 1, 6, 15])


def test_convolutions(tmp_path):
    pick = random.Random(0).choice
    cases = []
    for index in range(44):
        conv = pick([nn.Conv2d, nn.Conv2d, nn.Conv2d, nn.Conv1d])
        *geometry, sizes = zip(*(random_axis(pick) for _ in range(1 + (conv is nn.Conv2d))), strict=True)
        groups = pick([1, 1, 1, 3]) if index % 2 else pick([2, 8, 21, 40])
        channels, columns = (
            (pick([1, 3, 9, 20]), pick([1, 8, 13, 16, 40])) if index % 2 else (1, pick([1, 1, 1, 2]))
        )
        layer = conv(groups * channels, groups * columns, *geometry, groups, bias=pick([True, False]))
        cases.append((nn.Sequential(layer, pick(ACTIVATIONS)), (pick([1, 2]), groups * channels, *sizes)))
    cases += [
        (nn.Conv2d(24, 24, taps, stride, taps // 2, groups=24), (1, 24, 9, 37))
        for taps, stride in [(3, 1), (3, 2), (5, 1), (5, 2), (7, 1)]
    ]
    cases += [
        (nn.Conv2d(401, 19, 2), (1, 401, 4, 5)),  # a run longer than a block of depth
        (nn.Conv2d(8, 9, 9, padding=4), (1, 8, 20, 17)),  # more taps and rows than a block
        (nn.Conv2d(50, 150, 1), (1, 50, 1, 1)),
        (Residual(nn.Conv2d(35, 35, 1), then=nn.ReLU()), (2, 35, 18, 19)),
        (nn.Sequential(nn.ZeroPad2d((0, 1, 2, 1)), nn.Conv2d(3, 8, 3, 2)), (1, 3, 8, 10)),
        (nn.Sequential(nn.ZeroPad2d((2, 3, 0, 1)), nn.Conv2d(9, 8, 3, 2)), (1, 9, 8, 10)),
        (nn.Sequential(nn.ConstantPad2d(1, 2.5), nn.Conv2d(9, 8, 3)), (1, 9, 4, 5)),
    ]
    check_cases(cases, tmp_path)


def test_transposed_convolutions(tmp_path):
    pick = random.Random(1).choice

    def axis():
        kernel, stride = pick([(1, 1), (3, 1), (2, 2), (3, 2), (4, 2), (5, 3)])
        return kernel, stride, pick(range((kernel + 1) // 2)), pick(range(stride)), pick([1, 2, 9])

    cases = []
    for conv in [nn.ConvTranspose2d] * 12 + [nn.ConvTranspose1d] * 4:
        *geometry, sizes = zip(*(axis() for _ in range(1 + (conv is nn.ConvTranspose2d))), strict=True)
        groups, channels = pick([1, 1, 2]), pick([1, 5, 18])
        layer = conv(groups * channels, groups * pick([1, 7, 17]), *geometry, groups)
        cases.append((nn.Sequential(layer, pick(ACTIVATIONS)), (pick([1, 2]), groups * channels, *sizes)))
    cases.append((Residual(nn.MaxPool2d(2), nn.ConvTranspose2d(9, 9, 2, 2)), (2, 9, 6, 10)))
    check_cases(cases, tmp_path)


def test_winograd_in_each_form(tmp_path):
    pick = random.Random(2).choice
    cases = [
        (
            nn.Sequential(nn.Conv2d(channels, columns, 3, padding=padding), pick(ACTIVATIONS)),
            (batch, channels, height, width),
        )
        for channels, columns, padding, batch, height, width in [
            (16, 21, 1, 1, 33, 46),
            (19, 40, (0, 2), 2, 13, 9),
            (80, 33, 1, 1, 7, 8),
            (144, 50, 1, 1, 13, 14),
            (128, 48, 1, 1, 2, 39),
            (64, 64, 0, 5, 4, 4),
            (49, 40, 1, 3, 2, 90),
        ]
    ]
    cases.append((Residual(nn.Conv2d(27, 27, 3, padding=1), then=nn.ReLU()), (2, 27, 22, 23)))
    steps = check_cases(cases, tmp_path)
    forms = {step.split("+")[0] for step in steps if "winograd" in step}
    assert forms == {f"winograd F({tile},3){how}" for tile in (2, 4) for how in ("", " in cache")}


def test_narrow_groups_and_dilated_depthwise(tmp_path):
    cases = [
        (
            nn.Conv2d(groups * channels, groups * columns, 3, stride, 1, groups=groups),
            (2, groups * channels, 13, 18),
        )
        for groups, channels, columns in [(8, 4, 4), (5, 8, 8), (7, 3, 5), (3, 24, 24), (2, 32, 16), (11, 1, 2)]
        for stride in (1, 2)
    ]
    cases.append((Residual(nn.Conv2d(24, 24, 3, padding=1, groups=3), then=nn.SiLU()), (1, 24, 16, 16)))
    cases += [
        (nn.Conv2d(19, 19, taps, 1, padding, dilation, groups=19), (1, 19, 14, width))
        for taps, padding, dilation, width in [(3, 2, 2, 31), (5, 0, 3, 40), (3, 7, 6, 2), (3, 1, 4, 7)]
    ]
    assert sum("winograd" in step for step in check_cases(cases, tmp_path)) >= 5


def test_dense_blocks_and_shuffles_spare_their_copies(tmp_path):
    def dense(self, x):
        features = [self.layers[0](x)]
        for layer in self.layers[1:]:
            features.append(layer(torch.cat(features, 1).relu()))
        return self.last(torch.cat(features, 1).unflatten(1, (2, 16)).transpose(1, 2).flatten(1, 2))

    layers = nn.ModuleList(nn.Conv2d(max(8, 8 * index), 8, 1) for index in range(4))
    model = Function(dense, layers=layers, last=nn.Conv2d(32, 8, 1))
    calls = [[torch.randn(2, 8, height, 5)] for height in (6, 3)]
    steps = delegated_steps(check_everywhere(model, calls, tmp_path, [{2: Dim("height", min=2, max=9)}]))
    assert "cat" not in steps
    assert steps.count("copy to channels last") == 1  # the input's


def test_small_keeps_filters_at_their_own_size(tmp_path):
    source = export(nn.Conv2d(64, 64, 3, padding=1), (torch.randn(1, 64, 40, 40),), tmp_path / "model.pt2")
    for name, flags in {"fast": [], "small": ["--small"]}.items():
        wick("compile", source, "-o", tmp_path / name, *flags)
    weight_bytes = 64 * 64 * 9 * 4
    assert (tmp_path / "small").stat().st_size < 1.1 * weight_bytes < (tmp_path / "fast").stat().st_size / 3


def test_chains_by_bands(tmp_path):
    pick = random.Random(3).choice
    cases = []
    for index in range(24):
        stem, wide = index % 3 == 0, pick([5, 16, 40, 75])
        channels = pick([1, 3]) if stem else pick([8, 19])
        first = nn.Conv2d(channels, wide, *(random_axis(pick, (2, 3, 7))[:4] if stem else (1,)))
        middle = [nn.Conv2d(wide, wide, *random_axis(pick, (3, 5))[:4], wide), pick(ACTIVATIONS)]
        if index % 4 == 0:
            middle = [nn.MaxPool2d(pick([2, 3]), pick([1, 2, 3]), pick([0, 1]), ceil_mode=pick([True, False]))]
        last = [nn.Conv2d(wide, pick([8, 13, 24]), 1), pick(ACTIVATIONS)] if index % 2 else []
        sizes = (pick([40, 61]), pick([40, 45])) if stem else (pick([9, 25, 50]), pick([9, 16]))
        cases.append(
            (nn.Sequential(first, pick(ACTIVATIONS), *middle, *last), (pick([1, 2]), channels, *sizes))
        )
    inverted = [nn.Conv2d(12, 72, 1), nn.ReLU6(), nn.Conv2d(72, 72, 3, 1, 1, groups=72), nn.Conv2d(72, 12, 1)]
    cases.append((Residual(*inverted), (1, 12, 60, 11)))
    cases.append(
        (
            nn.Sequential(inverted[0], nn.ZeroPad2d((0, 1, 0, 1)), nn.Conv2d(72, 72, 3, 2, groups=72)),
            (1, 12, 8, 8),
        )
    )
    chains = [step.count(">") for step in check_cases(cases, tmp_path) if ">" in step]
    assert len(chains) == len(cases) and set(chains) == {1, 2}


def test_squeeze_excite_gates_go_into_the_projection(tmp_path):
    def gated(self, x):
        return self.project(self.excite(x.mean((2, 3), keepdim=True)).sigmoid() * x)

    cases = [
        (
            Function(gated, excite=nn.Conv2d(shape[1], shape[1], 1), project=nn.Conv2d(shape[1], columns, 1)),
            shape,
        )
        for shape, columns in [((1, 13, 5, 7), 21), ((3, 40, 9, 9), 48), ((2, 401, 1, 1), 70)]
    ]
    assert check_cases(cases, tmp_path).count("gated conv 1x1") == len(cases)


def test_pools_and_resizing(tmp_path):
    pick = random.Random(4).choice
    layers = []
    for _ in range(8):
        kernel, ceil = pick([2, 3, 5, (3, 2)]), pick([True, False])
        layers += [
            nn.MaxPool2d(kernel, pick([1, 2, 3]), pick([0, 1]), pick([1, 2]), ceil_mode=ceil),
            nn.AvgPool2d(
                kernel, pick([1, 2, 3]), pick([0, 1]), ceil, pick([True, False]), pick([None, None, 7])
            ),
            nn.AdaptiveAvgPool2d((pick([1, 3, 20]), pick([1, 4]))),
        ]
    for mode in ("nearest", "nearest-exact", "bilinear", "bicubic"):
        corners = {"align_corners": True} if mode.startswith("bi") else {}
        layers += [nn.Upsample(scale_factor=(2, 1.7), mode=mode), nn.Upsample((5, 140), mode=mode, **corners)]
    cases = [(layer, (pick([1, 2]), pick([1, 7, 35]), pick([9, 16]), pick([10, 13]))) for layer in layers]
    cases += [
        (layer, (2, 9, 14)) for layer in (nn.MaxPool1d(3, 2, 1), nn.AvgPool1d(4, 3), nn.AdaptiveAvgPool1d(5))
    ]
    check_cases(cases, tmp_path)


def test_nan_and_infinity_pass_through(tmp_path):
    x = torch.randn(1, 9, 12, 12)
    x[0, 0, 1, 1], x[0, 8, 5, 6], x[0, 3, 10, 2] = math.nan, math.inf, -math.inf

    def model(self, x):
        return (
            F.max_pool2d(x, 3, 2, 1),
            self.dense(x).relu(),
            F.relu6(self.depthwise(x)),
            F.max_pool2d(self.wide(x), 2),
        )

    layers = {
        "dense": nn.Conv2d(9, 17, 3),
        "depthwise": nn.Conv2d(9, 9, 3, groups=9),
        "wide": nn.Conv2d(9, 37, 1),
    }
    check_everywhere(Function(model, **layers), [(x,)], tmp_path)


def test_a_network_at_any_batch_and_size(tmp_path):
    def model(self, x):
        x = self.stem(x)
        near = self.winograd(x).relu()
        joined = torch.cat([x, near, self.block(near), near], 1)
        gated = joined * self.gate(joined.mean((2, 3), keepdim=True)).sigmoid()
        return near, self.up(self.norm(gated).relu()), self.head(gated.flatten(2).amax(2))

    norm = nn.BatchNorm2d(64)
    norm.running_mean.normal_(), norm.running_var.uniform_(0.5, 2)
    module = Function(
        model,
        stem=nn.Sequential(nn.Conv2d(3, 16, 5, 1, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
        winograd=nn.Conv2d(16, 16, 3, padding=1),
        block=Residual(nn.Conv2d(16, 48, 1), nn.Conv2d(48, 48, 3, 1, 1, groups=48), nn.Conv2d(48, 16, 1)),
        gate=nn.Conv2d(64, 64, 1),
        norm=norm,
        up=nn.ConvTranspose2d(64, 5, 4, 2, 1),
        head=nn.Linear(64, 70),
    ).eval()
    calls = [(torch.randn(shape),) for shape in [(2, 3, 44, 30), (1, 3, 5, 5), (4, 3, 7, 64), (2, 3, 44, 30)]]
    sizes = {0: Dim("batch", max=4), 2: Dim("height", min=5, max=64), 3: Dim("width", min=5, max=64)}
    steps = delegated_steps(check_everywhere(module, calls, tmp_path, [sizes]))
    assert steps.count("cat") == 1  # only the repeated part is copied


@pytest.mark.parametrize(
    ("layer", "shape", "reason"),
    [
        (nn.ConvTranspose2d(2, 2, 2, 3), (1, 2, 3, 3), "2 taps, stride 3 and dilation 1; needs"),
        (nn.Conv2d(2, 2, 1).double(), (1, 2, 3, 3), "is float64; needs float32"),
    ],
)
def test_a_refusal_gives_the_limit_and_the_value(tmp_path, layer, shape, reason):
    source = export(layer, (torch.randn(shape, dtype=layer.weight.dtype),), tmp_path / "model.pt2")
    assert any(reason in row["reason"] for row in wick_json("explain", source)["rejected"])


def test_a_missing_instruction_set_is_an_error(tmp_path):
    x = torch.randn(1, 2, 3, 3)
    program = compile_whole(nn.Conv2d(2, 2, 1), (x,), tmp_path)
    lacking = "avx2" if "neon" in NATIVE else "neon"
    assert f"cpu.isa is {lacking}, which this machine lacks" in refusal(
        "run", program, *save_inputs(tmp_path, [x]), "--option", f"cpu.isa={lacking}"
    )
