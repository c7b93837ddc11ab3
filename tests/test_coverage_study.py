"""Seeded coverage studies: one for each way in which the sparsest model's intervals fail."""

from dataclasses import replace

import numpy as np
import pytest

import plsim
from plsim.simulation import SCENARIOS, Design, Method, Sample, draw, random_scenario, study
from plsim.simulation.field import confounded

pytestmark = pytest.mark.filterwarnings(
    "ignore::plsim.ConvergenceWarning", "ignore::plsim.ExtrapolationWarning"
)


def assert_covers(figures, *groups):
    """At 95%. Intervals from the sparsest model fall at least four errors short on each design."""
    for group in groups:
        value, error = figures[f"coverage_{group}"]
        assert 0.93 - 2 * error < value < 0.995, group


@pytest.mark.parametrize(
    ("name", "group", "samples"),
    [
        ("fan", "alpha", 100),
        ("costs", "alpha", 100),
        ("mixture_small", "alpha", 100),
        ("dense_square", "alpha", 60),
        ("weak_confounders", "beta", 300),
        ("wide_confounders", "beta", 300),
        ("dense_linear", "beta", 60),
        ("proxy", "beta", 200),
        ("arms", "beta", 100),
        ("firms", "beta", 100),
        ("few_clusters", "beta", 200),
        ("binary_low", "alpha", 150),
        ("binary_steep", "beta", 100),
        ("count_zeros", "zeros", 60),
        ("count_overdispersed", "beta", 100),
        ("negative_binomial", "zeros", 40),
        ("gamma", "zeros", 40),
        ("series_persistent", "beta", 100),
        ("panel", "beta", 100),
        ("panel_counts", "beta", 100),
        ("two_way", "beta", 100),
        ("survey", "beta", 100),
        ("curved_control", "beta", 150),
    ],
)
def test_study_of_each_cause(name, group, samples):
    figures = study(name, samples)
    assert_covers(figures, group)
    assert figures["familywise_error"].value < 0.06 + 2 * figures["familywise_error"].error


@pytest.mark.parametrize("design", [Design(100, 5, 150, "sine"), Design(150, 120, 120, "exp")])
def test_study_with_more_columns_than_rows(design):
    figures = study(design, 200)
    assert_covers(figures, "alpha", "beta", "zeros")
    assert figures["called_dense"].value < 0.03


def test_study_of_a_factor_beside_many_columns():
    scenario = replace(SCENARIOS["arms"], n=150, beta=np.zeros(200))
    assert_covers(study(scenario, 100), "beta")


def test_study_of_weak_confounders_that_no_lasso_finds():
    assert_covers(study(confounded(400, 400, 12, 0.2, 0.1), 150), "beta")


def test_study_of_skewed_noise_on_rare_columns():
    assert study("rare_alleles", 200)["familywise_error"].value <= 0.06


def test_study_of_a_dense_truth_with_more_columns_than_rows():
    scenario = replace(SCENARIOS["dense_linear"], beta=np.ones(300))
    assert study(scenario, 20)["called_dense"].value >= 0.9


def test_study_of_new_observations_under_uneven_noise():
    hits = []
    for seed in range(20):
        fit, new = plsim.fit(*draw("fan", seed)[:3]), draw("fan", 100 + seed)
        band = fit.predict_interval(new.Z, new.X, level=0.8)
        inside = (band.low <= new.y) & (new.y <= band.high)
        hits.append(inside[np.argsort(new.Z @ new.alpha)].reshape(5, -1).mean(axis=1))
    np.testing.assert_allclose(np.mean(hits, axis=0), 0.82, atol=0.08)  # in each fifth


@pytest.mark.parametrize("name", ["mixture_small", "arms"])
def test_study_of_bands_and_means(name):
    hits = []
    for seed in range(60):
        sample = draw(name, seed)
        fit, index = Method().infer(sample).fit, sample.Z @ sample.alpha
        grid = np.quantile(index, [0.1, 0.3, 0.5, 0.7, 0.9])
        link = fit.link_band(np.sign(np.cov(fit.index, index)[0, 1]) * grid)
        mean = fit.predict_interval(sample.Z, sample.X, kind="mean")
        linear = sample.X @ sample.beta if name != "arms" else sample.X.group != 0
        bands = (link, sample.link(grid)), (mean, sample.link(index) + linear)
        hits.append([np.mean((band.low <= true) & (true <= band.high)) for band, true in bands])
    assert np.all(np.mean(hits, axis=0) > 0.9)


def test_random_scenarios_are_seeded_and_varied():
    choices = [random_scenario(seed)[1] for seed in range(40)]
    assert choices[7] == random_scenario(7)[1]
    assert min(c["n"] for c in choices) < 100 < 10_000 < max(c["n"] for c in choices)
    for key in ("levels", "clusters", "weight_spread"):
        assert 0 < sum(bool(c[key]) for c in choices) < 40
    assert any(c["p"] + c["q"] > c["n"] for c in choices)


def test_study_of_an_index_with_five_values():
    def design(seed):
        rng = np.random.default_rng(seed)
        Z, heights = rng.integers(5, size=(400, 1)), np.array([0, 2, -1, 1, 0])
        X = heights[Z] + rng.normal(size=(400, 1))
        y = heights[Z[:, 0]] + X[:, 0] + rng.normal(size=400)
        return Sample(y, Z, X, np.ones(1), np.ones(1), lambda u: heights[u.astype(int)])

    assert_covers(study(design, 200), "beta")


def test_study_of_a_densely_confounded_treatment_with_more_columns_than_rows():
    assert study(confounded(300, 300, 60, 0.5, 0.5), 30)["called_dense"].value >= 0.7
