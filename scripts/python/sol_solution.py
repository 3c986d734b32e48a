"""A SOL-ExecBench solution, for sol_execbench.lua."""

import functools
import importlib.util
import os
import shutil
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gbrun_answers as answers
import sol_files
import torch

_CUTLASS = Path(os.environ.get("CUTLASS_DIR", "/usr/local/cutlass"))
# The module that each language needs.
_IN_PYTHON = {"pytorch": "torch", "python": "torch", "triton": "triton", "cute_dsl": "cutlass.cute"}
_IN_PYTHON |= {"cutile": "cuda.tile", "cudnn_frontend": "cudnn"}
# The header that each needs.
_IN_CPP = {"cuda_cpp": "cuda_runtime.h", "cuda": "cuda_runtime.h", "cublas": "cublas_v2.h"}
_IN_CPP |= {"cudnn": "cudnn.h", "cutlass": "cutlass/cutlass.h"}


def _has_module(name: str) -> bool:
    try:
        return importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:
        return False


def _has_header(name: str) -> bool:
    from torch.utils.cpp_extension import CUDA_HOME

    folders = [Path(CUDA_HOME or "/", "include"), _CUTLASS / "include", Path("/usr/include")]
    folders += Path("/usr/include").glob("*-linux-gnu")
    return bool(CUDA_HOME and shutil.which("ninja")) and any((f / name).is_file() for f in folders)


class Solution:
    def __init__(self, file: str) -> None:
        path = Path(file)
        if not path.is_file():
            raise FileNotFoundError(f"-D solution names no file: {file!r}")
        solution = sol_files.parse(sol_files.read(path), path)
        if not {"spec", "sources"} <= set(solution):
            raise ValueError(f"{path} is no solution: it lacks 'spec' or 'sources'")
        self._spec = solution["spec"]
        self._languages = self._spec.get("languages") or [self._spec["language"]]
        self.writes_outputs = self._spec.get("destination_passing_style", True)
        # A source with no content lies beside the solution.
        beside = {
            s["path"]: path.parent / s["path"] for s in solution["sources"] if not s.get("content")
        }
        beside = {name: source for name, source in beside.items() if source.is_file()}
        self._sources = {
            source["path"]: source.get("content", "") for source in solution["sources"]
        }
        self._sources |= {name: sol_files.read(source) for name, source in beside.items()}
        self.files = [file, *map(str, beside.values())]

    def lacks(self, device: str) -> str | None:
        for language in self._languages:
            if device != "cuda" and _IN_PYTHON.get(language) != "torch":
                return f"a solution in {language} needs a GPU"
            if language in _IN_CPP and _has_header(_IN_CPP[language]):
                continue
            if language not in _IN_PYTHON or not _has_module(_IN_PYTHON[language]):
                return f"the solution's language, {language}, is not installed"
        return None

    def _compile(self) -> Any:
        from torch.utils.cpp_extension import load

        options = self._spec.get("compile_options") or {}
        flags = list(options.get("cuda_cflags", ["-O3", "--use_fast_math"]))
        major, minor = torch.cuda.get_device_capability()
        arch = f"{major}{minor}{'a' if major >= 9 else ''}"
        if not any("-gencode" in flag or "-arch" in flag for flag in flags):
            flags.append(f"-gencode=arch=compute_{arch},code=sm_{arch}")
        folder = sol_files.stage(self._sources, (options, arch, torch.__version__, sys.version))
        suffixes = (".cu", ".cpp", ".cc", ".cxx", ".c")
        return load(
            name="benchmark_kernel",
            sources=[str(folder / name) for name in self._sources if name.endswith(suffixes)],
            extra_cflags=list(options.get("cflags", [])),
            extra_cuda_cflags=flags,
            extra_ldflags=list(options.get("ld_flags", ["-lcuda"])),
            extra_include_paths=[
                str(folder),
                f"{_CUTLASS}/include",
                f"{_CUTLASS}/tools/util/include",
            ],
            build_directory=str(folder),
        )

    @functools.cached_property
    def _entry(self) -> Any:
        file, _, name = self._spec["entry_point"].partition("::")
        if any(language in _IN_CPP for language in self._languages):
            return getattr(self._compile(), name or "run")
        folder = sol_files.stage(self._sources)
        # As a module of a package, so that it can import its neighbours in either way.
        sys.path += dict.fromkeys(map(str, [folder, (folder / file).parent]))
        package = sys.modules[f"sol_{folder.name}"] = types.ModuleType(f"sol_{folder.name}")
        package.__path__ = [str(folder)]
        dotted = ".".join([package.__name__, *Path(file).with_suffix("").parts])
        return getattr(answers.run_module(folder / file, dotted), name or "run")

    def first_call(self, problem: Any, number: int, stored: Any, device: str) -> list[int]:
        """The places of the inputs that it changes."""
        inputs, outputs = problem.spare_data(number, stored, device)
        outputs = outputs if self.writes_outputs else []
        return answers.overwritten_by(lambda *given: self._entry(*given, *outputs), inputs)

    def load(self, names: list[str]) -> Callable[[list[Any], list[Any]], list[Any]]:
        entry = self._entry

        def run(inputs: list[Any], outputs: list[Any]) -> list[Any]:
            with torch.no_grad():
                value = entry(*inputs, *outputs)
            return outputs if self.writes_outputs else sol_files.in_order(value, names)

        return run
