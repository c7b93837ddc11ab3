"""The estimator keeps scikit-learn's contract and plsim.fit's numbers."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)
from sklearn.utils.validation import check_is_fitted

import plsim
from plsim import PLSIMClassifier, PLSIMRegressor

pytestmark = pytest.mark.filterwarnings("ignore::plsim.ExtrapolationWarning")
rng = np.random.default_rng(3)
X = rng.normal(size=(150, 6))
y = 2 * np.sin(X[:, 1] - X[:, 4]) + X[:, 0] + 0.3 * rng.normal(size=150)
COLUMNS = dict(zip("abcdef", X.T, strict=True)) | {"site": rng.choice(["u", "v"], 150).tolist()}
INDEX, LINEAR = [1, 2, 4], [0, 3, 5]
EXEMPT = {
    f"check_sample_weight_equivalence_on_{kind}_data": "sampling weights are not repeated rows"
    for kind in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [PLSIMRegressor, PLSIMClassifier])
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator(), expected_failed_checks=EXEMPT, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert len(results) > 40
    check_dataframe_column_names_consistency(estimator.__name__, estimator())


@pytest.mark.parametrize(
    "chosen", [INDEX, [-2, 1, 2], ["x1", "x2", "x4"], np.isin(range(6), INDEX)]
)
def test_the_numbers_are_those_of_fit(chosen):
    weights, cluster = np.linspace(1, 2, 150), np.arange(150) // 3
    model = PLSIMRegressor(chosen, penalty="mcp", unpenalized=3, anchor=4)
    model = pickle.loads(pickle.dumps(model.fit(X, y, sample_weight=weights, cluster=cluster)))
    parts = X[:, INDEX], X[:, LINEAR]
    expected = plsim.fit(
        y, *parts, penalty="mcp", unpenalized="x1", anchor="z2", weights=weights, cluster=cluster
    )
    assert model.fit_.names == ("x1", "x2", "x4", "x0", "x3", "x5")
    assert_array_equal(model.alpha_, expected.alpha)
    assert_array_equal(model.beta_, expected.beta)
    assert_array_equal(model.predict(X), expected.predict(*parts))
    assert_array_equal(model.infer(0).conf_int(), expected.infer("x0").conf_int())


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_names_and_categories(make):
    data = make(COLUMNS)
    model = PLSIMRegressor(["b", "e"], unpenalized=6).fit(data, y)
    assert model.fit_.names == ("b", "e", "a", "c", "d", "f", "site[T.v]")
    assert model.feature_names_in_.tolist() == list(COLUMNS)
    assert model.beta_[-1] != 0
    assert_allclose(model.predict(data), model.fit_.fitted_values)
    unnamed = PLSIMRegressor(INDEX).fit(make(X), y)
    assert_array_equal(unnamed.predict(make(X)), PLSIMRegressor(INDEX).fit(X, y).predict(X))


def test_labels_that_are_not_text_are_matched_too():
    data = pd.DataFrame(X, columns=range(2020, 2026))
    model = PLSIMRegressor(INDEX).fit(data, y)
    assert_array_equal(model.predict(data.iloc[:, ::-1]), model.predict(data))


def test_all_or_none_in_the_index():
    assert PLSIMRegressor().fit(X, y).fit_.p == 6
    assert PLSIMRegressor([]).fit(X, y).fit_.p == 0


@pytest.mark.parametrize(
    ("chosen", "message"), [("b", "unknown.*'b'"), ([6], "0 to 5"), ([True], r"shape \(1,\)")]
)
def test_bad_index_features(chosen, message):
    with pytest.raises(ValueError, match=message):
        PLSIMRegressor(chosen).fit(X, y)


def test_a_failed_fit_leaves_the_estimator_as_it_was():
    model, other = PLSIMRegressor(INDEX), pd.DataFrame(COLUMNS)
    with pytest.raises(ValueError, match="constant"):
        model.fit(X, 0 * y)
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
    expected = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match="constant"):
        model.set_params(index_features=LINEAR).fit(other, 0 * y)
    assert np.flatnonzero(model.index_mask_).tolist() == INDEX
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(model.predict(X), expected)


def test_a_subclass_may_add_parameters_and_fix_others():
    class Shrunken(PLSIMRegressor):
        def __init__(self, lam=0.1, label="mine"):
            super().__init__(INDEX, penalty="lasso", lam=lam, refit=False)
            self.label = label

    expected = PLSIMRegressor(INDEX, penalty="lasso", lam=0.05, refit=False).fit(X, y)
    assert_array_equal(clone(Shrunken(0.05)).fit(X, y).beta_, expected.beta_)


def test_one_weight_stands_for_every_row():
    expected = PLSIMRegressor(INDEX).fit(X, y).beta_
    for weight in (3, 0.5, np.float32(2), np.array(2.0)):
        assert_allclose(PLSIMRegressor(INDEX).fit(X, y, sample_weight=weight).beta_, expected)
    for weight in (0, -1, np.nan):
        with pytest.raises(ValueError, match="weight"):
            PLSIMRegressor(INDEX).fit(X, y, sample_weight=weight)


def test_model_selection_finds_the_true_index():
    pipeline = make_pipeline(StandardScaler(), PLSIMRegressor())
    search = GridSearchCV(pipeline, {"plsimregressor__index_features": [[], LINEAR, INDEX]})
    assert search.fit(X, y).best_index_ == 2
    assert cross_val_score(PLSIMRegressor(["b", "e"]), pd.DataFrame(COLUMNS), y).mean() > 0.85


def test_importing_plsim_loads_no_extra():
    extras = {"sklearn", "pandas", "narwhals", "formulaic", "joblib", "matplotlib", "rich"}
    code = f"import sys; from plsim import *; sys.exit(str({extras} & set(sys.modules)))"
    run = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    assert run.stderr.strip() == "set()"


def test_the_classifier_is_the_binomial_fit():
    labels = np.where(y > np.random.default_rng(0).logistic(size=150), "yes", "no")
    model = PLSIMClassifier(INDEX).fit(X, labels, cluster=np.arange(150) // 3)
    fit = plsim.fit(
        labels, X[:, INDEX], X[:, LINEAR], family="binomial", cluster=np.arange(150) // 3
    )
    assert_allclose(model.predict_proba(X)[:, 1], fit.fitted_values)
    assert_array_equal(model.predict(X), np.where(fit.fitted_values > 0.5, "yes", "no"))
    assert_allclose(model.infer().conf_int(), fit.infer().conf_int())


def test_the_regressor_takes_families_curves_and_effects():
    counts = np.random.default_rng(0).poisson(np.exp(y / 2))
    given = {"offset": X[:, 2] / 9, "absorb": np.arange(150) % 6}
    model = PLSIMRegressor(INDEX, family="poisson", smooth=[3]).fit(X, counts, **given)
    fit = plsim.fit(counts, X[:, INDEX], X[:, LINEAR], family="poisson", smooth="x1", **given)
    assert_allclose(model.predict(X, **given), fit.fitted_values)
