"""The nine-point set under a peer, with gbrun's own three kernels.

    peer.py FOLDER do_bench | nvbench [NVBENCH OPTION...]

FOLDER holds the cubins. It gets peer.json: the nine medians, and the time that they took after a
first measurement had paid for start-up.
"""

import ctypes
import json
import sys
import time
from pathlib import Path

POINTS = [("noop", 0)] + [("sleep", us) for us in (2, 10, 100, 1000)]
POINTS += [("copy", 1 << power) for power in (16, 20, 24, 28)]
folder = Path(sys.argv[1])
driver = ctypes.CDLL("libcuda.so.1")


def call(name, *args):
    assert getattr(driver, name)(*args) == 0, name


def handle(name, *args):
    made = ctypes.c_void_p()
    call(name, ctypes.byref(made), *args)
    return made


def launcher(kernel, size):
    module = handle("cuModuleLoad", bytes(folder / f"{kernel}.cubin"))
    function = handle("cuModuleGetFunction", module, f"gb_{kernel}".encode())
    args, blocks, threads = [ctypes.c_longlong(1000 * size)], 1, 1
    if kernel == "copy":
        args = [handle("cuMemAlloc_v2", ctypes.c_size_t(size)) for _ in range(2)]
        args, blocks, threads = args + [ctypes.c_longlong(size // 16)], size // 16 // 256, 256
    params = (ctypes.c_void_p * len(args))(*map(ctypes.addressof, args))
    return lambda stream=0, _keep=args: call(
        "cuLaunchKernel",
        function,
        blocks,
        1,
        1,
        threads,
        1,
        1,
        0,
        ctypes.c_void_p(stream),
        params,
        None,
    )


def do_bench():
    import torch
    import triton.testing

    torch.zeros(1, device="cuda")
    triton.testing.do_bench(launcher("noop", 0))
    start = time.perf_counter()
    medians = [triton.testing.do_bench(launcher(*p), return_mode="median") / 1e3 for p in POINTS]
    return medians, time.perf_counter() - start


def nvbench(options):
    import cuda.bench

    ends = []

    def register(name, point):
        def run(state):
            launch = launcher(*point)
            state.exec(lambda where: launch(where.get_stream().addressof()), batched=False)
            ends.append(time.perf_counter())

        return cuda.bench.register(run).set_name(name)

    register("warm_up", POINTS[0]).set_timeout(0.01)
    for point in POINTS:
        register("%s_%d" % point, point)
    cuda.bench.run_all_benchmarks(["peer", *options, "--json", str(folder / "nvbench.json")])
    states = [
        b["states"][0] for b in json.loads((folder / "nvbench.json").read_text())["benchmarks"]
    ]
    medians = [
        float(s["data"][0]["value"])
        for state in states[1:]
        for s in state["summaries"]
        if s["tag"] == "nv/cold/time/gpu/median"
    ]
    return medians, ends[-1] - ends[0]


if __name__ == "__main__":
    result = do_bench() if sys.argv[2] == "do_bench" else nvbench(sys.argv[3:])
    (folder / "peer.json").write_text(json.dumps(result))
