"""Paths that a real GPU will not take on demand."""

import pytest

from harness import BUILD, statuses


def measuring(body="gb.ops.sleep { seconds = 10 * gb.us }", options=""):
    return 'gb.bench { name = "b", run = function() gb.measure(function() %s end, {%s}) end }' % (
        body,
        options,
    )


def measurement(standin, *args, **options):
    return standin.cases("s.lua", *args, **options)[0]["measurements"][0]


def test_the_flush_is_not_timed(standin):
    standin.script(measuring())
    timed = measurement(standin)
    assert set(timed["times"]) == {1e-5} and timed["held"] and timed["timer"] == "cupti"


@pytest.mark.parametrize("result", ["34", "100"])
def test_no_driver_or_no_gpu_falls_back_unless_cuda_was_asked_for(standin, result):
    standin.script(measuring())
    assert "on the CPU" in standin("s.lua", env={"STANDIN_INIT": result}).out.splitlines()[0]
    assert "no " in standin("s.lua", "-d", "cuda", env={"STANDIN_INIT": result}, code=2).err


def test_a_broken_driver_is_an_error(standin):
    assert (
        "does not work"
        in standin(standin.script(measuring()), env={"STANDIN_INIT": "999"}, code=2).err
    )
    assert "3 workers in a row" in standin("s.lua", env={"STANDIN_INIT": "-1"}, code=4).err


def test_three_failed_restarts_end_the_run_and_keep_its_cases(standin):
    script = standin.script("""gb.bench { name = "b", axes = { gb.axis("i", {1, 2, 3}) }, run = function(p)
      if p.i == 2 then os.execute "touch broken; kill -9 $PPID" end end }""")
    results = standin.results(script, env={"STANDIN_BROKEN": "broken"}, code=4)
    assert (
        statuses(results["cases"]) == ["pass", "crash"]
        and "3 workers in a row" in results["problems"][0]
    )


def test_a_held_queue_that_fills_is_released(standin):
    standin.script(measuring("for _ = 1, 9 do gb.ops.noop {} end"))
    timed = measurement(standin, env={"STANDIN_QUEUE": "5"})
    assert (
        not timed["held"] and "not held" in timed["warnings"][0] and set(timed["times"]) == {9e-6}
    )


def test_records_without_times_are_not_blamed_on_a_library(standin):
    script = standin.script("""gb.bench { name = "b", run = function()
      local nothing = gb.library { file = "f.c" }:func("f", {})
      gb.measure(function() nothing(); gb.ops.noop {} end) end }""")
    standin.write("f.c", "void f(void) {}")
    [case] = standin.cases(script, env={"STANDIN_UNTIMED": "1"}, code=2)
    assert "CUPTI did not time some work" in case["message"]


def test_dropped_records_are_an_error(standin):
    [case] = standin.cases(standin.script(measuring()), env={"STANDIN_DROP": "2"}, code=2)
    assert "dropped 2" in case["message"] and not case["measurements"]


def test_without_cupti_events_are_used_and_it_is_said(standin):
    standin.script(measuring())
    timed = measurement(standin, env={"STANDIN_CUPTI": "15"})
    assert timed["timer"] == "events" and "timed with events" in timed["warnings"][0]
    assert (
        "was asked for"
        in standin("s.lua", "--timer", "cupti", env={"STANDIN_CUPTI": "15"}, code=2).out
    )


@pytest.mark.parametrize("mode", ["cold", "batch"])
def test_without_cupti_a_call_that_does_nothing_is_still_an_error(standin, mode):
    standin.write("f.c", "void f(void) {}")
    script = standin.script("""gb.bench { name = "b", axes = { gb.axis("n", {0, 1}) }, run = function(p)
      local nothing = gb.library { file = "f.c" }:func("f", {})
      gb.measure(function() nothing(); for _ = 1, p.n do gb.ops.noop {} end end) end }""")
    idle, busy = standin.cases(script, "--mode", mode, env={"STANDIN_CUPTI": "15"}, code=2)
    assert "no work on the stream that is timed" in idle["message"] and not idle["measurements"]
    assert busy["measurements"][0]["timer"] == "events"


def test_counters_without_permission_leave_the_timings(standin):
    standin.script(measuring())
    timed = measurement(standin, "--counters", "default")
    assert timed["median"] == 1e-5 and "may not read the GPU's counters" in timed["warnings"][0]


def test_modes_stand_side_by_side_and_host_stays(standin):
    out = standin(standin.script(measuring()), "--mode", "cold,warm,batch").out.splitlines()
    assert [word for word in out[3].split() if word.isalpha()] == ["cold", "warm", "batch"]
    standin.script(measuring(options='mode = "host", timeout = 0.01'))
    assert measurement(standin, "--mode", "warm")["mode"] == "host"


@pytest.mark.parametrize(
    "sm,algos", [("75", []), ("86", ["mma"]), ("90", ["mma", "wgmma"]), ("100", ["mma"])]
)
def test_an_algorithm_that_a_card_lacks_is_unsupported(standin, sm, algos):
    script = standin.script("""gb.bench { name = "b", axes = { gb.axis("algo", {"mma", "wgmma"}) }, run = function(p)
      local a = gb.tensor("f16", {8, 8})
      local supported, why = gb.ops.matmul.supports { a = a, b = a, algo = p.algo }
      if not supported then gb.skip(why) end end }""")
    cases = standin.cases(script, env={"STANDIN_SM": sm}, code=None)
    assert [c["params"]["algo"] for c in cases if c["status"] != "skip"] == algos


LOAD_THEN_MEASURE = """gb.bench { name = "b", run = function()
  local function spin() gb.ops.sleep { seconds = 30 * gb.us } end
  gb.measure(spin)
  gb.ops.sleep { seconds = 0.1 }
  gb.measure(spin) end }"""


def test_a_time_waits_for_the_clock_to_recover(standin):
    [case] = standin.cases(standin.script(LOAD_THEN_MEASURE), env={"STANDIN_SLOWED": "9"})
    assert [(m["median"], m.get("warnings")) for m in case["measurements"]] == [(3e-5, None)] * 2


def test_that_wait_is_bounded(standin):
    [case] = standin.cases(standin.script(LOAD_THEN_MEASURE), env={"STANDIN_SLOWED": "99999"})
    after = case["measurements"][1]
    assert after["median"] == 4e-5 and "did not recover within 2 s" in after["warnings"][0]


def test_throttling_is_blamed_on_the_samples_that_had_it(standin):
    script = standin.script("""gb.bench { name = "b", axes = { gb.axis("s", {2e-5, 0.1, 1e-5}) },
      run = function(p) gb.measure(function() gb.ops.sleep { seconds = p.s } end, { target_samples = 10 }) end }""")
    _, hot, later = (
        c["measurements"][0] for c in standin.cases(script, env={"STANDIN_SLOWED": "3"})
    )
    assert hot["throttled_samples"] == 10 and "throttled" in hot["warnings"][0]
    assert "throttled_samples" not in later and "warnings" not in later


def launching(*names):
    source = "".join('extern \\"C\\" __global__ void %s() {}' % name for name in names)
    launch = 'gb.kernel { source = "%s", name = "%s" }:launch { grid = 1, block = 1 }'
    return measuring("; ".join(launch % (source, name) for name in names))


def test_peer_and_decompression_copies_are_part_of_a_sample(standin):
    standin.script(launching("peer_copy", "k", "decompress"))
    timed = measurement(standin)
    assert set(timed["times"]) == {3e-6}
    assert [k["name"] for k in timed["kernels"]] == ["peer memcpy", "k", "decompression"]
    assert [event.get("bytes") for event in timed["timeline"]] == [64, None, 32]
    assert measurement(standin, env={"STANDIN_NO_KIND": "54"})["timer"] == "cupti"


@pytest.mark.parametrize("mode", ["cold", "host"])
def test_a_profiler_sees_only_the_sample_and_in_a_range(standin, mode):
    script = standin.script("""local x = gb.tensor("f32", 1024)
      gb.bench { name = "b", axes = { gb.axis("i", {1, 2}) }, run = function(p)
        local y = gb.tensor("f32", 1024)
        gb.measure(function() gb.ops.copy { src = x, dst = y } end, { name = "m" .. p.i, check = { [y] = x } })
      end }""")
    env = {"STANDIN_PROFILER": "1", "NVTX_INJECTION64_PATH": str(BUILD / "standin/libcuda.so.1")}
    done = standin(script, "--profile", "--mode", mode, env=env)
    seen = [line for line in done.out.splitlines() if line.startswith("profiled")]
    assert seen == ["profiled gb_copy in 'm1'", "profiled gb_copy in 'm2'"]
    assert "gives no valid time" in done.out
    assert "profiled gb_sweep" in standin(script, "--mode", mode, env=env).out


def test_a_default_counter_that_the_chip_lacks_is_left_out(standin):
    script, env = standin.script(measuring()), {"STANDIN_LACKS": "hit_rate"}
    timed = measurement(standin, "--counters", "default", env=env)
    assert timed["warnings"] == [f"this GPU has no counter for l{n}_hit_pct" for n in (1, 2)]
    assert len(timed["counters"]) == 6 and "l1_hit_pct" not in timed["counters"]
    metric = "sm__warps_active.avg.pct_of_peak_sustained_active"
    assert timed["counters"]["occupancy_pct"] == len(metric)
    named = standin(script, "--counters", "default,l2_hit_pct", env=env, code=2)
    assert "no metric 'lts__t_sector_hit_rate.pct'" in named.out


def test_the_counter_that_is_blamed_is_the_one_that_is_lacking(standin):
    script, env = standin.script(measuring()), {"STANDIN_LACKS": "typo"}
    for names in ["l2_hit_pct,typo", "typo,l2_hit_pct", "typo"]:
        assert "no metric 'typo'" in standin(script, "--counters", names, env=env, code=2).out


def test_counters_say_which_cupti_they_need(standin):
    whole = (BUILD / "standin/libcuda.so.1").read_bytes()
    standin.write("old/libcuda.so.1", whole.replace(b"RangeProfilerEnable", b"RangeProfilerAbsent"))
    [cupti] = (BUILD / "standin").glob("libcupti.*")
    (standin.folder / "old" / cupti.name).symlink_to("libcuda.so.1")
    standin.script(measuring())
    timed = measurement(standin, "--counters", "default", env={"LD_LIBRARY_PATH": "old"})
    assert "CUDA 12.6 Update 2" in timed["warnings"][0]


@pytest.fixture
def with_nvml(standin):
    (standin.folder / "libnvidia-ml.so.1").symlink_to(BUILD / "standin/libcuda.so.1")
    standin.env["LD_LIBRARY_PATH"] += f":{standin.folder}"
    standin.script(measuring("gb.ops.sleep { seconds = gb.ms }"))
    return standin


@pytest.mark.parametrize("readings,megahertz", [(1, 2040), (99999, 1977)])
def test_a_clock_that_only_wanders_is_not_waited_for(with_nvml, readings, megahertz):
    env = {"STANDIN_SLOWED": str(readings), "STANDIN_SLOWED_MHZ": str(megahertz)}
    [case] = with_nvml.cases(with_nvml.script(LOAD_THEN_MEASURE), env=env)
    assert [m.get("warnings") for m in case["measurements"]] == [None] * 2


@pytest.mark.parametrize("knob", ["STANDIN_IDLE", "STANDIN_SLOWED"])
def test_an_idle_clock_is_given_work_until_it_rises(with_nvml, knob):
    env = {knob: "1000", "STANDIN_SLOWED_MHZ": "300"}
    [case] = with_nvml.cases(with_nvml.script(LOAD_THEN_MEASURE), env=env)
    assert [(m["median"], m.get("warnings")) for m in case["measurements"]] == [(3e-5, None)] * 2


def test_a_clock_that_was_set_low_is_accepted(with_nvml):
    timed = measurement(with_nvml, env={"STANDIN_IDLE": "2000000000", "STANDIN_SLOWED_MHZ": "900"})
    assert timed["gpu"]["sm_clock_hz"] == 9e8 and "warnings" not in timed


def test_a_desktop_on_the_card_is_warned_of(with_nvml):
    assert "warnings" not in measurement(with_nvml)
    [warning] = measurement(with_nvml, env={"STANDIN_GRAPHICS": "1"})["warnings"]
    assert warning.startswith("graphics processes")


def test_power_is_an_average_only_where_the_load_fills_it(with_nvml):
    assert measurement(with_nvml)["gpu"]["power_w"] == 100
    assert measurement(with_nvml, "--mode", "sustained")["gpu"]["power_w"] == 500


def test_a_mig_device_has_its_cards_sensors_but_not_its_users_or_energy(with_nvml):
    timed = measurement(with_nvml, "--mode", "sustained", env={"STANDIN_MIG": "1"})
    assert (timed["gpu"]["temperature_c"], timed["gpu"]["other_processes"]) == (40, 0)
    assert "joules" not in timed
