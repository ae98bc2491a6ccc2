"""Writes into part of a tensor, which the cpu backend does in place wherever nothing needs the old contents."""

import pytest
import torch
from cpu_harness import check_everywhere, steps_of
from harness import Function, check, refusal, save_inputs
from torch.export import Dim


def test_caches_are_written_in_place(tmp_path):
    def model(self, rows, at):
        self.copied.index_copy_(1, at, rows)
        self.put[:, at] = rows
        self.layers[1, :, at] = rows
        self.layers[0].index_copy_(1, at, -rows)
        self.sliced[:, 1 : 1 + rows.shape[1]] = rows
        self.chosen[:, -2] = rows[:, 0]
        self.twice[:, at] = rows
        self.twice[:, -1 - at] = rows * 2
        self.flags[at] = at > 2
        self.columns[..., at] = rows.mT
        return [state * 2.0 for state in self.buffers()]

    names = ("copied", "put", "sliced", "chosen", "twice")
    states = {name: torch.randn(2, 9, 5) for name in names}
    states |= {
        "layers": torch.zeros(2, 2, 9, 5),
        "flags": torch.zeros(9).bool(),
        "columns": torch.ones(2, 5, 9),
    }
    calls = [(torch.randn(2, len(at), 5), torch.tensor(at)) for at in ([0, 1, 2], [3], [8, 0, 5, 4])]
    count = Dim("n", min=1, max=7)
    steps = steps_of(check_everywhere(Function(model, **states), calls, tmp_path, ({1: count}, {0: count})))
    assert steps[0] == "delegate cpu"
    assert not [step for step in steps[1:] if "::" in step or step in ("copy", "delegate cpu")]


def test_what_is_still_needed_is_not_overwritten(tmp_path):
    def model(self, x, rows, at, written):
        changed = self.read_later.index_copy(0, at, rows)
        old = self.read_later + changed
        self.read_later.copy_(changed)
        changed = self.read_outside.index_copy(0, at, rows)
        outside = torch.cumprod(self.read_outside, 0) + torch.cumprod(changed, 0)
        self.read_outside.copy_(changed)
        self.shifted.copy_(self.shifted.slice_scatter(self.shifted[:-1], 0, 1))
        self.left.add_(1)
        written[at] = rows
        doubled = x * 2
        return (
            old,
            outside,
            self.shifted * 1.5,
            self.left.index_copy(0, at, rows),
            x.index_copy(0, at, rows),
            x.T.index_copy(1, at, rows.T),
            doubled.index_copy(0, at, rows) + doubled,
            (x * 3).index_put((at[None],), rows[0]).slice_scatter(x[:2], 0, 1, 4, 2),
            x + written,
        )

    states = {name: torch.randn(4, 3) for name in ("read_later", "read_outside", "shifted", "left")}
    calls = [
        (torch.randn(4, 3), torch.randn(2, 3), torch.tensor(at), torch.randn(4, 3)) for at in ([0, 2], [3, 1])
    ]
    check(Function(model, **states), calls, tmp_path, targets=("cpu", "reference", "portable"))


def test_the_last_of_many_writes_to_one_place_wins(tmp_path):
    calls = [(torch.randn(3, 200), torch.arange(400) % 3, torch.randn(400, 1).expand(-1, 200).contiguous())]
    check_everywhere(lambda x, at, rows: x.index_copy(0, at, rows), calls, tmp_path)


@pytest.mark.parametrize("target", ["cpu", "reference"])
def test_a_position_out_of_range_is_named(tmp_path, target):
    def model(self, rows, at):
        return self.cache.index_copy_(0, at, rows).sum(0)

    rows = torch.ones(2, 3)
    program = check(
        Function(model, cache=torch.zeros(4, 3)), [(rows, torch.arange(2))], tmp_path, targets=[target]
    )
    for bad in (4, -1, 2**62):
        message = refusal("run", program, *save_inputs(tmp_path, (rows, torch.tensor([0, bad]))))
        assert f"index {bad} is out of range for dimension 0 of size 4" in message
        assert "harness.py:" in message
