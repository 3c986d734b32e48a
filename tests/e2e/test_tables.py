"""Tables that fit the terminal, with a call's kernels below them."""

import fcntl
import json
import os
import pty
import random
import struct
import termios

import pytest

ELEMENTWISE = (
    "at::native::vectorized_elementwise_kernel<4, at::native::%s, std::array<char*, 3ul> >"
)
GEMM = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize%s_warpgroupsize2x1x1_execute_segment_k_off_kernel__5x_cublas"
KERNELS = [
    *((f"small_{i}", 1, 1e-6) for i in range(12)),
    (ELEMENTWISE % "CUDAFunctor_add<float>", 4, 8e-6),
    (ELEMENTWISE % "MulFunctor<float>", 2, 6e-6),
    (GEMM % "128x128x64", 1, 14e-6),
    (GEMM % "128x256x64", 3, 60e-6),
]


def measurement(name, mode="cold", **more):
    rates = {"flops_per_s": 7e14, "bytes_per_s": 2e12, "items_per_s": 1e9, "bandwidth_use": 0.5}
    proof = {"proved": True, "checks": ["reference", "guards", "timed calls", "changed inputs"]}
    times = {"median": 1e-4, "ci_lo": 9e-5, "ci_hi": 1.1e-4, "noise": 0.01, "samples": 100}
    about = {
        "name": name,
        "mode": mode,
        "timer": "cupti",
        "tolerance_used": 0.2,
        "accuracy": "bf16",
    }
    return {**about, **times, **rates, **proof, "host_seconds": 3e-4, "peak_bytes": 2**20, **more}


def save(gbrun, cases):
    records = [
        {"id": f"b/{i}", "script": "s.lua", "bench": "b", "status": "pass", **case}
        for i, case in enumerate(cases)
    ]
    results = {"format": 1, "devices": [{"name": "a GPU"}], "cases": records}
    return gbrun.write("r.json", json.dumps(results))


def random_cases(rng):
    sides = [f"side_{'x' * rng.randrange(20)}{i}" for i in range(rng.randint(1, 3))]
    modes, axes = rng.sample(["cold", "warm", "graph"], rng.randint(1, 2)), rng.randrange(6)
    kernels = [{"name": n, "launches": count, "median": s} for n, count, s in KERNELS]
    return [
        {
            "params": {
                f"axis{a}": "é" * rng.randrange(30) if a % 2 else row * a for a in range(axes)
            },
            "records": {f"record{r}": 1.5 for r in range(axes)},
            "warnings": ["a long warning " * 12] * (row % 2),
            "measurements": [measurement(s, m, kernels=kernels) for m in modes for s in sides],
        }
        for row in range(3)
    ]


@pytest.mark.parametrize("seed", range(20))
def test_no_line_is_wider_than_the_terminal(gbrun, seed):
    rng = random.Random(seed)
    width, name = rng.randint(60, 160), save(gbrun, random_cases(rng))
    for verb in [["report", name], ["compare", name, name]]:
        out = gbrun(*verb, env={"COLUMNS": str(width)}).out
        assert max(map(len, out.splitlines())) <= max(width, 80 * (verb[0] == "compare")), out
        assert "100.0 µs" in out and ("proved" in out or verb[0] == "compare")


def test_the_width_is_the_terminals_own(gbrun):
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 70, 0, 0))
    name = save(gbrun, [{"measurements": [measurement("k")]}])
    gbrun("report", name, "--color=never", stdout=terminal)
    out = os.read(reader, 1 << 16).decode()
    assert max(map(len, out.splitlines())) <= 70 and "no room for: samples" in out
    assert "samples" in gbrun("report", name).out.splitlines()[3]


def test_kernels_are_listed_longest_first_by_what_tells_them_apart(gbrun):
    kernels = [{"name": n, "launches": count, "median": s} for n, count, s in KERNELS]
    name = save(gbrun, [{"measurements": [measurement("k", kernels=kernels)]}])
    out = gbrun("report", name, env={"COLUMNS": "80"}).out
    lines = [" ".join(line.split()) for line in out.partition("kernels of b/0\n")[2].splitlines()]
    assert lines[0].startswith("60 % 60.00 µs 3 × sm90") and "128x256x64" in lines[0]
    assert "128x128x64" in lines[1]
    assert lines[2] == "8 % 8.00 µs 4 × vectorized_elementwise_kernel<CUDAFunctor_add>"
    assert lines[3].endswith("<MulFunctor>") and lines[6] == "10 % in 10 more"


def test_a_warning_names_its_rows(gbrun):
    cases = [
        {"measurements": [measurement("k", warnings=["all"] + ["some"] * (i % 2))]}
        for i in range(4)
    ]
    out = gbrun("report", save(gbrun, cases), "--md", "r.md").out
    assert "(4 cases): all\n  warning (2 cases): some\n    in b/1, b/3\n" in out
    assert "b/1, b/3" in gbrun.read("r.md")
