"""What the caller's frameworks are doing. None of them is imported here."""

import contextlib
import ctypes
import functools
import sys
from pathlib import Path
from typing import Any

from . import _engine, _streams

_NO_PROFILER, _IDLE_PROFILER, _ACTIVE_PROFILER = range(3)


def _torch() -> Any:
    """PyTorch, if it has started CUDA."""
    torch: Any = sys.modules.get("torch")
    return torch if torch and torch.cuda.is_initialized() else None


def current_gpu() -> int:
    torch = _torch()
    return int(torch.cuda.current_device()) if torch else _engine.current_gpu()


def current_stream(gpu: int) -> int:
    """The first that is not the default stream, which is 0."""
    torch, cupy = _torch(), sys.modules.get("cupy")
    stream = torch.cuda.current_stream(gpu).cuda_stream if torch else 0
    return int(stream or (cupy.cuda.get_current_stream(gpu).ptr if cupy else 0))


def capturable_stream(gpu: int) -> contextlib.AbstractContextManager[object]:
    """The default stream cannot be captured, so a graph needs another to be current."""
    stack = contextlib.ExitStack()
    torch, cupy = _torch(), sys.modules.get("cupy")
    if current_stream(gpu):
        return stack
    if torch:
        stream = torch.cuda.Stream(gpu)
        stack.enter_context(torch.cuda.stream(stream))
        if cupy:
            stack.enter_context(_streams.for_cupy(cupy, stream.cuda_stream))
    elif cupy:
        stack.enter_context(cupy.cuda.Stream())
    return stack


def profiler() -> int:
    torch: Any = sys.modules.get("torch")
    proton = getattr(sys.modules.get("triton.profiler.flags"), "flags", None)
    if getattr(proton, "profiling_on", False) or (torch and torch.autograd._profiler_enabled()):
        return _ACTIVE_PROFILER
    return _IDLE_PROFILER if torch else _NO_PROFILER


@functools.cache
def load_cupti() -> None:
    """A process gets one CUPTI, so it should be the copy that pip installed for a framework."""
    if "torch" in sys.modules:
        return
    for folder in sys.path:
        for path in Path(folder, "nvidia").glob("cu*/lib/libcupti.so.*"):
            ctypes.CDLL(str(path))
            return
