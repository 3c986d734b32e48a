"""What an earlier run stored outlasts a run that is narrowed, fails or is killed."""

import json
import os
import shutil
import stat
import subprocess
import sys

import pytest

from harness import BUILD, Watch, statuses, wait_until
from repositories import commit, git

TWO = """local us = dofile "us.lua"
for _, name in ipairs { "a", "b" } do
  gb.bench { name = name, axes = { gb.axis("n", { 1, 2 }) }, %s run = function(p)
    gb.measure(function() gb.ops.sleep { seconds = us[name] * p.n * gb.us } end)
  end }
end"""
TUNE = 'tune = { "n" },'
UPDATE = ["--baseline", "main.json", "--json", "main.json"]


def set_times(gbrun, a=100, b=100):
    gbrun.write("us.lua", f"return {{ a = {a}, b = {b} }}")


def stored(gbrun):
    cases = gbrun.load("main.json")["cases"]
    return {
        (c["id"], m["mode"]): round(m["median"] * 1e5) for c in cases for m in c["measurements"]
    }


@pytest.fixture
def project(standin):
    set_times(standin)
    standin.script(TWO % "")
    return standin


@pytest.mark.parametrize(
    "narrowing",
    [["-b", "a"], ["--shard", "1/2"], ["-a", "n=1"], ["--case", "b/n=2"], ["--mode", "cold"]],
)
def test_an_update_keeps_what_did_not_run(project, narrowing):
    both = ["--mode", "cold,warm"]
    project("s.lua", *both, "--json", "main.json")
    before = stored(project)
    set_times(project, 50, 50)
    ran = [(id, "cold") for id in project.ids("s.lua", *narrowing * ("--mode" not in narrowing))]
    project("s.lua", "--mode", "cold", *narrowing, *UPDATE)
    assert stored(project) == {key: us // (1 + (key in ran)) for key, us in before.items()}
    set_times(project, 500, 500)
    cases = project.cases("s.lua", *both, "--baseline", "main.json", code=1)
    assert all(m["baseline"]["verdict"] == "regressed" for c in cases for m in c["measurements"])


def test_an_update_keeps_other_scripts_and_drops_what_has_vanished(project):
    project.script((TWO % "").replace('"a", "b"', '"a"'), "other.lua")
    project("s.lua", "other.lua", "--json", "main.json")
    project.script((TWO % "").replace("{ 1, 2 }", "{ 1 }"))
    project("s.lua", *UPDATE)
    cases = project.load("main.json")["cases"]
    assert [(c["script"], c["id"], "kept" in c["measurements"][0]) for c in cases] == [
        ("s.lua", "a/n=1", False),
        ("s.lua", "b/n=1", False),
        ("other.lua", "a/n=1", True),
        ("other.lua", "a/n=2", True),
    ]
    project("report", "main.json", "--html", "r.html")


def test_cases_of_another_define_outlast_any_number_of_updates(project):
    project.script((TWO % "").replace("{ 1, 2 }", '{ 1, gb.param("n", 2) }'))
    project("s.lua", "-D", "n=3", "--json", "main.json")
    for _ in range(3):
        out = project("s.lua", *UPDATE).out
        assert ("a/n=3", "cold") in stored(project)
    assert "0 new" in out and "0 new" in project("report", "main.json").out


def test_a_run_with_no_cases_replaces_nothing(project):
    project("s.lua", "--json", "main.json")
    (project.folder / "main.json").chmod(0o600)
    assert project("s.lua", "-b", "typo", "--json", "main.json", code=None).returncode
    assert len(stored(project)) == 4
    assert stat.S_IMODE((project.folder / "main.json.new").stat().st_mode) == 0o600


def test_a_part_of_a_tuned_group_does_not_become_its_best(project):
    project.script(TWO % TUNE)
    project("s.lua", "--json", "main.json")
    project("s.lua", "-a", "n=2", *UPDATE)
    assert [c["id"] for c in project.load("main.json")["cases"] if c.get("best")] == [
        "a/n=1",
        "b/n=1",
    ]


def test_a_history_counts_a_kept_case_once(project):
    project("s.lua", "--json", "main.json")
    (project.folder / "runs").mkdir()
    for run in range(2):
        shutil.copy(project.folder / "main.json", project.folder / f"runs/{run}.json")
        set_times(project, 90)
        project("s.lua", "-b", "a", *UPDATE)
    series = json.loads(project("history", "runs", "--json", "-").out)["series"]
    assert {s["id"]: len(s["medians"]) for s in series} == {
        "a/n=1": 2,
        "a/n=2": 2,
        "b/n=1": 1,
        "b/n=2": 1,
    }


@pytest.mark.parametrize("name", ["best.h", "best.json"])
def test_good_winners_outlast_a_run_that_fails_or_tunes_less(project, name):
    project.script(TWO % TUNE)
    project("s.lua", "--best", name)
    good = project.read(name)
    assert "tuned less" in project("s.lua", "-b", "a", "--best", name).err
    set_times(project, b="nil")
    assert f"{name}.new" in project("s.lua", "--best", name, code=2).err
    project.script(TWO % "")
    set_times(project)
    project("s.lua", "--best", name)
    assert project.read(name) == good
    project.script((TWO % TUNE).replace('"a", "b"', '"a"').replace("{ 1, 2 }", "{ 3, 4 }"))
    project("s.lua", "--best", name)
    assert project.read(name) != good


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o440])
def test_a_replaced_file_keeps_its_mode(gbrun, mode):
    gbrun.script('gb.bench { name = "b", run = function() gb.tensor("f32", 2):save "t.npy" end }')
    for name in ["r.json", "t.npy"]:
        (gbrun.folder / gbrun.write(name, "old")).chmod(mode)
    gbrun("s.lua", "--json", "r.json")
    assert statuses(gbrun.load("r.json")["cases"]) == ["pass"]
    assert {stat.S_IMODE((gbrun.folder / n).stat().st_mode) for n in ["r.json", "t.npy"]} == {mode}


@pytest.mark.parametrize("name", ["kernel.py", "libk.so.1"])
def test_no_report_replaces_what_a_script_may_load(gbrun, name):
    gbrun.write(name, "mine")
    assert "looks like" in gbrun(gbrun.script(""), "--json", name, code=2).err
    assert gbrun.read(name) == "mine"


def test_results_have_their_commit_whoever_owns_the_repository(gbrun):
    gbrun.script('gb.bench { name = "b", run = function() end }')
    commit(gbrun)
    env = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}
    assert gbrun.results("s.lua", env=env)["commit"] == git(gbrun, "rev-parse", "HEAD")
    gbrun.write(".git/config", "[broken")
    assert "have no commit" in gbrun.results("s.lua")["warnings"][0]


def test_a_cancelled_compile_leaves_no_temporary_files(plain, tmp_path_factory):
    scratch = plain.env["TMPDIR"] = str(tmp_path_factory.mktemp("scratch"))
    plain.write("k.c", "void f(void) {}")
    (plain.folder / plain.write("slow", "#!/bin/sh\ntouch begun; sleep 9")).chmod(0o755)
    bench = 'gb.bench { name = "b", run = function() gb.library { file = "k.c", options = { %s } } end }'
    with Watch(plain, plain.script(bench % '"-wrapper", "./slow"')) as watch:
        wait_until((plain.folder / "begun").exists)
        assert os.listdir(scratch)
        assert "cancelled" in watch.save("s.lua", 'local gb = require "gb"; ' + bench % "")
        assert not os.listdir(scratch)


PASSES = "def test_a(gbrun): gbrun.measure(int)\n"


@pytest.fixture
def run_pytest(plain):
    pytest.importorskip("gbrun")
    env = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def run(text, *args):
        plain.write("test_a.py", text)
        command = [
            sys.executable,
            "-Bm",
            "pytest",
            "-p",
            "gbrun._pytest",
            "--gbrun-json=r.json",
            *args,
        ]
        done = subprocess.run(command, cwd=plain.folder, env=env, capture_output=True, text=True)
        return done.stdout + done.stderr

    run(PASSES)
    return run


@pytest.mark.parametrize("text,args", [("import nonesuch", []), (PASSES, ["-k", "typo"])])
def test_pytest_keeps_earlier_results_when_nothing_ran(plain, run_pytest, text, args):
    assert "r.json is left as it is" in run_pytest(text, *args)
    assert statuses(plain.load("r.json")["cases"]) == ["pass"]


@pytest.mark.parametrize("option", ["-x", "--setup-only"])
def test_pytest_keeps_earlier_results_when_it_does_not_finish(plain, run_pytest, option):
    run_pytest("def test_0(gbrun): assert False\n" + PASSES, option)
    assert statuses(plain.load("r.json")["cases"]) == ["pass"]


def test_an_interrupted_test_has_not_passed(plain, run_pytest):
    run_pytest(PASSES + "def test_b(gbrun): gbrun.measure(int); raise KeyboardInterrupt")
    assert statuses(plain.load("r.json")["cases"]) == ["pass"]
    assert statuses(plain.load("r.json.new")["cases"]) == ["pass", "error"]


def test_pytest_overwrites_no_source(plain, run_pytest):
    assert "looks like a script" in run_pytest(PASSES, "--gbrun-json=test_a.py")
    assert plain.read("test_a.py") == PASSES
