"""`fit`, the main entry point."""

from plsim.api.model import Fit
from plsim.data.assembly import prepare
from plsim.data.options import MISSING, DataOptions
from plsim.data.problem import Problem
from plsim.fitting.flexibility import solve_with_curves
from plsim.fitting.options import Options
from plsim.support.messages import ConvergenceWarning, warn
from plsim.support.threads import run_job
from plsim.support.types import Table, Term, Terms


def fit(
    y: Table,
    Z: Table = None,
    X: Table = None,
    *,
    family: str = DataOptions.family,
    penalty: str | None = Options.penalty,
    lam: str | float = Options.lam,
    bandwidth: str | float = Options.bandwidth,
    l1_ratio: float = Options.l1_ratio,
    refit: bool | None = Options.refit,
    unpenalized: Terms | None = None,
    anchor: Term | None = None,
    start: Table = None,
    missing: str = MISSING[0],
    weights: Table = None,
    offset: Table = None,
    trials: Table = None,
    smooth: Terms | None = None,
    absorb: Table = None,
    cluster: Table = None,
    strata: Table = None,
    time: Table = None,
    n_jobs: int | None = None,
    progress: bool = False,
    random_state: int | None = None,
) -> Fit:
    """Fit g(E y) = eta(Z alpha) + X beta, with eta unknown and alpha and beta sparse.

    Parameters
    ----------
    y : array or series of length n
    Z : array or data frame of shape (n, p), optional
        The columns of the index. Without them the model is linear.
    X : array, sparse matrix or data frame of shape (n, q), optional
        The linear columns, without an intercept. A frame's categorical columns are dummy-coded.
    family : {"gaussian", "binomial", "poisson", "negative_binomial", "gamma"}
        The law of y. g is the identity for the first, the logit for the second, and else the log.
        A binomial y is 0 or 1, boolean, or two labels of which the second is the event.
    penalty : {"scad", "lasso", "mcp", "elastic_net"}, optional
        By default SCAD.
    lam : {"ebic", "bic", "aic", "cv"} or float
        The rule that chooses the penalty level, or the level itself, for standardised y and
        columns of unit mean square. 0 fits every column. "cv" tunes for prediction: unless they are
        given, it also chooses `refit`, and between SCAD and the lasso.
    bandwidth : "auto" or float
        The smoother's half-width, in the units of Z alpha.
    l1_ratio : float
        The lasso's share of the elastic net, above 0 and at most 1.
    refit : bool, optional
        By default the selected columns are refitted without the penalty. False shrinks them.
    unpenalized : names or positions, optional
        Terms that always stay in the model, such as a treatment.
    anchor : name or position, optional
        The index column whose coefficient is made positive; by default the first one selected.
    start : array of length p, optional
        The one direction to start from, in place of the automatic starts.
    missing : {"raise", "drop"}
        What to do with rows that hold NaN or infinity.
    weights : array of length n, optional
        Sampling weights. Only their ratios matter.
    offset : array of length n, optional
        A known term of g(E y), such as the log of the time at risk.
    trials : array of length n, optional
        The numbers of trials, if a binomial y counts successes.
    smooth : names or positions, optional
        Linear columns that get a curve of their own. Each one's coefficient is its average slope.
    absorb : array or data frame, optional
        Labels of fixed effects, with a column for each set. For "gaussian" and "poisson".
    cluster : array or data frame, optional
        Labels of groups whose rows may be dependent; two columns for two-way clusters.
    strata : array of length n, optional
        The strata of a survey. Labels in `cluster` are then read within their stratum.
    time : array of length n, optional
        Numbers or dates, if rows that are near in time may be dependent. For a panel, give its
        units as `cluster` too.
    n_jobs : int, optional
        Threads for large jobs; -1 for all cores. By default as many as BLAS is allowed.
    progress : bool
        Show a progress bar during long work.
    random_state : int, optional
        The seed of folds and bootstraps. The default is 0, so that every run is the same.

    Returns
    -------
    Fit
        Call its `infer` method for intervals and tests.

    Examples
    --------
    >>> import numpy as np, plsim
    >>> rng = np.random.default_rng(0)
    >>> Z, X = rng.normal(size=(200, 5)), rng.normal(size=(200, 300))
    >>> y = 2 * np.sin(Z[:, 0] - Z[:, 1]) + X[:, 0] + 0.3 * rng.normal(size=200)
    >>> plsim.fit(y, Z, X).infer().conf_int().shape
    (305, 2)
    """
    seed = Options.random_state if random_state is None else random_state
    options = Options(
        penalty, lam, bandwidth, l1_ratio, refit, anchor, start, n_jobs, progress, seed
    )
    problem = prepare(
        y,
        Z,
        X,
        family=family,
        unpenalized=unpenalized,
        smooth=smooth,
        missing=missing,
        weights=weights,
        offset=offset,
        trials=trials,
        cluster=cluster,
        strata=strata,
        time=time,
        absorb=absorb,
    )
    return fit_problem(problem, options)


def fit_problem(problem: Problem, options: Options, quiet: bool = False) -> Fit:
    """Fit prepared data. If `quiet`, trouble is reported in the notes alone."""
    size = problem.data.size * (1 if options.lam == "ebic" else 10)
    label = "Fitting" if options.progress else None
    solution = run_job(
        lambda control: solve_with_curves(problem, options, control), size, options.n_jobs, label
    )
    if not quiet and (trouble := solution.trouble()):
        warn(trouble, ConvergenceWarning)
    return Fit(solution)
