"""Tiny models for the fuzzers to start from. Between them they have each kind of the cpu backend's steps."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from harness import Function
from torch import nn, randn
from torch._higher_order_ops import scan, while_loop
from torch.export import Dim


class Model(NamedTuple):
    module: nn.Module
    inputs: tuple
    dynamic_shapes: tuple | None = None


def chain(shape, *layers, dynamic=None):
    model = Function(lambda self, x: self.layers(x), layers=nn.Sequential(*layers))
    return Model(model.eval(), (randn(shape),), dynamic and (dynamic,))


def formula(function: Callable, *inputs, dynamic=None, **members):
    return Model(Function(function, **members).eval(), inputs, dynamic)


def conv(channels, outputs, taps, **options):
    return nn.Conv2d(channels, outputs, taps, padding=taps // 2, **options)


def excited(self, x):
    return self.last(x * self.gate(x.mean((2, 3), keepdim=True)).sigmoid()) + x


def joined(self, x):
    y = self.layer(x).relu()
    return torch.cat([F.max_pool2d(y, 2), F.avg_pool2d(y + x, 2), F.hardswish(y * x)[..., ::2, 1::2]], 1)


def decoder(self, tokens, positions):
    x = F.rms_norm(self.embedding(tokens), [32])
    q, k, v = (layer(x).unflatten(-1, (-1, 8)).transpose(1, 2) for layer in self.projections)
    angles = positions[:, None] * self.frequencies
    q = q * angles.cos() + torch.cat([-q[..., 4:], q[..., :4]], -1) * angles.sin()
    self.keys.index_copy_(2, positions, k)
    self.values.index_copy_(2, positions, v)
    mask = torch.arange(6) <= positions[:, None]
    y = F.scaled_dot_product_attention(q, self.keys, self.values, mask, enable_gqa=True)
    return F.linear(y.transpose(1, 2).flatten(2).repeat(1, 1, 2), self.embedding.weight)


def attention(q, k, mask):
    attend = F.scaled_dot_product_attention
    return attend(q, k, k, mask), attend(q, k, k, mask > 0), attend(q, k, k, is_causal=True)


def flow(self, x):
    self.count.add_(1)
    x.mul_(2)
    chosen = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x * 3, (x,))
    return scan(lambda carry, row: (carry + row, carry * row), self.count.clone(), chosen)


def loop(x):
    return while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x * x), (torch.tensor(0), x))


def views(x, n):
    y = x.clone()
    y[1:, ::2] += x[:-1, :2].flip(0)
    return {"rows": y.reshape(-1, 2)[x.flatten()[::2] > 0], "sizes": (y.shape[0] // 2 + n, y.T.cumsum(1))}


ROWS, SIDE, LENGTH = Dim("rows", max=9), Dim("side", min=4, max=8), Dim("length", min=1, max=4)
PICKS = torch.tensor([[1, 0, 2], [0, 0, 1]])

# These are quantised too, and lowered for devices and by ExecuTorch.
LAYERS = {
    "perceptron": chain((3, 32), nn.Linear(32, 17), nn.GELU(), nn.Linear(17, 3), nn.Softmax(-1)),
    "stem": chain((1, 3, 7, 6), conv(3, 4, 3, stride=2), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
    "filters": chain((1, 8, 4, 5), conv(8, 8, 3, groups=2, dilation=2), nn.ReLU6(), conv(8, 8, 3, groups=8)),
    "joined": formula(joined, randn(1, 8, 4, 4), layer=conv(8, 8, 1)),
}
# These are quantised too.
WEIGHTED = {
    "rows": chain((3, 64), nn.Linear(64, 32), nn.LayerNorm(32), nn.Linear(32, 5), dynamic={0: ROWS}),
    "winograd": chain((1, 16, 8, 8), conv(16, 16, 3), nn.ReLU()),
    "bottleneck": chain((1, 8, 20, 3), conv(8, 16, 1), nn.ReLU(), conv(16, 16, 3, groups=16), conv(16, 8, 1)),
    "sides": chain((1, 8, 5, 5), conv(8, 8, 2), nn.SiLU(), nn.AdaptiveAvgPool2d(2), dynamic={2: SIDE, 3: SIDE}),
    "excited": formula(excited, randn(2, 8, 2, 3), gate=conv(8, 8, 1), last=conv(8, 8, 1)),
    "transposed": chain((1, 4, 3, 3), nn.ConvTranspose2d(4, 2, 2, 2), nn.Flatten(2), nn.Conv1d(2, 3, 3)),
    "lookup": formula(lambda self, x: self.table(x), PICKS, table=nn.Embedding(40, 32)),
    "decoder": formula(
        decoder,
        PICKS[:1],
        torch.arange(3),
        dynamic=({1: LENGTH}, {0: LENGTH}),
        embedding=nn.Embedding(5, 32),
        projections=nn.ModuleList(nn.Linear(32, width, bias=False) for width in (16, 8, 8)),
        frequencies=torch.rand(4).repeat(2),
        keys=torch.zeros(1, 1, 6, 8),
        values=torch.zeros(1, 1, 6, 8),
    ),
}
OTHERS = {
    "attention": formula(attention, randn(1, 2, 5, 4), randn(1, 2, 6, 4), randn(5, 6)),
    "products": formula(lambda x, y: (x @ y.mT, (x * y).exp().where(x > y, 2.0)), randn(2, 3, 4), randn(3, 4)),
    "reductions": formula(lambda x: (x.sum(1), x.var(0), x.amax(2), x.log_softmax(1)), randn(2, 3, 4)),
    "resizes": formula(
        lambda x: [F.interpolate(x, (3, 5), mode=mode) for mode in ("nearest", "bilinear", "bicubic")],
        randn(1, 4, 2, 3),
    ),
    "indices": formula(
        lambda x, at: (x.gather(1, at) * (at < at[:1]), x.cumsum(0)[at] + 1), randn(3, 3), PICKS
    ),
    "flow": formula(flow, randn(3, 4), dynamic=({0: ROWS},), count=torch.ones(4)),
    "loop": formula(loop, randn(2)),
    "views": formula(views, randn(4, 4), 3, dynamic=({0: Dim.AUTO}, Dim.DYNAMIC)),
    "recurrent": formula(lambda self, x: self.layer(x)[0], randn(2, 1, 3), layer=nn.LSTM(3, 2)),
}
