"""The backward pass as a function of its own: the forward pass is its setup."""

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _checks, _copies, _reach, _tree
from ._answers import Answers
from ._arguments import Bound, Views
from ._errors import Error
from ._formula import Formula
from ._state import State
from ._tree import Path
from ._widen import Widening


def _parameters(roots: Iterable[object]) -> dict[str, Any]:
    """A module's parameters go by their names within it, unless two modules have the same."""
    found = [
        (str(each.tensor.name).replace("._orig_mod", ""), each.value)
        for each in _reach.tensors_of(roots)
        if getattr(each.value, "requires_grad", False) and each.value.is_leaf
    ]
    for names in ([name.split(".", 1)[-1] for name, _ in found], [name for name, _ in found]):
        if len(set(names)) == len(found):
            return {name: value for name, (_, value) in zip(names, found)}
    return {f"{name} ({number})": value for number, (name, value) in enumerate(found, 1)}


def _take_counterpart(name: str, value: Any, others: dict[str, Any]) -> Any:
    """It holds the same values or has the same name, and at best both. Without one, it is shared."""

    def likeness(other: str) -> tuple[bool, bool, bool]:
        is_equal = others[other].shape == value.shape and not _copies.differ(others[other], value)
        return is_equal, other == name, other.rpartition(".")[2] == name.rpartition(".")[2]

    if name in others and all(likeness(name)):
        return others.pop(name)
    best = max(others, key=likeness, default=None)
    return others.pop(best) if best and any(likeness(best)[:2]) else value


def _outputs(value: object) -> dict[Path, Any]:
    found = _checks.entries(value, _checks.is_reference_with_options)
    tensors = {p: v["ref"] if isinstance(v, Mapping) else v for p, v in found.items()}
    return {path: each for path, each in tensors.items() if getattr(each, "requires_grad", False)}


class Differentiable(Formula):
    """The forward pass of a function that is also measured backward, so that it builds its graph.

    If no argument asks for a gradient, every float argument gets one.
    """

    def __init__(self, function: object, options: Mapping[str, Any]) -> None:
        if "torch" not in sys.modules:
            raise TypeError("backward=True needs PyTorch's tensors")
        super().__init__(function, options)
        floats = [
            value
            for value, tensor in self.arguments.members
            if _copies.framework_of(value) == "torch" and _copies.is_float(tensor.dtype)
        ]
        asking = [value for value in floats if value.requires_grad]
        self.arguments.differentiated = set(
            map(id, asking or [v for v in floats if v.itemsize > 1])
        )


class Gradients(Differentiable):
    # A weight's gradient is a sum over rows, and kernels keep its partial sums in 16 bits.
    ROUNDINGS = 16
    CHECKS_CHANGES = False  # the forward pass has been held to those

    def __init__(self, function: Any, options: Mapping[str, Any]) -> None:
        super().__init__(function, options)
        arguments, model = self.arguments, self.function or function
        self._leaves: dict[Path, Any] = {
            (tensor.name,): value
            for value, tensor in arguments.members
            if id(value) in arguments.differentiated
        }
        self._of_arguments = set(self._leaves)
        for name, value in _parameters([model, *arguments.others]).items():
            is_large = any(large.holds(value) for large in arguments.in_place)
            if not is_large and all(value is not each for each in self._leaves.values()):
                self._leaves[name, "parameter"] = value
        if not self._leaves:
            large = "".join(f"; {each.name!r} is too large for one" for each in arguments.in_place)
            raise Error(f"backward=True, but no argument or parameter can have a gradient{large}")
        self._all_zero: set[Path] = set()
        self.names = {path: f"the gradient of {path[0]!r}" for path in self._leaves}
        self._upstream = self._draw_upstream(model)
        arguments.add(
            {f"the gradient of result{_tree.text_of(p)}": g for p, g in self._upstream.items()}
        )

    def _draw_upstream(self, model: Any) -> dict[Path, Any]:
        """A loss gets a gradient that is far from both 0 and 1, so that ignoring it shows."""
        torch, arguments = sys.modules["torch"], self.arguments
        args, kwargs = arguments.bind(arguments.views(arguments.duplicate()))
        with State([model, *arguments.others], arguments.in_place).spared():
            outputs = _outputs(model(*args, **kwargs))
        for large in arguments.in_place:
            large.put_back()
        if not outputs:
            raise Error("backward=True, but no result depends on a float argument or a parameter")
        drawn = {}
        for number, (path, output) in enumerate(outputs.items()):
            generator = torch.Generator(output.device).manual_seed(20_011 + number)
            empty = torch.empty(output.shape, dtype=output.dtype, device=output.device)
            drawn[path] = (
                empty.fill_(0.75) if empty.numel() == 1 else empty.normal_(generator=generator)
            )
        return drawn

    def _gradients(self, value: object, views: Views, leaves: Mapping[Path, Any]) -> Answers:
        outputs = _outputs(value)
        paths = [path for path in self._upstream if path in outputs]
        upstream = [views.get(id(self._upstream[path]), self._upstream[path]) for path in paths]
        if not paths or not leaves:
            return {}
        found = sys.modules["torch"].autograd.grad(
            [outputs[path] for path in paths], list(leaves.values()), upstream, allow_unused=True
        )
        return {path: each for path, each in zip(leaves, found) if each is not None}

    def evaluate(self, views: Views, widening: Widening | None) -> Answers:
        """An argument with no gradient has one of zeros, but such a parameter may be no part of it."""
        value = self.call_reference(views, widening)
        leaves = {path: views.get(id(each), each) for path, each in self._leaves.items()}
        if widening:
            leaves = {path: widening.twin(each) for path, each in leaves.items()}
        found = {
            p: _copies.resolved(each) for p, each in self._gradients(value, views, leaves).items()
        }
        for path in self._of_arguments - found.keys():
            found[path] = sys.modules["torch"].zeros_like(leaves[path])
        self._all_zero |= {path for path, each in found.items() if not each.any()}
        return {path: found[path] for path in leaves if path in found}

    def results_of(self, value: Any, bound: Bound) -> Answers:
        missing = self._all_zero - value.keys()
        return {p: sys.modules["torch"].zeros_like(self._leaves[p]) for p in missing} | dict(value)

    def steps(self, function: Any, bound: Bound) -> tuple[Callable[[], object], list[Any]]:
        asked = self.reference.references or self._leaves
        leaves = {path: each for path, each in self._leaves.items() if path in asked}
        own, theirs = _parameters([function, *self.arguments.others]), set(map(id, leaves.values()))
        shared = set(map(id, own.values()))
        unpaired = {name: each for name, each in own.items() if id(each) not in theirs}
        for path, each in leaves.items():
            if path not in self._of_arguments and id(each) not in shared:
                leaves[path] = _take_counterpart(str(path[0]), each, unpaired)
        passes: list[object] = []

        def forward() -> None:
            passes[:] = [bound()]

        def backward() -> Answers:
            views = bound.views
            wanted = {path: views.get(id(each), each) for path, each in leaves.items()}
            return self._gradients(passes.pop() if passes else bound(), views, wanted)

        return backward, [forward]
