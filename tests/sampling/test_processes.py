"""Sampling wherever users run it: beside threads, in workers, and without a sound compile cache."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bayespoly as bp
from bayespoly._sampling import density

CALL = "bp.sample(range(30), np.cos(np.arange(30)), 1, seed=0, progress=False)"
X = np.arange(30)
OPTIONS = {"seed": 0, "progress": False}


def in_new_process(**environment):
    script = f"import numpy as np, bayespoly as bp; fit = {CALL}; fit.model; print(list(fit.coef))"
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)


@pytest.fixture(scope="module")
def expected():
    return list(bp.sample(X, np.cos(X), 1, **OPTIONS).coef)


def test_a_damaged_cache_changes_nothing(tmp_path, expected):
    caches = {"NUMBA_CACHE_DIR": tmp_path, "PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    assert in_new_process(**caches) == f"{expected}\n"
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert any("log_density" in file.name for file in files)
    for file in files:
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert in_new_process(**caches) == f"{expected}\n"


def test_no_folder_for_a_cache_changes_nothing(tmp_path, expected):
    (tmp_path / "file").touch()
    nowhere = tmp_path / "file" / "folder"  # Even an administrator cannot make this.
    printed = in_new_process(
        HOME=nowhere,
        XDG_CACHE_HOME=nowhere,
        PYTENSOR_FLAGS=f"base_compiledir={nowhere}",
        NUMBA_CACHE_DIR=nowhere,
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
    )
    assert printed == f"{expected}\n"


def test_threads(expected):
    with ThreadPoolExecutor(3) as pool:
        fits = [pool.submit(bp.sample, X, np.cos(X), 1, **OPTIONS) for _ in range(3)]
    assert [list(fit.result().coef) for fit in fits] == [expected] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks safely.")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_fork_of_a_process_that_has_sampled(expected):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert (
            list(pool.apply_async(bp.sample, (X, np.cos(X), 1), OPTIONS).get(60).coef) == expected
        )


def test_joblib_workers(expected):
    joblib = pytest.importorskip("joblib")
    fits = joblib.Parallel(2)([joblib.delayed(bp.sample)(X, np.cos(X), 1, **OPTIONS)] * 2)
    assert [list(fit.coef) for fit in fits] == [expected] * 2


def test_dask_workers(expected):
    dask = pytest.importorskip("dask")
    task = dask.delayed(bp.sample)(X, np.cos(X), 1, **OPTIONS)
    assert list(task.compute(scheduler="processes", num_workers=1).coef) == expected


@pytest.mark.parametrize("cores", [1, 2])
def test_an_interrupt_stops_the_chains(monkeypatch, cores):
    steps, compiled = [], density.compiled

    def counted(likelihood):
        def step(*arguments):
            steps.append(threading.get_ident())
            if len(steps) == 2000:
                signal.raise_signal(signal.SIGINT)
            return compiled(likelihood)(*arguments)

        return step

    monkeypatch.setattr(density, "compiled", counted)
    # The traceback stays alive, as it does in a notebook, and with it the sampler.
    with pytest.raises(KeyboardInterrupt) as _interrupt:
        bp.sample(X, np.cos(X), 1, draws=200_000, cores=cores, **OPTIONS)
    count = len(steps)
    time.sleep(0.3)
    assert steps[-1] != threading.get_ident()
    assert len(steps) == count
