"""Writes the samples that tests/c/test_formats.c runs: `python tests/formats/write.py [NAME...]`.

A sample is a folder with a program, its inputs, and `want.npy`, the result of its second call. Released samples
stand for the files that users hold, so one that exists is never written again. A new version or step gets a
new one.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch._higher_order_ops import while_loop
from torch.export import Dim

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "python"))
from harness import Function, decibels, eager, run, save_inputs, wick  # noqa: E402
from tosa_harness import calibration_flags  # noqa: E402


def joined(*results):
    return torch.cat([result.flatten().float() for result in results])


def elementwise():
    def forward(x, ids):
        y, size = x.flip(0), x.abs() + 0.5
        any_sign = [F.relu6, F.gelu, F.silu, F.hardswish, F.hardsigmoid, F.leaky_relu, F.elu]
        any_sign += [
            getattr(torch, name) for name in ["sigmoid", "tanh", "neg", "exp", "erf", "sin", "cos", "expm1"]
        ]
        any_sign += [torch.floor, torch.ceil, torch.round, torch.trunc]
        positive = [torch.sqrt, torch.rsqrt, torch.reciprocal, torch.log, torch.log1p]
        binary = ["sub", "mul", "div", "maximum", "minimum", "eq", "ne", "lt", "le", "gt", "ge"]
        return joined(
            *(function(x) for function in any_sign),
            *(function(size) for function in positive),
            *(getattr(torch, name)(x, y) for name in binary),
            *(F.gelu(x, approximate="tanh"), x**2, x**3, size**1.7, torch.where(~(x > 0), x, y), ids < 2),
        )

    return Function(forward), (torch.randn(5) * 2, torch.tensor([3, 0, 2]))


def text():
    def forward(m, x, ids):
        shared, heads = x.sin(), x.view(1, -1, 2, 4).transpose(1, 2)
        turned = heads * m.cos + torch.cat([-heads[..., 2:], heads[..., :2]], -1) * m.sin
        m.cache.index_copy_(0, ids[:1], x[:1] + m.cache[:1])
        return joined(
            *(layer(shared) for layer in m.projections),
            *(m.table(ids), m.tied(ids), F.linear(x * 2, m.tied.weight), x @ x.T, x.gather(1, ids[:, None])),
            *(F.layer_norm(x, [8]), F.rms_norm(x, [8]), x.softmax(1), x.log_softmax(1), x.cumsum(1), m.cache),
            *(x.sum(1), x.mean(1), x.amax(1), x.amin(1), x.var(1), x.var(1, correction=0)),
            F.scaled_dot_product_attention(turned, heads, heads, is_causal=True),
        )

    members = {
        "projections": nn.ModuleList(nn.Linear(8, width) for width in (17, 3)),
        "table": nn.Embedding(4, 3),
        "tied": nn.Embedding(4, 8),
    }
    buffers = {"cache": torch.randn(4, 8), "cos": torch.randn(4), "sin": torch.randn(4)}
    rows = {0: Dim("rows", min=2, max=9)}
    return Function(forward, **members, **buffers), (torch.randn(3, 8), torch.tensor([0, 3, 2])), (rows, rows)


def narrow():
    def forward(m, x):
        return joined(*(F.gelu(layer(x + n)) for n, layer in enumerate(m.layers, 1)))

    layers = nn.ModuleList(nn.Linear(64, 16).to(dtype).float() for dtype in (torch.bfloat16, torch.float16))
    return Function(forward, layers=layers), (torch.randn(2, 64),)


def images():
    def forward(m, x):
        wide = m.widen(x)
        return joined(
            *(m.strided(x), m.depthwise(wide), m.block(wide.repeat(1, 1, 8, 8))[..., ::9, ::9]),
            *(F.max_pool2d(x, 2), F.avg_pool2d(x, 3, 2, 1), F.adaptive_avg_pool2d(x, 3)),
            F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
            *(F.interpolate(x, (3, 5), mode=mode) for mode in ("nearest", "bilinear", "bicubic")),
        )

    block = nn.Sequential(
        nn.Conv2d(5, 48, 1), nn.ReLU6(), nn.Conv2d(48, 48, 3, 1, 1, groups=48), nn.Conv2d(48, 2, 1)
    )
    layers = {
        "widen": nn.Conv2d(2, 5, 1),
        "strided": nn.Conv2d(2, 17, 3, 2),
        "depthwise": nn.Conv2d(5, 5, 3, groups=5),
    }
    return Function(forward, block=block, **layers), (torch.randn(1, 2, 4, 4),)


def winograd():
    def forward(m, x):
        return joined(
            m.small(x[:, :, :2].repeat(1, 1, 1, 10))[..., 1::19],
            m.large(x.repeat(1, 1, 8, 8))[..., 2::15, 1::15],
        )

    layers = {name: nn.Conv2d(16, 16, 3, padding=1) for name in ("small", "large")}
    return Function(forward, **layers), (torch.randn(1, 16, 4, 4),)


def network():
    def forward(m, x):
        wide = m.widen(x).relu()
        wide = wide + m.depthwise(wide)
        return m.head(F.max_pool2d(wide, 2).mean((2, 3)))

    layers = {"widen": nn.Conv2d(3, 17, 3), "depthwise": nn.Conv2d(17, 17, 3, 1, 1, groups=17)}
    return Function(forward, head=nn.Linear(17, 20), **layers), (torch.randn(1, 3, 6, 6),)


def layers():
    """None reads another's result, which two machines could round to different integers."""

    def forward(m, x, ids):
        heads = [joined(table(ids), F.linear(x + n, table.weight)) for n, table in enumerate(m.tied, 1)]
        return joined(m.plain(x), m.tiny(x * 2).abs() * 1e12, m.table(ids), *heads)

    members = {"plain": nn.Linear(64, 17), "tiny": nn.Linear(64, 17, bias=False)}
    members["tiny"].weight.data *= 1e-12  # such scales need long grids
    tables = {"table": nn.Embedding(4, 64), "tied": nn.ModuleList(nn.Embedding(rows, 64) for rows in (4, 9))}
    return Function(forward, **members, **tables), (torch.randn(2, 64), torch.tensor([3, 1]))


def control_flow():
    def forward(m, x):
        m.total.add_(x.sum(0))
        picked = torch.cond(x.sum() > 0, torch.sin, torch.cos, (m.linear(x),))
        _, doubled = while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 2), (torch.tensor(0), picked))
        return joined(doubled, m.total * x.shape[0])

    model = Function(forward, linear=nn.Linear(8, 3), total=torch.ones(8))
    return model, (torch.randn(3, 8),), ({0: Dim("rows", min=2, max=9)},)


def scalars():
    def forward(m, x):
        y = (m.conv(x).relu() + 1).flatten() - 2
        n = x[0, 0, 0, 0].item()
        return joined(y * ((n + 1) * 3 / 2), *(torch.tensor([flag]) for flag in (n < 0.5, n > 0.5)))

    return Function(forward, conv=nn.Conv2d(2, 3, 3)), (torch.randn(1, 2, 4, 4),)


def branches():
    def forward(m, x):
        y = m.linear(x).softmax(1)
        return joined(torch.cond(x.sum() > 0, torch.sin, torch.cos, (y,)), y.argmax(1), F.layer_norm(x, [8]))

    return Function(forward, linear=nn.Linear(8, 3)), (torch.randn(3, 8),), ({0: Dim("rows", min=2, max=9)},)


# A model and its flags. Calibration's are added for int8. The "stock" ones are ExecuTorch's.
SAMPLES = {
    "cpu-1-elementwise": (elementwise, "--strip"),
    "cpu-1-text": (text, "--strip"),
    "cpu-1-narrow": (narrow, "--strip"),
    "cpu-1-images": (images, "--strip"),
    "cpu-1-winograd": (winograd, "--strip"),
    "cpu-1-winograd-small": (winograd, "--strip --small"),
    "cpu-1-int8": (network, "--quantize int8"),
    "cpu-1-int8-dynamic": (layers, "--quantize int8-dynamic"),
    "cpu-1-int4": (layers, "--quantize int4"),
    "cpu-1-weights": (control_flow, "--weights"),
    "example-1": (scalars, "--target example"),
    "portable": (control_flow, "--target portable"),
    "portable-weights": (network, "--target portable --weights"),
    "reference": (text, "--target reference --strip"),
    "cortex-m": (network, "--target cortex-m --quantize int8"),
    "ethos-u": (network, "--target ethos-u55-128 --quantize int8"),
    "tosa": (network, "--target tosa"),
    "stock": (branches, ""),
    "stock-xnnpack": (network, ""),
}


def exported(model, inputs, dynamic_shapes=None):
    """With no folders in its frames."""
    with torch.no_grad():
        program = torch.export.export(model, inputs, dynamic_shapes=dynamic_shapes and (dynamic_shapes,))
    for module in program.graph_module.modules():
        for node in module.graph.nodes:
            node.meta["stack_trace"] = re.sub(r'File "[^"]*/', 'File "', node.meta.get("stack_trace") or "")
    return program


def write_stock(program, path, delegated):
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()] if delegated else None)
    path.write_bytes(edge.to_executorch().buffer)


def write(name, folder, scratch):
    torch.manual_seed(0)
    make, words = SAMPLES[name]
    model, inputs, *shapes = make()
    path, calls, flags = folder / "model.pte", [inputs] * 2, words.split()
    want = eager(model, calls)[1][0]
    program = exported(model, inputs, *shapes)
    weights = ["--weights", folder / "model.ptd"] if "--weights" in flags else []
    if name.startswith("stock"):
        write_stock(program, path, "xnnpack" in name)
    else:
        torch.export.save(program, scratch / "model.pt2")
        samples = calibration_flags([inputs], scratch)[2:] if "int8" in flags else []
        wick("compile", scratch / "model.pt2", "-o", path, *flags, *weights[1:], *samples)
    save_inputs(folder, inputs)
    if "--quantize" in flags and name != "ethos-u":  # the exact answer is then the file's own
        got = run(path, calls, scratch)[1][0]
        assert decibels(got, want) > 15, name
        want = got
    np.save(folder / "want.npy", want)


def main():
    for name in sys.argv[1:] or SAMPLES:
        if (HERE / name).exists():
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, name)
            folder.mkdir()
            write(name, folder, Path(scratch))
            shutil.move(folder, HERE / name)
        print("wrote", name)


if __name__ == "__main__":
    main()
