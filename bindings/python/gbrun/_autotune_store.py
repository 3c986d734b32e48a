"""The outcomes of tunings, on disk. A file that cannot be read or written is no error."""

import contextlib
import functools
import hashlib
import inspect
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
import triton

from . import _engine
from ._autotune_launch import Launches


class Outcome(NamedTuple):
    """Configurations are known by their places in the list that was tuned."""

    best: int
    timings: dict[int, list[float]]  # in milliseconds, the median first
    wrong: dict[int, str]
    skipped: dict[int, str]
    notes: list[str]


def _described(value: Any, follow: bool = True) -> Any:
    """The same in every process. Code is its source, with the plain values that it has captured."""
    if isinstance(value, Mapping):
        return {name: _described(each, follow) for name, each in value.items()}
    if isinstance(value, tuple | list):
        return [_described(each, follow) for each in value]
    if isinstance(value, functools.partial):
        return _described([value.func, value.args, value.keywords], follow)
    if isinstance(value, triton.runtime.JITFunction):
        return value.cache_key
    if isinstance(value, triton.runtime.KernelInterface):
        return _described([value.fn, getattr(value, "values", None)], follow)
    if not callable(value):
        return repr(value)
    function = inspect.unwrap(getattr(value, "forward", value))
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function):
        return getattr(value, "__qualname__", type(value).__qualname__)
    code, source = function.__code__, None
    with contextlib.suppress(OSError):
        source = inspect.getsource(function)
    numbers = [each for each in code.co_consts if isinstance(each, int | float)]
    used = inspect.getclosurevars(function)
    known = [
        _described(each, False)
        for _, each in sorted({**used.globals, **used.nonlocals}.items())
        if isinstance(each, int | float | str) or inspect.isfunction(each)
        if follow
    ]
    return [source, code.co_code, code.co_names, numbers, known]


def _card_and_compiler(on_gpu: bool) -> list[object]:
    if not on_gpu:
        return [triton.__version__]
    from triton._C.libtriton import get_cache_invalidating_env_vars
    from triton.compiler import make_backend
    from triton.runtime.cache import triton_key

    card = torch.cuda.get_device_properties(torch.cuda.current_device())
    backend = make_backend(triton.runtime.driver.active.get_current_target())
    settings = sorted(get_cache_invalidating_env_vars().items())
    return [card.name, card.multi_processor_count, triton_key(), backend.hash(), settings]


def path_of(launches: Launches, key: object, configs: Sequence[Any]) -> Path:
    options = [(config.all_kwargs(), config.pre_hook) for config in configs]
    dtypes = [tensor.dtype for tensor in launches.tensors.values()]
    tuned = _described([launches.kernel, key, dtypes, options, launches.terms])
    whole = repr([tuned, _engine.version, _card_and_compiler(launches.on_gpu)])
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(cache, "gbrun", "autotune", _digest(whole))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def load(path: Path | None) -> Outcome | None:
    """A file is the digest of the rest, and then JSON."""
    try:
        digest, _, text = path.read_text().partition("\n") if path else ("", "", "")
    except (OSError, ValueError):
        return None
    if digest != _digest(text):
        return None
    best, *tables, notes = json.loads(text)
    timings, wrong, skipped = ({int(i): value for i, value in each.items()} for each in tables)
    return Outcome(best, timings, wrong, skipped, notes)


def save(path: Path | None, outcome: Outcome) -> None:
    if not path:
        return
    text = json.dumps(outcome)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_text(f"{_digest(text)}\n{text}")
            draft.replace(path)
