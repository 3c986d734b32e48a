-- A cold time before a sustained load, and straight after it.
local gb = require "gb"

gb.bench {
  name = "after_load",
  axes = { gb.axis("trial", gb.range(1, 3)) },
  run = function()
    local shape = { 4096, 4096 }
    local a, b, c = gb.tensor("bf16", shape), gb.tensor("bf16", shape), gb.tensor("bf16", shape)
    local function cublas() gb.ops.matmul { a = a, b = b, c = c, algo = "cublas" } end
    gb.sleep(1)
    gb.measure(cublas, { name = "before" })
    gb.measure(cublas, { name = "load", mode = "sustained" })
    gb.measure(cublas, { name = "after" })
  end,
}
