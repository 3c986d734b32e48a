-- Contrasts of a kernel that has one planted cause of slowness with its repaired version, and
-- kernels that have none. With -D alone=true, the repaired versions are not measured.
local gb = require "gb"

local alone = gb.param("alone", false)

local N, SMS = 2 ^ 24, gb.device.sm_count
local WHOLE, PART = { grid = N / 256, block = 256 }, { grid = N / 4096, block = 256 }
local TILES = { grid = N / 1024, block = 256 }

-- The cause, the kernel, its launch, and the repaired one's if that differs.
local planted = {
  { "uncoalesced access", "strided_loads", WHOLE, TILES },
  { "uncoalesced access", "strided_stores", WHOLE, TILES },
  { "bank conflicts", "column_sums", TILES },
  { "spills", "accumulators", PART },
  {
    "low occupancy",
    "scale",
    { grid = N / 1024, block = 128, shared = 100000 },
    { grid = N / 1024, block = 128 },
  },
  { "low occupancy", "scale_or_more", PART },
  { "too few blocks", "scale", { grid = 16, block = 1024 }, PART },
  {
    "idle last wave",
    "iterations",
    { grid = SMS + 4, block = 1024, shared = 150000 },
    { grid = SMS, block = 1024, shared = 150000 },
  },
  { "divergence", "four_paths", PART },
  { "atomics", "total", PART },
  { "barriers", "taking_turns", { grid = 1056, block = 1024 } },
  { "accidental f64", "polynomial", WHOLE },
  { "too little work for a thread", "scale", { grid = N / 128, block = 128 }, PART },
  { "too few bytes in flight", "running_sums", { grid = N / 32768, block = 256 } },
  { "narrow loads", "copy_bytes", PART },
  { "integer division", "digit_sums", WHOLE },
}

local function kernel(name, repaired)
  return gb.kernel { file = "slow.cu", name = name, defines = { REPAIRED = repaired or 0 } }
end

local function contrast(cause, name, sides)
  gb.bench {
    name = name,
    axes = { gb.axis("cause", { cause }) },
    device = "cuda",
    precision = 2,
    run = function()
      local slow, repaired, options = sides()
      if alone then
        gb.measure(slow, options)
      else
        gb.contrast({ { "planted", slow }, { "repaired", repaired } }, options)
      end
    end,
  }
end

for number, row in ipairs(planted) do
  contrast(row[1], row[2] .. " " .. number, function()
    local x, out = gb.tensor("f32", N), gb.tensor("f32", N)
    local slow, repaired = kernel(row[2]), kernel(row[2], 1)
    return function() slow:launch(row[3], N, x, out) end,
      function() repaired:launch(row[4] or row[3], N, x, out) end
  end)
end

local function matrices(dtype, n)
  local function matrix() return gb.tensor(dtype, { n, n }) end
  return { a = matrix(), b = matrix(), c = matrix() }
end

contrast("unused tensor cores", "product", function()
  local n, product = 2048, kernel "product"
  local m, shape = matrices("bf16", n), { grid = { n / 32, n / 32 }, block = { 32, 32 } }
  return function() product:launch(shape, n, m.a, m.b, m.c) end,
    function() gb.ops.matmul(m) end,
    { flops = 2 * n ^ 3 }
end)

contrast("too little reuse", "plain_product", function()
  local n, product = 2048, kernel "plain_product"
  local m, shape = matrices("f32", n), { grid = { n / 32, n / 32 }, block = { 32, 32 } }
  return function() product:launch(shape, n, m.a, m.b, m.c) end,
    function() gb.ops.matmul(m) end,
    { flops = 2 * n ^ 3, bytes = 3 * m.a.bytes }
end)

contrast("launch overhead", "pieces", function()
  local x, out, scale = gb.tensor("f32", N / 4), gb.tensor("f32", N / 4), kernel "scale"
  local piece, shape = N / 256, { grid = N / 65536, block = 256 }
  local function in_pieces()
    for i = 0, 63 do
      local at = { offset = 4 * i * piece }
      scale:launch(shape, piece, x:view(piece, at), out:view(piece, at))
    end
  end
  return in_pieces, function() scale:launch(PART, N / 4, x, out) end
end)

gb.bench {
  name = "cublas",
  axes = { gb.axis("dtype", { "bf16", "f16", "f32" }) },
  device = "cuda",
  run = function(p)
    local m = matrices(p.dtype, 4096)
    m.algo = "cublas"
    gb.measure(function() gb.ops.matmul(m) end, { flops = 2 * 4096 ^ 3, bytes = 3 * m.a.bytes })
  end,
}

gb.bench {
  name = "copy",
  axes = { gb.axis("bytes", gb.pow2(24, 28, 2)) },
  device = "cuda",
  run = function(p)
    local src, dst = gb.tensor("u8", p.bytes), gb.tensor("u8", p.bytes)
    local function copy() gb.ops.copy { src = src, dst = dst } end
    gb.measure(copy, { bytes = 2 * p.bytes, check = { [dst] = src } })
  end,
}
