"""The stand-in's clock is made up, so a sleep measures exactly what was asked for."""

import json

import pytest

from harness import statuses

SPINS = """local slower = gb.param("slower", 0.0)
gb.bench { name = "spin", axes = { gb.axis("us", { 1, 100, 200 }) }, run = function(p)
  local once = p.us == 100 and os.remove "once" and 50 or 0
  gb.measure(function() gb.ops.sleep { seconds = p.us * gb.us * (1 + (p.us < 200 and slower + once or 0) / 100) } end)
  gb.record("worker", io.open("/proc/self/stat"):read "n")
end }"""


@pytest.fixture
def gate(standin):
    standin(standin.script(SPINS, "d/sub/s.lua").split("/")[0], "--json", "base.json")
    return standin


def verdicts(cases):
    return [case["measurements"][0]["baseline"]["verdict"] for case in cases]


def test_a_regression_is_confirmed_in_a_fresh_worker(gate):
    cases = gate.cases("d", "--baseline", "base.json", "-D", "slower=5", code=1)
    assert statuses(cases) == ["pass", "miss", "pass"]  # 5 % of 1 µs is under two ticks
    measurement = cases[1]["measurements"][0]
    assert (
        measurement["baseline"]["change"] == pytest.approx(0.05) and "first_median" in measurement
    )
    assert " d -D slower=5 " in cases[1]["rerun"].replace("--baseline base.json ", "")


def test_the_second_measurement_is_in_another_process(gate):
    gate.script(SPINS.replace('gb.record("worker", ', 'print("worker", p.us, '), "d/sub/s.lua")
    lines = [
        line.split()[1:]
        for line in gate("d", "--baseline", "base.json", "-D", "slower=5", code=1).out.splitlines()
        if line.startswith("worker")
    ]
    assert [us for us, _ in lines] == ["1", "100", "200", "100"] and lines[1][1] != lines[3][1]


def test_a_regression_that_does_not_repeat_passes(gate):
    gate.write("once", "")
    assert verdicts(gate.cases("d", "--baseline", "base.json")) == ["unchanged"] * 3


def test_an_improvement_and_a_tolerated_change_pass(gate):
    assert (
        verdicts(gate.cases("d", "--baseline", "base.json", "-D", "slower=-30"))[:2]
        == ["improved"] * 2
    )
    assert (
        verdicts(gate.cases("d", "--baseline", "base.json", "-D", "slower=5", "--tolerance", "6"))[
            1
        ]
        == "unchanged"
    )


@pytest.mark.parametrize(
    "args,env,says",
    [
        (["--timer", "events"], {}, "different timers"),
        (["--mode", "warm"], {}, "nothing could be compared"),
        (
            [],
            {"STANDIN_NAME": "Another"},
            "measured on Stand-in GPU and cannot be compared with Another",
        ),
    ],
)
def test_what_cannot_be_compared(gate, args, env, says):
    assert says in gate("d", "--baseline", "base.json", *args, env=env, code=2).text
    gate("d", "--json", "new.json", *args, env=env)
    assert says in gate("compare", "base.json", "new.json", code=2).text


def test_only_a_run_that_passed_replaces_its_baseline(gate):
    before, update = (
        gate.read("base.json"),
        ["d", "--baseline", "base.json", "--json", "d/../base.json"],
    )
    for _ in range(2):
        assert "the baseline is kept" in gate(*update, "-D", "slower=5", code=1).err
    assert gate.read("base.json") == before
    assert statuses(gate.load("base.json.new")["cases"]) == ["pass", "miss", "pass"]
    assert statuses(gate.cases("compare", "base.json.new", "base.json.new")) == ["pass"] * 3
    gate(*update, "-D", "slower=-20")
    gate(*update, code=1)


def results(medians, half_width=0.001, **kernel):
    return json.dumps(
        {
            "format": 1,
            "devices": [{"kind": "cuda", "name": "G"}],
            "cases": [
                {
                    "id": id,
                    "script": "s.lua",
                    "bench": "b",
                    "device": 0,
                    "status": "pass",
                    "measurements": [
                        {
                            "name": "b",
                            "mode": "cold",
                            "timer": "cupti",
                            "median": median,
                            "ci_lo": median * (1 - half_width),
                            "ci_hi": median * (1 + half_width),
                            "kernels": [kernel],
                        }
                    ],
                }
                for id, median in medians.items()
            ],
        }
    )


def test_compare_lists_changes_worst_first(gbrun):
    gbrun.write(
        "old.json", results({"better": 4e-3, "bad": 1e-3, "worst": 1e-3, "gone": 1}, registers=32)
    )
    gbrun.write(
        "new.json", results({"better": 1e-3, "bad": 2e-3, "worst": 16e-3, "fresh": 1}, registers=64)
    )
    out = gbrun("compare", "old.json", "new.json", "--md", "r.md", code=1).out.split("Against")[1]
    assert out.index("worst") < out.index("bad") < out.index("better")
    for text in (out, gbrun.read("r.md")):
        assert (
            "2 regressed, 1 improved, 0 unchanged, 1 new, 1 missing; geometric mean +100.00 %"
            in text
        )
        assert (
            "new: s.lua: fresh" in text
            and "missing: s.lua: gone" in text
            and "registers 32 → 64" in text
        )


def test_a_change_within_its_interval_is_no_regression(gbrun):
    gbrun.write("old.json", results({"a": 1e-3}, half_width=0.1))
    gbrun.write("new.json", results({"a": 1.1e-3}, half_width=0.1))
    assert verdicts(gbrun.cases("compare", "old.json", "new.json")) == ["unchanged"]


def test_tune_is_not_won_by_luck_or_by_a_wrong_answer(standin):
    script = standin.script("""local seen = {}
      gb.bench { name = "b", axes = { gb.axis("n", {1, 2}), gb.axis("us", {110, 100, 10, 400}) }, tune = { "us" },
      run = function(p)
        local lucky = p.us == 110 and not seen[p.n]
        seen[p.n] = true
        gb.measure(function() gb.ops.sleep { seconds = (lucky and 95 or p.us) * p.n * gb.us } end)
        gb.assert(p.us ~= 10)
      end }""")
    best = [case for case in standin.cases(script, code=3) if case.get("best")]
    assert [case["id"] for case in best] == ["b/n=1/us=100", "b/n=2/us=100"]
    assert [side["id"] for side in best[0]["rematch"]] == ["b/n=1/us=110", "b/n=1/us=100"]


def test_no_interval_is_too_wide_for_some_slowdown(gbrun):
    gbrun.write("old.json", results({"a": 1e-3}))
    gbrun.write("new.json", results({"a": 0.1}, half_width=3))
    assert verdicts(gbrun.cases("compare", "old.json", "new.json", code=1)) == ["regressed"]


def test_a_threshold_that_the_confirming_run_misses_counts(gate):
    gate.script(
        SPINS.replace(
            "gb.record(", 'gb.expect("once", once, "==", p.us == 100 and 50 or 0); gb.record('
        ),
        "d/sub/s.lua",
    )
    gate.write("once", "")
    assert "once is 0" in gate.cases("d", "--baseline", "base.json", code=1)[1]["message"]


def test_the_largest_number_can_be_read_back(gate):
    gate.script(
        SPINS.replace("gb.record(", 'gb.record("x", 1.7976931348623157e308); gb.record('),
        "d/sub/s.lua",
    )
    gate("d", "--baseline", "base.json", "-D", "slower=5", "--json", "r.json", code=1)
    assert gate.cases("report", "r.json")[0]["records"]["x"] == 1.79769313486231e308


def test_each_device_is_held_against_its_own_baseline(gate):
    two = {"STANDIN_GPUS": "2"}
    base = gate.results("d", "-d", "all", env=two)
    for case in base["cases"][1::2]:
        for key in ["median", "ci_lo", "ci_hi"]:
            case["measurements"][0][key] /= 2
    gate.write("base.json", json.dumps(base))
    cases = gate.cases("d", "-d", "all", "--baseline", "base.json", env=two, code=1)
    assert statuses(cases) == ["pass", "miss"] * 3


def test_merged_shards_are_gated_as_they_were_run(gate):
    def merged(*args, merge=(), code=0):
        for shard in "01":
            gate(
                "d",
                "--shard",
                f"{shard}/2",
                "--baseline",
                "base.json",
                "--json",
                f"{shard}.json",
                *args,
            )
        return gate("merge", "0.json", "1.json", *merge, code=code).text

    assert "tolerance of 9 %" in merged(
        "-D", "slower=5", "--tolerance", "9", merge=["--baseline", "base.json"]
    )
    assert "nothing could be compared" in merged("--mode", "warm", code=2)
    assert "would overwrite" in merged(merge=["--json", "./0.json"], code=2)


def test_compare_forgets_an_earlier_baseline(gate):
    gate("d", "--mode", "warm", "--baseline", "base.json", "--json", "warm.json", code=2)
    assert verdicts(gate.cases("compare", "warm.json", "warm.json")) == ["unchanged"] * 3


def test_quiet_still_shows_what_weakens_a_gate(gate):
    assert "unknown benchmark 'typo'" in gate("d", "-q", "-b", "spin", "-b", "typo").out
    gate.script(SPINS.replace(", 200 }", " }"), "d/sub/s.lua")
    assert "missing: sub/s.lua: spin/us=200" in gate("d", "-q", "--baseline", "base.json").out


LEADERS = """local runs = {}
  gb.bench { name = "b", axes = { gb.axis("us", {100, 101, 102}) }, tune = { "us" }, run = function(p)
    runs[p.us] = (runs[p.us] or 0) + 1
    local function measure() gb.measure(function() gb.ops.sleep { seconds = p.us * gb.us } end) end
    %s
  end }"""


def test_a_leader_that_goes_wrong_in_the_rematch_fails(standin):
    script = standin.script(LEADERS % "gb.assert(p.us > 100 or runs[100] == 1); measure()")
    cases = standin.cases(script, code=3)
    assert [(c["status"], c.get("best")) for c in cases] == [
        ("wrong", None),
        ("pass", True),
        ("pass", None),
    ]


def test_a_rematch_ends_at_an_error_that_a_leader_swallows(standin):
    script = standin.script(
        LEADERS % "assert(p.us ~= 101 or runs[101] ~= 2); pcall(measure); measure()"
    )
    best = standin.cases(script)[0]
    assert best["best"] and "could not be measured again" in best["warnings"][0]


def test_a_leader_that_is_wrong_in_the_rematch_alone_is_wrong(standin):
    script = standin.script(LEADERS % "gb.assert(p.us > 100 or runs[100] ~= 2); measure()")
    cases = standin.cases(script, code=3)
    assert [(c["status"], c.get("best")) for c in cases][:2] == [("wrong", None), ("pass", True)]
    assert not cases[0]["measurements"] and "measured again" in cases[0]["message"]


def test_leaders_that_share_state_do_not_spoil_each_other(standin):
    spoiling = """runs.last = p.us
      gb.measure(function() gb.ops.sleep { seconds = p.us * gb.us } end,
        { check = function() gb.assert(runs.last == p.us) end })"""
    best = standin.cases(standin.script(LEADERS % spoiling))[0]
    assert best["best"] and best["status"] == "pass" and len(best["rematch"]) == 3
