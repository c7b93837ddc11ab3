"""The example packages against an installed plsim. .ci/run builds and installs them first."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import embed_c
import embed_cython
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plsim
from plsim.simulation import draw

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ROOT / "examples"


def sample(seed):
    data = draw("sine", seed)
    return [np.ascontiguousarray(part) for part in (data.y, data.Z, data.X)]


def fit_in_c(y, Z, X, *lam):
    alpha, beta = np.empty(Z.shape[1]), np.empty(X.shape[1])
    return alpha, beta, *embed_c.fit(y, Z, X, alpha, beta, *lam)


def results(fit):
    return np.r_[fit.alpha, fit.beta, fit.lam, fit.bandwidth]


def python(folder, *arguments, **environment):
    command, environment = [sys.executable, *arguments], os.environ | environment
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("fit", [fit_in_c, embed_cython.fit_with_tuning])
def test_fits_equal_pythons_also_from_threads(fit):
    samples = [sample(seed) for seed in range(12)]
    alone = [np.hstack(fit(*data)) for data in samples]
    for data, found in zip(samples, alone, strict=True):
        assert_allclose(found, results(plsim.fit(*data)), rtol=1e-9)
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda data: np.hstack(fit(*data)), samples * 5))
    assert_array_equal(together, alone * 5)


def test_given_level():
    expected = results(plsim.fit(*sample(0), lam=0.05))
    assert_allclose(np.hstack(fit_in_c(*sample(0), 0.05)), expected, rtol=1e-9)


def test_kernels():
    y, Z, X = sample(0)
    u, lams = Z[:, 0].copy(), np.array([0.5, 0.1])
    assert_allclose(embed_cython.smooth(u, y, 0.5), plsim.local_linear(u, y, 0.5))
    assert_allclose(embed_cython.lasso_path(X, y, lams), plsim.penalized_path(X, y, "lasso", lams))
    inverse = np.linalg.inv(Z.T @ Z)
    least_squares = Z @ inverse / inverse.diagonal()
    assert_allclose(embed_cython.nodewise_residuals(Z, 0), least_squares, atol=1e-9)


@pytest.mark.parametrize("fit", [fit_in_c, embed_cython.fit])
def test_a_status_becomes_a_message(fit):
    y, Z, X = sample(0)
    with pytest.raises(ValueError, match="NaN"):
        fit(y * np.nan, Z, X)


@pytest.mark.parametrize(
    "compiler", [["cc", "-std=c99", "-xc"], ["c++", "-std=c++11", "-xc++"]], ids=["C", "C++"]
)
def test_the_header_compiles_cleanly(compiler):
    command = [*compiler, "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run([*command, Path(plsim.get_include(), "plsim.h")], check=True)
    includes = ["-I", plsim.get_include(), "-isystem", sysconfig.get_path("include")]
    subprocess.run([*command, *includes, EXAMPLES / "embed_c" / "embed_c.c"], check=True)


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1, flags=re.DOTALL)
    assert count == 1, f"{path.name} lacks {pattern}"
    path.write_text(text)


def build(folder, *arguments, against):
    run = python(folder, *arguments, PYTHONPATH=os.fspath(against), CFLAGS="-O0")
    assert run.returncode == 0, run.stderr


@pytest.fixture(scope="module")
def later_plsim(tmp_path_factory):
    """A folder with plsim's next version: more options, more results and one more function."""
    folder = tmp_path_factory.mktemp("later")
    package = shutil.copytree(plsim.get_include(), folder / "plsim")
    header, pxd = package / "plsim.h", package / "cython_api.pxd"
    shutil.copytree(ROOT / "src/plsim", package, dirs_exist_ok=True)
    source = package / "cython_api.pyx"

    version = int(re.search(r"define PLSIM_API_VERSION (\d+)", header.read_text())[1]) + 1
    edit(header, r"(define PLSIM_API_VERSION) \d+", rf"\1 {version}")
    edit(pxd, r"(cdef int api_version_)\d+(\w+\n)", rf"\g<0>\g<1>{version}\2")
    for struct in ("plsim_options", "plsim_fit_info"):
        # So large that to write it into a caller's shorter struct would wreck the stack.
        edit(header, rf"(struct {struct} {{.*?)}};", r"\1double room[512]; double added; };")
    edit(header, r"(struct plsim_api {.*?)};", r"\1const char *(*added)(int); };")
    edit(pxd, r"(struct plsim_options:.*?\n)\n", r"\1        double added\n\n")
    edit(source, r"size=sizeof\(plsim_options\),", r"\g<0> added=42,")
    edit(source, r"return (check_options\(options\))", r"return \1 or options.added != 42")
    edit(source, r"(struct plsim_api:.*?\n)\n", r"\1        const char* (*added)(int) noexcept\n\n")
    edit(source, r"(cdef plsim_api table = .*?)\)", r"\1, &status_message)")

    (folder / "setup.py").write_text(
        "from Cython.Build import cythonize; from setuptools import Extension, setup\n"
        "api = Extension('plsim.cython_api', ['plsim/cython_api.pyx'],"
        " include_dirs=['plsim', 'plsim/_core/base'])\n"
        "setup(packages=[], ext_modules=cythonize(api, compiler_directives={'cpow': True}))"
    )
    build(folder, "setup.py", "build_ext", "--inplace", "--force", against=folder)
    return folder


def test_built_modules_run_with_a_later_version(later_plsim):
    """This file's tests of results again, with the same binaries and the later plsim."""
    script = (
        "import sys, pytest, plsim.cython_api as api\n"
        f"assert api.__file__.startswith({os.fspath(later_plsim)!r})\n"
        f"sys.exit(pytest.main([{__file__!r}, '-k', 'fits_equal or given_level or kernels']))"
    )
    run = python(later_plsim, "-c", script)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("package", ["embed_c", "embed_cython"])
def test_too_old_a_plsim_is_an_import_error(package, later_plsim, tmp_path):
    folder = shutil.copytree(EXAMPLES / package, tmp_path / package)
    build(folder, "setup.py", "build_ext", "--inplace", against=later_plsim)
    error = python(folder, "-c", f"import {package}").stderr.splitlines()[-1]
    assert re.match(r"ImportError: .*version.*upgrade.plsim.*rebuild", error)
