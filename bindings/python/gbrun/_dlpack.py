"""Any framework's tensors as gbrun's, and back, through DLPack and with no copy."""

import contextlib
import ctypes
import sys
from types import SimpleNamespace
from typing import Any, NamedTuple

from . import _pointers

HOST = -1
CPU, CUDA, PINNED, MANAGED = 1, 2, 3, 13
_INTERFACE = "__cuda_array_interface__"

# By DLPack's code and bits.
DTYPES = {(0, bits): f"i{bits}" for bits in (8, 16, 32, 64)}
DTYPES |= {(1, bits): f"u{bits}" for bits in (8, 16, 32, 64)}
DTYPES |= {(2, bits): f"f{bits}" for bits in (16, 32, 64)}
DTYPES |= {(4, 16): "bf16", (6, 8): "bool", (10, 8): "e4m3", (12, 8): "e5m2"}
DTYPES |= {(5, 64): "complex64", (5, 128): "complex128", (14, 8): "e8m0", (17, 4): "e2m1x2"}
_LANES = {"e2m1x2": 2}
_CODES = {name: code for code, name in DTYPES.items()}
_NUMPY_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_NUMPY_CODES = {kind: code for code, kind in _NUMPY_KINDS.items()}
_ML_DTYPES = {
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "e8m0": "float8_e8m0fnu",
}
LONG_NAMES = {long: name for name, long in _ML_DTYPES.items()} | {"float4_e2m1fn_x2": "e2m1x2"}


class Tensor(NamedTuple):
    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    gpu: int
    owner: object  # keeps the memory alive
    name: str | None = None


class DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _is_numpy(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray | numpy.generic)


def stores_interface(value: object) -> bool:
    """Reading such an object's __cuda_array_interface__ runs none of its code."""
    return not isinstance(value, type) and _INTERFACE in getattr(value, "__dict__", ())


def has_only_interface(value: object) -> bool:
    """Whether it is known by its __cuda_array_interface__ alone, as Numba's arrays are."""
    kind = type(value)
    return not hasattr(kind, "__dlpack__") and (
        hasattr(kind, _INTERFACE) or stores_interface(value)
    )


def is_tensor(value: object) -> bool:
    return hasattr(type(value), "__dlpack__") or _is_numpy(value) or has_only_interface(value)


def is_plain(value: object) -> bool:
    """Whether it is a framework's own tensor, and so holds its data already."""
    kind = type(value)
    home = kind.__module__.partition(".")[0]
    if home == "torch":
        return kind.__name__ in ("Tensor", "Parameter")
    return home in ("numpy", "cupy", "jax", "jaxlib", "numba") and is_tensor(value)


def is_immutable(value: Any) -> bool:
    """A read-only array over memory that is not NumPy's, such as bytes or a mapped file."""
    if not _is_numpy(value) or value.flags.writeable:
        return False
    while value is not None:
        if _is_numpy(value) and (value.flags.owndata or value.flags.writeable):
            return False
        value = getattr(value, "base", None)
    return True


def is_negated(value: Any) -> bool:
    """PyTorch may keep a sign beside the memory, and DLPack drops it."""
    return hasattr(value, "is_neg") and value.is_neg()


def is_conjugated(value: Any) -> bool:
    """The same for the sign of the imaginary part."""
    return hasattr(value, "is_conj") and value.is_conj()


def bytes_of(dtype: str) -> int:
    return _CODES[dtype][1] * _LANES.get(dtype, 1) // 8


def compact_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides = [1] * len(shape)
    for d in range(len(shape) - 1, 0, -1):
        strides[d - 1] = strides[d] * max(shape[d], 1)
    return tuple(strides)


def _in_elements(shape: tuple[int, ...], strides: tuple[int, ...], size: int) -> tuple[int, ...]:
    """An aligned array of complex numbers may still step by half of one."""
    if any(stride % size for length, stride in zip(shape, strides) if length > 1):
        raise TypeError(f"gbrun takes no strides of {strides} bytes for elements of {size}")
    return tuple(stride // size for stride in strides)


def _from_numpy(array: Any) -> Tensor:
    """NumPy's own DLPack leaves out scalars, read-only arrays and the dtypes of ml_dtypes."""
    array = array.__array__()
    code = _NUMPY_CODES.get(array.dtype.kind, -1)
    dtype = LONG_NAMES.get(array.dtype.type.__name__) or DTYPES.get((code, 8 * array.itemsize))
    if not dtype or not array.dtype.isnative or not array.flags.aligned:
        raise TypeError(f"gbrun takes no array of {array.dtype}, unless it is native and aligned")
    strides = _in_elements(array.shape, array.strides, array.itemsize)
    return Tensor(array.__array_interface__["data"][0], dtype, array.shape, strides, HOST, array)


def _from_interface(value: Any, on_its_stream: bool) -> Tensor:
    described = getattr(value, _INTERFACE)
    typestr, shape, address = described["typestr"], tuple(described["shape"]), described["data"][0]
    size = int(typestr[2:]) if typestr[2:].isdigit() else 0
    dtype = DTYPES.get((_NUMPY_CODES.get(typestr[1], -1), 8 * size))
    if not dtype or (typestr[0] == ">" and size > 1):
        raise TypeError(f"gbrun has no dtype for an array of {typestr!r}")
    if described.get("mask") is not None:
        raise TypeError("gbrun takes no array with a mask")
    steps = described.get("strides")
    strides = _in_elements(shape, steps, size) if steps else compact_strides(shape)
    gpu = _pointers.gpu_of(address or 0)
    if described.get("stream") and not on_its_stream:
        _pointers.wait_for(described["stream"])
    return Tensor(address or 0, dtype, shape, strides, gpu, value)


def _on_gpu_of(value: Any) -> Any:
    """A framework exports only what is on its current GPU."""
    return sys.modules["torch"].cuda.device_of(value) if hasattr(value, "is_cuda") else value.device


def read(value: Any, on_its_stream: bool = False) -> Tensor:
    """Without `on_its_stream`, the framework makes the default stream wait for the tensor."""
    if _is_numpy(value):
        return _from_numpy(value)
    if has_only_interface(value):
        return _from_interface(value, on_its_stream)
    if is_negated(value):
        raise TypeError("gbrun takes no tensor with its negative bit set; call resolve_neg()")
    if is_conjugated(value):
        raise TypeError("gbrun takes no tensor with its conjugate bit set; call resolve_conj()")
    if getattr(value, "requires_grad", False):
        value = type(value).detach(value)
    cuda = getattr(value, "is_cuda", False) or type(value).__module__.startswith("cupy")
    with _on_gpu_of(value) if cuda else contextlib.nullcontext():
        capsule = type(value).__dlpack__(
            value, **({"stream": -1} if on_its_stream and cuda else {})
        )
    t = DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    dtype = DTYPES.get((t.code, t.bits))
    if not dtype or t.lanes != _LANES.get(dtype, 1):
        raise TypeError(f"gbrun has no dtype for {value.dtype}")
    if t.device_type not in (CPU, CUDA, PINNED, MANAGED):
        raise TypeError(f"gbrun cannot reach a tensor on {value.device}")
    shape = tuple(t.shape[: t.ndim]) if t.ndim else ()
    strides = tuple(t.strides[: t.ndim]) if t.strides else compact_strides(shape)
    if 1 in shape and (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        strides = value.stride()  # older versions export 1 for each dimension of 1
    gpu = t.device_id if t.device_type in (CUDA, MANAGED) else HOST
    return Tensor((t.data or 0) + t.byte_offset, dtype, shape, strides, gpu, capsule)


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
        return (CPU, 0) if self.tensor.gpu == HOST else (CUDA, self.tensor.gpu)

    def __dlpack__(self, **ignored: object) -> object:
        t, address = self.tensor, _libc.calloc(1, ctypes.sizeof(_Managed))
        managed = _Managed.from_address(address)
        managed.shape[: len(t.shape)], managed.strides[: len(t.shape)] = t.shape, t.strides
        managed.deleter = ctypes.cast(_libc.free, ctypes.c_void_p)
        kind = (len(t.shape), *_CODES[t.dtype], _LANES.get(t.dtype, 1))
        managed.tensor = DLTensor(
            t.address, *self.__dlpack_device__(), *kind, managed.shape, managed.strides
        )
        return _new_capsule(address, _CAPSULE_NAME, None)


def _to_numpy(tensor: Tensor) -> Any:
    """NumPy has no packed dtype, so it gets the bytes of an e2m1x2."""
    if tensor.gpu != HOST:
        raise TypeError('NumPy cannot reach a tensor on the GPU; make it with on = "cpu"')
    size, kind = bytes_of(tensor.dtype), _NUMPY_KINDS.get(_CODES[tensor.dtype][0], "u")
    strides = tuple(stride * size for stride in tensor.strides)
    layout = {"shape": tensor.shape, "strides": strides, "typestr": f"<{kind}{size}"}
    described = SimpleNamespace(__array_interface__={"data": (tensor.address, False), **layout})
    array = __import__("numpy").asarray(described)
    special = _ML_DTYPES.get(tensor.dtype)
    return array.view(getattr(__import__("ml_dtypes"), special)) if special else array


def export(tensor: Tensor, framework: str) -> Any:
    if framework == "numpy" or (framework == "cupy" and tensor.gpu == HOST):
        return _to_numpy(tensor)
    module = __import__(framework)
    return (module.numpy if framework == "jax" else module).from_dlpack(_Exported(tensor))
