"""With no option, a case is set up again from another seed. Nothing outside it may show that."""

import sys

import pytest

BENCH = 'gb.bench { name = "b", timeout = 0.02, run = function()\n%s\nend }'
MAKE = 'local x, out = gb.tensor("f32", 64), gb.tensor("f32", 64)\n'
COPY = "\ngb.measure(function() out:copy_from(x) end, { check = { [out] = x } })"


def measured(gbrun, head, body, *args):
    done = gbrun(gbrun.script(head + "\n" + BENCH % body), "--json", "r.json", *args)
    [case] = gbrun.results("report", "r.json")["cases"]
    [measurement] = case["measurements"]
    assert measurement["proved"] and "changed inputs" in measurement["checks"]
    return measurement, done.out + done.err


@pytest.mark.parametrize(
    "effect", ['print "once"', 'io.write "once"', 'io.stderr:write "once"', 'say "once"']
)
def test_a_script_prints_once(gbrun, effect):
    measurement, output = measured(gbrun, "local say = print", MAKE + effect + COPY)
    assert output.count("once") == 1 and "fresh data" in measurement["checks"]


@pytest.mark.parametrize(
    "head,effect,is_set_up_again",
    [
        ("", 'io.open("log", "a"):write("x"):close()', True),
        ('local log = io.open("log", "w")', 'log:write("x"):flush()', True),
        (
            "",
            'io.open("log", "a"):write("x"):close(); assert(io.open("log"):read "a" == "x")',
            False,
        ),
        ("", 'os.execute "printf x >> log"', False),
        ("", 'pcall(os.execute, "printf x >> log")', None),
        ("", 'gb.library { file = "log.c" }:func("note", {})()', False),
    ],
)
def test_a_script_writes_once(gbrun, head, effect, is_set_up_again):
    gbrun.write(
        "log.c",
        '#include <stdio.h>\nvoid note(void) { FILE *f = fopen("log", "a"); fputc(120, f); fclose(f); }',
    )
    measurement, _ = measured(gbrun, head, MAKE + effect + COPY)
    assert gbrun.read("log") == "x"
    assert is_set_up_again in (None, "fresh data" in measurement["checks"])


def test_python_in_the_set_up_runs_once(plain):
    pytest.importorskip("numpy")
    plain.write("m.py", 'def note(x):\n    print("once")\n    open("log", "a").write("x")\n')
    head = 'local py = gb.python { file = "m.py", as = "numpy" }'
    _, output = measured(plain, head, MAKE + "py.note(x)" + COPY, "--python", sys.executable)
    assert (plain.read("log"), output.count("once")) == ("x", 1)


def test_a_library_keeps_the_first_instances_tensors(gbrun):
    gbrun.write(
        "plan.c",
        """#include <string.h>
        static const float *from; static float *to;
        void plan(const float *x, float *out) { from = x; to = out; }
        void run(void) { memcpy(to, from, 256); }""",
    )
    body = """local lib = gb.library { file = "plan.c" }
      lib:func("plan", { "const f32*", "f32*" })(x, out)
      local run = lib:func("run", {})
      gb.measure(function() run() end, { check = { [out] = x:clone() } })"""
    measured(gbrun, "", MAKE + body)


def test_an_output_as_long_as_the_data_makes_it_is_not_overrun(gbrun):
    gbrun.write(
        "k.c",
        "void small(const float *x, float *out, int n) { while (n--) if (*x++ < 0.1f) *out++ = x[-1]; }",
    )
    body = """local x, kept = gb.tensor("f32", 9001), {}
      for _, value in ipairs(x:values()) do kept[#kept + 1] = value < 0.1 and value or nil end
      local small = gb.library { file = "k.c" }:func("small", { "const f32*", "f32*", "i32" })
      local out = gb.tensor("f32", #kept)
      gb.measure(function() small(x, out, x.count) end, { check = { [out] = kept } })"""
    measured(gbrun, "", body, "--guard")


def test_inputs_that_python_draws_are_not_varied(plain):
    pytest.importorskip("numpy")
    plain.write("m.py", "import numpy\ndef draw(): return numpy.random.default_rng().random(64)")
    script = plain.script(
        'local py = gb.python { file = "m.py", as = "numpy" }\n'
        + BENCH % ('local x, out = py.draw(), gb.tensor("f64", 64)' + COPY)
    )
    [case] = plain.cases(script, "--vary-data", "--python", sys.executable)
    assert "varied data" not in case["measurements"][0]["checks"]
    assert "was not varied" in case["warnings"][0]


def test_a_modules_own_arrays_are_not_poisoned(plain):
    pytest.importorskip("numpy")
    plain.write(
        "m.py",
        """import itertools, numpy
arrays = [numpy.arange(64.0) for _ in range(3)]
turns = itertools.cycle(arrays)
def view(): return next(turns)[:]
def reference(): return numpy.arange(64.0)
def are_intact(): return all((each == reference()).all() for each in arrays)""",
    )
    script = plain.script("""local py = gb.python { file = "m.py", as = "numpy" }
      gb.bench { name = "a", run = function()
        gb.measure(function() return py.view() end, { returns = py.reference() }) end }
      gb.bench { name = "b", run = function() assert(py.are_intact()) end }""")
    returned, after = plain.cases(script, "--python", sys.executable, code=3)
    assert "does not write" in returned["message"] and after["status"] == "pass"


def test_an_input_may_go_through_a_file(gbrun):
    body = """x:save "x.npy"; local loaded = gb.load "x.npy"
      gb.measure(function() out:copy_from(loaded) end, { check = { [out] = x } })"""
    measured(gbrun, "", MAKE + body)
