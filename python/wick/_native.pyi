"""The functions of python/native/. A path is bytes. Programs, models and conversations are opaque."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias, TypedDict

VERSION: str

Kind: TypeAlias = Literal["tensor", "none", "int", "float", "bool", "str"]
PortFields: TypeAlias = tuple[str, Kind, str | None, tuple[int, ...] | None]
OptionValue: TypeAlias = int | float | bool | str
Options: TypeAlias = list[tuple[str, str, OptionValue]]  # backend, key and value
State: TypeAlias = list[tuple[int, int, list[bytes]]]  # each open method's index, random state and buffers
Rendered: TypeAlias = tuple[str, str, str]  # a report's JSON, text and page

class Description(TypedDict):
    inputs: list[PortFields]
    outputs: list[PortFields]
    written: tuple[int, ...]  # the inputs that the method changes in place
    in_spec: str  # PyTorch's JSON for nested containers, or ""
    out_spec: str
    argument_names: list[str]
    tuple_fields: str

Bind: TypeAlias = Callable[[Description], tuple[Any, ...]]  # gives a value for each input

def compile(
    source: bytes,
    output: bytes,
    settings: dict[str, Any],
    load_sample: Callable[[int], Bind],
    on_progress: Callable[[str, float], object] | None,
    /,
) -> None: ...
def open_program(
    path: bytes,
    weights: bytes | None,
    target: str | None,
    as_is: bool,
    skip_weight_checksums: bool,
    load_by_copy: bool,
    /,
) -> object: ...
def program_files(program: object, /) -> tuple[bytes, bytes | None]: ...
def open_model(
    program: object, options: Options, seed: int, loop_limit: int, /
) -> tuple[object, list[str]]: ...
def describe(model: object, method: int, /) -> Description: ...
def run(model: object, method: int, inputs: tuple[Any, ...], /) -> list[Any]: ...
def reset(model: object, /) -> None: ...
def get_state(model: object, /) -> State: ...
def set_state(model: object, state: State, /) -> None: ...
def options(options: Options, /) -> dict[str, dict[str, OptionValue]]: ...
def kernels() -> list[str]: ...
def dtypes() -> dict[str, tuple[int, int]]: ...  # each one's number and size
def inspect(model: object, title: bytes, method: str | None, /) -> Rendered: ...
def explain(model: object, title: bytes, method: str | None, /) -> Rendered: ...
def profile(
    model: object,
    title: bytes,
    method: str,
    bind: Bind,
    seconds: float,
    trace: bytes | None,
    etdump: bytes | None,
    /,
) -> Rendered: ...
def diff(
    a: object, b: object, title: bytes, method: str, bind: Bind, threshold: float | None, /
) -> Rendered: ...
def open_conversation(
    model: object,
    tokenizer: bytes,
    method: str,
    chat: bool,
    system: str | None,
    context: int,
    chunk: int,
    seed: int,
    /,
) -> object: ...
def generate(
    conversation: object,
    prompt: str,
    listen: Callable[[str], bool] | None,
    max_tokens: int,
    temperature: float,
    top_k: int,
    top_p: float,
    stop_tokens: list[int | str],
    ignore_stop_tokens: bool,
    /,
) -> str: ...
def reset_conversation(conversation: object, /) -> None: ...
