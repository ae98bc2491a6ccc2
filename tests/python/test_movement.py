"""Views, joins, pads, indexing and scatters, against PyTorch."""

import re

import pytest
import torch
import torch.nn.functional as F
from harness import check, export, refusal, save_inputs
from torch.export import Dim

TARGETS = ("cpu", "portable")


def shapes(x):
    return (
        x.flatten(1).unflatten(1, (-1, 3)),
        x.movedim((0, 1), (2, 0)),
        x[:, None, -2:, ::3].squeeze(1).mT,
        x[-1, 1:-1],
        x.narrow(1, -2, 2),
        x.unfold(1, 2, 2),
        x.diagonal(-1, 2, 1),
        x.as_strided((2, 2), (1, 5), 3),
        x.chunk(4, -1),
        x.split((1, 5), 2),
        x.unbind(0),
        x.tensor_split(3, 1),
        x.tensor_split((3, 1, -1), 1),
        torch.cat([x, x[:, :0], x[:, 1:].double()], 1),
        torch.stack([x, x.flip(1, 2)], -1),
        torch.dstack([x[0], x[1]]),
        torch.block_diag(x[0], x[1, 0], x[0, 0, 0]),
        torch.cartesian_prod(x[0, :, 0], x[1, 0]),
        torch.meshgrid(x[0, :, 0], x[1, 0], indexing="xy"),
        torch.kron(x[0], x[:, :2, :2]),
        x.repeat(2, 1, 2, 1),
        x.repeat_interleave(2, 1),
        x.roll((1, -8), (1, 2)),
        x.roll(5),
        x.rot90(3, (1, 2)),
        x.tril(-1),
        x.triu(2),
        x[0].diag_embed(1, 2, 0),
        x.diagonal_scatter(x[0, :2, :2].T[:, :1].expand(2, 6).T, 0, 0, 1),
        x[0].trace(),
        x.flatten(0, 1)[:, :3].clone().fill_diagonal_(7, wrap=True),
        x[0].clone().fill_diagonal_(7),
        torch.nn.utils.rnn.pad_sequence([x[0], x[1, :2]], padding_value=3, padding_side="left"),
        x.take_along_dim(x[:1].argmax(1, keepdim=True), 1),
    )


def images(x):
    patches = F.unfold(x, (2, 3), dilation=(2, 1), padding=1, stride=(1, 2))
    return (
        F.pad(x, (2, -1, -2, 3), value=1.5),
        F.pad(x, (2, 1, 0, 3), mode="reflect"),
        F.pad(x, (3, 1, 2, 0), mode="replicate"),
        F.pad(x, (2, -1, 1, 3), mode="circular"),
        F.pixel_shuffle(x, 2),
        F.pixel_unshuffle(x[..., :4, :], 2),
        F.channel_shuffle(x, 2),
        patches,
        F.fold(patches, x.shape[2:], (2, 3), dilation=(2, 1), padding=1, stride=(1, 2)),
    )


def indexed(x, i):
    """`x` is [2, n, 6] and `i` holds positions below 4, with repeats."""
    spread = i[None, :, None].expand(2, -1, 6)
    source = x.index_select(1, i) + 1
    written = x.clone()
    written[x > 1] = 7
    written[0, i[:1], 1:] = source[1, :1, 1:]
    return (
        x[:, i - 4],
        x[i[:, None] % 2, :, i],
        written,
        x.index_add(1, i, source, alpha=2),
        x.index_fill(2, i, -1),
        x.index_copy(1, i[:1], source[:, :1]),
        x.take(i * 3),
        x.put(i, source[0, :, 0], accumulate=True),
        x.masked_scatter(x > 0, x.flip(2)),
        F.one_hot(i, 5),
        [
            x.scatter_reduce(1, spread, source, how, include_self=keeps)
            for how in ("sum", "prod", "mean", "amax", "amin")
            for keeps in (False, True)
        ],
    )


def sized_by_data(x, i):
    mask = x > 0
    return (
        x[mask],
        x[:, mask[0, :, 0]],
        x.masked_select(mask[0]),
        torch.where(mask),
        torch.nonzero_static(mask, size=9),
        x.index_put((mask,), x[mask] * 2),
        x.tensor_split(i[:2], 1),
        i.repeat_interleave(i),
        torch.combinations(i, 2),
    )


def positions(count=5):
    return torch.randint(4, (count,))


@pytest.mark.parametrize("form", ["exported", "core"])
def test_static_shapes(tmp_path, form):
    def model(x, image, i):
        return shapes(x), images(image), indexed(x, i), indexed((x * 3).long(), i)

    inputs = (torch.randn(2, 5, 6), torch.randn(2, 4, 5, 6), positions())
    check(model, [inputs], tmp_path, form=form, targets=TARGETS)


def test_dynamic_shapes(tmp_path):
    def model(x, image, i):
        cut = (
            x[:, -2:],
            x[:, 1:-1:2],
            x.flatten(1),
            x.roll(3, 1),
            x.tril(),
            x.repeat(1, 2, 1),
            x.diagonal(1, 1, 2),
        )
        return cut, images(image), indexed(x, i)

    calls = [(torch.randn(2, n, 6), torch.randn(2, 4, n, 6), positions(n - 2)) for n in (9, 7, 12)]
    sizes = [{1: Dim.DYNAMIC}, {2: Dim.DYNAMIC}, {0: Dim.DYNAMIC}]
    check(model, calls, tmp_path, dynamic_shapes=sizes)


def test_sizes_that_depend_on_data(tmp_path):
    calls = [(torch.randn(2, 5, 6) + shift, positions()) for shift in (0, -9, 9)]
    check(sized_by_data, calls, tmp_path)


def test_bags_of_embeddings(tmp_path):
    def model(weight, i, offsets):
        bags = [
            F.embedding_bag(i, weight, offsets, mode=mode, padding_idx=2) for mode in ("sum", "mean", "max")
        ]
        weights = weight[0, :5]
        return bags, F.embedding_bag(
            i, weight, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
        )

    check(model, [(torch.randn(4, 6), torch.tensor([3, 2, 0, 1, 3]), torch.tensor([0, 2, 2, 5]))], tmp_path)


def test_bytes_are_viewed_as_another_dtype(tmp_path):
    def model(x):
        return x.view(torch.int32), x.view(torch.uint8), x.view(torch.int64).T

    check(model, [(torch.randn(3, 4),)], tmp_path)


@pytest.mark.parametrize("model", [lambda x, i: x[i], lambda x, i: F.embedding(i, x)])
def test_an_index_out_of_range_is_named(tmp_path, model):
    source = export(model, (torch.randn(3, 2), torch.tensor([0, 1])), tmp_path / "model.pt2")
    message = refusal("run", source, *save_inputs(tmp_path, (torch.randn(3, 2), torch.tensor([0, 7]))))
    assert re.search(r"index 7 is out of range for .* 3\b", message)


def test_index_add_does_not_count_from_the_end(tmp_path):
    x = torch.randn(3, 2)
    program = check(lambda x, i: x.index_add(0, i, x[:2]), [(x, torch.tensor([2, 0]))], tmp_path)
    assert "an index is negative" in refusal("run", program, *save_inputs(tmp_path, (x, torch.tensor([0, -1]))))
