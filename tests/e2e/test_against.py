"""--against, in repositories made for the purpose. The stand-in's clock makes a sleep exact."""

import subprocess

import pytest

from harness import statuses
from safetensors_files import floats, pack

SPINS = """local us = require "times"
gb.bench { name = "spin", axes = { gb.axis("case", { %s }) }, run = function(p)
  local seconds = us[p.case] * gb.us
  print("ran", p.case, us[p.case], io.open("/proc/self/stat"):read "n")
  gb.measure(function() gb.ops.sleep { seconds = seconds } end)
end }"""


def git(gbrun, *args, folder="."):
    settings = ["user.name=test", "user.email=test@example.com", "protocol.file.allow=always"]
    command = ["git", *(word for s in settings for word in ["-c", s]), *map(str, args)]
    done = subprocess.run(command, cwd=gbrun.folder / folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(gbrun, folder="."):
    git(gbrun, "init", "-q", folder=folder)
    git(gbrun, "add", "-A", folder=folder)
    git(gbrun, "commit", "-qm", "a step", folder=folder)


def write_times(gbrun, times):
    gbrun.write("é d/lib/times.lua", "return { %s }" % times)


@pytest.fixture
def repo(standin, tmp_path_factory):
    standin.env["TMPDIR"] = str(tmp_path_factory.mktemp("scratch"))
    standin.script(SPINS % "1, 2", "é d/s.lua")
    write_times(standin, "100, 200")
    commit(standin)
    return standin


AGAINST = ["é d", "--against", "HEAD"]


def changes(cases):
    return [case["measurements"][0].get("baseline") for case in cases]


def test_uncommitted_changes_are_the_new_side(repo):
    write_times(repo, "105, 100")
    before = git(repo, "status", "--porcelain"), (repo.folder / ".git/index").read_bytes()
    results = repo.results(*AGAINST, code=1)
    assert statuses(results["cases"]) == ["miss", "pass"]
    assert [c["change"] for c in changes(results["cases"])] == pytest.approx([0.05, -0.5], 0.02)
    assert results["baseline"]["commit"] == git(repo, "rev-parse", "HEAD")
    assert not {"turn", "fingerprint"} & set(results["cases"][0]["measurements"][0])
    assert (git(repo, "status", "--porcelain"), (repo.folder / ".git/index").read_bytes()) == before
    assert not list(repo.folder.parent.glob(repo.env["TMPDIR"].split("/")[-1] + "/*"))
    commit(repo)
    repo(*AGAINST)
    assert "Against HEAD~1" in repo("é d", "--against", "HEAD~1", code=1).out


def test_the_versions_take_turns_in_one_process(repo):
    write_times(repo, "105, 200")
    runs = [line.split() for line in repo(*AGAINST, code=1).out.splitlines() if line[:4] == "ran\t"]
    assert [run[2] for run in runs] == ["105", "100", "200", "200", *["105", "100"] * 2]
    assert len({run[3] for run in runs}) == 1


def test_a_slowdown_that_does_not_repeat_passes(repo):
    write_times(repo, "100, 200")
    script = repo.read("é d/s.lua").replace("* gb.us", '* gb.us * (os.remove "once" and 2 or 1)')
    repo.write("é d/s.lua", script)
    repo.write("once", "")
    first = repo.cases(*AGAINST)[0]["measurements"][0]
    assert first["first_median"] > 1.9 * first["median"]


def test_what_only_one_side_has(repo):
    repo.script('gb.bench { name = "b", run = function() end }', "é d/gone.lua")
    repo.write(
        "é d/s.lua", repo.read("é d/s.lua") + ' gb.bench { name = "old", run = function() end }'
    )
    commit(repo)
    (repo.folder / "é d/gone.lua").rename(repo.folder / "é d/fresh.lua")
    repo.script(SPINS % "2, 3", "é d/s.lua")
    write_times(repo, "100, 200, 300")
    out = repo(*AGAINST).out
    for line in [
        "new: s.lua: spin/case=3",
        "missing: s.lua: spin/case=1",
        "missing: s.lua: old",
        "missing: gone.lua",
    ]:
        assert line in out
    repo(*AGAINST, "--fail-on-missing", code=1)
    assert "gone.lua" not in repo("é d/s.lua", "--against", "HEAD").out


@pytest.mark.parametrize(
    "fault,status",
    [
        ("gb.assert(false)", "wrong"),
        ("error 'oops'", "error"),
        ("os.execute 'kill -9 $PPID'", "crash"),
    ],
)
def test_a_case_that_failed_at_the_revision_is_not_compared(repo, fault, status):
    good = repo.read("é d/s.lua")
    repo.write("é d/s.lua", good.replace("  print", f"  if p.case == 1 then {fault} end print"))
    commit(repo)
    repo.write("é d/s.lua", good)
    cases = repo.cases(*AGAINST)
    assert [bool(change) for change in changes(cases)] == [False, True]
    assert f"at HEAD its status is {status}" in cases[0]["warnings"][0]
    assert repo.env["TMPDIR"] not in cases[0]["warnings"][0]


def test_a_script_that_did_not_load_at_the_revision(repo):
    good = repo.read("é d/s.lua")
    repo.write("é d/s.lua", "this is no Lua")
    commit(repo)
    repo.write("é d/s.lua", good)
    out = repo(*AGAINST, code=2).out
    assert "s.lua is not compared, because at HEAD it does not load" in out
    assert "nothing could be compared" in out


def test_a_tuned_best_that_left_its_axis(repo):
    tuned = SPINS.replace("run =", 'tune = { "case" }, run =')
    repo.script(tuned % "1, 2", "é d/s.lua")
    commit(repo)
    repo.script(tuned % "2", "é d/s.lua")
    assert "in spin/case=1" in repo.cases(*AGAINST, code=1)[0]["message"]


SLOW_WHERE_NEW = """#include <unistd.h>
void f(const float *x, int n) { usleep(access("slow", F_OK) ? 100 : 3000); }
void plan(int n) {}
"""
CALLS = """gb.bench { name = "b", run = function()
  local library, x = gb.library { file = "k.c" }, gb.tensor("f32", 8)
  local f = library:func("f", { "const f32*", "i32" })
  local settings = io.open("settings"):read "a"
  local function setting(name) return tonumber(settings:match(name .. "=(%d)") or 0) end
  x:set(setting "data", 0)
  library:func("plan", { "i32" })(setting "plan")
  local n = setting "number"
  gb.measure(function() f(x, n) end, { target_samples = 30 })
end }"""


@pytest.mark.parametrize("edit", [None, "data", "number", "plan", "code"])
def test_identical_work_is_never_a_regression(gbrun, edit):
    gbrun.write("k.c", SLOW_WHERE_NEW)
    gbrun.write("settings", "")
    gbrun.script(CALLS)
    commit(gbrun)
    gbrun.write("slow", "")
    gbrun.write("settings", f"{edit}=1")
    if edit == "code":
        gbrun.write("k.c", SLOW_WHERE_NEW.replace("100", "101"))
    change = changes(gbrun.cases("s.lua", "--against", "HEAD", code=int(bool(edit))))[0]
    assert change["change"] > 0.1 and change.get("identical", False) == (not edit)


POINTERS = """struct Pair { const float *a, *b; };
struct Job { Pair pair; const float *rest[6]; };
__global__ void k(Job job, const float *a, const float *b) {}"""
PASSES = """gb.bench { name = "b", axes = { gb.axis("again", { 1, 2, 3, 4 }) }, run = function()
  local kernel, t = gb.kernel { file = "k.cu", name = "k" }, {}
  for i = 1, 7 do t[i] = gb.tensor("f32", 8) end
  local pair = gb.struct { { "a", "const f32*", t[7] }, { "b", "const f32*", nil } }
  local rest = { t[1], t[2], t[3], t[4], t[5], t[1] }
  local job = gb.struct { { "pair", pair }, { "rest", "const f32*[6]", rest } }
  gb.measure(function() kernel:launch({ grid = 1, block = 1 }, job, t[6], nil) end)
end }"""


@pytest.mark.parametrize(
    "edits,identical",
    [
        ({"local pair": "local unused = gb.tensor('f32', 9); local pair"}, True),
        ({"t[1], t[2]": "t[2], t[1]"}, False),
        ({"t[5], t[1]": "t[5], t[2]"}, False),
        ({'*", t[7]': '*",nil', '*", nil': '*", t[7]'}, False),
        ({"t[6], nil": "nil, t[6]"}, False),
    ],
)
def test_work_is_identical_if_each_pointer_gets_the_same_tensor(standin, edits, identical):
    standin.write("k.cu", POINTERS)
    standin.script(PASSES)
    commit(standin)
    for old, new in edits.items():
        standin.write("s.lua", standin.read("s.lua").replace(old, new))
    found = changes(standin.cases("s.lua", "--against", "HEAD"))
    assert [change.get("identical", False) for change in found] == [identical] * 4


def test_a_submodule_is_taken_at_its_own_old_commit(repo, tmp_path_factory):
    inner = tmp_path_factory.mktemp("inner")
    (inner / "times.lua").write_text("return { 100, 200 }")
    commit(repo, inner)
    git(repo, "rm", "-rq", "é d/lib")
    git(repo, "submodule", "add", "-q", inner, "é d/lib")
    commit(repo)
    write_times(repo, "100, 300")
    commit(repo, "é d/lib")
    assert statuses(repo.cases(*AGAINST, code=1)) == ["pass", "miss"]
    repo.script("", "é d/lib/s.lua")
    refusal = repo("é d/lib", "--against", git(repo, "rev-parse", "HEAD"), code=2).err
    assert "a submodule with revisions of its own" in refusal
    git(repo, "update-index", "--cacheinfo", f"160000,{'1' * 40},é d/lib")
    git(repo, "commit", "-qm", "a commit that was not fetched")
    assert "git submodule update" in repo(*AGAINST, code=2).out


def test_what_cannot_be_run_against(repo, tmp_path_factory):
    def refusal(*args):
        return repo(*args, code=2).err

    assert "git knows no revision 'nonesuch'" in refusal("é d", "--against", "nonesuch")
    assert "takes a git revision" in refusal("é d", "--against=--all")
    assert "cannot go with --baseline" in refusal(*AGAINST, "--baseline", "x.json")
    assert "cannot go with --against" in refusal(*AGAINST, "--profile")
    outside = tmp_path_factory.mktemp("outside")
    (outside / "s.lua").write_text("")
    assert "cannot find the git repository" in refusal(outside, "--against", "HEAD")
    assert "is outside the repository" in refusal(*AGAINST, outside)
    write_times(repo, "1, 2")
    commit(repo)
    git(repo, "clone", "-q", "--depth=1", repo.folder.as_uri(), "shallow")
    assert "the clone is shallow" in refusal("shallow/é d", "--against", "HEAD~1")


@pytest.mark.parametrize(
    "load",
    [
        'dofile(%s .. "/us.lua")',
        '(function() package.path = %s .. "/?.lua"; return require "us" end)()',
    ],
)
def test_the_old_side_never_reads_the_working_tree_unnoticed(repo, load):
    def change_times(folder):
        repo.script(SPINS.replace('require "times"', load % folder) % "1", "é d/s.lua")
        repo.write("data/us.lua", "return { 100 }")
        commit(repo)
        repo.write("data/us.lua", "return { 200 }")

    change_times('"data"')
    repo(*AGAINST, code=1)
    change_times('gb.param("data", "")')
    repo(*AGAINST, "-D", f"data={repo.folder / 'data'}", code=1)
    change_times(f'"{repo.folder}/data"')
    assert "us.lua from the working tree" in repo(*AGAINST, code=2).out


def test_nor_a_changed_tensor_of_the_working_tree(repo):
    load = f'gb.load("{repo.folder}/us.safetensors", {{ key = "us" }}):values()'
    repo.script(SPINS.replace('require "times"', load) % "1", "é d/s.lua")
    repo.write("us.safetensors", pack({"us": floats(100)}))
    commit(repo)
    repo.write("us.safetensors", pack({"other": floats(1), "us": floats(100)}))
    repo(*AGAINST)
    repo.write("us.safetensors", pack({"us": floats(200)}))
    assert "us.safetensors#us from the working tree" in repo(*AGAINST, code=2).out


def test_in_a_hook(repo):
    write_times(repo, "200, 200")
    hook = {"GIT_DIR": str(repo.folder / ".git"), "GIT_INDEX_FILE": ".git/index"}
    assert statuses(repo.cases(*AGAINST, env=hook, code=1)) == ["miss", "pass"]
