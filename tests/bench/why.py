"""The sections of tests/bench/run on explanations and energy. Each returns titles and rows."""

import csv
import re
import statistics
import time
from pathlib import Path

from harness import BUILD, ROOT, Gbrun, run

HERE = Path(__file__).resolve().parent
SLOW = ROOT / "tests/cases/slow.lua"
# Each benchmark, and its planted kernel.
SUBJECTS = {
    "strided_stores 2": "strided_stores",
    "column_sums 3": "column_sums",
    "product": "product",
}


def metrics():
    """CUPTI's name of each counter that an explanation stores."""
    text = (ROOT / "runtime/explain/evidence.h").read_text()
    rows = re.findall(r'X\(\w+, "(\w+)", "([^"]+)"( GB_OF_PEAK)?\)', text)
    return {key: name + (peak and ".pct_of_peak_sustained_elapsed") for key, name, peak in rows}


def timed(function, *args):
    start = time.perf_counter()
    return function(*args), time.perf_counter() - start


def under_ncu(bench, kernel, *options):
    ncu = ["ncu", "--clock-control", "none", "--target-processes", "all", "-k", kernel, "-c", 1]
    return run(*ncu, *options, BUILD / "gbrun", SLOW, "-b", bench, "--profile")


def beside_ncu(work):
    gbrun, names, rows = Gbrun("gbrun", work), metrics(), []
    for bench, kernel in SUBJECTS.items():
        gbrun(SLOW, "-b", bench)
        [case], ours = timed(gbrun.cases, "explain", SLOW, "-b", bench)
        _, theirs = timed(under_ncu, bench, kernel, "--set", "full")
        asked = ["--csv", "--print-units", "base", "--metrics", ",".join(names.values())]
        lines = csv.reader(under_ncu(bench, kernel, *asked).splitlines())
        wanted = {
            r[-3]: float(r[-1].replace(",", "")) for r in lines if len(r) > 3 and "__" in r[-3]
        }
        counters = case["measurements"][0]["explanation"]["kernels"][0]["counters"]
        apart = [
            f"{key} {counters[key]:.4g}, not {wanted[name]:.4g}"
            for key, name in names.items()
            if abs(counters[key] - wanted[name]) > 0.05 * wanted[name]
        ]
        rows.append([kernel, f"{ours:.2f}", f"{theirs:.2f}", "; ".join(apart) or "none"])
    return ["kernel", "explain, s", "ncu --set full, s", "counters over 5 % from ncu's"], rows


def large_pattern(work):
    gbrun = Gbrun("gbrun", work)
    rows = []
    for case in gbrun.cases(HERE / "large_wrong.lua", code=3):
        seconds = gbrun.read(case["params"]["kind"])
        rows.append([case["params"]["kind"], seconds, case["message"].partition("pattern: ")[2]])
    return ["1 GiB of f32", "seconds to compare and describe", "pattern"], rows


def energy(work):
    args = [SLOW, "--case", "cublas/dtype=bf16", "--mode", "sustained"]
    runs = [Gbrun("gbrun", work).cases(*args)[0]["measurements"][0] for _ in range(5)]
    joules = [1e3 * m["joules"] for m in runs]
    by_power = [m["joules"] / (m["gpu"]["power_w"] * m["median"]) for m in runs]
    row = [
        "cuBLAS bf16 4096³",
        f"{statistics.median(joules):.1f} ({min(joules):.1f} to {max(joules):.1f})",
        f"{100 * statistics.median(m['joules_hi'] / m['joules'] - 1 for m in runs):.1f}",
        f"{min(by_power):.3f} to {max(by_power):.3f}",
    ]
    return ["5 runs", "mJ a call", "interval, ± %", "over power_w × median"], [row]
