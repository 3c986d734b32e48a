"""What a measurement gives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _engine


class Kernel(NamedTuple):
    name: str
    launches: int
    median: float
    registers: int
    spill_bytes: int
    shared_bytes: int
    # These are None for a copy or a memset.
    grid: tuple[int, int, int] | None = None
    block: tuple[int, int, int] | None = None
    occupancy: float | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """One function's times, in seconds. Printed, it is a table."""

    name: str
    mode: str
    timer: str
    stop: str
    median: float
    ci_lo: float
    ci_hi: float
    mean: float
    stdev: float
    min: float
    max: float
    q1: float
    q3: float
    times: tuple[float, ...]
    calls_per_sample: int
    held: bool
    host_seconds: float
    peak_bytes: int | None
    wall_seconds: float
    proved: bool
    checks: tuple[str, ...]
    tolerance_used: float | None
    rms_error: float | None
    accuracy: str | None
    warnings: tuple[str, ...]
    restored: tuple[str, ...]
    flops_per_s: float
    bytes_per_s: float
    items_per_s: float
    bandwidth_use: float
    speedup: float
    speedup_lo: float
    speedup_hi: float
    verdict: str
    kernels: tuple[Kernel, ...]
    counters: Mapping[str, float]
    _handle: object
    modes: dict[str, "Result"] = field(default_factory=dict)

    @property
    def samples(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        proof = "proved" if self.proved else "not proved"
        return f"<gbrun.Result {self.name!r}: {1e6 * self.median:.4g} µs {self.mode}, {proof}>"

    def __str__(self) -> str:
        return _engine.table(self._handle).rstrip() if self._handle else repr(self)


def result_of(fields: dict[str, Any], handle: object = None) -> Result:
    fields["kernels"] = tuple(Kernel(*kernel) for kernel in fields["kernels"])
    fields["counters"] = dict(fields["counters"])
    for name in ("tolerance_used", "rms_error", "peak_bytes"):
        if fields[name] < 0:
            fields[name] = None
    return Result(**fields, _handle=handle)


class Contrast(Mapping[str, Result]):
    """Results by the names of their sides. Printed, it is a table."""

    def __init__(self, handle: object) -> None:
        self._handle = handle
        self._sides: dict[str, Result] = {}
        for fields in _engine.summaries(handle):
            result = result_of(fields, handle)
            first = self._sides.setdefault(result.name, result)
            if first is not result:
                first.modes[result.mode] = result

    def __getitem__(self, name: str) -> Result:
        return self._sides[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._sides)

    def __len__(self) -> int:
        return len(self._sides)

    def __repr__(self) -> str:
        return _engine.table(self._handle).rstrip()
