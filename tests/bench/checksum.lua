-- The checksum of 256 MiB at each offset, against a kernel that does nothing but read as much.
local gb = require "gb"

local bytes = 2 ^ 28
local source = [[
  __global__ void read(const uint4 *data, long long count, unsigned *sum) {
    unsigned mine = 0;
    const int step = gridDim.x * blockDim.x;
  #pragma unroll 4
    for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step) {
      const uint4 v = __ldcs(data + i);
      mine += v.x + v.y + v.z + v.w;
    }
    if (mine == 0x12345678) *sum = mine;
  }]]

gb.bench {
  name = "checksum",
  axes = { gb.axis("offset", gb.range(0, 7)) },
  run = function(p)
    local read = gb.kernel { source = source, name = "read" }
    local aligned, data = gb.tensor("u32", bytes / 4), gb.tensor("u8", bytes, { offset = p.offset })
    local sink, result = gb.tensor("u32", 1), gb.tensor("u32", 2)
    local launch = { grid = 4 * gb.device.sm_count, block = 512 }
    local expected = gb.ops.checksum { data = data:clone { on = "cpu" } }
    gb.contrast({
      { "read", function() read:launch(launch, aligned, bytes / 16, sink) end },
      {
        "checksum",
        function() gb.ops.checksum { data = data, result = result } end,
        { check = { [result] = expected } },
      },
    }, { bytes = bytes })
  end,
}
