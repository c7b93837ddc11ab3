"""Names, categories and text in pandas and polars frames."""

import datetime
import decimal
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

import plsim

N = 150
rng = np.random.default_rng(1)
COLUMNS = {name: rng.normal(size=N) for name in ("age", "dose", "x")}
COLUMNS |= {"site": rng.choice(["b", "c", "a"], N).tolist(), "count": rng.poisson(3, N)}
COLUMNS["smoker"] = rng.random(N) < 0.4
SITE = np.array(COLUMNS["site"])
COLUMNS["y"] = np.sin(COLUMNS["age"] - COLUMNS["dose"]) + (SITE == "c") + 0.3 * rng.normal(size=N)
INDEX, LINEAR = ["age", "dose"], ["x", "site", "count", "smoker"]
DATA = pd.DataFrame(COLUMNS)
Z = DATA[INDEX].to_numpy()
X = np.column_stack([DATA.x, SITE == "b", SITE == "c", DATA["count"], DATA.smoker])
NAMES = ("age", "dose", "x", "site[T.b]", "site[T.c]", "count", "smoker")

FRAMES = {
    "pandas": DATA,
    "objects": DATA.astype(object),
    "nullable": DATA.convert_dtypes(),
    "arrow-backed": DATA.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": DATA.astype({"site": pd.CategoricalDtype(["unused", "a", "b", "c"])}),
    "sparse": DATA.astype({"count": pd.SparseDtype(float, 0)}),
    "polars": pl.DataFrame(COLUMNS),
    "polars categorical": pl.DataFrame(COLUMNS).cast({"site": pl.Categorical}),
    "polars enum": pl.DataFrame(COLUMNS).cast({"site": pl.Enum(["unused", "a", "b", "c"])}),
    "polars decimal": pl.DataFrame(COLUMNS).cast({"count": pl.Decimal(9, 2)}),
}
both = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])


def fit_frame(data, **options):
    return plsim.fit(data["y"], data[INDEX], data[LINEAR], **options)


def altered(name, row, value):
    column = list(np.array(COLUMNS[name]).astype(str if isinstance(value, str) else object))
    column[row] = value
    return COLUMNS | {name: [str(v) if isinstance(v, str) else v for v in column]}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_equals_its_dummy_coded_array(kind):
    data, expected = FRAMES[kind], plsim.fit(COLUMNS["y"], Z, X)
    fit = pickle.loads(pickle.dumps(fit_frame(data)))
    assert fit.names == NAMES
    assert fit.notes == expected.notes
    assert_array_equal(fit.infer().conf_int(), expected.infer().conf_int())
    for other in FRAMES.values():
        assert_array_equal(fit.predict(other), expected.predict(Z, X))


def test_arrow_tables_and_lazy_frames():
    table, lazy = pa.table(COLUMNS), pl.LazyFrame(COLUMNS)
    fit = plsim.fit(table["y"], lazy.select(INDEX), table.select(LINEAR))
    assert_array_equal(fit.beta, fit_frame(DATA).beta)


def test_a_factor_is_coded_as_in_least_squares():
    fit = plsim.fit(DATA.y, X=DATA[["x", "site"]], lam=0)
    expected = smf.ols("y ~ x + site", DATA).fit()
    assert_allclose(fit.beta, expected.params[list(fit.names)])
    test = fit.infer(cov="constant").wald_test("site")
    assert_allclose(test.p_value, expected.f_test("site[T.b] = 0, site[T.c] = 0").pvalue, 1e-6)


def test_the_declared_order_sets_the_baseline():
    order = ["c", "a", "b"]
    frames = (
        DATA.astype({"site": pd.CategoricalDtype(order)}),
        FRAMES["polars"].cast({"site": pl.Enum(order)}),
    )
    for data in frames:
        assert fit_frame(data).names[3:5] == ("site[T.a]", "site[T.b]")


def test_numbers_declared_categorical_are_a_factor():
    codes = (DATA["count"] % 3).astype("category")
    fit = plsim.fit(DATA.y, DATA[INDEX], codes, unpenalized="count")
    assert fit.names[2:] == ("count[T.1]", "count[T.2]")
    assert fit.beta.all()
    assert_allclose(fit.predict(DATA[INDEX], codes.astype(float)), fit.fitted_values)


@both
def test_new_rows_are_matched_by_name(make):
    data = make(COLUMNS)
    fit, rows = fit_frame(data), np.flatnonzero(SITE == "c")
    new = make({name: np.array(COLUMNS[name])[rows].tolist() for name in reversed(COLUMNS)})
    assert_allclose(fit.predict(new[INDEX[::-1]], new[LINEAR[::-1]]), fit.fitted_values[rows])
    assert_allclose(fit.predict(Z, X), fit.fitted_values)
    with pytest.raises(ValueError, match="'dose' are not in the new data"):
        fit.predict(data[["age", *LINEAR]])
    with pytest.raises(ValueError, match=r"'site' holds 'd', unseen.*'a', 'b', 'c'"):
        fit.predict(make(altered("site", 4, "d")))
    with pytest.raises(ValueError, match="'x' holds 'low' in row 4"):
        fit.predict(make(altered("x", 4, "low")))
    with pytest.raises(ValueError, match=r"1 of 150 rows with missing.*site"):
        fit.predict(make(altered("site", 4, None)))


@both
@pytest.mark.parametrize("name", ["x", "site", "count", "smoker", "y"])
def test_missing_values_of_each_type(make, name):
    data = make(altered(name, 6, None))
    with pytest.raises(ValueError, match=f"1 of 150 rows with missing.* in '{name}'; missing="):
        fit_frame(data)
    assert_array_equal(fit_frame(data, missing="drop").beta, fit_frame(DATA.drop(6)).beta)


def test_missing_values_of_nullable_types():
    for kind in ("nullable", "arrow-backed", "objects"):
        data = FRAMES[kind].copy()
        for row, name in enumerate(LINEAR):
            data.loc[row, name] = pd.NA
        assert_array_equal(fit_frame(data, missing="drop").beta, fit_frame(DATA[4:]).beta)


@both
def test_a_level_whose_rows_are_all_dropped_is_forgotten(make):
    data = make(COLUMNS | {"y": np.where(SITE == "a", np.nan, DATA.y)})
    fit = fit_frame(data, missing="drop")
    assert "site[T.b]" not in fit.names
    assert_array_equal(fit.beta, fit_frame(DATA[SITE != "a"]).beta)


@both
def test_a_factor_with_one_level_is_a_constant(make):
    result = fit_frame(make(COLUMNS | {"site": ["a"] * N})).infer("site")
    assert result.std_error.tolist() == [np.inf]


@both
def test_numbers_stored_as_text_are_read_with_a_note(make):
    fit = fit_frame(make(altered("x", 0, str(DATA.x[0]))))
    assert_array_equal(fit.beta, fit_frame(DATA).beta)
    assert "'x' holds numbers stored as text" in fit.notes[0]


@both
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (altered("x", 8, "<0.01"), "column 'x' holds '<0.01' in row 8"),
        (altered("count", 3, "?"), r"column 'count' holds '\?' in row 3"),
        (altered("y", 3, "none"), "column 'y' holds 'none' in row 3"),
        (COLUMNS | {"y": COLUMNS["site"]}, "column 'y' holds '.' in row 0"),
        (COLUMNS | {"x": [f"{k},5" for k in range(N)]}, "'x' holds 150 different texts.*'0,5'"),
        (COLUMNS | {"x": [datetime.datetime(2020, 1, 1)] * N}, "'x' has the type [dD]atetime"),
        (COLUMNS | {"x": [datetime.date(2020, 1, 1)] * N}, "'x' has the type.*real numbers"),
        (COLUMNS | {"x": [[1, 2]] * N}, "'x' (has the type List|holds objects)"),
    ],
)
def test_columns_that_are_neither_numbers_nor_categories(make, columns, message):
    with pytest.raises(ValueError, match=message):
        fit_frame(make(columns))


def test_decimals_are_numbers():
    data = DATA.assign(count=[decimal.Decimal(int(k)) for k in DATA["count"]])
    assert_array_equal(fit_frame(data).beta, fit_frame(DATA).beta)


@both
def test_series_and_default_labels(make):
    data = make(COLUMNS)
    assert plsim.fit(data["y"], data["age"], data["site"]).names == ("age", *NAMES[3:5])
    fit = plsim.fit(data["y"], make(Z), make(X))
    assert fit.names == ("z0", "z1", "x0", "x1", "x2", "x3", "x4")
    assert_allclose(fit.predict(make(Z), make(X)), fit.fitted_values)


def test_labels_that_are_not_text():
    index = pd.DataFrame(Z, columns=[2020, 2021])
    linear = pd.DataFrame(X[:, :2], columns=pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]))
    fit = plsim.fit(DATA.y, index, linear)
    assert fit.names == ("2020", "2021", "('a', 1)", "('a', 2)")
    assert_allclose(fit.predict(index[[2021, 2020]], linear), fit.fitted_values)


@both
def test_a_name_may_stand_only_once(make):
    data = make(COLUMNS)
    with pytest.raises(ValueError, match="linear part hold 'age'; keep each column in one part"):
        plsim.fit(data["y"], data[INDEX], data[["x", "age"]])
    with pytest.raises(ValueError, match="linear part hold 'site';"):
        plsim.fit(data["y"], data[["age", "site"]], data[LINEAR])
    with pytest.raises(ValueError, match="response 'y' is also among the columns; remove it"):
        plsim.fit(data["y"], data[INDEX], data[["x", "y"]])
    with pytest.raises(ValueError, match="several columns named 'x'"):
        plsim.fit(data["y"], data[INDEX], DATA[["x", "x"]])


def test_row_labels_must_agree():
    shuffled = DATA.sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="row index of X does not match that of y: row 0"):
        plsim.fit(DATA.y, DATA[INDEX], shuffled[LINEAR])
    for name in ("weights", "cluster"):
        with pytest.raises(ValueError, match=f"row index of {name} does not match"):
            fit_frame(DATA, **{name: shuffled["count"]})
    assert fit_frame(shuffled, cluster=shuffled.index // 3).n_clusters == 50


@both
def test_cluster_labels_from_a_frame(make):
    labels = [None, *(f"g{k % 12}" for k in range(1, N))]
    fit = fit_frame(make(COLUMNS), cluster=make({"g": labels})["g"], missing="drop")
    expected = fit_frame(DATA[1:], cluster=np.arange(1, N) % 12)
    assert_allclose(fit.infer().std_error, expected.infer().std_error)


def arrow_dictionary(values, levels):
    codes = pa.array([None if value is None else levels.index(value) for value in values], "int8")
    return pa.DictionaryArray.from_arrays(codes, levels)


@pytest.mark.parametrize("levels", [[50, 99, 10, 20], ["w", "unused", "n", "s"]])
@pytest.mark.parametrize("wrap", [lambda t: t, lambda t: t.to_pandas(types_mapper=pd.ArrowDtype)])
def test_an_arrow_dictionary_is_a_factor_in_its_own_order(levels, wrap):
    values = [None, *(levels[k] for k in np.resize([3, 2, 0], N - 1))]
    linear = wrap(pa.table({"site": arrow_dictionary(values, levels)}))
    fit = plsim.fit(COLUMNS["y"], Z, linear, missing="drop", lam=0)
    assert fit.names[2:] == (f"site[T.{levels[2]}]", f"site[T.{levels[3]}]")
    dummies = [[value == level for level in levels[2:]] for value in values[1:]]
    assert_allclose(fit.beta, plsim.fit(COLUMNS["y"][1:], Z[1:], dummies, lam=0).beta)


MEASURED = {
    "{}%": "percent",
    "{}.5 kg": "unit",
    "-{} °C": "unit",
    "{} kg/m2": "unit",
    "$1,0{}.50": "money",
    "{},5 €": "unit",
    "0,{}": "decimal comma",
    "19{}-03-01": "dates",
    "1/3/19{} 10:30 AM": "dates",
    "01Mar19{}": "dates",
    "March 1, 19{}": "dates",
    "10:{}": "times",
}


@both
@pytest.mark.parametrize("form", MEASURED)
def test_dozens_of_measurements_in_text_are_refused_and_a_few_are_a_factor(make, form):
    def column(count):
        return make({"x": [form.format(10 + k % count) for k in range(N)]})

    with pytest.raises(ValueError, match=f"'x' holds 24 different.*look like.*{MEASURED[form]}"):
        plsim.fit(COLUMNS["y"], Z, column(24))
    assert plsim.fit(COLUMNS["y"], Z, column(4)).q == 3


@pytest.mark.parametrize(
    "labels",
    [
        [f"S{k:02}" for k in range(30)],
        [f"site {k}" for k in range(30)],
        [f"{k}-{k + 2}" for k in range(0, 90, 3)],
        [f"{k // 3}{'ABC'[k % 3]}" for k in range(30)],
        ["1_1", "1_2", "11_1", "1_11"],
        ["Inf", "Sup"],
    ],
    ids=lambda labels: labels[1],
)
def test_labels_that_resemble_numbers_are_a_factor(labels):
    linear = pd.DataFrame({"x": np.resize(labels, N)})
    assert plsim.fit(DATA.y, Z, linear).q == len(labels) - 1


def test_one_row_as_a_series():
    fit, unnamed = fit_frame(DATA), plsim.fit(DATA.y, pd.DataFrame(Z), pd.DataFrame(X))
    single, arrays = plsim.fit(DATA.y, DATA.age, DATA.site), plsim.fit(DATA.y, Z, X)
    for model, row in [
        (fit, [DATA.iloc[1]]),
        (fit, [DATA[INDEX].iloc[1, ::-1], DATA[LINEAR].iloc[1]]),
        (single, [DATA.iloc[1]]),
        (unnamed, [pd.DataFrame(Z).iloc[1], pd.DataFrame(X).iloc[1]]),
        (arrays, [DATA[INDEX].iloc[1], X[1]]),
    ]:
        assert_allclose(model.predict(*row), model.fitted_values[1:2])
    assert_allclose(single.predict(DATA.age, DATA.site), single.fitted_values)


def test_an_integer_that_could_be_a_position_or_a_label():
    index, linear = pd.DataFrame(Z, columns=[1, 7]), pd.DataFrame(X[:, :3], columns=[2, 0, 2020])
    fit = plsim.fit(DATA.y, index, linear)
    with pytest.raises(ValueError, match="labelled 1, or position 1, which holds '7'; write '1'"):
        fit.infer([1])
    with pytest.raises(ValueError, match="labelled 0, or position 0"):
        plsim.fit(DATA.y, index, linear, unpenalized=0)
    with pytest.raises(ValueError, match="write '2020' for the label"):
        fit.infer(2020)
    assert fit.infer(["1", 2, 3, -1]).names.tolist() == ["1", "2", "0", "2020"]
    assert fit.marginal_effects().names.tolist() == ["1", "7"]
