"""What the CUDA driver knows of memory that comes as a bare address."""

import ctypes
import functools

_DEVICE_ORDINAL = 9


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise TypeError(f"a __cuda_array_interface__ needs the CUDA driver: {error}") from None


def gpu_of(address: int) -> int:
    """An empty array may have no address, and is then on the current GPU."""
    gpu = ctypes.c_int(0)
    if not address:
        _driver().cuCtxGetDevice(ctypes.byref(gpu))
    elif _driver().cuPointerGetAttribute(
        ctypes.byref(gpu), _DEVICE_ORDINAL, ctypes.c_uint64(address)
    ):
        raise TypeError(f"the CUDA driver does not know the memory at {address:#x}")
    return gpu.value


def wait_for(stream: int) -> None:
    if code := _driver().cuStreamSynchronize(ctypes.c_void_p(stream)):
        raise RuntimeError(f"waiting for an array's stream gave CUDA error {code}")
