import runpy

import matplotlib.pyplot as plt
import pytest
from support.data import ROOT

EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.stem)
def test_it_prints_its_result_and_saves_its_figure(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    plt.close("all")
    assert len(capsys.readouterr().out) > 50
    assert plt.imread(tmp_path / f"{script.stem}.png").std() > 0.02


def test_the_gallery_shows_them_all():
    gallery = (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
    assert [script.name for script in EXAMPLES if script.name not in gallery] == []
