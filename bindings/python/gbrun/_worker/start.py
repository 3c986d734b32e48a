"""Loads the worker into this interpreter, and serves its requests until the run ends."""

import ctypes
import faulthandler
import functools
import os
import sys
import zipfile

from .deadlines import Deadlines
from .finder import FINDER
from .package import PackageFinder
from .serve import Server

_CLOSE_ON_EXEC = 1
_ARCHIVE = sys.argv[0]


@functools.cache
def _load_worker(archive: str) -> str:
    """Conda's Python has no os.memfd_create."""
    memory = ctypes.CDLL(None).memfd_create(b"gbrun worker", _CLOSE_ON_EXEC)
    with zipfile.ZipFile(archive) as files, open(memory, "wb", closefd=False) as out:
        out.write(files.read("worker.so"))
    return f"/proc/self/fd/{memory}"


def define_of(name: str) -> str | None:
    ask = ctypes.PyDLL(_load_worker(_ARCHIVE)).gb_hosted_param
    ask.restype = ctypes.c_char_p
    text = ask(os.fsencode(name))
    return None if text is None else os.fsdecode(text)


def main() -> None:
    archive, requests, replies = _ARCHIVE, int(sys.argv[1]), int(sys.argv[2])
    path = _load_worker(archive)
    sys.path.remove(archive)
    FINDER.install()
    sys.meta_path.insert(0, PackageFinder(archive, path))
    del sys.argv[1:]
    for descriptor in (requests, replies):
        os.set_inheritable(descriptor, False)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    faulthandler.enable(all_threads=False)
    holding_the_gil = ctypes.PyDLL(path)
    server = Server(Deadlines(holding_the_gil.gb_hosted_phase, holding_the_gil.gb_hosted_alive))
    reply = ctypes.c_char_p()

    def ask(request: bytes) -> int | None:
        reply.value = server.answer(request)
        return ctypes.cast(reply, ctypes.c_void_p).value

    callback = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(ask)
    ctypes.CDLL(path).gb_hosted_serve(requests, replies, callback)
