"""Running a formula in a wider dtype than it was written for.

Widening its arguments is not enough: it may cast them down again, or use a module's parameters.
"""

import contextlib
import functools
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from . import _copies, _dlpack, _frameworks, _tree

_CASTS = frozenset("to type float half bfloat16 cfloat".split())
_FRAMEWORKS = ("torch", "numpy")
_PICKS = frozenset("__getitem__ index_select gather take take_along_dim".split())


class CannotWiden(Exception):
    pass


def wider_dtype(bits: int, dtype: Any) -> Any:
    """None for a dtype that stays. A cast to 8 bits is a part of the formula."""
    torch: Any = sys.modules.get("torch")
    if torch and isinstance(dtype, torch.dtype):
        module, is_complex, is_float = torch, dtype.is_complex, dtype.is_floating_point
    else:
        module, is_complex = sys.modules["numpy"], dtype.kind == "c"
        is_float = dtype.kind == "f" or dtype.name == "bfloat16"
    if not (is_float or is_complex) or not 8 < 8 * dtype.itemsize // (1 + is_complex) < bits:
        return None
    wide = getattr(module, f"complex{2 * bits}" if is_complex else f"float{bits}")
    return wide if module is torch else module.dtype(wide)


class Widening:
    """Gives each narrow tensor that PyTorch meets a wide twin, and widens each dtype that is named.

    `spared` has the addresses of storages that are too large for a twin. A cast to fewer bits than
    `least`, which the arguments have, is a part of the formula and still rounds.
    """

    def __init__(self, bits: int, spared: Collection[int] = (), least: int = 0) -> None:
        self._least = least
        self.dtype, self._spared = functools.partial(wider_dtype, bits), spared
        self._twins: dict[int, tuple[Any, Any]] = {}

    def _is_narrow(self, value: Any) -> bool:
        return isinstance(value, sys.modules["torch"].Tensor) and bool(self.dtype(value.dtype))

    def _is_spared(self, value: Any) -> bool:
        return bool(self._spared) and value.untyped_storage().data_ptr() in self._spared

    def twin(self, value: Any) -> Any:
        if isinstance(value, sys.modules["torch"].dtype):
            return self.dtype(value) or value
        if not self._is_narrow(value):
            return value
        if self._is_spared(value):
            return value.to(self.dtype(value.dtype))
        if id(value) not in self._twins:
            wide = (value.detach() if value.is_leaf else value).to(self.dtype(value.dtype))
            wide = wide.requires_grad_() if value.requires_grad else wide
            self._twins[id(value)] = value, wide
        return self._twins[id(value)][1]

    def _call(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        torch, name = sys.modules["torch"], getattr(function, "__name__", "")
        if name in _CASTS and isinstance(args[0], torch.Tensor):
            sample = function(args[0].new_empty(0), *args[1:], **kwargs)
            rounds = _is_float(sample) and sample.itemsize == 2 and self._least > 16
            if rounds or (name not in ("to", "type") and self._is_narrow(sample)):
                wide = self.twin(args[0]).to(sample.device)
                return (wide.to(sample.dtype) if rounds else wide).to(self.twin(sample.dtype))
        if name == "view" and any(isinstance(each, torch.dtype) for each in args):
            if args[0].is_floating_point() or self.dtype(args[-1]):
                raise CannotWiden("it works on the bits of a float")
        if not (args and self._is_narrow(args[0]) and self._is_spared(args[0])):
            args, kwargs = _tree.mapped((args, kwargs), self.twin)
        elif name == "__setitem__" or (name.endswith("_") and not name.endswith("__")):
            narrow = functools.partial(_like, args[0])
            args, kwargs = _tree.mapped((args, kwargs), narrow)
        else:
            return self._read_spared(function, name, args, kwargs)
        return function(*args, **kwargs)

    def _read_spared(
        self, function: Any, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """What only picks elements is done first, so that no more than those are widened."""
        if not any(_is_float(each) for _, each in _tree.leaves((args[1:], kwargs))):
            value = function(*args, **kwargs)
            floats = [each for _, each in _tree.leaves(value) if _is_float(each)]
            if name in _PICKS or all(map(self._is_spared, floats)):
                return value
        args, kwargs = _tree.mapped((args, kwargs), self.twin)
        return function(*args, **kwargs)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        torch: Any = sys.modules.get("torch")
        if not torch:
            yield
            return

        def intercept(_: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            return self._call(function, args, kwargs or {})

        mode = type("Mode", (torch.overrides.TorchFunctionMode,), {"__torch_function__": intercept})
        default = torch.get_default_dtype()
        torch.set_default_dtype(self.twin(default))
        try:
            with _frameworks.uncompiled(), mode():
                yield
        finally:
            torch.set_default_dtype(default)


@contextlib.contextmanager
def as_written(limits: list[object], record: bool) -> Iterator[None]:
    """`finfo(x.dtype).eps` is a constant of the formula, so a wide run is given the narrow run's."""
    modules: list[Any] = [sys.modules[name] for name in _FRAMEWORKS if name in sys.modules]
    originals, told = [module.finfo for module in modules], iter(limits)

    def finfo(original: Any, *dtype: object) -> object:
        caller = str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0]
        if caller in _FRAMEWORKS or not modules:
            return original(*dtype)
        if record:
            limits.append(original(*dtype))
        return limits[-1] if record else next(told, None) or original(*dtype)

    if record:
        limits.clear()
    for module, original in zip(modules, originals):
        module.finfo = functools.partial(finfo, original)
    try:
        with _frameworks.uncompiled():
            yield
    finally:
        while modules:
            modules.pop().finfo = originals.pop()


def _is_float(value: Any) -> bool:
    return isinstance(value, sys.modules["torch"].Tensor) and bool(value.is_floating_point())


def _like(target: Any, value: Any) -> Any:
    return value.to(target.dtype) if _is_float(value) else value


def run_wide(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Any, Any, Any]:
    """Calls it in f64 on copies, and returns its value with those copies of `args` and `kwargs`."""
    values = {id(each): each for _, each in _tree.leaves((args, kwargs)) if _dlpack.is_tensor(each)}
    members = [_copies.Member(v, t) for v in values.values() if (t := _copies.read(v))]
    widening = Widening(64)
    views: dict[int, Any] = {}
    try:
        for block in _copies.blocks_of(members):
            views |= block.widened(block.memory_at(block.start), widening.dtype)
        args, kwargs = _tree.mapped((args, kwargs), lambda each: views.get(id(each), each))
        with widening.active():
            return function(*args, **kwargs), args, kwargs
    except Exception as failure:
        raise CannotWiden(str(failure)) from failure
