"""Proves that a GPU kernel's answer is right, and times it.

>>> r = gbrun.measure(lambda: torch.softmax(x, -1), returns=reference)
>>> r.median, r.proved
"""

from ._autotune import autotune
from ._engine import version as __version__
from ._errors import Error, WrongAnswer
from ._measure import check, close, contrast, measure
from ._results import Contrast, Kernel, Result
from ._triton import do_bench

__all__ = [
    "Contrast",
    "Error",
    "Kernel",
    "Result",
    "WrongAnswer",
    "__version__",
    "autotune",
    "check",
    "close",
    "contrast",
    "do_bench",
    "measure",
]
