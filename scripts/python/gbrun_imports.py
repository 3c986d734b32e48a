"""Giving each solution the modules of its own folder, though another's have the same names."""

import os
import sys
from pathlib import Path
from types import ModuleType


def _places(module: object) -> list[str]:
    """A module's file, or a package's folders."""
    known = vars(module) if isinstance(module, ModuleType) else {}
    return [p for p in known.get("__path__") or [known.get("__file__")] if isinstance(p, str)]


class _Folder:
    def __init__(self, path: str) -> None:
        self._path, self._roots = path, [path]
        self._modules: dict[str, ModuleType] = {}
        self._path_before: list[str] = []

    def enter(self) -> None:
        self._path_before = list(sys.path)
        sys.path += self._roots
        sys.modules.update(self._modules)

    def _added_roots(self) -> list[str]:
        """A solution may put more of its own folders on the path."""
        added = [str(root) for root in sys.path if root not in self._path_before]
        return [r for r in added if Path(r).is_relative_to(self._path) and "-packages" not in r]

    def modules(self) -> dict[str, ModuleType]:
        roots, loaded = set(map(os.path.normpath, self._added_roots())), dict(sys.modules)
        own = {
            name
            for name, module in loaded.items()
            if "." not in name
            and any(os.path.dirname(os.path.normpath(p)) in roots for p in _places(module))
        }
        return {name: module for name, module in loaded.items() if name.partition(".")[0] in own}

    def leave(self) -> None:
        self._modules, self._roots = self.modules(), self._added_roots() or self._roots
        for name in self._modules:
            del sys.modules[name]
        sys.path[:] = [p for p in sys.path if p in self._path_before or str(p) not in self._roots]


_folders: dict[Path, _Folder] = {}  # the last is the one in use


def look_in(folder: Path) -> None:
    """Until another is named, since a solution may import in any call."""
    if _folders:
        last = next(reversed(_folders))
        if last == folder:
            return
        _folders[last].leave()
    _folders[folder] = _folders.pop(folder, _Folder(str(folder)))
    _folders[folder].enter()


def files(folder: Path) -> list[str]:
    """What has been imported from the folder that is in use."""
    places = [p for module in _folders[folder].modules().values() for p in _places(module)]
    return sorted(filter(os.path.isfile, places))
