-- Checks that cannot fail, and sound ones that look like them.
local gb = require "gb"
local case = require "case"

local function judging(make_check)
  return function()
    local x, out = gb.tensor("f32", 100, { name = "x" }), gb.tensor("f32", 100, { name = "out" })
    gb.measure(
      function() out:copy_from(x) end,
      { check = function() return make_check(out, x) end }
    )
  end
end

case.unproved(
  "an output against itself",
  "still passes when 'out'",
  judging(function(out) gb.compare(out, out) end)
)
case.unproved(
  "an output against a view of itself",
  "same memory twice",
  judging(function(out) gb.compare(out, out:view(100)) end)
)
case.unproved(
  "a number asserted",
  "every number is true",
  judging(function(out, x) gb.assert(gb.abs_diff(out, x), "differs") end)
)
case.unproved(
  "true",
  "reads no tensor that the function wrote",
  judging(function() return true end)
)
case.unproved(
  "the input against itself",
  "not proved",
  judging(function(_, x) gb.compare(x, x:clone()) end)
)
case.unproved("constants compared", "reads no tensor", judging(function() gb.compare(1, 1) end))
case.unproved(
  "a difference relative to the output",
  "is all zeros",
  judging(function(out, x) return gb.rel_abs_diff(out, x) < 1e-3 end)
)
case.unproved(
  "a comparison that lets NaN through",
  "is all NaN",
  judging(function(out, x) return (gb.abs_diff(out, x) > 1e-3) == false end)
)
case.proved(
  "a difference relative to the reference",
  judging(function(out, x) return gb.rel_abs_diff(x, out) < 1e-3 end)
)
case.proved(
  "an assertion with a bound",
  judging(function(out, x) gb.assert(gb.abs_diff(out, x) == 0) end)
)
case.proved("one element", judging(function(out, x) gb.compare(out:get(7), x:get(7)) end))

case.unproved("a relative difference of an all-zero output", "which is all zeros", function()
  local ref, out = gb.tensor("f32", 100), gb.tensor("f32", 100)
  gb.measure(
    function() out:fill(0) end,
    { check = function() return gb.rel_abs_diff(out, ref) < 1e-3 end }
  )
end)

case.unproved("an empty tensor", "is empty", function()
  local out = gb.tensor("f32", 0)
  gb.measure(function() gb.ops.noop {} end, { check = { [out] = gb.tensor("f32", 0) } })
end)

case.unproved("zeros from zeros", "as the input 'x'", function()
  local x, out = gb.tensor("f32", 64, { fill = 0, name = "x" }), gb.tensor("f32", 64)
  gb.measure(function() gb.ops.scale { x = x, out = out, scale = 3 } end, { check = { [out] = x } })
end)

case.unproved("the same under a judge, with no time", "as the input 'x'", function()
  local x, out = gb.tensor("i32", 64, { fill = 0, name = "x" }), gb.tensor("i32", 64)
  gb.check(function() out:copy_from(x) end, function() gb.compare(out, x) end)
end)

case.proved("clearing a tensor", function()
  local out = gb.tensor("f32", 64)
  gb.measure(function() out:fill(0) end, { check = { [out] = 0 } })
  gb.measure(function() out:fill(0) end, { check = function() gb.compare(out, 0) end })
end)

local function stepping(rate, as_function)
  return function()
    local w, g = gb.tensor("f32", 1000, { name = "w" }), gb.tensor("f32", 1000)
    local next =
      gb.tensor("f32", 1000, { fill = function(i) return w:get(i) - rate * g:get(i) end })
    gb.measure(rate < 1e-4 and function() gb.ops.noop {} end or function() w:copy_from(next) end, {
      restore = { w },
      check = as_function and function() gb.compare(w, next) end or { [w] = next },
    })
  end
end

case.unproved("a step below the tolerance", "'w' (f32 [1000]) passes with no call", stepping(5e-5))
case.unproved("the same under a judge", "left as it was", stepping(5e-5, true))
case.proved("a step above it", stepping(0.01))
case.proved("that under a judge", stepping(0.01, true))

case.unproved("a setup that writes the answer", "no call at all", function()
  local x, out = gb.tensor("f32", 8), gb.tensor("f32", 8)
  gb.check(function() end, { [out] = x }, { setup = function() out:copy_from(x) end })
end)

case.proved("data that must stay, beside data that must change", function()
  local x, out = gb.tensor("f32", 8), gb.tensor("f32", 8)
  gb.measure(function() out:copy_from(x) end, { restore = { x }, check = { [x] = x, [out] = x } })
end)

case.unproved("a scale that zeros would pass", "so large", function()
  local x, out = gb.tensor("f32", 8), gb.tensor("f32", 8)
  gb.check(function() out:copy_from(x) end, { [out] = { ref = x, scale = 1e6 } })
end)

case.proved("a scale for each element", function()
  local out = gb.tensor("f32", 2)
  local r = gb.measure(function() out:fill { 1.5, 100 } end, {
    check = { [out] = { ref = { 1, 100 }, scale = { 1e5, 1 } } },
  })
  case.between(r.tolerance_used, 0.4999, 0.5)
end)

case.wrong(
  "a lone sum with no scale",
  "give the reference a scale",
  function() gb.compare(0.011, 0.01) end
)
case.error(
  "a scale of another size",
  "one for each element",
  function() gb.compare({ 1.0, 2.0 }, { 1, 2 }, { scale = gb.tensor("f32", 3) }) end
)
case.error(
  "a scale that is not finite",
  "not finite",
  function() gb.compare(1.0, 1, { scale = 0 / 0 }) end
)

case.proved("a judge's trials leave no mark", function()
  local x, out = gb.tensor("f32", 8), gb.tensor("f32", 8)
  local seen
  gb.check(function() out:copy_from(x) end, function()
    seen = gb.abs_diff(out, x)
    gb.expect("the difference", seen, "==", 0)
    return seen == 0
  end)
  case.same({ seen, gb.abs_diff(out, x) }, { 0.0, 0.0 })
end)
