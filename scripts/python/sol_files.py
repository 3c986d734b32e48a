"""The files of SOL-ExecBench: its JSON, and the sources that are kept inside that."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import gbrun_answers as answers


def parse(text: str, place: object) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as why:
        raise ValueError(f"{place} is not JSON: {why}") from None


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


def stage(sources: dict[str, str], salt: object = None) -> Path:
    """Writes them to a folder of the cache that is theirs alone, as compilers need real files."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    key = hashlib.sha256(repr((sources, salt)).encode()).hexdigest()[:24]
    folder = cache / "gbrun-sources" / key
    for name, text in sources.items():
        path = Path(os.path.normpath(folder / name))
        if not path.is_relative_to(folder):
            raise ValueError(f"the source {name!r} would lie outside its solution's folder")
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f".{os.getpid()}.partial")
            partial.write_text(text, encoding="utf-8")
            partial.replace(path)
    return folder


def in_order(value: Any, names: list[str]) -> list[Any]:
    """What a function returned, as a list of the definition's outputs."""
    return answers.flatten([value[n] for n in names] if isinstance(value, dict) else value, "cpu")
