"""Inside a worker, `import gbrun` gives the worker's own copy of the package, on the worker's engine."""

import ctypes
import importlib.util
import types
import zipimport
from collections.abc import Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec


class PackageFinder:
    def __init__(self, archive: str, worker: str) -> None:
        self._archive, self._worker = archive, worker

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: types.ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == "gbrun" and not hasattr(ctypes.CDLL(self._worker), "PyInit__engine"):
            raise RuntimeError(
                "this gbrun was built without Python's headers, so its scripts cannot import gbrun; "
                "use the gbrun that pip installs, or install python3-dev and build again"
            )
        if name == "gbrun":
            return zipimport.zipimporter(self._archive).find_spec(name)
        if name == "gbrun._engine":
            return importlib.util.spec_from_loader(name, ExtensionFileLoader(name, self._worker))
        return None
