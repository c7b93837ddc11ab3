"""Arrays as users have them: the same answer as clean input, or an error that names the cause."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import plsim
from plsim.data.assembly import prepare

N = 120
rng = np.random.default_rng(0)
Z, X = (rng.integers(-20, 21, size=(N, k)).astype(float) for k in (3, 6))
y = np.round(40 * np.sin((Z[:, 0] - Z[:, 1]) / 16) + X[:, 0] + 4 * rng.normal(size=N))
WEIGHTS, GROUPS = rng.uniform(0.5, 2, N), np.arange(N) // 4


def numbers(*data, **options):
    result = plsim.fit(*data, **options).infer()
    return np.array([result.sparse, result.estimate, result.std_error, result.p_value])


def changed(array, where, value):
    array = array.astype(object if isinstance(value, str | None) else float)
    array[where] = value
    return array


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


FORMS = {
    "float32": lambda a: a.astype(np.float32),
    "int8": lambda a: a.astype(np.int8),
    "big-endian": lambda a: a.astype(">f8"),
    "objects": lambda a: a.astype(object),
    "text": lambda a: a.astype(str),
    "lists": lambda a: a.tolist(),
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=0)[::2],
    "read-only": read_only,
    "masked": np.ma.masked_invalid,
    "columns": lambda a: a.reshape(N, -1),
    "csr": lambda a: sparse.csr_matrix(a.reshape(N, -1)),
    "coo": lambda a: sparse.coo_array(a.reshape(N, -1)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_array_gives_the_same_numbers(form):
    given = [FORMS[form](a) for a in (y, Z, X)]
    assert_array_equal(numbers(*given), numbers(y, Z, X))
    fit = plsim.fit(y, Z, X)
    assert_array_equal(fit.predict(*given[1:]), fit.predict(Z, X))


def test_booleans_are_zeros_and_ones():
    assert_array_equal(numbers(y, Z, X > 0), numbers(y, Z, (X > 0) * 1.0))


def test_the_input_is_never_changed():
    given = [a.copy() for a in (y, Z, X, WEIGHTS)]
    numbers(*given[:3], weights=given[3])
    numbers(given[0], given[1])
    for after, before in zip(given, (y, Z, X, WEIGHTS), strict=True):
        assert_array_equal(after, before)


def test_the_problem_is_standardised_under_the_weights():
    problem = prepare(y, Z, X, weights=7 * WEIGHTS)
    raw = np.column_stack([Z, X])
    mean = np.average(raw, axis=0, weights=WEIGHTS)
    scale = np.sqrt(np.average((raw - mean) ** 2, axis=0, weights=WEIGHTS))
    assert_allclose(problem.data.dense, (raw - mean) / scale, atol=1e-12)
    assert_allclose(problem.weights, WEIGHTS / WEIGHTS.mean())
    assert_allclose(problem.y * problem.y_scale + problem.y_mean, y, atol=1e-12)


def test_one_dimensional_and_empty_parts():
    assert_array_equal(numbers(y, Z[:, 0], X[:, 0]), numbers(y, Z[:, :1], X[:, :1]))
    assert_array_equal(numbers(y, Z, X[:, :0]), numbers(y, Z))
    assert_array_equal(numbers(y, Z[:, :0], X), numbers(y, None, X))
    assert_array_equal(numbers(y, Z, []), numbers(y, Z))


def test_new_rows_in_their_usual_shapes():
    fit, linear = plsim.fit(y, Z, X), plsim.fit(y, None, X)
    assert_allclose(fit.predict(Z, X), fit.fitted_values)
    assert_allclose(fit.predict(Z[3], X[3]), fit.fitted_values[3:4])
    assert fit.predict(Z[:0], X[:0]).shape == (0,)
    for given in [(X,), (None, X), (Z[:, :0], X)]:
        assert_allclose(linear.predict(*given), linear.fitted_values)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ((Z,), "need just Z and X"),
        ((X, Z), r"Z must have the 3 columns of the fit; got shape \(120, 6\)"),
        ((Z, X[1:]), "numbers of rows differ"),
        ((Z, changed(X, (0, 2), np.nan)), "1 of 120 rows with missing.*'x2'"),
    ],
)
def test_bad_new_rows(new, message):
    with pytest.raises(ValueError, match=message):
        plsim.fit(y, Z, X).predict(*new)


def test_dropping_rows_equals_never_having_had_them():
    fit = plsim.fit(
        changed(y, 0, np.nan),
        changed(Z, (5, 1), np.inf),
        np.ma.masked_equal(changed(X, (9, 4), -999), -999),
        weights=changed(changed(WEIGHTS, 11, np.nan), [5, 20, 21], 0),
        cluster=changed(GROUPS, 30, None),
        missing="drop",
    )
    rows = np.setdiff1d(np.arange(N), [0, 5, 9, 11, 20, 21, 30])
    assert_array_equal(fit.rows, rows)
    clean = numbers(y[rows], Z[rows], X[rows], weights=WEIGHTS[rows], cluster=GROUPS[rows])
    assert_allclose(fit.infer().std_error, clean[2], rtol=1e-10)
    assert fit.notes[:2] == [
        "Dropped 4 of 120 rows with missing (NaN) or infinite values in "
        "'y', 'x4', 'weights', 'cluster'.",
        "Dropped 3 of 120 rows with zero weight.",
    ]


def test_a_row_of_zero_weight_may_be_incomplete():
    fit = plsim.fit(changed(y, 3, np.nan), Z, X, weights=changed(WEIGHTS, 3, 0))
    assert fit.notes[0] == "Dropped 1 of 120 rows with zero weight."


def test_only_the_ratios_of_weights_and_the_grouping_of_labels_matter():
    expected = numbers(y, Z, X, weights=WEIGHTS, cluster=GROUPS)
    for factor, labels in [(1e307, [f"g{g}" for g in GROUPS]), (1e-300, 2**62 - GROUPS)]:
        assert_allclose(numbers(y, Z, X, weights=factor * WEIGHTS, cluster=labels), expected, 1e-6)


def test_an_unpenalised_term_stays_in_the_model():
    assert plsim.fit(y, Z, X).beta[3] == 0
    for terms in ("x3", 6, -3, ["x3"], np.array([6])):
        assert plsim.fit(y, Z, X, unpenalized=terms).beta[3] != 0


def test_fits_pickle():
    fit = plsim.fit(y, Z, X, weights=WEIGHTS, cluster=GROUPS)
    copy = pickle.loads(pickle.dumps(fit))
    assert_array_equal(copy.infer().conf_int(), fit.infer().conf_int())
    assert_array_equal(copy.predict(Z, X), fit.predict(Z, X))


BAD = [
    ({"X": changed(X, ([1, 2], [0, 5]), np.nan)}, "2 of 120 rows.*'x0', 'x5'.*missing=\"drop\""),
    ({"y": changed(y, 1, -np.inf)}, "1 of 120 rows.*'y'"),
    ({"X": changed(X, (1, 1), None)}, "1 of 120 rows.*'x1'"),
    ({"X": changed(X, (slice(None), 1), np.nan), "missing": "drop"}, "too few rows.*'x1'"),
    ({"missing": "omit"}, "'omit'.*'raise', 'drop'"),
    ({"X": X[1:]}, r"y has shape \(120, 1\) and X has shape \(119, 6\)"),
    ({"X": X.T}, r"X has shape \(6, 120\)"),
    ({"y": Z}, "one column.*fit_many"),
    ({"y": None}, "y must be an array"),
    ({"y": np.full(N, 0.1)}, "y is constant"),
    ({"y": y[:7], "Z": Z[:7], "X": X[:7]}, "too few rows: got 7"),
    ({"y": y[:0], "Z": Z[:0], "X": X[:0]}, "too few rows: got 0"),
    ({"Z": None, "X": None}, "no columns"),
    ({"X": X[:, :, None]}, r"two dimensions; got shape \(120, 6, 1\)"),
    ({"X": {"a": X[:, 0]}}, "got one dict"),
    ({"X": [[1.0, 2.0]] * (N - 1) + [[1.0]]}, "rows of X differ in length"),
    ({"X": X + 1j}, "complex128"),
    ({"X": np.arange(N).astype("datetime64[D]")}, "datetime64"),
    ({"X": changed(X, ([7, 9], 2), "n/a")}, "X's column 2 holds 'n/a' in row 7"),
    ({"X": changed(changed(X, 0, 1.7e308), 1, -1.7e308)}, "overflows"),
    ({"X": np.column_stack([X, 5 - 3 * Z[:, 1]])}, "both parts: 'x6' repeats 'z1'"),
    ({"Z": Z[:, 0] > 0}, "only 2 values.*link cannot be fitted.*linear part"),
    ({"Z": np.eye(3)[np.arange(N) % 3]}, "only 3 values"),
    ({"Z": np.ones((N, 2))}, "only 1 value,"),
    ({"weights": changed(WEIGHTS, 4, -1)}, "not negative; row 4 has -1"),
    ({"weights": changed(WEIGHTS, 4, np.inf), "missing": "drop"}, "finite.*row 4 has inf"),
    ({"weights": changed(WEIGHTS, 4, np.nan)}, "1 of 120 rows.*'weights'"),
    ({"weights": np.zeros(N)}, "weights are all zero"),
    ({"weights": changed(WEIGHTS, 4, 1e9)}, "so uneven"),
    ({"weights": WEIGHTS[1:]}, r"weights has shape \(119, 1\)"),
    ({"cluster": GROUPS % 3}, "3 distinct labels"),
    ({"cluster": changed(GROUPS, 0, np.nan)}, "1 of 120 rows.*'cluster'"),
    ({"cluster": [np.nan, *GROUPS[1:].astype(str)]}, "1 of 120 rows.*'cluster'"),
    ({"cluster": np.ma.masked_equal(GROUPS, 0)}, "4 of 120 rows.*'cluster'"),
    ({"cluster": "school"}, "one or two columns of labels; got 'school'"),
    ({"cluster": Z}, "one or two columns of labels"),
    ({"unpenalized": "x9"}, "unknown term 'x9'"),
    ({"unpenalized": [9]}, "positions run from 0 to 8"),
    ({"unpenalized": 1.5}, "a name or an integer position; got 1.5"),
]


@pytest.mark.parametrize(("change", "message"), BAD, ids=[message[:30] for _, message in BAD])
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        plsim.fit(**{"y": y, "Z": Z, "X": X} | change)


def test_an_index_whose_fourth_value_comes_late_is_accepted():
    index = np.append(np.arange(999) % 3, 7)
    assert prepare(np.arange(1000), index, None).p == 1


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_preparing_makes_one_copy(form):
    generator = np.random.default_rng(1)
    response, index = generator.normal(size=60_000), generator.normal(size=(60_000, 5))
    linear = form(generator.normal(size=(60_000, 45)))
    tracemalloc.start()
    problem = prepare(response, index, linear)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * problem.data.dense.nbytes
