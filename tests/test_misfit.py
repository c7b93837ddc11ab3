"""Coverage where the fit misses a part of the truth: a sharp link, or many weak effects."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import truncnorm

import plsim
from plsim.inference.attenuation import _truncated_deviation
from plsim.inference.index.misfit import find_cells, lack_of_fit
from plsim.simulation import draw, random_scenario, study
from plsim.simulation.field import confounded


def genotype_sample(seed, link, weights=(1, 1, 1, 0), n=8000):
    rng = np.random.default_rng(seed)
    Z, X = rng.binomial(2, 0.3, (n, 4)), rng.normal(size=(n, 2))
    return link(Z @ weights - 0.65 * sum(weights)) + X[:, 0] + rng.normal(size=n), Z, X


@pytest.mark.parametrize("weights", [(1, 1, 1, 0), (1, 0.6, -0.35, 0)])
def test_alpha_is_covered_where_a_discrete_index_keeps_the_link_coarse(weights):
    truth, covered = weights / np.linalg.norm(weights), []
    for seed in range(20):
        result = plsim.fit(*genotype_sample(seed, lambda u: 4 * np.abs(u), weights)).infer()
        low, high = result.conf_int()[:4].T
        covered.append((low <= truth) & (truth <= high))
        assert (high - low).max() < 0.2
    assert np.mean(covered) >= 0.92


def test_a_link_that_fits_a_discrete_index_costs_no_length():
    y, Z, X = genotype_sample(0, lambda u: u)
    design = np.column_stack([np.ones(len(y)), Z, X])
    # The null column's slope over the length of the others is its entry of alpha.
    least_squares = np.sqrt(np.linalg.inv(design.T @ design)[4, 4] / 3)
    assert plsim.fit(y, Z, X).infer().std_error[3] == pytest.approx(least_squares, rel=0.15)


def test_log_odds_are_not_shrunk_by_effects_that_are_too_weak_to_select():
    beta, estimates = np.r_[1.0, np.full(30, 0.25), np.zeros(119)], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(400, len(beta)))
        fit = plsim.fit(rng.random(400) < expit(X @ beta), None, X, family="binomial")
        estimates.append(fit.infer([0]).estimate[0])
    # Leaving the thirty out shrinks the first to about 0.75.
    assert np.mean(estimates) == pytest.approx(1, abs=0.1)


def test_a_declared_treatment_is_covered_beside_confounders_too_weak_to_detect():
    design, covered = confounded(200, 300, 20, 0.2, 0.1), []
    for seed in range(150):
        sample = design(seed)
        fit = plsim.fit(sample.y, sample.Z, sample.X, unpenalized="x0")
        low, high = fit.infer("x0").conf_int()[0]
        covered.append(low <= sample.beta[0] <= high)
    assert np.mean(covered) > 0.85  # selection alone gives about 0.72


def test_cells_without_events_are_no_lack_of_fit():
    for seed in range(5):
        sample = draw("binary_rare", seed)
        fit = plsim.fit(*sample[:3], **sample.options)
        debiased = fit.infer()._coefficients.debiased
        model, rows = debiased.model, debiased.rows[:, : fit.p]
        cells = find_cells(model, fit._solution)
        is_fitted = model.estimate.active[: fit.p]
        assert lack_of_fit(model, cells, rows, is_fitted, np.zeros(fit.p)).factor < 1.2


def test_a_direction_that_splits_a_discrete_index_does_not_win_by_its_finer_link():
    truth = np.array([2, 1, 1, 0])
    for seed in range(12):
        fit = plsim.fit(*genotype_sample(seed, lambda u: 4 * np.abs(u), tuple(truth)))
        assert abs(fit.alpha @ truth) > 0.99 * np.linalg.norm(truth)


def test_no_cliff_where_the_columns_stop_being_all_free():
    design, covered = confounded(200, 120, 20, 0.2, 0.1), []
    for seed in range(150):
        sample = design(seed)
        low, high = plsim.fit(sample.y, sample.Z, sample.X).infer("x0").conf_int()[0]
        covered.append(low <= sample.beta[0] <= high)
    assert np.mean(covered) > 0.88  # adjusting only where crowding shows gives about 0.8


def test_a_confounder_shares_in_the_correction_of_its_treatment():
    design, errors = confounded(200, 200, 5, 0.25, 0.25), []
    for seed in range(200):
        sample = design(seed)
        result = plsim.fit(sample.y, sample.Z, sample.X).infer([f"x{j}" for j in range(1, 6)])
        errors.append((result.estimate - sample.beta[1:6]) / result.std_error)
    assert np.mean(np.abs(errors) < 1.98) >= 0.92  # their own regressions alone give about 0.9


def test_alpha_is_not_identified_where_the_link_fits_every_cell():
    rng = np.random.default_rng(0)
    Z, X = rng.binomial([2, 3], 0.4, (1500, 2)), rng.normal(size=(1500, 2))
    y = 6 * np.abs(Z @ [1, -0.2] - 0.55) + X[:, 0] + rng.normal(size=1500)
    result = plsim.fit(y, Z, X).infer()
    assert (result.conf_int()[:2] == [-1, 1]).all()
    assert any("so few values" in note for note in result.notes)
    assert result.std_error[2] == pytest.approx(1500**-0.5, rel=0.1)


def test_log_odds_intervals_carry_the_error_of_that_correction():
    beta, covered = np.r_[1.5, np.full(10, 0.45), np.zeros(589)], []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, len(beta)))
        result = plsim.fit(rng.random(300) < expit(X @ beta), None, X, family="binomial").infer(
            range(11)
        )
        low, high = result.conf_int().T
        covered.append(low[0] <= beta[0] <= high[0])
        assert ((low > 0) | (high < 0)).tolist() == (result.p_value < 0.05).tolist()
    assert np.mean(covered) > 0.88  # taking the factor as known gives 0.84
    assert result.linear_combination({"x0": 1}).conf_int()[0] == pytest.approx([low[0], high[0]])


@pytest.mark.parametrize(("low", "high"), [(0, 4), (-0.3, 0.1), (-20, 30), (-2, 0)])
def test_the_deviation_of_a_truncated_normal_law(low, high):
    assert _truncated_deviation(low, high) == pytest.approx(truncnorm.std(low, high))


def test_a_lone_index_column_stays_fixed_beside_shrunken_log_odds():
    rng = np.random.default_rng(0)
    z, X = rng.normal(size=200), rng.normal(size=(200, 300))
    result = plsim.fit(rng.random(200) < expit(z + X[:, 0]), z, X, family="binomial").infer([0, 1])
    assert result.conf_int()[0].tolist() == [1, 1]
    assert plsim.pool([result, result]).conf_int() == pytest.approx(result.conf_int(), rel=0.02)


def test_sharing_in_corrections_does_no_harm_where_all_columns_share_a_factor():
    figures = study(random_scenario(2102)[0], 20)
    assert figures["coverage_zeros"].value > 0.88
