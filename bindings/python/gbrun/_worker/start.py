"""Loads the worker into this interpreter, and serves its requests until the run ends."""

import ctypes
import faulthandler
import json
import os
import sys

from .. import _nvidia
from . import native
from .deadlines import Deadlines
from .finder import FINDER
from .package import PackageFinder
from .serve import Server


def define_of(name: str) -> str | None:
    text = native.function("param")(os.fsencode(name))
    return None if text is None else os.fsdecode(text)


def _confine(sandbox: str, home: str) -> None:
    from . import solutions

    solutions.start_server(sandbox)
    try:
        native.enter_sandbox(json.loads(sandbox), home)
    except RuntimeError as why:
        sys.exit(str(why))
    native.seal_code()
    native.move_home(home)


def _serve(requests: int, replies: int, *confinement: str) -> None:
    for descriptor in (requests, replies):
        os.set_inheritable(descriptor, False)
    FINDER.install()
    if confinement:
        _confine(*confinement)
    sys.meta_path.insert(0, PackageFinder(native.ARCHIVE, native.path()))
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    server = Server(Deadlines(native.function("phase"), native.function("alive")))
    reply = ctypes.c_char_p()

    def ask(request: bytes) -> int | None:
        reply.value = server.answer(request)
        return ctypes.cast(reply, ctypes.c_void_p).value

    callback = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(ask)
    native.function("serve", holds_gil=False)(requests, replies, callback)


def main() -> None:
    first, second, *rest = sys.argv[1:]
    sys.path.remove(native.ARCHIVE)
    del sys.argv[1:]
    _nvidia.add_roots()
    faulthandler.enable(all_threads=False)
    if first == "fork-server":
        from . import fork_server

        fork_server.main(int(second), json.loads(rest[0]))
    _serve(int(first), int(second), *rest)
