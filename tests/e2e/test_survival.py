import json
import os
import random
import resource
import shutil
import signal
import subprocess
import time
import xml.etree.ElementTree as xml

import pytest

from harness import ROOT, statuses, wait_until

LIBRARY = """#include <stdlib.h>
void segfault(void) { *(volatile int *)0 = 1; }
void aborts(void) { abort(); }
void exits(void) { exit(0); }
float peek(const float *x, int i) { return x[i]; }"""

# Each case notes that it ran, and waits at the one that the file "stop" names.
MARKING = """gb.bench { name = "first", run = function() end }
gb.bench { name = "b", axes = { gb.axis("i", gb.range(1, 5)) }, run = function(p)
  io.open("ran", "a"):write(p.i):close()
  while p.i == 3 and io.open("stop") do gb.sleep(0.05) end
  gb.record("x", (require "helper"))
end, after = function(results) gb.expect("count", #results, "==", 5) end }"""


def middle_case(body):
    return (
        """gb.bench { name = "b", axes = { gb.axis("i", {1, 2, 3}) }, run = function(p)
      if p.i == 2 then %s end end }"""
        % body
    )


def processes_in(folder):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            found += [pid] if os.readlink(f"/proc/{pid}/cwd") == str(folder) else []
        except OSError:
            continue
    return found


def calling(name):
    return 'gb.library { file = "f.c" }:func("%s", {})()' % name


@pytest.mark.parametrize(
    "body,status,says",
    [
        (calling("segfault"), "crash", "Segmentation fault"),
        (calling("aborts"), "crash", "Aborted"),
        (calling("exits"), "crash", "exited with code 0"),
        ("while true do end", "hang", "running the case"),
        (
            "while true do pcall(function() while true do print 'x'; gb.sleep(0.01) end end) end",
            "hang",
            "1 s",
        ),
        ("gb.measure(function() while true do end end)", "hang", "measuring"),
        ("os.execute 'sleep 9'", "hang", "1 s"),
        ("os.exit(0)", "error", "os.exit"),
    ],
)
def test_a_fault_costs_one_case(gbrun, body, status, says):
    gbrun.write("f.c", LIBRARY)
    cases = gbrun.cases(
        gbrun.script(middle_case(body)), "--case-timeout", "1", code=2 if status == "error" else 4
    )
    assert statuses(cases) == ["pass", status, "pass"] and says in cases[1]["message"]
    wait_until(lambda: not processes_in(gbrun.folder))


def test_guard_catches_a_stray_read(gbrun):
    gbrun.write("f.c", LIBRARY)
    script = gbrun.script(
        middle_case(
            'gb.library { file = "f.c" }:func("peek", {"const f32*", "i32"}, "f32")(gb.tensor("f32", 64), 64)'
        )
    )
    assert statuses(gbrun.cases(script)) == ["pass"] * 3
    assert statuses(gbrun.cases(script, "--guard", code=4)) == ["pass", "crash", "pass"]


def test_a_long_measurement_is_no_hang(gbrun):
    script = gbrun.script(
        middle_case("gb.measure(function() gb.sleep(0.01) end, { target_samples = 150 })")
    )
    assert statuses(gbrun.cases(script, "--case-timeout", "1")) == ["pass"] * 3


def test_hangs_outside_cases(gbrun):
    gbrun.script("io.open('loads', 'a'):write('x'):close(); while true do end", "d/1.lua")
    gbrun.script(
        'gb.bench { name = "b", run = print, after = function() while true do end end }', "d/2.lua"
    )
    gbrun.script(
        """keep = setmetatable({}, { __gc = function() while true do end end })
      gb.bench { name = "b", run = print }""",
        "d/3.lua",
    )
    gbrun.script('gb.bench { name = "b", run = print }', "d/4.lua")
    assert statuses(gbrun.cases("d", "--case-timeout", "1", code=4)) == [
        "hang",
        "pass",
        "hang",
        "pass",
        "pass",
    ]
    assert gbrun.read("loads") == "x"


def test_a_list_of_cases_that_changes_on_restart(gbrun):
    script = gbrun.script("""local log = io.open("loads", "a"); log:write "x"
      gb.bench { name = "b", axes = { gb.axis("i", {0, log:seek "end"}) },
        run = function() os.execute "kill -9 $PPID" end }""")
    cases = gbrun.cases(script, code=4)
    assert statuses(cases) == ["crash", "error"] and "other cases each time" in cases[1]["message"]


def start_and_stop(gbrun, number, *args):
    gbrun.write("helper.lua", "return 1")
    gbrun.write("stop", "")
    gbrun.write("ran", "")
    process = gbrun.start(gbrun.script(MARKING), "--json", "r.json", *args)
    wait_until(lambda: gbrun.read("ran") == "123")
    wait_until(lambda: gbrun.read("r.json.journal").count("\ncase ") == 3)
    process.send_signal(number)
    process.communicate()
    wait_until(lambda: not processes_in(gbrun.folder))
    os.remove(gbrun.folder / "stop")
    return process.returncode


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_writes_every_report(gbrun, number):
    assert start_and_stop(gbrun, number, "--junit", "r.xml", "--html", "r.html") == 128 + number
    assert [case["id"] for case in gbrun.load("r.json")["cases"]] == ["first", "b/i=1", "b/i=2"]
    assert xml.parse(gbrun.folder / "r.xml").getroot().get("errors") == "1"
    assert "Interrupted" in gbrun.read("r.html")
    gbrun("s.lua", "--json", "r.json", "--resume")
    assert gbrun.read("ran") == "123345"


def test_resume_runs_only_what_is_missing(gbrun):
    gbrun.write("r.json", "earlier results")
    start_and_stop(gbrun, signal.SIGKILL)
    assert gbrun.read("r.json") == "earlier results"
    with open(gbrun.folder / "r.json.journal", "a") as journal:
        journal.write('case 0{"id":"b/i=3","scr')
    gbrun("s.lua", "--json", "r.json", "--resume")
    assert gbrun.read("ran") == "123345" and statuses(gbrun.load("r.json")["cases"]) == ["pass"] * 7
    assert not (gbrun.folder / "r.json.journal").exists()


@pytest.mark.parametrize(
    "edited,args,says",
    [
        ("s.lua", [], "s.lua changed"),
        ("helper.lua", [], "helper.lua changed"),
        (None, ["--seed", "2"], "options changed"),
        (None, ["helper.lua"], "scripts changed"),
    ],
)
def test_resume_refuses_a_change(gbrun, edited, args, says):
    start_and_stop(gbrun, signal.SIGKILL)
    journal = gbrun.read("r.json.journal")
    if edited:
        gbrun.write(edited, gbrun.read(edited) + " ")
    assert says in gbrun("s.lua", "--json", "r.json", "--resume", *args, code=2).err
    assert gbrun.read("r.json.journal") == journal


def test_resume_refuses_a_changed_header(gbrun):
    gbrun.write("f.c", '#include "f.h"\nvoid f(void) {}')
    gbrun.write("f.h", "")
    script = gbrun.script(
        middle_case(
            calling("f")
            + '''; os.execute "kill -TERM $(awk '{print $4}' /proc/$PPID/stat); sleep 5"'''
        )
    )
    gbrun(script, "--json", "r.json", code=128 + signal.SIGTERM)
    gbrun.write("f.h", "\n")
    assert "f.h changed" in gbrun(script, "--json", "r.json", "--resume", code=2).err


@pytest.mark.parametrize("seed", range(6))
def test_killed_at_random_moments(plain, seed):
    script = plain.script("""for b = 1, 4 do gb.bench { name = "b" .. b, tune = { "j" },
      axes = { gb.axis("i", gb.range(1, 10)), gb.axis("j", {1, 2}) }, target_samples = 10,
      run = function() gb.sleep(0.002); gb.measure(function() end) end,
      after = function(results) gb.expect("count", #results, "==", 20) end } end""")
    moments = random.Random(seed)
    for _ in range(8):
        process = plain.start(
            script, "--json", "r.json", "--resume", stdout=subprocess.DEVNULL, stderr=None
        )
        time.sleep(moments.uniform(0, 0.08))
        process.kill()
        process.wait()
        wait_until(lambda: not processes_in(plain.folder))
    plain(script, "--json", "r.json", "--resume")
    cases = plain.load("r.json")["cases"]
    assert [case["id"] for case in cases] == plain.ids(script)
    assert sum("best" in case for case in cases) == 40


def test_two_runs_cannot_share_a_results_file(gbrun):
    script = gbrun.script(middle_case("io.open('up', 'w'):close(); gb.sleep(9)"))
    first = gbrun.start(script, "--json", "r.json")
    wait_until((gbrun.folder / "up").exists)
    assert "another gbrun" in gbrun(script, "--json", "r.json", code=2).err
    first.terminate()
    first.communicate()


@pytest.mark.parametrize("limit", [2000, 30000])
def test_a_full_disk_leaves_the_old_file(gbrun, limit):
    script = gbrun.script(
        'gb.bench { name = "b", axes = { gb.axis("i", gb.range(1, 50)) }, run = function() end }'
    )
    for name in ["r.json", "r.html"]:
        gbrun.write(name, "old")
    done = gbrun(
        script,
        "--json",
        "r.json",
        "--html",
        "r.html",
        "--seed",
        "0" * limit,
        code=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit + 900, limit + 900)),
    )
    assert "cannot write" in done.text
    assert gbrun.read("r.json") == gbrun.read("r.html") == "old"
    assert not list(gbrun.folder.glob(".*"))


def test_a_full_device_and_a_closed_pipe(gbrun):
    script = gbrun.script(middle_case(""))
    assert "No space left" in gbrun(script, "--csv", "/dev/full", code=2).err
    reader, writer = os.pipe()
    os.close(reader)
    assert (
        "cannot write to standard output"
        in gbrun(script, "--json", "r.json", stdout=writer, code=2).err
    )
    assert len(gbrun.load("r.json")["cases"]) == 3


def test_too_many_cases(gbrun):
    script = gbrun.script("""local many = gb.range(1, 1000)
      gb.bench { name = "b", axes = { gb.axis("i", many), gb.axis("j", many), gb.axis("k", many) }, run = print }""")
    assert "the limit is 10000000" in gbrun(script, code=2).out
    assert len(gbrun.cases(script, "-a", "i=1", "-a", "j=1", "-a", "k=1,2")) == 2


def test_the_format_1_journal_resumes(gbrun):
    for name in ["sample.lua", "format-1.journal"]:
        shutil.copy(ROOT / "tests/samples" / name, gbrun.folder)
    lines = gbrun.read("format-1.journal").splitlines()
    start = json.loads(lines[0].split(" ", 1)[1])
    start["device"] = gbrun.results("sample.lua", "-b", "none", code=5)["devices"][0]["name"]
    gbrun.write("r.json.journal", "\n".join(["start " + json.dumps(start), *lines[1:], ""]))
    gbrun("sample.lua", "--json", "r.json", "--resume")
    cases = gbrun.load("r.json")["cases"]
    assert [case["id"] for case in cases] == gbrun.ids("sample.lua")
    kept = [json.loads(line[6:]) for line in lines if line.startswith("case ")]
    assert [c["measurements"] for c in kept] == [
        c["measurements"] for c in cases if c["id"] != "tuned/after"
    ][: len(kept)]
    assert len(kept) == 3 and sum("best" in case for case in cases) == 1
