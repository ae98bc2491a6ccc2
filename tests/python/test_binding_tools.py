"""The installed Python package: options, compiling, reports and text, beside the command."""

import contextlib
import html
import json
import pickle
import re

import numpy as np
import pytest
import torch
import wick
from harness import ROOT, Function, wick_json
from harness import wick as command
from text_harness import chat_model
from torch.export import Dim

pytestmark = pytest.mark.filterwarnings("error::wick.Note")

DIGITS = ROOT / "examples/digits/model.pt2"
IMAGE = np.random.default_rng(0).random((1, 1, 8, 8), np.float32)


def test_options_are_checked_at_load_and_reach_the_backend():
    model = wick.load(DIGITS, threads=3, options={"cpu.isa": "generic"})
    assert (model.options["cpu.threads"], model.options["cpu.isa"]) == (3, "generic")
    for options, status in (
        ({"cpu.threads": -1}, "out_of_range"),
        ({"cpu.threads": "2"}, "wrong_type"),
        ({"cpu.threads": [2]}, "wrong_type"),
        ({"cpu.speed": 2}, "unknown_option"),
        ({"threads": 2}, "unknown_option"),
        ({"gpu.threads": 2}, "unknown_backend"),
    ):
        with pytest.raises(wick.Error) as caught:
            wick.load(DIGITS, options=options)
        assert caught.value.status == status
    faulty = wick.compile(DIGITS, target="example", options={"example.fault_step": 1})
    assert not np.allclose(faulty(IMAGE), model(IMAGE))


def test_a_damaged_weight_is_found_unless_that_is_skipped(tmp_path):
    path, weights = tmp_path / "model.pte", tmp_path / "model.ptd"
    want = wick.compile(DIGITS, path, weights=weights)(IMAGE)
    copied = wick.load(path, weights=weights, load_by_copy=True)
    damaged = bytearray(weights.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    weights.write_bytes(bytes(len(damaged)))
    np.testing.assert_array_equal(copied(IMAGE), want)
    weights.write_bytes(damaged)
    with pytest.raises(wick.Error, match="checksum"):
        wick.load(path, weights=weights)
    assert wick.load(path, weights=weights, skip_weight_checksums=True)(IMAGE).shape == want.shape


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"target": "portable", "strip": True}, "--target portable --strip"),
        ({"small": True, "channels_last": True, "strict": True}, "--small --channels-last --strict"),
        ({"quantize": "int8", "keep_float": "strokes.*"}, "--quantize int8 --keep-float strokes.*"),
        ({"quantize": "int8", "min_sqnr": 45}, "--quantize int8 --min-sqnr 45"),
        ({"quantize": "int8", "target": "tosa", "int8_io": True}, "--quantize int8 --target tosa --int8-io"),
    ],
)
def test_a_compile_writes_the_commands_bytes(options, flags, tmp_path):
    images = np.random.default_rng(1).random((4, 1, 1, 8, 8), np.float32)
    if "quantize" in options:
        (tmp_path / "samples").mkdir()
        for index, image in enumerate(images):
            np.save(tmp_path / "samples" / f"{index}.npy", image)
        samples = [images[0], (images[1],), [torch.tensor(images[2])], {"image": images[3]}]
        options, flags = options | {"samples": iter(samples)}, f"{flags} --calibrate {tmp_path / 'samples'}"
    command("compile", DIGITS, "-o", tmp_path / "want.pte", *flags.split())
    with pytest.warns(wick.Note, match="is int8") if "int8_io" in options else contextlib.nullcontext():
        wick.compile(DIGITS, tmp_path / "got.pte", **options)
    assert (tmp_path / "got.pte").read_bytes() == (tmp_path / "want.pte").read_bytes()


def test_a_bound_takes_the_place_of_the_note_on_a_size_with_no_maximum(tmp_path):
    program = torch.export.export(torch.nn.ReLU(), (torch.ones(3),), dynamic_shapes=({0: Dim("n")},))
    with pytest.warns(wick.Note, match="maximum"):
        assert wick.compile(program)(np.ones(99, np.float32)).shape == (99,)
    stages = []
    model = wick.compile(
        program, bounds={"input": {0: 5}}, dump=tmp_path, on_progress=lambda stage, _: stages.append(stage)
    )
    assert model.methods["forward"].inputs == (wick.Port("input", "tensor", "float32", (5,)),)
    assert stages[0] == "reading" and list(tmp_path.glob("*-forward-*.txt"))


def test_a_compile_that_fails_in_python_or_in_c_writes_nothing(tmp_path):
    class Unreadable(list):
        def __getitem__(self, index):
            raise OSError("no such image")

    for kind, message, options in (
        (OSError, "no such image", {"quantize": "int8", "samples": Unreadable([IMAGE])}),
        (wick.Error, "got float32.1, 8, 8.*in sample 1", {"quantize": "int8", "samples": [IMAGE, IMAGE[0]]}),
        (ZeroDivisionError, "zero", {"on_progress": lambda stage, fraction: 1 / 0}),
        (wick.Error, "gpu", {"target": "gpu"}),
        (TypeError, "are for a torch.nn.Module", {"example_inputs": (IMAGE,)}),
    ):
        with pytest.raises(kind, match=f"(?s){message}"):
            wick.compile(DIGITS, output=tmp_path / "model.pte", **options)
        assert list(tmp_path.iterdir()) == []
    with pytest.raises(TypeError, match="needs example inputs"):
        wick.compile(torch.nn.ReLU())


def test_reports_are_the_commands(tmp_path):
    path, image = tmp_path / "model.pte", tmp_path / "image.npy"
    np.save(image, IMAGE)
    model = wick.compile(DIGITS, path, target="example", options={"example.fault_step": 1})
    for report, words in (
        (model.inspect(), ["inspect", path]),
        (model.explain(), ["explain", path]),
        (wick.diff(DIGITS, model, IMAGE), ["diff", DIGITS, path, image, "--option", "example.fault_step=1"]),
    ):
        assert json.loads(json.dumps(report)) == wick_json(*words)
        assert str(pickle.loads(pickle.dumps(report))) == command(*words).stdout
    assert report["first"] and not wick.diff(DIGITS, path, image=IMAGE)["first"]
    assert not wick.diff(DIGITS, model, IMAGE, threshold=-300)["first"]

    profile = model.profile(IMAGE, seconds=0, trace=tmp_path / "trace.json")
    assert profile.keys() == wick_json("profile", path, image, "--seconds", 0).keys()
    assert sum(line["ms"] for line in profile["lines"]) == pytest.approx(profile["total_ms"])
    assert len(json.loads((tmp_path / "trace.json").read_text())["traceEvents"]) > len(profile["steps"])


def test_a_report_shows_in_a_notebook_with_the_models_text_as_text():
    name = '"></iframe></pre><script>alert(1)</script>&amp;'
    report = wick.compile(Function(lambda x: {name: x + 1}), torch.ones(1)).inspect()
    shown = report._repr_html_()
    assert re.findall(r"<(\w+)", shown) == ["pre", "details", "summary", "iframe"]
    assert name in html.unescape(re.search("<pre.*?>(.*)</pre>", shown, re.DOTALL)[1])
    assert html.unescape(re.search('srcdoc="([^"]*)"', shown)[1]) == report.html
    assert report.html.startswith("<!doctype html>") and "<script>alert" not in report.html


@pytest.fixture(scope="module")
def talker(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("talker"))


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({"chat": True, "system": "Be brief."}, ["--chat", "--system", "Be brief."]),
        (
            {"temperature": 2, "top_k": 50, "top_p": 0.9, "seed": 3},
            ["--temperature", "2", "--top-k", "50", "--top-p", ".9", "--seed", "3"],
        ),
    ],
)
def test_a_reply_is_the_commands(talker, options, flags):
    got = wick.load(talker).generate("the quick café", max_tokens=12, **options)
    want = wick_json("generate", talker, "--prompt", "the quick café", "--max-tokens", 12, *flags)
    assert got.keys() == want.keys() - {"peak_rss_mb"}
    assert all(got[key] == want[key] for key in ("prompt_tokens", "tokens", "text", "stop"))


def test_a_stream_gives_the_replys_text_and_ends_where_it_is_closed(talker):
    chat = wick.load(talker).conversation(chat=True)
    replies = [chat.generate(prompt, max_tokens=20) for prompt in ("hello", "and then")]
    chat.reset()
    for prompt, reply in zip(("hello", "and then"), replies, strict=True):
        pieces = list(chat.stream(prompt, max_tokens=20))
        assert len(pieces) > 1 and "".join(pieces) == reply["text"]

    text = wick.load(talker).conversation(context=30)
    stream = text.stream("the quick")
    next(stream)
    with pytest.raises(wick.Error, match="in the middle of another reply"):
        text.generate("fox")
    stream.close()
    rest = text.generate("fox")
    assert rest["stop"] == "context_full" and len(rest["tokens"]) > 15
    with pytest.raises(wick.Error, match="too long"):
        next(text.stream("more"))


def test_stop_tokens_and_limits_are_checked(talker):
    model = wick.load(talker)
    tokens = model.generate("the", max_tokens=3)["tokens"]
    assert model.generate("the", stop_tokens=["<|im_end|>", tokens[0]])["tokens"] == tokens[:1]
    for options in ({"stop_tokens": "<|no|>"}, {"max_tokens": 0}, {"top_p": 0}, {"temperature": -1}):
        with pytest.raises(wick.Error):
            model.generate("the", **options)
