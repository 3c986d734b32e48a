"""Results that could be lost or mixed while the exit code says that all is well."""

import csv
import json
import os

import pytest

from harness import statuses


@pytest.mark.parametrize("closed", [[1], [2], [0, 1, 2]])
def test_a_closed_standard_descriptor(gbrun, closed):
    def close():
        for descriptor in closed:
            os.close(descriptor)

    script = gbrun.script('gb.bench { name = "b", run = function() print "text" end }')
    gbrun(script, "--json", "r.json", "--csv", "r.csv", preexec_fn=close)
    assert statuses(gbrun.load("r.json")["cases"]) == ["pass"]
    assert len(gbrun.read("r.csv").splitlines()) == 2
    gbrun(script, "--json", "-", preexec_fn=close, code=2 if 1 in closed else 0)
