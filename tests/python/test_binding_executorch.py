"""ExecuTorch's files in the Python package, and `wick.runtime` beside `executorch.runtime`."""

import inspect
import io
import pickle

import executorch.runtime
import numpy as np
import pytest
import torch
import wick
import wick.runtime
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from harness import Function


class Everything(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 3)

    def forward(self, x, pair, count):
        x.add_(1)
        return {"scores": self.layer(x), "halves": (pair[0] * count, pair[1] > 1), "none": None, "three": 3}


def inputs():
    return [torch.ones(1, 2), torch.ones(2, dtype=torch.bfloat16), torch.arange(3), 2]


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    x, half, whole, count = inputs()
    counter = Function(lambda self, x: self.total.add_(x) * 2, total=torch.zeros(2))
    programs = {
        "forward": torch.export.export(Everything(), (x, (half, whole), count)),
        "count": torch.export.export(counter, (torch.ones(2),)),
    }
    lowered = to_edge_transform_and_lower(
        programs, partitioner={"forward": [XnnpackPartitioner()]}, constant_methods={"limit": 7}
    )
    path = tmp_path_factory.mktemp("stock") / "model.pte"
    path.write_bytes(lowered.to_executorch().buffer)
    return path


def public(thing):
    return {name: member for name, member in inspect.getmembers(thing) if not name.startswith("_")}


@pytest.mark.parametrize(
    "name",
    ["Runtime", "Program", "Method", "BackendRegistry", "OperatorRegistry", "MethodMeta", "Verification"],
)
def test_each_class_has_executorchs_members_and_parameters(name):
    theirs, ours = public(getattr(executorch.runtime, name)), public(getattr(wick.runtime, name))
    assert theirs.keys() - {"name", "value"} <= ours.keys()
    for member, function in theirs.items():
        if inspect.isfunction(function):
            assert list(inspect.signature(function).parameters) == list(
                inspect.signature(ours[member]).parameters
            )


def use(module, data):
    """What a user of `executorch.runtime` sees."""
    program = module.Runtime.get().load_program(data, verification=module.Verification.Minimal)
    method, given = program.load_method("forward"), inputs()
    meta = method.metadata
    infos = [meta.input_tensor_meta(index) for index in range(3)] + [meta.output_tensor_meta(1)]
    facts = [{name: member() for name, member in public(info).items()} for info in infos]
    facts += [program.method_names, meta.name(), meta.num_inputs(), meta.num_outputs(), meta.num_attributes()]
    facts += [repr(infos[0]), repr(program.metadata("limit")), program.load_method("limit").execute([])]
    for kind, misuse in (
        (KeyError, lambda: program.load_method("other")),
        (RuntimeError, lambda: program.metadata("other")),
        (RuntimeError, lambda: method.execute(given[:1])),
        (IndexError, lambda: meta.input_tensor_meta(3)),
        (RuntimeError, lambda: program.write_etdump_result_to_file("a", "b")),
        (TypeError, lambda: module.Runtime.get().load_program(3)),
    ):
        with pytest.raises(kind):
            misuse()
    return facts, [method.execute(given), method.execute(tuple(given), clone_outputs=True), given]


@pytest.mark.parametrize(
    "form", [str, lambda path: path.read_bytes(), lambda path: io.BytesIO(path.read_bytes())]
)
def test_the_same_code_gets_the_same_answers(stock, form):
    want_facts, want = use(executorch.runtime, stock)
    got_facts, got = use(wick.runtime, form(stock))
    assert got_facts == want_facts
    torch.testing.assert_close(got, want)


def test_registries_and_etdump(stock, tmp_path):
    runtime = wick.runtime.Runtime()
    backends = runtime.backend_registry
    assert backends.is_available("XnnpackBackend") and not backends.is_available("QnnBackend")
    assert "aten::add.out" in runtime.operator_registry.operator_names
    backends.set_option("cpu", {"threads": 3})
    assert backends.get_option("cpu", {"threads": 0}) == {"threads": 3}
    with pytest.raises(RuntimeError, match="no such key"):
        runtime.load_program(stock, backend_options={"cpu": {"speed": 1}})
    with pytest.warns(wick.Note, match="no effect"):
        backends.set_option("XnnpackBackend", {"weight_cache_enabled": True})

    program = runtime.load_program(stock, enable_etdump=True)
    program.load_method("forward").execute(inputs())
    program.write_etdump_result_to_file(tmp_path / "run.etdp", tmp_path / "debug.bin")
    assert (tmp_path / "run.etdp").read_bytes()[8:12] == b"ED00"


def test_containers_come_from_a_stock_file_and_last_through_a_compile(stock, tmp_path):
    x, half, whole, count = inputs()
    want = wick.runtime.Runtime.get().load_program(stock).load_method("forward").execute(inputs())[1]
    for model in (wick.load(stock), wick.compile(stock, tmp_path / "again.pte", strip=True)):
        got = model(x.clone(), (half, whole), count)
        assert list(got) == ["scores", "halves", "none", "three"] and type(got["halves"]) is tuple
        np.testing.assert_array_equal(got["scores"], want)
        assert model.methods["limit"]() == 7


@pytest.mark.parametrize("as_is", [False, True])
def test_a_stock_files_state_is_pickled(stock, as_is):
    count, one = wick.load(stock, as_is=as_is).methods["count"], np.ones(2, np.float32)
    assert count(one).tolist() == [2, 2]
    assert pickle.loads(pickle.dumps(count))(one).tolist() == count(one).tolist() == [4, 4]
