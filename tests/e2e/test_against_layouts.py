"""--against sees a slowdown in any file that a case depends on, however the case reaches it.

Each way gives a Lua expression for a factor, and the files that hold a FACTOR of it. The case sleeps
for the product of the factors.
"""

import random
import site
import sys
import sysconfig
from pathlib import Path

import pytest

from harness import run
from repositories import can_mount, commit, without_mounts

FUNCTION = "int NAME(void) { return FACTOR; }"
MODULE = "def get(): return FACTOR"
HOOK = """import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "flat":
            return importlib.util.spec_from_file_location(name, "TOP/flat/__init__.py")
sys.meta_path.append(Finder)
"""


def library(file, name, more=""):
    return f'gb.library {{ file = "{file}"{more} }}:func("{name}", {{}}, "i32")()'


def python(module):
    return f'gb.python {{ {module}, as = "numpy" }}.get()'


def appending(entry, name, place):
    entry = f"import sys; sys.path.append({entry!r})\nfrom {name} import get"
    return python(f'file = "via_{name}.py"'), {f"bench/via_{name}.py": entry, place: MODULE}


def caller(name, callee):
    return f"int {callee}(void); int {name}(void) {{ return FACTOR * {callee}(); }}"


WAYS = {
    "module": ('require "factor"', {"bench/lib/factor.lua": "return FACTOR"}),
    "data": ('io.open("data/n"):read "n"', {"data/n": "FACTOR"}),
    "header": (
        library("../c/h.c", "h", ', include = { "TOP/include" }'),
        {"c/h.c": "#include <h.h>", "include/h.h": FUNCTION.replace("NAME", "h")},
    ),
    "second source": (
        library("../c/first.c", "first", ', options = { "TOP/c/second.c" }'),
        {"c/first.c": caller("first", "second"), "c/second.c": FUNCTION.replace("NAME", "second")},
    ),
    "origin": (
        library("../so/libwrap.so", "wrap"),
        {"so/core.c": FUNCTION.replace("NAME", "core"), "so/wrap.c": caller("wrap", "core")},
    ),
    "built": (library("../out/b.so", "b"), {"c/b.c": FUNCTION.replace("NAME", "b")}),
    "flat editable": (
        python('module = "flat"'),
        {"flat/__init__.py": "from .inner import get", "flat/inner.py": MODULE},
    ),
    "src editable": (
        python('file = "uses.py"'),
        {"bench/uses.py": "from nested.deep import get", "src/nested/deep.py": MODULE},
    ),
    "append src": appending("other", "one", "other/one.py"),
    "append dot": appending(".", "two", "two.py"),
    "append empty": appending("", "three", "three.py"),
    "append absolute": appending("TOP/far", "four", "far/four.py"),
}
# Without a mount these lead to the new file: gbrun refuses the first two, and cannot see the last.
WAYS_BY_MOUNT = {
    "absolute data": ('io.open("TOP/data/m"):read "n"', {"data/m": "FACTOR"}),
    "runpath": (
        library("../abs/libouter.so", "outer"),
        {"abs/leaf.c": FUNCTION.replace("NAME", "leaf"), "abs/outer.c": caller("outer", "leaf")},
    ),
    "program": ('io.popen("sh \'TOP/tool.sh\'"):read "n"', {"tool.sh": "echo FACTOR"}),
}
LINKS = {
    "origin": "cd so && CC core.c -o libcore.so -Wl,-soname,libcore.so"
    " && CC wrap.c -o libwrap.so -L. -lcore '-Wl,-rpath,$ORIGIN'",
    "runpath": "cd abs && CC leaf.c -o libleaf.so"
    " && CC outer.c -o libouter.so -L. -lleaf '-Wl,-rpath,TOP/abs'",
    "built": "mkdir -p out && CC c/b.c -o out/b.so",
}


class Layout:
    def __init__(self, gbrun, names):
        self.gbrun, self.names, ways = gbrun, names, [{**WAYS, **WAYS_BY_MOUNT}[n] for n in names]
        gbrun.folder = gbrun.folder / "a répo"
        self.files = {path: text for _, files in ways for path, text in files.items()}
        product = " * ".join(expression for expression, _ in ways)
        self.files["bench/s.lua"] = f"""local gb = require "gb"
          gb.bench {{ name = "b", run = function()
            local seconds = {product} * 100 * gb.us
            gb.measure(function() gb.ops.sleep {{ seconds = seconds }} end, {{ precision = 5 }})
          end }}"""
        gbrun.write(".gitignore", "out/\n.local/\n__pycache__/\n")
        self.install()
        self.write()
        commit(gbrun)

    def filled(self, text):
        return text.replace("TOP", str(self.gbrun.folder)).replace("CC", "cc -shared -fPIC")

    def install(self):
        """As pip install -e does, into an environment that lies in the repository."""
        base = self.gbrun.env["PYTHONUSERBASE"] = str(self.gbrun.folder / ".local")
        packages = Path(sysconfig.get_path("purelib", "posix_user", {"userbase": base}))
        self.gbrun.write(packages / "hook.py", self.filled(HOOK))
        self.gbrun.write(packages / "editable.pth", self.filled("import hook\nTOP/src\n"))
        return packages

    def write(self, slowed=None):
        for path, text in self.files.items():
            self.gbrun.write(path, self.filled(text).replace("FACTOR", str(1 + (path == slowed))))
        for name in set(self.names) & set(LINKS):
            run("sh", "-c", self.filled(LINKS[name]), cwd=self.gbrun.folder)

    def gate(self, code, *args, **options):
        build = ["--build", self.filled(LINKS["built"])] if "built" in self.names else []
        against = ["--against", "HEAD", "--tolerance", 50, "--python", sys.executable, *build]
        return self.gbrun("bench", *against, *args, code=code, **options).text


@pytest.fixture(autouse=True)
def user_site(plain):
    if not site.ENABLE_USER_SITE:
        pytest.skip("this Python has no user site to install into")
    plain.env["PYTHONDONTWRITEBYTECODE"] = "1"


@pytest.mark.parametrize("seed", range(2 * len(WAYS) + len(WAYS_BY_MOUNT)))
@pytest.mark.slow
def test_a_slowdown_in_any_file_fails_the_gate(plain, seed):
    """Each way is the slowed one with mounts and, if it can be, without."""
    rng, mounts = random.Random(seed), seed >= len(WAYS)
    if mounts and not can_mount():
        pytest.skip("this system allows no mount namespace")
    ways = {**WAYS, **WAYS_BY_MOUNT} if mounts else WAYS
    slowed = list(ways)[seed - mounts * len(WAYS)]
    layout = Layout(plain, list(dict.fromkeys([*rng.sample(list(ways), 3), slowed])))
    options = {"preexec_fn": None if mounts else without_mounts}
    layout.gate(0, **options)
    layout.write(rng.choice([path for path, text in ways[slowed][1].items() if "FACTOR" in text]))
    assert "slower than the baseline" in layout.gate(1, **options)


@pytest.mark.parametrize("way,file", [("absolute data", "data/m"), ("runpath", "abs/leaf.c")])
def test_without_mounts_a_new_file_on_the_old_side_is_an_error(plain, way, file):
    layout = Layout(plain, [way])
    layout.gate(0, preexec_fn=without_mounts)
    layout.write(file)
    assert "from the working tree" in layout.gate(2, preexec_fn=without_mounts)


def test_a_package_that_pip_copied_is_not_taken_for_the_old_one(plain):
    layout = Layout(plain, ["flat editable"])
    packages = layout.install()
    plain.write(packages / "flat/__init__.py", "def get(): return 1")
    plain.write(packages / "flat-1.dist-info/RECORD", "flat/__init__.py,,\n")
    origin = '{"dir_info": {}, "url": "%s"}' % plain.folder.as_uri()
    plain.write(packages / "flat-1.dist-info/direct_url.json", origin)
    assert "its old code cannot be had" in layout.gate(1)
    install = 'to="$PIP_PREFIX/lib/site-packages"; mkdir -p "$to" && cp -r flat "$to"'
    layout.gate(0, "--build", install)
    plain.write(packages / "flat/__init__.py", "def get(): return 2")
    assert "slower than the baseline" in layout.gate(1, "--build", install)


@pytest.mark.parametrize("mounts", [None, without_mounts])
def test_a_module_that_became_a_package(plain, mounts):
    layout = Layout(plain, ["src editable"])
    (plain.folder / "src/nested/deep.py").unlink()
    plain.write("src/nested/deep/__init__.py", "def get(): return 2")
    assert "slower than the baseline" in layout.gate(1, preexec_fn=mounts)
