"""Imports point one way, as docs/contributing.md draws them."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGE = (ROOT / "docs/contributing.md").read_text(encoding="utf-8")
CORE = ROOT / "src/plsim/_core"


def listed(prefix):
    """The folders of one block of the page's diagram, in order."""
    block = PAGE.split(f"\n{prefix}\n")[1]
    return re.findall(r"^  (\w+)", re.match(r"(?:  .*\n)+", block)[0], re.MULTILINE)


def test_the_page_lists_every_folder():
    assert set(listed("src/plsim/_core/")) == {path.name for path in CORE.iterdir()}
    folders = {path.parent.name for path in (ROOT / "plsim").glob("*/__init__.py")}
    assert folders - {"_core"} <= set(listed("plsim/"))


@pytest.mark.parametrize("folder", listed("src/plsim/_core/"))
def test_the_core_imports_only_from_earlier_folders(folder):
    order = listed("src/plsim/_core/")
    text = "".join(path.read_text() for path in (CORE / folder).glob("*.p*"))
    assert set(re.findall(r"plsim\._core\.(\w+)", text)) <= set(order[: order.index(folder) + 1])


@pytest.mark.parametrize("layer", listed("plsim/"))
def test_python_imports_only_from_earlier_layers(layer):
    order = ["_core", "version", *listed("plsim/")]
    paths = [*(ROOT / "plsim" / layer).rglob("*.py"), *(ROOT / "plsim").glob(f"{layer}.py")]
    used = {
        node.module.split(".")[1]
        for path in paths
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("plsim.")
    }
    assert paths
    assert used <= set(order[: order.index(layer) + 1])
