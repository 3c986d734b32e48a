"""gbrun.autotune beside triton.autotune, on 64 configurations of a matmul that are not compiled."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gbrun
import torch
import triton

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "gpu"))
from triton_matmul import CONFIGS, grid, matmul  # noqa: E402

N = 2048
# A tuner, and the name of its caches.
RUNS = {
    "`gbrun.autotune`": ("gbrun", "first"),
    "the same, in a second process": ("gbrun", "first"),
    "`gbrun.autotune` with a reference": ("reference", "second"),
    "`triton.autotune`": ("triton", "third"),
}

a, b, c = (torch.randn(N, N, dtype=torch.float16, device="cuda") for _ in range(3))


def tune(tuner):
    options = {"reference": lambda a, b: a @ b} if tuner == "reference" else {}
    kernel = (triton if tuner == "triton" else gbrun).autotune(CONFIGS, ["n"], **options)(matmul)
    torch.cuda.synchronize()
    start = time.perf_counter()
    kernel[grid](a, b, c, N)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    print(json.dumps([seconds, CONFIGS.index(kernel.best_config), hasattr(kernel, "bench_time")]))


def in_a_process(tuner, caches):
    env = {**os.environ, "TRITON_CACHE_DIR": f"{caches}/triton", "XDG_CACHE_HOME": caches}
    said = subprocess.check_output([sys.executable, __file__, tuner], env=env, text=True)
    return json.loads(said.splitlines()[-1])


def launch(number):
    return lambda: matmul[grid](a, b, c, N, **CONFIGS[number].all_kwargs())


def compare():
    with tempfile.TemporaryDirectory() as folder:
        found = {name: in_a_process(t, f"{folder}/{caches}") for name, (t, caches) in RUNS.items()}
    theirs, their_winner, _ = found["`triton.autotune`"]
    sides = {str(n): launch(n) for _, n, _ in found.values()}
    winners = gbrun.contrast({"Triton's": launch(their_winner), **sides}, timeout=2)
    print(f"{len(CONFIGS)} configurations, f16 {N}³, {len(os.sched_getaffinity(0))} cores\n")
    print("| Tuner | First launch, s | Sooner by | Tuned | Winner | µs | Speed-up over Triton's |")
    print("|---|---|---|---|---|---|---|")
    for name, (seconds, number, tuned) in found.items():
        r, winner = winners[str(number)], " ".join(map(str, CONFIGS[number].all_kwargs().values()))
        cells = [
            name,
            f"{seconds:.2f}",
            f"{theirs / seconds:.1f}×",
            "yes" if tuned else "no",
            winner,
        ]
        print("|", " | ".join([*cells, f"{1e6 * r.median:.1f}", f"{r.speedup:.3f}"]), "|")


if __name__ == "__main__":
    tune(sys.argv[1]) if sys.argv[1:] else compare()
