"""--target cortex-m: what it lowers, how exactly, and what it says of the rest."""

import numpy as np
import pytest
import torch
import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F
from harness import ROOT, export, refusal, run, save_samples, wick, wick_json
from torch import nn
from torch.export import Dim

ops = torch.ops.quantized_decomposed
DIGITS = ROOT / "examples/digits"
INT8 = ("--quantize", "int8", "--calibrate")


def rounded(x, scale, zero_point=3):
    grid = (scale, zero_point, -128, 127, torch.int8)
    return ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *grid), *grid)


def layer(function, *shape, axis=0, per_channel=True, **window):
    integers = torch.randint(-127, 128, shape, dtype=torch.int8)
    count = shape[axis]
    scales = (1 + torch.rand(count) * per_channel) / (200 * (integers.numel() / count) ** 0.5)
    zeros, bias = torch.zeros(count, dtype=torch.int64), torch.randn(count) / 4
    return lambda x: function(
        x, ops.dequantize_per_channel(integers, scales, zeros, axis, -127, 127, torch.int8), bias, **window
    )


def cases():
    """Functions of an image [batch, 4, 6, 8] and another like it, on grids of their own."""
    conv, lines = layer(F.conv2d, 5, 4, 3, 3, padding=1), layer(F.conv1d, 6, 4, 3, stride=2, dilation=2)
    others = [
        layer(F.conv2d, 6, 2, 2, 3, stride=(2, 1), groups=2),
        layer(F.conv2d, 8, 1, 3, 3, padding=2, dilation=2, groups=4),
        layer(F.conv_transpose2d, 4, 3, 3, 3, axis=1, stride=2, padding=1, output_padding=1),
        layer(F.linear, 7, 8),
        layer(F.linear, 7, 8, per_channel=False),
    ]
    constant = torch.randn(8)
    return [lambda x, y, other=other: other(x) for other in others] + [
        lambda x, y: conv(x).relu(),
        lambda x, y: F.hardtanh(conv(x), -0.5, 0.3),
        lambda x, y: lines(rounded(x.flatten(2), 0.02)),
        lambda x, y: x @ rounded(y.transpose(2, 3), 0.015, -20),
        lambda x, y: x + y,
        lambda x, y: torch.sub(x, y, alpha=0.5).relu(),
        lambda x, y: x * rounded(constant, 0.02),
        lambda x, y: (x * y).clamp(-1, 1),
        lambda x, y: torch.maximum(x, y),
        lambda x, y: torch.minimum(x, y),
        lambda x, y: x * x,
        lambda x, y: x / 3,
        lambda x, y: x.tanh(),
        lambda x, y: F.gelu(x),
        lambda x, y: F.hardswish(x),
        lambda x, y: x.relu(),
        lambda x, y: x.softmax(1),
        lambda x, y: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        lambda x, y: F.max_pool1d(rounded(x.flatten(2), 0.02), 2),
        lambda x, y: F.avg_pool2d(x, 2),
        lambda x, y: F.avg_pool2d(x, 3, 1, 1),
        lambda x, y: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        lambda x, y: F.adaptive_avg_pool2d(x, (2, 4)),
        lambda x, y: x.mean((2, 3)),
        lambda x, y: x.mean((1, 2), keepdim=True),
        lambda x, y: x.amax(2),
        lambda x, y: torch.cat([x, y], 1),
        lambda x, y: x[:, 1:3],
        lambda x, y: x.permute(0, 3, 1, 2),
        lambda x, y: F.pad(x, (1, 2, 0, 3, 1, 0), value=0.5),
        lambda x, y: F.pad(x, (1, 1, 2, 0), mode="reflect"),
        lambda x, y: F.interpolate(x, scale_factor=2),
        lambda x, y: F.pixel_shuffle(x, 2),
    ]


@pytest.mark.parametrize("layout", ["row-major", "channels-last", "any batch"])
def test_each_operator_is_within_a_step_of_pytorch(layout, tmp_path):
    step, functions = 0.025, cases()

    def forward(x, y):
        x = rounded(x, 0.02)
        if layout != "row-major":  # a pool leaves its result channels-last
            x = rounded(F.max_pool2d(x, 2, 1), 0.02)
        return [rounded(function(x, rounded(y, 0.015, -20)), step) for function in functions]

    extra = layout != "row-major"
    inputs = (torch.randn(2, 4, 6 + extra, 8 + extra), torch.randn(2, 4, 6, 8))
    sizes = [{0: Dim("batch", min=1, max=3)}] * 2 if layout == "any batch" else None
    source = export(forward, inputs, tmp_path / "model.pt2", sizes)
    wick("compile", source, "-o", tmp_path / "model.pte", "--target", "cortex-m", "--strict")
    if sizes:
        inputs = tuple(x[:1] for x in inputs)
    (gots,) = run(tmp_path / "model.pte", [inputs], tmp_path)
    for index, (got, want) in enumerate(zip(gots, forward(*inputs), strict=True)):
        steps = np.abs(got - want.numpy()) / step
        assert got.shape == want.shape and steps.max() < 1.01 and steps.mean() < 0.3, index


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    program = tmp_path_factory.mktemp("digits") / "model.pte"
    wick("compile", DIGITS / "model.pt2", "-o", program, "--target", "cortex-m", *INT8, DIGITS, "--strict")
    return program


def test_every_instruction_is_a_kernel_that_knows_its_line(digits):
    (method,) = wick_json("inspect", digits)["methods"]
    names = ["quantize_per_tensor", "quantized_activation", "quantized_conv2d_nhwc", "quantized_conv2d_nhwc"]
    names += ["quantized_max_pool2d_nhwc", "transpose", "quantized_conv2d_nhwc", "dequantize_per_tensor"]
    working = [each for each in method["instructions"] if "view" not in each["op"]]
    assert [each["op"] for each in working] == [f"cortex_m::{name}.out" for name in names]
    assert all("train.py:" in each["source"] and "cortex-m" in each["trace"][-1] for each in working)
    assert all(
        "train.py:" in line["source"] for line in wick_json("profile", digits, DIGITS / "seven.png")["lines"]
    )


@pytest.mark.parametrize("order", [1, -1])
def test_a_diff_sees_through_grids_and_layouts(order, digits):
    handles = wick_json("diff", *[DIGITS / "model.pt2", digits][::order], DIGITS / "seven.png")["handles"]
    assert len(handles) >= 5
    assert all(handle["sqnr_db"] > 25 for handle in handles)


def test_a_float_model_is_never_passed_over_in_silence(tmp_path):
    words = ("compile", DIGITS / "model.pt2", "-o", tmp_path / "model.pte", "--target", "cortex-m")
    assert "took nothing" in wick(*words).stderr
    assert "needs int8 (try --quantize int8" in refusal(*words, "--strict")


def test_what_stays_in_float_says_why(tmp_path):
    model = nn.Sequential(
        nn.Conv2d(2, 4, 3),
        nn.MaxPool2d(2, dilation=2),
        nn.LayerNorm(3),
        nn.ConvTranspose2d(4, 4, 2, groups=2),
        nn.Conv2d(4, 2, 1),
    )
    inputs = (torch.randn(1, 2, 10, 10),)
    save_samples(tmp_path, [inputs])
    source = export(model, inputs, tmp_path / "model.pt2")
    wick("compile", source, "-o", tmp_path / "model.pte", "--target", "cortex-m", *INT8, tmp_path)
    explanation = wick_json("explain", tmp_path / "model.pte")
    assert explanation["delegated"] == 2
    assert [row["reason"] for row in explanation["rejected"]] == [
        "it is dilated; needs a dilation of 1",
        "no cortex_m:: operator does its work",
        "it is transposed and has 2 groups; needs 1",
    ]
    ((got,),) = run(tmp_path / "model.pte", [inputs], tmp_path)
    np.testing.assert_allclose(got, model(*inputs).detach(), atol=0.05)


def test_it_takes_what_an_earlier_target_leaves(tmp_path):
    program = tmp_path / "model.pte"
    source = export(
        lambda x: rounded(F.avg_pool2d(rounded(x * 2 + 1, 0.02), 2), 0.02),
        (torch.randn(1, 2, 4, 4),),
        tmp_path / "model.pt2",
    )
    wick("compile", source, "-o", program, "--target", "example,cortex-m", "--strict")
    called = [each["op"] for each in wick_json("inspect", program)["methods"][0]["instructions"]]
    assert "example" in called[0] and "cortex_m::quantized_avg_pool2d_nhwc.out" in called
    assert "must come last" in refusal("compile", source, "-o", program, "--target", "cortex-m,example")
