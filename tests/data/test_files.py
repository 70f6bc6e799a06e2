"""Saving treats what is already at the path as `open` would."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.data import Q, T

import bayespoly as bp

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs pipes and permission bits")
FIT = bp.fit(T, Q)


def test_a_pipe_is_written_to(tmp_path):
    FIT.save(tmp_path / "fit.json")
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        FIT.save(pipe)
    assert received.result() == (tmp_path / "fit.json").read_bytes()
    assert pipe.is_fifo()


def test_permissions_are_those_of_open(tmp_path):
    (path := tmp_path / "fit.json").write_text("old" * 10_000)
    path.chmod(0o444)
    if os.access(path, os.W_OK):
        pytest.skip("this user may write to any file")
    with pytest.raises(PermissionError):
        FIT.save(path)
    assert path.read_text() == "old" * 10_000
    path.chmod(0o644)
    tmp_path.chmod(0o555)
    FIT.save(path)
    tmp_path.chmod(0o755)
    assert bp.load(path).summary() == FIT.summary()
