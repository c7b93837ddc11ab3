"""Smooth terms, and the checks of the model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

import plsim
from plsim.simulation import Method, draw
from plsim.support.splines import NaturalSplines

pytestmark = pytest.mark.filterwarnings("ignore::plsim.ExtrapolationWarning")
N = 800
rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    rng.normal(size=(N, 7)), columns=["z1", "z2", "z3", "z4", "dose", "age", "other"]
)
BASE = 2 * np.sin(DATA.z1 - DATA.z2) + 0.5 * DATA.dose + 0.5 * rng.normal(size=N)
INDEX, LINEAR = DATA[["z1", "z2", "z3", "z4"]], DATA[["dose", "age", "other"]]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 30))
def test_the_splines_are_scipys(seed, count):
    rng = np.random.default_rng(seed)
    knots, at = np.cumsum(rng.uniform(0.05, 1, count)), rng.uniform(-2, count, 50)
    splines, peer = NaturalSplines(knots), CubicSpline(knots, np.eye(count), bc_type="natural")
    inside = np.clip(at, knots[0], knots[-1])
    values, slopes = peer(inside) + (at - inside)[:, None] * peer(inside, 1), peer(inside, 1)
    coef, weights = rng.normal(size=count), rng.normal(size=50)
    assert_allclose(splines.values(at), values, atol=1e-9)
    assert_allclose(splines.curve(coef, at), [values @ coef, slopes @ coef], atol=1e-9)
    assert_allclose(splines.totals(at, weights), weights @ values, atol=1e-9)
    assert_allclose(splines.totals(at, weights, derivative=True), weights @ slopes, atol=1e-9)


def test_a_curve_is_found_and_its_row_is_the_average_slope():
    y = BASE + np.cos(DATA.age) + np.exp(DATA.age / 2)
    fit = plsim.fit(y, INDEX, LINEAR, smooth=["age", "other"])
    assert (fit.names[4:], len(fit.beta), fit.path.coef.shape[1]) == (
        ("dose", "age", "other"),
        3,
        7,
    )
    low, high = fit.infer("age").conf_int()[0]
    assert low < np.mean(np.exp(DATA.age / 2) / 2 - np.sin(DATA.age)) < high
    assert fit.marginal_effects("age").estimate[0] == pytest.approx((low + high) / 2, abs=1e-5)
    assert fit.linearity_test("age").p_value < 1e-10 < 0.05 < fit.linearity_test("other").p_value
    at = np.array([-2, -1, 1, 2.0])
    curve = fit.response_curve("age", at, reference=0)
    assert_allclose(curve.estimate, np.cos(at) + np.exp(at / 2) - 2, atol=0.25)
    assert_allclose(fit.predict(DATA), fit.fitted_values)
    ax = fit.plot.smooth("age", pytest.importorskip("matplotlib.figure").Figure().subplots())
    assert_allclose(ax.lines[0].get_ydata(), fit.response_curve("age").estimate)
    formula = plsim.fit_formula("y ~ dose + s(age) + s(other) | z1+z2+z3+z4", DATA.assign(y=y))
    assert_allclose(formula.infer().conf_int(), fit.infer().conf_int())


def test_a_curve_gets_the_knots_that_seasons_need():
    season = np.sin(np.linspace(0, 12 * np.pi, N))
    X = LINEAR.assign(dose=DATA.dose + season, age=np.arange(N))
    result = plsim.fit(BASE + 2 * season, INDEX, X, smooth="age").infer("dose")
    low, high = result.conf_int()[0]
    assert low < 0.5 < high


@pytest.mark.parametrize(
    ("smooth", "message"), [("z1", "index"), ("flag", "values"), ("nope", "unknown")]
)
def test_what_cannot_be_smooth(smooth, message):
    with pytest.raises(ValueError, match=message):
        plsim.fit(BASE, INDEX, LINEAR.assign(flag=DATA.age > 0), smooth=smooth)


def persistent(values):
    return values.rolling(8, min_periods=1).sum() / 8**0.5


@pytest.mark.parametrize(
    ("name", "missed", "columns", "remedy"),
    [
        ("curved", 0.3 * DATA.age**2, {"age"}, {"smooth": "age"}),
        ("second_index", 0.4 * DATA.z3 * DATA.z4, {"z3", "z4"}, None),
        (
            "serial",
            0.5 * persistent(pd.Series(rng.normal(size=N))),
            {"other"},
            {"time": np.arange(N)},
        ),
    ],
)
def test_each_check_names_its_columns_and_is_mended(name, missed, columns, remedy):
    X = LINEAR.assign(other=persistent(DATA.other))
    fit = plsim.fit(BASE + missed, INDEX, X)
    found, place = fit.check(), fit.check().names.index(name)
    assert np.flatnonzero(found.p_value < 0.01).tolist() == [place]
    assert set(found.columns[place]) == columns
    assert found.notes[0] in fit.summary().notes
    assert found.notes[0] in fit.infer().summary().notes
    if remedy:
        assert f"{next(iter(remedy))}=" in found.notes[0]
        assert plsim.fit(BASE + missed, INDEX, X, **remedy).check().notes == []


def test_fit_and_infer_do_not_run_the_checks(monkeypatch):
    monkeypatch.delattr("plsim.api.model.run_checks")
    assert plsim.fit(BASE, INDEX, LINEAR).infer().conf_int().shape == (7, 2)


def test_rows_sorted_by_the_response_are_no_series():
    order = np.argsort(BASE.to_numpy())
    assert plsim.fit(BASE[order], INDEX.iloc[order], LINEAR.iloc[order]).check().notes == []


@pytest.mark.parametrize("name", ["low", "costs", "count_low", "few_clusters"])
def test_study_of_the_checks_level(name):
    p_values = [Method().infer(draw(name, seed)).fit.check().p_value for seed in range(150)]
    assert (np.mean(np.less(p_values, 0.05), axis=0) < 0.05 + 2.5 * 0.018).all()


def test_curves_serve_many_responses_and_the_refit_for_empty_cells():
    counts = np.random.default_rng(0).poisson(np.exp((BASE + np.cos(DATA.age)) / 2))
    options = {"family": "poisson", "smooth": "age", "absorb": np.arange(N) // 4}
    table = plsim.fit_many(counts[:, None], INDEX, LINEAR, **options)
    assert_allclose(
        table.ci_low,
        plsim.fit(counts, INDEX, LINEAR, **options).infer().conf_int()[:, 0],
        atol=1e-6,
    )

    a, b = np.arange(N) % 3, np.arange(N) // 3 % 3
    data = DATA.assign(a=a, b=b, y=BASE + np.cos(DATA.age) + (a == 2) * (b == 2))[
        (a > 0) | (b != 1)
    ]
    test = (
        plsim.fit_formula("y ~ s(age) + dose + C(a) * C(b) | z1 + z2", data)
        .infer()
        .wald_test("C(a):C(b)")
    )
    assert (test.df, test.p_value < 1e-6) == (3, True)
