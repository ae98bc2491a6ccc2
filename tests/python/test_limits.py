"""Small files that ask for too much are refused, within a cap on memory and on processor time."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from executorch.exir import to_edge
from harness import ENVIRONMENT, ROOT, WICK, Function, export, wick_json

sys.path.append(str(ROOT / "benchmark"))
from large_graphs import SHAPES, Graph, write

MOST_MEGABYTES, MOST_SECONDS = 1024, 20
MILLION = 1_000_000


def refusal_within_caps(*args):
    # AddressSanitizer reserves terabytes of addresses, so under it the cap is on resident memory.
    is_sanitized = b"__asan_init" in Path(WICK).read_bytes()
    caps = [f"--cpu={MOST_SECONDS}", *([] if is_sanitized else [f"--as={MOST_MEGABYTES << 20}"])]
    options = f"{ENVIRONMENT['ASAN_OPTIONS']}:hard_rss_limit_mb={MOST_MEGABYTES}"
    command = ["prlimit", *caps, WICK, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT | {"ASAN_OPTIONS": options})
    assert done.returncode == 1, done.stderr
    return done.stderr


def filled(g, *sizes):
    return g.call("tanh.default", sizes, self=g.call("expand.default", sizes, self="x", size=list(sizes)))


def too_many_nodes(g):
    g.nodes = [{}] * (MILLION + 1)
    return ["x"]


def deep_json(g):
    nested = []
    for _ in range(600):
        nested = [nested]
    g.nodes = [{"metadata": nested}]
    return ["x"]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g: [filled(g, *[1] * 17)], "rank 17; the limit is 16"),
        (lambda g: [filled(g, 2**31)], "2147483647"),
        (
            lambda g: [filled(g, MILLION, MILLION)],
            "needs 3726 GiB for float32[1000000, 1000000]; the limit is 256",
        ),
        (lambda g: [filled(g, 2**20, 2**15 + i) for i in range(3)], "GiB for its work; the limit is 256"),
        (too_many_nodes, "over 1000000 nodes"),
        (deep_json, "nests too deeply"),
    ],
)
@pytest.mark.parametrize("target", ["cpu", "portable"])
def test_the_compiler_refuses_past_its_limits(build, message, target, tmp_path):
    g = Graph(sizes=(1,))
    source = g.save(tmp_path / "model.pt2", *build(g))
    assert message in refusal_within_caps("compile", source, "-o", tmp_path / "model.pte", "--target", target)
    assert list(tmp_path.iterdir()) == [source]


def test_a_stock_file_that_plans_terabytes_is_refused(tmp_path):
    model = Function(lambda x: x.expand(MILLION, MILLION).tanh().sum())
    program = to_edge(torch.export.export(model, (torch.ones(1),))).to_executorch()
    (tmp_path / "model.pte").write_bytes(program.buffer)
    np.save(tmp_path / "x.npy", np.ones(1, np.float32))
    assert "out of memory" in refusal_within_caps("run", tmp_path / "model.pte", tmp_path / "x.npy")


def test_an_input_that_needs_terabytes_is_refused(tmp_path):
    def outer(x):
        return (x[:, None] * x).cumsum(0)[-1]

    source = export(outer, (torch.ones(4),), tmp_path / "model.pt2", [{0: torch.export.Dim("n")}])
    np.save(tmp_path / "x.npy", np.ones(MILLION // 2, np.float32))
    assert "out of memory" in refusal_within_caps("run", source, tmp_path / "x.npy", "--threads", 1)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_scaling_benchmarks_graphs_compile_whole(shape, tmp_path):
    (method,) = wick_json("inspect", write(shape, 120, tmp_path / "model.pt2"))["methods"]
    assert len(method["nodes"]) >= 120
