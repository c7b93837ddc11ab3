"""The main plots of one analysis on one figure."""

lazy from matplotlib.figure import Figure

from plsim.report.fit_plots import FitPlots
from plsim.report.inference_plots import InferencePlots
from plsim.report.results import Inference
from plsim.support import extras


def overview(
    result: Inference, fit_plots: FitPlots, level: float, adjust: str, simultaneous: bool
) -> Figure:
    """Drawn without pyplot, so that it needs no display."""
    figure = extras.load("matplotlib.figure").Figure(figsize=(12, 9), layout="constrained")
    first, second, third, fourth = figure.subplots(2, 2).flat
    fit = result.fit
    if fit.p:
        fit_plots.link(first, level=level, simultaneous=simultaneous)
    else:
        fit_plots.path(first)
    InferencePlots(result).forest(second, level=level, adjust=adjust, simultaneous=simultaneous)
    fit_plots.residuals(third)
    InferencePlots(result).manhattan(fourth, level=level, adjust=adjust)
    return figure
