"""`pool`, for multiply imputed data."""

from collections.abc import Iterable

import numpy as np

from plsim.api.estimates import Estimates
from plsim.api.inference import Inference
from plsim.api.model import Fit
from plsim.inference.student import critical_values
from plsim.support.types import Floats
lazy from plsim.inference.effects.pooling import rubin


def pool(results: Iterable[Fit | Inference | Estimates]) -> Estimates:
    """Combine the same analysis of several imputed data sets, by Rubin's rules.

    Parameters
    ----------
    results : Inference or Estimates objects
        At least two, with the same terms. A `Fit` stands for its `infer()`. alpha's signs are
        aligned with those of the first.

    Returns
    -------
    Estimates
    """
    listed = [result.infer() if isinstance(result, Fit) else result for result in results]
    if len(listed) < 2:
        raise ValueError(f"pooling needs the results of at least 2 imputations; got {len(listed)}")
    first = listed[0]
    for k, result in enumerate(listed):
        if not isinstance(result, Inference | Estimates) or type(result) is not type(first):
            raise ValueError(f"result {k} is a {type(result).__name__}; pass results of one kind")
        if list(result.names) != list(first.names):
            raise ValueError(
                f"result {k} has other terms than the first; fit one model to all, and give a "
                "curve its values"
            )
    if len({(r.scale, r.fit.family) for r in listed if isinstance(r, Inference)}) > 1:
        raise ValueError("the results differ in scale or in family; fit one model to all")
    estimates, errors = np.array([_aligned(result, first) for result in listed]).swapaxes(0, 1)
    found = rubin(estimates, errors, np.array([result.df for result in listed]))
    curve = (first.at, first.axis) if isinstance(first, Estimates) else (None, "")
    return Estimates(first.names, *found, *curve, sum(map(_scale_error, listed)) / len(listed))


def _scale_error(result: Inference | Estimates) -> Floats | float:
    if isinstance(result, Estimates):
        return result.scale_error
    return result._coefficients.scale_error[result._coefficients.places]


def _aligned(result: Inference | Estimates, first: Inference | Estimates) -> tuple[Floats, Floats]:
    if not (isinstance(result, Inference) and isinstance(first, Inference) and result.fit.p):
        return result.estimate, result.std_error
    ours, theirs, in_index = result.fit, first.fit, result.part == "index"
    # By the indices' correlation where the rows match, since near copies can swap coefficients.
    if np.array_equal(ours.rows, theirs.rows):
        agreement = np.cov(ours.index, theirs.index)[0, 1]
    else:
        agreement = ours.standardized_alpha @ theirs.standardized_alpha
    # alpha's intervals allow for the sphere's curvature, which its standard errors do not.
    reach = np.abs(result.conf_int() - result.estimate[:, None]).max(axis=1)
    widened = np.maximum(result.std_error, reach / critical_values(result.df, 0.05))
    signs = np.where(in_index & (agreement < 0), -1, 1)
    return signs * result.estimate, np.where(in_index, widened, result.std_error)
