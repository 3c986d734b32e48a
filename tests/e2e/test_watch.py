"""gbrun watch, driven by saving files."""

import ctypes
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from test_against_layouts import HOOK

from harness import Watch, run, wait_until
from repositories import can_mount

SLEEP = """gb.bench { name = "b", run = function()
  gb.measure(function() gb.ops.sleep { seconds = %s * gb.us } end) %s end }"""


def lua(text):
    return 'local gb = require "gb"; ' + text


def ran(text):
    return re.findall(r"› (\w+)", text)


def test_each_case_is_shown_against_the_last_good_run_and_the_best(standin):
    with Watch(standin, standin.script(SLEEP % (100, ""))) as watch:
        assert "vs last" not in watch.until()
        assert re.search(r"-\d\d\.\d % faster +best", watch.save("s.lua", lua(SLEEP % (50, ""))))
        assert "wrong" in watch.save("s.lua", lua(SLEEP % (10, "gb.assert(false)")))
        slower = watch.save("s.lua", lua(SLEEP % (200, "")))
        assert re.search(r"\+(2\d\d|300)\.\d % slower +\+(2\d\d|300)\.\d % slower", slower)
        between = watch.save("s.lua", lua(SLEEP % (100, "")))
        assert re.search(r"-\d\d\.\d % faster +\+\d+\.\d % slower", between)


def test_it_goes_on_after_any_failure(gbrun):
    gbrun.write("boom.c", "void boom(void) { *(volatile int *)0 = 1; }")
    crash = 'gb.library { file = "boom.c" }:func("boom", {})()'
    with Watch(gbrun, gbrun.script(SLEEP % (1, ""))) as watch:
        watch.until()
        assert "s.lua:1:" in watch.save("s.lua", "local = 1")
        assert "1 crashed" in watch.save("s.lua", lua(SLEEP % (1, crash)))
        assert "does not compile" in watch.save("boom.c", "void boom(")
        assert "1 passed" in watch.save("boom.c", "void boom(void) {}")


def test_a_file_that_was_missing_is_noticed(gbrun):
    with Watch(gbrun, gbrun.script('require "part"; ' + SLEEP % (1, ""))) as watch:
        assert "1 error" in watch.until()
        assert "1 passed" in watch.save("part.lua", "return 1")


def test_only_what_read_a_file_runs_again(gbrun):
    gbrun.write("d é/part.lua", "return 1")
    gbrun.write("data.txt", "1")
    gbrun.script('require "part"; gb.bench { name = "one", run = print }', "d é/a.lua")
    gbrun.script(
        """gb.bench { name = "before", run = print }
        gb.bench { name = "reads", run = function() print("got", io.open("data.txt"):read "a") end }""",
        "d é/b.lua",
    )
    with Watch(gbrun, "d é") as watch:
        assert ran(watch.until()) == ["one", "before", "reads"]
        gbrun.write("d é/unrelated.txt", "")
        gbrun.write("data.txt", "1")
        assert ran(watch.save("d é/part.lua", "return 2")) == ["one"]
        again = watch.save("data.txt", "22")
        assert ran(again) == ["reads"] and "got\t22" in again


def test_a_kernel_reruns_the_benchmarks_that_use_it(standin):
    kernel = '#include "%s.h"\n__global__ void k() {}'
    for name in "abc":
        standin.write(f"{name}.cu", kernel % name)
        standin.write(f"{name}.h", "")
    script = standin.script("""local a = gb.kernel { file = "a.cu", name = "k" }
      local function use(k) k:launch { grid = 1, block = 1 } end
      local function b() use(gb.kernel { file = "b.cu", name = "k" }) end
      local function c() gb.cache("c", function() use(gb.kernel { file = "c.cu", name = "k" }) end) end
      for _, each in ipairs { { "b1", b }, { "a", function() use(a) end }, { "b2", b }, { "c1", c }, { "c2", c } } do
        gb.bench { name = each[1], run = each[2] } end""")
    with Watch(standin, script) as watch:
        everything = ran(watch.until())
        assert ran(watch.save("a.h", "// 1")) == ["a"]
        assert ran(watch.save("b.h", "// 1")) == ["b1", "b2"]
        assert ran(watch.save("c.h", "// 1")) == ["c1", "c2"]
        assert "2 errors" in watch.save("b.h", "int (")
        assert "2 passed" in watch.save("b.h", "")
        assert "does not compile" in watch.save("a.h", "int (")
        assert ran(watch.save("a.h", "")) == everything


def test_it_follows_renames_links_and_folders_made_anew(gbrun):
    def text(number):
        return f'print("version {number}")'

    gbrun.write("real/part.lua", text(1))
    (gbrun.folder / "part.lua").symlink_to("real/part.lua")
    with Watch(
        gbrun, gbrun.script('require "part"; gb.bench { name = "b", run = print }')
    ) as watch:
        watch.until()
        for number in (2, 3):
            os.rename(gbrun.folder / gbrun.write("t", text(number)), gbrun.folder / "real/part.lua")
            assert f"version {number}" in watch.until()
        run("rm", "-r", gbrun.folder / "real")
        assert "1 error" in watch.until()
        gbrun.write("real/part.lua", text(4))
        watch.until("version 4")
        watch.until()


def test_a_save_cancels_the_run(gbrun):
    slow = 'gb.bench { name = "b", run = function() print "begun"; gb.sleep(100) end }'
    with Watch(gbrun, gbrun.script(slow)) as watch:
        watch.until("begun")
        text = watch.save("s.lua", lua(SLEEP % (1, "")))
        assert "cancelled" in text and "1 passed" in text and " hung" not in text


def test_a_file_that_the_script_writes_starts_no_run(gbrun):
    body = """gb.bench { name = "b", axes = { gb.axis("i", { 1, 2, 3 }) }, run = function(p)
      local log = io.open("log.lua", "a"); log:write "-- more\\n"; log:close(); dofile "log.lua" end }"""
    with Watch(gbrun, gbrun.script(body)) as watch:
        assert "3 passed" in watch.until()
        assert "3 passed" in watch.save("s.lua", lua(body + " "))
    assert gbrun.read("log.lua").count("more") == 6


def test_files_that_never_stay_the_same_let_it_rest(gbrun):
    script = gbrun.script("""for _, name in ipairs { "a", "b" } do gb.bench { name = name, run = function()
      io.open("/proc/uptime"):read "a"; os.execute "echo $$ > pid"; io.open("pid"):read "a" end } end""")
    with Watch(gbrun, script) as watch:
        assert watch.until().count("changed") < 8


def test_a_generated_file_that_is_saved_between_runs_counts(plain):
    script = plain.script("""gb.bench { name = "b", run = function()
      print("read", io.open("pid"):read "l"); os.execute "echo $$ > pid" end }""")
    plain.write("pid", "0")
    with Watch(plain, script) as watch:
        assert "pid is rewritten in every run" in watch.until()
        assert "read\tmine" in watch.save("pid", "mine")


def test_saves_during_slow_cases_never_make_it_deaf(plain):
    script = plain.script("""gb.bench { name = "b", axes = { gb.axis("i", { 1, 2 }) }, run = function()
      print("read", dofile "value.lua"); os.execute "sleep 0.3" end }""")
    plain.write("value.lua", "return 0")
    with Watch(plain, script) as watch:
        watch.until("read\t0")
        for value in range(1, 21):
            plain.write("value.lua", f"return {value}")
            time.sleep(0.3)
        watch.until("read\t20")
        assert "watching 2 files" in watch.until()


def without_inotify(limit):
    """The limit is that of a user namespace made for the watch."""

    def enter():
        user = os.getuid()
        ctypes.CDLL(None).unshare(0x10000000)
        Path("/proc/self/uid_map").write_text(f"0 {user} 1")
        Path(f"/proc/sys/user/max_inotify_{limit}").write_text("0")

    return enter


@pytest.mark.parametrize("limit", ["instances", "watches"])
def test_it_polls_where_it_cannot_be_told(plain, limit):
    if not can_mount():
        pytest.skip("this system allows no user namespace")
    script = plain.script('gb.bench { name = "b", run = function() gb.sleep(require "pause") end }')
    with Watch(plain, script, preexec_fn=without_inotify(limit)) as watch:
        assert "1 file by polling" in watch.until()
        plain.write("pause.lua", "print 'begun' return 100")
        watch.until("begun")
        text = watch.save("pause.lua", "return 0")
        assert "cancelled" in text and "1 passed" in text


@pytest.mark.parametrize("place", ["s/later.py", "elsewhere/later/__init__.py"])
def test_an_import_that_is_created_later(plain, place):
    plain.write("s/top.py", "try:\n from later import get\nexcept ImportError:\n get = lambda: 0")
    script = """local py = gb.python { file = "top.py", as = "numpy" }
      gb.bench { name = "b", run = function() print("got", py.get()) end }"""
    env = {"PYTHONPATH": str(plain.folder / "elsewhere")}
    plain.script(script, "s/s.lua")
    with Watch(plain, "s/s.lua", "--python", sys.executable, env=env) as watch:
        assert "got\t0" in watch.until()
        plain.write(place, "def get(): return 1")
        watch.until("got\t1")
        watch.until()


def test_a_package_behind_an_import_hook_is_followed(plain):
    plain.write("s/top.py", HOOK.replace("TOP", str(plain.folder)) + "from flat import get")
    plain.write("flat/__init__.py", "def get(): return 0")
    script = """local py = gb.python { file = "top.py", as = "numpy" }
      gb.bench { name = "b", run = function() print("got", py.get()) end }"""
    with Watch(plain, plain.script(script, "s/s.lua"), "--python", sys.executable) as watch:
        assert "got\t0" in watch.until()
        assert "got\t1" in watch.save("flat/__init__.py", "def get(): return 1")


def test_what_options_name_is_followed(gbrun):
    gbrun.write("l.c", "int other(void); int get(void) { return other() + FORCED; }")
    gbrun.write("more/other.c", '#include "n.h"\nint other(void) { return N; }')
    gbrun.write("more/n.h", "#define N 1")
    gbrun.write("forced.h", "#define FORCED 10")
    script = gbrun.script("""gb.bench { name = "b", run = function()
      local library = gb.library { file = "l.c", options = { "more/other.c", "-include", "forced.h" } }
      print("got", library:func("get", {}, "i32")()) end }""")
    with Watch(gbrun, script) as watch:
        assert "got\t11" in watch.until()
        assert "got\t12" in watch.save("more/n.h", "#define N 2")
        assert "got\t22" in watch.save("forced.h", "#define FORCED 20")
        assert "got\t23" in watch.save("more/other.c", "int other(void) { return 3; }")


def test_a_rebuilt_library_is_loaded_anew(gbrun):
    def build(value):
        gbrun.write("l.c", f"int get(void) {{ return {value}; }}")
        run("cc", "-shared", "-fPIC", "l.c", "-o", "l.so", cwd=gbrun.folder)

    build(1)
    script = gbrun.script("""local get = gb.library { file = "l.so" }:func("get", {}, "i32")
      gb.bench { name = "b", run = function() print("got", get()) end }""")
    with Watch(gbrun, script) as watch:
        assert "got\t1" in watch.until()
        build(2)
        watch.until("got\t2")
        watch.until()


@pytest.mark.parametrize("place", ["helper.py", "elsewhere/helper.py"])
def test_python_files_are_imported_anew(plain, place):
    plain.write("s/top.py", "import helper\ndef get(): return helper.VALUE")
    plain.write(place if "/" in place else "s/" + place, "VALUE = 1")
    script = """local py = gb.python { file = "top.py", as = "numpy" }
      gb.bench { name = "b", run = function() print("got", py.get()) end }"""
    env = {"PYTHONPATH": str(plain.folder / "elsewhere"), "PYTHONDONTWRITEBYTECODE": ""}
    with Watch(
        plain, plain.script(script, "s/s.lua"), "--python", sys.executable, env=env
    ) as watch:
        assert "got\t1" in watch.until()
        before = set(watch.processes())
        for value in (2, 3):
            assert f"got\t{value}" in watch.save(
                place if "/" in place else "s/" + place, f"VALUE = {value}"
            )
        assert "/" in place or set(watch.processes()) == before


def test_it_rests_and_does_not_grow(plain):
    body = (
        'gb.bench { name = "b", run = function() gb.tensor("f32", 2^16); gb.record("i", %d) end }'
    )
    with Watch(plain, plain.script(body % -1)) as watch:
        watch.until()
        sizes = []
        for i in range(1000):
            assert "1 passed" in watch.save("s.lua", lua(body % i))
            if i in (50, 950):
                sizes.append((watch.megabytes(), len(os.listdir(f"/proc/{watch.process.pid}/fd"))))
        assert sizes[1][0] < sizes[0][0] + 1 and sizes[1][1] == sizes[0][1]
        wait_until(lambda: all(fields[0] == "S" for fields in watch.processes().values()))
        ticks = watch.ticks()
        with pytest.raises(subprocess.TimeoutExpired):
            watch.process.wait(1)
        assert watch.ticks() == ticks


def test_what_a_watch_cannot_do_is_refused(gbrun):
    script = gbrun.script(SLEEP % (1, ""))
    assert "does not apply to gbrun watch" in gbrun("watch", script, "--json", "r", code=2).err
    assert "one device" in gbrun("watch", script, "-d", "0,1", code=2).err
    gbrun.script(SLEEP % (1, ""), "watch/s.lua")
    assert "1 passed" in gbrun("watch").out
