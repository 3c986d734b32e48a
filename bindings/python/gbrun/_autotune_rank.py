"""Trying configurations, and choosing the fastest that is right."""

import array
import contextlib
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

from . import _autotune_majority, _autotune_outputs, _autotune_reference, _engine, _measure
from ._autotune_compile import as_compiled
from ._autotune_launch import Launches, with_names
from ._autotune_store import Outcome
from ._errors import NoGpuWork, WrongAnswer
from ._results import Result
from ._triton import do_bench

_UNFIT = (OutOfResources, PTXASError, CompileTimeAssertionFailure)
_LEADERS, _CONTENTION = 4, 1.25
_ROUNDS = 5  # of a search; each is compiled at once


def listed(reasons: Mapping[Any, str]) -> str:
    return "".join(f"\n  {config}\n    {why.splitlines()[0]}" for config, why in reasons.items())


def _coordinates(configs: Sequence[Any]) -> bytes:
    """A parameter whose values are not all numbers has them numbered."""
    rows = [config.all_kwargs() for config in configs]
    columns = []
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        if not all(isinstance(value, int | float) and math.isfinite(value) for value in values):
            values = [values.index(value) for value in values]
        columns.append(values)
    return array.array("d", [value for row in zip(*columns) for value in row]).tobytes()


def _milliseconds(result: Result) -> list[float]:
    return [1e3 * result.median, 1e3 * result.q1, 1e3 * result.q3]


@dataclass
class _Tuning:
    launches: Launches
    configs: Sequence[Any]
    timings: dict[int, list[float]] = field(default_factory=dict)
    wrong: dict[int, str] = field(default_factory=dict)
    unfit: dict[int, Exception] = field(default_factory=dict)
    expected: dict[str, dict[str, Any]] = field(default_factory=dict)

    def rounds(self) -> Iterator[Sequence[int]]:
        count, budget = len(self.configs), self.launches.terms.budget
        if budget is None or budget >= count:
            yield range(count)
            return
        # A budget that found nothing that runs goes on until something does.
        while (left := budget - len(self.timings) - len(self.unfit)) > 0 or not self.timings:
            failed = dict.fromkeys([*self.wrong, *self.unfit], math.nan)
            costs = {i: times[0] for i, times in self.timings.items()} | failed
            most = max(1, min(left, math.ceil(budget / _ROUNDS)))
            told = tuple(map(costs.get, range(count)))
            chosen = _engine.search(_coordinates(self.configs), told, budget, most)
            if not chosen:
                return
            yield array.array("L", chosen)

    def settings(self, precision: float, seconds: float) -> dict[str, Any]:
        terms = self.launches.terms
        return {
            "device": self.launches.device,
            "mode": "warm" if terms.use_cuda_graph and self.launches.on_gpu else None,
            "precision": precision,
            "timeout": seconds if terms.rep is None else terms.rep / 1e3,
        }

    @property
    def own_timer(self) -> Any:
        timer = self.launches.terms.do_bench
        return None if timer is do_bench else timer

    def time(self, i: int) -> bool:
        """False if a busy host could have lengthened the time."""
        launches, config = self.launches, self.configs[i]
        launch = launches.launcher(config)

        def hooked() -> None:
            launches.begin(config)
            launch()

        with launches.undone():
            if self.own_timer:
                times = self.own_timer(hooked, quantiles=(0.5, 0.2, 0.8))
                self.timings[i] = [*map(float, times if isinstance(times, Sequence) else [times])]
                return False
            options = launches.options(config, {}) | self.settings(2, 0.02)
            try:
                result = _measure.measure(launch, min_samples=5, **options)
            except NoGpuWork:  # an empty grid
                self.timings[i] = [0, 0, 0]
                return True
        self.timings[i] = _milliseconds(result)
        return result.held or not launches.on_gpu

    def start_engine(self) -> None:
        """A process's first measurement is slow, so it is made while the first kernels compile."""
        with self.launches.undone():
            cell = torch.empty(1, device=self.launches.device)
            _measure.measure(cell.zero_, **self.settings(100, 0.02), min_samples=2)
            self.launches.changed()

    def try_all(self, numbers: Sequence[int]) -> None:
        warm_ups = {i: functools.partial(self.launches.warm_up, self.configs[i]) for i in numbers}
        later = []
        with contextlib.closing(as_compiled(warm_ups, self.start_engine)) as compiled:
            for i in compiled:
                try:
                    self.launches.result(self.configs[i])
                except _UNFIT as failure:
                    self.unfit[i] = failure
                    continue
                if self.own_timer or not self.time(i):
                    later.append(i)
        for i in later:
            self.time(i)

    def prove(self, new: Sequence[int]) -> None:
        launches, reference = self.launches, self.launches.terms.reference
        ran = {i: self.configs[i] for i in sorted(self.timings)}
        if not reference:
            launches.doubts.clear()  # a larger vote takes the place of the last
        if not self.expected:
            ends = [ran[i] for i in sorted({min(ran), max(ran)})]
            for config in ends:
                _autotune_outputs.find_stale(launches, config)
            _autotune_outputs.poison(launches, ends)
        if not reference:
            self.expected, self.wrong = _autotune_majority.judge(launches, ran)
            return
        self.expected = self.expected or _autotune_reference.expected(launches, reference)
        self.wrong |= launches.faults({i: ran[i] for i in new if i in ran}, self.expected)

    def leaders(self) -> list[int]:
        right = sorted(self.timings.keys() - self.wrong.keys(), key=lambda i: (self.timings[i], i))
        bound = _CONTENTION * self.timings[right[0]][0] if right else 0
        return right[:1] + [i for i in right[1:_LEADERS] if self.timings[i][0] <= bound]

    def rematch(self, leaders: Sequence[int]) -> int | None:
        """Every sample is checked, which finds a race. None if that showed a leader to be wrong."""
        launches, settings = self.launches, self.settings(0.5, 0.1)
        sides = {
            str(i): (launches.launcher(config), launches.options(config, self.expected))
            for i in leaders
            for config in [self.configs[i]]
        }
        try:
            with launches.undone():
                if len(sides) > 1:
                    results = dict(_measure.contrast(sides, **settings))
                else:
                    [(name, (launch, options))] = sides.items()
                    results = {name: _measure.measure(launch, **options, **settings)}
        except WrongAnswer as wrong:
            blamed = [i for i in leaders if str(i) not in (wrong.others or ())]
            self.wrong |= dict.fromkeys(blamed or leaders, with_names(str(wrong), [*self.expected]))
            return None
        self.timings |= {int(name): _milliseconds(result) for name, result in results.items()}
        return min(leaders, key=lambda i: self.timings[i])


def tune(name: str, launches: Launches, configs: Sequence[Any]) -> Outcome:
    tuning = _Tuning(launches, configs)
    for numbers in tuning.rounds():
        tuning.try_all(numbers)
        if tuning.timings:
            tuning.prove(numbers)
    if not tuning.timings:
        raise tuning.unfit[min(tuning.unfit)]
    truths = [check["ref"] for check in tuning.expected.values()]
    if truths and not any(truth.float().nan_to_num().any() for truth in truths):
        launches.doubts["not proved: the outputs are all zeros, which most faults give too"] = None
    while leaders := tuning.leaders():
        is_settled = tuning.own_timer or not tuning.timings[leaders[0]][0]
        best = leaders[0] if is_settled else tuning.rematch(leaders)
        if best is not None:
            skipped = {i: str(failure) for i, failure in tuning.unfit.items()}
            failed = dict.fromkeys([*skipped, *tuning.wrong], [math.inf] * 3)
            return Outcome(best, tuning.timings | failed, tuning.wrong, skipped, [*launches.doubts])
    reasons = {configs[i]: why for i, why in sorted(tuning.wrong.items())}
    fullest = max(reasons.values(), key=len)
    raise WrongAnswer(
        f"no configuration of {name} is right:{listed(reasons)}\nin detail: {fullest}"
    )
