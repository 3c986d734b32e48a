"""The `gbrun` fixture, and `pytest --gbrun-json FILE`."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pytest

from . import _engine, _measure
from ._errors import Slower, WrongAnswer
from ._results import Contrast, Result

_OK, _ERROR, _WRONG, _MISS = 0, 1, 2, 7  # of gbrun_status


@dataclass
class Recorder:
    """gbrun.measure, gbrun.contrast and gbrun.check, keeping each result for the test's case."""

    test: pytest.Function
    results: list[Result | Contrast] = field(default_factory=list)
    status: int = _OK
    message: str = ""

    check = staticmethod(_measure.check)

    def measure(self, fn: _measure.Function, **options: Any) -> Result:
        result = _measure.measure(fn, **{"name": self.test.originalname, **options})
        self.results.append(result)
        return result

    __call__ = measure

    def contrast(self, sides: Mapping[str, Any], *, gate: bool = False, **options: Any) -> Contrast:
        results = _measure.contrast(sides, **options)
        self.results.append(results)
        if gate:
            _measure.apply_gate(results)
        return results

    def case(self) -> tuple[object, ...]:
        script, _, name = self.test.nodeid.partition("::")
        params = self.test.callspec.params if hasattr(self.test, "callspec") else {}
        words = [word for key, value in params.items() for word in (key, _param_text(value))]
        handles = tuple(result._handle for result in self.results)
        script, bench, name, message, *words = map(
            _printable, (script, name.partition("[")[0], name, self.message, *words)
        )
        return script, bench, name, tuple(words), handles, self.status, message


def _param_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else getattr(value, "__name__", str(value))


def _printable(text: str) -> str:
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()[:4000]


_RECORDERS = pytest.StashKey[dict[str, Recorder]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--gbrun-json", metavar="FILE", help="write the gbrun fixture's results")


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_RECORDERS] = {}
    if config.getoption("gbrun_json") and config.getoption("numprocesses", None):
        raise pytest.UsageError(
            "--gbrun-json cannot go with -n: tests would spoil each other's times"
        )


@pytest.fixture
def gbrun(request: pytest.FixtureRequest) -> Recorder:
    """Proves and times functions, and records the results."""
    recorder = request.config.stash[_RECORDERS][request.node.nodeid] = Recorder(request.node)
    return recorder


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    report = (yield).get_result()
    recorders = item.config.stash[_RECORDERS]
    recorder = recorders.get(item.nodeid)
    if recorder and report.skipped:
        del recorders[item.nodeid]
    elif recorder and report.failed and recorder.status == _OK:
        wrong = call.excinfo and call.excinfo.errisinstance(WrongAnswer)
        slower = call.excinfo and call.excinfo.errisinstance(Slower)
        recorder.status = _WRONG if wrong else _MISS if slower else _ERROR
        recorder.message = call.excinfo.exconly() if call.excinfo else "the test failed"


def pytest_sessionfinish(session: pytest.Session) -> None:
    config = session.config
    if (path := config.getoption("gbrun_json")) and not config.getoption("collectonly"):
        cases = tuple(recorder.case() for recorder in config.stash[_RECORDERS].values())
        _engine.write(config.invocation_params.dir / path, cases)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    shown = [r for r in config.stash[_RECORDERS].values() if r.results and r.status == _OK]
    if shown and config.getoption("verbose") >= 0:
        terminalreporter.section("gbrun")
        for recorder in shown:
            for result in recorder.results:
                terminalreporter.write_line(f"{recorder.test.nodeid} on {result}")
