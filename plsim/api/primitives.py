"""The smoother and the penalised path, for use on their own."""

import numpy as np

from plsim._core import bindings
from plsim.fitting.options import Options, check_penalty
from plsim.support.messages import ConvergenceWarning, is_number, warn
from plsim.support.threads import run_job
from plsim.support.types import Floats, Table

#: Squares and their sums must stay in range.
LARGEST = 1e150


def _floats(name: str, values: Table, dimensions: int) -> Floats:
    """An aligned array that is contiguous in either order."""
    array = np.atleast_1d(values.toarray() if hasattr(values, "toarray") else values)
    if array.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold real numbers; got dtype {array.dtype}")
    if array.ndim != dimensions:
        raise ValueError(f"{name} must have {dimensions} dimension(s); got shape {array.shape}")
    return np.require(array, float, ["F" if array.flags.f_contiguous else "C", "A"])


def _out_of_range(name: str) -> ValueError:
    return ValueError(f"{name} must be finite and below {LARGEST:g} in size, with no NaN")


def _vector(name: str, values: Table, length: int | None = None) -> Floats:
    array = _floats(name, values, 1)
    if length is not None and len(array) != length:
        raise ValueError(f"{name} must have length {length}; got shape {array.shape}")
    if not -LARGEST < array.min(initial=0) <= array.max(initial=0) < LARGEST:
        raise _out_of_range(name)
    return array


def local_linear(
    u: Table, v: Table, bandwidth: float, at: Table = None, weights: Table = None
) -> tuple[Floats, Floats]:
    """Local-linear regression of v on u with the Epanechnikov kernel, in linear time.

    A window is widened to reach its 10th nearest point, and past ties until it holds two distinct
    values. Beyond the range of u the fit continues as a line.

    Parameters
    ----------
    u, v : arrays of length n
        In any order.
    bandwidth : float
        The window's half-width, in u's units.
    at : array, optional
        Where to evaluate the fit; by default at u.
    weights : array of length n, optional
        Positive weights.

    Returns
    -------
    level, slope : ndarray
        In the order of `at`.
    """
    points = _vector("u", u)
    if not 0 < len(points) < 2**31:
        raise ValueError(f"u must hold from 1 to 2**31 - 1 values; got {len(points)}")
    if not (is_number(bandwidth) and bandwidth > 0):
        raise ValueError(f"bandwidth must be a positive number; got {bandwidth!r}")
    if weights is not None:
        weights = _vector("weights", weights, len(points))
        if not weights.min() > 1e-100 * weights.max():
            raise ValueError("weights must be positive")
        weights = weights / weights.max()
    targets = None if at is None else _vector("at", at)
    return bindings.local_linear(points, _vector("v", v, len(points)), weights, bandwidth, targets)


def penalized_path(
    X: Table,
    y: Table,
    penalty: str,
    lams: Table,
    *,
    l1_ratio: float = Options.l1_ratio,
    tol: float = bindings.PATH_TOLERANCE,
) -> Floats:
    """Minimise ``|y - X b|^2 / (2 n) + sum_j penalty(|b_j|)`` at each level, with warm starts.

    The data are used as given: nothing is centred or scaled, and there is no intercept.

    Parameters
    ----------
    X : array of shape (n, d)
    y : array of length n
    penalty : {"lasso", "scad", "mcp", "elastic_net"}
        SCAD has a = 3.7 and MCP gamma = 3. They have local minima: each level gets the lower
        of those met on the way down from zero and on the way back up.
    lams : array
        Penalty levels, in any order.
    l1_ratio : float
        The elastic net is ``lam * (l1_ratio * |b| + (1 - l1_ratio) * b^2 / 2)``.
    tol : float
        A level is solved when no coordinate's update moves the fitted values by more than `tol`
        times y, both as root mean squares.

    Returns
    -------
    ndarray of shape (len(lams), d)
    """
    check_penalty(penalty, l1_ratio)
    matrix = _floats("X", X, 2)
    if matrix.size == 0:
        raise ValueError(f"X is empty: its shape is {matrix.shape}")
    response, levels = _vector("y", y, len(matrix)), _vector("lams", lams)
    if (levels < 0).any():
        raise ValueError(f"lams must not be negative; got {levels.min()}")
    if not (is_number(tol) and tol > 0):
        raise ValueError(f"tol must be a positive number; got {tol!r}")
    order, kind = np.argsort(-levels, kind="stable"), bindings.PENALTIES[penalty]
    outcome = run_job(
        lambda control: bindings.solve_path(
            matrix, response, kind, l1_ratio, levels[order], tol, control
        ),
        matrix.size * max(1, len(levels) // 100),
        None,
    )
    if outcome is None:
        raise _out_of_range("X")
    coef, converged = outcome
    if not converged:
        warn("some levels did not converge; raise the smallest lam, or tol", ConvergenceWarning)
    return coef if (order[1:] > order[:-1]).all() else coef[np.argsort(order)]
