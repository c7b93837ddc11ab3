"""What the choice of columns, and the columns left out, add to bands and predictions."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import plsim
from plsim.simulation import SCENARIOS, Design, Method, draw, random_scenario

pytestmark = pytest.mark.filterwarnings(
    "ignore::plsim.ConvergenceWarning", "ignore::plsim.ExtrapolationWarning"
)


def test_optimism_is_that_of_dropping_each_fold():
    rng = np.random.default_rng(5)
    X = rng.standard_normal((100, 150))
    y = X[:, :8] @ np.linspace(0.3, 0.8, 8) + rng.standard_normal(100)
    fit, folds = plsim.fit(y, X=X), np.empty(100, int)
    folds[fit._working.model.order] = np.random.default_rng(0).permutation(100) % 10
    squares, design = np.empty((2, 100)), sm.add_constant(X)
    for fold in range(10):
        kept = folds != fold
        for own, beta in zip(squares, (plsim.fit(y[kept], X=X[kept]).beta, fit.beta), strict=True):
            columns = design[:, np.append(True, beta != 0)]
            own[~kept] = (y - sm.OLS(y[kept], columns[kept]).fit().predict(columns))[~kept] ** 2
    anew, present = np.minimum(squares, np.quantile(squares[0], 0.975)).mean(axis=1) / y.var()
    assert anew > 1.1 * present
    assert_allclose(fit._reselection.optimism, anew - present, rtol=1e-3)


def test_a_clear_choice_costs_next_to_nothing():
    assert plsim.fit(*draw("low", 0)[:3])._reselection == (0, 0)
    fit = plsim.fit(*Design(300, 5, 200, "sine", sigma=0.1)(0)[:3])
    assert max(fit._reselection) < 0.02 * fit._working.model.noise_variance


def test_neither_the_order_of_rows_nor_threads_matter():
    sample, order = draw("wide_confounders", 1), np.random.default_rng(0).permutation(200)
    found = plsim.fit(*sample[:3], n_jobs=1)._reselection
    assert found.optimism > 0
    assert_allclose(plsim.fit(*(part[order] for part in sample[:3]), n_jobs=2)._reselection, found)


@pytest.mark.parametrize("number", [7001, 7146])
def test_new_clusters_are_covered_where_chance_columns_fit_the_old_ones(number):
    """Without the reselection, each covers about 75% of the time."""
    scenario, covered = random_scenario(number)[0], []
    for seed in range(100, 130):
        sample, fresh = scenario(seed), scenario(seed + 1000)
        fit = Method(infer_options={"terms": [0]}).infer(sample).fit
        for kind, truth in (("mean", fresh.predictor), ("observation", fresh.y)):
            band = fit.predict_interval(fresh.Z, fresh.X, kind=kind)
            covered.append(np.mean((band.low < truth) & (truth < band.high)))
    assert np.reshape(covered, (-1, 2)).mean(axis=0).min() >= 0.9


@pytest.mark.parametrize("name", ["panel_wide", "binary_wide", "count_wide", "curved_control_wide"])
def test_it_stays_below_the_noise_in_every_kind_of_model(name):
    for seed in range(3):
        fit = Method(infer_options={"terms": [0]}).infer(draw(name, seed)).fit
        model = fit._link_model.model
        assert max(fit._reselection) < 0.5 * model.noise_variance / model.weights.mean()


def test_the_intercept_allows_for_omitted_columns_far_from_zero():
    """Without that, under a tenth of these bands hold."""
    held, at = [], np.linspace(-1, 1, 9)
    for sample in map(SCENARIOS["wide_confounders"], range(40)):
        fit = plsim.fit(sample.y + 2 * sample.beta.sum(), sample.Z, sample.X + 2)
        band = fit.link_band(np.sign(fit.alpha @ sample.alpha) * at, simultaneous=True)
        held.append(((band.low < sample.link(at)) & (sample.link(at) < band.high)).all())
    assert np.mean(held) >= 0.8


def test_a_gamma_link_is_not_dragged_down_by_many_columns():
    """Maximum likelihood alone is about 0.15 too low."""
    scenario = replace(SCENARIOS["gamma"], beta=np.zeros(120))
    bands = (plsim.fit(*scenario(seed)[:3], family="gamma").link_band([0]) for seed in range(60))
    assert abs(np.mean([band.estimate for band in bands]) - scenario.link(0)) < 0.08
