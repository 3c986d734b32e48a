-- The bool dtype, from fills to proofs.
local gb = require "gb"
local case = require "case"

local function bools(fill, count) return gb.tensor("bool", count or #fill, { fill = fill }) end

local function spelled(t)
  local letters = {}
  for i, value in ipairs(t:values()) do
    letters[i] = value == true and "t" or value == false and "f" or "?"
  end
  return table.concat(letters)
end

local function trues(text) return select(2, text:gsub("t", "")) end

case.pass("what gb.dtype says", function()
  local info = gb.dtype "bool"
  case.same({ info.bytes, info.ctype, info.rtol }, { 1, "bool", 0.0 })
  case.same(info.float, false)
end)

case.pass("fills", function()
  case.between(trues(spelled(gb.tensor("bool", 4000))), 1850, 2150)
  case.between(trues(spelled(bools({ uniform = { 0, 1 } }, 4000))), 1850, 2150)
  case.same(spelled(bools(true, 2)) .. spelled(bools(false, 2)) .. spelled(bools(1, 1)), "ttfft")
  case.same(spelled(bools { false, true, 0, 1, 1.0 }), "ftftt")
  case.same(spelled(bools(function(i) return i % 3 == 0 end, 4)), "tfft")
end)

case.pass("get and set", function()
  local t = bools(false, 3)
  t:set(true, 0)
  t:set(1, 2)
  case.same(t:get(1), false)
  case.same(spelled(t), "tft")
end)

case.error("2 for a bool", "must be true, false, 0 or 1, not 2", function() bools(2, 1) end)
case.error("a normal fill", "no normal", function() bools({ normal = { 0, 1 } }, 1) end)
case.error("true for a byte", "not true", function() gb.tensor("u8", 1):set(true, 0) end)

case.pass("conversions", function()
  local floats = gb.tensor("f32", 5, { fill = { 0, -0.0, 0.25, -3, 0 / 0 } })
  local integers = gb.tensor("i64", 4, { fill = { 0, 256, -1, 1 << 40 } })
  case.same(spelled(floats:clone { dtype = "bool" }), "ffttt")
  case.same(spelled(integers:clone { dtype = "bool" }), "fttt")
  case.same(bools { true, false }:clone { dtype = "bf16" }:values(), { 1.0, 0.0 })
  case.same(bools { true, false }:clone { dtype = "i8" }:values(), { 1, 0 })
end)

case.pass("every form of reference", function()
  local t = bools { true, false }
  gb.compare(t, { true, false })
  gb.compare(t, function(i) return i == 0 end)
  gb.compare(t, t:clone { dtype = "f32" })
  gb.compare(t, { false, true }, { unordered = true })
  gb.compare(t:values(), t)
  gb.compare(t:get(1), false)
  gb.check(function() t:fill(false) end, { [t] = { ref = false } })
end)

case.wrong(
  "a tolerance does not apply",
  "at [1]: got false, wanted true",
  function() gb.compare(bools { true, false }, true, { atol = 2 }) end
)
case.wrong("two Lua booleans", "got true, wanted false", function() gb.compare(true, false) end)
case.wrong(
  "unordered counts each value",
  "after sorting",
  function() gb.compare(bools { true, true, false }, { 0, 0, 1 }, { unordered = true }) end
)

local function leaves_one_unwritten(value, make_check)
  return function()
    local out = bools(value, 2)
    gb.check(function() out:set(value, 0) end, make_check(out))
  end
end

local unwritten = "may not have been written"
case.wrong(
  "an unwritten true",
  unwritten,
  leaves_one_unwritten(true, function(out) return { [out] = true } end)
)
case.wrong(
  "an unwritten false",
  unwritten,
  leaves_one_unwritten(false, function(out) return { [out] = false } end)
)
case.wrong(
  "unwritten and unordered",
  unwritten,
  leaves_one_unwritten(true, function(out) return { [out] = { ref = true, unordered = true } } end)
)
case.wrong(
  "unwritten and read by a check function",
  unwritten,
  leaves_one_unwritten(true, function(out)
    return function() return out:get(0) and out:get(1) end
  end)
)

case.unproved("a check that any bools pass", "is inverted", function()
  local x, out = gb.tensor("bool", 64), gb.tensor("bool", 64)
  gb.measure(function() out:copy_from(x) end, { check = function() return #out:values() == 64 end })
end)

case.proved("a copy of strided bools, on every kind of data", function()
  local src, dst = gb.tensor("bool", 1000), gb.tensor("bool", 1000, { strides = 2 })
  gb.measure(
    function() gb.ops.copy { src = src, dst = dst } end,
    { check = function() gb.compare(dst, src) end, vary_data = true }
  )
end)

local function fails_on(is_fatal)
  return function()
    local x, out = gb.tensor("bool", 400), gb.tensor("bool", 400)
    local fatal = is_fatal(spelled(x))
    gb.measure(function()
      if not fatal then out:copy_from(x) end
    end, { check = { [out] = x }, vary_data = true })
  end
end

case.wrong("constant bools", "constant", fails_on(function(text) return trues(text) == 400 end))
case.wrong(
  "sorted bools",
  "sorted",
  fails_on(function(text) return text == ("f"):rep(200) .. ("t"):rep(200) end)
)
case.wrong("few trues", "mostly zero", fails_on(function(text) return trues(text) < 40 end))

case.error("a product of bools", "no product of bool and bool", function()
  local a = gb.tensor("bool", { 2, 2 })
  gb.ops.matmul { a = a, b = a }
end)
case.error(
  "scaled bools",
  "not bool",
  function() gb.ops.scale { x = gb.tensor("bool", 2), scale = 2 } end
)
