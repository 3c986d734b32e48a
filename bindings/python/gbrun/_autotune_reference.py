"""What the outputs must hold, by the user's reference."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ._autotune_launch import Launches, tensors_in
from ._widen import CannotWiden, run_wide


def _plain(value: Any) -> Any:
    tensor = getattr(value, "base", value)
    return tensor.data if isinstance(tensor, torch.Tensor) else value


def _arguments(launches: Launches, reference: Callable[..., object]) -> dict[str, Any]:
    own = inspect.signature(launches.function).parameters.values()
    known = {p.name: p.default for p in own if p.default is not p.empty} | launches.arguments
    wanted = inspect.signature(reference).parameters.values()
    for p in wanted:
        if p.name not in known and p.default is p.empty and p.kind is not p.VAR_KEYWORD:
            raise TypeError(f"the reference takes {p.name!r}, but the launch gives {list(known)}")
    takes_all = any(p.kind is p.VAR_KEYWORD for p in wanted)
    names = known.keys() if takes_all else [p.name for p in wanted if p.name in known]
    return {name: _plain(known[name]) for name in names}


def _returned(value: Any, arguments: Mapping[str, Any]) -> dict[str, Any] | list[Any]:
    """An operation in place returns its operand, which is no further result."""
    if isinstance(value, Mapping):
        return {name: torch.as_tensor(each) for name, each in value.items()}
    values = value if isinstance(value, tuple | list) else [] if value is None else [value]
    operands = {tensor.untyped_storage().data_ptr() for tensor in arguments.values()}
    tensors = map(torch.as_tensor, values)
    return [each for each in tensors if each.untyped_storage().data_ptr() not in operands]


def _names_of(results: list[Any], launches: Launches, taken: set[str], read: set[str]) -> list[str]:
    """The arguments that results are for. Where more are changed, the sizes must tell."""
    free = [name for name in launches.tensors if name not in taken]
    changed = [name for name in free if name in launches.written]
    sizes = {result.numel() for result in results}
    fitting = [name for name in free if launches.tensors[name].numel() in sizes]
    for names in (
        changed,
        [name for name in fitting if name in changed],
        [name for name in fitting if name not in read],
    ):
        if len(names) == len(results):
            return names
    raise TypeError(
        f"the reference returns {len(results)} tensors, and the kernel changes {changed}; "
        "return a dict by argument name"
    )


def _run_wide(
    reference: Callable[..., object], arguments: Mapping[str, Any]
) -> tuple[Any, Mapping[str, Any]] | str:
    """Its value and its arguments afterwards, in f64; or why it cannot run so."""
    try:
        value, _, wide = run_wide(reference, (), dict(arguments))
    except CannotWiden as reason:
        return str(reason)
    return value, wide


def _shaped(result: Any, out: Any, name: str) -> Any:
    if result.numel() != out.numel():
        raise ValueError(
            f"the reference gives {name!r} the shape {tuple(result.shape)}, but it has "
            f"{tuple(out.shape)}; to write part of it, have the reference do so in place"
        )
    return result.reshape(out.shape).to(out.device)


def expected(launches: Launches, reference: Callable[..., object]) -> dict[str, dict[str, Any]]:
    """A reference of the engine's for each output. What else a launch changes is a workspace."""
    arguments = _arguments(launches, reference)
    operands = tensors_in(arguments)
    first_name = launches.first_name
    try:
        value = reference(**arguments)
        changed = launches.changed()
        in_place = [name for name in operands if first_name[name] in changed]
        results = _returned(value, {name: operands[name] for name in in_place})
        if isinstance(results, list):
            taken = {*changed, *(launches.terms.workspaces or ())}
            read = {first_name[name] for name in operands}
            names = _names_of(results, launches, taken, read) if results else []
            results = dict(zip(names, results))
        if unknown := sorted(results.keys() - first_name.keys()):
            raise TypeError(f"the reference returns {unknown[0]!r}, which is no tensor argument")
        order = list(results)
        narrow = {n: t.clone() for n, t in ({n: operands[n] for n in in_place} | results).items()}
    finally:
        launches.put_back(launches.changed())
    if not narrow:
        raise TypeError("the reference neither changes an argument nor returns a result")

    truth = narrow
    if isinstance(wide := _run_wide(reference, arguments), str):
        launches.doubts[f"the reference is taken as it is, and not in f64: {wide}"] = None
    else:
        written = {name: t for name, t in tensors_in(wide[1]).items() if name in in_place}
        results = _returned(wide[0], written)
        truth = written | (results if isinstance(results, dict) else dict(zip(order, results)))

    checks = {}
    for name, trusted in narrow.items():
        out = launches.tensors[first_name[name]]
        check = checks[first_name[name]] = {"ref": _shaped(truth[name], out, name)}
        if truth is not narrow and truth[name].is_floating_point():
            check["as_good_as"] = _shaped(trusted, out, name).to(out.dtype)
        if out.is_floating_point():
            check |= {"rtol": launches.terms.rtol, "atol": launches.terms.atol}
    launches.written.update(checks)
    return checks
