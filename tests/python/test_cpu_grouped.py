"""4-bit weights: the quantiser's choices, and the cpu backend's steps against the reference kernels."""

import random

import numpy as np
import torch
import torch.ao.quantization.fx._decomposed  # noqa: F401 (registers the operators)
import torch.nn.functional as F
from cpu_harness import results_everywhere, steps_of
from harness import Function, assert_calls_match, export, refusal, run, save_inputs, wick
from torch import nn
from torch.export import Dim

Q = torch.ops.quantized_decomposed
ROWS = (7, 1, 2, 3, 4, 5, 6, 151)  # every height of a tile, and two bands
ANY_ROWS = {0: Dim("rows", min=1, max=max(ROWS))}


def in_4_bits(source, folder, *flags):
    program = folder / f"int4{len(flags)}.pte"
    wick("compile", source, "-o", program, "--quantize", "int4", *flags)
    return program


def check_against_reference(program, reference, calls, folder):
    """No layer may read another's result, or the two could round it to different integers."""
    wants = [[torch.from_numpy(output) for output in call] for call in run(reference, calls, folder)]
    for label, gots in results_everywhere(program, calls, folder, integers=True):
        assert_calls_match(gots, wants, label)


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        pick = random.Random(4).choice
        self.shapes = nn.ModuleList(
            nn.Linear(pick([32, 33, 64, 95, 160]), pick([1, 15, 16, 17, 70, 133]), pick([True, False]))
            for _ in range(8)
        )
        self.projections = nn.ModuleList(nn.Linear(800, width) for width in (100, 9, 33))
        self.gated = nn.ModuleList(nn.Linear(96, 83, bias=index < 2) for index in range(6))
        self.residual, self.table, self.tied = nn.Linear(64, 64), nn.Embedding(50, 40), nn.Embedding(90, 832)
        self.small_tied = nn.Embedding(50, 64)
        self.projections[1].weight.data *= 1e-12  # such scales take 32 bits
        self.residual.weight.data[3, :32] = 0

    def forward(self, x, tokens):
        wide, middle, short = x[:, :800], x[:, 1:97], x[:, 5:69]
        q, k, v = (layer(wide) for layer in self.projections)
        a, b, c, d, e, f = (layer(middle + index // 2) for index, layer in enumerate(self.gated))
        return (
            [layer(x[:, : layer.in_features]) for layer in self.shapes],
            (q, k, F.hardtanh(v)),
            (F.silu(a) * b, c * F.gelu(d, approximate="tanh"), e * f),
            F.relu(self.residual(short) + short),
            (self.table(tokens), self.tied(tokens), F.linear(x, self.tied.weight)),
            (self.small_tied(tokens), F.linear(x[:, 9:73], self.small_tied.weight)),
        )


def test_steps_match_the_reference_on_every_set(tmp_path):
    calls = [(torch.randn(rows, 832), torch.randint(50, (rows,))) for rows in ROWS]
    x = calls[0][0]
    x[1], x[2], x[3, :40], x[4, 70], x[5, 7] = 1, -1, 0, 100, torch.nan
    source = export(Layers(), calls[0], tmp_path / "model.pt2", (ANY_ROWS, ANY_ROWS))
    program = in_4_bits(source, tmp_path, "--strict")
    reference = in_4_bits(source, tmp_path, "--target", "reference")
    check_against_reference(program, reference, calls, tmp_path)
    # The two halves of 6-bit weights must not cancel on rows of one sign.
    got, want = (run(each, calls[:1], tmp_path)[0][-3][1:3] for each in (program, reference))
    assert np.abs(got - want).max() < 1e-6 * np.abs(want).max()
    steps = steps_of(program)
    assert not [step for step in steps if "round" in step]
    assert sum(step.count(" * ") for step in steps) == 3
    assert {
        "linear w4+add+relu",
        "embedding w4",
        "embedding w6",
        "linear w6",
        "embedding w8",
        "linear w8",
    } <= set(steps)
    assert any(step.count(" | ") == 2 for step in steps)
    beyond = save_inputs(tmp_path, (x, torch.full((len(x),), 50)))
    assert "index 50 is out of range for an embedding of 50 rows" in refusal("run", program, *beyond)


class Imported(nn.Module):
    """A layer as another quantiser leaves it."""

    def __init__(self, bits, depth, group, zero_points, rounds):
        super().__init__()
        self.range, self.group, self.rounds = (
            (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, torch.int8),
            group,
            rounds,
        )
        grids = (37, depth // group) if group else (37,)
        self.integers = nn.Buffer(
            torch.randint(self.range[0], self.range[1] + 1, (37, depth), dtype=torch.int8)
        )
        self.integers[0], self.integers[1] = self.range[:2]
        self.scales = nn.Buffer((torch.rand(grids) + 0.5) / 2**bits / depth**0.5)
        self.zero_points = nn.Buffer(torch.randint(-8, 8, grids, dtype=torch.int8) * zero_points)
        self.bias = nn.Buffer(torch.randn(37))

    def forward(self, x):
        x, parts = x[:, : self.integers.shape[1]], (self.integers, self.scales, self.zero_points)
        if self.rounds:
            grid = *Q.choose_qparams_per_token_asymmetric(x, torch.int8), -128, 127, torch.int8
            x = Q.dequantize_per_token(Q.quantize_per_token(x, *grid), *grid, torch.float32)
        if self.group:
            weight = Q.dequantize_per_channel_group(*parts, *self.range, self.group, torch.float32)
        else:
            weight = Q.dequantize_per_channel(*parts, 0, *self.range)
        return F.linear(x, weight, self.bias)


def test_other_quantisers_layers_match_the_reference_on_every_set(tmp_path):
    shapes = [(4, 64, 32, False), (4, 896, 128, True), (4, 45, 0, True), (4, 803, 0, False), (8, 192, 96, True)]
    layers = [Imported(*shape, rounds) for shape in shapes for rounds in (False, True)]
    layers.append(Imported(8, 50, 0, False, rounds=False))
    model = Function(lambda m, x: [layer(x) for layer in m.layers], layers=nn.ModuleList(layers))
    calls = [(torch.randn(rows, 896),) for rows in (7, 1, 151)]
    calls[0][0][1:4] = torch.tensor([[1], [-1], [0]])
    calls.append((torch.ones(1, 896),))
    source = export(model, calls[0], tmp_path / "model.pt2", (ANY_ROWS,))
    programs = [tmp_path / f"{target}.pte" for target in ("cpu", "reference")]
    for program in programs:
        wick("compile", source, "-o", program, "--target", program.stem)
    check_against_reference(*programs, calls, tmp_path)
    steps = " ".join(steps_of(programs[0]))
    assert (steps.count("linear w4"), steps.count("linear w8")) == (8, 3)
    assert "round" not in steps and "quant" not in steps


def plainly_rounded(weight):
    """Each group of 32 with its largest weight at -8 steps."""
    groups = weight.reshape(-1, 32)
    scale = groups.gather(1, groups.abs().argmax(1, True)) / -8
    return ((groups / scale).round().clamp(-8, 7) * scale).reshape(weight.shape)


def test_the_quantiser_beats_plain_rounding_in_as_many_bits(tmp_path):
    weights = {
        "normal": torch.randn(512, 256),
        "tailed": torch.randn(512, 256) ** 3,
        "small_tied": torch.randn(512, 32),
        "tied": torch.cat([torch.randn(500, 256), torch.rand(6, 256), -torch.rand(6, 256)]),
    }
    broken = torch.randn(8, 32).index_fill(0, torch.tensor(2), torch.inf)

    def look_up(m, rows):
        tables = [F.embedding(rows, getattr(m, name)) for name in weights]
        return (
            *tables,
            F.embedding(rows % 8, m.broken),
            F.linear(tables[0], m.tied),
            F.linear(tables[2], m.small_tied),
        )

    rows = torch.arange(512)
    source = export(Function(look_up, broken=broken, **weights), (rows,), tmp_path / "model.pt2")
    program = in_4_bits(source, tmp_path)
    *tables, kept, _, _ = run(program, [(rows,)], tmp_path)[0]
    for got, weight, share in zip(tables, weights.values(), (0.85, 0.9, 0.01, 0.85 / 16), strict=True):
        assert np.square(got - weight.numpy()).sum() < share * (plainly_rounded(weight) - weight).square().sum()
    np.testing.assert_array_equal(kept[:8], broken)
    assert program.stat().st_size < 512 * 256 * (4.5 + 4.5 + 8.5 / 8 + 6.5) / 8 + 12_000
