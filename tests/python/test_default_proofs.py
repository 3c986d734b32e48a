"""What the package's proofs catch, put back and let pass with no option."""

import functools
import itertools
import re
import time
import types
import weakref
from pathlib import Path

import numpy as np
import pytest

gb = pytest.importorskip("gbrun")
pytestmark = pytest.mark.filterwarnings("ignore:gbrun. a call changes")


@pytest.fixture
def x():
    return np.random.default_rng(1).normal(size=(40, 300)).astype("f4")


@pytest.fixture
def out(x):
    return np.empty_like(x)


def test_a_maximum_into_an_output_that_is_not_set(x, out):
    with pytest.raises(gb.WrongAnswer, match="highest value"):
        gb.check(lambda: np.fmax(out, x, out=out), [(out, x)])


# Other data


@pytest.mark.parametrize("dtype", ["f4", "i4"])
@pytest.mark.parametrize("is_warm", [False, True])
def test_a_replayed_answer_is_not_proved(x, dtype, is_warm):
    x, kept = (100 * x).astype(dtype), {}
    out = np.empty_like(x)

    def replays():
        if not kept:
            kept["answer"] = np.sort(x)
        out[:] = kept["answer"]

    if is_warm:
        replays()
    with pytest.warns(UserWarning, match="stay the same when its inputs change"):
        assert not gb.measure(replays, check=[(out, np.sort(x))]).proved


def test_an_answer_that_is_remembered_by_its_input_is_wrong(x, out):
    kept = {}

    def remembers():
        if (key := x[0, :9].tobytes()) not in kept:
            time.sleep(0.003)
            kept[key] = 2 * x
        out[:] = kept[key]

    with pytest.raises(gb.WrongAnswer, match="slower on data that it had not seen"):
        gb.measure(remembers, check=[(out, 2 * x)])


def test_an_answer_that_is_known_for_one_input_is_not_proved(x, out):
    key, answer = x[0].tobytes(), (2 * x).tobytes()

    def knows():
        if x[0].tobytes() == key:
            out.ravel()[:] = np.frombuffer(answer, "f4")
        else:
            time.sleep(0.003)
            np.multiply(x, 2, out=out)

    with pytest.warns(UserWarning, match="change in their last bit"):
        assert not gb.measure(knows, check=[(out, 2 * x)]).proved


HONEST = {
    "an argmax": lambda x: x.argmax(1),
    "a norm": lambda x: x / np.linalg.norm(x, axis=1, keepdims=True),
    "a count": lambda x: np.array(np.isfinite(x).sum()),
    "signs": lambda x: x > 0,
    "a filter": lambda x: x[x < 0.5],
    "a fill": lambda x: np.full_like(x, 0.5),
    "a shape alone": lambda x: np.ones(x.shape[1]) / 3,
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_function_is_proved_and_keeps_its_input(x, name):
    function, kept = HONEST[name], x.copy()
    out = function(x).copy()
    assert gb.measure(lambda: function(x), returns=function(x)).proved
    assert gb.measure(lambda: np.copyto(out, function(x)), check=[(out, function(x))]).proved
    assert np.array_equal(x, kept)


def test_a_function_may_refuse_data_that_is_not_its_own(x):
    rows = np.abs(x) / np.abs(x).sum(1, keepdims=True)

    def entropy():
        assert np.allclose(rows.sum(1), 1)
        return (rows * np.log(rows)).sum(1)

    r = gb.measure(entropy, returns=entropy())
    assert r.proved and "changed inputs" not in r.checks and np.allclose(rows.sum(1), 1)


def test_a_time_that_depends_on_the_data_is_proved(x):
    def slow_if_small():
        time.sleep(0.002 * (x.std() < 0.95))
        return 2 * x

    assert "changed inputs" in gb.measure(slow_if_small, returns=2 * x).checks


# The first call changes what later calls see


def sort_into(a, o):
    a.sort(kind="stable")
    o[:] = a


class Sorter:
    def __init__(self, a, o):
        self.keys, self.o = a, o

    @property
    def data(self):
        return self.keys

    def run(self):
        sort_into(self.data, self.o)

    __call__ = run


def with_a_global(a, o):
    return types.FunctionType(
        compile("sort_into(a, o)", __file__, "eval"), {**globals(), "a": a, "o": o}
    )


WAYS = {
    "closure": lambda a, o: lambda: sort_into(a, o),
    "default": lambda a, o: lambda keys=a: sort_into(keys, o),
    "partial": lambda a, o: functools.partial(sort_into, a, o=o),
    "method": lambda a, o: Sorter(a, o).run,
    "object": Sorter,
    "dict": lambda a, o: (lambda d: lambda: sort_into(d["keys"][0], o))({"keys": [a]}),
    "global": with_a_global,
    "reversed view": lambda a, o: functools.partial(sort_into, a[::-1], o),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("dtype", ["f8", "i4"])
def test_an_input_that_is_sorted_in_place_is_put_back(way, dtype):
    a = (np.random.default_rng(0).random(20000) * 2**30).astype(dtype)
    o, kept = np.empty_like(a), a.copy()
    with pytest.warns(UserWarning, match="a call changes '.+', which changes the next call"):
        r = gb.measure(WAYS[way](a, o), check=[(o, np.sort(a))], target_samples=6)
    assert r.proved and len(r.restored) == 1 and np.array_equal(a, kept)
    assert np.array_equal(o, np.sort(a))


def test_every_call_sees_the_first_calls_data(x, out):
    ticket, seen = np.zeros(1, "i4"), set()

    def counts():
        seen.add(int(ticket[0]))
        ticket[0] += 1
        np.multiply(x, 2, out=out)

    gb.measure(counts, check=[(out, 2 * x)], stop=lambda so_far: seen.clear() or True)
    assert seen == {0} and ticket[0] == 0


@pytest.mark.parametrize("at", [1, 2, 5, 12, 25])
@pytest.mark.parametrize("kind", [KeyboardInterrupt, None])
def test_tensors_hold_what_they_held_however_it_ends(x, out, at, kind):
    calls, other = itertools.count(1), x + 1
    kept, wanted = x.copy(), np.sort(x) + other

    def fails():
        x.sort()
        np.add(x, other, out=out)
        np.negative(other, out=other)
        if next(calls) >= at and kind:
            raise kind
        out[0, 0] += next(calls) > 2 * at

    with pytest.raises(kind or gb.WrongAnswer):
        gb.measure(fails, check=[(out, wanted)], restore=other, target_samples=40)
    assert np.array_equal(x, kept) and np.array_equal(other, kept + 1)


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_side_that_fills_half_of_a_shared_workspace(x, out, is_warm):
    work = np.zeros_like(x)

    def stages(rows):
        np.exp(x[:rows], out=work[:rows])
        np.add(work, 1, out=out)

    if is_warm:
        stages(40)
    kept = work.copy()
    sides = {"whole": lambda: stages(40), "half": lambda: stages(20)}
    with pytest.raises(gb.WrongAnswer, match="side 'half': .*6000 of 12000") as raised:
        gb.contrast(sides, check=[(out, np.exp(x) + 1)])
    assert list(raised.value.others) == ["whole"] and raised.value.others["whole"].proved
    assert np.array_equal(work, kept)


# Tolerances


def test_a_failure_gives_a_tolerance_that_passes(x, out):
    for options in [{}, {"rtol": 1e-6, "atol": 1e-7}]:
        with pytest.raises(gb.WrongAnswer, match="precision, f64, is not the cause") as raised:
            gb.check(lambda: np.multiply(x, 1.003, out=out), [(out, x.astype("f8"))], **options)
        said = re.search(r"tolerance: (.*) would pass", str(raised.value))[1]
        passing = {name: float(value) for name, value in re.findall(r"(\w+) = ([^,]+)", said)}
        assert passing["rtol"] < 0.01
        gb.check(lambda: np.multiply(x, 1.003, out=out), [(out, x.astype("f8"))], **passing)


def test_a_narrow_reference_may_be_the_cause(x):
    half = x.astype("f2")
    running = np.cumsum(half, 1)
    with pytest.raises(gb.WrongAnswer, match="only f16, so its own rounding may be the cause"):
        gb.check(lambda: np.cumsum(half, 1, "f4").astype("f2"), returns=running)
    truth = {"ref": np.cumsum(half, 1, "f8"), "as_good_as": running, "dtype": "f16"}
    assert gb.measure(lambda: np.cumsum(half, 1), returns=truth).proved


def test_accuracy_is_named_by_a_dtype(x):
    wide = {"ref": x.astype("f8") / 3, "dtype": "f32", "rtol": 1e-2}
    exact = gb.measure(lambda: x / np.float32(3), returns=wide)
    coarse = gb.measure(lambda: (x / 3).astype("f2").astype("f4"), returns=wide)
    assert (exact.accuracy, coarse.accuracy) == ("f32", "tf32") and 1e-4 < coarse.rms_error < 4e-4
    assert "as accurate as" in str(coarse)


@pytest.mark.slow
def test_a_seeded_part_of_the_verdicts_benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "bench")
    verdicts = __import__("verdicts")
    tally = verdicts.run(verdicts.NumPy(), 1, 0, 128, verdicts.Tally())
    (refused, honest), (missed, faulty) = tally.total("honest"), tally.total("faulty")
    assert honest > 150 and faulty > 600 and tally.total("cheating")[1] > 300
    assert (refused, tally.total("cheating")[0]) == (0, 0), tally.notes
    assert missed <= 0.02 * faulty, tally.notes


# Returned tensors


def test_a_large_result_that_is_partly_written():
    x = np.ones(2**23 + 2**20, "f4")
    x[-1000:] = 0

    def lazy():
        result = np.empty_like(x)
        np.multiply(x[:-1000], 2, out=result[:-1000])
        return result

    with pytest.raises(gb.WrongAnswer, match="1000 of"):
        gb.check(lazy, returns=2 * x)


def test_views_of_rotating_inputs_are_never_poisoned(x):
    inputs, saw_nan = [x.copy() for _ in range(5)], []
    turns = itertools.cycle(inputs)

    def view():
        saw_nan.append(any(np.isnan(each).any() for each in inputs))
        return next(turns).T

    with pytest.raises(gb.WrongAnswer, match="does not write"):
        gb.measure(view, returns=x.T)
    assert not any(saw_nan) and all(np.array_equal(each, x) for each in inputs)


@pytest.mark.parametrize("is_reachable", [True, False])
def test_a_file_that_is_returned_is_never_written(x, tmp_path, is_reachable):
    x.tofile(tmp_path / "x")
    mapped, written = (
        np.memmap(tmp_path / "x", "f4", "r+", shape=x.shape),
        (tmp_path / "x").stat().st_mtime_ns,
    )
    function = (
        (lambda: mapped)
        if is_reachable
        else (lambda: np.memmap(tmp_path / "x", "f4", "r+", shape=(40, 300)))
    )
    with pytest.warns(UserWarning, match="lies in a file"):
        assert not gb.measure(function, returns=x).proved
    assert (tmp_path / "x").read_bytes() == x.tobytes() and (
        tmp_path / "x"
    ).stat().st_mtime_ns == written


def test_a_buffer_that_is_written_and_returned_is_an_output(x):
    buffers = itertools.cycle([np.zeros_like(x), np.zeros_like(x)])
    assert gb.measure(lambda: np.exp(x, out=next(buffers)), returns=np.exp(x)).proved
    assert np.array_equal(next(buffers), np.exp(x)) or np.array_equal(next(buffers), np.exp(x))


def test_an_input_that_is_changed_in_place_and_returned(x):
    kept = x.copy()
    assert gb.measure(lambda: np.add(x, 1, out=x), returns=x + 1).restored == ("'x'",)
    assert np.array_equal(x, kept)


def test_work_in_a_results_dlpack_is_timed(x):
    class Lazy:
        def __dlpack__(self, **options):
            time.sleep(0.002)
            return (2 * x).__dlpack__()

    assert gb.measure(Lazy, returns=2 * x, target_samples=6).min > 0.002


# Checks that cannot fail


def test_zeros_in_and_zeros_out(out):
    zeros = np.zeros_like(out)
    with pytest.warns(UserWarning, match="all zeros, as the input 'zeros'"):
        assert not gb.measure(lambda: np.sin(zeros, out=out), check=[(out, 0.0)]).proved


def test_an_output_that_is_its_own_reference(x, out):
    np.exp(x, out=out)
    with pytest.warns(UserWarning, match="its own reference"):
        assert not gb.measure(lambda: np.exp(x, out=out), check=[(out, out)]).proved


@pytest.mark.parametrize("period", [64, 100, 127])
def test_a_function_that_is_wrong_now_and_then(period):
    x, out, calls = np.arange(8.0), np.empty(8), itertools.count(1)
    with pytest.raises(gb.WrongAnswer):
        gb.measure(
            lambda: np.add(x, next(calls) % period == 0, out=out), check=[(out, x)], min_samples=30
        )


# Right code that is hard on these checks


def test_a_tensor_that_a_call_resizes_is_let_go(x, out):
    work = np.zeros(8)

    def grows():
        work.resize(work.size + 4096, refcheck=False)
        work[:] = 1
        np.multiply(x, 2, out=out)

    assert gb.measure(grows, check=[(out, 2 * x)], target_samples=6).proved and work.all()


def test_a_walk_along_links_ends():
    order = np.random.default_rng(0).permutation(200)
    links = np.empty_like(order)
    links[order] = np.roll(order, -1)

    def walk():
        seen = [0]
        while links[seen[-1]] and len(seen) <= 200:
            seen.append(links[seen[-1]])
        longest.append(len(seen))
        return np.array(seen)

    longest = []
    assert gb.measure(walk, returns=walk()).proved and set(longest) == {200}


def test_a_table_that_is_filled_once_stays_filled(x):
    table, is_ready = np.zeros(300, "f4"), []

    def scaled():
        if not is_ready:
            is_ready.append(True)
            table[:] = np.arange(300)
        return x * table

    wanted = x * np.arange(300, dtype="f4")
    assert gb.measure(scaled, returns=wanted).proved and np.array_equal(scaled(), wanted)


def test_integers_whose_last_bit_does_not_matter():
    keys = np.random.default_rng(0).integers(2**20, size=999)
    assert "changed inputs" in gb.measure(lambda: keys >> 8, returns=keys >> 8).checks


def test_objects_that_raise_when_they_are_looked_at(x):
    class Odd:
        __slots__ = ()

        def __getattr__(self, name):
            raise KeyError(name)

    things = {"dead": weakref.proxy(Sorter(x, x)), "odd": Odd(), "x": x}
    assert "changed inputs" in gb.measure(lambda: 2 * things["x"], returns=2 * x).checks


def test_a_stage_whose_input_was_put_back_is_told_so(x, out):
    stage = np.zeros_like(x)
    gb.measure(lambda: np.add(np.exp(x, out=stage), 1, out=out), check=[(out, np.exp(x) + 1)])
    with pytest.raises(gb.WrongAnswer, match="the last measurement wrote 'stage'"):
        gb.measure(lambda: 2 * stage, returns=2 * np.exp(x))


def test_a_large_cache_with_a_few_writes_keeps_its_batches():
    cache, row = np.ones((4096, 256), "f4"), np.arange(256, dtype="f4")

    def appends():
        cache[7] = row
        return cache[7] + cache[8]

    r = gb.measure(appends, returns=row + 1)
    assert r.restored == ("'cache'",) and not r.warnings and (cache == 1).all()
