"""Choosing a device, and running the engine on it."""

import contextlib
import difflib
import os
import sys
import threading
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from . import _engine, _frameworks, _sides, _turns
from ._dlpack import HOST
from ._errors import Error, NoGpuWork, Slower, Unproved, WrongAnswer
from ._formula import Formula
from ._gradients import Differentiable, Gradients
from ._results import Contrast, Result, result_of
from ._sides import SIDE_OPTIONS, Side

Function = Callable[..., object]
Named = tuple[str, Function, Mapping[str, Any]]  # a side with all its options

_lock = threading.RLock()
_devices: dict[int, object] = {}
_last_restored: set[int] = set()  # addresses


def _device(gpu: int) -> object:
    if gpu not in _devices:
        if gpu != HOST:
            _frameworks.load_cupti()
        _devices[gpu] = _engine.open("cpu" if gpu == HOST else f"cuda:{gpu}")
    return _devices[gpu]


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


def _run(sides: Sequence[Side], device: object, options: Mapping[str, Any] | None) -> object:
    gpu = _gpu_of_tensors(sides) if device is None else _named_gpu(device)
    if gpu is None and _current_gpu() == HOST and any(side.inputs for side in sides):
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


def _refuse_unknown(
    options: Mapping[str, Any], known: Collection[str], kind: type[Exception]
) -> None:
    for name in sorted(options.keys() - set(known)):
        nearest = "".join(
            f" did you mean {n!r}?" for n in difflib.get_close_matches(name, known, 1)
        )
        raise kind(f"unknown option {name!r};{nearest} the options are {', '.join(sorted(known))}")


def _formula_kind(named: Named, backward: bool) -> type[Formula] | None:
    _, function, options = named
    if not callable(function):
        raise TypeError(f"the code to time must be a function, not {type(function).__name__}")
    reference = options.get("reference")
    if reference is not None and not callable(reference):
        raise TypeError("reference is a function of the arguments; give a tensor as returns=")
    if reference is None and options.get("renew") is not None:
        raise TypeError("renew needs reference=, a function that gives the answer for the new data")
    if reference is None and not backward:
        return None
    for name in ("check", "returns"):
        if options.get(name) is not None:
            raise TypeError(
                f"with reference= or backward=, the reference function takes the place of {name}="
            )
    return Differentiable if backward else Formula


@contextlib.contextmanager
def _sides_of(
    all_named: Sequence[Named], backward: bool, is_gradients: bool
) -> Iterator[list[Side]]:
    formulas: dict[object, Formula] = {}
    sides = []
    with contextlib.ExitStack() as stack:
        if backward and "torch" in sys.modules:
            stack.enter_context(sys.modules["torch"].enable_grad())
        for name, function, options in all_named:
            kind = _formula_kind((name, function, options), backward)
            if not kind:
                sides.append(_sides.make(name, function, options))
                continue
            key = [id(options.get(each)) for each in ("args", "kwargs", "renew")]
            shared = (*key, id(options.get("reference") or function))
            if shared not in formulas:
                formulas[shared] = (Gradients if is_gradients else kind)(function, options)
                stack.callback(formulas[shared].close)
            if is_gradients:
                name, options = f"{name} backward", {**options, "flops": 0, "bytes": 0, "items": 0}
            sides.append(formulas[shared].side(name, function, options))
        for text in {text: None for each in formulas.values() for text in each.warnings}:
            warnings.warn(f"gbrun: {text}", stacklevel=5)
        yield sides


def _add_hints(wrong: WrongAnswer, sides: Sequence[Side]) -> None:
    inputs = [each.tensor for side in sides for each in side.inputs]
    outputs = {check.out.address for side in sides for check in side.checks if check.out}
    hints = [
        f"the last measurement wrote {t.name!r}, and gbrun put it back; if that is an input here, "
        "call that function once more first"
        for t in inputs
        if t.address in _last_restored
    ] + [
        f"a backward pass adds to {t.name}, which gbrun poisons as it does any output; to prove "
        "gradients, give args=, reference= and backward=True"
        for t in inputs
        if str(t.name).endswith(".grad") and t.address in outputs
    ]
    if "had not seen" in str(wrong) and any(
        s.copies.reference and not s.copies.renew for s in sides
    ):
        hints.append("if the function relies on structure in its arguments, draw them with renew=")
    wrong.args = ("\n".join([str(wrong), *hints[:1]]),)


def _measure_sides(sides: Sequence[Side], options: Mapping[str, Any]) -> Contrast:
    settings = {name: value for name, value in options.items() if name not in SIDE_OPTIONS}
    inputs = [each for side in sides for each in side.inputs]
    try:
        results = Contrast(_run(sides, settings.pop("device", None), settings))
    except WrongAnswer as wrong:
        handle = vars(wrong).pop("_others", None)
        wrong.others = handle and Contrast(handle)
        _add_hints(wrong, sides)
        raise
    restored = {name for result in results.values() for name in result.restored}
    _last_restored.clear()
    _last_restored.update(t.address for t, *_ in inputs if f"'{t.name}'" in restored)
    for result in results.values():
        for text in result.warnings:
            if text.startswith(("not proved", "timed with events", "a call changes")):
                warnings.warn(f"gbrun: {text}", stacklevel=4)
    return results


def _measure(all_named: Sequence[Named], options: Mapping[str, Any], *more: str) -> Contrast:
    known = [*SIDE_OPTIONS, *_engine.setting_names(), "backward", "device", "stop", *more]
    _refuse_unknown(options, known, Error)
    options = dict(options)
    backward = bool(options.pop("backward", False))
    with _sides_of(all_named, backward, False) as sides:
        results = _measure_sides(sides, options)
    if backward:
        del sides
        with _sides_of(all_named, backward, True) as sides:
            results.set_backward(_measure_sides(sides, options))
    return results


def measure(fn: Function, *, name: str | None = None, **options: Any) -> Result:
    """Proves `fn(*args, **kwargs)` against `reference`, `returns` or `check`, and times it."""
    name = name or getattr(fn, "__name__", "").strip("<>") or "function"
    return _measure([(name, fn, options)], options, "name")[name]


def contrast(
    sides: Mapping[str, Function | tuple[Function, Mapping[str, Any]]],
    *,
    gate: bool = False,
    **options: Any,
) -> Contrast:
    """Measures the sides in turns, against the first. A side may bring options of its own."""
    if not isinstance(sides, Mapping) or len(sides) < 2:
        raise TypeError("the sides are a dict of two or more functions by name")
    made = []
    for name, side in sides.items():
        function, own = side if isinstance(side, tuple) else (side, {})
        if unknown := sorted(set(own) - SIDE_OPTIONS):
            raise TypeError(f"side {name!r} cannot have its own {unknown[0]!r}")
        made.append((str(name), function, {**options, **own}))
    results = _measure(made, options, "gate")
    if gate:
        apply_gate(results)
    return results


def apply_gate(results: Contrast) -> None:
    for first in results.values():
        passes = [first, first.backward] if first.backward else [first]
        for r in (each for one in passes for each in (one, *one.modes.values())):
            figures = f"its speed-up is {r.speedup:.4f} ({r.speedup_lo:.4f} to {r.speedup_hi:.4f})"
            if r.verdict == "slower":
                raise Slower(f"{r.name!r} is slower: {figures}")
            if r.verdict == "unclear":
                warnings.warn(f"gbrun: {r.name!r} may be slower or faster: {figures}", stacklevel=3)


def check(fn: Function, check: object = None, *, device: object = None, **options: Any) -> None:
    """Proves `fn` and measures nothing. It warns if the check could not have failed."""
    known = (SIDE_OPTIONS | {"backward", "device"}) - {"flops", "bytes", "items", "sync", "renew"}
    _refuse_unknown(options, known, TypeError)
    backward = bool(options.get("backward"))
    for is_gradients in range(1 + backward):
        named = ("function", fn, {**options, "check": check})
        with _sides_of([named], backward, bool(is_gradients)) as sides:
            try:
                _run(sides, device, None)
            except WrongAnswer as wrong:
                _add_hints(wrong, sides)
                raise
            except Unproved as doubt:
                warnings.warn(f"gbrun: {doubt}", stacklevel=2)
