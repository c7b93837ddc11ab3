"""Summaries and reprs."""

import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plsim
from plsim.report.layout import number, p_value


def sample(n=150, p=3, q=5):
    rng = np.random.default_rng(0)
    Z, X = rng.normal(size=(n, p)), rng.normal(size=(n, q))
    return 2 * np.sin(0.8 * Z[:, 0] - 0.6 * Z[:, 1]) + X[:, -1] + rng.normal(0, 0.3, n), Z, X


def rows_of(summary):
    lines = re.findall(r"^[zx]\d+ .*", str(summary), re.MULTILINE)
    return {line.split()[0]: line.split()[1:] for line in lines}


@pytest.fixture(scope="module")
def wide():
    return plsim.fit(*sample(100, 4, 3996)).infer()


@pytest.mark.parametrize(("level", "adjust"), [(0.95, "holm"), (0.8, "bh")])
@pytest.mark.parametrize("simultaneous", [False, True])
def test_rows_hold_the_results_numbers(level, adjust, simultaneous):
    result = plsim.fit(*sample()).infer()
    rows = rows_of(result.summary(level, adjust, simultaneous=simultaneous))
    assert list(rows) == list(result.names)
    printed = np.array(list(rows.values()), float)
    limits = result.conf_int(level, simultaneous)
    expected = np.column_stack([result.sparse, result.estimate, result.std_error, limits])
    np.testing.assert_allclose(printed[:, :5], expected, rtol=5e-3)
    expected = np.column_stack([result.p_value, result.adjusted_p_value(adjust)])
    np.testing.assert_allclose(printed[:, 5:], expected, rtol=0.5)


def test_header_names_the_choices():
    y, Z, X = sample()
    fit = plsim.fit(y, Z, X, anchor="z1", bandwidth=0.625, lam=0.125, penalty="mcp")
    for summary in (fit.summary(), fit.infer().summary()):
        for text in ("n = 150", "p = 3", "q = 5", "mcp, lam = 0.125", "bandwidth = 0.625"):
            assert text in summary
        assert "relative to z1" in summary
        assert f"sigma = {fit.sigma:.3f}" in summary
        assert repr(summary) == str(summary)
    assert "constant-variance covariance" in fit.infer(cov="constant").summary()
    clustered = plsim.fit(y, Z, X, cluster=np.arange(150) // 5).infer().summary()
    assert "cluster-robust" in clustered
    assert "30 clusters" in clustered


def test_standardised_alpha_is_shown_when_units_differ():
    y, Z, X = sample()
    fit = plsim.fit(y, Z * [1000, 1, 1], X)
    shown = re.search(r"z0=(\S+), z1=(\S+?)[.,]\s", str(fit.infer().summary())).groups()
    np.testing.assert_allclose(np.array(shown, float), [0.8, -0.6], atol=0.07)
    assert float(rows_of(fit.summary())["z0"][1]) == pytest.approx(0.8, abs=0.07)


def test_thousands_of_terms_fit_a_terminal(wide):
    for summary in (wide.summary(), wide.fit.summary()):
        lines = str(summary).splitlines()
        assert len(lines) <= 40
        assert max(map(len, lines)) <= 80
        assert {"z0", "z1", "x3995"} <= set(rows_of(summary))


@pytest.mark.parametrize("max_rows", [1, 2, 25, None])
def test_every_term_is_listed_or_counted(wide, max_rows):
    for summary in (wide.summary(max_rows=max_rows), wide.fit.summary(max_rows)):
        counts = re.findall(r"^([\d,]+) .*term", str(summary), re.MULTILINE)
        assert len(rows_of(summary)) + sum(int(c.replace(",", "")) for c in counts) == 4000
        assert len(rows_of(summary)) <= (max_rows or 4000)


def test_a_small_part_is_listed_whole_beside_many_findings():
    y, Z, X = sample(600, 3, 40)
    fit = plsim.fit(y + 3 * X.sum(axis=1), Z, X)
    assert np.count_nonzero(fit.beta) == 40
    rows = rows_of(fit.infer().summary())
    assert (list(rows)[:3], len(rows)) == (["z0", "z1", "z2"], 25)


def test_a_small_linear_part_is_listed_beside_a_long_index():
    y, Z, X = sample(600, 30, 2)
    fit = plsim.fit(y, Z, X, lam=0)
    for summary in (fit.summary(), fit.infer().summary()):
        assert {"x0", "x1"} <= set(rows_of(summary))


def test_requested_terms_are_listed_though_null(wide):
    assert set(rows_of(wide.fit.infer(["x7", "x9"]).summary())) == {"x7", "x9"}


def test_one_index_column_is_fixed():
    y, Z, X = sample()
    assert rows_of(plsim.fit(y, Z[:, :1], X).infer().summary())["z0"] == ["1.00", "1.00", "fixed"]


def test_constant_column_is_noted():
    y, Z, X = sample()
    X[:, 1] = 1
    summary = plsim.fit(y, Z, X).infer().summary()
    assert rows_of(summary)["x1"][2:] == ["inf", "-inf", "inf", "1.000", "1.000"]
    assert "'x1'" in str(summary).partition("Notes")[2]


def test_smaller_models():
    y, Z, X = sample()
    linear, single = plsim.fit(y, None, X).infer().summary(), plsim.fit(y, Z).infer().summary()
    assert "bandwidth" not in linear
    assert list(rows_of(single)) == ["z0", "z1", "z2"]


@given(st.floats(2.3e-308, 1), st.floats(-1e300, 1e300))
@settings(derandomize=True, deadline=None)
def test_numbers_never_round_to_zero(p, value):
    assert float(p_value(p).lstrip("<")) > 0
    assert float(number(value)) == pytest.approx(value, rel=5.1e-3, abs=0)


def test_names_stay_text():
    y, Z, X = sample()
    names = ["<b>", "</table><script>", "a&amp;b", "\x1b[31mred\nline", "long" * 30]
    X[:, 1] = 1  # puts a name in the notes too
    index = pd.DataFrame(Z, columns=["<i>", "$x$", "z"])
    result = plsim.fit(y, index, pd.DataFrame(X, columns=names)).infer()
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    for shown in (result, result.fit, result.summary(), result.marginal_effects()):
        parser.feed(shown._repr_html_())
    assert not tags & {"b", "i", "script"}
    assert {*names, "<i>", "$x$"} <= set(texts)
    assert "\x1b" not in result.summary()
    assert names[-1] in result.summary()


def test_reprs_are_short(wide):
    assert "n = 100" in repr(wide.fit)
    assert "4,000 terms" in repr(wide)
    assert re.match(r"<Region: 90% .* z0=0\.\d+, x3995=", repr(wide.region([0, -1], 0.9)))
    assert list(rows_of(wide.marginal_effects())) == ["z0", "z1", "z2", "z3"]


@pytest.mark.parametrize("option", [{"level": 95}, {"adjust": "hol"}, {"max_rows": 0}])
def test_bad_options(wide, option):
    with pytest.raises(ValueError, match=re.escape(repr(*option.values()))):
        wide.summary(**option)


def test_demo_and_summaries_need_no_extras(tmp_path):
    script = """
import sys
for name in "pandas matplotlib rich narwhals sklearn joblib formulaic".split():
    sys.modules[name] = None
import plsim, plsim.cli, plsim.simulation
fit = plsim.fit(*plsim.simulation.draw("low", 0)[:3])
print(fit.summary(), fit.infer().summary(), fit.infer()._repr_html_())
sys.exit(plsim.cli.main(["demo"]))
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stderr
    assert b"8 of the 8 real effects" in run.stdout
