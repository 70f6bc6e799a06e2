import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support.data import assert_same_fit, wave

import bayespoly as bp
from bayespoly.sklearn import BayesianPolynomialRegressor

PRECISIONS = {"check_sample_weight_equivalence_on_dense_data": "weights are precisions, not counts"}


@parametrize_with_checks(
    [BayesianPolynomialRegressor(), BayesianPolynomialRegressor(2, prior=bp.priors.Smooth())],
    expected_failed_checks=lambda estimator: PRECISIONS,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_pipeline_search_and_cross_validation():
    x, y = wave(100)
    pipeline = make_pipeline(StandardScaler(), BayesianPolynomialRegressor())
    assert_allclose(pipeline.fit(x[:, None], y).predict(x[:, None]), bp.fit(x, y).predict(x))
    assert cross_val_score(pipeline, x[:, None], y).min() > 0.9
    search = GridSearchCV(BayesianPolynomialRegressor(), {"degree": [0, 1, 5]})
    assert search.fit(x[:, None], y).best_params_ == {"degree": 5}


def test_coefficients_follow_polynomial_features():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(50, 3)), columns=["a", "b", "c"])
    model = BayesianPolynomialRegressor(3).fit(X, rng.normal(size=50) + X.a * X.c)
    features = PolynomialFeatures(3).fit(X)
    assert model.fit_.terms == tuple(features.get_feature_names_out())
    assert_allclose(model.intercept_ + features.transform(X)[:, 1:] @ model.coef_, model.predict(X))


def test_partial_fit_equals_fit():
    x, y = wave()
    weights = np.where(np.arange(60) < 30, 1 + x, 1)
    model = BayesianPolynomialRegressor().partial_fit(x[:30, None], y[:30], weights[:30])
    model.partial_fit(x[30:, None], y[30:])
    assert_same_fit(model.fit_, bp.fit(x, y, weights=weights), x)
    assert np.isfinite(model.predict(x[:, None], return_std=True)).all()


def test_the_std_is_that_of_new_observations_even_at_the_edges():
    errors = []
    for seed in range(100):
        x, y = wave(20, seed=seed)
        edges = np.array([x.min(), x.max()])
        mean, std = BayesianPolynomialRegressor().fit(x[:, None], y).predict(edges[:, None], True)
        assert (std < 0.4).all()
        errors += [
            (np.sin(5 * edges) + np.random.default_rng(seed + 999).normal(0, 0.1, 2) - mean) / std
        ]
    assert 0.9 < np.mean(np.abs(errors) < 1.96) <= 0.99


def test_masked_rows_are_never_fitted():
    x, y = wave(30)
    X, masked = np.ma.masked_array(x[:, None]), np.ma.masked_equal(np.append(-999, y[1:]), -999)
    X[20] = np.ma.masked
    model = BayesianPolynomialRegressor().fit(X[:15], masked[:15]).partial_fit(X[15:], masked[15:])
    assert_same_fit(model.fit_, bp.fit(np.delete(x, [0, 20]), np.delete(y, [0, 20])), x)
    with pytest.raises(ValueError, match="masked"):
        model.predict(X)
