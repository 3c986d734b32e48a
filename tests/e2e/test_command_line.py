import os
import pty
import re
import subprocess

import pytest

from harness import ROOT, statuses

TWO = """gb.bench { name = "one", axes = { gb.axis("n", {1, 2}), gb.axis("s", {"a", "b"}) }, run = function() end }
gb.bench { name = "two", axes = { gb.axis("m,n", {{1, 2}, {m = 3}, {1, 2}}) }, run = function() end }"""


def running(body):
    return 'gb.bench { name = "b", run = function() %s end }' % body


def test_ids(gbrun):
    assert gbrun.ids(gbrun.script(TWO)) == [
        "one/n=1/s=a",
        "one/n=1/s=b",
        "one/n=2/s=a",
        "one/n=2/s=b",
        "two/m=1/n=2",
        "two/m=3",
        "two/m=1/n=2#2",
    ]
    odd = (
        'gb.bench { name = "b", axes = { gb.axis("v", {2^20, 0.1, true, "a/b=c"}) }, run = print }'
    )
    assert gbrun.ids(gbrun.script(odd)) == ["b/v=1048576", "b/v=0.1", "b/v=true", "b/v=a%2Fb%3Dc"]


@pytest.mark.parametrize(
    "args,ids",
    [
        (["-b", "t*"], ["two/m=1/n=2", "two/m=3", "two/m=1/n=2#2"]),
        (["-b", "one", "-a", "n[pow2]=[3:4]", "-a", "s=z"], ["one/n=8/s=z", "one/n=16/s=z"]),
        (["-a", "n=2", "-a", "s=a"], ["one/n=2/s=a", "two/m=1/n=2", "two/m=1/n=2#2"]),
        (["-b", "two", "-a", "m,n=5,6", "-a", "m,n=7,8"], ["two/m=5/n=6", "two/m=7/n=8"]),
        (["--case", "two/m=1/n=2#2", "--case=one/n=2/s=b"], ["one/n=2/s=b", "two/m=1/n=2#2"]),
    ],
)
def test_selection(gbrun, args, ids):
    script = gbrun.script(TWO)
    assert gbrun.ids(script, *args) == ids == [case["id"] for case in gbrun.cases(*args, script)]


def test_an_unknown_axis_names_the_line_and_the_rest_runs(gbrun):
    results = gbrun.results(gbrun.script(TWO), "-a", "nn=1", code=2)
    assert statuses(results["cases"]) == ["pass"] * 7
    assert results["problems"] == [
        "s.lua:1: -a nn=1: unknown axis 'nn'; did you mean 'n'? The choices are n, s, m"
    ]
    cases = gbrun.cases("s.lua", "-b", "one", "-b", "two", "-a", "s=a", code=2)
    assert statuses(cases) == ["pass"] * 4 + ["error"] and "s.lua:2" in cases[4]["message"]


@pytest.mark.parametrize(
    "args,says",
    [
        ([], "usage"),
        (["absent.lua"], "no script or folder"),
        (["matmul_swep.lua"], "did you mean 'matmul_sweep.lua'"),
        (["s.lua", "--jsno", "x"], "did you mean '--json'"),
        (["s.lua", "--base", "x"], "did you mean '--baseline'"),
        (["s.lua", "-z"], "unknown option '-z'"),
        (["s.lua", "--seed"], "needs a value"),
        (["s.lua", "--seed", "x"], "whole number"),
        (["s.lua", "--guard=1"], "takes no value"),
        (["s.lua", "--shard", "4/4"], "K from 0"),
        (["s.lua", "-a", "n"], "--axis"),
        (["s.lua", "-D", "x"], "name=value"),
        (["s.lua", "--mode", "cool"], "did you mean 'cold'"),
        (["s.lua", "--columns", "medain"], "did you mean 'median'"),
        (["s.lua", "--max-noise", "1", "--min-r2", "1"], "two stopping rules"),
        (["s.lua", "-d", "tpu"], "a device is"),
        (["s.lua", "--resume"], "needs the --json"),
        (["s.lua", "--json", "-", "--csv", "stdout"], "cannot both"),
        (["--json", "s.lua", "s.lua"], "looks like a script"),
        (["report", "x", "--seed", "1"], "does not apply"),
        (["s.lua", "--json", "s.lua/x.json"], "cannot make the folder"),
        (["s.lua", "-d", "cuda"], "gbrun: "),
        (["submit", "s.lua"], "--shards N"),
        (["s.lua", "--json", "--csv", "x"], "not the option --csv"),
        ([ROOT / "scripts/examples/saxpy.cu"], "no Lua script"),
    ],
)
def test_bad_usage(gbrun, args, says):
    gbrun.script(running('print "ran"'))
    done = gbrun(*args, code=2)
    assert says in done.err and "ran\n" not in done.text


@pytest.mark.parametrize(
    "script,args,code,says",
    [
        ("", [], 5, "s.lua declares no benchmark"),
        (TWO, ["-b", "two", "-a", "m=99"], 5, "s.lua:2: 'two' has no cases"),
        (TWO, ["--case", "two/m=3", "-D", "x=1"], 0, "unknown parameter 'x'"),
        (TWO, ["--tolerance", "5"], 0, "--tolerance is for --baseline"),
        (TWO + running("").replace('"b"', '"one/n=1"'), [], 2, "could have the same ids"),
        (running("").replace('"b"', '"\\27"'), [], 2, "no control characters"),
        (
            'gb.bench { name = "b", device = "gpu", run = print }',
            [],
            2,
            "The choices are cuda, cpu",
        ),
        (running('gb.expect("v", 1.0000001, "<=", 1)'), [], 1, "v is 1.0000001, expected <= 1"),
        (
            """gb.bench { name = "b", timeout = 0.01, run = function() gb.measure(os.clock) end,
      after = function(r) print(r[1].best, r[1].measurements[1].medain) end }""",
            [],
            2,
            "did you mean 'median'",
        ),
    ],
)
def test_slips_are_named(gbrun, script, args, code, says):
    assert says in gbrun(gbrun.script(script), *args, code=code).out


def test_help_version_and_devices(gbrun):
    assert "--stopping-criterion RULE" in gbrun("--help").out
    assert re.fullmatch(r"gbrun \d+\.\d+\.\d+\n", gbrun("--version").out)
    assert gbrun("devices").out.startswith("cpu ")


@pytest.mark.parametrize(
    "bodies,code",
    [
        ([""], 0),
        (["gb.skip 'x'", ""], 0),
        (["gb.skip 'x'"], 5),
        ([], 5),
        (["gb.expect('x', 1, '>', 2)"], 1),
        (["gb.expect('x', 1, '>', 2)", "error 'x'"], 2),
        (["gb.assert(false)", "error 'x'"], 3),
    ],
)
def test_exit_codes(gbrun, bodies, code):
    script = gbrun.script(
        " ".join(
            'gb.bench { name = "b%d", run = function() %s end }' % b for b in enumerate(bodies)
        )
    )
    assert len(gbrun.cases(script, code=code)) == len(bodies)


def test_a_folder_runs_in_order_past_a_broken_script(gbrun):
    for name in ["b.lua", "a/z.lua", "lib/m.lua", "_draft.lua", "a/_x/y.lua", "c.lua"]:
        gbrun.script(running(""), "dir/" + name)
    gbrun.write("dir/b.lua", "\n\nlocal = 1")
    cases = gbrun.cases("dir/", "dir/c.lua", code=2)
    assert [(c["script"], c["status"]) for c in cases] == [
        ("a/z.lua", "pass"),
        ("b.lua", "error"),
        ("c.lua", "pass"),
    ]
    assert "dir/b.lua:3:" in cases[1]["message"]


def test_two_scripts_of_one_name_stay_apart(gbrun):
    scripts = [gbrun.script(running(""), name) for name in ["x/s.lua", "y/s.lua"]]
    assert [case["script"] for case in gbrun.cases(*scripts)] == ["s.lua", "y/s.lua"]


def test_a_file_as_people_save_it(gbrun):
    gbrun.write("my café;?/helper.lua", "\ufeffreturn 42\r\n")
    gbrun.write(
        "my café;?/é t.lua",
        '\ufeff#!/usr/bin/env gbrun\r\nlocal gb = require "gb"\r\n'
        + running('gb.record("x", (require "helper"))'),
    )
    [case] = gbrun.cases("my café;?", "--csv", "new/é folder/out.csv")
    assert (case["script"], case["records"]) == ("é t.lua", {"x": 42})
    assert "é t.lua" in gbrun.read("new/é folder/out.csv")


def test_an_edit_shows_in_the_next_run(gbrun):
    for value in (1, 2):
        assert gbrun.cases(gbrun.script(running(f'gb.record("x", {value})')))[0]["records"] == {
            "x": value
        }


def test_params(gbrun):
    script = gbrun.script(
        """local n, x, on = gb.param("n", 1), gb.param("x", 0.5), gb.param("on", false)
      local file = gb.param("file", "a.npy", { path = true })"""
        + running('gb.record("all", ("%s %s %s %s"):format(n, x, on, file))'),
        "sub/s.lua",
    )
    assert gbrun.cases(script)[0]["records"]["all"] == "1 0.5 false a.npy"
    [case] = gbrun.cases(script, "-D", "n=2^4", "-Dx=2", "-D", "on=true", "-D", "file=b.npy")
    assert case["records"]["all"] == f"16 2.0 true {gbrun.folder}/b.npy"
    assert "takes a whole number" in gbrun(script, "-D", "n=1.5", code=2).out
    assert "did you mean 'file'" in gbrun(script, "-D", "fiel=1", code=2).out


def test_a_case_has_the_same_data_alone_and_another_with_another_seed(gbrun):
    script = gbrun.script("""gb.bench { name = "b", axes = { gb.axis("i", {1, 2, 3}) }, run = function()
      local kept = gb.cache("k", function() return gb.tensor("f64", 1) end)
      gb.record("x", ("%s %s %s"):format(kept:get(0), gb.tensor("f64", 1):get(0), math.random())) end }""")
    whole = [case["records"]["x"] for case in gbrun.cases(script)]
    assert len(set(whole)) == 3
    assert gbrun.cases(script, "--case", "b/i=3")[0]["records"]["x"] == whole[2]
    assert not set(gbrun.cases(script, "--seed", "1")[0]["records"]["x"].split()) & set(
        whole[0].split()
    )


def test_where_and_after(gbrun):
    script = gbrun.script("""gb.bench { name = "b", axes = { gb.axis("i", gb.range(1, 6)) },
      where = function(p) return p.i % 2 == 0 end, run = function(p) gb.record("x", 10 * p.i) end,
      after = function(results)
        gb.expect("count", #results, "==", 3)
        gb.expect("last", results[3].records.x, "<", results[3].params.i) end }""")
    cases = gbrun.cases(script, code=1)
    assert (
        [case["id"] for case in cases]
        == ["b/i=2", "b/i=4", "b/i=6", "b/after"]
        == gbrun.ids(script)
    )
    assert cases[3]["expects"][1] == {
        "label": "last",
        "value": 60,
        "op": "<",
        "bound": 6,
        "ok": False,
    }
    assert statuses(gbrun.cases(script, "-a", "i=2")) == ["pass", "skip"]
    assert statuses(gbrun.cases(script, "--case", "b/after", code=1)) == statuses(cases)


def test_the_rerun_command_runs_just_that_case(gbrun):
    script = gbrun.script(
        """local n = gb.param("n", 0)
      gb.bench { name = "it's", axes = { gb.axis("v", {"$x y", "z"}) },
      run = function(p) assert(n ~= 1 or p.v == "z") end }""",
        "a b.lua",
    )
    command = re.search("rerun: (.*)", gbrun(script, "-D", "n=1", "-d", "cpu", code=2).out)[1]
    again = subprocess.run(command, shell=True, cwd=gbrun.folder, capture_output=True, text=True)
    assert again.returncode == 2 and "\n1 error in" in again.stdout


def test_a_run_of_several_benchmarks_ends_by_naming_those_that_failed(gbrun):
    script = gbrun.script(
        """gb.bench { name = "bad", run = function() error "no" end }
      gb.bench { name = "good", run = function() end }"""
    )
    assert gbrun(script, code=2).out.splitlines()[-3:-1] == ["", "failed: s.lua › bad"]
    assert "failed:" not in gbrun(script, "-b", "bad", code=2).out


def test_fail_fast(gbrun):
    script = gbrun.script(
        """gb.bench { name = "b", axes = { gb.axis("i", gb.range(1, 9)) },
      run = function(p) print("ran " .. p.i); assert(p.i < 2) end }"""
        + TWO
    )
    done = gbrun(script, "--fail-fast", "--json", "r.json", code=2)
    assert statuses(gbrun.load("r.json")["cases"]) == ["pass", "error"] and "ran 3" not in done.text


def test_the_command_line_wins_over_the_script(gbrun):
    script = gbrun.script(
        running("gb.measure(function() end, { stop = function() return false end })")
    )
    assert gbrun.cases(script, "--target-samples", "13")[0]["measurements"][0]["samples"] == 13
    assert gbrun.cases(script, "--profile")[0]["measurements"][0]["samples"] == 1
    assert (
        len(gbrun.cases(script, "--target-samples", "2500")[0]["measurements"][0]["times"]) == 1000
    )


def test_a_script_cannot_spoil_the_results(gbrun):
    script = gbrun.script(
        running("""print "noise"; io.write "{"; io.stderr:write "more"; os.setlocale ""
      gb.record("x", 1.5); gb.record("nan", 0 / 0); gb.record("bytes", "é\\255→\\226\\134")""")
    )
    assert gbrun.cases(script)[0]["records"] == {"x": 1.5, "nan": None, "bytes": "é\\xFF→\\xE2\\x86"}
    assert "noise" in gbrun(script).out


def on_a_terminal(gbrun, *args, **env):
    ours, theirs = pty.openpty()
    process = gbrun.start(*args, stdout=theirs, stderr=theirs, env={"TERM": "xterm", **env})
    os.close(theirs)
    seen = b""
    with pytest.raises(OSError):
        while True:
            seen += os.read(ours, 4096)
    assert process.wait() == 0
    return seen.decode()


def test_colour_and_progress_on_a_terminal_only(gbrun):
    script = gbrun.script(
        'gb.bench { name = "b", axes = { gb.axis("i", gb.range(1, 4)) }, run = function() gb.sleep(0.15) end }'
    )
    seen = on_a_terminal(gbrun, script)
    assert "\033[1m" in seen and re.search(r"case \d/4, \d+:\d\d left", seen)
    assert "\033[1m" not in on_a_terminal(gbrun, script, NO_COLOR="1")
    assert "\033" not in gbrun(script).text and "\033[1m" in gbrun(script, "--color").out
    assert gbrun(script, "-q").text == ""


def test_timeit_prints_its_label(gbrun):
    done = gbrun(
        gbrun.script(running('gb.timeit(2, function() gb.ops.sleep { seconds = 1e-5 } end, "x")'))
    )
    assert re.search(r"^\[TIMEIT\] x: \d+\.\d+[µm]s$", done.out, re.M)


def test_the_sweep_runs_by_its_bare_name(gbrun):
    lines = gbrun("matmul_sweep.lua").out.splitlines()
    assert "on the CPU" in lines[0] and sum(line.endswith("proved") for line in lines) == 9


def test_the_shipped_scripts_pass(plain):
    done = plain(ROOT / "scripts")
    assert "all_small_f32  14376 passed\n" in done.out and len(done.out.splitlines()) < 300
