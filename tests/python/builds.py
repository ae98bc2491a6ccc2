"""The builds that tools/test makes, and running the programs that work on them."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def build_of(preset):
    folder = ROOT / "build" / preset
    if not (folder / "libwick_runtime.a").exists():
        pytest.skip(f"needs: cmake --preset {preset} && cmake --build --preset {preset}")
    return folder


def output_of(*words, folder=None, status=0, **variables):
    """What a program prints on both streams. It must exit with `status`."""
    done = subprocess.run(
        list(map(str, words)),
        cwd=folder,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=1800,
    )
    assert done.returncode == status, f"{words}\n{done.stdout}"
    return done.stdout


def symbols_of(library, *flags):
    """The global names that `nm` lists with these flags."""
    rows = map(str.split, output_of("nm", "--portability", "--extern-only", *flags, library).splitlines())
    return {row[0] for row in rows if len(row) > 1 and len(row[1]) == 1}
