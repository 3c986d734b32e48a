"""Times that would mislead about a real call, on the stand-in, whose clock is exact."""

import pytest

KERNELS = """local function sleep(us) gb.ops.sleep { seconds = us * gb.us } end
local function kernel(name)
  local k = gb.kernel { source = 'extern "C" __global__ void ' .. name .. "() {}", name = name }
  return function() k:launch { grid = 1, block = 1 } end
end
"""


def script(gbrun, body):
    return gbrun.script(KERNELS + 'gb.bench { name = "b", run = function() %s end }' % body)


def measurements(gbrun, body, *args, **options):
    [case] = gbrun.cases(script(gbrun, body), *args, **options)
    return case["measurements"]


def microseconds(found):
    return [1e6 * m["median"] for m in found]


def warnings(measurement):
    return "\n".join(measurement.get("warnings", []))


SLOW_HOST = "function() gb.sleep(2 * gb.ms) sleep(10) end"


def test_the_hosts_time_is_stored_and_shown_where_it_bounds_a_loop(standin):
    [timed] = measurements(standin, f"gb.measure({SLOW_HOST})")
    assert timed["host_seconds"] >= 2e-3 and microseconds([timed]) == pytest.approx([10])
    assert "a loop would be bound by the host" in warnings(timed)
    assert " host " in standin("s.lua").out
    [timed] = measurements(
        standin, "gb.measure(function() sleep(1e5) end, { target_samples = 10 })"
    )
    assert timed["host_seconds"] > 0 and "host" not in standin("s.lua").out


def test_a_contrast_says_when_a_loop_has_another_order(standin):
    body = f'gb.contrast {{ {{ "a", function() sleep(%d) end }}, {{ "b", {SLOW_HOST} }} }}'
    second = measurements(standin, body % 20)[1]
    assert second["verdict"] == "faster" and "'a' would be faster than 'b'" in warnings(second)
    assert "order" not in warnings(measurements(standin, body % 5)[1])


def test_only_a_gate_waits_for_a_verdict_at_the_tolerance(standin):
    body = """gb.contrast({ { "a", function() sleep(1000) end },
      { "b", function() sleep(1009 + 2 * math.random()) end } }, { %s })"""
    plain, gated = (measurements(standin, body % o, code=None)[1] for o in ("", "gate = true"))
    assert (plain["verdict"], plain["stop"]) == ("unclear", "precision")
    assert plain["samples"] < gated["samples"]


@pytest.mark.parametrize("strict,us", [([], 21), (["--strict"], 28)])
def test_a_side_that_waits_is_compared_without_the_hosts_time(standin, strict, us):
    body = """local x = gb.tensor("f32", 1)
      gb.contrast { { "held", function() sleep(25) sleep(25) end },
                    { "waits", function() sleep(10) x:get(0) sleep(10) end, { sync = true } } }"""
    found = measurements(standin, body, *strict, env={"STANDIN_HOST_GAP": "8000"})
    assert microseconds(found) == pytest.approx([50, us])
    assert ("'waits' is not held" in warnings(found[1])) == (not strict)


def test_more_launches_than_the_queue_takes_have_the_gpus_time(standin):
    body = "gb.measure(function() for _ = 1, 2000 do sleep(4) end end, { target_samples = 10 })"
    [timed] = measurements(standin, body, env={"STANDIN_HOST_GAP": "20000"})
    assert microseconds([timed]) == pytest.approx([8000], 0.01)
    assert "more launches than" in warnings(timed) and "waited" not in warnings(timed)


@pytest.mark.parametrize("timer,us", [([], 51), (["--timer", "cupti"], 1)])
@pytest.mark.parametrize("name", ["half_seen", "half_seen_on_its_own_stream"])
def test_events_notice_what_the_trace_misses(standin, name, timer, us):
    found = measurements(standin, f'gb.measure(kernel "{name}")', "--mode", "cold,warm", *timer)
    assert microseconds(found) == pytest.approx([us, us])
    assert all("CUPTI has no record" in warnings(timed) for timed in found)


def test_calls_that_would_overlap_are_kept_apart(standin):
    [timed] = measurements(standin, 'gb.measure(kernel "overlaps")', "--mode", "batch")
    assert microseconds([timed]) == pytest.approx([21], 0.01) and "overlap" in warnings(timed)


UNEVEN = """local calls = 0
local function uneven()
  calls = calls + 1
  for _ = 1, calls %% %d == 0 and 9 or 1 do sleep(%d) end
end
"""


@pytest.mark.parametrize("period", [2, 3, 8])
@pytest.mark.parametrize("mode", ["cold", "warm", "batch", "graph"])
def test_calls_that_differ_cost_their_average(standin, mode, period):
    [timed] = measurements(standin, UNEVEN % (period, 600) + "gb.measure(uneven)", "--mode", mode)
    assert microseconds([timed]) == pytest.approx([600 * (1 + 8 / period)], 0.002)
    assert "on average" in warnings(timed)


def test_so_they_do_in_a_contrast_and_on_the_cpu(standin):
    body = (
        UNEVEN % (8, 300) + 'gb.contrast { { "even", function() sleep(300) end }, { "b", uneven } }'
    )
    assert measurements(standin, body)[1]["speedup"] == pytest.approx(0.5)
    assert [m["period"] for m in measurements(standin, body, "-d", "cpu", "--timeout", 2)] == [8, 8]


@pytest.mark.parametrize("phase", [0, 1])
@pytest.mark.parametrize(
    "args", [["--mode", "cold"], ["--mode", "batch"], ["-d", "cpu"], ["--strict"]]
)
def test_calls_that_alternate_are_not_taken_for_a_cheat(standin, args, phase):
    body = (UNEVEN % (2, 300)).replace("calls = 0", f"calls = {phase}")
    body += """local x, y = gb.tensor("f32", 1024), gb.tensor("f32", 1024)
      gb.measure(function() uneven() gb.ops.copy { src = x, dst = y } end, { check = { [y] = x }, timeout = 0.5 })"""
    assert measurements(standin, body, *args)[0]["proved"]


def test_a_batch_or_a_rare_call_that_overflows_is_no_wait(standin):
    body = """local calls = 0 gb.measure(function() calls = calls + 1
      for _ = 1, calls % 4 == 0 and 1500 or 100 do sleep(1) end end, { target_samples = 10 })"""
    found = measurements(
        standin, body, "--mode", "batch,graph,warm", env={"STANDIN_HOST_GAP": "5000"}
    )
    assert microseconds(found[1:]) == pytest.approx([450, 450], 0.01)
    assert not any("wait" in warnings(timed).replace("GPU's waits", "") for timed in found)


def test_a_coarse_timers_step_is_found_and_is_in_the_interval(standin):
    body, events = "gb.measure(function() sleep(4) end)", ["--timer", "events"]
    [timed] = measurements(standin, body, *events, env={"STANDIN_EVENT_STEP": "1024"})
    assert timed["tick"] == pytest.approx(1.024e-6, 1e-3)
    assert timed["ci_hi"] - timed["median"] >= 1.02e-6
    [timed] = measurements(standin, body, *events, env={"STANDIN_EVENT_STEP": "32"})
    assert timed["tick"] == pytest.approx(32e-9)


def test_restore_costs_no_mode_and_no_time(standin):
    body = 'gb.measure(function() sleep(10) end, { restore = { gb.tensor("f32", 64) }, timeout = 0.2 })'
    modes = ["batch", "graph", "cold_graph", "sustained"]
    found = measurements(standin, body, "--mode", ",".join(modes))
    assert [m["mode"] for m in found] == modes and microseconds(found) == pytest.approx([10] * 4)


def test_a_function_that_cannot_be_captured_keeps_its_other_times(standin):
    body = 'local x = gb.tensor("f32", 1) gb.measure(function() x:fill(1) x:get(0) end)'
    [timed] = measurements(standin, body, "--mode", "cold_graph,graph,warm")
    assert timed["mode"] == "warm"
    for mode in ["graph", "cold_graph"]:
        assert f"no {mode} time: a graph cannot hold a wait for the GPU" in warnings(timed)


MAKES = """gb.bench { name = "b", axes = { gb.axis("n", { %d, 500 }) },
  tune = { "n", minimize = "peak_bytes" }, run = function(p)
  local r = gb.measure(function() return gb.tensor("f32", p.n / 2), gb.tensor("f32", p.n / 2) end,
    { target_samples = 10 })
  gb.expect("memory", r.peak_bytes, "<=", 4000)
end }"""


def test_memory_is_a_result(standin):
    out = standin(standin.script(MAKES % 1000), "--json", "main.json").out
    cases = standin.load("main.json")["cases"]
    assert [(c["measurements"][0]["peak_bytes"], "best" in c) for c in cases] == [
        (4000, False),
        (2000, True),
    ]
    assert "memory" in out and "3.91 KiB" in out
    standin.script((MAKES % 1000).replace('"f32"', '"f64"'))
    assert (
        "peak memory 1.95 KiB → 3.91 KiB" in standin("s.lua", "--baseline", "main.json", code=1).out
    )
