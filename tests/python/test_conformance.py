"""What every backend must do, whichever operators it takes."""

import random

import pytest
import stock
import torch
from checksums import resealed
from harness import (
    ROOT,
    assert_calls_match,
    eager,
    export,
    refusal,
    run,
    save_inputs,
    wick,
    wick_json,
)
from torch import nn
from torch.export import Dim
from tosa_harness import calibration_flags

FOLDERS = {folder.name for folder in (ROOT / "src/backends").iterdir() if (folder / "run").exists()}
# An NPU takes only fixed sizes in int8, and no host can run it.
NPUS = {"ethos_u": ["ethos-u55-128", "ethos-u85-256"]}
BACKENDS = sorted(FOLDERS - NPUS.keys())


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(3, 5, 3, padding=1)
        self.second = nn.Conv2d(5, 5, (1, 3), stride=(2, 1), bias=False)
        self.head = nn.Linear(5, 4)
        self.register_buffer("total", torch.ones(4))

    def forward(self, image):
        features = self.first(image).relu()
        features = self.second(features - image.amax()) * 0.5
        scores = self.head(features.mean((2, 3)))
        self.total.add_(scores.sum(0))
        return features, scores.softmax(1), (self.total * self.total).cumsum(0), features


def edges(x, y, nothing, whole):
    return (x + y).relu(), x * x, x - 2, (x[0, 0] * y).reshape(-1), (nothing + 1).relu(), whole * whole + 1, y


def edge_call():
    x = torch.tensor([[1.5, float("nan"), -2], [float("inf"), -float("inf"), 0]])
    return x, torch.randn(2, 3), torch.zeros(0, 3), torch.tensor([2**31 + 1, -7])


def images(*sizes):
    return [(torch.randn(batch, 3, height, 6),) for batch, height in sizes]


CASES = {
    "static": lambda: (Net(), images((1, 5), (1, 5), (1, 5)), None),
    "dynamic": lambda: (
        Net(),
        images((2, 5), (4, 12), (1, 4), (3, 7)),
        [{0: Dim("batch", min=1, max=4), 2: Dim("height", min=4, max=12)}],
    ),
    "growing": lambda: (Net(), images((2, 5), (9, 40), (2, 4)), [{0: Dim.DYNAMIC, 2: Dim.DYNAMIC}]),
    "edges": lambda: (edges, [edge_call(), edge_call()], None),
}


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    torch.manual_seed(0)
    model, calls, dynamic_shapes = CASES[request.param]()
    source = export(model, calls[0], tmp_path_factory.mktemp("case") / "model.pt2", dynamic_shapes)
    return source, calls, eager(model, calls)


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def program(case, backend, tmp_path):
    wick("compile", case[0], "-o", tmp_path / "model.pte", "--target", backend)
    return tmp_path / "model.pte"


def test_it_gives_pytorchs_results(case, program, tmp_path):
    _, calls, wants = case
    assert_calls_match(run(program, calls, tmp_path), wants)


def assert_accounts_for_every_node(program, backend):
    explanation = wick_json("explain", program)
    assert explanation["delegated"] > 0
    assert all(row["reason"] != "the backend gave no reason" for row in explanation["rejected"])
    (method,) = wick_json("inspect", program)["methods"]
    assert all(step["handles"] and step["source"] != "-" for step in method["instructions"])
    for at, call in enumerate(method["instructions"]):
        if "steps" in call:
            steps = method["instructions"][at + 1 : at + 1 + call["steps"]]
            assert {handle for step in steps for handle in step["handles"]} == set(call["handles"])
            assert all(backend in step["trace"][-1] for step in steps)


def test_it_accounts_for_every_node(program, backend):
    assert_accounts_for_every_node(program, backend)


@pytest.mark.parametrize("case", ["static"], indirect=True)
@pytest.mark.parametrize("npu", [npu for npus in NPUS.values() for npu in npus])
def test_an_npu_accounts_for_every_node_in_the_same_bytes_each_time(case, npu, tmp_path):
    for name in ("model.pte", "again.pte"):
        wick("compile", case[0], "-o", tmp_path / name, "--target", npu, *calibration_flags(case[1], tmp_path))
    assert_accounts_for_every_node(tmp_path / "model.pte", npu)
    assert all(line["source"] != "-" for line in wick_json("profile", tmp_path / "model.pte")["lines"])
    assert (tmp_path / "again.pte").read_bytes() == (tmp_path / "model.pte").read_bytes()


def test_it_reports_its_steps_and_their_values(case, program, tmp_path):
    source, calls, _ = case
    inputs = save_inputs(tmp_path, calls[0])
    assert all(
        line["source"] != "-" for line in wick_json("profile", program, *inputs, "--seconds", 0)["lines"]
    )
    handles = wick_json("diff", source, program, *inputs)["handles"]
    assert handles and all(row["sqnr_db"] > 80 for row in handles)


def test_it_writes_the_same_bytes_each_time(case, program, backend, tmp_path):
    wick("compile", case[0], "-o", tmp_path / "again.pte", "--target", backend)
    assert (tmp_path / "again.pte").read_bytes() == program.read_bytes()


@pytest.mark.parametrize("case", ["static"], indirect=True)
def test_it_takes_the_options_that_it_lists_and_no_others(case, program, backend, tmp_path):
    _, calls, wants = case
    (listed,) = wick_json("inspect", program)["backends"]
    flags = []
    for option in listed["options"]:
        assert option["help"]
        flags += ["--option", f"{backend}.{option['key']}={str(option['default']).lower()}"]
    assert_calls_match(run(program, calls, tmp_path, *flags), wants)
    assert "misspelt" in refusal(
        "run", program, *save_inputs(tmp_path, calls[0]), "--option", f"{backend}.misspelt=1"
    )


@pytest.mark.parametrize("case", ["dynamic"], indirect=True)
def test_it_survives_a_damaged_payload(case, program, tmp_path):
    inputs, whole = save_inputs(tmp_path, case[1][0]), program.read_bytes()
    start = int.from_bytes(whole[24:32], "little")  # of the first segment, which is a payload
    size = stock.tables(program)["segments"][0]["size"]
    statuses = set()
    for at in random.Random(0).sample(range(start, start + size, 4), 40) + [start]:
        program.write_bytes(resealed(whole[:at] + bytes([whole[at] ^ 0x45]) + whole[at + 1 :]))
        statuses.add(wick("run", program, *inputs, status=(0, 1)).returncode)
    assert 1 in statuses
