"""The gbrun command, which the package carries."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.environ.setdefault("GBRUN_INTERPRETER", sys.executable)
    os.execv(Path(__file__).with_name("bin") / "gbrun", ["gbrun", *sys.argv[1:]])


if __name__ == "__main__":
    main()
