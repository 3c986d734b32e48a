"""A reference that is a function: it is run wide for the truth, and as it is for `as_good_as`."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from . import _checks, _copies, _dlpack, _tree
from ._arguments import Arguments, Views
from ._errors import Error
from ._state import State
from ._tree import Path
from ._widen import Widening, as_written

Answers = dict[Path, Any]

# The first key of an answer that is not returned.
CHANGED, IN_PLACE = object(), object()


def _value_of(answer: Any) -> Any:
    return answer["ref"] if _checks.is_reference_with_options(answer) else answer


def dtype_of(answer: Any) -> str | None:
    value = _value_of(answer)
    if _dlpack.is_tensor(value):
        return _dlpack.read(value).dtype
    return "f32" if type(value) is float else None


def _is_answer(value: object) -> bool:
    """Of what is no tensor, numbers are compared and functions are checks."""
    is_function = callable(value) and not isinstance(value, type)
    return is_function or _checks.is_number(_value_of(value)) or bool(dtype_of(value))


def _is_rounded(answer: Any) -> bool:
    """Bytes may be quantised floats. Wider integers are indices or counts, and must be exact."""
    dtype = dtype_of(answer) or "bool"
    return dtype in ("i8", "u8") or (_copies.is_float(dtype) and _copies.bits_of(dtype) < 64)


def _was_widened(narrow: Any, wide: Any) -> bool:
    own, other = dtype_of(narrow), dtype_of(wide)
    if not own or not other:
        return False
    is_number = not _dlpack.is_tensor(_value_of(narrow))
    return is_number or _copies.bits_of(own) <= 8 or _copies.bits_of(other) > _copies.bits_of(own)


def _shapes(answers: Answers) -> dict[Path, object]:
    return {path: tuple(getattr(_value_of(each), "shape", ())) for path, each in answers.items()}


class Reference:
    """`evaluate` calls the function on some copies, under a widening or none, and gives its entries."""

    def __init__(
        self,
        function: object,
        arguments: Arguments,
        evaluate: Callable[[Views, Widening | None], Answers],
    ) -> None:
        self._arguments, self._evaluate = arguments, evaluate
        self._state = State([function, *arguments.others], arguments.in_place)
        self.references: Answers = {}  # in the form that `returns` takes
        self.changed: dict[int, bool] = {}  # by id: whether the argument's old values matter
        self.returned_arguments: dict[Path, int] = {}  # those of them that it returns too
        self.ignored: set[Path] = set()  # an argument that is used in place, where it returns that
        self.returned_state: set[Path] = set()  # results that it does not make, such as a parameter
        self.narrow_scalars: dict[Path, Any] = {}  # the dtypes of lone 16-bit results
        self._widths, self._is_first = [64, 32], True
        self._limits: list[object] = []

    def _answers_on(self, views: Views, widening: Widening | None = None) -> Answers:
        """What is put back is copied first, as it may be an answer."""
        answers = {}
        try:
            with self._state.spared(), as_written(self._limits, record=not widening):
                for path, answer in self._evaluate(views, widening).items():
                    answer = _tree.mapped(answer, _copies.resolved)
                    if any(large.holds(answer) for large in self._arguments.in_place):
                        self.ignored.add(path)
                    elif self._state.holds(answer):
                        self.returned_state.add(path)
                        answers[path] = _copies.clone(answer)
                    elif _is_answer(answer):
                        answers[path] = answer
        finally:
            written = [each.take_answer() for each in self._arguments.in_place]
        answers |= {(IN_PLACE, i): each for i, each in enumerate(written) if each is not None}
        return answers

    def _with_changes(self, answers: Answers, views: Views) -> Answers:
        changes = {(CHANGED, key): views[key] for key in self.changed}
        return {path: _copies.detached(each) for path, each in (answers | changes).items()}

    def _is_only_written(self, key: int, after: Mapping[int, Any]) -> bool:
        """Whether every change is the same when that argument starts as NaN."""
        memories = self._arguments.duplicate()
        again = self._arguments.bytes_in(memories)
        again[key][...] = 255
        with contextlib.suppress(Exception):
            self._answers_on(self._arguments.views(memories))
            return not any((again[each] != after[each]).any() for each in self.changed)
        return False

    def _learn_changes(self, answers: Answers, memories: list[Any], views: Views) -> None:
        """An argument that is only written can be poisoned, and need not be restored."""
        arguments = self._arguments
        before, after = arguments.bytes_in(arguments.memories), arguments.bytes_in(memories)
        untouched = arguments.views(arguments.memories)
        for key, view in views.items():
            was_written = _copies.version_of(view) != _copies.version_of(untouched[key])
            if was_written or (before[key] != after[key]).any():
                self.changed[key] = True
        self.returned_arguments = {
            path: key
            for path, each in answers.items()
            for key in self.changed
            if each is views[key]
        }
        returns_no_more = self.returned_arguments.keys() == answers.keys()
        for value, tensor in arguments.members if returns_no_more else ():
            if id(value) in self.changed and _copies.is_float(tensor.dtype):
                self.changed[id(value)] = not self._is_only_written(id(value), after)

    def _find_writes_in_place(self) -> None:
        """A large argument may hold the answer already, so that only other data shows a write."""
        for factor in (0.75, 1) if self._arguments.in_place else ():
            views = self._arguments.views(self._arguments.duplicate())
            with contextlib.suppress(Exception), self._state.spared():
                for value, tensor in self._arguments.members:
                    if _copies.is_float(tensor.dtype) and _copies.bits_of(tensor.dtype) > 8:
                        _copies.detached(views[id(value)]).mul_(factor)
                self._evaluate(views, None)
            for large in self._arguments.in_place:
                large.note_writes()

    def _wide_answers(self, narrow: Answers) -> Answers:
        """It is tried in f32 if f64 fails, as that may for want of memory or of a kernel."""
        rounded = {path: each for path, each in narrow.items() if _is_rounded(each)}
        least = min((_copies.bits_of(str(dtype_of(each))) for each in rounded.values()), default=64)
        spared = {large.storage for large in self._arguments.in_place}
        reason = ""
        for bits in [each for each in self._widths if each > least]:
            widening = Widening(bits, spared, self._arguments.least_bits)
            try:
                views = self._arguments.wide_views(widening.dtype)
                wide = self._with_changes(self._answers_on(views, widening), views)
                if _shapes(wide) != _shapes(narrow):
                    raise ValueError("its results then have other shapes")
            except Exception as failure:
                if not self._is_first:
                    raise
                reason = reason or str(failure).partition("\n")[0][:200] or type(failure).__name__
                continue
            self._widths = [bits]
            for path, each in rounded.items():
                is_own = path[0] is not IN_PLACE and path not in self.returned_state
                if is_own and not _was_widened(each, wide[path]):
                    self._say_not_widened(f"a result stays {dtype_of(each)}")
            return wide
        self._widths = []
        if reason:
            self._say_not_widened(reason)
        return {}

    def _say_not_widened(self, reason: str) -> None:
        text = (
            f"the reference cannot be widened, so the dtype's default tolerance applies: {reason}"
        )
        if text not in self._arguments.warnings:
            self._arguments.warnings.append(text)

    def _reference_for(self, path: Path, narrow: Any, wide: Any) -> Any:
        """A result may be narrower than the reference's, but only if some argument is too."""
        dtype, value, least = dtype_of(narrow), _value_of(narrow), self._arguments.least_bits
        if not dtype:
            return narrow
        own = dict(narrow) if value is not narrow else {"ref": value}
        if type(value) is float:
            value = _checks.as_f32(value)
            own.setdefault("dtype", "f64" if least == 64 else "f32")
        is_float = _copies.is_float(dtype)
        if _is_rounded(narrow) and _was_widened(narrow, wide) and own.get("dtype") != "f64":
            own = {"as_good_as": value, **own, "ref": _value_of(wide)} if is_float or least else own
        is_open = not is_float or 0 < least < _copies.bits_of(dtype)
        return own if is_open or path[0] is CHANGED else {"dtype": dtype, **own}

    def work_out(self, checks_changes: bool) -> None:
        """For the copies as they are now."""
        self.references = {}
        if self._is_first:
            self._find_writes_in_place()
        for large in self._arguments.in_place:
            large.undo_call()
        memories = self._arguments.duplicate()
        views = self._arguments.views(memories)
        narrow = self._answers_on(views)
        if self._is_first and checks_changes:
            self._learn_changes(narrow, memories, views)
        narrow = self._with_changes(narrow, views)
        del memories, views
        if not narrow:
            raise Error(
                "the reference returns no tensor and changes no argument, so nothing is checked"
            )
        for path, each in narrow.items():
            if getattr(each, "shape", None) == () and dtype_of(each) in ("f16", "bf16"):
                self.narrow_scalars[path] = each.dtype
        wide = self._wide_answers(narrow)
        self.references = {
            p: self._reference_for(p, each, wide.get(p)) for p, each in narrow.items()
        }
        self._is_first = False
