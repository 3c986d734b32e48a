"""gbrun.autotune, which imports Triton only when it is used."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple


class Terms(NamedTuple):
    """How configurations are proved and timed."""

    reference: Callable[..., object] | None
    budget: int | None
    workspaces: Sequence[str] | None
    rtol: float | None
    atol: float | None
    pre_hook: Callable[..., object] | None
    post_hook: Callable[..., object] | None
    rep: float | None
    use_cuda_graph: bool
    do_bench: Callable[..., Any] | None


def autotune(
    configs: Sequence[Any],
    key: Sequence[str],
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Sequence[str] | None = None,
    restore_value: Sequence[str] | None = None,
    pre_hook: Callable[..., object] | None = None,
    post_hook: Callable[..., object] | None = None,
    warmup: float | None = None,
    rep: float | None = None,
    use_cuda_graph: bool = False,
    do_bench: Callable[..., Any] | None = None,
    cache_results: bool = True,
    *,
    reference: Callable[..., object] | None = None,
    budget: int | None = None,
    workspaces: Sequence[str] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> Callable[[Any], Any]:
    """Takes the place of triton.autotune, and lets only a right configuration win.

    Each is proved against `reference`, a function of the kernel's arguments, or else against what
    most of them agree on. At most `budget` are tried.
    """
    if reference is not None and not callable(reference):
        raise TypeError(
            f"reference is a function of the kernel's arguments, not {type(reference).__name__}"
        )
    if budget is not None and (not isinstance(budget, int) or budget < 1):
        raise ValueError(f"budget is a number of configurations, at least 1, not {budget!r}")
    terms = Terms(
        reference,
        budget,
        workspaces,
        rtol,
        atol,
        pre_hook,
        post_hook,
        rep,
        use_cuda_graph,
        do_bench,
    )

    def decorate(kernel: Any) -> Any:
        from ._autotune_kernel import Autotuner

        return Autotuner(
            kernel,
            configs,
            key,
            prune_configs_by,
            reset_to_zero,
            restore_value,
            cache_results,
            terms,
        )

    return decorate
