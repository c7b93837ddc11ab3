"""The command line, on files as users save them."""

import gzip
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import plsim
from plsim.cli import main

MODEL = ["--response", "y", "--index", "z1,z2"]
PLSIM = [sys.executable, "-m", "plsim"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and links")


def make_data():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 5)), columns=["y", "z1", "z2", "x1", "x2"])
    data["y"] = 2 * np.sin(data.z1 - data.z2) + data.x1 + 0.2 * data.y
    data["x2"] = 5000 + 1000 * data.x2
    return data.round(3).assign(site=rng.choice(["north", "south", "São Paulo"], 60))


DATA = make_data()
CLEAN = DATA.to_csv(index=False, lineterminator="\n")
HEADER, _, BODY = CLEAN.partition("\n")


def expected(data=DATA, linear=("x1", "x2", "site"), **options):
    return plsim.fit(data.y, data[["z1", "z2"]], data[list(linear)], **options)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Save the content, run plsim fit on it, and return (status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run(content, *options, name="data.csv", model=MODEL):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        try:
            status = main(["fit", name, *model, *options])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def table_of(outcome):
    status, out, err = outcome
    assert status == 0, err
    return pd.read_csv(io.StringIO(out))


def assert_same(outcome, result, level=0.95):
    pd.testing.assert_frame_equal(table_of(outcome), result.to_frame(level), check_dtype=False)


def assert_refused(outcome, *words):
    status, out, err = outcome
    assert (status != 0, out, err.count("\n")) == (True, "", 1), err
    for word in words:
        assert word in err


def test_demo_is_seeded_and_shows_the_truth(capsys):
    outputs = []
    for seed in "001":
        assert main(["demo", "--seed", seed]) == 0
        outputs.append(capsys.readouterr().out)
    assert outputs[0] == outputs[1] != outputs[2]
    row = next(line.split() for line in outputs[0].splitlines() if line.startswith("x6 "))
    truth, _, estimate, low, high = map(float, row[2:7])
    assert (truth, row[-1]) == (1.5, "yes" if low <= 1.5 <= high else "NO")
    assert estimate == pytest.approx(1.5, abs=0.2)


@pytest.mark.parametrize(
    ("options", "text"),
    [(["--version"], plsim.__version__), (["--help"], "examples:"), (["fit", "-h"], "examples:")],
)
def test_help_and_version(options, text, capsys):
    with pytest.raises(SystemExit, match="0"):
        main(options)
    assert text in capsys.readouterr().out


SAME_TABLE = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + DATA.to_csv(index=False, quoting=1),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": f"\n,,,,,\n{HEADER}\n\n{BODY},,,,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "row numbers": DATA.to_csv(),
    "row names": DATA.rename(index="rat {}".format).to_csv(),
    "row numbers without a header cell": DATA.to_csv(index_label=False),
    "row names without a header cell": DATA.rename(index="r{}".format).to_csv(index_label=False),
    "spaces before quotes": DATA.to_csv(index=False, quoting=2).replace(",", ", "),
    "title": "Field trial\n" + CLEAN,
    "padded title": "Field trial,,,,,\n,,,,,\n" + CLEAN,
    "title with separators": 'Trial of "y", 2019; z\nsep=,\n' + CLEAN,
    "title that is the response": "Y,,,,,\n" + CLEAN,
    "decimal commas": DATA.to_csv(index=False, sep=";", decimal=","),
    "titled and European": "Versuch 1,5\n" + DATA.to_csv(index=False, sep=";", decimal=","),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "full-width digits": CLEAN.replace("7", "\uff17", 1),
    "mixed Unicode forms": CLEAN.replace("ã", "a\u0303", 1),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_ordinary_forms_give_the_same_table(run, form):
    outcome = run(SAME_TABLE[form], "-o", "-")
    assert_same(outcome, expected().infer())
    assert ("row names" in outcome[2]) == form.startswith("row ")


def test_gzipped_tsv(run):
    packed = gzip.compress(CLEAN.replace(",", "\t").encode())
    assert_same(run(packed, "-o", "-", name="data.tsv.gz"), expected().infer())
    assert_refused(run(packed[:200], name="data.tsv.gz"), "cannot read")


NEEDS_AN_OPTION = {
    "title that names y": ("Response,y\n" + CLEAN, "--skip-rows", "1"),
    "decimal commas": (DATA.to_csv(index=False, sep="\t", decimal=","), "--decimal", ","),
    "thousands between semicolons": (
        DATA.assign(x2=DATA.x2.map("{:,}".format)).to_csv(index=False, sep=";"),
        "--thousands",
        ",",
    ),
    "European thousands": (
        DATA.assign(x2=[f"{v:_}".replace(".", ",").replace("_", ".") for v in DATA.x2]).to_csv(
            index=False, sep=";", decimal=","
        ),
        "--thousands",
        ".",
    ),
    "aligned columns": (DATA.to_csv(index=False, sep=" ").replace("\n", " \n  "), "--sep", "space"),
    "thousands": (DATA.assign(x2=DATA.x2.map("{:,}".format)), "--thousands", ","),
    "R's spaces": (DATA.to_csv(sep=" ", index_label=False), "--sep", "space"),
    "Windows text": (CLEAN.encode("cp1252"), "--encoding", "cp1252"),
    "UTF-16": (CLEAN.encode("utf-16"), "--encoding", "utf-16"),
    "row counter": (DATA.assign(id=range(1, 61)), "--exclude", "id"),
    "saved twice": (DATA.assign(**{"Unnamed: 0": range(0, 120, 2)}), "--exclude", "Unnamed: 0"),
    "dates": (DATA.assign(day=[f"{1 + k % 25}/02/2024" for k in range(60)]), "--exclude", "day"),
    "identifiers": (DATA.assign(rat=[f"r{i}" for i in range(60)]), "--exclude", "rat"),
}


@pytest.mark.parametrize("form", NEEDS_AN_OPTION)
def test_ambiguous_forms_name_the_option_that_settles_them(run, form):
    content, option, value = NEEDS_AN_OPTION[form]
    assert_refused(run(content), option)
    assert_same(run(content, option, value, "-o", "-"), expected().infer())


def with_cell(column, value):
    data = DATA.astype({column: object})
    data.loc[4, column] = value
    return data


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.replace("x2", "x1"), ["several", "'x1'"]),
        (CLEAN.replace("x1", ""), ["column 4", "no name"]),
        (CLEAN.replace(",site", ""), ["column 6", "no name"]),
        (CLEAN + "1,2,3,4,5,6,7,8\n", ["line 62"]),
        (with_cell("x1", "#DIV/0!"), ["'x1'", "'#DIV/0!'", "row 5"]),
        (with_cell("y", "about 3"), ["'y'", "'about 3'"]),
        (with_cell("z2", None), ["'z2'", "--missing drop"]),
        (CLEAN.replace("site", '"site').replace("south", 'south"', 1), ["quote in line 1 "]),
        (HEADER, ["no rows"]),
        (HEADER + "\n,,,,,\n", ["rows"]),
        ("".join(CLEAN.splitlines(True)[:2]), ["too few rows"]),
        ("", ["empty"]),
        (BODY, ["'y'"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_bad_files(run, content, words):
    assert_refused(run(content, "-o", "out.csv"), *words)
    assert os.listdir() == ["data.csv"]


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (["--linear", "x3"], "'x3'"),
        (["--linear", "w*"], "'w*'"),
        (["--linear", "z1"], "'z1'"),
        (["--linear", "y"], "response"),
        (["--weights", "w"], "'w'"),
        (["--terms", "x9"], "'x9'"),
        (["--lam", "ebik"], "'ebik'"),
        (["--penalty", "ridge"], "'ridge'"),
        (["--level", "95"], "95"),
        (["--encoding", "klingon"], "klingon"),
        (["--output", "absent/out.csv"], "does not exist"),
        (["--output", "out.xlsx"], ".csv"),
        (["--output", "."], "folder"),
        (["--plot", "fit.doc"], ".png"),
        (["--output", "./data.csv"], "overwrite the input"),
        (["--output", "a.png", "--plot", "a.png"], "overwrite --output"),
    ],
)
def test_bad_options(run, options, word):
    assert_refused(run(CLEAN, *options), word)
    assert Path("data.csv").read_text(encoding="utf-8") == CLEAN


def test_absent_file(capsys, tmp_path):
    status = main(["fit", str(tmp_path / "absent.csv"), *MODEL])
    assert_refused((status, *capsys.readouterr()), "absent.csv", "No such file")


def test_options_reach_the_fit(run):
    data = with_cell("x1", "?").assign(w=np.linspace(1, 2, 60), g=np.arange(60) // 3)
    options = "--weights w --cluster g --unpenalized x2 --missing drop --na ? --penalty mcp"
    options += " --lam 0.05 --bandwidth 0.6 --anchor z2 --no-refit --terms z*,site --level 0.9"
    outcome = run(data, *options.split(), "--scale", "standardized", "--format", "csv")
    fit = expected(
        with_cell("x1", np.nan), weights=data.w, cluster=data.g, unpenalized="x2", missing="drop",
        penalty="mcp", lam=0.05, bandwidth=0.6, anchor="z2", refit=False,
    )  # fmt: skip
    assert_same(outcome, fit.infer(["z1", "z2", "site"], scale="standardized"), 0.9)
    assert "Dropped 1 of 60" in outcome[2]


def test_simultaneous_intervals_and_adjustment(run):
    table = table_of(run(CLEAN, "--simultaneous", "--adjust", "bh", "-o", "-"))
    result = expected().infer()
    np.testing.assert_allclose(table[["ci_low", "ci_high"]], result.conf_int(simultaneous=True))
    np.testing.assert_allclose(table.adjusted_p_value, result.adjusted_p_value("bh"))


@pytest.mark.parametrize(
    ("options", "index", "linear"),
    [
        (["--index", "z*", "--linear", ""], "z1 z2", ""),
        (["--index", "*", "--exclude", "site,k"], "z1 z2 x1 a,[b]", ""),
        (["--index", "[zx]?", "--linear", "x1"], "z1 z2", "x1"),
        (["--index", "z2", "--linear", "?1", "--linear", "a,[b]"], "z2", "z1 x1 a,[b]"),
        (["--linear", "x1,k", "--categorical", "k"], "", "x1 k[T.1] k[T.2]"),
    ],
)
def test_patterns(run, options, index, linear):
    data = DATA.rename(columns={"x2": "a,[b]"}).assign(k=np.arange(60) % 3)
    table = table_of(run(data, *options, "-o", "-", model=MODEL[:2]))
    assert " ".join(table.term[table.part == "index"]) == index
    assert " ".join(table.term[table.part == "linear"]) == linear


def test_labels_spelled_two_ways_are_noted(run):
    status, out, _ = run(CLEAN.replace("north", "North", 1))
    assert status == 0
    assert "'North', 'north'" in out


def test_outputs_keep_names_as_text_and_json_valid(run):
    data = DATA.rename(columns={"x1": "=1+1", "x2": "$x$"}).assign(one=1)
    assert run(data, "-o", "out.csv", "--plot", "fit.png")[0] == 0
    table = pd.read_csv("out.csv")
    assert table.term[2:4].tolist() == ["'=1+1", "$x$"]
    assert table.std_error.iloc[-1] == np.inf
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")
    assert run(data, "-o", "out.json", "--quiet")[:2] == (0, "")
    document = json.loads(Path("out.json").read_text(), parse_constant=pytest.fail)
    assert document["terms"][2]["term"] == "=1+1"
    assert document["terms"][2]["estimate"] == pytest.approx(table.estimate[2])
    assert document["terms"][-1]["std_error"] is None
    assert "'one'" in document["notes"][0]


def test_a_failed_write_leaves_the_old_output(run, monkeypatch):
    Path("out.csv").write_text("earlier")
    write = Path.write_bytes

    def full_disk(path, content):
        if path.name != "out.csv":
            return write(path, content)
        write(path, content[:20])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    assert_refused(run(CLEAN, "-o", "out.csv"), "No space")
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(os.listdir()) == ["data.csv", "out.csv"]


@posix_only
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_link_to_the_input_is_not_overwritten(run, link):
    Path("data.csv").touch()
    link("data.csv", "alias.csv")
    assert_refused(run(CLEAN, "-o", "alias.csv"), "overwrite the input")


@posix_only
def test_closed_pipe_is_quiet(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*PLSIM, "fit", "-", *MODEL]
    done = subprocess.run(
        command, input=CLEAN.encode(), stdout=writer, stderr=subprocess.PIPE, cwd=tmp_path
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@posix_only
def test_ctrl_c_is_one_line(tmp_path):
    os.mkfifo(tmp_path / "slow.csv")
    with (
        subprocess.Popen(
            [*PLSIM, "fit", "slow.csv", *MODEL, "-o", "out.csv"],
            cwd=tmp_path,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
        open(tmp_path / "slow.csv", "w"),  # returns once plsim is reading
    ):
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1] == b"plsim: error: interrupted\n"
    assert process.returncode == 130
    assert os.listdir(tmp_path) == ["slow.csv"]


@pytest.mark.parametrize("index", ["probe_25141,probe_21092,probe_28680", "probe_*"])
def test_bardet_biedl(run, index):
    path = Path(os.environ.get("PLSIM_DATA", "absent"), "bardet_biedl.csv")
    if not path.exists():
        pytest.skip("PLSIM_DATA does not hold bardet_biedl.csv")
    model = ["--response", "TRIM32", "--index", index]
    table = table_of(run(path.read_bytes(), "-o", "-", model=model))
    assert len(table) == 200
    assert np.isfinite(table.std_error).all()
    assert (table.ci_high - table.ci_low).min() > 0.01


def test_names_in_another_case(run):
    data = DATA.assign(w=1, g=np.arange(60) // 3).rename(columns=str.upper)
    options = (
        "--weights w --cluster g --unpenalized x2 --anchor z2 --linear x*,site --terms z1,site"
    )
    table = table_of(run(data, *options.split(), "-o", "-"))
    fit = expected(cluster=data.G, unpenalized="x2", anchor="z2")
    assert table.term.tolist() == ["Z1", "SITE[T.north]", "SITE[T.south]"]
    np.testing.assert_allclose(table.std_error, fit.infer(["z1", "site"]).std_error)
    twins = DATA.rename(columns={"x1": "Xa", "x2": "xA"})
    assert_refused(run(twins, "--linear", "xa"), "'Xa', 'xA'")
    assert table_of(run(twins, "--linear", "xA", "-o", "-")).term.iloc[-1] == "xA"


def test_messages_name_options_and_leave_names_alone(run):
    name = 'missing="drop"'
    outcome = run(with_cell("x1", None).rename(columns={"x1": name}))
    assert_refused(outcome, f"{name!r}; --missing drop leaves")


def labelled(labels):
    return DATA.assign(site=np.resize(labels, 60))


def levels_of(outcome):
    return [term[7:-1] for term in table_of(outcome).term if term.startswith("site[")]


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["Mild", "None", "Severe", "none"], []),
        (["1E2", "A1", "B2", "C3"], []),
        (["01/02/2024", "02/02/2024"], []),
        (["5%", "50%"], []),
        (["+", "-"], []),
        (["E1", "E2", "E3"], []),
        (["042", "42", "1E2", "250.1", "250.10"], ["--categorical", "site"]),
        ([str(10**17 + k) for k in range(3)], ["--categorical", "site"]),
        (["2", "10"], ["--categorical", "site"]),
        (["EU", "NA", "null"], ["--na", ""]),
        (['5 ft 3"', "a, b", "two\nlines, here"], []),
    ],
    ids=lambda value: " ".join(value[:2]),
)
def test_labels_are_kept_as_typed(run, labels, options):
    assert levels_of(run(labelled(labels), *options, "-o", "-")) == labels[1:]


@pytest.mark.parametrize("labels", [[f"1.{k}" for k in range(1, 21)], 10**17 + np.arange(20)])
def test_clusters_that_look_like_numbers_stay_apart(run, labels):
    text = labelled(labels).to_csv(index=False) + ",,,,,\n"
    outcome = run(text, "--cluster", "site", "-o", "-")
    assert_same(outcome, expected(linear=("x1", "x2"), cluster=np.arange(60) % 20).infer())


@pytest.mark.parametrize("column", ["x1", "site"])
@pytest.mark.parametrize("mark", ["", " ", "NA", " NA ", "#N/A", "null", "NaN"])
def test_the_documented_marks_are_missing(run, column, mark):
    outcome = run(with_cell(column, mark), "--missing", "drop", "-o", "-")
    assert_same(outcome, expected(DATA.drop(4)).infer())


def test_own_marks_replace_the_usual_ones_among_labels_only(run):
    data = labelled(["EU", "NA"]).astype(object)
    data.loc[0, "x1"], data.loc[1, "x2"], data.loc[2, "site"] = "NA", "-999.0", "-999"
    outcome = run(data, "--na", "-999", "--missing", "drop", "-o", "-")
    assert_same(outcome, expected(labelled(["EU", "NA"])[3:]).infer())
    assert "'NA' is a label" in outcome[2]


def test_words_for_truth_are_one_column(run):
    data = DATA.assign(site=np.resize(["TRUE", "false", "True", ""], 60))
    truth = DATA.assign(site=np.resize([1, 0, 1, np.nan], 60))
    outcome = run(data, "--missing", "drop", "-o", "-")
    assert_same(outcome, expected(truth, missing="drop").infer())


@pytest.mark.parametrize("value", ["1,5", "2,25", "1,234,56"])
def test_a_decimal_comma_is_not_taken_for_grouping(run, value):
    assert_refused(run(with_cell("x2", value), "--thousands", ","), repr(value), "row 5")


def test_points_beside_decimal_commas_are_not_guessed(run):
    data = DATA.assign(x2=DATA.x2.map("{:.3f}".format))
    assert_refused(run(data.to_csv(index=False, sep=";", decimal=",")), "'x2'", "--thousands")


@pytest.mark.parametrize("row", [0, 1, 30, 59])
@pytest.mark.parametrize("change", [lambda line: line.partition(",")[2], "{},7".format])
def test_a_ragged_row_is_refused_by_its_line(run, row, change):
    lines = BODY.splitlines()
    lines[row] = change(lines[row])
    text = "\n".join(["A title", HEADER, "", *lines])
    assert_refused(run(text, "--exclude", "site"), f"line {row + 4} has")


@pytest.mark.parametrize("sep", [",", "\t"])
@pytest.mark.parametrize("place", [0, 3, 6])
@pytest.mark.parametrize(("first", "last"), [(0, 1), (5, 40), (20, None)])
def test_a_quote_that_swallows_rows_is_refused_by_its_line(run, sep, place, first, last):
    data = DATA.copy()
    data.insert(place, "note", [{first: '"tall', last: '5 ft 3"'}.get(k, "ok") for k in range(60)])
    text = data.to_csv(index=False, sep=sep, quoting=3, quotechar="'")
    assert_refused(run(text, "--exclude", "note"), f"line {first + 2} ", "quote")


def save_xport(data, path):
    pytest.importorskip("pyreadstat").write_xport(data, path, file_format_version=5)


WRITERS = {
    "parquet": lambda data, path: data.to_parquet(path),
    "feather": lambda data, path: data.to_feather(path),
    "dta": lambda data, path: data.to_stata(path, write_index=False, version=118),
    "xpt": save_xport,
    "xlsx": lambda data, path: data.to_excel(path, index=False, startrow=2, startcol=1),
}


def saved(data, suffix):
    WRITERS[suffix](data, f"saved.{suffix}")
    return Path(f"saved.{suffix}").read_bytes()


@pytest.mark.parametrize("suffix", WRITERS)
def test_other_formats_give_the_same_table(run, suffix):
    data = labelled(["Mild", "None", "São"]).assign(k=np.arange(60) % 3, note="x" * 50)
    data.loc[4, "x1"], data.loc[7, "site"] = np.nan, None
    content, name = saved(data, suffix), f"data.{suffix.upper()}"
    options = ["--categorical", "k", "--exclude", "note", "--missing", "drop", "-o", "-"]
    fit = expected(data.astype({"k": "category"}), ("x1", "x2", "site", "k"), missing="drop")
    assert_same(run(content, *options, name=name), fit.infer())
    assert_refused(run(content[:300], name=name), "cannot read")


@pytest.mark.parametrize("suffix", ["parquet", "feather", "dta"])
def test_declared_categories_keep_their_order(run, suffix):
    data = DATA.assign(site=pd.Categorical(np.resize(["?", "NA", "b", "c"], 60), [*"?cb", "NA"]))
    options = ["--na", "?", "--missing", "drop", "-o", "-"]
    assert levels_of(run(saved(data, suffix), *options, name=f"data.{suffix}")) == ["b", "NA"]


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_an_enum_saved_by_polars_keeps_its_order(run, suffix):
    levels = ["low", "mid", "high"]
    data = pl.from_pandas(labelled(levels[::-1])).cast({"site": pl.Enum(levels)})
    content = io.BytesIO()
    (data.write_parquet if suffix == "parquet" else data.write_ipc)(content)
    assert levels_of(run(content.getvalue(), "-o", "-", name=f"data.{suffix}")) == levels[1:]


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_categories_that_are_numbers_stay_a_factor(run, suffix):
    content = saved(labelled([50, 10, 20]).astype({"site": "category"}), suffix)
    assert levels_of(run(content, "-o", "-", name=f"data.{suffix}")) == ["20", "50"]


def test_marks_apply_to_labels_that_are_stored_as_numbers(run):
    content = saved(labelled([1, 2, 10, -99]), "dta")
    options = ["--categorical", "site", "--na", "-99", "--missing", "drop", "-o", "-"]
    assert levels_of(run(content, *options, name="data.dta")) == ["2", "10"]


def test_a_saved_index_is_not_a_column(run):
    content = saved(DATA.set_axis(np.arange(60) ** 2), "parquet")
    assert_same(run(content, "-o", "-", name="data.parquet"), expected().infer())


def test_a_stata_column_with_one_labelled_code_is_no_factor(run):
    data = DATA.assign(x2=np.resize([20, 30, 45, 50, 99], 60))
    data.to_stata("saved.dta", write_index=False, value_labels={"x2": {99: "refused"}})
    content = Path("saved.dta").read_bytes()
    assert_refused(run(content, name="data.dta"), "'x2'", "'refused'", "--na")
    outcome = run(content, "--na", "refused", "--missing", "drop", "-o", "-", name="data.dta")
    assert_same(outcome, expected(data[data.x2 < 99]).infer())


def test_families_structures_and_checks(run):
    rng = np.random.default_rng(0)
    data = pd.concat([DATA] * 5, ignore_index=True)
    data = data.assign(x1=rng.normal(size=300), day=rng.permutation(300), ward=np.arange(300) % 15)
    data["y"] = np.where(data.z1 + 2 * data.x1**2 - 2 > rng.logistic(size=300), "yes", "no")
    data["day"] = (pd.Timestamp("2020-01-01") + pd.to_timedelta(data.day, "D")).astype(str)
    options = ["--family", "binomial", "--time", "day", "--cluster", "ward", "-o", "-"]
    status, out, err = run(data, *options, "--exponentiate")
    result = expected(data, family="binomial", time=data.day, cluster=data.ward).infer()
    pd.testing.assert_frame_equal(
        table_of((status, out, err)), result.to_frame(exponentiate=True), check_dtype=False
    )
    assert "'x1'. The intervals may miss; give it one with --smooth." in err
    assert "--smooth" not in run(data, *options, "--smooth", "x1")[2]
    assert run(data, *options[:-2])[1].count("acts through a curve") == 1
