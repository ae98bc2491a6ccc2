"""Elementwise, reducing, sorting and creating operators against PyTorch, on awkward values and dtypes."""

import math

import pytest
import torch
import torch.nn.functional as F
from harness import check
from torch.export import Dim

AWKWARD = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.5, -7.25, 30.0, math.inf, -math.inf, math.nan]
REFERENCE = ("reference",)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.float64])
def test_every_pair_of_awkward_floats(dtype, tmp_path):
    unary = [
        torch.frac,
        torch.angle,
        torch.exp2,
        torch.isfinite,
        torch.isneginf,
        torch.square,
        torch.special.entr,
    ]
    unary += [
        torch.signbit,
        F.relu6,
        F.selu,
        F.celu,
        F.softplus,
        F.logsigmoid,
        F.hardshrink,
        F.softshrink,
        F.mish,
    ]
    binary = [torch.fmax, torch.fmin, torch.hypot, torch.copysign, torch.xlogy, torch.special.xlog1py]
    binary += [torch.logaddexp, torch.logaddexp2, torch.heaviside, torch.isclose, torch.remainder, torch.fmod]
    binary += [torch.floor_divide, torch.float_power, torch.nextafter, torch.pow, torch.rsub]

    def model(x):
        column = x[:, None]
        return [f(x) for f in unary], [f(column, x) for f in binary], x.frexp(), x.nan_to_num(2.0, 3.0, -4.0)

    check(model, [(torch.tensor(AWKWARD, dtype=dtype),)], tmp_path, targets=REFERENCE)


def test_rows_longer_than_a_chunk(tmp_path):
    def model(x):
        whole = (9 * x).long()
        reduced = [x.sum(0), x.amin(1), x.argmax(), x.min(1), whole.argmin(1), x.var(1), x.cumsum(1)]
        return reduced, 2 - x, whole * 3, x[:, :1] * x[0], x.sort(), whole.sort(stable=True), x.topk(70)

    check(model, [(torch.randn(3, 201),)], tmp_path, targets=REFERENCE)


def test_a_number_is_not_narrowed_to_the_dtype_of_a_0d_tensor(tmp_path):
    def model(half, byte):
        total = half[:3].sum()
        return total * 1e5, total * 1e4 / 70000, total * 1e4 / half.shape[0], byte / 300, byte * 300

    calls = [(torch.full((70000,), 0.2).half(), torch.tensor(200, dtype=torch.uint8))]
    check(model, calls, tmp_path, [{0: Dim("n", min=4)}, None], targets=("cpu", "portable"))


def test_numbers_promote_as_in_pytorch(tmp_path):
    def model(*tensors):
        results = []
        for x in tensors:
            results += [x + 100, x * 0.5, x / 120, x == 3, x > 2.5, x**2, 2**x, x % 3, x.clamp(min=1.5)]
            results += [
                torch.where(x > 1, x, 7),
                torch.where(x > 1, 1.5, 2),
                x.sum(),
                x.all(),
                x.new_full((2,), 3),
            ]
        return results

    values = torch.tensor([0, 1, 3, 5])
    inputs = (
        values.byte(),
        values.char()[2],
        values.int(),
        values.bfloat16(),
        values.half()[2],
        values.double()[2],
    )
    check(model, [inputs], tmp_path, targets=REFERENCE)


def statistics(x):
    results = [x.std(1), torch.var_mean(x, (0, 1), correction=0), x.nansum(0), x.nanmean(1), x.logsumexp(-1)]
    results += [x.aminmax(dim=0), x.count_nonzero(1), x.cummax(0), x.cumprod(1), x.logcumsumexp(0), x.all(0)]
    results += [torch.linalg.vector_norm(x, order, 0) for order in (0, 1, 2, 3.5, -1, math.inf, -math.inf)]
    results += [x.sort(dim=0, descending=True, stable=True), x.median(0), x.nanmedian(0), x.median()]
    results += [x.topk(2, 0), x.kthvalue(2, 0, keepdim=True), x.diff(2, 1), torch.trapezoid(x, dx=0.5, dim=0)]
    return [*results, torch.isin(x, x[0]), torch.searchsorted(x[:, 1:].sort().values, x)]


@pytest.mark.parametrize("form", ["exported", "core"])
def test_statistics_with_a_dynamic_size_and_nan(form, tmp_path):
    with_nan = torch.randn(9, 4)
    with_nan[2, 0] = math.nan
    calls = [(torch.randn(5, 4),), (with_nan,), (torch.randn(3, 4),)]
    check(statistics, calls, tmp_path, [{0: Dim("n", min=3, max=50)}], form, targets=("reference", "portable"))


def test_quantiles_and_gradients(tmp_path):
    def model(x, q, places):
        ways = ("linear", "lower", "higher", "nearest", "midpoint")
        quantiles = [
            f(x, q, 0, True, interpolation=way) for way in ways for f in (torch.quantile, torch.nanquantile)
        ]
        slopes = [torch.gradient(x, spacing=s, dim=1, edge_order=n) for s in (0.5, [places]) for n in (1, 2)]
        return quantiles, x[:, 1:].quantile(0.3), slopes, torch.cumulative_trapezoid(x, places)

    x = torch.randn(6, 5)
    x[3, 0] = math.nan
    check(model, [(x, torch.tensor([0, 0.3, 0.5, 1]), torch.rand(5).cumsum(0))], tmp_path, targets=REFERENCE)


def test_results_whose_size_depends_on_data(tmp_path):
    def model(x):
        whole = {"return_inverse": True, "return_counts": True}
        distinct = [x.unique(**whole), x.unique(dim=0, **whole), x.unique_consecutive(**whole)]
        return distinct, x.flatten().bincount(minlength=2), x.mode(0).values

    calls = [(torch.randint(0, high, (12, 2)),) for high in (3, 1, 40)]
    check(model, calls, tmp_path, targets=REFERENCE)


def test_histograms(tmp_path):
    def model(x, weight):
        edges = torch.tensor([-1.0, 0.0, 0.25, 2.0])
        flat = [x.histc(7), x.histc(4, -1, 1), x.histogram(5), x.histogram(edges, density=True)]
        return flat, torch.histogramdd(x, [3, 2], weight=weight, density=True)

    calls = [(torch.randn(40, 2), torch.rand(40)), (torch.ones(40, 2), torch.rand(40))]
    check(model, calls, tmp_path, targets=REFERENCE)


def test_ranges_and_windows_of_a_dynamic_length(tmp_path):
    def model(x):
        n = x.shape[0]
        ranges = [torch.arange(n), torch.arange(n, 0, -2), torch.arange(0.0, n), torch.eye(n), x.new_ones(n, 2)]
        windows = [torch.hann_window, torch.hamming_window, torch.blackman_window, torch.bartlett_window]
        fixed = [
            f(size, periodic)
            for f in [*windows, torch.kaiser_window]
            for size, periodic in ((1, True), (6, True), (5, False))
        ]
        return ranges, fixed, torch.linspace(x[0], 3, 5), torch.logspace(0, 3, 4, 2, dtype=torch.int32)

    check(
        model,
        [(torch.randn(4),), (torch.randn(7),)],
        tmp_path,
        [{0: Dim("n", min=4, max=20)}],
        targets=REFERENCE,
    )


def test_losses(tmp_path):
    def model(x, y, label, weight, labels):
        sign, p, q = y[:, 0].sign(), x.sigmoid(), y.softmax(1)
        results = []
        for how in ("none", "mean"):
            pairs = (
                F.mse_loss,
                F.l1_loss,
                F.smooth_l1_loss,
                F.huber_loss,
                F.soft_margin_loss,
                F.hinge_embedding_loss,
            )
            results += [f(x, y, reduction=how) for f in pairs]
            results += [
                F.binary_cross_entropy(p, q, weight, reduction=how),
                F.binary_cross_entropy_with_logits(x, q, pos_weight=weight, reduction=how),
                F.poisson_nll_loss(x, 9 * q, full=True, reduction=how),
                F.cosine_embedding_loss(x, y, sign, 0.1, reduction=how),
                F.margin_ranking_loss(x[:, 0], y[:, 1], sign, 0.2, reduction=how),
                F.triplet_margin_loss(x, y, q, swap=True, reduction=how),
                F.nll_loss(x, label, weight, ignore_index=1, reduction=how),
                F.cross_entropy(x, label, weight, ignore_index=2, reduction=how, label_smoothing=0.1),
                F.cross_entropy(x, q, weight, reduction=how, label_smoothing=0.1),
                F.multi_margin_loss(x, label, 2, weight=weight, reduction=how),
                F.multilabel_margin_loss(x, labels, reduction=how),
            ]
        return results, F.kl_div(x, q, reduction="sum")

    labels = torch.tensor([[2, 0, -1], [1, -1, 2], [-1, 0, 0], [1, 1, 2]])
    inputs = (torch.randn(4, 3), torch.randn(4, 3), torch.tensor([0, 2, 1, 2]), torch.rand(3), labels)
    check(model, [inputs], tmp_path, targets=("reference", "portable"))


def test_own_kernels_have_portable_forms(tmp_path):
    def model(x, y):
        column = x[:, None]
        ties = x.abs().repeat(3).argsort(stable=True)
        gates = [F.silu(y), F.hardswish(y), F.hardsigmoid(y)]
        return (
            ties,
            gates,
            torch.copysign(column, x),
            torch.hypot(column, x),
            x.erfc(),
            x.cummax(0),
            y.sort(),
            y.long().cummax(0),
        )

    check(model, [(torch.tensor(AWKWARD), 4 * torch.randn(9))], tmp_path, targets=("portable",))
