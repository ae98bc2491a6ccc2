"""Loading a model, calling it, and its reports."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from wick import _native
from wick._arguments import Path, limit, optional_path, whole
from wick._conversation import Conversation
from wick._hooks import Error
from wick._loaded import Loaded, Settings, open_files, read_options
from wick._report import Report, read_report
from wick._signature import Port, Signature, binding
from wick._tree import LEAF

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from wick._conversation import Sampling
    from wick._native import OptionValue


class Method:
    """One method of a model. It takes its memory and threads when it is first used."""

    __module__ = "wick"

    def __init__(self, loaded: Loaded, name: str) -> None:
        self._loaded, self._index = loaded, loaded.method_names.index(name)
        self._signature: Signature | None = None
        self.name = name

    def _open(self) -> Signature:
        if self._signature is None:
            self._signature = Signature(_native.describe(self._loaded.handle, self._index))
        return self._signature

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._open().inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._open().outputs

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Takes what the model took, and gives new NumPy arrays in the containers that the model gave."""
        signature = self._signature or self._open()
        if kwargs or len(args) != signature.plain_count:
            args = signature.bind(args, kwargs)
        outputs = _native.run(self._loaded.handle, self._index, args)
        return outputs[0] if signature.result is LEAF else signature.result.build(iter(outputs))

    def profile(
        self,
        /,
        *args: Any,
        seconds: float = 1.0,
        trace: Path | None = None,
        etdump: Path | None = None,
        **kwargs: Any,
    ) -> Report:
        """Where a run's time goes. It changes neither the inputs nor the model's state."""
        if not 0 <= seconds < math.inf:
            raise Error(f"seconds is {seconds}; it must be 0 or more", "out_of_range")
        loaded, files = self._loaded, (optional_path(trace), optional_path(etdump))
        return read_report(
            _native.profile(loaded.handle, loaded.title, self.name, binding(args, kwargs), seconds, *files)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Method, (self._loaded, self.name)

    def __repr__(self) -> str:
        return f"<wick.Method {self.name} of {os.fsdecode(self._loaded.title)}>"


class _Methods(dict[str, Method]):
    def __missing__(self, name: str) -> Method:
        raise MissingMethod(f'there is no method "{name}"; there are: {" ".join(self)}', "not_found")


class MissingMethod(Error, KeyError):
    __str__ = Error.__str__


class Model:
    """What `load` and `compile` give. Calling it calls its method "forward"."""

    __module__ = "wick"

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self.methods: Mapping[str, Method] = _Methods(
            {name: Method(loaded, name) for name in loaded.method_names}
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.methods["forward"].__call__(*args, **kwargs)

    def reset(self) -> None:
        """Puts the buffers back to their first values, and the random numbers back to the seed."""
        _native.reset(self._loaded.handle)

    @property
    def options(self) -> dict[str, OptionValue]:
        """The value of every backend's every option, such as "cpu.threads"."""
        backends = _native.options(self._loaded.settings.options)
        return {
            f"{backend}.{key}": value for backend, values in backends.items() for key, value in values.items()
        }

    def inspect(self, method: str | None = None) -> Report:
        """The inputs, outputs, memory plan and instructions."""
        return read_report(_native.inspect(self._loaded.handle, self._loaded.title, method))

    def explain(self, method: str | None = None) -> Report:
        """The operators that the target did not take, each with its reason."""
        return read_report(_native.explain(self._loaded.handle, self._loaded.title, method))

    def profile(self, /, *args: Any, **kwargs: Any) -> Report:
        """As Method.profile, of "forward"."""
        return self.methods["forward"].profile(*args, **kwargs)

    def conversation(
        self,
        tokenizer: Path | None = None,
        *,
        chat: bool = False,
        system: str | None = None,
        seed: int | None = None,
        context: int | None = None,
        chunk: int | None = None,
        method: str = "forward",
    ) -> Conversation:
        """Starts a text, or a chat, with a cache of its own. The default tokenizer.json is beside the model."""
        settings = self._loaded.settings
        if tokenizer is None:
            tokenizer = os.path.join(os.path.dirname(settings.origin), "tokenizer.json")
        seed = settings.seed if seed is None else whole("seed", seed, bits=64)
        sizes = limit("context", context), limit("chunk", chunk)
        return Conversation(
            _native.open_conversation(
                self._loaded.handle, os.fsencode(tokenizer), method, chat, system, *sizes, seed
            )
        )

    def generate(
        self,
        prompt: str,
        tokenizer: Path | None = None,
        *,
        chat: bool = False,
        system: str | None = None,
        seed: int | None = None,
        **sampling: Unpack[Sampling],
    ) -> dict[str, Any]:
        """One reply, in a conversation of its own."""
        return self.conversation(tokenizer, chat=chat, system=system, seed=seed).generate(prompt, **sampling)

    def __copy__(self) -> Model:
        return Model(self._loaded.copy())

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._loaded,)

    def __repr__(self) -> str:
        return f"<wick.Model {os.fsdecode(self._loaded.title)}: {', '.join(self.methods)}>"


def load(
    path: Path,
    *,
    threads: int | None = None,
    options: Mapping[str, OptionValue] | None = None,
    weights: Path | None = None,
    seed: int = 0,
    loop_limit: int | None = None,
    as_is: bool = False,
    skip_weight_checksums: bool = False,
    load_by_copy: bool = False,
) -> Model:
    """Opens a .pte or a .pt2. What needs compiling is compiled in memory, for the cpu."""
    settings = Settings(
        os.path.abspath(path),
        read_options(options, threads),
        whole("seed", seed, bits=64),
        limit("loop_limit", loop_limit),
        as_is=as_is,
        skip_weight_checksums=skip_weight_checksums,
        load_by_copy=load_by_copy,
    )
    return Model(open_files(path, weights, settings))


def _build_to_compare(model: Model | Path) -> Loaded:
    if isinstance(model, Model):
        return model._loaded
    return open_files(model, None, Settings(os.path.abspath(model), target="reference"))


def diff(
    a: Model | Path,
    b: Model | Path,
    /,
    *args: Any,
    method: str = "forward",
    threshold: float | None = None,
    **kwargs: Any,
) -> Report:
    """Where two builds of one model part. The path of a .pt2 stands for its run on the reference kernels."""
    first, second = _build_to_compare(a), _build_to_compare(b)
    return read_report(
        _native.diff(first.handle, second.handle, second.title, method, binding(args, kwargs), threshold)
    )
