"""The containers that a method's inputs and outputs nest in, from the JSON in which PyTorch describes them."""

import collections
import functools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wick._hooks import Error


@dataclass(frozen=True)
class Tree:
    """A leaf, or a container of trees."""

    make: Callable[[list[Any]], Any] | None = None  # from its children's values; None for a leaf
    children: tuple["Tree", ...] = ()
    keys: tuple[Any, ...] | None = None  # a dictionary's keys or a class's fields
    has_order: bool = True  # so that a tuple or a list may stand for it

    @property
    def leaf_count(self) -> int:
        return sum(child.leaf_count for child in self.children) if self.make else 1

    def build(self, leaves: Iterator[Any]) -> Any:
        return self.make([child.build(leaves) for child in self.children]) if self.make else next(leaves)

    def flatten(self, value: Any, path: str) -> Iterator[Any]:
        if not self.make:
            yield value
            return
        steps = range(len(self.children)) if self.keys is None else self.keys
        for child, step, item in zip(self.children, steps, self._items(value, path), strict=True):
            yield from child.flatten(item, f"{path}[{step!r}]")

    def _items(self, value: Any, path: str) -> Sequence[Any]:
        got = type(value).__name__
        if self.keys is not None and isinstance(value, Mapping):
            if set(value) == set(self.keys):
                return [value[key] for key in self.keys]
            got = f"the keys {list(value)}"
        elif self.keys and _has_fields(value, self.keys):
            return [getattr(value, key) for key in self.keys]
        elif self.has_order and isinstance(value, (tuple, list, collections.deque)):
            if len(value) == len(self.children):
                return list(value)
            got = f"{len(value)}"
        wanted = f"{len(self.children)} items" if self.has_order else f"the keys {list(self.keys or ())}"
        raise Error(f"input {path}: expected {wanted}, got {got}")


def _has_fields(value: Any, keys: tuple[Any, ...]) -> bool:
    fields = getattr(value, "_fields", None) or getattr(value, "__dataclass_fields__", ())
    return all(key in fields for key in keys)


LEAF = Tree()


def flat_tuple(count: int) -> Tree:
    return Tree(tuple, (LEAF,) * count)


@functools.cache
def _tuple_class(name: str, fields: tuple[str, ...]) -> Any:
    def reduce(self: Any) -> Any:
        return named_tuple, (name, fields, tuple(self))  # no module has the class for a pickle to name

    plain = collections.namedtuple("plain", fields, rename=True)  # type: ignore[misc]
    return type(name, (plain,), {"__slots__": (), "__reduce__": reduce})


def named_tuple(name: str, fields: tuple[str, ...], values: Sequence[Any]) -> Any:
    return _tuple_class(name, fields)(*values)


def _keys_in(context: Any, count: int) -> tuple[Any, ...] | None:
    try:
        keys = json.loads(context) if isinstance(context, str) else context
    except ValueError:  # a class may write its context in any way
        return None
    if isinstance(keys, dict):
        keys = keys.get("dict_context")  # a defaultdict's
    if isinstance(keys, list) and keys and isinstance(keys[0], list):
        keys = keys[0]  # a dataclass lists its fields, and then those that were None
    is_plain = isinstance(keys, list) and not any(isinstance(key, (list, dict)) for key in keys)
    return tuple(keys) if is_plain and len(set(keys)) == len(keys) == count else None


def _read_node(node: Any, tuple_fields: Any) -> Tree:
    kind, context = node["type"], node["context"]
    if kind is None:
        return LEAF
    children = tuple(_read_node(child, tuple_fields) for child in node["children_spec"])
    if kind == "collections.namedtuple":
        fields = _keys_in(tuple_fields.get(context, {}).get("field_names"), len(children))
        if fields is None:
            return Tree(tuple, children)
        return Tree(functools.partial(named_tuple, context.rpartition(".")[2], fields), children, fields)
    keys = _keys_in(context, len(children))
    if keys is None:
        return Tree(list if kind.endswith(("list", "deque")) else tuple, children)
    mapping = collections.OrderedDict if kind == "collections.OrderedDict" else dict
    return Tree(lambda values: mapping(zip(keys, values, strict=True)), children, keys, has_order=False)


def read_tree(spec: str, tuple_fields: str, leaf_count: int) -> Tree | None:
    """None if the file does not describe these leaves, as an old one from ExecuTorch may not."""
    try:
        tree = _read_node(json.loads(spec)[1], json.loads(tuple_fields or "{}"))
        return tree if tree.leaf_count == leaf_count else None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
