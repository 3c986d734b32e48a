"""The manual's scripts run, and it names everything that the program has."""

import re

import pytest

from harness import ROOT, documented_scripts

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.toolkit
@pytest.mark.parametrize(
    "page", [p for p in PAGES if 'require "gb"' in p.read_text()], ids=lambda p: p.name
)
def test_complete_scripts(plain, page):
    for script in documented_scripts(plain, page):
        if script.endswith(".py"):  # it imports its frameworks even to list its cases
            assert "skipped" in plain("check", script, code=5).text
            continue
        plain("check", script, code=5 if "gb.python" in plain.read(script) else 0)
        assert plain(script, "--timeout", "0.01", code=None).returncode in (0, 5)


def test_every_option_is_in_the_manual(plain):
    manual = (ROOT / "docs/command-line.md").read_text()
    options = re.findall(r"(?m)^  ... (--[\w-]+)", plain("--help").out)
    assert len(options) > 40 and [o for o in options if not re.search(rf"{o}[ `\[]", manual)] == []


def test_every_function_is_in_the_manual_and_has_a_type(plain):
    names = (
        plain("-q", plain.script("for name in pairs(gb) do print(name) end"), code=5)
        .out.split("\n\n")[0]
        .split()
    )
    manual, types = (ROOT / "docs/lua.md").read_text(), (ROOT / "bindings/lua/types/gb.lua").read_text()
    assert len(names) > 25
    assert [
        n
        for n in names
        if f"gb.{n}" not in manual or not re.search(rf"gb\.{n}\(|@field {n} ", types)
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(
                r"(?m)^#+ (.*)", (page.parent / (target or page.name)).read_text()
            )
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
