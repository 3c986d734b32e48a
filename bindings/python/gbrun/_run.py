"""Choosing a device, and running the engine on it."""

import contextlib
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from . import _engine, _frameworks, _nvidia, _reach, _sides, _turns
from ._dlpack import HOST
from ._errors import Error, NoGpuWork
from ._results import result_of
from ._sides import Side

_lock = threading.RLock()
_devices: dict[str, object] = {}
# While a script's case runs: the device that its benchmark names, or "".
_case: ContextVar[str | None] = ContextVar("case", default=None)


@contextlib.contextmanager
def in_case(device: str | None) -> Iterator[None]:
    """What is measured meanwhile is the case's. With None it is not, as a tuner's trials are not."""
    token = _case.set(device)
    try:
        yield
    finally:
        _case.reset(token)


def warn(text: str) -> None:
    """At the caller's line. A case has its warnings in its record."""
    if _case.get() is None:
        warnings.warn(f"gbrun: {text}", stacklevel=1 + _reach.callers_frame()[1])


def _device(gpu: int) -> object:
    name = ("" if _case.get() is None else "case:") + ("cpu" if gpu == HOST else f"cuda:{gpu}")
    if name not in _devices:
        if gpu != HOST and "_gbrun" not in sys.modules:
            _nvidia.add_roots()
            _nvidia.load_cupti()
        _devices[name] = _engine.open(name)
    return _devices[name]


def close() -> None:
    """Gives back all that gbrun holds on every device. The next measurement opens one again."""
    with _lock:
        _devices.clear()


def _start_afresh() -> None:
    """A forked child has none of the threads that held the lock or served the devices."""
    global _lock
    _lock = threading.RLock()
    _devices.clear()


os.register_at_fork(after_in_child=_start_afresh)


def _current_gpu() -> int:
    gpu = _frameworks.current_gpu()
    return _engine.current_gpu() if gpu is None else gpu


def _named_gpu(device: object) -> int:
    kind, _, ordinal = str(device).partition(":")
    if kind == "cpu" and not ordinal:
        return HOST
    if kind != "cuda" or (ordinal and not ordinal.isdecimal()):
        raise ValueError(f'device is "cpu", "cuda" or "cuda:N", not {device!r}')
    return int(ordinal) if ordinal else max(_current_gpu(), 0)


def _gpu_of_tensors(sides: Sequence[Side]) -> int | None:
    """Where the outputs are. A reference on the host says nothing of where the result will be."""
    checks = [check for side in sides for check in side.checks]
    written = [c.out for c in checks if c.out] + [t for side in sides for t in side.restore]
    read = [c.ref for c in checks if c.ref] + [t for side in sides for t in side.copies.arguments]
    places = [t.gpu for t in written] + [t.gpu for t in read if t.gpu != HOST]
    return max(places, default=None)


def _gpu_of_first_calls(sides: Sequence[Side]) -> int | None:
    places = []
    for side in sides:
        if side.setup:
            side.setup()
        value = side.call()
        side.after_first_call()
        described = side.describe(value) if side.describe else ()
        places += [] if isinstance(described, str) else [t.gpu for t in described]
    return max(places) if places and max(places) != HOST else None


def _kept_to(gpu: int, side: Side) -> Side:
    def vet(tensors: Sequence[Any]) -> Any:
        for tensor in () if isinstance(tensors, str) else tensors:
            if tensor and tensor.gpu not in (HOST, gpu):
                where = "the CPU" if gpu == HOST else f"cuda:{gpu}"
                raise Error(f"a tensor is on cuda:{tensor.gpu}, and the measurement on {where}")
        return tensors

    vet(
        [
            *side.restore,
            *side.copies.arguments,
            *(tensor for check in side.checks for tensor in check[:4]),
        ]
    )
    side = side._replace(inputs=[each for each in side.inputs if each.tensor.gpu in (HOST, gpu)])
    describe = side.describe
    return side._replace(describe=describe and (lambda value: vet(describe(value))))


def _setting(name: str, value: object) -> str:
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value))
    return f"{name}={str(value).lower() if isinstance(value, bool) else value}"


def _run_on(gpu: int, sides: Sequence[Side], options: Mapping[str, Any] | None) -> object:
    given = {name: value for name, value in (options or {}).items() if value is not None}
    stop = given.pop("stop", None)
    if isinstance(stop, str):
        given["stopping_criterion"] = stop
    elif stop is not None and not callable(stop):
        raise TypeError(f"stop is a rule's name or a function, not {type(stop).__name__}")
    captures = gpu != HOST and "graph" in str(given.get("mode"))
    with (
        _lock,
        _frameworks.on_gpu(gpu),
        contextlib.nullcontext() if options is None else _turns.alone(),
        _frameworks.capturable_stream(gpu) if captures else contextlib.nullcontext(),
    ):
        return _engine.run(
            _device(gpu),
            0 if gpu == HOST else _frameworks.current_stream(gpu),
            _frameworks.profiler(),
            tuple(_sides.for_engine(_kept_to(gpu, side), gpu) for side in sides),
            None if options is None else tuple(_setting(*item) for item in given.items()),
            (lambda fields: stop(result_of(fields))) if callable(stop) else None,
        )


class _StartedGpu(Exception):
    pass


def _on_host_only(side: Side) -> Side:
    def after_first_call() -> None:
        side.after_first_call()
        if _current_gpu() != HOST:
            raise _StartedGpu

    return side._replace(after_first_call=after_first_call)


def run(sides: Sequence[Side], device: object, options: Mapping[str, Any] | None) -> object:
    """With no options it only proves the one side."""
    device = device or _case.get() or None
    gpu = _gpu_of_tensors(sides) if device is None else _named_gpu(device)
    if (
        gpu is None
        and _current_gpu() == HOST
        and any(s.inputs or s.copies.arguments for s in sides)
    ):
        # Only the engine can put back what a first call changes.
        with contextlib.suppress(_StartedGpu):
            return _run_on(HOST, [_on_host_only(side) for side in sides], options)
    if gpu is None and _current_gpu() == HOST:
        gpu = _gpu_of_first_calls(sides)
    if gpu is not None:
        return _run_on(gpu, sides, options)
    try:
        return _run_on(_current_gpu(), sides, options)
    except NoGpuWork:
        # Another side may leave work running on the GPU, unless it returns its result to the host.
        if options is not None and len(sides) > 1 and not all(side.describe for side in sides):
            return _run_on(_current_gpu(), sides, {**options, "mode": "host"})
        return _run_on(HOST, sides, options)
