"""Binary and count responses, and absorbed effects."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness.inputs import whole_job
from harness.measure import timed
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
    """The whole job for each family, against the Gaussian job, glmstar and statsmodels."""
    from rivals.with_glmstar import path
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
            if name.endswith("wide"):
                calls.append(partial(path, y, columns, family))
            elif name.endswith("low"):
                calls.append(partial(glm_intervals, y, columns, family))
                calls.append(partial(whole_job, y, None, columns, family=family))
            times.append([timed(call).seconds for call in calls])
        ours, plain, *others = map(Seconds, np.mean(times, axis=0))
        work = f"whole job, `{name}`"
        yield within(work, ours, "a Gaussian response on its columns", plain, 3)
        if len(others) == 1:
            yield faster(work, ours, "glmstar's path alone", others[0], 1)
        elif others:
            yield unjudged(f"{work}, all columns linear", others[1], "statsmodels' GLM", others[0])


def absorbed(quick: bool) -> Iterator[Line]:
    """A million rows with 100,000 and 20 absorbed levels, clustered, against pyfixest."""
    import pandas
    from rivals.with_pyfixest import intervals

    n, rng = 10_000 if quick else 1_000_000, np.random.default_rng(0)
    labels = np.column_stack([rng.integers(n // 10, size=n), rng.integers(20, size=n)])
    effects = rng.normal(size=n // 10)[labels[:, 0]] + rng.normal(size=20)[labels[:, 1]]
    W = rng.normal(size=(n, 10)) + 0.3 * effects[:, None]
    y = 2 * np.sin(W[:, 0] - W[:, 1]) + W[:, 5] + effects + rng.normal(size=n)
    data = pandas.DataFrame(W).add_prefix("x").assign(y=y, unit=labels[:, 0], period=labels[:, 1])
    theirs = timed(intervals, data, data.columns[:10].tolist(), repeats=2).seconds
    job = partial(whole_job, y, absorb=labels, cluster=labels[:, 0])
    for model, parts in [("5 in the index", (W[:, :5], W[:, 5:])), ("all linear", (None, W))]:
        work = f"whole job, {n:,} x 10, {model}, absorbing {n // 10:,} and 20 levels"
        yield within(
            work, timed(job, *parts, repeats=2).seconds, "pyfixest's linear fit", theirs, 4
        )
