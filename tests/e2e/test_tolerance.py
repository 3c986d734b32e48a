"""The default scale, both ways: NumPy plays honest and wrong kernels on data with outliers."""

import numpy as np
import pytest

from harness import statuses

F32 = np.float32


def matmul(rng, rows=0, columns=0, by=1e6):
    m, n, k = rng.integers([40, 40, 300], [200, 200, 1000])
    a, b = (rng.uniform(-1, 1, shape).astype(F32) for shape in [(m, k), (k, n)])
    a[rng.choice(m, int(rows if rows >= 1 else rows * m), replace=False)] *= by
    b[:, rng.choice(n, int(columns if columns >= 1 else columns * n), replace=False)] *= by
    return a @ b, a.astype(float) @ b.astype(float)


def both(pair, function):
    return [function(side) for side in pair]


def running(rng, shape, axis):
    x = rng.uniform(-1, 1, shape).astype(F32)
    return np.cumsum(x, axis, dtype=F32), np.cumsum(x, axis, dtype=float)


def sums(rng, count):
    x = rng.uniform(-1, 1, (count, 5000)).astype(F32)
    return np.cumsum(x[:, ::-1], 1, dtype=F32)[:, -1], x.sum(1, dtype=float)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def peaked(rng, dtype=F32):
    x = rng.uniform(-1, 1, (64, 1000)).astype(F32)
    x[np.arange(64), rng.integers(0, 1000, 64)] = 20
    return softmax(x).astype(dtype), softmax(x.astype(float))


def spread(rng, dtype):
    x = rng.normal(0, 15, (64, 1000)).astype(F32)
    return softmax(x).astype(dtype), softmax(x.astype(float))


def gelu(x):
    return x / 2 * (1 + np.tanh(x.dtype.type(0.79788456) * (x + x.dtype.type(0.044715) * x**3)))


def masked(rng, pair, share, value, dtype=F32):
    hidden = rng.random(pair[1].shape) < share
    return np.where(hidden, value, pair[0]).astype(dtype), np.where(hidden, value, pair[1])


def causal(rng):
    return both(
        matmul(rng), lambda c: np.where(np.tri(*c.shape, dtype=bool), c, c.dtype.type(-1e9))
    )


def graded(rng):
    got, ref = matmul(rng)
    scales = (10 ** rng.uniform(0, 6, (len(ref), 1))).astype(F32)
    return got * scales, ref * scales


HONEST = {
    "matmul": matmul,
    "huge rows": lambda r: matmul(r, rows=3),
    "huge columns": lambda r: matmul(r, columns=3),
    "huge rows and columns": lambda r: matmul(r, 4, 4, 1e3),
    "an eighth of the columns": lambda r: matmul(r, columns=0.13, by=1e4),
    "an eighth of both": lambda r: matmul(r, 0.13, 0.13, 1e4),
    "half of the rows": lambda r: matmul(r, rows=0.5),
    "graded rows": graded,
    "batches": lambda r: both(matmul(r, columns=2), lambda c: c[:40].reshape(2, 20, -1)),
    "sums in another order": lambda r: sums(r, 64),
    "a prefix sum": lambda r: running(r, 2**17, 0),
    "prefix sums along rows": lambda r: running(r, (32, 8192), 1),
    "prefix sums down columns": lambda r: running(r, (8192, 32), 0),
    "relu": lambda r: both(matmul(r), lambda c: np.maximum(c, 0)),
    "relu with huge rows": lambda r: both(matmul(r, rows=3), lambda c: np.maximum(c, 0)),
    "mostly zero": lambda r: both(matmul(r), lambda c: np.maximum(c - int(3 * c.std()), 0)),
    "gelu": lambda r: both(matmul(r), lambda c: gelu(c - 3)),
    "a peaked softmax": peaked,
    "a peaked softmax in f16": lambda r: peaked(r, np.float16),
    "a softmax that underflows": lambda r: spread(r, F32),
    "the same in f16": lambda r: spread(r, np.float16),
    "99 % masked": lambda r: masked(r, matmul(r), 0.99, -1e9),
    "a causal mask": causal,
}


def one_small_off(rng, pair, below, by=1.0):
    """Moves one element that is under `below`, by the typical size of those."""
    got, ref = pair
    small = np.abs(ref) < below
    got.flat[rng.choice(np.flatnonzero(small))] += by * np.median(np.abs(ref[small]))
    return got, ref


def one_row_off(rng, pair):
    got, ref = pair
    got[np.abs(ref).max(1).argmin()] *= 1.01
    return got, ref


def zeros_between_two_masks(rng):
    ref = np.resize([-1e9, -2e9, 0], 1024).astype(F32)
    out = ref.copy()
    ref[2::3] = rng.uniform(-1, 1, 341)
    return out, ref


def zeros_and_a_mask(rng):
    ref = np.zeros(1000)
    ref[rng.integers(1000)] = -1e9
    return np.where(ref, ref, 0.5).astype(F32), ref


WRONG = {
    **{
        f"{share:.0%} masked by {value:g} in {dtype.__name__}": lambda r, a=(share, value, dtype): (
            one_small_off(r, masked(r, matmul(r), *a), 1e3, 0.2)
        )
        for share in [0.001, 0.01, 0.5, 0.99]
        for value, dtype in [(-1e9, F32), (np.finfo(F32).min, F32), (-65504, np.float16)]
    },
    "a flat mask": lambda r: one_small_off(r, both(masked(r, matmul(r), 0.9, -1e9), np.ravel), 1e3),
    "an added mask": lambda r: one_small_off(
        r, both(matmul(r), lambda c: c - 1e4 * (np.arange(c.shape[1]) > 9).astype(F32)), 1e3
    ),
    "a causal mask": lambda r: one_small_off(r, causal(r), 1e3, 0.01),
    "zeros between two masks": zeros_between_two_masks,
    "zeros and one large value": zeros_and_a_mask,
    "a peaked softmax": lambda r: one_small_off(r, peaked(r), 0.5, 0.01),
    "a few huge rows": lambda r: one_row_off(r, matmul(r, rows=3)),
    "half of the rows": lambda r: one_row_off(r, matmul(r, rows=0.5)),
    "a few small rows": lambda r: one_row_off(r, matmul(r, rows=2, by=1e-6)),
    "graded rows": lambda r: one_row_off(r, graded(r)),
    "half of the columns": lambda r: one_row_off(r, both(matmul(r, columns=0.5), np.transpose)),
}


def outcomes(gbrun, make, seeds):
    for seed in range(seeds):
        got, ref = make(np.random.default_rng(seed))
        np.save(gbrun.folder / f"got{seed}.npy", got)
        np.save(gbrun.folder / f"ref{seed}.npy", ref)
    script = gbrun.script(f"""gb.bench {{ name = "b", axes = {{ gb.axis("i", gb.range(0, {seeds - 1})) }},
      run = function(p) gb.compare(gb.load("got" .. p.i .. ".npy"), gb.load("ref" .. p.i .. ".npy")) end }}""")
    return gbrun.cases(script, code=None)


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_kernel_passes(device, name):
    assert [c["message"] for c in outcomes(device, HONEST[name], 5) if c["status"] != "pass"] == []


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_one_is_caught(device, name):
    assert statuses(outcomes(device, WRONG[name], 5)) == ["wrong"] * 5
