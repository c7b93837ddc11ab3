"""Tall data in blocks of rows, and on threads, give what they give whole."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import plsim
from plsim.data.tables import arrays
from plsim.inference import tall

pytestmark = pytest.mark.filterwarnings("ignore::plsim.ExtrapolationWarning")


def sample(n, family="gaussian"):
    rng = np.random.default_rng(0)
    Z, X = rng.normal(size=(2, n, 3))
    mean = 2 * np.sin(Z[:, 0] - Z[:, 1] / 2) + X[:, 0]
    noisy = mean + np.exp(Z[:, 0] / 3) * rng.normal(size=n)
    return noisy if family == "gaussian" else rng.random(n) < expit(mean), Z, X


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_blocks_of_rows_change_no_effect_band_or_prediction(family, monkeypatch):
    y, Z, X = sample(20_000, family)

    def results():
        fit = plsim.fit(y, Z, X, family=family, weights=1 + np.arange(len(y)) % 3)
        band, new = fit.link_band(), fit.predict_interval(Z, X, kind="mean")
        effects = fit.marginal_effects("all"), fit.contrast((Z[:300], X[:300]), (Z[:1], X[:1]))
        return [band.low, new.high, fit.predict(Z, X), *(e.conf_int() for e in effects)]

    whole = results()
    monkeypatch.setattr(tall, "MOST_HELD", 100)
    monkeypatch.setattr(arrays, "RUN", 7001)
    for found, expected in zip(results(), whole, strict=True):
        assert_allclose(found, expected, atol=1e-8)  # slopes are differences over steps of 1e-6


def test_threads_in_the_smoother_change_no_number():
    one, three = (plsim.fit(*sample(160_000), n_jobs=k).infer().conf_int() for k in (1, 3))
    assert_array_equal(one, three)


def test_effects_are_the_same_whether_or_not_a_table_is_at_hand():
    fit = plsim.fit(*sample(500))
    alone, table = fit.overall_effect().conf_int(), fit.infer()
    assert_array_equal(fit.overall_effect().conf_int(), alone)
    assert_array_equal(table.conf_int(), fit.infer().conf_int())


def test_the_search_gives_the_working_model_that_a_refit_would():
    rng = np.random.default_rng(0)
    Z, X = rng.normal(size=(2, 30_000, 4))
    fit = plsim.fit(np.sin(Z[:, 0] - Z[:, 1]) + X[:, 0] + rng.normal(size=len(Z)), Z, X)
    assert fit._solution.widest is not None
    assert not fit._solution.estimate.active.all()
    refitted = type(fit)(replace(fit._solution, widest=None))
    ours, theirs = fit.infer(), refitted.infer()
    assert_allclose((ours.estimate - theirs.estimate) / theirs.std_error, 0, atol=0.01)
    assert_allclose(ours.std_error, theirs.std_error, rtol=0.002)
    coefs = [f._working.model.estimate.coef for f in (fit, refitted)]
    assert_allclose(*coefs, atol=0.1 * theirs.std_error.min())
