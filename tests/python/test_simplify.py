"""Each rewrite gives PyTorch's numbers, fires where it should, and stays away where it must."""

import math

import pytest
import torch
from harness import Function, check, graph_after, operators_in
from torch import nn
from torch.nn import functional as F

SHAPE_OPERATORS = {"view", "permute"}


def simplified(model, calls, folder, **options):
    check(model, calls, folder, targets=("reference", "cpu"), **options)
    graph = graph_after("simplify", folder / "model.pt2", folder)
    return [name for name in operators_in(graph) if name not in SHAPE_OPERATORS]


def trained(norm):
    norm.running_mean = torch.randn(norm.num_features)
    norm.running_var = torch.rand(norm.num_features) + 0.25
    nn.init.normal_(norm.weight)
    nn.init.normal_(norm.bias)
    return norm.eval()


def test_written_out_activations_are_recognised(tmp_path):
    def model(a, b, c, d, e, f):
        return (
            a * 0.5 * (1 + torch.erf(a / math.sqrt(2))),
            0.5 * b * (1 + torch.tanh(math.sqrt(2 / math.pi) * (b + 0.044715 * torch.pow(b, 3)))),
            0.5 * c * (1 + torch.tanh(c * 0.7978845608 * (1 + 0.044715 * c * c))),
            torch.sigmoid(d) * d,
            e * F.relu6(e + 3) / 6,
            F.relu6(f + 3) / 6,
        )

    inputs = tuple(torch.randn(6, 3, 17) * 3)
    assert simplified(model, [inputs], tmp_path) == ["gelu"] * 3 + ["silu", "hardswish", "hardsigmoid"]


def test_lookalike_activations_are_left_alone(tmp_path):
    def model(x, y):
        return (
            x * 0.5 * (1 + torch.erf(x / 1.4)),
            x * 0.5 * (1 + torch.erf(y / math.sqrt(2))),
            x * torch.sigmoid(1.702 * x),
            y * F.relu6(y + 2) / 6,
            y * (2 + torch.sigmoid(y)),
        )

    names = simplified(model, [tuple(torch.randn(2, 40) * 3)], tmp_path)
    assert not {"gelu", "silu", "hardswish", "hardsigmoid"} & set(names)


def test_written_out_norms_are_recognised(tmp_path):
    def model(self, x, y, z):
        mean = x.mean(-1, keepdim=True)
        by_mean = (x - mean) / torch.sqrt((x - mean).pow(2).mean(-1, keepdim=True) + 1e-5)
        by_var = (y - y.mean(-1, keepdim=True)) * torch.rsqrt(y.var(-1, correction=0, keepdim=True) + 1e-6)
        rms = z * torch.rsqrt((z * z).mean(-1, keepdim=True) + 1e-6)
        return self.gain * by_mean + self.shift, by_var + self.shift, rms * self.gain

    module = Function(model, gain=torch.randn(12), shift=torch.randn(12))
    assert simplified(module, [tuple(torch.randn(3, 2, 5, 12))], tmp_path) == ["layer_norm"] * 2 + ["rms_norm"]


def test_lookalike_norms_are_left_alone(tmp_path):
    def model(x):
        unbiased = (x - x.mean(-1, keepdim=True)) / torch.sqrt(x.var(-1, keepdim=True) + 1e-5)
        return (
            unbiased,
            x * torch.rsqrt((x * x).mean(0, keepdim=True) + 1e-6),
            x * torch.rsqrt((x * x).mean(1) + 1),
        )

    assert not {"layer_norm", "rms_norm"} & set(simplified(model, [(torch.randn(6, 6),)], tmp_path))


ATTENTIONS = {
    "unmasked": lambda q, k, v, visible: torch.softmax(q @ k.mT / 3, -1) @ v,
    "filled": lambda q, k, v, visible: ((q * 0.3) @ k.mT).masked_fill(~visible, -math.inf).softmax(-1) @ v,
    "lowest": lambda q, k, v, visible: torch.where(visible, q @ k.mT, torch.finfo().min).softmax(3) @ v,
    "added": lambda q, k, v, visible: (visible.float().log() + q @ k.mT * 0.5).softmax(-1) @ v,
    "fused": lambda q, k, v, visible: F.scaled_dot_product_attention(q, k, v, visible),
}


@pytest.mark.parametrize("name", ATTENTIONS)
def test_written_out_attention_is_recognised_and_keeps_its_hidden_rows(name, tmp_path):
    causal = torch.ones(5, 5, dtype=torch.bool).tril()
    calls = [(*torch.randn(3, 2, 3, 5, 8), visible) for visible in (causal, causal.tril(-1))]
    names = simplified(ATTENTIONS[name], calls, tmp_path, form="core")
    assert names.count("scaled_dot_product_attention") == 1
    assert "matmul" not in names


def test_a_fill_replaces_the_masks_before_it(tmp_path):
    """Under left padding the first queries see no key, and then weigh all of them alike."""

    def model(q, k, v, future, padding):
        lowest, bias = torch.finfo().min, (~future).float().log()
        filled = (q @ k.mT).masked_fill(future, lowest).masked_fill(padding, lowest)
        added = (k @ q.mT + bias).masked_fill(padding | future, lowest)
        return filled.softmax(-1) @ v, added.softmax(-1) @ v

    inputs = (*torch.randn(3, 2, 5, 8), torch.ones(5, 5, dtype=torch.bool).triu(1), torch.arange(5) < 2)
    assert simplified(model, [inputs], tmp_path).count("scaled_dot_product_attention") == 2


def test_attention_whose_weights_are_read_stays_apart(tmp_path):
    def model(q, k, v):
        weights = torch.softmax(q @ k.mT, -1)
        return weights @ v, weights, torch.softmax(q @ v.mT, -2) @ k

    assert "scaled_dot_product_attention" not in simplified(model, [tuple(torch.randn(3, 2, 4, 4))], tmp_path)


def test_a_long_chain_of_shifts_stops_folding(tmp_path):
    """Folding all of it would take quadratic time."""
    module = Function(lambda self, x: sum([0.5] * 70, self.layer(x)), layer=nn.Linear(3, 3))
    assert simplified(module, [(torch.randn(2, 3),)], tmp_path) == ["linear"] + ["add"] * 6


def test_norms_scales_and_shifts_fold_into_weights(tmp_path):
    def model(self, image, rows):
        return self.up(self.down(image) * self.gain - 2), self.head(rows) / 3 + self.gain.flatten()

    module = Function(
        model,
        down=nn.Sequential(nn.Conv2d(4, 6, 3, groups=2, bias=False), trained(nn.BatchNorm2d(6))),
        up=nn.Sequential(nn.ConvTranspose2d(6, 9, 2, stride=2, groups=3), trained(nn.BatchNorm2d(9))),
        head=nn.Sequential(nn.Linear(5, 6), trained(nn.BatchNorm1d(6))),
        gain=torch.randn(6, 1, 1),
    )
    names = simplified(module, [(torch.randn(2, 4, 7, 7), torch.randn(3, 5))], tmp_path)
    assert sorted(names) == ["convolution", "convolution", "linear"]


def test_what_is_not_per_channel_does_not_fold(tmp_path):
    def model(self, image, rows):
        return self.first(image) * self.along_width, self.second(rows), self.third(rows) * self.endless

    module = Function(
        model,
        first=nn.Conv2d(4, 4, 1),
        second=nn.Sequential(nn.Linear(4, 4), trained(nn.BatchNorm1d(4))),
        third=nn.Linear(4, 4),
        along_width=torch.randn(4),
        endless=torch.tensor([1, math.inf, 2, 3]),
    )
    names = simplified(module, [(torch.randn(1, 4, 4, 4), torch.randn(2, 4, 4))], tmp_path)
    assert names.count("mul") == 2
    assert len(names) == 6


def test_duplicates_merge_and_constants_fold(tmp_path):
    def model(self, x):
        return x.sin() + x.sin(), x * (self.table.T.exp() + torch.arange(40))

    names = simplified(Function(model, table=torch.randn(40, 50)), [(torch.randn(50, 40),)], tmp_path)
    assert names == ["sin", "add", "mul"]


def test_adding_a_float_zero_is_kept_for_its_sign(tmp_path):
    check(lambda x: 1 / (x + 0), [(torch.tensor([-0.0, 0.0, 2.0]),)], tmp_path)
