"""The gbrun command, which the package carries."""

import os
import sys
from pathlib import Path

from . import _nvidia


def main() -> None:
    _nvidia.add_roots()
    os.environ.setdefault("GBRUN_INTERPRETER", sys.executable)
    os.execv(Path(__file__).with_name("bin") / "gbrun", ["gbrun", *sys.argv[1:]])


if __name__ == "__main__":
    main()
