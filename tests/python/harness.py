"""Exports a PyTorch module, takes it through the `wick` command, and compares it with eager PyTorch."""

import copy
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

ROOT = Path(__file__).resolve().parents[2]
WICK = os.environ.get("WICK", str(ROOT / "build/release/wick"))
# A sanitizer's report must not pass for a refusal, which also exits with 1.
ENVIRONMENT = os.environ | dict.fromkeys(("ASAN_OPTIONS", "UBSAN_OPTIONS"), "halt_on_error=1:exitcode=99")


class Function(torch.nn.Module):
    """A module whose forward is `function`. Keyword arguments become attributes, and `function` gets the
    module first if there are any."""

    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        self.takes_self = bool(members)
        for name, member in members.items():
            if type(member) is torch.Tensor:
                self.register_buffer(name, member)
            else:
                setattr(self, name, member)

    def forward(self, *inputs):
        return self.function(self, *inputs) if self.takes_self else self.function(*inputs)


def wick(*args, status=0):
    """Runs the command and requires its exit status, or one of a tuple of them."""
    done = subprocess.run(
        [WICK, *map(str, args)], capture_output=True, text=True, errors="replace", env=ENVIRONMENT, timeout=300
    )
    allowed = status if isinstance(status, tuple) else (status,)
    assert done.returncode in allowed, f"wick {' '.join(map(str, args))}\n{done.stderr}"
    return done


def wick_json(*args):
    return json.loads(wick(*args, "--json").stdout)


def refusal(*args):
    """The message of a command that must fail cleanly."""
    return wick(*args, status=1).stderr


def as_module(model):
    return model if isinstance(model, torch.nn.Module) else Function(model)


def export(model, inputs, path, dynamic_shapes=None, form="exported", strict=False):
    """Saves a module or function as a .pt2. `form` is "exported", "functional" or "core".
    `dynamic_shapes` has an entry for each input."""
    module = as_module(model)
    if dynamic_shapes is not None and isinstance(module, Function):
        dynamic_shapes = (tuple(dynamic_shapes),)
    program = torch.export.export(
        module, copy.deepcopy(tuple(inputs)), dynamic_shapes=dynamic_shapes, strict=strict
    )
    if form != "exported":
        program = program.run_decompositions({} if form == "functional" else None)
    torch.export.save(program, path)
    return path


def to_numpy(value):
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    return (value.float() if value.dtype == torch.bfloat16 else value).detach().contiguous().numpy()


def leaves(values):
    return [value for value in tree_leaves(values) if value is not None]


def save_inputs(folder, inputs, prefix="in"):
    """Writes each input as a .npy file and returns the paths."""
    paths = [folder / f"{prefix}{index}.npy" for index in range(len(leaves(inputs)))]
    for path, value in zip(paths, leaves(inputs), strict=True):
        np.save(path, to_numpy(value))
    return paths


def save_samples(folder, calls):
    """Writes the calls as --calibrate reads them."""
    for index, inputs in enumerate(calls):
        (folder / f"call{index}").mkdir(parents=True, exist_ok=True)
        save_inputs(folder / f"call{index}", inputs)


def run(model, calls, folder, *flags):
    """Runs the calls in order on one method, and returns each call's outputs as arrays."""
    words = []
    for index, inputs in enumerate(calls):
        words += ["--then", *save_inputs(folder, inputs, f"call{index}_in")]
    wick("run", model, *words[1:], "-o", folder / "results", *flags)
    return [
        [np.load(path) for path in sorted(call.glob("out*.npy"), key=lambda path: int(path.stem[3:]))]
        for call in (folder / "results" / f"call{index}" for index in range(len(calls)))
    ]


def eager(model, calls):
    """Each call's outputs from PyTorch, on a copy of the model so that its state starts afresh."""
    module = copy.deepcopy(as_module(model))
    with torch.no_grad():
        return [copy.deepcopy(leaves(module(*copy.deepcopy(inputs)))) for inputs in calls]


def assert_matches(got, want, label=""):
    """Dtype and shape must be equal. The float tolerance scales with the tensor's typical size."""
    is_half = isinstance(want, torch.Tensor) and want.dtype in (torch.float16, torch.bfloat16)
    want = to_numpy(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), label
    if want.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, want, err_msg=label)
        return
    finite = np.abs(want[np.isfinite(want)]).astype(np.float64)
    rtol = 2e-2 if is_half else 2e-4
    typical = float(np.median(finite)) if finite.size else 0.0
    np.testing.assert_allclose(got, want, rtol=rtol, atol=rtol * max(0.1, typical), err_msg=label)


def decibels(got, want):
    """The ratio of signal to error."""
    want = to_numpy(want).astype(np.float64)
    assert got.shape == want.shape
    return 10 * np.log10((want**2).sum() / max(((got - want) ** 2).sum(), 1e-30))


def assert_calls_match(gots, wants, label=""):
    for call, (got, want) in enumerate(zip(gots, wants, strict=True)):
        assert len(got) == len(want), f"{label} call {call}"
        for index, pair in enumerate(zip(got, want, strict=True)):
            assert_matches(*pair, f"{label} call {call}, output {index}")


def check(model, calls, folder, dynamic_shapes=None, form="exported", targets=("cpu",), flags=()):
    """Exports on the first call, then requires PyTorch's results for every call on each target.
    Returns the last target's .pte."""
    source = export(model, calls[0], folder / "model.pt2", dynamic_shapes, form)
    wants = eager(model, calls)
    for target in targets:
        program = folder / f"{target}.pte"
        wick("compile", source, "-o", program, "--target", target, *flags)
        assert_calls_match(run(program, calls, folder), wants, target)
    return program


def graph_after(stage, source, folder, *flags):
    """The text that --dump writes for a stage of the compiler."""
    wick("compile", source, "-o", folder / "dumped.pte", "--dump", folder / "dump", *flags)
    (path,) = (folder / "dump").glob(f"*-forward-{stage}.txt")
    return path.read_text()


def operators_in(graph):
    """The names of a dumped graph's operators, in order, without namespace or overload."""
    return re.findall(r"(?:= |^ +)\w+::(\w+)[\w.]*\(", graph, re.MULTILINE)
