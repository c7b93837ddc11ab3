"""Formulas against design matrices built by hand, and against statsmodels."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import plsim
from plsim.data.formulas.preparation import prepare_formula
from plsim.data.options import DataOptions

N = 160
rng = np.random.default_rng(2)
COLUMNS = {name: rng.normal(size=N) for name in ("z1", "z2", "x")}
COLUMNS |= {"w": rng.uniform(1, 3, N), "site": rng.choice(["b", "c", "a"], N).tolist()}
COLUMNS["g"] = np.arange(N) % 8
COLUMNS["y"] = np.sin(COLUMNS["z1"] - COLUMNS["z2"]) + COLUMNS["x"] + 0.3 * rng.normal(size=N)
DATA = pd.DataFrame(COLUMNS)
both = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])


def cube(values):
    return values**3


@both
def test_a_formula_equals_the_matrices_made_by_hand(make):
    fit = plsim.fit_formula("y ~ log(w) + x + C(site) + x:w | z1 + I(2 * z2)", make(COLUMNS))
    d = DATA
    X = np.column_stack([np.log(d.w), d.x, d.site == "b", d.site == "c", d.x * d.w])
    expected = plsim.fit(d.y, np.column_stack([d.z1, 2 * d.z2]), X)
    assert fit.names == ("z1", "I(2 * z2)", "log(w)", "x", "C(site)[T.b]", "C(site)[T.c]", "x:w")
    assert_allclose(fit.infer().conf_int(), expected.infer().conf_int(), atol=1e-9)


@both
@pytest.mark.parametrize(
    "terms",
    ["x * site", "site + x:site", "x:site + w", "site * C(g)", "C(site, Sum) + np.sqrt(w) + z1"],
)
def test_linear_formulas_agree_with_statsmodels(make, terms):
    fit = plsim.fit_formula(f"y ~ {terms}", make(COLUMNS), lam=0)
    expected = smf.ols(f"y ~ {terms}", DATA).fit()
    assert fit.q == expected.df_model
    assert_allclose(fit.fitted_values, expected.fittedvalues, atol=1e-7)
    assert_allclose(fit.predict(make(COLUMNS)[3:4]), expected.fittedvalues[3:4], atol=1e-7)


@both
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + site | z1 + z2",
        "y ~ center(x) * site + poly(w, 2) + C(g) | scale(z1) + z2",
        "y ~ site + bs(w, df=4) + cube(x) | z1 + z2",
        "y ~ {x.map(lambda v: v**2)} + C(site, Treatment('b')) | z1 + z2",
        "exp(y / 9) ~ 1 | z1 + z2 + site",
    ],
)
def test_prediction_replays_the_coding(make, formula):
    fit = plsim.fit_formula(formula, make(COLUMNS), lam=0, context={"cube": cube})
    fit = pickle.loads(pickle.dumps(fit))
    rows = np.flatnonzero(DATA.site == "c")[:5]
    new = DATA.iloc[rows, ::-1].drop(columns="y")
    for frame in (new, pl.from_pandas(new), new.to_dict("list")):
        assert_allclose(fit.predict(frame), fit.fitted_values[rows])
    assert fit.predict_interval(new).estimate.shape == (5,)


@pytest.mark.parametrize(
    ("formula", "options", "index", "linear"),
    [
        ("y ~ . - site | z1 + exp(z2)", {}, "z1 exp(z2)", "x w g"),
        ("y ~ x + site | .", {"weights": "w", "cluster": "g"}, "z1 z2", "x site[T.b] site[T.c]"),
        ("center(y) ~ . - site - g + log(w) | z1", {}, "z1", "z2 x w log(w)"),
        ("y ~ 0 + site | z1 + z2 - 1", {}, "z1 z2", "site[T.b] site[T.c]"),
        ("y ~ 0 + C(site) | z1", {}, "z1", "C(site)[T.b] C(site)[T.c]"),
        ("y ~ 1 | z1", {}, "z1", ""),
        ("y ~ x | 1", {}, "", "x"),
    ],
)
def test_which_columns_each_part_gets(formula, options, index, linear):
    fit = plsim.fit_formula(formula, DATA, **options)
    assert (" ".join(fit.names[: fit.p]), " ".join(fit.names[fit.p :])) == (index, linear)


def test_columns_labelled_by_integers():
    data = pd.DataFrame(DATA[["x", "w", "z1", "y"]].to_numpy())
    assert plsim.fit_formula("`3` ~ . | `2`", data).names == ("2", "0", "1")


def test_a_term_stands_for_all_its_columns():
    fit = plsim.fit_formula("y ~ x * C(site) + poly(w, 2) | z1 + z2", DATA, unpenalized="site")
    dummies = ["C(site)[T.b]", "C(site)[T.c]"]
    assert fit.infer("site").names.tolist() == fit.infer("C(site)").names.tolist() == dummies
    assert fit.infer("site").sparse.all()
    assert fit.infer("x:C(site)").names.tolist() == [f"x:{name}" for name in dummies]
    assert fit.infer("poly(w, 2)").names.tolist() == ["poly(w, 2)[1]", "poly(w, 2)[2]"]


def test_every_term_of_several_columns_is_known_by_its_text():
    formula = "y ~ bs(w, df=4) + site + C(g):x | poly(z1, 2) + z2"
    names = prepare_formula(formula, DATA, {}, DataOptions()).names
    spans = {"poly(z1, 2)": (0, 2), "bs(w, df=4)": (3, 7), "site": (7, 9), "C(g):x": (9, 17)}
    assert {term: names.factors[term] for term in spans} == {
        term: tuple(range(*span)) for term, span in spans.items()
    }


@both
def test_weights_and_clusters_may_name_columns(make):
    fit = plsim.fit_formula("y ~ x | z1 + z2", make(COLUMNS), weights="w", cluster="g")
    expected = plsim.fit(DATA.y, DATA[["z1", "z2"]], DATA.x, weights=DATA.w, cluster=DATA.g)
    assert_array_equal(fit.infer().conf_int(), expected.infer().conf_int())


@both
def test_incomplete_rows_are_never_dropped_in_silence(make):
    x, site = DATA.x.mask(DATA.index == 2).to_numpy(), [None, *COLUMNS["site"][1:]]
    data = make(COLUMNS | {"x": x, "site": site, "g": np.full(N, np.nan)})
    formula = "y ~ center(x) + C(site) + log(w - 1.1) | z1 + z2"
    with pytest.raises(ValueError, match=r"2 of 160 rows with missing.*'x', 'site'; missing="):
        plsim.fit_formula(formula, data)
    with pytest.raises(ValueError, match=r"missing.*'log\(w - 1.1\)'"):
        plsim.fit_formula(formula, DATA)
    fit = plsim.fit_formula(formula, data, missing="drop")
    rows = np.setdiff1d(np.flatnonzero(DATA.w > 1.1), [0, 2])
    assert_array_equal(fit.rows, rows)
    assert_allclose(fit.beta, plsim.fit_formula(formula, DATA.iloc[rows]).beta)
    assert sum("Dropped" in note for note in fit.notes) == 2
    with pytest.raises(ValueError, match="new data have 2 of 160 rows"):
        fit.predict(data)


def test_a_category_that_a_transform_leaves_missing_is_not_the_baseline():
    context = {"cut": lambda values: pd.cut(values, [1.2, 2, 3])}
    fit = plsim.fit_formula("y ~ cut(w) | z1 + z2", DATA, context=context, missing="drop")
    assert_array_equal(fit.rows, np.flatnonzero(DATA.w > 1.2))


@both
@pytest.mark.parametrize("term", ["site", "C(site)", "x:site"])
def test_an_unseen_level_is_an_error(make, term):
    fit = plsim.fit_formula(f"y ~ {term} | z1 + z2", DATA)
    with pytest.raises(ValueError, match=r"site.* holds 'd', unseen.*'a', 'b', 'c'"):
        fit.predict(make(COLUMNS | {"site": ["d"] * N}))


def test_awkward_names_and_types():
    data = DATA.rename(columns={"w": "body mass", "x": "scale", "z1": "a.b"}).convert_dtypes()
    data["k"], data["day"] = np.int8(100 + DATA.g), pd.date_range("2020-01-01", periods=N)
    data["site"] = pd.Categorical(DATA.site, ["unused", "c", "b", "a"])
    formula = "y ~ log(`body mass`) + exp(scale) + I(k * k) + {day.dt.month} + C(site) | a.b + z2"
    fit = plsim.fit_formula(formula, data, lam=0)
    d, k = DATA, 100 + DATA.g
    X = [np.log(d.w), np.exp(d.x), k * k, data.day.dt.month, d.site == "b", d.site == "a"]
    assert_allclose(fit.beta, plsim.fit(d.y, d[["z1", "z2"]], np.transpose(X), lam=0).beta, 1e-6)
    assert_allclose(fit.predict(data), fit.fitted_values)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("x | z1", {}, "a formula reads"),
        ("y ~ x | z1 | z2", {}, "a formula reads"),
        ("y + w ~ x | z1", {}, "one response"),
        ("y ~ (x | z1", {}, "cannot read"),
        ("y ~ . | .", {}, "not both"),
        ("y ~ x | ", {}, "is empty"),
        ("y ~ 1", {}, "no columns"),
        ("y ~ sight | z1", {}, "unknown column 'sight'.*'site'"),
        ("y ~ log(v) | z1", {}, "unknown column 'v'"),
        ("y ~ root(w) | z1", {}, "root"),
        ("y ~ log(site) | z1", {}, r"log\(site\)"),
        ("y ~ log(typo) | z1", {}, "'typo' holds 'x' in row 1"),
        ("y ~ typo:x | z1", {}, "'typo' holds 'x' in row 1"),
        ("y ~ typo | z1", {}, "'typo' holds 'x' in row 1"),
        ("site ~ x | z1", {}, "'site' holds '.' in row 0"),
        ("y ~ x + z1 | z1", {}, "both the index and the linear part hold 'z1'"),
        ("exp(y) ~ x + y | z1", {}, "response 'y' is also among the columns"),
        ("y ~ x | site", {}, "only 3 values"),
        ("y ~ x | z1", {"weights": "v"}, "unknown column 'v'"),
        ("y ~ x | z1", {"weights": DATA.w[::-1]}, "row index of weights"),
        ("y ~ x | z1", {"penalti": "mcp"}, "unknown option 'penalti'.*'penalty'"),
    ],
)
def test_bad_formulas_name_their_cause(formula, options, message):
    data = DATA.assign(typo=["1", "x", *DATA.w[2:].astype(str)])
    with pytest.raises(ValueError, match=message):
        plsim.fit_formula(formula, data, **options)
