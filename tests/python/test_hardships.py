"""Failed allocations, cancellations, leaks and many threads: models for the C programs that test them."""

import os
import subprocess
import zipfile
from pathlib import Path

import pytest
import torch
from cpu_harness import RUNNERS
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from harness import ENVIRONMENT, export, wick
from text_harness import file_of, run_test_program, smollm2
from torch import nn
from torch.export import Dim

VOCABULARY, WIDTH = 720, 128


class TwoCaches(nn.Module):
    """It also counts its tokens, so a call that was half made and then made again would show."""

    def __init__(self, context):
        super().__init__()
        self.words, self.head = nn.Embedding(VOCABULARY, WIDTH), nn.Linear(WIDTH, VOCABULARY)
        self.register_buffer("first", torch.zeros(context, WIDTH))
        self.register_buffer("second", torch.zeros(context, WIDTH))
        self.register_buffer("total", torch.zeros(WIDTH))

    def forward(self, tokens, positions):
        x = self.words(tokens)[0]
        self.first.index_copy_(0, positions, x)
        self.total += tokens.shape[1] / 64
        self.second.index_copy_(0, positions, x.tanh())
        return self.head((self.first[:32].sum(0) * self.second[:32].sum(0) + self.total)[None])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hardships")
    write_models(folder)
    return folder


def write_models(folder):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Conv2d(2, 4, 3), nn.ReLU()).eval()
    source = export(net, (torch.randn(1, 2, 6, 6),), folder / "net.pt2")
    wick("compile", source, "-o", folder / "net.pte")
    with zipfile.ZipFile(source) as stored, zipfile.ZipFile(folder / "deflated.pt2", "w") as deflated:
        for name in stored.namelist():
            deflated.writestr(name, stored.read(name), zipfile.ZIP_DEFLATED)
    lowered = to_edge_transform_and_lower(torch.export.load(source), partitioner=[XnnpackPartitioner()])
    (folder / "stock.pte").write_bytes(lowered.to_executorch().buffer)

    n, inputs = Dim("n", min=1), (torch.zeros(1, 2, dtype=torch.long), torch.arange(2))
    for name, context in ("small", 32), ("large", 600):  # on either side of the 64 KiB that a run saves
        source = export(TwoCaches(context), inputs, folder / f"{name}.pt2", ({1: n}, {0: n}))
        wick("compile", source, "-o", folder / f"{name}.pte")
        wick("compile", source, "-o", folder / f"{name}_reference.pte", "--target", "reference")
    (folder / "tokenizer.json").write_text(file_of(smollm2))


def test_every_hardship_is_borne(folder, monkeypatch):
    monkeypatch.chdir(folder)
    run_test_program("hardships")


@pytest.mark.skipif("WICK_RUNNERS" not in os.environ, reason="needs tools/build_runners")
def test_threads_share_a_program_and_a_registry(folder):
    build, _, launcher = RUNNERS["tsan"]
    command = [*launcher, Path(os.environ["WICK_RUNNERS"]) / build / "threads", folder / "small.pte"]
    done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT, timeout=300)
    assert done.returncode == 0, done.stderr
