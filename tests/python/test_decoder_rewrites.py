"""The ways in which people write the parts of a decoder, and look-alikes that must be left as they are."""

import math
from collections import Counter

import torch
import torch.nn.functional as F
from cpu_harness import check_everywhere, compile_whole, steps_of
from harness import (
    Function,
    assert_calls_match,
    check,
    eager,
    graph_after,
    operators_in,
    run,
    save_inputs,
    wick,
    wick_json,
)
from torch import nn
from torch.export import Dim

LOWEST = torch.finfo(torch.float32).min


def check_all_targets(model, calls, folder, dynamic_shapes=None):
    """Returns how often each step of the cpu backend occurs."""
    steps = Counter(steps_of(check_everywhere(model, calls, folder, dynamic_shapes)))
    for target in ("reference", "portable"):
        wick("compile", folder / "model.pt2", "-o", folder / "other.pte", "--target", target)
        assert_calls_match(run(folder / "other.pte", calls, folder), eager(model, calls), target)
    return steps


def half_turn(x):
    first, second = x.chunk(2, -1)
    return torch.cat((-second, first), -1)


def turned(p, q, cos, sin):
    return p * cos - q * sin, q * cos + p * sin


def test_rotary_embeddings(tmp_path):
    def model(x, cos, sin):
        half = x.shape[-1] // 2
        short, front = (cos[..., :half], sin[..., :half]), x[..., :6]
        pairs = (x + 1).unflatten(-1, (-1, 2))
        p, q = (x + 2).unflatten(-1, (-1, 2)).unbind(-1)
        crosswise = x.transpose(0, 1)
        return (
            x * cos + half_turn(x) * sin,
            sin * half_turn(crosswise) + cos * crosswise,
            x * sin + torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2) * cos,
            (x + 2) * cos + torch.stack((-q, p), -1).flatten(-2) * sin,
            torch.cat(turned(*(x + 3).chunk(2, -1), *short), -1),
            torch.stack(turned(pairs[..., 0], pairs[..., 1], *short), -1).flatten(-2),
            torch.cat((front * cos[..., :6] + half_turn(front) * sin[..., :6], x[..., 6:]), -1),
        )

    calls = [
        (torch.randn(2, 3, count, 44), torch.randn(count, 44), torch.randn(count, 44)) for count in (70, 1)
    ]
    count = Dim("n", min=1, max=99)
    steps = check_all_targets(model, calls, tmp_path, ({2: count}, {0: count}, {0: count}))
    assert steps["rotary"] == 7
    assert not [step for step in steps if "neg" in step or "mul" in step]


def test_what_only_resembles_a_rotary_embedding(tmp_path):
    def model(x, y, cos, sin):
        p, q, short = x[..., :4], x[..., 4:], (cos[..., :4], sin[..., :4])
        return (
            x * cos + half_turn(y) * sin,
            x * cos + torch.cat((-p, q), -1) * sin,
            x * cos + torch.cat((-x[..., 1::2], x[..., ::2]), -1) * sin,
            x * cos + torch.cat((-x[..., 3:7], p), -1) * sin,
            torch.add(y * sin, half_turn(y) * cos, alpha=2),
            x * cos[:, :1] + half_turn(x) * sin[:, :1],
            torch.cat((p * short[0] - q * short[1], p * short[0] + q * short[1]), -1),
            torch.stack(turned(y[..., :4], y[..., 4:], *short), -1),
        )

    assert "rotary" not in steps_of(check(model, [[torch.randn(3, 8) for _ in range(4)]], tmp_path))


def test_points_turned_in_the_plane(tmp_path):
    def model(points, cos, sin):
        return (
            torch.stack(turned(points[:, 0], points[:, 1], cos, sin), -1),
            torch.stack(turned(*points.sum(0).unbind(), cos, sin), -1),
        )

    calls = [(torch.randn(count, 2), torch.randn(count), torch.randn(count)) for count in (5, 3)]
    check(model, calls, tmp_path, [{0: Dim("n", min=2, max=9)}] * 3)


def test_a_column_laid_along_the_keys_is_no_bound(tmp_path):
    def model(x, column):
        return F.scaled_dot_product_attention(x, x, x, torch.arange(6) <= column.view(1, 6))

    check(model, [(torch.randn(1, 2, 6, 4), torch.tensor([5, 0, 4, 1, 5, 2])[:, None])], tmp_path)


def test_spans_bounded_by_numbers(tmp_path):
    def model(x, at):
        count = x.shape[2]
        index = torch.arange(count)
        masks = (
            index[None] <= 2,
            index[None] < count - 1,
            ((index >= 1) & (index > count - 4)).view(1, 1, 1, -1),
            (index - 1 <= 2)[None],
            (index >= at.item())[None],
        )
        written_out = (x @ x.mT).masked_fill(index > 1, -math.inf).softmax(-1) @ x
        return [F.scaled_dot_product_attention(x, x, x, mask) for mask in masks] + [written_out]

    calls = [(torch.randn(1, 2, count, 4), torch.tensor(2)) for count in (7, 4)]
    check(model, calls, tmp_path, ({2: Dim("n", min=3, max=9)}, None), targets=("cpu", "portable"))


def test_masks_that_are_spans(tmp_path):
    keys = 400

    def written_out(query, key, value, mask, cap=None):
        scores = query @ key.repeat_interleave(5, 1).mT / 3
        scores = torch.tanh(scores / cap) * cap if cap else scores
        return mask(scores).softmax(-1) @ value.repeat_interleave(5, 1)

    def model(self, query, key, value, positions, padding):
        index, at = torch.arange(keys), positions[:, None]
        masks = (
            index <= at,
            (at >= index) & (index > at - 37),
            ~((at - index < 0) | (at - index >= 150)),
            (index + 3 < at) & padding[:, None, None],
            index >= at + padding.sum(1)[:, None, None, None] // 9,
            torch.where(index <= at, 0.0, LOWEST),
            self.band[None, None, positions],
            self.added[positions],
        )
        return [F.scaled_dot_product_attention(query, key, value, mask, enable_gqa=True) for mask in masks] + [
            written_out(query, key, value, lambda scores: scores.masked_fill(index > at, -math.inf)),
            written_out(query + 1, key, value, lambda scores: scores + masks[5], cap=1.5),
        ]

    causal = torch.ones(keys, keys).tril().bool()
    module = Function(
        model, band=causal.triu(-20), added=torch.zeros(keys, keys).masked_fill(~causal, -math.inf)
    )
    key, value, padding = torch.randn(2, 2, keys, 9), torch.randn(2, 2, keys, 37), torch.rand(2, keys) < 0.8
    places = (list(range(130, 165)), [399], [0], [-1, 200], [250, -5, 3, 399, 17])
    calls = [(torch.randn(2, 10, len(at), 9), key, value, torch.tensor(at), padding) for at in places]
    count = Dim("n", min=1, max=99)
    steps = check_all_targets(module, calls, tmp_path, ({2: count}, None, None, {0: count}, None))
    assert steps["span attention"] == 10
    assert f", {keys}] = aten::l" not in graph_after("simplify", tmp_path / "model.pt2", tmp_path)
    assert (tmp_path / "model.pte").stat().st_size < keys * keys


def test_masks_that_are_not_spans(tmp_path):
    def model(self, query, key, positions):
        index, at = torch.arange(20), positions[:, None]
        masks = (
            (index <= at) | (index == 19),
            index * 2 <= at,
            index.flip(0) <= at,
            index <= at + torch.arange(4)[:, None, None],
            torch.where(index <= at, 0.0, -3.0),
            torch.where((index <= at) & (index != at), 0.0, LOWEST),
            self.holes[positions],
        )
        alternating = key.repeat(1, 2, 1, 1)
        return [F.scaled_dot_product_attention(query, alternating, alternating, mask) for mask in masks]

    calls = [(torch.randn(1, 4, 3, 8), torch.randn(1, 2, 20, 8), torch.tensor([0, 7, 18]))]
    steps = steps_of(check(Function(model, holes=torch.rand(20, 20) < 0.5), calls, tmp_path))
    assert steps.count("attention") == 7


def test_many_heads_decode_from_one_head_of_keys(tmp_path):
    def model(query, key, bias):
        shared = key.expand(-1, 23, -1, -1)
        return [F.scaled_dot_product_attention(query, shared, shared, mask) for mask in (None, bias)]

    check_everywhere(
        model, [(torch.randn(1, 23, 1, 70), torch.randn(1, 1, 1700, 70), torch.randn(23, 1, 1700))], tmp_path
    )


def test_only_rows_that_are_used_are_computed(tmp_path):
    def model(self, x):
        def block(x):
            x = x + self.layer(F.scaled_dot_product_attention(x, x, x))
            return F.layer_norm(x + F.gelu(self.layer(x)), (8,))

        both, whole = self.layer(x * 5), self.layer(x * 6)
        return (
            block(x)[:, -1:],
            block(x * 2)[:, 0],
            self.layer(x * 3).transpose(0, 1)[1],
            self.layer(x * 4)[..., 3],
            both[:, 0] + both[:, 1],
            whole[:, 0],
            whole,
            F.layer_norm(x, x.shape[1:])[:, 1],
            F.scaled_dot_product_attention(x, x, x, is_causal=True)[:, 1],
        )

    calls = [(torch.randn(3, count, 8),) for count in (5, 2)]
    check(Function(model, layer=nn.Linear(8, 8)), calls, tmp_path, ({1: Dim("n", min=2, max=9)},))
    graph = graph_after("simplify", tmp_path / "model.pt2", tmp_path)
    narrowed = "\n".join(line for line in graph.splitlines() if "float32[3, 1, 8] =" in line)
    assert Counter(operators_in(narrowed))["linear"] == 5
    assert "expand" not in operators_in(graph)


def test_a_cache_written_at_a_slice(tmp_path):
    def model(self, rows, position):
        start, count = position.item(), rows.shape[1]
        torch._check(start >= 0)
        torch._check(start + count <= 30)
        self.cache.narrow(1, start, count).copy_(rows)
        return F.scaled_dot_product_attention(rows, self.cache, self.cache, self.causal.narrow(0, start, count))

    module = Function(model, cache=torch.zeros(2, 30, 4), causal=torch.ones(30, 30).tril().bool())
    calls = [(torch.randn(2, count, 4), torch.tensor(start)) for start, count in ((0, 5), (5, 1), (6, 24))]
    steps = steps_of(check(module, calls, tmp_path, ({1: Dim("n", min=1, max=29)}, None)))
    assert steps[steps.index("delegate cpu") + 1 :].count("span attention") == 1
    assert steps[-1] == "span attention" or steps[-2:] == ["span attention", "copy"]
    assert "slice_scatter" in steps


def test_the_unfilled_part_of_a_cache_takes_no_memory(tmp_path):
    def model(self, rows, positions):
        self.cache.index_copy_(2, positions, rows)
        visible = torch.arange(self.cache.shape[2]) <= positions[:, None]
        return F.scaled_dot_product_attention(rows, self.cache, self.cache, visible)

    def peak_megabytes(capacity):
        inputs = (torch.randn(1, 32, 3, 16), torch.arange(3))
        program = compile_whole(Function(model, cache=torch.zeros(1, 32, capacity, 16)), inputs, tmp_path)
        assert program.stat().st_size < 1 << 16
        return wick_json("bench", program, *save_inputs(tmp_path, inputs), "--seconds", 0.01)["peak_rss_mb"]

    assert peak_megabytes(1 << 16) < peak_megabytes(8) + 16  # of 128
