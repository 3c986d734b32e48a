"""An argument that is too large to copy on the GPU, such as a KV cache. The host keeps its values."""

import os
import sys
from typing import Any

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
        self._places: Any = None  # of the elements that the reference changes
        self._before: Any = None

    @property
    def is_written(self) -> bool:
        return self._places is not None and len(self._places) > 0

    def _chunks(self) -> list[slice]:
        rows = _CHUNK_BYTES // self._dtype.itemsize
        return [slice(start, start + rows) for start in range(0, len(self._saved), rows)]

    def _find_changes(self) -> None:
        found: list[Any] = []
        for chunk in self._chunks():
            now = self._elements[chunk]
            changed = (now != self._saved[chunk].to(now.device)).any(1).nonzero().flatten()
            room = _MOST_CHECKED - sum(len(each) for each in found)
            found.append(changed[:room] + chunk.start)
        self._places = sys.modules["torch"].cat(found)
        self._before = self._saved[self._places.cpu()].to(self._elements.device)

    def written(self) -> Any:
        """A copy of the elements that are checked."""
        return self._elements[self._places].view(self._dtype).flatten()

    def take_answer(self) -> Any:
        """After a call of the reference, which it undoes. None if that writes nothing here."""
        if self._places is None:
            self._find_changes()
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
