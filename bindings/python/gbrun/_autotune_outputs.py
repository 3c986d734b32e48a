"""Keeping an answer that is already in an output from hiding a configuration's fault."""

from collections.abc import Sequence
from typing import Any

import torch

from ._autotune_launch import Launches, bits, same


def find_stale(launches: Launches, config: Any) -> None:
    """A launch does not change an output that holds the answer, unless the inputs change."""
    given = launches.start
    floats = [n for n, t in launches.tensors.items() if t.is_floating_point() and t.itemsize > 1]
    try:
        for place, name in enumerate(floats):
            launches.tensors[name].mul_((place + 2) / (place + 3))
        launches.start = given | {name: launches.tensors[name].clone() for name in floats}
        launches.result(config)
    except torch.cuda.OutOfMemoryError:
        launches.doubts["there was no room to look for outputs that held the answer already"] = None
    finally:
        launches.start = given
        launches.put_back(floats)


def _overwrites(
    launches: Launches, config: Any, name: str, poison: Any, usual: dict[str, Any]
) -> bool:
    """Whether a launch from `poison` writes just what one from the given values does."""
    given = launches.start
    launches.start = given | {name: poison}
    try:
        launches.put_back([name])
        got = launches.result(config)
    finally:
        launches.start = given
        launches.put_back([name])
    if name not in got:
        return False
    before = bits(given[name]).to(poison.device)
    wanted = bits(usual.get(name, before)).to(poison.device)
    now = bits(got.pop(name)).to(poison.device)
    untouched = (now == bits(poison)) & (wanted == before)
    return bool(((now == wanted) | untouched).all()) and all(
        same(got.get(other, given[other]), usual.get(other, given[other]))
        for other in (got.keys() | usual.keys()) - {name}
    )


def poison(launches: Launches, configs: Sequence[Any]) -> None:
    """Starts the outputs that are not read from NaN, or from 0 if they are integers.

    One that holds a single value stays so: the caller may have filled it for some configuration to
    add to.
    """
    for name in [name for name in launches.tensors if name in launches.written]:
        tensor = launches.tensors[name]
        if bits(tensor).min() == bits(tensor).max():
            continue
        fill = torch.full_like(tensor, torch.nan if tensor.is_floating_point() else 0)
        if all(_overwrites(launches, c, name, fill, launches.result(c)) for c in configs):
            launches.start[name] = fill
            launches.put_back([name])
