-- e8m0 and e2m1x2, from fills to proofs.
local gb = require "gb"
local case = require "case"

---@param t gb.Tensor
---@return string
local function spelled(t)
  local words = {}
  for i, value in ipairs(t:clone({ dtype = "f64" }):values()) do
    words[i] = ("%g"):format(value)
  end
  return table.concat(words, " ")
end

---@param values number[]
---@return gb.Tensor
local function packed(values)
  return gb.tensor("f64", #values, { fill = values }):clone { dtype = "e2m1x2" }
end

case.pass("e8m0 rounds to the nearest power of two", function()
  local t = gb.tensor("e8m0", 7, { fill = { 1, 1.49, 1.5, -4, 0, 1e300, 0 / 0 } })
  case.same({ t:get(0), t:get(1), t:get(2), t:get(3) }, { 1.0, 1.0, 2.0, 4.0 })
  assert(t:get(4) == 2 ^ -127 and t:get(5) == 2 ^ 127 and t:get(6) ~= t:get(6))
end)

case.pass("e2m1 rounds to even and saturates", function()
  local t = packed { 0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 5.01, -1 / 0, -0.5, 1.5, 3 }
  case.same(spelled(t), "0 1 1 2 2 4 4 6 -6 -0.5 1.5 3")
  case.same({ t.count, t.bytes }, { 6, 6 })
end)

case.pass("the low half comes first", function()
  local t = gb.tensor("e2m1x2", 4, { fill = { { 0.5, 6 }, 0, 0, 0 } })
  case.same(gb.ops.checksum { data = t }:get(0), 0x71)
  t:set({ -1, 3 }, 2)
  case.same(t:get(2), { -1.0, 3.0 })
  case.same(spelled(t:view(2, { strides = { 2 } })), "0.5 6 -1 3")
  case.same(spelled(t:view(1, { offset = 1 }):fill(1.5)), "1.5 1.5")
end)

case.pass("the default fill has every value of e2m1", function()
  local seen, count = {}, 0
  for _, value in ipairs(gb.tensor("e2m1x2", 2001):clone({ dtype = "f32" }):values()) do
    count, seen[value] = count + (seen[value] and 0 or 1), true
  end
  case.same(count, 15)
end)

case.error("an odd size to pack", "needs an even last size", function() packed { 1, 2, 3 } end)

case.pass("both zeros agree", function()
  gb.compare(packed { 0.0, -0.0, 1, 2 }, packed { -0.0, 0.0, 1, 2 }, { rtol = 0, atol = 0 })
end)

case.proved("copies on fresh data", function()
  for _, dtype in ipairs { "e8m0", "e2m1x2" } do
    local x = gb.tensor(dtype, { 20, 31 })
    local out = gb.tensor(dtype, { 20, 31 }, { strides = { 33, 1 } })
    gb.measure(function() gb.ops.copy { src = x, dst = out } end, { check = { [out] = x:clone() } })
  end
end)

case.proved("a reference that is not packed", function()
  local x = gb.tensor("f32", { 20, 64 }, { fill = { uniform = { -6, 6 } } })
  local out = gb.tensor("e2m1x2", { 20, 32 })
  gb.check(function() out:copy_from(x) end, { [out] = x })
  gb.check(function() return x:clone { dtype = "e2m1x2" } end, {
    returns = { ref = x, dtype = "e2m1x2", as_good_as = out },
  })
end)

case.error("a reference of bytes", "has twice the last size", function()
  gb.compare(gb.tensor("e2m1x2", 8), gb.tensor("u8", 8))
end)

case.wrong("one wrong half", "at [2, 1], in the high half: got -3, wanted 1.5", function()
  local out = gb.tensor("e2m1x2", { 3, 4 }, { fill = 1.5 })
  out:set({ 1.5, -3 }, 2, 1)
  gb.compare(out, gb.tensor("f32", { 3, 8 }, { fill = 1.5 }))
end)

case.wrong("a byte that is not written, whatever belongs there", "2 of 16 values", function()
  local out = gb.tensor("e2m1x2", 8)
  gb.check(function() out:view(7):fill(-6) end, { [out] = -6 })
end)

case.wrong("a small scale beside large ones", "at [1]", function()
  gb.compare(gb.tensor("e8m0", 3, { fill = { 1024, 2 ^ -20, 512 } }), { 1024, 2 ^ -22, 512 })
end)

case.pass("unordered scales", function()
  gb.compare(gb.tensor("e8m0", 3, { fill = { 4, 0.25, 1 } }), { 0.25, 1, 4 }, { unordered = true })
end)
