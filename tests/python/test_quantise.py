"""--quantize: what it quantises, how close that comes to PyTorch, and what it says about the cost."""

import re
import shutil

import numpy as np
import pytest
import torch
from browser import in_browser, needs_chromium
from harness import (
    ROOT,
    Function,
    decibels,
    eager,
    export,
    graph_after,
    operators_in,
    refusal,
    run,
    save_inputs,
    save_samples,
    to_numpy,
    wick,
    wick_json,
)
from torch import nn
from torch.export import Dim
from torch.nn import functional as F

DIGITS = ROOT / "examples/digits"


def decibels_over_calls(gots, wants, output=0):
    got = np.concatenate([call[output].ravel() for call in gots])
    return decibels(got, np.concatenate([to_numpy(call[output]).ravel() for call in wants]))


class Case:
    """A model, exported to a folder that also holds its samples."""

    def __init__(self, model, calls, folder, dynamic_shapes=None):
        folder.mkdir(exist_ok=True)
        self.model, self.calls, self.folder = model, calls, folder
        self.source = export(model, calls[0], folder / "model.pt2", dynamic_shapes)
        self.program, self.inputs = folder / "quantised.pte", save_inputs(folder, calls[0])
        save_samples(folder, calls)

    def flags(self, scheme="int8"):
        return "--quantize", scheme, "--calibrate", self.folder

    def compile(self, *flags, scheme="int8"):
        return wick("compile", self.source, "-o", self.program, *self.flags(scheme), *flags)

    def report(self):
        return wick_json("inspect", self.program)["quantization"]

    def kept(self):
        return [layer["module"] for layer in self.report()["float_layers"]]

    def decibels(self, calls=None, output=0):
        calls = calls or self.calls
        return decibels_over_calls(run(self.program, calls, self.folder), eager(self.model, calls), output)

    def graph(self, *flags, scheme="int8"):
        shutil.rmtree(self.folder / "dump", ignore_errors=True)
        return graph_after("quantise", self.source, self.folder, *self.flags(scheme), *flags)


class Vision(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)
        )
        self.block = nn.Sequential(
            nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.Hardswish(), nn.Conv2d(16, 16, 1, bias=False)
        )
        self.side, self.up, self.head = nn.Conv2d(16, 8, 1), nn.ConvTranspose2d(24, 8, 2, 2), nn.Linear(8, 10)

    def forward(self, x):
        x = self.stem(x)
        x = torch.relu(x + self.block(x))
        x = self.up(torch.cat([x, self.side(x)], 1))
        return self.head(F.avg_pool2d(x, 12).flatten(1)), x


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.norm = nn.Embedding(2000, 128), nn.LayerNorm(128)
        self.mix = nn.Sequential(nn.Linear(128, 256), nn.GELU(), nn.Linear(256, 128))

    def forward(self, ids):
        x = self.table(ids)
        return F.linear(self.norm(x + 4 * self.mix(x)), self.table.weight)


@pytest.fixture(scope="module")
def vision(tmp_path_factory):
    torch.manual_seed(0)
    calls = [(torch.randn(2, 3, 12, 12),) for _ in range(12)]
    return Case(Vision().eval(), calls, tmp_path_factory.mktemp("vision"))


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    torch.manual_seed(0)
    calls = [(torch.randint(2000, (1, length)),) for length in (8, 3, 16)]
    return Case(Text().eval(), calls, tmp_path_factory.mktemp("text"), ({1: Dim("length", max=16)},))


# ---- The schemes ----


@pytest.mark.parametrize("target", ["cpu", "reference", "portable"])
def test_int8_is_close_on_new_inputs_and_reports_how_close(vision, target):
    printed = vision.compile("--target", target).stdout
    fresh = [(torch.randn(2, 3, 12, 12),) for _ in range(4)]
    assert 28 < vision.decibels(fresh, output=1) < 60
    report = vision.report()
    assert (report["scheme"], report["layers"], report["quantized_layers"]) == ("int8", 6, 6)
    gots, wants = run(vision.program, vision.calls, vision.folder), eager(vision.model, vision.calls)
    for index, output in enumerate(report["outputs"]):
        same = [
            got[index].argmax(1) == to_numpy(want[index]).argmax(1)
            for got, want in zip(gots, wants, strict=True)
        ]
        assert output["sqnr_db"] == pytest.approx(decibels_over_calls(gots, wants, index), abs=0.3)
        assert output["top1_agreement"] == pytest.approx(np.mean(same), abs=0.003)
        assert re.search(rf"forward +{index} +12 +{output['sqnr_db']:.1f} +[\d.]+%", printed)
    assert len(report["outputs"]) == 2


def test_values_stay_int8_between_layers_and_movement_keeps_its_grid(vision):
    graph = vision.graph()
    short = {"quantize_per_tensor": "q", "dequantize_per_tensor": "dq"}
    steps = " ".join(short.get(name, name) for name in operators_in(graph))
    assert steps.startswith("q dq convolution relu q dq max_pool q dq convolution hardswish q ")
    assert "convolution dq add relu q" in steps and "dq dq cat q" in steps and "dq avg_pool q" in steps
    lines = graph.splitlines()
    for mover, operands in (("::max_pool(", 1), ("::cat(", 2)):
        (at,) = [index for index, line in enumerate(lines) if mover in line]
        around = [*lines[at - operands : at], lines[at + 1]]
        assert len({re.search(r"_per_tensor\(%\w+, ([^,]+, [^,]+),", line)[1] for line in around}) == 1


@pytest.mark.parametrize(
    ("scheme", "target", "least_db", "most_share"),
    [
        ("int8", "cpu", 30, 0.3),
        ("int8-dynamic", "cpu", 33, 0.3),
        ("int8-dynamic", "reference", 33, 0.3),
        ("int4", "cpu", 20, 0.3),
        ("float16", "cpu", 65, 0.53),
        ("float16", "portable", 65, 0.53),
    ],
)
def test_a_tied_table_is_stored_once_at_any_length(text, scheme, target, least_db, most_share):
    printed = text.compile("--target", target, scheme=scheme).stdout
    assert least_db < text.decibels() < 90
    float_bytes = sum(4 * weight.numel() for weight in text.model.parameters())
    share = text.program.stat().st_size / float_bytes
    assert share < most_share
    assert f"4 of 4 layers. The size is {100 * share:.1f}% of the float weights'" in printed


def test_dynamic_needs_no_samples_and_says_that_it_measured_nothing(text):
    done = wick("compile", text.source, "-o", text.program, "--quantize", "int8-dynamic")
    assert "not measured" in done.stdout
    assert operators_in(text.graph(scheme="int8-dynamic")).count("round_dynamically") == 3


def test_a_rare_extreme_is_clipped(tmp_path):
    x = torch.randn(4096, 512)
    x[0, 0] = 30
    case = Case(nn.Linear(512, 4), [(x,)], tmp_path)
    scale = float(re.search(r"::quantize_per_tensor\(%?\w+, ([^,]+),", case.graph())[1])
    assert 0.6 < 255 * scale / float(x.max() - x.min()) < 0.8


def test_the_bias_makes_up_for_rounded_weights(tmp_path):
    """All but one weight round to 0, and the inputs are all near 1."""
    model = nn.Conv2d(128, 4, 1, groups=2, bias=False)
    with torch.no_grad():
        model.weight.fill_(0.003)[:, 0] = 1
    x = torch.rand(1, 128, 8, 8) * 0.1 + torch.tensor([1.0, 2.0]).repeat_interleave(64)[:, None, None]
    case = Case(model, [(x,)], tmp_path)
    case.compile()
    assert case.decibels() > 45  # 16 without


def test_the_errors_of_a_filters_taps_cancel(tmp_path):
    """Each small tap is 0.4 of a step, and the image is smooth with a mean of 0."""
    model = nn.Conv2d(1, 1, 5, bias=False)
    with torch.no_grad():
        model.weight.fill_(0.4 / 127)[0, 0, 2, 2] = 1
    case = Case(model, [(torch.linspace(-1, 1, 4096).view(1, 1, 64, 64),)], tmp_path)
    case.compile()
    assert case.decibels() > 40  # 23 if they all round down


def test_a_sample_can_be_an_image(tmp_path):
    (tmp_path / "images/sevens").mkdir(parents=True)
    shutil.copy(DIGITS / "seven.png", tmp_path / "images/a.PNG")
    shutil.copy(DIGITS / "seven.png", tmp_path / "images/sevens/b.png")
    (tmp_path / "images/notes.txt").write_text("not a sample")
    flags = ["--quantize", "int8", "--calibrate", tmp_path / "images"]
    report = wick_json("inspect", DIGITS / "model.pt2", *flags)["quantization"]
    assert [(output["samples"], output["top1_agreement"]) for output in report["outputs"]] == [(2, 1)]
    scales = []
    for deviation in (1, 0.25):
        graph = graph_after("quantise", DIGITS / "model.pt2", tmp_path, *flags, "--std", deviation)
        scales.append(float(re.search(r"::quantize_per_tensor\(%?\w+, ([^,]+),", graph)[1]))
    assert scales[1] == pytest.approx(4 * scales[0], rel=0.01)


def test_the_same_samples_give_the_same_bytes(vision):
    vision.compile()
    first = vision.program.read_bytes()
    vision.compile()
    assert vision.program.read_bytes() == first


def test_a_concatenation_may_repeat_a_part(tmp_path):
    def forward(self, x):
        a, b = self.a(x), self.b(x)
        return self.last(torch.cat([a, b, a], 1))

    model = Function(forward, a=nn.Conv2d(4, 8, 1), b=nn.Conv2d(4, 8, 1), last=nn.Conv2d(24, 4, 1))
    case = Case(model, [(torch.randn(2, 4, 6, 6),)], tmp_path)
    case.compile()
    assert 30 < case.decibels() < 60


# ---- State, branches and methods ----


def test_state_passes_from_sample_to_sample_and_inputs_may_be_written(tmp_path):
    def accumulate(self, x):
        self.total.add_(x.mul_(2))
        return self.layer(self.total)

    model = Function(accumulate, total=torch.zeros(4, 16), layer=nn.Linear(16, 8))
    case = Case(model, [(torch.rand(4, 16),) for _ in range(11)], tmp_path)
    case.compile()
    assert 35 < case.decibels() < 70
    assert case.report()["outputs"][0]["sqnr_db"] == pytest.approx(case.decibels(), abs=0.2)


def test_a_branch_that_no_sample_takes_stays_in_float(tmp_path):
    def choose(self, x):
        x = self.first(x)
        return torch.cond(x.abs().max() < 50, lambda y: self.small(y), lambda y: self.large(y), (x,))

    layers = {name: nn.Linear(16, 16) for name in ("first", "small", "large")}
    case = Case(Function(choose, **layers), [(torch.randn(8, 16),) for _ in range(2)], tmp_path)
    assert "stays in float32, as does any other layer with no sample that runs it" in case.compile().stderr
    assert (case.report()["quantized_layers"], len(case.kept())) == (2, 1)
    assert 30 < case.decibels() < 70


def test_samples_of_zeros_set_no_range(tmp_path):
    def forward(self, x, state):
        return self.first(x) + self.second(state.flatten(1))

    model = Function(forward, first=nn.Linear(16, 8), second=nn.Linear(16, 8))
    case = Case(model, [(torch.rand(64, 16), torch.zeros(64, 4, 4))], tmp_path)
    assert "an input that is zero on every sample" in case.compile().stderr
    assert case.kept() == ["second"]
    assert case.decibels([(torch.rand(64, 16), 5 * torch.randn(64, 4, 4))]) > 35


def test_each_method_has_its_own_samples(tmp_path):
    layer = nn.Linear(16, 16)
    first = Case(layer, [(torch.randn(8, 16),)], tmp_path)
    second = Case(layer, [(100 * torch.randn(3, 16),)], tmp_path / "large")
    first.compile(f"large={second.source}")
    assert [output["method"] for output in first.report()["outputs"]] == ["forward", "large"]
    got = run(first.program, second.calls, tmp_path, "--method", "large")
    assert 35 < decibels_over_calls(got, eager(layer, second.calls)) < 70
    assert "in other, " in first.compile(f"other={second.source}").stderr


def test_what_a_scheme_cannot_hold_stays_in_float(tmp_path):
    def forward(self, x):
        return self.plain(x), self.huge(x), self.masked(x.masked_fill(x > 1, -torch.inf)).isfinite()

    model = Function(forward, **{name: nn.Linear(8, 8) for name in ("plain", "huge", "masked")})
    with torch.no_grad():
        model.huge.weight[0, 0] = 1e5
    case = Case(model, [(torch.randn(16, 8),)], tmp_path)
    assert "65504" in case.compile(scheme="float16").stderr
    assert case.kept() == ["huge"] and case.decibels(output=1) > 100
    assert "infinite" in case.compile().stderr
    assert case.kept() == ["masked"]
    assert (case.report()["outputs"][2]["sqnr_db"], case.report()["outputs"][2]["top1_agreement"]) == (None, 1)


# ---- Finding and repairing a loss ----


@pytest.mark.parametrize(
    ("patterns", "kept"),
    [
        (["block"], ["block.0", "block.2"]),
        (["s*", "head"], ["stem.0", "side", "head"]),
        (["block.2"], ["block.2"]),
    ],
)
def test_keep_float_names_modules(vision, patterns, kept):
    vision.compile(*(word for pattern in patterns for word in ("--keep-float", pattern)))
    assert vision.kept() == kept
    graph = vision.graph(*(word for pattern in patterns for word in ("--keep-float", pattern)))
    assert graph.count("{int8}") == 6 - len(kept)


def planted(kind, folder):
    """The fourth of six layers gets outliers, in its weights or input, that change no float result."""
    torch.manual_seed(0)
    model = nn.Sequential(*(part for _ in range(6) for part in (nn.Conv2d(16, 16, 3, padding=1), nn.ReLU())))
    with torch.no_grad():
        for layer in model[::2]:
            nn.init.kaiming_normal_(layer.weight)
        factor = {"input": 500, "weights": 1 / 500}[kind]
        model[4].weight[3] *= factor
        model[4].bias[3] *= factor
        model[6].weight[:, 3] /= factor
    return Case(model, [(torch.randn(1, 16, 8, 8),) for _ in range(4)], folder)


@pytest.mark.parametrize(("kind", "target"), [("input", "cpu"), ("weights", "cpu"), ("input", "reference")])
def test_diff_names_the_layer_with_outliers_and_min_sqnr_repairs_it(kind, target, tmp_path):
    case = planted(kind, tmp_path)
    case.compile("--target", target)
    assert case.decibels() < 12
    report = wick_json("diff", case.source, case.program, *case.inputs)
    assert report["worst"]["layer"] == report["first"]["layer"] == "6"
    source = report["worst"]["outliers_from"]
    assert (source and source["module"]) == ("5" if kind == "input" else None)
    last = report["handles"][-1]
    assert last["own_sqnr_db"] > 28 and last["inherited_sqnr_db"] == pytest.approx(last["sqnr_db"], abs=0.5)
    text = wick("diff", case.source, case.program, *case.inputs).stdout
    assert "The most error is added by the layer 6," in text and ("It reads outliers" in text) == (
        kind == "input"
    )

    assert "--min-sqnr" in case.compile("--target", target, "--min-sqnr", 25).stdout
    assert case.kept() == ["6"]
    assert case.decibels() >= 25


def test_min_sqnr_keeps_only_what_it_must(text):
    counts = []
    for target in (20, 45, 200):
        text.compile("--min-sqnr", target, scheme="int8-dynamic")
        assert text.report()["outputs"][0]["sqnr_db"] >= target
        counts.append(len(text.kept()))
    assert counts[0] == 0 < counts[1] < counts[2] == 4


@needs_chromium
def test_the_page_plots_the_error_by_layer(tmp_path):
    case = planted("weights", tmp_path)
    page = tmp_path / "diff.html"
    report = wick_json("diff", case.source, case.source, *case.inputs, *case.flags(), "--html", page)
    script = """const rows = all("#errors tbody tr");
        rows[0].click();
        const heights = all("#plot path").map((path) => path.getBBox().height);
        return [rows.length, rows[0].children[2].textContent, heights, all(".step:not(.dim)").length];"""
    count, worst, heights, lit = in_browser(page, script)
    assert (count, worst, lit) == (len(report["handles"]), "6", 1)
    assert len(heights) == 2 and min(heights) > 50


# ---- Refusals ----


def test_refusals_say_why(vision, tmp_path):
    def refused(*flags, source=vision.source):
        message = refusal("compile", source, "-o", tmp_path / "out.pte", *flags)
        assert not (tmp_path / "out.pte").exists()
        return message

    assert "needs samples" in refused("--quantize", "int8")
    assert "int8, int8-dynamic, int4 or float16" in refused("--quantize", "int7")
    assert "need --quantize" in refused("--calibrate", vision.folder)
    assert "needs samples" in refused("--quantize", "float16", "--min-sqnr", 30)
    assert "holds no samples" in refused("--quantize", "int8", "--calibrate", tmp_path)
    assert "cannot read the folder" in refused("--quantize", "int8", "--calibrate", tmp_path / "absent")
    assert re.search(
        r'"2" matches no module.* stem\.2, block\.2', refused(*vision.flags(), "--keep-float", "2")
    )
    save_samples(tmp_path, [vision.calls[0], (torch.zeros(2, 3),)])
    assert f"in the sample {tmp_path}/call1" in refused("--quantize", "int8", "--calibrate", tmp_path)
    classes = Case(
        Function(lambda self, x: self.f(x).argmax(1), f=nn.Linear(4, 4)), [(torch.rand(2, 4),)], tmp_path / "c"
    )
    assert "no output is a float" in refused(*classes.flags(), "--min-sqnr", 30, source=classes.source)
    vision.compile()
    assert "compiled already" in refusal("inspect", vision.program, *vision.flags())
