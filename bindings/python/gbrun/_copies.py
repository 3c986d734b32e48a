"""Copies of PyTorch's, NumPy's and CuPy's tensors that keep their strides and their aliasing."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from . import _dlpack
from ._dlpack import HOST, Tensor

PADDING = 2048  # GBRUN_PADDING
_ALIGNMENT = 512


def framework_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def is_float(dtype: str) -> bool:
    return dtype[0] not in "iu" and dtype != "bool"


def bits_of(dtype: str) -> int:
    """Of one real value."""
    return 8 * _dlpack.bytes_of(dtype) // (2 if dtype.startswith("complex") else 1)


def pads() -> bool:
    """A sanitizer needs each tensor to end where its allocation does."""
    return not os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING")


def read(value: Any) -> Tensor | None:
    """None for what cannot be copied."""
    if not _dlpack.is_plain(value) or framework_of(value) not in ("torch", "numpy", "cupy"):
        return None
    if framework_of(value) == "numpy" and type(value).__name__ != "ndarray":
        return None
    try:
        tensor = _dlpack.read(value, on_its_stream=True)
    except (TypeError, BufferError, RuntimeError):
        return None
    return tensor if all(tensor.shape) and len(tensor.shape) <= 8 else None


def extent(tensor: Tensor) -> tuple[int, int]:
    """The addresses of its first byte, and past its last."""
    size = _dlpack.bytes_of(tensor.dtype)
    reaches = [(length - 1) * stride * size for length, stride in zip(tensor.shape, tensor.strides)]
    below, above = sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches)
    return tensor.address + below, tensor.address + above + size


def allocate(like: Any, count: int, aligned_as: int = 0, padded: bool = True) -> Any:
    """Bytes on the device of `like`. A padded block is no view, since a view could be resized."""
    module, room = sys.modules[framework_of(like)], 2 * PADDING + _ALIGNMENT if padded else 0
    if module.__name__ == "torch":
        pinned = not like.is_cuda and module.cuda.is_initialized() and like.is_pinned()
        whole = module.empty(
            count + room, dtype=module.uint8, device=like.device, pin_memory=pinned
        )
    elif module.__name__ == "cupy":
        with like.device:
            whole = module.empty(count + room, "u1")
    else:
        whole = module.empty(count + room, "u1")
    if not padded:
        return whole
    start = PADDING + (aligned_as - _dlpack.read(whole, on_its_stream=True).address) % _ALIGNMENT
    part = whole[start : start + count]
    if module.__name__ != "torch":
        return part
    with module.cuda.device_of(part):
        return module.from_dlpack(part)


def view(memory: Any, dtype: Any, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Any:
    """Of `memory`, which is bytes. The offset and the strides count elements."""
    module = sys.modules[framework_of(memory)]
    if module.__name__ == "torch":
        empty = module.empty(0, dtype=dtype, device=memory.device)
        return empty.set_(memory.untyped_storage(), offset, shape, strides)
    steps = [stride * dtype.itemsize for stride in strides]
    if module.__name__ == "cupy":
        return module.ndarray(shape, dtype, memory.data + offset * dtype.itemsize, steps)
    return module.ndarray(shape, dtype, memory, offset * dtype.itemsize, steps)


def detached(value: Any) -> Any:
    return value.detach() if getattr(value, "requires_grad", False) else value


def resolved(value: Any) -> Any:
    """PyTorch may keep a tensor sparse, or keep a sign beside its memory."""
    if framework_of(value) != "torch" or not _dlpack.is_plain(value):
        return value
    return value.to_dense() if value.is_sparse else value.resolve_conj().resolve_neg()


def clone(value: Any) -> Any:
    return value.detach().clone() if framework_of(value) == "torch" else value.copy()


def cast(value: Any, dtype: Any) -> Any:
    return value.detach().to(dtype) if framework_of(value) == "torch" else value.astype(dtype)


def differ(value: Any, other: Any) -> bool:
    return bool(((value != other) & ((value == value) | (other == other))).any())


def version_of(value: Any) -> int:
    """PyTorch counts the writes to a tensor, even those that change nothing."""
    return int(value._version) if framework_of(value) == "torch" and not value.is_inference() else 0


class Member(NamedTuple):
    value: Any
    tensor: Tensor


class Block(NamedTuple):
    """Tensors that overlap, and so are copied together."""

    start: int
    end: int
    members: list[Member]

    def memory_at(self, address: int) -> Any:
        """It does not keep that memory alive."""
        value, tensor = self.members[0]
        place = Tensor(address, "u8", (self.end - self.start,), (1,), tensor.gpu, None)
        return _dlpack.export(place, framework_of(value))

    def copy(self, source: Any, padded: bool) -> Any:
        memory = allocate(self.members[0].value, self.end - self.start, self.start, padded)
        memory[...] = source
        return memory

    def _offset(self, tensor: Tensor) -> int:
        return (tensor.address - self.start) // _dlpack.bytes_of(tensor.dtype)

    def views(self, memory: Any, dtype: Any = None) -> dict[int, Any]:
        """By the id of each member."""
        return {
            id(value): view(memory, dtype or value.dtype, self._offset(t), t.shape, t.strides)
            for value, t in self.members
        }

    def widened(self, memory: Any, wide: Any) -> dict[int, Any]:
        """Members of different dtypes no longer share their memory."""
        views = self.views(self.copy(memory, False))
        for narrow in {value.dtype for value, _ in self.members if wide(value.dtype)}:
            alike = self._replace(members=[m for m in self.members if m.value.dtype == narrow])
            count, dtype = (self.end - self.start) // narrow.itemsize, wide(narrow)
            wider = allocate(memory, count * dtype.itemsize, padded=False)
            view(wider, dtype, 0, [count], [1])[...] = view(memory, narrow, 0, [count], [1])
            views |= alike.views(wider, dtype)
        return views

    def bytes_of(self, member: Member, memory: Any) -> Any:
        t, size = member.tensor, _dlpack.bytes_of(member.tensor.dtype)
        strides = [stride * size for stride in t.strides]
        return view(memory, memory.dtype, t.address - self.start, [*t.shape, size], [*strides, 1])

    def whole(self, memory: Any) -> Tensor:
        """For the engine to guard. The gaps of a lone tensor are guarded too."""
        first = self.members[0].tensor
        address = _dlpack.read(memory, on_its_stream=True).address
        if len(self.members) == 1 and min(first.strides, default=1) > 0:
            return first._replace(address=address, owner=memory)
        size = _dlpack.bytes_of(first.dtype)
        dtype, count = ("u8", 1) if (self.end - self.start) % size else (first.dtype, size)
        shape = ((self.end - self.start) // count,)
        return first._replace(address=address, dtype=dtype, shape=shape, strides=(1,), owner=memory)


def blocks_of(members: Iterable[Member]) -> list[Block]:
    """A block starts where its widest member could, so that every offset is whole."""
    blocks: list[Block] = []

    def place(member: Member) -> tuple[str, int]:
        return framework_of(member.value), member.tensor.gpu

    for member in sorted(members, key=lambda each: (place(each), extent(each.tensor))):
        start, end = extent(member.tensor)
        if blocks and place(blocks[-1].members[0]) == place(member) and start < blocks[-1].end:
            last = blocks.pop()
            start = last.start - last.start % _dlpack.bytes_of(member.tensor.dtype)
            blocks.append(Block(start, max(end, last.end), [*last.members, member]))
        else:
            blocks.append(Block(start, end, [member]))
    return blocks


def room_on(gpu: int) -> float:
    """The bytes that PyTorch could still allocate."""
    torch: Any = sys.modules.get("torch")
    if gpu == HOST or not torch:
        return float("inf")
    kept = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
    return float(torch.cuda.mem_get_info(gpu)[0] + kept)
