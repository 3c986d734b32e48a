"""References and check functions, in the form that the engine takes."""

import ctypes
import functools
import weakref
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from . import _dlpack, _tree
from ._dlpack import HOST, Tensor
from ._tree import Path

_REFERENCE_KEYS = ("ref", "rtol", "atol", "scale", "as_good_as", "unordered", "dtype")


class Check(NamedTuple):
    out: Tensor | None  # None if it is returned
    ref: Tensor | None = None  # None under a function
    scale: Tensor | None = None
    as_good_as: Tensor | None = None
    rtol: float | None = None
    atol: float | None = None
    unordered: bool = False
    dtype: str | None = None
    name: str | None = None
    test: Callable[[], str | None] | None = None
    roundings: int = 0


def is_number(value: object) -> bool:
    return isinstance(value, int | float | complex)


def _is_result(value: object) -> bool:
    return isinstance(value, Tensor) or _dlpack.is_tensor(value) or is_number(value)


def is_reference_with_options(value: object) -> bool:
    return isinstance(value, Mapping) and "ref" in value


def as_f32(number: float) -> Tensor:
    cell = ctypes.c_float(number)
    return Tensor(ctypes.addressof(cell), "f32", (), (), HOST, cell)


def tensor_of(value: object, role: str, shape: tuple[int, ...] | None = None) -> Tensor:
    """With a shape, a number serves too, as a tensor of that shape."""
    if isinstance(value, Tensor):
        return value
    if _dlpack.is_tensor(value):
        return _dlpack.read(value)
    if shape is not None and isinstance(value, complex):
        parts = (ctypes.c_double * 2)(value.real, value.imag)
        return Tensor(ctypes.addressof(parts), "complex128", shape, (0,) * len(shape), HOST, parts)
    if shape is None or not isinstance(value, int | float):
        raise TypeError(f"{role} must be a tensor or an array, not {type(value).__name__}")
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise OverflowError(f"{role} is an integer of more than 64 bits")
    cell = ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int64(value)
    whole = "bool" if isinstance(value, bool) else "i64" if value < 2**63 else "u64"
    dtype = "f64" if isinstance(value, float) else whole
    return Tensor(ctypes.addressof(cell), dtype, shape, (0,) * len(shape), HOST, cell)


def _dtype_name(dtype: object) -> str:
    """gbrun's name for a dtype that a framework may have named."""
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.").rstrip("_")
    short = name.replace("float", "f").replace("uint", "u").replace("int", "i")
    return _dlpack.LONG_NAMES.get(name, short)


def against(out: Tensor | None, reference: Any, options: Mapping[str, Any]) -> Check:
    own = reference if isinstance(reference, Mapping) else {"ref": reference}
    keys = _REFERENCE_KEYS[:-1] if out else _REFERENCE_KEYS
    if "ref" not in own or not set(own) <= set(keys):
        raise TypeError(f"a reference has 'ref' and may have {keys[1:]}, not {tuple(own)}")
    return Check(
        out,
        tensor_of(own["ref"], "a reference", out.shape if out else ()),
        None if own.get("scale") is None else tensor_of(own["scale"], "a scale", ()),
        None if own.get("as_good_as") is None else tensor_of(own["as_good_as"], "as_good_as", ()),
        own.get("rtol", options.get("rtol")),
        own.get("atol", options.get("atol")),
        bool(own.get("unordered")),
        _dtype_name(own["dtype"]) if own.get("dtype") else None,
    )


def complaint_of(test: Callable[..., object], *outputs: object) -> str | None:
    try:
        verdict = test(*outputs)
    except AssertionError as failure:
        return str(failure) or "an assertion failed"
    return "the check returned false" if verdict is not None and not verdict else None


def entries(value: object, is_leaf: Callable[[Any], bool] = lambda _: False) -> dict[Path, Any]:
    """A lone value counts as a tuple of one."""
    return {path or (0,): each for path, each in _tree.leaves(value, is_leaf)}


def finishing(function: Callable[[], object]) -> Callable[[], object]:
    """A result of a type of the user's may do work when it is read, so it is read within the call."""
    plain: set[type] = set()

    def finish(value: object) -> object:
        if _dlpack.is_plain(value) or not _dlpack.is_tensor(value):
            plain.add(type(value))
            return value
        return _dlpack.read(value, on_its_stream=True)

    def call() -> object:
        value = function()
        if type(value) in plain or (type(value) is tuple and plain.issuperset(map(type, value))):
            return value
        return _tree.mapped(value, finish)

    return call


class _Held(dict[Path, Any]):
    """A call's results, which must go when the engine lets go of their tensors."""


class Returns:
    """What one function has to return. `names` are for results that have their own."""

    def __init__(
        self,
        paths: Collection[Path],
        names: Mapping[Path, str] | None = None,
        ignored: Collection[Path] = (),
        only_these: bool = False,
    ) -> None:
        self._only_these = only_these
        self._paths, self._names, self._ignored = list(paths), names or {}, ignored
        self._in_f32: set[Path] = set()
        self._last: Callable[[], Any] = dict

    def _name(self, path: Path) -> str:
        if path in self._names:
            return self._names[path]
        if len(path) == 1 and isinstance(path[0], int):
            return f"result {path[0] + 1}" if path[0] else "the result"
        return f"result{_tree.text_of(path)}"

    def _test(self, test: Callable[[Any], object], path: Path) -> str | None:
        return complaint_of(test, self._last()[path])

    def checks(self, references: Mapping[Path, Any], options: Mapping[str, Any]) -> list[Check]:
        checks = []
        for path in self._paths:
            reference = references[path]
            if callable(reference) and not _dlpack.is_tensor(reference):
                check = Check(None, test=functools.partial(self._test, reference, path))
            else:
                check = against(None, reference, options)
            if check.dtype == "f32":
                self._in_f32.add(path)
            checks.append(check._replace(name=self._name(path)))
        return checks

    def _tensor(self, path: Path, value: object) -> Tensor:
        if _dlpack.is_immutable(value):
            raise ValueError("a result in read-only memory cannot be poisoned; return a copy")
        if type(value) is float and path in self._in_f32:
            return as_f32(value)
        return tensor_of(value, "what the function returns", ())

    def describe(self, found: dict[Path, Any]) -> tuple[Tensor, ...] | str:
        """From the `entries` of what it returned. A text says what is wrong with them."""
        given = {p for p, v in found.items() if _is_result(v) and p not in self._ignored}
        extra = (
            [] if self._only_these else [p for p in found if p in given and p not in self._paths]
        )
        missing = [path for path in self._paths if path not in found]
        is_flat = all(len(p) == 1 and type(p[0]) is int for p in (*given, *self._paths))
        if is_flat and len(missing) != len(extra):
            count = f"{len(given)} tensor{'' if len(given) == 1 else 's'}"
            return f"the function returned {count}, not {len(self._paths)}"
        if missing:
            return f"{self._name(missing[0])} is missing from what the function returned"
        if extra:
            return f"the function returned {self._name(extra[0])}, which has no reference"
        held = _Held(found)
        self._last = weakref.ref(held)
        tensors = [self._tensor(path, found[path]) for path in self._paths]
        return tuple(each._replace(owner=(each.owner, held)) for each in tensors)
