"""A Python file as a script of the gbrun program. scripts/lib/gb/python_script.lua reads these."""

import numbers
import sys
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

from . import _run
from ._errors import Skip

Function = TypeVar("Function", bound=Callable[..., object])
Value = TypeVar("Value", bool, int, float, str)

_DECLARED = "__gbrun_benchmarks__"
_OF_THE_SEARCH = ("budget", "seconds", "minimize", "maximize")


def label_of(value: object) -> bool | int | float | str:
    """What stands for the value in a case's id, in results and on the command line."""
    if isinstance(value, bool | int | float | str):
        return value
    if hasattr(value, "item") and getattr(value, "ndim", None) == 0:
        return label_of(value.item())
    if isinstance(value, tuple | list):
        return "x".join(str(label_of(each)) for each in value)
    text = str(getattr(value, "__name__", value))
    if " at 0x" in text or text == "<lambda>":
        raise TypeError(f"{text} has no name for an axis; give the axis a dict of values by name")
    return text.removeprefix("torch.")


class Benchmark:
    def __init__(self, function: Callable[..., object], options: dict[str, Any]) -> None:
        self._function, self._where = function, options.pop("where", None)
        self.has_where = self._where is not None
        self.names: list[str] = []
        self.axes: list[tuple[str, list[object]]] = []
        self._values: dict[str, dict[object, object]] = {}  # by name, and then by label
        axes = options.pop("axes", None) or {}
        if not isinstance(axes, Mapping):
            raise TypeError('axes is a dict of lists by name, as in axes={"n": [1024, 4096]}')
        for names, values in axes.items():
            self._add_axis(
                names.replace(",", " ").split() if isinstance(names, str) else names, values
            )
        tune = options.pop("tune", None) or ()
        search = {key: options.pop(key) for key in _OF_THE_SEARCH if key in options}
        if tune or search:
            options["tune"] = dict(enumerate([tune] if isinstance(tune, str) else tune, 1)) | search
        self.options = {"name": function.__name__, **options}

    def _label(self, name: str, value: object, label: object = None) -> object:
        label = label_of(value) if label is None else label
        known = self._values[name].setdefault(label, value)
        if known is not value and repr(known) != repr(value):
            raise ValueError(f"two values of {name!r} are both called {label!r}")
        return label

    def _add_axis(self, names: Sequence[str], values: Iterable[Any]) -> None:
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise TypeError(f"the values of {names[0]!r} are a list, not {type(values).__name__}")
        self.names += names
        self._values |= {name: {} for name in names}
        rows: list[object]
        if len(names) > 1:
            rows = [[self._label(*pair) for pair in zip(names, row, strict=True)] for row in values]
        elif isinstance(values, Mapping):
            rows = [self._label(names[0], value, label) for label, value in values.items()]
        else:
            rows = [self._label(names[0], value) for value in values]
        self.axes.append((",".join(names), rows))

    def _value(self, name: str, label: Any) -> object:
        """A label that only the command line gives is read as the declared ones would be."""
        known = self._values[name]
        like = next((value for key, value in known.items() if value is not key), None)
        if label in known or like is None:
            return known.get(label, label)
        if isinstance(like, tuple | list) and all(type(each) is int for each in like):
            return type(like)(map(int, str(label).split("x")))
        for home in (type(like).__module__, getattr(like, "__module__", "")):
            if type(value := getattr(sys.modules.get(home), str(label), None)) is type(like):
                return value
        if isinstance(like, numbers.Number):
            return label
        raise ValueError(f"{name} has no value {label!r}; its values are {list(known)}")

    def _arguments(self, labels: Sequence[object]) -> dict[str, object]:
        return {name: self._value(name, label) for name, label in zip(self.names, labels)}

    def where(self, *labels: object) -> bool:
        return bool(self._where(**self._arguments(labels)))

    def run(self, *labels: object) -> None:
        with _run.in_case(self.options.get("device") or ""):
            self._function(**self._arguments(labels))


def _file_globals() -> dict[str, Any]:
    """Of the file that is being run or imported, even if a helper elsewhere declares for it."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame.f_globals


def bench(function: Callable[..., object] | None = None, /, **options: Any) -> Any:
    """Declares a benchmark for `gbrun FILE.py`. The function is called with the axes, by name."""

    def declare(function: Function) -> Function:
        _file_globals().setdefault(_DECLARED, []).append(Benchmark(function, dict(options)))
        return function

    if function is not None and not callable(function):
        raise TypeError("gbrun.bench takes its options by name, as in gbrun.bench(name=...)")
    return declare(function) if function else declare


def declared_in(module: types.ModuleType) -> list[Benchmark]:
    if _DECLARED not in vars(module):
        raise LookupError("it declares no benchmark; mark a function with @gbrun.bench")
    return list(vars(module)[_DECLARED])


def param(name: str, default: Value) -> Value:
    """What `-D name=value` gives, as the type of `default`; otherwise that."""
    worker = sys.modules.get("_gbrun._worker.start")
    text = worker.define_of(name) if worker else None
    if text is None:
        return default
    try:
        value: Any = {"true": True, "false": False}[text] if type(default) is bool else text
        return type(default)(value)
    except (KeyError, ValueError):
        kind = (
            "true or false"
            if type(default) is bool
            else f"a value of type {type(default).__name__}"
        )
        raise ValueError(f"-D {name} takes {kind}, not {text!r}") from None


def skip(reason: str) -> NoReturn:
    """Ends the running case as skipped."""
    raise Skip(reason)
