"""Writes .pt2 files of any number of nodes directly, since torch.export takes minutes over a large graph."""

import json
import math
import struct
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

FLOAT32, STRIDED = 7, 7
WIDTH = 16

Json = dict[str, object]


def tensor(name: str) -> Json:
    return {"as_tensor": {"name": name}}


def described(sizes: Sequence[int]) -> Json:
    strides = [math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))]
    return {
        "dtype": FLOAT32,
        "sizes": [{"as_int": size} for size in sizes],
        "strides": [{"as_int": stride} for stride in strides],
        "storage_offset": {"as_int": 0},
        "requires_grad": False,
        "device": {"type": "cpu", "index": None},
        "layout": STRIDED,
    }


def argument(value: object) -> Json:
    if isinstance(value, str):
        return tensor(value)
    if isinstance(value, list) and isinstance(value[0], str):
        return {"as_tensors": [{"name": name} for name in value]}
    return {{int: "as_int", float: "as_float", list: "as_ints"}[type(value)]: value}


class Graph:
    """A graph of float32 tensors with one input, x. A tensor is known by its name."""

    def __init__(self, sizes: Sequence[int] = (1, WIDTH)) -> None:
        self.sizes = sizes
        self.nodes: list[Json] = []
        self.types = {"x": described(sizes)}
        self.weights: dict[str, bytes] = {}

    def weight(self, *sizes: int) -> str:
        name = f"w{len(self.weights)}"
        self.weights[name] = struct.pack("f", 1 / (WIDTH + len(self.weights))) * math.prod(sizes)
        self.types[name] = described(sizes)
        return name

    def call(self, op: str, sizes: Sequence[int] | None = None, /, **arguments: object) -> str:
        """The result has the input's sizes unless they are given."""
        name = f"n{len(self.nodes)}"
        frame = f'File "model.py", line {len(self.nodes) + 1}, in forward\n    {name} = {op}()'
        inputs = [{"name": key, "arg": argument(value), "kind": 1} for key, value in arguments.items()]
        target, metadata = f"torch.ops.aten.{op}", {"stack_trace": frame}
        self.nodes.append(
            {"name": name, "target": target, "inputs": inputs, "outputs": [tensor(name)], "metadata": metadata}
        )
        self.types[name] = described(self.sizes if sizes is None else sizes)
        return name

    def save(self, path: Path, *outputs: str) -> Path:
        graph = {
            "inputs": [tensor(name) for name in (*self.weights, "x")],
            "outputs": [tensor(name) for name in outputs],
            "nodes": self.nodes,
            "tensor_values": self.types,
            **{f"sym_{kind}_values": {} for kind in ("int", "bool", "float")},
        }
        parameters = [{"parameter": {"arg": {"name": name}, "parameter_name": name}} for name in self.weights]
        signature = {
            "input_specs": [*parameters, {"user_input": {"arg": tensor("x")}}],
            "output_specs": [{"user_output": {"arg": tensor(name)}} for name in outputs],
        }
        module = {"graph": graph, "signature": signature, "module_call_graph": []}
        model = {"graph_module": module, "range_constraints": {}, "schema_version": {"major": 8, "minor": 20}}
        weights = {
            name: {"path_name": name, "is_param": True, "use_pickle": False, "tensor_meta": self.types[name]}
            for name in self.weights
        }
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("model/archive_format", "pt2")
            archive.writestr("model/models/model.json", json.dumps(model))
            archive.writestr("model/data/weights/model_weights_config.json", json.dumps({"config": weights}))
            archive.writestr("model/data/constants/model_constants_config.json", '{"config": {}}')
            for name, contents in self.weights.items():
                archive.writestr(f"model/data/weights/{name}", contents)
        return path


# Each shape adds about `count` nodes to a graph, and returns its outputs.


def chain(g: Graph, count: int) -> list[str]:
    y = "x"
    while len(g.nodes) < count:
        y = g.call("mul.Tensor", self=g.call("tanh.default", self=y), other=1.5)
    return [y]


def branches(g: Graph, count: int) -> list[str]:
    return [
        g.call("tanh.default", self=g.call("add.Tensor", self="x", other=i + 0.5)) for i in range(count // 2)
    ]


def wide(g: Graph, count: int) -> list[str]:
    """Every branch is alive until one node joins them."""
    parts = branches(g, count)
    return [g.call("cat.default", (len(parts), WIDTH), tensors=parts)]


def residual(g: Graph, count: int) -> list[str]:
    """Blocks that all use one weight."""
    y, weight = "x", g.weight(WIDTH, WIDTH)
    while len(g.nodes) < count:
        normal = g.call("layer_norm.default", input=y, normalized_shape=[WIDTH])
        inner = g.call("relu.default", self=g.call("linear.default", input=normal, weight=weight))
        y = g.call("add.Tensor", self=y, other=inner)
    return [y]


def constants(g: Graph, count: int) -> list[str]:
    y = "x"
    while len(g.nodes) < count:
        y = g.call("linear.default", input=y, weight=g.weight(WIDTH, WIDTH))
        y = g.call("tanh.default", self=g.call("add.Tensor", self=y, other=g.weight(WIDTH)))
    return [y]


def partitions(g: Graph, count: int) -> list[str]:
    """Random numbers are drawn outside the cpu delegate, so each draw cuts it."""
    y = "x"
    while len(g.nodes) < count:
        y = g.call("add.Tensor", self=g.call("rand_like.default", self=y), other=y)
        y = g.call("tanh.default", self=g.call("cumsum.default", self=y, dim=1))
    return [y]


def in_place(g: Graph, count: int) -> list[str]:
    """One tensor is written again and again, through views."""
    y = g.call("clone.default", self="x")
    while len(g.nodes) < count:
        part = g.call("select.int", (1,), self=y, dim=1, index=len(g.nodes) % WIDTH)
        g.call("add_.Tensor", (1,), self=part, other=1.0)
    return [y]


SHAPES: dict[str, Callable[[Graph, int], list[str]]] = {
    shape.__name__: shape for shape in (chain, wide, branches, residual, constants, partitions, in_place)
}


def write(shape: str, count: int, path: Path) -> Path:
    g = Graph()
    return g.save(path, *SHAPES[shape](g, count))
