"""The installed Python package: what a model takes and gives."""

import collections
import dataclasses
import gc
import pickle
import sys
import tracemalloc

import numpy as np
import pytest
import torch
import wick
from harness import ROOT, Function, assert_matches, refusal
from torch.export import Dim

pytestmark = pytest.mark.filterwarnings("error::wick.Note")

DIGITS = ROOT / "examples/digits/model.pt2"
IMAGE = np.random.default_rng(0).random((1, 1, 8, 8), np.float32)
X = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)
Pair = collections.namedtuple("Pair", "left right")
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="test_binding.Pair")


@dataclasses.dataclass
class Boxed:
    value: torch.Tensor
    absent: None = None


torch.export.register_dataclass(Boxed, serialized_type_name="test_binding.Boxed")


class Doubler(torch.nn.Module):
    def forward(self, Image):
        return Image * 2


@pytest.fixture(scope="module")
def double():
    return wick.compile(Doubler(), (X,), dynamic_shapes=({2: Dim("rows", min=0, max=8)},))


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def field_of_records(array):
    records = np.zeros(array.shape, [("x", array.dtype), ("flag", np.uint8)])
    records["x"] = array
    return records["x"]


FORMS = {
    "plain": lambda x: x,
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[:, ::-1, :, ::-1],
    "strided": lambda x: x.repeat(2, 3)[..., ::2],
    "broadcast and read-only": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "byte-swapped": lambda x: x.astype(">f4"),
    "unaligned": unaligned,
    "a field of records": field_of_records,
    "empty": lambda x: x[:, :, :0],
    "memoryview": memoryview,
    "torch": torch.from_numpy,
    "requires_grad": lambda x: torch.tensor(x, requires_grad=True) * 1,
    "parameter": lambda x: torch.nn.Parameter(torch.tensor(x)),
    "channels-last": lambda x: torch.tensor(x).contiguous(memory_format=torch.channels_last),
    "lazily negated": lambda x: (torch.tensor(x) * 1j).conj().imag,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_layout_is_read_as_its_values(double, form):
    given = FORMS[form](X)
    want = np.array(given.tolist(), np.float32).reshape(given.shape) * 2
    for got in (double(given), double(Image=given), double(image=given)):
        assert type(got) is np.ndarray and got.dtype == np.float32
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("form", ["plain", "fortran", "reversed", "torch", "channels-last", "byte-swapped"])
def test_an_input_is_copied_only_if_its_layout_needs_it(form, corner):
    given = FORMS[form](np.ones((1, 16, 64, 64), np.float32))
    tracemalloc.start()
    corner(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak > given.nbytes / 2) == (form == "byte-swapped")


@pytest.fixture(scope="module")
def corner():
    return wick.compile(Function(lambda x: x[0, 0, 0] + 1), torch.ones(1, 16, 64, 64))


def test_a_result_outlives_later_calls_and_the_model():
    model = wick.load(DIGITS)
    first = model(IMAGE)
    kept = first.copy()
    assert not np.array_equal(model(1 - IMAGE), kept)
    del model
    np.testing.assert_array_equal(first, kept)
    assert_matches(first, torch.export.load(DIGITS).module()(torch.tensor(IMAGE)))
    assert first.flags.owndata and first.flags.writeable


def test_calls_keep_no_references(double):
    given = [X.copy(), torch.tensor(X), X.astype(">f4"), X[0]]
    gc.collect()
    before = [sys.getrefcount(value) for value in given], sys.getallocatedblocks()
    for _ in range(1000):
        list(map(double, given[:3]))
        with pytest.raises(wick.Error):
            double(given[3])
    gc.collect()
    assert [sys.getrefcount(value) for value in given] == before[0]
    assert sys.getallocatedblocks() - before[1] < 900


def test_every_dtype_goes_in_and_out():
    names = [
        "bool",
        "uint8",
        "int8",
        "int16",
        "int32",
        "int64",
        "float16",
        "bfloat16",
        "float32",
        "float64",
        "complex64",
        "complex128",
    ]
    inputs = [torch.tensor([1, 0, 100]).to(getattr(torch, name)) for name in names]
    model = wick.compile(Function(lambda *xs: [x.flip(0) for x in xs]), inputs)
    assert [port.dtype for port in model.methods["forward"].inputs] == names
    arrays = [(x.float() if x.dtype == torch.bfloat16 else x).numpy() for x in inputs]
    for got in (model(*inputs), model(*arrays)):
        assert type(got) is list
        for one, array in zip(got, arrays, strict=True):
            np.testing.assert_array_equal(one, array[::-1], strict=True)


def test_another_width_is_converted_with_a_note_at_the_callers_line(double):
    index = wick.compile(Function(lambda i: i + 1), torch.arange(3))
    with pytest.warns(wick.Note, match="is float64; converted to float32 for input image") as notes:
        np.testing.assert_array_equal(double(X.astype(np.float64)), X * 2, strict=True)
    assert notes[0].filename == __file__
    with pytest.warns(wick.Note, match="is int32; converted to int64"):
        assert index(torch.arange(3, dtype=torch.int32)).tolist() == [1, 2, 3]
    assert index(np.arange(3, dtype=np.uint64)).tolist() == [1, 2, 3]
    with pytest.raises(wick.Error, match="too large for int64"):
        index(np.full(3, 2**63, np.uint64))
    with pytest.raises(wick.Note):  # as this file's filter asks
        double(X.astype(np.float64))


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((X[0],), {}, r"input image: expected float32\[1, 2, 0..8, 4\], got float32\[2, 3, 4\]"),
        ((X.astype(np.int64),), {}, "expected float32.*got int64"),
        ((X.astype(np.float64) * 1e300,), {}, "cannot hold the value 1e"),
        ((X.tolist(),), {}, "input image: expected an array, a tensor or a number, got list"),
        ((X.astype(object),), {}, "no model takes arrays of object"),
        ((X.astype(np.longdouble),), {}, "no model takes arrays of float128"),
        ((np.ma.masked_less(X, 3),), {}, "mask"),
        ((np.zeros((1,) * 17, np.float32),), {}, "17 dimensions"),
        ((torch.tensor(X).to_sparse(),), {}, "input image: .*[Ss]parse"),
        ((torch.empty(X.shape, device="meta"),), {}, "input image: .*meta"),
        ((None,), {}, "got None"),
        ((2**70,), {}, "too large"),
        ((), {}, "input Image is missing; the model takes 1: Image"),
        ((X, X), {}, "got 2 inputs"),
        ((X,), {"Image": X}, "got an input twice, among Image"),
        ((), {"x": X}, "there is no input x"),
    ],
)
def test_a_bad_input_is_refused_and_the_model_still_works(double, args, kwargs, message):
    with pytest.raises(wick.Error, match=message) as caught:
        double(*args, **kwargs)
    assert caught.value.status == pickle.loads(pickle.dumps(caught.value)).status == "bad_input"
    np.testing.assert_array_equal(double(X), X * 2)


def test_a_failure_has_the_commands_message(tmp_path):
    (tmp_path / "bad é.pte").write_bytes(b"GGUF")
    for path, status in ((tmp_path / "bad é.pte", "bad_file"), (tmp_path / "none.pte", "io_failed")):
        with pytest.raises(wick.Error) as caught:
            wick.load(path)
        assert (f"wick: {caught.value}\n", caught.value.status) == (refusal("explain", path), status)


def test_scalars_go_in_and_come_out():
    def function(x, count, scale, gain, mode):
        return x * count * scale * gain, count + 1, None, mode

    inputs = (torch.ones(2), 3, 0.5, torch.tensor(2.0), True)
    shapes = ((None, Dim.DYNAMIC, None, None, None),)
    model = wick.compile(Function(function), inputs, dynamic_shapes=shapes)
    for count, gain in ((5, 4), (np.int64(5), np.float32(4)), (torch.tensor(5), 4.0)):
        product, *rest = model(torch.ones(2), count, 0.5, gain, np.True_)
        assert (product.tolist(), rest, type(rest[0])) == ([10, 10], [6, None, True], int)
    with pytest.raises(wick.Error, match="expected 0.5 .the export fixed it"):
        model(torch.ones(2), 5, 0.25, 4, True)


class Nested(torch.nn.Module):
    def forward(self, batch, pair, boxed, mask=None, gain=1, shift=0):
        total = batch["a"] - batch["rest"][0] * batch["rest"][1]
        return {
            "sum": total * gain + shift,
            7: Pair(pair.right, pair.left + boxed.value),
            "more": [(total + 1,), collections.OrderedDict(box=Boxed(total + 2)), {}],
        }


@pytest.fixture(scope="module")
def nested(tmp_path_factory):
    path = tmp_path_factory.mktemp("nested") / "model.pte"
    a, b, c, left, right, value, shift, gain = (torch.ones(1) for _ in range(8))
    args = ({"a": a, "rest": [b, c]}, Pair(left, right), Boxed(value), None)
    wick.compile(torch.export.export(Nested(), args, {"shift": shift, "gain": gain}), path, strip=True)
    return wick.load(path)


def test_containers_go_in_and_come_out_as_the_models_own(nested):
    a, b, c, left, right, value, gain, shift = np.float32([[20], [2], [3], [4], [5], [6], [7], [8]])
    batch, scaling = {"rest": (b, c), "a": a}, {"gain": gain, "shift": shift}
    for got in (
        nested(batch, Pair(left, right), Boxed(value), None, **scaling),
        nested(boxed={"value": value}, pair=(left, right), batch=batch, **scaling),
        nested(a, b, c, left, right, value, None, shift, gain),
        pickle.loads(pickle.dumps(nested(batch, Pair(left, right), Boxed(value), **scaling))),
    ):
        assert got == {"sum": 106, 7: (5, 10), "more": [(15,), {"box": {"value": 16}}, {}]}
        assert (got[7].right, type(got[7]).__name__) == (10, "Pair")
        assert type(got["more"][1]) is collections.OrderedDict


def test_containers_that_differ_are_refused(nested):
    x = np.ones(1, np.float32)
    batch, rest, scaling = {"a": x, "rest": [x, x]}, (Pair(x, x), Boxed(x)), {"gain": x, "shift": x}
    for wrong, message in (
        (
            batch | {"b": x},
            r"input batch: expected the keys \['a', 'rest'\], got the keys \['a', 'rest', 'b'\]",
        ),
        (batch | {"rest": [x]}, r"input batch\['rest'\]: expected 2 items, got 1"),
        ((x, [x, x]), "expected the keys .* got tuple"),
    ):
        with pytest.raises(wick.Error, match=message):
            nested(wrong, *rest, **scaling)
    with pytest.raises(
        wick.Error, match="give shift, gain by name"
    ):  # the function has them the other way round
        nested(batch, *rest, None, x, x)


def test_one_keyword_of_the_export_may_come_by_position():
    class Difference(torch.nn.Module):
        def forward(self, a, b):
            return a - b

    model, five, two = (
        wick.compile(Difference(), {"b": torch.ones(1), "a": torch.ones(1)}),
        *np.float32([[5], [2]]),
    )
    assert model(a=five, b=two) == model(five, b=two) == model(two, a=five) == 3
    with pytest.raises(wick.Error, match="give b, a by name"):
        model(five, two)


def test_one_example_given_twice_is_still_two_inputs():
    model = wick.compile(Function(lambda a, b: a - b), (torch.ones(2),) * 2)
    assert model(np.float32([5, 5]), np.float32([1, 2])).tolist() == [4, 3]


def test_an_input_that_the_model_changes_is_written_or_refused():
    model = wick.compile(Function(lambda x: x.add_(1) * 2), torch.ones(2))
    array, tensor = np.zeros(4, np.float32), torch.zeros(2)
    assert model(array[::2]).tolist() == model(tensor).tolist() == [2, 2]
    model.profile(tensor, seconds=0)
    assert (array.tolist(), tensor.tolist()) == ([1, 0, 1, 0], [1, 1])
    for given in (np.zeros(2), np.zeros(2, ">f4"), np.frombuffer(bytes(8), np.float32)):
        with pytest.raises(wick.Error, match="changes input .* in place"):
            model(given)


def test_methods_share_their_buffers_until_a_reset():
    def exported(function):
        return torch.export.export(Function(function, total=torch.full((1,), 10.0)), (torch.ones(1),))

    methods = {
        "scale": exported(lambda self, x: self.total.mul_(x) + 0),
        "plain": exported(lambda self, x: -x),
    }
    model = wick.compile(exported(lambda self, x: self.total.add_(x) + 0), methods=methods)
    two = np.float32([2])
    for _ in range(2):
        assert [model.methods["plain"](two), model.methods["scale"](two), model(two)] == [-2, 20, 22]
        assert pickle.loads(pickle.dumps(model))(two) == 24
        model.reset()
    with pytest.raises(KeyError, match='no method "other"; there are: forward scale plain'):
        model.methods["other"]
