"""A Triton matmul to tune, for the tests and the benchmark of gbrun.autotune."""

import itertools

import triton
import triton.language as tl

CONFIGS = [
    triton.Config({"BM": bm, "BN": bn, "BK": bk}, num_warps=warps, num_stages=stages)
    for bm, bn, bk, warps, stages in itertools.product(
        [64, 128], [32, 64, 128, 256], [32, 64], [4, 8], [3, 4]
    )
]


@triton.jit
def matmul(a, b, c, n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Square, with n a multiple of each block."""
    tl.static_assert(BK >= 16)
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    inner = tl.arange(0, BK)
    left = a + rows[:, None] * n + inner[None, :]
    right = b + inner[:, None] * n + columns[None, :]
    sums = tl.zeros((BM, BN), tl.float32)
    for _ in range(n // BK):
        sums = tl.dot(tl.load(left), tl.load(right), sums)
        left += BK
        right += BK * n
    tl.store(c + rows[:, None] * n + columns[None, :], sums.to(c.dtype.element_ty))


def grid(meta):
    return meta["n"] // meta["BM"], meta["n"] // meta["BN"]
