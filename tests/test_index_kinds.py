"""Indices that mislead a linearised fit: many columns, few values, or columns far from zero."""

import numpy as np
import pytest

import plsim
from plsim.simulation.designs import COVARIATES, correlated_normals


def unit(values, width):
    padded = np.append(values, np.zeros(width - len(values)))
    return padded / np.linalg.norm(padded)


def fit_to(link, Z, alpha, rng, **options):
    x = rng.normal(size=len(Z))
    return plsim.fit(link(Z @ alpha) + x + rng.normal(size=len(Z)), Z, x, **options)


def covered(fit, alpha):
    low, high = fit.infer().conf_int()[: len(alpha)].T
    truth = alpha * np.sign(fit.alpha @ alpha)
    return (low <= truth) & (truth <= high)


def step(u):
    return 0.8 * np.tanh(3 * u)


@pytest.mark.parametrize(("n", "p"), [(400, 160), (1000, 120)])
def test_idle_index_columns_are_not_fitted_to_the_noise(n, p):
    alpha, statistics, hits = unit([3, 2, 1.5], p), [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        fit = fit_to(step, rng.normal(size=(n, p)), alpha, rng)
        statistics.append(fit.infer().statistic[3:p])
        hits.append(covered(fit, alpha)[:3])
    assert np.std(statistics) == pytest.approx(1, abs=0.1)  # fitting them all gives 1.4 or more
    assert np.mean(hits) > 0.85


def test_one_step_finds_a_dense_index_of_correlated_columns():
    alpha, hits = unit(np.ones(160), 160), []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        Z = correlated_normals(rng, 800, 160, 0.6, "toeplitz")
        fit = fit_to(lambda u: 4.5 * np.sin(u / 2), Z, alpha, rng)
        assert fit._working.model.is_one_step
        hits.append(covered(fit, alpha))
    assert 0.92 < np.mean(hits) < 0.995


@pytest.mark.filterwarnings("ignore::plsim.ExtrapolationWarning")
def test_means_are_not_those_of_an_overfitted_index():
    alpha, hits = unit([3, 2, 1.5], 100), []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        fit, new = fit_to(step, rng.normal(size=(800, 100)), alpha, rng), rng.normal(size=(50, 100))
        found = fit.predict_interval(new, np.zeros(50), kind="mean")
        hits.append((found.low < step(new @ alpha)) & (step(new @ alpha) < found.high))
    assert np.mean(hits) > 0.93


def test_two_dummies_cannot_tell_a_turn_from_a_bend():
    alpha = unit([0.82, 0.58], 2)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        fit = fit_to(lambda u: 2 * np.exp(1.4 * u), rng.random((400, 2)) < 0.4, alpha, rng)
        assert covered(fit, alpha).all()
        assert any("so few values" in note for note in fit.infer().notes)


def test_nearly_tied_values_allow_for_a_wrong_slope():
    alpha, hits = unit([1, 1], 2), []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        Z = rng.binomial(2, 0.3, (6000, 2))
        hits.append(
            covered(fit_to(lambda u: 12 * np.exp(-2.4 * (u - 0.85) ** 2), Z, alpha, rng), alpha)
        )
    assert np.mean(hits) > 0.9


def test_each_value_of_a_discrete_index_has_its_own_mean():
    alpha, hits = unit([0.4, -0.71, 0.58], 3), []

    def link(u):
        return 2.5 * np.tanh(8 * u - 0.8)

    for seed in range(10):
        rng = np.random.default_rng(seed)
        Z = 1.0 * (rng.random((3000, 3)) < [0.4, 0.1, 0.15])
        cells = np.unique(Z, axis=0)
        found = fit_to(link, Z, alpha, rng).predict_interval(cells, 0 * cells[:, 0], kind="mean")
        hits.extend((found.low < link(cells @ alpha)) & (link(cells @ alpha) < found.high))
    assert np.mean(hits) > 0.9


def test_a_clear_link_that_leaves_a_pattern_does_not_end_the_search():
    alpha, found = unit([0.79, 0, -0.49, 0.37], 4), []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        a, b = rng.normal(size=(2, 500))
        Z = np.column_stack([a, a**2, b, a * b])
        found.append(abs(fit_to(lambda u: 2.8 * np.cos(2 * u), Z, alpha, rng).alpha @ alpha) > 0.99)
    assert np.mean(found) > 0.75


def test_the_tails_of_many_skewed_columns_do_not_hide_one():
    alpha, found = unit([1, 1, 1], 100), []
    for seed in range(16):
        rng = np.random.default_rng(seed)
        Z = COVARIATES["lognormal"](rng.normal(size=(250, 100)))
        found.append(
            fit_to(lambda u: 3.5 * np.exp(-(u**2)) + 0.6 * u, Z, alpha, rng).alpha[:3].all()
        )
    assert np.mean(found) > 0.5


def test_a_band_holds_where_the_columns_lie_far_from_zero():
    alpha, hits = unit([1, 1, 1], 8), []
    grid = 6 * alpha.sum() + np.linspace(-1.6, 1.6, 25)

    def link(u):
        return 2 * np.sin(u - 6 * alpha.sum())

    for seed in range(40):
        rng = np.random.default_rng(seed)
        band = fit_to(link, rng.normal(6, 1, (400, 8)), alpha, rng).link_band(
            grid, simultaneous=True
        )
        hits.append(((band.low < link(grid)) & (link(grid) < band.high)).all())
    assert np.mean(hits) >= 0.9


def test_an_unselected_columns_effect_carries_the_error_of_the_slope():
    """Under a symmetric link every average effect is zero, though every column matters."""
    alpha, statistics = unit(np.ones(100), 100), []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        Z = rng.normal(size=(800, 100))
        Z[:, :3] *= 8
        fit = fit_to(lambda u: 0.4 * u**2, Z, alpha, rng)
        slope, effects = np.mean(0.8 * Z @ alpha), fit.marginal_effects()
        errors = (effects.estimate - slope * alpha) / effects.std_error
        statistics.append(errors[fit.alpha == 0])
    assert np.mean(np.abs(np.concatenate(statistics)) > 1.96) < 0.05
