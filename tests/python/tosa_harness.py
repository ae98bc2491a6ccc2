"""Compiles for TOSA, and reads the graphs with Arm's own schema."""

from harness import save_samples, wick
from stock import read_flatbuffer


def calibration_flags(calls, folder):
    save_samples(folder / "samples", calls)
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
