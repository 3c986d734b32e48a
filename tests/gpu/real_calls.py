"""Calls as a server makes them, for the tests and for the benchmark `loops`."""

import ctypes
import statistics
import subprocess
import time
from pathlib import Path

import torch
from torch.nn import functional


def decode_step(layers, width=1024):
    """A transformer's step for one token, with about 25 launches a layer."""
    made = {"device": "cuda", "dtype": torch.bfloat16}
    x, cache = torch.randn(1, width, **made), torch.randn(2, 1, 8, 256, width // 8, **made)
    qkv, out, up, down = (
        torch.randn(n * width, m * width, **made) / 64 for n, m in [(3, 1), (1, 1), (4, 1), (1, 2)]
    )

    def norm(h):
        return (h.float() * torch.rsqrt(h.float().pow(2).mean(-1, keepdim=True) + 1e-6)).to(h.dtype)

    def step():
        h = x
        for _ in range(layers):
            query = (norm(h) @ qkv.T)[:, :width].view(1, 8, 1, -1)
            h = h + functional.scaled_dot_product_attention(query, *cache).view(1, -1) @ out.T
            gate, value = (norm(h) @ up.T).chunk(2, -1)
            h = h + (functional.silu(gate) * value) @ down.T
        return h

    return step


def graphed(function):
    function()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        function()
    return graph.replay


def synchronizing():
    x = torch.randint(1000, (1 << 20,), device="cuda")
    return lambda: torch.unique(x)


def many_launches(count):
    x, y = torch.randn(2, 1 << 16, device="cuda")

    def call():
        for _ in range(count):
            torch.sin(x, out=y)

    return call


def loop_seconds(function, seconds=0.05):
    """What a call takes in a plain loop."""
    rounds, calls = [], 2
    for _ in range(7):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            function()
        torch.cuda.synchronize()
        rounds.append((time.perf_counter() - start) / calls)
        calls = max(2, int(seconds / rounds[-1]))
    return statistics.median(rounds[2:])


def native(folder):
    """The functions of real_calls.cu."""
    source, built = Path(__file__).with_suffix(".cu"), folder / "real_calls.so"
    subprocess.run(
        ["nvcc", "-arch=native", "-shared", "-Xcompiler=-fPIC", source, "-o", built], check=True
    )
    return ctypes.CDLL(str(built))
