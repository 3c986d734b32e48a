"""Floats of 8 bits or fewer, whose outputs may be a step off in a few values."""

import pytest

from harness import Gbrun

# `p.every` values apart, the rounded data is moved by `p.steps`, outward and inward in turn.
MOVED = """
local COUNT = 2000
local FORMATS = {
  e4m3 = { mantissa = 3, least = -6, normal = { 1, 100 }, tiny = { 0, 2 ^ -6 } },
  e5m2 = { mantissa = 2, least = -14, normal = { 1, 100 }, tiny = { 0, 2 ^ -14 } },
  e8m0 = { mantissa = 0, least = -127, normal = { 1, 100 }, tiny = { 1e-9, 1e-6 } },
  e2m1x2 = { mantissa = 1, least = 0, normal = { 0, 3.4 }, tiny = { 0, 1 } },
}
local every, steps = gb.param("every", 1), gb.param("steps", 1)
gb.bench { name = "b", axes = {
  gb.axis("dtype", { "e4m3", "e5m2", "e8m0", "e2m1x2" }), gb.axis("range", { "normal", "tiny" }),
  gb.axis("wide", { false, true }), gb.axis("trusted", { false, true }) }, run = function(p)
    local format = FORMATS[p.dtype]
    local function spacing(x)
      return 2 ^ (math.max(math.floor(math.log(math.abs(x), 2)), format.least) - format.mantissa)
    end
    local wide = gb.tensor("f64", COUNT, { fill = { uniform = format[p.range] } })
    wide:set(0.7 * format[p.range][2], COUNT - 1)
    local rounded = wide:clone { dtype = p.dtype }
    local values = rounded:clone({ dtype = "f64" }):values()
    for i = every, COUNT, every do
      local inward = i // every % 2 == 0 and values[i] > 0
      for _ = 1, steps do
        values[i] = values[i] + (inward and -spacing(0.99 * values[i]) or spacing(values[i]))
      end
    end
    local out = gb.tensor("f64", COUNT, { fill = values }):clone { dtype = p.dtype }
    gb.compare(out, p.wide and wide or rounded, { as_good_as = p.trusted and rounded or nil })
  end }
"""
ROUNDED_TWICE = """
gb.bench { name = "b", axes = { gb.axis("dtype", { "e4m3", "e5m2", "e8m0", "e2m1x2" }),
  gb.axis("n", { 2, 16, 100, 20000 }), gb.axis("wide", { false, true }),
  gb.axis("trusted", { false, true }), gb.axis("draw", { 1, 2, 3 }) }, run = function(p)
    local fill = p.dtype == "e8m0" and { uniform = { 0.1, 50 } } or { normal = { 0, 1.5 } }
    local wide = gb.tensor("f64", p.n, { fill = fill })
    wide:set(3.49999, 0)
    local rounded = wide:clone { dtype = p.dtype }
    gb.compare(wide:clone({ dtype = "bf16" }):clone { dtype = p.dtype }, p.wide and wide or rounded,
      { as_good_as = p.trusted and rounded or nil })
  end }
"""


@pytest.mark.parametrize(
    "every,steps,status,says",
    [
        (40, 1, "pass", ""),
        (4, 1, "wrong", "are a step off, and rounding explains at most"),
        (2000, 2, "wrong", "(more than one step off)"),
    ],
)
def test_moved_values(device: Gbrun, every: int, steps: int, status: str, says: str) -> None:
    options = ["-D", f"every={every}", "-D", f"steps={steps}"]
    cases = device.cases(device.script(MOVED), *options, code=None)
    others = [c for c in cases if c["status"] != status or says not in c["message"]]
    assert len(cases) == 32 and [(c["id"], c["message"]) for c in others] == []


def test_double_rounding_passes(device: Gbrun) -> None:
    cases = device.cases(device.script(ROUNDED_TWICE), code=None)
    assert cases and [(c["id"], c["message"]) for c in cases if c["status"] != "pass"] == []


def test_zeros_fail_where_every_value_is_a_step_from_zero(device: Gbrun) -> None:
    body = 'gb.compare(gb.tensor("e4m3", 2, { fill = 0 }), 2 ^ -9)'
    script = device.script(f'gb.bench {{ name = "b", run = function() {body} end }}')
    assert device.cases(script, code=None)[0]["status"] == "wrong"
