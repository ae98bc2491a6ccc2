"""What the commands make of a damaged file. tests/c/test_damage.c tries thousands."""

import random
import shutil
import subprocess
import zipfile

import checksums
import pytest
import torch
from harness import ENVIRONMENT, ROOT, WICK, Function, export, refusal, save_inputs, wick, wick_json

SAMPLES = ROOT / "tests/formats"
TABLES, PAYLOAD, INITIAL_VALUES, RECORD, CONSTANTS, LOOKUP_TABLE, WEIGHTS = range(7)


def flipped(source, role, path, which=0):
    """A copy with one bit changed, at the start of a range that has this role or in the midst of the tables."""
    file = bytearray(source.read_bytes())
    start, end = [(start, end) for start, end, kind in checksums.ranges(file) if kind == role][which]
    file[start or end // 2] ^= 1
    path.write_bytes(file)
    return path


def inputs_of(name):
    return sorted((SAMPLES / name).glob("in*.npy"))


def test_the_checksums_are_as_documented():
    for path in SAMPLES.glob("cpu-1-weights/model.pt?"):
        file = path.read_bytes()
        assert checksums.resealed(file) == file
        assert checksums.ranges(file)[-1][1] == checksums.record_at(file)


@pytest.mark.parametrize(
    ("name", "role", "which", "part"),
    [
        ("cpu-1-text", TABLES, 0, "the header or tables,"),
        ("cpu-1-text", PAYLOAD, 0, "the delegate's payload,"),
        ("cpu-1-text", INITIAL_VALUES, 0, "the states' initial values,"),
        ("cpu-1-text", RECORD, 0, 'the record "wick.meta",'),
        ("cpu-1-text", RECORD, 1, 'the record "wick.debug",'),
        ("cpu-1-text", LOOKUP_TABLE, 0, 'the weights "wick.'),
        ("cpu-1-int8", WEIGHTS, 0, 'the weights "wick.0",'),
        ("portable", CONSTANTS, 0, "the weights,"),
    ],
)
def test_the_damaged_part_is_named_and_only_weights_can_be_skipped(name, role, which, part, tmp_path):
    words = ["run", flipped(SAMPLES / name / "model.pte", role, tmp_path / "bad.pte", which), *inputs_of(name)]
    assert part in refusal(*words)
    wick(*words, "--skip-weight-checksums", status=int(role < CONSTANTS))


def test_every_command_checks(tmp_path):
    good, inputs = SAMPLES / "portable/model.pte", inputs_of("portable")
    bad = flipped(good, CONSTANTS, tmp_path / "bad.pte")
    for words in [
        *([command, bad, *inputs] for command in ("run", "bench", "profile")),
        *(["run", bad, *inputs, flag] for flag in ("--as-is", "--load-by-copy")),
        *([command, bad] for command in ("inspect", "explain")),
        ["diff", good, bad, *inputs],
        ["compile", bad, "-o", tmp_path / "out.pte"],
        ["compile", bad, "--emit-c", tmp_path],
    ]:
        assert "fail their checksum" in refusal(*words)


def test_a_program_takes_only_its_own_weights(tmp_path):
    digits, seven = ROOT / "examples/digits/model.pt2", ROOT / "examples/digits/seven.png"
    with zipfile.ZipFile(digits) as old, zipfile.ZipFile(tmp_path / "tuned.pt2", "w") as new:
        for name in old.namelist():  # the same names and shapes, and another value
            data = old.read(name)
            new.writestr(name, bytes(4) + data[4:] if name.endswith("/weight_0") else data)
    for name, source in ("old", digits), ("new", tmp_path / "tuned.pt2"):
        wick("compile", source, "-o", tmp_path / f"{name}.pte", "--weights", tmp_path / f"{name}.ptd")
    for flags in [], ["--skip-weight-checksums"]:
        words = ["run", tmp_path / "old.pte", seven, *flags, "--weights"]
        wick(*words, tmp_path / "old.ptd")
        assert "the .ptd is from another compile" in refusal(*words, tmp_path / "new.ptd")
    bad = flipped(tmp_path / "old.ptd", WEIGHTS, tmp_path / "bad.ptd")
    assert "checksum, in the weights" in refusal("inspect", tmp_path / "old.pte", "--weights", bad)

    wick("compile", digits, "-o", tmp_path / "whole.pte")
    weights = ["--weights", tmp_path / "old.ptd"]
    assert "holds its own weights" in refusal("run", tmp_path / "whole.pte", seven, *weights)
    report = wick_json("diff", tmp_path / "whole.pte", tmp_path / "old.pte", seven, *weights)
    assert report["outputs"][0]["max_error"] == 0


def test_a_large_table_is_checked_and_stays_out_of_memory(tmp_path):
    model = Function(lambda m, ids: m.table(ids), table=torch.nn.Embedding(1 << 16, 256))  # 64 MiB
    inputs, program = save_inputs(tmp_path, [torch.arange(3)]), tmp_path / "model.pte"
    wick("compile", export(model, [torch.arange(3)], tmp_path / "model.pt2"), "-o", program)
    checked, skipped, copied = (
        wick_json("bench", program, *inputs, "--seconds", 0, *flags)["peak_rss_mb"]
        for flags in ([], ["--skip-weight-checksums"], ["--load-by-copy"])
    )
    assert checked < skipped + 32 < copied
    bad = flipped(program, LOOKUP_TABLE, tmp_path / "bad.pte", which=-1)
    assert "fail their checksum" in refusal("run", bad, *inputs)


def test_a_copied_file_may_be_overwritten(tmp_path):
    sample = SAMPLES / "portable-weights"
    program, weights = (shutil.copy(path, tmp_path) for path in (sample / "model.pte", sample / "model.ptd"))
    calls = ["--then", sample / "in0.npy"] * 2000  # their output fills the pipe, which holds the run back
    command = [WICK, "run", program, *calls[1:], "--weights", weights, "--load-by-copy"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=ENVIRONMENT, text=True) as running:
        first = running.stdout.readline(), running.stdout.readline()
        for path in program, weights:
            open(path, "w").close()
        assert running.poll() is None
        assert running.stdout.readlines()[-1] == first[1]
    assert running.returncode == 0


def test_a_damaged_pt2_is_refused_or_compiles_the_same(tmp_path):
    linear = Function(lambda m, x: m.linear(x) + m.shift, linear=torch.nn.Linear(8, 8), shift=torch.ones(8))
    linear.register_buffer("shift", torch.randn(8), persistent=False)  # stored among the constants
    source = export(linear, [torch.ones(8)], tmp_path / "model.pt2")
    [array] = save_inputs(tmp_path, [torch.ones(8)])
    whole, want, choices = source.read_bytes(), wick("run", source, array).stdout, random.Random(0)

    def outcome(at, zeroed=0):
        file = bytearray(whole)
        file[at] ^= 1 << choices.randrange(8)
        if zeroed:
            file[zeroed : zeroed + 4] = bytes(4)
        source.write_bytes(file)
        done = subprocess.run([WICK, "run", source, array], capture_output=True, text=True, env=ENVIRONMENT)
        assert (done.returncode, done.stdout) in [(0, want), (1, "")], f"byte {at}: {done.stderr}"
        return done.stderr

    with zipfile.ZipFile(source) as archive:
        directory = archive.start_dir
        names = [name for name in archive.namelist() if "/data/weights/" in name or "/data/constants/" in name]
        used = {name: archive.read(name) for name in [*names, "model/models/model.json"]}
    assert len(used) == 6
    for name, data in used.items():
        crc_at = whole.index(name.encode(), directory) - 30  # a CRC of zero must not pass for none
        assert f"{name} fails its checksum" in outcome(whole.index(data), crc_at)
    for at in choices.sample(range(directory, len(whole)), 60):
        outcome(at)


def test_a_pt2_may_be_saved_without_crcs(tmp_path):
    torch.serialization.set_crc32_options(False)
    try:
        model = Function(lambda m, x: x + m.shift, shift=torch.tensor([2.0]))
        source = export(model, [torch.ones(1)], tmp_path / "model.pt2")
    finally:
        torch.serialization.set_crc32_options(True)
    assert "{5}" in wick("run", source, 3).stdout
