"""How matmul chooses its route, on the stand-in's Hopper, and the survey's shapes."""

import pytest

from harness import ROOT, statuses


def records(standin, body):
    script = standin.script(f'gb.bench {{ name = "b", run = function() {body} end }}')
    [case] = standin.cases(script, env={"STANDIN_SMS": "132"})
    return case["records"]


def product(dtype, m, n, k):
    return f"""local args = {{ a = gb.tensor("{dtype}", {{ {m}, {k} }}, {{ fill = 0 }}),
      b = gb.tensor("{dtype}", {{ {k}, {n} }}, {{ fill = 0 }}) }}
      gb.record("route", gb.ops.matmul.routes(args)[1])
      gb.record("bytes", gb.ops.matmul.workspace_bytes(args)) """


@pytest.mark.parametrize(
    "shape,part,copied",
    [
        ((2048, 2048, 2048), "wgmma_128x", 0),
        ((2048, 2047, 2048), "wgmma_128x", 2048 * 2048 * 2),
        ((64, 64, 6400), "_split", 0),
        ((7, 999, 333), "direct_", 0),
        ((5, 3, 2), "direct_1x1", 0),
        ((3, 2, 3001), "direct_1x1_threads", 0),
        ((9001, 1003, 3), "_shallow", 0),
        ((150, 4234, 402), "_words", 0),
        ((3651, 113, 10966), "_words", 10966 * 240 + 96),
    ],
)
def test_the_route_suits_the_shape(standin, shape, part, copied):
    found = records(standin, product("bf16", *shape))
    assert part in found["route"]
    assert found["bytes"] == (copied and copied + 256)


def test_clusters_that_would_not_spread_evenly_are_avoided(plain):
    """Only 30 clusters of four fit on 132 SMs, so some SMs would get three of 256 blocks."""
    script = plain.script("""gb.bench { name = "b", device = "cuda", run = function()
      local a = gb.tensor("f32", { 512, 512 })
      print(gb.ops.matmul.routes { a = a, b = a }[1]) end }""")
    assert "_split2" in plain("check", script).text


def test_auto_makes_do_with_the_workspace_that_it_is_given(standin):
    found = records(
        standin,
        product("bf16", 1000, 1001, 1003)
        + """args.workspace = gb.tensor("u8", 64)
        gb.record("with little", gb.ops.matmul.workspace_bytes(args))
        args.algo = "wgmma"
        gb.record("error", select(2, pcall(gb.ops.matmul, args)))""",
    )
    assert found["bytes"] > 4e6 and found["with little"] == 0
    assert f"has 64 bytes, and {found['bytes']:.0f} are needed" in found["error"]


def test_the_surveys_shapes_follow_the_seed(plain):
    def drawn(seed):
        listed = plain("list", ROOT / "scripts/matmul_survey.lua", "--seed", seed).out
        return [line for line in listed.split() if "/m=" in line]

    ids = drawn(1)
    assert 1190 < len(set(ids)) <= 1200 and ids == drawn(1) and len(set(ids) & set(drawn(2))) < 20
    sizes = {"aligned": [], "unaligned": [], "eights": []}
    for id in ids:
        bench, *pairs = id.split("/")
        row = {key: int(value) for key, value in (pair.split("=") for pair in pairs)}
        sizes[bench.rpartition("_")[2]] += [row["m"], row["n"], row["k"]]
        assert row["m"] * row["n"] * row["k"] * row.get("batch", 1) <= 2**36
    assert all(size % 64 == 0 for size in sizes["aligned"])
    assert {size % 64 for size in sizes["eights"]} == set(range(0, 64, 8))
    assert min(sizes["unaligned"]) == 1 and 15000 < max(sizes["unaligned"]) <= 16384
    for twist in ["batch=", "offset=", "a_stride=", "mask=3"]:
        assert sum(twist in id for id in ids) >= 150


@pytest.mark.parametrize("m,n,k", [(1, 33, 1), (33, 1, 1), (1, 1, 33)])
def test_a_product_of_a_handful_of_values_can_be_proved(plain, m, n, k):
    script = plain.script(f"""local Problem = require "gb.matmul.problem"
      gb.bench {{ name = "b", axes = {{ gb.axis("draw", gb.range(1, 500)) }}, run = function()
        local problem = Problem.new({{ m = {m}, n = {n}, k = {k} }}, {{ eps = 0.05 }})
        gb.check(problem:runner(), problem:check()) end }}""")
    assert statuses(plain.cases(script)) == ["pass"] * 500


@pytest.mark.parametrize("offset", [16, 32, 64])
def test_a_route_does_not_depend_on_the_call_before(standin, offset):
    found = records(
        standin,
        f"""local function bytes(offset, m)
          local how = {{ fill = 0, offset = offset }}
          return gb.ops.matmul.workspace_bytes {{
            a = gb.tensor("bf16", {{ m, 32768 }}, how), b = gb.tensor("bf16", {{ 32768, 256 }}, how) }}
        end
        local differ, changed = 0, 0
        for m = 192, 384, 64 do
          local alone = bytes(0, m)
          bytes(0, 64)
          differ = differ + (bytes({offset}, m) ~= alone and 1 or 0)
          changed = changed + (bytes(0, m) ~= alone and 1 or 0)
        end
        gb.record("differ", differ) gb.record("changed", changed)""",
    )
    assert found["differ"] > 0 and found["changed"] == 0


@pytest.mark.parametrize("how", ["{ offset = 2 }", "{ strides = { 2 } }"])
def test_auto_does_without_a_workspace_that_it_cannot_use(standin, how):
    found = records(
        standin,
        product("bf16", 512, 512, 16384)
        + f"""args.workspace = gb.tensor("u8", 32 << 20, {how})
        gb.record("without", gb.ops.matmul.workspace_bytes(args))""",
    )
    assert "_parts" in found["route"] and found["bytes"] > 0 and found["without"] == 0
