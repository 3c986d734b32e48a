-- The complex dtypes, from fills to proofs.
local gb = require "gb"
local case = require "case"

---@param t gb.Tensor
---@return string
local function spelled(t)
  local words = {}
  for i, z in ipairs(t:values()) do
    words[i] = ("%g%+gi"):format(z[1], z[2])
  end
  return table.concat(words, " ")
end

---@param shape gb.Shape
---@return gb.Tensor out, gb.Tensor ref
local function rounded_and_wide(shape)
  local ref = gb.tensor("complex128", shape, { fill = { normal = { 0, 1 } } })
  return ref:clone { dtype = "complex64", name = "out" }, ref
end

case.pass("what gb.dtype says of complex", function()
  local single, double = gb.dtype "complex64", gb.dtype "complex128"
  case.same({ single.bytes, single.ctype }, { 8, "float2" })
  case.same({ double.bytes, double.ctype }, { 16, "double2" })
end)

case.pass("fills, get and set", function()
  for _, dtype in ipairs { "complex64", "complex128" } do
    local t = gb.tensor(dtype, 3, { fill = { { 1, 2 }, 3, { 0, -4 } } })
    case.same(spelled(t), "1+2i 3+0i 0-4i")
    t:set({ 5, 6 }, 1)
    case.same(t:get(1), { 5.0, 6.0 })
    case.same(spelled(t:fill(7)), "7+0i 7+0i 7+0i")
    case.same(spelled(t:fill(function(i) return { i, 1 } end)), "0+1i 1+1i 2+1i")
    local z = t:fill({ uniform = { 2, 3 } }):get(2)
    case.between(z[1], 2, 3)
    case.between(z[2], 2, 3)
    assert(z[1] ~= z[2])
  end
end)

case.pass("views and conversions", function()
  local t = gb.tensor("complex128", { 2, 2 }, { fill = function(r, c) return { r, c } end })
  local turned = t:view({ 2, 2 }, { strides = { 1, 2 } })
  case.same(spelled(turned:clone { dtype = "complex64", on = "cpu" }), "0+0i 1+0i 0+1i 1+1i")
  local parts = gb.tensor("i32", { 4, 2 }):copy_from(turned)
  case.same(parts:values(), { 0, 0, 1, 0, 0, 1, 1, 1 })
  case.same(spelled(gb.tensor("complex64", 4):copy_from(parts)), "0+0i 1+0i 0+1i 1+1i")
  local real = gb.tensor("f16", 2, { fill = { 1, -2 } })
  case.same(spelled(real:clone { dtype = "complex64" }), "1+0i -2+0i")
end)

case.error("a clone that would drop parts", "complex64 cannot be converted to f32", function()
  gb.tensor("complex64", 4):clone { dtype = "f32" }
end)

case.error("a copy that would drop parts", "a pair counts as two values", function()
  gb.tensor("f32", 4):copy_from(gb.tensor("complex64", 4))
end)

case.error("three parts", "a list of two", function()
  gb.tensor("complex64", 1):set({ 1, 2, 3 }, 0)
end)

case.error("eight dimensions that do not merge", "at most 7 dimensions", function()
  gb.tensor("complex64", { 2, 2, 2, 2, 2, 2, 2, 2 }, { strides = { 1, 2, 4, 8, 16, 32, 64, 128 } })
end)

case.proved("a copy with gaps, on fresh data", function()
  local x = gb.tensor("complex128", { 20, 30 })
  local out = gb.tensor("complex128", { 20, 30 }, { strides = { 1, 23 } })
  gb.measure(function() gb.ops.copy { src = x, dst = out } end, { check = { [out] = x:clone() } })
end)

case.proved("a result with a wider reference", function()
  local trusted, ref = rounded_and_wide { 20, 30 }
  gb.check(function() return ref:clone { dtype = "complex64" } end, {
    returns = { ref = ref, dtype = "complex64", as_good_as = trusted },
  })
end)

case.proved("a check that is a function", function()
  local out, ref = rounded_and_wide(100)
  gb.check(function() out:copy_from(ref) end, function() gb.compare(out, ref) end)
end)

case.pass("a small part has the error of the large one", function()
  local function formula(noise)
    return function(r, c) return { r == 3 and c == 5 and 1e4 or 1 + c / 64, noise(r, c) } end
  end
  local ref = gb.tensor("complex64", { 64, 64 }, { fill = formula(function() return 1e-9 end) })
  local out = gb.tensor("complex64", { 64, 64 }, {
    fill = formula(function(r, c) return r == 3 and c == 5 and 0.1 or (-1) ^ (r + c) * 1e-6 end),
  })
  gb.compare(out, ref)
end)

case.wrong("a small row has its own scale", "at [7, 2], in the real part", function()
  local function formula(r, c) return { (r == 7 and 1e-6 or 1) * (1 + c / 32), 0 } end
  local out = gb.tensor("complex64", { 32, 32 }, { fill = formula })
  out:set(2e-6, 7, 2)
  gb.compare(out, formula)
end)

case.wrong("one wrong part", "at [13, 21], in the imaginary part: got 9,", function()
  local out, ref = rounded_and_wide { 20, 30 }
  out:set({ out:get(13, 21)[1], 9 }, 13, 21)
  gb.compare(out, ref)
end)

case.wrong("a column that is not written", "only the last column", function()
  local out, ref = rounded_and_wide { 20, 30 }
  local function most(t) return t:view({ 20, 29 }, { strides = { 30, 1 } }) end
  gb.check(function() most(out):copy_from(most(ref)) end, { [out] = ref })
end)

case.wrong("a conjugate", "pattern: conjugated", function()
  local out, ref = rounded_and_wide(200)
  gb.compare(out, function(i) return { ref:get(i)[1], -ref:get(i)[2] } end)
end)

case.wrong("a write into a gap", "1 write into the padding", function()
  local out = gb.tensor("complex128", { 2, 2 }, { strides = { 3, 1 } })
  gb.check(function() out:view(5):fill(1) end, { [out] = 1 })
end)

case.pass("a scale for each element", function()
  local out = gb.tensor("complex64", 2, { fill = { { 1, 1 }, { 1.01, 1.01 } } })
  gb.compare(out, { { 1, 1 }, { 1, 1 } }, { scale = { 1, 1e4 } })
end)

case.error("a real reference", "cannot be compared with a reference of f32", function()
  gb.compare(gb.tensor("complex64", 4), gb.tensor("f32", 4))
end)

case.error("unordered", "cannot be sorted", function()
  local out, ref = rounded_and_wide(4)
  gb.compare(out, ref, { unordered = true })
end)

case.error("a product", "no product of complex64", function()
  local a = gb.tensor("complex64", { 4, 4 })
  gb.ops.matmul { a = a, b = a }
end)

case.error("a value in a struct", "as a struct of its parts", function()
  gb.struct { { "z", "complex128", 1 } }
end)
