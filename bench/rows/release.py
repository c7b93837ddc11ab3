"""This version against 0.1.0, whose interpreter is named by PLSIM_RELEASE."""

import sys
from collections.abc import Iterator

import numpy as np
from harness import inputs
from harness.measure import timed_in
from harness.tables import Line, Seconds
from harness.targets import faster

from plsim.simulation import draw

#: The versions take turns, and each keeps its best round, since a shared machine has slow spells.
ROUNDS, ENOUGH_SECONDS = 4, 6
WHOLE = "plsim.fit(y, Z, X).infer().conf_int()"


def against_the_release(quick: bool) -> Iterator[Line]:
    """Whole jobs and many responses, in both versions."""
    pythons = sys.executable, inputs.interpreter("PLSIM_RELEASE", "0.1.0")
    for work, (y, Z, X), call, factor in _jobs():
        rounds: list[list[Seconds]] = []
        while len(rounds) < (1 if quick else ROUNDS) and np.sum(rounds) < ENOUGH_SECONDS:
            rounds.append([timed_in(python, "plsim", call, y=y, Z=Z, X=X) for python in pythons])
        ours, theirs = map(Seconds, np.min(rounds, axis=0))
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
