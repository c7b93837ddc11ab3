"""Monte Carlo studies of how often intervals cover the truth."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from plsim.api.fitting import fit
from plsim.api.inference import Inference
from plsim.inference.joint.adjustment import adjust
from plsim.inference.notes import DENSE
from plsim.simulation.catalogue import draw, look_up
from plsim.simulation.designs import Sample
from plsim.support.messages import check_level
from plsim.support.parallel import map_batches
from plsim.support.types import Floats

FOUND_COSINE = 0.95


class Analysis(NamedTuple):
    """What a method reports on one sample, for alpha and then beta. NaN marks terms it skips."""

    sparse: Floats
    limits: Floats
    p_value: Floats


class DoubtedAnalysis(Analysis):
    """An analysis whose notes say that the truth is too dense for its intervals."""


@dataclass(frozen=True)
class Method:
    """plsim itself as a method to study.

    Parameters
    ----------
    fit_options, infer_options : dict
        Keywords for `plsim.fit` and `Fit.infer`.
    """

    fit_options: Mapping[str, Any] = field(default_factory=dict)
    infer_options: Mapping[str, Any] = field(default_factory=dict)

    def infer(self, sample: Sample) -> Inference:
        """The whole result on one sample."""
        options: dict[str, Any] = {"cluster": sample.cluster, "n_jobs": 1}
        options |= {**getattr(sample, "options", {}), **self.fit_options}
        return fit(sample.y, sample.Z, sample.X, **options).infer(**self.infer_options)

    def __call__(self, sample: Sample, level: float) -> Analysis:
        result = self.infer(sample)
        kind = DoubtedAnalysis if DENSE in result.notes else Analysis
        return kind(result.sparse, result.conf_int(level), result.p_value)


class Figure(NamedTuple):
    """A Monte Carlo estimate and its standard error."""

    value: float
    error: float


def study(
    design: str | Callable[[int], Sample],
    samples: int = 1000,
    *,
    method: Callable[[Sample, float], Analysis] | None = None,
    level: float = 0.95,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> dict[str, Figure]:
    """Measure coverage, length, error rates and power on a design with known truth.

    Parameters
    ----------
    design : str, Design or callable
        A key of `DESIGNS` or `SCENARIOS`, or any function from a seed to a `Sample`.
    samples : int
    method : Method or callable, optional
        By default `plsim.fit(...).infer()`.
    level : float
    seed : int
        The samples use the seeds from this one on.
    n_jobs : int, optional
        Workers, through joblib.
    progress : bool

    Returns
    -------
    dict of Figure
        "coverage_alpha", "coverage_beta" (non-zero entries) and "coverage_zeros"; "coverage_worst",
        of a single coefficient; "length_alpha", "length_beta" and "length_zeros", the median over
        samples of the group's mean length; "familywise_error" and "power", after Holm's adjustment
        at 1 - level; "index_found" (cosine above 0.95 on standardised columns); "unidentified";
        "called_dense", by a note.
        alpha is compared up to its sign. In a treatment design, beta is the treatment alone.
    """
    check_level(level)
    if samples < 2:
        raise ValueError(f"a study needs at least 2 samples; got {samples}")
    draw(design, seed)  # a faulty design fails here, not inside a worker
    job = (look_up(design), method or Method(), level)
    label = "Simulating" if progress else None
    records, hits = [], np.zeros(1)
    for record, covered in map_batches(_judge, job, range(seed, seed + samples), n_jobs, label):
        records.append(record)
        hits = hits + covered
    figures = {
        name: (_median if name.startswith("length") else _mean)(
            np.array([r[name] for r in records])
        )
        for name in records[0]
    }
    worst = float(np.nanmin(hits)) / samples
    return figures | {"coverage_worst": Figure(worst, (worst * (1 - worst) / samples) ** 0.5)}


def _judge(job: Any, seed: int) -> tuple[dict[str, float], Floats]:
    design, method, level = job
    sample = design(seed)
    sparse, limits, p_value = analysis = method(sample, level)
    p, spread = len(sample.alpha), np.var(sample.Z, axis=0)
    is_mirrored = np.cov(sample.Z @ sparse[:p], sample.Z @ sample.alpha)[0, 1] < 0
    cosine = (spread * sparse[:p]) @ sample.alpha
    cosine /= np.sqrt((spread @ sparse[:p] ** 2) * (spread @ sample.alpha**2))
    truth = np.concatenate([-sample.alpha if is_mirrored else sample.alpha, sample.beta])
    reported, position = ~np.isnan(p_value), np.arange(len(truth))
    covered = np.where(reported, (limits[:, 0] <= truth) & (truth <= limits[:, 1]), np.nan)
    is_treatment = getattr(design, "treatment", False)
    groups = {
        "alpha": (truth != 0) & (position < p),
        "beta": position == p if is_treatment else (truth != 0) & (position >= p),
        "zeros": truth == 0,
    }
    rejected = np.zeros(len(truth), bool)
    rejected[reported] = adjust(p_value[reported], "holm") < 1 - level
    # Under a constant link no index column matters, whatever alpha says.
    is_null = (truth == 0) | ((position < p) & (np.ptp(sample.link(sample.Z @ sample.alpha)) == 0))

    def average(values: Any, group: Any) -> float:
        return float(values[group & reported].mean()) if (group & reported).any() else np.nan

    lengths = limits[:, 1] - limits[:, 0]
    record = {f"coverage_{name}": average(covered, group) for name, group in groups.items()}
    record |= {f"length_{name}": average(lengths, group) for name, group in groups.items()}
    record["familywise_error"] = float((rejected & is_null).any())
    record["power"] = average(rejected, (groups["alpha"] | groups["beta"]) & ~is_null)
    record["index_found"] = average(np.full(len(truth), abs(cosine) > FOUND_COSINE), position < p)
    record["unidentified"] = float(np.floor(average(p_value == 1, position < p)))
    record["called_dense"] = float(isinstance(analysis, DoubtedAnalysis))
    return record, covered


def _mean(values: Floats) -> Figure:
    return Figure(float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values))))


def _median(values: Floats) -> Figure:
    """The error is half the gap between the order statistics one standard deviation either side."""
    shares = 0.5 + np.array([-0.5, 0, 0.5]) / np.sqrt(len(values))
    low, middle, high = np.quantile(values, shares, method="nearest").tolist()
    return Figure(middle, (high - low) / 2)
