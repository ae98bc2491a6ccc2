"""From the .pte alone, every step leads to its handles, its source line and the passes that made it."""

import inspect
import re

import pytest
import torch
from harness import export, graph_after, wick, wick_json
from torch import nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan
from torch.export import Dim
from tosa_harness import calibration_flags

TARGETS = ["cpu", "portable", "reference", "example", "tosa", "cortex-m"]


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(index for index, line in enumerate(lines) if text in line)


def steps_of(source, folder, target, *flags):
    wick("compile", source, "-o", folder / "model.pte", "--target", target, *flags)
    return wick_json("inspect", folder / "model.pte")["methods"][0]["instructions"]


def handles_of(source, folder):
    """(operator, handle) for each exported node, with a subgraph's nodes after their owner."""
    rows = re.findall(r"(\w+)[\w.]*\(.*\)  # (\d+)", graph_after("import", source, folder))
    return [(name, int(handle)) for name, handle in rows]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Linear(4, 2)

    def forward(self, x):
        x = self.conv(x)
        x = self.norm(x)
        x = torch.relu(x)
        return self.head(x.mean((2, 3)))


class Mixed(nn.Module):
    """Has what makes passes insert nodes: layouts, sizes, writes, attention and subgraphs."""

    def __init__(self):
        super().__init__()
        self.block = Block()
        self.register_buffer("total", torch.zeros(2))

    def forward(self, images):
        y = self.block(images)
        self.total[1:] += y.sum()
        y = nn.functional.scaled_dot_product_attention(y[None], y[None], y[None])[0]
        y = torch.cond(y.sum() > 0, lambda t: t.sin() + 1, lambda t: t.cumsum(0), (y,))
        return y.reshape(images.shape[0] * 2), self.total + 1, images.shape[0] // 2


def test_a_decomposed_node_has_its_origin_and_one_more_frame(tmp_path):
    source = export(Block().eval(), (torch.randn(1, 3, 5, 5),), tmp_path / "model.pt2")
    whole = steps_of(source, tmp_path, "reference")[-1]
    pieces = [step for step in steps_of(source, tmp_path, "portable") if step["handles"] == whole["handles"]]
    assert "linear" in whole["op"]
    assert pieces
    for piece in pieces:
        assert piece["op"] != whole["op"]
        assert (piece["source"], piece["module"]) == (whole["source"], "head")
        assert piece["trace"][:-1] == whole["trace"]


def test_a_fused_step_names_the_lines_of_all_its_parts(tmp_path):
    source = export(Block().eval(), (torch.randn(1, 3, 5, 5),), tmp_path / "model.pt2")
    (fused,) = [step for step in steps_of(source, tmp_path, "cpu") if step["op"].startswith("conv")]
    assert fused["handles"] == [1, 2, 3]
    assert fused["source"] == f"{__file__}:{line_of(Block.forward, 'self.conv')}"
    for part in ("self.conv", "self.norm", "torch.relu"):
        assert any(f"{__file__}:{line_of(Block.forward, part)} " in frame for frame in fused["trace"])
    assert fused["trace"][-2:] == ["pass: fold batch norm", "pass: lower to cpu"]


@pytest.mark.parametrize("target", ["tosa", "ethos-u55-128", "cortex-m"])
def test_a_quantised_layer_names_the_lines_of_all_its_parts(target, tmp_path):
    inputs = (torch.randn(1, 3, 5, 5),)
    source = export(Block().eval(), inputs, tmp_path / "model.pt2")
    steps = steps_of(source, tmp_path, target, *calibration_flags([inputs], tmp_path))
    fused = next(step for step in steps if "conv" in step["op"])
    assert fused["handles"] == [1, 2, 3]
    assert fused["source"] == f"{__file__}:{line_of(Block.forward, 'self.conv')}"
    assert "pass: fold batch norm" in fused["trace"] and target in fused["trace"][-1]
    assert all(step["handles"] and step["source"].startswith(f"{__file__}:") for step in steps)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    path = tmp_path_factory.mktemp("mixed") / "model.pt2"
    return export(Mixed().eval(), (torch.randn(3, 3, 5, 5),), path, [{0: Dim("n", min=2, max=6)}])


@pytest.mark.parametrize("target", TARGETS)
def test_every_step_of_every_target_has_handles_and_a_line(target, mixed, tmp_path):
    steps = steps_of(mixed, tmp_path, target)
    assert len(steps) > 10
    for step in steps:
        assert step["handles"], step
        assert min(step["handles"]) > 0, step
        assert step["source"].startswith(f"{__file__}:"), step


def test_custom_data_reaches_the_file(tmp_path):
    program = torch.export.export(Block().eval(), (torch.randn(1, 3, 5, 5),))
    for node in program.graph.nodes:
        node.meta["custom"] = {"team's key": [1, {"deep": True}]}
    torch.export.save(program, tmp_path / "model.pt2")
    wick("compile", tmp_path / "model.pt2", "-o", tmp_path / "model.pte")
    assert b'{"team\'s key": [1, {"deep": true}]}' in (tmp_path / "model.pte").read_bytes()


def test_the_pieces_of_one_node_share_its_handle(tmp_path):
    layer = nn.Linear(3, 3)
    source = export(
        nn.Sequential(layer, nn.ReLU(), layer), (torch.ones(2, 3),), tmp_path / "m.pt2", form="core"
    )
    assert handles_of(source, tmp_path) == [
        ("permute", 1),
        ("addmm", 1),
        ("relu", 2),
        ("permute", 3),
        ("addmm", 3),
    ]


@pytest.mark.parametrize("form", ["exported", "core"])
def test_branches_are_numbered_after_the_top_graph(form, tmp_path):
    def model(x):
        return torch.cond(x.sum() > 0, lambda t: t.sin(), lambda t: t.sin().cos(), (x,)).tan()

    rows = handles_of(export(model, (torch.ones(3),), tmp_path / "model.pt2", form=form), tmp_path)
    assert rows == [("sum", 1), ("gt", 2), ("cond", 3), ("sin", 5), ("sin", 6), ("cos", 7), ("tan", 4)]


def test_an_outer_branch_is_numbered_before_inner_ones(tmp_path):
    def model(flag, x):
        def inner(t):
            return torch.cond(flag, lambda u: u.sin(), lambda u: u.cos(), (t,))

        return torch.cond(flag, inner, lambda t: t.tan(), (x,))

    rows = handles_of(export(model, (torch.tensor(True), torch.ones(3)), tmp_path / "model.pt2"), tmp_path)
    assert rows == [("cond", 1), ("cond", 2), ("sin", 4), ("cos", 5), ("tan", 3)]


def test_loop_bodies_and_tests_have_handles(tmp_path):
    def model(x):
        x = map_rows(lambda row: row.sin(), x)
        x = scan(lambda carry, row: (carry + row, row.cos()), x[0].clone(), x)[1]
        return torch.while_loop(lambda t: t.amax() > 0.1, lambda t: (t.tanh() / 2,), (x,))

    source = export(model, (torch.ones(3, 2),), tmp_path / "model.pt2")
    rows = handles_of(source, tmp_path)
    assert sorted(handle for _, handle in rows) == list(range(1, len(rows) + 1))
    in_file = {handle for step in steps_of(source, tmp_path, "reference") for handle in step["handles"]}
    assert {dict(rows)[name] for name in ("sin", "cos", "amax", "tanh")} <= in_file


def test_two_exports_of_one_model_give_the_same_file(tmp_path):
    model, inputs = Block().eval(), (torch.randn(1, 3, 5, 5),)
    for name in "ab":
        wick(
            "compile",
            export(model, inputs, tmp_path / f"{name}.pt2", form="core"),
            "-o",
            tmp_path / f"{name}.pte",
        )
    assert (tmp_path / "a.pte").read_bytes() == (tmp_path / "b.pte").read_bytes()


def test_a_strict_export_names_the_line_inside_a_plain_function(tmp_path):
    def helper(x):
        return x.erf()

    source = export(lambda x: helper(x), (torch.ones(3),), tmp_path / "model.pt2", strict=True)
    (step,) = steps_of(source, tmp_path, "reference")
    assert step["source"] == f"{__file__}:{line_of(helper, 'erf')}"
