"""Values that are nested in tuples, lists, dicts and dataclasses."""

import copy
import dataclasses
import types
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

from . import _dlpack

Path = tuple[Hashable, ...]


def _children(value: Any) -> list[tuple[Hashable, Any]] | None:
    if isinstance(value, _dlpack.Tensor) or _dlpack.is_tensor(value):
        return None
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple):
        return list(enumerate(value))
    if isinstance(value, types.SimpleNamespace):
        return list(vars(value).items())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return None


def leaves(
    value: Any, is_leaf: Callable[[Any], bool] = lambda _: False, path: Path = ()
) -> Iterator[tuple[Path, Any]]:
    """Each with the keys that lead to it. None is left out."""
    children = None if is_leaf(value) else _children(value)
    if children is None and value is not None:
        yield path, value
    for key, child in children or ():
        yield from leaves(child, is_leaf, (*path, key))


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """A container in which no leaf changes stays the same object."""
    children = _children(value)
    if children is None:
        return change(value)
    changed = [(key, mapped(child, change)) for key, child in children]
    if all(new is old for (_, new), (_, old) in zip(changed, children)):
        return value
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))([child for _, child in changed])
    if isinstance(value, Mapping) and not isinstance(value, dict):
        return dict(changed)
    other = copy.copy(value)
    for key, child in changed:
        if isinstance(other, dict):
            other[key] = child
        else:
            object.__setattr__(other, str(key), child)
    return other


def text_of(path: Path) -> str:
    return "".join(f"[{key!r}]" for key in path)
