"""A full disk or a signal leaves the old files as they were, and nothing beside them."""

import os
import resource
import signal
import stat
import subprocess
import time

import pytest
from harness import ENVIRONMENT, ROOT, WICK, refusal, wick

MODEL, SEVEN = ROOT / "examples/digits/model.pt2", ROOT / "examples/digits/seven.png"
STOCK = ROOT / "tests/formats/stock/model.pte"
# A command, and the files that it writes.
WRITERS = [
    (["compile", MODEL, "-o", "a.pte"], ["a.pte"]),
    (["compile", MODEL, "-o", "a.pte", "--weights", "a.ptd"], ["a.pte", "a.ptd"]),
    (["compile", MODEL, "--emit-c", "."], ["model.c", "model.h"]),
    (["compile", STOCK, "--emit-c", ".", "-o", "a.pte"], ["a.pte"]),
    (["compile", MODEL, "-o", "/dev/null", "--dump", "."], []),
    (["run", MODEL, SEVEN, "-o", "."], ["call0/out0.npy"]),
    (["explain", MODEL, "--target", "example", "-o", "a.txt"], ["a.txt"]),
    (["inspect", MODEL, "--html", "a.html"], ["a.html"]),
    (["diff", MODEL, MODEL, SEVEN, "--html", "a.html"], ["a.html"]),
    *(
        (["profile", MODEL, SEVEN, "--seconds", 0, flag, "a"], ["a"])
        for flag in ("--trace", "--etdump", "--html")
    ),
]


def make_old(folder, names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("old")
    return contents(folder)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def start(words, folder, environment=ENVIRONMENT, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([WICK, *map(str, words)], cwd=folder, env=environment, **pipes, **options)


def fails_with_room_for(size, words, folder):
    process = start(words, folder, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
    message = process.communicate(timeout=300)[1]
    return process.returncode == 1 and "cannot write" in message and "File too large" in message


@pytest.mark.parametrize(("words", "names"), WRITERS)
def test_a_full_disk_changes_nothing(words, names, tmp_path):
    old = make_old(tmp_path, names)
    assert fails_with_room_for(100, words, tmp_path)
    assert contents(tmp_path) == old


@pytest.mark.parametrize(
    ("model", "flags", "names"),
    [
        (MODEL, ["-o", "a.pte", "--weights", "a.ptd"], ["a.pte", "a.ptd"]),
        (STOCK, ["-o", "a.pte", "--weights", "a.ptd"], ["a.pte", "a.ptd"]),  # here the program is the larger
        (MODEL, ["--emit-c", "."], ["model.c", "model.h"]),
    ],
)
def test_room_for_one_file_of_a_pair_replaces_neither(model, flags, names, tmp_path):
    words = ["compile", model, *flags]
    start(words, tmp_path).communicate()
    smaller = min((tmp_path / name).stat().st_size for name in names)
    old = make_old(tmp_path, names)
    assert fails_with_room_for(smaller, words, tmp_path)
    assert contents(tmp_path) == old


def test_a_full_device_is_an_error():
    assert "No space left" in refusal("compile", MODEL, "-o", "/dev/full")


def has_open(process, folder):
    descriptors = f"/proc/{process.pid}/fd"
    return any(str(folder) in os.path.realpath(f"{descriptors}/{name}") for name in os.listdir(descriptors))


def has_unnamed_files(folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        return False
    return True


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)


def heed_signals():
    """A child inherits those that nohup or a shell's & ignores."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_an_interrupted_compile_changes_nothing(number, tmp_path):
    if number == signal.SIGKILL and not has_unnamed_files(tmp_path):
        pytest.skip("this file system names every temporary file")
    old = make_old(tmp_path, ["a.pte"])
    os.mkfifo(tmp_path / "pipe")  # which nothing reads, so the compile waits with its program's file open
    words = ["compile", MODEL, "-o", "a.pte", "--weights", "pipe"]
    process = start(words, tmp_path, preexec_fn=heed_signals)
    wait_until(lambda: has_open(process, tmp_path), process)
    time.sleep(0.1)
    process.send_signal(number)
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)  # in case it was not yet waiting
    message = process.communicate(timeout=300)[1]
    os.close(reader)
    assert process.returncode == -number
    assert number == signal.SIGKILL or message == "wick: interrupted\n"
    assert contents(tmp_path) == old


def test_an_interrupt_ends_vela_and_removes_its_folder(tmp_path):
    (tmp_path / "temporary").mkdir()
    (tmp_path / "vela").write_text("#!/bin/sh\n: > started\nexec sleep 1000\n")
    (tmp_path / "vela").chmod(0o755)
    environment = ENVIRONMENT | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "TMPDIR": str(tmp_path / "temporary"),
    }
    quantised = ["--quantize", "int8", "--calibrate", SEVEN.parent, "--target", "ethos-u55-128"]
    process = start(["compile", MODEL, "-o", "a.pte", *quantised], tmp_path, environment)
    wait_until((tmp_path / "started").exists, process)
    process.terminate()
    process.communicate(timeout=300)
    assert process.returncode == -signal.SIGTERM
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["started", "temporary", "vela"]


def test_a_replaced_file_keeps_its_permissions_and_may_have_the_longest_name(tmp_path):
    path = tmp_path / ("é" * 127)
    path.touch(0o600)
    wick("compile", MODEL, "-o", path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert list(tmp_path.iterdir()) == [path] and path.stat().st_size > 0
