"""Effects and pooling, against statsmodels, known truths and each other."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import plsim
from plsim.simulation import draw

pytestmark = pytest.mark.filterwarnings("ignore::plsim.ExtrapolationWarning")
N = 3000
rng = np.random.default_rng(0)
DATA = pd.DataFrame(rng.normal(size=(N, 4)), columns=["z1", "z2", "x", "w"])
DATA = DATA.assign(
    dose=rng.lognormal(0, 0.5, N), site=rng.choice(["a", "b", "c"], N), sex=rng.integers(1, 3, N)
)


def truth(rows):
    index = (rows.z1 + rows.z2 + 2 * np.log(rows.dose)) / 2
    return 2 * np.tanh(index) + rows.x * (0.5 + 0.5 * (rows.site == "b")) + 0.3 * rows.sex - 0.5


DATA["y"], DATA["event"] = (
    truth(DATA) + rng.normal(0, 0.5, N),
    1 * (rng.random(N) < expit(truth(DATA))),
)
RIGHT = " ~ x * site + C(sex) + w | z1 + z2 + log(dose)"
FITS = {
    "gaussian": (plsim.fit_formula("y" + RIGHT, DATA), np.positive),
    "binomial": (plsim.fit_formula("event" + RIGHT, DATA, family="binomial"), expit),
}


def assert_near(estimates, expected):
    """Within three standard errors, which must be small enough to mean something."""
    assert (np.abs(estimates.estimate - expected) <= 3 * estimates.std_error + 1e-9).all()
    assert estimates.std_error.max() < 0.25 * np.abs(expected).max()


@pytest.mark.parametrize("family", FITS)
def test_effects_on_raw_variables_are_the_true_ones(family):
    fit, mean = FITS[family]

    def at(**settings):
        return mean(truth(DATA.assign(**settings)))

    low, middle, high = (
        DATA[["z1", "z2", "dose"]].quantile(q).to_dict() for q in (0.25, 0.5, 0.75)
    )
    assert_near(
        fit.overall_effect([0.5, 0.75]), [(at(**q) - at(**low)).mean() for q in (middle, high)]
    )
    single = [(at(**middle | {v: high[v]}) - at(**middle | {v: low[v]})).mean() for v in middle]
    assert_near(fit.interquartile_effects(), single)
    curve = fit.response_curve("dose", [0.5, 1, 2], reference=1, others=None)
    assert_near(curve, [(at(dose=v) - at(dose=1)).mean() for v in (0.5, 1, 2)])
    assert (curve.estimate[1], curve.p_value[1]) == (0, 1)
    effects = fit.marginal_effects("all")
    assert effects.names.tolist() == [
        "z1",
        "z2",
        "dose",
        "x",
        "site[T.b]",
        "site[T.c]",
        "sex[T.2]",
        "w",
    ]
    slopes = [(at(**{v: DATA[v] + 1e-6}) - at()).mean() / 1e-6 for v in ("z1", "z2", "dose", "x")]
    levels = [(at(site=v) - at(site="a")).mean() for v in "bc"] + [(at(sex=2) - at(sex=1)).mean()]
    assert_near(effects, [*slopes, *levels, 0])
    by_site = fit.marginal_effects("x", by="site")
    assert by_site.names.tolist() == ["x | site=a", "x | site=b", "x | site=c"]
    assert_near(by_site, ((at(x=DATA.x + 1e-6) - at()) / 1e-6).groupby(DATA.site).mean())
    profiles = {"z1": 1, "site": "b"}, {"z1": 0, "site": "a"}
    assert_near(fit.contrast(*profiles), [(at(**profiles[0]) - at(**profiles[1])).mean()])
    rows = DATA[:5]
    assert_near(fit.contrast(rows.assign(x=1), rows.assign(x=-1)), (at(x=1) - at(x=-1))[:5])


@pytest.mark.parametrize("family", FITS)
def test_effects_agree_with_each_other(family):
    fit = FITS[family][0]
    columns, variables = fit.marginal_effects(), fit.marginal_effects(["z1", "z2"])
    assert_allclose(variables.conf_int(), columns.conf_int()[:2], rtol=1e-3)
    assert_allclose(fit.infer("z2").marginal_effects().conf_int(), columns.conf_int()[1:2])
    coefficient, rows = fit.infer("w"), DATA[:300]
    for found in (
        fit.marginal_effects("w", scale="predictor"),
        fit.contrast(DATA.iloc[0].to_dict() | {"w": 1}, DATA[:1].assign(w=0), scale="predictor"),
    ):
        assert_allclose(found.conf_int(), coefficient.conf_int(), atol=1e-6)
    many, few = (fit.contrast(r, DATA[-1:]) for r in (rows, rows[:20]))
    assert_allclose(many.estimate[:20], few.estimate)
    assert_allclose(many.std_error[:20], few.std_error, rtol=0.15)
    on_predictor = fit.contrast(rows, DATA[-1:], scale="predictor")
    assert_allclose(many.p_value, on_predictor.p_value)
    assert_array_equal(many.conf_int() > 0, on_predictor.conf_int() > 0)


def test_without_an_index_they_are_statsmodels_margins():
    peer = smf.logit("event ~ x + w + z1", DATA).fit(disp=0).get_margeff()
    effects = plsim.fit_formula("event ~ x + w + z1", DATA, family="binomial").marginal_effects()
    assert_allclose(effects.estimate, peer.margeff, rtol=1e-5)
    assert_allclose(effects.std_error, peer.margeff_se, rtol=0.05)


def test_poisson_effects_with_fixed_effects_are_beta_times_the_mean():
    sample = draw("panel_counts", 0)
    fit = plsim.fit(
        sample.y, None, sample.X, family="poisson", absorb=sample.options["absorb"], lam=0
    )
    result, effect, y = fit.infer("x0"), fit.marginal_effects("x0"), sample.y[fit.rows]
    assert effect.estimate[0] == pytest.approx(result.estimate[0] * y.mean(), rel=1e-5)
    parts = result.std_error[0] * y.mean(), result.estimate[0] * y.std() / np.sqrt(len(y))
    assert 0.95 < effect.std_error[0] / np.hypot(*parts) < 1.15


def test_a_column_outside_the_working_model_keeps_its_interval():
    y, Z, X, *_ = draw("sine", 0)
    fit, moved = plsim.fit(y, Z, X), X[:1] + 2 * (np.arange(400) == 300)
    expected = fit.infer("x300").conf_int()
    assert_allclose(fit.marginal_effects("x300").conf_int(), expected, atol=1e-6)
    assert_allclose(
        fit.contrast((Z[:1], moved), (Z[:1], X[:1])).conf_int(), 2 * expected, atol=1e-6
    )
    assert_allclose(
        fit.contrast(np.c_[Z[:1], moved], np.r_[Z[0], X[0]]).conf_int(), 2 * expected, atol=1e-6
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_and_formulas_give_the_same_effects(frame):
    data = frame(DATA.to_dict("list"))
    plain = plsim.fit(data["y"], data[["z1", "z2"]], data[["x", "site", "sex"]])
    formula = plsim.fit_formula("y ~ I(2 * x) + C(site) + C(sex) | center(z1) + z2", data)
    one, other = (fit.marginal_effects("all", by="sex") for fit in (plain, formula))
    assert one.names[-1] == "sex | sex=2"
    assert_allclose(one.conf_int(), other.conf_int(), atol=1e-5)


def test_weights_and_dropped_rows_reach_the_groups_and_quantiles():
    data = DATA.assign(weight=1.0 * (DATA.z1 > -0.5), y=DATA.y.mask(DATA.index == 3))
    fit = plsim.fit_formula("y" + RIGHT, data, weights="weight", missing="drop")
    kept = data[data.weight > 0].dropna()
    expected = plsim.fit_formula("y" + RIGHT, kept)
    assert_allclose(
        fit.overall_effect(by=data.w > 0).conf_int(),
        expected.overall_effect(by=kept.w > 0).conf_int(),
    )


def test_what_is_not_identified_is_nan():
    y, Z, X, *_ = draw("flat", 0)
    fit = plsim.fit(y, Z, np.c_[X[:, :10], np.ones(200)])
    binned = plsim.fit_formula("y ~ I(x > 0) + C(w // 1) | z1 + z2", DATA)
    for found in (
        fit.marginal_effects(),
        fit.overall_effect(),
        fit.marginal_effects("x10"),
        binned.marginal_effects(["x", "w"]),
    ):
        assert np.isnan(found.estimate).all()
        assert_array_equal(found.conf_int()[0], [-np.inf, np.inf])
        assert (found.p_value == 1).all()
    assert np.isfinite(fit.marginal_effects("x0").conf_int()).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.overall_effect(75), "between 0 and 1"),
        (lambda fit: fit.response_curve("site"), "is a factor"),
        (lambda fit: fit.marginal_effects("log(dose)"), "unknown variable"),
        (lambda fit: fit.marginal_effects("x", by="w"), "at most 200"),
        (lambda fit: fit.marginal_effects("x", by=[1, 2]), "a label for each"),
        (lambda fit: fit.contrast(DATA[:3], DATA[:2]), "must match"),
        (lambda fit: fit.contrast({"site": "x"}, {"site": "a"}), "one of 'a'"),
        (lambda fit: fit.contrast({"x": 1}, {"w": 0}), "same variables"),
        (lambda fit: fit.response_curve("dose", [-1]), "log"),
    ],
)
def test_bad_requests_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(FITS["gaussian"][0])


def test_plots_draw_the_intervals():
    figure, fit = pytest.importorskip("matplotlib.figure").Figure(), FITS["binomial"][0]
    effects, overall = fit.marginal_effects("all"), fit.overall_effect([0.5, 0.9])
    for found, side in ((effects, 0), (overall, 1)):
        drawn = found.plot(figure.subplots()).collections[0].get_segments()
        assert_allclose(np.array(drawn)[:, :, side], found.conf_int())


def test_pooling_follows_rubins_rules_and_aligns_alpha():
    parts = [
        DATA.assign(x=DATA.x + 0.2 * np.random.default_rng(k).normal(size=N)) for k in range(4)
    ]
    formula, results = "y ~ x | z1 + I(-z2)", {}
    for anchors in (["z1"] * 4, ["z1", "I(-z2)"] * 2):
        fits = [
            plsim.fit_formula(formula, d, anchor=a) for d, a in zip(parts, anchors, strict=True)
        ]
        results[anchors[1]] = plsim.pool(single := [fit.infer() for fit in fits])
    assert single[0].estimate[0] > 0 > single[1].estimate[0]
    assert_allclose(results["z1"].conf_int(), results["I(-z2)"].conf_int(), atol=1e-6)
    estimates, errors = np.array([(r.estimate[2], r.std_error[2]) for r in single]).T
    between, pooled = 1.25 * estimates.var(ddof=1), results["z1"]
    assert pooled.estimate[2] == pytest.approx(estimates.mean())
    assert pooled.std_error[2] ** 2 == pytest.approx(np.mean(errors**2) + between)
    assert pooled.df[2] < 3 * (pooled.std_error[2] ** 2 / between) ** 2
    assert plsim.pool(fit.overall_effect() for fit in fits).p_value[0] < 1e-6
    with pytest.raises(ValueError, match="other terms"):
        plsim.pool([single[0], fits[1].infer("x")])
    with pytest.raises(ValueError, match="at least 2"):
        plsim.pool(single[:1])


def test_exports_keep_names_as_text():
    result = plsim.fit(
        DATA.y, DATA[["z1", "z2"]], DATA[["x"]].set_axis(["a_b|50% $x$"], axis=1)
    ).infer()
    markdown, latex = result.summary().as_markdown(), result.summary().as_latex()
    row = next(line for line in markdown.splitlines() if line.startswith("| a"))
    assert row.startswith(r"| a\_b\|50% \$x\$ | ")
    assert float(row.split(" | ")[2]) == pytest.approx(result.estimate[2], abs=1e-3)
    assert r"a\_b\textbar{}50\% \$x\$ & " in latex
    assert latex.count(r"\begin{tabular}") == latex.count(r"\bottomrule") == 2


def test_results_work_in_maketables():
    maketables, results = (
        pytest.importorskip("maketables"),
        [fit.infer() for fit, _ in FITS.values()],
    )
    table = maketables.ETable(results).df.to_string()
    for text in (f"{results[0].estimate[3]:.3f}", "event", "3,000"):
        assert text in table
