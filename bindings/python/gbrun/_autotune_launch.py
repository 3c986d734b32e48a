"""One launch of a Triton kernel, made again and again from the same contents of its tensors."""

import contextlib
import inspect
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import torch
import triton

from . import _measure
from ._autotune import Terms
from ._errors import WrongAnswer


def tensors_in(named: Mapping[str, Any]) -> dict[str, Any]:
    """Also those in tuples and behind descriptors. Writing to them is hidden from autograd."""
    found = {}
    for name, value in named.items():
        if isinstance(value, tuple | list):
            found.update(tensors_in({f"{name}[{i}]": each for i, each in enumerate(value)}))
        elif isinstance(tensor := getattr(value, "base", value), torch.Tensor) and tensor.numel():
            once = tuple(slice(None if stride else 1) for stride in tensor.stride())
            found[name] = tensor.data[once]
    return found


def bits(tensor: Any) -> Any:
    """The same memory as integers, among which NaN equals itself."""
    return tensor.view(getattr(torch, f"int{8 * tensor.element_size()}"))


def same(a: Any, b: Any) -> bool:
    return bool(torch.equal(bits(a), bits(b).to(a.device)))


def _copy_of(tensor: Any) -> Any:
    try:
        return tensor.clone()
    except torch.cuda.OutOfMemoryError:
        return tensor.cpu()


class Launches:
    """Between the calls of its methods, each tensor holds what `start` has for it."""

    def __init__(
        self, kernel: Any, args: Sequence[Any], kwargs: Mapping[str, Any], terms: Terms
    ) -> None:
        self.kernel, self.args, self.kwargs, self.terms = kernel, args, kwargs, terms
        self.named = dict(zip(kernel.arg_names, args), **kwargs)
        order = {name: place for place, name in enumerate(kernel.arg_names)}
        self.arguments = {name: self.named[name] for name in order if name in self.named}
        self.tensors: dict[str, Any] = {}
        self.first_name: dict[str, str] = {}  # of a tensor that is passed twice
        places: dict[object, str] = {}
        for name, t in tensors_in(self.arguments).items():
            first = places.setdefault((t.data_ptr(), t.dtype, t.shape, t.stride()), name)
            self.first_name[name] = first
            self.tensors.setdefault(first, t)
        self.function = kernel
        while not inspect.isfunction(self.function):
            jitted, self.function = self.function, self.function.fn
        self.on_gpu = isinstance(jitted, triton.runtime.JITFunction)  # and not interpreted
        self.start: dict[str, Any] = {}
        self.written: set[str] = set()  # by any launch so far
        self.doubts: dict[str, None] = {}
        self._awaits_post_hook: dict[str, Any] | None = None

    def zero(self, names: Collection[str]) -> None:
        for tensor in tensors_in({name: self.named.get(name) for name in names}).values():
            bits(tensor).zero_()

    @contextlib.contextmanager
    def on_trial(self, zeroed: Collection[str]) -> Iterator[None]:
        """However it ends, the tensors are as they were, but for those that are zeroed."""
        self.zero(zeroed)
        given = {name: _copy_of(tensor) for name, tensor in self.tensors.items()}
        self.start = dict(given)
        try:
            with torch.no_grad():
                yield
        finally:
            self.start = given
            self.put_back(self.changed())

    def changed(self) -> list[str]:
        if self.on_gpu:
            torch.cuda.synchronize()
        return [name for name, start in self.start.items() if not same(start, self.tensors[name])]

    def put_back(self, names: Collection[str]) -> None:
        for name in names:
            self.tensors[name].copy_(self.start[name])

    def launcher(self, config: Any, **instead: Any) -> Callable[[], object]:
        kwargs = {**self.kwargs, **config.all_kwargs(), **instead}
        named = self.named | config.all_kwargs()

        def launch() -> None:
            if config.pre_hook:
                config.pre_hook(named)
            self.kernel.run(*self.args, **kwargs)

        return launch

    def warm_up(self, config: Any) -> None:
        """Compiles. A configuration's hook may set a descriptor's block, and may write too."""
        try:
            self.launcher(config, warmup=True)()
        finally:
            self.put_back(self.changed() if config.pre_hook else ())

    def begin(self, config: Any) -> None:
        self._end(None)
        self._awaits_post_hook = self.named | config.all_kwargs()
        if self.terms.pre_hook:
            self.terms.pre_hook(self._awaits_post_hook)

    def _end(self, failure: Exception | None) -> None:
        """A post_hook may undo the launch, so it waits until the outputs have been looked at."""
        named, self._awaits_post_hook = self._awaits_post_hook, None
        if named and self.terms.post_hook:
            self.terms.post_hook(named, exception=failure)

    @contextlib.contextmanager
    def undone(self) -> Iterator[None]:
        """Around launches. The engine's warnings would come once for each configuration."""
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "gbrun: ")
                yield
        except Exception as failure:
            self._end(failure)
            raise
        finally:
            self._end(None)
            self.put_back(self.written)

    def result(self, config: Any) -> dict[str, Any]:
        """Copies of the tensors that one launch changes."""
        with self.undone():
            self.begin(config)
            self.launcher(config)()
            changed = self.changed()
            self.written.update(changed)
            return {name: _copy_of(self.tensors[name]) for name in changed}

    def options(self, config: Any, expected: Mapping[str, Any]) -> dict[str, Any]:
        """A side's. The engine leaves the inputs alone: a Triton kernel cannot keep an answer."""
        hooked = self.terms.pre_hook or self.terms.post_hook
        return {
            "check": [(self.tensors[name], ref) for name, ref in expected.items()] or None,
            "restore": [tensor for name, tensor in self.tensors.items() if name in self.written],
            "inputs": [],
            "setup": (lambda: self.begin(config)) if hooked else None,
        }

    @property
    def device(self) -> str:
        return "cuda" if self.on_gpu else "cpu"

    def fault(self, config: Any, expected: Mapping[str, Any]) -> str | None:
        """Why the engine finds the configuration wrong, if it does."""
        with self.undone():
            warnings.filterwarnings("error", "gbrun: not proved")
            try:
                options = self.options(config, expected)
                _measure.check(self.launcher(config), device=self.device, **options)
            except WrongAnswer as wrong:
                return with_names(str(wrong), list(expected))
            except UserWarning as doubt:
                if not str(doubt).startswith("gbrun: "):
                    raise
                self.doubts[with_names(str(doubt).removeprefix("gbrun: "), list(expected))] = None
        return None

    def faults(self, configs: Mapping[int, Any], expected: Mapping[str, Any]) -> dict[int, str]:
        """Outputs with the same bits as some that have just passed need no more proof."""
        faults, passed = {}, None
        for i, config in configs.items():
            result = self.start | self.result(config)
            if passed and all(same(result[name], passed[name]) for name in expected):
                continue
            if fault := self.fault(config, expected):
                faults[i] = fault
            else:
                passed = result
        return faults


def with_names(message: str, outputs: Sequence[str]) -> str:
    """The engine knows the outputs by their numbers."""
    for number, name in enumerate(outputs, 1):
        message = message.replace(f"'output {number}'", repr(name))
    return message
