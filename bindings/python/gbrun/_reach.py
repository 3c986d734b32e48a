"""The tensors that a function can reach: through its closure, defaults and partial arguments, the
globals and attributes that its code names, containers, and a module's parameters."""

import contextlib
import dis
import functools
import gc
import os
import site
import sys
import sysconfig
import types
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from . import _dlpack

_MOST_OBJECTS, _MOST_TENSORS = 50_000, 4096
_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, types.CodeType, types.FrameType)
_ALWAYS_NAMED = frozenset(
    "__call__ __getitem__ __getattr__ __iter__ __next__ __wrapped__ forward "
    "_parameters _buffers _modules".split()
)
_NAMED_BY_TORCH = frozenset("tensors state param_groups".split())  # in datasets and optimisers
_ITERATORS = ("builtins", "itertools", "functools", "collections")
_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    os.path.dirname(__file__),
)


def _memory_of(value: Any) -> object:
    if _dlpack.has_only_interface(value):
        return [value.__cuda_array_interface__.get(key) for key in ("data", "shape", "strides")]
    if hasattr(value, "untyped_storage"):
        return value.untyped_storage().data_ptr(), value.untyped_storage().nbytes()
    return getattr(value, "__array_interface__", {}).get("data"), value.nbytes


class Found(NamedTuple):
    tensor: _dlpack.Tensor
    may_be_cache: bool  # it is in a place where the function could have stored it
    value: Any
    memory: object

    @classmethod
    def of(cls, value: Any, tensor: _dlpack.Tensor, may_be_cache: bool = False) -> "Found":
        return cls(tensor, may_be_cache, value, _memory_of(value))

    def has_moved(self) -> bool:
        """Holding a tensor does not keep it from being resized."""
        return _memory_of(self.value) != self.memory


class _Item(NamedTuple):
    value: Any
    name: str
    may_be_cache: bool = False


def is_library(path: object) -> bool:
    return not isinstance(path, str) or path.startswith((*_LIBRARIES, "<frozen"))


class _Names(NamedTuple):
    mentioned: frozenset[str] = frozenset()
    read_as_globals: frozenset[str] = frozenset()
    assigned: frozenset[str] = frozenset()


@functools.lru_cache(1024)
def _names_in(code: types.CodeType) -> _Names:
    steps = list(dis.get_instructions(code))
    own = _Names(
        frozenset(code.co_names),
        frozenset(s.argval for s in steps if s.opname in ("LOAD_GLOBAL", "LOAD_NAME")),
        frozenset(
            s.argval for s in steps if s.opname in ("STORE_DEREF", "STORE_GLOBAL", "STORE_ATTR")
        ),
    )
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    return _Names(*(frozenset().union(*sets) for sets in zip(own, *inner)))


def _read(value: Any) -> _dlpack.Tensor | None:
    """JAX's arrays must never change, and a sparse tensor cannot be read. Only the memory counts
    here, so a conjugated tensor is taken without its bit."""
    if type(value).__module__.startswith("jax") or _dlpack.is_immutable(value):
        return None
    try:
        tensor = _dlpack.read(
            value.conj() if _dlpack.is_conjugated(value) else value, on_its_stream=True
        )
    except (TypeError, ValueError, BufferError, RuntimeError):
        return None
    return tensor if len(tensor.shape) <= 8 else None


def _key(key: object) -> str:
    return repr(key)[:40] if isinstance(key, str | int) else "..."


class _Walk:
    def __init__(self) -> None:
        self.found: list[Found] = []
        self.has_graph = False
        self._queue: deque[_Item] = deque()
        self._seen: dict[int, object] = {}
        self._owners: list[_Item] = []  # whose attributes are followed if some code names them
        self._named, self._assigned = set(_ALWAYS_NAMED), set[str]()

    def add(self, items: Iterable[_Item]) -> None:
        for item in items:
            if len(self._seen) >= _MOST_OBJECTS:
                return
            if not issubclass(type(item.value), _ATOMS) and id(item.value) not in self._seen:
                self._seen[id(item.value)] = item.value
                self._queue.append(item)

    def _of_function(self, function: types.FunctionType) -> Iterator[_Item]:
        code = function.__code__
        named, read, assigned = _Names() if is_library(code.co_filename) else _names_in(code)
        self._named |= named
        self._assigned |= assigned
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            yield from (_Item(value, name, name in assigned) for value in gc.get_referents(cell))
        defaults = zip(
            code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1]
        )
        for name, value in [*defaults, *(function.__kwdefaults__ or {}).items()]:
            yield _Item(value, name)
        for name in sorted(read & function.__globals__.keys()):
            yield _Item(function.__globals__[name], name, name in assigned)

    def _of_owner(self, owner: _Item) -> Iterator[_Item]:
        kind = type(owner.value)
        spaces = [getattr(owner.value, "__dict__", {}), *map(vars, kind.__mro__[:-1])]
        by_torch = any(base.__module__.startswith("torch.") for base in kind.__mro__)
        for space in spaces:
            for name in sorted(
                (self._named | _NAMED_BY_TORCH if by_torch else self._named) & space.keys()
            ):
                value = space[name]
                if isinstance(value, types.MemberDescriptorType):
                    value = getattr(owner.value, name, None)
                elif isinstance(value, property | staticmethod | classmethod):
                    value = value.fget if isinstance(value, property) else value.__func__
                if name in ("_parameters", "_buffers", "_modules") and isinstance(value, dict):
                    yield from (_Item(v, f"{owner.name}.{key}") for key, v in value.items())
                else:
                    yield _Item(value, f"{owner.name}.{name}", name in self._assigned)

    def _visit(self, item: _Item) -> None:
        value, name, kind = item.value, item.name, type(item.value)
        self.has_graph |= kind.__name__ in ("CUDAGraph", "Graph") and hasattr(
            kind, "replay" if kind.__name__ == "CUDAGraph" else "launch"
        )
        if _dlpack.is_tensor(value):
            is_ready = _dlpack.is_plain(value) or _dlpack.stores_interface(value)
            if is_ready and (tensor := _read(value)):
                self.found.append(Found.of(value, tensor._replace(name=name), item.may_be_cache))
                if getattr(value, "is_leaf", False):
                    self.add([_Item(value.grad, f"{name}.grad")])
            elif _dlpack.has_only_interface(value):
                self._owners.append(item)
        elif isinstance(value, dict):
            self.add(_Item(v, f"{name}[{_key(k)}]", True) for k, v in dict.items(value))
        elif isinstance(value, list | tuple | set | frozenset | deque):
            kept = item.may_be_cache or not isinstance(value, tuple)
            self.add(_Item(v, f"{name}[{i}]", kept) for i, v in zip(range(_MOST_TENSORS), value))
        elif isinstance(value, functools.partial):
            self.add([_Item(value.func, name), *(_Item(v, k) for k, v in value.keywords.items())])
            self.add(_Item(v, f"argument {i}") for i, v in enumerate(value.args, 1))
        elif isinstance(value, types.FunctionType):
            self.add(self._of_function(value))
            self._owners.append(item)
        elif kind.__module__.startswith("gbrun."):  # a tuner holds no tensor of the function's
            return
        elif isinstance(value, types.MethodType | types.BuiltinMethodType):
            self.add([_Item(value.__self__, "self"), _Item(getattr(value, "__func__", None), name)])
        elif isinstance(value, types.ModuleType):
            if not is_library(vars(value).get("__file__")):
                self._owners.append(item)
        elif kind.__module__ in _ITERATORS and not isinstance(value, type):
            self.add(_Item(v, name, True) for v in gc.get_referents(value) if not callable(v))
            self._owners.append(item)
        else:
            self._owners.append(item)

    def finish(self) -> None:
        """An attribute may be named only by code that is found later. Any object may raise when it is
        looked at, as a dead proxy does, and is then passed over."""
        while self._queue and len(self.found) < _MOST_TENSORS:
            while self._queue and len(self.found) < _MOST_TENSORS:
                with contextlib.suppress(Exception):
                    self._visit(self._queue.popleft())
            for owner in self._owners:
                with contextlib.suppress(Exception):
                    self.add(self._of_owner(owner))


def callers_frame() -> tuple[types.FrameType, int]:
    """Of the code that called the package, and how many frames that is above this one's caller."""
    frame, depth = sys._getframe(1), 0
    while frame.f_back and (
        frame.f_globals.get("__package__") == __package__ or frame.f_globals is vars(contextlib)
    ):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def _callers_variables() -> Iterator[_Item]:
    frame, _ = callers_frame()
    for name, value in [*frame.f_locals.items(), *frame.f_globals.items()]:
        if not issubclass(type(value), types.ModuleType | types.FunctionType | type):
            yield _Item(value, name)


def tensors_of(functions: Iterable[object], look_around: bool = False) -> list[Found]:
    """A CUDA graph does not show its tensors, so with `look_around` the caller's stand in for them."""
    walk = _Walk()
    walk.add(_Item(function, "fn") for function in functions)
    walk.finish()
    known = len(walk.found)
    if walk.has_graph and look_around:
        walk.add(_callers_variables())
        walk.finish()
    nearby = [
        f._replace(may_be_cache=True) for f in walk.found[known:] if f.tensor.gpu != _dlpack.HOST
    ]
    return walk.found[:known] + nearby
