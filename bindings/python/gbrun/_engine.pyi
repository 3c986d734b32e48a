"""libgbrun. Devices and results are capsules, which free what they hold."""

from collections.abc import Callable
from os import PathLike
from typing import Any

version: str

def open(name: str, /) -> object: ...
def current_gpu() -> int: ...
def setting_names() -> tuple[str, ...]: ...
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
def require_writable(path: str | PathLike[str], /) -> None: ...
def write(path: str | PathLike[str], cases: tuple[tuple[object, ...], ...], /) -> None: ...
