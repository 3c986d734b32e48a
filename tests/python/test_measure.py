"""The package on the CPU, with NumPy."""

import gc
import json
import os
import signal
import subprocess
import sys
import threading
import time
import weakref

import numpy as np
import pytest

gb = pytest.importorskip("gbrun")

QUICK = {"target_samples": 12}


@pytest.fixture
def x():
    return np.random.default_rng(1).standard_normal((48, 1000)).astype(np.float32)


def test_an_output_is_proved_and_timed(x):
    out = np.empty_like(x)
    r = gb.measure(lambda: np.exp(x, out=out), check=[(out, np.exp(x))], bytes=2 * x.nbytes)
    assert r.proved and r.mode == "host" and r.checks[0] == "reference" and "guards" not in r.checks
    assert r.ci_lo <= r.median <= r.ci_hi and r.median == np.median(r.times)
    assert r.bytes_per_s == 2 * x.nbytes / r.median and r.tolerance_used == 0
    assert "proved" in str(r) and "B/s" in str(r) and np.array_equal(out, np.exp(x))


def test_with_no_check_it_is_only_timed():
    r = gb.measure(lambda: time.sleep(0.002), name="nap", **QUICK)
    assert (r.name, r.proved, r.samples, r.tolerance_used) == ("nap", False, 12, None)
    assert r.min >= 0.002


def test_an_output_that_was_right_already_is_poisoned(x):
    out = 2 * x
    with pytest.raises(gb.WrongAnswer, match=r"1000 of 48000 elements of 'output 1'") as failure:
        gb.measure(lambda: np.multiply(x[1:], 2, out=out[1:]), check=[(out, 2 * x)])
    assert isinstance(failure.value, AssertionError)


def test_the_timed_calls_are_checked(x):
    calls = iter(range(10**6))

    def wrong_once():
        time.sleep(0.001)  # short calls are batched, and only a batch's last is checked
        return np.exp(x) + (next(calls) == 9)

    with pytest.raises(gb.WrongAnswer, match=r"wrong in 1 of \d+"):
        gb.measure(wrong_once, returns=np.exp(x), **QUICK)


@pytest.mark.parametrize(
    "view",
    [lambda a: a.T, lambda a: a[::2, 1::3], lambda a: a[::-1, ::-2], lambda a: a[5, 7:8]],
)
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "i4", "i2", "i1", "u8", "u1", "?"])
def test_views_and_dtypes_cross_as_they_are(x, view, dtype):
    source = (np.abs(x) * 3).astype(int).astype(dtype)
    whole = np.ones_like(source)
    gb.check(lambda: np.copyto(view(whole), view(source)), [(view(whole), view(source))])
    gb.check(lambda: view(source.copy()), returns=view(source))
    wanted = np.ones_like(source)
    view(wanted)[...] = view(source)
    assert np.array_equal(whole, wanted)
    with pytest.raises(gb.WrongAnswer):
        gb.check(lambda: view(np.where(source, 0, 1).astype(dtype)), returns=view(source))


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self):
        return self.array.__dlpack__()


def test_anything_that_speaks_dlpack_serves(x):
    assert gb.measure(lambda: OnlyDLPack((2 * x).T), returns=OnlyDLPack(2 * x.T), **QUICK).proved
    with pytest.raises(gb.WrongAnswer):
        gb.check(lambda: OnlyDLPack(3 * x), returns=OnlyDLPack(2 * x))


@pytest.mark.parametrize(
    "spoil,says",
    [
        (lambda a: a.astype("f8"), r"is f64 \[48, 1000\], not f32"),
        (lambda a: a.ravel(), r"is f32 \[48000\], not f32 \[48, 1000\]"),
        (lambda a: None, "returned 0 tensors, not 1"),
        (lambda a: (a, a), "returned 2 tensors, not 1"),
        (lambda a: a * 1.001, "elements of the result"),
    ],
)
def test_returns_proves_shape_and_dtype_too(x, spoil, says):
    with pytest.raises(gb.WrongAnswer, match=says):
        gb.measure(lambda: spoil(2 * x), returns=2 * x)


def test_several_results_scalars_and_a_wider_reference(x):
    wide = x.astype("f8")
    total = {"ref": wide.sum(), "scale": np.abs(wide).sum(), "dtype": np.float32}
    r = gb.measure(lambda: (x.sum(), x.argmax(1), 0.5), returns=(total, wide.argmax(1), 0.5))
    assert r.proved
    gb.check(lambda: np.sort(x[0]), returns={"ref": x[0], "unordered": True})


def test_recycled_memory_that_holds_the_answer_does_not_pass(x):
    free = [2 * x, 2 * x]

    def empty():
        block = free.pop()
        result = block.view()
        weakref.finalize(result, free.append, block)
        return result

    with pytest.raises(gb.WrongAnswer, match="once its earlier result was poisoned"):
        gb.check(empty, returns=2 * x)


def test_an_input_that_is_returned_is_not_lost(x):
    kept = x.copy()
    with pytest.raises(gb.WrongAnswer):
        gb.measure(lambda: x.T, returns=kept.T)
    assert np.array_equal(x, kept)


def test_restore_and_setup_come_before_each_call(x):
    steps = []

    def double():
        steps.append("call")
        return np.multiply(x, 2, out=x)

    r = gb.measure(double, returns=2 * x, restore=x, setup=lambda: steps.append("setup"), **QUICK)
    assert r.proved and steps == ["setup", "call"] * (len(steps) // 2)
    with pytest.warns(UserWarning, match="passes with no call at all"):
        gb.check(lambda: np.add(x, 1e-7, out=x), returns=x + 1e-7, restore=x)


def test_a_check_may_be_a_function(x):
    out = np.empty_like(x)

    def run():
        np.exp(x, out=out)

    def close(got):
        np.testing.assert_allclose(got, np.exp(x), equal_nan=False)

    assert gb.measure(run, check=[(out, close)], **QUICK).checks[0] == "function"
    with pytest.raises(gb.WrongAnswer, match="Not equal"):
        gb.measure(lambda: None, check=[(out, close)])
    with pytest.warns(UserWarning, match="still passes when 'output 1'"):
        assert not gb.measure(run, check=[(out, lambda got: True)], **QUICK).proved
    with pytest.warns(UserWarning, match="names no output"):
        assert not gb.measure(run, check=lambda: close(out), **QUICK).proved


def test_a_contrast(x):
    def slow():
        time.sleep(0.005)
        return 2 * x

    sides = {"plain": lambda: 2 * x, "slow <b>": (slow, {"items": 5})}
    c = gb.contrast(sides, returns=2 * x, **QUICK)
    assert list(c) == list(sides) and c["plain"].speedup == 1 and c["plain"].items_per_s == 0
    assert c["slow <b>"].verdict == "slower" and c["slow <b>"].speedup_hi < 1
    assert [line.split()[0] for line in str(c).splitlines()[1:4]] == ["name", "plain", "slow"]
    with pytest.raises(AssertionError, match="is slower"):
        gb.contrast(sides, gate=True, **QUICK)
    with pytest.raises(gb.WrongAnswer, match="side 'bad'"):
        gb.contrast({**sides, "bad": lambda: 3 * x}, returns=2 * x)


def test_the_sides_take_turns_at_one_results_memory(x):
    free, used = [np.empty_like(x) for _ in range(4)], []

    def side():
        block = free.pop()
        used.append(id(block))
        result = np.multiply(x, 2, out=block).view()
        weakref.finalize(result, free.append, block)
        return result

    gb.contrast({"a": side, "b": side}, returns=2 * x, target_samples=50)
    assert len(set(used[-80:-10])) == 1


def test_stopping_rules():
    assert gb.measure(lambda: None, stop="entropy", timeout=0.05).stop in ("entropy", "timeout")
    r = gb.measure(lambda: None, stop=lambda so_far: so_far.samples >= 25)
    assert r.stop == "function" and r.samples >= 25
    with pytest.raises(ZeroDivisionError):
        gb.measure(lambda: None, stop=lambda so_far: 1 / 0)


@pytest.mark.parametrize("kind", [KeyError, KeyboardInterrupt])
@pytest.mark.parametrize("at", [0, 1, 3, 9])
def test_an_exception_passes_through(x, kind, at):
    calls = []

    def fails():
        calls.append(1)
        if len(calls) > at:
            raise kind("mine")
        return 2 * x

    with pytest.raises(kind, match="mine"):
        gb.measure(fails, returns=2 * x, **QUICK)
    assert len(calls) == at + 1 and gb.measure(lambda: 2 * x, returns=2 * x, **QUICK).proved


def test_ctrl_c_ends_a_function_that_runs_no_python():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        gb.measure(int, precision=0, stop="precision", min_samples=10**6, timeout=60)


def test_a_first_call_may_measure_as_an_autotuner_does(x):
    tuned = []

    def tunes_once():
        if not tuned:
            tuned.append(gb.do_bench(lambda: x + x, rep=5))
        return x + x

    assert gb.measure(tunes_once, returns=2 * x, **QUICK).proved and tuned[0] > 0
    with pytest.raises(gb.Error, match="inside one that is being timed"):
        gb.measure(lambda: gb.do_bench(int, rep=1))


def test_do_bench_speaks_milliseconds():
    def nap():
        time.sleep(0.002)

    class Leaf:
        grad = 1

    leaf = Leaf()
    assert 2 <= gb.do_bench(nap, 25, 30, [leaf]) < 1000 and leaf.grad is None
    middle, low, high = gb.do_bench(nap, rep=30, quantiles=(0.5, 0.2, 0.8))
    assert 2 <= low <= middle <= high
    assert isinstance(gb.do_bench(nap, rep=10, quantiles=[0.5]), float)
    assert min(gb.do_bench(nap, rep=10, return_mode="all")) >= 2


@pytest.mark.parametrize(
    "options,kind,says",
    [
        ({"timout": 1}, gb.Error, "did you mean 'timeout'"),
        ({"mode": ["cold", "tepid"]}, gb.Error, "unknown mode 'tepid'"),
        ({"strict": True}, gb.Error, "needs a script"),
        ({"bytes": -1}, gb.Error, "not negative"),
        ({"device": "tpu"}, ValueError, "tpu"),
        ({"check": []}, TypeError, "pairs"),
        ({"check": (np.ones(3), np.ones(3))}, TypeError, "each of check is a pair"),
        ({"check": [(np.ones(3), np.ones(4))]}, gb.Error, "shape"),
        ({"check": [(np.broadcast_to(1.0, 3), 1.0)]}, ValueError, "read-only"),
        ({"returns": "one"}, TypeError, "not str"),
        ({"returns": []}, TypeError, "could not fail"),
        ({"returns": {"ref": 1.0, "rtl": 1}}, TypeError, "rtl"),
        ({"returns": np.ones(2, "m8[s]")}, TypeError, "timedelta64"),
        ({"returns": np.ones((1,) * 9)}, gb.Error, "at most 8 dimensions"),
        ({"returns": np.ones(2), "rtol": -1}, gb.Error, "rtol"),
    ],
)
def test_bad_input_is_named(options, kind, says):
    with pytest.raises(kind, match=says):
        gb.measure(lambda: np.ones(2), **options)


def test_nothing_is_kept_after_a_measurement(x):
    reference = 2 * x
    seen = [weakref.ref(reference)]

    def run():
        result = 2 * x
        seen.append(weakref.ref(result))
        return result

    r = gb.measure(run, returns=reference, **QUICK)
    gb.close()
    del reference
    gc.collect()
    assert not any(each() is not None for each in seen) and "proved" in str(r)


def test_an_input_that_is_returned_as_a_wrong_answer_is_put_back(x):
    before = x.copy()
    with pytest.raises(gb.WrongAnswer):
        gb.measure(lambda: x, returns=2 * x)
    assert np.array_equal(x, before)


def test_a_side_that_works_in_place_leaves_no_poison_for_the_other(x):
    sides = {"a": lambda: np.abs(x), "b": (lambda: np.abs(x, out=x), {"restore": x})}
    assert all(r.proved for r in gb.contrast(sides, returns=np.abs(x), **QUICK).values())
    assert not np.isnan(x).any()


def test_read_only_memory_is_never_written(x, tmp_path):
    np.save(tmp_path / "x.npy", x)
    for fixed in np.frombuffer(x.tobytes(), "f4"), np.load(tmp_path / "x.npy", mmap_mode="r"):
        with pytest.raises(ValueError, match="read-only"):
            gb.measure(fixed.view, returns=fixed)
        with pytest.raises(ValueError, match="read-only"):
            gb.measure(int, restore=fixed)
        assert np.array_equal(fixed.ravel(), x.ravel())
    gb.check(lambda: np.broadcast_to(2 * x[0], x.shape), returns=np.tile(2 * x[0], (48, 1)))


def test_an_output_that_moves_is_refused(x):
    out = np.empty_like(x)
    with pytest.raises(gb.Error, match="replaced its memory"):
        gb.measure(lambda: out.resize(1 << 24, refcheck=False), check=[(out, x)])


@pytest.mark.parametrize(
    "move", [lambda t: setattr(t, "data", t + 1), lambda t: t.resize_(1 << 24)]
)
def test_a_pytorch_output_that_moves_is_refused(move):
    out = pytest.importorskip("torch").zeros(1 << 20)
    with pytest.raises(gb.Error, match="replaced its memory"):
        gb.measure(lambda: move(out), check=[(out, 1.0)])


def test_pytorchs_negative_bit_is_refused():
    torch = pytest.importorskip("torch")
    ones = torch.ones(8)
    with pytest.raises(TypeError, match="resolve_neg"):
        gb.check(lambda: torch._neg_view(ones + 0), returns=ones)


def test_integers_do_not_wrap():
    with pytest.raises(OverflowError):
        gb.check(lambda: 2**64 + 5, returns=5)
    with pytest.raises(gb.WrongAnswer):
        gb.check(lambda: 2**64 - 1, returns=-1)
    gb.check(lambda: 2**64 - 1, returns=2**64 - 1)


def test_stop_is_a_name_or_a_function():
    with pytest.raises(TypeError, match="stop is"):
        gb.measure(int, stop=5)


def test_the_fixture_stores_a_failed_gate_as_a_miss(tmp_path):
    (tmp_path / "test_gate.py").write_text(
        "import time\ndef test_gate(gbrun):\n"
        " gbrun.contrast({'a': int, 'b': lambda: time.sleep(1e-3)}, gate=True, target_samples=20)"
    )
    package = os.path.dirname(gb.__path__[0])
    env = {**os.environ, "PYTHONPATH": package, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "gbrun._pytest", "--gbrun-json=r.json"]
    subprocess.run(command, cwd=tmp_path, env=env, capture_output=True)
    [case] = json.loads((tmp_path / "r.json").read_text())["cases"]
    assert case["status"] == "miss"


FORKS = """import os, sys, threading, gbrun
def fork():
    if not (child := os.fork()):
        sys.exit(7 if gbrun.measure(int, target_samples=10, stop="sample-count").median > 0 else 1)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
codes, inside, done = [], threading.Event(), threading.Event()
gbrun.measure(lambda: codes or codes.append(fork()), device="cpu")
other = threading.Thread(target=gbrun.measure, args=[lambda: (inside.set(), done.wait())])
other.start(), inside.wait(), codes.append(fork()), done.set(), other.join()
print(codes)
"""


def test_a_child_that_is_forked_during_a_measurement_can_measure_and_exit():
    env = {**os.environ, "PYTHONPATH": os.path.dirname(gb.__path__[0]), "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", FORKS]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert done.stdout == "[7, 7]\n", done.stderr
