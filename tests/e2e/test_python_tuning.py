"""What Triton's own tuner skips, a script's `tune` skips too."""

import sys
from pathlib import Path

import pytest

from harness import statuses

MODULE = """
def launch(failure):
    if failure != "none":
        raise type(failure, (Exception,), {})("it cannot be built")
"""
SCRIPT = """local py = gb.python { file = "m.py", as = "numpy" }
local failures = { "none", "OutOfResources", "PTXASError", "CompileTimeAssertionFailure", "Other" }
gb.bench { name = "b", axes = { gb.axis("failure", failures) }, tune = %s, run = function(p)
  gb.measure(function() py.launch(p.failure) end)
end }"""


@pytest.mark.parametrize("tune, unfit", [('{ "failure" }', "skip"), ("nil", "error")])
def test_a_configuration_that_cannot_be_built_is_skipped_only_in_a_tune(plain, tune, unfit):
    plain.write("m.py", MODULE)
    options = ["--timeout", "0.01", "--python", Path(sys.executable)]
    cases = plain.cases(plain.script(SCRIPT % tune), *options, code=None)
    assert statuses(cases) == ["pass", unfit, unfit, unfit, "error"]
