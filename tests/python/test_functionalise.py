"""Writes in place, through views, to inputs and to buffers mean what they mean in PyTorch."""

import itertools
import random

import pytest
import torch
from harness import Function, check, export, refusal
from torch import nn
from torch.export import Dim

FORMS = ["exported", "functional", "core"]

VIEWS = [
    lambda x: x.transpose(0, -1),
    lambda x: x[1:],
    lambda x: x[..., ::2],
    lambda x: x[-1],
    lambda x: x.unsqueeze(1),
    lambda x: x.reshape(-1),
    lambda x: x.contiguous(),
    lambda x: x.flatten(0, 1),
    lambda x: x.diagonal(),
    lambda x: x.chunk(2, -1)[-1],
    lambda x: x.unbind(0)[0],
    lambda x: x.detach(),
    lambda x: x.to(torch.float32),
    lambda x: x.to(torch.float32, copy=True),
    lambda x: x.clone(),
    lambda x: x.unfold(0, 1, 2),
    lambda x: x.movedim(0, 1),
    lambda x: nn.functional.dropout(x, training=False),
]
WRITES = [
    lambda x: x.mul_(1.5),
    lambda x: x.add_(torch.arange(x.shape[-1])),
    lambda x: x.fill_(3),
    lambda x: x.copy_(x.flip(0).sin()),
    lambda x: x.relu_(),
    lambda x: x.masked_fill_(x > 0.3, -1),
    lambda x: x.cumsum_(0),
]


def random_program(seed):
    """Takes views of its tensors and writes through them at random, then returns every one."""

    def program(x):
        rng = random.Random(seed)
        tensors = [x * 2, torch.ones(4, 3, 4)]
        for _ in range(40):
            chosen = rng.choice([t for t in tensors if t.dim() >= 2 and t.numel() > 1])
            if rng.random() < 0.6:
                tensors.append(rng.choice(VIEWS)(chosen))
            else:
                rng.choice(WRITES)(rng.choice([t for t in tensors if t.dim() and t.numel()]))
        return tensors

    return program


@pytest.mark.parametrize("seed", range(8))
def test_random_views_and_writes(seed, tmp_path):
    check(random_program(seed), [(torch.randn(4, 4, 6),)], tmp_path)


@pytest.mark.parametrize("form", FORMS)
def test_buffers_and_inputs_are_written(form, tmp_path):
    def model(self, x, scratch):
        before = self.total[1:].clone()
        self.total[1:] += x
        self.steps.add_(1)
        scratch.T[0].mul_(self.steps)
        return before, self.total * 1, scratch + self.fixed

    module = Function(model, total=torch.randn(4), steps=torch.tensor(5), fixed=torch.randn(2))
    check(module, [(torch.randn(3), torch.randn(3, 2)) for _ in range(3)], tmp_path, form=form)


def test_writes_through_views_of_a_dynamic_size(tmp_path):
    def model(x):
        y = torch.zeros(x.shape[0] + 1, 3)
        head = y[:-1]
        y[1:, 1] = x
        y.view(-1)[::3] += 2
        return head, y

    check(model, [(torch.randn(n),) for n in (4, 9, 3)], tmp_path, [{0: Dim("n", min=3, max=9)}])


def test_each_result_of_a_list_is_a_view_of_its_item(tmp_path):
    def model(x, y):
        a, b = x * 1, y * 1
        views = [*torch.meshgrid(a, b, indexing="xy"), *torch.broadcast_tensors(a[:, None], b)]
        row = torch.atleast_2d(a, b)[1]
        a.add_(1)
        row.mul_(3)
        return views, b

    check(model, [(torch.randn(3), torch.randn(4))], tmp_path)


def test_in_place_forms_keep_their_target_dtype(tmp_path):
    def model(half, wide, flags):
        a, b, c = half.clone(), flags.clone(), torch.empty_like(wide)
        a += wide
        a.pow_(2)
        b &= wide > 0
        b |= wide < -1
        torch.add(wide, wide, alpha=2, out=c)
        return a, b, c, wide.clone().unsqueeze_(0).transpose_(0, 1)

    check(model, [(torch.randn(6).half(), torch.randn(6), torch.rand(6) > 0.3)], tmp_path)


def test_as_strided_sees_memory_not_the_view(tmp_path):
    def model(x):
        y = x * 1
        window = y.T[1:].as_strided((2, 2), (4, 1))
        window.add_(10)
        return y, window, y[1].as_strided((3,), (2,), 1)

    check(model, [(torch.randn(3, 4),)], tmp_path)


@pytest.mark.parametrize("form", ["exported", "functional"])
def test_as_strided_scatter_sees_memory_too(form, tmp_path):
    def model(x):
        turned, written = x.T * 1, x.T * 2
        written.as_strided((2,), (1,)).add_(5)
        return torch.as_strided_scatter(turned, x[0, :2], (2,), (1,)), written

    check(model, [(torch.randn(3, 4),)], tmp_path, form=form)


def test_views_that_no_schema_declares(tmp_path):
    def model(x):
        y, ones = x + 1, torch.ones(3, 3)
        turned, sums, fixed_sums = (
            torch.einsum("ij->ji", y),
            torch.einsum("ij->i", y),
            torch.einsum("ij->i", ones),
        )
        torch.einsum("ii->i", y).add_(1)
        torch.einsum("ii->i", ones).add_(1)
        torch.ops.aten._unsafe_view(y, [9]).mul_(2)
        return y, turned, sums, fixed_sums, ones, torch.as_strided_scatter(y[1:], x[0, :2], (2,), (1,), 4)

    check(model, [(torch.randn(3, 3),)], tmp_path)


def test_copies_and_pieces_of_a_size_that_depends_on_data(tmp_path):
    def model(x, keep):
        rows = x[keep]
        copies = [rows.T.contiguous().add_(1), rows[:, :2].reshape(-1).add_(2)]
        rows.reshape(-1).mul_(3)
        pair = x[x[:, 0] >= x[:, 0].topk(2).values[1]]
        torch._check(pair.shape[0] == 2)
        return rows, copies, pair.unbind()

    check(model, [(torch.randn(4, 3), torch.tensor([True, False, True, True]))], tmp_path)


def test_each_piece_of_a_split_is_written_in_turn(tmp_path):
    def model(x):
        y = x * 1
        rows, columns = y.unbind(), y.split(2, 1)
        for earlier, row in itertools.pairwise(rows):
            row.add_(earlier)
        columns[1].neg_()
        return y, rows[2], columns[0]

    check(model, [(torch.randn(6, 5),)], tmp_path)


def test_batch_norm_in_training_updates_its_statistics(tmp_path):
    module = Function(lambda self, x: (self.norm(x), self.norm.running_var * 1), norm=nn.BatchNorm1d(3))
    check(module, [(torch.randn(5, 3),) for _ in range(3)], tmp_path)


def test_grad_mode_and_autocast_wrappers(tmp_path):
    def model(self, x):
        with torch.no_grad():
            x = x + 1
        with torch.autocast("cpu", torch.bfloat16):
            y = self.second(self.first(x).relu())
            with torch.autocast("cpu", enabled=False):
                exact = x @ x.T
        return y, exact

    check(Function(model, first=nn.Linear(8, 8), second=nn.Linear(8, 3)), [(torch.randn(4, 8),)], tmp_path)


def test_written_buffers_that_share_memory_are_refused(tmp_path):
    def model(self, x):
        self.front.add_(x)
        return self.whole * 1

    whole = torch.randn(6)
    source = export(Function(model, whole=whole, front=whole[:3]), (torch.randn(3),), tmp_path / "model.pt2")
    assert "share memory" in refusal("compile", source, "-o", tmp_path / "model.pte")


@pytest.mark.parametrize("form", ["exported", "core"])
def test_sizes_that_depend_on_data_reach_later_operators_and_the_outputs(form, tmp_path):
    def model(x, count):
        positive, n = x[x > 0], count.item()
        torch._check(n >= 0)
        torch._check(n <= x.shape[0])
        doubled = torch.cat([positive, positive]).view(2, -1).softmax(1)
        return (x > 0).nonzero(), doubled, positive.shape[0], x[:n].sum(0), torch.ones(n, 2) * x[0, 0]

    calls = [(torch.randn(4, 5), torch.tensor(2)), (torch.randn(90, 5), torch.tensor(90))]
    calls.append((-torch.ones(3, 5), torch.tensor(0)))
    check(model, calls, tmp_path, [{0: Dim.DYNAMIC}, None], form, targets=("cpu", "portable"))


def test_a_copy_with_given_strides_is_a_copy(tmp_path):
    """The core form of index_fill_ on a view has one."""

    def model(x):
        copy = torch.ops.prims.copy_strided(x, [1, 2])
        x.add_(1)
        return copy, copy.as_strided([6], [1])

    check(model, [(torch.randn(2, 3),)], tmp_path, targets=("cpu", "portable"))
