"""Reading .pt2 files: as torch writes them, as users pass them on, and what is not one."""

import io
import json
import random
import subprocess
import zipfile
from collections import namedtuple

import pytest
import torch
from harness import (
    ENVIRONMENT,
    WICK,
    Function,
    assert_calls_match,
    check,
    eager,
    export,
    refusal,
    run,
    save_inputs,
    wick,
    wick_json,
)
from torch import nn
from torch.export import Dim

GRAPH = "models/model.json"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(36, 40)
    ).eval()
    calls = [(torch.randn(n, 2, 5, 5),) for n in (2, 3)]
    path = export(model, calls[0], tmp_path_factory.mktemp("sample") / "model.pt2", [{0: Dim("n", max=4)}])
    return path, calls, eager(model, calls)


def entries_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}


def write_zip(path, entries, root="model/", compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in entries.items():
            archive.writestr(root + name, data)
    return path


def compile_error(source, folder, *flags):
    return refusal("compile", source, "-o", folder / "out.pte", *flags)


@pytest.mark.parametrize("root", ["", "my model é/", "outer/model/"])
@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_rezipped_archive_compiles_to_the_same_bytes(sample, root, compression, tmp_path):
    entries = dict(sorted(entries_of(sample[0]).items(), reverse=True)) | {"models/._model.json": b"\0\5"}
    wick("compile", sample[0], "-o", tmp_path / "clean.pte")
    wick("compile", write_zip(tmp_path / "a b.zip", entries, root, compression), "-o", tmp_path / "again.pte")
    assert (tmp_path / "again.pte").read_bytes() == (tmp_path / "clean.pte").read_bytes()


def test_an_archive_from_finder_or_powershell_runs(sample, tmp_path):
    entries = {f"model/{name}": data for name, data in entries_of(sample[0]).items()}
    forks = {"__MACOSX/{}/._{}".format(*name.rsplit("/", 1)): b"\0\5" for name in entries}
    folders = dict.fromkeys(["__MACOSX/", "model/", "model/models/", "model/data/", "model/.DS_Store"], b"")
    for content in folders | forks | entries, {name.replace("/", "\\"): data for name, data in entries.items()}:
        source = write_zip(tmp_path / "again.zip", content, "", zipfile.ZIP_DEFLATED)
        assert_calls_match(run(source, sample[1], tmp_path), sample[2])


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_an_archive_over_4_gib_is_read(sample, compression, tmp_path, monkeypatch):
    entries = entries_of(sample[0])
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 64)  # so that sizes take 64 bits too
    with zipfile.ZipFile(tmp_path / "large.pt2", "w", compression) as archive:
        for index, (name, data) in enumerate(entries.items()):
            archive.start_dir += 2**32 if index == 1 else 0  # a hole, which takes no room
            archive.writestr(f"model/{name}", data)
    assert (tmp_path / "large.pt2").stat().st_size > 2**32
    assert_calls_match(run(tmp_path / "large.pt2", sample[1], tmp_path), sample[2])
    (tmp_path / "large.pt2").unlink()


def test_an_export_without_the_newer_fields_runs(sample, tmp_path):
    entries = entries_of(sample[0])
    program = json.loads(entries[GRAPH])
    del program["guards_code"]
    for node in program["graph_module"]["graph"]["nodes"]:
        del node["name"]
        node["metadata"] = {}
    source = write_zip(tmp_path / "old.pt2", entries | {GRAPH: json.dumps(program)})
    assert_calls_match(run(source, sample[1], tmp_path), sample[2])


def saved(value, **options):
    buffer = io.BytesIO()
    torch.save(value, buffer, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"\x08\x09\x12\x07pytorch\x1a\x032.9:\x00", "an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "git lfs pull"),
        (saved({"w": torch.ones(2)}), "torch.save checkpoint"),
        (saved({"w": torch.ones(2)}, _use_new_zipfile_serialization=False), "torch.save checkpoint"),
        (b'\x10\0\0\0\0\0\0\0{"w":{"dtype":1}}', "safetensors"),
        (b"<!DOCTYPE html>", "web page"),
        (b"hello", "neither a .pt2 nor a .pte"),
    ],
    ids=range(8),
)
def test_other_files_are_named_for_what_they_are(content, words, tmp_path):
    (tmp_path / "model.pt2").write_bytes(content)
    assert words in compile_error(tmp_path / "model.pt2", tmp_path)
    assert words in refusal("run", tmp_path / "model.pt2")
    assert words in refusal("inspect", tmp_path / "model.pt2")


def test_exports_from_old_or_failed_saves_say_so(sample, tmp_path):
    entries = entries_of(sample[0])
    marks = {name: entries[name] for name in ("archive_format", "archive_version")}
    cases = {
        "torch 2.7 or older": ({"version": b"8.7", "serialized_exported_program.json": b"{}"}, ""),
        "torch 2.8": (marks | {GRAPH: entries[GRAPH], "data/weights/model.pt": b""}, "model/"),
        "holds no exported graph": (marks, "model/"),
    }
    for words, (content, root) in cases.items():
        assert words in compile_error(write_zip(tmp_path / "old.pt2", content, root), tmp_path)


def test_a_damaged_archive_is_refused_and_the_output_kept(sample, tmp_path):
    whole = sample[0].read_bytes()
    at = whole.index(max(entries_of(sample[0]).items(), key=lambda e: len(e[1]) * ("weight_" in e[0]))[1]) + 9
    (tmp_path / "out.pte").write_bytes(b"the last good one")
    for content, words in [(whole[:-200], "cut short"), (whole[:at] + b"?!" + whole[at + 2 :], "checksum")]:
        (tmp_path / "bad.pt2").write_bytes(content)
        assert words in compile_error(tmp_path / "bad.pt2", tmp_path)
    assert (tmp_path / "out.pte").read_bytes() == b"the last good one"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.pt2", "out.pte"]


def places_in(tree):
    """Every (container, key) of a JSON tree."""
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places_in(tree[key])


def test_damaged_json_never_crashes_the_compiler(sample, tmp_path):
    entries, rng = entries_of(sample[0]), random.Random(0)
    junk = [
        None,
        -1,
        0,
        3,
        2**62,
        0.5,
        "x",
        "Add(",
        [],
        {},
        [{"as_int": -7}],
        {"as_none": True},
        {"as_ints": []},
    ]
    for _ in range(150):
        name = rng.choice([GRAPH] * 4 + ["data/weights/model_weights_config.json"])
        tree = json.loads(entries[name])
        container, key = rng.choice(list(places_in(tree)))
        container[key] = rng.choice(junk)
        source = write_zip(tmp_path / "bad.pt2", entries | {name: json.dumps(tree)})
        command = [WICK, "compile", source, "-o", tmp_path / "out.pte"]
        done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT, timeout=60)
        assert done.returncode in (0, 1), f"{key} = {container[key]}: {done.stderr}"


def test_every_missing_operator_is_listed_with_its_line(tmp_path):
    library = torch.library.Library("wick_test", "FRAGMENT")
    names = [f"unheard_of_{index}" for index in range(30)]
    for name in names:
        library.define(f"{name}(Tensor x) -> Tensor")
        library.impl(name, torch.clone, "CompositeExplicitAutograd")

    class Model(nn.Module):
        def forward(self, x):
            return [getattr(torch.ops.wick_test, name)(x) for name in names]

    message = compile_error(export(Model(), (torch.ones(2),), tmp_path / "model.pt2"), tmp_path)
    line = Model.forward.__code__.co_firstlineno + 1
    for name in names:
        assert f"wick_test::{name}, at {__file__}:{line}" in message


def test_stored_tensors_may_be_tied_strided_or_unused(tmp_path):
    def model(self, ids):
        return self.head(self.embed(ids) * self.turned + self.repeated)[:, self.part.long()]

    embed, head = nn.Embedding(300, 8), nn.Linear(8, 300, bias=False)
    head.weight = embed.weight
    members = {
        "turned": torch.randn(8, 3).T,
        "repeated": torch.randn(1).expand(8),
        "part": torch.arange(9.0)[3::2],
    }
    module = Function(model, embed=embed, head=head, unused=nn.Linear(200, 200), **members)
    program = check(module, [(torch.tensor([1, 299, 7]),)], tmp_path, targets=("cpu", "reference"))
    assert program.stat().st_size < 2 * embed.weight.nbytes


def test_a_weight_on_the_meta_device_is_refused(tmp_path):
    with torch.device("meta"):
        source = export(nn.Linear(3, 2), (torch.ones(3),), tmp_path / "model.pt2")
    assert "meta device" in compile_error(source, tmp_path)


def test_nested_inputs_and_outputs_keep_their_names(tmp_path):
    Pair = namedtuple("Pair", "low high")
    torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="test.Pair")

    class Model(nn.Module):
        def forward(self, batch, absent, gain):
            x = batch["ids"] * gain
            return {"logits": x, "nothing": None, "range": Pair(x.min(), batch["extra"][0].max())}

    program = check(Model(), [({"ids": torch.randn(3), "extra": [torch.randn(2)]}, None, 2.5)], tmp_path)
    (method,) = wick_json("inspect", program)["methods"]
    assert [port["name"] for port in method["inputs"]] == ["batch_ids", "batch_extra_0", "absent", "gain"]
    assert [port["name"] for port in method["outputs"]] == ["logits", "nothing", "range.low", "range.high"]


def run_error(program, folder, *inputs):
    return refusal("run", program, *save_inputs(folder, inputs))


def test_derived_sizes_are_checked(tmp_path):
    n = Dim("n", min=2, max=9)
    calls = [(torch.randn(2 * k + 1), torch.randn(3 * k)) for k in (3, 9, 2)]
    program = check(
        lambda x, y: x[1:].view(-1, 2).sum(1) + y[::3], calls, tmp_path, [{0: 2 * n + 1}, {0: 3 * n}]
    )
    assert "% 2 == 1" in run_error(program, tmp_path, torch.randn(8), torch.randn(9))
    assert "inputs_1: expected dimension 0" in run_error(program, tmp_path, torch.randn(7), torch.randn(12))
    assert "19" in run_error(program, tmp_path, torch.randn(21), torch.randn(30))


def test_what_the_export_assumed_of_sizes_is_checked(tmp_path):
    class Model(nn.Module):
        def forward(self, x, y):
            return x * 2 if x.shape[0] % 3 == 0 and x.shape[0] > y.shape[0] else x - y.sum()

    calls = [(torch.randn(a), torch.randn(b)) for a, b in [(6, 4), (12, 9)]]
    program = check(Model(), calls, tmp_path, [{0: Dim.AUTO}, {0: Dim.AUTO}])
    assert "% 3" in run_error(program, tmp_path, torch.randn(7), torch.randn(4))
    assert "L['y']" in run_error(program, tmp_path, torch.randn(6), torch.randn(8))


def test_an_assumption_in_floats_is_checked(tmp_path):
    calls = [(torch.randn(n),) for n in (8, 9)]
    program = check(lambda x: x[: int(x.shape[0] * 0.5)], calls, tmp_path, [{0: Dim.AUTO}])
    assert "math.trunc" in run_error(program, tmp_path, torch.randn(10))


def test_an_assumption_with_a_root_becomes_a_range(tmp_path):
    calls = [(torch.randn(n),) for n in (10, 9, 15)]
    program = check(lambda x: x[: int(torch._sym_sqrt(x.shape[0]))], calls, tmp_path, [{0: Dim.AUTO}])
    for size in (8, 16):
        assert "sqrt" in run_error(program, tmp_path, torch.randn(size))


def test_an_assumption_that_cannot_be_checked_holds_sizes_to_the_example(tmp_path):
    calls = [(torch.randn(10, 2, n),) for n in (3, 5)]
    shapes = [dict.fromkeys(range(3), Dim.AUTO)]
    program = check(lambda x: x[: int(torch._sym_sqrt(x.shape[0] * x.shape[1]))], calls, tmp_path, shapes)
    assert "shape[0] == 10" in run_error(program, tmp_path, torch.randn(16, 2, 3))


def test_an_absurd_maximum_compiles_and_a_bound_must_name_a_dynamic_size(tmp_path):
    calls = [(torch.randn(n, 3),) for n in (4, 50)]
    check(lambda x: x @ x.T, calls, tmp_path, [{0: Dim("n", max=2**40)}])
    source = tmp_path / "model.pt2"
    assert "names no dynamic size" in compile_error(source, tmp_path, "--bound", "0:1=9")
    assert "names no dynamic size" in compile_error(source, tmp_path, "--bound", "other:0=9")
    assert "would overwrite an input" in refusal("compile", source, "-o", source)
