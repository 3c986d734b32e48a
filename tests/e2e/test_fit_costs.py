"""The program that fits matmul's cost model."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from harness import ROOT

sys.path.append(str(ROOT / "tests/bench"))
import fit_costs  # noqa: E402

CARD = {"sm_count": 132, "peak_bytes_per_s": 3.35e12}


@pytest.fixture
def model():
    made = fit_costs.Model()
    before = made.values.copy()
    yield made
    made.values[:] = before


def listed_cases(plain, count):
    """The script's cases, each with all its routes in gbrun's order, as if they had been timed."""
    script = (ROOT / "tests/bench/route_times.lua").read_text()
    plain.write("s.lua", script.replace("local seen", 'print("routes", table.unpack(routes)) local seen'))
    done = plain("check", "s.lua", "-D", f"cases={count}", "-D", "cheapest=0", "--json", "r.json")
    printed = [line.split()[1:] for line in done.text.splitlines() if line.startswith("routes")]
    cases = plain.load("r.json")["cases"]
    for case, names in zip(cases, printed, strict=True):
        case["measurements"] = [{"name": name, "median": 1} for name in names]
    return cases


def prices_of(model, case):
    return list(fit_costs.Routes(model, [(case, CARD)]).prices())


def test_it_wrote_the_constants_that_are_built(model):
    assert model.source() + "\n" == (ROOT / "kernels/matmul/cost_constants.c").read_text()


def test_it_prices_the_products_that_the_script_times(plain, model):
    cases = listed_cases(plain, 20)
    large = [case["params"] for case in cases if "_large_" in case["bench"]]
    assert large and all(2 * (p.get("batch") or 1) * (p["m"] + p["n"]) * p["k"] > 50e6 for p in large)
    assert len(cases) - len(large) == 5 * 20 + 40 + 2 * 5
    for case in cases:
        prices = prices_of(model, case)
        assert len(prices) == len(case["measurements"]) and prices == sorted(prices)


def test_it_learns_a_card_with_other_constants(plain, model):
    cases = listed_cases(plain, 40)
    model.values *= np.exp(np.random.default_rng(1).normal(0, 0.4, len(model.values)))
    for case in cases:
        names = [measurement["name"] for measurement in case["measurements"]]
        quickest = sorted(zip(np.exp(prices_of(model, case)) / 1e6, names))[:24]
        case["measurements"] = [{"name": name, "median": time} for time, name in quickest]
    plain.write("r.json", json.dumps({"devices": [CARD], "cases": cases}))
    command = [sys.executable, fit_costs.__file__, plain.folder / "r.json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    before, after = (np.float64(re.findall(r"([\d.]+) %", s)) for s in done.stderr.splitlines())
    assert before[0] > 8 and after[0] < 3 and after[1] < before[1] / 3, done.stderr
