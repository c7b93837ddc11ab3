"""Slow, obvious NumPy versions of what the compiled core computes."""

import numpy as np

NEIGHBOURS = 10
INSIDE = 1 - 1e-11
SCAD_SHAPE, MCP_SHAPE = 3.7, 3.0


def window(u, target, bandwidth, resolution=0.0):
    """The half-width, widened to the 10th nearest point and past ties, and the points inside."""
    distance, few = np.abs(u - target), min(len(u), NEIGHBOURS)
    reach = max(bandwidth, np.partition(distance, few - 1)[few - 1])
    inside = distance < reach * INSIDE
    while not inside.all() and (not inside.any() or np.ptp(u[inside]) <= resolution):
        nearest = u[distance == distance[~inside].min()].max()
        gap = np.abs((u[inside] if inside.any() else target) - nearest).min()
        reach = abs(nearest - target) + gap / 2
        inside |= (distance < reach * INSIDE) | (u == nearest)
    return reach, inside


def smoother(u, bandwidth, at=None, weights=None, resolution=0.0):
    """The matrices that map v to the level and the slope: one weighted line for each target."""
    at = u if at is None else at
    level, slope = np.zeros((2, len(at), len(u)))
    for row, target in enumerate(at):
        nearest = np.clip(target, u.min(), u.max())
        reach, inside = window(u, nearest, bandwidth, resolution)
        x = u[inside].astype(np.longdouble) - nearest
        kernel = (1 - (x / reach) ** 2) * (1 if weights is None else weights[inside])
        kernel /= kernel.sum()
        centre = kernel @ x
        tilt = kernel * (x - centre) / (kernel @ (x - centre) ** 2) if np.ptp(x) else 0 * x
        level[row, inside] = kernel + (target - nearest - centre) * tilt
        slope[row, inside] = tilt
    return level, slope


def penalty_slope(penalty, lam, size, l1_ratio=0.5):
    """The penalty's derivative at size >= 0, from the right."""
    return {
        "lasso": lam + 0 * size,
        "elastic_net": lam * (l1_ratio + (1 - l1_ratio) * size),
        "scad": np.clip((SCAD_SHAPE * lam - size) / (SCAD_SHAPE - 1), 0, lam),
        "mcp": np.maximum(lam - size / MCP_SHAPE, 0),
    }[penalty]


def stationarity_gap(X, y, coef, penalty, lam, l1_ratio=0.5):
    """Each coordinate's distance from the subdifferential, relative to its column and to y."""
    pull = X.T @ (y - X @ coef) / len(y)
    slope = penalty_slope(penalty, lam, np.abs(coef), l1_ratio)
    gap = np.where(coef != 0, np.abs(pull - np.sign(coef) * slope), np.abs(pull) - slope)
    size = np.sqrt(np.mean(X**2, axis=0) * np.mean(y**2))
    return np.maximum(gap, 0) / np.where(size > 0, size, 1)


def residual_on(columns, target):
    return target - columns @ np.linalg.lstsq(columns, target, rcond=None)[0]


def scaled_lasso(X, y, lam):
    """The lasso at lam times its own residual's root mean square, for unit-scaled columns."""
    n, coef, residual = len(y), np.zeros(X.shape[1]), y.copy()
    for _ in range(100_000):
        before, level = coef.copy(), lam * np.sqrt(np.mean(residual**2))
        for j in np.flatnonzero((coef != 0) | (np.abs(residual @ X) / n > level)):
            pull = coef[j] + X[:, j] @ residual / n
            coef[j] = np.sign(pull) * max(abs(pull) - level, 0)
            residual -= (coef[j] - before[j]) * X[:, j]
        if np.abs(coef - before).max(initial=0) <= 1e-9 * np.sqrt(np.mean(y**2)):
            return coef
    raise AssertionError("the oracle did not converge")


def node_residual(W, support, node, lam, refit):
    """What is left of a column after the support, unpenalised, and a scaled lasso on the rest."""
    projected = residual_on(W[:, [j for j in support if j != node]], W)
    size = np.sqrt(np.mean(projected**2, axis=0))
    usable = size > 1e-5 * np.sqrt(np.mean(W**2, axis=0))
    usable[node] = False
    target, others = projected[:, node], projected[:, usable] / size[usable]
    coef = scaled_lasso(others, target, lam)
    return residual_on(others[:, coef != 0], target) if refit else target - others @ coef


def hat_values(columns):
    return np.einsum("ij,ji->i", columns, np.linalg.pinv(columns))


def linearize(problem, coef, bandwidth, slope=None):
    """(S, r, W) of a standardised problem, in the order of its rows and without root weights."""
    p, (Z, X) = problem.p, np.hsplit(problem.data.dense, [problem.p])
    u, partial = Z @ coef[:p], problem.y - X @ coef[p:]
    # Within a fit, points a fifth of a bandwidth apart count as tied.
    S, slopes = smoother(u, bandwidth, weights=problem.weights, resolution=0.2 * bandwidth)
    W = problem.data.dense - S @ problem.data.dense
    W[:, :p] *= (slopes @ partial if slope is None else slope)[:, None]
    return S, partial - S @ partial, W


def root_weights(problem):
    return np.ones(problem.n) if problem.weights is None else np.sqrt(problem.weights)


def correction(problem, fit, lams, orthogonal, slope, sources=(), heirs=(), confounders=()):
    """The one-step estimates, the vectors m of their errors, r, the leverage and the residual df.

    `lams` gives each node's level. The estimates are standardised,
    with the index block on the unit sphere to first order. The `heirs` share in what the
    `sources` gain over twice the highest level. The index's nodes and the `confounders` are always
    adjusted for the latter.
    """
    n, p, root = problem.n, problem.p, root_weights(problem)
    S, residual, W = linearize(problem, fit.coef, fit.bandwidth, slope)
    free = np.arange(problem.d) != fit.pivot
    W = root[:, None] * W * free
    support = np.flatnonzero(fit.active & free)
    L, gains = np.zeros_like(W), []
    for k in sources:
        first, second = (
            node_residual(W, support, k, lam, True) for lam in (2 * lams.max(), lams[k])
        )
        chosen = np.abs(second @ W) < 1e-7
        gains.append((second / (second @ W[:, k]) - first / (first @ W[:, k]), chosen))
    for j in np.flatnonzero(free):
        own = np.append(support, confounders).astype(int) if j < p or j in confounders else support
        z = node_residual(W, own if orthogonal else [], j, lams[j], refit=orthogonal)
        for cure, chosen in gains if j in heirs and j not in confounders else ():
            others = W[:, chosen & (np.arange(problem.d) != j)]
            loadings = cure @ others
            if loadings @ loadings > np.sum((cure @ W[:, chosen]) ** 2) / 2:
                z = z - cure * (loadings @ (z @ others)) / (loadings @ loadings)
        L[:, j] = root * z / (z @ W[:, j])
    L[:, :p] = L[:, :p] @ (np.eye(p) - np.outer(fit.coef[:p], fit.coef[:p]))
    rest = np.eye(n) - S
    df = np.square(root[:, None] * rest).sum() - len(support)
    leverage = S.diagonal() + hat_values(W[:, support])
    return fit.coef + residual @ L, rest.T @ L, residual, leverage, df
