"""Tall data in blocks of rows, and on threads, give what they give whole."""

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
