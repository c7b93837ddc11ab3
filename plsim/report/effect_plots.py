"""Plots of derived estimates."""

import numpy as np
lazy from matplotlib.axes import Axes

from plsim.report.axes import BLUE, ensure, label, reference_line
from plsim.report.layout import percent
from plsim.report.results import Effects
from plsim.report.summaries import MAX_ROWS, leading

#: A curve with fewer points than this is drawn as separate intervals.
DENSE_CURVE = 12


def draw(effects: Effects, ax: Axes | None, level: float) -> Axes:
    limits = np.where(np.isfinite(effects.std_error)[:, None], effects.conf_int(level), np.nan)
    title = f"{percent(level)} pointwise intervals"
    if effects.at is None:
        shown = leading(np.argsort(effects.p_value, kind="stable"), MAX_ROWS)
        ax, rows = ensure(ax, height=1.4 + 0.22 * max(len(shown), 4)), np.arange(len(shown))
        ax.hlines(rows, *limits[shown].T, color=BLUE)
        ax.plot(effects.estimate[shown], rows, "o", color=BLUE, markersize=4)
        remarks = np.where(np.isnan(effects.estimate), " (not identified)", "")
        ax.set_yticks(rows, [label(effects.names[j]) + remarks[j] for j in shown], fontsize="small")
        if len(shown) < len(limits):
            title += f", the {len(shown)} most significant of {len(limits):,}"
        ax.set(ylim=(len(shown) - 0.3, -0.7), xlabel="effect", title=title)
        reference_line(ax, x=0)
        return ax
    ax, order = ensure(ax), np.argsort(effects.at)
    at, estimate, (low, high) = effects.at[order], effects.estimate[order], limits[order].T
    if len(at) < DENSE_CURVE:
        ax.vlines(at, low, high, color=BLUE)
        ax.plot(at, estimate, "o", color=BLUE, markersize=4)
    else:
        ax.fill_between(at, low, high, color=BLUE, alpha=0.25, linewidth=0)
        ax.plot(at, estimate, color=BLUE)
    if np.isnan(estimate).all():
        ax.text(0.5, 0.6, "not identified", ha="center", transform=ax.transAxes)
    ax.set(xlabel=label(effects.axis), ylabel="effect against the reference", title=title)
    reference_line(ax, y=0)
    return ax
