"""Seeded random networks, which put layers, views, writes and fusions in orders that no real model has.

WICK_RANDOM_GRAPHS=100-200 tries other seeds.
"""

import copy
import os
import random

import pytest
import torch
from harness import assert_calls_match, eager, export, leaves, run, wick
from random_steps import REAL, WHOLE, attention, exact, pair, write, written_out
from torch.export import Dim

STEPS = 45
LARGEST = 60_000  # elements, for each item of a batch
SEEDS = range(*map(int, os.environ.get("WICK_RANDOM_GRAPHS", "0-8").split("-")))


def choose_operands(rng, maker, values):
    """Mostly the latest value, and for a second operand one that is like it."""
    first = max(rng.randrange(len(values)), len(values) - rng.choice([1, 1, 1, 2, 9, 99]))
    if maker not in (pair, attention, written_out, write, exact):
        return [first]
    shape = values[first].shape
    alike = [i for i, v in enumerate(values) if v.dim() == len(shape) and v.shape[-1] in (1, shape[-1])]
    return [first, rng.choice(alike)]


def is_usable(result, batch):
    """Large values would round unlike PyTorch's: whole numbers in bfloat16, and the sums of floats."""
    has_shape = 3 <= result.dim() <= 4 and len(result) == batch and 0 < result.numel() <= LARGEST * batch
    return has_shape and result.double().abs().max() <= 60


def overlaps_itself(x):
    """PyTorch leaves a write to such a tensor undefined."""
    return x._base is not None and 0 in x.stride() or x.untyped_storage().nbytes() < x.nbytes


def random_network(rng, makers, calls):
    """Grows a list of (function, operands), keeping each step that PyTorch accepts in every call."""
    traces, steps = [list(inputs) for inputs in copy.deepcopy(calls)], []
    while len(steps) < STEPS:
        maker = rng.choice(makers)
        operands = choose_operands(rng, maker, traces[0])
        if maker is write and overlaps_itself(traces[0][operands[0]]):
            continue
        try:
            function = maker(rng, traces[0][operands[0]])
            trials = [leaves(function(*(values[i].clone() for i in operands))) for values in traces]
        except (RuntimeError, IndexError, ValueError):
            continue
        if all(
            is_usable(x, len(values[0])) for values, trial in zip(traces, trials, strict=True) for x in trial
        ):
            steps.append((function, operands))
            for values in traces:
                values += leaves(function(*(values[i] for i in operands)))
    used = {index for _, operands in steps for index in operands}
    odds = [0.05 if i in used else 0.6 for i in range(len(traces[0]) - 1)] + [1]
    kept = [i for i, chance in enumerate(odds) if rng.random() < chance]

    def network(*given):
        values = list(given)
        for function, operands in steps:
            values += leaves(function(*(values[i] for i in operands)))
        return [values[i] for i in kept]

    return network


def random_calls(rng, varying, is_whole):
    """An image and tokens for each call, and the sizes that vary: none, the batch, or the other sizes."""
    channels, height, width = rng.choice([3, 8, 16, 20]), rng.randint(6, 30), rng.randint(6, 30)
    length, features = rng.randint(2, 40), rng.choice([8, 24, 32])
    batch = {0: Dim("batch", min=1, max=3)}
    sizes, shapes = {
        "none": ([(1, 0)], None),
        "batch": ([(2, 0), (3, 0), (1, 0)], [batch, batch]),
        "others": ([(2, 0), (2, 8), (2, 1)], [{2: Dim.AUTO, 3: Dim.AUTO}, {1: Dim.AUTO}]),
    }[varying]
    calls = [
        (torch.randn(n, channels, height + more, width + more // 2), torch.randn(n, length + more, features))
        for n, more in sizes
    ]
    return [((2 * x).round(), (2 * y).long()) for x, y in calls] if is_whole else calls, shapes


def meets_guards(module, inputs):
    try:
        module(*copy.deepcopy(inputs))
    except (AssertionError, RuntimeError):
        return False
    return True


@pytest.mark.parametrize("seed", SEEDS)
def test_random_network(seed, tmp_path):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    is_whole, varying = seed % 4 == 3, ("none", "batch", "others")[seed % 3]
    calls, shapes = random_calls(rng, varying, is_whole)
    network = random_network(rng, WHOLE if is_whole else REAL, calls)
    source = export(network, calls[0], tmp_path / "model.pt2", shapes, "core" if seed % 5 == 2 else "exported")
    if varying == "others":
        module = torch.export.load(source).module()
        calls = calls[:1] + [inputs for inputs in calls[1:] if meets_guards(module, inputs)]
    wants = eager(network, calls)
    for target in "cpu", "portable":
        wick("compile", source, "-o", tmp_path / f"{target}.pte", "--target", target)
        assert_calls_match(run(tmp_path / f"{target}.pte", calls, tmp_path), wants, target)
