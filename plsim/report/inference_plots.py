"""Plots of intervals and tests."""

import numpy as np
lazy from matplotlib.axes import Axes

from plsim.report.axes import BLUE, GREY, ORANGE, ensure, label, legend_below, reference_line
from plsim.report.layout import percent
from plsim.report.results import Inference
from plsim.report.summaries import MAX_ROWS, PARTS, choose_rows, is_fixed, is_tested
from plsim.support.messages import check_level
from plsim.support.types import Ints, Terms

COLOURS = {"index": ORANGE, "linear": BLUE}
MAX_PEAK_LABELS = 10


class InferencePlots:
    """The plots of a result, reached as ``result.plot``.

    Each draws on the matplotlib axes `ax`, or on a new figure, and returns the axes.
    """

    def __init__(self, result: Inference) -> None:
        self._result = result

    def forest(
        self,
        ax: Axes | None = None,
        *,
        level: float = 0.95,
        simultaneous: bool = False,
        adjust: str = "holm",
        max_rows: int | None = MAX_ROWS,
    ) -> Axes:
        """Intervals, with the sparse estimates beside them.

        alpha and beta have different units, so if both are drawn, `ax` keeps beta and makes room
        above it for alpha's own axes. To draw chosen terms, plot ``fit.infer(terms)``.

        Parameters
        ----------
        ax : Axes, optional
        level : float
        simultaneous : bool
            Whether the intervals of all the result's terms hold together.
        adjust, max_rows
            Choose the terms, as in `Inference.summary`.
        """
        result = self._result
        limits, sparse = result.conf_int(level, simultaneous), result.sparse
        # Not just the smallest p-values: among thousands, chance would pass for findings.
        notable = (sparse != 0) | (result.adjusted_p_value(adjust) < 1 - level)
        shown = choose_rows(result, notable, max_rows)
        ax = ensure(ax, height=2.4 + 0.2 * max(len(shown), 5))
        parts = {
            part: places for part in COLOURS if len(places := shown[result.part[shown] == part])
        }
        panels = _stacked(ax, [len(places) + 1 for places in parts.values()])
        remarks = np.select(
            [np.isinf(result.std_error), is_fixed(result)], [" (not estimable)", " (fixed)"], ""
        )
        for panel, (part, places) in zip(panels, parts.items(), strict=False):
            rows, drawn = np.arange(len(places)), np.isfinite(result.std_error[places])
            colour, estimates = COLOURS[part], result.estimate[places[drawn]]
            panel.hlines(rows[drawn], *limits[places[drawn]].T, color=colour)
            panel.plot(estimates, rows[drawn], "o", color=colour, markersize=4, label="estimate")
            panel.plot(
                sparse[places], rows, "k|", markersize=8, markeredgewidth=0.8, label="sparse"
            )
            reference_line(panel, x=0)
            names = [label(result.names[j]) + remarks[j] for j in places]
            panel.set_yticks(rows, names, fontsize="small")
            panel.set(ylim=(len(places) - 0.3, -0.7), xlabel=f"{PARTS[part]}, {result.scale} scale")
        if parts:
            legend_below(ax)
        else:
            ax.text(0.5, 0.5, "none selected or significant", ha="center", transform=ax.transAxes)
            ax.set_yticks([])
        title = f"{percent(level)} {'simultaneous ' * simultaneous}intervals"
        if len(shown) < len(sparse):
            title += f", {len(shown)} of {len(sparse):,} terms"
        panels[0].set_title(title)
        return ax

    def manhattan(
        self, ax: Axes | None = None, *, level: float = 0.95, adjust: str = "holm"
    ) -> Axes:
        """-log10 of every p-value, with the strongest findings named.

        Parameters
        ----------
        ax : Axes, optional
        level : float
            A finding has an adjusted p-value below ``1 - level``.
        adjust : str
            A method of `Inference.adjusted_p_value`.
        """
        check_level(level)
        result = self._result
        found = result.adjusted_p_value(adjust) < 1 - level
        height, places = -np.log10(result.p_value), np.arange(len(found))
        ax = ensure(ax)
        for part, colour in COLOURS.items():
            if (drawn := result.part == part).any():
                x, y, sizes = places[drawn], height[drawn], 7 + 20 * found[drawn]
                ax.scatter(x, y, sizes, color=colour, linewidths=0, label=PARTS[part])
        tested = max(int(is_tested(result).sum()), 1)
        bound, name = -np.log10((1 - level) / tested), f"Bonferroni {percent(1 - level)}"
        ax.axhline(bound, color=GREY, linestyle="--", linewidth=1, label=name)
        ax.set_ylim(0, 1.12 * max(height.max(), bound))
        peaks = np.argsort(-height, kind="stable")[:MAX_PEAK_LABELS]
        self._name_peaks(ax, peaks[found[peaks]])
        ax.locator_params(axis="x", integer=True)
        share = f"{np.count_nonzero(found)} of {len(found):,}"
        title = f"{share} significant at {percent(1 - level)} ({adjust})"
        ax.set(xlabel="term", ylabel=r"$-\log_{10}\,p$", title=title)
        legend_below(ax)
        return ax

    def ellipse(self, terms: Terms, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
        """The joint confidence region of two terms.

        Parameters
        ----------
        terms : two names or positions
        ax : Axes, optional
        level : float
        """
        region = self._result.region(terms, level)
        if len(region.center) != 2:
            raise ValueError(f"an ellipse needs exactly two terms; got {len(region.center)}")
        # Factor the correlation: the two terms' units may be many powers of ten apart.
        errors = np.sqrt(region.covariance.diagonal() + 1e-300)
        lag = np.arccos(np.clip(region.covariance[0, 1] / errors[0] / errors[1], -1, 1))
        angles = np.linspace(0, 2 * np.pi, 361)[:, None]
        x, y = (region.center + region.radius * errors * np.cos(angles + np.array([0, lag]))).T
        ax = ensure(ax)
        ax.fill(x, y, color=BLUE, alpha=0.2, linewidth=0)
        ax.plot(x, y, color=BLUE)
        ax.plot(*region.center, "o", color=BLUE)
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # the axes' lines must not widen the view
        reference_line(ax, x=0, y=0)
        title = f"{percent(level)} confidence region"
        ax.set(xlabel=label(region.names[0]), ylabel=label(region.names[1]), title=title)
        return ax

    def _name_peaks(self, ax: Axes, peaks: Ints) -> None:
        """Name peaks from the highest down, moving a label that would cover another."""
        result, top = self._result, ax.get_ylim()[1]
        count = len(result.p_value)
        taken: list[tuple[float, float]] = []
        for j in peaks:
            height = -np.log10(result.p_value[j])
            side = 1 if j < 0.7 * count else -1
            x, y = j + side * 0.04 * count, height
            for other_x, other_y in taken:
                if abs(other_x - x) < 0.25 * count:
                    y = min(y, other_y - 0.045 * top)
            if y > 0:
                taken.append((x, y))
                ax.annotate(
                    label(result.names[j]),
                    (j, height),
                    (x, y),
                    fontsize="small",
                    ha="left" if side > 0 else "right",
                    va="center",
                    arrowprops={"arrowstyle": "-", "color": GREY, "linewidth": 0.5},
                )


def _stacked(ax: Axes, heights: list[int]) -> list[Axes]:
    """For two heights, split the axes' place: new axes above, and these below."""
    if len(heights) < 2:
        return [ax]
    if (place := ax.get_subplotspec()) is not None:
        grid = place.subgridspec(
            2, 1, height_ratios=heights, hspace=None if ax.figure.get_constrained_layout() else 0.5
        )
        ax.set_subplotspec(grid[1])
        return [ax.figure.add_subplot(grid[0]), ax]
    left, bottom, width, height = ax.get_position().bounds
    upper, lower = (0.8 * height * share / sum(heights) for share in heights)
    ax.set_position((left, bottom, width, lower))
    return [ax.figure.add_axes((left, bottom + height - upper, width, upper)), ax]
