"""Compiled code in new processes: its cache on disk, and every way of running in parallel."""

import os
import subprocess
import sys

import pytest

MODULE = """
import numpy as np
from bayespoly._numerics.compiler import kernel, reads

@kernel(reads(1))
def total(values):
    result = 0.0
    for value in values:
        result += value
    return result

print(total(np.arange(5.0)))
"""
FIT = """
import numpy as np
import bayespoly as bp

def fit(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=400_000)
    fit = bp.fit(x, np.sin(6 * x) + rng.normal(0, 0.1, len(x)), range(12))
    return fit.coef.tolist(), fit.stderr.tolist()
"""


def run(script, code, **environment):
    if not script.exists():
        script.write_text(code)
    command = [sys.executable, script]
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.check_output(command, env=environment, text=True, timeout=100)


def overwritten_in_the_middle(content):
    middle = len(content) // 2
    return content[:middle] + b"\xcc" * 64 + content[middle + 64 :]


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda content: content[: len(content) // 2]),
        ("nbi", lambda content: b"garbage"),
        ("nbc", lambda content: b""),
        ("nbc", overwritten_in_the_middle),
    ],
)
def test_a_damaged_cache_heals(tmp_path, suffix, damage):
    def loads():
        output = run(tmp_path / "module.py", MODULE, NUMBA_CACHE_DIR=tmp_path, NUMBA_DEBUG_CACHE=1)
        assert output.endswith("10.0\n")
        return "data saved" not in output

    assert not loads()
    files = list(tmp_path.rglob(f"*.{suffix}"))
    assert len(files) == 1
    for file in files:
        file.write_bytes(damage(file.read_bytes()))
    assert not loads()
    assert loads()


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    # A file in a folder's place stops even the superuser.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    folders = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], blocked)
    assert run(tmp_path / "module.py", MODULE, **folders) == "10.0\n"
    assert not list(tmp_path.rglob("*.nbi"))


def test_the_import_does_not_load_numba(tmp_path):
    code = "import sys, bayespoly; print('numba' in sys.modules)"
    assert run(tmp_path / "script.py", code) == "False\n"


def test_the_number_of_threads_changes_no_bit(tmp_path):
    script, code = tmp_path / "script.py", FIT + "print(fit(0))"
    assert run(script, code, NUMBA_NUM_THREADS=1) == run(script, code, NUMBA_NUM_THREADS=3)


WORKERS = {
    "threads": """
    from concurrent.futures import ThreadPoolExecutor
    found = list(ThreadPoolExecutor(3).map(fit, range(3)))
    """,
    "a fork after a fit": """
    import multiprocessing
    fit(0)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        found = pool.map(fit, range(3))
    """,
    "a fork while a thread compiles": """
    import multiprocessing, sys, threading, time
    threading.Thread(target=fit, args=(0,)).start()
    while "numba" not in sys.modules:
        time.sleep(0.001)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        found = pool.map(fit, range(3))
    """,
    "joblib": """
    from joblib import Parallel, delayed
    found = Parallel(2)(map(delayed(fit), range(3)))
    """,
    "Dask": """
    import dask
    found = dask.compute(*map(dask.delayed(fit), range(3)), scheduler="processes", num_workers=2)
    """,
}


@pytest.mark.parametrize("workers", WORKERS)
def test_workers_give_the_answers_of_a_loop(tmp_path, workers):
    if "fork" in workers and sys.platform != "linux":
        pytest.skip("Forking is safe only on Linux.")
    check = "print(list(found) == [fit(seed) for seed in range(3)])"
    code = f"{FIT}\nif __name__ == '__main__':{WORKERS[workers]}{check}"
    assert run(tmp_path / "script.py", code, NUMBA_NUM_THREADS=2) == "True\n"
