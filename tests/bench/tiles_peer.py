"""The tune of tiles.lua in Kernel Tuner, by CuPy's NVRTC. Prints the seconds that it took."""

import time
from pathlib import Path

import kernel_tuner
import numpy as np

N = 768
a, b = np.random.default_rng(0).uniform(-1, 1, (2, N, N)).astype(np.float32)
space = {
    "BM": [32, 64, 96, 128],
    "BN": [16, 32, 48, 64],
    "BK": [8, 16, 24, 32],
    "TM": [2, 4, 8, 16],
    "block_size_x": [],
}
space["block_size_x"] = sorted(
    {bm // tm * bn // 4 for bm in space["BM"] for bn in space["BN"] for tm in space["TM"]}
)
start = time.perf_counter()
results, _ = kernel_tuner.tune_kernel(
    "tiles",
    (Path(__file__).parent / "tiles.cu").read_text(),
    (N, N),
    [np.int32(N), a, b, np.zeros_like(a)],
    space,
    grid_div_x=["BN"],
    grid_div_y=["BM"],
    restrictions=["block_size_x == BM // TM * BN // 4"],
    answer=[None, None, None, a @ b],
    atol=1e-3,
    lang="cupy",
    quiet=True,
)
assert len(results) == 256
print(time.perf_counter() - start)
