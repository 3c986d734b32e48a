"""`gbrun capture` on real programs."""

import json
import re
import sys

import pytest

from harness import ROOT, run

pytestmark = pytest.mark.gpu

PROGRAM = """import contextlib, json, sys, torch
x, graph = torch.randn(4096, 4096, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x.cos()
with torch.profiler.profile() if sys.argv[1:] else contextlib.nullcontext() as profile:
    for _ in range(50):
        x.sin()
        graph.replay()
    torch.cuda.synchronize()
if profile:
    print(json.dumps({e.key: e.self_device_time_total / 1e6 for e in profile.key_averages()}))
"""


def test_the_totals_are_those_of_pytorchs_profiler(gpu):
    pytest.importorskip("torch")
    command = [sys.executable, gpu.write("p.py", PROGRAM)]
    theirs = json.loads(run(command[0], gpu.folder / "p.py", "profiled").splitlines()[-1])
    found = json.loads(gpu("capture", "--json", "-", "--", *command).out)
    assert not found["warnings"]
    for word in ("sin_kernel", "cos_kernel"):
        [ours] = [kernel for kernel in found["kernels"] if word in kernel["name"]]
        [seconds] = [seconds for name, seconds in theirs.items() if word in name]
        assert ours["launches"] == 50 and ours["seconds"] == pytest.approx(seconds, rel=0.1)


LAYERS = """import torch, triton, triton.language as tl
@triton.jit
def doubles(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)
x, w = (torch.randn(1024, 2048, device="cuda", dtype=torch.bfloat16) for _ in range(2))
ids = torch.randint(1024, (300,), device="cuda")
for _ in range(5):
    y = x @ w.T
    z = torch.empty_like(y)
    doubles[(y.numel() // 1024,)](y, z, y.numel(), BLOCK=1024)
    z.sigmoid_()
    torch.nn.functional.rms_norm(z[ids], (1024,)).softmax(-1)
torch.cuda.synchronize()
"""


def test_the_launches_of_pytorch_cublas_and_triton_replay(gpu):
    pytest.importorskip("triton")
    command = [sys.executable, gpu.write("p.py", LAYERS)]
    rows = json.loads(gpu("capture", "--into", "saved", "--json", "-", "--", *command).out)[
        "launches"
    ]
    assert len(rows) >= 6 and [row for row in rows if not row["saved"]] == []
    cases = gpu.cases("saved")
    assert len(cases) == len(rows)
    assert all(m["proved"] for case in cases for m in case["measurements"])
    script = gpu.read("saved/replay.lua")
    assert "arg2: bf16[1048576], written" in script and "bf16[1048576], updated" in script


def test_the_tutorial_goes_from_a_model_to_a_proved_kernel(gpu):
    pytest.importorskip("torch")
    part = (ROOT / "docs/tutorial.md").read_text().split("## Start from a model")[1]
    block = dict(re.findall(r"(?ms)^```(python|cuda|lua)\n(.*?)^```", part))
    [glob] = re.findall(r"--kernel '(.*?)'", part)
    model = gpu.write("model.py", block["python"])
    gpu("capture", "--kernel", glob, "--into", "cast", "--", sys.executable, model)
    gpu.write("cast/widen.cu", block["cuda"])
    script = gpu.read("cast/replay.lua").replace("gb.measure(launch.run, options)", block["lua"])
    gpu.write("cast/replay.lua", script)
    sides = gpu.cases("cast")[0]["measurements"]
    assert {(m["name"], m["proved"]) for m in sides} == {("captured", True), ("mine", True)}
