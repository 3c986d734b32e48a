"""Compiling Triton's kernels in children, for a GPU that need not be there."""

import functools
import os
import signal
from types import SimpleNamespace

import pytest

pytest.importorskip("gbrun")
torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")
as_compiled = pytest.importorskip("gbrun._autotune_compile").as_compiled
tl = triton.language


def fill(out, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK != 4 and tl.target_info.is_cuda())
    tl.store(out + tl.arange(0, BLOCK), 1.0)


@pytest.fixture
def warm_ups(monkeypatch, tmp_path):
    parent = os.getpid()

    def only_in_parent(value):
        return lambda *_: value if os.getpid() == parent else pytest.fail("a child used CUDA")

    driver = SimpleNamespace(
        get_current_device=only_in_parent(0),
        get_current_stream=only_in_parent(0),
        get_current_target=only_in_parent(triton.backends.compiler.GPUTarget("cuda", 90, 32)),
        utils=SimpleNamespace(get_device_properties=only_in_parent({"max_shared_mem": 2**17})),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    run = functools.partial(triton.jit(fill).run, torch.zeros(64), grid=(1,), warmup=True)
    return lambda *blocks: {block: functools.partial(run, BLOCK=block) for block in blocks}


def test_the_parent_finds_each_kernel_in_the_cache(warm_ups, monkeypatch):
    jobs, hits = warm_ups(16, 32, 64), []
    listen = lambda cache_hit, **_: hits.append(cache_hit)  # noqa: E731
    monkeypatch.setattr(triton.knobs.compilation, "listener", listen)
    assert sorted(jobs[block]().metadata.name for block in as_compiled(jobs)) == ["fill"] * 3
    assert hits == [True] * 3


def test_a_failure_or_a_crash_in_a_child_is_left_to_the_launch(warm_ups, monkeypatch):
    def crash_on_8(src, **_):
        if 8 in src.constants.values():
            os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(triton.knobs.compilation, "listener", crash_on_8)
    jobs = warm_ups(8, 4, 16)
    given = list(as_compiled(jobs))
    assert sorted(given) == [4, 8, 16] and given[-1] == 8
    with pytest.raises(triton.compiler.errors.CompileTimeAssertionFailure):
        jobs[4]()


def test_stopping_early_leaves_no_child(warm_ups, monkeypatch):
    forked, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: forked.append(fork()) or forked[-1])
    compiled = as_compiled(warm_ups(16, 32, 64))
    next(compiled)
    compiled.close()
    assert len(forked) == 1 and not os.path.exists(f"/proc/{forked[0]}")
