"""Agreement with what the driver, the compilers, the shell, Slurm and other tools' formats expect."""

import json
import os
import re
import resource
import subprocess
from xml.etree import ElementTree

import pytest

from harness import ROOT, run, statuses


def test_libraries_keep_no_descriptor_and_stay_apart(plain):
    plain.write("n.c", "int number(void) { return N; }")
    script = plain.script("""gb.bench { name = "b", axes = { gb.axis("n", gb.range(1, 40)) }, run = function(p)
      gb.assert(gb.library { file = "n.c", defines = { N = p.n } }:func("number", {}, "i32")() == p.n) end }""")
    plain(script, "-j", 1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))


@pytest.mark.parametrize("symbol,library", [("cublasSgemm_v2", "cublas"), ("cuInit", "cuda")])
def test_a_missing_library_is_named_once(gbrun, symbol, library):
    gbrun.write("n.c", f"void {symbol}(void); void f(void) {{ {symbol}(); }}")
    script = gbrun.script("""gb.bench { name = "b", axes = { gb.axis("n", gb.range(1, 36)) },
      run = function() gb.library { file = "n.c" } end }""")
    text = gbrun(script, code=2).out
    assert text.count(f'give it options = {{ "-l{library}" }}') == 1 and "/proc" not in text
    assert "and 35 more cases, with the same message" in text


def test_a_vast_broadcast_is_filled_at_once(gbrun):
    script = gbrun.script("""gb.bench { name = "b", run = function()
      for _, fill in ipairs { 7, { normal = { 0, 1 } }, false } do
        local t = gb.tensor("f32", { 2 ^ 38, 4 }, { strides = { 0, 1 }, fill = fill or nil })
        gb.assert(t:get(2 ^ 37, 3) == t:get(0, 3) and (t:get(0, 2) == t:get(0, 3)) == (fill == 7))
      end end }""")
    gbrun(script, "--case-timeout", 20)


@pytest.mark.parametrize("value", ["a\nb\x1b[2J\x9b'", "é\udcff"])
def test_the_rerun_line_can_be_pasted(gbrun, value):
    body = """gb.bench { name = "b", run = function()
      error(table.concat({ gb.param("x", ""):byte(1, -1) }, ",")) end }"""
    [case] = json.loads(
        gbrun("--json", "-", "-D", f"x={value}", "--", gbrun.script(body, "-s.lua"), code=2).out
    )["cases"]
    again = subprocess.run(["bash", "-c", case["rerun"]], cwd=gbrun.folder, capture_output=True)
    assert case["rerun"].isprintable() and case["message"].encode() in again.stdout


def test_no_control_character_reaches_a_terminal(gbrun):
    script = gbrun.script(
        'gb.bench { name = "b", axes = { gb.axis("v", { "\\u{9b}2J" }) }, run = print }'
    )
    ours, theirs = os.openpty()
    gbrun("list", script, "-b", "b", "-b", "\x1b[2J", stdout=theirs, stderr=theirs)
    gbrun("\x1b[2J.lua", stderr=theirs, code=2)
    os.write(theirs, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(ours, 4096)
    assert shown.count(b"2J") == 3 and not re.search(rb"\x1b\[2J|\xc2\x9b", shown)


@pytest.mark.parametrize("code", ["226", "721", "810", "911"])
def test_an_error_that_ruins_the_process_replaces_the_worker(standin, code):
    script = standin.script("""gb.bench { name = "b", axes = { gb.axis("name", { "illegal_address", "fine" }) },
      run = function(p) gb.kernel { name = p.name, source = 'extern "C" __global__ void ' .. p.name .. "() {}" }
        :launch { grid = 1, block = 1 } end }""")
    assert statuses(standin.cases(script, env={"STANDIN_FAULT": code}, code=4)) == ["crash", "pass"]


def test_an_old_driver_is_named_once(standin):
    script = standin.script(
        'gb.bench { name = "b", axes = { gb.axis("i", { 1, 2 }) }, run = print }'
    )
    text = standin(script, env={"STANDIN_VERSION": "11080"}, code=2).text
    assert text.count("the NVIDIA driver is for CUDA 11.8") == 1


@pytest.mark.toolkit
def test_a_family_of_architectures(plain):
    plain.write(
        "k.cu", "#ifdef __CUDA_ARCH_SPECIFIC__\n#error specific\n#endif\n__global__ void k() {}"
    )
    script = plain.script(
        'gb.bench { name = "b", run = function() gb.kernel { file = "k.cu", name = "k" } end }'
    )
    plain("check", script, "--arch", "sm_100f")
    assert "specific" in plain("check", script, "--arch", "sm_100a", code=2).out


FAILS_ONE = """gb.bench { name = "b", axes = { gb.axis("n", { 1, 2 }) }, timeout = 0.01, run = function(p)
  assert(p.n ~= gb.param("fails", 0)) gb.contrast { { "x", function() end }, { "y", function() end } } end }"""


def with_and_without_a_failure(gbrun, option):
    script = gbrun.script(FAILS_ONE)
    return [json.loads(gbrun(script, "-D", f"fails={n}", option, "-", code=n).out) for n in (0, 2)]


def test_a_failed_run_keeps_its_name_for_google_benchmark(gbrun):
    good, bad = (r["benchmarks"] for r in with_and_without_a_failure(gbrun, "--gbench-json"))
    assert [run["name"] for run in bad] == [run["name"] for run in good]
    assert ["error_occurred" in run for run in bad] == [False, False, True, True]


def test_a_failed_case_is_a_skipped_state_for_nvbench(gbrun):
    good, bad = (r["benchmarks"][0] for r in with_and_without_a_failure(gbrun, "--nvbench-json"))
    assert bad["axes"] == good["axes"]
    assert [s["name"] for s in bad["states"]] == [s["name"] for s in good["states"]]
    assert [s["is_skipped"] for s in bad["states"]] == [False, False, True, True]


def test_nvbench_is_told_the_clock(gbrun):
    results = gbrun.results(gbrun.script(FAILS_ONE))
    results["cases"][0]["measurements"][0]["gpu"] = {"sm_clock_hz": 1.98e9}
    root = gbrun("report", gbrun.write("r.json", json.dumps(results)), "--nvbench-json", "-").out
    summaries = json.loads(root)["benchmarks"][0]["states"][0]["summaries"]
    values = {s["tag"]: s["data"][0]["value"] for s in summaries}
    assert float(values["nv/cold/sm_clock_rate/mean"]) == 1.98e9


def test_junit_counts_skips_for_each_suite_alone(gbrun):
    root = ElementTree.fromstring(gbrun(gbrun.script(FAILS_ONE), "--junit", "-").out)
    assert "skipped" not in root.attrib and root[0].get("skipped") == "0"


def mock_slurm(gbrun, delay=0):
    """Runs one task, whose command is left in `task`. Returns the environment that finds it."""
    tools = {
        "sbatch": f"""for word; do case $word in --wrap=*) echo "${{word#--wrap=}}" >task;; esac; done
            (sleep {delay}; SLURM_ARRAY_TASK_ID=0 sh task) >/dev/null 2>&1 &
            [ {delay} != 0 ] || wait
            echo '7;far'""",
        "squeue": 'echo "$* ${SQUEUE_STATES-unfiltered}" >asked; echo "CLUSTER: far"',
    }
    for name, text in tools.items():
        (gbrun.folder / gbrun.write(f"bin/{name}", f"#!/bin/sh\n{text}\n")).chmod(0o755)
    return {"PATH": f"{gbrun.folder}/bin:{os.environ['PATH']}"}


def test_submit_follows_its_cluster_and_waits_for_a_late_file(gbrun):
    env = {**mock_slurm(gbrun, delay=2), "SQUEUE_STATES": "PD"}
    assert "2 passed" in gbrun("submit", "--shards", 1, gbrun.script(FAILS_ONE), env=env).out
    assert gbrun.read("asked").endswith("--jobs 7 --clusters=far unfiltered\n")


def test_submit_gives_its_tasks_the_options_that_decide_no_result(gbrun):
    script = gbrun.script("""gb.bench { name = "b", run = function()
      local out = gb.tensor("f32", 8)
      gb.measure(function() out:fill(1) end, { check = { [out] = 2 } }) end }""")
    options = ["--keep-wrong", "it's kept", "--jobs", 3]
    gbrun("submit", "--shards", 1, *options, script, env=mock_slurm(gbrun), code=3)
    assert len(list(gbrun.folder.glob("it's kept/*/output.npy"))) == 1
    assert " --jobs 3 " in gbrun.read("task")


@pytest.mark.toolkit
def test_the_stand_in_headers_agree_with_nvccs(plain):
    header = (ROOT / "runtime/compile/include/standard.cuh").read_text()
    macros = set(re.findall(r"(?m)^#define (\w+) ", header)) - {"NULL", "NAN", "INFINITY"}
    macros = {name for name in macros if "HUGE" not in name} | {"CUDA_VERSION", "CUDART_VERSION"}
    types = {*re.findall(r"\b\w+_t(?=[,;])", header), "CUtensorMap"}
    facts = [f"{of}({name})" for name in macros for of in ["double", "sizeof"]]
    facts += [f"{of}({name})" for name in types for of in ["sizeof", "alignof"]]
    includes = "".join(f"#include <{h}.h>\n" for h in "cuda stdint limits float math stdio".split())
    prints = "".join(f'printf("%a\\n", double({fact}));\n' for fact in facts)
    plain.write("facts.cu", f"{includes}int main() {{ {prints} }}")
    run("nvcc", "facts.cu", "-o", "facts", cwd=plain.folder)
    values = run(plain.folder / "facts").split()
    claims = "".join(f'static_assert(double({f}) == {v}, "");\n' for f, v in zip(facts, values))
    plain.write("k.cu", f"{includes}{claims}__global__ void k() {{}}")
    plain.write(
        "lacks.cu", f"{includes}__global__ void k(int *x) {{ *x = sizeof(uint_fast32_t); }}"
    )
    script = plain.script("""gb.bench { name = "b", axes = { gb.axis("file", { "k.cu", "lacks.cu" }) },
      run = function(p) print("by " .. gb.kernel { file = p.file, name = "k" }.info.compiler) end }""")
    assert len(facts) == len(values) > 150
    assert re.findall(r"by (nv\w+)", plain("check", script).out) == ["nvrtc", "nvcc"]
