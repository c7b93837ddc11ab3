"""What surrounds a fit: a second core, the import and the command line."""

import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import inputs
from harness.measure import run_python, timed
from harness.tables import Line, Seconds, Table
from harness.targets import faster, within
from threadpoolctl import threadpool_limits

import plsim
from plsim.simulation import Sample, draw

COMMANDS = Table("Command line", "Commands run in a new interpreter; reading alone does not.")
STOPWATCH = "from time import perf_counter as now; start = now(); import {}; print(now() - start)"


def fit_many(quick: bool) -> Iterator[Line]:
    """The default call of `fit_many` on two cores, against one."""
    import joblib

    if joblib.cpu_count() < 2:
        raise inputs.Unavailable("it needs two cores")
    # By default, the first job gets processes and the second threads.
    yield _two_cores("`sine`", draw("sine", 0), 8 if quick else 500)
    yield _two_cores("400 x 1,000", inputs.simulated(400, 1000), 4 if quick else 100)


def _two_cores(design: str, sample: Sample, count: int) -> Line:
    _, Z, X, alpha, beta, link, *_ = sample
    noise = 0.5 * np.random.default_rng(0).normal(size=(len(Z), count))
    Y = (link(Z @ alpha) + X @ beta)[:, None] + noise
    one = timed(partial(plsim.fit_many, n_jobs=1), Y, Z, X, repeats=2)
    with threadpool_limits(2, "blas"):  # the default follows BLAS, which the benchmark holds to one
        two = timed(plsim.fit_many, Y, Z, X, repeats=2)
    same = one.result.equals(two.result) and one.result["error"].isna().all()
    quality = "the same numbers" if same else "the numbers differ, or fits failed"
    work = f"`fit_many`, {count} responses on {design}, two cores"
    return faster(work, two.seconds, "one core", one.seconds, 1.8, quality, same)


def importing(quick: bool) -> Iterator[Line]:
    """`import plsim` against the parts of SciPy that it needs."""
    modules = ("plsim", "scipy.linalg, scipy.special")
    runs = [
        [float(run_python("-c", STOPWATCH.format(names))) for names in modules]
        for _ in range(2 if quick else 10)
    ]
    ours, scipy = (Seconds(statistics.median(times)) for times in zip(*runs[1:], strict=True))
    yield within("`import plsim`", ours, f"`import {modules[1]}`", scipy, 1.3)


def command_line(quick: bool) -> Iterator[Line]:
    """The command's start-up, and its work on real files."""
    import pandas

    from plsim.cli.cells import FileFormat, to_frame
    from plsim.cli.files import read_file

    def read_table(path: Path, response: str) -> pandas.DataFrame:
        file = read_file(path, response, FileFormat())
        return to_frame(file.columns, (), file.form)

    def command(label: str, *arguments: str) -> Line:
        timing = timed(run_python, "-m", "plsim", *arguments, repeats=1 if quick else 3)
        return Line(COMMANDS, {"work": label, "time": timing.seconds})

    yield command("`plsim --version`", "--version")
    yield command("`plsim demo`", "demo")
    for name in [inputs.BARDET_BIEDL, inputs.RIBOFLAVIN][: 1 if quick else 2]:
        file = inputs.data_file(name)
        response, *columns = pandas.read_csv(file, nrows=0).columns
        index = ",".join(columns[: inputs.INDEX_COLUMNS])
        with tempfile.TemporaryDirectory() as folder:
            options = ["--response", response, "--index", index, "--output", f"{folder}/out.csv"]
            yield command(f"`plsim fit {name}`, to CSV", "fit", str(file), *options)
        readers = {"plsim": partial(read_table, response=response), "pandas": pandas.read_csv}
        for reader, read in readers.items():
            work = f"reading its {len(columns) + 1:,} columns with {reader}"
            yield Line(COMMANDS, {"work": work, "time": timed(read, file).seconds})
