"""What a reference can change beside its arguments, such as a module's running statistics."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from . import _copies, _reach
from ._in_place import InPlace


class State:
    def __init__(self, roots: Sequence[Any], large: Sequence[InPlace]) -> None:
        self._found = [
            found
            for found in _reach.tensors_of(roots)
            if not any(each.holds(found.value) for each in large)
        ]
        owners = [getattr(root, "__self__", root) for root in roots]
        self._modules = [m for each in owners if hasattr(each, "_buffers") for m in each.modules()]

    def holds(self, value: object) -> bool:
        tensor = _copies.read(value)
        extents = (_copies.extent(found.tensor) for found in self._found)
        return bool(tensor and any(start <= tensor.address < end for start, end in extents))

    @contextlib.contextmanager
    def spared(self) -> Iterator[None]:
        """A module may also put another tensor in a buffer's place."""
        buffers = [dict(module._buffers) for module in self._modules]
        saved = [
            (_copies.detached(found.value), _copies.clone(found.value))
            for found in self._found
            if _copies.read(found.value)
            and 8 * found.value.nbytes < _copies.room_on(found.tensor.gpu)
        ]
        try:
            yield
        finally:
            for module, before in zip(self._modules, buffers):
                module._buffers.update(before)
            for value, before in saved:
                if _copies.differ(value, before):
                    value[...] = before
