"""The larger of gbrun's GPU and host times, beside what a call takes in a plain loop."""

import sys
from pathlib import Path

import gbrun
import torch

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "gpu"))
import real_calls  # noqa: E402

step = real_calls.decode_step(2)
CALLS = {
    "a decode step, eager": step,
    "the same, compiled": torch.compile(step),
    "the same, as a CUDA graph": real_calls.graphed(step),
    "`torch.unique`, which synchronises": real_calls.synchronizing(),
    "2,000 launches": real_calls.many_launches(2000),
}

print(
    "| Call | GPU, µs | Host, µs | A loop, µs | The larger over the loop |\n|---|---|---|---|---|"
)
for name, function in CALLS.items():
    function()
    loop, r = real_calls.loop_seconds(function), gbrun.measure(function, mode="warm", device="cuda")
    times = " | ".join(f"{1e6 * seconds:.0f}" for seconds in (r.median, r.host_seconds, loop))
    print(f"| {name} | {times} | {max(r.median, r.host_seconds) / loop:.2f} |", flush=True)
