"""libgbrun. Devices and results are capsules, which free what they hold."""

from collections.abc import Callable
from os import PathLike
from typing import Any

version: str

def open(name: str, /) -> object: ...
def current_gpu() -> int: ...
def run(
    device: object,
    stream: int,
    profiler: int,
    sides: tuple[tuple[object, ...], ...],
    settings: tuple[str, ...] | None,
    stop: Callable[[dict[str, Any]], object] | None,
    /,
) -> object:
    """Measures the sides. With no settings it only proves the first, and returns None."""

def summaries(result: object, /) -> list[dict[str, Any]]: ...
def quantile(result: object, fraction: float, /) -> float: ...
def table(result: object, /) -> str: ...
def html(result: object, /) -> str: ...
def require_writable(path: str | PathLike[str], /) -> None: ...
def pack(case: tuple[object, ...], /) -> str: ...
def write(path: bytes, packed: tuple[str, ...], /) -> None: ...
def open_baseline(path: bytes, tolerance: float, /) -> object: ...
def compare(baseline: object, path: bytes, packed: tuple[str, ...], /) -> tuple[bool, str]:
    """Whether the cases pass, and the report. It writes them too, unless the path is empty."""

def search(values: bytes, costs: tuple[float | None, ...], budget: int, most: int, /) -> bytes:
    """From a row of doubles for each candidate, and its cost if it was tried, to indices as size_t."""
