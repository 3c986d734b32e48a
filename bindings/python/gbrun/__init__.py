"""Proves that a GPU kernel's answer is right, and times it.

>>> r = gbrun.measure(my_softmax, args=(x,), reference=lambda x: torch.softmax(x, -1))
>>> r.median, r.proved
"""

import sys as _sys

if "t" in _sys.abiflags:
    raise ImportError("gbrun does not work with free-threaded Python; use one that has the GIL")

from ._autotune import autotune
from ._bench import bench, param, skip
from ._capture import CapturedCall, capture, captured
from ._engine import version as __version__
from ._errors import Error, WrongAnswer
from ._measure import check, contrast, explain, measure
from ._results import Contrast, Kernel, Result
from ._run import close
from ._stored_values import NotCaptured
from ._triton import do_bench
from ._weighted import WeightedContrast

__all__ = [
    "CapturedCall",
    "Contrast",
    "Error",
    "Kernel",
    "NotCaptured",
    "Result",
    "WeightedContrast",
    "WrongAnswer",
    "__version__",
    "autotune",
    "bench",
    "capture",
    "captured",
    "check",
    "close",
    "contrast",
    "do_bench",
    "explain",
    "measure",
    "param",
    "skip",
]
