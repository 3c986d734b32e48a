"""Fits matmul's cost model to the results of route_times.lua, and prints cost_constants.c.

    python3 tests/bench/fit_costs.py RESULTS.json... > constants.c

It needs no GPU. The results may be of several cards. One product in five is kept out of the fit,
and standard error says how much time the choice of route loses on those, before and after.
"""

import ctypes
import json
import sys
import textwrap
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import BUILD  # noqa: E402

MOST_ROUTES, NAME_BYTES, ROUNDS = 4096, 96, 8
ROW = "m n k mask batch offset a_stride b_stride c_stride".split()
# A route that is this far from the best, by its time and by its price, counts half.
NEAR = 0.1
# What a product's common error counts. It changes no choice.
COMMON = 0.3
# The pull towards today's constants, which holds those that the results say little about.
PULL = 0.03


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


class Product:
    """One case. Its times and prices are logarithms of microseconds."""

    def __init__(self, model, case, device):
        row = (ctypes.c_int64 * len(ROW))(*(case["params"].get(key) or 0 for key in ROW))
        self._prices = np.empty(MOST_ROUTES)
        self._price = model.library.price_routes
        self._arguments = (
            row,
            case["bench"].startswith("f32"),
            device["sm_count"],
            ctypes.c_double(device["peak_bytes_per_s"]),
            ctypes.c_size_t(MOST_ROUTES),
            self._prices.ctypes.data_as(ctypes.c_void_p),
        )
        names = np.zeros(MOST_ROUTES, f"S{NAME_BYTES}")
        count = self._price(*self._arguments, names.ctypes.data_as(ctypes.c_void_p))
        self.names = [name.partition(b"\0")[0].decode() for name in names[:count]]
        medians = {m["name"]: m["median"] for m in case["measurements"]}
        self.timed = [i for i, name in enumerate(self.names) if name in medians]
        self.times = np.log([1e6 * medians[self.names[i]] for i in self.timed])

    def prices(self):
        self._price(*self._arguments, None)
        return np.log(np.maximum(self._prices[self.timed], 1e-3))

    def weights(self):
        prices = self.prices()
        behind = np.minimum(self.times - self.times.min(), prices - prices.min())
        return 1 / np.sqrt(1 + (behind / NEAR) ** 2)

    def errors(self, weights):
        errors = self.prices() - self.times
        return weights * (errors - (1 - COMMON) * np.average(errors, weights=weights))

    def loss(self):
        """How much longer the cheapest of the timed routes takes than the quickest."""
        return np.expm1(self.times[self.prices().argmin()] - self.times.min())


def fit(model, products):
    """By Gauss and Newton's method, in the logarithms of the constants."""
    start = np.log(model.values)
    point, unit = start, np.eye(len(start))
    for _ in range(ROUNDS):
        weights = [product.weights() for product in products]

        def errors(at):
            model.values[:] = np.exp(at)
            of_each = [product.errors(w) for product, w in zip(products, weights)]
            return np.concatenate([*of_each, PULL * (at - start)])

        here = errors(point)
        slopes = np.stack([(errors(point + 1e-4 * along) - here) / 1e-4 for along in unit], 1)
        step = np.linalg.lstsq(slopes, -here, rcond=None)[0].clip(-0.5, 0.5)
        tries = [point + share * step for share in (1, 0.5, 0.25, 0)]
        point = min(tries, key=lambda at: np.square(errors(at)).sum())
        model.values[:] = np.exp(point)


def report(when, products):
    losses = 100 * np.array([product.loss() for product in products])
    errors = np.concatenate([product.prices() - product.times for product in products])
    print(
        f"{when}: prices are off by {100 * np.sqrt(np.square(errors).mean()):.1f} %; the choice loses "
        f"{losses.mean():.1f} % on average, {np.percentile(losses, 95):.1f} % at the 95th percentile "
        f"and {losses.max():.1f} % at worst",
        file=sys.stderr,
    )


def main(paths):
    model, products = Model(), []
    for path in paths:
        results = json.loads(Path(path).read_bytes())
        cases = [case for case in results["cases"] if case["measurements"]]
        products += [Product(model, case, results["devices"][case["device"]]) for case in cases]
    products = [product for product in products if product.timed]
    if len(products) < 5:
        sys.exit(f"there are too few products with timed routes\n\n{__doc__}")
    # The survey's rows repeat their kinds in fours and fives.
    order = np.random.default_rng(0).permutation(len(products))
    kept_out, fitted = ([products[i] for i in part] for part in np.split(order, [len(order) // 5]))
    report("before", kept_out)
    fit(model, fitted)
    report("after", kept_out)
    print(model.source())


if __name__ == "__main__":
    main(sys.argv[1:])
