"""A SOL-ExecBench definition and its workloads, for sol_execbench.lua."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gbrun_answers as answers
import sol_files
import sol_inputs
import torch

_DTYPES = {"bfloat16": "bf16", "float8_e4m3fn": "e4m3", "float8_e5m2": "e5m2", "bool": "bool"}
_DTYPES |= {f"float{bits}": f"f{bits}" for bits in (16, 32, 64)}
_DTYPES |= {f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)}


def _evaluate(expression: object, axes: dict[str, int]) -> int:
    text = str(expression)
    if not re.fullmatch(r"[\w\s+\-*/%()]+", text) or re.search(r"\w\s*\(", text):
        raise ValueError(f"{text!r} is not arithmetic on axes")
    value = eval(text, {"__builtins__": {}}, axes)
    if value != int(value):
        raise ValueError(f"{text!r} is {value}, not a whole number")
    return int(value)


def _expect(tensor: Any, tolerance: dict[str, Any]) -> dict[str, Any]:
    """Every element must pass. Where the workload lets some fail, all get the dtype's rounding."""
    rtol, atol = tolerance.get("max_rtol", 1e-2), tolerance.get("max_atol", 1e-2)
    if tensor.is_floating_point() and tolerance.get("required_matched_ratio", 0.99) < 1:
        rounding = 4 * torch.finfo(tensor.dtype).eps
        rtol, atol = (
            max(rtol, min(rounding, 0.5)),
            max(atol, rounding * answers.typical_size(tensor)),
        )
    return answers.expect(tensor, rtol, min(atol, tolerance.get("max_error_cap") or atol), 0.1)


class Problem:
    def __init__(self, folder: str) -> None:
        if not Path(folder, "definition.json").is_file():
            raise FileNotFoundError(
                f"-D problem names no folder with a definition.json: {folder!r}"
            )
        self._folder = Path(folder)
        paths = [self._folder / "definition.json", self._folder / "workload.jsonl"]
        self._definition = sol_files.parse(sol_files.read(paths[0]), paths[0])
        lines = enumerate(sol_files.read(paths[1]).split("\n"), 1)
        self._workloads = [
            sol_files.parse(text, f"{paths[1]}:{n}") for n, text in lines if text.strip()
        ]
        for key in ("axes", "inputs", "outputs", "reference"):
            if key not in self._definition:
                raise ValueError(f"{paths[0]} has no {key!r}")
        varied = [name for name, axis in self._definition["axes"].items() if axis["type"] == "var"]
        self.files = list(map(str, paths))
        self.name = re.sub(r"[^\w.-]", "_", self._definition.get("name") or self._folder.name)
        self.output_names = list(self._definition["outputs"])
        self.axis_names = ",".join(["workload", *varied])
        self.rows: list[Any] = [
            [n, *(workload["axes"][name] for name in varied)] if varied else n
            for n, workload in enumerate(self._workloads, 1)
        ]

    def lacks(self) -> str | None:
        specs = [*self._definition["inputs"].values(), *self._definition["outputs"].values()]
        unknown = [spec["dtype"] for spec in specs if spec["dtype"] not in _DTYPES]
        return f"gbrun has no dtype for {unknown[0]}" if unknown else None

    @property
    def _code(self) -> Any:
        """Anew each time, so that no solution can have changed it."""
        folder = sol_files.stage({"reference.py": self._definition["reference"]})
        return answers.run_module(folder / "reference.py", "sol_reference")

    def reference(self) -> Callable[[list[Any]], list[Any]]:
        run = torch.no_grad()(self._code.run)
        return lambda inputs: sol_files.in_order(run(*inputs), self.output_names)

    def _find(self, path: str) -> str:
        """A blob's path starts at the root of its data set, which may be any folder above."""
        roots = [
            self._folder,
            *self._folder.parents,
            Path(os.environ.get("FLASHINFER_TRACE_DIR", ".")),
        ]
        found = [root / path for root in roots if (root / path).is_file()]
        return str((found[0] if found else self._folder / path).absolute())

    def stored_inputs(self, number: int) -> dict[str, dict[str, str]]:
        return {
            name: {"path": self._find(source["path"]), "key": source["tensor_key"]}
            for name, source in self._workloads[number - 1]["inputs"].items()
            if source["type"] == "safetensors"
        }

    def _axes(self, workload: dict[str, Any]) -> dict[str, int]:
        declared = self._definition["axes"].items()
        axes = {n: axis["value"] for n, axis in declared if axis["type"] == "const"} | workload[
            "axes"
        ]
        for name, axis in declared:
            if axis["type"] == "expr":
                axes[name] = _evaluate(axis["expression"], axes)
        return dict(axes)

    def _inputs(self, workload: dict[str, Any], stored: Any, seed: int, device: str) -> list[Any]:
        torch.manual_seed(seed)
        axes, sources = self._axes(workload), workload["inputs"].items()
        given = {name: source["value"] for name, source in sources if source["type"] == "scalar"}
        if any(source["type"] == "custom" for _, source in sources):
            make = getattr(self._code, self._definition["custom_inputs_entrypoint"])
            given |= make(axes | given, torch.device(device))
        given |= {name: tensor.clone() for name, tensor in dict(stored).items()}
        for name, spec in self._definition["inputs"].items():
            if name not in given:
                shape = [_evaluate(size, axes) for size in spec["shape"] or ()]
                dtype, about = getattr(torch, spec["dtype"]), spec.get("description") or ""
                # A scalar is part of the launch, and so has to be the same for every seed.
                with torch.random.fork_rng(enabled=spec["shape"] is None):
                    if spec["shape"] is None:
                        torch.manual_seed(len(given))
                    drawn = sol_inputs.draw(name, about, shape, dtype, device)
                given[name] = drawn.item() if spec["shape"] is None else drawn
        inputs = [given[name] for name in self._definition["inputs"]]
        return [each.to(device) if torch.is_tensor(each) else each for each in inputs]

    def spare_data(self, number: int, stored: Any, device: str) -> tuple[list[Any], list[Any]]:
        """Inputs and outputs for a solution's first call."""
        workload = self._workloads[number - 1]
        axes, outputs = self._axes(workload), []
        for spec in self._definition["outputs"].values():
            shape = [_evaluate(size, axes) for size in spec["shape"] or ()]
            outputs.append(torch.empty(shape, dtype=getattr(torch, spec["dtype"]), device=device))
        return self._inputs(workload, stored, answers.SPARE_SEED, device), outputs

    def trial(
        self, number: int, stored: Any, seed: int, device: str, overwritten: list[int]
    ) -> dict[str, Any]:
        workload = self._workloads[number - 1]
        inputs = self._inputs(workload, stored, seed, device)
        value, changed = answers.written_by(self._code.run, inputs)
        if changed:
            inputs = self._inputs(workload, stored, seed, device)
        results = sol_files.in_order(value, self.output_names)
        dtypes = {getattr(torch, name): own for name, own in _DTYPES.items()}
        return {
            "inputs": inputs,
            "restore": [inputs[i] for i in sorted({*changed, *overwritten})],
            "returns": [_expect(each, workload.get("tolerance") or {}) for each in results],
            "outputs": [
                {"name": name, "dtype": dtypes[each.dtype], "shape": list(each.shape)}
                for name, each in zip(self.output_names, results, strict=True)
            ],
        }
