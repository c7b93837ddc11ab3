"""A formula's transforms: any name and type, the rows they lose, and new rows."""

import pickle
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import plsim

N = 120
rng = np.random.default_rng(3)
DATA = pd.DataFrame(rng.normal(size=(N, 4)), columns=["a", "b", "x", "v"])
DATA["y"] = np.sin(DATA.a - DATA.b) + DATA.x + 0.3 * rng.normal(size=N)
DATA["dose"], DATA["k"] = np.exp(DATA.x), np.arange(N) % 4
DATA["arm"] = np.repeat(["control", "high", "low"], N // 3)
CONTEXT = {
    "zscore": stats.zscore,
    "pd": pd,
    "cube": lambda v: v**3,
    "table": np.array([3, 1, 4, 9]),
}


def fit(terms, data=DATA, **options):
    return plsim.fit_formula(f"y ~ {terms}", data, lam=0, **{"context": CONTEXT} | options)


def slopes(*columns, rows=slice(None)):
    return plsim.fit(DATA.y.values[rows], X=np.column_stack(columns)[rows], lam=0).beta


NAMES = [
    "CD4+",
    "CD4-",
    "yield",
    "µg",
    "μg",
    "log",
    "scale",
    "C",
    "np",
    "a.b",
    "1",
    "it's",
    '"',
    "~|",
]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    st.lists(
        st.sampled_from(NAMES)
        | st.text(st.characters(codec="utf-8", exclude_characters="`y"), min_size=1),
        min_size=2,
        max_size=2,
        unique=True,
    )
)
def test_any_names_work_inside_transforms(names):
    data = pd.DataFrame({"y": DATA.y, names[0]: DATA.dose, names[1]: 50 + 10 * DATA.v})
    model = fit("scale(log(`{}`)) + scale(`{}`)".format(*names), data)
    assert_allclose(model.beta, slopes(*(stats.zscore(c, ddof=1) for c in (DATA.x, DATA.v))))
    assert_allclose(model.predict(data[5:6]), model.fitted_values[5:6])
    assert names[1] in model.names[1]


@pytest.mark.parametrize(
    ("name", "term"),
    [
        ("Sepal.Length", "log(Sepal.Length)"),
        ("return", "log(return)"),
        ("log", "log(log)"),
        ("np", "np.log(np)"),
        ("df", "log(bs(df, df=1, degree=1, lower_bound=0, upper_bound=1000)[1] * 1000)"),
        ("body mass", "log(Q('body mass'))"),
        ("body mass", "log(`body mass`)"),
    ],
)
def test_a_term_keeps_the_name_it_was_written_with(name, term):
    model = fit(term, DATA.rename(columns={"dose": name}))
    assert model.names == (term,)
    assert_allclose(model.beta, slopes(DATA.x))


def test_a_term_may_be_named_as_it_was_typed():
    typed = ["bs(x,df=4)", 'C( arm,Treatment("low") )', "{v**2}", "k:a"]
    model = plsim.fit_formula("y ~ " + "+".join(typed), DATA, unpenalized=typed)
    assert model.beta.all()
    assert model.infer("a : k").names.tolist() == ["k:a"]


@pytest.mark.parametrize("term", ["I(s ** 3)", "I(s * s * s)", "np.power(s, 3)", "cube(s)"])
@pytest.mark.parametrize("dtype", ["int32", "uint64", "Int64"])
def test_integers_do_not_overflow(term, dtype):
    sales = (1e6 * (5 + DATA.x)).astype(int)
    assert_allclose(fit(term, DATA.assign(s=sales.astype(dtype))).beta, slopes((1.0 * sales) ** 3))


def test_integers_stay_whole_as_labels_positions_and_bits():
    assert fit("C(k // 2 + 1)").names == ("C(k // 2 + 1)[T.2]",)
    assert fit("k.astype(str)").names[0] == "k.astype(str)[T.1]"
    assert fit("C(id)", DATA.assign(id=10**17 + DATA.k)).q == 3
    model = fit("I(k & 1) + I(table[k]) + 2:x")
    assert_allclose(model.beta, slopes(DATA.k % 2, CONTEXT["table"][DATA.k], 2 * DATA.x))
    assert_allclose(model.predict(DATA[["k", "x"]].iloc[5]), model.fitted_values[5:6])


def test_booleans_add_up():
    assert_allclose(fit("I((x > 0) + (v > 0))").beta, slopes(1.0 * (DATA.x > 0) + (DATA.v > 0)))


def test_an_ordered_factor_stays_ordered():
    levels, grade = ["low", "unused", "mid", "high"], np.resize(["low", "mid", "high"], N)
    frames = [
        DATA.assign(grade=pd.Categorical(grade, levels, ordered=True)),
        pl.from_pandas(DATA).with_columns(grade=pl.Series(grade.tolist(), dtype=pl.Enum(levels))),
    ]
    for data in frames:
        model = fit("I(grade > 'unused') + I(grade >= 'high')", data)
        assert_allclose(model.beta, slopes(grade != "low", grade == "high"))
        assert_allclose(model.predict({"grade": "mid"}), model.fitted_values[1:2])


@pytest.mark.parametrize(
    "term",
    [
        "I(x - np.mean(x))",
        "I(x / x.max())",
        "I(x > x.median())",
        "I((x - x.mean()) / x.std()):arm",
        "x.clip(*np.quantile(x, [0.2, 0.8]))",
        "bs(x, knots=np.quantile(x, [0.4]))",
        "cr(x, df=3, constraints='center')",
        "np.where(x > 0, 'up', 'down')",
        "np.where(x > 0, log(x), 0)",
        "pd.cut(x, [-9, 0, 1, 9])",
        "C(k, levels=[3, 2, 1, 0]) + C(arm, Sum)",
        "{x.map(lambda x: np.tanh(x))}",
    ],
)
def test_a_fitted_row_predicts_its_fitted_value(term):
    model = fit(term)
    rows = np.flatnonzero(DATA.x > 0.5)[:6]
    assert_allclose(model.predict(DATA.iloc[rows]), model.fitted_values[rows])
    for row in (DATA[7:8], pl.from_pandas(DATA[7:8]), DATA.iloc[7], DATA.iloc[7].to_dict()):
        assert_allclose(model.predict(row), model.fitted_values[7:8])
    assert model.predict(DATA[:0]).shape == (0,)


@pytest.mark.parametrize(
    "term",
    [
        "x.rank()",
        "zscore(x)",
        "x.cumsum()",
        "lag(x)",
        "pd.qcut(x, 3, labels=False)",
        "pd.cut(x, 3)",
        "I(x.groupby(arm).transform('mean'))",
        "I(x - x[0])",
        "arm.duplicated()",
    ],
)
def test_a_term_that_depends_on_other_rows_is_refused_by_name(term):
    model = fit(term, missing="drop")
    with pytest.raises(ValueError, match="depends on the other rows") as refusal:
        model.predict(DATA[:8])
    assert term in str(refusal.value)


@pytest.mark.parametrize(
    "term",
    [
        "scale(log(dose))",
        "bs(log(dose), df=3, degree=0)",
        "poly(center(log(dose)), 2)",
        "zscore(log(dose))",
        "I(log(dose) - np.mean(log(dose)))",
        "I(log(dose) / log(dose).std())",
        "log(dose) + bs(v, df=4) + scale(a) + pd.qcut(b, 3, labels=False) + C(k)",
    ],
)
@pytest.mark.parametrize("bad", [0, -1])
def test_a_transform_loses_only_its_own_rows(term, bad):
    data = DATA.copy()
    data.loc[3, ["dose", "v", "k"]] = bad, 40, -1
    with pytest.raises(ValueError, match=r"1 of 120 rows with missing.*dose"):
        fit(term, data)
    model, clean = fit(term, data, missing="drop"), fit(term, data.drop(3))
    assert_array_equal(model.rows, np.delete(np.arange(N), 3))
    assert model.names == clean.names
    assert_allclose(model.beta, clean.beta)


@pytest.mark.parametrize("term", ["arm", "C(arm)", "x * arm"])
def test_levels_come_from_the_rows_that_remain(term):
    data = DATA.assign(dose=np.exp(DATA.v) * (DATA.arm != "control"))
    model = fit(f"{term} + log(dose)", data, missing="drop")
    assert not any("high" in name for name in model.names)
    assert np.isfinite(model.infer().std_error).all()


def test_a_lag_loses_one_row_and_keeps_its_neighbours():
    data = DATA.assign(dose=np.exp(DATA.v) * (DATA.index != 50))
    model, rows = fit("center(lag(x)) + log(dose)", data, missing="drop"), np.r_[1:50, 51:N]
    assert_array_equal(model.rows, rows)
    assert_allclose(model.beta, slopes(DATA.x.shift(), DATA.v, rows=rows))


def test_new_rows_that_a_transform_loses_are_refused():
    with pytest.raises(ValueError, match=r"new data have 1 of 2 rows.*log\(dose\)"):
        fit("bs(log(dose), df=3, degree=0)").predict({"dose": [1, -1]})


def test_a_value_outside_the_given_levels_is_an_error():
    with pytest.raises(ValueError, match=r"C\(k, levels.* holds 3"):
        fit("C(k, levels=[0, 1, 2])")


@pytest.mark.parametrize("term", ["bs(x, df=5)", "cr(x, df=4, constraints='center')"])
def test_a_spline_continues_as_a_straight_line(term):
    model = fit(term, DATA.assign(y=DATA.x**3))
    for edge, outward in [(DATA.x.min(), -1), (DATA.x.max(), 1)]:
        inner, level = model.predict({"x": [edge - 1e-5 * outward, edge]})
        with pytest.warns(plsim.ExtrapolationWarning, match="straight line") as caught:
            beyond = model.predict({"x": edge + outward * np.array([0.1, 5])})
        assert len(caught) == 1
        assert_allclose(beyond, level + (level - inner) / 1e-5 * np.array([0.1, 5]), rtol=1e-4)


def test_the_context_need_not_be_picklable_beyond_the_functions_used():
    model = fit("numpy.tanh(x)", context={"numpy": np, "unused": lambda: None})
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(DATA), model.fitted_values)


@pytest.mark.skipif(sys.platform == "win32", reason="memory is not checked there")
def test_dummies_that_cannot_fit_in_memory_are_refused_before_they_are_made():
    rows = np.arange(100_000)
    data = pd.DataFrame({"y": np.sin(rows), "g": rows % 20_000, "h": rows % 10_001})
    with pytest.raises(ValueError, match=r"needs [\d,.]+ GB.*terms="):
        plsim.fit_formula("y ~ C(g):C(h)", data)


def test_threads_leave_the_warning_filters_alone():
    formula = "y ~ log(dose) + C(k) * arm + bs(v, df=4) | a + b"
    model, before = plsim.fit_formula(formula, DATA), list(warnings.filters)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: model.predict(DATA[:5]), range(200)))
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == before
