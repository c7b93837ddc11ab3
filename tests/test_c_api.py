"""The C API, called through its capsule with ctypes, as a C extension would call it.

The structs below are those of version 2, and stand for a module that is never rebuilt: keep them.
"""

import ctypes as c
import re
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plsim
from plsim import cython_api
from plsim._core.bindings import MIN_INDEX_VALUES, MIN_ROWS

HEADER = Path(plsim.get_include(), "plsim.h").read_text()
ENUMS = {name: int(value) for name, value in re.findall(r"PLSIM_(\w+) = (\d+)", HEADER)}
SIZE, POINTER, INT, DOUBLE = c.c_ssize_t, c.c_void_p, c.c_int, c.c_double


def fields(kind, names):
    return [(name, kind) for name in names.split()]


def function(signature):
    return c.CFUNCTYPE(INT, *[{"n": SIZE, "*": POINTER, "d": DOUBLE}[k] for k in signature])


class Options(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        *fields(INT, "penalty criterion refit"),
        *fields(DOUBLE, "l1_ratio lam bandwidth tolerance"),
        ("anchor", SIZE),
        *fields(POINTER, "start unpenalized stop"),
    )


class Info(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        *fields(DOUBLE, "lam bandwidth link_df mean_square"),
        ("saturated", INT),
    )


class Table(c.Structure):
    _fields_ = (
        ("version", INT),
        ("default_options", c.CFUNCTYPE(None, POINTER)),
        ("status_message", c.CFUNCTYPE(c.c_char_p, INT)),
        ("local_linear", function("n***dn***")),
        ("penalized_path", function("nn**n***")),
        ("nodewise_lasso", function("nn*n*d***")),
        ("fit", function("nnn*********")),
    )


open_capsule = c.PYFUNCTYPE(POINTER, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))
API = Table.from_address(open_capsule(cython_api.capsule, b"plsim.cython_api.capsule"))

N, P, Q = 120, 4, 30
rng = np.random.default_rng(0)
Z = rng.normal(size=(N, P)) * [1, 10, 0.1, 1] + 5
X = (rng.normal(size=(N, Q)) + rng.normal(size=(N, 1))) * rng.uniform(0.5, 3, Q)
U = Z[:, 0] - Z[:, 1] / 10
Y = 100 + 7 * (2 * np.sin(U) + X[:, 0] - X[:, 5] + 0.3 * rng.normal(size=N))
WEIGHTS = rng.uniform(1, 9, N)
LAMS = np.array([8, 3, 1.0])


def raw(value):
    if isinstance(value, c.Structure):
        return c.addressof(value)
    return value.ctypes.data if isinstance(value, np.ndarray) else value


def options(**changes):
    out = Options(c.sizeof(Options))
    API.default_options(raw(out))
    out.arrays = changes
    for name, value in changes.items():
        setattr(out, name, raw(value))
    return out


def flags(size, *positions):
    return np.isin(np.arange(size), positions).astype(np.uint8)


def valid_arguments(name):
    empty = np.empty
    return {
        "local_linear": dict(n=N, u=U, v=Y, weights=None, bandwidth=0.5, m=N, at=None)
        | dict(level=empty(N), slope=empty(N)),
        "penalized_path": dict(n=N, d=Q, X=X, y=Y, count=3, lams=LAMS, options=None)
        | dict(coef=empty((3, Q))),
        "nodewise_lasso": dict(n=N, d=Q, X=X, count=Q, nodes=None, lam=0.2, options=None)
        | dict(residuals=empty((N, Q)), products=empty(Q)),
        "fit": dict(n=N, p=P, q=Q, y=Y, Z=Z, X=X, weights=None, options=None)
        | dict(alpha=empty(P), beta=empty(Q), residuals=empty(N), info=Info(c.sizeof(Info))),
    }[name]


def call(name, expect="OK", **changes):
    arguments = valid_arguments(name) | changes
    assert getattr(API, name)(*map(raw, arguments.values())) == ENUMS[expect]
    return arguments


def spoiled(array, value=np.nan):
    out = array.copy()
    out.flat[-1] = value
    return out


def test_header_pxd_and_capsule_agree():
    pxd = Path(plsim.get_include(), "cython_api.pxd").read_text()
    assert f"#define PLSIM_API_VERSION {API.version}\n" in HEADER
    markers = re.findall(r"^cdef int api_version_(\d+)_", pxd, re.MULTILINE)
    assert list(map(int, markers)) == list(range(2, API.version + 1))
    assert set(re.findall(r"PLSIM_(\w+)", pxd)) == {*ENUMS, "API_VERSION"}
    assert not re.search(r"^\s*(from .*)?(cimport|ctypedef)", pxd, re.MULTILINE)


def shortened(kind, first_lacking):
    """A struct that ends before a field, with bytes beyond it that no call may use or change."""
    out = kind.from_buffer_copy(b"\xff" * c.sizeof(kind))
    out.size = getattr(kind, first_lacking).offset
    return out


def test_fields_that_a_caller_lacks_take_defaults_and_are_not_written():
    chosen, info = shortened(Options, "bandwidth"), shortened(Info, "link_df")
    API.default_options(raw(chosen))
    chosen.lam = 0.05
    out, expected = call("fit", options=chosen, info=info), call("fit", options=options(lam=0.05))
    assert_array_equal(out["beta"], expected["beta"])
    assert (info.lam, info.bandwidth) == (0.05, expected["info"].bandwidth)
    assert (chosen.size, info.size) == (Options.bandwidth.offset, Info.link_df.offset)
    for struct in (chosen, info):
        assert set(bytes(struct)[struct.size :]) == {0xFF}


def test_every_status_has_its_own_message():
    statuses = range(-1, max(ENUMS.values()) + 1)
    assert len({API.status_message(status) for status in statuses}) == len(statuses)


@pytest.mark.parametrize("weights", [None, WEIGHTS, 1e140 * WEIGHTS])
@pytest.mark.parametrize("at", [None, np.linspace(20, -20, N)])
def test_smoother(weights, at):
    out = call("local_linear", weights=weights, at=at)
    assert_array_equal([out["level"], out["slope"]], plsim.local_linear(U, Y, 0.5, at, weights))


@pytest.mark.parametrize("penalty", ["scad", "lasso", "mcp", "elastic_net"])
def test_path(penalty):
    out = call("penalized_path", options=options(penalty=ENUMS[penalty.upper()]))
    assert_array_equal(out["coef"], plsim.penalized_path(X, Y, penalty, LAMS))


def test_path_with_unpenalized_columns():
    chosen = options(unpenalized=flags(Q, 2, 7))
    coef = call("penalized_path", lams=1e6 * LAMS, options=chosen)["coef"]
    expected = np.zeros(Q)
    expected[[2, 7]] = np.linalg.lstsq(X[:, [2, 7]], Y, rcond=None)[0]
    assert_allclose(coef[-1], expected, rtol=1e-6)


def test_nodewise_residuals_meet_the_scaled_lassos_conditions():
    out = call("nodewise_lasso", options=options(refit=0))
    residuals, norm = out["residuals"], np.linalg.norm
    assert_allclose(out["products"], np.sum(residuals * X, axis=0))
    cosines = (X / norm(X, axis=0)).T @ (residuals / norm(residuals, axis=0))
    coef = np.eye(Q) - np.linalg.lstsq(X, residuals, rcond=None)[0]
    selected = abs(coef) > 1e-9
    assert selected.sum() > Q
    assert_allclose(cosines[selected], 0.2 * np.sign(coef[selected]), rtol=1e-3)
    assert abs(cosines[~np.eye(Q, dtype=bool)]).max() < 0.2 * 1.001


def test_nodewise_with_chosen_nodes_and_unpenalized_columns():
    nodes, chosen = np.array([9, 2, 9], np.intp), options(unpenalized=flags(Q, 2, 7))
    out = call(
        "nodewise_lasso", count=3, nodes=nodes, lam=5, options=chosen, residuals=np.empty((N, 3))
    )
    for k, others in enumerate([[2, 7], [7], [2, 7]]):
        column = X[:, nodes[k]]
        fitted = X[:, others] @ np.linalg.lstsq(X[:, others], column, rcond=None)[0]
        assert_allclose(out["residuals"][:, k], column - fitted, atol=1e-10)


START = np.array([1, -0.2, 0, 0])
FITS = [
    ({}, {}),
    (dict(weights=WEIGHTS), dict(weights=WEIGHTS)),
    (dict(Z=None, p=0, alpha=None), dict(Z=None)),
    (dict(X=None, q=0, beta=None), dict(X=None)),
    (dict(X=X * flags(Q, 0, 5, 6)), dict(X=X * flags(Q, 0, 5, 6))),
    (dict(options=options(lam=0.05, bandwidth=0.7)), dict(lam=0.05, bandwidth=0.7)),
    (dict(options=options(lam=0)), dict(lam=0)),
    (dict(options=options(criterion=ENUMS["AIC"])), dict(lam="aic")),
    (dict(options=options(anchor=1, start=START)), dict(anchor=1, start=START)),
    (dict(options=options(unpenalized=flags(P + Q, 3, 20))), dict(unpenalized=[3, 20])),
    (
        dict(options=options(penalty=ENUMS["ELASTIC_NET"], l1_ratio=0.9, refit=0)),
        dict(penalty="elastic_net", l1_ratio=0.9, refit=False),
    ),
]


@pytest.mark.parametrize(("in_c", "in_python"), FITS)
def test_fit_equals_pythons(in_c, in_python):
    out, fit = call("fit", **in_c), plsim.fit(**dict(y=Y, Z=Z, X=X) | in_python)
    for name in ("alpha", "beta", "residuals"):
        if out[name] is not None:
            assert_allclose(out[name], getattr(fit, name), rtol=1e-8, atol=1e-9)
    for name in ("lam", "bandwidth", "link_df"):
        assert getattr(out["info"], name) == pytest.approx(getattr(fit, name), rel=1e-8)
    mean_square = np.average(fit.residuals**2, weights=out["weights"])
    assert out["info"].mean_square == pytest.approx(mean_square)
    assert not out["info"].saturated


def test_optional_outputs_and_inputs_left_alone():
    copies = dict(y=Y.copy(), Z=Z.copy(), X=X.copy(), weights=WEIGHTS.copy())
    out = call("fit", residuals=None, info=None, **copies)
    assert_array_equal(out["beta"], call("fit", weights=WEIGHTS)["beta"])
    for copy, original in zip(copies.values(), (Y, Z, X, WEIGHTS), strict=True):
        assert_array_equal(copy, original)


def test_empty_requests_succeed():
    call("local_linear", m=0, level=None, slope=None)
    call("penalized_path", count=0, lams=None, coef=None)
    call("nodewise_lasso", count=0, residuals=None, products=None)


REQUIRED = {
    "local_linear": "u v level slope",
    "penalized_path": "X y lams coef",
    "nodewise_lasso": "X residuals products",
    "fit": "y Z X alpha beta",
}


@pytest.mark.parametrize("name", REQUIRED)
def test_nulls_sizes_and_non_finite_values(name):
    for argument in REQUIRED[name].split():
        call(name, "NULL_POINTER", **{argument: None})
    for argument, valid in valid_arguments(name).items():
        if argument in ("n", "m", "d", "p", "q", "count"):
            for size in (-1, 2**31, 2**63 - 1):
                call(name, "BAD_SIZE", **{argument: size})
        elif argument in ("u", "v", "y", "Z", "X", "lams"):
            for value in (np.nan, np.inf, -np.inf):
                call(name, "NOT_FINITE", **{argument: spoiled(valid, value)})
    call(name, "BAD_SIZE", n=0)


@pytest.mark.parametrize("name", ["local_linear", "fit"])
def test_bad_weights(name):
    for value in (0, -1, np.nan, np.inf):
        call(name, "BAD_WEIGHTS", weights=spoiled(WEIGHTS, value))
    call(name, "BAD_WEIGHTS", weights=-WEIGHTS)


@pytest.mark.parametrize(
    ("option", "values"),
    [
        ("size", [0, 2**20]),
        ("penalty", [-1, 4]),
        ("criterion", [-1, 3]),
        ("l1_ratio", [0, 1.1, np.nan]),
        ("lam", [-0.5, np.inf, np.nan]),
        ("bandwidth", [-1, np.inf, np.nan]),
        ("tolerance", [0, np.nan]),
        ("anchor", [-2, P]),
        ("start", [np.zeros(P), spoiled(START)]),
    ],
)
def test_bad_options(option, values):
    for value in values:
        call("fit", "BAD_OPTION", options=options(**{option: value}))


@pytest.mark.parametrize(
    ("name", "status", "changes"),
    [
        ("local_linear", "BAD_ARGUMENT", dict(bandwidth=0)),
        ("local_linear", "BAD_ARGUMENT", dict(bandwidth=np.nan)),
        ("local_linear", "BAD_SIZE", dict(m=3)),
        ("local_linear", "NOT_FINITE", dict(at=spoiled(U))),
        ("penalized_path", "BAD_ARGUMENT", dict(lams=LAMS[::-1].copy())),
        ("penalized_path", "BAD_ARGUMENT", dict(lams=spoiled(LAMS, -1))),
        ("penalized_path", "BAD_OPTION", dict(options=Options())),
        ("penalized_path", "BAD_SIZE", dict(n=2**31 - 1, d=2**31 - 1)),
        ("nodewise_lasso", "BAD_ARGUMENT", dict(lam=-1)),
        ("nodewise_lasso", "BAD_ARGUMENT", dict(count=1, nodes=np.array([Q], np.intp))),
        ("nodewise_lasso", "BAD_ARGUMENT", dict(count=1, nodes=np.array([-1], np.intp))),
        ("nodewise_lasso", "BAD_SIZE", dict(count=3)),
        ("fit", "BAD_SIZE", dict(p=0, q=0)),
        ("fit", "NO_MEMORY", dict(n=2**23, q=2**23)),
        ("fit", "CONSTANT_INPUT", dict(y=np.ones(N))),
        ("fit", "CONSTANT_INPUT", dict(Z=np.ones((N, P)))),
        ("fit", "TOO_FEW_ROWS", dict(weights=spoiled(WEIGHTS, 1e9))),
        ("fit", "TOO_FEW_ROWS", dict(n=20, options=options(lam=0))),
        ("fit", "TOO_FEW_ROWS", dict(n=20, options=options(unpenalized=np.ones(P + Q, np.uint8)))),
    ],
)
def test_refusals(name, status, changes):
    call(name, status, **changes)


def test_the_least_data_that_fit_takes_are_pythons():
    def status(n, values):
        index, alpha = np.arange(float(n)) % values, np.empty(1)
        return API.fit(n, 1, 0, raw(Y), raw(index), None, None, None, raw(alpha), None, None, None)

    assert status(MIN_ROWS, MIN_INDEX_VALUES) == ENUMS["OK"]
    assert status(MIN_ROWS - 1, MIN_INDEX_VALUES) == ENUMS["TOO_FEW_ROWS"]
    assert status(N, MIN_INDEX_VALUES - 1) == ENUMS["CONSTANT_INPUT"]


@pytest.mark.parametrize("name", ["penalized_path", "nodewise_lasso", "fit"])
def test_stop_flag(name):
    flag = np.ones(1, np.intc)
    call(name, "STOPPED", options=options(stop=flag))
    flag[0] = 0
    call(name, options=options(stop=flag))


def test_another_thread_stops_a_long_call():
    wide, flag = np.random.default_rng(1).normal(size=(300, 4000)), np.zeros(1, np.intc)
    outputs = dict(residuals=np.empty(wide.shape), products=np.empty(4000))
    threading.Timer(0.05, flag.fill, [1]).start()
    chosen = options(stop=flag)
    call(
        "nodewise_lasso",
        "STOPPED",
        n=300,
        d=4000,
        X=wide,
        count=4000,
        lam=0.05,
        options=chosen,
        **outputs,
    )


class OptionsOfVersion3(c.Structure):
    _fields_ = (*Options._fields_, ("family", INT), *fields(POINTER, "offset trials"))


class InfoOfVersion3(c.Structure):
    _fields_ = (*Info._fields_, ("excess", DOUBLE))


@pytest.mark.parametrize(
    ("family", "unit"),
    [("binomial", 1), ("poisson", 1), ("poisson", 0.01), ("negative_binomial", 1), ("gamma", 1)],
)
def test_a_family_equals_pythons(family, unit):
    y = unit * np.floor(np.exp(np.clip((Y - 100) / 20, -2, 2)) * WEIGHTS) + (family == "gamma")
    offset, trials = np.log(WEIGHTS) / 2, np.full(N, 70.0) if family == "binomial" else None
    chosen, info = (
        OptionsOfVersion3(c.sizeof(OptionsOfVersion3)),
        InfoOfVersion3(c.sizeof(InfoOfVersion3)),
    )
    API.default_options(raw(chosen))
    chosen.family, chosen.offset, chosen.trials = ENUMS[family.upper()], raw(offset), raw(trials)
    out = call("fit", y=y, options=chosen, info=info)
    fit = plsim.fit(y, Z, X, family=family, offset=offset, trials=trials)
    for name in ("alpha", "beta", "residuals"):
        assert_allclose(out[name], getattr(fit, name), rtol=1e-6, atol=1e-7)
    assert info.mean_square == pytest.approx(fit.deviance / N, rel=1e-3)
    assert info.excess == pytest.approx(fit.dispersion * (family == "negative_binomial"))
    call("fit", "BAD_RESPONSE", y=spoiled(y, -1), options=chosen)
    chosen.family = 5
    call("fit", "BAD_OPTION", y=y, options=chosen)
