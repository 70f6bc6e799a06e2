"""Machine code from Numba: compiled on first use, kept on disk, and run on several threads.

Numba is slow to import, so only the functions here import it. Its own cache raises if a file is
damaged or no folder can be written; the one here compiles again instead.
"""

import hashlib
import os
import pickle
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

#: The type of a kernel's scalar argument.
NUMBER = "float64"

_compiling = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit locks that nothing releases.
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


def reads(dimensions: int) -> str:
    """The type of a C-contiguous array of float64 that a kernel leaves as it is."""
    return f"Array(float64, {dimensions}, 'C', readonly=True)"


def writes(dimensions: int) -> str:
    """The type of a C-contiguous array of float64 that a kernel fills."""
    return f"Array(float64, {dimensions}, 'C')"


def kernel(
    *types: str, reorder_sums: bool = False
) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]:
    """Compile a function of these argument types when it is first called. It releases the GIL.

    Division by zero gives infinity or NaN, as in NumPy. With `reorder_sums`, the terms of a sum or
    a product may be taken in any order, which lets a loop that adds them up use vector registers.
    """

    def decorate(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        compiled: Any = None

        @wraps(function)
        def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
            nonlocal compiled
            if compiled is None:
                with _compiling:
                    compiled = compiled or _compile(function, types, reorder_sums)
            result: _Result = compiled(*args, **kwargs)
            return result

        return call

    return decorate


def in_threads(function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """The function of each item, in order, on up to NUMBA_NUM_THREADS threads.

    That is every core by default, and joblib lowers it in its workers. The threads end with the
    call, since a pool that lived on would be dead in a forked child.
    """
    with _compiling:
        from numba import config

    threads = min(config.NUMBA_NUM_THREADS, len(items))
    if threads < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def _compile(function: Callable[..., Any], types: Sequence[str], reorder_sums: bool) -> Any:
    import numba

    fastmath = {"contract", "reassoc"} if reorder_sums else {"contract"}
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(fastmath=fastmath, **options)(function)
    if not numba.config.DISABLE_JIT:  # A debugger's setting, under which it stays in Python.
        _keep_on_disk(compiled, function)
        compiled.compile(f"({', '.join(types)},)")
        compiled.disable_compile()
    return compiled


def _keep_on_disk(compiled: Any, function: Callable[..., Any]) -> None:
    # Numba has no public way to choose a cache. It raises if no folder can be written.
    with suppress(RuntimeError, OSError):
        compiled._cache = _checked_cache()(function)


@cache
def _checked_cache() -> Any:
    from numba.core import caching, serialize

    class Checksummed(caching.CompileResultCacheImpl):  # type: ignore[misc]
        """Damaged machine code may still load, and would then crash the process."""

        def reduce(self, result: Any) -> tuple[bytes, bytes]:
            content = serialize.dumps(super().reduce(result))
            return self._checksum(content), content

        def rebuild(self, context: Any, stored: tuple[bytes, bytes]) -> Any:
            checksum, content = stored
            if checksum != self._checksum(content):
                raise ValueError("The cached machine code is damaged.")
            return super().rebuild(context, pickle.loads(content))

        def _checksum(self, content: bytes) -> bytes:
            # The index is written before the code, so it can name the code of an older source.
            source = repr((self.filename_base, self.locator.get_source_stamp()))
            return hashlib.sha256(source.encode() + content).digest()

    class CheckedCache(caching.FunctionCache):  # type: ignore[misc]
        _impl_class = Checksummed

        def load_overload(self, signature: Any, context: Any) -> Any:
            try:
                return super().load_overload(signature, context)
            except Exception:  # Unpickling a damaged file can raise anything.
                with suppress(OSError):
                    self.flush()
                return None

        def save_overload(self, signature: Any, result: Any) -> None:
            with suppress(Exception):  # Such as a full disk, or an index that could not be emptied.
                super().save_overload(signature, result)

    return CheckedCache
