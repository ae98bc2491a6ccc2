"""Float weights that are exact in 16 bits are stored so, and give the same results."""

import pytest
import torch
import torch.nn.functional as F
from cpu_harness import results_everywhere, steps_of
from harness import Function, assert_calls_match, eager, export, run, wick
from torch import nn
from torch.export import Dim


class Layers(nn.Module):
    """Every step that reads 16-bit weights, with depths and widths that end inside blocks and panels."""

    def __init__(self):
        super().__init__()
        self.table, self.tied = nn.Embedding(70, 33), nn.Embedding(211, 33)
        self.projections = nn.ModuleList(nn.Linear(33, width) for width in (790, 130, 47))
        self.deep, self.scaled = nn.Linear(790, 150), nn.Linear(130, 500)
        self.grouped = nn.Conv2d(24, 66, 3, stride=2, groups=2)
        self.gated, self.transposed = nn.Conv2d(24, 100, 1), nn.ConvTranspose2d(24, 19, 3, stride=2)
        self.winograd = nn.Conv2d(64, 70, 3, padding=1)

    def forward(self, tokens, image):
        x = self.table(tokens) + self.tied(tokens)
        wide, middle, narrow = (layer(x) for layer in self.projections)
        images = self.grouped(image), self.gated(image * image.mean((2, 3), True)), self.transposed(image)
        images += (self.winograd(image[:1].repeat(1, 3, 1, 1)[:, :64]),)
        return F.gelu(self.deep(wide)), self.scaled(middle) * 0.3, narrow, F.linear(x, self.tied.weight), images


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_exact_weights_take_half_the_file(dtype, tmp_path):
    model = Layers().to(dtype).float()
    calls = [(torch.randint(70, (rows,)), torch.randn(2, 24, 12, 15)) for rows in (7, 1, 50)]
    source = export(model, calls[0], tmp_path / "model.pt2", ({0: Dim("rows", min=1, max=50)}, None))
    program, wants = tmp_path / "model.pte", eager(model, calls)
    wick("compile", source, "-o", program, "--strict", "--small")
    for label, gots in results_everywhere(program, calls, tmp_path):
        assert_calls_match(gots, wants, label)
    assert any("in cache" in step for step in steps_of(program))
    weights = sum(parameter.numel() for parameter in model.parameters())
    assert program.stat().st_size < 2.3 * weights  # with padding; any large one in float32 would exceed it


def test_one_inexact_weight_keeps_its_table_in_float32(tmp_path):
    """Each is the nearest miss of one dtype: too many bits, too small or too large."""
    misses = [(torch.bfloat16, 1 + 2**-11), (torch.float16, 2**-25 * 257), (torch.float16, 2**16 + 2**6)]
    tables = nn.ParameterList(torch.randn(64, 32).to(dtype).float() for dtype, _ in misses)
    for table, (_, miss) in zip(tables, misses, strict=True):
        table.data[-1, -1] = miss
    model = Function(lambda m, rows: [F.embedding(rows, table) for table in m.tables], tables=tables)
    calls = [(torch.arange(64),)]
    wick("compile", export(model, calls[0], tmp_path / "model.pt2"), "-o", tmp_path / "model.pte")
    for got, want in zip(run(tmp_path / "model.pte", calls, tmp_path)[0], eager(model, calls)[0], strict=True):
        assert got.tobytes() == want.numpy().tobytes()
