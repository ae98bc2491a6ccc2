"""The steps of random networks. Each maker takes a random source and an operand, and gives a function."""

import torch
from torch.nn import functional as F

DTYPES = [
    torch.bool,
    torch.uint8,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.float16,
    torch.bfloat16,
    torch.float64,
]


def weights(*sizes):
    return torch.randn(sizes) * torch.Size(sizes[1:]).numel() ** -0.5


def convolution(rng, x):
    channels, rank = x.shape[1], x.dim() - 2
    groups = rng.choice([1, 1, 1, channels, 2 if channels % 2 == 0 else 1])
    out = groups * rng.choice([1, 1, 2] if groups > 2 else [3, 8, 16, 24, 40])
    kernel = (
        [rng.choice([1, 3, 3, 5, 2])] * rank if rng.random() < 0.8 else [rng.randint(1, 4) for _ in range(rank)]
    )
    options = {"stride": rng.choice([1, 1, 2]), "padding": rng.choice([0, kernel[0] // 2, kernel[0] // 2, 1])}
    if rng.random() < 0.2:
        options = {
            key: [rng.randint(least, 3) for _ in range(rank)] for key, least in (("stride", 1), ("padding", 0))
        }
    options |= {"dilation": rng.choice([1, 1, 1, 2]), "groups": groups}
    bias = rng.choice([None, torch.randn(out)])
    if rng.random() < 0.1:
        options |= {"stride": 1, "padding": "same"}
    elif rng.random() < 0.15:
        weight = weights(channels, out // groups, *kernel) / channels
        return lambda x: (F.conv_transpose1d, F.conv_transpose2d)[rank - 1](x, weight, bias, **options)
    weight = weights(out, channels // groups, *kernel)
    return lambda x: (F.conv1d, F.conv2d)[rank - 1](x, weight, bias, **options)


def linear(rng, x):
    weight = weights(rng.choice([1, 5, 16, 33, x.shape[-1]]), x.shape[-1])
    bias = rng.choice([None, torch.randn(len(weight))])
    return rng.choice([lambda x: F.linear(x, weight, bias), lambda x: x @ weight.T])


def norm(rng, x):
    stats, gain = torch.rand(4, x.shape[1]) + 0.5, torch.randn(x.shape[-1])
    return rng.choice(
        [
            lambda x: F.batch_norm(x, *stats),
            lambda x: F.layer_norm(x, gain.shape, gain, gain, eps=0.1),
            lambda x: F.rms_norm(x, gain.shape, eps=0.1) * gain,
            lambda x: F.group_norm(x, 1, stats[0], stats[1], eps=0.1),
        ]
    )


def activation(rng, x):
    per_channel = torch.randn(x.shape[1], *[1] * (x.dim() - 2))
    simple = [F.relu, F.relu, F.relu6, F.gelu, F.silu, F.hardswish, torch.sigmoid, torch.tanh, F.leaky_relu]
    return rng.choice(
        [*simple, lambda x: x * per_channel, lambda x: per_channel - x, lambda x: x.clone().relu_()]
    )


def pooling(rng, x):
    size, stride, ceil = rng.randint(2, 3), rng.randint(1, 2), rng.random() < 0.3
    return rng.choice(
        [
            lambda x: F.max_pool2d(x, size, stride, size // 2, ceil_mode=ceil),
            lambda x: F.avg_pool2d(x, size, stride, size // 2, ceil, count_include_pad=stride == 1),
            lambda x: F.adaptive_avg_pool2d(x, size - 1),
            lambda x: F.interpolate(x, scale_factor=2, mode="bilinear" if ceil else "nearest"),
            lambda x: F.pad(x, (1, stride, 0, 2), value=0.5 * ceil),
        ]
    )


def movement(rng, x):
    dim, order = rng.randrange(1, x.dim()), [0, *rng.sample(range(1, x.dim()), x.dim() - 1)]
    return rng.choice(
        [
            lambda x: x.permute(order),
            lambda x: x.transpose(1, -1),
            lambda x: x.flatten(dim - (dim > 1), dim),
            lambda x: x.unflatten(dim, (2, -1)),
            lambda x: x.narrow(dim, 1, x.shape[dim] - 1),
            lambda x: x.chunk(2, dim)[0],
            lambda x: x[..., ::2],
            lambda x: x.select(dim, -1),
            lambda x: x.unsqueeze(dim).expand(*x.shape[:dim], 2, *x.shape[dim:]),
            lambda x: x.flip(dim),
            lambda x: x.roll(1, dim),
            lambda x: x.narrow(dim, 0, 1),
            lambda x: x.repeat_interleave(2, dim),
            lambda x: x.unfold(dim, 2, 2),
        ]
    )


def reduction(rng, x):
    dims, keep = rng.sample(range(1, x.dim()), rng.randint(1, min(2, x.dim() - 1))), rng.random() < 0.7
    return rng.choice(
        [
            lambda x: x.mean(dims, keep),
            lambda x: x.amax(dims, keep),
            lambda x: x.softmax(dims[0]),
            lambda x: x * x.mean(dims, True).sigmoid(),
            lambda x: x.cumsum(dims[0]) / x.shape[dims[0]],
        ]
    )


def pair(rng, x):
    dim = rng.randrange(1, x.dim())
    return rng.choice(
        [
            lambda x, y: x + y,
            lambda x, y: x + y,
            lambda x, y: (x + y).relu(),
            lambda x, y: x * y.sigmoid(),
            lambda x, y: torch.maximum(x, y),
            lambda x, y: torch.cat([x, y], dim),
            lambda x, y: torch.cat([y, x], 1),
            lambda x, y: x.tanh() @ y.mT / x.shape[-1],
            lambda x, y: y.mean(dim, True) - x,
            lambda x, y: x * y[0].select(dim - 1, 0).unsqueeze(dim - 1).cos(),
            lambda x, y: x.amax(dim, True) + y.mean(-1, True),
        ]
    )


def attention(rng, x):
    heads, groups = rng.choice([(1, 1), (2, 2), (2, 1), (4, 2), (4, 1)])
    window, scale = rng.randint(0, 5), rng.choice([None, 0.3])
    kind = rng.choice(["none", "causal", "window", "bias"])

    def attend(x, y):
        q, k, v = x.tanh(), y.tanh(), y
        if x.dim() == 3:
            q, k, v = (t.unflatten(-1, (heads, -1)).transpose(1, 2) for t in (q, k, v))
            k, v = k[:, :groups], v[:, :groups, :, window:]
        distance = torch.arange(q.shape[2])[:, None] - torch.arange(k.shape[2])
        mask = {"window": distance >= -window, "bias": distance * -0.1}.get(kind)
        return F.scaled_dot_product_attention(
            q, k, v, mask, 0.0, kind == "causal", scale=scale, enable_gqa=True
        )

    return attend


def written_out(rng, x):
    """Patterns that the compiler fuses. They give their intermediate values too, for later steps to share."""
    gain = torch.randn(x.shape[-1])

    def rms_norm(x, y):
        scale = torch.rsqrt((mean := x.pow(2).mean(-1, True)) + 0.1)
        return mean, scale, (normal := x * scale), normal * gain

    def layer_norm(x, y):
        centred = x - x.mean(-1, True)
        return centred, (variance := centred.pow(2).mean(-1, True)), centred / torch.sqrt(variance + 0.1) + gain

    def attention(x, y):
        shares = (scaled := (scores := x.tanh() @ y.tanh().mT) / 4).softmax(-1)
        return scores, scaled, shares, shares @ y

    def gelu(x, y):
        return (half := x * 0.5), (step := 1 + torch.erf(x / 2**0.5)), half * step

    def swiglu(x, y):
        return (gate := x.sigmoid()), (silu := x * gate), silu * y.tanh()

    def rotary(x, y):
        first, second = x.chunk(2, -1)
        return (turned := torch.cat([-second, first], -1)), x * gain.cos() + turned * gain.sin()

    return rng.choice([rms_norm, layer_norm, attention, gelu, swiglu, rotary])


def write(rng, x):
    """Changes an earlier value in place, and so each view of it."""
    dim = rng.randrange(1, x.dim())
    view = rng.choice(
        [lambda x: x, lambda x: x.narrow(dim, 1, 1), lambda x: x.mT[..., ::2], lambda x: x[:, -1:]]
    )
    change = rng.choice(
        [
            lambda x, y: x.add_(y),
            lambda x, y: x.copy_(y),
            lambda x, y: x.clamp_(0, 2),
            lambda x, y: x.fill_(1),
            lambda x, y: x.mul_(2),
            lambda x, y: x.index_fill_(dim, torch.tensor([0]), 1),
        ]
    )
    return lambda x, y: (change(view(x), view(y).clone()), x)


def cast(rng, x):
    dtype = rng.choice([*DTYPES, torch.float32, torch.int64])
    return lambda x: (x.abs() if dtype == torch.uint8 else x).to(dtype)


def exact(rng, x):
    """Arithmetic that keeps small whole numbers whole, in any dtype."""
    dim, number = rng.randrange(1, x.dim()), rng.choice([2, 3, -2, 2.0])
    return rng.choice(
        [
            lambda x, y: x + y,
            lambda x, y: x * y.amax(dim, True) % 7,
            lambda x, y: x - y[0] * number,
            lambda x, y: x > y,
            lambda x, y: (x == number) | (y != 0),
            lambda x, y: torch.where(x < number, y, x),
            lambda x, y: x.masked_fill(y > 1, 1),
            lambda x, y: torch.minimum(x, y.narrow(dim, 0, 1)),
            lambda x, y: torch.cat([x, y], dim),
            lambda x, y: x.div(number, rounding_mode="floor"),
            lambda x, y: x.clamp(0, 1).sum(dim, True),
            lambda x, y: (x > 1).cumsum(dim),
            lambda x, y: x.gather(dim, (y > 0).long()),
            lambda x, y: x.sort(dim).values,
            lambda x, y: x.argmax(dim, True) + y,
            lambda x, y: x.sign() @ y.sign().mT,
        ]
    )


REAL = [convolution] * 5 + [activation, movement, pair] * 4 + [linear, norm, written_out, write] * 2
REAL += [pooling, reduction, attention]
WHOLE = [exact] * 4 + [cast, movement] * 2 + [write]
