"""The runtime, its host layer and the cpu backend on other machines and compilers."""

import json
import re
import shlex
from pathlib import Path

import pytest
import torch
import torchvision
from builds import ROOT, build_of, output_of, symbols_of
from cpu_harness import compile_whole, run_elsewhere
from harness import assert_calls_match, eager, export, wick
from torch import nn

DIGITS = ROOT / "examples/digits/model.pt2"
CROSS_GCC = "aarch64-linux-gnu-gcc"
# Each is in bionic's libc.map.txt or libm.map.txt by Android 9, and in macOS's libSystem. Check before you add.
PORTABLE = set(
    """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosf cosh erf erfc exp expm1 fabs floor fmax
    fmin fmod frexp hypot ldexp log log10 log1p log2 logb lround nearbyint nearbyintf nextafter nextafterf pow
    powf remainder round sin sinf sinh sqrt sqrtf tan tanh tgamma trunc
    memchr memcmp memcpy memmove memset strchr strcmp strcspn strdup strerror strlen strncmp strrchr strspn
    strstr strtol strtoll
    aligned_alloc calloc free madvise malloc mmap munmap
    access close fchmod fclose fdopen ferror fflush fgets fileno fopen fstat fwrite linkat mkdir open read
    realpath rename stat unlink
    clock_gettime getpid sched_yield sigfillset sysconf
    pthread_atfork pthread_cond_broadcast pthread_cond_destroy pthread_cond_init pthread_cond_wait
    pthread_create pthread_join pthread_mutex_destroy pthread_mutex_init pthread_mutex_lock
    pthread_mutex_unlock pthread_once pthread_sigmask
    """.split()  # noqa: SIM905
)
# Guards keep these from a system that lacks them.
NOT_ON_ANDROID = {"pthread_setaffinity_np"}
NOT_ON_MACOS = NOT_ON_ANDROID | {"getauxval", "sched_getaffinity", "sched_getcpu"}
# What gcc makes of a sine and a cosine where libm has it, and the weak symbols of Arm's driver.
NOT_CALLS = ("_", "sincos", "ethosu_")


def calls_from(library):
    outside = symbols_of(library, "--undefined-only") - symbols_of(library, "--defined-only")
    return {name.removesuffix("64") for name in outside if not name.startswith(NOT_CALLS)}


def commands_of(preset):
    """The words that compile each source of a build, without the compiler and the output."""
    for entry in json.loads((build_of(preset) / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        yield Path(entry["file"]), words[1 : words.index("-o")]


@pytest.mark.parametrize("preset", ["release", "aarch64"])
def test_the_library_calls_only_what_android_and_macos_have(preset):
    calls = calls_from(build_of(preset) / "libwick_cpu.a")
    assert "mmap" in calls and calls - PORTABLE - NOT_ON_MACOS == set()


def calls_with(headers, flags, signs, folder):
    """What the sources that have one of `signs` call, once these headers hide the system's."""
    (folder / "sys").mkdir()
    for name, text in headers.items():
        (folder / name).write_text(text)
    calls = set()
    for source, words in commands_of("aarch64"):
        if any(sign in source.read_text() for sign in signs):
            output_of(CROSS_GCC, *words, *flags, "-O0", "-isystem", folder, "-c", source, "-o", folder / "a.o")
            calls |= symbols_of(folder / "a.o", "--undefined-only")
    return calls


def without(header, *macros):
    return {header: f"#include_next <{header}>\n" + "".join(f"#undef {macro}\n" for macro in macros)}


def test_what_android_lacks_is_guarded(tmp_path):
    calls = calls_with(without("features.h", "__GLIBC__"), [], NOT_ON_ANDROID, tmp_path)
    assert calls and not calls & NOT_ON_ANDROID


def test_what_macos_lacks_is_guarded(tmp_path):
    headers = without("features.h", "__GLIBC__") | without("fcntl.h", "O_TMPFILE")
    headers |= without("sys/mman.h", "MADV_HUGEPAGE", "MADV_NOHUGEPAGE", "MAP_POPULATE")
    headers["sys/sysctl.h"] = (
        "int sysctlbyname(const char *, void *, unsigned long *, void *, unsigned long);\n"
    )
    signs = (*NOT_ON_MACOS, "MADV_", "MAP_", "O_TMPFILE", "ethosu_")
    calls = calls_with(headers, ["-U__linux__", "-D__APPLE__"], signs, tmp_path)
    assert "sysctlbyname" in calls and not [name for name in calls if name.startswith(signs)]


def test_clang_takes_the_code_for_aarch64(tmp_path):
    for source, words in commands_of("aarch64"):
        clang = ("clang", "--target=aarch64-linux-gnu", *words, source)
        if "-DWK_CPU_NEON" in words:
            output_of(*clang, "-fsyntax-only")
        elif re.search("__aarch64__|WK_CPU_HAS_NEON", source.read_text()):
            output_of(*clang, "-c", "-o", tmp_path / "a.o")


@pytest.mark.parametrize("name", ["digits", "resnet18"])
def test_a_model_gives_pytorchs_results_on_aarch64(name, tmp_path, monkeypatch):
    monkeypatch.setenv("WICK_RUNNERS", str(build_of("aarch64").parent / "runners"))
    if name == "digits":
        model, calls = torch.export.load(DIGITS).module(), [(torch.rand(1, 1, 8, 8),)]
    else:
        model, calls = torchvision.models.resnet18().eval(), [(torch.randn(1, 3, 64, 64),)]
    program = compile_whole(model, calls[0], tmp_path)
    assert_calls_match(run_elsewhere("neon", program, calls, tmp_path), eager(model, calls))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Has many formulas, foldings and layouts, where an order of evaluation could reach the file."""
    layers = [nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.Mish(), nn.Conv2d(32, 32, 3, groups=32)]
    layers += [nn.InstanceNorm2d(32), nn.Upsample(scale_factor=2, mode="bicubic"), nn.Flatten(2)]
    layers += [nn.TransformerEncoderLayer(64, 4, 64, batch_first=True), nn.Softplus(), nn.GRU(64, 8)]
    path = tmp_path_factory.mktemp("mixed") / "model.pt2"
    return export(nn.Sequential(*layers).eval(), (torch.rand(1, 3, 8, 8),), path)


@pytest.mark.parametrize(
    "flags",
    ["--target cpu", "--target portable", "--target tosa", "--quantize int8-dynamic", "--quantize int4"],
)
def test_clang_builds_a_wick_that_writes_the_same_bytes(flags, mixed, tmp_path):
    wick("compile", mixed, "-o", tmp_path / "gcc.pte", *flags.split())
    output_of(build_of("clang") / "wick", "compile", mixed, "-o", tmp_path / "clang.pte", *flags.split())
    assert (tmp_path / "clang.pte").read_bytes() == (tmp_path / "gcc.pte").read_bytes()


def test_clang_builds_a_wick_that_runs_a_model():
    inputs = (DIGITS.with_name("seven.png"), "--labels", DIGITS.with_name("labels.txt"))
    assert output_of(build_of("clang") / "wick", "run", DIGITS, *inputs) == wick("run", DIGITS, *inputs).stdout
