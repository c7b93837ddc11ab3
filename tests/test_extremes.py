"""A few rows that carry nearly all of a column's variance are named, and ordinary data are not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plsim
from plsim.cli import main
from plsim.data.assembly import prepare


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(5 + rng.normal(size=(200, 4)), columns=["a", "b", "x", "v"])
    return data.assign(out=9 + np.sin(data.a - data.b) + data.x + 0.3 * rng.normal(size=200))


def notes(data, **options):
    problem = prepare(data.out, data[["a", "b"]], data.drop(columns=["a", "b", "out"]), **options)
    return [note for note in problem.notes if "variance" in note]


@pytest.mark.parametrize("column", ["a", "x", "out"])
@pytest.mark.parametrize("weights", [None, np.linspace(1, 3, 200)], ids=["plain", "weighted"])
def test_a_code_is_named_with_the_rows_it_has_in_the_input(data, column, weights):
    data.loc[[4, 40, 140], column], data.loc[7, "v"] = -9999, np.nan
    (note,) = notes(data, missing="drop", weights=weights)
    assert f"'{column}' is in rows 4, 40, 140;" in note


def test_a_row_of_totals_gets_one_note(data):
    data.loc[200] = data.sum()
    (note,) = notes(data)
    assert "'out', 'a', 'b', 'x', 'v' is in row 200;" in note


def test_many_columns_get_a_few_notes(data):
    spoilt = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 30)) + 1e5 * np.eye(200, 30))
    found = notes(data.join(spoilt))
    assert len(found) == 4
    assert "'10' and 19 more" in found[-1]


def test_rare_dummies_sparse_counts_and_skewed_columns_get_none(data):
    rows, rng = np.arange(200), np.random.default_rng(1)
    data = data.assign(rare=rows < 2, allele=(rows < 1) + 1.0 * (rows < 5), constant=3)
    assert notes(data.assign(skewed=rng.lognormal(size=200), heavy=rng.standard_t(3, 200))) == []


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.integers(8, 400), st.floats(0, 0.05), st.booleans(), st.integers(-6, 6))
def test_a_code_in_up_to_a_twentieth_of_the_rows_is_found(n, share, is_binary, exponent):
    rng = np.random.default_rng(n)
    column = np.arange(n) % 2.0 if is_binary else rng.normal(50, 10, n)
    column[: max(1, int(share * n))] = 99999
    (note,) = prepare(np.arange(n), None, column * 10.0**exponent).notes
    assert "'x0'" in note


def test_every_interface_gives_the_note(data, tmp_path, capsys):
    data.loc[40, "out"], data.loc[2, "x"], data.loc[3, "v"] = 99999, np.nan, -1
    fit = plsim.fit_formula("out ~ x + log(v) | a + b", data, missing="drop")
    assert "'out' is in row 40;" in fit.infer().notes[2]
    many = plsim.fit_many(data[["out", "x"]], data[["a", "b"]], missing="drop")
    assert ["row 40;" in str(note) for note in many.notes[::2]] == [True, False]
    data.to_csv(path := tmp_path / "data.csv", index=False)
    assert main(["fit", str(path), "--response", "out", "--missing", "drop", "-q"]) == 0
    assert "'out' is in data row 41;" in capsys.readouterr().err


def test_sparse_continuous_columns_get_none():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 30)) * (rng.random((2000, 30)) < 0.02)
    assert plsim.fit(X[:, 0] + rng.normal(size=2000), None, X).notes == []
