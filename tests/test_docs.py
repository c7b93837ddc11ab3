"""The manual's code and the worked examples run."""

import re
import runpy
import sys
from pathlib import Path

import pytest
from real_files import data_file

import plsim

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def scratch_folder_without_display(tmp_path, monkeypatch):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=lambda page: page.name
)
def test_python_blocks_run(page):
    text, namespace = text_of(page), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so that errors name the page's line
        exec(compile(padding + block[1], str(page), "exec"), namespace)


def test_readme_links_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)\)", text_of(PAGES[0])))
    assert linked == {page.name for page in PAGES[1:]} - {"index.md"}


def test_reference_lists_every_public_name():
    listed = set(re.findall(r"^::: \S*\.(\w+)$", text_of(ROOT / "docs/api.md"), re.MULTILINE))
    assert set(plsim.__all__) - {"__version__"} <= listed


def run_example(name, arguments, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, *arguments, "--plot", "plot.svg"])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    assert "<svg" in Path("plot.svg").read_text(encoding="utf-8")
    return capsys.readouterr().out


def test_diabetes_example(monkeypatch, capsys):
    printed = run_example("diabetes.py", [], monkeypatch, capsys)
    effect = float(re.findall(r"^bmi +(\S+)", printed, re.MULTILINE)[-1])
    assert effect == pytest.approx(5.6, abs=1.5)  # least squares gives 5.6, with error 0.7


def test_bardet_biedl_example(monkeypatch, capsys):
    path = data_file("bardet_biedl.csv")
    printed = run_example("bardet_biedl.py", [str(path)], monkeypatch, capsys)
    assert "p = 200 (index)" in printed
    assert "p = 3 (index), q = 197" in printed


def test_nhanes_example(monkeypatch, capsys):
    printed = run_example("nhanes.py", [str(data_file("nhanes.csv"))], monkeypatch, capsys)
    assert float(re.findall(r"^alpha_tocopherol +\S+ +\S+ +(\S+)", printed, re.MULTILINE)[0]) > 0


def test_chicago_example(monkeypatch, capsys):
    printed = run_example("chicago.py", [str(data_file("chicago.csv.gz"))], monkeypatch, capsys)
    naive, _, adjusted = map(float, re.findall(r"^tmpd +(\S+)", printed, re.MULTILINE))
    assert naive < 0 < adjusted
    assert "correlated residuals" in printed.partition("With a curve")[0]
