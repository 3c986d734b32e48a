"""Fits matmul's cost model to the results of route_times.lua, and prints cost_constants.c.

    python3 tests/bench/fit_costs.py RESULTS.json... > constants.c

It needs no GPU. The results may be of several cards. One product in five is kept out of the fit,
and standard error says how much time the choice of route loses on those, before and after.
"""

import ctypes
import json
import random
import sys
import textwrap
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import BUILD  # noqa: E402

ROUNDS = 10
ROW = "m n k mask batch offset a_stride b_stride c_stride".split()
# A route that is this far from the best, by its time and by its price, counts half.
NEAR = 0.1
# What a product's common error counts. It changes no choice.
COMMON = 0.3
# The pull towards today's constants, as a multiple of a typical error. It holds those that the
# results say little about, which would otherwise make routes cheap that were never timed.
PULL = 16


class Model:
    def __init__(self):
        self.library = ctypes.CDLL(str(BUILD / "tests/libroute_prices.so"))
        tables = ctypes.c_char_p.in_dll(self.library, "constant_names").value.decode()
        self.tables = {
            table: names.split(", ")
            for table, names in (text.split(":") for text in tables.split(";")[:-1])
        }
        count = sum(map(len, self.tables.values()))
        values = ctypes.POINTER(ctypes.c_double).in_dll(self.library, "constant_values")
        self.values = np.ctypeslib.as_array(values, (count,))

    def source(self):
        values, lines = iter(self.values), []
        for table, names in self.tables.items():
            fields = ", ".join(f".{name}={next(values):.3g}" for name in names)
            wrapped = textwrap.wrap(fields + "},", 76)
            lines += [f"  .{table} = {{", *(f"    {line.replace('=', ' = ')}" for line in wrapped)]
        return "\n".join(
            [
                "/* Written by tests/bench/fit_costs.py. */",
                '#include "kernels/matmul/cost_constants.h"\n',
                "// clang-format off",
                "struct gb_costs gb_costs = {",
                *lines,
                "};",
                "// clang-format on",
            ]
        )


class Routes:
    """The timed routes of some cases, each case's together. Times and prices are logarithms of
    microseconds. The library holds the routes of the newest instance alone."""

    def __init__(self, model, cases):
        self.library, times, owners = model.library, [], []
        self.library.forget_routes()
        self.library.add_route.restype = ctypes.c_bool
        for number, (case, device) in enumerate(cases):
            row = (ctypes.c_int64 * len(ROW))(*(case["params"].get(key) or 0 for key in ROW))
            is_f32, bandwidth = case["bench"].startswith("f32"), device["peak_bytes_per_s"]
            product = row, is_f32, device["sm_count"], ctypes.c_double(bandwidth)
            for measurement in case["measurements"]:
                if self.library.add_route(*product, measurement["name"].encode()):
                    times.append(1e6 * measurement["median"])
                    owners.append(number)
        self.times = np.log(times)
        _, self.firsts, self.owners = np.unique(owners, return_index=True, return_inverse=True)

    def prices(self):
        prices = np.empty(len(self.times))
        self.library.price_routes(prices.ctypes.data_as(ctypes.c_void_p))
        return np.log(np.maximum(prices, 1e-3))

    def behind(self, values):
        """How far each is above the least of its case."""
        return values - np.minimum.reduceat(values, self.firsts)[self.owners]

    def weights(self):
        behind = np.minimum(self.behind(self.times), self.behind(self.prices()))
        return 1 / np.sqrt(1 + (behind / NEAR) ** 2)

    def errors(self, weights):
        errors = self.prices() - self.times
        common = np.bincount(self.owners, weights * errors) / np.bincount(self.owners, weights)
        return weights * (errors - (1 - COMMON) * common[self.owners])

    def losses(self):
        """For each case, how much longer its cheapest route takes than its quickest."""
        cheapest = np.lexsort((self.prices(), self.owners))[self.firsts]
        return np.expm1(self.behind(self.times)[cheapest])


def fit(model, routes):
    """By Gauss and Newton's method, in the logarithms of the constants."""
    start = np.log(model.values)
    point, unit = start, np.eye(len(start))
    for _ in range(ROUNDS):
        weights = routes.weights()
        pull = PULL * np.sqrt(np.square(routes.errors(weights)).mean())

        def errors(at):
            model.values[:] = np.exp(at)
            return np.concatenate([routes.errors(weights), pull * (at - start)])

        here = errors(point)
        slopes = np.stack([(errors(point + 1e-4 * along) - here) / 1e-4 for along in unit], 1)
        step = np.linalg.lstsq(slopes, -here, rcond=None)[0].clip(-0.5, 0.5)
        tries = [point + share * step for share in (1, 0.5, 0.25, 0)]
        point = min(tries, key=lambda at: np.square(errors(at)).sum())
        model.values[:] = np.exp(point)


def report(when, routes):
    losses, errors = 100 * routes.losses(), routes.prices() - routes.times
    print(
        f"{when}: prices are off by {100 * np.sqrt(np.square(errors).mean()):.1f} %; the choice loses "
        f"{losses.mean():.1f} % on average, {np.percentile(losses, 95):.1f} % at the 95th percentile "
        f"and {losses.max():.1f} % at worst",
        file=sys.stderr,
    )


def has_timed_routes(case):
    return any(m["name"].startswith(("direct_", "wgmma_")) for m in case["measurements"])


def main(paths):
    model, cases = Model(), []
    for path in paths:
        results = json.loads(Path(path).read_bytes())
        timed = [case for case in results["cases"] if has_timed_routes(case)]
        cases += [(case, results["devices"][case["device"]]) for case in timed]
    if len(cases) < 5:
        sys.exit(f"there are too few products with timed routes\n\n{__doc__}")
    # The survey's rows repeat their kinds in fours and fives.
    random.Random(0).shuffle(cases)
    kept_out, fitted = cases[: len(cases) // 5], cases[len(cases) // 5 :]
    report("before", Routes(model, kept_out))
    fit(model, Routes(model, fitted))
    report("after", Routes(model, kept_out))
    print(model.source())


if __name__ == "__main__":
    main(sys.argv[1:])
