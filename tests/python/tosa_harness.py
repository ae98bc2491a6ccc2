"""Compiles for TOSA, and reads the graphs with Arm's own schema."""

import numpy as np
from harness import save_inputs, to_numpy, wick
from stock import read_flatbuffer


def calibration_flags(calls, folder):
    for index, inputs in enumerate(calls):
        (folder / f"samples/call{index}").mkdir(parents=True, exist_ok=True)
        save_inputs(folder / f"samples/call{index}", inputs)
    return "--quantize", "int8", "--calibrate", folder / "samples"


def compile_for_tosa(source, folder, *flags):
    """The program. Its graphs are in `folder`/dump."""
    wick("compile", source, "-o", folder / "tosa.pte", "--target", "tosa", "--dump", folder / "dump", *flags)
    return folder / "tosa.pte"


def read_graph(path):
    return read_flatbuffer(path, "backends/arm/tosa/schemas/tosa_1.0.fbs")


def blocks(folder):
    """The block of each partition that compile_for_tosa dumped."""
    return [read_graph(path)["regions"][0]["blocks"][0] for path in sorted(folder.glob("dump/*.tosa"))]


def operators(block):
    return [operator["op"] for operator in block["operators"] if not operator["op"].startswith("CONST")]


def decibels(got, want):
    want = to_numpy(want).astype(np.float64)
    assert got.shape == want.shape
    return 10 * np.log10((want**2).sum() / max(((got - want) ** 2).sum(), 1e-30))
