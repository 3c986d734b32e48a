"""What gbrun raises."""

from typing import Any


class WrongAnswer(AssertionError):
    """The function's answer is wrong, so it has no time."""

    others: Any = None  # in a contrast, the Contrast of the sides that were right


class Slower(AssertionError):
    """A side of a gated contrast is slower than the first."""


class Error(RuntimeError):
    """The engine could not do what was asked."""


class Unproved(Error):
    """The check passed, but could not have failed."""


class NoGpuWork(Error):
    """The function put no work on the GPU."""


class Skip(Exception):
    """Raised by gbrun.skip."""
