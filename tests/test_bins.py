"""The smoother of many rows works on narrow bins, against the oracle that takes each row."""

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose

import plsim
from plsim.inference.linearization import Linearization

N = 1500
LAWS = {
    "normal": lambda rng: rng.normal(size=(N, 2)),
    "skewed": lambda rng: rng.lognormal(size=(N, 2)),
    "half zeros": lambda rng: rng.exponential(size=(N, 2)) * (rng.random((N, 1)) < 0.5),
    "discrete": lambda rng: rng.binomial(4, 0.4, (N, 2)),
}


def linearized(law, weighted=False, **options):
    rng = np.random.default_rng(0)
    Z, X = LAWS[law](rng), rng.normal(size=(N, 3))
    y = np.sin(Z @ [0.6, 0.6]) + X[:, 0] + rng.normal(size=N) / 2
    weights = rng.uniform(0.5, 2, N) if weighted else None
    return Linearization(plsim.fit(y, Z, X, weights=weights, **options)._solution)


def exact(model):
    bandwidth = model.estimate.bandwidth
    return oracles.smoother(model.index, bandwidth, None, model.weights, 0.2 * bandwidth)[0]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("law", LAWS)
def test_the_link_moves_by_a_small_share_of_its_error(law, weighted):
    model = linearized(law, weighted)
    S = exact(model)
    errors = np.sqrt(model.noise_variance * np.square(S).sum(axis=1))
    moves = (model.partial_residual - model.residual - S @ model.partial_residual) / errors
    assert np.sqrt(np.mean(moves**2)) < (1e-8 if law == "discrete" else 0.03)
    assert (np.abs(moves).max() > 1e-6) == (law != "discrete")
    assert model.estimate.link_df == pytest.approx(S.trace(), rel=0.02)
    assert np.median(np.abs(model.smoother_leverage / S.diagonal() - 1)) < 0.01
    assert np.median(np.abs(model._profile.squared_row_norms() / np.square(S).sum(1) - 1)) < 0.01


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("law", LAWS)
def test_vectors_columns_and_the_transpose_share_one_operator(law, weighted):
    model = linearized(law, weighted)
    left, right = np.random.default_rng(1).normal(size=(2, N, 5))
    right[:, 0], right[:, 1] = model.partial_residual, 3 - model.index
    smoothed, traced = model._profile.residualize(right), left.copy()
    model._profile.residualize_transposed(traced)
    assert_allclose(smoothed[:, 0], model.residual, atol=1e-10)
    assert_allclose(smoothed[:, 1], 0, atol=1e-9)
    assert_allclose(traced.T @ right, left.T @ smoothed, atol=1e-8)


def test_a_cluster_is_held_out_as_without_bins():
    model = linearized("normal", cluster=np.arange(N) % 15)
    S, labels = (
        exact(model),
        model.dependence.labels,
    )
    own = S * (labels[:, None] == labels)
    expected = own @ model.residual / np.maximum(1 - own.sum(axis=1), 0.1)
    gap = model._profile.held_out_residual() - model.residual - expected
    assert np.linalg.norm(gap) < 0.05 * np.linalg.norm(expected)
