"""NVIDIA's libraries and headers, where pip or conda has installed them beside this interpreter."""

import contextlib
import ctypes
import os
import sys
from pathlib import Path


def _installed(pattern: str) -> list[Path]:
    return [path for folder in sys.path for path in sorted(Path(folder, "nvidia").glob(pattern))]


def add_roots() -> None:
    """The engine looks under these folders for what it finds in no toolkit."""
    given = os.environ.get("GBRUN_CUDA_ROOTS", "").split(os.pathsep)
    found = [str(path.absolute()) for path in _installed("cu*")]
    conda = [sys.prefix] if Path(sys.prefix, "conda-meta").is_dir() else []
    if roots := dict.fromkeys(filter(None, given + found + conda)):
        os.environ["GBRUN_CUDA_ROOTS"] = os.pathsep.join(roots)


def _driver_major() -> int:
    version = ctypes.c_int()
    with contextlib.suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000


def load_cupti() -> None:
    """A process gets one CUPTI, so it should be the copy that pip installed for a framework."""
    if "torch" in sys.modules:
        return
    for path in _installed("cu*/lib/libcupti.so.1[23]"):
        if int(path.suffix[1:]) <= _driver_major():
            ctypes.CDLL(str(path))
            return
