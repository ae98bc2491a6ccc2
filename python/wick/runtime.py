"""The calls of `executorch.runtime`, so that code switches by one line: `from wick.runtime import Runtime`."""

from __future__ import annotations

import enum
import functools
import importlib
import importlib.util
import math
import os
import pathlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from wick import _model, _native
from wick._arguments import Path
from wick._hooks import Error, warn
from wick._loaded import Settings, open_bytes, open_files
from wick._signature import Port

if TYPE_CHECKING:
    from wick._native import Options, OptionValue

__all__ = [
    "BackendRegistry",
    "Method",
    "MethodMeta",
    "OperatorRegistry",
    "Program",
    "Runtime",
    "TensorInfo",
    "Verification",
]

_XNNPACK = "XnnpackBackend"  # whose delegates are compiled again, for the cpu backend


class Verification(enum.Enum):
    """Wick checks a file in full with either."""

    Minimal = 0
    InternalConsistency = 1


class TensorInfo:
    def __init__(self, port: Port) -> None:
        self._sizes, self._dtype = port.shape or (), port.dtype or ""

    def sizes(self) -> tuple[int, ...]:
        return self._sizes

    def dtype(self) -> int:
        """As a .pte numbers it."""
        return _native.dtypes()[self._dtype][0]

    def dtype_name(self) -> str:
        return self._dtype

    def nbytes(self) -> int:
        return math.prod(self._sizes) * _native.dtypes()[self._dtype][1]

    def is_memory_planned(self) -> bool:
        return True

    def device(self) -> str:
        return "cpu"

    def __repr__(self) -> str:
        return (
            f"TensorInfo(sizes={list(self._sizes)}, dtype={self._dtype}, is_memory_planned=True, "
            f"nbytes={self.nbytes()}, device=cpu)"
        )


def _tensor_info(role: str, ports: Sequence[Port], index: int) -> TensorInfo:
    if not 0 <= index < len(ports) or ports[index].kind != "tensor":
        raise IndexError(f"there is no tensor at {index} among the {len(ports)} {role}")
    return TensorInfo(ports[index])


class MethodMeta:
    """As in ExecuTorch, the inputs that a method changes in place are also its first outputs."""

    def __init__(self, method: _model.Method) -> None:
        self._name, self._inputs = method.name, method.inputs
        self._outputs = (*(method.inputs[index] for index in method._open().written), *method.outputs)

    def name(self) -> str:
        return self._name

    def num_inputs(self) -> int:
        return len(self._inputs)

    def num_outputs(self) -> int:
        return len(self._outputs)

    def num_attributes(self) -> int:
        return 0

    def input_tensor_meta(self, index: int) -> TensorInfo:
        return _tensor_info("inputs", self._inputs, index)

    def output_tensor_meta(self, index: int) -> TensorInfo:
        return _tensor_info("outputs", self._outputs, index)

    def attribute_tensor_meta(self, index: int) -> TensorInfo:
        return _tensor_info("attributes", (), index)

    def __repr__(self) -> str:
        inputs, outputs = (
            [repr(TensorInfo(port)) if port.kind == "tensor" else port.kind.title() for port in ports]
            for ports in (self._inputs, self._outputs)
        )
        return (
            f"MethodMeta(name={self._name!r}, num_inputs={len(inputs)}, input_tensor_meta={inputs}, "
            f"num_outputs={len(outputs)}, output_tensor_meta={outputs})"
        )


@functools.cache
def _torch() -> Any:
    """None if it is not installed."""
    return importlib.util.find_spec("torch") and importlib.import_module("torch")


def _own_copy(value: Any) -> Any:
    return value.detach().clone() if hasattr(value, "detach") else np.array(value)


def _as_tensor(value: Any, port: Port) -> Any:
    torch = _torch()
    if not torch or not isinstance(value, np.ndarray):
        return value
    tensor = torch.from_numpy(value)
    return tensor.bfloat16() if port.dtype == "bfloat16" else tensor


class Method:
    def __init__(self, method: _model.Method, last_call: list[Any] | None) -> None:
        self._method, self._last_call = method, last_call
        self._metadata = MethodMeta(method)

    @property
    def metadata(self) -> MethodMeta:
        return self._metadata

    def execute(self, inputs: Sequence[Any], clone_outputs: bool = True) -> Sequence[Any]:
        """Gives a list of torch tensors, or of arrays if PyTorch is not installed. They are always copies."""
        method, given = self._method, list(inputs) if isinstance(inputs, (tuple, list)) else [inputs]
        if len(given) != len(method.inputs):
            raise Error(f"method {method.name} takes {len(method.inputs)} inputs, but got {len(given)}")
        written = method._open().written
        for index in written:
            given[index] = _own_copy(given[index])
        outputs = _native.run(method._loaded.handle, method._index, tuple(given))
        if self._last_call is not None:
            self._last_call[:] = method, given
        return list(map(_as_tensor, [*(given[index] for index in written), *outputs], self._metadata._outputs))


class Program:
    def __init__(self, model: _model.Model, enable_etdump: bool) -> None:
        self._model = model
        self._methods: dict[str, Method] = {}
        self._last_call: list[Any] | None = [] if enable_etdump else None

    @property
    def method_names(self) -> set[str]:
        return set(self._model.methods)

    def load_method(self, name: str) -> Method:
        if name not in self._methods:
            self._methods[name] = Method(self._model.methods[name], self._last_call)
        return self._methods[name]

    def metadata(self, method_name: str) -> MethodMeta:
        return self.load_method(method_name).metadata

    def write_etdump_result_to_file(self, etdump_path: Path, debug_buffer_path: Path) -> None:
        """Profiles the last call again. No values are recorded, so the debug buffer is empty."""
        if not self._last_call:
            raise Error("there is no ETDump until a method has run in a program loaded with enable_etdump=True")
        method, inputs = self._last_call
        handle, title = method._loaded.handle, method._loaded.title
        _native.profile(handle, title, method.name, lambda _: tuple(inputs), 0, None, os.fsencode(etdump_path))
        pathlib.Path(debug_buffer_path).write_bytes(b"")


def _read_options(backends: Mapping[str, Mapping[str, OptionValue]]) -> Options:
    if backends.get(_XNNPACK):
        warn(f"the options of {_XNNPACK} have no effect: its delegates run on Wick's cpu backend".encode())
    return [
        (name, *option) for name, options in backends.items() if name != _XNNPACK for option in options.items()
    ]


class BackendRegistry:
    def __init__(self) -> None:
        self._options: Options = []
        self._xnnpack_options: dict[str, OptionValue] = {}

    @property
    def registered_backend_names(self) -> list[str]:
        return [*_native.options([]), _XNNPACK]

    def is_available(self, backend_name: str) -> bool:
        return backend_name in self.registered_backend_names

    def set_option(self, backend_name: str, options: Mapping[str, OptionValue]) -> None:
        """For the programs that are loaded later."""
        added = _read_options({backend_name: options})
        _native.options(added)
        self._options += added
        if backend_name == _XNNPACK:
            self._xnnpack_options.update(options)

    def get_option(self, backend_name: str, options: Mapping[str, OptionValue]) -> dict[str, OptionValue]:
        if backend_name == _XNNPACK:
            return {key: self._xnnpack_options.get(key, value) for key, value in options.items()}
        values = _native.options(self._options).get(backend_name, {})
        if unknown := options.keys() - values.keys():
            raise Error(f"there is no option {backend_name}.{min(unknown)}", "unknown_option")
        return {key: values[key] for key in options}


class OperatorRegistry:
    @property
    def operator_names(self) -> set[str]:
        return set(_native.kernels())


class Runtime:
    @staticmethod
    @functools.cache
    def get() -> Runtime:
        return Runtime()

    def __init__(self) -> None:
        self.backend_registry = BackendRegistry()
        self.operator_registry = OperatorRegistry()

    def load_program(
        self,
        data: bytes | bytearray | BinaryIO | Path,
        *,
        verification: Verification = Verification.InternalConsistency,
        enable_etdump: bool = False,
        debug_buffer_size: int = 0,
        data_path: Path | None = None,
        backend_options: Mapping[str, Mapping[str, OptionValue]] | None = None,
    ) -> Program:
        options = self.backend_registry._options + _read_options(backend_options or {})
        if isinstance(data, (str, os.PathLike)):
            loaded = open_files(data, data_path, Settings(os.path.abspath(data), options))
        elif isinstance(data, (bytes, bytearray)) or hasattr(data, "read"):
            pte = data if isinstance(data, (bytes, bytearray)) else data.read()
            loaded = open_bytes(bytes(pte), data_path, Settings(os.path.abspath("model.pte"), options))
        else:
            raise TypeError(f"expected a path, bytes or an open file, got {type(data).__name__}")
        return Program(_model.Model(loaded), enable_etdump)
