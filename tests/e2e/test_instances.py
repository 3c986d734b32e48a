"""A case is opened more than once: by strict, by varied data, and as a leader of a tuned group."""

import sys

import pytest

from harness import statuses

BENCH = 'gb.bench { name = "b", timeout = 0.05, run = function()\n%s\nend }'
COPY = "gb.measure(function() out:copy_from(x) end, { check = { [out] = x } })"
MAKE = 'gb.tensor("f32", 64), gb.tensor("f32", 64)'


def checks(gbrun, head, body, *args):
    [case] = gbrun.cases(gbrun.script(head + "\n" + BENCH % body), *args)
    return [measurement.get("checks", []) for measurement in case["measurements"]]


SPIN = """#include <time.h>
static double now(void) {
  struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}
static void spin(double us) { for (double end = now() + us; now() < end;); }
"""


def test_leaders_are_set_up_and_timed_one_at_a_time(standin):
    standin.write(
        "k.c", "static int us; void configure(int n) { us = n; } int configured(void) { return us; }"
    )
    script = standin.script("""local lib = gb.library { file = "k.c" }
      local configure, configured = lib:func("configure", { "i32" }), lib:func("configured", {}, "i32")
      gb.bench { name = "b", axes = { gb.axis("us", { 220, 200, 240 }) }, tune = { "us" }, run = function(p)
        configure(p.us)
        gb.measure(function() gb.ops.sleep { seconds = configured() * gb.us } end)
      end }""")
    [best] = [case for case in standin.cases(script) if case.get("best")]
    assert best["id"] == "b/us=200"
    assert [side["median"] for side in best["rematch"]] == pytest.approx([200e-6, 220e-6, 240e-6])


def test_an_upset_in_the_rematch_has_to_hold_in_the_reverse_order(standin):
    script = standin.script("""local runs = { [100] = 0, [110] = 0 }
      gb.bench { name = "b", axes = { gb.axis("us", { 100, 110 }) }, tune = { "us" }, run = function(p)
        runs[p.us] = runs[p.us] + 1
        local us = p.us == 100 and runs[100] == 2 and 115 or p.us
        gb.measure(function() gb.ops.sleep { seconds = us * gb.us } end)
      end }""")
    assert [case.get("best") for case in standin.cases(script)] == [True, None]


PLACES = {
    "locals": ("local x, out", f"x, out = {MAKE}; {COPY}"),
    "globals": ("x, out = nil, nil", f"x, out = {MAKE}; {COPY}"),
    "a table": (
        "local t = {}",
        f"t.x, t.out = {MAKE}; "
        "gb.measure(function() t.out:copy_from(t.x) end, { check = { [t.out] = t.x } })",
    ),
    "a module": (
        "",
        f"local m = require 'm'; m.set({MAKE}); gb.measure(m.copy, {{ check = m.check() }})",
    ),
    "an object": (
        """local Class = {}; Class.__index = Class
        function Class:copy() self.out:copy_from(self.x) end
        local o = setmetatable({}, Class)""",
        f"o.x, o.out = {MAKE}; gb.measure(function() o:copy() end, {{ check = {{ [o.out] = o.x }} }})",
    ),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_second_instance_has_variables_of_its_own(gbrun, place):
    gbrun.write(
        "m.lua",
        """local x, out
        return { set = function(...) x, out = ... end, copy = function() out:copy_from(x) end,
          check = function() return { [out] = x } end }""",
    )
    [passed] = checks(gbrun, *PLACES[place], "--strict", "--vary-data")
    assert passed[-2:] == ["fresh data", "varied data"]


def test_a_second_instance_leaves_the_script_as_it_was(gbrun):
    script = gbrun.script(
        """print "top level"
      local log, runs, chain = io.open("log", "w"), 0
      for _ = 1, 100000 do chain = { chain } end
      local finalised = setmetatable({}, { __gc = function() print "finalised" end })
      local kept, paused = gb.tensor("f32", 64), coroutine.create(print)
      gb.bench { name = "b", timeout = 0.05, run = function()
        runs = runs + 1
        local x, out = %s
        assert(chain and finalised and paused and ("%%d"):format(kept.count) == "64")
        %s
        if runs > 1 then local _ <close>, file = kept, log; file:close() end
      end, after = function()
        gb.record("runs", runs); gb.record("kept", kept.count); assert(log:write "open")
      end }"""
        % (MAKE, COPY)
    )
    done = gbrun(script, "--strict", "--vary-data", "--json", "r.json")
    case, after = gbrun.load("r.json")["cases"]
    assert case["measurements"][0]["checks"][-2:] == ["fresh data", "varied data"]
    assert after["records"] == {"runs": 1, "kept": 64}
    assert done.out.count("top level") == done.out.count("finalised") == 1


def test_a_measurement_inside_a_coroutine_or_a_pcall_gets_fresh_data(gbrun):
    body = f"local x, out = {MAKE}; coroutine.wrap(function() {COPY} end)(); pcall(function() {COPY} end)"
    assert ["fresh data" in each for each in checks(gbrun, "", body, "--strict")] == [True, True]


def test_what_a_step_draws_does_not_move_the_numbers_after_it(gbrun):
    body = """local x, out = %s
      gb.measure(function() out:copy_from(x); %s end, { check = { [out] = x } })
      gb.record("next", math.random(1 << 40) + gb.tensor("i32", 1):get(0))"""
    first, second = (
        gbrun.cases(gbrun.script(BENCH % body % (MAKE, draws)))[0]["records"]
        for draws in ["", 'math.random(); gb.tensor("f32", 1)']
    )
    assert first == second


MEMO = (
    SPIN
    + """#include <string.h>
void copy(const void *x, void *out, int bytes, int remembers) {
  static char seen[64][256];
  static int count;
  int i = 0;
  while (i < count && memcmp(seen[i], x, bytes)) i++;
  if (i == count || !remembers) spin(2000);
  if (i == count && count < 64) memcpy(seen[count++], x, bytes);
  memcpy(out, x, bytes);
}"""
)
INPUTS = {
    "floats": 'gb.tensor("f32", 64)',
    "integers": 'gb.tensor("i32", 64, { fill = { uniform = { 0, 99 } } })',
    "worked out": 'gb.ops.scale { x = gb.tensor("f32", 64), scale = 3 }',
}
WARMED = """local copy = gb.library { file = "k.c" }:func("copy", { "const void*", "void*", "i32", "i32" })
  local x = %s
  local out = x:clone()
  local function f() copy(x, out, x.bytes, %d) end
  f()
  gb.measure(f, { check = { [out] = x }, strict = true })"""


@pytest.mark.parametrize("data", INPUTS)
def test_a_call_before_the_measurement_does_not_hide_a_remembered_answer(plain, data):
    plain.write("k.c", MEMO)
    [case] = plain.cases(plain.script(BENCH % WARMED % (INPUTS[data], 1)), code=3)
    assert "slower on data that it had not seen" in case["message"]
    assert "fresh data" in checks(plain, "", WARMED % (INPUTS[data], 0))[0]


def test_a_call_beforehand_on_integers_that_are_worked_out_leaves_it_unproved(plain):
    plain.write("k.c", MEMO)
    body = WARMED % ('gb.tensor("u8", 64):clone { dtype = "i32" }', 1)
    [case] = plain.cases(plain.script(BENCH % body))
    assert "leave that call out" in case["measurements"][0]["warnings"][-1]
    assert statuses(plain.cases(plain.script(BENCH % body.replace("  f()", "")), code=3)) == ["wrong"]


@pytest.mark.parametrize("kept_in", ["lua", "python"])
def test_a_call_beforehand_with_a_memory_elsewhere(plain, kept_in):
    plain.write(
        "m.py",
        "import time\nseen = set()\ndef copy(x, out):\n"
        "    if x.tobytes() not in seen: time.sleep(0.002)\n    seen.add(x.tobytes()); out[:] = x",
    )
    head = {
        "python": 'local copy = gb.python { file = "m.py", as = "numpy", needs = "numpy" }.copy',
        "lua": """local seen = {}
          local function copy(x, out)
            if not seen[x:get(0)] then gb.sleep(0.002) end
            seen[x:get(0)] = true; out:copy_from(x)
          end""",
    }[kept_in]
    body = f"""local x, out = {MAKE}; copy(x, out)
      gb.measure(function() copy(x, out) end, {{ check = {{ [out] = x }}, strict = true }})"""
    [case] = plain.cases(plain.script(f"{head} {BENCH % body}"), "--python", sys.executable, code=3)
    assert "slower on data that it had not seen" in case["message"]


def test_only_a_measurement_whose_data_was_varied_says_so(gbrun):
    body = """local x, out = gb.tensor("f32", 64, { fill = 1 }), gb.tensor("f32", 64)
      %s
      x = %s
      gb.measure(function() out:copy_from(x) end, { check = { [out] = x }, vary_data = true })"""
    for second, varied in [("x", False), ('gb.tensor("f32", 64)', True)]:
        found = checks(gbrun, "", body % (COPY, second))
        assert ["varied data" in each for each in found] == [False, varied]


def test_pairs_has_one_order_in_every_instance(gbrun):
    body = """local t, order = {}, {}
      for name, n in pairs(sizes) do t[name] = gb.tensor("f32", n); order[#order + 1] = name end
      assert(table.concat(order, " ") == "-1 2 1000 bias dst src weight")
      for name in pairs(t) do if name ~= "src" and name ~= "dst" then t[name] = nil end end
      gb.measure(function() t.dst:copy_from(t.src) end, { check = { [t.dst] = t.src } })"""
    head = "local sizes = { src = 9, dst = 9, bias = 9, weight = 9, [1000] = 9, [2] = 9, [-1] = 9 }"
    assert "fresh data" in checks(gbrun, head, body, "--strict")[0]


@pytest.mark.parametrize(
    "guarded",
    [
        "local ok, why = pcall(measure); set(0); assert(ok, why)",
        "local _ <close> = setmetatable({}, { __close = function() set(0) end }); measure()",
    ],
)
def test_a_second_instance_tears_nothing_down(gbrun, guarded):
    gbrun.write("k.c", "static int on; void set(int n) { on = n; } int get(void) { return on; }")
    head = """local lib = gb.library { file = "k.c" }
      local set, get = lib:func("set", { "i32" }), lib:func("get", {}, "i32")"""
    body = f"""local x, out = {MAKE}
      local function measure()
        gb.measure(function() if get() == 1 then out:copy_from(x) end end, {{ check = {{ [out] = x }} }})
      end
      set(1); {guarded}"""
    assert "fresh data" in checks(gbrun, head, body, "--strict")[0]


def test_a_second_instance_has_the_scripts_tensor_methods(gbrun):
    head = """local methods = getmetatable(gb.tensor("f32", 1))
      methods.__len = function(t) return t.count end"""
    body = f"local x, out = {MAKE}; assert(#x == 64 and getmetatable(x) == methods); {COPY}"
    assert "fresh data" in checks(gbrun, head, body, "--strict")[0]


def test_random_names_itself_in_an_error(gbrun):
    [case] = gbrun.cases(gbrun.script(BENCH % "math.random(0, -1)"), code=2)
    assert "to 'random' (interval is empty)" in case["message"]
