"""An argument that is too large to copy on the GPU, such as a KV cache. The host keeps its values."""

import os
import sys
from typing import Any

from . import _copies
from ._copies import Block
from ._errors import Error

_CHUNK_BYTES, _MOST_CHECKED = 1 << 27, 1 << 22


class InPlace:
    def __init__(self, block: Block, name: str) -> None:
        self.name, self.values = name, [member.value for member in block.members]
        self._dtype = min((value.dtype for value in self.values), key=lambda each: each.itemsize)
        if block.end - block.start > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2:
            raise Error(
                f"{name!r} is too large to copy on the GPU or on the host; pass a part of it"
            )
        self._elements = block.memory_at(block.start).view(-1, self._dtype.itemsize)
        self._saved = self._elements.to("cpu", copy=True)
        self.storage: int = self.values[0].untyped_storage().data_ptr()
        # Of the elements that the reference changes.
        self._places = self._elements.new_empty(0, dtype=sys.modules["torch"].int64)
        self._before: Any = None

    @property
    def is_written(self) -> bool:
        return len(self._places) > 0

    def _chunks(self) -> list[slice]:
        rows = _CHUNK_BYTES // self._dtype.itemsize
        return [slice(start, start + rows) for start in range(0, len(self._saved), rows)]

    def holds(self, value: Any) -> bool:
        is_tensor = _copies.framework_of(value) == "torch" and _copies.read(value)
        return bool(is_tensor and value.untyped_storage().data_ptr() == self.storage)

    def note_writes(self) -> None:
        """After a call of the reference, which it undoes: what that changed is to be checked."""
        found = [self._places]
        for chunk in self._chunks():
            now, before = self._elements[chunk], self._saved[chunk].to(self._elements.device)
            changed = (now != before).any(1).nonzero().flatten()
            found.append(changed[: _MOST_CHECKED - sum(len(each) for each in found)] + chunk.start)
            now.copy_(before)
        self._places = sys.modules["torch"].cat(found).unique()
        self._before = self._elements[self._places]

    def written(self) -> Any:
        """A copy of the elements that are checked."""
        return self._elements[self._places].view(self._dtype).flatten()

    def take_answer(self) -> Any:
        """After a call of the reference, which it undoes. None if that writes nothing here."""
        if not self.is_written:
            return None
        answer = self.written()
        self.put_back()
        return answer

    def undo_call(self) -> None:
        if self.is_written:
            self._elements[self._places] = self._before

    def put_back(self) -> None:
        for chunk in self._chunks():
            self._elements[chunk].copy_(self._saved[chunk])
