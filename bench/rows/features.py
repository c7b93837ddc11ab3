"""Every public feature on several kinds of input, to show which is out of line."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from harness import inputs
from harness.measure import timed
from harness.tables import Line, Seconds, Table

import plsim

NOTE = (
    "Methods are timed on a fresh fit or result, so nothing is cached. A feature that refuses an "
    "input says so."
)
SIMULATED = Table("Features", NOTE)
REAL = Table("Features on real columns", f"The first {inputs.INDEX_COLUMNS} form the index.")

FIT_OPTIONS = [
    *({"penalty": penalty} for penalty in ("lasso", "mcp", "elastic_net")),
    *({"lam": lam} for lam in ("bic", "aic", "cv", 0.1)),
    {"refit": False},
    {"penalty": "lasso", "refit": False},
    {"bandwidth": 1.0},
    {"missing": "drop"},
    {"unpenalized": ["x0"]},
]


class Feature(NamedTuple):
    call: Callable[..., Any]
    setup: Callable[[], Any] | None = None


def simulated_inputs(quick: bool) -> Iterator[Line]:
    """Every public feature on small, tall and wide data."""
    shapes = [(100, 30)] if quick else [(200, 410), (20_000, 20), (200, 3000)]
    return _sweep(SIMULATED, {f"{n:,} x {d:,}": inputs.simulated(n, d)[:3] for n, d in shapes})


def real_inputs(quick: bool) -> Iterator[Line]:
    """Every public feature on strongly correlated real columns."""
    files = {"Bardet-Biedl": inputs.BARDET_BIEDL, "riboflavin": inputs.RIBOFLAVIN}
    width = 30 if quick else None
    return _sweep(REAL, {name: inputs.real(file, width) for name, file in files.items()})


def _sweep(table: Table, cases: dict[str, inputs.Data]) -> Iterator[Line]:
    features = {
        case: _ways_to_fit(*data) | _uses_of_a_fit(*data) | _uses_of_a_result(*data)
        for case, data in cases.items()
    }
    for name in next(iter(features.values())):
        cells = {case: _time(features[case][name]) for case in cases}
        yield Line(table, {"feature": f"`{name}`"} | cells)


def _time(feature: Feature) -> Seconds | str:
    try:
        with warnings.catch_warnings(action="ignore"):
            return timed(feature.call, setup=feature.setup, repeats=1, budget=0.05).seconds
    except ValueError as refusal:  # such as a test about alpha, where alpha is not identified
        return f"refused: {refusal}"


def _ways_to_fit(y: np.ndarray, Z: np.ndarray, X: np.ndarray) -> dict[str, Feature]:
    import pandas
    import polars

    (n, p), columns = Z.shape, np.hstack([Z, X])
    index, linear = [f"z{j}" for j in range(p)], [f"x{j}" for j in range(X.shape[1])]
    frame = pandas.DataFrame(columns, columns=index + linear).assign(y=y)
    frames = {
        "pandas": (frame["y"], frame[index], frame[linear]),
        "polars": (polars.Series(y), polars.from_numpy(Z, index), polars.from_numpy(X, linear)),
    }
    fit, formula = partial(plsim.fit, y, Z, X), "y ~ . | " + " + ".join(index)
    calls = {
        "fit": fit,
        **{f"fit({_spelled(options)})": partial(fit, **options) for options in FIT_OPTIONS},
        "fit(weights=)": partial(fit, weights=1.0 + np.arange(n) % 3),
        "fit(family='binomial')": partial(plsim.fit, y > np.median(y), Z, X, family="binomial"),
        "fit(family='gamma')": partial(plsim.fit, np.exp(y / y.std()), Z, X, family="gamma"),
        "fit(absorb=)": partial(fit, absorb=np.arange(n) // 10),
        "fit(smooth='x0')": partial(fit, smooth="x0"),
        "fit(y, X=[Z, X])": partial(plsim.fit, y, X=columns),
        "fit(y, [Z, X])": partial(plsim.fit, y, columns),
        **{f"fit({name} frames)": partial(plsim.fit, *parts) for name, parts in frames.items()},
        "fit_formula": partial(plsim.fit_formula, formula, frame),
        "PLSIMRegressor.fit": partial(plsim.PLSIMRegressor(list(range(p))).fit, columns, y),
    }
    return {name: Feature(call) for name, call in calls.items()}


def _uses_of_a_fit(y: np.ndarray, Z: np.ndarray, X: np.ndarray) -> dict[str, Feature]:
    fresh = partial(plsim.fit, y, Z, X)
    inference = [{"method": "classic"}, {"cov": "constant"}, {"terms": ["x0", "x1"]}]
    calls = {
        "fit.predict": lambda fit: fit.predict(Z, X),
        "fit.predict_interval": lambda fit: fit.predict_interval(Z, X),
        "fit.link": lambda fit: fit.link(np.linspace(-1, 1, 100)),
        "fit.link_band": lambda fit: fit.link_band(),
        "fit.link_band(simultaneous=True)": lambda fit: fit.link_band(simultaneous=True),
        "fit.linearity_test": lambda fit: fit.linearity_test(),
        "fit.marginal_effects": lambda fit: fit.marginal_effects(),
        "fit.marginal_effects(['z0', 'x0'])": lambda fit: fit.marginal_effects(["z0", "x0"]),
        "fit.overall_effect": lambda fit: fit.overall_effect(),
        "fit.response_curve": lambda fit: fit.response_curve("z0"),
        "fit.contrast, of every row": lambda fit: fit.contrast((Z, X), (Z[::-1], X)),
        "fit.check": lambda fit: fit.check(),
        "fit.save, then plsim.load": _save_and_load,
        "fit.path": lambda fit: fit.path,
        "fit.summary": lambda fit: str(fit.summary()),
        "fit.infer": plsim.Fit.infer,
        **{f"fit.infer({_spelled(each)})": partial(plsim.Fit.infer, **each) for each in inference},
    }
    clustered = Feature(plsim.Fit.infer, partial(fresh, cluster=np.arange(len(y)) // 3))
    features = {name: Feature(call, fresh) for name, call in calls.items()}
    serial = Feature(plsim.Fit.infer, partial(fresh, time=np.arange(len(y))))
    return features | {"fit.infer, with clusters": clustered, "fit.infer, with time": serial}


def _save_and_load(fit: plsim.Fit) -> plsim.Model:
    with tempfile.TemporaryDirectory() as folder:
        fit.save(f"{folder}/model.json")
        return plsim.load(f"{folder}/model.json")


def _uses_of_a_result(y: np.ndarray, Z: np.ndarray, X: np.ndarray) -> dict[str, Feature]:
    linear = range(Z.shape[1], Z.shape[1] + X.shape[1])
    calls = {
        "conf_int": lambda result: result.conf_int(),
        "conf_int(simultaneous=True)": lambda result: result.conf_int(simultaneous=True),
        "adjusted_p_value('holm')": lambda result: result.adjusted_p_value("holm"),
        "adjusted_p_value('romano-wolf')": lambda result: result.adjusted_p_value("romano-wolf"),
        "group_test(all of beta)": lambda result: result.group_test(linear),
        "wald_test(5 terms)": lambda result: result.wald_test(linear[:5]),
        "region(2 terms)": lambda result: result.region(linear[:2]),
        "linear_combination": lambda result: result.linear_combination({"x0": 1, "x1": -1}),
        "summary": lambda result: str(result.summary()),
        "to_frame": lambda result: result.to_frame(),
    }
    fresh = plsim.fit(y, Z, X).infer
    return {f"result.{name}": Feature(call, fresh) for name, call in calls.items()}


def _spelled(options: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())
