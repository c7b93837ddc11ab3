"""`fit_many`: many responses on one design."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from plsim.api.fitting import fit_problem
from plsim.api.inference import Inference
from plsim.api.keywords import split_keywords
from plsim.api.model import Fit
from plsim.data.assembly import with_response
from plsim.data.checks.limits import check_memory
from plsim.data.options import ROW_KEYWORDS, DataOptions
from plsim.data.problem import Problem
from plsim.data.tables.arrays import Block
from plsim.fitting.options import Options
from plsim.inference.request import Request
from plsim.support import extras
from plsim.support.blas import single_threaded_blas
from plsim.support.messages import ConvergenceWarning, listing, warn
from plsim.support.threads import count_workers
from plsim.support.types import Floats, Ints, Table, Terms
lazy from plsim.data.responses import Responses
lazy from plsim.support.parallel import map_groups

NUMBERS = ("sparse", "estimate", "std_error", "statistic", "p_value", "ci_low", "ci_high")
#: These are the same in all the rows of a response.
QUALITY = ("r_squared", "flat_link_p_value")
#: With fewer entries than this, enough of a fit is Python to hold threads back.
SMALL_DESIGN = 250_000
#: Worker processes take about a second to start, which only this many small fits repay.
MANY_RESPONSES = 500
#: The most responses that are analysed together, and the most entries in their scores.
MOST_TOGETHER, MOST_ENTRIES = 16, 1 << 18


class _Job(NamedTuple):
    problem: Problem
    options: Options
    about_data: DataOptions
    inference: dict[str, Any]
    level: float
    own_columns: frozenset[str]


class _Outcome(NamedTuple):
    numbers: Floats | None = None
    troubled: bool = False
    notes: str | None = None
    error: str | None = None
    quality: tuple[float, float] = (np.nan, np.nan)


type _Stage = Callable[[_Job, Any], Any]


def fit_many(
    Y: Table,
    Z: Table = None,
    X: Table = None,
    *,
    terms: Terms | None = None,
    method: str = Request.method,
    cov: str = Request.cov,
    scale: str = Request.scale,
    level: float = 0.95,
    n_jobs: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Any:
    """Fit each column of Y on the same Z and X, and return every interval in one table.

    Parameters
    ----------
    Y : array, sparse matrix or data frame of shape (n, responses)
    Z, X : array or data frame, optional
        As in `fit`. They are checked and standardised once.
    terms, method, cov, scale
        As in `Fit.infer`. The table has a row for each response and term.
    level : float
        The level of the intervals.
    n_jobs : int, optional
        Workers; -1 for all cores. By default as many as `joblib.parallel_config` says, or else as
        BLAS is allowed. The numbers do not depend on it.
    progress : bool
        Show a progress bar.
    **options
        The other keywords of `fit`. With ``missing="drop"``, each response loses only its own
        incomplete rows and those of the design.

    Returns
    -------
    pandas.DataFrame
        The columns response, those of `Inference.to_frame`, notes, error, and the fit's r_squared
        and flat_link_p_value. A response that could not be fitted keeps its rows, with NaN for
        the numbers and the cause in error.

    Examples
    --------
    >>> import numpy as np, plsim
    >>> rng = np.random.default_rng(0)
    >>> Z, X = rng.normal(size=(100, 3)), rng.normal(size=(100, 20))
    >>> Y = np.sin(Z[:, :1] - Z[:, 1:2]) + X[:, :5] + 0.3 * rng.normal(size=(100, 5))
    >>> plsim.fit_many(Y, Z, X, terms=["x0", "x1"]).shape
    (10, 14)
    """
    extras.load("pandas")
    settings, about_data = split_keywords(options)
    responses = Responses(Y, about_data)
    problem = responses.prepare(Z, X)
    wanted = np.arange(problem.d) if terms is None else problem.names.positions(terms)
    count, named = len(responses.names), [problem.names.columns[j] for j in wanted]
    check_memory("a table of", count * len(wanted), len(NUMBERS), 1.5, "ask for fewer with terms=")
    no_rows: dict[str, Any] = dict.fromkeys(ROW_KEYWORDS)  # the problem holds them
    job = _Job(
        problem,
        replace(settings, n_jobs=1),
        replace(about_data, **no_rows),
        {"terms": None if terms is None else named, "method": method, "cov": cov, "scale": scale},
        level,
        frozenset([*problem.names.columns, *problem.names.factors] if responses.named else ()),
    )
    with single_threaded_blas as allowed:
        small = problem.data.size < SMALL_DESIGN and count >= MANY_RESPONSES
        outcomes = map_groups(
            _analyse,
            job,
            zip(responses.names, responses, strict=True),
            n_jobs,
            "Fitting" if progress else None,
            together=max(1, min(MOST_TOGETHER, MOST_ENTRIES // problem.data.size)),
            count=count,
            threads=not small,
            default_jobs=count_workers(None, allowed),
        )
        numbers, reports = np.empty((len(NUMBERS), count, len(wanted))), []
        # An error that the design's stand-in response meets too lies in the options.
        common_error = cache(lambda: _run_stages(job, [problem], STAGES)[0].error)
        with closing(outcomes):
            for k, outcome in enumerate(outcomes):
                if outcome.error and outcome.error == common_error():
                    raise ValueError(outcome.error)
                numbers[:, k] = np.nan if outcome.numbers is None else outcome.numbers
                reports.append(outcome._replace(numbers=None))
    _warn(responses.names, reports)
    return _table(problem, wanted, responses.names, numbers, reports)


def _analyse(job: _Job, responses: Sequence[tuple[str, Block | ValueError]]) -> list[_Outcome]:
    return _run_stages(job, responses, (_pose, *STAGES))


def _run_stages(job: _Job, states: Sequence[Any], stages: Sequence[_Stage]) -> list[_Outcome]:
    """A stage at a time for all the responses, which keeps its code in the processor's cache."""
    for stage in stages:
        states = [_attempt(stage, job, state) for state in states]
    return list(states)


def _attempt(stage: _Stage, job: _Job, state: Any) -> Any:
    try:
        return state if isinstance(state, _Outcome) else stage(job, state)
    except Exception as error:  # whatever goes wrong with one response, the others are kept
        return _Outcome(error=str(error) if type(error) is ValueError else repr(error))


def _pose(job: _Job, response: tuple[str, Block | ValueError]) -> Problem | _Outcome:
    name, y = response
    if isinstance(y, ValueError):
        return _Outcome(error=str(y))
    if name in job.own_columns:
        return _Outcome(error=f"the response {name!r} is also among the columns")
    rows = slice(None) if job.problem.rows is None else job.problem.rows
    problem = with_response(job.problem, y.floats()[rows, 0], job.about_data)
    return replace(problem, notes=y.notes + problem.notes) if y.notes else problem


def _fit(job: _Job, problem: Problem) -> Fit:
    return fit_problem(problem, job.options, quiet=True)


def _judge(job: _Job, fit: Fit) -> tuple[Fit, tuple[float, float]]:
    return fit, (fit.r_squared, fit.flat_link_p_value() if fit.p else np.nan)


def _infer(job: _Job, judged: tuple[Fit, Any]) -> tuple[Inference, Any]:
    return judged[0].infer(**job.inference), judged[1]


def _report(job: _Job, inferred: tuple[Inference, Any]) -> _Outcome:
    result, quality = inferred
    columns = [getattr(result, column) for column in NUMBERS[:-2]]
    numbers = np.array([*columns, *result.conf_int(job.level).T])
    is_troubled = bool(result.fit._solution.trouble())
    return _Outcome(numbers, is_troubled, " ".join(result.notes) or None, None, quality)


STAGES: tuple[_Stage, ...] = (_fit, _judge, _infer, _report)


def _warn(names: tuple[str, ...], reports: list[_Outcome]) -> None:
    outcomes = dict(zip(names, reports, strict=True))
    if failed := [name for name, outcome in outcomes.items() if outcome.error]:
        warn(
            f"{len(failed)} of {len(names)} responses could not be fitted: {listing(failed)}; see "
            f"the error column. The first cause: {outcomes[failed[0]].error}",
            UserWarning,
        )
    if unsettled := [name for name, outcome in outcomes.items() if outcome.troubled]:
        warn(
            f"the fits of {listing(unsettled)} did not converge, or selected as many terms as the "
            "rows allow; the notes column says what to try",
            ConvergenceWarning,
        )


def _table(
    problem: Problem, wanted: Ints, names: tuple[str, ...], numbers: Floats, reports: list[_Outcome]
) -> Any:
    """Text is categorical, so that a row costs little more than its numbers."""
    pandas = extras.load("pandas")
    terms = [problem.names.columns[j] for j in wanted]
    parts = np.where(wanted < problem.p, "index", "linear").tolist()
    by_term = np.tile(np.arange(len(wanted), dtype=np.int32), len(names))
    by_response = np.repeat(np.arange(len(names), dtype=np.int32), len(wanted))

    def text(values: Any, rows: Ints) -> Any:
        return pandas.Categorical(values, [v for v in dict.fromkeys(values) if v is not None])[rows]

    columns = {
        "response": text(names, by_response),
        "term": text(terms, by_term),
        "part": text(parts, by_term),
        **dict(zip(NUMBERS, numbers.reshape(len(NUMBERS), -1), strict=True)),
        "notes": text([report.notes for report in reports], by_response),
        "error": text([report.error for report in reports], by_response),
        **dict(zip(QUALITY, np.array([r.quality for r in reports])[by_response].T, strict=True)),
    }
    return pandas.DataFrame(columns, copy=False)
