"""The first finder of modules. It sees where each import leads, whichever hook answers it."""

import functools
import importlib.util
import json
import os
import site
import sys
import sysconfig
import types
import urllib.parse
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path

_LIBRARIES = tuple(
    os.path.join(os.path.realpath(folder), "")
    for folder in [
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
    ]
)

# The worker of the old revision has these.
_WORKING_TREE, _COPY = os.environ.get("GBRUN_WORKING_TREE"), os.environ.get("GBRUN_COPY", "")


def is_library(path: str) -> bool:
    return path.startswith(_LIBRARIES) or os.path.realpath(path).startswith(_LIBRARIES)


def _is_asked_by_library() -> bool:
    frame: types.FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__name__", "").startswith(("importlib", "_frozen")):
        frame = frame.f_back
    return frame is not None and is_library(frame.f_code.co_filename)


def _in_copy(spec: ModuleSpec, origin: Path, tree: str) -> ModuleSpec:
    """Where nothing could be mounted, an editable install still leads to the working tree."""
    old = Path(_COPY, origin.relative_to(tree)) if origin.is_relative_to(tree) else origin
    if not old.is_file() or old.samefile(origin):
        return spec
    return importlib.util.spec_from_file_location(spec.name, old) or spec


@functools.cache
def _installed_from(tree: str) -> set[str]:
    """The packages that pip copied from there."""
    packages = set()
    for note in (p for folder in _LIBRARIES for p in Path(folder).glob("*/direct_url.json")):
        source = json.loads(note.read_bytes())
        folder = urllib.parse.unquote(source["url"].removeprefix("file://"))
        if os.path.normpath(folder) == tree and not source.get("dir_info", {}).get("editable"):
            files = note.with_name("RECORD").read_text(encoding="utf-8").splitlines()
            packages |= {file.partition("/")[0].partition(".")[0] for file in files}
    return packages


class Finder:
    def __init__(self) -> None:
        self.found: set[str] = set()  # the files of modules that are no library's
        self.sought: list[str] = []  # files that would have answered an import, had they been sound

    def _note_miss(self, name: str, folders: Sequence[str]) -> None:
        for folder in map(os.path.abspath, folders):
            stem = os.path.join(folder, name.rpartition(".")[2])
            if not is_library(stem) and not folder.endswith(".zip"):
                self.sought += [f"{stem}.py", os.path.join(stem, "__init__.py")]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: types.ModuleType | None = None
    ) -> ModuleSpec | None:
        others = [
            f for f in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(f, "find_spec")
        ]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if not spec and not _is_asked_by_library():
            self._note_miss(name, sys.path if path is None else path)
        if not spec or not spec.has_location or not spec.origin:
            return spec
        if is_library(spec.origin):
            if _WORKING_TREE and name in _installed_from(_WORKING_TREE):
                raise RuntimeError(
                    f"{name} is a copy that pip made of the working tree, so its old code cannot "
                    "be had; install it with pip install -e"
                )
            return spec
        if _WORKING_TREE:
            spec = _in_copy(spec, Path(spec.origin).resolve(), _WORKING_TREE)
        self.found.add(str(spec.origin))
        self.sought.append(str(spec.origin))
        return spec


FINDER = Finder()
