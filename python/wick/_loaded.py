"""A program in memory with its methods' options and state, and how that is copied and pickled."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import pathlib
import tempfile
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from wick import _native
from wick._arguments import Path, optional_path
from wick._hooks import Error

if TYPE_CHECKING:
    from wick._native import Options, OptionValue, State


@dataclasses.dataclass(frozen=True)
class Settings:
    origin: str  # the absolute path of the file that it came from, which need not exist any more
    options: Options = dataclasses.field(default_factory=list)
    seed: int = 0
    loop_limit: int = 0
    target: str | None = None
    as_is: bool = False
    skip_weight_checksums: bool = False
    load_by_copy: bool = False


def read_options(options: Mapping[str, OptionValue] | None, threads: int | None) -> Options:
    read: Options = []
    for name, value in {**(options or {}), **({} if threads is None else {"cpu.threads": threads})}.items():
        backend, dot, key = name.partition(".")
        if not dot:
            raise Error(
                f"an option is named as BACKEND.KEY, such as cpu.threads, not '{name}'", "unknown_option"
            )
        read.append((backend, key, value))
    return read


@contextlib.contextmanager
def scratch_folder() -> Iterator[pathlib.Path]:
    """For files that are needed only until they are mapped."""
    with tempfile.TemporaryDirectory(prefix="wick-", ignore_cleanup_errors=True) as folder:
        yield pathlib.Path(folder)


class Loaded:
    def __init__(self, program: object, settings: Settings) -> None:
        self.program, self.settings = program, settings
        self.title = os.fsencode(os.path.basename(settings.origin))
        self.handle, self.method_names = _native.open_model(
            program, settings.options, settings.seed, settings.loop_limit
        )

    def copy(self) -> Loaded:
        twin = Loaded(self.program, self.settings)
        _native.set_state(twin.handle, _native.get_state(self.handle))
        return twin

    def __deepcopy__(self, memo: object) -> Loaded:
        return self.copy()  # nothing changes a program

    def __reduce__(self) -> tuple[Any, ...]:
        pte, ptd = _native.program_files(self.program)
        return unpickle, (pte, ptd, dataclasses.asdict(self.settings), _native.get_state(self.handle))


def open_files(path: Path, weights: Path | None, settings: Settings) -> Loaded:
    program = _native.open_program(
        os.fsencode(path),
        optional_path(weights),
        settings.target,
        settings.as_is,
        settings.skip_weight_checksums,
        settings.load_by_copy,
    )
    return Loaded(program, settings)


def open_bytes(pte: bytes, weights: bytes | Path | None, settings: Settings) -> Loaded:
    with scratch_folder() as folder:
        (folder / "model.pte").write_bytes(pte)
        if isinstance(weights, bytes):
            (folder / "model.ptd").write_bytes(weights)
            weights = folder / "model.ptd"
        return open_files(folder / "model.pte", weights, settings)


def unpickle(pte: bytes, ptd: bytes | None, settings: dict[str, Any], state: State) -> Loaded:
    """Pickles name this function, so it keeps its place and its parameters."""
    loaded = open_bytes(pte, ptd, Settings(**settings))
    _native.set_state(loaded.handle, state)
    return loaded
