"""The backward pass as a function of its own: the forward pass is its setup."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _checks, _copies, _reach, _tree
from ._arguments import Bound, Views
from ._errors import Error
from ._formula import Answers, Formula
from ._tree import Path
from ._widen import Widening


def _parameters(roots: Iterable[object]) -> list[tuple[str, Any]]:
    """A module's parameters go by their names within it."""
    return [
        (str(found.tensor.name).replace("._orig_mod", "").split(".", 1)[-1], found.value)
        for found in _reach.tensors_of(roots)
        if getattr(found.value, "requires_grad", False) and found.value.is_leaf
    ]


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

    def __init__(self, function: Any, options: Mapping[str, Any]) -> None:
        super().__init__(function, options)
        arguments, model = self.arguments, self.reference or function
        self._leaves: dict[Path, Any] = {
            (tensor.name,): value
            for value, tensor in arguments.members
            if id(value) in arguments.differentiated
        }
        large = {id(value) for each in arguments.in_place for value in each.values}
        for name, value in _parameters([model, *arguments.others]):
            if id(value) not in large and all(value is not each for each in self._leaves.values()):
                self._leaves[(name,) if (name,) not in self._leaves else (name, id(value))] = value
        self.names = {path: f"the gradient of {path[0]!r}" for path in self._leaves}
        self._upstream = self._draw_upstream(model)
        arguments.add(
            {f"the gradient of result{_tree.text_of(p)}": g for p, g in self._upstream.items()}
        )

    def _draw_upstream(self, model: Any) -> dict[Path, Any]:
        """A loss gets a gradient that is far from both 0 and 1, so that ignoring it shows."""
        torch, arguments = sys.modules["torch"], self.arguments
        args, kwargs = arguments.bind(arguments.views(arguments.duplicate()))
        with self.sparing_state():
            outputs = _outputs(model(*args, **kwargs))
        for large in arguments.in_place:
            large.take_answer()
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
        args, kwargs = self.arguments.bind(views)
        with widening.active() if widening else contextlib.nullcontext():
            value = self.reference(*args, **kwargs)
        leaves = {path: views.get(id(each), each) for path, each in self._leaves.items()}
        if widening:
            leaves = {path: widening.twin(each) for path, each in leaves.items()}
        return self._gradients(value, views, leaves)

    def learn_changes(self, answers: Answers, memories: list[Any], views: Views) -> None:
        """The forward pass has been held to its changes. What has no gradient is not asked for."""
        self._leaves = {path: each for path, each in self._leaves.items() if path in answers}

    def results_of(self, value: Any) -> Answers:
        return dict(value)

    def steps(self, function: Any, bound: Bound) -> tuple[Callable[[], object], list[Any]]:
        """A parameter is the function's own if that has one of the same name, and not this one."""
        own = _parameters([function, *self.arguments.others])
        shared, by_name = {id(value) for _, value in own}, dict(reversed(own))
        leaves = {
            path: each
            if id(each) in shared | bound.views.keys()
            else by_name.get(str(path[0]), each)
            for path, each in self._leaves.items()
        }
        passes: list[object] = []

        def forward() -> None:
            passes[:] = [bound()]

        def backward() -> Answers:
            views = bound.views
            wanted = {path: views.get(id(each), each) for path, each in leaves.items()}
            return self._gradients(passes.pop() if passes else bound(), views, wanted)

        return backward, [forward]
