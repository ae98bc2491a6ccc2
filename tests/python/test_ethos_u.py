"""The Ethos-U targets, held to Vela and to ExecuTorch's payload. Nothing here runs on an NPU."""

import csv
import os
import re
import subprocess

import harness
import numpy as np
import pytest
import stock
import torch
import torch.nn.functional as F
from ethosu.vela import vela
from harness import Function, export, refusal, run, save_inputs, wick, wick_json
from torch import nn
from tosa_harness import blocks, calibration_flags

U55, U85 = "ethos-u55-128", "ethos-u85-256"
SYSTEMS = {
    "u55": ("Ethos_U55_High_End_Embedded", "Shared_Sram"),
    "u65": ("Ethos_U65_High_End", "Dedicated_Sram_384KB"),
    "u85": ("Ethos_U85_SYS_DRAM_Mid", "Sram_Only"),
}
IMAGE = (1, 4, 12, 12)
MASK, PICKS = torch.arange(12) % 3 == 0, torch.tensor([3, 0, 2])


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 16, 3, 2, 1)
        self.heavy = nn.Conv2d(16, 16, 5, padding=2)
        self.head = nn.Linear(16, 5)

    def forward(self, image):
        features = self.stem(image).relu()
        features = features + self.heavy(features)
        return self.head(features.mean((2, 3)))


def prepare(model, shapes, folder):
    """The .pt2, and the flags that quantise it."""
    torch.manual_seed(0)
    inputs = [torch.randn(shape) for shape in shapes]
    return export(model, inputs, folder / "model.pt2"), *calibration_flags([inputs], folder)


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    return prepare(Net(), [(1, 3, 64, 64)], tmp_path_factory.mktemp("net"))


@pytest.fixture(scope="module")
def compiled(net, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")
    wick("compile", *net, "-o", folder / "model.pte", "--target", U55, "--dump", folder / "dump")
    return folder / "model.pte"


def vela_flags(npu):
    system, mode = SYSTEMS[npu.split("-")[1]]
    return [
        f"--accelerator-config={npu}",
        "--config=Arm/vela.ini",
        "--output-format=raw",
        f"--system-config={system}",
        f"--memory-mode={mode}",
    ]


def vela_takes(graph, npu, folder):
    try:
        return not vela.main([*vela_flags(npu), f"--output-dir={folder}", str(graph)])
    except RuntimeError:
        return False


def top_level(program):
    (method, *_) = wick_json("inspect", program)["methods"]
    return [step["op"] for step in method["instructions"] if "." not in step["id"]]


def test_only_the_outer_conversions_stay_on_the_cpu(compiled):
    first, call, last = top_level(compiled)
    assert "quantize_per_tensor" in first and call == "delegate EthosUBackend" and "dequantize" in last
    steps = [step for step in wick_json("inspect", compiled)["methods"][0]["instructions"] if "." in step["id"]]
    assert steps and all(step["handles"] and "test_ethos_u.py" in step["source"] for step in steps)
    assert all(U55 in step["trace"][-1] for step in steps)


def test_the_payload_is_the_one_that_executorch_packs(compiled):
    from executorch.backends.arm.arm_vela import vela_compile

    (graph,) = (compiled.parent / "dump").glob("*.tosa")
    assert vela_compile(graph.read_bytes(), vela_flags(U55)).processed_bytes in compiled.read_bytes()
    (delegate,) = stock.tables(compiled)["execution_plan"][0]["delegates"]
    specs = {spec["key"]: bytes(spec["value"]).decode() for spec in delegate["compile_specs"]}
    assert specs["compile_flags"].split() == vela_flags(U55) and specs["target"] == U55


def test_the_u55s_graph_computes_what_the_tosa_targets_does(net, compiled, tmp_path):
    import tosa_reference_model

    wick("compile", *net, "-o", tmp_path / "tosa.pte", "--target", "tosa", "--dump", tmp_path / "dump")
    steps = np.random.default_rng(0).integers(-128, 128, (1, 3, 64, 64), dtype=np.int8)
    graphs = [next(folder.glob("dump/*.tosa")).read_bytes() for folder in (compiled.parent, tmp_path)]
    ((got,), _), ((want,), _) = (tosa_reference_model.run(graph, [steps]) for graph in graphs)
    assert graphs[0] != graphs[1] and len(np.unique(want)) > 1
    np.testing.assert_array_equal(got, want)


def test_the_profile_puts_velas_cycles_on_source_lines(compiled, tmp_path):
    (graph,) = (compiled.parent / "dump").glob("*.tosa")
    assert vela_takes(graph, U55, tmp_path)
    (summary,) = csv.DictReader(next(tmp_path.glob("*_summary_*.csv")).read_text().splitlines())
    profile = wick_json("profile", compiled)
    assert profile["estimated"] and sum(line["cycles"] for line in profile["lines"]) == int(
        summary["cycles_total"]
    )
    assert profile["total_ms"] == pytest.approx(1e3 * float(summary["inference_time"]))
    assert "self.heavy" in profile["lines"][0]["text"]
    assert "Nothing was run" in wick("profile", compiled).stdout


def test_a_host_says_that_it_has_no_driver(compiled, tmp_path):
    assert "--target tosa" in refusal("run", compiled, *save_inputs(tmp_path, [torch.randn(1, 3, 64, 64)]))


def test_a_float_model_is_not_left_on_the_cpu_in_silence(net, tmp_path):
    assert "--quantize int8" in wick("compile", net[0], "-o", tmp_path / "model.pte", "--target", U55).stderr
    text = wick("explain", tmp_path / "model.pte").stdout
    assert text.count("an operand is float32") == 1 and "advice: use --quantize int8" in text


def test_sram_is_held_to_its_budget(net, tmp_path):
    def scratch_bytes(*flags):
        note = wick("compile", *net, "-o", tmp_path / "model.pte", "--target", U55, *flags).stderr
        return int(note.split("They need ")[1].split()[0])

    budget = scratch_bytes() - 1
    assert scratch_bytes("--sram", budget) <= budget
    message = refusal("compile", *net, "-o", tmp_path / "small.pte", "--target", U55, "--sram", 1000)
    assert "allows 1000" in message and not (tmp_path / "small.pte").exists()
    assert "are for an Ethos-U" in refusal("compile", *net, "-o", tmp_path / "cpu.pte", "--sram", 1000)


def test_a_u65_has_sram_of_its_own(net, tmp_path):
    note = wick("compile", *net, "-o", tmp_path / "model.pte", "--target", "ethos-u65-256").stderr
    assert "of ethosu_fast_scratch" in note


def test_vela_knows_every_npu_that_is_offered(net, compiled, tmp_path):
    offered = refusal("compile", net[0], "-o", tmp_path / "model.pte", "--target", "none")
    npus = set(re.findall(r"ethos-u\d+-\d+", offered))
    (graph,) = (compiled.parent / "dump").glob("*.tosa")
    assert len(npus) == 11 and all(vela_takes(graph, npu, tmp_path) for npu in npus)


def test_a_missing_or_failing_vela_says_what_to_do(net, tmp_path):
    command = ["compile", *net, "-o", tmp_path / "model.pte", "--target", U85]
    assert "Check --memory-mode" in refusal(*command, "--memory-mode", f"x; touch {tmp_path}/marker")
    done = subprocess.run(
        [harness.WICK, *command],
        env=harness.ENVIRONMENT | {"PATH": "", "TMPDIR": tmp_path},
        capture_output=True,
    )
    assert done.returncode == 1 and b"pip install ethos-u-vela" in done.stderr
    assert os.listdir(tmp_path) == []


def test_int8_io_leaves_nothing_on_the_cpu(net, tmp_path):
    wick("compile", *net, "-o", tmp_path / "npu.pte", "--target", U85, "--int8-io", "--strict")
    assert top_level(tmp_path / "npu.pte") == ["delegate EthosUBackend"]
    assert "needs --quantize int8" in refusal("compile", net[0], "-o", tmp_path / "float.pte", "--int8-io")

    for name, flags in {"floats": ["--target", "tosa"], "integers": ["--target", "tosa", "--int8-io"]}.items():
        wick("compile", *net, "-o", tmp_path / name, *flags)
    grid = {
        name: run(tmp_path / "integers", [[]], tmp_path, "--method", name)[0][0]
        for name in ("input0_scale", "input0_zp", "output0_scale", "output0_zp")
    }
    steps = torch.randint(-100, 100, (1, 3, 64, 64), dtype=torch.int8)
    ((got,),) = run(tmp_path / "integers", [[steps]], tmp_path)
    reals = (steps.float() - int(grid["input0_zp"])) * float(grid["input0_scale"])
    ((want,),) = run(tmp_path / "floats", [[reals]], tmp_path)
    assert got.dtype == np.int8
    np.testing.assert_allclose((got - grid["output0_zp"]) * grid["output0_scale"], want, rtol=1e-6)


def resize(**how):
    return Function(lambda x: F.interpolate(x, **how))


def side_by_side(cases, folder):
    layers = nn.ModuleList(harness.as_module(case[0]) for case in cases)
    model = Function(lambda self, *xs: [f(x) for f, x in zip(self.layers, xs, strict=True)], layers=layers)
    return prepare(model, [case[1] for case in cases], folder)


def real_refusals(program):
    return [row for row in wick_json("explain", program)["rejected"] if "at the edge" not in row["reason"]]


def port_sizes(program, side):
    block = program.read_bytes().split(b"vela_bin_stream")[1].split(side.encode().ljust(16, b"\0"))[1]
    words = np.frombuffer(block[16:], "<i4", count=1 + 9 * int.from_bytes(block[16:20], "little"))
    return words[1:].reshape(-1, 9)[:, :6].prod(1).tolist()


WITHIN_THE_U55 = [
    (nn.Conv2d(2, 2, (65, 1)), (1, 2, 70, 3)),
    (nn.Conv2d(2, 2, (1, 65)), (1, 2, 3, 70)),
    (nn.Conv2d(4, 4, 5, 3, 2), IMAGE),
    (nn.Conv2d(4, 4, 4, 4), IMAGE),
    (nn.Conv2d(4, 4, 3, 2, 3, 3), IMAGE),
    (nn.Conv2d(4, 8, 3, 3, groups=4), (2, 4, 9, 9)),
    (nn.ConvTranspose2d(4, 4, 3, 2, 1, 1), IMAGE),
    (nn.MaxPool2d(4), IMAGE),
    (nn.AvgPool2d(4), IMAGE),
    (nn.AvgPool2d(8, 1, 3, count_include_pad=False), IMAGE),
    (nn.AvgPool2d(9, 1, 4), IMAGE),
    (resize(scale_factor=8), IMAGE),
    (nn.LayerNorm(12), IMAGE),
    (lambda x: (x @ x.mT).softmax(-1), IMAGE),
    (lambda x: x.flip(1, 3) / (x.abs() + 1), IMAGE),
    (lambda x: x.tanh().mT, (2, 65536)),
    (lambda x: x.sum(0), (3, 256, 256)),
]
PAST_THE_U55 = [
    (nn.Conv2d(4, 4, 5, 4, 2), IMAGE, "the stride is 4; the limit is 3 for a window that is padded"),
    (nn.Conv2d(4, 4, 3, 4, 0, 2), IMAGE, "the stride is 4; the limit is 3 for a window that is dilated"),
    (nn.Conv2d(4, 4, 4, 4, groups=4), IMAGE, "the stride is 4; the limit is 3 for a window that is depthwise"),
    (nn.ConvTranspose2d(4, 4, 3, 3), IMAGE, "strides 3 and 3"),
    (nn.MaxPool2d(5, 5, 2), IMAGE, "the stride is 5"),
    (nn.AvgPool2d(9, 1, 4, count_include_pad=False), IMAGE, "the kernel is 9; the limit is 8"),
    (resize(scale_factor=3), IMAGE, "12 by 12 to 36 by 36"),
    (resize(scale_factor=2, mode="bilinear"), IMAGE, "bilinearly"),
    (lambda x: x.masked_fill(MASK, 0.5), IMAGE, "bool"),
    (lambda x: x.index_select(1, PICKS), IMAGE, "gathers"),
    (nn.Conv1d(2, 2, 3), (1, 2, 65540), "size 65540; the limit is 65536"),
    (lambda x: x.sum(0), (3, 257, 256), "65792 sums"),
]


def test_vela_takes_all_that_is_accepted(tmp_path):
    for npu, cases in {U55: WITHIN_THE_U55, U85: PAST_THE_U55}.items():
        (tmp_path / npu).mkdir()
        wick(
            "compile",
            *side_by_side(cases, tmp_path / npu),
            "-o",
            tmp_path / "model.pte",
            "--target",
            npu,
            "--dump",
            tmp_path / npu / "dump",
        )
        assert real_refusals(tmp_path / "model.pte") == []
        # Arguments bind by position, so Vela must have kept their order.
        (block,) = blocks(tmp_path / npu)
        sizes = {tensor["name"]: np.prod(tensor["shape"]) for tensor in block["tensors"]}
        for side in ("inputs", "outputs"):
            assert port_sizes(tmp_path / "model.pte", side) == [sizes[name] for name in block[side]]


@pytest.mark.parametrize(("layer", "shape", "reason"), PAST_THE_U55, ids=[case[2] for case in PAST_THE_U55])
def test_vela_refuses_all_that_is_refused(layer, shape, reason, tmp_path):
    flags = prepare(layer, [shape], tmp_path)
    rows = [row for row in wick_json("explain", *flags, "--target", U55)["rejected"] if reason in row["reason"]]
    assert rows and all(row["advice"] and row["source"] != "-" for row in rows)
    wick("compile", *flags, "-o", tmp_path / "tosa.pte", "--target", "tosa", "--dump", tmp_path)
    (graph,) = tmp_path.glob("*.tosa")
    assert not vela_takes(graph, U55, tmp_path)


def test_cortex_m_takes_what_the_npu_leaves(tmp_path):
    model = nn.Sequential(nn.Conv2d(4, 8, 5, 4, 2), nn.ReLU(), nn.Conv2d(8, 8, 1))
    flags = prepare(model, [IMAGE], tmp_path)
    wick("compile", *flags, "-o", tmp_path / "model.pte", "--target", f"{U55},cortex-m")
    steps = top_level(tmp_path / "model.pte")
    assert steps.count("delegate EthosUBackend") == 1 and "cortex_m::quantized_conv2d_nhwc.out" in steps
