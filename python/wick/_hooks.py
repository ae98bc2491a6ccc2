"""What the native module calls: raising, warning, and reading what is not a plain array."""

import sys
import threading
import warnings
from types import FrameType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray


class Error(RuntimeError):
    """A failure, with the C library's message. `status` is its kind, such as "bad_input"."""

    __module__ = "wick"

    def __init__(self, message: str, status: str = "bad_input") -> None:
        super().__init__(message)
        self.status = status


class Note(UserWarning):
    """Something that the user should know, such as that an input was converted."""

    __module__ = "wick"


def fail(message: bytes, status: str) -> NoReturn:
    raise Error(message.decode(errors="replace"), status)


def warn(note: bytes) -> None:
    """Warns at the innermost line outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(note.decode(errors="replace"), Note, level)


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def as_array(value: Any, name: bytes) -> tuple[NDArray[Any], bool, bool]:
    """An array that can be read in place; whether it holds the bits of bfloat16; and whether it is a copy."""
    torch = sys.modules.get("torch")  # nothing is a tensor until it has been imported
    try:
        if torch and isinstance(value, torch.Tensor):
            return _from_torch(torch, value)
        return _from_numpy(value)
    except (TypeError, OverflowError, RuntimeError) as error:
        raise Error(f"input {name.decode(errors='replace')}: {error}") from None


def _from_torch(torch: Any, tensor: Any) -> tuple[NDArray[Any], bool, bool]:
    is_copy = not tensor.is_cpu or tensor.is_conj() or tensor.is_neg()
    if tensor.dtype is torch.bfloat16:
        return tensor.detach().resolve_neg().view(torch.int16).numpy(force=True), True, is_copy
    array = tensor.numpy(force=True) if is_copy or tensor.requires_grad else tensor.numpy()
    if tensor.dtype is torch.uint64 or not array.flags.aligned:
        return _from_numpy(array)
    return array, False, is_copy


def _from_numpy(value: Any) -> tuple[NDArray[Any], bool, bool]:
    if not hasattr(value, "__array__") and not isinstance(value, (complex, memoryview)):
        raise TypeError(f"expected an array, a tensor or a number, got {type(value).__name__}")
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("a model cannot see an array's mask; pass its filled()")
    given = np.asarray(value)
    is_bfloat16 = given.dtype.name == "bfloat16"  # as the package ml_dtypes defines it
    array = given.view(np.int16) if is_bfloat16 else given
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise TypeError(f"no model takes arrays of {array.dtype}")
    dtype = array.dtype.newbyteorder("=")
    if dtype == np.uint64:  # which no model takes
        if array.max(initial=0) > np.iinfo(np.int64).max:
            raise OverflowError(f"{array.max()} is too large for int64")
        dtype = np.dtype(np.int64)
    steps_evenly = not any(stride % array.itemsize for stride in array.strides)
    if dtype == array.dtype and array.flags.aligned and steps_evenly:
        return array, is_bfloat16, not isinstance(value, (np.ndarray, memoryview))
    return array.astype(dtype), is_bfloat16, True
