"""The nodewise regressions against a dense scaled lasso, solved one node at a time."""

import numpy as np
import oracles
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from plsim._core import bindings
from plsim.support.threads import map_threads

#: A refit is exact once its support is right; shrunken weights carry the solver's tolerance.
ACCURACY = {True: 1e-8, False: 1e-3}


def design(n, d, rho=0.7, seed=0):
    """Neighbouring columns are correlated, and their units differ."""
    rng = np.random.default_rng(seed)
    W = rng.normal(size=(n, d))
    for j in range(1, d):
        W[:, j] = rho * W[:, j - 1] + np.sqrt(1 - rho**2) * W[:, j]
    return W * rng.lognormal(size=d)


def universal(W):
    return np.sqrt(2 * np.log(W.shape[1]) / len(W))


def regress(W, support, nodes, lam, refit=True, workers=1):
    control = bindings.Control(workers, lambda task, k: map_threads(task, range(k), k))
    support, nodes = np.array(support, np.intc), np.array(nodes, np.intc)
    return bindings.Regressor(W.copy(), support).regress(nodes, lam, refit, True, control)


def assert_dense(W, support, nodes, lam, refit=True, checked=None):
    residuals, products, converged, _, leverage, basis = regress(W, support, nodes, lam, refit)
    assert converged.all()
    assert residuals.shape == (len(W), len(nodes))
    for node in nodes if checked is None else checked:
        place, expected = (
            list(nodes).index(node),
            oracles.node_residual(W, support, node, lam, refit),
        )
        assert np.linalg.norm(residuals[:, place] - expected) <= (
            ACCURACY[refit] * np.linalg.norm(expected)
        )
        assert_allclose(products[place], residuals[:, place] @ W[:, node], rtol=1e-8)
    assert_allclose(leverage, oracles.hat_values(W[:, support]), atol=1e-9)
    assert_allclose(basis @ (basis.T @ W[:, support]), W[:, support], atol=1e-8)


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("support", [[], [3], [11, 0, 4, 5]])
@pytest.mark.parametrize("shape", [(80, 12), (61, 100), (1100, 30)])
def test_all_nodes_from_the_gram_matrix(shape, support, refit):
    W = design(*shape)
    assert_dense(W, support, range(shape[1]), universal(W), refit, range(12))


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("support", [[], [90, 2, 3, 40]])
@pytest.mark.parametrize("shape", [(61, 150), (1100, 100)])
def test_a_few_nodes_without_the_gram_matrix(shape, support, refit):
    W = design(*shape)
    assert_dense(W, support, [99, 3, 4, 0, 40, 41], universal(W), refit)


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("n", [40, 170], ids=["products", "cosines"])
def test_all_nodes_of_a_design_too_wide_for_its_gram_matrix(n, refit):
    W = design(n, 2600)
    checked = [0, 7, 8, 191, 192, 1500, 2599]
    assert_dense(W, [7, 1500], range(2600), universal(W), refit, checked)


@pytest.mark.parametrize("n", [60, 170], ids=["products", "cosines"])
def test_single_precision_changes_no_node(n):
    W = design(n, 2600, rho=0.9)
    W[:, 30] = W[:, 31] + 1e-4 * W[:, 900]  # closer than single precision can tell
    screened = regress(W, [5, 6, 100], range(2600), universal(W), workers=2)[0][:, :200]
    exact = [regress(W, [5, 6, 100], range(k, k + 50), universal(W))[0] for k in range(0, 200, 50)]
    assert_allclose(screened, np.hstack(exact), atol=1e-6)


@pytest.mark.parametrize("nodes", [range(200), [0, 1, 5, 9, 60]], ids=["gram", "blocked"])
def test_a_common_factor_and_a_low_level_need_large_working_sets(nodes):
    W = design(100, 200, rho=0) + 2 * np.random.default_rng(1).normal(size=(100, 1))
    assert_dense(W, [1, 9], nodes, universal(W) / 2, refit=False, checked=[0, 1, 5, 9, 60])
    # Node 9 has a weight of 1e-5, within the solver's tolerance of zero: its support is ambiguous.
    assert_dense(W, [1, 9], nodes, universal(W) / 2, checked=[0, 1, 5, 60])


@pytest.mark.parametrize("support", [[], [5, 6, 100]])
def test_both_routes_agree_on_every_node(support):
    W = design(70, 240, rho=0.9)
    together = regress(W, support, range(240), universal(W))[0]
    apart = [regress(W, support, range(k, k + 10), universal(W))[0] for k in range(0, 240, 10)]
    assert_allclose(np.hstack(apart), together, atol=1e-8)


@pytest.mark.parametrize("nodes", [range(100), [0, 1, 2, 3, 4, 20, 21]], ids=["gram", "blocked"])
def test_columns_that_others_explain_have_product_zero(nodes):
    W = design(60, 100)
    W[:, 0] = 0
    W[:, 1] = W[:, 50] - 2 * W[:, 51]  # spanned by the support
    W[:, 2] = -3 * W[:, 70]  # a copy of a column outside it
    W[:, 3] = W[:, 4]  # and of one inside
    support = [4, 50, 51]
    residuals, products, *_ = regress(W, support, nodes, universal(W))
    assert np.isfinite(residuals).all()
    assert_array_equal(products[:5], 0)
    assert_dense(W, support, nodes, universal(W), checked=[20, 21])


def test_a_support_of_deficient_rank():
    W = design(60, 30)
    W[:, 2] = W[:, 0] + W[:, 1]
    assert_dense(W, [0, 1, 2, 8], range(30), universal(W), checked=[5, 8, 9])
    assert_array_equal(regress(W, [0, 1, 2, 8], range(30), universal(W))[1][:3], 0)


def test_a_full_support_gives_the_inverse_gram_matrix():
    W = design(50, 20)
    residuals, products, *_ = regress(W, range(20), range(20), 0.3)
    assert_allclose(residuals / products, np.linalg.pinv(W).T, atol=1e-9)


@pytest.mark.parametrize(("d", "count"), [(150, 150), (2600, 500)], ids=["gram", "blocked"])
def test_any_number_of_workers_gives_the_same_bits(d, count):
    W = design(50, d)
    alone = regress(W, [3, 17], range(count), universal(W))
    for workers in (2, 3, 7):
        shared = regress(W, [3, 17], range(count), universal(W), workers=workers)
        for actual, expected in zip(shared, alone, strict=True):
            assert_array_equal(actual, expected)


def test_only_barely_chosen_columns_count_as_faint():
    W = np.linalg.qr(np.random.default_rng(0).normal(size=(400, 30)))[0]
    W[:, 0] += W[:, 1:5] @ [1, 0.3, 0.33, 0.1]  # cosines of 0.67, 0.2, 0.22 and 0.07
    nodes, importance = np.arange(1, dtype=np.intc), 10.0 ** np.arange(30)
    found = bindings.Regressor(np.ascontiguousarray(W).copy(), nodes[:0]).regress(
        nodes,
        0.18,
        True,
        False,
        bindings.Control(),
        importance,
    )
    assert found[3] == importance[2] + importance[3]


@pytest.mark.parametrize("rho", [0, 0.7, 0.98, 0.9995])
@pytest.mark.parametrize("n", [60, 400])
def test_rounded_cosines_hide_no_column(n, rho):
    """The lasso's optimality conditions, for every node against every column."""
    W = np.random.default_rng(n).normal(size=(n, 2700))
    for j in range(1, 2700):
        W[:, j] = rho * W[:, j - 1] + np.sqrt(1 - rho**2) * W[:, j]
    lam, control = universal(W), bindings.Control()
    nodes = np.arange(2700, dtype=np.intc)
    residuals, products, converged = bindings.Regressor(W.copy(), nodes[:0]).regress(
        nodes, lam, False, False, control
    )[:3]
    cosines = (residuals / np.linalg.norm(residuals, axis=0)).T @ (W / np.linalg.norm(W, axis=0))
    np.fill_diagonal(cosines, 0)
    assert converged.all()
    assert np.abs(cosines[products > 0]).max() == pytest.approx(lam, rel=1e-4)
