"""A function and its options, in the form that the engine takes."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _dlpack, _frameworks, _reach
from ._dlpack import HOST, Tensor
from ._errors import Error

SIDE_OPTIONS = frozenset(
    "flops bytes items check returns rtol atol restore inputs setup sync".split()
)
_REFERENCE_KEYS = ("ref", "rtol", "atol", "scale", "as_good_as", "unordered", "dtype")


class Check(NamedTuple):
    out: Tensor | None  # None if it is returned
    ref: Tensor | None = None  # None under a judge
    scale: Tensor | None = None
    as_good_as: Tensor | None = None
    rtol: float | None = None
    atol: float | None = None
    unordered: bool = False
    dtype: str | None = None


class Side(NamedTuple):
    name: str
    call: Callable[[], object]
    setup: Callable[[], object] | None
    judge: Callable[[], str | None] | None
    describe: Callable[[object], tuple[Tensor, ...]] | None
    checks: tuple[Check, ...]
    restore: tuple[Tensor, ...]
    flops: float
    bytes: float
    items: float
    sync: bool
    after_first_call: Callable[[], None]
    inputs: Sequence[_reach.Found]


def _tensor(value: object, role: str, shape: tuple[int, ...] | None = None) -> Tensor:
    """With a shape, a number serves too, as a tensor of that shape."""
    if _dlpack.is_tensor(value):
        return _dlpack.read(value)
    if shape is None or not isinstance(value, int | float):
        raise TypeError(f"{role} must be a tensor or an array, not {type(value).__name__}")
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise OverflowError(f"{role} is an integer of more than 64 bits")
    cell = ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int64(value)
    whole = "bool" if isinstance(value, bool) else "i64" if value < 2**63 else "u64"
    dtype = "f64" if isinstance(value, float) else whole
    return Tensor(ctypes.addressof(cell), dtype, shape, (0,) * len(shape), HOST, cell)


def _several(value: object) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else () if value is None else (value,)


def _writable(value: object, role: str) -> Tensor:
    tensor = _tensor(value, role)
    if not getattr(getattr(value, "flags", None), "writeable", True):
        raise ValueError(f"{role} is read-only")
    return tensor


def _result(value: object) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if _dlpack.is_immutable(value):
        raise ValueError("a result in read-only memory cannot be poisoned; return a copy")
    return _tensor(value, "what the function returns", ())


def describe(value: object) -> tuple[Tensor, ...]:
    return tuple(map(_result, (value,) if isinstance(value, Tensor) else _several(value)))


def _finishing(function: Callable[[], object]) -> Callable[[], object]:
    """A result of a type of the user's may do work when it is read, so it is read within the call."""
    plain: set[type] = set()

    def finish(value: object) -> object:
        if _dlpack.is_plain(value) or not _dlpack.is_tensor(value):
            plain.add(type(value))
            return value
        return _dlpack.read(value, on_its_stream=True)

    def call() -> object:
        value = function()
        if type(value) in plain:
            return value
        if isinstance(value, list | tuple):
            return [each if type(each) in plain else finish(each) for each in value]
        return finish(value)

    return call


def for_engine(side: Side, gpu: int) -> tuple[object, ...]:
    """An autograd graph holds tensors that cannot be reached."""
    sure = [each for each in side.inputs if not each.may_be_cache]
    caches = [each for each in side.inputs if each.may_be_cache]
    ordered = sure + caches
    return (
        *side[:-1],
        tuple(each.tensor for each in sure),
        tuple(each.tensor for each in caches),
        lambda index: ordered[index].has_moved(),
        any(getattr(each.value, "grad_fn", None) for each in ordered),
        _frameworks.MemoryWatch(gpu),
    )


def _inputs(function: object, options: Mapping[str, Any]) -> list[_reach.Found]:
    if options.get("inputs") is None:
        return _reach.tensors_of([function, options.get("setup")], look_around=True)
    return [
        _reach.Found.of(each, _tensor(each, "each of inputs")._replace(name=f"input {number}"))
        for number, each in enumerate(_several(options["inputs"]), 1)
    ]


def _dtype_name(dtype: object) -> str:
    """gbrun's name for a dtype that a framework may have named."""
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.").rstrip("_")
    short = name.replace("float", "f").replace("uint", "u").replace("int", "i")
    return _dlpack.LONG_NAMES.get(name, short)


def _check(out: Tensor | None, reference: Any, options: Mapping[str, Any]) -> Check:
    own = reference if isinstance(reference, Mapping) else {"ref": reference}
    keys = _REFERENCE_KEYS[:-1] if out else _REFERENCE_KEYS
    if "ref" not in own or not set(own) <= set(keys):
        raise TypeError(f"a reference has 'ref' and may have {keys[1:]}, not {tuple(own)}")
    return Check(
        out,
        _tensor(own["ref"], "a reference", out.shape if out else ()),
        None if own.get("scale") is None else _tensor(own["scale"], "a scale", ()),
        None if own.get("as_good_as") is None else _tensor(own["as_good_as"], "as_good_as", ()),
        own.get("rtol", options.get("rtol")),
        own.get("atol", options.get("atol")),
        bool(own.get("unordered")),
        _dtype_name(own["dtype"]) if "dtype" in own else None,
    )


def _judge(tests: list[Callable[[], object]]) -> Callable[[], str | None]:
    def judge() -> str | None:
        for test in tests:
            try:
                verdict = test()
            except AssertionError as failure:
                return str(failure) or "an assertion failed"
            if verdict is not None and not verdict:
                return "the check returned false"
        return None

    return judge


def _pairs(check: Any) -> Sequence[tuple[Any, Any]]:
    pairs = list(check.items()) if isinstance(check, Mapping) else check
    if not isinstance(pairs, list | tuple) or not pairs:
        raise TypeError("check is a list of (output, reference) pairs, or a function")
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise TypeError("each of check is a pair, as in check=[(output, reference)]")
    return pairs


def _bind(test: Callable[[Any], object], out: object) -> Callable[[], object]:
    return lambda: test(out)


def _place(value: Any) -> object:
    if hasattr(value, "data_ptr"):
        return value.data_ptr(), value.shape
    return getattr(value, "__array_interface__", {}).get("data")


def _refuse_moves(values: Sequence[Any]) -> Callable[[], None]:
    """The engine knows these by their addresses. A storage that is replaced later is kept alive."""
    known = [(v, _place(v), getattr(v, "untyped_storage", object)()) for v in values]

    def refuse() -> None:
        if any(_place(value) != place for value, place, _ in known):
            raise Error(
                "the function resized a tensor of check or restore, or replaced its memory; "
                "write into it, or prove what it returns"
            )

    return refuse


def make(name: str, function: Callable[[], object], options: Mapping[str, Any]) -> Side:
    if not callable(function):
        raise TypeError(f"the code to time must be a function, not {type(function).__name__}")
    check, returns = options.get("check"), options.get("returns")
    tests = [check] if callable(check) else []
    pairs = () if tests or check is None else _pairs(check)
    restore = _several(options.get("restore"))
    checks = []
    for number, (out, reference) in enumerate(pairs, 1):
        tensor = _writable(out, f"output {number}")._replace(name=f"output {number}")
        if callable(reference):
            tests.append(_bind(reference, out))
        checks.append(Check(tensor) if callable(reference) else _check(tensor, reference, options))
    if returns is not None and not _several(returns):
        raise TypeError("returns names no reference, so it could not fail")
    checks += [_check(None, reference, options) for reference in _several(returns)]
    if tests and any(each.ref for each in checks):
        raise TypeError("a check is made of functions or of references, not both")
    return Side(
        name,
        function if returns is None else _finishing(function),
        options.get("setup"),
        _judge(tests) if tests else None,
        None if returns is None else describe,
        tuple(checks),
        tuple(_writable(each, "what is restored") for each in restore),
        options.get("flops") or 0,
        options.get("bytes") or 0,
        options.get("items") or 0,
        bool(options.get("sync")),
        _refuse_moves([*(out for out, _ in pairs), *restore]),
        _inputs(function, options) if checks else [],
    )
