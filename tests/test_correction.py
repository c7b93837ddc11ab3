"""The correction against least squares and a dense oracle, and the shrunken fit's fixed point."""

import numpy as np
import oracles
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import plsim
from plsim import constants
from plsim.inference import nodewise
from plsim.inference.working.omitted import Omitted
from plsim.simulation import Design, draw

SHAPES = {"narrow": Design(120, 6, 10, "sine"), "wide": Design(80, 5, 90, "sine", sigma=0.3)}


def sampling_weights(n, weighted):
    return np.random.default_rng(1).uniform(0.5, 2, n) if weighted else None


def sandwich(rows, residual, leverage, noise_variance):
    """HC2, raised towards the constant-variance figure where few rows carry it."""
    squares = residual**2 / (1 - np.minimum(leverage, 0.9))
    robust, constant = squares @ rows**2, noise_variance * np.square(rows).sum(axis=0)
    kurtosis = np.mean(squares**2) / np.mean(squares) ** 2
    df = np.square(rows).sum(axis=0) ** 2 / (rows**4).sum(axis=0) * min(2 / (kurtosis - 1), 1)
    return robust + np.maximum(constant - robust, 0) / (1 + (df / constants.RELIABLE_DF) ** 2)


def linear_data():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(150, 5)) + rng.normal(size=(150, 1))) * [1, 100, 0.01, 1, 5] + 3
    return 7 + X @ [1, 0.02, 0, -1, 0] + rng.normal(size=150), X


@pytest.mark.parametrize("penalty", ["scad", "lasso", "elastic_net"])
def test_the_unpenalised_linear_model_is_least_squares(penalty):
    y, X = linear_data()
    textbook, fit = sm.OLS(y, sm.add_constant(X)).fit(), plsim.fit(y, X=X, lam=0, penalty=penalty)
    result = fit.infer(cov="constant")
    assert_allclose(fit.beta, textbook.params[1:], rtol=1e-9)
    assert_allclose(fit.residuals, textbook.resid, atol=1e-9)
    assert_allclose(fit.predict(X=X[:5]), textbook.fittedvalues[:5], rtol=1e-9)
    assert_allclose(fit.sigma**2, textbook.scale, rtol=1e-9)
    assert_allclose(result.std_error, textbook.bse[1:], rtol=1e-9)
    assert_allclose(result.p_value, textbook.pvalues[1:], rtol=1e-7)
    assert_allclose(result.conf_int(0.9), textbook.conf_int(0.1)[1:], rtol=1e-8)


def test_sampling_weights_give_weighted_least_squares_and_its_sandwich():
    y, X = linear_data()
    weights, design = sampling_weights(len(y), True), sm.add_constant(X)
    textbook = sm.WLS(y, design, weights).fit()
    fit = plsim.fit(y, X=X, lam=0, weights=10 * weights)
    result = fit.infer(cov="constant")
    assert_allclose([fit.beta, result.estimate], [textbook.params[1:]] * 2, rtol=1e-9)

    # Sampling weights say nothing of a row's variance, so the errors are not those of WLS.
    solver = np.linalg.solve(design.T * weights @ design, design.T * weights)
    assert_allclose(result.std_error, fit.sigma * np.linalg.norm(solver[1:], axis=1), rtol=1e-9)
    unbiased = (
        weights @ textbook.resid**2 / (weights @ (np.eye(len(y)) - design @ solver) ** 2).sum()
    )
    assert_allclose(fit.sigma**2, unbiased, rtol=0.005)  # each column is charged 1 df, not its own

    leverage = np.einsum("ij,ji->i", design, solver)
    expected = sandwich(solver[1:].T, textbook.resid, leverage, fit.sigma**2)
    assert_allclose(fit.infer().std_error ** 2, expected, rtol=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("method", ["orthogonal", "classic"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_correction_matches_the_dense_oracle(shape, method, weighted, monkeypatch):
    y, Z, X, *_ = SHAPES[shape](0)
    orthogonal, weights = method == "orthogonal", sampling_weights(len(y), weighted)
    fit = plsim.fit(y, Z, X * 10, weights=weights, refit=orthogonal)
    problem, p = fit._solution.problem, Z.shape[1]
    squared_roots = oracles.root_weights(problem) ** 2
    size = len(y) / np.mean(squared_roots**2)
    lams = np.full(problem.d, np.sqrt(2 * np.log(problem.d) / size) / (1 if orthogonal else 2))

    sources, heirs = [], []

    confounders = (40, 42, 43) if orthogonal and shape == "wide" else ()

    def every_seventh(omitted, scores, nodes, residuals, faint, is_open):
        is_notable, is_crowded = (is_open & (nodes % 7 == k) for k in (2, 0))
        lams[nodes[is_crowded]] = omitted.crowded_level()
        lams[nodes[is_notable]] = omitted.wary_level()
        heirs.extend(j for j in nodes[~is_crowded & (nodes >= p)] if not fit.beta[j - p])
        sources.extend(j for j in nodes[is_crowded] if fit.beta[j - p])
        return is_notable, is_crowded

    monkeypatch.setattr(Omitted, "crowded", every_seventh)
    monkeypatch.setattr(nodewise, "exposure_confounders", lambda *_: confounders)
    monkeypatch.setattr(nodewise, "slope_beside", lambda model, *_: model.slope)
    debiased = fit.infer(method=method)._coefficients.debiased
    model, slope = debiased.model, np.empty(len(y))
    slope[model.order] = model.slope
    assert model.levels is None
    assert model.estimate.active.all() == (orthogonal and shape == "narrow")
    estimate, rows, residual, leverage, df = oracles.correction(
        problem,
        model.estimate,
        lams,
        orthogonal,
        slope if orthogonal else None,
        sources,
        heirs,
        confounders,
    )
    assert bool(sources) == (orthogonal and shape == "wide")
    noise_variance = squared_roots @ residual**2 / df
    rows[:, :p] *= np.sqrt(first_widening := debiased.widening)
    constant = noise_variance * np.square(rows).sum(axis=0)
    robust = sandwich(rows, residual, leverage, noise_variance)

    # Without a refit, the nodewise weights carry their solver's tolerance.
    accuracy, unit = 1e-7 if orthogonal else 2e-3, problem.y_scale / problem.scale[p:]
    for cov, expected in [("robust", np.sqrt(robust)), ("constant", np.sqrt(constant))]:
        result = fit.infer(method=method, cov=cov)
        debiased = result._coefficients.debiased
        expected[:p] *= np.sqrt(debiased.widening / first_widening)
        assert_allclose((debiased.estimate - estimate) / expected, 0, atol=accuracy)
        assert_allclose(np.sqrt(debiased.variance), expected, rtol=accuracy)
        assert_allclose(result.std_error[p:], expected[p:] * unit, rtol=accuracy)
        assert_allclose(
            (result.estimate[p:] / unit - estimate[p:]) / expected[p:], 0, atol=accuracy
        )


def test_named_terms_get_the_intervals_of_the_full_table():
    y, Z, X, *_ = Design(100, 5, 300, "sine")(0)
    fit, terms = plsim.fit(y, Z, X), [200, 0, 5, 6]
    assert_allclose(fit.infer(terms).conf_int(), fit.infer().conf_int()[terms], atol=1e-9)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("lam", ["ebic", 0.05])
@pytest.mark.parametrize("penalty", ["scad", "lasso", "mcp", "elastic_net"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_shrunken_fit_solves_its_own_linearised_problem(shape, penalty, lam, weighted):
    y, Z, X, *_ = SHAPES[shape](1)
    weights = sampling_weights(len(y), weighted)
    fit = plsim.fit(y, Z, X, penalty=penalty, lam=lam, refit=False, weights=weights)
    problem, estimate = fit._solution.problem, fit._solution.estimate
    _, residual, W = oracles.linearize(problem, estimate.coef, estimate.bandwidth)
    root, free = oracles.root_weights(problem), np.arange(problem.d) != estimate.pivot
    W = root[:, None] * W[:, free]
    size = np.sqrt(np.mean(W**2, axis=0))
    response = root * residual + W @ estimate.coef[free]
    gap = oracles.stationarity_gap(W / size, response, estimate.coef[free] * size, penalty, fit.lam)
    assert fit.converged
    assert estimate.coef[free].any()
    assert gap.max() < 1e-3  # a hundredth of a standard error


@pytest.mark.parametrize(("design", "penalty"), [("toeplitz9", "scad"), ("square", "elastic_net")])
def test_the_shrunken_fit_settles(design, penalty):
    fits = [plsim.fit(*draw(design, seed)[:3], penalty=penalty, refit=False) for seed in range(10)]
    assert all(fit.converged for fit in fits)
