"""Filling Triton's disk cache on all cores.

Triton's compiler holds the GIL for part of its work, which would also stall the timing. So forked
children compile. They never touch CUDA, and what they fail at is done again by the launch.
"""

import contextlib
import ctypes
import gc
import os
import select
import signal
import struct
import sys
import tempfile
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, NoReturn

import triton

Job = Callable[[], object]

_MOST_CHILDREN = 32
_PATIENCE = 300  # seconds; a child may have inherited a lock that another thread held
_NUMBER = struct.Struct("I")
_PR_SET_PDEATHSIG = 1


class _Uncompiled(Exception):
    pass


def _job_of(warm_up: Job) -> Job | None:
    """What a launch would have to compile. Hooks and heuristics run here, where CUDA works."""

    def submit(job: Job) -> NoReturn:
        raise _Uncompiled(job)

    try:
        with triton.AsyncCompileMode(SimpleNamespace(submit=submit)):
            warm_up()
    except _Uncompiled as uncompiled:
        job: Job = uncompiled.args[0]
        return job
    return None


def _driver_without_cuda() -> Any:
    """What the compiler asks of the driver, answered beforehand."""
    real = triton.runtime.driver.active
    target, device = real.get_current_target(), real.get_current_device()
    properties = real.utils.get_device_properties(device)
    return SimpleNamespace(
        get_current_target=lambda: target,
        get_current_device=lambda: device,
        utils=SimpleNamespace(get_device_properties=lambda _: properties),
    )


def _fork(work: Job) -> int:
    """The child does `work`, unless its parent ends first."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that this process has threads
        child = os.fork()
    if child:
        return child
    try:
        gc.disable()  # it could free the parent's CUDA objects
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        work()
    finally:
        os._exit(0)


def _end(child: int) -> None:
    with contextlib.suppress(ProcessLookupError, ChildProcessError):
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _start(jobs: Mapping[int, Job], count: int, stack: contextlib.ExitStack) -> int:
    """Returns a pipe of the numbers of finished jobs. The compilers share the offset in `todo`."""
    driver = _driver_without_cuda()
    todo = stack.enter_context(tempfile.TemporaryFile(buffering=0))
    todo.write(b"".join(map(_NUMBER.pack, jobs)))
    todo.seek(0)
    finished, done = os.pipe()
    stack.callback(os.close, finished)

    def compile_some() -> None:
        while number := todo.read(_NUMBER.size):
            with contextlib.suppress(Exception):
                jobs[_NUMBER.unpack(number)[0]]()
            os.write(done, number)

    def direct() -> None:
        """A fork of a large process is slow, so the caller pays for only one."""
        triton.runtime.driver.set_active(driver)
        os.nice(10)
        for compiler in [_fork(compile_some) for _ in range(count)]:
            os.waitpid(compiler, 0)

    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    with contextlib.suppress(OSError):
        stack.callback(_end, _fork(direct))
    os.close(done)
    return finished


def _numbers_from(finished: int) -> Iterator[int]:
    poll = select.poll()
    poll.register(finished)
    while poll.poll(1e3 * _PATIENCE) and (word := os.read(finished, _NUMBER.size)):
        yield _NUMBER.unpack(word)[0]


def as_compiled(warm_ups: Mapping[int, Job], meanwhile: Job = int) -> Generator[int, None, None]:
    """Gives each number once, as soon as its kernel is ready to launch. Close it to stop early."""
    jobs = {number: job for number, each in warm_ups.items() if (job := _job_of(each))}
    count = min(len(jobs), len(os.sched_getaffinity(0)), _MOST_CHILDREN)
    waiting = dict.fromkeys(warm_ups)
    if count > 1:
        with contextlib.ExitStack() as stack:
            finished = _start(jobs, count, stack)
            meanwhile()
            for number in filter(waiting.__contains__, _numbers_from(finished)):
                del waiting[number]
                yield number
    yield from waiting
