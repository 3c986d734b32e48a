"""Made-up histories with known changes, for the tests and for tests/bench/history."""

import itertools
import json
import math
import random
import time


def commit_of(run):
    return f"{run + 1:08x}" * 5


def case(id, median, status="pass", device=0, **measurement):
    measurement = {"name": "k", "mode": "cold", "timer": "cupti", "median": median, **measurement}
    names = {"id": id, "script": "s.lua", "bench": "b"}
    return {**names, "device": device, "status": status, "measurements": [measurement]}


def results(run, cases, device="NVIDIA H200", **header):
    started = time.strftime("%FT%TZ", time.gmtime(1_700_000_000 + 3600 * run))
    top = {"format": 1, "started": started, "commit": commit_of(run), "devices": [{"name": device}]}
    return {**top, **header, "cases": cases}


def write(folder, series, **header):
    """A file for each run. `series` maps ids to medians, with None where the case did not run."""
    folder.mkdir(parents=True, exist_ok=True)
    for run in range(max(map(len, series.values()))):
        cases = [case(id, m[run]) for id, m in series.items() if run < len(m) and m[run]]
        (folder / f"{run}.json").write_text(json.dumps(results(run, cases, **header)))


def normal(rng, runs):
    return [rng.gauss(0, 1) for _ in range(runs)]


def long_tailed(rng, runs):
    """Student's t with 4 degrees of freedom."""
    return [z / math.sqrt(rng.gammavariate(2, 1)) for z in normal(rng, runs)]


def skewed(rng, runs):
    return [rng.expovariate(1) - 1 for _ in range(runs)]


def lingering(rng, runs):
    """Neighbours have a correlation of 0.5."""
    return list(
        itertools.accumulate(normal(rng, runs), lambda last, z: last / 2 + z * math.sqrt(0.75))
    )


def noisy(rng, levels, shape=normal, noise=0.01, outliers=0.03):
    """Each shape has a standard deviation of 1. An outlier is 5 to 30 % slow."""
    return [
        1e-5 * level * (1 + noise * z) * (rng.uniform(1.05, 1.3) if rng.random() < outliers else 1)
        for level, z in zip(levels, shape(rng, len(levels)))
    ]


def stepped(runs, *steps):
    """Each step is the first run that has it, and its factor."""
    return [math.prod(factor for at, factor in steps if run >= at) for run in range(runs)]


def has_step(series, at):
    return any(
        c["kind"] == "step" and abs(c["after"]["index"] - at) <= 1 for c in series["changes"]
    )


def has_drift(series):
    return any(c["kind"] == "drift" and c["change"] > 0 for c in series["changes"])


def flat(rng, runs=200):
    return [1] * runs, lambda s: not s["changes"]


def step(rng):
    at = rng.randrange(10, 190)
    return stepped(200, (at, 1.03)), lambda s: has_step(s, at)


def drift(rng):
    return [1.001**run for run in range(200)], lambda s: has_drift(s) and s["state"] == "stands"


def late_step(rng):
    at = rng.randrange(190, 198)
    return stepped(200, (at, 1.03)), lambda s: has_step(s, at) and s["state"] == "stands"


def two_steps(rng):
    a, b = rng.randrange(20, 90), rng.randrange(110, 180)
    return stepped(200, (a, 1.03), (b, 1.03)), lambda s: has_step(s, a) and has_step(s, b)


def undone(rng):
    a, b = rng.randrange(181, 186), rng.randrange(192, 197)
    return stepped(200, (a, 1.05), (b, 1 / 1.05)), lambda s: s["state"] == "undone"


def staircase(rng):
    return stepped(200, *[(at, 1.01) for at in range(rng.randrange(10, 30), 200, 25)]), has_drift


def late_drift(rng):
    start = rng.randrange(100, 150)
    return [1.001 ** max(0, run - start) for run in range(200)], has_drift


def short_flat(rng):
    return flat(rng, rng.randint(5, 10))


def short_step(rng):
    runs = rng.randint(5, 10)
    at = rng.randint(2, runs - 2)
    return stepped(runs, (at, 1.03)), lambda s: has_step(s, at)


def success_rate(analyse, folder, kind, trials, seed, **noise):
    """How often a kind of history is read rightly. `analyse` turns a folder into its JSON."""
    rng = random.Random(f"{kind.__name__} {seed}")
    made = {f"c{i}": kind(rng) for i in range(trials)}
    write(folder, {id: noisy(rng, levels, **noise) for id, (levels, _) in made.items()})
    return sum(made[s["id"]][1](s) for s in analyse(folder)["series"]) / trials
