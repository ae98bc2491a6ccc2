"""The tosa target on whole networks: its graphs, its refusals, its provenance, and running it on a host."""

import os
import re
import subprocess

import numpy as np
import pytest
import stock
import torch
import torch.nn.functional as F
from harness import (
    ENVIRONMENT,
    WICK,
    Function,
    assert_calls_match,
    decibels,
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
from torchvision.models.mobilenetv3 import InvertedResidual, InvertedResidualConfig
from torchvision.models.resnet import BasicBlock
from tosa_harness import blocks, calibration_flags, compile_for_tosa, operators, read_graph


def convolutional():
    gated = InvertedResidualConfig(8, 3, 16, 8, True, "HS", 1, 1, 1)
    stem = [nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU6(), nn.MaxPool2d(3, 2, 1)]
    body = [BasicBlock(8, 8), InvertedResidual(gated, nn.BatchNorm2d)]
    return nn.Sequential(*stem, *body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 10)), (1, 3, 16, 16)


def transformer():
    return nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True), (1, 12, 32)


@pytest.fixture(scope="module", params=[convolutional, transformer])
def network(request, tmp_path_factory):
    torch.manual_seed(0)
    model, sizes = request.param()
    inputs = (torch.randn(sizes),)
    source = export(model.eval(), inputs, tmp_path_factory.mktemp("network") / "model.pt2")
    return source, inputs, eager(model, [inputs])


@pytest.fixture(scope="module", params=["FP", "INT"])
def build(request, network, tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    flags = calibration_flags([network[1]], folder) if request.param == "INT" else ()
    return compile_for_tosa(network[0], folder, *flags), request.param


on_images = pytest.mark.parametrize("network", [convolutional], indirect=True)
in_float = pytest.mark.parametrize("build", ["FP"], indirect=True)


def test_a_network_is_one_partition_with_executorchs_id_and_specs(build):
    program, profile = build
    (delegate,) = stock.tables(program)["execution_plan"][0]["delegates"]
    assert delegate["id"] == "TOSABackend"
    assert {spec["key"]: bytes(spec["value"]).decode() for spec in delegate["compile_specs"]} == {
        "tosa_spec": f"TOSA-1.0+{profile}",
        "output_format": "tosa",
        "preserve_io_quantization": "False",
    }
    outside = [row["op"].split("::")[1] for row in wick_json("explain", program)["rejected"]]
    assert outside == {"FP": [], "INT": ["quantize_per_tensor", "dequantize_per_tensor"]}[profile]
    (dumped,) = program.parent.glob("dump/*.tosa")
    assert dumped.read_bytes() in program.read_bytes()
    graph = read_graph(dumped)
    assert graph["version"] == {"_major": 1, "_minor": 0, "_patch": 0, "_draft": False}
    types = {tensor["type"] for tensor in graph["regions"][0]["blocks"][0]["tensors"]}
    assert ("FP32" in types, "INT32" in types) == (profile == "FP", profile == "INT")


def test_it_agrees_with_pytorch_layer_by_layer(network, build, tmp_path):
    source, inputs, wants = network
    program, profile = build
    ((got,),) = run(program, [inputs], tmp_path)
    least = {"FP": 100, "INT": 25}[profile]
    assert decibels(got, wants[0][0]) > least
    rows = wick_json("diff", source, program, *save_inputs(tmp_path, inputs))["handles"]
    assert len(rows) >= 10 and all(row["sqnr_db"] > least for row in rows)


def test_every_operator_names_its_line_and_its_passes(build):
    program, _ = build
    (block,) = blocks(program.parent)
    for operator in block["operators"]:
        assert re.fullmatch(
            r".+\.py:\d+ aten::\S+ \(handle \d+\) \| (.+ \| )?lower to tosa", operator["location"]["text"]
        )
    (method,) = wick_json("inspect", program)["methods"]
    assert all(step["handles"] and step["source"] != "-" for step in method["instructions"])
    (call,) = (at for at, step in enumerate(method["instructions"]) if "steps" in step)
    steps = method["instructions"][call + 1 :][: method["instructions"][call]["steps"]]
    assert all(step["trace"][-1] == "pass: lower to tosa" for step in steps)
    assert {handle for step in steps for handle in step["handles"]} == set(
        method["instructions"][call]["handles"]
    )


@on_images
def test_images_stay_channels_last(build):
    program, profile = build
    (block,) = blocks(program.parent)
    made = operators(block)
    assert made[0] == "TRANSPOSE" and "TRANSPOSE" not in made[1:] and "RESHAPE" not in made[:-1]
    if profile == "INT":
        assert made.count("TABLE") == 3


@on_images
@pytest.mark.parametrize("build", ["INT"], indirect=True)
def test_a_fused_layer_names_all_of_its_parts(build):
    (method,) = wick_json("inspect", build[0])["methods"]
    stem = next(step for step in method["instructions"] if step["op"] == "convolution+clamp")
    assert stem["handles"] == [1, 2, 3]


@on_images
def test_stripping_takes_the_source_out_of_the_graph(network, tmp_path):
    assert b".py" not in compile_for_tosa(network[0], tmp_path, "--strip").read_bytes()


@pytest.mark.parametrize("profile", ["FP", "INT"])
def test_channels_last_ports_need_no_transpose(profile, tmp_path):
    torch.manual_seed(0)
    model, image = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.MaxPool2d(2)), torch.randn(2, 3, 8, 6)
    source = export(model, [image], tmp_path / "model.pt2")
    flags = calibration_flags([[image]], tmp_path) if profile == "INT" else ()
    program = compile_for_tosa(source, tmp_path, "--channels-last", *flags)
    (block,) = blocks(tmp_path)
    assert operators(block) == ["CONV2D", {"FP": "CLAMP", "INT": "RESCALE"}[profile], "MAX_POOL2D"]
    assert not any("permute" in row["op"] for row in wick_json("explain", program)["rejected"])
    ((got,),) = run(program, [[image.permute(0, 2, 3, 1)]], tmp_path)
    assert decibels(got, model(image).permute(0, 2, 3, 1)) > 30


def test_its_rules_extend_the_trace(tmp_path):
    def forward(self, ids):
        return self.norm(self.table(ids)).max(1).values ** 2

    model = Function(forward, table=nn.Embedding(5, 4), norm=nn.BatchNorm1d(3)).eval()
    calls = [(torch.tensor([[4, 0, 2]]),)]
    program = compile_for_tosa(export(model, calls[0], tmp_path / "model.pt2"), tmp_path)
    assert_calls_match(run(program, calls, tmp_path), eager(model, calls))
    (method,) = wick_json("inspect", program)["methods"]
    traces = {
        step["op"]: [frame.removeprefix("pass: ") for frame in step["trace"][-2:]]
        for step in method["instructions"]
    }
    assert traces["embedding"] == ["tosa: indices to int32", "lower to tosa"]
    assert traces["mul"] == ["tosa: batch norm as a product and a sum", "lower to tosa"]
    assert traces["amax"] == ["tosa: max without indices", "lower to tosa"]
    for wrong in (5, -1, 2**32 + 1):
        assert "index out of range" in refusal(
            "run", program, *save_inputs(tmp_path, [torch.tensor([[0, wrong, 1]])])
        )


def test_a_refusal_gives_the_value_the_limit_and_advice(tmp_path):
    def model(x, whole, varying):
        return (
            x.sort().values,
            x.view(1, 1, 1, 2, 3, 6, 6) + 1,
            x.double().sum(),
            whole + 1,
            varying * 2,
            F.max_pool2d(x, 2, dilation=3),
            F.adaptive_avg_pool2d(x, 4),
            F.conv_transpose2d(x, torch.ones(3, 1, 2, 2), dilation=2),
            x**40,
            x.tanh(),
        )

    inputs = torch.rand(2, 3, 6, 6), torch.tensor([2**31 - 1], dtype=torch.int32), torch.rand(5)
    source = export(model, inputs, tmp_path / "model.pt2", [None, None, {0: Dim("n", max=9)}])
    program = compile_for_tosa(source, tmp_path)
    rows = wick_json("explain", program)["rejected"]
    assert all(re.search(r"\(.+\)$", row["reason"]) and ".py:" in row["source"] for row in rows)
    reasons = "\n".join(row["reason"] for row in rows)
    for expected in (
        "does not know the operator aten::sort",
        "has rank 7; the limit is 6",
        "is float64; needs float32",
        "is int32; needs float32",
        "whose sizes vary; TOSA needs fixed sizes",
        "the dilation is 3; the limit is 1",
        "it pools 6 to 4",
        "transposed with dilation 2; the limit is 1",
        "the exponent is 40; the limit is 16",
    ):
        assert expected in reasons
    assert_calls_match(run(program, [inputs], tmp_path), eager(model, [inputs]))


def test_a_mask_that_is_an_input_joins_the_integer_partition(tmp_path):
    def model(x, hidden):
        return F.scaled_dot_product_attention(
            x, x * 0.5, x, ~hidden & torch.ones(6, 6, dtype=torch.bool).tril()
        )

    torch.manual_seed(0)
    inputs = torch.randn(1, 2, 6, 8), torch.tensor([False, True, False, False, True, False])
    source = export(model, inputs, tmp_path / "model.pt2")
    program = compile_for_tosa(source, tmp_path, *calibration_flags([inputs], tmp_path))
    assert len(wick_json("explain", program)["rejected"]) == 2
    assert decibels(run(program, [inputs], tmp_path)[0][0], model(*inputs)) > 30


def test_layers_stay_whole_around_what_is_refused(tmp_path):
    def forward(self, x):
        early, other = self.first(x), self.second(x)
        late = self.third(other.sort().values)
        return early.relu() + late, other

    torch.manual_seed(0)
    model = Function(forward, first=nn.Linear(8, 8), second=nn.Linear(8, 8), third=nn.Linear(8, 8))
    inputs = (torch.randn(16, 8),)
    source = export(model, inputs, tmp_path / "model.pt2")
    program = compile_for_tosa(source, tmp_path, *calibration_flags([inputs], tmp_path))
    assert [{tensor["type"] for tensor in block["tensors"]} for block in blocks(tmp_path)] == [
        {"INT8", "INT32"}
    ] * 2
    for got, want in zip(run(program, [inputs], tmp_path)[0], model(*inputs), strict=True):
        assert decibels(got, want) > 30


@on_images
def test_a_layer_that_is_kept_in_float_says_so(network, tmp_path):
    flags = calibration_flags([network[1]], tmp_path)
    program = compile_for_tosa(network[0], tmp_path, *flags, "--keep-float", "8")
    reasons = {row["op"]: row["reason"] for row in wick_json("explain", program)["rejected"]}
    assert "the integer profile needs" in reasons["aten::linear"]


# ---- Running on a host ----


@on_images
@in_float
@pytest.mark.parametrize(
    "script, expected",
    [
        (None, "tosa_reference_model is not on PATH; on a host.* pip install tosa-tools"),
        (
            "echo out of luck >&2; exit 2",
            "exited with status 2, and printed:\nout of luck\n.*compile the model again",
        ),
        ("kill -9 $$", "was killed by signal 9"),
        ("exit 0", "among the results of tosa_reference_model"),
    ],
)
def test_a_missing_or_failing_reference_model_is_explained(network, build, tmp_path, script, expected):
    programs, temporary = tmp_path / "programs", tmp_path / "a folder; $(with) 'quotes'"
    programs.mkdir()
    temporary.mkdir()
    if script:
        (programs / "tosa_reference_model").write_text(f"#!/bin/sh\n{script}\n")
        (programs / "tosa_reference_model").chmod(0o755)
    words = [WICK, "run", build[0], *save_inputs(tmp_path, network[1])]
    environment = ENVIRONMENT | {"PATH": str(programs), "TMPDIR": str(temporary)}
    done = subprocess.run(words, capture_output=True, text=True, env=environment)
    assert done.returncode == 1 and re.search(expected, done.stderr), done.stderr
    assert os.listdir(temporary) == []


@on_images
@in_float
def test_a_run_leaves_no_files_in_a_folder_of_any_name(network, build, tmp_path):
    temporary = tmp_path / "a folder, $(with) 'quotes'"
    temporary.mkdir()
    words = [WICK, "run", build[0], *save_inputs(tmp_path, network[1])]
    subprocess.run(words, capture_output=True, env=ENVIRONMENT | {"TMPDIR": str(temporary)}, check=True)
    assert os.listdir(temporary) == []


def test_executorchs_own_tosa_file_runs_and_its_quantised_export_compiles(tmp_path):
    from executorch.backends.arm.quantizer import TOSAQuantizer, get_symmetric_quantization_config
    from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
    from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
    from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(64, 5)).eval()
    inputs, spec = (torch.randn(1, 3, 8, 8),), TosaCompileSpec("TOSA-1.0+INT")
    quantiser = TOSAQuantizer(spec).set_global(get_symmetric_quantization_config())
    observed = prepare_pt2e(torch.export.export(model, inputs).module(check_guards=False), quantiser)
    observed(*inputs)
    quantised = torch.export.export(convert_pt2e(observed), inputs)
    torch.export.save(quantised, tmp_path / "model.pt2")
    config = EdgeCompileConfig(_check_ir_validity=False)
    lowered = to_edge_transform_and_lower(quantised, partitioner=[TOSAPartitioner(spec)], compile_config=config)
    (tmp_path / "stock.pte").write_bytes(lowered.to_executorch().buffer)
    assert b"TOSABackend" in (tmp_path / "stock.pte").read_bytes()

    ((theirs,),) = run(tmp_path / "stock.pte", [inputs], tmp_path)
    assert decibels(theirs, model(*inputs)) > 30
    program = compile_for_tosa(tmp_path / "model.pt2", tmp_path)
    assert len(wick_json("explain", program)["rejected"]) == 2
    np.testing.assert_array_equal(run(program, [inputs], tmp_path)[0][0], theirs)
    assert "TOSABackend" in wick("inspect", tmp_path / "stock.pte").stdout
