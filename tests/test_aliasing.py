"""Columns that the data cannot tell apart are found, and only those."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import plsim
from plsim.data.assembly import prepare

SHAPES = {"small": (60, 14), "tall": (20_000, 14), "wide": (60, 300), "large": (700, 600)}
shapes = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)


def aliased(X):
    return prepare(np.arange(len(X)), None, X).aliased.tolist()


def normal(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@shapes
def test_close_columns_are_not_aliased(shape):
    X = normal(shape)
    X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    X[:, 2:4] = np.eye(len(X), 2, k=-7)  # rare dummies, which a sample of rows misses
    assert aliased(X) == []


@shapes
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_constants_repeats_and_full_sets_of_dummies(shape, dtype):
    X = normal(shape)
    X[:, 0] = 0.1
    X[:, 3], X[:, 13] = 2 - 1.7 * X[:, 1], 1e9 * X[:, 1]
    X[:, 5:9] = np.eye(4)[np.arange(len(X)) % 4]
    X[:, 10] = X[:, 10] > 0
    assert aliased(X.astype(dtype)) == [0, 1, 3, 5, 6, 7, 8, 13]


def test_a_sum_of_columns_in_a_tall_design():
    X = normal((20_000, 8))
    X[:, 6] = X[:, 1] + 0.01 * X[:, 4] + 1e6
    assert aliased(X) == [1, 4, 6]


def test_scattered_dummies_in_a_wide_design():
    X = normal((60, 300))
    X[:, [5, 100, 250]] = np.eye(3)[np.arange(60) % 3] * [1, 2, -1]
    assert aliased(X) == [5, 100, 250]


def test_a_set_of_dummies_among_more_markers_than_rows():
    X = normal((60, 300)) > 0
    X[:, 40:43] = np.eye(3)[np.arange(60) % 3]
    assert aliased(X) == [40, 41, 42]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.integers(0, 10**6), st.sampled_from([12, 20, 900]), st.integers(1, 9))
def test_aliased_columns_are_those_that_add_no_rank(seed, n, d):
    rng = np.random.default_rng(seed)
    X = (rng.random((n, 6)) < 3 / n) @ rng.choice([0, 0, 0, 1, -1], (6, d))
    full = np.column_stack([X, np.ones(n)])
    rank = np.linalg.matrix_rank(full)
    assert aliased(X) == [
        j for j in range(d) if np.linalg.matrix_rank(np.delete(full, j, 1)) == rank
    ]


@pytest.fixture
def sample():
    Z, X, group = normal((200, 3), 1), normal((200, 5), 2), np.arange(200) % 3
    y = 2 * np.sin(Z[:, 0] - Z[:, 1]) + X[:, 0] + X[:, 1] + 2 * group + 0.3 * normal(200, 3)
    return y, Z, X, group


def test_a_constant_column_leaves_the_others_unaffected(sample):
    y, Z, X, group = sample
    y = y - 2 * group
    clean, result = (plsim.fit(y, Z, x).infer() for x in (X, np.column_stack([X, np.ones(200)])))
    assert (result.std_error[-1], result.p_value[-1]) == (np.inf, 1)
    assert_array_equal(result.conf_int()[-1], [-np.inf, np.inf])
    assert_allclose(result.conf_int()[:-1], clean.conf_int(), atol=1e-8)
    assert "x5" in " ".join(result.notes)


def test_aliased_terms_are_not_estimable_but_are_adjusted_for(sample):
    y, Z, X, group = sample
    fit = plsim.fit(y, Z, np.column_stack([X, -2 * X[:, 1], np.eye(3)[group]]))
    result = fit.infer()
    lost = ["x1", "x5", "x6", "x7", "x8"]
    assert result.names[np.isinf(result.std_error)].tolist() == lost
    assert all(name in " ".join(result.notes) for name in lost)
    assert 0.25 < fit.sigma < 0.37


def test_a_coded_factor_is_estimable(sample):
    y, Z, X, group = sample
    linear = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "group": pd.Categorical(group)})
    assert_allclose(plsim.fit(y, Z, linear).infer("group").estimate, [2, 4], atol=0.2)


def test_differently_named_twins_in_the_two_parts_are_aliased(sample):
    y, Z, X, _ = sample
    index, linear = pd.DataFrame(Z, columns=list("abc")), pd.DataFrame({"d": Z[:, 2], "e": X[:, 0]})
    assert prepare(y, index, linear).aliased.tolist() == [2, 3]


def panel(firms=600, years=5):
    firm, year = np.divmod(np.arange(firms * years), years)
    return firm, year, np.eye(firms, dtype=bool)[firm][:, 1:], np.eye(years)[year][:, 1:]


@pytest.mark.parametrize("controls", [3, 520])
def test_a_column_that_hundreds_of_dummies_explain(controls):
    firm, _, by_firm, _ = panel()
    X = np.column_stack([normal((3000, controls)), by_firm])
    X[:, 1] = normal(600, 1)[firm] + 1e-4 * X[:, 1]
    assert aliased(X) == []
    X[:, 0] = normal(600, 2)[firm]
    assert aliased(X) == [0, *range(controls, controls + 599)]


def test_columns_that_two_sets_of_dummies_explain_together():
    firm, year, by_firm, by_year = panel()
    X = np.column_stack([normal((3000, 4)), by_year, by_firm])
    X[:, 0] = year**2 + 3.0 * (firm == 7)
    X[:, 2] = X[:, 1] + (firm == 9)
    assert aliased(X) == [0, 1, 2, 4, 5, 6, 7, 8 + 6, 8 + 8]


def test_a_dummy_for_a_group_of_levels():
    firm, _, by_firm, _ = panel()
    X = np.column_stack([np.isin(firm, [3, 50, 400]), normal(3000), by_firm])
    assert aliased(X) == [0, 4, 51, 401]


def test_a_covariate_of_a_few_groups_among_more_columns_than_rows():
    X, group = normal((60, 300)), np.arange(60) % 4
    X[:, 10:13], X[:, 99] = np.eye(4)[group][:, 1:], group**2
    assert aliased(X) == [10, 11, 12, 99]


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.integers(0, 10**6))
def test_crossed_factors_are_aliased_where_they_add_no_rank(seed):
    rng = np.random.default_rng(seed)
    dummies = np.hstack([np.eye(k)[rng.integers(k, size=70)][:, 1:] for k in (25, 20)])
    X = np.column_stack([dummies, dummies @ (rng.integers(9, size=43) * (rng.random(43) < 0.2))])
    full = np.column_stack([X, np.ones(70)])
    null = np.linalg.svd(full)[2][np.linalg.matrix_rank(full) :, :-1]
    wide = np.column_stack([X, rng.normal(size=(70, 40))])
    assert aliased(wide) == np.flatnonzero(np.abs(null).max(axis=0, initial=0) > 1e-9).tolist()


@pytest.mark.parametrize("empty", [["ql"], ["ph"], ["pl"], ["qh"], ["ql", "rh"]], ids="".join)
def test_an_interaction_is_tested_on_the_cells_that_occur(empty):
    data = pd.DataFrame({"g": np.resize(list("pqrs"), 240), "h": np.resize(list("hlm"), 240)})
    data["y"] = normal(240) + 0.7 * (data.g + data.h == "sm")
    data = data[~(data.g + data.h).isin(empty)]
    result = plsim.fit_formula("y ~ g * h", data, lam=0).infer(cov="constant")
    cells, additive = (smf.ols(f"y ~ {terms}", data).fit() for terms in ("I(g + h)", "g + h"))
    _, p_value, df = cells.compare_f_test(additive)
    test = result.wald_test("g:h")
    assert (test.df, result.group_test("g:h").df) == (df, df)
    assert test.p_value == pytest.approx(p_value, rel=1e-5)
    with pytest.raises(ValueError, match="cannot be estimated"):
        result.wald_test("g:h", value=1)
