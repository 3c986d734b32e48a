"""A reference that is a function: it is run wide for the truth, and as it is for `as_good_as`."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import _checks, _copies, _dlpack, _reach, _sides
from ._arguments import Arguments, Bound, Views
from ._checks import Check, Returns
from ._errors import Error
from ._sides import Copies, Side
from ._tree import Path
from ._widen import Widening

Answers = dict[Path, Any]

# The first key of an answer that is not returned.
_CHANGED, _IN_PLACE = object(), object()


def _value_of(answer: Any) -> Any:
    return answer["ref"] if _checks.is_reference_with_options(answer) else answer


def _dtype_of(answer: Any) -> str | None:
    value = _value_of(answer)
    if _dlpack.is_tensor(value):
        return _dlpack.read(value).dtype
    return "f32" if type(value) is float else None


def _bits(dtype: str) -> int:
    return 8 * _dlpack.bytes_of(dtype) // (2 if dtype.startswith("complex") else 1)


def _is_rounded(answer: Any) -> bool:
    """Bytes may be quantised floats. Wider integers are indices or counts, and must be exact."""
    dtype = _dtype_of(answer)
    return bool(
        dtype and (dtype in ("i8", "u8") or (_copies.is_float(dtype) and _bits(dtype) < 64))
    )


def _was_widened(narrow: Any, wide: Any) -> bool:
    own, other = _dtype_of(narrow), _dtype_of(wide)
    is_tensor = _dlpack.is_tensor(_value_of(narrow))
    return bool(own and other and (not is_tensor or _bits(own) <= 8 or _bits(other) > _bits(own)))


def _shapes(answers: Answers) -> dict[Path, object]:
    return {path: tuple(getattr(_value_of(each), "shape", ())) for path, each in answers.items()}


class Formula:
    """The sides of a contrast share one, if they have the same arguments and reference."""

    # A reference may be one fused operator, and a right kernel may round at each step.
    ROUNDINGS = 4

    def __init__(self, function: object, options: Mapping[str, Any]) -> None:
        self.reference: Any = options.get("reference")
        self._renew = options.get("renew")
        self.arguments = Arguments(function, options)
        self.names: dict[Path, str] = {}
        self.warnings = self.arguments.warnings
        self._changed: dict[int, bool] = {}  # by id: whether the argument's old values matter
        self._ignored: set[Path] = set()
        self._scalars: dict[Path, Any] = {}  # the dtypes of lone 16-bit results
        self._widths = [64, 32]
        self._drawn = self._renewed = 0
        self._references: Answers = {}

    def close(self) -> None:
        for large in self.arguments.in_place:
            large.put_back()

    def evaluate(self, views: Views, widening: Widening | None) -> Answers:
        args, kwargs = self.arguments.bind(views)
        with widening.active() if widening else contextlib.nullcontext():
            value = self.reference(*args, **kwargs)
        found = _checks.entries(value, _checks.is_reference_with_options)
        return {path: each for path, each in found.items() if _dtype_of(each) or _is_kept(each)}

    @contextlib.contextmanager
    def sparing_state(self) -> Iterator[None]:
        """Puts back what the reference changes beside its arguments, such as running statistics."""
        large = {id(value) for each in self.arguments.in_place for value in each.values}
        saved = [
            (found.value, _copies.clone(found.value))
            for found in _reach.tensors_of([self.reference, *self.arguments.others])
            if not getattr(found.value, "requires_grad", False)
            and id(found.value) not in large
            and 8 * found.value.nbytes < _copies.room_on(found.tensor.gpu)
        ]
        try:
            yield
        finally:
            for value, before in saved:
                if _copies.differ(value, before):
                    value[...] = before

    def _run(self, views: Views, widening: Widening | None = None) -> Answers:
        try:
            with self.sparing_state():
                answers = self.evaluate(views, widening)
        finally:
            written = [each.take_answer() for each in self.arguments.in_place]
        answers |= {(_IN_PLACE, i): each for i, each in enumerate(written) if each is not None}
        return answers

    def _with_changes(self, answers: Answers, views: Views) -> Answers:
        returned = {path: each for path, each in answers.items() if path not in self._ignored}
        return returned | {(_CHANGED, key): views[key] for key in self._changed}

    def _bytes(self, memories: list[Any]) -> dict[int, Any]:
        pairs = zip(self.arguments.blocks, memories)
        return {id(m.value): b.bytes_of(m, memory) for b, memory in pairs for m in b.members}

    def _is_only_written(self, key: int, after: Mapping[int, Any]) -> bool:
        """Whether every change is the same when that argument starts as NaN."""
        memories = self.arguments.duplicate()
        again = self._bytes(memories)
        again[key][...] = 255
        with contextlib.suppress(Exception):
            self._run(self.arguments.views(memories))
            return not any((again[each] != after[each]).any() for each in self._changed)
        return False

    def learn_changes(self, answers: Answers, memories: list[Any], views: Views) -> None:
        """An argument that is only written can be poisoned, and need not be restored."""
        before, after = self._bytes(self.arguments.memories), self._bytes(memories)
        fresh = self.arguments.views(self.arguments.memories)
        for key, view in views.items():
            was_written = _copies.version_of(view) != _copies.version_of(fresh[key])
            if was_written or (before[key] != after[key]).any():
                self._changed[key] = True
        changed = [views[key] for key in self._changed]
        self._ignored = {p for p, each in answers.items() if any(each is v for v in changed)}
        for value, tensor in self.arguments.members if self._ignored >= answers.keys() else ():
            if id(value) in self._changed and _copies.is_float(tensor.dtype):
                self._changed[id(value)] = not self._is_only_written(id(value), after)

    def _run_wide(self, narrow: Answers) -> Answers:
        """It is tried in f32 if f64 fails, as that may for want of memory or of a kernel."""
        rounded = [_bits(str(_dtype_of(each))) for each in narrow.values() if _is_rounded(each)]
        spared = {v.untyped_storage().data_ptr() for e in self.arguments.in_place for v in e.values}
        reason = ""
        for bits in [each for each in self._widths if each > min(rounded, default=64)]:
            widening = Widening(bits, spared)
            try:
                views = self.arguments.wide_views(widening.dtype)
                wide = self._with_changes(self._run(views, widening), views)
                if _shapes(wide) != _shapes(narrow):
                    raise ValueError("its results then have other shapes")
            except Exception as failure:
                if self._drawn:
                    raise
                reason = reason or str(failure).partition("\n")[0][:200] or type(failure).__name__
                continue
            self._widths = [bits]
            for path, each in narrow.items():
                if (
                    _is_rounded(each)
                    and path[0] is not _IN_PLACE
                    and not _was_widened(each, wide[path])
                ):
                    self._say_not_widened(f"a result stays {_dtype_of(each)}")
            return wide
        self._widths = []
        if reason:
            self._say_not_widened(reason)
        return {}

    def _say_not_widened(self, reason: str) -> None:
        text = (
            f"the reference cannot be widened, so the dtype's default tolerance applies: {reason}"
        )
        if text not in self.warnings:
            self.warnings.append(text)

    def _reference_for(self, path: Path, narrow: Any, wide: Any) -> Any:
        """A result may be narrower than the reference's, but only if some argument is too."""
        dtype, value = _dtype_of(narrow), _value_of(narrow)
        if not dtype:
            return narrow
        own = dict(narrow) if value is not narrow else {"ref": value}
        floats = [_bits(t.dtype) for _, t in self.arguments.members if _copies.is_float(t.dtype)]
        if type(value) is float:
            value = _checks.as_f32(value)
            own.setdefault("dtype", "f64" if min(floats, default=0) == 64 else "f32")
        if _is_rounded(narrow) and _was_widened(narrow, wide) and own.get("dtype") != "f64":
            own = {"as_good_as": value, **own, "ref": _value_of(wide)}
        is_open = not _copies.is_float(dtype) or min(floats, default=64) < _bits(dtype)
        return own if is_open or path[0] is _CHANGED else {"dtype": dtype, **own}

    def _work_out(self, is_first: bool) -> None:
        self._references = {}
        for large in self.arguments.in_place:
            large.undo_call()
        memories = self.arguments.duplicate()
        views = self.arguments.views(memories)
        narrow = self._run(views)
        if is_first:
            self.learn_changes(narrow, memories, views)
        narrow = _detached(self._with_changes(narrow, views))
        del memories, views
        if not narrow:
            raise Error(
                "the reference returns no tensor and changes no argument, so nothing is checked"
            )
        for path, each in narrow.items():
            if getattr(each, "shape", None) == () and _dtype_of(each) in ("f16", "bf16"):
                self._scalars[path] = each.dtype
        wide = _detached(self._run_wide(narrow))
        self._references = {
            p: self._reference_for(p, each, wide.get(p)) for p, each in narrow.items()
        }

    def _checks(self, returns: Returns, options: Mapping[str, Any], draw: int) -> tuple[Check, ...]:
        if draw != self._drawn:
            self._drawn = draw
            self._work_out(False)
        tensors = self.arguments.tensors()
        changed = [(tensors[key], self._references[_CHANGED, key]) for key in self._changed]
        checks = [_checks.against(out, reference, options) for out, reference in changed]
        checks += returns.checks(self._references, options)
        return tuple(each._replace(roundings=self.ROUNDINGS) for each in checks)

    def _renew_once(self, seed: int) -> None:
        if seed != self._renewed and self._renew:
            self._renewed = seed
            self.arguments.renew(self._renew, seed)

    def results_of(self, value: object) -> Answers:
        return _checks.entries(value)

    def _as_checked(self, path: Path, result: Any, bound: Bound) -> Any:
        """Poison must not reach an argument in which a result lies. And kernels return a loss in
        f32 where PyTorch rounds it to 16 bits."""
        narrow = self._scalars.get(path)
        if (
            narrow is not None
            and getattr(result, "shape", None) == ()
            and _dtype_of(result) == "f32"
        ):
            return _copies.cast(result, narrow)
        return _copies.clone(result) if bound.holds(result) else result

    def _describe(self, returns: Returns, bound: Bound, value: object) -> Any:
        found = {p: self._as_checked(p, v, bound) for p, v in self.results_of(value).items()}
        large = enumerate(self.arguments.in_place)
        return returns.describe(
            found | {(_IN_PLACE, i): e.written() for i, e in large if e.is_written}
        )

    def steps(self, function: Any, bound: Bound) -> tuple[Callable[[], object], list[Any]]:
        """What is timed, and what comes before it."""
        return bound, []

    def side(self, name: str, function: Any, options: Mapping[str, Any]) -> Side:
        if self.reference and not self._references:
            self._work_out(True)
        arguments, bound = self.arguments, Bound(function, self.arguments)
        call, preparations = self.steps(function, bound)
        undoing = [large.undo_call for large in arguments.in_place if large.is_written]
        setup = [*undoing, *filter(None, [options.get("setup")]), *preparations]
        tensors = arguments.tensors()
        restore = [
            each for each in _sides.several(options.get("restore")) if id(each) not in tensors
        ]
        side = _sides.unchecked(name, call, {**options, "restore": restore})
        padded = tuple(
            b.whole(m) for b, m in zip(arguments.blocks, arguments.memories) if _copies.pads()
        )
        side = side._replace(
            setup=functools.partial(_call_each, setup) if setup else None,
            restore=(
                *side.restore,
                *(tensors[key] for key, is_read in self._changed.items() if is_read),
            ),
            copies=Copies(
                tuple(tensors.values()), padded=padded, move=bound.move if padded else None
            ),
        )
        return self._checked(side, function, bound, options) if self.reference else side

    def _checked(self, side: Side, function: Any, bound: Bound, options: Mapping[str, Any]) -> Side:
        arguments = self.arguments
        paths = [path for path in self._references if path[0] is not _CHANGED]
        for number, large in enumerate(arguments.in_place):
            self.names[_IN_PLACE, number] = f"what is written in {large.name!r}"
        returns = Returns(
            paths, self.names, self._ignored, only_these=all(p[0] is _IN_PLACE for p in paths)
        )
        checks = functools.partial(self._checks, returns, options)
        inputs = _sides.inputs_of([function, *arguments.others], options)
        values = [each.value for each in arguments.members] + [each.value for each in inputs]
        return side._replace(
            call=_checks.finishing(side.call),
            describe=functools.partial(self._describe, returns, bound) if paths else None,
            checks=checks(self._drawn),
            call_guarded=_sides.guarding(side.call, values, bound.holds),
            copies=side.copies._replace(
                reference=checks,
                renew=self._renew_once if self._renew else None,
                warnings=tuple(self.warnings),
            ),
            inputs=inputs,
        )


def _is_kept(value: object) -> bool:
    """Of what is no tensor, numbers are compared and functions are checks."""
    return _checks.is_number(_value_of(value)) or (callable(value) and not isinstance(value, type))


def _detached(answers: Answers) -> Answers:
    return {path: _copies.detached(each) for path, each in answers.items()}


def _call_each(functions: list[Callable[[], object]]) -> None:
    for function in functions:
        function()
