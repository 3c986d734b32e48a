-- One matrix product: its tensors, how to run it, and what proves it.

local gb = require "gb"

---@alias gb.matmul.Algo string | fun(a: gb.Tensor, b: gb.Tensor, c: gb.Tensor, p: gb.matmul.Row)

---@class gb.matmul.Kind
---@field algo? gb.matmul.Algo "auto" by default
---@field dtype? gb.DtypeName "f32" by default
---@field b_dtype? gb.DtypeName the other fp8, for a mixed product
---@field c_dtype? gb.DtypeName by default dtype; bf16 for fp8, and i32 for integers
---@field format? "default" | "mk4" | "mk8" | "mk4_dot"
---@field compute? "f32" | "f16" | "tf32"
---@field eps? number the error allowed in a sum, relative to a typical one

---@class gb.matmul.Problem
---@field row gb.matmul.Row
---@field kind gb.matmul.Kind
---@field args table the arguments of gb.ops.matmul
---@field m integer in elements, as are n and k
---@field n integer
---@field k integer
---@field flops number
---@field bytes number
local Problem = {}
Problem.__index = Problem

---The zipped axis that holds a row.
Problem.members = "m,n,k,mask,a_stride,b_stride,c_stride,"
  .. "batch,a_batch_stride,b_batch_stride,c_batch_stride,offset"

---@param format? string
---@return integer
function Problem.pack_of(format)
  return format == "mk8" and 8 or (format == "mk4" or format == "mk4_dot") and 4 or 1
end

---@param name "a" | "b" | "c"
---@param dtype gb.DtypeName
---@param shape integer[]
---@param row gb.matmul.Row
---@param fill? gb.Fill
---@return gb.Tensor
local function matrix(name, dtype, shape, row, fill)
  local strides, step = {}, 1
  for d = #shape, 1, -1 do
    strides[d] = d == 1 and #shape == 2 and row[name .. "_stride"] or step
    step = strides[d] * shape[d]
  end
  if row.batch then
    table.insert(shape, 1, row.batch)
    table.insert(strides, 1, row[name .. "_batch_stride"] or step)
  end
  local offset = row.offset and row.offset * gb.dtype(dtype).bytes
  return gb.tensor(dtype, shape, { strides = strides, offset = offset, name = name, fill = fill })
end

---@param dtype? gb.DtypeName
---@return boolean
local function is_fp8(dtype) return dtype == "e4m3" or dtype == "e5m2" end

---@param row gb.matmul.Row
---@param kind gb.matmul.Kind
---@return gb.matmul.Problem
function Problem.new(row, kind)
  local dtype, pack, mask = kind.dtype or "f32", Problem.pack_of(kind.format), row.mask or 0
  local float, inner = gb.dtype(dtype).float, pack > 1 and pack or nil
  local m, n, k, trans_a, trans_b = row.m, row.n, row.k, mask & 1 ~= 0, mask & 2 ~= 0
  -- A handful of sums or of factors could all be nearly nothing, which would prove nothing.
  local fill = float and math.min(m * n, m * k, n * k) < 8 and { uniform = { 0.25, 1 } } or nil
  local a_shape = trans_a and { k, m, inner, inner } or { m, k, inner, inner }
  local a = matrix("a", dtype, a_shape, row, fill)
  local b_shape = trans_b and { n, k, inner } or { k, n, inner }
  local b = matrix("b", kind.b_dtype or dtype, b_shape, row, fill)
  local c_dtype = kind.c_dtype or is_fp8(dtype) and "bf16" or float and dtype or "i32"
  local c = matrix("c", c_dtype, { m, n, inner }, row)
  return setmetatable({
    row = row,
    kind = kind,
    m = m * pack,
    n = n,
    k = k * pack,
    flops = 2.0 * c.count * k * pack,
    bytes = a.bytes + b.bytes + c.bytes,
    args = {
      a = a,
      b = b,
      c = c,
      trans_a = trans_a,
      trans_b = trans_b,
      format = kind.format,
      compute = kind.compute,
      zero_points = dtype == "u8" and { 120, 131 } or nil,
      a_scale = is_fp8(dtype) and 0.75 or nil,
      b_scale = is_fp8(dtype) and 1.25 or nil,
    },
  }, Problem)
end

---@param original table
---@param changes table
---@return table
local function with(original, changes)
  for key, value in pairs(original) do
    if changes[key] == nil then
      changes[key] = value
    end
  end
  return changes
end

---Skips the case if a built-in algorithm cannot do it; `auto` has to do everything.
---@param algo? gb.matmul.Algo
---@param route? string
---@return fun()
function Problem:runner(algo, route)
  if type(algo) == "function" then
    return function() algo(self.args.a, self.args.b, self.args.c, self.row) end
  end
  local args = with(self.args, { algo = algo, route = route })
  if algo and algo ~= "auto" then
    local supported, reason = gb.ops.matmul.supports(args)
    if not supported then
      gb.skip(reason)
    end
  end
  return function() gb.ops.matmul(args) end
end

---The product as a flat list, worked out here, so that the C reference is not its own judge.
---@param self gb.matmul.Problem
---@return number[]
local function product_in_lua(self)
  local args, pack, m, n, k = self.args, Problem.pack_of(self.args.format), self.m, self.n, self.k
  local a, b, zero, out = args.a:values(), args.b:values(), args.zero_points or { 0, 0 }, {}
  local info = gb.dtype(args.c.dtype)
  local half = not info.float and 1 << (8 * info.bytes - 1)
  local scale = (args.a_scale or 1) * (args.b_scale or 1)
  local a_down, a_along, a_inner_down, a_inner_along = k * pack, pack * pack, 1, pack
  if args.trans_a then
    a_down, a_along = pack * pack, m * pack
  end
  if args.format == "mk4_dot" then
    a_inner_down, a_inner_along = pack, 1
  end
  local b_across, b_along = args.trans_b and k or pack, args.trans_b and pack or n * pack
  local a_at, b_at, zero_a, zero_b = {}, {}, zero[1], zero[2]
  for l = 0, k - 1 do
    a_at[l] = 1 + l // pack * a_along + l % pack * a_inner_along
    b_at[l] = 1 + l // pack * b_along + l % pack
  end
  for batch = 0, (self.row.batch or 1) - 1 do
    for i = 0, m - 1 do
      local a_row = batch * m * k + i // pack * a_down + i % pack * a_inner_down
      for j = 0, n - 1 do
        local b_column, sum = batch * n * k + j * b_across, 0
        for l = 0, k - 1 do
          sum = sum + (a[a_row + a_at[l]] - zero_a) * (b[b_column + b_at[l]] - zero_b)
        end
        local at = 1 + batch * m * n + (i // pack * n + j) * pack + i % pack
        out[at] = half and (sum + half) % (2 * half) - half or sum * scale
      end
    end
  end
  return out
end

---@param self gb.matmul.Problem
---@return gb.Reference
local function reference(self)
  local args, c = self.args, self.args.c
  if c.on == "cpu" and self.flops <= 2 ^ 24 then
    return product_in_lua(self)
  end
  local on = self.kind.algo == "reference" and "cpu" or c.on
  if on ~= c.on and self.flops > 2 ^ 27 then
    gb.skip "the CPU judges the GPU's reference, and this is too large for it"
  end
  return gb.ops.matmul(with(args, {
    a = on ~= c.on and args.a:clone { on = on } or nil,
    b = on ~= c.on and args.b:clone { on = on } or nil,
    c = gb.tensor(gb.dtype(c.dtype).float and "f64" or c.dtype, c.shape, { on = on }),
    algo = "reference",
  }))
end

---Rounding the output costs its dtype's rtol. Summing costs eps times a typical sum, which for
---inputs in [-1, 1) is a third of the root of k.
---@return gb.Check
function Problem:check()
  local c, kind, root_k = self.args.c, self.kind, math.sqrt(self.k)
  local output = gb.dtype(c.dtype)
  if not output.float then
    return { [c] = reference(self) }
  end
  local by_compute = { f16 = 3 * 2 ^ -11 * math.max(root_k, 2), tf32 = 5e-3 }
  local by_dtype = is_fp8(kind.dtype) and 5e-3 or c.dtype == "f64" and 1e-12 or 1e-4
  local eps = kind.eps or by_compute[kind.compute] or by_dtype
  local rtol = math.max(eps, output.rtol)
  return { [c] = { ref = reference(self), rtol = rtol, atol = eps * root_k / 3 } }
end

return Problem
