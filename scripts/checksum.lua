-- The checksum of a tensor at every byte offset: the device agrees with the CPU, and notices a
-- change to the last byte.
local gb = require "gb"

gb.bench {
  name = "checksum",
  axes = {
    gb.axis("size", { 3, 8, 12345, 2 ^ 20, 10 * 2 ^ 20 }),
    gb.axis("offset", gb.range(0, 7)),
  },
  timeout = gb.device.kind == "cpu" and 0.05 or 0.25,
  run = function(p)
    local data, result = gb.tensor("u8", p.size, { offset = p.offset }), gb.tensor("u32", 2)
    local function run() gb.ops.checksum { data = data, result = result } end
    local function on_cpu() return gb.ops.checksum { data = data:clone { on = "cpu" } } end

    local before = on_cpu()
    gb.measure(run, { bytes = p.size, check = { [result] = before } })
    gb.record("workspace", gb.ops.checksum.workspace_bytes { data = data }, "B")

    data:set((data:get(p.size - 1) + 1) % 256, p.size - 1)
    gb.check(run, { [result] = on_cpu() })
    gb.assert(gb.abs_diff(result, before) > 0, "changing the last byte left the checksum as it was")
  end,
}
