-- How often a contrast sees a difference that is not there, and one that is.
local gb = require "gb"

local function trials(name, count, sides_of)
  gb.bench {
    name = name,
    axes = { gb.axis("trial", gb.range(1, count)) },
    run = function()
      local first, second = sides_of()
      gb.contrast({ { "first", first }, { "second", second } }, { tolerance = 0.25 })
    end,
  }
end

trials("cublas bf16 4096³ with itself", 200, function()
  local a, b, c = gb.cache("matrices", function()
    local shape = { 4096, 4096 }
    return gb.tensor("bf16", shape), gb.tensor("bf16", shape), gb.tensor("bf16", shape)
  end)
  local function product() gb.ops.matmul { a = a, b = b, c = c, algo = "cublas" } end
  return product, product
end)

trials("a 170 µs spin, 0.5 % longer", 100, function()
  return function() gb.ops.sleep { seconds = 170 * gb.us } end, function()
    gb.ops.sleep { seconds = 170.85 * gb.us }
  end
end)

trials("a 170 µs copy, 0.5 % larger", 100, function()
  local n = 1024 * 200 * math.floor(170e-6 * 0.9 * gb.device.peak_bytes_per_s / 8 / 1024 / 200)
  local src, dst = gb.cache(
    "vectors",
    function() return gb.tensor("f32", n + n // 200), gb.tensor("f32", n + n // 200) end
  )
  local shorter = { src = src:view(n), dst = dst:view(n) }
  return function() gb.ops.copy(shorter) end, function() gb.ops.copy { src = src, dst = dst } end
end)

trials("a naive 1024² transpose with itself, on tensors of its own", 20, function()
  local kernel = gb.kernel { file = "ordinary.cu", name = "naive_transpose" }
  local function side()
    local x, out = gb.tensor("f32", 2 ^ 20), gb.tensor("f32", 2 ^ 20)
    return function() kernel:launch({ grid = 4096, block = 256 }, x, out, 1024, 1024) end
  end
  return side(), side()
end)
