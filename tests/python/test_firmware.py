"""The cortex_m:: kernels and --emit-c: on the host, and in the example firmware on emulated boards."""

import re
import subprocess
import sys

import cortex_m_files
import numpy as np
import pytest
import torch
from harness import ROOT, Function, export, refusal, run, to_numpy, wick
from torch.export import Dim

M4, M55 = BOARDS = ("mps2-an386", "mps3-an547")
DIGITS = ROOT / "examples/digits/model.pt2"
QEMU = "qemu-system-arm -display none -monitor none -serial none -semihosting -icount shift=0,sleep=off"


def command(*words, status=0, folder=None):
    done = subprocess.run(list(map(str, words)), cwd=folder, capture_output=True, text=True, timeout=1200)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def builds():
    """Where each board's runtime is built, once; ccache then serves the same build in the example's README."""
    return ROOT / "build"


def build(builds, board, model, target="firmware"):
    folder = builds / board
    command(
        "cmake", ROOT / "examples/firmware", "-B", folder, "-GNinja", f"-DBOARD={board}", f"-DMODEL={model}"
    )
    command("cmake", "--build", folder, "--target", target)
    return folder / f"{target}.elf"


def on_board(builds, board, folder, inputs, wants, target="firmware"):
    """Requires the very bytes of `wants` from the model in folder/c, and returns the firmware's figures."""
    for index, value in enumerate(inputs):
        to_numpy(value).tofile(folder / f"in{index}.bin")
    image = build(builds, board, folder / "c", target)
    printed = command(*QEMU.split(), "-M", board, "-kernel", image, folder=folder)
    for index, want in enumerate(wants):
        want, path = to_numpy(want), folder / f"out{index}.bin"
        np.testing.assert_array_equal(
            np.fromfile(path, np.uint8), np.frombuffer(want.tobytes(), np.uint8), f"output {index}"
        )
        path.unlink()
    figures = {name: int(number) for name, number in re.findall(r"(\w+) (\d+)", printed)}
    assert figures["memory"] <= figures["of"] <= figures["memory"] * 1.1 + 1024
    return figures


def stock_file(write, factory):
    torch.manual_seed(0)
    folder = factory.mktemp("stock")
    inputs, wants = write(folder / "model.pte")
    wick("compile", folder / "model.pte", "--emit-c", folder / "c")
    return folder, inputs, wants


@pytest.fixture(scope="module")
def operators(tmp_path_factory):
    return stock_file(cortex_m_files.write_operators, tmp_path_factory)


@pytest.fixture(scope="module")
def spotter(tmp_path_factory):
    return stock_file(cortex_m_files.write_keyword_spotter, tmp_path_factory)


@pytest.mark.parametrize("file", ["operators", "spotter"])
@pytest.mark.parametrize("target", [None, "cpu", "cortex-m"])
def test_stock_files_equal_their_definitions_on_the_host(file, target, request, tmp_path):
    folder, inputs, wants = request.getfixturevalue(file)
    if target is None:
        (gots,) = run(folder / "model.pte", [inputs], tmp_path, "--as-is")
    else:
        wick("compile", folder / "model.pte", "-o", tmp_path / "again.pte", "--target", target)
        (gots,) = run(tmp_path / "again.pte", [inputs], tmp_path)
    for index, (got, want) in enumerate(zip(gots, wants, strict=True)):
        np.testing.assert_array_equal(got, to_numpy(want), f"output {index}", strict=True)


def test_every_operator_of_the_wheel_has_a_case(operators):
    listed = (cortex_m_files.FOLDER / "ops/operators.yaml").read_text()
    called = wick("inspect", operators[0] / "model.pte").stdout
    assert set(re.findall(r"cortex_m::\w+\.out", listed)) == set(re.findall(r"cortex_m::\w+\.out", called))


@pytest.mark.parametrize("board", BOARDS)
def test_every_operator_equals_its_definition_on_a_board(board, builds, operators):
    on_board(builds, board, *operators)


def test_helium_takes_at_most_a_quarter_of_the_instructions_of_plain_c(builds, spotter):
    plain, dsp, plain_m55, helium = (
        on_board(builds, board, *spotter, target)["instructions"]
        for board in BOARDS
        for target in ("plain", "firmware")
    )
    assert dsp < plain
    assert helium * 4 <= min(plain, plain_m55)


@pytest.mark.parametrize("quantised", [False, True])
def test_the_digits_equal_the_host_on_both_boards(quantised, builds, tmp_path):
    inputs = (torch.rand(1, 1, 8, 8),)
    flags = ["--quantize", "int8", "--calibrate", ROOT / "examples/digits", "--strict"] * quantised
    wick("compile", DIGITS, "-o", tmp_path / "model.pte", "--emit-c", tmp_path / "c", *flags)
    (wants,) = run(tmp_path / "model.pte", [inputs], tmp_path)
    for board in BOARDS:
        on_board(builds, board, tmp_path, inputs, wants)
    listed = re.findall(r"&(\w+)", (tmp_path / "c/model.c").read_text().split("NULL")[0])
    assert (
        all(name.startswith("wick_kernel_cortex_m_") or name == "wick_kernel_et_view" for name in listed)
        == quantised
    )


def test_the_parts_and_backends_that_a_model_needs_are_listed(builds, tmp_path):
    def forward(self, x, y):
        self.total.add_(x.sum(0))
        y.mul_(2)
        return torch.cond(x.sum() > 0, lambda x: x * 3, lambda x: x - 1, (x,)) + self.total

    model, inputs = Function(forward, total=torch.ones(3)), (torch.rand(4, 3), torch.rand(2))
    source = export(model, inputs, tmp_path / "model.pt2", [{0: Dim("rows", max=4)}, None])
    wick("compile", source, "-o", tmp_path / "model.pte", "--emit-c", tmp_path / "c", "--target", "example")
    added = re.findall(r"wick_registry_add_\w+\(\*registry, &(\w+)", (tmp_path / "c/model.c").read_text())
    parts = ["wick_dynamic_sizes", "wick_control_flow", "wick_written_inputs", "wick_initial_state"]
    assert added == [*parts, "wick_backend_example"]

    wick("compile", source, "-o", tmp_path / "model.pte", "--emit-c", tmp_path / "c")
    on_board(builds, M4, tmp_path, inputs, *run(tmp_path / "model.pte", [inputs], tmp_path))


def test_firmware_refuses_a_damaged_program_and_names_the_check(builds, tmp_path):
    wick("compile", DIGITS, "--emit-c", tmp_path)
    lines = (tmp_path / "model.c").read_text().splitlines()
    first, rest = lines[len(lines) // 2].split(",", 1)
    lines[len(lines) // 2] = f"{int(first) ^ 1},{rest}"
    (tmp_path / "model.c").write_text("\n".join(lines) + "\n")
    image = build(builds, M4, tmp_path)
    printed = command(*QEMU.split(), "-M", M4, "-kernel", image, status=1)
    line, address = re.search(r"status 1: line (\d+) near (\w+)", printed).groups()
    path = command("arm-none-eabi-addr2line", "-e", image, address).rsplit(":", 1)[0]
    assert "fail their checksum" in (ROOT / path).read_text().splitlines()[int(line) - 1]


def test_the_core_is_within_its_limits(builds, spotter):
    archive = build(builds, M4, spotter[0] / "c").parent / "wick/libwick_runtime.a"
    print(command(sys.executable, ROOT / "tools/core_size.py", archive))


def test_a_stock_file_is_embedded_as_it_is(spotter):
    numbers = (spotter[0] / "c/model.c").read_text().rsplit("{", 1)[1]
    assert bytes(map(int, re.findall(r"\d+", numbers))) == (spotter[0] / "model.pte").read_bytes()


def test_a_name_stays_text_in_the_c(tmp_path):
    name = 'a*/"??/\n#error $@%s\\'
    wick("compile", DIGITS, f"{name}={DIGITS}", "--emit-c", tmp_path, "--c-name", "net2")
    command("cc", "-std=c11", "-Wall", "-Werror", "-fsyntax-only", f"-I{ROOT}/include", tmp_path / "net2.c")
    assert r'"a\052/\042\077\077/\012#error $@%s\134"' in (tmp_path / "net2.h").read_text()
    assert "--c-name takes letters" in refusal("compile", DIGITS, "--emit-c", tmp_path, "--c-name", "../x")
