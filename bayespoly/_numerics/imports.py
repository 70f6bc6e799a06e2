"""Importing libraries that fail to load where their cache folder cannot be written."""

import atexit
import os
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any


def import_with_cache(module: str, variable: str, setting: str) -> Any:
    """Import the module, with a temporary folder for its cache if it cannot use its own.

    The folder is named in the environment `variable`, for the length of the import. `setting` is
    that variable's text, in which {old} stands for what it held and {folder} for the folder.
    """
    loaded = set(sys.modules)
    try:
        return import_module(module)
    except (OSError, ValueError):
        for name in set(sys.modules) - loaded:
            if name.split(".")[0] == module.split(".")[0]:
                del sys.modules[name]  # The parts that did load hold the failed setting.
    folder, old = Path(tempfile.mkdtemp()).as_posix(), os.environ.get(variable)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ[variable] = setting.format(old=old or "", folder=folder)
    try:
        return import_module(module)
    finally:
        del os.environ[variable]
        os.environ.update({} if old is None else {variable: old})
