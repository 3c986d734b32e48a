"""A kernel that is launched as Triton's tuned ones are, with the winner for its key."""

import os
import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import triton

from . import _autotune_store, _run
from ._autotune import Terms
from ._autotune_launch import Launches
from ._autotune_rank import listed, tune
from ._autotune_store import Outcome

_Base: Any = triton.runtime.Autotuner


class Autotuner(_Base):  # type: ignore[misc]
    """`wrong` and `skipped` give the reason for each such configuration of the latest tuning."""

    def __init__(
        self,
        kernel: Any,
        configs: Sequence[Any],
        key: Sequence[str],
        prune_configs_by: Mapping[str, Any] | None,
        reset_to_zero: Sequence[str] | None,
        restore_value: Sequence[str] | None,
        cache_results: bool,
        terms: Terms,
    ) -> None:
        if not hasattr(kernel, "arg_names"):
            raise TypeError("gbrun.autotune goes above @triton.jit or @triton.heuristics")
        names = kernel.arg_names
        lists = {"reset_to_zero": reset_to_zero, "restore_value": restore_value}
        for option, given in {**lists, "workspaces": terms.workspaces}.items():
            if unknown := [name for name in given or () if name not in names]:
                raise ValueError(f"{option} has {unknown[0]!r}, but the arguments are {names}")
        hooks = {"pre_hook": terms.pre_hook, "post_hook": terms.post_hook}
        super().__init__(
            kernel, names, configs, key, **lists, **hooks, prune_configs_by=prune_configs_by
        )
        self.cache_results, self.terms = cache_results, terms
        self.wrong: dict[Any, str] = {}
        self.skipped: dict[Any, str] = {}

    def run(self, *args: Any, **kwargs: Any) -> Any:
        named = dict(zip(self.arg_names, args), **kwargs)
        if kwargs.get("warmup"):
            config = self._pruned(args, kwargs)[0]
        elif len(self.configs) == 1 and not self.terms.reference:
            config = self.configs[0]
        else:
            key = (
                *[named[name] for name in self.keys if name in named],
                *[str(value.dtype) for value in named.values() if hasattr(value, "dtype")],
            )
            config = self.cache.get(key)
            if config is None:
                config = self.cache[key] = self._choose(key, args, kwargs)
                if self.terms.pre_hook:
                    self.terms.pre_hook(named | config.all_kwargs(), reset_only=True)
        self.best_config = config
        if config.pre_hook and not kwargs.get("warmup"):
            config.pre_hook(named | config.all_kwargs())
        return self.fn.run(*args, **kwargs, **config.all_kwargs())

    def _pruned(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        self.nargs: dict[str, Any] | None = dict(zip(self.arg_names, args))
        try:
            return list(self.prune_configs(kwargs) or self.configs[:1])
        finally:
            self.nargs = None

    def _choose(self, key: object, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name, configs = self.base_fn.__name__, self._pruned(args, kwargs)
        launches = Launches(self.fn, args, kwargs, self.terms)
        if both := sorted(launches.named.keys() & {n for c in configs for n in c.kwargs}):
            raise ValueError(f"{both[0]!r} is tuned, so the launch of {name} may not give it")
        zeroed = () if self.terms.pre_hook else self.reset_to_zero
        if len(configs) == 1 and not self.terms.reference:
            launches.zero(zeroed)
            return configs[0]
        path = _autotune_store.path_of(launches, key, configs) if self.cache_results else None
        outcome = _autotune_store.load(path)
        if outcome:
            launches.zero(zeroed)
        else:
            start = time.perf_counter()
            with launches.on_trial(zeroed), _run.in_case(None):
                outcome = tune(name, launches, configs)
            self.bench_time = time.perf_counter() - start
            _autotune_store.save(path, outcome)
            if os.environ.get("TRITON_PRINT_AUTOTUNING") == "1":
                print(
                    f"gbrun: {name} for {key} in {self.bench_time:.2f} s: {configs[outcome.best]}"
                )
        self._publish(name, configs, outcome)
        return configs[outcome.best]

    def _publish(self, name: str, configs: Sequence[Any], outcome: Outcome) -> None:
        self.wrong = {configs[i]: why for i, why in outcome.wrong.items()}
        self.skipped = {configs[i]: why for i, why in outcome.skipped.items()}
        self.configs_timings = {configs[i]: times for i, times in outcome.timings.items()}
        notes = list(outcome.notes)
        if self.wrong:
            count = f"{len(self.wrong)} of {len(outcome.timings)}"
            notes.append(f"wrong configurations, {count}, are left out:{listed(self.wrong)}")
        for note in notes:
            warnings.warn(f"gbrun: {name}: {note}", stacklevel=5)
