"""Each stage of the whole job, beside the least time that the machine allows it."""

import math
from collections.abc import Iterator

import numpy as np
from harness.inputs import simulated, whole_job
from harness.measure import timed
from harness.tables import Line, Ratio, Seconds, Table

import plsim
from plsim._core import bindings
from plsim.data.assembly import prepare
from plsim.fitting.solve import solve
from plsim.inference.linearization import Linearization
from plsim.inference.working.model import working_model

SHAPES = ((200, 20), (200, 410), (200_000, 20), (500, 4000))
#: Four running moments take in each entry, and four give out its fitted value.
SMOOTHER_FLOPS = 16

STAGES = Table(
    "Stages",
    "Each stage is replayed alone. Its limit is the larger of its arithmetic, at the rate of a "
    "large matrix product, and its memory traffic, at the rate of copying an array of the data's "
    "size. The sparse fit's limit counts the winning start only. The rest is the whole job less "
    "the stages: mostly Python and fresh memory, with the stages' timing error.",
)


def stages(quick: bool) -> Iterator[Line]:
    """The whole job stage by stage, beside each stage's limit."""
    square = np.random.default_rng(0).normal(size=(200, 200) if quick else (1000, 1000))
    flop = timed(np.matmul, square, square.copy()).seconds / (2 * len(square) ** 3)
    for n, d in SHAPES[:1] if quick else SHAPES:
        data, source = simulated(n, d)[:3], np.ones((n, d))
        transfer = timed(np.copyto, source.copy(), source).seconds / (2 * n * d)
        shape, whole = f"{n:,} x {d:,}", timed(whole_job, *data, budget=0.3).seconds
        lines = []
        for stage, seconds, flops, transfers in _replay(*data):
            limit, bound = max((flops * flop, "arithmetic"), (transfers * transfer, "memory"))
            lines.append(_cells(shape, stage, seconds, whole, limit) | {"bound by": bound})
        spent, least = (sum(line[name] for line in lines) for name in ("time", "limit"))
        rates = f"{1e-9 / flop:.0f} Gflop/s, {8e-9 / transfer:.0f} GB/s"
        lines.append(_cells(shape, "the rest", whole - spent, whole, None))
        lines.append(_cells(shape, "whole job", whole, whole, least) | {"bound by": rates})
        yield from (Line(STAGES, cells) for cells in lines)


def _cells(shape: str, stage: str, seconds: float, whole: float, limit: float | None) -> dict:
    cells = {"data": shape, "stage": stage, "time": Seconds(seconds)}
    cells["share"] = f"{seconds / whole:.0%}"
    return cells | ({"limit": Seconds(limit), "gap": Ratio(seconds / limit)} if limit else {})


def _replay(y: np.ndarray, Z: np.ndarray, X: np.ndarray) -> Iterator[tuple[str, float, int, int]]:
    """Each stage's name, time, floating-point operations, and numbers read or written."""
    fit, control = plsim.fit(y, Z, X), bindings.Control()
    solution, result = fit._solution, fit.infer()
    problem, estimate, debiased = solution.problem, solution.estimate, result._coefficients.debiased
    n, d, size = problem.n, problem.d, estimate.free_size + 1
    entries, link = n * d, debiased.model
    yield "check and standardise", timed(prepare, y, Z, X).seconds, 5 * entries, 3 * entries

    # A round smooths every column, and takes its product with y and with the selected columns.
    rounds, seconds = estimate.rounds + 1, timed(solve, problem, solution.options, control).seconds
    flops = rounds * entries * (SMOOTHER_FLOPS + 2 * size + 2)
    yield "sparse fit", seconds, flops, 3 * rounds * entries

    seconds = timed(working_model, solution, control).seconds
    fitted = n * len(link.free_columns)
    yield "working model", seconds, fitted * (SMOOTHER_FLOPS + len(link.free_columns)), 3 * fitted

    seconds = timed(lambda: Linearization(solution, guarded=True).scores()).seconds
    yield "linearise", seconds, SMOOTHER_FLOPS * entries, 2 * entries

    nodes = np.arange(d, dtype=np.intc)
    support, lam = link.free_columns, math.sqrt(2 * math.log(d) / n)
    seconds = timed(
        lambda matrix: bindings.Regressor(matrix, support).regress(
            nodes, lam, True, False, control
        ),
        setup=lambda: link.scores().matrix(),
    ).seconds
    yield "nodewise lasso", seconds, entries * (d + 2 * size), 3 * entries

    seconds = timed(link.trace_to_noise, setup=debiased.rows.copy).seconds
    yield "transposed smoother", seconds, SMOOTHER_FLOPS * entries, 2 * entries
    yield "variances", timed(debiased.noise.variances, debiased.rows).seconds, 7 * entries, entries
