"""Linear columns that follow the index must not pass for the link."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import plsim
from plsim.inference.working.confounders import link_confounders
from plsim.simulation import SCENARIOS, draw

CONFOUNDED = SCENARIOS["confounded_index"]


def confounders(fit):
    return {column - fit.p for column in link_confounders(fit._solution)}


def slow_confounders(sample, fit, weights):
    """By one weighted regression for each column and shape."""
    n, found = len(sample.y), set()
    size = weights.sum() ** 2 / (weights @ weights)
    index = sample.Z @ fit.alpha
    index -= np.average(index, weights=weights)
    square = np.minimum(index**2 / np.average(index**2, weights=weights), 9)
    level = np.sqrt(2 * np.log(fit.p + fit.q) / size)

    def left(values, *columns):
        return sm.WLS(values, np.column_stack([np.ones(n), *columns]), weights).fit().wresid

    while True:
        fitted = sorted(found | set(np.flatnonzero(fit.beta).tolist()))
        beside = sample.X[:, fitted]
        shapes = np.array([left(index, beside), left(square, beside, index)])
        shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
        others = {j: left(sample.X[:, j], beside) for j in range(fit.q) if j not in fitted}
        new = {j for j, x in others.items() if np.abs(shapes @ x).max() > level * np.sqrt(x @ x)}
        if not new:
            return found
        found |= new


@settings(max_examples=6, deadline=None, derandomize=True)
@given(seed=st.integers(0, 999), spread=st.sampled_from([0, 0.4]))
def test_the_choice_is_that_of_plain_regressions(seed, spread):
    sample = replace(CONFOUNDED, beta=CONFOUNDED.beta[:40], followers=CONFOUNDED.followers[:40])(
        seed
    )
    sample.X[:, 20] += (sample.Z @ sample.alpha) ** 2
    weights = np.exp(spread * np.random.default_rng(seed).standard_normal(len(sample.y)))
    fit = plsim.fit(*sample[:3], weights=weights)
    assert len(confounders(fit)) >= 5
    assert confounders(fit) == slow_confounders(sample, fit, weights)


def test_shared_fixed_effects_make_no_confounder():
    sample = draw("panel_wide", 0)
    assert len(confounders(plsim.fit(*sample[:3], **sample.options))) <= 1
    sample.X[:, 77] += sample.Z @ sample.alpha
    assert 77 in confounders(plsim.fit(*sample[:3], **sample.options))


def test_confounders_take_at_most_a_quarter_of_the_rows():
    sample = replace(CONFOUNDED, followers=np.ones(300))(0)
    working = plsim.fit(*sample[:3])._link_model.model.estimate
    assert np.count_nonzero(working.active[5:]) == 50


def test_the_overall_effect_and_the_band_are_adjusted():
    """Without the confounders, they cover about 10% and 40% of the time."""
    covered = []
    for sample in map(CONFOUNDED, range(60)):
        fit, at = plsim.fit(*sample[:3]), np.linspace(-1.6, 1.6, 15)
        truth = np.diff(sample.link(np.quantile(sample.Z, [0.25, 0.75], axis=0) @ sample.alpha))
        (low, high), band = fit.overall_effect().conf_int()[0], fit.link_band(at, simultaneous=True)
        inside = (band.low < sample.link(at)) & (sample.link(at) < band.high)
        covered.append([low < truth[0] < high, inside.all()])
    assert np.mean(covered, axis=0).min() >= 0.88


def test_each_effect_is_the_same_however_it_is_asked_for():
    fit = plsim.fit(*CONFOUNDED(0)[:3])
    result, mixed = fit.infer(), fit.marginal_effects(["x3", "z1", "x0"])
    assert fit._link_has_own_model()
    assert mixed.names.tolist() == ["x3", "z1", "x0"]
    assert_allclose(mixed.estimate[[0, 2]], result.estimate[[8, 5]], rtol=1e-4)
    for of_index in (result.marginal_effects(), fit.marginal_effects()):
        assert_allclose(mixed.conf_int()[1], of_index.conf_int()[1], rtol=1e-3)


@pytest.mark.parametrize(("n", "q"), [(200, 300), (400, 60)])
def test_confounders_seldom_make_a_link(n, q):
    """Without them in the test, it rejects about a third of the time."""
    beta, followers = CONFOUNDED.beta[:q], CONFOUNDED.followers[:q]
    flat = replace(CONFOUNDED, n=n, link=np.zeros_like, beta=beta, followers=followers)
    p_values = [plsim.fit(*flat(seed)[:3]).flat_link_p_value() for seed in range(100)]
    assert np.mean(np.less(p_values, 0.05)) <= 0.1


def test_columns_that_follow_the_square_seldom_bend_a_straight_link():
    rejected = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        Z, X = rng.standard_normal((200, 3)), rng.standard_normal((200, 150))
        index = Z.sum(axis=1) / np.sqrt(3)
        X[:, :10] += 0.4 * index[:, None] ** 2
        y = index + 0.07 * X[:, :10].sum(axis=1) + rng.standard_normal(200)
        rejected.append(plsim.fit(y, Z, X).linearity_test().p_value < 0.05)
    assert np.mean(rejected) <= 0.15


def test_narrow_storage_finds_the_same_confounders():
    sample = CONFOUNDED(3)
    more = np.random.default_rng(0).integers(3, size=(200, 21_000))
    X = np.hstack([np.rint(2 * sample.X), more]).astype(np.int8)
    dense, compact = (plsim.fit(sample.y, sample.Z, part) for part in (X.astype(float), X))
    assert compact._solution.problem.data.compact is not None
    assert confounders(compact) == confounders(dense) != set()
    assert_allclose(compact.link_band().low, dense.link_band().low, atol=1e-4)
