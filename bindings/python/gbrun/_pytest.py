"""The `gbrun` fixture, and `pytest --gbrun-json FILE`."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from . import _engine, _measure
from ._errors import Error, Slower, WrongAnswer
from ._results import Contrast, Result

_OK, _ERROR, _WRONG, _MISS = 0, 1, 2, 7  # of gbrun_status


@dataclass
class Recorder:
    """gbrun.measure, gbrun.contrast and gbrun.check, keeping each result for the test's case."""

    test: pytest.Function
    results: list[Result | Contrast] = field(default_factory=list)
    status: int = _OK
    message: str = ""
    has_finished: bool = False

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
        passes = [each for result in self.results for each in (result, result.backward) if each]
        handles = tuple(each._tables.handle for each in passes)
        script, bench, name, message, *words = map(
            _printable, (script, name.partition("[")[0], name, self.message, *words)
        )
        return script, bench, name, tuple(words), handles, self.status, message


def _param_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else getattr(value, "__name__", str(value))


def _printable(text: str) -> str:
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()[:4000]


class Recording:
    """The recorders of one run of pytest, by test."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.recorders: dict[str, Recorder] = {}
        self.note = ""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        recorder = self.recorders.get(item.nodeid)
        if not recorder:
            return
        recorder.has_finished |= report.when == "call" or report.failed
        if report.skipped:
            del self.recorders[item.nodeid]
        elif report.failed and recorder.status == _OK:
            wrong = call.excinfo and call.excinfo.errisinstance(WrongAnswer)
            slower = call.excinfo and call.excinfo.errisinstance(Slower)
            recorder.status = _WRONG if wrong else _MISS if slower else _ERROR
            recorder.message = call.excinfo.exconly() if call.excinfo else "the test failed"

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        for recorder in self.recorders.values():
            if not recorder.has_finished:
                recorder.status, recorder.message = _ERROR, "the test was interrupted"
        if not self.path or any(map(session.config.getoption, ["collectonly", "setuponly"])):
            return
        path, ended = self.path, (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if path.is_file() and not self.recorders:
            self.note = f"no test used the gbrun fixture, so {path} is left as it is"
            return
        if path.is_file() and (exitstatus not in ended or session.shouldfail):
            path = Path(f"{path}.new")
            self.note = f"the run was cut short, so its results are in {path}"
        _engine.write(path, tuple(recorder.case() for recorder in self.recorders.values()))

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        shown = [r for r in self.recorders.values() if r.results and r.status == _OK]
        if shown and config.getoption("verbose") >= 0:
            terminalreporter.section("gbrun")
            for recorder in shown:
                for result in recorder.results:
                    terminalreporter.write_line(f"{recorder.test.nodeid} on {result}")
        if self.note:
            terminalreporter.write_line(f"gbrun: {self.note}")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--gbrun-json", metavar="FILE", help="write the gbrun fixture's results")


def _results_path(config: pytest.Config) -> Path | None:
    name = config.getoption("gbrun_json")
    if not name:
        return None
    if config.getoption("numprocesses", None):
        raise pytest.UsageError(
            "--gbrun-json cannot go with -n: tests would spoil each other's times"
        )
    path = Path(config.invocation_params.dir, name)
    try:
        _engine.require_writable(path)
    except Error as refusal:
        raise pytest.UsageError(f"--gbrun-json: {refusal}") from None
    return path


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Recording(_results_path(config)), "gbrun-recording")


@pytest.fixture
def gbrun(request: pytest.FixtureRequest) -> Recorder:
    """Proves and times functions, and records the results."""
    recording: Any = request.config.pluginmanager.get_plugin("gbrun-recording")
    recorder = recording.recorders[request.node.nodeid] = Recorder(request.node)
    return recorder
