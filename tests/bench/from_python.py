"""gbrun.do_bench beside Triton's in one process: the nine points, and an autotuner.

from_python.py FOLDER, which holds the cubins of peer.py, and gets python.json.
"""

import json
import sys
import time
from pathlib import Path

import gbrun
import torch
import triton
import triton.language as tl
from peer import POINTS, launcher

TIMERS = {"gbrun.do_bench": gbrun.do_bench, "Triton's": triton.testing.do_bench}


@triton.jit
def product(a, b, c, size: tl.constexpr, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    rows = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    columns = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    inner = tl.arange(0, K)
    total = tl.zeros((M, N), tl.float32)
    for k in range(0, size, K):
        left = tl.load(a + rows * size + (k + inner)[None, :])
        total = tl.dot(left, tl.load(b + (k + inner)[:, None] * size + columns), total)
    tl.store(c + rows * size + columns, total.to(tl.float16))


CONFIGS = [
    triton.Config({"M": m, "N": n, "K": k}, num_warps=warps)
    for m in (64, 128)
    for n in (64, 128, 256)
    for k in (32, 64)
    for warps in (4, 8)
]


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def nine(do_bench):
    launches = [launcher(*point) for point in POINTS]
    do_bench(launches[0])
    return [timed(lambda: [do_bench(f, return_mode="median") for f in launches]) for _ in range(3)]


def autotune(size):
    a, b, c = torch.randn(3, size, size, device="cuda", dtype=torch.float16)

    def launch(kernel, **config):
        kernel[lambda meta: (size // meta["M"], size // meta["N"])](a, b, c, size, **config)

    for config in CONFIGS:
        launch(product, **config.all_kwargs())
    seconds, winners = {}, {}
    for name, do_bench in TIMERS.items():
        tuned = triton.autotune(CONFIGS, key=[], do_bench=do_bench)(product)
        seconds[name] = timed(lambda: launch(tuned))[1]
        winners[name] = lambda best=tuned.best_config: launch(product, **best.all_kwargs())
    reference = {"ref": a.double() @ b.double()}
    sides = gbrun.contrast(dict(reversed(winners.items())), check=[(c, reference)])
    return [size, *seconds.values(), sides["gbrun.do_bench"].speedup]


torch.zeros(1, device="cuda")
found = {"nine": {name: nine(timer) for name, timer in TIMERS.items()}, "tuned": autotune(2048)}
(Path(sys.argv[1]) / "python.json").write_text(json.dumps(found))
