"""Results that could be lost or mixed while the exit code says that all is well."""

import csv
import json
import os

import pytest

from harness import statuses


@pytest.mark.parametrize("closed", [[1], [2], [0, 1, 2]])
def test_a_closed_standard_descriptor(gbrun, closed):
    def close():
        for descriptor in closed:
            os.close(descriptor)

    script = gbrun.script('gb.bench { name = "b", run = function() print "text" end }')
    gbrun(script, "--json", "r.json", "--csv", "r.csv", preexec_fn=close)
    assert statuses(gbrun.load("r.json")["cases"]) == ["pass"]
    assert len(gbrun.read("r.csv").splitlines()) == 2
    gbrun(script, "--json", "-", preexec_fn=close, code=2 if 1 in closed else 0)


@pytest.mark.parametrize("edited", ["s.lua", "helper.lua"])
def test_an_edit_does_not_enter_with_a_new_worker(gbrun, edited):
    gbrun.write("helper.lua", "return 1")
    script = """require "helper"
      gb.bench { name = "b", axes = { gb.axis("i", {1, 2, 3}) }, run = function(p)
        if p.i == 2 then io.open("%s", "a"):write(" "):close(); os.execute "kill -9 $PPID" end
      end }"""
    cases = gbrun.cases(gbrun.script(script % edited), code=4)
    assert statuses(cases) == ["pass", "crash", "error"]
    assert f"{edited} was edited during the run" in cases[2]["message"]


def test_a_file_that_cases_read_in_two_versions_is_warned_of(gbrun):
    script = gbrun.script("""gb.bench { name = "b", axes = { gb.axis("i", {1, 2}) }, run = function(p)
        gb.tensor("f32", p.i):save "x.npy"
        gb.load "x.npy"
      end }""")
    assert gbrun.results(script)["warnings"] == ["x.npy changed during the run, and was read again"]


@pytest.mark.parametrize("mebibytes,status", [(70, "pass"), (256, "error")])
def test_what_is_written_can_be_read(plain, mebibytes, status):
    script = f"""gb.bench {{ name = "b", run = function()
      for i = 1, {mebibytes} do gb.record("r" .. i, ("x"):rep(1 << 20)) end
    end }}"""
    plain(plain.script(script), "-q", "--json", "r.json", code=0 if status == "pass" else 2)
    plain("report", "r.json", "-q", "--junit", "r.xml")
    assert ("at most 256 MiB" in plain.read("r.xml")) == (status == "error")


def test_csv_keeps_every_record(plain):
    script = plain.script("""gb.bench { name = "b", axes = { gb.axis("i", gb.range(1, 6)) }, run = function(p)
      for n = 1, 1000 do gb.record(p.i .. "." .. n, n) end
    end }""")
    plain(script, "-q", "--csv", "r.csv")
    rows = list(csv.DictReader(plain.read("r.csv").splitlines()))
    assert rows[4]["record:5.1000"] == "1000" and rows[4]["other record:"] == ""
    assert json.loads(rows[5]["other record:"]) == {f"6.{n}": n for n in range(1, 1001)}


TIMED = {"name": "a", "mode": "cold", "timer": "cupti", "median": 1}
CASE = {"id": "a", "script": "s.lua", "bench": "a", "status": "pass", "measurements": [TIMED]}


@pytest.mark.parametrize(
    "cases,says",
    [
        ([{**CASE, "measurements": "x"}], "are not a list"),
        ([{**CASE, "measurements": [{**TIMED, "median": 0}]}], "a median of 0"),
        ([{**CASE, "measurements": [TIMED, TIMED]}], "is there twice"),
        ([CASE, CASE], "is there twice"),
    ],
)
def test_compare_refuses_what_is_no_result(gbrun, cases, says):
    for name, listed in {"good.json": [CASE], "bad.json": cases}.items():
        gbrun.write(name, json.dumps({"format": 1, "devices": [{"name": "G"}], "cases": listed}))
    for pair in [["good.json", "bad.json"], ["bad.json", "good.json"]]:
        refusal = gbrun("compare", *pair, code=2).err
        assert says in refusal and "bad.json" in refusal
