"""What all plots share."""

from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.transforms import ScaledTranslation

from plsim.report.layout import printable
from plsim.support import extras
from plsim.support.types import Floats

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#7f7f7f"
#: More points than this only blacken a plot, and slow it down.
MAX_POINTS = 20_000
MAX_LABEL = 40


def ensure(ax: Axes | None, height: float = 4.2) -> Axes:
    if ax is not None:
        return ax
    return extras.load("matplotlib.pyplot").subplots(figsize=(6.4, height), layout="constrained")[1]


def label(name: object) -> str:
    """A user's name as matplotlib must be given it, so that $x$ is not set as mathematics."""
    text = printable(str(name))
    if len(text) > MAX_LABEL:
        text = f"{text[: MAX_LABEL - 15]}...{text[-12:]}"
    return text.replace("$", r"\$")


def scatter(ax: Axes, x: Floats, y: Floats, name: str | None = None) -> None:
    """Points, thinned at random if there are very many, but never of their extremes."""
    if len(x) > MAX_POINTS:
        kept = np.random.default_rng(0).choice(len(x), MAX_POINTS, replace=False)
        kept = np.r_[kept, x.argmin(), x.argmax(), y.argmin(), y.argmax()]
        x, y = x[kept], y[kept]
    dense = len(x) > 2000
    size, opacity = (3, 0.25) if dense else (12, 0.6)
    ax.scatter(x, y, s=size, color=GREY, alpha=opacity, linewidths=0, rasterized=dense, label=name)


def legend_below(ax: Axes, *entries: Any) -> None:
    """For plots with no empty corner. The gap is in points, so it suits axes of any height."""
    shifted = ax.transAxes + ScaledTranslation(0, -34 / 72, ax.figure.dpi_scale_trans)
    place: dict[str, Any] = {"bbox_to_anchor": (0.5, 0), "bbox_transform": shifted}
    ax.legend(*entries, loc="upper center", ncols=4, fontsize="small", frameon=False, **place)


def reference_line(ax: Axes, *, x: float | None = None, y: float | None = None) -> None:
    if x is not None:
        ax.axvline(x, color=GREY, linewidth=0.8, zorder=0)
    if y is not None:
        ax.axhline(y, color=GREY, linewidth=0.8, zorder=0)
