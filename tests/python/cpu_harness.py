"""Checks a model on every instruction set of the cpu backend, and on several threads."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
from harness import ENVIRONMENT, assert_calls_match, eager, export, run, save_inputs, wick, wick_json

THREADS = 3
FEATURES = set(Path("/proc/cpuinfo").read_text().split())
AVX2, AVX512 = {"avx2", "fma", "f16c"}, {"avx512f", "avx512dq", "avx512bw", "avx512vl"}
NEEDS = {"generic": set(), "avx2": AVX2, "avx512": AVX512, "neon": {"asimd"}}
# These differ from those above only in their integer kernels.
INTEGER_NEEDS = {
    "avx_vnni": AVX2 | {"avx_vnni"},
    "avx512_vnni": AVX512 | {"avx512_vnni"},
    "neon_dot": {"asimddp"},
    "neon_i8mm": {"asimddp", "i8mm"},
}
NATIVE = [isa for isa, needs in NEEDS.items() if needs <= FEATURES]
INTEGER_NATIVE = [isa for isa, needs in INTEGER_NEEDS.items() if needs <= FEATURES]
# One of tools/build_runners' programs, an instruction set, and what starts it. TSan needs fixed addresses.
RUNNERS = {
    "neon": ("neon", "neon", ["qemu-aarch64", "-cpu", "cortex-a53"]),
    "simde": ("simde", "avx512", []),
    "tsan": ("tsan", "generic", ["setarch", platform.machine(), "--addr-no-randomize"]),
}
INTEGER_RUNNERS = {
    "qemu_neon_dot": ("neon", "neon_dot", ["qemu-aarch64", "-cpu", "neoverse-n1"]),
    "qemu_neon_i8mm": ("neon", "neon_i8mm", ["qemu-aarch64", "-cpu", "max"]),
    "simde_avx512_vnni": ("simde", "avx512_vnni", []),
} | ({"simde_avx_vnni": ("simde", "avx_vnni", [])} if "avx2" in NATIVE else {})


def run_elsewhere(runner, program, calls, folder):
    build, isa, launcher = (RUNNERS | INTEGER_RUNNERS)[runner]
    results = folder / runner
    shutil.rmtree(results, ignore_errors=True)
    results.mkdir()
    command = [
        *launcher,
        Path(os.environ["WICK_RUNNERS"]) / build / "runner",
        program,
        isa,
        str(THREADS),
        results,
    ]
    done = subprocess.run(
        command + save_inputs(folder, calls), capture_output=True, text=True, env=ENVIRONMENT, timeout=300
    )
    assert done.returncode == 0, f"{runner}: {done.stderr}"
    count = len(list(results.glob("call0_*")))
    return [
        [np.load(results / f"call{call}_out{index}.npy") for index in range(count)]
        for call in range(len(calls))
    ]


def results_everywhere(program, calls, folder, integers=False):
    """Yields a label and each call's outputs. The number of threads must not change a bit of them.
    The runners take part if WICK_RUNNERS names their folder. `integers` adds the sets of integer kernels."""
    for isa in NATIVE + (INTEGER_NATIVE if integers else []):
        alone, shared = (
            run(program, calls, folder, "--option", f"cpu.isa={isa}", "--threads", threads)
            for threads in (1, THREADS)
        )
        for call, outputs in enumerate(zip(alone, shared, strict=True)):
            for index, (one, many) in enumerate(zip(*outputs, strict=True)):
                assert one.tobytes() == many.tobytes(), f"threads change {isa} call {call}, output {index}"
        yield isa, alone
    runners = RUNNERS | (INTEGER_RUNNERS if integers else {})
    for runner in runners if "WICK_RUNNERS" in os.environ else ():
        yield runner, run_elsewhere(runner, program, calls, folder)


def steps_of(program):
    return [step["op"] for step in wick_json("inspect", program)["methods"][0]["instructions"]]


def delegated_steps(program):
    """Of a program that starts with its one delegate call."""
    return steps_of(program)[1:]


def compile_whole(model, inputs, folder, dynamic_shapes=None):
    """Fails unless the cpu backend takes every operator."""
    source = export(model, inputs, folder / "model.pt2", dynamic_shapes)
    wick("compile", source, "-o", folder / "model.pte", "--strict")
    return folder / "model.pte"


def check_everywhere(model, calls, folder, dynamic_shapes=None):
    program, wants = compile_whole(model, calls[0], folder, dynamic_shapes), eager(model, calls)
    for label, gots in results_everywhere(program, calls, folder):
        assert_calls_match(gots, wants, label)
    return program
