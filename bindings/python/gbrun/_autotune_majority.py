"""What the outputs must hold, by what most configurations agree on."""

from collections.abc import Mapping
from typing import Any

import torch

from ._autotune_launch import Launches, bits, same


def _check(launches: Launches, value: Any) -> dict[str, Any]:
    """Configurations round their intermediates differently, and those may be as narrow as an input."""
    if not value.is_floating_point():
        return {"ref": value}
    dtypes = [t.dtype for t in launches.tensors.values() if t.is_floating_point()]
    coarsest = min(max(torch.finfo(dtype).eps for dtype in dtypes), torch.finfo(torch.bfloat16).eps)
    rtol = launches.terms.rtol
    if rtol is None and value.itemsize > 2 and coarsest > torch.finfo(torch.float32).eps:
        rtol = 2 * coarsest
    return {"ref": value, "rtol": rtol, "atol": launches.terms.atol}


def _candidates(launches: Launches, configs: Mapping[int, Any], names: list[str]) -> dict[str, Any]:
    """For each tensor, the majority's value if there is one: Boyer and Moore's vote."""
    leading: dict[str, Any] = {}
    lead = dict.fromkeys(names, 0)
    for config in configs.values():
        result = launches.result(config)
        for name in names:
            value = result.get(name, launches.start[name])
            if not lead[name]:
                leading[name] = value
            agrees = same(value, leading[name]) or not launches.fault(
                config, {name: _check(launches, leading[name])}
            )
            lead[name] += 1 if agrees else -1
    return leading


def _is_counter(start: Any, end: Any) -> bool:
    """Locks and counts: integers that go from 0 to one value."""
    is_zeroed = not start.is_floating_point() and not bits(start).any()
    return is_zeroed and len(bits(end).unique()) <= 2


def _is_laid_out_otherwise(launches: Launches, config: Any, name: str, usual: Any) -> bool:
    """Whether it writes other elements than is usual, and is not just leaving some out."""
    start = launches.start[name].to(usual.device)
    value = launches.result(config).get(name, start).to(usual.device)
    own, theirs = bits(value) != bits(start), bits(usual) != bits(start)
    if not own.any() or not theirs.any():
        return True
    shared = torch.where(own & theirs, bits(usual), bits(value)).view(value.dtype)
    return not torch.equal(own, theirs) and bool(
        launches.fault(config, {name: _check(launches, shared)})
    )


def _workspaces(
    launches: Launches,
    configs: Mapping[int, Any],
    usual: Mapping[str, Any],
    faults: Mapping[str, Mapping[int, str]],
) -> list[str]:
    """The tensors in which right configurations may differ."""
    split = [name for name in usual if 2 * len(faults[name]) >= len(configs)]
    agreed = [n for n in usual if n not in split and not same(usual[n], launches.start[n])]
    counters = [name for name in usual if _is_counter(launches.start[name], usual[name])]
    agreed = [name for name in agreed if name not in counters] or agreed

    def is_workspace(name: str) -> bool:
        others = [other for other in agreed if other != name]
        differing = [i for i in faults[name] if any(i not in faults[other] for other in others)]
        if differing and name in split + counters:
            return True
        return any(
            _is_laid_out_otherwise(launches, configs[i], name, usual[name]) for i in differing
        )

    return list(filter(is_workspace, usual))


def judge(
    launches: Launches, configs: Mapping[int, Any]
) -> tuple[dict[str, dict[str, Any]], dict[int, str]]:
    """A reference of the engine's for each output, and why each wrong configuration is so."""
    declared = launches.terms.workspaces
    names = [n for n in launches.tensors if n in launches.written and n not in (declared or ())]
    if not names or len(configs) == 1:
        reason = "only one configuration ran" if names else "no launch changes an output argument"
        launches.doubts[f"not proved: {reason}"] = None
        return {}, {}
    doubts = dict(launches.doubts)
    usual = _candidates(launches, configs, names)
    checks = {name: _check(launches, value) for name, value in usual.items()}
    faults = {name: launches.faults(configs, {name: checks[name]}) for name in names}
    workspaces = _workspaces(launches, configs, usual, faults) if declared is None else []
    launches.doubts = doubts  # those of the vote may be about workspaces
    for name in workspaces:
        del checks[name], faults[name]
        launches.doubts[
            f"the configurations differ in {name!r}, so it is taken for a workspace and not proved; "
            "give workspaces= or reference= to say what it is"
        ] = None
    for name, against in faults.items():
        if 2 * len(against) >= len(configs):
            reason = f"no majority agrees on {name!r}; give reference= to say what is right"
            return checks, {i: f"{reason}\n{against.get(i, '')}".strip() for i in configs}
    wrong = {i: fault for against in faults.values() for i, fault in against.items()}
    if checks and (right := configs.keys() - wrong.keys()):
        launches.fault(configs[min(right)], checks)  # for the engine's doubts
    return checks, wrong
