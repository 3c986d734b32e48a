"""Real compilers, with no GPU."""

import fcntl
import os
import subprocess

import pytest

from harness import ROOT

pytestmark = pytest.mark.toolkit

HASHING = """gb.bench { name = "b", run = function()
  local k = gb.kernel { file = "k.cu", name = "k", include = { "inc" }, defines = { D = gb.param("d", 1) } }
  print(k.info.code_hash) end }"""


@pytest.fixture
def project(plain):
    plain.env["XDG_CACHE_HOME"] = str(plain.folder / "cache")
    plain.write(
        "my é/k.cu", '\ufeff#include "outer.h"\r\n__global__ void k(int *x) { *x = VALUE * D; }\r\n'
    )
    plain.write("my é/outer.h", "#include <inner.h>\n")
    plain.write("my é/inc/inner.h", "#define VALUE 3\n")
    plain.script(HASHING, "my é/s.lua")
    return plain


def code_hash(project, *args, **options):
    return project("check", "-q", "my é/s.lua", *args, **options).out


def entries(project):
    return {entry: entry.stat().st_ino for entry in project.folder.glob("cache/gbrun/[!l]*")}


def test_the_cache_is_keyed_by_all_that_matters(project):
    first, stored = code_hash(project), entries(project)
    assert code_hash(project) == first and entries(project) == stored
    project.write("my é/inc/inner.h", "#define VALUE 5\n")
    hashes = {
        first,
        code_hash(project),
        code_hash(project, "-D", "d=2"),
        code_hash(project, "--arch", "sm_80"),
    }
    assert len(hashes) == len(entries(project)) == 4


def test_a_damaged_entry_is_rebuilt(project):
    first = code_hash(project)
    [entry] = entries(project)
    whole = entry.read_bytes()
    for damaged in [b"", whole[:-9], whole[:900] + b"?" * 40 + whole[940:]]:
        entry.write_bytes(damaged)
        assert (
            code_hash(project) == first
            and len(entry.read_bytes()) >= len(whole) - 8
            and entry.read_bytes() != damaged
        )


def test_the_cache_is_bounded_shared_and_optional(project):
    runs = [
        project.start("check", "my é/s.lua", "-D", f"d={i // 2}", env={"GBRUN_CACHE_MB": "0.01"})
        for i in range(10)
    ]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0] * 10
    assert 0 < sum(map(os.path.getsize, (project.folder / "cache/gbrun").iterdir())) <= 0.01 * 2**20
    assert code_hash(project, env={"XDG_CACHE_HOME": "/dev/null"})


def test_eviction_waits_for_another_writer(project):
    part = project.folder / "cache/gbrun/.entry.part"
    project.write("cache/gbrun/.entry.part", "x" * 20000)
    folder = os.open(part.parent, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    run = project.start("check", "my é/s.lua", env={"GBRUN_CACHE_MB": "0.01"})
    with pytest.raises(subprocess.TimeoutExpired):
        run.wait(2)
    assert set(part.parent.iterdir()) <= {part, part.parent / "ledger"}
    os.close(folder)
    run.communicate()
    [entry] = set(part.parent.iterdir()) - {part.parent / "ledger"}
    assert run.returncode == 0 and entry != part


def test_a_store_counts_the_cache_only_when_it_may_be_full(project):
    def store(define, megabytes):
        project("check", "my é/s.lua", "-D", f"d={define}", env={"GBRUN_CACHE_MB": megabytes})

    store(1, "1")
    stranger = project.folder / project.write("cache/gbrun/stranger", "x" * 2**21)
    store(2, "1")
    assert stranger.exists()
    store(3, "0.01")
    assert not stranger.exists()


def test_an_error_shows_the_users_file_and_line(project):
    project.write("my é/inc/inner.h", "\n\nint broken(\n")
    out = project("check", "my é/s.lua", code=2).out
    assert "my é/k.cu(2)" in out or "inner.h(3)" in out


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["sm_100", "sm_120"])
def test_check_passes_the_shipped_scripts_for_blackwell(plain, arch):
    cases = plain.cases("check", "--arch", arch, ROOT / "scripts", "--tune-budget", 8)
    assert {"examples/saxpy.lua", "examples/tma_copy.lua", "matmul_sweep.lua"} <= {
        case["script"] for case in cases if case["status"] == "pass"
    }


@pytest.mark.slow
def test_check_passes_the_shipped_scripts(plain):
    cases = plain.cases(
        "check", ROOT / "scripts", ROOT / "tests/bench", "-D", "thousands=1", "--tune-budget", 8
    )
    examples = [case for case in cases if case["script"].startswith("examples/")]
    assert {case["script"] for case in examples if case["status"] != "pass"} == {
        "examples/attention.lua",
        "examples/triton_softmax.lua",
    }
    assert {case["status"] for case in examples} == {"pass", "skip"}
    assert not any(case["measurements"] for case in cases)


def test_defines_leave_the_compilers_headers_alone(project):
    project.write(
        "my é/k.cu",
        """#include <cassert>
      template <int, int> struct two {};
      __global__ void k(int *x) { PAIR unused; assert(*x); *x = T; }""",
    )
    hashes = set()
    for more in ["", ", 'NDEBUG'"]:
        project.script(
            HASHING.replace("D = ", f"T = 32, PAIR = 'two<1, 2>'{more}, D = "), "my é/s.lua"
        )
        hashes.add(code_hash(project))
    assert len(hashes) == 2


def test_a_source_in_utf_16_is_refused(project):
    project.write("my é/k.cu", "__global__ void k() {}".encode("utf-16"))
    assert "save it as UTF-8" in code_hash(project, code=2)


def test_check_knows_launch_bounds(plain):
    script = plain.script("""gb.bench { name = "b", run = function()
      gb.kernel { source = "__global__ void __launch_bounds__(128) k() {}", name = "k" }
        :launch { grid = 1, block = 256 }
    end }""")
    assert "limit of 128" in plain("check", script, code=2).out


def test_nvcc_takes_an_awkward_folder(plain):
    plain.write("it's, $a/h.h", "#define VALUE 1")
    plain.write("it's, $a/l.cu", '#include "h.h"\nextern "C" int f() { return VALUE; }')
    script = plain.script(
        """gb.bench { name = "b", run = function()
      gb.library { file = "l.cu" }:func("f", {}, "i32") end }""",
        "it's, $a/s.lua",
    )
    assert plain.cases("check", script)[0]["status"] == "pass"


@pytest.mark.parametrize("options,env", [('"-iquote", "far"', {}), ("", {"CPATH": "far"})])
def test_a_header_that_the_compiler_finds_by_itself_is_not_stale(plain, options, env):
    plain.write("l.c", '#include "h.h"\nint f(void) { return VALUE; }')
    script = plain.script(
        """gb.bench { name = "b", run = function()
      gb.record("x", gb.library { file = "l.c", options = { %s } }:func("f", {}, "i32")()) end }"""
        % options
    )
    for value in (1, 2):
        plain.write("far/h.h", f"#define VALUE {value}")
        assert plain.cases(script, env=env)[0]["records"] == {"x": value}


CHANGES_AND_RETURNS = """#!/bin/sh
rm once 2> /dev/null && changed=yes && echo '#define N 2' > n.h
"$@"
[ -z "$changed" ] || echo '#define N 1' > n.h
"""


def test_a_header_that_changes_and_changes_back_during_a_compile(plain):
    plain.write("n.h", "#define N 1\n")
    plain.write("k.c", '#include "n.h"\nint get(void) { return N; }')
    plain.write("once", "")
    (plain.folder / plain.write("tools/wrap", CHANGES_AND_RETURNS)).chmod(0o755)
    plain.script("""gb.bench { name = "b", run = function()
      local library = gb.library { file = "k.c", options = { "-wrapper", "wrap" } }
      gb.record("n", library:func("get", {}, "i32")()) end }""")
    env = {"PATH": f"{plain.folder / 'tools'}:{os.environ['PATH']}"}
    assert [plain.cases("s.lua", env=env)[0]["records"]["n"] for _ in range(2)] == [1, 1]
    assert not (plain.folder / "once").exists()
