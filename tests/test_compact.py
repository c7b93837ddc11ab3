"""Narrow, sparse and memory-mapped columns give what the same numbers give as doubles."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

import plsim
from plsim._core import bindings

pytestmark = pytest.mark.filterwarnings("ignore::plsim.ExtrapolationWarning")
N, Q = 320, 13_500
TERMS = ["z0", "z3", "x0", "x1", "x2", "x700", f"x{Q - 1}"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    Z, X = rng.normal(size=(N, 4)), rng.binomial(2, 0.15, (N, Q)).astype(np.int8)
    X[:, 1] = np.where(rng.random(N) < 0.7, X[:, 0], X[:, 1])
    X[:, 5], X[:, 6] = 1, X[:, 7]
    mean = 2 * np.sin(Z[:, 0] - Z[:, 1]) + 1.5 * X[:, 0] - 1.5 * X[:, -1]
    return mean + 0.5 * rng.normal(size=N), Z, X


def assert_same(one, other, terms=TERMS, **request):
    assert one._solution.problem.data.compact is not None
    assert other._solution.problem.data.compact is None
    assert_allclose(np.r_[one.alpha, one.beta], np.r_[other.alpha, other.beta], atol=1e-7)
    first, second = one.infer(terms, **request), other.infer(terms, **request)
    assert_allclose(first.conf_int(), second.conf_int(), atol=1e-5)
    assert first.notes == second.notes


def mapped(values, path):
    np.save(path / "X.npy", values)
    return np.load(path / "X.npy", mmap_mode="r+")


FORMS = {
    "int8": lambda X, _: X,
    "uint8 by column": lambda X, _: np.asfortranarray(X, np.uint8),
    "int16": lambda X, _: X.astype(np.int16),
    "float32": lambda X, _: X.astype(np.float32),
    "mapped": mapped,
    "mapped doubles by column": lambda X, path: mapped(np.asfortranarray(X, float), path),
    "csr": lambda X, _: sparse.csr_array(X),
    "coo": lambda X, _: sparse.coo_matrix(X.astype(float)),
    "pandas": lambda X, _: pd.DataFrame(X),
    "polars": lambda X, _: pl.DataFrame(X, orient="row"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_result_of_doubles(data, form, tmp_path):
    y, Z, X = data
    stored = FORMS[form](X, tmp_path)
    fit, plain = plsim.fit(y, Z, stored), plsim.fit(y, Z, X.astype(float))
    assert_same(fit, plain)
    assert np.flatnonzero(fit.beta).tolist() == [0, Q - 1]
    assert_allclose(fit.predict(Z, stored), plain.fitted_values, atol=1e-6)
    assert_same(pickle.loads(pickle.dumps(fit)), plain)


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(
    "case", ["weights", "cluster", "binomial", "no index", "smooth", "outlier", "gap", "shrunken"]
)
def test_options_work_on_compact_columns(data, store, case):
    (y, Z, X), rng, options, terms = data, np.random.default_rng(1), {}, TERMS
    match case:
        case "weights":
            options = {"weights": rng.uniform(0.5, 2, N)}
        case "cluster":
            options = {"cluster": np.arange(N) // 4}
        case "binomial":
            y, options = rng.random(N) < expit(2 * y), {"family": "binomial"}
        case "no index":
            Z, terms = None, TERMS[2:]
        case "smooth":
            X = np.column_stack([X[:, :2], rng.integers(50, size=N), X[:, 3:]]).astype(np.int8)
            y, options = y + np.cos(X[:, 2] / 8), {"smooth": "x2"}
        case "outlier":
            Z = np.vstack([[30, 0, 0, 0], Z[1:]])
        case "gap":
            y, options = np.r_[np.nan, y[1:]], {"missing": "drop"}
        case "shrunken":
            y, options = rng.poisson(np.exp(y / 3)), {"family": "poisson", "refit": False}
    fit, plain = (plsim.fit(y, Z, form, **options) for form in (store(X), X.astype(float)))
    assert_same(fit, plain, terms)
    effects = [f.marginal_effects("x0").conf_int() for f in (fit, plain)]
    assert_allclose(*effects, atol=1e-5)


def test_a_tall_sparse_matrix_is_fitted_through_a_pilot():
    rng = np.random.default_rng(2)
    Z, X = rng.normal(size=(8000, 3)), sparse.random(8000, 4200, 0.01, "csr", random_state=0)
    y = np.sin(2 * Z[:, 0] - Z[:, 1]) + 3 * X[:, [0]].toarray()[:, 0] + 0.3 * rng.normal(size=8000)
    assert_same(plsim.fit(y, Z, X), plsim.fit(y, Z, X.toarray()), ["z0", "x0", "x1"])


@pytest.mark.parametrize("nodes", [[1, 4, 5, 9000], range(1, Q + 4, 3)])
def test_an_implicit_score_gives_the_regressions_of_the_formed_one(data, nodes):
    y, Z, X = data
    model = plsim.fit(y, Z, X, weights=1 + np.arange(N) % 3)._working.model
    scores, nodes = model.scores(), np.array(nodes, np.intc)
    linear = model.scores_of(model.columns(np.arange(4, Q + 4)))
    found = [
        bindings.Regressor(W, model.free_columns).regress(
            nodes, 0.24, True, False, bindings.Control()
        )
        for W in (scores.matrix(), np.hstack([scores.held, linear]))
    ]
    assert scores.implicit == Q
    assert_allclose(found[0][0], found[1][0], atol=1e-7)


def test_threads_change_no_number(data):
    one, two = (plsim.fit(*data, n_jobs=k).infer(TERMS).conf_int() for k in (1, 2))
    assert_array_equal(one, two)


def test_many_responses_share_compact_columns(data):
    y, Z, X = data
    Y = np.column_stack([y, np.r_[np.nan, y[1:]]])
    tables = [plsim.fit_many(Y, Z, x, terms=TERMS, missing="drop") for x in (X, X.astype(float))]
    assert_allclose(*(table.ci_high for table in tables), atol=1e-5)
    assert tables[0].error.isna().all()


def test_no_copy_in_doubles_is_made(data):
    tracemalloc.start()
    plsim.fit(*data).infer(TERMS).summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.8 * 8 * N * Q


def test_later_changes_to_the_input_do_not_reach_the_fit(data, tmp_path):
    y, Z, X = data
    own, on_disk = X.copy(), mapped(X, tmp_path)
    fit, from_disk = plsim.fit(y, Z, own), plsim.fit(y, Z, on_disk)
    own[:] = own[::-1]
    assert_array_equal(fit.infer(TERMS).estimate, plsim.fit(y, Z, X).infer(TERMS).estimate)
    on_disk[:] = own
    with pytest.raises(ValueError, match="memory-mapped X has changed"):
        from_disk.infer(TERMS)


def test_a_gap_in_single_precision_columns_is_named(data):
    y, Z, X = data
    X = X.astype(np.float32)
    X[300, 13_000] = np.nan
    with pytest.raises(ValueError, match=r"1 of 320 rows .* 'x13000'"):
        plsim.fit(y, Z, X)
    with pytest.raises(ValueError, match=r"1 of 320 rows .* 'x13000'"):
        plsim.fit(y, Z, X, missing="drop").predict(Z, X)


def test_regressions_that_use_many_implicit_columns_are_formed_in_parts():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.3, (4000, 3000)).astype(np.int8)
    model = plsim.fit(X[:, 0] + rng.normal(size=len(X)), None, X)._working.model
    scores, nodes = model.scores(), np.arange(9, dtype=np.intc)
    found = [
        bindings.Regressor(W, model.free_columns).regress(
            nodes, 0.027, True, False, bindings.Control()
        )
        for W in (scores.matrix(), scores.take(np.arange(3000)))
    ]
    assert scores.implicit
    assert (found[0][1] < 0.85 * len(X)).all()  # so hundreds of columns were chosen for each
    assert_allclose(found[0][0], found[1][0], atol=1e-7)
    assert_allclose(found[0][4], found[1][4], atol=1e-10)
