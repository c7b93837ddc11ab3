"""How the variance of the noise changes along the index, or with the mean of a count."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from plsim._core import bindings
from plsim.inference.linearization import Linearization
from plsim.inference.variance import Noise
from plsim.support.runs import run_edges
from plsim.support.types import Floats

#: An F statistic below this, two standard errors squared, is put down to chance.
CHANCE_F = 4
#: The least size of the noise, as a share of its mean: no row may take all the weight.
QUIETEST = 0.1
#: A smaller relative change in the noise's size does not repay the weights.
NEGLIGIBLE = 0.1
#: An index with many more values than this is smoothed as about this many runs of rows.
RUNS = 4096


def relative_variance(model: Linearization) -> Floats | None:
    """Each row's variance over the mean one, in the data's order; None if the noise looks even.

    The residuals' sizes are smoothed over the normal scores of the index, and the curve is shrunk
    towards a constant by the share of its F statistic that chance could explain.
    """
    if model.problem.family.counts_events:  # the residuals' sizes follow the mean, not the variance
        return None
    n = model.problem.n
    sizes = np.abs(model.residual)
    sizes *= n / (sizes.sum() + 1e-300)
    half_width = 2 * (n / 200) ** -0.2
    curve = np.maximum(_over_ranks(model.index, sizes, half_width), QUIETEST)
    change, rest, df = curve - 1, sizes - curve, 3 / half_width
    chance = CHANCE_F * df * float(rest @ rest) / n
    change *= max(1 - chance / (change @ change + 1e-300), 0)
    if change @ change < NEGLIGIBLE**2 * n or model.estimate.mean_square < 1e-20:
        return None
    variance, weights = model.in_data_order(np.square(1 + change)), model.problem.weights
    return variance / np.average(variance, weights=weights)


def _over_ranks(index: Floats, values: Floats, half_width: float) -> Floats:
    """The values smoothed over the normal scores of the sorted index. Many go by runs of rows."""
    n = len(index)
    edges = run_edges(index)
    if (step := len(edges) // RUNS) > 1:
        edges = np.append(edges[:-1:step], n)
    scores, counts = ndtri((edges[:-1] + edges[1:]) / (2 * n)), edges[1:] - edges[:-1]
    if step <= 1:
        return bindings.local_linear(scores.repeat(counts), values, None, half_width, None)[0]
    means = np.add.reduceat(values, edges[:-1]) / counts
    return bindings.local_linear(scores, means, 1.0 * counts, half_width, None)[0].repeat(counts)


def with_overdispersion(noise: Noise, model: Linearization) -> Noise:
    """Give overdispersed counts the relative variances of a negative binomial law, 1 + k mu.

    Rows with a large mean weigh most in a Poisson fit, and their sandwich is the least reliable.
    """
    if noise.events is None or model.problem.family.name != "poisson" or noise.variance <= 1:
        return noise
    growth = (noise.variance - 1) * noise.events / noise.events.mean()
    return replace(noise, levels=(1 + growth) / noise.variance)
