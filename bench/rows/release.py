"""This version against 0.1.0, whose interpreter is named by PLSIM_RELEASE."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import inputs
from harness.tables import Line, Seconds
from harness.targets import faster

from plsim.simulation import draw

#: Both versions run this, each in a new interpreter.
SCRIPT = """
import sys, time, statistics, warnings, numpy as np, plsim
warnings.simplefilter("ignore")
y, Z, X = (np.load(f"{{sys.argv[1]}}/{{name}}.npy") for name in "yZX")
times, end = [], time.perf_counter() + 1
while len(times) < 2 or time.perf_counter() < end:
    start = time.perf_counter()
    {call}
    times.append(time.perf_counter() - start)
print(statistics.median(times[1:]))
"""
WHOLE = "plsim.fit(y, Z, X).infer().conf_int()"


def against_the_release(quick: bool) -> Iterator[Line]:
    """Whole jobs and many responses, in both versions."""
    if not (release := os.environ.get("PLSIM_RELEASE")):
        raise inputs.Unavailable("set PLSIM_RELEASE to the python of an environment with 0.1.0")
    for work, data, call, factor in _jobs():
        with tempfile.TemporaryDirectory() as folder:
            for name, array in zip("yZX", data, strict=True):
                np.save(Path(folder, name), array)
            command = ["-P", "-c", SCRIPT.format(call=call), folder]
            ours, theirs = (
                Seconds(subprocess.check_output([python, *command], text=True))
                for python in (sys.executable, release)
            )
        yield faster(work, ours, "0.1.0", theirs, factor)
        if quick:
            return


def _jobs() -> Iterator[tuple[str, inputs.Data, str, float]]:
    low, sine, rng = draw("low", 0), draw("sine", 0), np.random.default_rng(0)
    yield "whole job, `low`", low[:3], WHOLE, 1.5
    yield "whole job, `sine`", sine[:3], WHOLE, 1.5
    for name, sample, has_signal, terms in [
        ("`low`, half of them noise", low, np.arange(100) % 2, None),
        ("`sine`, one term", sine, np.ones(100), "x0"),
    ]:
        mean = sample.link(sample.Z @ sample.alpha) + sample.X @ sample.beta
        Y = np.outer(mean, has_signal) + 0.5 * rng.normal(size=(len(mean), 100))
        call = f"plsim.fit_many(y, Z, X, terms={terms!r}, n_jobs=1)"
        yield f"`fit_many`, 100 responses on {name}", (Y, sample.Z, sample.X), call, 3
    for n, d, factor in [(1000, 5000, 4), (600, 8000, 4), (1_000_000, 20, 2)]:
        yield f"whole job, {n:,} x {d:,}", inputs.simulated(n, d)[:3], WHOLE, factor
    yield "whole job, riboflavin", inputs.real(inputs.RIBOFLAVIN), WHOLE, 3
    named = "plsim.fit(y, Z, X).infer([f'x{j}' for j in range(20)]).conf_int()"
    yield "20 terms of 1,500 x 60,000 genotypes", inputs.genotypes(1500, 60_000), named, 3
