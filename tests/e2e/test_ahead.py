"""Compiling once and ahead."""

import os
from pathlib import Path

import pytest

from harness import statuses

pytestmark = pytest.mark.toolkit

SWEEP = """local function entries() return tonumber(io.popen("ls cache/gbrun | grep -vc ledger"):read "a") end
  local function build(i) return gb.kernel { name = "k", defines = { I = i },
    source = "static_assert(I != 5, \\"no five\\"); __global__ void k(int *x) { *x = I; }" } end
  gb.bench { name = "b", axes = { gb.axis("i", gb.range(1, 8)) }, run = function(p)
    local k = build(p.i)
    %s
  end }"""


@pytest.fixture
def uncached(standin):
    standin.env["XDG_CACHE_HOME"] = str(standin.folder / "cache")
    standin.env["TMPDIR"] = str((standin.folder / standin.write("tmp/kept", "")).parent)
    return standin


@pytest.mark.parametrize("verb", [[], ["check"]])
def test_coming_kernels_are_built_while_a_case_runs(uncached, verb):
    script = uncached.script(SWEEP % "while p.i == 1 and entries() < 8 do gb.sleep(0.02) end")
    cases = uncached.cases(*verb, script, "--jobs", 3, code=2)
    assert statuses(cases) == ["pass"] * 4 + ["error"] + ["pass"] * 3
    assert "no five" in cases[4]["message"] and os.listdir(uncached.folder / "tmp") == ["kept"]


def test_one_job_builds_nothing_ahead(uncached):
    script = uncached.script(SWEEP % 'gb.sleep(0.1); gb.record("built", entries())')
    cases = uncached.cases(script, "--jobs", 1, "-a", "i=1,2,3")
    assert [case["records"]["built"] for case in cases] == [1, 2, 3]


@pytest.mark.parametrize(
    "effect", ['io.open("log", "a"):write("x"):close()', 'os.execute "printf x >> log"']
)
def test_a_scripts_effects_happen_once(uncached, effect):
    script = uncached.script(SWEEP % f'print "said"; gb.sleep(0.05); {effect}')
    assert uncached(script, "--jobs", 4, code=2).out.count("said") == 7
    assert uncached.read("log") == "x" * 7


def test_precompilers_pause_while_the_host_is_timed(uncached):
    states = """local function states()
        local supervisor = io.open("/proc/self/stat"):read("a"):match "%) %a (%d+)"
        return io.popen("cat /proc/[0-9]*/stat 2>&1 | grep -c ') T " .. supervisor .. " '"):read "n" end
      if p.i == 1 then
        gb.measure(function() gb.ops.sleep { seconds = gb.us } end, { mode = "host" })
        while states() < 2 do gb.sleep(0.01) end
      else
        while states() > 0 do gb.sleep(0.01) end
      end"""
    assert (
        statuses(uncached.cases(uncached.script(SWEEP % states), "-j", 3, "-a", "i=1,2"))
        == ["pass"] * 2
    )


HOSTED = """#include <vector>
// __global__ void in_a_comment() {}
__global__ void a(float *x) { *x = '}'; }
extern "C" __global__ void __launch_bounds__(64) b(float *x, int n) { *x = n; }
namespace one { namespace two { __global__ void c(double *x) { *x = 3; } } }
namespace { __global__ void d(int *x) { *x = 4; } }
template <int N, typename T> __global__ void e(T *x) { *x = N; }
%s
int main() { constexpr int n = 3; e<4, float><<<1, 1>>>(nullptr); e<n, float><<<1, 1>>>(nullptr); }
"""


@pytest.mark.parametrize(
    "more",
    [
        "",
        "#if 0\n__global__ void f() {}\n#endif\n__global__ void g() {}\n__global__ void g(int) {}",
    ],
)
def test_a_file_with_host_code_is_built_once(plain, more):
    plain.write("k.cu", HOSTED % more)
    wrapper = Path(plain.folder / plain.write("g++", '#!/bin/sh\necho >> "$LOG"\nexec g++ "$@"'))
    wrapper.chmod(0o755)
    script = plain.script("""gb.bench { name = "b",
      axes = { gb.axis("k", { "a", "b", "one::two::c", "d", "e<4,float>" }) },
      run = function(p) print(gb.kernel { file = "k.cu", name = p.k }.info.code_hash) end }""")
    calls = []
    for name, args in {"one": ["-a", "k=a"], "all": []}.items():
        env = {"XDG_CACHE_HOME": str(plain.folder / name), "NVCC_CCBIN": str(wrapper)}
        done = plain(
            "check",
            "-q",
            script,
            "-j",
            3,
            *args,
            env={**env, "LOG": str(plain.folder / f"{name}.log")},
        )
        calls.append(len(plain.read(f"{name}.log")))
    assert calls[0] == calls[1] and len(set(done.out.split())) == 5


def test_kernels_that_nothing_holds_are_unloaded(plain):
    script = plain.script("""local seen, kept = setmetatable({}, { __mode = "v" })
      local function build(i) return gb.kernel { file = "k.ptx", name = "k", signature = {}, defines = { I = i } } end
      gb.bench { name = "b", axes = { gb.axis("i", gb.range(1, 400)) }, run = function(p)
        seen[p.i] = build(p.i)
        kept = kept or build(1)
        assert(rawequal(build(1), kept))
        local alive = 0
        for _ in pairs(seen) do alive = alive + 1 end
        assert(alive <= 130)
      end }""")
    plain.write("k.ptx", ".version 8.0\n.target sm_75\n.visible .entry k() { ret; }\n")
    assert "400 passed" in plain("check", script).out
