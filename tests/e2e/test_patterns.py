"""A wrong answer says what its pattern is, and can be kept."""

import random

import numpy as np
import pytest

from harness import ROOT


def pattern(case):
    assert case["status"] == "wrong", case["message"]
    return case["message"].partition("pattern: ")[2]


def only_case(gbrun, body, *args):
    script = gbrun.script('gb.bench { name = "b", run = function() %s end }' % body)
    return gbrun.cases(script, *args, code=None)[0]


def assert_each_is_named(gbrun, *args):
    cases = gbrun.cases(ROOT / "tests/cases/patterns.lua", *args, code=3)
    told = {c["params"]["kind"]: (c["params"]["says"], pattern(c)) for c in cases}
    assert len(told) == 28
    assert {k: t for k, (says, t) in told.items() if says not in t or (t and not says)} == {}
    assert told["an unwritten tail"][1].startswith("never written")


def test_each_pattern_is_named_and_chance_is_not(gbrun):
    assert_each_is_named(gbrun)


@pytest.mark.parametrize("seed", range(4))
def test_at_other_sizes(device, seed):
    draw = random.Random(seed)
    rows, columns = (32 * draw.randint(3, 9) + draw.choice([1, 5, 9, 21]) for _ in "ab")
    assert_each_is_named(device, "--seed", seed, "-D", f"rows={rows}", "-D", f"columns={columns}")


def test_random_errors_get_no_pattern_in_any_shape(plain):
    script = plain.script("""gb.bench { name = "b", axes = { gb.axis("draw", gb.range(1, 600)) },
      run = function()
        local shape, share = {}, 10 ^ (-3 * math.random())
        for d = 1, math.random(3) do shape[d] = math.floor(2 ^ (5.5 * math.random())) end
        local dtype = ({ "f32", "bf16", "i32", "u8" })[math.random(4)]
        local ref, other = gb.tensor(dtype, shape), gb.tensor(dtype, shape)
        local out = ref:clone()
        for i = 0, out.count - 1 do if math.random() < share then out:set(other:get(i), i) end end
        gb.compare(out, ref) end }""")
    wrong = [case for case in plain.cases(script, code=3) if case["status"] == "wrong"]
    assert len(wrong) > 300 and [pattern(case) for case in wrong if pattern(case)] == []


@pytest.mark.parametrize("dtype", ["f16", "i32", "u8", "bool"])
def test_the_tail_of_a_long_vector(device, dtype):
    case = only_case(
        device,
        f"""local ref, out = gb.tensor("{dtype}", 1000003), gb.tensor("{dtype}", 1000003)
        gb.check(function() out:view(999936):copy_from(ref:view(999936)) end, {{ [out] = ref }})""",
    )
    assert pattern(case) == (
        "never written; only the tail past a multiple of 512, elements 999936 to 1000002"
    )


@pytest.mark.parametrize(
    "shape,wrong,says",
    [
        ("4, 50257", "j >= 1024 and 0 or x", "zeros; only columns 1024 to 50256"),
        ("50257, 4", "i >= 777 and i < 20000 and 0 or x", "zeros; only rows 777 to 19999"),
        ("1000, 2", "ref:get(i, 1 - j)", ""),
    ],
)
def test_long_and_short_dimensions(plain, shape, wrong, says):
    body = f"""local ref = gb.tensor("f32", {{ {shape} }})
      gb.compare(gb.tensor("f32", ref.shape, {{ fill = function(i, j)
        local x = ref:get(i, j) return {wrong} end }}), ref)"""
    assert pattern(only_case(plain, body)) == says


def test_a_batch_is_named_by_its_dimension(gbrun):
    body = """local ref = gb.tensor("f32", { 6, 20, 30 })
      local out = ref:clone()
      out:view({ 20, 30 }, { offset = 4 * 2 * 600 }):fill(0)
      gb.compare(out, ref)"""
    assert pattern(only_case(gbrun, body)) == "zeros; only dimension 0's index 2"


@pytest.mark.parametrize("fresh", [True, False])
def test_an_answer_that_differs_from_call_to_call(gbrun, fresh):
    body = f"""local ref, out, same = gb.tensor("f32", 99), gb.tensor("f32", 99), gb.tensor("f32", 99)
      gb.measure(function() out:copy_from({'gb.tensor("f32", 99)' if fresh else "same"}) end,
        {{ check = {{ [out] = ref }} }})"""
    assert pattern(only_case(gbrun, body)).startswith("different from call to call") == fresh


def test_the_heat_map_shows_where_and_how_much(gbrun):
    body = """local ref = gb.tensor("f32", { 64, 4 }, { fill = 1 })
      local out = ref:clone()
      out:set(1.02, 2, 1) out:set(0 / 0, 63, 3)
      gb.compare(out, ref, { rtol = 0, atol = 0.001 })"""
    [drawn] = only_case(gbrun, body)["heat_maps"]
    assert drawn["cells"] == ["0000", "0300", *["0000"] * 29, "0009"]


IN_PLACE = """local x, acc = gb.tensor("f32", { 3, 5 }, { name = "x" }), gb.tensor("f32", { 3, 5 }, { name = "a/c" })
  x:save "x.npy" acc:save "acc.npy"
  gb.measure(function() acc:copy_from(x) end, { restore = { acc }, check = %s })"""


@pytest.mark.parametrize("check", ["{ [acc] = 2 }", "function() gb.compare(acc, 2) end"])
def test_a_wrong_case_is_kept(gbrun, check):
    for _ in range(2):
        case = only_case(gbrun, IN_PLACE % check, "--keep-wrong", "kept é")
    [folder] = (gbrun.folder / "kept é").iterdir()
    assert folder == gbrun.folder / case["kept"]
    x, acc = (np.load(gbrun.folder / name) for name in ["x.npy", "acc.npy"])
    wanted = {"input-x": x, "input-a_c": acc, "output": x, "reference": np.full((3, 5), 2)}
    for name, array in wanted.items():
        assert np.array_equal(np.load(folder / f"{name}.npy"), array), name


def test_a_check_that_is_only_tested_keeps_nothing(gbrun):
    body = """local x, out = gb.tensor("bf16", 9), gb.tensor("bf16", 9)
      gb.measure(function() out:copy_from(x) end, { check = function() gb.compare(out, %s) end })"""
    assert only_case(gbrun, body % "x", "--keep-wrong", "kept")["status"] == "pass"
    assert not (gbrun.folder / "kept").exists()
    kept = gbrun.folder / only_case(gbrun, body % "2", "--keep-wrong", "kept")["kept"]
    assert (kept / "output.safetensors").exists()


def test_a_folder_that_cannot_be_made_leaves_the_verdict(gbrun):
    gbrun.write("file", "")
    case = only_case(gbrun, IN_PLACE % "{ [acc] = 2 }", "--keep-wrong", "file/kept")
    assert case["status"] == "wrong" and "kept nothing" in case["warnings"][0]
