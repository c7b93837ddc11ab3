"""Plots of a sparse fit."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri
lazy from matplotlib.axes import Axes
lazy from matplotlib.ticker import LogLocator, NullFormatter

from plsim.fitting.quality import Quality
from plsim.inference.link.bands import LinkBands
from plsim.report import effect_plots
from plsim.report.axes import (
    BLUE,
    GREY,
    ORANGE,
    ensure,
    label,
    legend_below,
    reference_line,
    scatter,
)
from plsim.report.layout import number, percent
from plsim.report.results import Fit
from plsim.report.summaries import SCALES
from plsim.support.messages import check_choice, check_level
from plsim.support.types import Term

INDEX_LABEL = r"index $Z\alpha$"
#: As many as matplotlib's default colours, less its grey.
PATH_COLOURS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9")


class FitPlots:
    """The plots of a fit, reached as ``fit.plot``.

    Each draws on the matplotlib axes `ax`, or on a new figure, and returns the axes.
    """

    def __init__(
        self, fit: Fit, bands: Callable[[], LinkBands], quality: Callable[[], Quality]
    ) -> None:
        self._fit, self._bands, self._quality = fit, bands, quality

    def link(
        self, ax: Axes | None = None, *, level: float = 0.95, simultaneous: bool = False
    ) -> Axes:
        """The link with its confidence band, over the partial residuals y - X beta.

        The points, the curve and the band all come from the working model, as the intervals do.

        Parameters
        ----------
        ax : Axes, optional
        level : float
        simultaneous : bool
            Whether the band holds along the whole curve, or at each point.
        """
        fit = self._require_index("link")
        check_level(level)
        index, partial_residuals = self._bands().points()
        low, high = np.quantile(index, [0.01, 0.99])
        inner = np.linspace(low, high, 100)
        band = self._bands().at(inner, level, simultaneous, centered=True)
        kind = f"{percent(level)} {'simultaneous' if simultaneous else 'pointwise'} band"
        ax = ensure(ax)
        if fit.family in SCALES:  # single working responses would swamp the curve
            scatter(ax, *self._bands().binned(), "means of partial residuals")
        else:
            scatter(ax, index, partial_residuals, "partial residuals")
        ax.plot(band.index, band.estimate, color=BLUE, label="fitted link")
        ax.fill_between(
            band.index, band.low, band.high, color=BLUE, alpha=0.25, linewidth=0, label=kind
        )
        ylabel = SCALES.get(fit.family, "$y$") + r" $- X\beta$" * bool(fit.q)
        ax.set(xlabel=INDEX_LABEL, ylabel=ylabel, title="Link")
        ax.legend(fontsize="small", loc="best")
        return ax

    def smooth(self, term: Term, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
        """A smooth term's curve against its median, on the scale of the predictor.

        Parameters
        ----------
        term : name
            The variable; `Fit.response_curve` gives the numbers.
        ax : Axes, optional
        level : float
        """
        return effect_plots.draw(self._fit.response_curve(term, scale="predictor"), ax, level)

    def path(self, ax: Axes | None = None) -> Axes:
        """The coefficients along the penalty path, with the criterion on a second y axis.

        Parameters
        ----------
        ax : Axes, optional
        """
        fit, path = self._fit, self._fit.path
        usable = path.lams > 0
        lams, coef = path.lams[usable], path.coef[usable]
        selected = np.flatnonzero(np.r_[fit.alpha, fit.beta])
        sizes = np.abs(coef[:, selected]).max(axis=0, initial=0)
        named = np.sort(selected[np.argsort(-sizes)[: len(PATH_COLOURS)]])
        others = np.setdiff1d(np.flatnonzero(coef.any(axis=0)), named)
        ax = ensure(ax)
        marker = "." if len(lams) < 3 else None
        ax.plot(lams, coef[:, others], color=GREY, alpha=0.4, linewidth=0.7, marker=marker)
        lines = [
            ax.plot(lams, coef[:, j], color=colour, marker=marker)[0]
            for j, colour in zip(named, PATH_COLOURS, strict=False)
        ]
        names = [label(fit.names[j]) for j in named]
        rule, twin = path.rule.upper(), ax.twinx()
        lines += twin.plot(lams, path.criterion[usable], "k--", linewidth=1, marker=marker)
        names.append(rule)
        if fit.lam > 0:
            lines.append(ax.axvline(fit.lam, color="black", linestyle=":", linewidth=1))
            names.append(f"lam = {fit.lam:.3g}")
        ax.set(xscale="log", xlabel="lam", ylabel="standardised coefficient", title="Penalty path")
        _plain_log_ticks(ax)
        ax.xaxis.set_inverted(True)
        twin.set_ylabel(rule)
        legend_below(ax, lines, names)
        return ax

    def bandwidth(self, ax: Axes | None = None) -> Axes:
        """The cross-validated error of each bandwidth, with the one that was used.

        Parameters
        ----------
        ax : Axes, optional
        """
        fit = self._require_index("bandwidth")
        bandwidths, scores = fit.bandwidth_path()
        ax = ensure(ax)
        ax.plot(bandwidths, scores, "o-", color=BLUE, markersize=4)
        used = f"used: {number(fit.bandwidth)}"
        ax.axvline(fit.bandwidth, color=ORANGE, linestyle="--", linewidth=1, label=used)
        ax.set(xscale="log", xlabel="bandwidth", ylabel="cross-validated error", title="Bandwidth")
        _plain_log_ticks(ax)
        ax.legend(fontsize="small")
        return ax

    def residuals(self, ax: Axes | None = None, *, kind: str = "fitted") -> Axes:
        """Residual diagnostics.

        Unless the family is Gaussian, these are quantile residuals: standard normal under the
        fitted law, even for counts and events.

        Parameters
        ----------
        ax : Axes, optional
        kind : {"fitted", "index", "qq"}
            Against the fitted values, against the index, or against normal quantiles.
        """
        check_choice("kind", kind, ("fitted", "index", "qq"))
        fit = self._require_index("index to plot") if kind == "index" else self._fit
        ax, residuals, ylabel = ensure(ax), fit.residuals, "residual"
        if fit.family in SCALES:
            residuals = self._quality().quantile_residuals(fit.dispersion)
            ylabel = "quantile residual"
        if kind == "qq":
            quantiles = ndtri((np.arange(fit.n) + 0.5) / fit.n)
            scatter(ax, quantiles, np.sort(residuals))
            ends = quantiles[[0, -1]]
            ax.plot(ends, residuals.mean() + residuals.std() * ends, color=BLUE, linewidth=1)
            ax.set(xlabel="normal quantile", ylabel=ylabel, title="Normal Q-Q")
            return ax
        x = fit.index if kind == "index" else fit.fitted_values
        scatter(ax, x, residuals)
        reference_line(ax, y=0)
        groups = np.array_split(np.argsort(x), max(2, min(20, fit.n // 20)))
        centres = [np.median(x[rows]) for rows in groups]
        mean, spread = np.array([(residuals[g].mean(), residuals[g].std()) for g in groups]).T
        ax.plot(centres, mean, color=BLUE, label="local mean")
        ax.plot(centres, mean + spread, "--", color=BLUE, linewidth=0.8, label=r"$\pm$ local sd")
        ax.plot(centres, mean - spread, "--", color=BLUE, linewidth=0.8)
        xlabel = INDEX_LABEL if kind == "index" else "fitted value"
        ax.set(xlabel=xlabel, ylabel=ylabel, title="Residuals")
        ax.legend(fontsize="small", loc="best")
        return ax

    def _require_index(self, subject: str) -> Fit:
        if self._fit.p == 0:
            raise ValueError(f"the model is linear, so it has no {subject}")
        return self._fit


def _plain_log_ticks(ax: Axes) -> None:
    """Within a decade or two, matplotlib's own labels are either absent or overlap."""
    low, high = sorted(ax.get_xlim())
    if high < 300 * low:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
