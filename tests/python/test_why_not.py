"""The table of operators that a backend did not take."""

import inspect

import pytest
import torch
from harness import check, export, wick, wick_json
from torch import nn

EXAMPLE = ("--target", "example")


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.small = nn.Conv2d(2, 2, 3, padding=1)
        self.large = nn.Conv2d(2, 2, (7, 5), padding=(3, 2))
        self.large_and_grouped = nn.Conv2d(2, 2, 5, padding=2, groups=2)

    def forward(self, x, flag):
        y = self.small(x).relu()
        y = self.large(y)
        y = self.large_and_grouped(y)
        y = torch.erf(y)
        y = y.reshape(2, 36)
        y = y.cumsum(1)
        return torch.cond(flag, lambda y: (y * 2).sin(), lambda y: y.cos() + 1, (y,))


def line_of(text):
    lines, first = inspect.getsourcelines(Mixed.forward)
    return f"{__file__}:{first + next(i for i, line in enumerate(lines) if text in line)}"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    calls = [(torch.randn(1, 2, 6, 6), torch.tensor(flag)) for flag in (True, False)]
    return check(Mixed(), calls, tmp_path_factory.mktemp("mixed"), targets=["example"])


@pytest.fixture(scope="module")
def source(program):
    return program.with_name("model.pt2")


@pytest.fixture(scope="module")
def rows(program):
    return wick_json("explain", program)["rejected"]


def rows_at(rows, text):
    return [row for row in rows if row["source"] == line_of(text)]


@pytest.mark.parametrize("target", ["example", "cpu", "example,cpu"])
def test_every_node_is_in_a_partition_or_in_the_table(source, target):
    (method,) = wick_json("inspect", source, "--target", target)["methods"]
    taken = {handle for step in method["instructions"] if "steps" in step for handle in step["handles"]}
    refused = {row["handle"] for row in wick_json("explain", source, "--target", target)["rejected"]}
    assert not taken & refused
    assert taken | refused == {node["handle"] for node in method["nodes"]}
    in_branches = {node["handle"] for node in method["nodes"] if node["node"] in ("mul", "add")}
    assert len(in_branches) == 2 and in_branches <= taken


def test_a_node_that_fails_two_checks_has_one_row_with_the_first_reason(rows):
    (row,) = rows_at(rows, "large_and_grouped(")
    assert "kernel" in row["reason"] and "groups" not in row["reason"]


def test_a_kernel_that_is_too_large_is_told_with_its_size_and_the_limit(rows):
    (row,) = rows_at(rows, "large(")
    assert row["reason"] == "the kernel is 7x5; the limit is 3x3"
    assert (row["node"], row["op"], row["backend"]) == ("conv2d_1", "aten::convolution", "example")
    assert "conv2d" in row["torch_fn"]


def test_an_unknown_operator_is_said_to_be_unknown(rows):
    (row,) = rows_at(rows, "erf")
    assert row["reason"] == "the backend does not know the operator aten::erf"


def test_a_node_that_is_dropped_later_gets_that_reason(rows):
    (row,) = rows_at(rows, "reshape")
    assert "would only reshape" in row["reason"]


def test_with_nothing_refused_the_report_is_one_line(tmp_path):
    source = export(lambda x: (x + x).relu(), (torch.randn(3),), tmp_path / "model.pt2")
    (line,) = wick("explain", source, *EXAMPLE).stdout.splitlines()
    assert line.startswith("Nothing was refused")


def test_a_missing_field_prints_as_a_dash(source, tmp_path):
    wick("compile", source, "-o", tmp_path / "stripped.pte", "--strip", *EXAMPLE)
    assert {row["source"] for row in wick_json("explain", tmp_path / "stripped.pte")["rejected"]} == {"-"}
    table = wick("explain", tmp_path / "stripped.pte").stdout.splitlines()
    assert " - " in next(line for line in table if "aten::erf" in line)


def test_rows_are_in_graph_order(rows):
    assert [row["node"] for row in rows] == [
        "conv2d_1",
        "conv2d_2",
        "erf",
        "reshape",
        "cumsum",
        "cond",
        "sin",
        "cos",
    ]


def test_two_runs_give_the_same_bytes_and_asking_changes_nothing(program, source, tmp_path):
    assert wick("explain", source, *EXAMPLE).stdout == wick("explain", source, *EXAMPLE).stdout
    assert wick("explain", source, *EXAMPLE).stdout == wick("explain", program).stdout
    wick("compile", source, "-o", tmp_path / "again.pte", *EXAMPLE)
    assert (tmp_path / "again.pte").read_bytes() == program.read_bytes()


def test_a_node_has_a_row_for_each_backend_that_refused_it(source):
    rows = wick_json("explain", source, "--target", "example,cpu")["rejected"]
    assert [row["backend"] for row in rows if row["node"] == "cond"] == ["example", "cpu"]


def test_the_first_backend_has_the_first_choice(source, program, tmp_path):
    (method,) = wick_json("inspect", source, "--target", "example,cpu")["methods"]
    calls = [step for step in method["instructions"] if "steps" in step]
    assert [call["op"] for call in calls[:2]] == ["delegate example", "delegate cpu"]
    assert calls[0]["handles"] == [1, 2]


def test_constants_outside_delegates_are_listed_with_their_reader(program):
    loose = {row["name"]: row for row in wick_json("explain", program)["constants"]}
    assert set(loose) == {"large.weight", "large.bias", "large_and_grouped.weight", "large_and_grouped.bias"}
    assert loose["large.weight"]["bytes"] == 2 * 2 * 7 * 5 * 4
    assert "conv2d_1" in loose["large.weight"]["reason"]


def test_a_refused_node_on_a_side_path_does_not_split_a_partition(tmp_path):
    def model(x):
        y = x * 2
        side = y.erf()
        return side, (y + 1).relu(), side.cumsum(0) + y

    program = check(model, [(torch.randn(5),)], tmp_path, targets=["example"])
    (method,) = wick_json("inspect", program)["methods"]
    assert [step["steps"] for step in method["instructions"] if "steps" in step] == [3, 1]
