"""Exact relations between the results of inference, and their guards."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

import plsim
from plsim.inference.joint.adjustment import adjust
from plsim.simulation import Design, draw


@pytest.fixture(scope="module")
def sample():
    return draw("sine", 1)


@pytest.fixture(scope="module")
def result(sample):
    return plsim.fit(sample.y, sample.Z, sample.X).infer()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.floats(1e-12, 0.999), min_size=1, max_size=30))
def test_adjustments_match_statsmodels(p_values):
    names = {"holm": "holm", "bonferroni": "bonferroni", "bh": "fdr_bh", "by": "fdr_by"}
    for ours, theirs in names.items():
        expected = multipletests(p_values, method=theirs, returnsorted=False, maxiter=0)[1]
        np.testing.assert_allclose(adjust(np.array(p_values), ours), expected, rtol=1e-12)


def test_romano_wolf_lies_between_raw_and_holm(result):
    adjusted = result.adjusted_p_value("romano-wolf")
    assert (result.p_value <= adjusted).all()
    assert (adjusted <= result.adjusted_p_value("holm") * (1 + 1e-12)).all()
    assert (np.diff(adjusted[np.argsort(result.p_value)]) >= 0).all()


def test_simultaneous_intervals_lie_between_pointwise_and_bonferroni(result):
    widths = [
        np.diff(result.conf_int(*arguments))
        for arguments in [(0.95,), (0.95, True), (1 - 0.05 / 410,)]
    ]
    assert (widths[0] < widths[1]).all()
    assert (widths[1] <= widths[2] * (1 + 1e-9)).all()


@pytest.mark.parametrize("term", ["x0", "x1", "x399"])
def test_a_wald_test_of_one_term_is_its_t_test(result, term):
    j = list(result.names).index(term)
    test = result.wald_test(term)
    assert (test.df, test.statistic) == (1, pytest.approx(result.statistic[j] ** 2))
    assert test.p_value == pytest.approx(result.p_value[j], rel=1e-6)
    np.testing.assert_allclose(
        result.linear_combination({term: 1}).conf_int()[0], result.conf_int()[j]
    )


def test_wald_test_is_the_textbook_f_test_in_a_linear_model():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 5)), rng.normal(size=40)

    def rss(columns):
        return np.linalg.lstsq(np.c_[np.ones(40), columns], y, rcond=None)[1][0]

    f = (rss(X[:, 2:]) / rss(X) - 1) * 34 / 2
    result = plsim.fit(y, None, X, lam=0).infer(cov="constant")
    for hypothesis in ([0, 1], np.eye(5)[:2], [[1, 1, 0, 0, 0], [1, -1, 0, 0, 0], [2, 0, 0, 0, 0]]):
        test = result.wald_test(hypothesis)
        assert (test.df, test.p_value) == (2, pytest.approx(stats.f.sf(f, 2, 34)))


def test_alpha_has_one_degree_of_freedom_fewer_and_cannot_vanish(sample, result):
    assert result.wald_test(range(10), sample.alpha).df == 9
    assert result.wald_test([0, 2, 4], 0).p_value < 1e-10


@pytest.mark.parametrize("name", ["sine", "lone", "mixed_units", "faint_toeplitz9", "wide_index"])
def test_intervals_exclude_zero_exactly_when_tests_reject(name):
    for seed in range(8):
        result = plsim.fit(*draw(name, seed)[:3]).infer()
        low, high = result.conf_int().T
        assert ((low <= result.estimate) & (result.estimate <= high) & (low < high)).all()
        assert np.abs(result.conf_int()[: result.fit.p]).max() <= 1
        np.testing.assert_array_equal((low > 0) | (high < 0), result.p_value < 0.05)


@pytest.mark.parametrize("name", ["sine", "faint_square", "wide_index"])
def test_named_terms_get_the_numbers_of_the_full_table(name):
    fit = plsim.fit(*draw(name, 0)[:3])
    terms = [fit.p + 7, 2, 5, fit.p]
    np.testing.assert_allclose(
        fit.infer(terms).conf_int(), fit.infer().conf_int()[terms], atol=1e-8
    )


def test_tests_do_not_depend_on_the_scale(result):
    np.testing.assert_allclose(result.fit.infer(scale="standardized").p_value, result.p_value)


def test_marginal_effects_are_the_slopes_of_a_linear_link():
    sample = Design(5000, 5, 9, "linear", sigma=0.1)(0)
    units = np.array([1, 10, 0.1, 1, 3])
    effects = plsim.fit(-4 * sample.y, sample.Z * units, sample.X).marginal_effects()
    np.testing.assert_allclose(effects.estimate * units, -4 * sample.alpha, atol=0.03)


def test_a_centred_band_ignores_where_the_columns_lie(sample):
    near, far = (plsim.fit(sample.y, sample.Z + shift, sample.X + shift) for shift in (0, 100))
    bands = [fit.link_band(centered=True) for fit in (near, far)]
    np.testing.assert_allclose(bands[0].std_error, bands[1].std_error, rtol=1e-6)
    assert np.abs(bands[1].estimate - far.link(bands[1].index)).max() < 0.3
    assert far.link_band().std_error.min() > 10 * bands[1].std_error.max()


def test_a_group_may_be_larger_than_n(result):
    assert result.group_test(range(10, 410)).p_value < 1e-10
    with pytest.raises(ValueError, match="use group_test"):
        result.wald_test(range(10, 410))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.conf_int(95), "between 0 and 1"),
        (lambda r: r.adjusted_p_value("hochberg"), "'hochberg'.*'holm'"),
        (lambda r: r.wald_test("x1000"), "nearest.*'x100'"),
        (lambda r: r.wald_test(np.ones((1, 3))), "410 columns"),
        (lambda r: r.wald_test([10, 11], [1, 2, 3]), "1 or 2"),
        (lambda r: r.region([10, 11]).contains([0]), "2 finite"),
        (lambda r: r.group_test([]), "no terms"),
        (lambda r: r.fit.infer(["x0"]).wald_test("x1"), "add them to terms="),
        (lambda r: r.fit.infer(["x0"]).marginal_effects(), "no index terms"),
        (lambda r: r.fit.infer(method="bayes"), "'bayes'"),
    ],
)
def test_bad_requests_name_their_cause(result, call, message):
    with pytest.raises(ValueError, match=message):
        call(result)


@pytest.mark.parametrize("column", [0, 2, 4])
def test_a_repeated_index_column_costs_the_others_nothing(sample, result, column):
    repeated = plsim.fit(sample.y, np.c_[sample.Z, sample.Z[:, column]], sample.X).infer()
    assert np.flatnonzero(np.isinf(repeated.std_error)).tolist() == [column, 10]
    others = np.delete(np.arange(10), column)
    # The copy changes the starts, so a borderline nodewise support may fall either way.
    moved = np.abs(repeated.conf_int()[11:] - result.conf_int()[10:]).max(axis=1)
    assert moved[sample.beta != 0].max() < 0.001
    assert np.count_nonzero(moved > 0.001) <= 2
    np.testing.assert_allclose(
        abs(repeated.estimate[others]), abs(result.estimate[others]), atol=0.01
    )


def test_a_lone_index_entry_is_significant_with_a_short_interval():
    result = plsim.fit(*Design(200, 5, 9, "sine", alpha=(1,))(0)[:3]).infer()
    assert np.flatnonzero(result.fit.alpha).tolist() == [0]
    assert result.p_value[0] < 1e-20
    assert 0.98 < result.conf_int()[0, 0] < result.conf_int()[0, 1] == 1


def test_constant_columns_change_no_other_interval(sample, result):
    padded = plsim.fit(sample.y, sample.Z, np.c_[sample.X, np.ones((200, 50))]).infer()
    np.testing.assert_allclose(padded.conf_int()[:410], result.conf_int(), atol=1e-9)
