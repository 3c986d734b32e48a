"""A stand-in for triton.testing.do_bench."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from . import _engine, _run
from ._measure import measure


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """Takes Triton's arguments, and returns milliseconds as it does.

    Sampling ends once the median is known to 1 %, or after `rep` milliseconds. gbrun warms up by itself,
    so `warmup` is not used.
    """
    if return_mode not in ("min", "max", "mean", "median", "all"):
        raise ValueError(f"return_mode is min, max, mean, median or all, not {return_mode!r}")
    tensors = list(grad_to_none or ())

    def drop_gradients() -> None:
        for tensor in tensors:
            tensor.grad = None

    setup = drop_gradients if tensors else None
    with _run.in_case(None):
        result = measure(fn, precision=1, timeout=rep / 1e3, setup=setup)
    if quantiles is not None:
        values = [1e3 * _engine.quantile(result._tables.handle, share) for share in quantiles]
        return values[0] if len(values) == 1 else values
    if return_mode == "all":
        return [1e3 * seconds for seconds in result.times]
    return 1e3 * getattr(result, return_mode)
