"""The fresh and varied data that a reference function is given."""


import numpy as np
import pytest

from reference_functions import QUICK, normal, rms_norm, softmax

gb = pytest.importorskip("gbrun")

pytestmark = pytest.mark.filterwarnings("error:gbrun")


def seen_by_the_reference(*args, **options):
    """The arguments in each call that has their own dtypes."""
    seen = []

    def reference(*given):
        if all(a.dtype == b.dtype for a, b in zip(given, args)):
            seen.append([each.copy() for each in given])
        return [each * 1 for each in given]

    gb.measure(lambda *a: [b * 1 for b in a], args=args, reference=reference, **QUICK, **options)
    return seen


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
    """A CPU can learn the branches of a shorter sort, which is then slower on new keys."""
    keys = np.random.default_rng(0).permutation(100_000)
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
