"""Compiling a file, an exported program or a module."""

from __future__ import annotations

import os
import pathlib
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from wick import _native
from wick._arguments import Path, limit, listed, optional_path, whole
from wick._loaded import Settings, open_files, read_options, scratch_folder
from wick._model import Model
from wick._signature import binding

if TYPE_CHECKING:
    from wick._native import Bind, OptionValue


def _as_call(inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A mapping holds the inputs by name, a tuple or a list by position, and anything else is the only one."""
    if isinstance(inputs, Mapping):
        return (), dict(inputs)
    return tuple(inputs) if isinstance(inputs, (tuple, list)) else (inputs,), {}


def _export(torch: Any, module: Any, example_inputs: Any, dynamic_shapes: Any) -> Any:
    def own_tensor(value: Any) -> Any:
        """Of one tensor that is given twice, an export would read only one input."""
        if isinstance(value, np.ndarray):
            return torch.from_numpy(value.astype(value.dtype.newbyteorder("="), order="C"))
        return value.detach().clone() if isinstance(value, torch.Tensor) else value

    if example_inputs is None:
        raise TypeError("a module needs example inputs: wick.compile(module, (x,))")
    args, kwargs = torch.utils._pytree.tree_map(own_tensor, _as_call(example_inputs))
    return torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes)


def _as_file(model: Any, path: pathlib.Path, example_inputs: Any = None, dynamic_shapes: Any = None) -> bytes:
    """The model's own file, or else `path` once the model is saved there."""
    torch = sys.modules.get("torch")  # nothing is a module until it has been imported
    if torch and isinstance(model, torch.nn.Module):
        model = _export(torch, model, example_inputs, dynamic_shapes)
    elif example_inputs is not None or dynamic_shapes is not None:
        raise TypeError(
            "example inputs and dynamic shapes are for a torch.nn.Module, which is yet to be exported"
        )
    if isinstance(model, (str, os.PathLike)):
        return os.fsencode(model)
    if not torch or not isinstance(model, torch.export.ExportedProgram):
        raise TypeError(f"expected a path, an ExportedProgram or a torch.nn.Module, got {type(model).__name__}")
    torch.export.save(model, path)
    return os.fsencode(path)


class _Samples:
    """Each method's samples in one list. Those of a data set are read only when they are needed."""

    def __init__(self, samples: Any) -> None:
        by_method = samples if isinstance(samples, Mapping) else {"forward": samples}
        self._all: list[tuple[str, Any, int]] = []
        for method, given in by_method.items():
            if isinstance(given, (str, os.PathLike)):
                raise TypeError("samples are the inputs of some calls, not a path")
            indexable = given if hasattr(given, "__getitem__") and hasattr(given, "__len__") else list(given)
            self._all += [(method, indexable, index) for index in range(len(indexable))]
        self.methods = [method for method, _, _ in self._all]

    def load(self, number: int) -> Bind:
        _, samples, index = self._all[number]
        return binding(*_as_call(samples[index]))


def compile(
    model: Any,
    example_inputs: Any = None,
    output: Path | None = None,
    *,
    dynamic_shapes: Any = None,
    methods: Mapping[str, Any] | None = None,
    target: str | None = None,
    bounds: Mapping[str, Mapping[int, int]] | None = None,
    quantize: str | None = None,
    samples: Any = (),
    keep_float: Iterable[str] = (),
    min_sqnr: float = 0.0,
    int8_io: bool = False,
    strict: bool = False,
    strip: bool = False,
    small: bool = False,
    channels_last: bool = False,
    custom_ops: Iterable[str] = (),
    weights: Path | None = None,
    source_weights: Path | None = None,
    dump: Path | None = None,
    memory_mode: str | None = None,
    sram: int | None = None,
    vela_flags: Iterable[str] = (),
    on_progress: Callable[[str, float], object] | None = None,
    threads: int | None = None,
    options: Mapping[str, OptionValue] | None = None,
) -> Model:
    """Compiles a path, an ExportedProgram, or a module with example inputs, and loads the result.

    `output` is the .pte to write, if any. With no example inputs it may come second: compile("m.pt2", "m.pte").
    `threads` and `options` are as for `load`, and the rest as the flags of `wick compile`.
    """
    if output is None and isinstance(example_inputs, (str, os.PathLike)):
        example_inputs, output = None, example_inputs
    if weights is not None and output is None:
        raise TypeError("a file of weights needs an output to go with")
    origin = output or (model if isinstance(model, (str, os.PathLike)) else type(model).__name__)
    loading = Settings(os.path.abspath(origin), read_options(options, threads))
    _native.options(loading.options)  # a wrong one should not wait for the compile
    calls = _Samples(samples)
    with scratch_folder() as folder:
        source = _as_file(model, folder / "model.pt2", example_inputs, dynamic_shapes)
        settings = {
            "target": target,
            "methods": [
                (name, _as_file(other, folder / f"method{index}.pt2"))
                for index, (name, other) in enumerate((methods or {}).items())
            ],
            "bounds": [
                (str(name), dim, whole("a bound", most))
                for name, dims in (bounds or {}).items()
                for dim, most in dims.items()
            ],
            "custom_ops": listed(custom_ops),
            "weights_path": optional_path(weights),
            "source_weights_path": optional_path(source_weights),
            "dump_dir": optional_path(dump),
            "strict": strict,
            "strip": strip,
            "small": small,
            "channels_last": channels_last,
            "quantize": quantize,
            "samples": calls.methods,
            "keep_float": listed(keep_float),
            "min_sqnr_db": min_sqnr,
            "int8_io": int8_io,
            "memory_mode": memory_mode,
            "sram_bytes": limit("sram", sram),
            "vela_flags": listed(vela_flags),
        }
        program = folder / "model.pte" if output is None else output
        _native.compile(source, os.fsencode(program), settings, calls.load, on_progress)
        return Model(open_files(program, weights, loading))
