-- gb.timeit is the quick look: one pair of events around n calls, with warm caches and no proof.
-- gb.measure of the same kernel stands beside it.
local gb = require "gb"

gb.bench {
  name = "timeit",
  axes = { gb.axis("n", { 2 ^ 14, 2 ^ 22 }) },
  run = function(p)
    local x, out = gb.tensor("f32", p.n), gb.tensor("f32", p.n)
    local function scale() gb.ops.scale { x = x, out = out, scale = 2, bias = 1 } end
    local expected = gb.ops.scale { x = x:clone { on = "cpu", dtype = "f64" }, scale = 2, bias = 1 }

    local r = gb.measure(scale, { bytes = 2 * x.bytes, check = { [out] = expected } })
    local quick = gb.timeit(50, scale, ("scale of %d floats"):format(p.n))
    gb.record("timeit", quick, "s")
    gb.record("apart", 100 * gb.rel_abs_diff(r.median, quick), "%")
    gb.record("abs_diff", gb.abs_diff(expected, out))
    gb.record("rel_abs_diff", gb.rel_abs_diff(expected, out))
  end,
}
