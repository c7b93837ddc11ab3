"""Columns that follow the index, or a column of it, must not pass for the link or for alpha."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import plsim
from plsim._core.bindings import Control
from plsim.inference.working.adjusted import slope_beside
from plsim.inference.working.confounders import link_confounders
from plsim.inference.working.neighbours import Neighbours
from plsim.simulation import SCENARIOS, draw

CONFOUNDED = SCENARIOS["confounded_index"]
EXPOSED = SCENARIOS["confounded_exposure"]


def confounders(fit):
    return {column - fit.p for column in link_confounders(fit._solution)}


@settings(max_examples=10, deadline=None, derandomize=True)
@given(seed=st.integers(0, 999), spread=st.sampled_from([0, 0.4]), more=st.integers(1, 5))
def test_partial_correlations_are_those_of_plain_regressions(seed, spread, more):
    _, Z, X, *_ = sample = replace(EXPOSED, beta=EXPOSED.beta[:20], exposure_confounding=None)(seed)
    weights = np.exp(spread * np.random.default_rng(seed).standard_normal(len(Z)))
    fit = plsim.fit(*sample[:3], weights=weights)
    neighbours, added = (
        Neighbours(fit._solution, Z[:, :3] + 7),
        np.flatnonzero(fit.beta == 0)[:more],
    )
    neighbours.fit((fit.p + added).tolist())
    fitted = np.union1d(np.flatnonzero(fit.beta), added)
    expected = np.zeros((3, fit.q))
    for target, column in product(range(3), np.setdiff1d(range(fit.q), fitted)):
        rest = sm.add_constant(np.hstack([np.delete(Z[:, :3], target, axis=1), X[:, fitted]]))
        one, other = (sm.WLS(v, rest, weights).fit().wresid for v in (Z[:, target], X[:, column]))
        expected[target, column] = one @ other / np.sqrt((one @ one) * (other @ other))
    assert_allclose(neighbours.correlations[:, fit.p :], expected, atol=1e-9)


def test_the_followers_of_the_index_and_of_its_square_are_found():
    """Chance adds under one more, on average."""
    others = []
    for sample in map(CONFOUNDED, range(20)):
        sample.X[:, 20] += (sample.Z @ sample.alpha) ** 2
        fit = plsim.fit(*sample[:3])
        found = confounders(fit) | set(np.flatnonzero(fit.beta).tolist())
        assert found >= {*range(11), 20}
        others.append(len(found) - 12)
    assert np.mean(others) < 1.5


@pytest.mark.parametrize(
    "alpha",
    [[1, 0, -1, 0, 1], [2, 0, -1, 0, 1], [0, 1, -1, 1, 0], [0, 1, -1, 1] + [0] * 96],
    ids=["selected", "pivot", "zero", "omitted"],
)
def test_an_exposure_with_weak_confounders_is_covered(alpha):
    """Without its confounders, it is covered 50% to 80% of the time."""
    covered = []
    for sample in map(replace(EXPOSED, alpha=np.array(alpha, float)), range(100)):
        fit = plsim.fit(*sample[:3])
        low, high = fit.infer(["z0"]).conf_int()[0]
        covered.append(low <= sample.alpha[0] * np.sign(fit.alpha @ sample.alpha) <= high)
    assert np.mean(covered) >= 0.89


def test_alpha_is_judged_by_the_slope_beside_the_confounders():
    """They add about 0.4 to a true mean slope of one. With that, alpha covers about 0.91."""
    errors = []
    for sample in map(CONFOUNDED, range(20)):
        fit = plsim.fit(*sample[:3])
        model = fit._working.model
        slope = slope_beside(model, tuple(range(6, 16)), Control()).mean()
        unit = fit._solution.problem.y_scale * model.solution.index_unit
        errors.append(np.abs([slope, model.slope.mean()]) * unit - 1)
    adjusted, plain = np.mean(errors, axis=0)
    assert abs(adjusted) < 0.12 < 0.2 < plain


def test_an_exposure_and_a_confounder_get_the_same_interval_in_any_request():
    fit = plsim.fit(*EXPOSED(0)[:3])
    for column in (0, 6):
        assert_allclose(
            fit.infer([column]).conf_int()[0], fit.infer().conf_int()[column], rtol=1e-4
        )


def test_shared_fixed_effects_make_no_confounder():
    sample = draw("panel_wide", 0)
    assert len(confounders(plsim.fit(*sample[:3], **sample.options))) <= 1
    sample.X[:, 77] += sample.Z @ sample.alpha
    assert 77 in confounders(plsim.fit(*sample[:3], **sample.options))


def test_confounders_take_at_most_a_quarter_of_the_rows():
    sample = replace(CONFOUNDED, followers=np.ones(300))(0)
    working = plsim.fit(*sample[:3])._link_model.model.estimate
    assert np.count_nonzero(working.active[5:]) == 50


def test_a_large_design_holds_few_confounders(monkeypatch):
    monkeypatch.setattr("plsim.inference.working.confounders.MOST_NUMBERS", 3 * 305)
    monkeypatch.setattr("plsim.inference.working.confounders.LEAST_COLUMNS", 1)
    fit = plsim.fit(*CONFOUNDED(0)[:3])
    assert len(fit._link_model.freed) == 3
    assert np.isfinite(fit.infer().std_error).all()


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


def test_a_note_says_when_confounders_are_why_alpha_is_not_identified():
    notes = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        Z, X = rng.normal(size=(200, 3)), rng.normal(size=(200, 300))
        X[:, :10] += 0.6 * Z[:, :1]
        result = plsim.fit(0.15 * X[:, :10].sum(axis=1) + rng.normal(size=200), Z, X).infer([0])
        notes.append(any("follow the index so closely" in note for note in result.notes))
        assert np.isinf(result.std_error[0]) or not notes[-1]
    assert np.mean(notes) > 0.5
