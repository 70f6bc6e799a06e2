import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import bayespoly as bp
from bayespoly.least_squares import fit, select

CRITERIA = ["aic", "aicc", "bic", "loo", "kfold", "holdout"]


@pytest.mark.parametrize("criterion", CRITERIA[:4])
def test_returns_the_fit_that_scores_best_in_the_table(wave, noise, criterion):
    options = noise[0]
    column = bp.compare(*wave, range(9), **options)[criterion.replace("loo", "loo_rmse")]
    chosen = select(*wave, range(9), criterion, **options)
    assert (chosen.degree, chosen.criterion) == (column.idxmin(), criterion)
    assert chosen.scores == pytest.approx(column.to_dict())
    assert f"{column[0]:.6g}" in chosen.summary()
    assert_array_equal(chosen.coef, fit(*wave, chosen.degree, **options).coef)


@pytest.mark.parametrize(("criterion", "folds"), [("kfold", 4), ("holdout", 1)])
def test_random_splits_match_refits(wave, criterion, folds):
    x, y = wave
    quarters = np.split(np.random.default_rng(5).permutation(40), 4)[:folds]
    for degree, score in select(x, y, range(6), criterion, folds=4, seed=5).scores.items():
        errors = [
            y[held]
            - np.polyval(np.polyfit(np.delete(x, held), np.delete(y, held), degree), x[held])
            for held in quarters
        ]
        assert score == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_one_fold_per_point_is_leave_one_out(wave, noise):
    options = {**noise[0], "through": [(0, 0)]}
    folded = select(*wave, range(5), "kfold", folds=40, **options)
    assert folded.scores == pytest.approx(select(*wave, range(5), "loo", **options).scores)
    assert folded.predict(0) == pytest.approx(0, abs=1e-14)


@pytest.mark.parametrize("criterion", ["kfold", "holdout"])
def test_splits_repeat_unless_the_seed_changes(wave, criterion):
    first = select(*wave, range(5), criterion).scores
    assert first == select(*wave, range(5), criterion).scores
    assert first != select(*wave, range(5), criterion, seed=1).scores


@given(st.integers(0, 4), st.sampled_from(CRITERIA), st.integers(0, 1000))
def test_exact_data_give_their_own_degree(degree, criterion, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 2, 24)
    y = np.polyval(rng.uniform(1, 2, degree + 1), x)
    assert select(x, y, criterion=criterion).degree == degree


@pytest.mark.parametrize("criterion", CRITERIA)
def test_never_chooses_a_degree_that_interpolates(wave, criterion):
    x, y = wave[0][:10], wave[1][:10]
    chosen = select(x, y, range(15), criterion)
    assert chosen.degree < 9
    assert np.isnan([chosen.scores[d] for d in range(9, 15)]).all()
    assert list(select(x, y, criterion=criterion).scores) == [0, 1, 2, 3, 4]
    with pytest.raises(ValueError, match="too few distinct points"):
        select(x, y, [9, 10], criterion)


def test_several_inputs_and_missing_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 3))
    y = x[:, 0] * x[:, 1] + 0.1 * rng.normal(size=80)
    y[3] = np.nan
    assert select(x, y, criterion="bic", missing="drop").degree == 2


def test_other_candidates_can_be_fitted(wave):
    chosen = select(*wave, range(6))
    assert_allclose(chosen.at_degree(1).coef, np.polyfit(*wave, 1)[::-1])
    with pytest.raises(ValueError, match="not among the candidates"):
        chosen.at_degree(6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "cv"}, "criterion must be"),
        ({"criterion": "kfold", "folds": 1}, "folds must be"),
        ({"criterion": "kfold", "folds": 41}, "cannot fill 41 folds"),
        ({"criterion": "holdout", "holdout": 25}, "between 0 and 1"),
    ],
)
def test_refuses_bad_options(wave, options, message):
    with pytest.raises(ValueError, match=message):
        select(*wave, **options)


@pytest.mark.parametrize(
    ("written", "name"), [("AICc", "aicc"), ("k-fold", "kfold"), ("Leave-one-out", "loo")]
)
def test_criteria_as_they_are_usually_written(written, name):
    x = np.arange(20.0)
    assert bp.least_squares.select(x, np.cos(x), range(3), written).criterion == name
