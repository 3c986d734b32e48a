"""Values as they cross to and from Lua: see bindings/lua/crossing.c."""

import itertools
import json
import math
import sys
from collections import OrderedDict
from typing import Any

from .. import _dlpack
from .._dlpack import Tensor

_MOST_DEPTH = 32


class Kwargs(dict[str, Any]):
    pass


def _in_order(items: list[Any]) -> list[tuple[Any, Any]]:
    """A Lua table's own order changes from run to run."""
    return sorted(zip(items[::2], items[1::2]), key=lambda pair: repr(pair[0]))


def _view_of(value: Any) -> Tensor | None:
    """None for a tensor that has to stay a handle. gbrun's never run backwards, and are writable."""
    try:
        tensor = _dlpack.read(value, on_its_stream=True)
    except (TypeError, BufferError):
        is_lazy = _dlpack.is_negated(value) or _dlpack.is_conjugated(value)
        return _view_of(value.resolve_conj().resolve_neg()) if is_lazy else None
    writable = getattr(getattr(value, "flags", None), "writeable", True)
    if writable and min(tensor.strides, default=0) >= 0:
        return tensor
    return _view_of(value.copy()) if hasattr(value, "copy") else None


def _holds(whole: Tensor, part: Tensor) -> bool:
    last = sum((size - 1) * stride for size, stride in zip(whole.shape, whole.strides))
    size = _dlpack.bytes_of(whole.dtype)
    return whole.gpu == part.gpu and 0 <= part.address - whole.address <= last * size


class Values:
    def __init__(self) -> None:
        self.objects: dict[int, Any] = {}  # what Lua holds, by id
        self.exported: dict[tuple[object, ...], Any] = {}  # the tensors of the calls under test
        self.framework = "torch"
        self.handles_made = 0
        self.older: dict[object, list[Tensor]] = {}  # what each function under test could reach
        self._ids = itertools.count(1)

    def keep(self, value: object) -> int:
        self.objects[number := next(self._ids)] = value
        return number

    def _tensor(self, fields: list[Any]) -> Any:
        key = (self.framework, *fields)
        if key not in self.exported:
            address, dtype, gpu, *sizes = fields
            tensor = Tensor(address, dtype, tuple(sizes[::2]), tuple(sizes[1::2]), gpu, None)
            if len(self.exported) > 1000:
                self.exported.clear()
            self.exported[key] = _dlpack.export(tensor, self.framework)
        return self.exported[key]

    def from_lua(self, value: Any) -> Any:
        if type(value) is list:
            return [self.from_lua(each) for each in value]
        if type(value) is not dict:
            return value
        [(kind, content)] = value.items()
        if kind == "tensor":
            return self._tensor(content)
        if kind == "handle":
            return self.objects[content]
        return (Kwargs if kind == "kwargs" else dict)(_in_order(self.from_lua(content)))

    def to_lua(self, value: Any, depth: int = 0) -> object:
        kind, numpy = type(value), sys.modules.get("numpy")
        if depth > _MOST_DEPTH:
            raise ValueError(
                f"a value for Lua holds itself, or is nested deeper than {_MOST_DEPTH}"
            )
        if value is None or kind is bool or (kind is int and -(2**63) <= value < 2**63):
            return value
        if kind is int or kind is float:
            return float(value) if math.isfinite(value) else {"float": repr(value)}
        if kind is str and value.isascii():
            return value
        if kind is str or kind is bytes:
            return {
                "bytes": (value if kind is bytes else value.encode(errors="surrogateescape")).hex()
            }
        if kind is list or isinstance(value, tuple):
            return [self.to_lua(each, depth + 1) for each in value]
        if kind in (dict, OrderedDict) and all(type(key) in (str, int) for key in value):
            return {
                "pairs": [self.to_lua(each, depth + 1) for pair in value.items() for each in pair]
            }
        if numpy and isinstance(value, numpy.generic):
            if value.dtype.kind in "biuf":
                return self.to_lua(value.item())
            if value.dtype.kind == "c":
                return self.to_lua(numpy.array(value))
        if _dlpack.is_tensor(value) and (t := _view_of(value)):
            sizes = itertools.chain.from_iterable(zip(t.shape, t.strides))
            older = any(_holds(each, t) for some in self.older.values() for each in some)
            fields = [t.address, t.dtype, t.gpu, self.keep(t.owner), *sizes]
            return {"tensor": fields, "preexists": older}
        self.handles_made += 1
        return {"handle": self.keep(value)}


def parse(request: bytes) -> Any:
    return json.loads(request.decode(errors="surrogateescape"))
