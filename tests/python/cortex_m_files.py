"""Files that ExecuTorch writes with its cortex_m:: operators, and what its Python definitions give for them."""

from pathlib import Path

import torch
from executorch.backends.cortex_m.edge_compile_config import cortex_m_edge_compile_config
from executorch.backends.cortex_m.ops import operators
from executorch.backends.cortex_m.passes.cortex_m_pass_manager import CortexMPassManager
from executorch.backends.cortex_m.quantizer.quantizer import CortexMQuantizer
from executorch.exir import to_edge
from harness import Function
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

FOLDER = Path(operators.__file__).parents[1]
ops = torch.ops.cortex_m
HALF = 1 << 30
SCRATCH = torch.zeros(4, dtype=torch.uint8)


def int8(*shape):
    return torch.randint(-128, 128, shape, dtype=torch.int8)


def int32(low, high, count):
    return torch.randint(low, high, (count,), dtype=torch.int32)


def last(x):
    return x.contiguous(memory_format=torch.channels_last)


def spread_out(weight, down, across):
    """A dilation as zeros between the taps, since PyTorch has no dilated convolution of integers."""
    count, height, width, depth = weight.shape
    wide = weight.new_zeros(count, (height - 1) * down + 1, (width - 1) * across + 1, depth)
    wide[:, ::down, ::across] = weight
    return wide


def convolution(op, weight, *window, shift, bias=True, offset=7, limits=(-120, 125)):
    """`shift` is each channel's least; some get one more."""
    count = weight[3] if "depthwise" in str(op) else weight[0]
    weights = (int8(*weight), int32(-4000, 4000, count) if bias else None)
    scales = (int32(HALF, 2 * HALF - 1, count), int32(shift, shift + 2, count))
    scratch = [SCRATCH] * (2 if "transpose" in str(op) else 1)

    def call(x):
        taps, plain = weights[0], list(window)
        if not torch.compiler.is_exporting() and "transpose" not in str(op):
            taps, plain[2] = spread_out(taps, *window[2]), [1, 1]
        return op(x, taps, weights[1], *plain, offset, -3, *scales, *limits, *scratch)

    return call


def linear(count, depth, summed, filter_offset):
    weights, extra = int8(count, depth), int32(-4000, 4000, count)
    extras = (None, extra) if summed else (extra, None)
    return lambda x: ops.quantized_linear(
        x, weights, *extras, 128, filter_offset, 5, [HALF + 9], [-9], 100, -110
    )


def operator_cases():
    """The inputs by name, and rows of an input's name and a function of it."""
    inputs = {
        "image": last(int8(2, 35, 7, 6)),
        "planes": int8(1, 6, 7, 5),
        "grey": int8(1, 1, 9, 8),
        "nhwc": int8(1, 6, 8, 12),
        "rows": int8(2, 5, 211),
        "reals": torch.cat([torch.arange(-300, 300) / 8, torch.randn(99) * 30]),
    }
    other, channels, table = last(int8(2, 35, 7, 6)), int8(1, 35, 1, 1), int8(256)
    right, divisors = int8(2, 7, 211), int8(2, 5, 211) // 8
    one, none, two = [1, 1], [0, 0], [2, 2]
    conv, depthwise, spread = (
        ops.quantized_conv2d,
        ops.quantized_depthwise_conv2d,
        ops.quantized_transpose_conv2d,
    )
    average, greatest = ops.quantized_avg_pool2d, ops.quantized_max_pool2d
    sum_grids = (-20, HALF + 77, -2, 3, HALF + 5, -18, -100, 127)
    return inputs, [
        ("reals", lambda x: ops.quantize_per_tensor(x, 0.25, 3, -100, 127, torch.int8)),
        ("reals", lambda x: ops.quantize_per_tensor(x, 0.003, -7, -32768, 32767, torch.int16)),
        ("image", lambda x: ops.dequantize_per_tensor(x, 0.037, -5, -128, 127, torch.int8)),
        ("image", convolution(conv, (37, 3, 3, 35), one, one, one, shift=-12)),
        ("image", convolution(conv, (34, 1, 1, 35), [2, 1], none, one, shift=-10, bias=False, offset=128)),
        ("image", convolution(conv, (10, 2, 3, 7), [1, 2], [2, 1], [3, 2], shift=-10, offset=-127)),
        ("planes", convolution(conv, (5, 2, 2, 6), two, [0, 0, 1, 1], one, shift=-9)),
        ("grey", convolution(conv, (8, 1, 1, 1), one, one, one, shift=0)),
        ("grey", convolution(conv, (8, 3, 3, 1), one, none, one, shift=-40)),
        ("nhwc", convolution(ops.quantized_conv2d_nhwc, (9, 3, 3, 12), two, [0, 0, 1, 1], one, shift=-11)),
        ("image", convolution(depthwise, (1, 3, 3, 35), one, one, one, 1, shift=-9)),
        ("image", convolution(depthwise, (1, 2, 3, 70), two, [3, 1], two, 2, shift=-9, bias=False)),
        ("planes", convolution(depthwise, (1, 3, 3, 6), one, one, one, 1, shift=-9, offset=128)),
        ("grey", convolution(depthwise, (1, 5, 4, 53), two, [2, 1], one, 53, shift=-9)),
        ("nhwc", convolution(ops.quantized_depthwise_conv2d_nhwc, (1, 3, 3, 12), two, one, one, 1, shift=-9)),
        ("image", convolution(spread, (6, 3, 4, 35), [2, 3], one, [1, 0], one, shift=-10)),
        (
            "nhwc",
            convolution(ops.quantized_transpose_conv2d_nhwc, (5, 2, 2, 12), one, none, none, two, shift=-10),
        ),
        ("rows", linear(33, 211, summed=False, filter_offset=0)),
        ("rows", linear(7, 211, summed=True, filter_offset=-3)),
        ("planes", linear(3, 5, summed=False, filter_offset=11)),
        ("rows", lambda x: ops.quantized_batch_matmul(x, 9, right, -4, 2, HALF + 99, -10, SCRATCH)),
        ("image", lambda x: ops.quantized_add(x, 5, HALF, 0, other, *sum_grids)),
        ("image", lambda x: ops.quantized_add(channels, 5, -HALF, -1, x, *sum_grids)),
        ("image", lambda x: ops.quantized_mul(x, 5, other, -128, 3, HALF + 3, -7)),
        ("image", lambda x: ops.quantized_mul(x, 0, channels, 2, 0, HALF, -5)),
        ("rows", lambda x: ops.quantized_div(x, 3, divisors, 2, -1, 4.5)),
        ("image", lambda x: ops.quantized_activation(x, table)),
        ("image", lambda x: ops.minimum(x, other)),
        ("planes", lambda x: ops.maximum(x, table[:5])),
        ("rows", lambda x: ops.softmax(x, -1, 4, -128, HALF + 12345, 24, -124)),
        ("planes", lambda x: ops.softmax(x, 1, -9, -128, HALF + 777, 21, -992)),
        ("image", lambda x: ops.transpose(x, [2, 0, 3, 1])),
        ("image", lambda x: ops.pad(x, [0, 1, 2, 0], [1, 0, 1, 3], -7)),
        ("planes", lambda x: ops.pad(x, [0, 1, 2, 0], [1, 0, 1, 3], 9)),
        ("grey", lambda x: ops.pad(x, [0, 1, 2, 0], [0, 3, 0, 0], 9)),
        ("rows", lambda x: ops.pad(x, [0, 1, 0, 2], [0, 0, 1, 1], 0)),
        ("image", lambda x: average(x, two, one, one, False, 3, HALF + 987654, -4, SCRATCH)),
        ("image", lambda x: average(x, [7, 6], one, none, False, -128, HALF + 1, -6, SCRATCH)),
        ("planes", lambda x: average(x, [2, 3], two, [0, 1], True, 0, HALF + 55555, 1, SCRATCH)),
        (
            "nhwc",
            lambda x: ops.quantized_avg_pool2d_nhwc(x, [3, 2], two, none, False, 9, HALF + 5, -2, SCRATCH),
        ),
        ("image", lambda x: greatest(x, [3, 2], two, one, one, False, 1, 1, -20, 110)),
        ("planes", lambda x: greatest(x, two, one, none, one, False, 0, 0, -128, 127)),
        ("nhwc", lambda x: ops.quantized_max_pool2d_nhwc(x, two, two, none, one, False, 0, 0, -128, 127)),
    ]


def write_operators(path):
    """A file with an output for each case. Returns its inputs and outputs."""
    named, cases = operator_cases()

    def forward(*inputs):
        return [case(inputs[list(named).index(name)]).contiguous() for name, case in cases]

    inputs = tuple(named.values())
    edge = to_edge(
        torch.export.export(Function(forward), inputs), compile_config=cortex_m_edge_compile_config()
    )
    path.write_bytes(edge.to_executorch().buffer)
    return inputs, forward(*inputs)


def write_keyword_spotter(path):
    """A depthwise-separable network with random weights, through ExecuTorch's own quantiser and passes."""
    layers = [nn.Conv2d(1, 64, (10, 4), 2, (5, 1)), nn.ReLU()]
    for _ in range(2):
        layers += [nn.Conv2d(64, 64, 3, padding=1, groups=64), nn.ReLU(), nn.Conv2d(64, 64, 1), nn.ReLU()]
    model = nn.Sequential(*layers, nn.AvgPool2d((25, 5)), nn.Flatten(), nn.Linear(64, 12)).eval()
    inputs = (torch.randn(1, 1, 49, 10).to(memory_format=torch.channels_last),)
    observed = prepare_pt2e(torch.export.export(model, inputs).module(check_guards=False), CortexMQuantizer())
    observed(*inputs)
    edge = to_edge(
        torch.export.export(convert_pt2e(observed), inputs), compile_config=cortex_m_edge_compile_config()
    )
    edge = edge.transform(CortexMPassManager())
    wants = [edge.exported_program().module()(*inputs)]
    path.write_bytes(edge.to_executorch().buffer)
    return inputs, wants
