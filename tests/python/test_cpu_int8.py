"""The cpu backend's int8 steps equal plain integer sums bit for bit, on every instruction set."""

import random
from collections import namedtuple
from functools import partial

import numpy as np
import pytest
import torch
import torch.ao.quantization.fx._decomposed  # noqa: F401 (registers the operators)
import torch.nn.functional as F
from cpu_harness import compile_whole, delegated_steps, results_everywhere
from harness import Function, assert_calls_match, eager, refusal, run, save_inputs
from torch.export import Dim

Q = torch.ops.quantized_decomposed
Grid = namedtuple("Grid", "scale zero low high dtype")
# `model` is what gets exported, and `exact` what it must give. An input is a shape and a grid, or None.
Case = namedtuple("Case", "model exact inputs")
# Between them these take every way of a schedule, and lie on either side of the limits of each.
WEIGHTS = [
    *(partial(torch.normal, 0.0, spread) for spread in (12, 25, 32, 38, 45, 300)),
    *(partial(torch.full, fill_value=value) for value in (32, 33, -32, -33, 64, 65, -64, -65, 127, -128)),
]


@pytest.fixture(autouse=True)
def seed():
    random.seed(0)
    torch.manual_seed(0)


def single(number):
    return torch.tensor(number, dtype=torch.float32)


def any_grid(scale=0.05):
    low, high, dtype = random.choice([(-128, 127, torch.int8), (-127, 127, torch.int8), (0, 255, torch.uint8)])
    zero = random.choice([low, high, random.randint(low, high), random.randint(low, high)])
    return Grid(float(single(scale * random.uniform(0.5, 2))), zero, low, high, dtype)


def read(x, grid):
    return Q.dequantize_per_tensor(x, *grid) if grid else x


def write(x, grid):
    return Q.quantize_per_tensor(x, *grid) if grid else x


def exactly_read(x, grid):
    return (x.float() - grid.zero) * single(grid.scale) if grid else x


def exactly_written(x, grid):
    if not grid:
        return x
    return (torch.round(x * (1 / single(grid.scale))) + grid.zero).clamp(grid.low, grid.high).to(grid.dtype)


def modest_bytes(shape, grid):
    """Near the zero point, but for a few strays and a first row that visits every byte, 16 places each."""
    steps = torch.randn(shape) * torch.where(torch.rand(shape) < 0.001, 200, 6)
    x = (steps.round() + grid.zero).reshape(-1, shape[-1] if shape else 1)
    x[0] = grid.low + torch.arange(x.shape[1]) // 16 % 256
    return x.reshape(shape).clamp(grid.low, grid.high).to(grid.dtype)


def sample(shape, grid, kind):
    if not grid:
        extreme = {"high": 3.0, "low": -3.0}.get(kind)
        return torch.full(shape, extreme) if extreme else torch.randn(shape) * 3
    if kind == "random":
        return torch.randint(grid.low, grid.high + 1, shape, dtype=grid.dtype)
    if kind == "modest":
        return modest_bytes(shape, grid)
    return torch.full(shape, getattr(grid, kind), dtype=grid.dtype)


def make_weight(shape, kind, axis=0):
    integers = WEIGHTS[kind % len(WEIGHTS)](shape).round().clamp(-128, 127).to(torch.int8)
    return integers, torch.rand(shape[axis]) / 100 + 0.005


def weight_of(integers, scales, axis=0, zero_points=None):
    return Q.dequantize_per_channel(integers, scales, zero_points, axis, -128, 127, torch.int8)


def check_exactly(cases, folder):
    """Runs the cases as one model, on random inputs, modest ones and each extreme. Returns its steps."""

    def each(part, inputs):
        rest = iter(inputs)
        return [getattr(case, part)(*(next(rest) for _ in case.inputs)) for case in cases]

    calls = [
        tuple(sample(*wanted, kind) for case in cases for wanted in case.inputs)
        for kind in ("random", "modest", "high", "low")
    ]
    program = compile_whole(lambda *inputs: each("model", inputs), calls[0], folder)
    wants = [each("exact", inputs) for inputs in calls]
    for label, gots in results_everywhere(program, calls, folder, integers=True):
        for call, outputs in enumerate(zip(gots, wants, strict=True)):
            for index, (got, want) in enumerate(zip(*outputs, strict=True)):
                np.testing.assert_array_equal(
                    got, want.numpy(), f"{label}, call {call}, case {index}", strict=True
                )
    return delegated_steps(program)


# ---- Layers ----


def layer(function, shape, weight_shape, kind, axis=0, groups=1, adds=True, x_grid=None):
    """With a bias, a residual, a clamp and an output grid, each at random."""
    integers, scales = make_weight(weight_shape, kind, axis)
    result = function(torch.zeros(shape), integers.float()).shape
    channels = (-1,) if function is F.linear else (-1, *[1] * (len(shape) - 2))
    all_scales = scales.repeat(groups if axis else 1)
    bias = random.choice([None, torch.randn(all_scales.shape)])
    x_grid, y_grid = x_grid or any_grid(), random.choice([None, any_grid(integers[0].numel() ** 0.5 / 30)])
    residuals = random.choice([[], [(result, None)], [(result, any_grid())]]) if adds else []
    clamp = random.choice([lambda y: y, F.relu, F.relu6])

    def model(x, *others):
        y = function(read(x, x_grid), weight_of(integers, scales, axis), bias)
        return write(clamp(y + read(others[0], residuals[0][1]) if others else y), y_grid)

    def exact(x, *others):
        y = function(x.double() - x_grid.zero, integers.double()).float()
        y = y * (single(x_grid.scale) * all_scales).view(channels) + (
            0 if bias is None else bias.view(channels)
        )
        return exactly_written(clamp(y + exactly_read(others[0], residuals[0][1]) if others else y), y_grid)

    return Case(model, exact, [(shape, x_grid), *residuals])


def test_linear_layers(tmp_path):
    sizes = [(rows, random.randint(1, 150), random.randint(1, 150)) for rows in (*range(1, 14), 49, 67, 130)]
    sizes += [(5, 1020, 17), (9, 1021, 33), (1, 2050, 70), (66, 1100, 3), (7, 64, 64), (8, 512, 16)]
    cases = [layer(F.linear, (m, k), (n, k), kind) for kind, (m, k, n) in enumerate(sizes)]
    cases += [layer(F.linear, (2, 6, 40), (20, 40), kind) for kind in range(6, len(WEIGHTS))]
    cases += [layer(F.linear, (rows, 65536), (2, 65536), kind) for rows, kind in ((1, -2), (6, -1))]
    steps = check_exactly(cases, tmp_path)
    assert len(steps) == len(cases) and all(step.startswith("int8 linear") for step in steps), steps


def test_rows_on_either_side_of_an_allowance(tmp_path):
    """Where weights are all alike, and so are a run's bytes, the bound on their sum has no slack."""
    sizes = [(32, 4096, kind) for kind in (-1, -2, -3, -4, -8, 2)] + [(33, depth, 1) for depth in (20, 24, 27)]
    cases = [
        layer(F.linear, (m, k), (17, k), kind, x_grid=Grid(0.03125, zero, -128, 127, torch.int8))
        for m, k, kind in sizes
        for zero in (-128, -100, 110)
    ]
    check_exactly(cases, tmp_path)


def random_convolution(kind):
    dims, groups = random.choice([1, 2, 2]), random.choice([1, 1, 2, 3])
    taps, stride, dilation = ([random.randint(1, most) for _ in range(dims)] for most in (4, 3, 2))
    padding = [random.randint(0, 3) for _ in taps]
    channels, columns = random.choice([2, 3, 5, 8, 19, 40, 70]), random.randint(1, 70)
    shape = random.randint(1, 2), groups * channels, *(random.randint(7, 13) for _ in taps)
    function = partial(
        (F.conv1d, F.conv2d)[dims - 1], stride=stride, padding=padding, dilation=dilation, groups=groups
    )
    return layer(function, shape, (groups * columns, channels, *taps), kind)


def test_convolutions(tmp_path):
    cases = [random_convolution(kind) for kind in range(20)]
    cases += [
        layer(partial(F.conv2d, stride=2, padding=3), (1, 3, 30, 31), (24, 3, 7, 7), 3),
        layer(F.conv2d, (2, 24, 9, 9), (100, 24, 1, 1), 2),
        layer(partial(F.conv2d, padding=1), (1, 130, 7, 7), (40, 130, 3, 3), 1),
        layer(partial(F.conv2d, groups=4), (1, 4, 8, 8), (8, 1, 3, 3), 4),
        layer(partial(F.conv_transpose2d, stride=2, padding=1), (2, 6, 5, 6), (6, 20, 4, 3), 3, axis=1),
        layer(partial(F.conv_transpose1d, stride=3, groups=2), (1, 6, 9), (6, 5, 4), 4, axis=1, groups=2),
    ]
    steps = check_exactly(cases, tmp_path)
    assert all(step.startswith(("int8 conv", "int8 transposed conv", "copy")) for step in steps), steps


def test_convolutions_in_winograds_form(tmp_path):
    cases = [
        layer(partial(F.conv2d, padding=padding), shape, (columns, shape[1], 3, 3), kind)
        for shape, columns, padding, kind in [
            ((1, 64, 14, 14), 70, 1, 5),
            ((2, 96, 9, 35), 5, (0, 2), 3),
            ((3, 128, 9, 11), 16, 1, 4),
            ((1, 1024, 6, 6), 2, 1, -1),  # the most channels
            ((1, 1024, 6, 6), 2, 1, -2),
        ]
    ]
    check_exactly(cases, tmp_path)


def test_depthwise_convolutions(tmp_path):
    def depthwise(kind, channels, size, taps, **options):
        function = partial((F.conv1d, F.conv2d)[len(size) - 1], groups=channels, **options)
        return layer(function, (2, channels, *size), (channels, 1, *taps), kind, adds=False)

    cases = [
        depthwise(5, 72, (17, 60), (3, 3), padding=1),
        depthwise(4, 35, (30, 59), (3, 3), padding=1, stride=2),
        depthwise(-1, 64, (7, 7), (5, 5), padding=2),
        depthwise(5, 16, (14, 14), (5, 5), padding=2, stride=2),
        depthwise(5, 3, (20, 9), (3, 2), padding=(9, 40), dilation=(3, 2), stride=(2, 1)),
        depthwise(5, 130, (70,), (7,), padding=3),
        depthwise(-1, 2, (17, 33), (16, 32)),  # the most taps whose sums float32 holds
        depthwise(-2, 2, (24, 24), (23, 23)),
    ]
    steps = check_exactly(cases, tmp_path)
    assert sum(step.startswith("int8 depthwise") for step in steps) == len(cases), steps


def rounded(x, span):
    if span == "rows":
        grid = Q.choose_qparams_per_token_asymmetric(x, torch.int8)
        q = Q.quantize_per_token(x, *grid, -128, 127, torch.int8)
        return Q.dequantize_per_token(q, *grid, -128, 127, torch.int8, torch.float32)
    limits = -127 if span == "symmetric" else -128, 127
    choose = Q.choose_qparams_symmetric if span == "symmetric" else Q.choose_qparams
    grid = choose.tensor(x, *limits, 1e-7, torch.int8)
    q = Q.quantize_per_tensor.tensor(x, *grid, *limits, torch.int8)
    return Q.dequantize_per_tensor.tensor(q, *grid, *limits, torch.int8)


def exact_steps(x, span):
    """q - zero point, and the scale."""
    dims = -1 if span == "rows" else tuple(range(x.dim()))
    low, high = x.amin(dims, keepdim=True).clamp(max=0), x.amax(dims, keepdim=True).clamp(min=0)
    if span == "symmetric":
        scale = torch.maximum(-low, high) / 127
        return torch.round(x * (1 / scale)).clamp(-127, 127), scale
    scale = (high - low) / 255
    zero = (-128 - torch.round(low / scale)).clamp(max=127)
    return (torch.round(x * (1 / scale)) + zero).clamp(-128, 127) - zero, scale


def projections(shape, widths, span, kind):
    layers = [(*make_weight((width, shape[-1]), kind), torch.randn(width)) for width in widths]

    def model(x):
        return torch.cat([F.linear(rounded(x, span), weight_of(w, s), bias) for w, s, bias in layers], -1)

    def exact(x):
        steps, scale = exact_steps(x, span)
        return torch.cat(
            [F.linear(steps.double(), w.double()).float() * (scale * s) + b for w, s, b in layers], -1
        )

    return Case(model, exact, [(shape, None)])


def test_inputs_that_are_rounded_at_run_time(tmp_path):
    cases = [
        projections((rows, random.randint(1, 200)), [random.randint(1, 200)], "rows", rows)
        for rows in range(1, 7)
    ]
    cases += [projections((2, 35, 96), [70, 5, 64], span, 3) for span in ("rows", "tensor", "symmetric")]
    cases += [projections((1, 1100), [130, 64], "rows", -1)]
    steps = [step for step in check_exactly(cases, tmp_path) if step != "cat"]
    assert len(steps) == len(cases) and steps.count("int8 linear | linear | linear") == 3, steps


def test_a_row_that_is_not_finite_spoils_only_its_own_results(tmp_path):
    case, x = projections((4, 40), [20], "rows", 3), torch.randn(4, 40)
    x[0, 39], x[1, 3], x[2] = torch.nan, -torch.inf, 0
    program = compile_whole(case.model, (x,), tmp_path)
    for label, ((got,),) in results_everywhere(program, [(x,)], tmp_path, integers=True):
        assert np.isnan(got[:2]).all(), label
        assert_calls_match([[got[2:]]], eager(case.model, [(x[2:],)]), label)


# ---- Between layers ----


def between(function, *shapes, grids=None, exact=None):
    *reads, result = grids or [any_grid() for _ in range(len(shapes) + 1)]
    return Case(
        lambda *xs: write(function(*map(read, xs, reads)), result),
        lambda *xs: exactly_written(exact(*xs) if exact else function(*map(exactly_read, xs, reads)), result),
        list(zip(shapes, reads, strict=True)),
    )


def average(function, shape, divisor):
    x_grid = any_grid()

    def exact(x):
        return torch.round(function(x.double() - x_grid.zero) * divisor).float() * (
            single(x_grid.scale) / divisor
        )

    return between(function, shape, grids=[x_grid, any_grid()], exact=exact)


def test_conversions_arithmetic_pools_and_moves(tmp_path):
    image, same, unsigned = (
        (2, 37, 9, 10),
        Grid(0.25, -3, -128, 127, torch.int8),
        Grid(0.5, 9, 0, 255, torch.uint8),
    )
    cases = [
        between(lambda x: x, (3, 1001), grids=[None, any_grid()]),
        between(lambda x: x.t(), (300, 5), grids=[None, any_grid()]),
        between(lambda x: x[:, ::2], (3, 77), grids=[any_grid(), None]),
        between(lambda x: x, (), grids=[same, unsigned]),
        between(lambda a, b: F.relu(a + b), image, image),
        between(lambda a, b: torch.sub(a, b, alpha=2), (5, 1), (70,)),
        between(torch.mul, image, (2, 37, 1, 1)),
        between(lambda x: F.leaky_relu(x, 0.25), image),
        between(lambda x: x.abs().t(), (33, 9)),
        between(partial(F.max_pool2d, kernel_size=3, stride=2, padding=1), image, grids=[same, same]),
        between(partial(F.max_pool2d, kernel_size=2, dilation=2), (1, 130, 6, 5), grids=[unsigned, unsigned]),
        between(partial(F.max_pool1d, kernel_size=2), (2, 3, 9)),
        average(partial(F.avg_pool2d, kernel_size=3, stride=2, padding=1), image, 9),
        average(partial(F.adaptive_avg_pool2d, output_size=1), (2, 70, 7, 7), 49),
        average(lambda x: x.mean((2, 3)), image, 90),
        between(lambda a, b: torch.cat([a, b], 1), image, image, grids=[same, unsigned, same]),
        between(lambda x: F.pad(x, (1, 2, 0, 1)).flatten(1), image, grids=[same, same]),
    ]
    steps = set(check_exactly(cases, tmp_path))
    assert {"int8 add+relu", "int8 sub", "int8 mul", "int8 leaky_relu", "int8 max_pool", "int8 mean"} <= steps
    assert {"int8 avg_pool", "int8 adaptive_avg_pool", "requantise"} <= steps


def test_a_network_keeps_its_bytes_in_place_at_any_size(tmp_path):
    grid = Grid(0.125, -20, -128, 127, torch.int8)
    weights = [make_weight(shape, 0) for shape in ((16, 3, 3, 3), (8, 16, 3, 3), (24, 1, 3, 3), (70, 24, 3, 3))]

    def convolve(q, index, activation, **options):
        return write(
            activation(F.conv2d(read(q, grid), weight_of(*weights[index]), padding=1, **options)), grid
        )

    def model(x):
        stem = convolve(write(x, grid), 0, F.hardswish)
        joined = write(torch.cat([read(stem, grid), read(convolve(stem, 1, F.silu), grid)], 1), grid)
        return convolve(joined, 2, F.gelu, groups=24), convolve(joined, 3, F.silu)

    calls = [(torch.randn(1, 3, height, width),) for height, width in ((20, 20), (3, 41))]
    program = compile_whole(model, calls[0], tmp_path, [{2: Dim.DYNAMIC, 3: Dim.DYNAMIC}])
    layers = ["conv 3x3+hardswish", "conv 3x3+silu", "depthwise 3x3+gelu", "conv 3x3+silu"]
    assert delegated_steps(program) == ["quantise", *(f"int8 {name}" for name in layers), "copy", "copy"]
    for label, gots in results_everywhere(program, calls, tmp_path, integers=True):
        for outputs, inputs in zip(gots, calls, strict=True):
            for got, want in zip(outputs, model(*inputs), strict=True):
                apart = np.abs(got.astype(int) - want.numpy())
                assert apart.max() <= 1 and apart.mean() < 0.01, label  # a tie may fall either way


# ---- What is stored ----


def test_embeddings_are_int8_and_a_tied_one_is_stored_once(tmp_path):
    (tied, tied_scales), (own, own_scales) = make_weight((1001, 301), 5), make_weight((1001, 99), 5)

    def model(self, tokens):
        table = weight_of(self.tied, tied_scales)
        x = F.embedding(tokens, table)
        return x, F.embedding(tokens, weight_of(own, own_scales)), F.linear(rounded(x, "rows"), table)

    module, calls = Function(model, tied=tied), [(torch.tensor([[0, 17, 1000]]),)]
    program = compile_whole(module, calls[0], tmp_path)
    assert program.stat().st_size < 0.3 * 4 * (tied.numel() + own.numel())
    for label, (got,) in results_everywhere(program, calls, tmp_path, integers=True):
        for one, want in zip(got[:2], module(*calls[0]), strict=False):
            np.testing.assert_array_equal(one, want.numpy(), label)
    assert "index 1001 is out of range" in refusal("run", program, *save_inputs(tmp_path, [calls[0][0] + 1]))


def test_weights_that_float_steps_read_are_stored_as_integers(tmp_path):
    grid, shifts = any_grid(), torch.randint(-9, 9, (64,))
    shapes = (64, 64, 3, 3), (64, 64, 3, 3), (64, 64, 3, 3), (64, 640), (16, 65537), (64, 640)
    plain, shifted, transposed, matrix, deep, factor = weights = [make_weight(shape, 3) for shape in shapes]

    def model(image, rows, long):
        return (
            F.conv2d(image, weight_of(*plain), padding=1),
            F.conv2d(read(write(image, grid), grid), weight_of(*shifted, 0, shifts)),
            F.conv_transpose2d(image, weight_of(*transposed), stride=2),
            F.linear(read(write(rows, grid), grid), weight_of(*matrix, 0, shifts)),
            F.linear(read(write(long, grid), grid), weight_of(*deep)),
            rows[0] * weight_of(*factor),
        )

    calls = [(torch.randn(1, 64, 16, 16), torch.randn(3, 640), torch.randn(1, 65537))]
    program = compile_whole(model, calls[0], tmp_path)
    assert_calls_match(run(program, calls, tmp_path), eager(model, calls))
    assert program.stat().st_size < sum(integers.numel() for integers, _ in weights) + 3 * matrix[0].numel()
    assert "expand weight" in delegated_steps(program)
