"""The first finder of modules. It sees where each import leads, whichever hook answers it."""

import csv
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
from importlib.machinery import ModuleSpec, PathFinder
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
    if not origin.is_relative_to(tree):
        return spec
    old = Path(_COPY, origin.relative_to(tree))
    if old.is_file():
        return importlib.util.spec_from_file_location(spec.name, old) or spec
    folder = old.parent if spec.submodule_search_locations is None else old.parent.parent
    if found := PathFinder.find_spec(spec.name, [str(folder)]):
        return found
    raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)


def _is_made_from(source: Path, tree: str) -> bool:
    """A clone of another project, or a wheel that git tracks, is the same for both revisions."""
    if not source.is_relative_to(tree):
        return False
    if source.suffix == ".whl":
        return not Path(_COPY, source.relative_to(tree)).exists()
    return source == Path(tree) or not (source / ".git").exists()


@functools.cache
def _installed_from(tree: str) -> set[str]:
    """The files that pip built or copied from there. An editable install has some if it compiles."""
    files = set()
    for note in (p for folder in _LIBRARIES for p in Path(folder).glob("*/direct_url.json")):
        url = json.loads(note.read_bytes())["url"]
        if _is_made_from(Path(urllib.parse.unquote(url.removeprefix("file://"))), tree):
            with note.with_name("RECORD").open(encoding="utf-8", newline="") as record:
                files |= {str(note.parent.parent / row[0]) for row in csv.reader(record) if row}
    return files


def _built_folders() -> list[Path]:
    """Where pip has installed packages for the old revision."""
    return list(Path(os.environ["PIP_PREFIX"]).glob("**/*-packages")) if _WORKING_TREE else []


class Finder:
    def __init__(self) -> None:
        self.found: set[str] = set()  # the files of modules that are no library's
        self.sought: list[str] = []  # files that would have answered an import, had they been sound
        self._built = _built_folders()

    def install(self) -> None:
        for folder in self._built:
            site.addsitedir(str(folder))
        sys.meta_path.insert(0, self)

    def _find_built(self, name: str) -> ModuleSpec | None:
        """These come before the user's own, to which an editable install's hook would lead."""
        folders = [folder.joinpath(*name.split(".")[:-1]) for folder in self._built]
        specs = (PathFinder.find_spec(name.rpartition(".")[2], [str(f)]) for f in folders)
        origin = next((spec.origin for spec in specs if spec and spec.has_location), None)
        return importlib.util.spec_from_file_location(name, origin) if origin else None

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
        specs = (finder.find_spec(name, path, target) for finder in others)
        spec = self._find_built(name) or next(filter(None, specs), None)
        if not spec and not _is_asked_by_library():
            self._note_miss(name, sys.path if path is None else path)
        if not spec or not spec.has_location or not spec.origin:
            return spec
        if is_library(spec.origin):
            if _WORKING_TREE and os.path.realpath(spec.origin) in _installed_from(_WORKING_TREE):
                raise RuntimeError(
                    f"pip made {name} from the working tree, so its old code cannot be had; give "
                    "--build 'pip install --no-deps .' to make it from the old revision"
                )
            return spec
        if _WORKING_TREE:
            spec = _in_copy(spec, Path(spec.origin).resolve(), _WORKING_TREE)
        self.found.add(str(spec.origin))
        self.sought.append(str(spec.origin))
        return spec


FINDER = Finder()
