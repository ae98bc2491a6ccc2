"""Times compiles of 5,000 and 50,000 nodes, and fails if the larger takes over 12 times as long."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from large_graphs import SHAPES, write

SMALL, LARGE, MOST_RATIO = 5_000, 50_000, 12


def compile_once(wick: str, model: Path, target: str) -> tuple[float, float]:
    """Seconds of processor time, which other work on the machine disturbs least, and peak megabytes."""
    command = [wick, "compile", str(model), "-o", str(model.with_suffix(".pte")), "--target", target]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare(wick: str, small: Path, large: Path, target: str) -> tuple[float, float, float]:
    """The seconds of each, and the larger's megabytes. The smaller runs for as long as the larger, half
    before it and half after, so that both meet the same noise."""
    half = range(LARGE // SMALL // 2)
    before = [compile_once(wick, small, target)[0] for _ in half]
    seconds, peak = compile_once(wick, large, target)
    after = [compile_once(wick, small, target)[0] for _ in half]
    return statistics.mean(before + after), seconds, peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wick", default="build/release/wick")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--targets", nargs="+", default=["cpu", "portable"])
    parser.add_argument("--rounds", type=int, default=3, help="the median counts")
    args = parser.parse_args()
    print(f"| shape | target | {SMALL:,} nodes, s | {LARGE:,} nodes, s | ratio | MB |\n" + "|---" * 6 + "|")
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for shape in args.shapes:
            models = [write(shape, count, Path(folder, f"{count}.pt2")) for count in (SMALL, LARGE)]
            for target in args.targets:
                rounds = [compare(args.wick, models[0], models[1], target) for _ in range(args.rounds)]
                small, large, peak = map(statistics.median, zip(*rounds, strict=True))
                worst = max(worst, large / small)
                print(
                    f"| {shape} | {target} | {small:.2f} | {large:.2f} | {large / small:.1f} | {peak:.0f} |",
                    flush=True,
                )
    return int(worst > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
