"""gbrun.autotune on the CPU, in Triton's interpreter."""

import math
import os
import subprocess
import sys
import warnings

import pytest

gb = pytest.importorskip("gbrun")
torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
tl = triton.language

N = 200
RIGHT, SCALED, SHORT, IDLE, UNFIT = range(5)


@pytest.fixture(autouse=True)
def interpreted(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "gbrun: ")
        yield


def grid(meta):
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)


def configs(*faults):
    return [
        triton.Config({"BLOCK": 256, "FAULT": f}, num_stages=i + 1) for i, f in enumerate(faults)
    ]


def faults(kernel):
    return sorted(config.kwargs["FAULT"] for config in kernel.wrong)


def tuned(function, configs, **options):
    return gb.autotune(configs, ["n"], **{"rep": 2, **options})(triton.jit(function))


def twice(x, out, n, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if FAULT != 3:
        mask = i < (n - 1 if FAULT == 2 else n)
        tl.store(out + i, tl.load(x + i, mask) * (3 if FAULT == 1 else 2), mask)


def total(x, out, n, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out + i % 4, tl.load(x + i, i < n) * (1 + FAULT), i < n)


def through_scratch(x, scratch, count, out, n, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(scratch + BLOCK + i, tl.load(x + i, i < n), i < n)
    tl.atomic_add(count, 1)
    tl.store(out + i, tl.load(scratch + BLOCK + i, i < n) * (2 + FAULT), i < n)


def two_outputs(x, a, b, n, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    i = tl.arange(0, BLOCK)
    value = tl.load(x + i, i < n)
    tl.store(a + i, value + 1, i < n)
    tl.store(b + i, value * (3 if FAULT == 1 else 2), i < (n - 1 if FAULT == 2 else n))


def into(x, out, n):
    out[:n] = 2 * x[:n]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int32])
@pytest.mark.parametrize("reference", [None, into, lambda x: 2 * x, lambda x: {"out": 2 * x}])
def test_wrong_configurations_are_named_and_cannot_win(reference, dtype):
    x, out = (100 * torch.randn(N)).to(dtype), torch.zeros(N, dtype=dtype)
    kernel = tuned(twice, configs(IDLE, SCALED, 0, 0, SHORT, 0, 0), reference=reference)
    with pytest.warns(UserWarning, match="twice: wrong configurations, 3 of 7") as caught:
        kernel[grid](x, out, N)
    assert faults(kernel) == [SCALED, SHORT, IDLE] and kernel.best_config.kwargs["FAULT"] == RIGHT
    assert all(
        str(c) in str(caught[0].message) and "'out'" in why for c, why in kernel.wrong.items()
    )
    assert len(caught) == 1 and caught[0].filename == __file__
    assert torch.equal(out, 2 * x)
    assert kernel.cache == {(N, str(dtype), str(dtype)): kernel.best_config}


@pytest.mark.parametrize("reference", [None, into, lambda x: 2 * x])
def test_an_answer_that_is_there_already_hides_nothing(reference):
    x = torch.randn(N)
    kernel = tuned(twice, configs(0, IDLE, SHORT, 0, 0), reference=reference)
    with pytest.warns(UserWarning, match="2 of 5"):
        kernel[grid](x, 2 * x, N)
    assert faults(kernel) == [SHORT, IDLE]


@pytest.mark.parametrize("reference", [None, into])
def test_what_is_not_written_stays_and_widens_no_tolerance(reference):
    x, out = torch.randn(N), 1e30 * torch.randn(9 * N)
    rest = out[N:].clone()
    kernel = tuned(twice, configs(SCALED, 0, 0), reference=reference)
    with pytest.warns(UserWarning, match="1 of 3"):
        kernel[grid](x, out, N)
    assert torch.equal(out[:N], 2 * x) and torch.equal(out[N:], rest)


@pytest.mark.parametrize("reference", [None, lambda x: x.mul_(2), lambda out: 2 * out])
def test_a_kernel_in_place_runs_once_and_autograd_sees_nothing(reference):
    x = torch.randn(N, requires_grad=True)
    before = x.detach().clone()
    kernel = tuned(twice, configs(SCALED, 0, 0), reference=reference)
    with pytest.warns(UserWarning, match="1 of 3"):
        kernel[grid](x, x, N)
    assert torch.equal(x, 2 * before) and x._version == 0


@pytest.mark.parametrize("reference", [None, lambda x, out: out + x.view(-1, 4).sum(0)])
@pytest.mark.parametrize("zeroed", [None, ["out"]])
def test_atomics_add_once(reference, zeroed):
    x, out = torch.rand(N), torch.arange(4.0)
    start = 0 if zeroed else out.clone()
    kernel = tuned(total, configs(SCALED, 0, 0), reference=reference, reset_to_zero=zeroed)
    with pytest.warns(UserWarning, match="1 of 3"):
        kernel[grid](x, out, N)
    torch.testing.assert_close(out, start + x.view(-1, 4).sum(0))


@pytest.mark.parametrize(
    "options", [{}, {"workspaces": ["scratch", "count"]}, {"reference": lambda x: 2 * x}]
)
@pytest.mark.parametrize("blocks", [(64, 128, 256), (64, 64, 64, 128)])
def test_workspaces_may_differ(options, blocks):
    x, out, count = torch.randn(N), torch.zeros(N), torch.zeros(1, dtype=torch.int32)
    several = [triton.Config({"BLOCK": b, "FAULT": 0}, num_stages=i) for i, b in enumerate(blocks)]
    kernel = tuned(through_scratch, several + configs(SCALED), **options)
    with pytest.warns(UserWarning) as caught:
        kernel[grid](x, torch.zeros(512), count, out, N)
    assert faults(kernel) == [SCALED] and torch.equal(out, 2 * x)
    assert count == triton.cdiv(N, kernel.best_config.kwargs["BLOCK"])
    assert sum("taken for a workspace" in str(w.message) for w in caught) == (0 if options else 2)


@pytest.mark.parametrize("reference", [None, lambda x: (x + 1, 2 * x)])
def test_one_wrong_output_of_two_is_no_workspace(reference):
    kernel = tuned(two_outputs, configs(SCALED, SHORT, 0, 0, 0), reference=reference)
    with pytest.warns(UserWarning, match="2 of 5"):
        kernel[grid](torch.randn(N), torch.zeros(N), torch.zeros(N), N)
    assert all("'b'" in why for why in kernel.wrong.values())


@pytest.mark.parametrize(
    "given, reference, message",
    [
        ((SCALED, SCALED, SHORT), into, "no configuration of twice is right"),
        ((SCALED,), into, "no configuration of twice is right"),
        ((RIGHT, SCALED), None, "no majority agrees on 'out'"),
    ],
)
def test_with_none_right_it_raises_and_leaves_the_tensors(given, reference, message):
    x, out = torch.randn(N), torch.randn(N)
    before = x.clone(), out.clone()
    kernel = tuned(twice, configs(*given), reference=reference)
    with pytest.raises(gb.WrongAnswer, match=message):
        kernel[grid](x, out, N)
    assert torch.equal(x, before[0]) and torch.equal(out, before[1]) and not kernel.cache


def test_a_leader_that_goes_wrong_when_it_is_measured_again_loses(monkeypatch):
    rank = pytest.importorskip("gbrun._autotune_rank")
    leaders, is_late = rank._Tuning.leaders, []
    monkeypatch.setattr(rank._Tuning, "leaders", lambda self: is_late.append(1) or leaders(self))
    monkeypatch.setattr(rank, "_CONTENTION", math.inf)
    racy = triton.heuristics({"FAULT": lambda a: SCALED if is_late and a["num_stages"] == 1 else 0})
    kernel = gb.autotune(configs(0, 0), ["n"], rep=2)(racy(triton.jit(twice)))
    with pytest.warns(UserWarning, match="1 of 2"):
        kernel[grid](torch.randn(N), torch.zeros(N), N)
    assert [kernel.best_config] == kernel.configs[1:] and list(kernel.wrong) == kernel.configs[:1]


def test_it_tunes_within_a_measurement():
    x, out = torch.randn(N), torch.zeros(N)
    kernel = tuned(twice, configs(SCALED, 0, 0))
    with pytest.warns(UserWarning, match="1 of 3"):
        r = gb.measure(lambda: kernel[grid](x, out, N), check=[(out, 2 * x)], target_samples=10)
    assert r.proved


def split_matmul(a, b, c, n, SPLIT: tl.constexpr, FAULT: tl.constexpr):
    i, k = tl.arange(0, 32), tl.program_id(0) * (128 // SPLIT) + tl.arange(0, 128 // SPLIT)
    left = tl.load(a + i[:, None] * 128 + k[None, :], k[None, :] < 128 - FAULT, 0)
    part = tl.dot(left, tl.load(b + k[:, None] * 32 + i[None, :]))
    if SPLIT == 1:
        tl.store(c + i[:, None] * 32 + i[None, :], part)
    else:
        tl.atomic_add(c + i[:, None] * 32 + i[None, :], part)


@pytest.mark.parametrize("reference", [None, lambda a, b: a @ b])
def test_some_may_store_where_others_add_in_another_order(reference):
    a, b, c = torch.randn(32, 128).half(), torch.randn(128, 32).half(), torch.zeros(32, 32)
    splits = [triton.Config({"SPLIT": s, "FAULT": int(s == 4)}) for s in (1, 2, 4, 8)]
    kernel = tuned(split_matmul, splits, reference=reference)
    with pytest.warns(UserWarning, match="1 of 4"):
        kernel[lambda meta: (meta["SPLIT"],)](a, b, c, 32)
    assert faults(kernel) == [1]
    torch.testing.assert_close(c, a.float() @ b.float(), rtol=1e-3, atol=1e-3)


def test_what_triton_skips_is_skipped():
    errors = triton.runtime.errors
    failures = [
        errors.OutOfResources(2, 1, "shared memory"),
        errors.PTXASError("registers"),
        triton.compiler.errors.CompileTimeAssertionFailure(None, None, "static"),
    ]

    def fail(named):
        if named["FAULT"] >= UNFIT and not named["warmup"]:
            raise failures[named["FAULT"] - UNFIT]
        return named["FAULT"]

    def make(*given):
        return gb.autotune(configs(*given), ["n"], rep=2)(
            triton.heuristics({"FAULT": fail})(triton.jit(twice))
        )

    kernel, x = make(4, 5, 0, 6, 0), torch.randn(N)
    kernel[grid](x, torch.zeros(N), N)
    assert list(kernel.skipped.values()) == list(map(str, failures)) and not kernel.wrong
    assert [kernel.configs_timings[c][0] for c in kernel.skipped] == [math.inf] * 3
    with pytest.raises(errors.OutOfResources):
        make(4, 5)[grid](x, torch.zeros(N), N)
    with pytest.raises(IndexError):
        make(0, 7)[grid](x, torch.zeros(N), N)


def test_it_stacks_with_heuristics_and_prunes():
    inner = gb.autotune(
        [triton.Config({"BLOCK": block}) for block in (32, 64, 128, 256)],
        ["n"],
        {"early_config_prune": lambda all, named, **_: all[1:], "top_k": 2}
        | {"perf_model": lambda BLOCK, **_: BLOCK},
        rep=2,
    )(triton.jit(twice))
    x, out = torch.randn(N), torch.zeros(N)
    triton.heuristics({"FAULT": lambda _: RIGHT})(inner)[grid](x, out=out, n=N)
    assert [c.kwargs["BLOCK"] for c in inner.configs_timings] == [64, 128]
    assert torch.equal(out, 2 * x)


def test_hooks_come_in_pairs_and_may_undo_the_launch():
    log, kept = [], []

    def before(named, reset_only=False):
        log.append("reset" if reset_only else "pre")
        kept[:] = [named["out"].clone()]

    def after(named, exception):
        log.append("post")
        named["out"].copy_(kept[0])

    x, out = torch.randn(N), torch.zeros(N)
    kernel = tuned(twice, configs(SCALED, 0, 0), pre_hook=before, post_hook=after)
    with pytest.warns(UserWarning, match="1 of 3"):
        kernel[grid](x, out, N)
    assert log == ["pre", "post"] * (len(log) // 2) + ["reset"] and torch.equal(out, 2 * x)


def test_a_configuration_has_its_own_hook():
    zeroing = [
        triton.Config({"BLOCK": block, "FAULT": 0}, pre_hook=lambda named: named["out"].zero_())
        for block in (128, 256)
    ]
    x, out = torch.rand(N), torch.randn(4)
    kernel = tuned(total, zeroing, reference=lambda x: x.view(-1, 4).sum(0))
    for _ in range(2):
        kernel[grid](x, out, N)
        torch.testing.assert_close(out, x.view(-1, 4).sum(0))


class Priced:
    """A do_bench that gives each configuration the time that a formula does."""

    def __init__(self):
        self.timed = []

    def note(self, named):
        self.last = named["num_warps"], named["num_stages"]

    def __call__(self, launch, quantiles):
        launch()
        self.timed.append(self.last)
        return [1 + (self.last[0] - 7) ** 2 + (self.last[1] - 3) ** 2] * len(quantiles)

    def configs(self, warps, stages):
        return [
            triton.Config({"BLOCK": 256, "FAULT": 0}, w, s, pre_hook=self.note)
            for w in warps
            for s in stages
        ]


def test_a_budget_finds_the_best_of_many():
    priced = Priced()
    kernel = tuned(twice, priced.configs(range(1, 21), range(1, 21)), do_bench=priced, budget=40)
    kernel[grid](torch.randn(N), torch.zeros(N), N)
    assert len(priced.timed) == len(set(priced.timed)) == 40
    assert kernel.configs_timings[kernel.best_config][0] <= 2


def test_winners_are_kept_on_disk(tmp_path):
    priced = Priced()

    def tunes(n=N, dtype=torch.float32, warps=(1, 7), function=twice, **options):
        priced.timed.clear()
        kernel = tuned(function, priced.configs(warps, [3]), do_bench=priced, **options)
        kernel[grid](torch.ones(N, dtype=dtype), torch.zeros(N, dtype=dtype), n)
        assert kernel.best_config.num_warps == 7
        return bool(priced.timed)

    assert tunes() and not tunes()
    [path] = (tmp_path / "gbrun/autotune").iterdir()
    for damaged in [b"", b"\xff", path.read_bytes().replace(b"\n[1", b"\n[0")]:
        path.write_bytes(damaged)
        assert tunes() and not tunes()
    assert tunes(n=N - 1) and tunes(dtype=torch.float16) and tunes(warps=(2, 7))
    assert tunes(function=total) and tunes(reference=into) and not tunes(reference=into)
    assert tunes(reference=lambda x: x + x) and tunes(cache_results=False)
    os.environ["XDG_CACHE_HOME"] = str(path)
    assert tunes() and tunes()


def test_a_stored_outcome_still_names_the_wrong():
    for is_first in (True, False):
        kernel = tuned(twice, configs(SCALED, 0, 0))
        with pytest.warns(UserWarning, match="1 of 3"):
            kernel[grid](torch.randn(N), torch.zeros(N), N)
        assert faults(kernel) == [SCALED] and hasattr(kernel, "bench_time") == is_first


def test_with_no_output_it_says_that_nothing_is_proved():
    with pytest.warns(UserWarning, match="not proved: no launch changes an output"):
        tuned(twice, configs(IDLE, IDLE))[grid](torch.randn(N), torch.zeros(N), N)
    with pytest.warns(UserWarning, match="not proved: the outputs are all zeros"):
        tuned(twice, configs(0, 0, SCALED))[grid](torch.zeros(N), torch.randn(N), N)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"budget": 0}, "budget is a number"),
        ({"reference": 2}, "reference is a function"),
        ({"workspaces": ["y"]}, "workspaces has 'y'"),
        ({"reference": lambda y: y}, "the reference takes 'y'"),
        ({"reference": lambda x: None}, "neither changes an argument nor returns"),
        ({"reference": lambda x: {"y": x}}, "returns 'y', which is no tensor"),
        ({"reference": lambda x: (x, x, x)}, "return a dict"),
        ({"reference": lambda x: x[:3]}, r"the shape \(3,\)"),
    ],
)
def test_bad_input_is_named(options, message):
    out = torch.zeros(N)
    with pytest.raises((TypeError, ValueError), match=message):
        tuned(twice, configs(0, 0), **options)[grid](torch.randn(N), out, N)
    assert not out.any()


def interleaved(x, outs, n, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(outs[0] + 2 * i, x.load([0]), i < n)
    tl.store(outs[1] + 2 * i, x.load([0]) * (2 + FAULT), i < n)


@pytest.mark.parametrize("reference", [None, lambda x: (x, 2 * x)])
def test_tensors_may_be_views_in_tuples_or_behind_descriptors(reference):
    from triton.tools.tensor_descriptor import TensorDescriptor

    x, both = torch.randn(N), torch.randn(N, 2)
    kernel = tuned(interleaved, configs(SCALED, 0, 0), reference=reference)
    with pytest.warns(UserWarning, match=r"(?s)1 of 3.*'outs\[1\]'"):
        kernel[grid](TensorDescriptor.from_tensor(x, [256]), both.unbind(1), N)
    assert torch.equal(both, torch.stack([x, 2 * x], 1))


def test_a_reference_that_cannot_run_wide_serves_as_it_is():
    def by_bits(x):
        return (x.view(torch.int32) + 2**23).view(torch.float32)

    kernel = tuned(twice, configs(SCALED, 0), reference=by_bits)
    with pytest.warns(UserWarning) as caught:
        kernel[grid](torch.randn(N), torch.zeros(N), N)
    assert "not in f64" in str(caught[0].message) and faults(kernel) == [SCALED]


def test_importing_gbrun_imports_neither_triton_nor_torch():
    code = "import gbrun, sys; gbrun.autotune([], []); print({'torch', 'triton'} & {*sys.modules})"
    env = {**os.environ, "PYTHONPATH": os.path.dirname(gb.__path__[0])}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "set()\n"
