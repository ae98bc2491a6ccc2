"""The command line itself: usage, exit statuses, and what compile, run and bench print and write."""

import os
import pty
import re
import shutil
import subprocess

import numpy as np
import pytest
import torch
from harness import ENVIRONMENT, ROOT, WICK, Function, export, refusal, save_inputs, wick, wick_json

DIGITS = ROOT / "examples/digits"
MODEL, SEVEN, LABELS = DIGITS / "model.pt2", DIGITS / "seven.png", DIGITS / "labels.txt"
COMMANDS = ["compile", "run", "bench", "inspect", "explain", "profile", "diff", "generate"]
LOGITS_AND_PROBABILITIES = [[0.0, np.log(3), -np.inf], [0.2, 0.1, 0.7]]


def test_version_and_overview():
    assert re.fullmatch(r"wick \d+\.\d+\.\d+\n", wick("--version").stdout)
    assert re.findall(r"^  (\w+) ", wick("--help").stdout, re.MULTILINE) == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_in_the_help_is_in_the_docs(command):
    text = wick(command, "--help").stdout
    assert text.startswith(f"Usage: wick {command} ")
    docs = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("commands", "debugging", "generate"))
    flags = re.findall(r"^  (-\w|--[\w-]+)", text, re.MULTILINE)
    assert [flag for flag in flags if flag != "-h" and f"`{flag}" not in docs] == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "Usage"),
        (["train"], "no command 'train'"),
        (["run"], "needs a model"),
        (["diff", MODEL], "needs two models"),
        (["inspect", MODEL, "extra"], "unexpected argument 'extra'"),
        (["compile", MODEL], "needs -o"),
        (["compile", MODEL, "-o"], "-o needs a value"),
        (["compile", MODEL, "-o", ""], "--output needs a value"),
        (["compile", MODEL, "other.pt2", "-o", "x"], "METHOD=FILE"),
        (["compile", MODEL, "-o", "x", "--bound", "image=3"], "INPUT:DIM=MAX"),
        (["compile", MODEL, "-o", "x", "--bound", "image:0=many"], "not 'many'"),
        (["run", MODEL, "--fast"], "no flag --fast"),
        (["run", MODEL, "--thread=2"], "no flag --thread=2"),
        (["run", "--then", MODEL], "--then must follow"),
        (["run", MODEL, "--threads", "0"], "1 or more"),
        (["run", MODEL, "--threads", "2x"], "not '2x'"),
        (["run", MODEL, "--option", "threads=2"], "BACKEND.KEY=VALUE"),
        (["run", MODEL, "--std", "1,0,1"], "above 0"),
        (["run", MODEL, "--mean", "1,2,3,4,5"], "one for each channel"),
        (["run", MODEL, "--resize", "8x"], "whole number"),
        (["bench", MODEL, "--seconds", "nan"], "a number"),
        (["bench", MODEL, "--seconds", "-1"], "0 or more"),
    ],
)
def test_bad_usage_exits_with_2(words, cause):
    done = wick(*words, status=2)
    assert cause in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "missing.pte"], "missing.pte"),
        (["run", MODEL], "got 0 inputs, but the model takes 1: image"),
        (["run", MODEL, "missing.npy"], "missing.npy"),
        (["run", MODEL, DIGITS], "digits"),
        (["run", MODEL, LABELS], "takes a .npy file"),
        (["run", MODEL, MODEL], "zip archive"),
        (["run", MODEL, "3"], "image"),
        (["run", MODEL, SEVEN, "--method", "decode"], "decode"),
        (["run", MODEL, SEVEN, "--option", "cpu.thread=2"], "thread"),
        (["run", MODEL, SEVEN, "--option", "gpu.threads=2"], "gpu"),
        (["run", MODEL, SEVEN, "--option", "cpu.threads=many"], "threads"),
        (["run", MODEL, SEVEN, "-o", LABELS], "labels.txt"),
    ],
)
def test_bad_input_exits_with_1(words, cause):
    assert cause in refusal(*words)


def test_compile_sums_up_and_the_file_runs_from_an_awkward_path(tmp_path):
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    program = folder / "-chiffres é.pte"
    done = wick("compile", shutil.copy(MODEL, folder / "renamed.bin"), "-o", program)
    assert f"{program.stat().st_size / 1000:.1f} kB" in done.stdout
    assert "in 1 delegate" in done.stdout
    assert "to work in" in done.stdout
    assert done.stderr == ""
    assert wick("run", program, SEVEN, "--labels", LABELS, "--top", 1).stdout.split()[1:] == ["seven"]
    assert "compiled for cpu already" in refusal("run", program, SEVEN, "--target", "portable")


def test_threads_are_harmless_with_no_cpu_delegate():
    assert "float32[1, 10]" in wick("run", MODEL, SEVEN, "--target", "reference", "--threads", 3).stdout


def test_a_terminal_sees_no_progress_left_behind(tmp_path):
    ours, theirs = pty.openpty()
    command = [WICK, "compile", MODEL, "-o", tmp_path / "digits.pte"]
    subprocess.run(command, stdout=theirs, stderr=theirs, env=ENVIRONMENT, check=True)
    assert os.read(ours, 1 << 16).split(b"\r\x1b[K")[-1].startswith(b"Wrote ")


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([WICK, "run", MODEL, SEVEN], stdout=full, stderr=subprocess.PIPE, env=ENVIRONMENT)
    assert (done.returncode, b"cannot write" in done.stderr) == (1, True)


def test_methods_and_weights_in_a_file_of_their_own(tmp_path):
    other = export(lambda x: x * 2, [torch.ones(1)], tmp_path / "other.pt2")
    program, weights = tmp_path / "both.pte", tmp_path / "both.ptd"
    assert "both.ptd" in wick("compile", MODEL, f"double={other}", "-o", program, "--weights", weights).stdout
    assert "{-7}" in wick("run", program, "-3.5", "--method", "double", "--weights", weights).stdout
    assert "seven" in wick("run", program, SEVEN, "--weights", weights, "--labels", LABELS, "--top", 1).stdout
    assert ".ptd" in refusal("run", program, SEVEN)


def test_run_prints_each_call_and_keeps_state(tmp_path):
    def count(self, x):
        self.total.add_(x.sum())
        return self.total.clone(), None, x > 0, x.log()

    x = torch.arange(-1.0, 9.0)
    model = export(Function(count, total=torch.tensor(5.0)), [x], tmp_path / "count.pt2")
    [path] = save_inputs(tmp_path, [x])
    lines = wick("run", model, path, "--then", path).stdout.splitlines()
    assert [line.split(": ")[-1] for line in lines[:2] + lines[4:6]] == [
        "call0",
        "float32[] {40}",
        "call1",
        "float32[] {75}",
    ]
    assert "bool[10] {false, false, true," in lines[2]
    assert lines[3].endswith("min -inf, max 2.07944, 1 NaN")

    assert wick("run", model, path, "-o", tmp_path / "new/folder").stdout == ""
    assert sorted(os.listdir(tmp_path / "new/folder/call0")) == ["out0.npy", "out1.npy", "out2.npy"]


def test_the_seed_decides_random_values(tmp_path):
    model = export(lambda x: x + torch.rand(4), [torch.ones(1)], tmp_path / "random.pt2")
    first, again, other = (wick("run", model, 0, "--seed", seed).stdout for seed in (1, 1, 2))
    assert first == again != other


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    """A model whose scores are its input: two rows of three classes."""
    return export(lambda x: x.clone(), [torch.ones(2, 3)], tmp_path_factory.mktemp("scorer") / "model.pt2")


def classify(scorer, folder, labels, scores=LOGITS_AND_PROBABILITIES, status=0):
    (folder / "labels.txt").write_bytes(labels)
    inputs = save_inputs(folder, [torch.tensor(scores, dtype=torch.float32)])
    return wick("run", scorer, *inputs, "--labels", folder / "labels.txt", "--top", 2, status=status)


@pytest.mark.parametrize("form", ["{}\n{}\n{}\n", "{}\n{}\n{}", "\ufeff{}\r\n{}\r\n{}\r\n\r\n", "{}\r{}\r{}\r"])
def test_labels_rank_logits_and_probabilities(scorer, tmp_path, form):
    for encoding in ("utf-8", "utf-16-le", "utf-16-be") if "\ufeff" in form else ("utf-8",):
        done = classify(scorer, tmp_path, form.format("cat, tabby", "café", "犬").encode(encoding))
        assert done.stdout == " 75.0%  café\n 25.0%  cat, tabby\n\n 70.0%  犬\n 20.0%  cat, tabby\n"


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (b"a\nb\n", "has 2 labels, one a line, but the model's output is float32[2, 3]"),
        (b"name\na\nb\nc\n", "has 4 labels"),
        (b"", "has 0 labels"),
        ("a\nb\nc\n".encode("utf-16-le"), "not UTF-8"),
        ("a\ncafé\nc\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_labels_that_do_not_fit_are_refused(scorer, tmp_path, labels, cause):
    assert cause in classify(scorer, tmp_path, labels, status=1).stderr


def test_a_nan_score_is_not_ranked(scorer, tmp_path):
    assert "'b' is NaN" in classify(scorer, tmp_path, b"a\nb\nc", [[0, np.nan, 1]] * 2, status=1).stderr


def test_bench_reports_its_own_time_and_memory():
    got = wick_json("bench", MODEL, SEVEN, "--seconds", 0.1, "--threads", 1)
    assert 0 < got["min_ms"] <= got["median_ms"]
    assert got["load_ms"] > 0 and got["first_ms"] > 0
    assert got["runs"] >= 5
    assert 1 < got["peak_rss_mb"] < 150  # this process, which holds PyTorch, is far larger
    assert wick_json("bench", MODEL, SEVEN, "--seconds", 0)["runs"] == 5
