import ast
import datetime as dt
import re
import shutil
import subprocess

import formulas
import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.polynomial import polyval
from numpy.testing import assert_allclose
from scipy import stats
from uncertainties import correlated_values

import bayespoly as bp

RNG = np.random.default_rng(0)
T = np.linspace(0, 1, 40)
Y = np.sin(3 * T) + 1e-4 * RNG.standard_normal(40)
BOX = RNG.uniform(size=(40, 3))
DATES = np.datetime64("2024-02-20T06:30") + np.arange(40) * np.timedelta64(7, "h")
HOSTILE = [
    'x"""\nraise SystemExit\n"""',
    "*/ int broken = ; /* ??/",
    "ends in \\",
    "coding: rot13\r\u2028\0",
    '=HYPERLINK("x")',
]
#: The points and the options of each fit.
CASES = {
    "far from zero": (1500 + 100 * T, {"degree": 6}),
    "negative": (-3e-7 - 1e-7 * T, {}),
    "seconds since 1970": (1.7e9 + np.pi * T, {}),
    "constant": (T, {"degree": 0}),
    "high degree": (T, {"degree": 20}),
    "through a point": (T, {"through": [(0, 0)]}),
    "three inputs": (BOX * [1, -50, 1e6] + [0, 3, 1e9], {"degree": 3}),
}
needs_c = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def by_python(source, columns, name="curve"):
    namespace = {}
    exec(source.encode(), namespace)
    return namespace[name](*columns)


def by_c(source, columns, folder, name="curve"):
    calls = (", ".join(map(float.hex, row)) for row in np.transpose(columns).tolist())
    prints = "".join(f'printf("%a\\n", {name}({call}));' for call in calls)
    program = f"#include <stdio.h>\n{source}\nint main(void) {{ {prints} return 0; }}\n"
    (folder / "main.c").write_text(program, encoding="utf-8")
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, "main.c", "-o", "main"], cwd=folder, check=True)
    return list(map(float.fromhex, subprocess.check_output(folder / "main", text=True).split()))


def by_excel(formula, columns):
    """With each number cut to the 15 digits that Excel reads."""
    cut = re.sub(r"\d+\.\d+(E[-+]\d+)?", lambda number: f"{float(number[0]):.15G}", formula)
    function = formulas.Parser().ast(cut)[1].compile()
    cells = dict(zip(("A1", "B1", "C1"), columns, strict=False))
    rows = zip(*(cells[cell] for cell in function.inputs), strict=True)
    return [float(np.asarray(function(*row)).item()) for row in rows]


@pytest.fixture(params=["python", pytest.param("c", marks=needs_c), "excel"])
def evaluate(request, tmp_path):
    run = {"python": by_python, "c": lambda *given: by_c(*given, tmp_path), "excel": by_excel}
    return lambda fit, columns: run[request.param](fit.export(request.param), columns)


@pytest.mark.parametrize("case", CASES)
def test_it_reproduces_predict(evaluate, case):
    x, options = CASES[case]
    fit, new = bp.fit(x, Y, **options), x[::5]
    found = evaluate(fit, np.reshape(new, (len(new), -1)).T)
    assert_allclose(found, fit.predict(new), rtol=0, atol=1e-13, strict=True)


def test_an_interpolant_has_a_curve_to_export(evaluate):
    fit = bp.least_squares.fit([0, 100], [0.1, 100.2], 1)
    assert_allclose(evaluate(fit, np.array([[0.0, 100]])), [0.1, 100.2])


@pytest.mark.parametrize("name", HOSTILE)
def test_names_stay_text(evaluate, name):
    fit = bp.fit(pd.Series(T, name=name), pd.Series(Y, name=name))
    assert_allclose(evaluate(fit, [T[:3]]), fit.predict(T[:3]), atol=1e-13)
    plain = bp.fit(T, Y)
    assert ast.dump(ast.parse(fit.export("python"))) == ast.dump(ast.parse(plain.export("python")))
    assert repr(name) in fit.export("c")
    assert fit.export("excel") == plain.export("excel")


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_python_takes_dates(zone):
    dates = pd.DatetimeIndex(DATES, tz=zone)
    fit = bp.fit(dates, Y)
    for new in (dates, pd.Series(dates), DATES, DATES[3], str(DATES[3]), DATES[3].item()):
        same = dates if isinstance(new, pd.Index | pd.Series) else np.array(new, "datetime64[m]")
        assert_allclose(by_python(fit.export("python"), [new]), fit.predict(same), atol=1e-13)


def test_python_takes_durations_beside_numbers():
    table = pd.DataFrame({"age": DATES - DATES[0], "load": BOX[:, 0]})
    fit = bp.fit(table, Y + BOX[:, 0])
    source = fit.export("python", "wear")
    assert_allclose(by_python(source, [table.age, table.load], "wear"), fit.predict(table))
    assert by_python(source, [dt.timedelta(0), BOX[0, 0]], "wear") == pytest.approx(
        fit.predict(table)[0]
    )


def test_excel_takes_its_own_dates():
    fit = bp.fit(DATES, Y)
    first_of_march = 45352.0
    found = by_excel(fit.export("excel"), [[first_of_march]])
    assert_allclose(found, fit.predict(["2024-03-01"]), atol=1e-11)


@needs_c
def test_c_takes_days_and_says_since_when(tmp_path):
    fit = bp.fit(DATES, Y)
    source = fit.export("c", "level")
    assert "days since 2024-02-20 06:30" in source
    assert_allclose(by_c(source, [[7.0]], tmp_path, "level"), fit.predict(DATES[[24]]))


@pytest.mark.parametrize(
    ("language", "name"),
    [
        ("python", "lambda"),
        ("c", "double"),
        ("c", "f(){};g"),
        ("python", "f\n"),
        ("c", 3),
        ("c", ""),
    ],
)
def test_bad_names(language, name):
    with pytest.raises(ValueError, match="name must be"):
        bp.fit(T, Y).export(language, name)


def test_what_cannot_be_exported_is_refused():
    with pytest.raises(ValueError, match="language"):
        bp.fit(T, Y).export("fortran")
    x = np.cos(np.linspace(0, np.pi, 200))
    with pytest.raises(ValueError, match="cancel"):
        bp.least_squares.fit(x, np.abs(x), 60).export("c")
    with pytest.raises(ValueError, match="Excel takes 8,192"):
        bp.fit(RNG.uniform(size=(300, 6)), RNG.normal(size=300), 4).export("excel")


def test_uncertainties_reproduces_the_band():
    fit = bp.least_squares.fit(1500 + 100 * T, Y, 6)
    centred = fit.centred
    assert (centred.origin, centred.scale) == (1550, 50)
    value = polyval(
        (1537 - centred.origin) / centred.scale, correlated_values(centred.coef, centred.cov)
    )
    error = np.ptp(fit.band(1537)) / 2 / stats.t.ppf(0.975, fit.dof)
    assert_allclose([value.n, value.s], [fit.predict(1537), error], rtol=1e-9)


def test_centred_is_the_fit_to_centred_inputs():
    x = CASES["three inputs"][0]
    centred = bp.least_squares.fit(x, Y, 2).centred
    direct = bp.least_squares.fit((x - centred.origin) / centred.scale, Y, 2)
    assert_allclose(centred.coef, direct.coef, rtol=1e-9)
    assert_allclose(centred.cov, direct.cov, rtol=1e-9, atol=1e-14)


def test_centred_dates():
    fit = bp.fit(DATES, Y)
    centred = fit.centred
    assert_allclose(
        polyval((DATES - centred.origin) / centred.scale, centred.coef),
        fit.predict(DATES),
        atol=1e-13,
    )
    origin = bp.fit({"day": DATES, "load": BOX[:, 0]}, Y).centred.origin
    assert origin[0] == centred.origin
    assert origin[1] == pytest.approx((BOX[:, 0].min() + BOX[:, 0].max()) / 2)
