"""One run of a factor's code, in which each call learns from the fitted rows or recalls them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from plsim.data.formulas.aliases import alias_of
from plsim.data.formulas.expressions import CALL, REAL, as_real, compiled
from plsim.data.formulas.splines import continued
from plsim.data.formulas.values import Values, gaps, has_rows, rewrapped, take, unwrapped
from plsim.data.tables.frames import level_positions
from plsim.support import extras


class Memory(NamedTuple):
    """What the fitted rows gave each call of the code, by the call's number."""

    states: dict[int, dict[str, Any]]  # of transforms: centres, scales and knots
    summaries: dict[int, Any]  # results without rows, such as a mean


class Evaluation:
    def __init__(self, n: int, memory: Memory, learning: bool) -> None:
        self.n, self.memory, self._learning = n, memory, learning
        self.lost, self.extrapolated = np.zeros(n, bool), False
        self._transforms = extras.load("formulaic.transforms").TRANSFORMS

    def run(self, code: str, columns: Mapping[str, Any], context: Mapping[str, Any]) -> Values:
        own = {"C": self._categorical, "Q": lambda column: column, CALL: self.call, REAL: as_real}
        aliased = {alias_of(label): column for label, column in columns.items()}
        self._namespace = {**self._transforms, **own, **context, **aliased}
        with np.errstate(all="ignore"):  # NaN is reported as a lost row
            data = _settled(eval(compiled(code), self._namespace), self.n)
        return Values(data, self.lost | gaps(data), self.extrapolated)

    def call(self, site: int, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        if site in self.memory.summaries:
            return self.memory.summaries[site]
        if stateful := getattr(function, "__is_stateful_transform__", False):
            options |= {"_state": self.memory.states.setdefault(site, {})}
            options |= {"_context": self._namespace}
        absent = np.zeros(self.n, bool)
        for operand in (getattr(function, "__self__", None), *args):
            if has_rows(operand, self.n):
                absent |= gaps(operand)
        # A gap must cost its own row, and not spoil a centre or a knot, and with it every row.
        if stateful and absent.all():
            self.lost |= absent
        partly = absent.any() and not absent.all()
        result = None if stateful and partly else self._apply(function, args, options)
        if partly and (stateful or self._is_spoilt(result)):
            result = self._apply_to_rest(function, args, options, absent)
        if self._learning and self._is_summary(result):
            self.memory.summaries[site] = result
        return result

    def _apply(self, function: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
        is_spline = any(function is self._transforms[name] for name in ("bs", "cr"))
        if self._learning or not is_spline or "extrapolation" in options:
            return function(*args, **options)
        x, (low, *_, high) = np.asarray(args[0], float), options["_state"]["knots"]
        if not ((x < low) | (x > high)).any():
            return function(*args, **options)
        self.extrapolated = True
        return continued(lambda at: function(at, *args[1:], **options), x, low, high)

    def _apply_to_rest(self, function: Any, args: Any, options: dict[str, Any], absent: Any) -> Any:
        self.lost |= absent
        rest = partial(take, rows=np.flatnonzero(~absent))
        if has_rows(owner := getattr(function, "__self__", None), self.n):
            function = getattr(rest(owner), function.__name__)
        result = self._apply(
            function, [rest(a) if has_rows(a, self.n) else a for a in args], options
        )
        if not has_rows(result, int(np.count_nonzero(~absent))):
            return result
        return take(result, np.cumsum(~absent) - 1)  # a lost row holds a stand-in

    def _is_spoilt(self, result: Any) -> bool:
        if has_rows(result, self.n):
            return bool(gaps(result).all())
        return self._is_summary(result) and bool(gaps(np.ravel(result)).any())

    def _is_summary(self, result: Any) -> bool:
        is_value = hasattr(result, "shape") or extras.load("pandas").api.types.is_scalar(result)
        return is_value and not has_rows(result, self.n)

    def _categorical(self, data: Any, *args: Any, **options: Any) -> Any:
        """formulaic's C, which only warns of a value that is not among the given levels."""
        if options.get("levels") is not None:
            options["levels"] = list(options["levels"])
            found = extras.load("pandas").Series(data).dropna().unique().tolist()
            level_positions("it", found, options["levels"])
        return self._transforms["C"](data, *args, **options)


def _settled(result: Any, n: int) -> Any:
    """What the code returned, as `Values.data`."""
    pandas, plain = extras.load("pandas"), unwrapped(result)
    plain = pandas.Series(plain) if isinstance(plain, list | tuple) else plain
    if not has_rows(plain, n):
        raise ValueError("it does not give one value for each row")
    if isinstance(plain, dict | pandas.DataFrame):
        return rewrapped({key: np.asarray(column, float) for key, column in plain.items()}, result)
    if plain.ndim > 1:
        return rewrapped(np.asarray(plain, float), result)
    series = pandas.Series(plain).infer_objects().reset_index(drop=True)
    marks = getattr(result, "__formulaic_metadata__", None)
    if series.dtype.kind in "OSU" or (marks and marks.kind.value == "categorical"):
        return rewrapped(pandas.Series(pandas.Categorical(series)), result)
    if series.dtype.kind not in "biuf":
        raise ValueError(f"it has the type {series.dtype}; convert it to real numbers")
    return rewrapped(series.to_numpy(float, na_value=np.nan), result)
