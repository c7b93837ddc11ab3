"""`penalized_path` against its optimality conditions, closed forms and scikit-learn."""

import numpy as np
import oracles
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LassoCV, enet_path

import plsim

pytestmark = pytest.mark.filterwarnings("error::plsim.ConvergenceWarning")

PENALTIES = ["lasso", "elastic_net", "scad", "mcp"]
#: The default tolerance bounds each coordinate's last move; the moves of one sweep add up.
GAP = 1e-5


def regression(n, d, shared=0.5, seed=0):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - shared) * rng.normal(size=(n, d)) + np.sqrt(shared) * rng.normal(size=(n, 1))
    return X, X[:, :5] @ [2, -1.5, 1, 0.5, -0.3][:d] + rng.normal(size=n)


def levels(X, y, depth=0.01, count=20):
    return np.abs(y @ X).max() / len(y) * np.geomspace(1, depth, count)


def assert_stationary(X, y, penalty, lams, l1_ratio=0.5):
    path = plsim.penalized_path(X, y, penalty, lams, l1_ratio=l1_ratio)
    assert path.shape == (len(lams), X.shape[1])
    for lam, coef in zip(lams, path, strict=True):
        assert oracles.stationarity_gap(X, y, coef, penalty, lam, l1_ratio).max() < GAP
    return path


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("shared", [0, 0.5, 0.95])
@pytest.mark.parametrize("shape", [(50, 1), (100, 20), (60, 300), (1100, 90), (3, 70)])
def test_every_level_is_stationary(shape, shared, penalty):
    X, y = regression(*shape, shared)
    assert assert_stationary(X, y, penalty, levels(X, y))[-1].any()


COLUMNS = {
    "tiny": lambda X: X * 1e-6,
    "small": lambda X: X * 0.3,  # flatter than SCAD and MCP are concave
    "huge": lambda X: X * 1e6,
    "mixed_units": lambda X: X * np.resize([1, 30, 0.01, 0.5, 1e-5], X.shape[1]),
    "uncentred": lambda X: X + 5,
    "duplicates": lambda X: np.column_stack([X, X[:, :5], -X[:, :3]]),
    "near_duplicates": lambda X: np.column_stack([X, X[:, :5] + 1e-3 * X[::-1, :5]]),
    "zeros": lambda X: X * (np.arange(X.shape[1]) % 3 != 1),
    "dummies": lambda X: (X > 1.5).astype(float),
}


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("d", [15, 120])
@pytest.mark.parametrize("kind", COLUMNS)
def test_awkward_columns(kind, d, penalty):
    X, y = regression(60, d)
    X = COLUMNS[kind](X)
    path = assert_stationary(X, y, penalty, levels(X, y))
    assert not path[:, ~X.any(axis=0)].any()


@pytest.mark.parametrize("distance", [1e-2, 1e-3, 1e-5])
def test_near_copies_do_not_stall_the_lasso(distance):
    for seed in range(10):
        X, y = regression(60, 120, seed=seed)
        X = np.column_stack([X, X[:, :5] + distance * X[::-1, :5]])
        assert_stationary(X, y, "lasso", levels(X, y))


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("shape", [(100, 40), (50, 200)])
@pytest.mark.parametrize("lam", [1e-2, 1e-3])
def test_a_single_small_level(shape, lam, penalty):
    assert_stationary(*regression(*shape), penalty, [lam])


@pytest.mark.parametrize("penalty", PENALTIES)
def test_level_zero_is_least_squares(penalty):
    X, y = regression(100, 30)
    coef = plsim.penalized_path(X, y, penalty, [0], tol=1e-11)[0]
    assert_allclose(coef, np.linalg.lstsq(X, y, rcond=None)[0], atol=1e-8)


def test_orthogonal_columns_give_the_thresholding_rules():
    z = np.linspace(-5, 5, 41)
    X = np.linalg.qr(np.random.default_rng(1).normal(size=(64, len(z))))[0] * 8
    soft = np.sign(z) * np.maximum(np.abs(z) - 1, 0)
    middle = (2.7 * z - 3.7 * np.sign(z)) / 1.7
    expected = {
        "lasso": soft,
        "elastic_net": np.sign(z) * np.maximum(np.abs(z) - 0.5, 0) / 1.5,
        "scad": np.select([np.abs(z) <= 2, np.abs(z) <= 3.7], [soft, middle], z),
        "mcp": np.where(np.abs(z) <= 3, 1.5 * soft, z),
    }
    for penalty, coef in expected.items():
        assert_allclose(plsim.penalized_path(X, X @ z, penalty, [1])[0], coef, atol=1e-9)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0.05])
@pytest.mark.parametrize("shape", [(100, 30), (50, 150)])
def test_agrees_with_scikit_learn(shape, l1_ratio):
    X, y = regression(*shape)
    lams = levels(X, y, 0.02) / l1_ratio
    expected = enet_path(X, y, l1_ratio=l1_ratio, alphas=lams, tol=1e-13, max_iter=100_000)[1].T
    penalty = "lasso" if l1_ratio == 1 else "elastic_net"
    path = plsim.penalized_path(X, y, penalty, lams, l1_ratio=l1_ratio, tol=1e-11)
    assert_allclose(path, expected, atol=1e-7)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_levels_come_back_in_the_order_given(penalty):
    X, y = regression(60, 100)
    lams, shuffle = levels(X, y), np.random.default_rng(2).permutation(20)
    path = plsim.penalized_path(X, y, penalty, lams)
    assert_array_equal(plsim.penalized_path(X, y, penalty, lams[shuffle]), path[shuffle])


@pytest.mark.parametrize("unit", [1e-100, 1e100])
@pytest.mark.parametrize("penalty", ["lasso", "scad", "mcp"])
def test_units_of_y_do_not_matter(penalty, unit):
    X, y = regression(80, 30)
    lams = levels(X, y)
    scaled = plsim.penalized_path(X, y * unit, penalty, lams * unit)
    assert_allclose(scaled / unit, plsim.penalized_path(X, y, penalty, lams), atol=1e-5)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_nothing_to_fit(penalty):
    X, y = regression(20, 80)
    assert not plsim.penalized_path(X, 0 * y, penalty, [1, 0]).any()
    assert not plsim.penalized_path(0 * X, y, penalty, [1, 0]).any()
    assert plsim.penalized_path(X, y, penalty, []).shape == (0, 80)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    n=st.integers(1, 25),
    d=st.integers(1, 80),
    penalty=st.sampled_from(PENALTIES),
    lams=st.lists(st.floats(0.01, 5), min_size=1, max_size=4),
    l1_ratio=st.floats(0.05, 1),
    seed=st.integers(0, 1000),
)
def test_any_small_problem(n, d, penalty, lams, l1_ratio, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 3, (n, d)) * rng.choice([0.1, 1, 3], d)
    assert_stationary(X, rng.normal(size=n), penalty, lams, l1_ratio)


@pytest.mark.filterwarnings("ignore::plsim.ExtrapolationWarning")
@pytest.mark.parametrize("p", [0, 5])
def test_cross_validation_shrinks_many_weak_terms_and_refits_a_few_strong_ones(p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2150, 100)) + rng.normal(size=(2150, 1))
    noise, parts = rng.normal(size=2150), (X[:150, :p], X[:150, p:])
    weak = X @ rng.normal(0.02, 0.12, 100) + noise
    fit, peer = plsim.fit(weak[:150], *parts, lam="cv"), LassoCV(cv=10).fit(X[:150], weak[:150])
    errors = [
        np.mean((v - weak[150:]) ** 2)
        for v in (fit.predict(X[150:, :p], X[150:, p:]), peer.predict(X[150:]))
    ]
    assert (fit.penalty, fit.refit) == ("lasso", False)
    assert errors[0] < 1.1 * errors[1]
    default = plsim.fit(weak[:150], *parts).infer()
    np.testing.assert_allclose(fit.infer().conf_int(), default.conf_int(), atol=1e-9)
    strong = plsim.fit(
        ((3 * np.sin(X[:, 0] - X[:, 1]) if p else 3 * X[:, 0] - 3 * X[:, 1]) + 2 * X[:, 9] + noise)[
            :150
        ],
        *parts,
        lam="cv",
    )
    assert (strong.penalty, strong.refit) == ("scad", True)
    assert plsim.fit(weak[:150], *parts, lam="cv", refit=True).refit
    assert plsim.fit(weak[:150], *parts, lam="cv", penalty="mcp").penalty == "mcp"
