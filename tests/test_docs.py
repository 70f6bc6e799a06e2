"""Every snippet runs: those of each page in order, and those of the docstrings."""

import doctest
import importlib
import pkgutil
import re

import matplotlib.pyplot as plt
import pytest
from support.data import ROOT

import bayespoly

BLOCK = re.compile(r"^```(python|text)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [page for page in PAGES if "```python" in page.read_text(encoding="utf-8")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_runs_and_prints_the_output_that_it_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, namespace, printed, end = page.read_text(encoding="utf-8"), {}, "", 0
    for block in BLOCK.finditer(text):
        if block[1] == "python":
            exec(compile(block[2], str(page), "exec"), namespace)
            printed, end = capsys.readouterr().out, block.end()
        elif not text[end : block.start()].strip():
            assert block[2].split() == printed.split()
    plt.close("all")
    assert end


def test_the_docstring_examples():
    names = [module.name for module in pkgutil.walk_packages(bayespoly.__path__, "bayespoly.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    plt.close("all")
    assert sum(result.attempted for result in results) > 10
    assert sum(result.failed for result in results) == 0
