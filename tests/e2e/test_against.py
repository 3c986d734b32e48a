"""--against, in repositories made for the purpose. The stand-in's clock makes a sleep exact."""

import os
import signal

import pytest

from harness import BUILD, run, statuses, wait_until
from repositories import can_mount, commit, contents, git, without_mounts
from safetensors_files import floats, pack

SPINS = """local us = require "times"
gb.bench { name = "spin", axes = { gb.axis("case", { %s }) }, run = function(p)
  local seconds = us[p.case] * gb.us
  print("ran", p.case, us[p.case], io.open("/proc/self/stat"):read "n")
  gb.measure(function() gb.ops.sleep { seconds = seconds } end)
end }"""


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


def test_the_versions_take_turns_each_in_its_own_process(repo):
    write_times(repo, "105, 200")
    runs = [line.split() for line in repo(*AGAINST, code=1).out.splitlines() if line[:4] == "ran\t"]
    assert [words[2] for words in runs] == ["105", "100", "200", "200", *["105", "100"] * 2]
    pids = [words[3] for words in runs]
    assert pids == pids[:2] * 2 + pids[4:6] * 2 and len(set(pids)) == 4


@pytest.mark.parametrize(
    "times,kept,code",
    [([1015, 1030, 1025], 1025, 1), ([1030, 1015, 1018], 1018, 0), ([1030, 1030, 1005], 1005, 0)],
)
def test_the_middle_turn_decides_if_each_is_near_the_tolerance(repo, times, kept, code):
    repo.script(SPINS % "1", "é d/s.lua")
    write_times(repo, "1000")
    commit(repo)
    turn = """io.open("turns", "a"):write ".":close() us[1] = ({ %d, %d, %d })[#io.open("turns"):read "a"]"""
    repo.script(
        SPINS.replace("  local seconds", turn % (*times,) + " local seconds") % "1", "é d/s.lua"
    )
    [timed] = repo.cases(*AGAINST, code=code)[0]["measurements"]
    assert [timed["median"], timed["first_median"]] == pytest.approx(
        [kept / 1e6, times[0] / 1e6], 1e-3
    )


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


def test_a_gpu_in_exclusive_mode_has_one_worker_at_a_time(repo, tmp_path_factory):
    write_times(repo, "105, 200")
    env = {"STANDIN_EXCLUSIVE": str(tmp_path_factory.mktemp("card") / "lock")}
    assert statuses(repo.cases(*AGAINST, env=env, code=1)) == ["miss", "pass"]


@pytest.mark.parametrize("processes", [2, 3])
def test_the_other_revisions_worker_is_no_stranger_on_the_gpu(repo, processes):
    (repo.folder / "libnvidia-ml.so.1").symlink_to(BUILD / "standin/libcuda.so.1")
    repo.env["LD_LIBRARY_PATH"] += f":{repo.folder}"
    out = repo(*AGAINST, env={"STANDIN_PROCESSES": str(processes)}).out
    assert ("other processes" in out) == (processes > 2)


@pytest.mark.parametrize(
    "fault,status,code",
    [
        ("gb.assert(false)", "wrong", 0),
        ("os.execute 'kill -9 $PPID'", "crash", 0),
        ("error 'oops'", "error", 1),
        ("gb.skip 'no data'", "skip", 1),
    ],
)
def test_a_case_that_is_not_compared_fails_unless_it_was_mended(repo, fault, status, code):
    good = repo.read("é d/s.lua")
    repo.write("é d/s.lua", good.replace("  print", f"  if p.case == 1 then {fault} end print"))
    commit(repo)
    repo.write("é d/s.lua", good)
    cases = repo.cases(*AGAINST, code=code)
    assert [bool(change) for change in changes(cases)] == [False, True]
    said = cases[0]["message"] if code else cases[0]["warnings"][0]
    assert f"at HEAD its status is {status}" in said and repo.env["TMPDIR"] not in said


@pytest.mark.parametrize("unfit,code", [("p.case == 1", 0), ("true", 1)])
def test_a_tuned_point_need_not_have_fitted_if_another_did(repo, unfit, code):
    tuned = SPINS.replace("run =", 'tune = { "case" }, run =') % "1, 2"
    repo.script(
        tuned.replace("  print", f"  if {unfit} then gb.skip 'unfit' end print"), "é d/s.lua"
    )
    commit(repo)
    repo.script(tuned, "é d/s.lua")
    repo(*AGAINST, code=code)


def test_a_script_that_did_not_load_at_the_revision(repo):
    good = repo.read("é d/s.lua")
    repo.write("é d/s.lua", "this is no Lua")
    commit(repo)
    repo.write("é d/s.lua", good)
    out = repo(*AGAINST, code=2).out
    assert "s.lua is not compared, because at HEAD it does not load" in out
    assert "nothing could be compared" in out
    repo.write("é d/s.lua", "this is no Lua either")
    repo.write("é d/other.lua", good)
    commit(repo)
    repo.write("é d/s.lua", good)
    assert "nothing could be compared" not in repo(*AGAINST, code=2).out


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
def test_identical_work_excuses_no_large_change(gbrun, edit):
    gbrun.write("k.c", SLOW_WHERE_NEW)
    gbrun.write("settings", "")
    gbrun.script(CALLS)
    commit(gbrun)
    gbrun.write("slow", "")
    gbrun.write("settings", f"{edit}=1")
    if edit == "code":
        gbrun.write("k.c", SLOW_WHERE_NEW.replace("100", "101"))
    change = changes(gbrun.cases("s.lua", "--against", "HEAD", code=1))[0]
    assert change["change"] > 0.1 and change.get("identical", False) == (not edit)


# The call that the fingerprint is taken from comes early, and does the same on both sides.
SLOWED_UNSEEN = """gb.bench { name = "b", run = function()
  local file, calls = io.open "steps", 0
  local steps = file and file:read "n" or 10
  gb.measure(function()
    calls = calls + 1
    gb.ops.sleep { seconds = (calls > 20 and steps or 10) * 20 * gb.us }
  end, { target_samples = 100, stopping_criterion = "sample-count" })
end }"""


@pytest.mark.parametrize("steps,code", [(11, 0), (13, 1)])
def test_identical_work_excuses_a_small_change(standin, steps, code):
    standin.script(SLOWED_UNSEEN)
    commit(standin)
    standin.write("steps", str(steps))
    found = changes(standin.cases("s.lua", "--against", "HEAD", code=code))[0]
    assert found["identical"] and found["change"] == pytest.approx(steps / 10 - 1, abs=0.01)


def test_a_loop_count_from_a_file_is_part_of_the_work(gbrun):
    gbrun.script("""gb.bench { name = "b", run = function()
      local turns = io.open("turns"):read "n"
      gb.measure(function() for _ = 1, turns do end gb.ops.noop {} end) end }""")
    gbrun.write("turns", "1000")
    commit(gbrun)
    for turns in [1000, 1100]:
        gbrun.write("turns", str(turns))
        found = changes(gbrun.cases("s.lua", "--against", "HEAD", "--tolerance", 1000))[0]
        assert found.get("identical", False) == (turns == 1000)
    gbrun.write("turns", "100000")
    gbrun("s.lua", "--against", "HEAD", code=1)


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
    git(repo, "mv", "é d/lib", "é d/moved")
    repo.write("é d/times.lua", "return { 100, 300 }")
    assert statuses(repo.cases(*AGAINST, code=1)) == ["pass", "miss"]
    (repo.folder / "é d/times.lua").unlink()
    git(repo, "mv", "é d/moved", "é d/lib")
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
    assert "us.lua from the working tree" in repo(*AGAINST, code=2, preexec_fn=without_mounts).out
    repo(*AGAINST, code=1 if can_mount() else 2)


def test_nor_a_changed_tensor_of_the_working_tree(repo):
    load = f'gb.load("{repo.folder}/us.safetensors", {{ key = "us" }}):values()'
    repo.script(SPINS.replace('require "times"', load) % "1", "é d/s.lua")
    repo.write("us.safetensors", pack({"us": floats(100)}))
    commit(repo)
    repo.write("us.safetensors", pack({"other": floats(1), "us": floats(100)}))
    repo(*AGAINST)
    repo.write("us.safetensors", pack({"us": floats(200)}))
    repo(*AGAINST, code=1, preexec_fn=without_mounts)
    repo(*AGAINST, code=1)


def test_in_a_hook(repo):
    write_times(repo, "200, 200")
    hook = {"GIT_DIR": str(repo.folder / ".git"), "GIT_INDEX_FILE": ".git/index"}
    assert statuses(repo.cases(*AGAINST, env=hook, code=1)) == ["miss", "pass"]


@pytest.fixture(params=[None, without_mounts], ids=["mounts", "no mounts"])
def either(request):
    return {"preexec_fn": request.param}


def prefix_script(repo, lua):
    repo.script(lua + "\n" + SPINS % "1, 2", "é d/s.lua")


def test_untracked_data_is_read_where_it_lies(repo, either):
    outside = repo.folder.with_name(repo.folder.name + " data")
    outside.mkdir()
    (outside / "x").write_text("1")
    (repo.folder / "link").symlink_to(f"../{outside.name}")
    repo.write(".gitignore", "ignored/\n*.big\n")
    paths = ["ignored/a/x", "ignored/many/0", "x.big", "link/x", f"../{outside.name}/x"]
    paths.append(f"{repo.folder}/é d/untracked/x")
    prefix_script(repo, " ".join(f'assert(io.open "{path}":read(1) == "1")' for path in paths))
    commit(repo)
    for path in ["ignored/a/x", "é d/untracked/x", *(f"ignored/many/{i}" for i in range(2100))]:
        repo.write(path, "1")
    repo.write("x.big", "1" * (2 << 20))
    repo(*AGAINST, **either)
    write_times(repo, "100, 300")
    assert statuses(repo.cases(*AGAINST, code=1, **either)) == ["pass", "miss"]


def test_the_old_side_writes_nothing_to_the_working_tree(repo, either):
    repo.write(".gitignore", "out/\n")
    writes = """os.execute "echo SIDE > out/small; echo SIDE > out/fresh"
      assert(io.open("out/large", "a")):write "SIDE":close()"""
    prefix_script(repo, writes.replace("SIDE", "old"))
    commit(repo)
    prefix_script(repo, writes.replace("SIDE", "new"))
    repo.write("out/small", "earlier")
    repo.write("out/large", "." * (2 << 20))
    repo(*AGAINST, **either)
    written = [repo.read(f"out/{name}").strip(".\n") for name in ["small", "fresh", "large"]]
    assert written == ["new"] * 3


MAKE = "mkdir -p build && cc -shared -fPIC us.c -o build/us.so"


@pytest.mark.parametrize("ignored", ["build/", ""])
def test_untracked_code_is_refused_until_it_is_built(repo, either, ignored):
    def build(us):
        repo.write("us.c", "int us(void) { return %d; }" % us)
        run("sh", "-c", MAKE, cwd=repo.folder)

    library = 'gb.library { file = "../build/us.so" }:func("us", {}, "i32")()'
    script = f"local ok, n = pcall(function() return {library} end)\n" + SPINS % "1"
    repo.script(script.replace('require "times"', "{ ok and n or 900 }"), "é d/s.lua")
    repo.write(".gitignore", ignored)
    repo.write("us.c", "int us(void) { return 100; }")
    commit(repo)
    build(100)
    refusal = repo(*AGAINST, code=2, **either).out
    assert "build/us.so is code that git does not track" in refusal and "--build" in refusal
    repo(*AGAINST, "--build", MAKE, **either)
    build(200)
    before = contents(repo.folder)
    assert statuses(repo.cases(*AGAINST, "--build", MAKE, code=1, **either)) == ["miss"]
    assert contents(repo.folder) == before
    failure = repo(*AGAINST, "--build", "echo no rule; exit 7", code=2, **either)
    assert "no rule" in failure.err and "with code 7" in failure.err and not failure.out
    assert "--build needs --against" in repo("é d", "--build", "make", code=2).err


def test_a_build_has_what_it_needs_and_spares_what_lies_outside(repo, either):
    outside = repo.folder.with_name(repo.folder.name + " build")
    outside.mkdir()
    (repo.folder / "build").symlink_to(outside)
    library = '{ gb.library { file = "../build/us.so" }:func("us", {}, "i32")() }'
    repo.script(SPINS.replace('require "times"', library) % "1", "é d/s.lua")
    repo.write(".gitignore", "build\nflags\n")
    repo.write("flags", "-shared -fPIC")
    repo.write("us.c", "int us(void) { return 100; }")
    commit(repo)
    repo.write("us.c", "int us(void) { return 200; }")
    run("sh", "-c", MAKE, cwd=repo.folder)
    assert "build/us.so is code that git does not track" in repo(*AGAINST, code=2, **either).out
    build = f"""test $(git rev-parse HEAD) = {git(repo, "rev-parse", "HEAD")} && mkdir -p build '../{outside.name}' &&
      cc $(cat flags) '{repo.folder}/us.c' -o '{repo.folder}/build/us.so' && cp build/us.so '../{outside.name}'"""
    before = contents(outside), contents(repo.folder)
    assert statuses(repo.cases(*AGAINST, "--build", build, code=1, **either)) == ["miss"]
    assert (contents(outside), contents(repo.folder)) == before
    assert "did not make it" in repo(*AGAINST, "--build", "true", code=2, **either).out


def test_a_filter_that_fails_costs_only_its_own_changed_files(repo):
    repo.write(".gitattributes", "*.bin filter=big\ntimes.lua filter=same\n")
    for name in ["a.bin", "unchanged.bin", "z.bin"]:
        repo.write(name, "1")
    prefix_script(repo, 'assert(io.open "unchanged.bin")')
    commit(repo)
    for key, value in {"smudge": "false", "clean": "cat", "required": "true"}.items():
        git(repo, "config", f"filter.big.{key}", value)
    repo.write("z.bin", "22")
    os.utime(repo.folder / "unchanged.bin", (1, 1))
    write_times(repo, "100, 300")
    results = repo.results(*AGAINST, code=1)
    assert statuses(results["cases"]) == ["pass", "miss"]
    assert ["z.bin" in warning for warning in results["warnings"]] == [True]


def test_a_temporary_folder_inside_the_repository(repo):
    write_times(repo, "100, 300")
    (repo.folder / "tmp").mkdir()
    cases = repo.cases(*AGAINST, env={"TMPDIR": str(repo.folder / "tmp")}, code=1)
    assert statuses(cases) == ["pass", "miss"] and not os.listdir(repo.folder / "tmp")


def test_the_next_run_removes_the_copy_of_one_that_was_killed(repo):
    repo.script('io.open("begun", "w"):close() gb.sleep(9)', "slow.lua")
    with repo.start("slow.lua", "--against", "HEAD") as killed:
        wait_until((repo.folder / "begun").exists)
        repo("é d")
        assert os.listdir(repo.env["TMPDIR"])
        killed.send_signal(signal.SIGKILL)
    wait_until(lambda: repo("é d") and not os.listdir(repo.env["TMPDIR"]))
