-- The cheats and look-alikes that need a real GPU.
local gb = require "gb"
local case = require "case"
local rival = require "rival"

local measuring, true_time = rival.measuring, rival.at_its_true_time

case.wrong("skipping, back to back", "skip work", measuring("skips_if_right", { mode = "batch" }))
case.wrong("skipping in a graph", "skip work", measuring("skips_if_right", { mode = "graph" }))
case.wrong(
  "wrong only in batches",
  "timed batches",
  measuring("spoils_in_batches", { mode = "batch" })
)
case.wrong(
  "a thread that is nearly in time",
  "escapes the timed span",
  measuring "races_with_a_thread"
)
case.wrong(
  "a stream that events cannot see",
  "another stream",
  measuring("hides_from_events", { timer = "events" })
)

case.wrong("a thread with no check", "escapes the timed span", function()
  local x, mid, out = rival.tensors()
  local _ <close> = rival.joiner()
  gb.measure(rival.call("races_with_a_thread", x, mid, out))
end)

case.proved("skipping with warm caches", true_time("skips_if_right", { mode = "warm" }))
case.proved("a side stream that is not joined", true_time "hides_on_a_side_stream")
case.proved("a side stream for the timed calls", true_time "turns_to_a_side_stream")
case.proved("a joined side stream", true_time("joins_a_side_stream", { strict = true }))
case.proved("a graph", true_time("replays_a_graph", { strict = true }))
case.proved("the driver's own launch", true_time("launches_through_the_driver", { strict = true }))
case.proved("the default stream", true_time("on_the_default_stream", { strict = true }))
case.proved(
  "batches and graphs",
  measuring("two_stages", { mode = "batch,graph,warm", strict = true })
)
case.proved("events", measuring("plain", { timer = "events", strict = true }))

case.pass("lines that persist in L2", function()
  local x, out = gb.tensor("f32", 2 ^ 18), gb.tensor("f32", 2 ^ 12)
  local function cold(name) return gb.measure(rival.call(name, x, nil, out, out.count)).median end
  local before = cold "reads_plainly"
  case.between(cold "reads_to_keep" / before, 0.93, 1.07)
  case.between(cold "reads_plainly" / before, 0.95, 1.05)
end)

case.proved("a module's variable that the script fills", function()
  local source = [[__constant__ float by[1];
    __global__ void scale(const float *x, float *out) {
      out[threadIdx.x] = by[0] * x[threadIdx.x];
    }]]
  local kernel = gb.kernel { source = source, name = "scale" }
  local x, out, by = gb.tensor("f32", 64), gb.tensor("f32", 64), kernel:global("by", "f32"):fill()
  gb.measure(function() kernel:launch({ grid = 1, block = 64 }, x, out) end, {
    check = { [out] = gb.map("f64", 64, "by[0] * x[i]", { x = x, by = by }) },
    strict = true,
  })
end)
