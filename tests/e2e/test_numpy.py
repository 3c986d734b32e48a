"""NumPy as an independent judge of .npy files and of the matmul reference."""

import itertools

import numpy as np
import pytest

DTYPES = "f8 f4 f2 i8 i4 i2 i1 u8 u4 u2 u1".split()
ROUND_TRIP = """gb.bench { name = "b", axes = { gb.axis("i", gb.range(0, %d)) },
  run = function(p) gb.load(p.i .. ".npy"):save(p.i .. ".out.npy") end }"""


def test_npy_round_trips(gbrun):
    base = np.random.default_rng(0).uniform(0, 100, (2, 3, 4))
    arrays = [base.astype(order + dtype) for order in "<>" for dtype in DTYPES]
    arrays += [np.asfortranarray(base), np.float32(7), np.zeros((0, 3)), base[0, 0], base > 50]
    for i, array in enumerate(arrays):
        with open(gbrun.folder / f"{i}.npy", "wb") as file:
            np.lib.format.write_array(file, np.asanyarray(array), version=(1 + i % 3, 0))
    gbrun(gbrun.script(ROUND_TRIP % (len(arrays) - 1)))
    for i, array in enumerate(arrays):
        back = np.load(gbrun.folder / f"{i}.out.npy")
        assert (
            back.shape == array.shape
            and back.dtype.name == array.dtype.name
            and np.array_equal(back, array)
        )


def test_any_byte_but_zero_is_true(gbrun):
    np.save(gbrun.folder / "0.npy", np.array([0, 1, 2, 255], "u1").view(bool))
    gbrun(gbrun.script(ROUND_TRIP % 0))
    assert np.load(gbrun.folder / "0.out.npy").view("u1").tolist() == [0, 1, 1, 1]


def test_npy_refusals(gbrun):
    arrays = {
        "long complex": np.zeros(2, np.clongdouble),
        "structured": np.zeros(2, "f4,i4"),
        "object": np.array([None]),
        "string": np.array(["a"]),
        "dimensions": np.zeros((1,) * 9),
        "cut short": np.zeros(99),
        "not a": np.zeros(1),
    }
    for i, array in enumerate(arrays.values()):
        np.save(gbrun.folder / f"{i}.npy", array)
    gbrun.write("5.npy", (gbrun.folder / "5.npy").read_bytes()[:-1])
    gbrun.write("6.npy", "1,2,3,4,5,6,7,8")
    for says, case in zip(arrays, gbrun.cases(gbrun.script(ROUND_TRIP % 6), code=2)):
        assert says in case["message"] and ".npy" in case["message"]


def test_f16_rounds_as_numpy_does(gbrun):
    values = np.random.default_rng(0).normal(size=5000) * 10.0 ** np.linspace(-9, 4, 5000)
    np.save(gbrun.folder / "x.npy", values)
    gbrun(
        gbrun.script(
            'gb.bench { name = "b", run = function() gb.load("x.npy", { dtype = "f16" }):save "y.npy" end }'
        )
    )
    assert np.array_equal(np.load(gbrun.folder / "y.npy"), values.astype("f2"))


FORMATS = {
    "default": ("mk", "kn", "mn"),
    "mk4": ("mkqp", "knq", "mnp"),
    "mk8": ("mkqp", "knq", "mnp"),
    "mk4_dot": ("mkpq", "knq", "mnp"),
}


@pytest.mark.parametrize(
    "dtype,c_dtype",
    [
        ("f32", "f32"),
        ("f64", "f64"),
        ("f16", "f16"),
        ("f16", "f32"),
        ("bf16", "bf16"),
        ("bf16", "f32"),
        ("e4m3", "bf16"),
        ("e5m2", "f32"),
        ("i8", "i32"),
        ("i8", "i16"),
        ("i16", "i32"),
        ("u8", "i32"),
    ],
)
def test_the_matmul_reference(plain, dtype, c_dtype):
    script = plain.script(
        """local Problem = require "gb.matmul.problem"
      gb.bench { name = "b",
      axes = { gb.axis("format", {"default", "mk4", "mk8", "mk4_dot"}), gb.axis("mask", gb.range(0, 3)) },
      run = function(p)
        local row = { m = 3, n = 5, k = 7, mask = p.mask, batch = 2, a_stride = 9,
          a_batch_stride = p.mask == 3 and 0 or nil }
        local args = Problem.new(row, { dtype = "%s", c_dtype = "%s", format = p.format }).args
        gb.ops.matmul(args)
        for _, name in ipairs { "a", "b", "c" } do
          args[name]:clone { dtype = "f64" }:save(p.format .. p.mask .. name .. ".npy")
        end
      end }"""
        % (dtype, c_dtype)
    )
    plain(script)
    for (name, (a_axes, b_axes, c_axes)), mask in itertools.product(FORMATS.items(), range(4)):
        a, b, c = (np.load(plain.folder / f"{name}{mask}{which}.npy") for which in "abc")
        a, b = a.swapaxes(1, 2) if mask & 1 else a, b.swapaxes(1, 2) if mask & 2 else b
        zero_a, zero_b = (120, 131) if dtype == "u8" else (0, 0)
        exact = np.einsum(f"z{a_axes},z{b_axes}->z{c_axes}", a - zero_a, b - zero_b)
        exact *= 0.75 * 1.25 if dtype[0] == "e" else 1
        if c_dtype[0] == "i":
            assert np.array_equal(c, exact.astype("i8").astype("int" + c_dtype[1:]))
        else:
            bits = {"f64": 45, "f32": 24, "f16": 11, "bf16": 8}[c_dtype]
            np.testing.assert_allclose(
                c, exact, rtol=2.0**-bits, atol=1e-7 if c_dtype == "f16" else 1e-14
            )


def test_a_users_function_is_judged(gbrun):
    script = gbrun.script("""local matmul = require "gb.matmul"
      local function forgets_to_transpose(a, b, c, p) gb.ops.matmul { a = a, b = b, c = c } end
      local args = { { m = 4, n = 4, k = 4, mask = 0 }, { m = 4, n = 4, k = 4, mask = 1 } }
      matmul.check { algo = forgets_to_transpose, args = args }
      matmul.benchmark_single_algo { algo = forgets_to_transpose, args = args }
      matmul.check_batched { algo = "wgmma", args = { args[1] } }""")
    cases = gbrun.cases(script, "--timeout", "0.01", code=3)
    assert [case["status"] for case in cases] == ["pass", "wrong", "pass", "wrong", "skip"]
    assert "needs a GPU" in cases[4]["message"]
