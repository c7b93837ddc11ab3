"""Binary and count responses, and absorbed effects."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness.inputs import interpreter, whole_job
from harness.measure import timed, timed_in
from harness.tables import Line, Seconds
from harness.targets import faster, unjudged, within

from plsim.simulation import draw

NAMES = (
    "binary_low",
    "binary_wide",
    "binary_rare",
    "count_low",
    "count_wide",
    "count_overdispersed",
)
#: The noise of a Gaussian response that says about as much as the family's does.
NOISE = {"binomial": 2, "poisson": 0.6}


def families(quick: bool) -> Iterator[Line]:
    """The whole job for each family, against the Gaussian job and statsmodels."""
    from rivals.with_statsmodels import glm_intervals

    for name in NAMES[:2] if quick else NAMES:
        times = []
        for seed in range(1 if quick else 7):
            y, Z, X, *_ = sample = draw(name, seed)
            family, columns = sample.options["family"], np.hstack([Z, X])
            noise = NOISE[family] * np.random.default_rng(seed).normal(size=len(y))
            gaussian = sample.predictor - sample.options.get("offset", 0) + noise
            calls = [
                partial(whole_job, y, Z, X, **sample.options),
                partial(whole_job, gaussian, Z, X),
            ]
            if name.endswith("low"):
                calls.append(partial(glm_intervals, y, columns, family))
                calls.append(partial(whole_job, y, None, columns, family=family))
            times.append([timed(call).seconds for call in calls])
        ours, plain, *others = map(Seconds, np.mean(times, axis=0))
        work = f"whole job, `{name}`"
        yield within(work, ours, "a Gaussian response on its columns", plain, 3)
        if others:
            yield unjudged(f"{work}, all columns linear", others[1], "statsmodels' GLM", others[0])


def wide_families(quick: bool) -> Iterator[Line]:
    """The whole job on wide binary and count data, against glmstar's path."""
    peers = interpreter("PLSIM_PEERS", "glmstar")
    for name in ("binary_wide", "count_wide"):
        times = []
        for seed in range(1 if quick else 7):
            y, Z, X, *_ = sample = draw(name, seed)
            call = f"rivals.with_glmstar.path(y, X, {sample.options['family']!r})"
            theirs = timed_in(peers, "rivals.with_glmstar", call, y=y, X=np.hstack([Z, X]))
            times.append([timed(partial(whole_job, y, Z, X, **sample.options)).seconds, theirs])
        ours, theirs = map(Seconds, np.mean(times, axis=0))
        yield faster(f"whole job, `{name}`", ours, "glmstar's path alone", theirs, 1)


def absorbed(quick: bool) -> Iterator[Line]:
    """A million rows with 100,000 and 20 absorbed levels, clustered, against pyfixest."""
    peers = interpreter("PLSIM_PEERS", "pyfixest")
    n, rng = 10_000 if quick else 1_000_000, np.random.default_rng(0)
    labels = np.column_stack([rng.integers(n // 10, size=n), rng.integers(20, size=n)])
    effects = rng.normal(size=n // 10)[labels[:, 0]] + rng.normal(size=20)[labels[:, 1]]
    W = rng.normal(size=(n, 10)) + 0.3 * effects[:, None]
    y = 2 * np.sin(W[:, 0] - W[:, 1]) + W[:, 5] + effects + rng.normal(size=n)
    call = "rivals.with_pyfixest.intervals(y, X, labels)"
    theirs = timed_in(peers, "rivals.with_pyfixest", call, y=y, X=W, labels=labels)
    job = partial(whole_job, y, absorb=labels, cluster=labels[:, 0])
    for model, parts in [("5 in the index", (W[:, :5], W[:, 5:])), ("all linear", (None, W))]:
        work = f"whole job, {n:,} x 10, {model}, absorbing {n // 10:,} and 20 levels"
        yield within(
            work, timed(job, *parts, repeats=2).seconds, "pyfixest's linear fit", theirs, 4
        )
