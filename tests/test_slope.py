"""The guards against a link that follows noise: on its slope, on its test, and on its bands."""

from dataclasses import replace

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose

import plsim
from plsim import constants
from plsim.inference.linearization import Linearization
from plsim.simulation import SCENARIOS, random_scenario, study
from plsim.simulation.designs import LINKS

pytestmark = pytest.mark.filterwarnings("ignore::plsim.ConvergenceWarning")


def guarded_slope(model):
    """The manual's steps, with dense matrices."""
    u, h, r, n = model.index, model.estimate.bandwidth, model.residual, model.problem.n
    S, D = oracles.smoother(u, h, resolution=0.2 * h)
    slope, own = D @ model.partial_residual, np.diag(S)
    errors = np.abs(r + r * own / np.maximum(1 - own, 0.1))
    size = 1.2533 * np.maximum(S @ errors, errors.mean() / 4)
    spreads = []
    for at in u:
        reach, inside = oracles.window(u, at, h, 0.2 * h)
        kernel = 1 - ((u[inside] - at) / reach) ** 2
        spreads.append(kernel @ (u[inside] - np.average(u[inside], weights=kernel)) ** 2)
    t_squared = slope**2 * np.array(spreads) / (4 / 7 * size**2)
    slope /= 1 + (constants.SLOPE_T_SQUARED / t_squared) ** 2

    link, reach = model.partial_residual - (r - S @ r), int(n**0.5)
    for i in range(n):
        low, high = max(i - reach, 0), min(i + reach, n - 1)
        rise = constants.SPIKE_RATIO * (link[high] - link[low]) / (u[high] - u[low])
        if u[high] - u[low] > h:
            slope[i] = np.median([0, slope[i], rise])

    Z = model.columns(model.free_columns[model.free_columns < model.problem.p])
    pull = np.square(Z - S @ Z).sum(axis=1) * slope
    low, high = np.maximum(u - h / 3, u[0]), np.minimum(u + h / 3, u[-1])
    secants = (np.interp(high, u, link) - np.interp(low, u, link)) / (high - low)
    excess = np.clip(1 - pull @ secants / (pull @ slope), 0, 0.5)
    return slope * (1 - excess * min(excess / constants.SLOPE_EXCESS, 1))


@pytest.mark.parametrize("link", ["step", "sine", "square"])
@pytest.mark.parametrize("covariates", ["normal", "skewed"])
def test_the_guarded_slope_follows_the_manual(covariates, link):
    design = replace(
        SCENARIOS["dense_square"], n=300, alpha=np.ones(3), link=LINKS[link], covariates=covariates
    )
    solution = plsim.fit(*design(0)[:3])._solution
    alone, with_scores = (Linearization(solution, guarded=True) for _ in range(2))
    with_scores.scores()
    assert_allclose(alone.slope, guarded_slope(alone), rtol=2e-3, atol=1e-9)
    assert_allclose(with_scores.slope, alone.slope, atol=1e-12)


def test_study_of_spikes_in_a_long_tail():
    """Taken at face value, their slopes give a coverage of 0.85."""
    value, error = study(random_scenario(3031, families=True)[0], 50)["coverage_alpha"]
    assert 0.93 - error < value


def test_study_of_outliers_that_the_link_can_absorb():
    """Taken as evidence of a link, they give a coverage of 0.85."""
    value, error = study(random_scenario(5191)[0], 50)["coverage_alpha"]
    assert 0.93 - error < value


def test_study_of_bands_under_a_wide_index_and_a_sharp_link():
    """With the link's variance taken at a fixed alpha, 0.6 of the bands hold."""
    design = replace(
        SCENARIOS["dense_square"], n=1000, alpha=np.ones(50), link=LINKS["step"], rho=0
    )
    grid, hits = np.linspace(-1.6, 1.6, 25), []
    for seed in range(50):
        sample = design(seed)
        fit = plsim.fit(*sample[:3])
        band = fit.link_band(np.sign(fit.alpha @ sample.alpha) * grid, simultaneous=True)
        hits.append(np.all((band.low <= sample.link(grid)) & (sample.link(grid) <= band.high)))
    assert np.mean(hits) >= 0.88
