local gb = require "gb"
local case = require "case"

local dtypes = {
  "f64",
  "f32",
  "f16",
  "bf16",
  "e4m3",
  "e5m2",
  "i64",
  "i32",
  "i16",
  "i8",
  "u64",
  "u32",
  "u16",
  "u8",
}

local function moments(values)
  local sum, squares = 0, 0
  for _, value in ipairs(values) do
    sum, squares = sum + value, squares + value * value
  end
  return sum / #values, math.sqrt(squares / #values - (sum / #values) ^ 2)
end

case.pass("the default fill covers its range", function()
  for _, dtype in ipairs(dtypes) do
    local values, info = gb.tensor(dtype, 4000):values(), gb.dtype(dtype)
    local low, high = math.min(table.unpack(values)), math.max(table.unpack(values))
    local top = info.float and 1 or 2.0 ^ (8 * info.bytes - 1)
    local shift = dtype:find "^u" and dtype ~= "u64" and top or 0
    case.between(low - shift, -top, -0.8 * top)
    case.between(high - shift, 0.8 * top, top * (1 - 1e-9))
  end
end)

case.pass("each tensor has its own stream, and full mantissas", function()
  local a, b = gb.tensor("f32", 1000), gb.tensor("f32", 1000)
  assert(gb.abs_diff(a, b) > 1 and gb.abs_diff(a, a:clone { dtype = "f16" }) > 1e-5)
end)

case.pass("distributions", function()
  local mean, sd = moments(gb.tensor("f32", 20000, { fill = { normal = { 3, 2 } } }):values())
  case.between(mean, 2.94, 3.06)
  case.between(sd, 1.95, 2.05)
  local dice = gb.tensor("i32", 500, { fill = { uniform = { 1, 6 } } }):values()
  case.same({ math.min(table.unpack(dice)), math.max(table.unpack(dice)) }, { 1, 6 })
end)

case.pass("fields, get and set", function()
  local t = gb.tensor(
    "i16",
    { 2, 3 },
    { strides = { 5, 1 }, offset = 2, fill = function(i, j) return 10 * i + j end }
  )
  case.same(
    { t.dtype, t.count, t.bytes, t.shape[2], t.strides[1], t:get(1, 2) },
    { "i16", 6, 12, 3, 5, 12 }
  )
  t:set(-7, 0, 1)
  case.same(t:values(), { 0, -7, 2, 10, 11, 12 })
end)

case.pass("views, broadcasts and conversions", function()
  local t = gb.tensor("i32", 6, { fill = { 1, 2, 3, 4, 5, 6 } })
  case.same(t:view({ 3, 2 }, { strides = { 1, 3 } }):values(), { 1, 4, 2, 5, 3, 6 })
  case.same(t:view({ 2, 2 }, { strides = { 0, 1 }, offset = 8 }):values(), { 3, 4, 3, 4 })
  case.same(
    gb.tensor("f32", 2, { fill = { 1.00390625, 300 } }):clone { dtype = "bf16" }:values(),
    { 1.0, 300.0 }
  )
end)

case.pass("a launch invalidates what was read", function()
  local t = gb.tensor("f32", 4, { fill = 1 })
  case.same(t:get(3), 1.0)
  gb.ops.scale { x = t, out = t, scale = 5 }
  case.same(t:get(3), 5.0)
end)

case.pass(
  "empty tensors, and 2^20 as a size",
  function()
    case.same(
      { #gb.tensor("f32", { 0, 3 }):values(), gb.tensor("u8", 2 ^ 20).count },
      { 0, 1048576 }
    )
  end
)

local leaked, makings = nil, 0
local function cached()
  return gb.cache("key", function()
    makings = makings + 1
    return gb.tensor("f32", 4, { fill = 7 }), "second"
  end)
end

case.pass("gb.cache makes its results", function()
  leaked = gb.tensor("f32", 4)
  case.same(select(2, cached()), "second")
end)

case.pass("gb.cache keeps them", function() case.same({ cached():get(0), makings }, { 7.0, 1 }) end)

case.error(
  "a tensor from an earlier case",
  "freed when its case ended",
  function() leaked:get(0) end
)

case.pass("ranges", function()
  case.same(gb.range(1, 7, 3), { 1, 4, 7 })
  case.same(gb.range(3, 1, -1), { 3, 2, 1 })
  case.same(gb.pow2(2, 6, 2), { 4, 16, 64 })
  case.same({ #gb.range(0, 1, 0.1), gb.cdiv(10, 4), gb.cdiv(8, 4) }, { 11, 3, 2 })
end)
