"""Fits as files: versioned JSON, written atomically."""

import json
import os
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bayespoly._model.method import Method
from bayespoly._model.state import State
from bayespoly._report.document import VERSION, from_document, to_document

FORMAT = "bayespoly fit"


def write(state: State, path: str | os.PathLike[str]) -> None:
    text = _laid_out({"format": FORMAT, "version": VERSION} | to_document(state)) + "\n"
    given = Path(path).expanduser()
    target = given.resolve()
    if not (given.exists() or target.parent.is_dir()):
        raise FileNotFoundError(f"Cannot save to {path}: create the folder {target.parent} first.")
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file in it, such as fit.json.")
    if given.exists():
        # Appending is refused wherever writing is, and does not empty the file.
        with given.open("a", encoding="utf-8") as file:
            if not given.is_file():  # A pipe or a device is written to, never replaced.
                file.write(text)
                return
            if not os.access(target.parent, os.W_OK):  # There is no room for a draft.
                file.truncate(0)
                file.write(text)
                return
    # Written beside the target and then moved, so that a failure leaves the old file whole.
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.is_file():
                draft.chmod(target.stat().st_mode)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str], methods: Iterable[type[Method]]) -> State:
    content = Path(path).expanduser().read_bytes()
    foreign = f"{path} is not a bayespoly fit. Pass a file that fit.save() wrote."
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        ours = FORMAT.encode() in content[:100] or not content.strip()
        raise ValueError(_damaged(path, error) if ours else foreign) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(foreign)
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than this bayespoly reads "
            f"({VERSION}). Upgrade bayespoly."
        )
    try:
        if type(version) is not int or version < 1:
            raise ValueError(f"its format version is {version!r}")
        return from_document(document, version, methods)
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(_damaged(path, error)) from error


def _damaged(path: str | os.PathLike[str], error: Exception) -> str:
    cause = f"unknown or missing: {error}" if isinstance(error, KeyError) else error
    return f"{path} is truncated or damaged ({cause}). Restore it from a copy, or save it again."


def _laid_out(value: Any, indent: str = "") -> str:
    """JSON with a line for each field and each row of a matrix, rather than for each number."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = (f"{inner}{json.dumps(k)}: {_laid_out(v, inner)}" for k, v in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], list | dict):
        return "[\n" + ",\n".join(inner + _laid_out(v, inner) for v in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
