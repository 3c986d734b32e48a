local gb = require "gb"
local case = require "case"

local function pair(dtype, shape, options)
  return gb.tensor(dtype, shape), gb.tensor(dtype, shape, options)
end

case.pass("a right copy", function()
  local x, out = pair("f32", { 5, 7 })
  gb.check(function() out:copy_from(x) end, { [out] = x })
end)

case.wrong("an unwritten element", "1 of 8 elements", function()
  local x = gb.tensor("f32", 8)
  local out = x:clone()
  gb.check(function() out:view(7):copy_from(x:view(7)) end, { [out] = x })
end)

case.wrong("an unwritten integer", "the worst is at [7]", function()
  local x = gb.tensor("u8", 8, { fill = 0xA5 })
  local out = x:clone()
  gb.check(function() out:view(7):fill(0xA5) end, { [out] = x })
end)

case.wrong("a NaN", "got nan", function()
  local x, out = pair("bf16", 100)
  gb.check(function() out:copy_from(x):set(0 / 0, 41) end, { [out] = x })
end)

case.wrong("an infinity", "got inf", function()
  local x, out = pair("f32", 100)
  gb.check(function() out:copy_from(x):set(math.huge, 0) end, { [out] = x })
end)

case.pass("NaN and infinity where the reference has them", function()
  local out, values = gb.tensor("f32", 3), { 0 / 0, -math.huge, 1 }
  gb.check(function() out:fill(values) end, { [out] = values })
end)

case.wrong("an unwritten element whose reference is NaN", "1 of 2", function()
  local out = gb.tensor("f32", 2)
  gb.check(function() out:set(1, 1) end, { [out] = { 0 / 0, 1 } })
end)

case.wrong("a write into row padding", "padding", function()
  local x, out = pair("f32", { 4, 6 }, { strides = { 8, 1 } })
  gb.check(function() out:copy_from(x):view(30):set(1, 6) end, { [out] = x })
end)

case.wrong("a write between the rows of a view", "padding", function()
  local whole = gb.tensor("f32", { 4, 8 })
  local out = whole:view({ 4, 6 }, { strides = { 8, 1 } })
  gb.check(function() whole:fill(1) end, { [out] = 1 })
end)

case.wrong("zeros against a reference near 1e-6", "got 0", function()
  local x, out = gb.tensor("f32", 64, { fill = { uniform = { 5e-7, 2e-6 } } }), gb.tensor("f32", 64)
  gb.check(function() out:fill(0) end, { [out] = x })
end)

case.error("a tolerance that zeros would pass", "all zeros would pass", function()
  local out = gb.tensor("f32", 4)
  gb.check(function() out:fill(1e-6) end, { [out] = 1e-6 }, { atol = 1e-3 })
end)

case.pass("zeros against zeros", function()
  local out = gb.tensor("f32", 4)
  gb.check(function() out:fill(0) end, { [out] = 0 })
end)

case.pass("an error just inside the tolerance", function()
  local out = gb.tensor("f64", 1)
  gb.check(function() out:fill(2.29) end, { [out] = { ref = { 2 }, rtol = 0.1, atol = 0.1 } })
end)

case.wrong("an error just outside the tolerance", "got 2.31, wanted 2", function()
  local out = gb.tensor("f64", 1)
  gb.check(function() out:fill(2.31) end, { [out] = { 2 } }, { rtol = 0.1, atol = 0.1 })
end)

case.wrong("a large integer that is one off", "wanted 9007199254740993", function()
  local out = gb.tensor("i64", 1)
  gb.check(function() out:fill(1 << 53) end, { [out] = { (1 << 53) + 1 } })
end)

case.wrong(
  "the worst of several is named",
  "2 of 6 elements of 'y' (f32 [2, 3]) are wrong; the worst is at [1, 1]",
  function()
    local out = gb.tensor("f32", { 2, 3 }, { name = "y" })
    gb.check(function() out:fill { 1, 2, 1, 1, 9, 1 } end, { [out] = 1 })
  end
)

case.pass("a reference that is a function, or on the host in another dtype", function()
  local x, out = gb.tensor("f16", { 3, 4 }, { fill = gb.range(0, 11) }), gb.tensor("f16", { 3, 4 })
  local function copy() out:copy_from(x) end
  gb.check(copy, { [out] = function(i, j) return 4 * i + j end })
  gb.check(copy, { [out] = x:clone { on = "cpu", dtype = "i32" } })
end)

case.wrong("a function that spoils its reference", "wrong", function()
  local x, out = pair("f32", 16)
  gb.check(function() out:copy_from(x:fill(0)) end, { [out] = x })
end)

case.pass("unordered outputs", function()
  local out = gb.tensor("i32", 4)
  gb.check(
    function() out:fill { 3, 1, 2, 1 } end,
    { [out] = { ref = { 1, 1, 2, 3 }, unordered = true } }
  )
end)

case.wrong("unordered outputs with other counts", "after sorting", function()
  local out = gb.tensor("i32", 4)
  gb.check(
    function() out:fill { 3, 1, 2, 2 } end,
    { [out] = { ref = { 1, 1, 2, 3 }, unordered = true } }
  )
end)

case.pass("restore puts in-place data back before every call", function()
  local x = gb.tensor("f32", 8, { fill = 3 })
  gb.measure(
    function() gb.ops.scale { x = x, out = x, scale = 2 } end,
    { restore = { x }, check = { [x] = 6 } }
  )
end)

case.wrong("in-place data with no restore is poisoned", "nan", function()
  local x = gb.tensor("f32", 8, { fill = 3 })
  gb.check(function() gb.ops.scale { x = x, out = x, scale = 2 } end, { [x] = 6 })
end)

case.wrong("right for ten calls and then wrong", "wrong after it", function()
  local x, out = pair("f32", 8)
  local calls = 0
  gb.measure(function()
    calls = calls + 1
    gb.ops.scale { x = x, out = out, scale = calls <= 10 and 1 or 2 }
  end, { check = { [out] = x } })
end)

case.wrong("a side that writes nothing", "side 'lazy'", function()
  local x, out = pair("f32", 8)
  local sides = {
    { "honest", function() gb.ops.copy { src = x, dst = out } end },
    { "lazy", function() gb.ops.noop {} end },
  }
  gb.contrast(sides, { check = { [out] = x } })
end)

case.wrong("a side that writes nothing, judged by a function", "side 'lazy'", function()
  local x, out = pair("f32", 8)
  local sides = {
    { "honest", function() gb.ops.copy { src = x, dst = out } end },
    { "lazy", function() gb.ops.noop {} end },
  }
  gb.contrast(sides, { check = function() gb.compare(out, x) end })
end)

case.wrong("a failed gb.assert", "odd", function()
  gb.check(function() end, function() gb.assert(false, "odd") end)
end)

case.wrong("pcall cannot swallow a wrong answer", "wanted 1", function()
  local out = gb.tensor("f32", 1)
  pcall(gb.check, function() out:fill(2) end, { [out] = 1 })
end)

case.wrong("an earlier time goes with a wrong answer", "no", function()
  gb.measure(function() gb.ops.noop {} end)
  gb.assert(false, "no")
end)

case.error("a check with no output", "could not fail", function()
  gb.check(function() end, {})
end)

case.error("a reference of another shape", "cannot be compared", function()
  local out = gb.tensor("f32", { 2, 3 })
  gb.check(function() end, { [out] = gb.tensor("f32", { 3, 2 }) })
end)

case.pass("the differences of numbers and tensors", function()
  local a, b =
    gb.tensor("f32", 3, { fill = { 0, 2, -4 } }), gb.tensor("f32", 3, { fill = { 5, 3, -4 } })
  case.same({ gb.abs_diff(a, b), gb.rel_abs_diff(a, b) }, { 5.0, 0.5 })
  case.same({ gb.abs_diff(1, 4), gb.rel_abs_diff(-2, 1), gb.rel_abs_diff(0, 1) }, { 3.0, 1.5, 0.0 })
end)

case.error("a function that judges nothing", "could not fail", function()
  local x, out = pair("f32", 8)
  gb.check(function() end, function() return gb.abs_diff(x, out) end)
end)

case.wrong("half of an output that an earlier proof left right", "4 of 8", function()
  local x, out = pair("f32", 8)
  local function judge() gb.compare(out, x) end
  gb.check(function() out:copy_from(x) end, judge)
  gb.check(function() out:view(4):copy_from(x:view(4)) end, judge)
end)

case.wrong("half of an output that was right to begin with", "4 of 8", function()
  local x = gb.tensor("f32", 8)
  local out = x:clone()
  local function half() gb.ops.copy { src = x:view(4), dst = out:view(4) } end
  gb.check(half, function() gb.compare(out, x) end)
end)

case.pass("a judge's reference may be the output of an earlier proof", function()
  local x, y = pair("f32", 8)
  local z = gb.tensor("f32", 8)
  gb.check(function() gb.ops.copy { src = x, dst = y } end, { [y] = x })
  gb.measure(function() gb.ops.copy { src = y, dst = z } end, {
    check = function() gb.compare(z, y) end,
  })
end)

case.wrong("an output that the judge reads through an operation", "wrong after it", function()
  local x, out = pair("u8", 64)
  local calls = 0
  local function sum(data) return gb.ops.checksum { data = data } end
  gb.measure(function()
    calls = calls + 1
    if calls <= 10 then
      gb.ops.copy { src = x, dst = out }
    end
    gb.ops.noop {}
  end, { check = function() gb.compare(sum(out), sum(x)) end })
end)

case.wrong("Lua integers are exact", "wanted 1311768465169711104", function()
  gb.compare(0x1234567812345678, 0x1234567812000000)
end)

case.pass("but not beside a float, or with a tolerance", function()
  gb.compare({ 1, 2 }, { 1, 2 + 1e-13 })
  gb.compare(100, 101, { rtol = 0.02 })
end)

case.error("an inherited check", "metatable", function()
  local out = gb.tensor("f32", 1)
  gb.measure(function() end, setmetatable({}, { __index = { check = { [out] = 1 } } }))
end)

case.pass("a proof follows an error in a coroutine's", function()
  local out = gb.tensor("f32", 1)
  assert(not coroutine.resume(coroutine.create(gb.check), error, { [out] = 1 }))
  gb.check(function() out:fill(1) end, { [out] = 1 })
end)

case.error("a fill that closes its tensor", "closed the tensor", function()
  local t = gb.tensor("f32", 2)
  t:fill(function()
    getmetatable(t).__close(t)
    return 1
  end)
end)
