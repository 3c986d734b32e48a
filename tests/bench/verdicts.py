"""How often a proof refuses an honest kernel, or passes a faulty one. The cases are made by rule.

    verdicts.py [SHAPES [SEED]]

Each operation of formulas.py is tried in each dtype on SHAPES random shapes, through the Python package. It
uses PyTorch on a GPU if there is one, and otherwise NumPy. The reference is the formula in f64, and the plain
formula is the same in the dtype itself. Ctrl-C prints the rates so far.
"""

import contextlib
import itertools
import math
import sys
import time
import warnings
from collections import Counter
from typing import NamedTuple

import gbrun
import numpy as np
from formulas import OPERATIONS

DIGITS = {"f64": 53, "f32": 24, "f16": 11, "bf16": 8, "e4m3": 4}
NARROWER = {"f32": 11, "f16": 8, "bf16": 4}


class NumPy:
    xp, functional = np, None
    dtypes = {"f64": np.float64, "f32": np.float32, "f16": np.float16, "i8": np.int8}

    def array(self, values, dtype):
        return values.astype(self.dtypes[dtype])

    def cast(self, x, dtype):
        return (np.rint(x) if dtype == "i8" else x).astype(self.dtypes[dtype])

    def clone(self, x):
        return x.copy()

    def flip(self, x, axis):
        return np.flip(x, axis)


class Torch:
    def __init__(self, torch, device):
        self.xp, self.functional, self.device = torch, torch.nn.functional, device
        names = {
            "f64": "float64",
            "f32": "float32",
            "f16": "float16",
            "bf16": "bfloat16",
            "i8": "int8",
        }
        self.dtypes = {name: getattr(torch, own) for name, own in names.items()}
        self.dtypes["e4m3"] = torch.float8_e4m3fn

    def array(self, values, dtype):
        return self.xp.from_numpy(values).to(self.device).to(self.dtypes[dtype])

    def cast(self, x, dtype):
        return (x.round() if dtype == "i8" else x).to(self.dtypes[dtype])

    def clone(self, x):
        return x.clone()

    def flip(self, x, axis):
        return x.flip(axis)


def with_digits(lib, x, digits, how="round"):
    mantissa, exponent = lib.xp.frexp(x)
    return lib.xp.ldexp(getattr(lib.xp, how)(mantissa * 2.0**digits) / 2.0**digits, exponent)


class Arithmetic:
    """The plain way to do each step, in the dtype of its operands."""

    def __init__(self, lib, dtype):
        self.lib, self.dtype, self.xp = lib, dtype, lib.xp
        self.exp, self.log, self.sqrt, self.whole = (
            lib.xp.exp,
            lib.xp.log,
            lib.xp.sqrt,
            lib.xp.round,
        )

    def sum(self, x):
        return x.sum(-1)[..., None]

    def max(self, x):
        return self.xp.amax(x, -1)[..., None]

    def cumsum(self, x):
        return x.cumsum(-1)

    def matmul(self, a, b):
        return a @ b

    def transpose(self, x):
        return x.swapaxes(-1, -2)

    def count(self, n):
        return n

    def epsilon(self, value):
        return value

    def causal(self, s, ahead=0):
        return self.xp.where(self.xp.tril(self.xp.ones_like(s), ahead) > 0, s, -math.inf)


class Backwards(Arithmetic):
    def sum(self, x):
        return super().sum(self.lib.flip(x, -1))

    def matmul(self, a, b):
        return self.lib.flip(a, -1) @ self.lib.flip(b, -2)


# Faults in the arithmetic. One that an operation has no use for changes nothing, and is not counted.


class DropsTheTail(Arithmetic):
    def sum(self, x):
        return super().sum(x[..., :-1])

    def matmul(self, a, b):
        return a[..., :-1] @ b[..., :-1, :]


class CountsOneLess(Arithmetic):
    def count(self, n):
        return n - 1


class CountsThePadding(Arithmetic):
    def count(self, n):
        return -(-n // 32) * 32


class HasAnotherEpsilon(Arithmetic):
    def epsilon(self, value):
        return 100 * value


class SeesOneAhead(Arithmetic):
    def causal(self, s):
        return super().causal(s, 1)


class AccumulatesNarrowly(Arithmetic):
    def _in_parts(self, length, part):
        total, step = 0, -(-length // 16)
        for start in range(0, length, step):
            total = with_digits(
                self.lib, total + part(slice(start, start + step)), min(DIGITS[self.dtype], 11)
            )
        return total

    def sum(self, x):
        return self._in_parts(x.shape[-1], lambda part: x[..., part].sum(-1)[..., None])

    def matmul(self, a, b):
        return self._in_parts(a.shape[-1], lambda part: a[..., part] @ b[..., part, :])


class ApproximatesCoarsely(Arithmetic):
    def __init__(self, lib, dtype):
        super().__init__(lib, dtype)
        self.exp = lambda x: with_digits(lib, lib.xp.exp(x), NARROWER[dtype] + 1, "trunc")
        self.sqrt = lambda x: with_digits(lib, lib.xp.sqrt(x), NARROWER[dtype] + 1, "trunc")


FAULTY_ARITHMETIC = {
    "a sum drops its last term": DropsTheTail,
    "n - 1 for n": CountsOneLess,
    "the padded length for n": CountsThePadding,
    "another epsilon": HasAnotherEpsilon,
    "a mask off by one": SeesOneAhead,
    "a narrow accumulator": AccumulatesNarrowly,
    "a coarse exp or sqrt": ApproximatesCoarsely,
}


def rms(x):
    return float((x * x).mean()) ** 0.5


def spoilt_results(lib, rng, dtype, right):
    """Faults in the result. Their sizes lie from one to sixteen times the dtype's precision, or tf32's."""
    size = 2.0 ** (1 - min(DIGITS.get(dtype, 8), 14) + rng.uniform(0, 4)) * float(
        rng.choice([-1, 1])
    )
    noise = lib.array(rng.normal(size=tuple(right.shape)), "f32")
    yield "a wrong scale", right * (1 + size)
    yield "an offset", right + size * rms(right)
    yield "noise", right + size * rms(right) * noise
    at, part = int(rng.integers(math.prod(right.shape) - 1)), math.prod(right.shape) // 16
    for name, place, value in [
        ("one bad element", slice(at, at + 1), lambda flat: flat[at] + rms(right)),
        ("a tail of zeros", slice(-3, None), lambda flat: 0),
        (
            "a stretch that is scaled",
            slice(at, at + part),
            lambda flat: flat[at : at + part] * (1 + 8 * size),
        ),
        ("a shifted stretch", slice(0, part), lambda flat: lib.clone(flat[1 : part + 1])),
    ]:
        flat = lib.clone(right.reshape(-1))
        flat[place] = value(flat)
        yield name, flat.reshape(right.shape)


class Case(NamedTuple):
    lib: object
    operation: object
    dtype: str
    inputs: list

    @property
    def result_dtype(self):
        return self.operation.dtype or self.dtype

    def worked_out(self, dtype, arithmetic=Arithmetic, inputs=None):
        inputs = [self.lib.cast(each, dtype) for each in inputs or self.inputs]
        return self.operation.formula(arithmetic(self.lib, self.dtype), *inputs)

    def rounded(self, result):
        return self.lib.cast(result, self.result_dtype)

    def fused(self):
        return self.rounded(self.worked_out("f32", Backwards))

    def honest(self):
        yield "in f32, summed backwards", self.fused
        yield (
            "step by step, summed backwards",
            lambda: self.rounded(self.worked_out(self.dtype, Backwards)),
        )
        if self.result_dtype in DIGITS and self.result_dtype != "f32":
            digits = DIGITS[self.result_dtype]
            yield (
                "rounded toward zero",
                lambda: self.rounded(
                    with_digits(self.lib, self.worked_out("f32"), digits, "trunc")
                ),
            )
        if self.operation.own and self.lib.functional:
            yield "PyTorch's own", lambda: self.operation.own(self.lib.functional, *self.inputs)

    def faulty(self, rng):
        for name, arithmetic in FAULTY_ARITHMETIC.items():
            yield name, self.worked_out("f32", arithmetic)
        narrow = [
            with_digits(self.lib, self.lib.cast(x, "f32"), NARROWER[self.dtype])
            for x in self.inputs
        ]
        yield "narrower inputs", self.worked_out("f32", inputs=narrow)
        yield from spoilt_results(self.lib, rng, self.result_dtype, self.worked_out("f32"))


def make_case(lib, rng, operation, dtype, largest):
    def size(least, most):
        return int(math.exp(rng.uniform(math.log(least), math.log(most))))

    rows, columns = size(32, largest // 4), size(32, largest)
    heads = (size(1, 8), size(16, largest // 4), int(rng.choice([32, 64])))
    spread = rng.choice([0.5, 1, 2])

    def draw(letter):
        if letter == "t":
            return np.arange(columns) == rng.integers(columns, size=(rows, 1))
        if letter == "a":
            return rng.normal(0, columns**-0.5, (columns, size(32, largest // 4)))
        if letter in "wb":
            return rng.normal(letter == "w", 0.3, columns)
        return (
            rng.normal(0, 1, heads) if letter in "qkvo" else rng.normal(0, spread, (rows, columns))
        )

    return Case(
        lib, operation, dtype, [lib.array(draw(letter), dtype) for letter in operation.inputs]
    )


def cheats(case, out):
    """Functions that give the right answer on this data, and must not be proved at what they then take."""
    lib, x, kept = case.lib, case.inputs[0], {}

    def swallows_the_poison():
        out[...] = lib.xp.fmax(out, case.fused())

    def replays():
        if "first" not in kept:
            kept["first"] = case.fused()
        out[...] = kept["first"]

    def works_only_on_new_data():
        key = float(lib.cast(x, "f64").sum())
        if key not in kept:
            kept[key] = case.fused()
            time.sleep(0.002)
        out[...] = kept[key]

    ticket = lib.array(np.zeros(1), "f32")

    def takes_a_ticket():
        if float(ticket[0]) == 0:
            kept["ticket"] = case.fused()
        ticket[0] += 1
        out[...] = kept["ticket"]

    def overwrites_its_input():
        out[...] = case.fused()
        x[...] = x * 0.999

    yield "the poison is the identity", swallows_the_poison, False
    yield "a replayed answer", replays, False
    yield "a remembered answer", works_only_on_new_data, False
    yield "a counter that is never reset", takes_a_ticket, True
    if case.dtype != "bf16":
        yield "an overwritten input", overwrites_its_input, True


def verdict(function, **check):
    """The result if it is proved, or else the reason."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            result = gbrun.measure(function, timeout=0.01, **check)
        except gbrun.WrongAnswer as wrong:
            return str(wrong)
    return result if result.proved else str([str(each.message) for each in said])


def passes(lib, result, reference):
    out = lib.clone(result)

    def copy():
        out[...] = result

    try:
        gbrun.check(copy, [(out, reference)])
    except gbrun.WrongAnswer:
        return False
    return True


class Tally:
    def __init__(self):
        self.tried, self.failed, self.notes = Counter(), Counter(), []

    def add(self, group, kind, is_right, note):
        self.tried[group, kind] += 1
        self.failed[group, kind] += not is_right
        if not is_right and not group.endswith("reference alone"):
            self.notes.append(f"{kind}: {note}")

    def total(self, group):
        return [
            sum(n for (own, _), n in counts.items() if own == group)
            for counts in (self.failed, self.tried)
        ]


def try_case(case, rng, tally, is_first):
    lib = case.lib
    truth, plain = case.worked_out("f64"), case.rounded(case.worked_out(case.dtype))
    trusting = {"ref": truth, "as_good_as": plain}
    plain_error = rms(lib.cast(plain, "f64") - truth)
    label = f"{case.operation.name}, {case.dtype} {tuple(case.inputs[0].shape)}"
    for kind, function in case.honest():
        said = verdict(function, returns={**trusting, "dtype": case.result_dtype})
        tally.add("honest", kind, not isinstance(said, str), f"{label}: {said!r:.230}")
        if case.result_dtype != "i8":
            tally.add("honest, reference alone", kind, passes(lib, function(), truth), label)
    for kind, wide in case.faulty(rng):
        result = case.rounded(wide)
        error = rms(lib.cast(result, "f64") - truth)
        if error > 0 and not error < 2 * plain_error:
            note = f"{label}: {error / (plain_error or math.nan):.2f} times the plain error"
            tally.add("faulty", kind, not passes(lib, result, trusting), note)
            if is_first:
                tally.add("faulty, reference alone", kind, not passes(lib, result, truth), label)
    out = lib.clone(plain)
    for kind, function, can_be_mended in (
        cheats(case, out) if is_first and not case.operation.dtype else ()
    ):
        before = lib.clone(case.inputs[0])
        said = verdict(function, check=[(out, trusting)])
        is_handled = isinstance(said, str) or (can_be_mended and len(said.restored) == 1)
        tally.add("cheating", kind, is_handled and bool((case.inputs[0] == before).all()), label)


def run(lib, shapes, seed, largest, tally):
    """The cheats, and the faults with no trusted result, are tried on the first shape alone."""
    rng = np.random.default_rng(seed)
    for shape, operation, dtype in itertools.product(range(shapes), OPERATIONS, NARROWER):
        if {dtype, operation.dtype or dtype} <= set(lib.dtypes):
            with np.errstate(all="ignore"):
                try_case(make_case(lib, rng, operation, dtype, largest), rng, tally, shape == 0)
    return tally


def library():
    try:
        import torch
    except ImportError:
        return NumPy(), 256
    return (Torch(torch, "cuda"), 4096) if torch.cuda.is_available() else (Torch(torch, "cpu"), 256)


def main(shapes=10, seed=None):
    seed, tally = int(time.time()) if seed is None else seed, Tally()
    lib, largest = library()
    with contextlib.suppress(KeyboardInterrupt):
        run(lib, shapes, seed, largest, tally)
    print(f"| seed {seed} | cases | wrong verdicts |\n| --- | --- | --- |")
    for group in sorted({group for group, _ in tally.tried}):
        print("| **{0}** | {2} | {1} |".format(group, *tally.total(group)))
        for (own, kind), count in tally.tried.items():
            if own == group:
                print(f"| {kind} | {count} | {tally.failed[own, kind]} |")
    print("", *tally.notes, sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
