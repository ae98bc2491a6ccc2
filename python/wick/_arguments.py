"""Checks and conversions that the arguments of several calls share."""

import operator
import os
from collections.abc import Iterable
from typing import TypeAlias, TypeVar

from wick._hooks import Error

Path: TypeAlias = str | os.PathLike[str]
T = TypeVar("T")


def optional_path(path: Path | None) -> bytes | None:
    return None if path is None else os.fsencode(path)


def whole(name: str, value: int, least: int = 0, bits: int = 63) -> int:
    if not least <= operator.index(value) < 1 << bits:
        raise Error(f"{name} is {value}; it must be at least {least}, and fit in {bits} bits", "out_of_range")
    return operator.index(value)


def limit(name: str, value: int | None) -> int:
    """C's form of a limit, in which 0 means none."""
    return 0 if value is None else whole(name, value, least=1)


def listed(values: str | Iterable[T]) -> list[T | str]:
    """A lone string is one value, not its letters."""
    return [values] if isinstance(values, str) else list(values)
