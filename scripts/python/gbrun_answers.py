"""Running a PyTorch reference, and giving its outputs as gbrun's `returns` wants them."""

import importlib.util
import math
import sys
from pathlib import Path
from typing import Any

import torch

SPARE_SEED = 0


def run_module(path: Path, name: str) -> Any:
    spec = importlib.util.spec_from_file_location(name, path)
    if not spec:
        raise ValueError(f"{path.name} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def flatten(value: Any, device: str) -> list[Any]:
    """A number becomes a tensor, so that it is held to the same tolerance."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for each in value for tensor in flatten(each, device)]
    if isinstance(value, bool | int | float):
        return [torch.tensor(value, device=device)]
    return [] if value is None else [value]


def typical_size(tensor: Any) -> float:
    """The root mean square of the finite elements, from a sample of a large tensor."""
    flat = tensor.reshape(-1)
    sample = flat[:: max(1, flat.numel() // 2**20) | 1].double()
    finite = sample[sample.isfinite()]
    return math.sqrt(finite.square().mean().item()) if finite.numel() else 0.0


def expect(tensor: Any, rtol: float, atol: float, most: float) -> dict[str, Any]:
    """`atol` stays under `most` of the answer's size: above that, any small output would pass."""
    size = typical_size(tensor)
    return {"ref": tensor, "rtol": rtol, "atol": min(atol, most * size) if size else atol}


def written_by(function: Any, inputs: list[Any]) -> tuple[Any, list[int]]:
    """What the function returns, and the places of the inputs that it changed."""
    before = {i: each._version for i, each in enumerate(inputs) if torch.is_tensor(each)}
    with torch.no_grad():
        value = function(*inputs)
    return value, [i for i, version in before.items() if inputs[i]._version != version]


def _bytes(tensor: Any) -> Any:
    copy = tensor.detach().to_dense().clone(memory_format=torch.contiguous_format)
    return copy.reshape(-1).view(torch.uint8)


def overwritten_by(function: Any, inputs: list[Any]) -> list[int]:
    """The places of the inputs that a solution changes. Its own kernels leave no version behind.

    The inputs must be from SPARE_SEED, so that it does not meet the data of a proof beforehand.
    """
    before = {i: _bytes(each) for i, each in enumerate(inputs) if torch.is_tensor(each)}
    _, noted = written_by(function, inputs)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return [i for i, old in before.items() if i in noted or not torch.equal(old, _bytes(inputs[i]))]
