"""KernelBench's conventions, for kernelbench.lua."""

import filecmp
import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gbrun_answers as answers
import gbrun_imports
import torch

_WEIGHTS_SEED = 42


def _sources(path: str, role: str) -> list[Path]:
    found = sorted(Path(path).rglob("*.py")) if Path(path).is_dir() else [Path(path)]
    if not path or not found or not found[0].is_file():
        raise FileNotFoundError(f"-D {role} names no Python file, nor a folder with one: {path!r}")
    return [file for file in found if file.name != "__init__.py"]


def _number(file: Path) -> tuple[str, str]:
    """The level and the problem, from level1/19_ReLU.py or level_1_problem_19_sample_0_kernel.py."""
    level = re.findall(r"level_?(\d+)", str(file))
    number = re.search(r"problem_(\d+)", file.name) or re.match(r"(\d+)", file.name)
    return level[-1] if level else "", number[1] if number else file.stem


def _solves(solution: Path, problem: Path) -> bool:
    (level, number), (wanted_level, wanted) = _number(solution), _number(problem)
    return number == wanted and (level == wanted_level or not level or not wanted_level)


def match(problem: str, solution: str) -> list[dict[str, str]]:
    problems, solutions = _sources(problem, "problem"), _sources(solution, "solution")
    alone = Path(problem).is_file() and Path(solution).is_file()
    pairs = []
    for file in sorted(problems, key=lambda each: [part.zfill(9) for part in _number(each)]):
        name = file.stem if Path(problem).is_file() else str(file.relative_to(problem))[:-3]
        own = [each for each in solutions if alone or _solves(each, file)]
        for each in own:
            label = f"{name} {each.stem}" if len(own) > 1 else name
            pairs.append({"name": label, "problem": str(file), "solution": str(each)})
        if not own and Path(solution).is_dir():
            pairs.append({"name": name, "problem": str(file)})
    if not any("solution" in pair for pair in pairs):
        raise FileNotFoundError(f"nothing in {solution} has the name or the number of a problem")
    return pairs


def run_file(path: str) -> Any:
    """Anew each time, so that no solution can have changed it."""
    return answers.run_module(Path(path), re.sub(r"\W", "_", f"{__name__} {path}"))


@functools.cache
def _solution_class(problem: str, solution: str) -> Any:
    """A problem may be held against itself."""
    code = run_file(solution)
    itself = not hasattr(code, "ModelNew") and filecmp.cmp(problem, solution, shallow=False)
    return code.Model if itself else code.ModelNew


def build_solution(problem: str, solution: str, device: str) -> Any:
    gbrun_imports.look_in(Path(solution).absolute().parent)
    return build(run_file(problem), _solution_class(problem, solution), device)


def imported_by(solution: str) -> list[str]:
    return gbrun_imports.files(Path(solution).absolute().parent)


def build(definition: Any, kind: Any, device: str) -> Any:
    """From one seed, so that a model and its solution draw the same weights."""
    with torch.no_grad(), torch.device(device):
        torch.manual_seed(_WEIGHTS_SEED)
        arguments = definition.get_init_inputs()
        torch.manual_seed(_WEIGHTS_SEED)
        return kind(*arguments).to(device)


def share_weights(candidate: Any, model: Any) -> None:
    """Where weights lie moves a time by a percent, so equal ones are given one place.

    Both have been called, since a first call may change them. The candidate keeps its own too,
    since it may have noted their addresses.
    """
    weights, candidate.unshared_weights = dict(model.named_parameters()), []
    for name, own in candidate.named_parameters():
        theirs = weights.get(name)
        alike = theirs is not None and (own.dtype, own.stride()) == (theirs.dtype, theirs.stride())
        if theirs is not None and alike and torch.equal(own, theirs):
            candidate.unshared_weights.append(own.data)
            own.data = theirs.data


def reseed() -> None:
    torch.manual_seed(_WEIGHTS_SEED)


def _inputs(definition: Any, seed: int, device: str) -> list[Any]:
    torch.manual_seed(seed)
    with torch.device(device):
        made = definition.get_inputs()
    return [each.to(device) if torch.is_tensor(each) else each for each in made]


def first_call(problem: str, candidate: Any, device: str) -> list[int]:
    """The places of the inputs that it changes."""
    inputs = _inputs(run_file(problem), answers.SPARE_SEED, device)
    reseed()
    return answers.overwritten_by(candidate, inputs)


def trial(
    definition: Any, model: Any, seed: int, device: str, tolerance: float, overwritten: list[int]
) -> dict[str, Any]:
    """A model that draws random numbers, as dropout does, is given the same ones in each call."""
    state = torch.cuda.get_rng_state if device == "cuda" else torch.get_rng_state
    inputs = _inputs(definition, seed, device)
    reseed()
    before = state()
    value, changed = answers.written_by(model, inputs)
    random = not torch.equal(before, state())
    if changed:
        inputs = _inputs(definition, seed, device)
    returns = [
        answers.expect(t, tolerance, tolerance, 0.01) for t in answers.flatten(value, device)
    ]
    restore = [inputs[i] for i in sorted({*changed, *overwritten})]
    return {"inputs": inputs, "returns": returns, "restore": restore, "random": random}


def runner(model: Any) -> Callable[[list[Any]], list[Any]]:
    def run(inputs: list[Any]) -> list[Any]:
        with torch.no_grad():
            return answers.flatten(model(*inputs), "cpu")

    return run
