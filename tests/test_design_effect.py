"""An index that is shared within clusters has as few observations as there are clusters."""

import numpy as np
import pytest

import plsim


def clustered(seed, height, p=4, clusters=50, size=30, own=0.0):
    """A third of the noise's variance is the cluster's."""
    rng, labels = np.random.default_rng(seed), np.arange(clusters * size) % clusters
    Z = np.sqrt(1 - own) * rng.normal(size=(clusters, p))[labels]
    Z += np.sqrt(own) * rng.normal(size=Z.shape)
    noise = rng.normal(size=clusters)[labels] + np.sqrt(2) * rng.normal(size=len(Z))
    alpha = np.r_[0.8, -0.6, np.zeros(p - 2)]
    return height * np.sin(Z @ alpha) + noise, Z, labels, alpha


@pytest.mark.parametrize(("own", "expected"), [(0, 1 + 29 / 3), (1, 1)])
def test_the_design_effect_is_moultons_factor(own, expected):
    found = []
    for seed in range(10):
        y, Z, labels, _ = clustered(seed, 5, p=2, clusters=200, own=own)
        found.append(plsim.fit(y, Z, cluster=labels)._solution.problem.design_effect)
    assert np.mean(found) == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("p", [3, 12])
def test_the_clusters_own_noise_is_not_taken_for_a_link(p):
    fits = [plsim.fit(y, Z, cluster=c) for y, Z, c, _ in (clustered(k, 0, p) for k in range(40))]
    assert np.mean([fit.flat_link_p_value() < 0.05 for fit in fits]) <= 0.1


@pytest.mark.parametrize("second_way", [False, True])
def test_alpha_is_covered(second_way):
    hits, lengths = [], []
    for seed in range(40):
        y, Z, labels, alpha = clustered(seed, 2)
        cluster = np.column_stack([np.arange(len(y)) // 50, labels]) if second_way else labels
        fit = plsim.fit(y, Z, cluster=cluster)
        (low, high), truth = fit.infer().conf_int().T, alpha * np.sign(fit.alpha @ alpha)
        hits.append((low <= truth) & (truth <= high))
        lengths.append(high - low)
    assert np.mean(hits) > 0.92
    assert np.median(lengths) < 1
