"""The sections of tests/bench/run on explanations and energy. Each returns titles and rows."""

import csv
import os
import re
import statistics
import time
from pathlib import Path

from harness import ROOT, Gbrun, run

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


def under_ncu(gbrun, script, kernel, *options):
    ncu = ["ncu", "--clock-control", "none", "--target-processes", "all", "-k", kernel, "-c", 1]
    return run(*ncu, *options, gbrun.program, *script, "--profile", env={**os.environ, **gbrun.env})


def beside_ncu(work):
    """Both profile one kernel that has run before. Only gbrun builds it again, to get its lines."""
    names, rows = metrics(), []
    for bench, kernel in SUBJECTS.items():
        gbrun = Gbrun("gbrun", work, XDG_CACHE_HOME=str(work / f"cache of {kernel}"))
        script = [SLOW, "-b", bench, "-D", "alone=true"]
        gbrun(*script)
        [case], first = timed(gbrun.cases, "explain", *script)
        _, again = timed(gbrun.cases, "explain", *script)
        _, theirs = timed(under_ncu, gbrun, script, kernel, "--set", "full")
        asked = ["--csv", "--print-units", "base", "--metrics", ",".join(names.values())]
        lines = csv.reader(under_ncu(gbrun, script, kernel, *asked).splitlines())
        wanted = {
            r[-3]: float(r[-1].replace(",", "")) for r in lines if len(r) > 3 and "__" in r[-3]
        }
        counters = case["measurements"][0]["explanation"]["kernels"][0]["counters"]
        apart = [
            f"{key} {counters[key]:.4g}, not {wanted[name]:.4g}"
            for key, name in names.items()
            if abs(counters[key] - wanted[name]) > 0.05 * wanted[name]
        ]
        seconds = [f"{each:.2f}" for each in (first, again, theirs)]
        rows.append([kernel, *seconds, "; ".join(apart) or "none"])
    times = ["first explain, s", "explain again, s", "ncu --set full, s"]
    return ["kernel", *times, "counters over 5 % from ncu's"], rows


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
