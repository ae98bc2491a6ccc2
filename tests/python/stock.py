"""Reads and runs .pte files with ExecuTorch itself."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import torch
from harness import leaves, to_numpy

PACKAGE = Path(find_spec("executorch.runtime").origin).parents[1]


def read_flatbuffer(path, schema):
    """Its tables, as ExecuTorch's own flatc reads them with a schema from that package."""
    flatc = Path(sys.executable).with_name("flatc")
    flags = ["--json", "--strict-json", "--defaults-json", "--raw-binary", "-o", path.parent]
    subprocess.run([flatc, *flags, PACKAGE / schema, "--", path], check=True, capture_output=True)
    return json.loads(path.with_suffix(".json").read_text())


def tables(program):
    return read_flatbuffer(program, "exir/_serialize/program.fbs")


def load(program, method="forward", weights=None):
    from executorch.runtime import Runtime, Verification

    loaded = Runtime.get().load_program(
        program, verification=Verification.InternalConsistency, data_path=weights
    )
    return loaded, loaded.load_method(method)


def run(program, calls, method="forward", weights=None):
    """Each call's outputs, on one method. Written inputs come first."""
    _alive, loaded = load(program, method, weights)
    copies = [[x.clone() if isinstance(x, torch.Tensor) else x for x in inputs] for inputs in calls]
    return [[to_numpy(output).copy() for output in leaves(loaded.execute(inputs))] for inputs in copies]
