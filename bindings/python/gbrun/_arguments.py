"""A call's arguments, and the copies that stand in for their tensors."""

import contextlib
import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from . import _copies, _dlpack, _sides, _tree
from ._copies import Block, Member
from ._dlpack import Tensor
from ._in_place import InPlace

Views = dict[int, Any]  # by the id of the caller's tensor

# The reference needs a copy and a wide one, and the engine keeps several more to put data back.
_ROOM_FOR_A_BYTE = 12


def _parameter_names(functions: Iterable[Any], count: int) -> list[str]:
    """Of the first `count`, from the first function that names them all."""
    for function in functions:
        with contextlib.suppress(TypeError, ValueError):
            listed = inspect.signature(getattr(function, "forward", function)).parameters.values()
            names = [each.name for each in listed if each.kind < each.VAR_POSITIONAL]
            if len(names) >= count:
                return names[:count]
    return [f"argument {number}" for number in range(1, count + 1)]


class Arguments:
    def __init__(self, function: object, options: Mapping[str, Any]) -> None:
        self.args = tuple(_sides.several(options.get("args")))
        self.kwargs = dict(options.get("kwargs") or {})
        self._names = _parameter_names([function, options.get("reference")], len(self.args))
        self.blocks: list[Block] = []
        self.memories: list[Any] = []  # of the copies that the functions are given
        self.in_place: list[InPlace] = []
        self.others_by_name: dict[str, Any] = {}  # that are passed as they are
        self.warnings: list[str] = []
        self.differentiated: set[int] = set()
        named = self._named(self.args, self.kwargs)
        self._gradients = {id(each): each.grad for each in named.values() if _has_gradient(each)}
        self.add(named | {f"{name}.grad": v.grad for name, v in named.items() if _has_gradient(v)})
        floats = [t.dtype for _, t in self.members if _copies.is_float(t.dtype)]
        self.least_bits = min(map(_copies.bits_of, floats), default=0)

    def _named(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        by_name = dict(zip(self._names, args)) | dict(kwargs)
        return {f"{path[0]}{_tree.text_of(path[1:])}": leaf for path, leaf in _tree.leaves(by_name)}

    def add(self, named: Mapping[str, Any]) -> None:
        members: dict[int, Member] = {}
        for name, value in named.items():
            if tensor := _copies.read(value):
                members.setdefault(id(value), Member(value, tensor._replace(name=name)))
                continue
            self.others_by_name[name] = value
            if _dlpack.is_tensor(value) and math.prod(getattr(value, "shape", ())) > 1:
                self.warnings.append(
                    f"{name!r} cannot be copied, so it has no guards or fresh data"
                )
        blocks = sorted(_copies.blocks_of(members.values()), key=lambda b: b.end - b.start)
        while blocks and not _fit(blocks):
            self._leave_in_place(blocks.pop())
        order = list(members)
        for block in sorted(blocks, key=lambda each: order.index(id(each.members[0].value))):
            self.blocks.append(block)
            self.memories.append(block.copy(block.memory_at(block.start), _copies.pads()))

    def _leave_in_place(self, block: Block) -> None:
        large = InPlace(block, str(block.members[0].tensor.name))
        self.in_place.append(large)
        self.others_by_name |= {str(tensor.name): value for value, tensor in block.members}
        self.warnings.append(
            f"{large.name!r} is too large to copy, so it is used in place: it has no guards, "
            "placements, fresh data or gradient, and only what the reference changes in it is checked"
        )

    @property
    def others(self) -> list[Any]:
        return list(self.others_by_name.values())

    @property
    def members(self) -> list[Member]:
        return [member for block in self.blocks for member in block.members]

    def _finished(self, views: Views) -> Views:
        for value, _ in self.members:
            if id(value) in self.differentiated or getattr(value, "requires_grad", False):
                views[id(value)].requires_grad_()
            if id(self._gradients.get(id(value))) in views:
                views[id(value)].grad = views[id(self._gradients[id(value)])]
            if _copies.framework_of(value) == "torch":
                views[id(value)].__dict__.update(vars(value))
        return views

    def views(self, memories: Sequence[Any]) -> Views:
        pairs = zip(self.blocks, memories)
        return self._finished({k: v for b, memory in pairs for k, v in b.views(memory).items()})

    def duplicate(self) -> list[Any]:
        return [block.copy(memory, False) for block, memory in zip(self.blocks, self.memories)]

    def bytes_in(self, memories: Sequence[Any]) -> Views:
        pairs = zip(self.blocks, memories)
        return {id(m.value): b.bytes_of(m, memory) for b, memory in pairs for m in b.members}

    def padded(self) -> tuple[Tensor, ...]:
        return tuple(b.whole(m) for b, m in zip(self.blocks, self.memories) if _copies.pads())

    def wide_views(self, wide: Callable[[Any], Any]) -> Views:
        pairs = zip(self.blocks, self.memories)
        return self._finished({k: v for b, m in pairs for k, v in b.widened(m, wide).items()})

    def bind(self, views: Views) -> tuple[Sequence[Any], Mapping[str, Any]]:
        args, kwargs = _tree.mapped((self.args, self.kwargs), lambda v: views.get(id(v), v))
        return args, kwargs

    def tensors(self) -> dict[int, Tensor]:
        """The copies, for the engine."""
        return {
            id(value): tensor._replace(address=address + tensor.address - block.start, owner=memory)
            for block, memory in zip(self.blocks, self.memories)
            for address in [_dlpack.read(memory, on_its_stream=True).address]
            for value, tensor in block.members
        }

    def renew(self, draw: Callable[..., Any], seed: int) -> None:
        """`draw` takes nothing, a `seed` or the arguments, and returns new ones or fills those."""
        views = {key: _copies.detached(view) for key, view in self.views(self.memories).items()}
        args, kwargs = self.bind(views)
        wanted = inspect.signature(draw).parameters
        if "seed" in wanted:
            new = draw(seed=seed % 2**32)
        elif any(each.default is each.empty for each in wanted.values()):
            new = draw(*args, **kwargs)
        else:
            new = draw()
        targets = self._named(args, kwargs)
        named = (
            self._named((), new)
            if isinstance(new, Mapping)
            else self._named(_sides.several(new), {})
        )
        for name, value in named.items():
            target: Any = targets.get(name)
            if any(target is view for view in views.values()):
                if getattr(value, "shape", None) != target.shape:
                    raise ValueError(f"renew must give {name!r} the shape {tuple(target.shape)}")
                target[...] = _copies.detached(value)
            elif name not in targets or (isinstance(value, int | float | str) and value != target):
                raise ValueError(
                    f"renew may change only the tensors among the arguments, not {name!r}"
                )


def _has_gradient(value: Any) -> bool:
    return bool(_copies.read(value) and getattr(value, "is_leaf", False) and value.grad is not None)


def _fit(blocks: Sequence[Block]) -> bool:
    """The last is the largest."""
    value, tensor = blocks[-1].members[0]
    total = sum(b.end - b.start for b in blocks if b.members[0].tensor.gpu == tensor.gpu)
    is_torch = _copies.framework_of(value) == "torch"
    return not is_torch or _ROOM_FOR_A_BYTE * total <= _copies.room_on(tensor.gpu)


class Bound:
    """A function with the copies as its arguments, wherever the engine has moved them."""

    def __init__(self, function: Callable[..., object], arguments: Arguments) -> None:
        self._function, self._arguments = function, arguments
        self.homes = [_dlpack.read(m, on_its_stream=True).address for m in arguments.memories]
        self._addresses: list[int] | None = None
        self.views: Views = {}
        self.move(self.homes)

    def move(self, addresses: list[int]) -> None:
        """The function may have kept an argument, so none is left in memory that the engine frees."""
        if addresses == self._addresses:
            return
        at_home = self._arguments.views(self._arguments.memories)
        for key, view in self.views.items():
            if _copies.framework_of(view) == "torch":
                view.data = at_home[key].data
        arguments, self._addresses = self._arguments, addresses
        places = zip(arguments.blocks, arguments.memories, self.homes, addresses)
        self.views = arguments.views(
            [m if at == home else b.memory_at(at) for b, m, home, at in places]
        )
        self._args, self._kwargs = arguments.bind(self.views)

    def __call__(self) -> object:
        return self._function(*self._args, **self._kwargs)

    def holds(self, value: object) -> bool:
        """Whether it lies in one of the copies."""
        tensor = _copies.read(value)
        places = zip(self._arguments.blocks, self._addresses or ())
        return bool(tensor and any(0 <= tensor.address - at < b.end - b.start for b, at in places))
