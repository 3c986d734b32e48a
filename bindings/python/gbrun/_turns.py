"""Turns at the GPU among processes: any number may work at once, but one that measures is alone.

The turns are locks on two bytes of a file, which end with their process and are not inherited. A
process holds ROOM, shared, while it works. It must hold DOOR to take ROOM, and keeps DOOR while it
waits to be alone, so that no more come in. Nobody waits for DOOR with ROOM in hand.
"""

import contextlib
import ctypes
import fcntl
import os
import time
import warnings
from collections.abc import Iterator

from . import _engine

_DOOR, _ROOM = 0, 1
PATIENCE = 300.0  # seconds; the other test may itself be waiting for this one

_file: int | None = None  # while this process shares the room


def _forget() -> None:
    global _file
    _file = None


os.register_at_fork(after_in_child=_forget)


def _enter(file: int) -> None:
    fcntl.lockf(file, fcntl.LOCK_EX, 1, _DOOR)
    fcntl.lockf(file, fcntl.LOCK_SH, 1, _ROOM)
    fcntl.lockf(file, fcntl.LOCK_UN, 1, _DOOR)


def _leave(file: int) -> None:
    """Work that is only queued would run during another's turn."""
    if _engine.current_gpu() >= 0:
        ctypes.CDLL("libcuda.so.1").cuCtxSynchronize()
    fcntl.lockf(file, fcntl.LOCK_UN)


def _empty_the_room(file: int) -> None:
    fcntl.lockf(file, fcntl.LOCK_EX, 1, _DOOR)
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with contextlib.suppress(BlockingIOError, PermissionError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _ROOM)
            return
        time.sleep(0.002)
    warnings.warn(f"gbrun: measuring beside another test, which has not ended in {PATIENCE:g} s")


@contextlib.contextmanager
def sharing(file: int) -> Iterator[None]:
    """Around any work that may use the GPU."""
    global _file
    _enter(file)
    _file = file
    try:
        yield
    finally:
        _file = None
        _leave(file)


@contextlib.contextmanager
def alone() -> Iterator[None]:
    """Around a measurement. It does nothing outside `sharing`, or within another measurement."""
    global _file
    file, _file, process = _file, None, os.getpid()
    if file is None:
        yield
        return
    try:
        _leave(file)
        _empty_the_room(file)
        yield
    finally:
        if os.getpid() == process:
            _leave(file)
            _enter(file)
            _file = file
