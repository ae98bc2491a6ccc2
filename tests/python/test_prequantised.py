"""Models that PyTorch, torchao or ExecuTorch quantised: their scales are kept, and their weights stay small."""

import random
import re

import executorch.kernels.quantized  # noqa: F401 (registers the kernels)
import numpy as np
import pytest
import stock
import torch
import torch.nn.functional as F
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import (
    XNNPACKQuantizer,
    get_symmetric_quantization_config,
)
from harness import (
    Function,
    assert_calls_match,
    check,
    decibels,
    eager,
    export,
    graph_after,
    operators_in,
    refusal,
    run,
    save_inputs,
    to_numpy,
    wick,
)
from test_stock_files import lower
from torch import nn
from torch.export import Dim
from torchao.quantization import (
    Int8DynamicActivationInt8WeightConfig,
    Int8DynamicActivationIntxWeightConfig,
    Int8WeightOnlyConfig,
    IntxWeightOnlyConfig,
    MappingType,
    PerAxis,
    PerGroup,
    quantize_,
)
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e, prepare_qat_pt2e

Q, AO = torch.ops.quantized_decomposed, torch.ops.torchao
INT8, UINT8 = (-128, 127, torch.int8), (0, 255, torch.uint8)
TARGETS = ("reference", "portable", "cpu")


def integers(*shape, low=-128, high=127, dtype=torch.int8):
    return torch.randint(low, high + 1, shape, dtype=dtype)


def scales(*shape, dtype=torch.float32):
    return (torch.rand(shape) / 64 + 0.004).to(dtype)


def assert_near(gots, wants, least, label):
    """A value that lands on the other side of a rounding tie is off by a whole step."""
    found = [decibels(*pair) for call in zip(gots, wants, strict=True) for pair in zip(*call, strict=True)]
    assert min(found) >= least, f"{label}: {np.round(found, 1)}"


def check_compiled(source, calls, wants, folder, least, most_bytes=None):
    """Every target agrees with `wants`, and so does ExecuTorch on the portable file."""
    for target in TARGETS:
        program = folder / f"{target}.pte"
        wick("compile", source, "-o", program, "--target", target, "--strip")
        assert_near(run(program, calls, folder), wants, least, target)
        if most_bytes and target != "cpu":
            assert program.stat().st_size < most_bytes, target
    assert_near(stock.run(folder / "portable.pte", calls), wants, least, "ExecuTorch")


def layer_operands(source, folder):
    """For each layer of the simplified graph, the operator that makes its input, and its weight as text."""
    graph = graph_after("simplify", source, folder, "--target", "reference")
    makers = dict(re.findall(r"(%\w+)[^=\n]* = \w+::(\w+)", graph))
    layers = re.findall(r"::(?:linear|convolution)\((%\w+)[^,]*, (.*)", graph)
    assert layers and all(re.match(r"[^\]]*\]\{int[48]\}", weight) for _, weight in layers), graph
    return [makers.get(x) for x, _ in layers]


# ---- Kernels ----


def conversions(x, q, s, z):
    """`s` and `z` have one entry for each row of `x`."""
    chosen = Q.choose_qparams.tensor(x, -128, 127, 1e-7, torch.int8)
    per_token = Q.choose_qparams_per_token_asymmetric(x, torch.int8)
    tokens = s.double().view(-1, 1), z.view(-1, 1)
    return (
        Q.quantize_per_tensor(x, 0.5, 3, *INT8),
        Q.quantize_per_tensor(x, 0.1, 131, *UINT8),
        Q.quantize_per_tensor(x, 0.001, -7, -30000, 30000, torch.int16),
        Q.quantize_per_tensor(x.half(), 0.25, 0, -8, 7, torch.int8),
        Q.quantize_per_tensor.tensor(x, *chosen, *INT8),
        Q.quantize_per_channel(x, s, z, 0, *INT8),
        Q.quantize_per_channel(x.t(), s.double(), z, 1, *INT8),
        Q.quantize_per_token(x, *tokens, *INT8),
        Q.dequantize_per_tensor(q, 0.1, 3, *INT8),
        Q.dequantize_per_tensor(q.to(torch.uint8), 0.3, 200, *UINT8),
        Q.dequantize_per_tensor.tensor(q, *chosen, *INT8),
        Q.dequantize_per_channel(q, s, None, 0, *INT8),
        Q.dequantize_per_channel(q.t(), s.double(), z, 1, *INT8),
        Q.dequantize_per_token(q, *tokens, *INT8, torch.float32),
        *chosen,
        *per_token,
    )


def assert_identical(gots, wants):
    for index, (got, want) in enumerate(zip(gots, wants, strict=True)):
        np.testing.assert_array_equal(got, to_numpy(want), f"output {index}", strict=True)


def test_conversions_round_as_pytorch_does(tmp_path):
    x = torch.cat(
        [torch.randn(3, 70) * 9, torch.arange(-35, 35)[None] / 4, torch.rand(1, 70), torch.zeros(1, 70)]
    )
    s = torch.cat([scales(3) * 9, torch.tensor([0.5, 0.01, 1.0])])
    inputs = x, integers(6, 70), s, torch.tensor([0, -5, 9, 1, -128, 127])
    source = export(conversions, inputs, tmp_path / "model.pt2")
    (got,) = run(source, [inputs], tmp_path, "--target", "reference")
    assert_identical(got, conversions(*inputs))
    lower(torch.export.load(source), tmp_path / "stock.pte")
    (got,) = run(tmp_path / "stock.pte", [inputs], tmp_path, "--as-is")
    assert_identical(got, conversions(*inputs))


def stock_layers(self, x, indices, a, b):
    grouped = self.s, self.z
    return (
        Q.embedding_byte(self.signed, self.s[:, 0].clone(), None, -128, 127, indices),
        Q.embedding_byte.dtype(self.packed, *grouped, 0, 255, indices, dtype=torch.float32),
        Q.embedding_4bit(self.packed, *grouped, -8, 7, indices),
        Q.embedding_4bit.dtype(self.packed, self.s.half(), None, -8, 7, indices, dtype=torch.float16),
        Q.embedding_2bit(self.packed, *grouped, -2, 1, indices),
        Q.embedding_2bit.dtype(self.packed, self.s, None, -2, 1, indices, dtype=torch.float32),
        Q.mixed_linear(x, self.signed, self.s, None),
        Q.mixed_linear(x, self.signed, self.ragged, None),
        Q.mixed_mm(x[:, :6].clone(), self.signed, self.s[:, 1].clone(), None),
        Q.add(a, 0.1, 3, 0, 255, b, 0.07, 200, 0, 255, 0.13, 90, 0, 255),
    )


@pytest.fixture(scope="module")
def missing_definitions():
    """ExecuTorch gives these three no Python definition, so an export cannot call them."""
    library = torch.library.Library("quantized_decomposed", "IMPL")

    def mixed_linear(x, weight, s, _zero_points, dtype=None):
        depth = weight.shape[1]
        return F.linear(x, weight * s.repeat_interleave(-(-depth // s.shape[1]), 1)[:, :depth])

    def add(a, *rest):
        b, grid = rest[4], rest[9:]
        total = Q.dequantize_per_tensor(a, *rest[:4], a.dtype) + Q.dequantize_per_tensor(b, *rest[5:9], b.dtype)
        return Q.quantize_per_tensor(total, *grid, a.dtype)

    library.impl("mixed_linear", mixed_linear, "CompositeExplicitAutograd")
    library.impl("mixed_mm", lambda x, weight, s, _: x @ (weight * s[:, None]), "CompositeExplicitAutograd")
    library.impl("add", add, "CompositeExplicitAutograd")
    yield
    library._destroy()


def test_executorchs_quantised_layers(tmp_path, missing_definitions):
    model = Function(
        stock_layers,
        signed=integers(6, 8),
        packed=integers(6, 8, low=0, high=255, dtype=torch.uint8),
        s=scales(6, 2),
        ragged=scales(6, 3),
        z=integers(6, 2, low=-2, high=2).float(),
    )
    bytes_ = [integers(5, 7, low=0, high=255, dtype=torch.uint8) for _ in range(2)]
    calls = [(torch.randn(3, 8), torch.tensor([[5, 0, 2], [1, 1, 4]]), *bytes_)]
    check(model, calls, tmp_path, targets=TARGETS)
    path = tmp_path / "stock.pte"
    lower(torch.export.load(tmp_path / "model.pt2"), path)
    for flags in (["--as-is"], []):
        assert_calls_match(run(path, calls, tmp_path, *flags), eager(model, calls))
    outside = save_inputs(tmp_path, (calls[0][0], torch.full((2, 3), 6), *bytes_))
    assert "index 6" in refusal("run", path, *outside, "--as-is")


def blocks(x):
    results = []
    for mapping, block, keep in [
        ("ASYMMETRIC", [1, 1, 4], False),
        ("SYMMETRIC", [2, 6, 8], True),
        ("SYMMETRIC_NO_CLIPPING_ERR", [2, 3, 1], False),
    ]:
        grid = AO.choose_qparams_affine(x, mapping, block, torch.int8, -8, 7, keepdim=keep)
        q = AO.quantize_affine(x, block, *grid, torch.int8, -8, 7)
        results += [*grid, q, AO.dequantize_affine(q, block, *grid, torch.int8, -8, 7)]
    rows, grid = x[0], (x[1, :, :2].abs() + 0.1, torch.ones(6, 2))
    q = Q.quantize_per_channel_group(rows, *grid, -8, 7, torch.int8, 4)
    results += [q, Q.dequantize_per_channel_group(q, *grid, -8, 7, torch.int8, 4, torch.float32)]
    return results, Q.choose_qparams_symmetric.tensor(x, -127, 127, 1e-7, torch.int8)


def test_blocks_and_groups_of_activations(tmp_path):
    calls = [(torch.randn(2, 6, 8),)]
    program = check(blocks, calls, tmp_path, targets=("reference", "cpu", "portable"))
    assert_calls_match(stock.run(program, calls), eager(blocks, calls))


# ---- Weights ----


def moved_weights(self, x, indices):
    channels = Q.dequantize_per_channel(self.w, self.s, self.z, 0, *INT8)
    whole = Q.dequantize_per_tensor(self.u, 0.01, 120, *UINT8)
    groups = Q.dequantize_per_channel_group(
        self.nibbles, self.group_s, self.group_z, -8, 7, torch.int8, 32, torch.float32
    )
    return (
        self.norm(F.linear(x, channels.clone())),
        F.linear(-x, channels.clone()) * self.s,
        torch.addmm(self.s, x, channels.t()),
        F.linear(x, torch.cat(channels.chunk(4)[::-2])),
        F.conv1d(x.view(2, 64, 4), channels.view(256, 64, 4)),
        x @ whole,
        F.linear(x, groups),
        F.embedding(indices, groups),
        F.embedding(indices.int(), channels),
        F.linear(x, self.by_hand.float()) * self.s,
        F.linear(-x, self.by_hand.float() * self.s[:, None]),
    )


@pytest.mark.parametrize("form", ["exported", "core"])
def test_weights_stay_quantised_and_are_stored_once(tmp_path, form):
    norm = nn.BatchNorm1d(256).eval()
    norm.running_var.uniform_(0.5, 2)
    model = Function(
        moved_weights,
        norm=norm,
        w=integers(256, 256),
        s=scales(256),
        z=integers(256, low=-3, high=3, dtype=torch.int64),
        u=integers(256, 256, low=0, high=255, dtype=torch.uint8),
        by_hand=integers(256, 256),
        nibbles=integers(256, 256, low=-8, high=7),
        group_s=scales(256, 8),
        group_z=integers(256, 8, low=-8, high=7),
    )
    calls = [(torch.randn(2, 256), torch.tensor([[255, 0, 7]]))]
    source = export(model, calls[0], tmp_path / "model.pt2", form=form)
    # The slices and the convolution's shape are stored apart. One more matrix, even of int8, would not fit.
    check_compiled(source, calls, eager(model, calls), tmp_path, 100, most_bytes=6.25 * 256 * 256)
    assert len(layer_operands(source, tmp_path)) == 9
    assert "batch_norm" in "".join(
        operators_in(graph_after("simplify", source, tmp_path / "cpu", "--target", "reference"))
    )


def test_integers_outside_their_stated_range_are_kept(tmp_path):
    def forward(self, x):
        return F.linear(x, Q.dequantize_per_channel(self.w, self.s, None, 0, -8, 7, torch.int8))

    check(Function(forward, w=integers(4, 32), s=scales(4)), [(torch.randn(2, 32),)], tmp_path, targets=TARGETS)


# ---- Static activations ----


def by_hand_in_uint8(self, x):
    def rounded(value, scale, zero_point):
        return Q.dequantize_per_tensor(
            Q.quantize_per_tensor(value, scale, zero_point, *UINT8), scale, zero_point, *UINT8
        )

    x = rounded(x, 0.03, 120)
    weight = Q.dequantize_per_tensor(self.w, 0.002, 0, *INT8)
    bias = Q.dequantize_per_tensor(self.b, 0.03 * 0.002, 0, -(2**31), 2**31 - 1, torch.int32)
    y = rounded(F.conv2d(F.pad(x, (0, 2, 2, 0)), weight, bias).relu(), 0.02, 0)
    y = rounded(y + x, 0.04, 90)
    return rounded(y * Q.dequantize_per_tensor(self.gain, 0.01, 0, *UINT8), 0.05, 100)


def test_uint8_activations_and_a_quantised_bias(tmp_path):
    model = Function(
        by_hand_in_uint8,
        w=integers(8, 8, 3, 3),
        b=integers(8, low=-9000, high=9000, dtype=torch.int32),
        gain=integers(8, 1, 1, low=0, high=200, dtype=torch.uint8),
    )
    calls = [(torch.randn(2, 8, 9, 9),)]
    source = export(model, calls[0], tmp_path / "model.pt2")
    check_compiled(source, calls, eager(model, calls), tmp_path, 55)
    assert layer_operands(source, tmp_path) == ["dequantize_per_tensor"]
    assert "uint8[" not in graph_after("simplify", source, tmp_path / "again")


def image_model():
    def forward(self, x):
        x = F.max_pool2d(self.stem(x), 2)
        x = torch.cat([x + self.depthwise(x), self.point(x)], 1)
        line = self.line(x.flatten(2))
        return self.head(F.adaptive_avg_pool2d(x, 1).flatten(1)), self.up(x), line

    return Function(
        forward,
        stem=nn.Sequential(nn.Conv2d(3, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU()),
        depthwise=nn.Sequential(nn.Conv2d(32, 32, 3, padding=1, groups=32), nn.ReLU6()),
        point=nn.Conv2d(32, 32, 1),
        line=nn.Conv1d(64, 8, 3),
        up=nn.ConvTranspose2d(64, 4, 2, stride=2),
        head=nn.Linear(64, 2048),
    )


def through_pt2e(model, inputs, shapes=None, **config):
    quantiser = XNNPACKQuantizer().set_global(get_symmetric_quantization_config(**config))
    exported = torch.export.export(model, inputs, dynamic_shapes=shapes and (shapes,))
    observed = prepare_pt2e(exported.module(), quantiser)
    observed(*inputs)
    return torch.export.export(convert_pt2e(observed), inputs, dynamic_shapes=shapes)


def saved(program, path):
    torch.export.save(program, path)
    return path


def float_bytes(model):
    return 4 * sum(weight.numel() for weight in model.parameters())


def test_static_pt2e_and_its_xnnpack_file(tmp_path):
    model, calls = image_model().eval(), [(torch.randn(2, 3, 10, 10),)]  # a mean of 25 integers has no ties
    program = through_pt2e(model, calls[0], is_per_channel=True)
    wants = [program.module()(*calls[0])]
    source = saved(program, tmp_path / "model.pt2")
    lower(program, tmp_path / "xnnpack.pte", [XnnpackPartitioner()])
    for path, want in (source, wants), (tmp_path / "xnnpack.pte", stock.run(tmp_path / "xnnpack.pte", calls)):
        check_compiled(path, calls, want, tmp_path, 50, most_bytes=0.36 * float_bytes(model))
        assert layer_operands(path, tmp_path / path.stem) == ["dequantize_per_tensor"] * 6


def test_a_model_trained_for_quantisation(tmp_path):
    """It has no batch norm, which torchao takes a minute to fuse."""
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 16, 5))
    calls = [(torch.randn(4, 3, 6, 6),)]
    quantiser = XNNPACKQuantizer().set_global(
        get_symmetric_quantization_config(is_per_channel=True, is_qat=True)
    )
    trained = prepare_qat_pt2e(torch.export.export(model, calls[0]).module(), quantiser)
    trained(*calls[0]).square().mean().backward()
    torch.optim.SGD(trained.parameters(), 0.1).step()
    trained(*calls[0])
    program = torch.export.export(convert_pt2e(trained), calls[0])
    source = saved(program, tmp_path / "model.pt2")
    check_compiled(source, calls, [[program.module()(*calls[0])]], tmp_path, 40)
    assert layer_operands(source, tmp_path) == ["dequantize_per_tensor"] * 2


# ---- Dynamic activations ----


def text_model():
    def forward(self, tokens):
        x = self.embed(tokens)
        return self.down(F.gelu(self.up(x)) * self.gate(x))

    layers = {"up": nn.Linear(128, 256), "gate": nn.Linear(128, 256, bias=False), "down": nn.Linear(256, 129)}
    return Function(forward, embed=nn.Embedding(16, 128), **layers).eval()


TOKENS = [(torch.arange(10).view(2, 5),), (torch.arange(14).view(2, 7),)]
LENGTH = ({1: Dim("length", max=8)},)


def test_dynamic_pt2e_and_its_stock_files(tmp_path):
    model = text_model()
    program = through_pt2e(model, TOKENS[0], LENGTH, is_dynamic=True, is_per_channel=True)
    wants = [[program.module()(*inputs)] for inputs in TOKENS]
    source = saved(program, tmp_path / "model.pt2")
    lower(program, tmp_path / "plain.pte")
    lower(program, tmp_path / "xnnpack.pte", [XnnpackPartitioner()])
    assert_near(run(tmp_path / "plain.pte", TOKENS, tmp_path, "--as-is"), wants, 55, "as it is")
    by_rows = stock.run(tmp_path / "xnnpack.pte", TOKENS)
    for path, want in (source, wants), (tmp_path / "plain.pte", wants), (tmp_path / "xnnpack.pte", by_rows):
        check_compiled(path, TOKENS, want, tmp_path, 55, most_bytes=0.36 * float_bytes(model))
        assert layer_operands(path, tmp_path / path.stem) == ["round_dynamically"] * 3


def through_torchao(configs, dtype=torch.float32):
    model = text_model().to(dtype)
    for name, config in configs.items():
        quantize_(model, config, lambda _, found, name=name: found == name)
    return model, torch.export.export(model, TOKENS[0], dynamic_shapes=(LENGTH,))


def four_bits(granularity, **more):
    return Int8DynamicActivationIntxWeightConfig(
        weight_dtype=torch.int4, weight_granularity=granularity, **more
    )


@pytest.fixture(scope="module")
def four_bit_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("four_bits")
    torch.manual_seed(0)
    model, program = through_torchao(
        {"up": four_bits(PerGroup(32)), "gate": four_bits(PerAxis(0)), "down": four_bits(PerGroup(64))}
    )
    saved(program, folder / "pickled.pt2")
    program = program.run_decompositions({})
    saved(program, folder / "model.pt2")
    lower(program, folder / "xnnpack.pte", [XnnpackPartitioner()])
    return model, folder


def test_four_bit_weights(four_bit_files):
    model, folder = four_bit_files
    assert "run_decompositions({})" in refusal("compile", folder / "pickled.pt2", "-o", folder / "no.pte")
    rounded_scales = stock.run(folder / "xnnpack.pte", TOKENS)
    for path, want in (folder / "model.pt2", eager(model, TOKENS)), (folder / "xnnpack.pte", rounded_scales):
        check_compiled(path, TOKENS, want, folder, 55, most_bytes=0.24 * float_bytes(model))
        assert layer_operands(path, folder / path.stem) == ["round_dynamically"] * 3


def test_a_damaged_quantised_payload_is_refused_or_read(four_bit_files, tmp_path):
    whole = (four_bit_files[1] / "xnnpack.pte").read_bytes()
    starts = [found.start() for found in re.finditer(b"XN01", whole)]
    generator, refused = random.Random(0), 0
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[generator.choice(starts) + generator.randrange(600)] = generator.choice(
                [0, 1, 4, 9, 127, 255]
            )
        (tmp_path / "damaged.pte").write_bytes(damaged)
        done = wick("compile", tmp_path / "damaged.pte", "-o", tmp_path / "out.pte", status=(0, 1))
        refused += done.returncode
    assert refused > 0


def test_torchaos_other_layers(tmp_path):
    model, program = through_torchao(
        {
            "embed": IntxWeightOnlyConfig(torch.int4, PerGroup(32), MappingType.ASYMMETRIC),
            "up": Int8WeightOnlyConfig(),
            "gate": IntxWeightOnlyConfig(torch.int8, PerGroup(32)),
            "down": Int8DynamicActivationInt8WeightConfig(),
        }
    )
    source = saved(program.run_decompositions({}), tmp_path / "model.pt2")
    # torchao's symmetric grid has 127.5 steps a side and Wick's 127, so each rounds with noise of its own.
    check_compiled(source, TOKENS, eager(model, TOKENS), tmp_path, 33, most_bytes=0.36 * float_bytes(model))
    assert layer_operands(source, tmp_path)[2] == "round_dynamically"


def test_a_bfloat16_model_keeps_its_integers(tmp_path):
    configs = dict.fromkeys(("up", "gate", "down"), four_bits(PerGroup(32)))
    model, program = through_torchao(configs | {"embed": IntxWeightOnlyConfig(torch.int8)}, torch.bfloat16)
    source = saved(program.run_decompositions({}), tmp_path / "model.pt2")
    assert_near(run(source, TOKENS, tmp_path), eager(model, TOKENS), 30, "bfloat16")
    assert layer_operands(source, tmp_path) == ["round_dynamically"] * 3
