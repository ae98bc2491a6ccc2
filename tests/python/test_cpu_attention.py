"""The cpu backend's attention and other layers over sequences, on random shapes."""

import math
import random

import pytest
import torch
import torch.nn.functional as F
from cpu_harness import check_everywhere, steps_of
from harness import Function, check
from torch import nn
from torch.export import Dim


def masks(queries, keys, heads):
    """Each kind hides different patches, or none."""
    distance = torch.arange(queries)[:, None] - torch.arange(keys)
    holes = torch.rand(queries, keys) < 0.7
    holes[0] = False
    return [
        None,
        "causal",
        holes,
        distance.abs() < 20,
        (torch.arange(keys) < (keys + 1) // 2)[None],
        (torch.rand(keys, queries) < 0.5).T,
        torch.rand(queries, 1) < 0.5,
        torch.randn(heads, queries, keys),
        torch.zeros(queries, keys).masked_fill(~holes, -math.inf),
        torch.zeros(queries, keys).masked_fill(~holes, torch.finfo(torch.float32).min),
        torch.randn(1, keys).masked_fill(torch.arange(keys) < keys // 2, -math.inf),
    ]


def test_attention_on_random_shapes_and_masks(tmp_path):
    pick = random.Random(0).choice
    cases, causal = [], []
    for index in range(33):
        queries, keys = pick([[1, 2], [3, 8, 9, 16, 17], [33, 70]][index // 11]), pick([1, 7, 31, 145, 300])
        depth, width = pick([1, 5, 16, 40]), pick([1, 7, 24, 70])
        batch, shared, repeats = pick([(1, 1, 1), (2, 1, 2), (1, 2, 1)])
        mask = masks(queries, keys, shared * repeats)[index % 11]
        causal.append(isinstance(mask, str))
        query = torch.randn(batch, shared * repeats, queries, depth) * 2
        key, value = torch.randn(batch, shared, keys, depth), torch.randn(batch, shared, keys, width)
        cases.append([query, key, value, *([mask] if torch.is_tensor(mask) else [])])

    def model(*cases):
        return [
            F.scaled_dot_product_attention(*case, is_causal=flag, enable_gqa=True)
            for case, flag in zip(cases, causal, strict=True)
        ]

    check_everywhere(model, [cases], tmp_path)


def test_attention_at_its_limits(tmp_path):
    def model(wide, long, spoilt):
        return (
            F.scaled_dot_product_attention(wide, wide, wide),
            F.scaled_dot_product_attention(long, long, long, is_causal=True),
            F.scaled_dot_product_attention(long * 30, long, long, scale=-1.0),
            F.scaled_dot_product_attention(spoilt, long, long),
            F.scaled_dot_product_attention(spoilt[:, :2], long, long),
        )

    spoilt = torch.randn(1, 5, 4)
    spoilt[0, 1, 2] = math.nan
    check_everywhere(model, [(torch.randn(1, 70, 512) / 4, torch.randn(1, 310, 4), spoilt)], tmp_path)


def test_a_decoder_layer_is_one_delegate_at_any_size(tmp_path):
    def model(self, tokens, padding):
        x = self.embed(tokens)
        place = torch.arange(tokens.shape[1])
        mask = (place[:, None] >= place) & padding[:, None, None, :]
        normed = self.first(x)
        q, k, v = (linear(normed).unflatten(2, (-1, 8)).transpose(1, 2) for linear in self.qkv)
        mixed = F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        normed = self.second(x)
        x = x + self.down(F.silu(self.gate(normed)) * self.up(normed))
        x = x + self.narrow(F.gelu(self.widen(x)))
        return F.linear(x, self.embed.weight)

    layer = Function(
        model,
        embed=nn.Embedding(301, 32),
        first=nn.LayerNorm(32),
        second=nn.RMSNorm(32),
        qkv=nn.ModuleList([nn.Linear(32, 32), nn.Linear(32, 16, bias=False), nn.Linear(32, 16)]),
        out=nn.Linear(32, 32),
        gate=nn.Linear(32, 41),
        up=nn.Linear(32, 41),
        down=nn.Linear(41, 32),
        widen=nn.Linear(32, 256),
        narrow=nn.Linear(256, 32),
    )
    calls = [(torch.randint(301, size), torch.rand(size) < 0.8) for size in [(2, 19), (1, 2), (3, 150)]]
    sizes = {0: Dim("batch", max=4), 1: Dim("tokens", max=200)}
    steps = steps_of(check_everywhere(layer, calls, tmp_path, (sizes, sizes)))
    assert sum(step.startswith("delegate") for step in steps) == 1
    assert {"linear | linear | linear", "linear+silu | linear"} <= set(steps)
    assert not [step for step in steps if step in ("copy", "pack")]


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_recurrent_layers_multiply_in_delegates(tmp_path, kind):
    program = check(kind(5, 70, bidirectional=True), [(torch.randn(9, 2, 5),)], tmp_path)
    steps = steps_of(program)
    assert sum(step.count("linear") for step in steps) == 4
    assert not [step for step in steps if "::linear" in step or "::sigmoid" in step]


def test_attention_in_shifted_windows_is_one_step(tmp_path):
    def model(self, x):
        scores = (x @ x.mT + self.bias).view(-1, 3, 2, 7, 7) + self.mask
        return scores.view(-1, 2, 7, 7).softmax(-1) @ x

    module = Function(model, bias=torch.randn(2, 7, 7), mask=-100.0 * (torch.rand(3, 1, 7, 7) < 0.3))
    steps = steps_of(check(module, [(torch.randn(6, 2, 7, 4),)], tmp_path))
    assert steps == ["delegate cpu", "attention", "copy"]
