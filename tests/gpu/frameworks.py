"""The same small computation, x * 2 + 1 or a wrong version of it, in each framework."""

import cupy
import torch
import triton
import triton.language as tl


@triton.jit
def affine(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) * 2 + 1, mask=i < n)


def with_triton(x, reference, wrong):
    out, n = reference.clone(), x.numel()
    grid = (triton.cdiv(n, 1024),)
    return lambda: affine[grid](x, out, n - wrong, BLOCK=1024), {"check": [(out, reference)]}


def with_eager(x, reference, wrong):
    return lambda: x * 2 + (1.01 if wrong else 1), {"returns": reference}


def with_compile(x, reference, wrong):
    compiled = torch.compile(lambda t: t * 2 + (1.01 if wrong else 1))
    return lambda: compiled(x), {"returns": reference}


def with_graph(x, reference, wrong):
    graph, out, n = torch.cuda.CUDAGraph(), reference.clone(), x.numel() - wrong
    with torch.cuda.graph(graph):
        torch.add(x[:n] * 2, 1, out=out[:n])
    return graph.replay, {"check": [(out, reference)]}


def with_cupy(x, reference, wrong):
    kernel = cupy.RawKernel(
        """extern "C" __global__ void affine(const float *x, float *out, int n) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < n) out[i] = x[i] * 2 + 1; }""",
        "affine",
    )
    x, reference = cupy.from_dlpack(x), cupy.from_dlpack(reference)
    out, args = reference.copy(), (cupy.int32(x.size - wrong),)
    grid = (triton.cdiv(x.size, 256),)
    return lambda: kernel(grid, (256,), (x, out, *args)), {"check": [(out, reference)]}


def spinner():
    kernel = cupy.RawKernel(
        """extern "C" __global__ void spin(unsigned long long ns) {
          unsigned long long start, now;
          asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
          do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < ns); }""",
        "spin",
    )
    return lambda ns: kernel((1,), (1,), (cupy.uint64(ns),))
