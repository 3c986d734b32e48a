"""gbrun's memory as each framework's tensors, and its stream and seed as theirs."""

import ctypes
import gc
import random
import sys
from collections.abc import Callable
from typing import Any

from .. import _dlpack, _streams
from .._dlpack import HOST, DLTensor, Tensor

_CODES = {name: code for code, name in _dlpack.DTYPES.items()}
_ML_DTYPES = {"bf16": "bfloat16", "e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2"}

_libc = ctypes.CDLL(None)
_libc.calloc.restype = ctypes.c_void_p
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
_CAPSULE_NAME = b"dltensor"


class _Managed(ctypes.Structure):
    """A DLManagedTensor with its sizes behind it, so that `free` can be its deleter."""

    _fields_ = [
        ("tensor", DLTensor),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("shape", ctypes.c_int64 * 8),
        ("strides", ctypes.c_int64 * 8),
    ]


class _Exported:
    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_dlpack.CPU, 0) if self.tensor.gpu == HOST else (_dlpack.CUDA, self.tensor.gpu)

    def __dlpack__(self, **ignored: object) -> object:
        t, address = self.tensor, _libc.calloc(1, ctypes.sizeof(_Managed))
        managed = _Managed.from_address(address)
        managed.shape[: len(t.shape)], managed.strides[: len(t.shape)] = t.shape, t.strides
        managed.deleter = ctypes.cast(_libc.free, ctypes.c_void_p)
        kind = (len(t.shape), *_CODES[t.dtype], 1)
        managed.tensor = DLTensor(
            t.address, *self.__dlpack_device__(), *kind, managed.shape, managed.strides
        )
        return _new_capsule(address, _CAPSULE_NAME, None)


class _Described:
    def __init__(self, interface: dict[str, object]) -> None:
        self.__array_interface__ = interface


def _to_numpy(tensor: Tensor) -> Any:
    if tensor.gpu != HOST:
        raise TypeError('NumPy cannot reach a tensor on the GPU; make it with on = "cpu"')
    code, bits = _CODES[tensor.dtype]
    strides = tuple(stride * bits // 8 for stride in tensor.strides)
    kind = {0: "i", 2: "f", 6: "b"}.get(code, "u")
    layout = {"shape": tensor.shape, "strides": strides, "typestr": f"<{kind}{bits // 8}"}
    array = __import__("numpy").asarray(_Described({"data": (tensor.address, False), **layout}))
    special = _ML_DTYPES.get(tensor.dtype)
    return array.view(getattr(__import__("ml_dtypes"), special)) if special else array


def export(tensor: Tensor, framework: str) -> Any:
    if framework == "numpy" or (framework == "cupy" and tensor.gpu == HOST):
        return _to_numpy(tensor)
    module = __import__(framework)
    return (module.numpy if framework == "jax" else module).from_dlpack(_Exported(tensor))


def _torch_on_gpu() -> Any:
    torch: Any = sys.modules.get("torch")
    return torch if torch and torch.cuda.is_initialized() else None


def use_stream(gpu: int, stream: int) -> None:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and torch.cuda.is_available():
        torch.cuda.set_device(gpu)
        torch.cuda.set_stream(torch.cuda.ExternalStream(stream, gpu))
    if cupy:
        cupy.cuda.Device(gpu).use()
        _streams.for_cupy(cupy, stream).use()


SEEDERS: dict[str, Callable[[Any, int], object]] = {
    "random": lambda _, seed: random.seed(seed),
    "numpy": lambda numpy, seed: numpy.random.seed(seed % 2**32),
    "torch": lambda torch, seed: torch.manual_seed(seed),
}


def give_memory_back(collect: bool) -> None:
    """gbrun cannot have what a framework keeps in reserve. A little is left, for speed."""
    torch, cupy = _torch_on_gpu(), sys.modules.get("cupy")
    if torch and torch.cuda.memory_reserved() > 2**31:
        if collect:
            gc.collect()
        torch.cuda.empty_cache()
    if cupy and cupy.get_default_memory_pool().free_bytes() > 2**31:
        cupy.get_default_memory_pool().free_all_blocks()


def scrub() -> None:
    """A block that the reference has freed may hold its answer."""
    torch, cupy = _torch_on_gpu(), sys.modules.get("cupy")
    for segment in torch.cuda.memory_snapshot() if torch else ():
        for block in segment["blocks"]:
            if block["state"] == "inactive" and tuple(segment["segment_pool_id"]) == (0, 0):
                free = Tensor(
                    block["address"], "u8", (block["size"],), (1,), segment["device"], None
                )
                export(free, "torch").fill_(255)
    if cupy:
        cupy.get_default_memory_pool().free_all_blocks()
