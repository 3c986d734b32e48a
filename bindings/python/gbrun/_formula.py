"""The side of a function that works on copies of its arguments, with a function as its reference."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

from . import _checks, _copies, _dlpack, _sides
from ._answers import CHANGED, IN_PLACE, Answers, Reference, dtype_of
from ._arguments import Arguments, Bound, Views
from ._checks import Check, Returns
from ._sides import Copies, Side
from ._tree import Path
from ._widen import Widening


class Formula:
    """The sides of a contrast share one, if they have the same arguments and reference."""

    # A reference may be one fused operator, and a right kernel may round at each step.
    ROUNDINGS = 4
    CHECKS_CHANGES = True

    def __init__(self, function: object, options: Mapping[str, Any]) -> None:
        self.function: Any = options.get("reference")
        self.arguments = Arguments(function, options)
        self.reference = Reference(self.function, self.arguments, self.evaluate)
        self.names: dict[Path, str] = {}
        self._renew = options.get("renew")
        self._drawn = self._renewed = 0
        self._all_bound: list[Bound] = []

    def close(self) -> None:
        for bound in self._all_bound:
            bound.move(bound.homes)
        for large in self.arguments.in_place:
            large.put_back()

    # What a backward pass does in another way

    def call_reference(self, views: Views, widening: Widening | None) -> object:
        args, kwargs = self.arguments.bind(views)
        with widening.active() if widening else contextlib.nullcontext():
            return self.function(*args, **kwargs)

    def evaluate(self, views: Views, widening: Widening | None) -> Answers:
        return _checks.entries(
            self.call_reference(views, widening), _checks.is_reference_with_options
        )

    def results_of(self, value: object, bound: Bound) -> Answers:
        """A function need not return an argument that it changes, though its reference does."""
        found = _checks.entries(value)
        for path, key in self.reference.returned_arguments.items():
            if not _dlpack.is_tensor(found.get(path)):
                found[path] = bound.views[key]
        return found

    def steps(self, function: Any, bound: Bound) -> tuple[Callable[[], object], list[Any]]:
        """What is timed, and what comes before it."""
        return bound, []

    # What the engine calls

    def _checks(self, returns: Returns, options: Mapping[str, Any], draw: int) -> tuple[Check, ...]:
        if draw != self._drawn:
            self._drawn = draw
            self.reference.work_out(self.CHECKS_CHANGES)
        tensors, references = self.arguments.tensors(), self.reference.references
        checks = [
            _checks.against(tensors[key], references[CHANGED, key], options)
            for key in self.reference.changed
        ]
        checks += returns.checks(references, options)
        return tuple(each._replace(roundings=self.ROUNDINGS) for each in checks)

    def _renew_once(self, seed: int) -> None:
        if seed != self._renewed and self._renew:
            self._renewed = seed
            self.arguments.renew(self._renew, seed)

    def _as_checked(self, path: Path, result: Any, bound: Bound) -> Any:
        """Poison must not reach an input in which a result lies. And kernels return a loss in f32
        where PyTorch rounds it to 16 bits."""
        result, narrow = _copies.resolved(result), self.reference.narrow_scalars.get(path)
        if (
            narrow is not None
            and getattr(result, "shape", None) == ()
            and dtype_of(result) == "f32"
        ):
            return _copies.cast(result, narrow)
        is_input = bound.holds(result) or (
            path in self.reference.returned_state and _copies.read(result)
        )
        return _copies.clone(result) if is_input else result

    def _describe(self, returns: Returns, bound: Bound, value: object) -> Any:
        found = {p: self._as_checked(p, v, bound) for p, v in self.results_of(value, bound).items()}
        for number, large in enumerate(self.arguments.in_place):
            if large.is_written:
                found[IN_PLACE, number] = large.written()
        return returns.describe(found)

    # Making a side

    def side(self, name: str, function: Any, options: Mapping[str, Any]) -> Side:
        if self.function and not self.reference.references:
            self.reference.work_out(self.CHECKS_CHANGES)
        arguments, bound = self.arguments, Bound(function, self.arguments)
        self._all_bound.append(bound)
        call, preparations = self.steps(function, bound)
        undoing = [large.undo_call for large in arguments.in_place if large.is_written]
        setup = [*undoing, *filter(None, [options.get("setup")]), *preparations]
        tensors, padded = arguments.tensors(), arguments.padded()
        others = [
            each for each in _sides.several(options.get("restore")) if id(each) not in tensors
        ]
        read = [tensors[key] for key, is_read in self.reference.changed.items() if is_read]
        side = _sides.unchecked(name, call, {**options, "restore": [*others, *read]})._replace(
            setup=functools.partial(_call_each, setup) if setup else None,
            copies=Copies(
                tuple(tensors.values()), padded=padded, move=bound.move if padded else None
            ),
        )
        return self._checked(side, function, bound, options) if self.function else side

    def _checked(self, side: Side, function: Any, bound: Bound, options: Mapping[str, Any]) -> Side:
        arguments, reference = self.arguments, self.reference
        paths = [path for path in reference.references if path[0] is not CHANGED]
        for number, large in enumerate(arguments.in_place):
            self.names[IN_PLACE, number] = f"what is written in {large.name!r}"
        returns_nothing = all(path[0] is IN_PLACE for path in paths)
        returns = Returns(paths, self.names, reference.ignored, only_these=returns_nothing)
        checks = functools.partial(self._checks, returns, options)
        inputs = _sides.inputs_of(
            [functools.partial(function, **arguments.others_by_name)], options
        )
        values = [each.value for each in arguments.members] + [each.value for each in inputs]
        return side._replace(
            call=_checks.finishing(side.call),
            describe=functools.partial(self._describe, returns, bound) if paths else None,
            checks=checks(self._drawn),
            call_guarded=_sides.guarding(side.call, values, bound.holds),
            copies=side.copies._replace(
                reference=checks,
                renew=self._renew_once if self._renew else None,
                warnings=tuple(arguments.warnings),
            ),
            inputs=inputs,
        )


def _call_each(functions: list[Callable[[], object]]) -> None:
    for function in functions:
        function()
