"""PyTorch's global settings, each as something that can be read and put back."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

# Each has a `_get_` and a `_set_` in torch._C, in the versions that have it at all.
_FLAGS = """cudnn_enabled cudnn_benchmark cudnn_deterministic mkldnn_enabled mkldnn_deterministic
    nnpack_enabled cublas_allow_fp16_accumulation cublas_allow_fp16_reduced_precision_reduction
    cublas_allow_bf16_reduced_precision_reduction cpu_allow_fp16_reduced_precision_reduction
    math_sdp_allow_fp16_bf16_reduction blas_preferred_backend linalg_preferred_backend
    deterministic_fill_uninitialized_memory sm_carveout_experimental""".split()
_ATTENTIONS = "flash mem_efficient math cudnn overrideable".split()
_DEVICES = "cpu", "cuda"
# Each comes after those that it inherits from.
_PRECISIONS = [("generic", "all")] + [
    (backend, op) for backend in ("cuda", "mkldnn") for op in ("all", "matmul", "conv", "rnn")
]


class Slot(NamedTuple):
    get: Callable[[], object]
    set: Callable[[Any], object]


def _stack(c: Any, kind: str, *which: object) -> Slot:
    """Of PyTorch's "function" or "dispatch" modes. `which` is passed to its pop."""
    size, at = getattr(c, f"_len_torch_{kind}_stack"), getattr(c, f"_get_{kind}_stack_at")

    def put(modes: tuple[object, ...]) -> None:
        for _ in range(size()):
            getattr(c, f"_pop_torch_{kind}_stack")(*which)
        for mode in modes:
            getattr(c, f"_push_on_torch_{kind}_stack")(mode)

    return Slot(lambda: tuple(map(at, range(size()))), put)


def _entries(table: dict[Any, Any]) -> Slot:
    def put(items: tuple[Any, ...]) -> None:
        table.clear()
        table.update(items)

    return Slot(lambda: tuple(table.items()), put)


def _read(slot: Slot) -> object:
    try:
        return slot.get()
    except RuntimeError:
        return None


def _flag(owner: Any, getter: str, setter: str, *key: str) -> Slot:
    def put(value: object) -> None:
        getattr(owner, setter)(*key, *value if isinstance(value, tuple) else (value,))

    return Slot(lambda: getattr(owner, getter)(*key), put)


class _Precision:
    """Two interfaces set it. The older also sets the newer, and cannot be read while they differ.

    Reading is slow, so the steps from one state to another are worked out once.
    """

    def __init__(self, c: Any) -> None:
        names = "float32_matmul_precision", "cudnn_allow_tf32"
        self._parts = [_flag(c, f"_get_{name}", f"_set_{name}") for name in names]
        for key in _PRECISIONS if hasattr(c, "_get_fp32_precision_getter") else ():
            names = "_get_fp32_precision_getter", "_set_fp32_precision_setter"
            self._parts.append(_flag(c, *names, *key))
        self._state: tuple[object, ...] = ()
        self._steps: dict[object, list[tuple[Slot, object]]] = {}

    def get(self) -> object:
        self._state = tuple(map(_read, self._parts))
        return self._state

    def put(self, state: tuple[object, ...]) -> None:
        change, self._state = (self._state, state), state
        if change in self._steps:
            for part, value in self._steps[change]:
                part.set(value)
            return
        steps = self._steps[change] = []
        wanted = list(zip(self._parts, state))
        for part, value in wanted[2:] + wanted:
            if value is not None and _read(part) != value:
                part.set(value)
                steps.append((part, value))


def torch_settings(torch: Any) -> dict[Slot, object]:
    """Those that this version has, with their values now."""
    c, modules = torch._C, torch.nn.modules.module
    precision = _Precision(c)
    slots = [
        Slot(torch.get_default_dtype, torch.set_default_dtype),
        Slot(torch.get_num_threads, torch.set_num_threads),
        Slot(torch.is_grad_enabled, c._set_grad_enabled),
        Slot(torch.is_autocast_cache_enabled, torch.set_autocast_cache_enabled),
        Slot(
            lambda: (
                c._get_deterministic_algorithms(),
                c._get_deterministic_algorithms_warn_only(),
            ),
            lambda value: c._set_deterministic_algorithms(value[0], warn_only=value[1]),
        ),
        Slot(precision.get, precision.put),
        *(_flag(torch, "is_autocast_enabled", "set_autocast_enabled", kind) for kind in _DEVICES),
        *(_flag(torch, "get_autocast_dtype", "set_autocast_dtype", kind) for kind in _DEVICES),
        *(_flag(c, f"_get_{name}", f"_set_{name}") for name in _FLAGS),
        *(_flag(c, f"_get_{name}_sdp_enabled", f"_set_sdp_use_{name}") for name in _ATTENTIONS),
        _stack(c, "function"),
        _stack(c, "dispatch", None),
        _entries(modules._global_forward_hooks),
        _entries(modules._global_forward_pre_hooks),
    ]
    values = {}
    for slot in slots:
        with contextlib.suppress(AttributeError, TypeError, RuntimeError):
            values[slot] = slot.get()
    return values
