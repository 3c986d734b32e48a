"""The frameworks' devices, streams, seeds and allocators, for the package and for scripts alike.

None of them is imported here.
"""

import contextlib
import ctypes
import functools
import gc
import random
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from . import _dlpack

_NO_PROFILER, _IDLE_PROFILER, _ACTIVE_PROFILER = range(3)
_ZEROED_BYTES_PER_S = 2e11

SEEDERS: dict[str, Callable[[Any, int], object]] = {
    "random": lambda _, seed: random.seed(seed),
    "numpy": lambda numpy, seed: numpy.random.seed(seed % 2**32),
    "torch": lambda torch, seed: torch.manual_seed(seed),
}


def _on_gpu() -> tuple[Any, Any]:
    """PyTorch if it has started CUDA, and CuPy if it is there."""
    torch: Any = sys.modules.get("torch")
    return torch if torch and torch.cuda.is_initialized() else None, sys.modules.get("cupy")


def _cupy_stream(cupy: Any, handle: int) -> Any:
    if hasattr(cupy.cuda.Stream, "from_external"):
        return cupy.cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, handle)))
    return cupy.cuda.ExternalStream(handle)


def current_gpu() -> int | None:
    torch, _ = _on_gpu()
    return int(torch.cuda.current_device()) if torch else None


def current_stream(gpu: int) -> int:
    """The first that is not the default stream, which is 0."""
    torch, cupy = _on_gpu()
    stream = torch.cuda.current_stream(gpu).cuda_stream if torch else 0
    return int(stream or (cupy.cuda.get_current_stream(gpu).ptr if cupy else 0))


@functools.cache
def _blocking_stream(gpu: int) -> int:
    """Unlike PyTorch's own, it takes turns with the default stream, where a backward pass may run."""
    stream = ctypes.c_void_p()
    with sys.modules["torch"].cuda.device(gpu):
        sys.modules["torch"].cuda.synchronize()
        if code := ctypes.CDLL("libcuda.so.1").cuStreamCreate(ctypes.byref(stream), 0):
            raise RuntimeError(f"cuStreamCreate failed with error {code}")
    return stream.value or 0


def capturable_stream(gpu: int) -> contextlib.AbstractContextManager[object]:
    """The default stream cannot be captured, so a graph needs another to be current."""
    stack = contextlib.ExitStack()
    torch, cupy = _on_gpu()
    if current_stream(gpu):
        return stack
    if torch:
        stream = torch.cuda.ExternalStream(_blocking_stream(gpu), gpu)
        stack.enter_context(torch.cuda.stream(stream))
        if cupy:
            stack.enter_context(_cupy_stream(cupy, stream.cuda_stream))
    elif cupy:
        stack.enter_context(cupy.cuda.Stream())
    return stack


def use_stream(gpu: int, stream: int) -> None:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and torch.cuda.is_available():
        torch.cuda.set_device(gpu)
        torch.cuda.set_stream(torch.cuda.ExternalStream(stream, gpu))
    if cupy:
        cupy.cuda.Device(gpu).use()
        _cupy_stream(cupy, stream).use()


def profiler() -> int:
    torch: Any = sys.modules.get("torch")
    proton = getattr(sys.modules.get("triton.profiler.flags"), "flags", None)
    if getattr(proton, "profiling_on", False) or (torch and torch.autograd._profiler_enabled()):
        return _ACTIVE_PROFILER
    return _IDLE_PROFILER if torch else _NO_PROFILER


class MemoryWatch:
    """Called before and after a call, it returns the most that the call took from PyTorch's pool."""

    def __init__(self, gpu: int) -> None:
        self.gpu, self.before = gpu, 0

    def __call__(self, begins: bool) -> int:
        torch, _ = _on_gpu()
        if not torch:
            return 0
        counts = torch.cuda.memory_stats_as_nested_dict(self.gpu)["allocated_bytes"]["all"]
        if begins:
            torch.cuda.reset_peak_memory_stats(self.gpu)
            self.before = counts["current"]
        return 0 if begins else int(counts["peak"] - self.before)


def give_memory_back(collect: bool) -> None:
    """gbrun cannot have what a framework keeps in reserve. A little is left, for speed."""
    torch, cupy = _on_gpu()
    freed = 0
    if torch and (reserved := torch.cuda.memory_reserved()) > 2**31:
        if collect:
            gc.collect()
        torch.cuda.empty_cache()
        freed += reserved - torch.cuda.memory_reserved()
    if cupy and (reserved := cupy.get_default_memory_pool().free_bytes()) > 2**31:
        cupy.get_default_memory_pool().free_all_blocks()
        freed += reserved
    if freed:
        # The driver zeroes it in the background, which would slow the next samples.
        time.sleep(freed / _ZEROED_BYTES_PER_S)


def scrub() -> None:
    """A block that the reference has freed may hold its answer."""
    torch, cupy = _on_gpu()
    for segment in torch.cuda.memory_snapshot() if torch else ():
        for block in segment["blocks"]:
            if block["state"] == "inactive" and tuple(segment["segment_pool_id"]) == (0, 0):
                layout = ("u8", (block["size"],), (1,), segment["device"], None)
                _dlpack.export(_dlpack.Tensor(block["address"], *layout), "torch").fill_(255)
    if cupy:
        cupy.get_default_memory_pool().free_all_blocks()


@functools.cache
def _mode_class() -> Any:
    class Mode(__import__("torch.utils._python_dispatch", fromlist=["_"]).TorchDispatchMode):  # type: ignore[misc]
        handler: Callable[..., object]

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            """Otherwise PyTorch imports its compiler, which takes seconds."""
            return False

        def __torch_dispatch__(
            self, operator: Any, types: Any, args: Any, kwargs: Any = None
        ) -> Any:
            return self.handler(self, operator, args, kwargs or {})

    return Mode


def dispatch_mode(handler: Callable[[Any, Any, Any, Any], object]) -> Any:
    """Under it, each of PyTorch's operators goes to handler(mode, operator, args, kwargs)."""
    mode = _mode_class()()
    mode.handler = handler
    return mode


def uncompiled() -> contextlib.AbstractContextManager[object]:
    """Under a mode of gbrun's, torch.compile would compile again, or give a function up for good."""
    if "torch._dynamo" not in sys.modules:
        return contextlib.nullcontext()
    stance: contextlib.AbstractContextManager[object]
    stance = sys.modules["torch"].compiler.set_stance("force_eager")
    return stance


def on_gpu(gpu: int) -> contextlib.AbstractContextManager[object]:
    """Makes it the current GPU, on which Triton launches and the frameworks allocate."""
    stack = contextlib.ExitStack()
    torch, cupy = _on_gpu()
    if torch and gpu != _dlpack.HOST:
        stack.enter_context(torch.cuda.device(gpu))
    if cupy and gpu != _dlpack.HOST:
        stack.enter_context(cupy.cuda.Device(gpu))
    return stack


def for_copies(with_gradients: bool) -> contextlib.AbstractContextManager[object]:
    """Autocast would keep its cast of a tensor whose data gbrun changes."""
    stack = contextlib.ExitStack()
    if torch := sys.modules.get("torch"):
        stack.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
        torch.set_autocast_cache_enabled(False)
        if with_gradients:
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.enable_grad())
    return stack
