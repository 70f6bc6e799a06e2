import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.data import Q, T, wave

import bayespoly as bp
from bayespoly._report.document import VERSION

SAVED = Path(__file__).parent / "saved"
EXPECTED = json.loads((SAVED / "expected.json").read_text())


@pytest.fixture
def path(tmp_path):
    bp.fit(T, Q).save(tmp_path / "fit.json")
    return tmp_path / "fit.json"


@pytest.mark.parametrize("name", EXPECTED)
def test_files_of_every_version_give_what_they_gave_when_saved(name):
    fit, expected = bp.load(SAVED / name), EXPECTED[name]
    x = pd.to_datetime(expected["x"]) if isinstance(expected["x"][0], str) else expected["x"]
    assert_allclose(fit.coef, expected["coef"], rtol=1e-10)
    assert_allclose(fit.stderr, expected["stderr"], rtol=1e-10)
    assert_allclose(fit.band(x), expected["band"], rtol=1e-10)
    if "observation" in expected:
        assert_allclose(fit.band(x, of="observation"), expected["observation"], rtol=1e-10)
    assert f"degree {expected['degree']}" in fit.summary()


def test_every_version_has_files():
    assert {Path(name).parent.name for name in EXPECTED} == {f"v{v + 1}" for v in range(VERSION)}


def test_the_file_is_strict_json_whose_size_does_not_depend_on_the_data(tmp_path):
    sizes = []
    for count in (1000, 100_000):
        bp.fit(*wave(count), 3, prior=bp.priors.Flat(), sigma=0.1).save(tmp_path / "fit.json")
        text = (tmp_path / "fit.json").read_text()
        document = json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))
        sizes.append(len(text))
    assert (document["format"], document["version"]) == ("bayespoly fit", VERSION)
    assert max(sizes) < 3000


def test_named_inputs_dates_weights_and_findings_survive(tmp_path):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {"tëmp $": rng.normal(size=60), "day": pd.date_range("2020", periods=60, tz="US/Eastern")}
    )
    y = pd.Series(x["tëmp $"] ** 2 + rng.normal(0, 0.1, 60), name="yield")
    y[17] += 3
    fit = bp.fit(x, y, weights=rng.uniform(1, 2, 60))
    fit.save(str(tmp_path / "fit.json"))
    loaded = bp.load(str(tmp_path / "fit.json"))
    assert loaded.summary() == fit.summary()
    assert "discounted row 17" in loaded.summary()
    options = {"of": "observation", "weights": 3}
    assert_array_equal(loaded.band(x[x.columns[::-1]], **options), fit.band(x, **options))


def test_an_interpolant_survives(tmp_path):
    bp.least_squares.fit(T[:4], Q[:4], 3).save(tmp_path / "fit.json")
    assert_allclose(bp.load(tmp_path / "fit.json").predict(T[:4]), Q[:4])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_has_saved_again(path, encoding):
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert_array_equal(bp.load(path).coef, bp.fit(T, Q).coef)


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        bp.fit(T, -Q).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(FileNotFoundError, match="create the folder"):
        bp.fit(T, Q).save(path.parent / "absent" / "fit.json")
    with pytest.raises(IsADirectoryError, match="Name a file"):
        bp.fit(T, Q).save(path.parent)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[: len(data) // 2], "truncated or damaged"),
        (lambda data: b"", "truncated or damaged"),
        (lambda data: data.replace(b'"posteriors"', b'"other"'), "missing: 'posteriors'"),
        (lambda data: data.replace(b'"mean": [', b'"mean": [1, '), "shape"),
        (lambda data: data.replace(b'"Smooth"', b'"os.system"'), "unknown or missing"),
        (lambda data: data.replace(b'"version": 2', b'"version": 999'), "newer.*Upgrade"),
        (lambda data: b'{"a": 1}', "not a bayespoly fit"),
        (lambda data: b"[1, 2]", "not a bayespoly fit"),
        (lambda data: b"x,y\n1,2\n", "not a bayespoly fit"),
        (lambda data: pickle.dumps([1.5]), "not a bayespoly fit"),
    ],
)
def test_a_bad_file_gets_a_clear_error(path, spoil, message):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        bp.load(path)


def edited(path, *keys, to):
    document = place = json.loads(path.read_text())
    for key in keys[:-1]:
        place = place[key]
    place[keys[-1]] = to
    return json.dumps(document)


@pytest.mark.parametrize("version", ["v1/smooth.json", None])
@pytest.mark.parametrize(
    ("keys", "value"),
    [
        (("posteriors", "2", "root", 0, 0), None),
        (("posteriors", "2", "mean", 1), "NaN"),
        (("posteriors", "2", "mean", 1), 10**400),
        (("posteriors", "2", "dof"), -1),
        (("posteriors", "2", "noise"), "0.1"),
        (("posteriors", "2", "kind"), ["student"]),
        (("factor", "triangle", 1), [[1]]),
        (("factor", "count"), 10**400),
        (("factor", "unit"), 0),
        (("selection", "probability", 0), 7),
        (("selection", "degrees", 0), True),
        (("basis", "lower"), [1e9]),
        (("basis", "degree"), 10**9),
        (("variables", "inputs"), {}),
        (("notes",), {"a": 1}),
        (("through",), [[1]]),
        (("prior",), []),
        (("version",), True),
    ],
)
def test_an_edited_field_is_refused_at_load(path, version, keys, value):
    path.write_text(edited(SAVED / version if version else path, *keys, to=value))
    with pytest.raises(ValueError, match="damaged"):
        bp.load(path)


@pytest.mark.parametrize("depth", [200, 100_000])
def test_deep_nesting_is_refused(path, depth):
    text = edited(path, "powers", to="here").replace('"here"', "[" * depth + "]" * depth)
    path.write_text(text)
    with pytest.raises(ValueError, match="damaged"):
        bp.load(path)
