"""Between a call as the model's Python function took it, and a method's flat inputs and outputs."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass
from typing import TYPE_CHECKING, Any

from wick._hooks import Error
from wick._tree import LEAF, Tree, flat_tuple, read_tree

if TYPE_CHECKING:
    from wick._native import Bind, Description, Kind


@dataclass(frozen=True)
class Port:
    """An input or an output. A tensor has a dtype, such as "float32", and its planned shape."""

    __module__ = "wick"

    name: str
    kind: Kind
    dtype: str | None
    shape: tuple[int, ...] | None


@dataclass(frozen=True)
class _Argument:
    name: str
    tree: Tree
    ports: tuple[Port, ...]
    is_keyword: bool = False  # in the export, which then does not record its place in the function

    def is_called(self, name: str) -> bool:
        return name == self.name or (self.tree is LEAF and name == self.ports[0].name)


def _read_arguments(description: Description, ports: tuple[Port, ...]) -> list[_Argument] | None:
    call = read_tree(description["in_spec"], description["tuple_fields"], len(ports))
    if call is None or len(call.children) != 2 or call.children[1].keys is None:
        return None
    positional, keywords = call.children
    names = description["argument_names"]
    arguments: list[_Argument] = []
    for index, tree in enumerate(positional.children + keywords.children):
        own, ports = ports[: tree.leaf_count], ports[tree.leaf_count :]
        if keywords.keys and index >= len(positional.children):
            arguments.append(_Argument(str(keywords.keys[index - len(positional.children)]), tree, own, True))
        else:
            unnamed = own[0].name if tree is LEAF else f"argument{index}"
            arguments.append(_Argument(names[index] if index < len(names) else unnamed, tree, own))
    return None if ports else arguments


class Signature:
    def __init__(self, description: Description) -> None:
        self.inputs = tuple(Port(*fields) for fields in description["inputs"])
        self.outputs = tuple(Port(*fields) for fields in description["outputs"])
        self.written = description["written"]
        self._flat = [_Argument(port.name, LEAF, (port,)) for port in self.inputs]
        arguments = _read_arguments(description, self.inputs)
        self._arguments = self._flat if arguments is None else arguments
        self._is_nested = any(argument.tree is not LEAF for argument in self._arguments)
        is_plain = not self._is_nested and not any(argument.is_keyword for argument in self._arguments)
        self.plain_count = len(self.inputs) if is_plain else -1  # so many positional arguments need no binding
        self._names = [argument.name for argument in self._arguments]
        self._most_by_position = 1 + sum(not argument.is_keyword for argument in self._arguments)
        count = len(self.outputs)
        self.result = read_tree(description["out_spec"], description["tuple_fields"], count) or (
            LEAF if count == 1 else flat_tuple(count)
        )

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        """A value for each input."""
        rest = self._names[len(args) :]
        if not self._is_nested and rest and len(args) <= self._most_by_position and kwargs.keys() == set(rest):
            return (*args, *map(kwargs.__getitem__, rest))
        return self._bind_slowly(args, kwargs)

    def _bind_slowly(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
        arguments = self._flat if self._is_flattened(args, kwargs) else self._arguments
        if len(args) > len(arguments):
            raise _refusal(arguments, f"got {len(args)} inputs")
        given = {_place_of(arguments, name): value for name, value in kwargs.items()}
        # A keyword of the export has no place of its own, so it takes the first that is free.
        places = [place for place, one in enumerate(arguments) if not (one.is_keyword and place in given)]
        given |= zip(places, args, strict=False)
        if len(given) < len(args) + len(kwargs):
            raise _refusal(arguments, f"got an input twice, among {', '.join(kwargs)}")
        if arguments is self._arguments and len(args) > self._most_by_position:
            names = ", ".join(argument.name for argument in arguments if argument.is_keyword)
            raise Error(f"give {names} by name: the export took them so, and does not record their order")
        inputs: list[Any] = []
        for place, argument in enumerate(arguments):
            if place in given:
                inputs += argument.tree.flatten(given[place], argument.name)
            elif all(port.kind == "none" for port in argument.ports):
                inputs += [None] * len(argument.ports)
            else:
                raise _refusal(arguments, f"input {argument.name} is missing")
        return tuple(inputs)

    def _is_flattened(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> bool:
        """Whether the caller has taken the containers apart already."""
        return (
            self._is_nested
            and len(args) + len(kwargs) == len(self.inputs)
            and not any(_is_container(value) for value in (*args, *kwargs.values()))
        )


def _is_container(value: Any) -> bool:
    return isinstance(value, (Mapping, tuple, list, deque)) or is_dataclass(value)


def _place_of(arguments: list[_Argument], name: str) -> int:
    """The function's own name for an argument counts before the export's, which is in lower case."""
    places = [place for place, argument in enumerate(arguments) if argument.is_called(name)]
    if not places:
        raise _refusal(arguments, f"there is no input {name}")
    return max(places, key=lambda place: arguments[place].name == name)


def _refusal(arguments: list[_Argument], fault: str) -> Error:
    names = ", ".join(argument.name for argument in arguments)
    return Error(f"{fault}; the model takes {len(arguments)}{': ' if names else ''}{names}")


def binding(args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Bind:
    """For the native module to call, once it has opened the method."""
    return lambda description: Signature(description).bind(args, kwargs)
