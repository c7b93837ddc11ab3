"""Saved models: the same predictions, no rows, no code, and files that were tampered with."""

import hashlib
import io
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import plsim
from plsim.cli import main
from plsim.simulation import Method, draw

pytestmark = pytest.mark.filterwarnings("ignore::plsim.ExtrapolationWarning")
STORED = Path(__file__).parent / "stored"


def make_data(n, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 4)), columns=["z1", "z2", "x", "body mass"])
    data = data.assign(dose=rng.lognormal(size=n), year=rng.integers(2001, 2004, n))
    data = data.assign(site=rng.choice(["north", "São Paulo", "007"], n), flag=rng.random(n) < 0.4)
    data["grade"] = pd.Categorical(rng.choice(["low", "high"], n), ["low", "high"], ordered=True)
    data["y"] = 2 * np.sin(data.z1 - data.z2) + data.x + data.flag + 0.3 * rng.normal(size=n)
    return data.assign(
        risk=rng.normal(0, 0.2, n), firm=np.arange(n) % 20, count=rng.poisson(np.exp(data.y / 3))
    )


DATA, NEW = make_data(400), make_data(30, seed=1)
RICH = "y ~ s(x) + C(year) * center(dose) + site + bs(`body mass`, df=4) | z1 + scale(z2)"


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_round_trip(fit, *new, **given):
    fit.save("model.json")
    loaded = plsim.load("model.json")
    assert_array_equal(loaded.predict(*new, **given), fit.predict(*new, **given))
    for kind in ("mean", "observation"):
        one, other = (m.predict_interval(*new, kind=kind, **given) for m in (loaded, fit))
        assert_allclose([one.low, one.high], [other.low, other.high], rtol=1e-10)
    assert (loaded.names, loaded.family) == (fit.names, fit.family)
    assert_array_equal(np.r_[loaded.alpha, loaded.beta], np.r_[fit.alpha, fit.beta])
    loaded.save("again.json")
    again, first = (json.loads(Path(name).read_text()) for name in ("again.json", "model.json"))
    assert again["model"] == first["model"]


@pytest.mark.parametrize(
    "name",
    [
        "sine",
        "costs",
        "arms",
        "binary_low",
        "count_overdispersed",
        "negative_binomial",
        "gamma",
        "panel_counts",
        "curved_control",
    ],
)
def test_every_family_and_structure_predicts_as_before(name):
    fresh = draw(name, 1)
    given = {k: v for k, v in getattr(fresh, "options", {}).items() if k in ("offset", "absorb")}
    assert_round_trip(Method().infer(draw(name, 0)).fit, fresh.Z, fresh.X, **given)


@pytest.mark.parametrize(
    "formula",
    [
        RICH,
        "y ~ x + flag + grade",
        "y ~ 1 | z1",
        "y ~ x:site + C(site, Treatment('north')):dose + I(grade > 'low') | z1 + z2",
        "y ~ C(site, contr.sum) + poly(x, 3) + cr(dose, df=3) | z1 + I(z2 - z2.mean())",
        "y ~ 2:x + np.sqrt(dose) + I(flag * Q('body mass') ** 2 / LIMIT) | z1 + I(z2 / np.std(z2))",
        "log(dose) ~ s(log(1 + x ** 2)) + C(year // 2) + I(site == '007') | z1 + z2",
    ],
)
def test_every_coding_predicts_as_before(formula):
    assert_round_trip(
        plsim.fit_formula(formula, DATA, lam=0, context={"LIMIT": 3.5, "np": np}), NEW
    )


def test_the_file_holds_no_rows_and_does_not_grow():
    sizes = []
    for n in (2000, 50_000):
        data = make_data(n)
        plsim.fit_formula("y ~ s(x) + site | z1 + z2", data).save("model.json")
        text, found = Path("model.json").read_text(), []
        json.loads(text, parse_float=lambda number, found=found: found.append(float(number)))
        assert not np.isin(data[["y", "x", "z1", "z2"]], found).any()
        sizes.append(len(text))
    assert max(sizes) < 100_000  # whatever n is, a link has at most 40 knots


def test_the_file_of_version_1_still_opens():
    model, rows = (
        plsim.load(STORED / "model-1.json"),
        pd.read_csv(STORED / "rows-1.csv", dtype={"site": str}),
    )
    band = model.predict_interval(rows, kind="mean")
    assert_allclose(model.predict(rows), rows.prediction, rtol=1e-9)
    assert_allclose([band.low, band.high], [rows.low, rows.high], rtol=1e-7)


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("root(dose)", "root"),
        ("x.rank()", "x.rank"),
        ("np.cumsum(x)", "np.cumsum"),
        ("log(dose)", "log"),
        ("lag(x)", "lag"),
    ],
)
def test_a_term_that_cannot_be_saved_is_named(term, cause):
    context = {"root": np.sqrt, "log": np.log10}
    fit = plsim.fit_formula(f"y ~ {term} | z1 + z2", DATA, context=context, missing="drop")
    Path("model.json").write_text("earlier")
    with pytest.raises(ValueError, match=f"cannot save the term '{cause}"):
        fit.save("model.json")
    assert (Path("model.json").read_text(), os.listdir()) == ("earlier", ["model.json"])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.json"
    plsim.fit_formula(RICH, DATA).save(path)
    return path.read_text()


def load_edited(document, path="edited.json"):
    """With its checksum made to fit, as the format's description allows anyone to."""
    text = json.dumps(document["model"], sort_keys=True, separators=(",", ":"))
    Path(path).write_text(
        json.dumps(document | {"sha256": hashlib.sha256(text.encode()).hexdigest()})
    )
    return plsim.load(path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:5000], "cut short"),
        (lambda text: "", "not a saved model"),
        (lambda text: "[" * 10**5, "not a saved model"),
        (lambda text: '{"fit": 1}', "not a model that plsim saved"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2.*upgrade"),
        (lambda text: text.replace('"y_scale":', '"y_scale":1'), "changed after saving"),
    ],
)
def test_damaged_files_are_refused(saved, edit, message):
    Path("model.json").write_text(edit(saved))
    with pytest.raises(ValueError, match=message):
        plsim.load("model.json")


@pytest.mark.parametrize(
    "code",
    [
        "open('touched', 'w')",
        "__import__('pathlib').Path('touched').touch()",
        "np.save('touched', 1)",
        "COLUMN.to_csv('touched')",
        "COLUMN.__class__",
        "(lambda: 1)()",
        "[v for v in COLUMN]",
        "f'{COLUMN}'",
        "COLUMN + 9 ** 9 ** 9",
        "scale(COLUMN, _context=1)",
        "bs(COLUMN, df=1000000000)",
        "C(COLUMN, **{})",
    ],
)
def test_code_in_a_file_is_not_run(saved, code):
    document = json.loads(saved)
    factor = document["model"]["coding"]["formula"][0]["terms"][1][0]
    factor["code"] = code.replace("COLUMN", factor["code"][6:-1])
    with pytest.raises(ValueError, match="not among the transforms"):
        load_edited(document)
    assert os.listdir() == ["edited.json"]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.randoms(), st.sampled_from([None, -1, 10**9, 0.5, "text", [], [[1]], {}, True]))
def test_any_edited_field_gives_predictions_or_a_value_error(
    saved, tmp_path_factory, random, value
):
    document = json.loads(saved)
    owner, key = document, "model"
    while isinstance(inner := owner[key], dict | list) and inner and random.random() < 0.9:
        owner, key = (
            inner,
            random.choice(list(inner) if isinstance(inner, dict) else range(len(inner))),
        )
    owner[key] = value
    try:
        with np.errstate(all="ignore"):
            model = load_edited(document, tmp_path_factory.getbasetemp() / "edited.json")
            assert model.predict(NEW).shape == model.predict_interval(NEW).low.shape == (30,)
    except ValueError as error:
        assert str(error)


def predict(capsys, *options):
    status = main(["predict", "model.json", "new.csv", *options])
    out, err = capsys.readouterr()
    assert status == 0, err
    return pd.read_csv(io.StringIO(out), skip_blank_lines=False, dtype={"site": str}), err


def test_the_command_line_saves_and_keeps_rows_in_line(capsys):
    DATA.to_csv("data.csv", index=False)
    model = "--response count --index z1,z2 --linear x,site --family poisson"
    model += " --offset risk --absorb firm --smooth x"
    assert main(["fit", "data.csv", *model.split(), "--save", "model.json", "-q"]) == 0
    new = NEW.drop(columns="count").astype(object)
    new.loc[3, "x"] = new.loc[4, "risk"] = new.loc[5, "y"] = new.loc[7] = None
    new.astype({"firm": float}).to_csv("new.csv", index=False)
    table, notes = predict(capsys, "--interval", "mean", "--keep", "site")
    assert np.flatnonzero(table.prediction.isna()).tolist() == [3, 4, 7]
    assert "3 of 30 rows" in notes
    options = {"family": "poisson", "offset": DATA.risk, "absorb": DATA.firm, "smooth": "x"}
    fit = plsim.fit(DATA["count"], DATA[["z1", "z2"]], DATA[["x", "site"]], **options)
    rows = NEW.drop([3, 4, 7])
    given, table = {"offset": rows.risk, "absorb": rows.firm}, table.dropna()
    assert_allclose(table.prediction, fit.predict(rows, **given), rtol=1e-6)
    assert_allclose(table.low, fit.predict_interval(rows, kind="mean", **given).low, rtol=1e-6)
    assert table.site.tolist() == rows.site.tolist()


def test_the_command_line_scores_what_python_saved(capsys):
    arrays = plsim.fit(DATA.y, DATA[["z1", "z2"]].to_numpy(), DATA.x.to_numpy())
    coded = DATA.astype({"year": "category", "flag": "category"})
    frames = plsim.fit(DATA.y, DATA[["z1", "z2"]], coded[["year", "flag", "site"]], lam=0)
    formula = plsim.fit_formula(RICH.replace("+ site", "+ C(site) + grade + flag"), DATA, lam=0)
    renamed = NEW.rename(columns={"z1": "z0", "z2": "z1", "x": "x0"})
    for fit, new, expected in [
        (arrays, renamed, arrays.predict(renamed[["z0", "z1"]].to_numpy(), renamed.x0.to_numpy())),
        (frames, NEW, frames.predict(NEW)),
        (formula, NEW, formula.predict(NEW)),
    ]:
        fit.save("model.json")
        new.to_csv("new.csv", index=False, sep=";", decimal=",")
        assert_allclose(predict(capsys)[0].prediction, expected)


def test_an_empty_line_of_a_single_column_is_a_row(capsys):
    fit = plsim.fit_formula("y ~ 1 | z1", DATA)
    fit.save("model.json", intervals=False)
    Path("new.csv").write_text("z1\n0.5\n\n-1\n")
    assert_allclose(
        predict(capsys)[0].prediction, np.insert(fit.predict({"z1": [0.5, -1]}), 1, np.nan)
    )
    for options, cause in [
        (["--interval"], "intervals=False"),
        (["-o", "model.json"], "overwrite the model"),
    ]:
        assert main(["predict", "model.json", "new.csv", *options]) == 1
        assert cause in capsys.readouterr().err
