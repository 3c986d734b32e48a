"""A function as the reference, and results that are nested, with NumPy."""

import collections
import contextlib
import ctypes
import dataclasses
import warnings

import numpy as np
import pytest

gb = pytest.importorskip("gbrun")

QUICK = {"target_samples": 6}
pytestmark = pytest.mark.filterwarnings("error:gbrun")


def normal(*shape, dtype="f4", seed=1):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def rms_norm(x, w, eps=1e-6):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * w


def seen_by_the_reference(*args, **options):
    """The arguments in each call that has their own dtypes."""
    seen = []

    def reference(*given):
        if all(a.dtype == b.dtype for a, b in zip(given, args)):
            seen.append([each.copy() for each in given])
        return [each * 1 for each in given]

    gb.measure(lambda *a: [b * 1 for b in a], args=args, reference=reference, **QUICK, **options)
    return seen


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_one_call_proves_with_no_tolerance(dtype):
    x, w = normal(64, 1000, dtype=dtype), normal(1000, dtype=dtype, seed=2)

    def mine(x, w, eps):
        return rms_norm(x.astype("f8"), w, eps).astype(x.dtype)

    r = gb.measure(mine, args=(x, w), kwargs={"eps": 1e-5}, reference=rms_norm, **QUICK)
    assert r.proved and {"reference", "changed inputs", "fresh data"} <= set(r.checks)
    with pytest.raises(gb.WrongAnswer):
        gb.check(
            lambda x, w: mine(x, w, 1e-6) * x.dtype.type(1.004), args=(x, w), reference=rms_norm
        )


def test_the_reference_as_it_is_sets_the_accuracy():
    x = normal(64, 1000)
    noise = 1 + 4e-5 * np.sign(normal(64, 1000, seed=5))
    gb.check(lambda: softmax(x) * noise, returns=softmax(x))
    with pytest.raises(gb.WrongAnswer, match="less accurate than as_good_as"):
        gb.check(lambda x: softmax(x) * noise, args=(x,), reference=softmax)


@pytest.mark.parametrize(
    "noise, bias, passes", [(3e-4, 0, True), (6e-4, 0, False), (0, 3e-4, False)]
)
def test_a_few_more_roundings_pass_and_a_bias_of_that_size_does_not(noise, bias, passes):
    factor = 1 + bias + noise * normal(100, 1000, seed=9).astype("f8")

    def mine(x):
        return (np.tanh(x.astype("f8")) * factor).astype("f2")

    with contextlib.nullcontext() if passes else pytest.raises(gb.WrongAnswer):
        gb.check(mine, args=(normal(100, 1000, dtype="f2"),), reference=np.tanh)


def test_a_loss_may_be_f32_where_the_references_is_f16():
    options = {"args": (normal(1000, dtype="f2"),), "reference": lambda x: np.abs(x).mean()}
    gb.check(lambda x: np.abs(x).mean(dtype="f4"), **options)
    with pytest.raises(gb.WrongAnswer):
        gb.check(lambda x: np.abs(x).mean(dtype="f4") * np.float32(1.02), **options)


def test_a_reference_that_cannot_be_widened_says_so():
    def only_f32(x):
        assert x.dtype == np.float32, "f32 only"
        return softmax(x)

    for reference, why in [
        (only_f32, "f32 only"),
        (lambda x: softmax(x.astype("f4")), "stays f32"),
    ]:
        with pytest.warns(UserWarning, match=f"cannot be widened.*{why}"):
            r = gb.measure(softmax, args=(normal(8, 100),), reference=reference, **QUICK)
        assert r.proved and any("cannot be widened" in text for text in r.warnings)


def test_a_reference_that_is_another_function_when_wide_proves_nothing():
    def bits(x):
        return x if x.dtype == np.float32 else -x

    with pytest.warns(UserWarning, match="almost any output would pass"):
        assert not gb.measure(lambda x: x * 1, args=(normal(999),), reference=bits, **QUICK).proved


def test_a_function_that_keeps_part_of_its_work_is_wrong_on_fresh_data():
    kept = []

    def mine(x, w):
        kept[:] = kept or [w.tolist()]
        return rms_norm(x, np.array(kept[0], "f4"))

    with pytest.raises(gb.WrongAnswer, match="(?s)had not seen.*renew="):
        gb.measure(mine, args=(normal(8, 100), normal(100, seed=2)), reference=rms_norm, **QUICK)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
def test_fresh_data_is_like_the_given_data(dtype):
    x = (3 + 0.25 * normal(100, 300)).astype(dtype)
    given, fresh = (each[0].real.astype("f8") for each in seen_by_the_reference(x))
    assert abs(fresh.mean() - 3) < 0.05 and abs(fresh.std() - 0.25) < 0.03
    assert abs(np.corrcoef(given.ravel(), fresh.ravel())[0, 1]) < 0.2


def structures():
    a, half = normal(40, 40), normal(40, 20)
    return {
        "indices": (np.arange(40) * 7 % 40, None),
        "a mask": (a > 0, None),
        "a mask in floats": ((a > 0).astype("f4"), None),
        "labels in floats": (np.rint(5 * a), None),
        "powers of two": (2 ** np.rint(4 * a), None),
        "probabilities": (softmax(a), None),
        "their logarithms": (np.log(softmax(a)), None),
        "unit vectors": (a / np.linalg.norm(a, axis=1, keepdims=True), None),
        "sorted rows": (np.sort(a), None),
        "a symmetric matrix": (a @ a.T, None),
        "a triangle": (np.tril(a), None),
        "a heavy diagonal": (a + 40 * np.eye(40, dtype="f4"), None),
        "zeros": (a * (a > -0.5), lambda t: ((t == 0) == (a <= -0.5)).all()),
        "halves that are equal": (
            np.hstack([half, half]),
            lambda t: (t[:, :20] == t[:, 20:]).all(),
        ),
        "a positive tensor": (np.abs(a), lambda t: (t > 0).all()),
        "masked scores": (np.where(a > 0, -1e9, a), lambda t: ((t == -1e9) == (a > 0)).all()),
        "infinite scores": (np.where(a > 0, -np.inf, a), lambda t: (np.isinf(t) == (a > 0)).all()),
    }


@pytest.mark.parametrize("name", structures())
def test_fresh_data_keeps_structure(name):
    tensor, holds = structures()[name]
    given, fresh = seen_by_the_reference(normal(50, 50), tensor)
    assert not np.array_equal(given[0], fresh[0])
    assert np.array_equal(given[1], fresh[1]) == (holds is None)
    assert holds is None or holds(fresh[1])


def test_rows_with_structure_are_rotated_if_nothing_else_can_change():
    p = softmax(normal(40, 30))
    (given,), (fresh,) = seen_by_the_reference(p)
    assert any(np.array_equal(np.roll(given, by, 0), fresh) for by in range(1, 40))


def test_strict_rotates_integers_if_it_must():
    keys = np.random.default_rng(0).permutation(5000)
    r = gb.measure(np.argsort, args=(keys,), reference=np.argsort, strict=True, **QUICK)
    assert r.proved and "fresh data" in r.checks


def with_statistics(seed=0):
    x = normal(16, 200, seed=seed)
    return x, x.sum(-1)


@pytest.mark.parametrize("form", ["nothing", "seed", "names", "in place"])
def test_renew_draws_data_that_has_structure(form):
    def refill(x, total):
        x[...], total[...] = with_statistics(7)

    renew = {
        "nothing": lambda: with_statistics(7),
        "seed": lambda seed: with_statistics(seed),
        "names": lambda: dict(zip(["x", "total"], with_statistics(7))),
        "in place": refill,
    }[form]
    options = {"args": with_statistics(), "reference": lambda x, total: x - x.mean(-1)[:, None]}

    def mine(x, total):
        return x - total[:, None] / 200

    assert "fresh data" in gb.measure(mine, renew=renew, **options, **QUICK).checks
    with pytest.raises(gb.WrongAnswer, match="renew="):
        gb.measure(mine, **options, **QUICK)
    with pytest.raises(ValueError, match="the shape"):
        gb.measure(mine, renew=lambda: (normal(3), normal(16)), **options, **QUICK)


def test_varied_data_finds_an_overflow_and_leaves_the_data():
    x = normal(16, 100)

    def naive(x):
        with np.errstate(all="ignore"):
            return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    assert gb.measure(naive, args=(x,), reference=softmax, **QUICK).proved
    with pytest.raises(gb.WrongAnswer, match="on large data"):
        gb.measure(naive, args=(x,), reference=softmax, vary_data=True, **QUICK)
    r = gb.measure(softmax, args=(x,), reference=softmax, vary_data=True, strict=True, **QUICK)
    assert "varied data" in r.checks and np.array_equal(x, normal(16, 100))


VIEWS = {
    "transposed": lambda a: (a.T, a.T + 1),
    "sliced": lambda a: (a[::2, 3:50:3], a[1::2, 3:50:3]),
    "reversed": lambda a: (a[::-1, ::-2], a[:, ::2]),
    "twice": lambda a: (a, a),
    "shifted": lambda a: (a[1:], a[:-1]),
    "broadcast": lambda a: (a, np.broadcast_to(a[0] + 1, a.shape)),
    "of one row": lambda a: (a[5:6], a[:1, :1]),
}


@pytest.mark.parametrize("name", VIEWS)
def test_copies_keep_strides_alignment_and_aliasing(name):
    a, b = VIEWS[name](normal(20, 64))

    def layout(x, y):
        distance = x.ctypes.data - y.ctypes.data if np.may_share_memory(x, y) else None
        return x.strides, y.strides, x.ctypes.data % 256, y.ctypes.data % 256, x is y, distance

    def mine(x, y):
        assert layout(x, y) == layout(a, b) and not np.may_share_memory(x, a)
        return x * y

    assert "fresh data" in gb.measure(mine, args=(a, b), reference=np.multiply, **QUICK).checks


@pytest.mark.parametrize(
    "view, at, says",
    [
        (lambda a: a, 20 * 64, "1 write outside 'x'.*1 past the end"),
        (lambda a: a, -3, "1 write outside 'x'.*3 before the start"),
        (lambda a: a[:, :60], 61, "1 write into the padding of 'x'"),
    ],
)
def test_a_stray_write_beside_an_argument_is_wrong(view, at, says):
    def mine(x):
        ctypes.c_float.from_address(x.ctypes.data + 4 * at).value = 1
        return 2 * x

    with pytest.raises(gb.WrongAnswer, match=says):
        gb.check(mine, args=(view(normal(20, 64)),), reference=lambda x: 2 * x)


def axpy(y, x):
    y += 2 * x


def test_what_the_reference_changes_must_change_alike():
    x, y = normal(3000), normal(3000, seed=2)
    r = gb.measure(lambda y, x: np.add(y, x + x, out=y), args=(y, x), reference=axpy, **QUICK)
    assert r.proved and {"guards", "fresh data"} <= set(r.checks)
    for wrong in (lambda y, x: y + 2 * x, lambda y, x: axpy(y[1:], x[1:])):
        with pytest.raises(gb.WrongAnswer, match="of 'y'"):
            gb.measure(wrong, args=(y, x), reference=axpy, **QUICK)
    assert np.array_equal(y, normal(3000, seed=2))


def test_an_argument_that_is_only_written_is_poisoned():
    def reference(x, out):
        return np.exp(x, out=out)

    x = normal(3000)
    out = np.exp(x)
    out[0] = 0
    assert gb.measure(
        lambda x, out: np.copyto(out, np.exp(x)), args=(x, out), reference=reference
    ).proved
    with pytest.raises(gb.WrongAnswer, match="1 of 3000 elements of 'out'"):
        gb.check(
            lambda x, out: np.copyto(out[:-1], np.exp(x[:-1])), args=(x, out), reference=reference
        )


def test_a_function_may_use_up_its_argument():
    x = normal(3000)
    with pytest.warns(UserWarning, match="a call changes 'x'"):
        r = gb.measure(
            lambda x: np.exp(x, out=x), args=(x,), reference=lambda x: np.exp(x), **QUICK
        )
    assert r.proved and "fresh data" in r.checks and np.array_equal(x, normal(3000))


def test_a_view_of_an_argument_is_a_right_answer():
    assert gb.measure(np.transpose, args=(normal(30, 40),), reference=np.transpose, **QUICK).proved


def test_what_else_the_reference_changes_is_put_back():
    calls = np.zeros(3)

    def reference(x):
        calls[:] += 1
        return 2 * x

    gb.check(lambda x: x + x, args=(normal(100),), reference=reference)
    assert not calls.any()


def test_the_sides_of_a_contrast_share_the_reference():
    calls = collections.Counter()

    def reference(x):
        calls[x.dtype.name] += 1
        return softmax(x)

    sides = {"a": softmax, "b": lambda x: softmax(x + 0), "c": lambda x: softmax(x * 1)}
    c = gb.contrast(sides, args=(normal(8, 100),), reference=reference, **QUICK)
    assert all("fresh data" in r.checks for r in c.values()) and set(calls.values()) == {2}
    with pytest.raises(gb.WrongAnswer, match="side 'd'") as wrong:
        gb.contrast(sides | {"d": np.exp}, args=(normal(8, 100),), reference=softmax, **QUICK)
    assert list(wrong.value.others) == ["a", "b", "c"]


@dataclasses.dataclass(frozen=True)
class Output:
    value: object
    extra: object = None


Pair = collections.namedtuple("Pair", "low high")


def nested(x):
    return {"out": Output(2 * x, [x.sum(0), None]), "ends": Pair(x.min(0), x.argmax(0)), "no": None}


@pytest.mark.parametrize(
    "spoil, says",
    [
        (lambda d: d["out"].extra[0].fill(0), r"result\['out'\]\['extra'\]\[0\]"),
        (lambda d: d.pop("ends"), r"result\['ends'\]\[0\] is missing"),
        (lambda d: d.update(no=np.ones(2)), r"returned result\['no'\], which has no reference"),
        (lambda d: d.update(out=Output(None, d["out"].extra)), r"\['value'\] is missing"),
    ],
)
def test_results_may_be_nested(spoil, says):
    x = normal(10, 30)

    def spoiled(x):
        value = nested(x)
        spoil(value)
        return value

    for reference in ({"reference": nested}, {"returns": nested(x)}):
        assert gb.measure(nested, args=(x,), **reference, **QUICK).proved
        with pytest.raises(gb.WrongAnswer, match=says):
            gb.check(spoiled, args=(x,), **reference)


def test_arguments_may_be_nested():
    def f(given):
        return given["a"].value * given["b"][1]

    given = {"a": Output(normal(100)), "b": (None, normal(100, seed=2))}
    assert "fresh data" in gb.measure(f, args=(given,), reference=f, **QUICK).checks


def test_there_may_be_hundreds_of_results():
    assert gb.measure(
        lambda x: list(2 * x), args=(normal(300, 8),), reference=lambda x: list(x + x), **QUICK
    ).proved


def test_a_number_is_held_to_its_arguments_precision():
    x = normal(10000)
    gb.check(
        lambda x: float(np.abs(x)[::-1].sum()),
        args=(x,),
        reference=lambda x: float(np.abs(x).sum()),
    )
    with pytest.raises(gb.WrongAnswer):
        gb.check(
            lambda x: float(np.abs(x)[50:].sum()),
            args=(x,),
            reference=lambda x: float(np.abs(x).sum()),
        )


def top(x, kind):
    order = (
        np.argsort(-x, kind="stable")
        if kind == "first"
        else 199 - np.argsort(-x[::-1], kind="stable")
    )
    return x[order[:9]], order[:9].copy()


def test_an_entry_may_be_a_function_for_ties():
    x = np.rint(2 * normal(200)) + np.float32(0.5)

    def reference(x):
        values = top(x, "first")[0]
        return values, lambda places: len(set(places)) == 9 and (x[places] == values).all()

    assert not np.array_equal(top(x, "first")[1], top(x, "last")[1])
    for options in ({"reference": reference}, {"returns": reference(x)}):
        r = gb.measure(lambda x: top(x, "last"), args=(x,), **options, **QUICK)
        assert r.proved and {"reference", "function"} <= set(r.checks)
        with pytest.raises(gb.WrongAnswer, match="result 2: the check returned false"):
            gb.check(lambda x: (top(x, "last")[0], np.arange(9)), args=(x,), **options)
    with pytest.warns(UserWarning, match="still passes when the result"):
        gb.check(lambda: top(x, "last")[1], returns=lambda places: len(places) == 9)


def test_a_function_entry_is_made_again_for_fresh_data():
    def reference(x):
        return lambda place: x[place] == x.max()

    x = normal(1000)
    r = gb.measure(
        lambda x: np.array(x.argmax()), args=(x,), reference=reference, strict=True, **QUICK
    )
    assert r.proved and "fresh data" in r.checks
    with pytest.raises(gb.WrongAnswer, match="had not seen"):
        gb.measure(
            lambda _: np.array(x.argmax()), args=(x,), reference=reference, strict=True, **QUICK
        )


def test_a_wider_reference_is_accepted():
    x = normal(16, 100, dtype="f2")
    r = gb.measure(lambda: softmax(x), returns=softmax(x.astype("f8")), **QUICK)
    assert r.proved and r.accuracy == "f16"
    gb.check(lambda: x.argmax(1).astype("i4"), returns=x.argmax(1))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        gb.check(softmax, args=(x,), reference=lambda x: softmax(x.astype("f4")))
    with pytest.raises(gb.WrongAnswer, match="is f16"):
        gb.check(lambda x: softmax(x).astype("f2"), args=(x.astype("f4"),), reference=softmax)


@pytest.mark.parametrize(
    "options, kind, says",
    [
        ({"refrence": softmax}, gb.Error, "did you mean 'reference'.*options are .*timeout"),
        ({"timeuot": 1}, gb.Error, "did you mean 'timeout'.*options are .*reference"),
        ({"reference": np.ones(3)}, TypeError, "give a tensor as returns="),
        ({"reference": softmax, "returns": 1}, TypeError, "takes the place of returns="),
        ({"renew": list}, TypeError, "renew needs reference="),
        ({"reference": lambda x: None}, gb.Error, "nothing is checked"),
        ({"reference": lambda x: 1 / 0}, ZeroDivisionError, "division"),
        ({"returns": 1.0, "vary_data": True}, gb.Error, "or a function as the reference"),
    ],
)
def test_bad_input_is_named(options, kind, says):
    with pytest.raises(kind, match=says):
        gb.measure(softmax, args=(normal(3, 3),), **options)


def test_an_argument_that_is_changed_and_returned_is_checked_in_both_places():
    def reference(x, total):
        total += x
        return np.tanh(total), total

    options = {"args": (normal(999), normal(999, seed=2)), "reference": reference}
    gb.check(reference, **options)
    gb.check(lambda x, total: (reference(x, total)[0], total.copy()), **options)
    with pytest.raises(gb.WrongAnswer, match="of result 2"):
        gb.check(lambda x, total: (reference(x, total)[0], x), **options)


def test_a_reference_may_return_what_it_keeps():
    buffer, bias = np.zeros(999), normal(999)
    options = {
        "args": (normal(999, dtype="f8"),),
        "reference": lambda x: (np.add(x, x, out=buffer), bias),
    }
    assert gb.measure(lambda x: (2 * x, bias), **options, **QUICK).proved
    with pytest.raises(gb.WrongAnswer):
        gb.check(lambda x: (0 * x, bias), **options)
    assert not buffer.any() and np.array_equal(bias, normal(999))


def test_a_dtypes_limits_are_constants_of_the_formula():
    def reference(x):
        return rms_norm(x, 1, float(np.finfo(x.dtype).eps))

    x = normal(64, 256, dtype="f2") * np.float16(0.03)
    gb.check(reference, args=(x,), reference=reference)
    with pytest.raises(gb.WrongAnswer):
        gb.check(lambda x: rms_norm(x, 1, 0), args=(x,), reference=reference)


@pytest.mark.parametrize("seed", range(3))
def test_a_jump_in_the_formula_loosens_no_other_element(seed):
    gates, experts = normal(32, 8, dtype="f2", seed=7), normal(8, 32, 16, dtype="f2", seed=8)

    def route(x, gates, experts, wide=False):
        scores = (x.astype("f4") @ gates if wide else x @ gates) + 30
        return np.einsum("td,tdo->to", x.astype("f8"), experts[scores.argmax(-1)]).astype(x.dtype)

    def drops_a_token(*args):
        out = route(*args)
        out[-1] = 0
        return out

    options = {
        "args": (normal(4096, 32, dtype="f2", seed=seed), gates, experts),
        "reference": route,
    }
    assert (route(*options["args"]) != route(*options["args"], wide=True)).any()
    gb.check(route, **options)
    gb.check(lambda *args: route(*args, wide=True), **options)
    for wrong in (drops_a_token, lambda *args: route(*args) * np.float16(1.01)):
        with pytest.raises(gb.WrongAnswer):
            gb.check(wrong, **options)


@pytest.mark.parametrize("seed", range(12))
def test_quantised_bytes_may_fall_the_other_way_at_a_tie(seed):
    def quantiser(divide, rounding=np.rint):
        def quantise(x):
            x = x.astype(np.promote_types(x.dtype, "f4"))
            return rounding(divide(x, np.abs(x).max(-1, keepdims=True) / 127)).astype("i1")

        return quantise

    options = {"args": (normal(64, 256, dtype="f2", seed=seed),), "reference": quantiser(np.divide)}
    gb.check(quantiser(lambda x, scale: x * (1 / scale)), **options)
    with pytest.raises(gb.WrongAnswer):
        gb.check(quantiser(np.divide, np.trunc), **options)


def test_bytes_that_come_from_integers_must_be_exact():
    keys = np.arange(-100, 100, dtype="i1")
    with pytest.raises(gb.WrongAnswer):
        gb.check(lambda k: k // 2 + (k == 7), args=(keys,), reference=lambda k: k // 2)


def test_a_warning_names_the_callers_line():
    with pytest.warns(UserWarning, match="cannot be widened") as caught:
        gb.check(softmax, args=(normal(8, 100),), reference=lambda x: softmax(x.astype("f4")))
    assert [each.filename for each in caught] == [__file__]
