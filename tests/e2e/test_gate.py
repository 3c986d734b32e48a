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


def test_a_baseline_can_be_replaced_by_the_run_held_against_it(gate):
    gate("d", "--baseline", "base.json", "--json", "base.json", "-D", "slower=5", code=1)
    assert (
        verdicts(gate.cases("d", "--baseline", "base.json", "-D", "slower=5")) == ["unchanged"] * 3
    )
    assert statuses(gate.cases("compare", "base.json", "base.json")) == ["pass"] * 3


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
